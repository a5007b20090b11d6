"""How many patterns satisfy a memory's constraints."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from assocmem.constraint.system import ConstraintSystem

# Up to this many constraints, the covariance of H x (72 MB) is factored as a dense matrix.
_DENSE_CHECKS = 3000
# Above that its determinant is sampled. These put the estimate within 1% of the factored one.
_PROBES, _LANCZOS_STEPS = 16, 60


@dataclass(frozen=True)
class Capacity:
    """The number of patterns, as its logarithm to base 2.

    Attributes
    ----------
    bound_bits : float
        The bound S^n / (d_c S)^m, for n nodes of S levels and m constraints of d_c nodes. It shares the
        vectors out among the possible sums, so it holds for the best b, and says nothing when negative.
        In general, d_c S is the sum of |coefficient| x levels over a constraint's nodes.
    estimate_bits : float
        The count for this b, if the sums H x of uniform x are Gaussian: S^n times their density at b.
        It is good where b is near the middle of its range, and too high towards the ends.

    Examples
    --------
    >>> import assocmem as am
    >>> capacity = am.ConstraintMemory(am.constraint.expander(600, 300), 75, bounds=(0, 15)).capacity
    >>> round(capacity.bound_bits), round(capacity.estimate_bits)
    (203, 893)
    """

    bound_bits: float
    estimate_bits: float


def count_patterns(system: ConstraintSystem) -> Capacity:
    if system.lower is None or system.upper is None:
        raise ValueError("a memory has a capacity only within bounds: pass bounds=(lowest, highest)")
    H = system.H.astype(np.float64)
    lower, upper = system.graph.lower, system.graph.upper
    levels = (upper - lower + 1).astype(np.float64)
    all_bits = np.log2(levels).sum()
    bound = all_bits - np.log2(np.maximum(abs(H) @ levels, 1)).sum()

    # Dividing out a constraint's common factor lets its sum take every whole value.
    factors = system.common_factors
    if (system.b % factors).any():
        return Capacity(float(bound), -math.inf)
    offset = (system.b - H @ ((lower + upper) / 2)) / factors
    spread = sparse.diags_array(1 / factors) @ H @ sparse.diags_array(np.sqrt((levels**2 - 1) / 12))
    return Capacity(float(bound), float(all_bits + _log_density(spread.tocsr(), offset) / math.log(2)))


def _log_density(spread: sparse.csr_array, offset: NDArray[np.float64]) -> float:
    """Return the log density at `offset` of a Gaussian with covariance spread spread'."""
    deviations = np.sqrt((spread**2).sum(axis=1))
    is_free = deviations > 0
    if offset[~is_free].any():
        return -math.inf
    deviations = deviations[is_free]
    spread, offset = sparse.diags_array(1 / deviations) @ spread[is_free], offset[is_free] / deviations
    measure = _by_factoring if len(offset) <= _DENSE_CHECKS else _by_sampling
    return measure(spread, offset, np.log(2 * np.pi * deviations**2)) if len(offset) else 0.0


def _by_factoring(
    spread: sparse.csr_array, offset: NDArray[np.float64], scales: NDArray[np.float64]
) -> float:
    # Pivoting picks independent constraints. The others add nothing, unless b contradicts them.
    factor, order, rank, _ = linalg.lapack.dpstrf((spread @ spread.T).toarray(), tol=1e-10, lower=True)
    kept, rest = order[:rank] - 1, order[rank:] - 1
    whitened = linalg.solve_triangular(factor[:rank, :rank], offset[kept], lower=True)
    if not np.allclose(factor[rank:, :rank] @ whitened, offset[rest], atol=1e-7):
        return -math.inf
    return float(-np.log(factor.diagonal()[:rank]).sum() - (scales[kept].sum() + whitened @ whitened) / 2)


def _by_sampling(spread: sparse.csr_array, offset: NDArray[np.float64], scales: NDArray[np.float64]) -> float:
    """Estimate the determinant by Lanczos quadrature, as a sparse factor of an expander fills in."""
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(offset)))
    log_determinant = 0.0
    for probe in probes:
        values, masses = _spectrum(spread, probe)
        log_determinant += masses @ (np.log(values) + scales.mean()) / _PROBES
    values, masses = _spectrum(spread, offset)
    return float(-(log_determinant + masses @ (1 / values)) / 2)


def _spectrum(
    spread: sparse.csr_array, start: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return non-zero eigenvalues of spread spread', and the squared length of `start` along each."""
    diagonal: list[float] = []
    norms = [float(np.linalg.norm(start))]
    previous, vector = np.zeros_like(start), start
    while len(diagonal) < _LANCZOS_STEPS and norms[-1] > 1e-9:
        vector = vector / norms[-1]
        image = spread @ (spread.T @ vector) - norms[-1] * previous
        diagonal.append(image @ vector)
        previous, vector = vector, image - diagonal[-1] * vector
        norms.append(float(np.linalg.norm(vector)))
    if not diagonal:
        return np.empty(0), np.empty(0)
    values, vectors = linalg.eigh_tridiagonal(np.array(diagonal), np.array(norms[1:-1]))
    is_nonzero = values > 1e-8
    return values[is_nonzero].astype(np.float64), (norms[0] * vectors[0, is_nonzero]) ** 2
