"""Inequalities and if-then rules. A comparison with a blank is neither true nor false."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import LARGEST_INTEGER, Labels, Marks, Rows
from assocmem.tables.rules.base import AllowedUnits, CheckResults, Rule
from assocmem.tables.rules.expressions import Expression, as_sum, columns_in, difference, value_of
from assocmem.tables.rules.formulas import FLOAT_ERROR, as_span, read_values, solve_for

COMPARISONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Comparison:
    """Two expressions, and a key of COMPARISONS between them."""

    left: Expression
    sign: str
    right: Expression

    @property
    def gap(self) -> Expression:
        """The left side less the right."""
        return difference(self.left, self.right)

    def truth(self, draft: Draft, rows: Rows, edit: Edit | None) -> tuple[Marks, Marks]:
        """Mark where it is true, and where it is false."""
        if (linear := as_sum(self.gap)) is not None:
            gaps, is_known = linear.misses({j: draft.take(j, rows, edit) for j in linear.terms})
        else:
            values, is_known = read_values(draft, columns_in(self.gap), rows, edit)
            gaps = value_of(self.gap, values)
            is_known &= np.isfinite(gaps)
            gaps = np.where(abs(gaps) <= FLOAT_ERROR * abs(value_of(self.left, values)), 0, gaps)
        holds = np.asarray(COMPARISONS[self.sign](gaps, 0), np.bool)
        return is_known & holds, is_known & ~holds


@dataclass(frozen=True)
class LabelTest:
    """A text column holds `text`, in any letter case, or with `is_negated` holds another."""

    name: str
    text: str
    is_negated: bool

    def truth(self, labels: Labels) -> tuple[Marks, Marks]:
        """Mark where it is true, and where it is false."""
        is_same = labels.among([self.text])
        is_other = ~is_same & ~labels.among([""])
        return (is_other, is_same) if self.is_negated else (is_same, is_other)


Test = Comparison | LabelTest
# Options joined by "or", each of tests joined by "and".
Clause = tuple[tuple[Test, ...], ...]

ALWAYS: Clause = ((),)


class Condition(Rule):
    """In each row where `premise` is true, `demand` is not false. `labels` has the text columns by name."""

    def __init__(self, text: str, premise: Clause, demand: Clause, labels: Mapping[str, Labels]) -> None:
        self.text, self.premise, self.demand = text, premise, demand
        tests = [*_tests(premise), *_tests(demand)]
        self._label_truths = {t: t.truth(labels[t.name]) for t in tests if isinstance(t, LabelTest)}
        read = (j for test in tests if isinstance(test, Comparison) for j in columns_in(test.gap))
        self.columns = tuple(dict.fromkeys(read))

    def _check(self, draft: Draft, anchors: Rows, edit: Edit | None) -> CheckResults:
        applies, _ = self._truth(self.premise, draft, anchors, edit)
        is_met, is_unmet = self._truth(self.demand, draft, anchors, edit)
        return CheckResults(applies & (is_met | is_unmet), is_unmet, np.ones(len(anchors)))

    def _truth(self, clause: Clause, draft: Draft, rows: Rows, edit: Edit | None) -> tuple[Marks, Marks]:
        is_true, is_false = np.zeros(len(rows), np.bool), np.ones(len(rows), np.bool)
        for option in clause:
            all_true, any_false = np.ones(len(rows), np.bool), np.zeros(len(rows), np.bool)
            for test in option:
                if isinstance(test, LabelTest):
                    true, false = (marks[rows] for marks in self._label_truths[test])
                else:
                    true, false = test.truth(draft, rows, edit)
                all_true, any_false = all_true & true, any_false | false
            is_true, is_false = is_true | all_true, is_false & any_false
        return is_true, is_false

    def solve(self, draft: Draft, anchors: Rows, rows: Rows, j: int) -> AllowedUnits:
        """Return the one value that a demanded equation allows, or else all values, to be tried."""
        for test in self.demand[0] if len(self.demand) == 1 else ():
            if isinstance(test, Comparison) and test.sign == "=" and j in columns_in(test.gap):
                values, _ = read_values(draft, columns_in(test.gap), anchors)
                scale = 10.0 ** draft.columns[j].places
                units = np.round(solve_for(j, test.gap, np.zeros(len(rows)), values) * scale)
                return as_span(units, units, 1)
        return AllowedUnits(np.full(len(rows), -LARGEST_INTEGER), np.full(len(rows), LARGEST_INTEGER))


def _tests(clause: Clause) -> Iterator[Test]:
    return (test for option in clause for test in option)
