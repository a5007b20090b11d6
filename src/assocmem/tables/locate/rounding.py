"""Tell a slip in the last digit from a row whose cells were each rounded, as those of an average are."""

import numpy as np

from assocmem.tables.grid import Marks, Rows
from assocmem.tables.locate.checks import Checks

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
            is_far[rows] |= abs(rule.misses(checks.draft, rows)[0]) > rule.sum.usual_slack(plan.columns)
    return np.asarray(is_near & ~is_far)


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
