"""Learn exact sparse integer constraints H x = b from patterns, some of which are corrupt."""

import logging

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from assocmem.core.integers import as_integers
from assocmem.kernels.modular import PRIME
from assocmem.relations.consensus import (
    MAX_COLUMNS,
    MIN_SPARE_ROWS,
    commonest,
    exact_sum,
    is_beyond_chance,
    shared_relations,
    unusual_rows,
)
from assocmem.relations.modular import lift
from assocmem.relations.sparse_basis import lightest_basis

# The sample has two patterns for each node, which fit the constraints, and this many more to confirm them.
_SPARE_PATTERNS = 1000
# It also has this many in which a nearly constant node varies, or that node would pass for constant.
_RARE_PATTERNS = 20


def learn_constraints(
    patterns: ArrayLike, *, rng: int | np.random.Generator = 0
) -> tuple[csr_array, NDArray[np.int64]]:
    """Find the sparsest integer constraints that most patterns satisfy.

    Parameters
    ----------
    patterns : integer array of shape (n_patterns, n_nodes)
        There must be more sound patterns than degrees of freedom. Up to about a fifth may be corrupt.
    rng : seed or generator

    Returns
    -------
    H : sparse array of shape (n_constraints, n_nodes)
    b : array of shape (n_constraints,)

    Raises
    ------
    ValueError
        If the patterns are too few to tell, or satisfy no constraint.

    Examples
    --------
    >>> parts = np.random.default_rng(0).integers(100, size=(40, 3))
    >>> H, b = learn_constraints(np.column_stack([parts, parts[:, 0] + 2 * parts[:, 2] - 7]))
    >>> H.toarray(), b
    (array([[ 1,  0,  2, -1]]), array([7]))
    """
    generator = np.random.default_rng(rng)
    sample, rare_rows = _sample(as_examples(patterns), generator)
    relations, n_spare = shared_relations(sample % PRIME, rare_rows, generator)
    if n_spare < MIN_SPARE_ROWS:
        raise ValueError(
            f"too few patterns to learn from: {len(sample):,} distinct ones of {sample.shape[1]:,} nodes "
            "would fit constraints by chance; give more sound patterns than there are nodes"
        )
    lifted = [lift(vector) for vector in lightest_basis(relations, generator)]
    found = [(terms, b) for terms in lifted if terms and (b := confirmed_constant(sample, terms)) is not None]
    if not found:
        raise ValueError(
            f"found no constraint with small integer coefficients that most of the {len(sample):,} patterns "
            "satisfy; there is none, or too many patterns are corrupt"
        )
    if len(found) < len(lifted):
        logging.getLogger("assocmem").warning(
            "left out %d of %d constraints, which may be chance or have very large coefficients",
            *(len(lifted) - len(found), len(lifted)),
        )
    return as_system(found, sample.shape[1])


def as_system(
    constraints: list[tuple[dict[int, int], int]], n_nodes: int
) -> tuple[csr_array, NDArray[np.int64]]:
    """Return H and b for constraints given as ({node: coefficient}, constant), in order of their nodes."""
    found = sorted(constraints, key=lambda constraint: list(constraint[0]))
    H = np.zeros((len(found), n_nodes), np.int64)
    for row, (terms, _) in zip(H, found, strict=True):
        row[list(terms)] = list(terms.values())
    return csr_array(H), np.array([b for _, b in found], np.int64)


def as_examples(patterns: ArrayLike) -> NDArray[np.int64]:
    """Return the patterns to learn from as a matrix of integers."""
    rows = as_integers("patterns", patterns)
    if rows.ndim != 2 or not 0 < rows.shape[1] <= MAX_COLUMNS:
        raise ValueError(f"patterns must be rows of 1 to {MAX_COLUMNS:,} nodes, got shape {rows.shape}")
    return rows


def _sample(
    patterns: NDArray[np.int64], rng: np.random.Generator
) -> tuple[NDArray[np.int64], list[NDArray[np.intp]]]:
    """Return enough distinct patterns, and for each nearly constant node the ones in which it varies."""
    chosen = [rng.permutation(len(patterns))[: _SPARE_PATTERNS + 2 * patterns.shape[1]]]
    chosen += [rng.permutation(unusual_rows(node))[:_RARE_PATTERNS] for node in patterns.T]
    sample = np.unique(patterns[np.concatenate(chosen)], axis=0)
    return sample, [unusual_rows(node) for node in sample.T]


def confirmed_constant(sample: NDArray[np.int64], terms: dict[int, int]) -> int | None:
    """Return b, if the relation holds over the integers and not by chance."""
    values, coefficients = sample[:, list(terms)], list(terms.values())
    totals = exact_sum(list(values.T), coefficients)
    b = commonest(totals)
    if abs(b) >= 2**63:
        raise ValueError(f"the constraint on nodes {list(terms)} adds up to {b}, which does not fit 64 bits")
    if len(terms) == 1:
        return b if (totals == b).all() else None
    is_common = 2 * np.sum(totals == b) > len(totals)
    return b if is_common and is_beyond_chance(values, coefficients, b, n_columns=sample.shape[1]) else None
