import math
from itertools import product

import numpy as np
import pytest
from constraint_cases import standard_graph
from scipy import sparse

import assocmem as am


def test_the_bound_is_the_published_formula():
    capacity = am.ConstraintMemory(standard_graph(), 75, bounds=(0, 15)).capacity
    assert capacity.bound_bits == pytest.approx(math.log2(16**600 // 160**300))


@pytest.mark.parametrize("b", [(9, 2, 12), (7, 0, 14)])
def test_the_estimate_is_near_an_exact_count(b):
    H = np.array([[1, 1, 1, 1, 1, 1, 0, 0, 0], [1, -1, 0, 0, 1, 0, 1, -1, 0], [0, 0, 2, 0, 0, 2, 2, 0, 2]])
    sums = np.array(list(product(range(4), repeat=9))) @ H.T
    capacity = am.ConstraintMemory(H, b, bounds=(0, 3)).capacity
    assert capacity.estimate_bits == pytest.approx(math.log2((sums == b).all(axis=1).sum()), abs=0.3)
    assert capacity.bound_bits <= math.log2(np.unique(sums @ [1, 100, 10_000], return_counts=True)[1].max())


@pytest.mark.parametrize("b", [75, 70])
def test_the_estimate_for_large_graphs_agrees_with_the_determinant(monkeypatch, b):
    H = standard_graph()
    covariance = (H @ H.T).toarray() * (16**2 - 1) / 12
    offset = np.full(300, b - 75)
    nats = np.linalg.slogdet(2 * np.pi * covariance)[1] + offset @ np.linalg.solve(covariance, offset)
    expected = 2400 - nats / 2 / math.log(2)
    assert am.ConstraintMemory(H, b, bounds=(0, 15)).capacity.estimate_bits == pytest.approx(expected)
    monkeypatch.setattr("assocmem.constraint.capacity._DENSE_CHECKS", 0)
    assert am.ConstraintMemory(H, b, bounds=(0, 15)).capacity.estimate_bits == pytest.approx(
        expected, rel=0.01
    )


def test_a_repeated_constraint_adds_nothing_unless_it_contradicts():
    H = standard_graph()
    twice = sparse.vstack([H, H[[0]]])
    once = am.ConstraintMemory(H, 75, bounds=(0, 15)).capacity.estimate_bits
    assert am.ConstraintMemory(twice, 75, bounds=(0, 15)).capacity.estimate_bits == pytest.approx(once)
    assert am.ConstraintMemory(twice, [75] * 300 + [76], bounds=(0, 15)).capacity.estimate_bits == -math.inf


def test_capacity_needs_bounds():
    with pytest.raises(ValueError, match="only within bounds"):
        _ = am.ConstraintMemory([[1, 1]], bounds=(0, None)).capacity
