"""Linear algebra modulo a prime. It is exact at any magnitude, and its numbers never grow."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.modular import PRIME, exchange

Residues = NDArray[np.int64]

_LARGEST_LIFTED = math.isqrt(PRIME // 2)


class Tableau:
    """Relations `y[i] + entries[i] @ x = 0`, in which a y and an x can trade places."""

    def __init__(self, entries: Residues | NDArray[np.uint32]) -> None:
        self.entries = np.array(entries, np.uint32, order="C")
        self.weights = np.empty(len(entries), np.int64)

    def exchange(self, row: int, column: int) -> None:
        """Pivot on a non-zero entry. `weights` then counts the entries of each row that changed, or is -1."""
        exchange(self.entries, row, column, pow(int(self.entries[row, column]), -1, PRIME), self.weights)


@dataclass(frozen=True)
class Echelon:
    """A matrix in terms of its first independent rows.

    `tableau[i, columns[k]]` is non-zero if row i, not itself among `rows`, needs `rows[k]`.
    """

    tableau: NDArray[np.uint32]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    @classmethod
    def of(cls, matrix: Residues) -> "Echelon":
        """Eliminate a matrix of residues."""
        tableau, is_free = Tableau(matrix), np.ones(matrix.shape[1], bool)
        rows, columns = [], []
        for row, entries in enumerate(tableau.entries):
            if len(usable := np.flatnonzero(is_free & (entries != 0))):
                tableau.exchange(row, int(usable[0]))
                is_free[usable[0]] = False
                rows.append(row)
                columns.append(usable[0])
        return cls(tableau.entries, np.array(rows, np.intp), np.array(columns, np.intp))

    @property
    def free_columns(self) -> NDArray[np.intp]:
        """The columns without a pivot."""
        return np.setdiff1d(np.arange(self.tableau.shape[1]), self.columns)

    def null_space(self) -> Residues:
        """Return a basis, as rows, of the vectors that the matrix sends to zero."""
        free = self.free_columns
        basis = np.zeros((len(free), self.tableau.shape[1]), np.int64)
        basis[np.arange(len(free)), free] = 1
        basis[:, self.columns] = -self.tableau[np.ix_(self.rows, free)].T.astype(np.int64) % PRIME
        return basis


def product(left: Residues, right: Residues) -> Residues:
    """Multiply matrices of residues, in halves of 16 bits, whose products floats add up exactly."""
    total = np.zeros((len(left), right.shape[1]), np.int64)
    for left_shift in (0, 16):
        for right_shift in (0, 16):
            part = (left >> left_shift & 0xFFFF).astype(float) @ (right >> right_shift & 0xFFFF).astype(float)
            total += part.astype(np.int64) % PRIME * (2 ** (left_shift + right_shift) % PRIME) % PRIME
    return total % PRIME


def lift(vector: Residues) -> dict[int, int] | None:
    """Return the small integers, by position, of which `vector` is a multiple, or None if there are none."""
    support = np.flatnonzero(vector).tolist()
    inverse = pow(int(vector[support[0]]), -1, PRIME)
    ratios, scale = [], 1
    for position in support:
        ratios.append(_as_fraction(int(vector[position]) * inverse % PRIME))
        scale = math.lcm(scale, ratios[-1].denominator)
        if scale > _LARGEST_LIFTED:
            return None
    return {position: int(ratio * scale) for position, ratio in zip(support, ratios, strict=True)}


def _as_fraction(residue: int) -> Fraction:
    """Rational reconstruction: Euclid's algorithm, stopped half way."""
    previous, numerator, earlier, denominator = PRIME, residue, 0, 1
    while numerator > _LARGEST_LIFTED:
        quotient = previous // numerator
        previous, numerator = numerator, previous - quotient * numerator
        earlier, denominator = denominator, earlier - quotient * denominator
    return Fraction(numerator, denominator)
