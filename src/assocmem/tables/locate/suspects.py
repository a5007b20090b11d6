"""List the simple explanations of broken checks: one wrong cell, or two cells of a row that were swapped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.draft import Edit
from assocmem.tables.grid import LARGEST_INTEGER, Column, Marks, Rows, Units
from assocmem.tables.groups import NO_ROW
from assocmem.tables.locate.checks import Checks
from assocmem.tables.locate.slips import BREADTH, possible_originals
from assocmem.tables.rules.base import CheckResults, Rule
from assocmem.tables.rules.conditions import Condition

NO_COLUMN = -1
# Cells further apart than this are not taken for swapped.
SWAP_REACH = 3
# A total of more cells than this cannot single one out, so it only confirms what other rules suspect.
MAX_CELLS_PER_CHECK = 5000
# Beyond this many cells of a column, the values that a rounded rule allows are not searched for slips.
_MAX_CELLS_SEARCHED = 5000
_NARROW_SPAN = 30


@dataclass(frozen=True)
class Suspects:
    """Repairs that each mend a check, and leave every exact sum of their row holding.

    Attributes
    ----------
    rows : array, shape (n,)
    columns, units : arrays, shape (n, 2)
        The cells and their new values. The second column is NO_COLUMN unless the repair is a swap.
    spreads : array, shape (n,)
        How many values the repair stands for: 1 for an exact one, more for the middle of what a rounded
        rule allows, and 0 for another value there, which is listed only for being a slip.
    gains : array, shape (n,)
        The log odds that the checks give for the repair, times the chance of an error in one cell.
    mends : array, shape (n_mended, 3)
        The index of a repair, that of a rule, and the anchor of a check that the repair mends.
    """

    rows: Rows
    columns: Rows
    units: Units
    spreads: NDArray[np.float64]
    gains: NDArray[np.float64]
    mends: Rows


def find_suspects(checks: Checks) -> Suspects | None:
    """Return the explanations of the broken checks, or None if there are none."""
    finder = _Finder(checks)
    batches = [batch for j in finder.suspect_rows for batch in finder.batches(j) if len(batch.rows)]
    if not batches:
        return None
    start = 0
    for batch in batches:
        batch.mends[:, 0] += start
        start += len(batch.rows)
    return Suspects(
        *(np.concatenate([getattr(b, field.name) for b in batches]) for field in fields(Suspects))
    )


class _Finder:
    def __init__(self, checks: Checks) -> None:
        self._checks, self._plan, self._draft = checks, checks.plan, checks.draft
        self._indices = {rule: index for index, rule in enumerate(self._plan.rules)}
        self._sums = set[Rule](self._plan.sums)
        self._n_broken_sums = np.zeros(len(self._draft.all_rows), np.intp)
        found: dict[int, list[Rows]] = {}
        for rule, anchors in checks.broken():
            if rule in self._sums:
                self._n_broken_sums[anchors] += 1
            for j, rows in rule.cells_of(anchors[rule.n_cells(anchors) <= MAX_CELLS_PER_CHECK]):
                found.setdefault(j, []).append(rows)
        self.suspect_rows = {
            j: np.setdiff1d(np.concatenate(found[j]), self._draft.replaced_rows(j))
            for j in sorted(found.keys() - self._plan.pinned)
        }

    def batches(self, j: int) -> Iterator[Suspects]:
        """Yield the repairs of one column's cells, and their swaps with the cells beside them."""
        rows = self.suspect_rows[j]
        rows = rows[self._plan.columns[j].is_known[rows]]
        yield self._tried(*self._values(j, rows[self._reach_all_sums(rows, [j])]))
        for k in range(max(j - SWAP_REACH, 0), min(j + SWAP_REACH + 1, len(self._plan.columns))):
            if k != j and k not in self._plan.pinned:
                # A pair that is suspected from both sides is tried from the left one.
                own = np.setdiff1d(rows, self.suspect_rows.get(k, rows[:0]), True) if k < j else rows
                if len((edit := self._swap(j, k, own[self._reach_all_sums(own, [j, k])])).rows):
                    yield self._tried(edit, np.ones(len(edit.rows)))

    def _reach_all_sums(self, rows: Rows, columns: Sequence[int]) -> Marks:
        """Mark the rows in which each broken exact sum has one of these columns."""
        indices = {index for j in columns for index in self._plan.uses.get(j, ())}
        n_reached = sum(self._is_broken(self._plan.sums[index], rows).astype(np.intp) for index in indices)
        return np.asarray(self._n_broken_sums[rows] == n_reached)

    def _is_broken(self, rule: Rule, anchors: Rows) -> Marks:
        return np.isin(anchors, self._checks.broken_at(rule))

    def _values(self, j: int, rows: Rows) -> tuple[Edit, NDArray[np.float64]]:
        """Return the values that the broken checks call for in these cells, and their spreads."""
        column, is_open = self._plan.columns[j], np.ones(len(rows), np.bool)
        found = [np.empty((0, 3), np.int64)]
        for rule in sorted(self._plan.rules_of[j], key=lambda rule: rule not in self._sums):
            for anchors in rule.anchors_of(rows, j):
                at = np.flatnonzero(is_open & self._is_broken(rule, anchors))
                if len(at):
                    low, high = rule.solve(self._draft, anchors[at], rows[at], j)
                    found.append(np.column_stack([rows[at], low, np.ones_like(low)])[low == high])
                    spans = np.column_stack([rows[at], low, high])[low < high]
                    found.append(np.array(list(_within_spans(spans, column)), np.int64).reshape(-1, 3))
            # An exact sum that reads the cell leaves it one value at most.
            if rule in self._sums and is_open.any():
                is_open &= ~rule.check(self._draft, rows).is_checked
        cells = np.concatenate(found)
        cells = cells[np.lexsort((-cells[:, 2], cells[:, 1], cells[:, 0]))]
        is_first = np.ones(len(cells), np.bool)
        is_first[1:] = (cells[1:, :2] != cells[:-1, :2]).any(axis=1)
        rows, units, spreads = cells[is_first].T
        return Edit(rows, {j: units}), spreads.astype(float)

    def _swap(self, j: int, k: int, rows: Rows) -> Edit:
        first, second = self._draft.take(j, rows), self._draft.take(k, rows)
        (to_first, fits_first), (to_second, fits_second) = _moved(second, first), _moved(first, second)
        is_free = (
            ~np.isin(rows, self._draft.replaced_rows(k))
            & ~self._plan.columns[j].is_blank(rows)
            & ~self._plan.columns[k].is_blank(rows)
        )
        at = np.flatnonzero(is_free & fits_first & fits_second & (to_first != first.units))
        return Edit(rows, {j: to_first, k: to_second}).take(at)

    def _tried(self, edit: Edit, spreads: NDArray[np.float64]) -> Suspects:
        """Keep the trials that mend a check and break no firm one, and work out what speaks for them."""
        rules = dict.fromkeys(rule for j in edit.units for rule in self._plan.rules_of.get(j, ()))
        for rule in rules:
            if len(edit.rows) and (rule in self._sums or isinstance(rule, Condition)):
                at = np.flatnonzero(~rule.check(self._draft, edit.rows, edit).is_broken)
                edit, spreads = edit.take(at), spreads[at]
        gains, error_rates = np.zeros(len(edit.rows)), np.full(len(edit.rows), np.inf)
        mends = [np.empty((0, 3), np.intp)]
        for rule in rules if len(edit.rows) else ():
            for anchors in _distinct(
                own for j in edit.units if j in rule.columns for own in rule.anchors_of(edit.rows, j)
            ):
                at = np.flatnonzero(anchors != NO_ROW)
                before = rule.check(self._draft, anchors[at])
                after = rule.check(self._draft, anchors[at], edit.take(at))
                gains[at] += self._cost(rule, before) - self._cost(rule, after)
                at = at[before.is_broken & after.is_checked & ~after.is_broken]
                error_rates[at] = np.minimum(
                    error_rates[at], self._checks.rates[rule] / rule.n_cells(anchors[at])
                )
                mends.append(np.column_stack([at, np.full(len(at), self._indices[rule]), anchors[at]]))
        is_kept, links = np.isfinite(error_rates), np.concatenate(mends)
        links[:, 0] = (np.cumsum(is_kept) - 1)[links[:, 0]]
        columns, units = np.full((len(gains), 2), NO_COLUMN), np.zeros((len(gains), 2), np.int64)
        for side, (j, own) in enumerate(sorted(edit.units.items())):
            columns[:, side], units[:, side] = j, own
        gains = (gains + np.log(error_rates))[is_kept]
        return Suspects(edit.rows[is_kept], columns[is_kept], units[is_kept], spreads[is_kept], gains, links)

    def _cost(self, rule: Rule, results: CheckResults) -> NDArray[np.float64]:
        """Return minus the log chance that something else makes these checks miss by just so much."""
        costs = np.log(BREADTH * np.maximum(results.sizes, 1) / self._checks.rates[rule])
        return np.where(results.is_broken, costs, 0)


def _within_spans(spans: Units, column: Column) -> Iterator[tuple[int, int, int]]:
    """Yield (row, units, spread) for the middle of each span of (row, low, high), and for slips within it."""
    step = column.step
    for index, (row, low, high) in enumerate(spans.tolist()):
        first, last = -(-low // step), high // step
        if high < LARGEST_INTEGER and first <= last:
            yield row, (first + last) // 2 * step, last - first + 1
        if index < _MAX_CELLS_SEARCHED and column.floats is None:
            is_narrow = last - first < _NARROW_SPAN
            values = (
                range(first * step, high + 1, step)
                if is_narrow
                else possible_originals(int(column.units[row]), column)
            )
            yield from ((row, units, 0) for units in values if low <= units <= high)


def _moved(source: Column, target: Column) -> tuple[Units, Marks]:
    """Return one column's cells in the units of another, and which of them it can hold."""
    if source.places > target.places:
        units, rest = np.divmod(source.units, min(10 ** (source.places - target.places), LARGEST_INTEGER))
        return units, source.is_known & (rest == 0)
    factor = min(10 ** (target.places - source.places), LARGEST_INTEGER)
    fits = source.is_known & (abs(source.units) <= LARGEST_INTEGER // factor)
    return source.units * fits * factor, fits


def _distinct(arrays: Iterator[Rows]) -> list[Rows]:
    kept: list[Rows] = []
    for array in arrays:
        if not any(np.array_equal(array, other) for other in kept):
            kept.append(array)
    return kept
