"""Tell the linear relations that most rows share from those that errors hide or chance makes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.relations.modular import Echelon, Residues, product

Rows = NDArray[np.intp]

# Rows that must confirm the relations, beyond those that it takes to fit them.
MIN_SPARE_ROWS = 4

# A basis row that under this share of the other rows need is corrupt.
_LEAST_USE = 0.25
# The search for corrupt rows ends after this many shuffles that find none.
_QUIET_PASSES = 3
_SHUFFLED_ROWS = 2000
# In nats. With this margin, mere chance passes a test about once in e**7 = 1,000 tables.
CHANCE_MARGIN = 7
# The time to find relations grows with the third power of the width, or faster.
MAX_COLUMNS = 2000


def shared_relations(
    residues: Residues, rare_rows: Iterable[Rows], rng: np.random.Generator
) -> tuple[Residues, int]:
    """Return the space of h for which most rows give the same h @ row, and how many spare rows confirm it.

    Each group of `rare_rows` must mostly keep the relations too. Otherwise the few rows in which a
    mostly-zero column is not zero would pass for corrupt.
    """
    affine = np.column_stack([residues, np.ones(len(residues), np.int64)])
    relations, n_spare = _consensus(distinct_rows(affine), _LEAST_USE, rng)
    if n_spare < MIN_SPARE_ROWS:
        return relations[:, :-1], n_spare
    syndromes = product(affine, relations.T)
    for rows in rare_rows:
        while 2 * syndromes[rows].any(axis=1).sum() > len(rows):
            # Give up as few relations as will do: first those that most of these rows break.
            spaces = (_consensus(syndromes[rows], least_use, rng)[0] for least_use in (0.5, _LEAST_USE, 0))
            kept = next(space for space in spaces if len(space) < len(relations))
            relations, syndromes = product(kept, relations), product(syndromes, kept.T)
    return relations[:, :-1], n_spare


def _consensus(matrix: Residues, least_use: float, rng: np.random.Generator) -> tuple[Residues, int]:
    """Return the null space of the rows that agree, and their number less their rank.

    Written in a basis of rows, a sound row needs nearly every sound row of the basis and no corrupt one.
    So a basis row that few others need is corrupt, and so are those few.
    """
    n_quiet = 0
    while n_quiet < _QUIET_PASSES:
        matrix = rng.permutation(matrix)
        echelon = Echelon.of(matrix)
        needs = echelon.tableau[:, echelon.columns] != 0
        needs[echelon.rows] = False
        is_stray = needs.sum(axis=0) < least_use * (len(matrix) - len(echelon.rows))
        is_corrupt = needs[:, is_stray].any(axis=1)
        is_corrupt[echelon.rows[is_stray]] = True
        matrix = matrix[~is_corrupt]
        n_quiet = 0 if is_stray.any() else n_quiet + 1
    return echelon.null_space(), len(matrix) - len(echelon.rows)


def distinct_rows(matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return each row once. A row that repeats, such as all zeros, is no new evidence."""
    return matrix[list({row.tobytes(): index for index, row in enumerate(matrix)}.values())]


def unusual_rows(values: NDArray[np.int64]) -> Rows:
    """Return where a column departs from the value that fills half of it or more, if it has one."""
    if len(values):
        sample = np.sort(values[:: 1 + len(values) // 1000])
        rows = np.flatnonzero(values != sample[len(sample) // 2])
        if 2 * len(rows) <= len(values):
            return rows
    return np.empty(0, np.intp)


def exact_sum(
    columns: Sequence[NDArray[np.int64]], coefficients: Sequence[int], less: int = 0
) -> NDArray[Any]:
    """Return the weighted sum of columns less a constant, in Python's integers if int64 might overflow."""
    columns = [np.ascontiguousarray(column) for column in columns]
    largest = [max(int(column.max(initial=1)), -int(column.min(initial=0))) for column in columns]
    bound = abs(less) + sum(abs(factor) * size for factor, size in zip(coefficients, largest, strict=True))
    total = np.full(len(columns[0]), -less, np.int64 if bound < 2**63 else object)
    for column, coefficient in zip(columns, coefficients, strict=True):
        total += column.astype(total.dtype, copy=False) * coefficient
    return total


def commonest(values: NDArray[Any]) -> int:
    """Return the value that occurs most often."""
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def is_beyond_chance(
    values: NDArray[np.int64],
    coefficients: Sequence[int],
    constant: int,
    *,
    n_columns: int,
    tolerance: int = 0,
) -> bool:
    """Say whether `values @ coefficients == constant` in more rows than a search of all relations explains.

    The chance that one row agrees is measured with each column shuffled on its own. The binomial tail
    (Chernoff's bound) is then set against the number of relations of this length among `n_columns`.
    """
    n_rows, n_terms = values.shape
    share = np.mean(abs(exact_sum(list(values.T), coefficients, constant)) <= tolerance)
    draws = np.random.default_rng(0).integers(n_rows, size=(_SHUFFLED_ROWS, n_terms))
    misses = abs(np.take_along_axis(values, draws, axis=0) @ np.array(coefficients, float) - constant)
    step = math.gcd(*(int(np.gcd.reduce(v)) * c for v, c in zip(values.T, coefficients, strict=True))) or 1
    # Shuffling seldom hits a wide range at all, so the spread of the misses gives a floor.
    chance = max(np.mean(misses <= tolerance), (2 * tolerance + step) / (2 * np.median(misses) + step))
    if share <= chance:
        return False
    surprise = share * math.log(share / chance)
    surprise += (1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0
    n_relations = math.comb(n_columns, n_terms) * 2**n_terms
    return bool(n_rows * surprise > math.log(n_relations) + CHANCE_MARGIN)
