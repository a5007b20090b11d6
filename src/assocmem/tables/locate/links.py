"""Which suspects mend which broken checks. Suspects that mend the same check are rivals."""

from collections.abc import Callable, Sequence

import numpy as np

from assocmem.tables.grid import Marks, Rows
from assocmem.tables.locate.plausibility import Floats
from assocmem.tables.locate.suspects import Suspects
from assocmem.tables.rules.base import Rule


class Links:
    """A two-sided graph of suspects and checks, both known by their indices.

    Attributes
    ----------
    rule_indices, anchors
        For each check, the index of its rule and its anchor.
    """

    def __init__(self, suspects: Suspects, rules: Sequence[Rule]) -> None:
        self._rules, self._n_suspects = rules, len(suspects.rows)
        self._suspects, rule_indices, anchors = suspects.mends.T
        width = int(anchors.max()) + 1
        keys, self._checks = np.unique(rule_indices * width + anchors, return_inverse=True)
        self.rule_indices, self.anchors = np.divmod(keys, width)
        self._mended_rules = np.divmod(np.unique(self._suspects * len(rules) + rule_indices), len(rules))
        self._of_checks, self._of_suspects = _Runs(self._checks), _Runs(self._suspects)

    def checks_of(self, suspect: int) -> list[int]:
        """Return the checks that a suspect mends."""
        return [int(check) for check in self._checks[self._of_suspects[suspect]]]

    def suspects_of(self, check: int) -> Rows:
        """Return the suspects that mend a check."""
        return np.asarray(self._suspects[self._of_checks[check]])

    def rule_of(self, check: int) -> Rule:
        """Return the rule that makes a check."""
        return self._rules[int(self.rule_indices[check])]

    def n_rules(self, is_counted: Callable[[Rule], bool]) -> Rows:
        """Return for each suspect how many different rules of some kind it mends."""
        suspects, rules = self._mended_rules
        marks = np.array([is_counted(rule) for rule in self._rules], np.bool)
        return np.bincount(suspects[marks[rules]], minlength=self._n_suspects)

    def sum_by_check(self, values: Floats | Marks) -> Floats:
        """Add up, for each check, the values of the suspects that mend it."""
        return np.bincount(self._checks, values[self._suspects]).astype(float)

    def max_by_check(self, values: Floats) -> Floats:
        """Return for each check the greatest value among the suspects that mend it."""
        greatest = np.full(len(self.anchors), -np.inf)
        np.maximum.at(greatest, self._checks, values[self._suspects])
        return greatest

    def max_by_suspect(self, values: Floats | Marks) -> Floats:
        """Return for each suspect the greatest value among the checks that it mends."""
        greatest = np.full(self._n_suspects, -np.inf)
        np.maximum.at(greatest, self._suspects, values[self._checks].astype(float))
        return greatest


class _Runs:
    """The positions in an array at which each value stands."""

    def __init__(self, values: Rows) -> None:
        self._order = np.argsort(values, kind="stable")
        self._starts = [0, *np.cumsum(np.bincount(values)).tolist()]

    def __getitem__(self, value: int) -> Rows:
        return self._order[self._starts[value] : self._starts[value + 1]]
