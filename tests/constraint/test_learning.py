import numpy as np
import pytest

import assocmem as am
from assocmem.constraint.learning import learn_constraints
from assocmem.kernels.modular import PRIME
from assocmem.relations.modular import Echelon, Tableau, lift, product


def as_set(H):
    """The rows, each with a positive first entry."""
    return {tuple(row * np.sign(row[row != 0][0])) for row in np.asarray(H)}


def planted(n_patterns, scale=1, rng=0):
    """Twenty free nodes and twenty sparse combinations of them, in a random order."""
    rng = np.random.default_rng(rng)
    A = np.zeros((20, 20), np.int64)
    for j in range(20):
        A[j, [j, (j + 1) % 20, (j + 3) % 20, (j + 7) % 20]] = rng.choice([-3, -1, 1, 2], 4)
    free, b, order = (
        rng.integers(50 * scale, size=(n_patterns, 20)),
        rng.integers(-9, 9, 20),
        rng.permutation(40),
    )
    return np.hstack([free, b - free @ A.T])[:, order], np.hstack([A, np.eye(20, dtype=int)])[:, order]


def corrupt(patterns, share, rng=0):
    rng, wrong = np.random.default_rng(rng), patterns.copy()
    for row in rng.choice(len(wrong), int(share * len(wrong)), replace=False):
        wrong[row, rng.choice(wrong.shape[1], 2, replace=False)] += rng.integers(1, 6, 2)
    return wrong


def test_all_300_planted_constraints_come_back_from_1000_patterns():
    code = am.constraint.SparseCode(600, levels=16, rng=0)
    patterns = code.encode(np.random.default_rng(0).integers(4, size=(1000, 300))).astype(np.int64)
    H, b = learn_constraints(corrupt(patterns, 0.05))
    assert as_set(H.toarray()) == as_set(code.memory.H.toarray())
    assert (patterns @ H.T == b).all()


@pytest.mark.parametrize(("share", "scale"), [(0, 1), (0.2, 1), (0.05, 10**15)])
def test_coefficients_and_constants_are_exact(share, scale):
    patterns, truth = planted(400, scale)
    H, b = learn_constraints(corrupt(patterns, share))
    assert as_set(H.toarray()) == as_set(truth)
    assert (patterns @ H.T == b).all()


def test_a_mostly_zero_node_is_neither_a_constraint_nor_left_out_of_one():
    rng = np.random.default_rng(0)
    a, b = rng.integers(100, size=(2, 500))
    rare = rng.integers(1, 9, 500) * (rng.random(500) < 0.02)
    H, _ = learn_constraints(np.column_stack([a, b, rare, a + b + rare]))
    assert H.toarray().tolist() == [[1, 1, 1, -1]]


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (planted(15)[0], "too few patterns"),
        (np.tile(planted(15)[0], (30, 1)), "too few patterns"),
        (np.empty((0, 5), int), "too few patterns"),
        (np.random.default_rng(0).integers(9, size=(300, 30)), "found no constraint"),
        (np.random.default_rng(0).random((300, 30)) < 0.05, "found no constraint"),
        (corrupt(planted(400)[0], 0.95), "found no constraint"),
        ([[1, 2], [3, 4.5]], "whole numbers, got 4.5 at row 1, column 1"),
        ([[1, np.nan]], "got nan at row 0, column 1"),
        ([1, 2, 3], "must be rows"),
    ],
)
def test_nothing_is_invented(patterns, message):
    with pytest.raises(ValueError, match=message):
        learn_constraints(patterns)


def test_an_exchange_matches_python_integers():
    entries = np.random.default_rng(0).integers(PRIME, size=(5, 37))
    entries[3, 4], entries[0] = 0, PRIME - 1
    tableau = Tableau(entries)
    tableau.exchange(2, 4)
    old = entries.astype(object)
    pivot = np.where(np.arange(37) == 4, 1, old[2]) * pow(old[2, 4], -1, PRIME) % PRIME
    expected = (old * (np.arange(37) != 4) - np.outer(old[:, 4], pivot)) % PRIME
    expected[2] = pivot
    assert tableau.entries.tolist() == expected.tolist()
    assert tableau.weights.tolist() == [np.count_nonzero(expected[0]), 37, -1, -1, 37]


def test_null_space_product_and_lift():
    rng = np.random.default_rng(0)
    left, right = rng.integers(PRIME, size=(9, 4)), rng.integers(PRIME, size=(4, 7))
    matrix = product(left, right)
    assert matrix.tolist() == (left.astype(object) @ right.astype(object) % PRIME).tolist()
    null = Echelon.of(matrix).null_space()
    assert len(null) == 3
    assert not product(matrix, null.T).any()
    assert lift(np.array([6, 0, -35, 1]) * 123_456_789 % PRIME) == {0: 6, 2: -35, 3: 1}
    assert lift(null[0]) is None


def test_a_node_that_varies_too_rarely_for_a_random_sample_is_seen():
    a, b = np.random.default_rng(0).integers(100, size=(2, 200_000))
    rare = np.where(np.arange(200_000) % 20_000 == 0, 1 + a % 7, 0)
    H, _ = learn_constraints(np.column_stack([a, b, rare, a + b + rare]))
    assert H.toarray().tolist() == [[1, 1, 1, -1]]


def test_few_nodes_get_enough_patterns_to_rule_out_chance():
    a, b = np.random.default_rng(0).integers(9, size=(2, 500))
    H, _ = learn_constraints(np.column_stack([a, b, a + b]))
    assert H.toarray().tolist() == [[1, 1, -1]]
