"""Products, ratios and percentages: one column is computed from others, and rounded."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import Column, Marks, Rows
from assocmem.tables.rules.base import AllowedUnits, CheckResults, Rule
from assocmem.tables.rules.expressions import Expression, Floats, columns_in, evaluate, value_of

# The relative error of a few float operations, with room to spare.
FLOAT_ERROR = 1e-14


class Formula(Rule):
    """Column `result` is `expression`, rounded to the column's last digit.

    If `is_loose`, the result may have been cut off instead, and computed before its inputs were rounded.
    """

    def __init__(
        self, text: str, result: int, expression: Expression, columns: Sequence[Column], *, is_loose: bool
    ) -> None:
        self.text, self._result, self._expression = text, result, expression
        self.columns = (result, *columns_in(expression))
        self.is_likeness = len(self.columns) == 2
        self._scales = {j: 10.0 ** columns[j].places for j in self.columns}
        half_steps = {j: columns[j].step / self._scales[j] / 2 for j in self.columns}
        self._rounding = half_steps.pop(result) * (2 if is_loose or columns[result].floats is not None else 1)
        self._input_errors = {
            j: h for j, h in half_steps.items() if is_loose or columns[j].floats is not None
        }

    def _check(self, draft: Draft, anchors: Rows, edit: Edit | None) -> CheckResults:
        values, is_known = read_values(draft, self.columns, anchors, edit)
        expected = value_of(self._expression, values)
        with np.errstate(all="ignore"):
            tolerance = self._tolerance(values, expected)
            sizes = abs(values[self._result] - expected) / (2 * tolerance)
        is_checked = is_known & np.isfinite(sizes)
        return CheckResults(is_checked, sizes > 0.5, np.where(is_checked, sizes, 0))

    def _tolerance(self, values: Mapping[int, Floats], expected: Floats) -> Floats:
        tolerance = self._rounding + FLOAT_ERROR * abs(expected)
        for j, error in self._input_errors.items():
            ends = (value_of(self._expression, {**values, j: values[j] + side * error}) for side in (-1, 1))
            tolerance = tolerance + np.maximum(*(abs(end - expected) for end in ends))
        return tolerance

    def solve(self, draft: Draft, anchors: Rows, rows: Rows, j: int) -> AllowedUnits:
        values, _ = read_values(draft, self.columns, anchors)
        with np.errstate(all="ignore"):
            if j == self._result:
                expected = value_of(self._expression, values)
                tolerance = self._tolerance(values, expected)
                return as_span(expected - tolerance, expected + tolerance, self._scales[j])
            target = values[self._result]
            middle = solve_for(j, self._expression, target, values)
            tolerance = self._tolerance({**values, j: middle}, target)
            ends = [solve_for(j, self._expression, target + side * tolerance, values) for side in (-1, 1)]
            return as_span(np.minimum(*ends), np.maximum(*ends), self._scales[j])


def read_values(
    draft: Draft, indices: Iterable[int], rows: Rows, edit: Edit | None = None
) -> tuple[dict[int, Floats], Marks]:
    """Return some columns as floats, and which rows have them all."""
    parts = {j: draft.take(j, rows, edit) for j in indices}
    values = {j: part.units / 10.0**part.places for j, part in parts.items()}
    return values, np.logical_and.reduce([part.is_known for part in parts.values()])


def solve_for(j: int, expression: Expression, target: Floats, values: Mapping[int, Floats]) -> Floats:
    """Return the value of column j that gives an expression its `target`.

    Cleared of fractions, the equation is a straight line in that column, unless the column multiplies itself.
    Then the answer is wrong, and the check that every candidate gets rules it out.
    """

    def miss(value: Floats) -> Floats:
        top, bottom = evaluate(expression, {**values, j: value})
        return top - target * bottom

    guess = abs(values[j]) + 1
    at_zero = miss(0 * guess)
    with np.errstate(all="ignore"):
        # The second pass starts near the answer, and so loses no digits if the cell was far too small.
        for _ in range(2):
            guess = np.where(at_zero == 0, 0, guess * at_zero / (at_zero - miss(guess)))
    return guess


def as_span(low: Floats, high: Floats, scale: float) -> AllowedUnits:
    """Return the whole units between two floats."""
    return AllowedUnits.of(np.ceil(low * scale), np.floor(high * scale))
