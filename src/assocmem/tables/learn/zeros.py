"""Find the blanks that a table's sums count as 0: an empty side of a ledger, or a question left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from assocmem.tables.grid import Column, Grid, Marks
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.linear import RunningSum
from assocmem.tables.rules.sums import Sum

# It takes this many rows that add up without their blanks, and this share of those with blanks.
LEAST_BLANKS = 5
LEAST_AGREEMENT = 0.8
# A column with fewer blanks than this leaves enough complete rows to learn from.
_LEAST_BLANK_SHARE = 0.1


def with_likely_zeros(grid: Grid, find_sums: Callable[[Grid], Iterable[Sum]]) -> Grid:
    """Put 0 for the blanks of columns that never write one, where that reveals a sum."""
    suspects = {j for j, column in enumerate(grid.columns) if _is_often_blank_and_never_zero(column)}
    if len(suspects) < 2:
        return grid
    trial = _zeroed(grid, dict.fromkeys(suspects, np.ones(grid.n_rows, np.bool)))
    return with_implied_zeros(grid, find_sums(trial))


def with_implied_zeros(grid: Grid, sums: Iterable[Sum], *, least_columns: int = 1) -> Grid:
    """Put 0 for blanks where a sum holds without them, in at least `least_columns` of its columns."""
    implied: dict[int, Marks] = {}
    # Once a table is known to leave its zeros out, a single row shows it for one more sum.
    least_rows = 1 if any(column.is_implied_zero is not None for column in grid.columns) else LEAST_BLANKS
    for rule in sums:
        blanks = {j: _blanks(grid.columns[j]) for j in rule.terms if not grid.columns[j].is_known.all()}
        if len(blanks) < least_columns:
            continue
        # A row without its total, or without any part, may be one that was never filled in.
        sides = [[j for j, factor in rule.terms.items() if side * factor > 0] for side in (1, -1)]
        is_entered = np.logical_and.reduce(
            [np.any([grid.columns[j].is_known for j in side], axis=0) for side in sides if side]
        )
        is_entered &= np.all([grid.columns[j].is_known | own for j, own in blanks.items()], axis=0)
        is_telling = is_entered & np.any([grid.columns[j].units != 0 for j in rule.terms], axis=0)
        holds = abs(rule.misses(grid.columns)[0]) <= (rule.slack(grid.columns) if rule.is_rounded else 0)
        shown = [j for j, own in blanks.items() if _mostly(holds[own & is_telling], 1)]
        if len(shown) >= least_columns:
            is_shown = np.any([blanks[j] for j in shown], axis=0)
            if _mostly(holds[is_shown & is_telling], least_rows):
                has_others = np.all([grid.columns[j].is_known for j in rule.terms if j not in shown], axis=0)
                is_zero = is_entered & (
                    has_others | np.any([grid.columns[j].is_known for j in shown], axis=0)
                )
                implied |= {j: is_zero | implied.get(j, False) for j in shown}
    return _zeroed(grid, implied)


def with_likely_sides(grid: Grid, find_rules: Callable[[Grid], Iterable[Rule]]) -> Grid:
    """Put 0 for the blanks of neighbouring columns that take turns, where that reveals a running balance."""
    trial = _with_sides(grid, pairwise(range(len(grid.columns))))
    return grid if trial is grid else with_empty_sides(grid, find_rules(trial))


def with_empty_sides(grid: Grid, rules: Iterable[Rule]) -> Grid:
    """Put 0 for the empty side of each entry in a running balance, such as the debit beside a credit."""
    width = len(grid.columns)
    balances = (rule.terms for rule in rules if isinstance(rule, RunningSum))
    return _with_sides(grid, ([j for j in own if j < width and j + width not in own] for own in balances))


def _with_sides(grid: Grid, choices: Iterable[Sequence[int]]) -> Grid:
    """Put 0 for the blanks of each choice of columns of which most rows fill just one."""
    implied: dict[int, Marks] = {}
    for sides in choices:
        marks = [grid.columns[j].is_known for j in sides]
        if len(sides) > 1 and not any(own.all() for own in marks):
            n_filled = np.sum(marks, axis=0)
            if 2 * np.count_nonzero(n_filled == 1) > grid.n_rows:
                implied |= {j: (n_filled > 0) | implied.get(j, False) for j in sides}
    return _zeroed(grid, implied) if implied else grid


def _mostly(holds: Marks, least: int) -> bool:
    # Among a few rows, one may be wrong for another reason.
    n_holding = int(holds.sum())
    return n_holding >= least and (
        n_holding >= LEAST_AGREEMENT * len(holds) or n_holding == len(holds) - 1 > 1
    )


def _blanks(column: Column) -> Marks:
    is_blank = ~column.is_known
    is_blank[[*column.faults, *column.withheld, *column.formulas]] = False
    return is_blank


def _is_often_blank_and_never_zero(column: Column) -> bool:
    n_known = np.count_nonzero(column.is_known)
    is_often_blank = _blanks(column).sum() >= max(LEAST_BLANKS, _LEAST_BLANK_SHARE * len(column.units))
    return bool(is_often_blank and 0 < n_known == np.count_nonzero(column.units))


def _zeroed(grid: Grid, rows: Mapping[int, Marks]) -> Grid:
    columns = list(grid.columns)
    for j, marks in rows.items():
        column, is_zero = columns[j], marks & _blanks(columns[j])
        if column.is_implied_zero is not None:
            is_zero |= column.is_implied_zero
        columns[j] = replace(column, is_known=column.is_known | is_zero, is_implied_zero=is_zero)
    return replace(grid, columns=columns)
