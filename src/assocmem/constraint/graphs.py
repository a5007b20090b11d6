"""Build regular graphs in which two nodes share at most one check."""

import math

import numpy as np
from scipy import sparse

from assocmem.core.checks import check_count
from assocmem.kernels.rewiring import Wiring, rewire

MAX_EDGES = 20_000_000
_TEMPERATURE = 0.17
# Counted in edges looked at: a call of the kernel takes tens of milliseconds, and an attempt a second or two.
_WORK_PER_CALL = 4_000_000
_WORK_PER_ATTEMPT = 60_000_000
_PASSES_PER_ATTEMPT = 40
_MAX_LIFTS = 6


def expander(
    n_nodes: int, n_constraints: int, *, degree: int = 5, rng: int | np.random.Generator | None = 0
) -> sparse.csr_array:
    """Return the 0/1 matrix H of a random regular graph without 4-cycles.

    Every node is in `degree` constraints, every constraint has the same number of nodes, and two nodes
    share at most one constraint. Any s nodes thus reach at least s degree - s (s - 1) / 2 constraints.
    Where a size is too tight for an unstructured graph, the graph is given a cyclic symmetry.

    Returns
    -------
    scipy.sparse.csr_array, shape (n_constraints, n_nodes)

    Raises
    ------
    ValueError
        If counting rules the size out, or if it is so near that limit that no graph was found.

    Examples
    --------
    >>> H = expander(600, 300, degree=5)
    >>> H.shape, H.nnz
    ((300, 600), 3000)
    """
    degree = check_count("degree", degree, least=1)
    n_nodes = check_count("n_nodes", n_nodes, least=1, most=MAX_EDGES // degree)
    n_constraints = check_count("n_constraints", n_constraints, least=degree)
    _check_feasible(n_nodes, n_constraints, degree)
    generator = np.random.default_rng(rng)
    for lift in _lifts(n_nodes, n_constraints):
        wiring = _random_wiring(n_nodes, n_constraints, degree, lift, generator)
        if _remove_cycles(wiring, generator):
            return _unfold(wiring)
    raise ValueError(
        f"found no graph of {n_nodes:,} nodes, {n_constraints:,} constraints and degree {degree} without "
        "4-cycles: the size is near the limit, and there may be none; use more constraints or a lower degree"
    )


def _check_feasible(n_nodes: int, n_constraints: int, degree: int) -> None:
    check_degree, rest = divmod(n_nodes * degree, n_constraints)
    if rest:
        raise ValueError(
            f"a regular graph needs n_nodes x degree ({n_nodes * degree:,}) to be a multiple of n_constraints "
            f"({n_constraints:,}); n_nodes must be a multiple of {n_constraints // math.gcd(n_constraints, degree):,}"
        )
    for one, other, needed, present in [
        ("constraint", "node", check_degree * (degree - 1) + 1, n_constraints),
        ("node", "constraint", degree * (check_degree - 1) + 1, n_nodes),
    ]:
        if needed > present:
            raise ValueError(
                f"no graph without 4-cycles has this size: with degree {degree} and {check_degree:,} nodes in "
                f"each constraint, one {one} meets {needed - 1:,} others through its {other}s, but there are "
                f"only {present:,} {one}s; use more constraints or a lower degree"
            )


def _lifts(n_nodes: int, n_constraints: int) -> list[int]:
    """Return the symmetries to try: none, and then the largest, the least of them first.

    Symmetry shrinks the search, but it also brings patterns closer together.
    """
    common = math.gcd(n_nodes, n_constraints)
    return [1, *[lift for lift in range(2, common + 1) if common % lift == 0][-_MAX_LIFTS:]]


def _random_wiring(
    n_nodes: int, n_checks: int, degree: int, lift: int, generator: np.random.Generator
) -> Wiring:
    check_degree = n_nodes * degree // n_checks
    sockets = generator.permutation(n_nodes // lift * degree)
    shifts = generator.integers(lift, size=len(sockets))
    checks, marks = sockets // check_degree * lift, np.zeros(n_checks, np.int8)
    return Wiring(degree, check_degree, lift, sockets, np.argsort(sockets), checks, shifts, marks)


def _remove_cycles(wiring: Wiring, generator: np.random.Generator) -> bool:
    n_edges, work = len(wiring.sockets), wiring.degree * wiring.check_degree + 20
    n_draws = 1 + _WORK_PER_CALL // work
    edge = n_good = 0
    for _ in range(0, _WORK_PER_ATTEMPT // work + _PASSES_PER_ATTEMPT * n_edges, n_draws):
        edge, n_good = rewire(wiring, edge, n_good, generator.random((n_draws, 4)), _TEMPERATURE)
        if n_good == n_edges:
            return True
    return False


def _unfold(wiring: Wiring) -> sparse.csr_array:
    copies = np.arange(wiring.lift)[:, None]
    checks = wiring.checks + (wiring.shifts + copies) % wiring.lift
    nodes = np.arange(len(wiring.sockets)) // wiring.degree * wiring.lift + copies
    return sparse.csr_array((np.ones(checks.size, np.int64), (checks.ravel(), nodes.ravel())))
