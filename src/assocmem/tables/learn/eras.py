"""Find the sums that hold only at one end of a table, before or after a change of rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from assocmem.tables.grid import Grid, Rows
from assocmem.tables.learn.blocks import RowBlock, longest_lead
from assocmem.tables.learn.search import learn_sums, rough_sums
from assocmem.tables.rules.sums import Sum

# Such a sum is sought in this share of the rows at each end, if that makes enough rows to rule out chance.
END_SHARE = 0.2
LEAST_ROWS = 20
# It must hold in this share of its run, since it has less of the table to speak for it.
LEAST_HOLDING_SHARE = 0.9

_MAX_ROWS = 1000
# The search is made twice more, which would slow wide tables too much.
_MAX_COLUMNS = 60


def era_sums(grid: Grid, sums: Sequence[Sum]) -> Iterator[tuple[Sum, RowBlock]]:
    """Yield further sums, each with its run of rows. Each ties a column outside `sums` to columns in them."""
    n_rows = min(int(END_SHARE * grid.n_rows), _MAX_ROWS)
    if not 0 < len(_summed(sums)) < len(grid.columns) <= _MAX_COLUMNS or n_rows < LEAST_ROWS:
        return
    for rows in (np.arange(n_rows), np.arange(grid.n_rows - n_rows, grid.n_rows)):
        # One end may hold too little of a mostly-zero column to place it, so it only shows where to look.
        hint = next(_new_sums(grid, rough_sums(_part(grid, rows)), sums), None)
        if hint is not None:
            yield from _new_sums(grid, learn_sums(_part(grid, np.flatnonzero(hint[1].rows)))[0], sums)


def _part(grid: Grid, rows: Rows) -> Grid:
    return replace(grid, columns=[column.take(rows) for column in grid.columns], n_rows=len(rows))


def _new_sums(grid: Grid, found: Sequence[Sum], sums: Sequence[Sum]) -> Iterator[tuple[Sum, RowBlock]]:
    summed = _summed(sums)
    for rule in found:
        if (
            len(rule.terms) > 2
            and not rule.is_rounded
            and 0 < len(summed & rule.terms.keys()) < len(rule.terms)
        ):
            misses, is_checked = rule.misses(grid.columns)
            holds = is_checked & (misses == 0)
            run = longest_lead(is_checked, holds)
            is_firm = holds[run.rows].sum() >= LEAST_HOLDING_SHARE * is_checked[run.rows].sum()
            # Elsewhere it must mostly fail. Otherwise it was rightly rejected for the whole table.
            if is_firm and 2 * holds[~run.rows].sum() < is_checked[~run.rows].sum():
                yield rule, run


def _summed(sums: Sequence[Sum]) -> set[int]:
    return {j for rule in sums if len(rule.terms) > 2 for j in rule.terms}
