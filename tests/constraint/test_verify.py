"""A tie or a guess is never reported as a repair."""

from itertools import product

import numpy as np
import pytest
from constraint_cases import errors, standard_graph
from scipy import sparse

import assocmem as am
from assocmem.constraint import BeliefPropagation, BitFlip, Greedy, SparseCode, WinnerTakeAll, expander

DECODERS = [None, WinnerTakeAll(), BitFlip(), Greedy(), BeliefPropagation()]
every_decoder = pytest.mark.parametrize("decoder", DECODERS, ids=repr)


@pytest.mark.parametrize("seed", range(30))
def test_statuses_agree_with_a_list_of_all_patterns(seed):
    rng = np.random.default_rng(seed)
    n_nodes, n_checks = 7, rng.integers(2, 7)
    H = rng.choice([[0, 1], [-1, 0, 1], [-2, 0, 0, 1, 3]][seed % 3], (n_checks, n_nodes))
    vectors = np.array(list(product(range(4), repeat=n_nodes)))
    stored = vectors[rng.integers(len(vectors))]
    patterns = vectors[(vectors @ H.T == H @ stored).all(axis=1)]
    cues = stored + np.vstack([errors(8, n_nodes, count, max_error=3, rng=seed) for count in range(5)])
    distances = (cues[:, None] != patterns).sum(axis=2)
    least = distances.min(axis=1)
    is_unique = (distances == least[:, None]).sum(axis=1) == 1
    memory = am.ConstraintMemory(H, H @ stored, bounds=(0, 3))
    for decoder in DECODERS:
        out = memory.recall(cues, decoder=decoder)
        is_repaired = out.status == "repaired"
        assert ((out.status == "clean") == (least == 0)).all()
        assert is_unique[is_repaired].all()
        assert (
            out.patterns == np.where(is_repaired[:, None], patterns[distances.argmin(axis=1)], cues)
        ).all()
        if decoder is None:
            assert (is_repaired == is_unique)[least == 1].all()


def test_the_default_finds_every_unique_repair_in_a_dense_system():
    H = np.random.default_rng(0).integers(-9, 10, (8, 16))
    out = am.ConstraintMemory(H).recall(errors(50, 16, 3, max_error=10**6))
    assert not out.patterns.any()


@every_decoder
def test_one_sum_cannot_say_which_term_is_wrong(decoder):
    out = am.ConstraintMemory([[1, 1, -1]]).recall([[2, 3, 5], [2, 3, 6]], decoder=decoder)
    assert out.status[0] == "clean"
    assert out.status[1] in (["ambiguous", "failed"] if decoder else ["ambiguous"])
    assert out.patterns.tolist() == [[2, 3, 5], [2, 3, 6]]


def test_bounds_can_settle_a_tie():
    memory = am.ConstraintMemory([[1, 1, -1]], bounds=([0, 3, 0], [9, 3, 9]))
    out = memory.recall([[2, 3, 50], [8, 3, 5], [2, 3, 6]])
    assert list(out.status) == ["repaired", "repaired", "ambiguous"]
    assert out.patterns.tolist() == [[2, 3, 5], [2, 3, 5], [2, 3, 6]]


@pytest.mark.parametrize(
    ("H", "b"), [([[1, 1], [1, 1]], [1, 2]), ([[2, 4]], [1]), ([[1, 1], [0, 0]], [0, 1])]
)
def test_constraints_that_nothing_satisfies_fail(H, b):
    assert am.ConstraintMemory(H, b).recall([0, 0]).status[0] == "failed"


@every_decoder
@pytest.mark.parametrize("count", [0, 8])
def test_a_twin_column_is_noticed_among_other_errors(decoder, count):
    H = sparse.hstack([standard_graph(), standard_graph()[:, [0]]])
    cues = np.pad(errors(5, 599, count), [(0, 0), (1, 1)])
    memory = am.ConstraintMemory(H)
    assert not memory.recall(cues, decoder=decoder).patterns.any()
    cues[:, 0] = 3
    out = memory.recall(cues, decoder=decoder)
    assert (out.patterns == cues).all()
    assert set(out.status) <= ({"ambiguous", "failed"} if decoder else {"ambiguous"})


@pytest.mark.parametrize("count", [0, 20])
def test_a_free_node_out_of_bounds_is_not_guessed(count):
    H = sparse.hstack([standard_graph(), sparse.csr_array((300, 1), dtype=int)])
    cue = np.append(errors(1, 600, count), 99)
    assert am.ConstraintMemory(H, bounds=(-9, 9)).recall(cue).status[0] == "ambiguous"


@every_decoder
@pytest.mark.parametrize("count", [0, 6])
def test_a_cue_halfway_between_two_patterns_is_not_repaired(decoder, count):
    code = SparseCode(600, levels=64)
    pattern = code.encode(np.full(300, 6))
    difference = code.G[:, [0]].toarray().ravel()
    cues = pattern + errors(20, 600, count) * (difference == 0)
    for seed, cue in enumerate(cues):
        half = np.random.default_rng(seed).choice(np.flatnonzero(difference), 5, replace=False)
        cue[half] += difference[half]
    # Five errors are searched in full. Among more, the tie is seen only if G is known.
    memory = code.memory if count else am.ConstraintMemory(code.memory.H, code.memory.b)
    out = memory.recall(cues, decoder=decoder)
    assert (out.patterns == cues).all()
    assert "repaired" not in out.status


def test_a_well_confirmed_answer_outlasts_the_search_budget():
    out = am.ConstraintMemory(expander(60, 30, degree=4)).recall(errors(4, 60, 8))
    assert not out.patterns.any()


@pytest.mark.parametrize(
    ("H", "b", "bounds"),
    [
        ([[1, 1], [1, 1]], [1, 2], None),
        ([[1, 1, 0], [0, 1, 1], [1, 0, 1]], 1, None),
        ([[2, 4] * 20], 1, None),
        ([[1, -1] * 20], 181, (0, 9)),
    ],
)
def test_no_solution_is_reported_where_it_is_proven(H, b, bounds):
    memory = am.ConstraintMemory(H, b, bounds=bounds)
    assert list(memory.recall(np.zeros(memory.n_nodes, int)).reason) == ["no solution"]


def test_a_search_that_gives_up_is_not_taken_for_no_solution():
    # Zero is a pattern of each memory here.
    dense = am.ConstraintMemory(np.random.default_rng(0).integers(1, 10, (20, 40)) * 31)
    assert list(dense.recall(errors(2, 40, 8, max_error=10**6)).reason) == ["budget"] * 2
    memory = am.ConstraintMemory(standard_graph())
    assert list(memory.recall(errors(1, 600, 400)).reason) == ["too far"]
    assert list(memory.recall(errors(1, 600, 400), decoder=Greedy()).reason) == ["stuck"]
    assert list(memory.recall(errors(1, 600, 3)).reason) == [None]
    assert list(am.ConstraintMemory([[62, 93]], 31).recall([0, 0]).reason) == ["undetermined"]


@pytest.mark.parametrize("seed", range(10))
def test_no_solution_is_never_claimed_for_a_memory_with_patterns(seed):
    rng = np.random.default_rng(seed)
    H, vectors = rng.integers(-2, 3, (4, 5)), np.array(list(product(range(3), repeat=5)))
    for b in [*vectors[rng.integers(len(vectors), size=5)] @ H.T, *rng.integers(-2, 3, (5, 4))]:
        reasons = set(am.ConstraintMemory(H, b, bounds=(0, 2)).recall(vectors[::9]).reason)
        if (vectors @ H.T == b).all(axis=1).any():
            assert "no solution" not in reasons
        else:
            assert reasons <= {"no solution", "undetermined"}
