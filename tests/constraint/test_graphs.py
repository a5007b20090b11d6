import numpy as np
import pytest

from assocmem.constraint import expander

# Projective planes, Steiner systems and others at or near the counting limit, then roomy sizes.
SIZES = [(7, 7, 3), (13, 13, 4), (21, 21, 5), (12, 9, 3), (35, 15, 3), (20, 16, 4), (100, 50, 5), (82, 41, 5)]
SIZES += [(1, 1, 1), (10, 5, 1), (10, 5, 2), (20, 100, 5), (201, 67, 4), (600, 300, 5), (6000, 1000, 3)]


@pytest.mark.parametrize(("n_nodes", "n_constraints", "degree"), SIZES)
def test_graphs_are_regular_and_have_no_four_cycles(n_nodes, n_constraints, degree):
    H = expander(n_nodes, n_constraints, degree=degree)
    assert H.shape == (n_constraints, n_nodes)
    assert set(H.data) == {1}
    assert set(H.sum(axis=0)) == {degree}
    assert set(H.sum(axis=1)) == {n_nodes * degree // n_constraints}
    shared = (H.T @ H).tocoo()
    assert (shared.data[shared.row != shared.col] == 1).all()


def test_lines_of_a_plane_serve_where_the_search_gives_up(monkeypatch):
    monkeypatch.setattr("assocmem.constraint.graphs._ATTEMPTS", [])
    test_graphs_are_regular_and_have_no_four_cycles(121, 55, 5)
    with pytest.raises(ValueError, match="found no graph of 36 nodes"):
        expander(36, 24, degree=4)


def test_the_seed_decides_the_graph():
    first, again, other = (expander(120, 60, degree=4, rng=rng) for rng in (1, np.random.default_rng(1), 2))
    assert (first != again).nnz == 0
    assert (first != other).nnz > 0


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ((601, 300, 5), "make n_nodes a multiple of 60"),
        ((60, 30, 5), "each constraint meets 40 others, but there are only 30"),
        ((6, 12, 6), "each constraint meets 15 others"),
        ((4, 8, 4), "each node meets 4 others"),
        ((10, 2, 5), "n_constraints must be at least 5"),
        ((10**12, 10**11, 5), "n_nodes must be at most"),
    ],
)
def test_impossible_sizes_are_refused_with_the_cause(size, message):
    with pytest.raises(ValueError, match=message):
        expander(*size[:2], degree=size[2])
