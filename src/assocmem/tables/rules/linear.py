"""Sums as rules: across a row, and from one row to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.relations.consensus import exact_sum
from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import Column, Marks, Rows
from assocmem.tables.groups import NO_ROW, Order
from assocmem.tables.rules.base import AllowedUnits, CheckResults, Rule, linear_results, linear_span
from assocmem.tables.rules.sums import Sum


class RowSum(Rule):
    """A sum across each row, such as `total = men + women`. `terms` and `constant` are on the units."""

    def __init__(self, text: str, rule: Sum, columns: Sequence[Column]) -> None:
        self.text, self.sum = text, rule
        self.terms, self.constant = rule.in_units(columns)
        self.columns = tuple(rule.terms)
        self.is_exact = not rule.is_rounded
        self._slack = rule.slack(columns) if rule.is_rounded else 0
        self._unit = min(abs(factor) * columns[j].step for j, factor in self.terms.items())

    def misses(self, draft: Draft, anchors: Rows, edit: Edit | None = None) -> tuple[NDArray[Any], Marks]:
        """Return by how much each check misses, with blanks as 0, and which have no blank."""
        parts = [self._term(draft, j, anchors, edit) for j in self.terms]
        misses = exact_sum([part.units for part in parts], list(self.terms.values()), self.constant)
        return misses, np.logical_and.reduce([part.is_known for part in parts])

    def _term(self, draft: Draft, j: int, anchors: Rows, edit: Edit | None) -> Column:
        return draft.take(j, anchors, edit)

    def _check(self, draft: Draft, anchors: Rows, edit: Edit | None) -> CheckResults:
        return linear_results(*self.misses(draft, anchors, edit), self._slack, self._unit)

    def solve(self, draft: Draft, anchors: Rows, rows: Rows, j: int) -> AllowedUnits:
        old, misses = draft.take(j, rows).units, self.misses(draft, anchors)[0]
        return linear_span(old, misses, self._factors(anchors, rows, j), self._slack)

    def is_total(self, j: int, row: int, anchor: int) -> bool:
        return (
            self.is_across and sum(factor * self.terms.get(j, 0) > 0 for factor in self.terms.values()) == 1
        )

    def _factors(self, anchors: Rows, rows: Rows, j: int) -> NDArray[Any]:
        return np.full(len(rows), self.terms[j], object)


class RunningSum(RowSum):
    """A sum that reaches back a row, such as `balance = previous(balance) + credit - debit`.

    In its terms, the index `len(columns) + j` stands for column j in the row before.
    """

    is_across = False

    def __init__(self, text: str, rule: Sum, columns: Sequence[Column], order: Order) -> None:
        super().__init__(text, rule, [*columns, *columns])
        self._order, self._width = order, len(columns)
        self.columns = tuple(dict.fromkeys(j % self._width for j in rule.terms))
        self.is_likeness = len(rule.terms) == 2

    def _term(self, draft: Draft, j: int, anchors: Rows, edit: Edit | None) -> Column:
        if j < self._width:
            return draft.take(j, anchors, edit)
        rows = self._order.before[anchors]
        part = draft.take(j - self._width, rows, edit)
        return replace(part, is_known=part.is_known & (rows != NO_ROW))

    def _factors(self, anchors: Rows, rows: Rows, j: int) -> NDArray[Any]:
        factors = np.array([self.terms.get(j + self._width, 0), self.terms.get(j, 0)], object)
        return np.asarray(factors[(rows == anchors).astype(np.intp)])

    def anchors_of(self, rows: Rows, j: int) -> list[Rows]:
        parts = {j: rows, j + self._width: self._order.after[rows]}
        return [anchors for term, anchors in parts.items() if term in self.terms]

    def cells_of(self, anchors: Rows) -> Iterator[tuple[int, Rows]]:
        for j in self.terms:
            yield j % self._width, anchors if j < self._width else self._order.before[anchors]

    def n_cells(self, anchors: Rows) -> Rows:
        return np.full(len(anchors), len(self.terms))
