"""Build regular graphs in which two nodes share at most one check."""

from __future__ import annotations

import math
from itertools import product

import numpy as np
from scipy import sparse

from assocmem.core.checks import check_count
from assocmem.kernels.expander import Wiring, rewire

# The search holds about ten arrays of this length.
MAX_EDGES = 20_000_000
# Work is counted in edges looked at. This much keeps a call of the kernel short enough for Ctrl-C.
_WORK_PER_CALL = 4_000_000
# The work and the temperature of each attempt at annealing. A large graph loses its cycles at a low
# temperature. A small one near the limit needs a high one, to leave its local minima.
_ATTEMPTS = [(8_000_000, 0.17), (15_000_000, 0.6), (30_000_000, 0.17), (30_000_000, 0.4)]
# Each attempt also gets this many passes over the edges, so that its work grows with the graph.
_PASSES_PER_ATTEMPT = 40
# Bounds the time that it takes to give up.
_MAX_LIFTS = 6


def expander(
    n_nodes: int, n_constraints: int, *, degree: int = 5, rng: int | np.random.Generator = 0
) -> sparse.csr_array:
    """Return the 0/1 matrix H of a random regular graph without 4-cycles.

    Every node is in `degree` constraints, every constraint has the same number of nodes, and two nodes
    share at most one constraint. Any s nodes thus reach at least s degree - s (s - 1) / 2 constraints.
    Where a size is too tight for an unstructured graph, the graph is given a cyclic symmetry.

    Parameters
    ----------
    n_nodes, n_constraints : int
        `n_nodes * degree` must be a multiple of `n_constraints`.
    degree : int
        The constraints that each node is in.
    rng : int or Generator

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
    for (work, temperature), lift in product(_ATTEMPTS, _lifts(n_nodes, n_constraints)):
        wiring = _random_wiring(n_nodes, n_constraints, degree, lift, generator)
        if _remove_cycles(wiring, work, temperature, generator):
            return _unfold(wiring)
    if (lines := _lines_of_a_plane(n_nodes, n_constraints, degree)) is not None:
        return lines
    raise ValueError(
        f"found no graph of {n_nodes:,} nodes, {n_constraints:,} constraints and degree {degree} without "
        "4-cycles: the size is near the limit, and there may be none; use more constraints or a lower degree"
    )


def _check_feasible(n_nodes: int, n_constraints: int, degree: int) -> None:
    check_degree, rest = divmod(n_nodes * degree, n_constraints)
    if rest:
        unit = n_constraints // math.gcd(n_constraints, degree)
        raise ValueError(
            f"a regular graph needs n_nodes x degree ({n_nodes * degree:,}) to be a multiple of "
            f"n_constraints ({n_constraints:,}); make n_nodes a multiple of {unit:,}"
        )
    for kind, n_met, n_present in [
        ("constraint", check_degree * (degree - 1), n_constraints),
        ("node", degree * (check_degree - 1), n_nodes),
    ]:
        if n_met >= n_present:
            raise ValueError(
                f"no graph without 4-cycles has this size: with degree {degree} and {check_degree:,} nodes "
                f"in a constraint, each {kind} meets {n_met:,} others, but there are only {n_present:,} in "
                "all; use more constraints or a lower degree"
            )


def _lifts(n_nodes: int, n_constraints: int) -> list[int]:
    """Return the orders of cyclic symmetry to try: 1, and then the few largest, in rising order.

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


def _remove_cycles(wiring: Wiring, work: int, temperature: float, generator: np.random.Generator) -> bool:
    n_edges, work_per_draw = len(wiring.sockets), wiring.degree * wiring.check_degree + 20
    n_draws = 1 + _WORK_PER_CALL // work_per_draw
    edge = n_good = 0
    for _ in range(0, work // work_per_draw + _PASSES_PER_ATTEMPT * n_edges, n_draws):
        edge, n_good = rewire(wiring, edge, n_good, generator.random((n_draws, 4)), temperature)
        if n_good == n_edges:
            return True
    return False


def _lines_of_a_plane(n_nodes: int, n_checks: int, degree: int) -> sparse.csr_array | None:
    """Return the graph whose nodes are lines y = a x + c modulo q, and whose checks are their points.

    Two lines meet once at most if q has no factor below the number of slopes or of values of x.
    """
    modulus, rest = divmod(n_checks, degree)
    if rest or math.gcd(modulus, math.factorial(max(degree, n_nodes // modulus) - 1)) > 1:
        return None
    nodes, x = np.divmod(np.arange(n_nodes * degree), degree)
    checks = x * modulus + (nodes // modulus * x + nodes) % modulus
    return sparse.csr_array((np.ones_like(nodes), (checks, nodes)))


def _unfold(wiring: Wiring) -> sparse.csr_array:
    copies = np.arange(wiring.lift)[:, None]
    checks = wiring.checks + (wiring.shifts + copies) % wiring.lift
    nodes = np.arange(len(wiring.sockets)) // wiring.degree * wiring.lift + copies
    return sparse.csr_array((np.ones(checks.size, np.int64), (checks.ravel(), nodes.ravel())))
