"""What speaks against a new value however many rules call for it: publishers alter some cells on purpose."""

from collections import Counter
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from assocmem.tables.grid import Marks, Rows, Units
from assocmem.tables.locate.rounding import is_rounded_from
from assocmem.tables.locate.slips import roundness
from assocmem.tables.plan import Plan
from assocmem.tables.rules.conditions import Condition

DELIBERATE = "the numbers may be rounded, capped, or altered to keep small counts secret"
SUPPRESSED = "a small count may be blank to keep it secret, so it is not filled"
ADJUSTED = "the row may be a valid exception, such as a deduction, a fee or a refund"
# An adjustment is a round amount, or at most this many units where those are this share of a usual value.
LARGEST_ODD_ADJUSTMENT, LEAST_ODD_SHARE = 30, 0.01
# Offices suppress counts of up to this many persons.
LARGEST_SUPPRESSED = 10
# Others add noise of up to this many units to their counts. Typing errors are seldom so small, so a table
# is taken to have such noise if this share of its misses are, and at least this many.
LARGEST_NOISE, NOISE_SHARE, LEAST_NOISY_MISSES = 4, 0.9, 20
# A fill is far-fetched if it lies further from the other values than this share of their range.
FAR_FETCHED = 1.0
# With fewer values than this, a column's range says too little.
_LEAST_VALUES_FOR_A_RANGE = 20


class _Range(NamedTuple):
    """What a column holds, in units. Counts from 1 to below `least_count` may have been suppressed."""

    n_values: int
    low: int
    high: int
    least_count: int
    usual_size: float


class Doubts:
    """Each method marks some of the new values `units` for column `j`."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._range = plan, cache(self._find_range)

    def may_be_deliberate(self, j: int, rows: Rows, units: Units) -> Marks:
        """Mark the numbers that may be rounded, capped, suppressed or noisy. Given rules allow none."""
        plan, column = self._plan, self._plan.columns[j]
        if plan.is_given:
            return np.zeros(len(rows), np.bool)
        marks = is_rounded_from(column, rows, units) | self._is_capped(j, rows)
        marks |= self.may_be_suppressed(j, rows, units)
        if self._has_noise:
            marks |= abs(column.units[rows].astype(float) - units) <= LARGEST_NOISE * column.step
        if j in plan.totals:
            # A breakdown that is not known is often shown as zeros.
            marks |= units == 0
            if len(breakdowns := [plan.sums[index].terms for index in plan.uses[j]]) > 1:
                is_capped = (np.any([self._is_capped(k, rows) for k in terms], 0) for terms in breakdowns)
                marks |= np.all(list(is_capped), 0)
        return np.asarray(marks & ~column.is_blank(rows))

    def may_be_adjusted(self, j: int, rows: Rows, units: Units) -> Marks:
        """Mark the results that may be waived, refunded, or moved by a small or round amount.

        Such a deduction or fee looks just like a wrong digit, and breaks every rule that gives the result.
        """
        plan, column = self._plan, self._plan.columns[j]
        if plan.is_given or not self._is_result(j):
            return np.zeros(len(rows), np.bool)
        old = column.units[rows]
        misses = [abs(one - other) for one, other in zip(old.tolist(), units.tolist(), strict=True)]
        sizes, usual = np.array(misses, float), self._range(j).usual_size
        marks = (sizes <= LARGEST_ODD_ADJUSTMENT * column.step) & (sizes >= LEAST_ODD_SHARE * usual)
        marks |= np.array([roundness(miss // column.step) > 1 for miss in misses], np.bool)
        marks &= sizes <= usual
        if len(plan.uses.get(j, ())) > 1:
            # The policy weighs a total above several breakdowns against the table's other errors.
            marks &= old < units
        elif j not in plan.uses:
            # A price may also be for a hundred or a thousand pieces.
            marks |= (old == 0) | (old == -units) | (old == units / 100) | (old == units / 1000)
        return np.asarray(marks & ~column.is_blank(rows))

    def _is_result(self, j: int) -> bool:
        """Say whether a column is the total of all its sums, or ends its only rule, as net pay does."""
        rules = [r for r in self._plan.rules_of.get(j, ()) if r.is_across and not isinstance(r, Condition)]
        if len(rules) == 1 and j == max(rules[0].columns):
            return True
        return bool(rules) and all(rule.is_total(j, 0, 0) for rule in rules)

    def may_be_suppressed(self, j: int, rows: Rows, units: Units) -> Marks:
        """Mark the blanks and zeros that would become a small count, below all that the column shows."""
        column = self._plan.columns[j]
        is_small = (units > 0) & (units < self._range(j).least_count) & (column.places == 0)
        return np.asarray(is_small & (column.units[rows] == 0) & (not self._plan.is_given))

    def is_far_fetched(self, j: int, units: Units) -> Marks:
        """Mark the values that lie far outside the column's range."""
        n_values, low, high, *_ = self._range(j)
        reach = FAR_FETCHED * (high - low) if n_values >= _LEAST_VALUES_FOR_A_RANGE and low < high else np.inf
        return np.asarray((units < low - reach) | (units > high + reach))

    def _find_range(self, j: int) -> _Range:
        values = self._plan.columns[j].units[self._plan.columns[j].is_known]
        low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
        least_count = int(values.min(where=values > 0, initial=LARGEST_SUPPRESSED + 1))
        return _Range(
            len(values), low, high, least_count, float(np.median(abs(values))) if len(values) else 0
        )

    def _is_capped(self, j: int, rows: Rows) -> Marks:
        return np.isin(self._plan.columns[j].units[rows], self._caps[j])

    @cached_property
    def _caps(self) -> dict[int, list[int]]:
        """By column, its least and greatest value if that recurs, as a cap or a row of maxima makes it."""
        columns, counts = self._plan.columns, Counter[object]()
        ends = {j: {self._range(j).low, self._range(j).high} - {0} for j in self._plan.rules_of}
        for j, own in ends.items():
            counts.update({columns[j].number(end): int(np.sum(columns[j].units == end)) for end in own})
        return {j: [end for end in own if counts[columns[j].number(end)] > 1] for j, own in ends.items()}

    @cached_property
    def _has_noise(self) -> bool:
        n_misses = n_small = 0
        for rule in self._plan.sums:
            misses, is_checked = rule.sum.misses(self._plan.columns)
            sizes = abs(misses[is_checked & (misses != 0)])
            n_misses += len(sizes)
            n_small += int(np.sum(sizes <= LARGEST_NOISE * rule.sum.one_unit(self._plan.columns)))
        return n_small >= max(LEAST_NOISY_MISSES, NOISE_SHARE * n_misses)
