"""Tell a slip in the last digits from a cell that was rounded, or a row of them such as an average."""

import numpy as np

from assocmem.tables.draft import Draft
from assocmem.tables.grid import Column, Marks, Rows, Units
from assocmem.tables.locate.checks import Checks
from assocmem.tables.rules.linear import RowSum

# A row is taken for an average if its cells lie within this many median deviations of their means.
NEAR_MEAN = 0.4
_SAMPLE_ROWS = 10_000


def rounding_like_rows(checks: Checks) -> Marks:
    """Mark the rows that break exact sums, but none by more than rounding each cell would."""
    plan = checks.plan
    is_near, is_far = np.zeros((2, plan.grid.n_rows), np.bool)
    for rule in plan.sums:
        if len(rows := checks.broken_at(rule)):
            is_near[rows] = True
            is_far[rows] |= ~is_within_rounding(rule, checks.draft, rows)
    return np.asarray(is_near & ~is_far)


def is_within_rounding(rule: RowSum, draft: Draft, rows: Rows) -> Marks:
    """Mark the rows that miss a sum by no more than rounding would, also of large cells to a few digits."""
    slack = np.full(len(rows), rule.sum.usual_slack(draft.columns), float)
    for j, factor in rule.terms.items():
        slack += abs(float(factor)) * _rounding_errors(draft.columns[j], draft.take(j, rows).units)
    return np.asarray(abs(rule.misses(draft, rows)[0]) <= slack, np.bool)


def is_rounded_from(column: Column, rows: Rows, units: Units) -> Marks:
    """Mark the cells that hold these values rounded to a few digits, as 1,650 is 1,648."""
    errors = _rounding_errors(column, column.units[rows])
    return np.asarray((errors > 0) & (abs(column.units[rows].astype(float) - units) <= errors))


def _rounding_errors(column: Column, units: Units) -> Units:
    """Return how far each cell may have moved, if the column cuts its large values to a few digits."""
    powers, sizes = 10 ** np.arange(1, 18), abs(units[:, None])
    steps = 10 ** np.sum((sizes % powers == 0) & (sizes >= 10 * powers), axis=1)
    return np.where((steps > column.step) & (abs(units) >= column.round_from), steps // 2, 0)


def may_be_summaries(checks: Checks, rows: Rows) -> Marks:
    """Mark the rows that stand where a summary would, or hold about the mean of every column."""
    plan = checks.plan
    squares = np.zeros(len(rows))
    for j in plan.uses if len(rows) else ():
        column = plan.columns[j]
        values = column.units[column.is_known][:_SAMPLE_ROWS]
        if len(values):
            spread = np.median(abs(values - np.median(values))) + column.step
            squares += ((column.units[rows] - values.mean()) / spread) ** 2
    return np.asarray(
        (squares < NEAR_MEAN**2 * len(plan.uses)) | (rows == 0) | (rows == plan.grid.n_rows - 1)
    )
