"""Totals down a column: a total row, and the totals of groups of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from assocmem.relations.consensus import exact_sum
from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import LARGEST_INTEGER, Column, Labels, Marks, Rows
from assocmem.tables.groups import NO_ROW, group_numbers
from assocmem.tables.rules.base import AllowedUnits, CheckResults, Rule, linear_results, linear_span
from assocmem.tables.rules.spelling import spell_keys, spell_name, spell_text

# Totals count as rounded if this share of them, and at least two, miss by no more than rounding would.
ROUNDED_SHARE = 0.04
_LEAST_ROUNDED = 2


@dataclass(frozen=True, eq=False)
class TotalsLayout:
    """Which rows are totals, and of what: of the rows with the same `keys`, or of those on one `side`.

    `place` says in a rule's words which rows `is_total` marks.
    """

    place: str
    is_total: Marks
    keys: tuple[Labels, ...] = ()
    side: Literal["above", "below"] | None = None

    @classmethod
    def at_labels(cls, labels: Labels, texts: Sequence[str]) -> "TotalsLayout":
        """Take the rows with one of these labels for totals."""
        return cls(f"{spell_name(labels.name)} = {', '.join(map(spell_text, texts))}", labels.among(texts))

    @classmethod
    def at_row(cls, row: int, n_rows: int) -> "TotalsLayout":
        """Take one row, by its position from 0, for the total."""
        return cls(f"row {row + 1}", np.arange(n_rows) == row)

    def spell(self, names: Sequence[str]) -> str:
        """Write the rule for these columns."""
        scope = f" of rows {self.side}" if self.side else spell_keys(key.name for key in self.keys)
        return f"sum({', '.join(map(spell_name, names))}) at {self.place}{scope}"

    def is_finer_than(self, other: "TotalsLayout") -> bool:
        """Say whether these totals are subtotals of the other's."""
        own, others = ({key.name for key in layout.keys} for layout in (self, other))
        return not other.side and (own > others or (self.side is not None and not others))

    def total_rows(self, layouts: Sequence["TotalsLayout"], is_left_out: Marks) -> Rows:
        """Return for each row the row of its total, or NO_ROW.

        A row that has a subtotal among `layouts` counts through that. A group with two totals has none.
        """
        n_rows = len(self.is_total)
        if self.side:
            groups = np.cumsum(self.is_total) - (self.is_total if self.side == "above" else 0)
        else:
            groups = group_numbers(self.keys, n_rows)
        is_free = ~is_left_out
        for finer in (layout for layout in layouts if layout.is_finer_than(self)):
            is_free = is_free & (finer.total_rows([], is_left_out) == NO_ROW)
        totals = np.flatnonzero(self.is_total)
        own = np.full(n_rows + 1, NO_ROW, np.intp)
        own[groups[totals]] = totals
        own[np.bincount(groups[totals], minlength=n_rows + 1) > 1] = NO_ROW
        return np.where(is_free & ~self.is_total, own[groups], NO_ROW)


class Parts:
    """The rows that each total row adds up. The columns of one layout share them."""

    def __init__(self, total_rows: Rows) -> None:
        self.total_rows = total_rows
        parts = np.flatnonzero(total_rows != NO_ROW)
        self._rows = parts[np.argsort(total_rows[parts], kind="stable")]
        self.counts = np.bincount(total_rows[parts], minlength=len(total_rows))
        self._starts = np.cumsum(self.counts) - self.counts
        self.anchors = np.flatnonzero(self.counts)

    def of(self, anchors: Rows) -> tuple[Rows, Rows]:
        """Return the parts of these totals one after another, and where those of each begin."""
        counts = self.counts[anchors]
        starts = np.cumsum(counts) - counts
        return self._rows[np.repeat(self._starts[anchors] - starts, counts) + np.arange(counts.sum())], starts


class ColumnTotal(Rule):
    """The totals of one column. Totals skip blanks, so one that misses beside a blank proves nothing."""

    is_across = False

    def __init__(self, text: str, j: int, column: Column, parts: Parts, *, is_rounded: bool = False) -> None:
        self.text, self.columns, self.parts = text, (j,), parts
        self.is_exact = not is_rounded and column.floats is None
        self._step = column.step

    def misses(self, draft: Draft, anchors: Rows, edit: Edit | None = None) -> tuple[NDArray[Any], Rows]:
        """Return each total less its parts, and the number of blanks among them. Anchors must have parts."""
        (j,) = self.columns
        distinct, at = np.unique(anchors, return_inverse=True)
        # Rows with several errors are judged one by one, and each would add up the same long column again.
        cache = draft.cache_of(j) if len(distinct) == 1 else {}
        if (key := (self.parts, distinct.tobytes())) not in cache:
            cache[key] = self._add_up(draft, distinct)
        sums, n_blanks = (values[at] for values in cache[key])
        totals = draft.take(j, anchors)
        terms, n_blanks = [totals.units, -sums], n_blanks + ~totals.is_known
        if edit is not None and j in edit.units:
            old, signs = draft.take(j, edit.rows), np.where(edit.rows == anchors, 1, -1)
            terms += [signs * edit.units[j], -signs * old.units]
            n_blanks -= ~old.is_known
        return exact_sum(terms, [1] * len(terms)), n_blanks

    def _add_up(self, draft: Draft, anchors: Rows) -> tuple[NDArray[Any], Rows]:
        """Return the sum of each total's parts, and the number of blanks among them."""
        rows, starts = self.parts.of(anchors)
        cells = draft.take(self.columns[0], rows)
        kind = np.int64 if int(abs(cells.units).max(initial=0)) * len(rows) < LARGEST_INTEGER else object
        sums = np.add.reduceat(cells.units.astype(kind), starts)
        return sums, np.add.reduceat(~cells.is_known, starts, dtype=np.intp)

    def rounding_slack(self, anchors: Rows) -> Rows:
        """Return the miss that rounding each part explains: half a unit each, but they mostly cancel."""
        counts = self.parts.counts[anchors]
        return np.asarray(np.minimum((counts + 1) // 2, np.sqrt(counts + 1).astype(np.intp)) * self._step)

    def _check(self, draft: Draft, anchors: Rows, edit: Edit | None) -> CheckResults:
        whole = CheckResults(
            np.zeros(len(anchors), np.bool), np.zeros(len(anchors), np.bool), np.zeros(len(anchors))
        )
        if len(at := np.flatnonzero(self.parts.counts[anchors])):
            misses, n_blanks = self.misses(draft, anchors[at], edit and edit.take(at))
            own = linear_results(misses, n_blanks == 0, self._slack(anchors[at]), self._step)
            has_total = draft.take(self.columns[0], anchors[at], edit and edit.take(at)).is_known
            is_complete = own.is_checked | (
                has_total & (misses == 0) & (n_blanks < self.parts.counts[anchors[at]])
            )
            whole.is_checked[at], whole.is_broken[at], whole.sizes[at] = is_complete, own.is_broken, own.sizes
        return whole

    def _slack(self, anchors: Rows) -> Rows | int:
        return 0 if self.is_exact else self.rounding_slack(anchors)

    def solve(self, draft: Draft, anchors: Rows, rows: Rows, j: int) -> AllowedUnits:
        misses, factors = self.misses(draft, anchors)[0], np.where(rows == anchors, 1, -1)
        return linear_span(draft.take(j, rows).units, misses, factors, self._slack(anchors))

    def anchors_of(self, rows: Rows, j: int) -> list[Rows]:
        return [self.parts.total_rows[rows], np.where(self.parts.counts[rows], rows, NO_ROW)]

    def cells_of(self, anchors: Rows) -> Iterator[tuple[int, Rows]]:
        yield self.columns[0], np.concatenate([anchors, self.parts.of(anchors)[0]])

    def is_total(self, j: int, row: int, anchor: int) -> bool:
        return row == anchor

    def n_cells(self, anchors: Rows) -> Rows:
        return self.parts.counts[anchors] + 1


def column_totals(
    text: str, indices: Sequence[int], parts: Parts, draft: Draft, *, is_exact: bool = False
) -> list[ColumnTotal]:
    """Return a rule for each column, which allows for rounding if these totals show it."""
    n_near = 0
    for j in indices if len(parts.anchors) else ():
        rule = ColumnTotal(text, j, draft.columns[j], parts)
        misses, n_blanks = rule.misses(draft, parts.anchors)
        is_near = (misses != 0) & (abs(misses) <= rule.rounding_slack(parts.anchors)) & (n_blanks == 0)
        n_near += int(is_near.sum()) if rule.is_exact else 0
    is_rounded = not is_exact and n_near >= max(
        _LEAST_ROUNDED, ROUNDED_SHARE * len(indices) * len(parts.anchors)
    )
    return [ColumnTotal(text, j, draft.columns[j], parts, is_rounded=is_rounded) for j in indices]


def n_holding_by_row(rules: Sequence[ColumnTotal], draft: Draft) -> Rows:
    """Return for each row how many of its cells are the totals of their parts."""
    counts = np.zeros(len(draft.all_rows), np.intp)
    for rule in rules:
        is_checked, is_broken, _ = rule.check(draft, rule.parts.anchors)
        counts[rule.parts.anchors] += is_checked & ~is_broken
    return counts
