"""What every kind of rule can do, so that errors are located in one way for all of them.

A rule makes checks. Each check is known by one row, its anchor: the row itself for a rule across a row, the
later row for a running total, and the total's row for a total down a column.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import LARGEST_INTEGER, Marks, Rows, Units

# What looks like rounding may be a small part that the table leaves out, which has no hard limit.
SLACKS_TOLERATED = 4


class CheckResults(NamedTuple):
    """The result of some checks. `sizes` are their misses, in multiples of the least that a check can see."""

    is_checked: Marks
    is_broken: Marks
    sizes: NDArray[np.float64]


class AllowedUnits(NamedTuple):
    """For each of some cells, the least and the greatest units that would do. None do if low > high."""

    low: Units
    high: Units

    @classmethod
    def of(cls, low: NDArray[Any], high: NDArray[Any]) -> "AllowedUnits":
        """Take whole numbers of any type and size. Those that no column can hold, and NaN, make no span."""
        fits = (abs(low) < LARGEST_INTEGER) & (abs(high) < LARGEST_INTEGER)
        return cls(np.where(fits, low, 1).astype(np.int64), np.where(fits, high, 0).astype(np.int64))


class Rule(ABC):
    """A rule on a table's number columns. The defaults suit one that looks at a single row.

    Attributes
    ----------
    text
        The rule as the parser reads it.
    columns
        The indices of the columns that it reads.
    is_exact
        It is an equation that holds to the unit.
    is_across
        It looks at a single row.
    is_likeness
        It only says that one column follows another, from which rows may well depart.
    is_implied
        It follows from the other rules, and so is not listed.
    is_partial
        It holds in one run of rows only, and so is not listed.
    is_exempt
        The anchors, if any, at which it does not apply.
    """

    text: str
    columns: tuple[int, ...]
    is_exact = False
    is_across = True
    is_likeness = False
    is_implied = False
    is_partial = False
    is_exempt: Marks | None = None

    def check(self, draft: Draft, anchors: Rows, edit: Edit | None = None) -> CheckResults:
        """Make the checks at `anchors`. With an `edit`, check i is made as in trial i."""
        is_checked, is_broken, sizes = self._check(draft, anchors, edit)
        if self.is_exempt is not None:
            is_checked = is_checked & ~self.is_exempt[anchors]
        return CheckResults(is_checked, is_broken & is_checked, sizes)

    @abstractmethod
    def _check(self, draft: Draft, anchors: Rows, edit: Edit | None) -> CheckResults: ...

    @abstractmethod
    def solve(self, draft: Draft, anchors: Rows, rows: Rows, j: int) -> AllowedUnits:
        """Return the values of column j in `rows[i]` that would make the check at `anchors[i]` hold."""

    def anchors_of(self, rows: Rows, j: int) -> list[Rows]:
        """Return, for each part that a cell can play, the checks that read these cells, or NO_ROW."""
        return [rows]

    def cells_of(self, anchors: Rows) -> Iterator[tuple[int, Rows]]:
        """Yield the columns and rows that these checks read."""
        return ((j, anchors) for j in self.columns)

    def is_total(self, j: int, row: int, anchor: int) -> bool:
        """Say whether a cell is what the other cells of a check add up to."""
        return False

    def n_cells(self, anchors: Rows) -> Rows:
        """Return how many cells each of these checks reads."""
        return np.full(len(anchors), len(self.columns))


def linear_results(
    misses: NDArray[Any], is_checked: Marks, slack: NDArray[Any] | int, unit: int
) -> CheckResults:
    """Judge the misses of a sum, of which rounding explains up to `slack`. A last digit makes a `unit`."""
    sizes = abs(misses)
    is_broken = np.asarray(sizes > SLACKS_TOLERATED * slack, np.bool)
    return CheckResults(is_checked, is_broken, sizes.astype(float) / (2.0 * slack + unit))


def linear_span(
    old: Units, misses: NDArray[Any], factors: NDArray[Any], slack: NDArray[Any] | int
) -> AllowedUnits:
    """Return the values that bring a sum's misses within `slack`, for cells that it takes `factors` times."""
    # Python's integers, since the new value may lie beyond 64 bits.
    excess = np.where(factors > 0, misses, -misses).astype(object)
    sizes, start = abs(factors).astype(object), old.astype(object)
    return AllowedUnits.of(start - (excess + slack) // sizes, start + (slack - excess) // sizes)
