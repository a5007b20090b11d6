"""Find the rows that no total adds up: averages, and headings or footnotes without a number."""

import re
from collections.abc import Callable

import numpy as np

from assocmem.tables.draft import Draft
from assocmem.tables.grid import Grid, Marks
from assocmem.tables.rules.totals import ColumnTotal, n_holding_by_row

_AVERAGE_WORD = re.compile(r"\b(?:average|avg|mean|median|moyenne|promedio|durchschnitt)\b", re.IGNORECASE)
# A label such as "Average" that more rows carry is a category, and no summary.
_MOST_AVERAGE_ROWS = 3


def totals_and_averages(
    grid: Grid, find_totals: Callable[[Marks], list[ColumnTotal]]
) -> tuple[list[ColumnTotal], Marks]:
    """Return the totals, and mark the averages. `find_totals` is given the rows to leave out.

    A row with a label such as "Mean Girls" is no average if more totals add up with it than without.
    """
    draft, is_empty, is_average = Draft(grid.columns, grid.n_rows), _empty_rows(grid), _labelled_rows(grid)
    totals = find_totals(is_empty | is_average)
    for row in np.flatnonzero(is_average & ~is_empty)[:_MOST_AVERAGE_ROWS]:
        others = is_average & (draft.all_rows != row)
        trial = find_totals(is_empty | others)
        if n_holding_by_row(trial, draft).sum() > n_holding_by_row(totals, draft).sum():
            totals, is_average = trial, others
    return totals, is_average


def _labelled_rows(grid: Grid) -> Marks:
    marks = np.zeros(grid.n_rows, np.bool)
    for labels in grid.labels:
        rows = labels.among(filter(_AVERAGE_WORD.search, labels.texts))
        if rows.sum() <= _MOST_AVERAGE_ROWS:
            marks |= rows
    return marks


def _empty_rows(grid: Grid) -> Marks:
    is_empty = ~np.any([column.is_known for column in grid.columns], axis=0)
    if len(grid.columns) == 1:
        # With one number a row, an empty row within the table is a missing value.
        is_empty = np.logical_and.accumulate(is_empty[::-1])[::-1]
    for column in grid.columns:
        is_empty[[*column.faults, *column.withheld]] = False
    return np.asarray(is_empty)
