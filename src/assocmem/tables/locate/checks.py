"""Which checks of a table hold and which are broken, kept up to date while it is repaired."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from assocmem.tables.draft import Draft
from assocmem.tables.grid import Marks, Rows
from assocmem.tables.groups import NO_ROW
from assocmem.tables.plan import Plan
from assocmem.tables.rules.base import Rule


class Checks:
    """The state of every check on `draft`.

    Attributes
    ----------
    is_covered
        The rows that take part in a check that holds.
    n_failures, rates
        For each rule, the number and the share of its checks that were broken as the table came.
    """

    def __init__(self, plan: Plan, draft: Draft) -> None:
        self.plan, self.draft = plan, draft
        self.is_covered = np.zeros(len(draft.all_rows), np.bool)
        self._broken = dict.fromkeys(plan.rules, draft.all_rows[:0])
        n_checked, n_broken = Counter[str](), Counter[str]()
        # The columns of one total row share a text, and so a rate.
        for rule in plan.rules:
            n_checked[rule.text] += self._make(rule, draft.all_rows)
            n_broken[rule.text] += len(self._broken[rule])
        self.n_failures = {rule: n_broken[rule.text] for rule in plan.rules}
        self.rates = {rule: (n_broken[rule.text] + 0.5) / (n_checked[rule.text] + 1) for rule in plan.rules}

    def broken(self) -> Iterator[tuple[Rule, Rows]]:
        """Yield each rule that is broken, with its anchors there."""
        return ((rule, anchors) for rule, anchors in self._broken.items() if len(anchors))

    def broken_at(self, rule: Rule) -> Rows:
        """Return the anchors at which a rule is broken, in order."""
        return self._broken[rule]

    def breaks_a_row_rule(self, ignored: Collection[Rule] = ()) -> Marks:
        """Mark the rows that break a rule all by themselves."""
        marks = np.zeros(len(self.is_covered), np.bool)
        for rule, anchors in self.broken():
            if rule.is_across and rule not in ignored:
                marks[anchors] = True
        return marks

    def update(self) -> None:
        """Make again the checks that read a replaced cell."""
        for rule in self.plan.rules:
            parts = [own for j in rule.columns for own in rule.anchors_of(self.draft.replaced_rows(j), j)]
            if parts and len(anchors := np.setdiff1d(np.concatenate(parts), [NO_ROW])):
                self._make(rule, np.union1d(anchors, self._broken[rule]))

    def _make(self, rule: Rule, anchors: Rows) -> int:
        is_checked, is_broken, _ = rule.check(self.draft, anchors)
        self._broken[rule], holding = anchors[is_broken], anchors[is_checked & ~is_broken]
        for rows in [holding] if rule.is_across else (rows for _, rows in rule.cells_of(holding)):
            self.is_covered[rows] = True
        return int(is_checked.sum())
