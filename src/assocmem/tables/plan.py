"""All that a repair must respect: the rules, given or learnt, and the user's pins, bounds and weights."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from assocmem.core.messages import quoted
from assocmem.tables.given import conditions, given_rulebook, misfit_notes, unknown_text_notes
from assocmem.tables.grid import Column, Grid, Marks, Rows, Units
from assocmem.tables.learn.rulebook import learn_rulebook
from assocmem.tables.options import Bound, RepairOptions
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.conditions import ALWAYS, Comparison, Condition
from assocmem.tables.rules.consistency import check_consistent
from assocmem.tables.rules.elimination import Equation
from assocmem.tables.rules.linear import RowSum
from assocmem.tables.rules.parsing import Requirement, parse_rules
from assocmem.tables.rules.spelling import spell_name

Limits = tuple[Fraction | None, Fraction | None]

_NEGATIVES_TRIED = 10_000


@dataclass(frozen=True)
class Plan:
    """The rules on a table's `grid`, whose columns share a scale wherever sums join them.

    Attributes
    ----------
    is_given
        The user vouches for the equations, so they have no valid exceptions.
    bounds
        By column, the least and the greatest units. Each also stands among the rules.
    copies
        Columns that only seem to repeat another. They help to find errors, but never change.
    """

    grid: Grid
    rules: Sequence[Rule]
    is_given: bool
    pinned: frozenset[int] = frozenset()
    bounds: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    weights: Mapping[int, float] = field(default_factory=dict)
    copies: frozenset[int] = frozenset()
    texts: Sequence[str] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def columns(self) -> Sequence[Column]:
        """The number columns."""
        return self.grid.columns

    @cached_property
    def sums(self) -> list[RowSum]:
        """The exact sums across a row, on which fills and repairs of several cells rest."""
        sums = (rule for rule in self.rules if isinstance(rule, RowSum) and not rule.is_partial)
        return [rule for rule in sums if rule.is_across and rule.is_exact]

    @cached_property
    def equations(self) -> list[Equation]:
        """Those sums, on units."""
        return [Equation(rule.terms, rule.constant) for rule in self.sums]

    @cached_property
    def uses(self) -> dict[int, dict[int, int]]:
        """For each column in one of those sums, its coefficient in each."""
        uses: dict[int, dict[int, int]] = {}
        for index, rule in enumerate(self.sums):
            for j, factor in rule.terms.items():
                uses.setdefault(j, {})[index] = factor
        return dict(sorted(uses.items()))

    @cached_property
    def totals(self) -> frozenset[int]:
        """The columns that stand alone on one side of such a sum."""
        return frozenset(j for rule in self.sums for j in rule.terms if rule.is_total(j, 0, 0))

    @cached_property
    def rules_of(self) -> dict[int, list[Rule]]:
        """For each column that some rule reads, those rules."""
        rules: dict[int, list[Rule]] = {}
        for rule in self.rules:
            for j in rule.columns:
                rules.setdefault(j, []).append(rule)
        return dict(sorted(rules.items()))

    @cached_property
    def unsigned(self) -> frozenset[int]:
        """The columns without bounds that are negative in no row that keeps their sums."""
        return frozenset(j for j in self.rules_of if j not in self.bounds and not self._is_ever_negative(j))

    def _is_ever_negative(self, j: int) -> bool:
        if not len(rows := np.flatnonzero(self.columns[j].units < 0)[:_NEGATIVES_TRIED]):
            return False
        sums = [self.sums[index].sum for index in self.uses.get(j, ())]
        return not np.any(
            [rule.fails({k: self.columns[k].take(rows) for k in rule.terms}) for rule in sums], 0
        ).all()

    @cached_property
    def is_set_aside(self) -> Marks:
        """The rows that are exempt from a rule across the row, as an average or an older block is."""
        marks = np.zeros(self.grid.n_rows, np.bool)
        for rule in self.rules:
            if rule.is_across and not rule.is_partial and rule.is_exempt is not None:
                marks |= rule.is_exempt
        return marks

    @cached_property
    def inexact(self) -> frozenset[int]:
        """The columns of floats in full precision, whose true values no rule gives to the last digit."""
        return frozenset(j for j, column in enumerate(self.columns) if column.floats is not None)

    @cached_property
    def located(self) -> list[int]:
        """The columns in which the rules alone single out a wrong cell, beyond doubt."""
        signatures = {}
        for j, rules in self.rules_of.items():
            use = self.uses.get(j, {})
            direction = tuple((index, Fraction(factor, use[min(use)])) for index, factor in use.items())
            equations = [rule for rule in rules if not (isinstance(rule, Condition) or rule.is_partial)]
            if j not in self.pinned:
                signatures[j] = direction, tuple(equations)
        counts = Counter(signatures.values())
        return [
            j
            for j, (direction, rules) in signatures.items()
            if counts[direction, rules] == 1
            and j not in self.copies | self.inexact
            and any(
                rule.is_exact and (len(rules) > 1 or (self.is_given and rule.is_across)) for rule in rules
            )
        ]

    def fillable(self, j: int, rows: Rows, units: Units) -> Marks:
        """Mark the blanks that may be given these values.

        Under learnt rules a blank never becomes 0, since totals often just skip what is not known.
        """
        column = self.columns[j]
        if j in self.pinned or j in self.copies:
            return np.zeros(len(rows), np.bool)
        # A formula without a stored result reads as a blank, but is none.
        is_kept = np.isin(rows, [*column.faults, *column.withheld, *column.formulas])
        return np.asarray(~is_kept & ((units != 0) | self.is_given))

    def may_fill(self, row: int, j: int, units: int) -> bool:
        """Say for one cell what `fillable` does."""
        column = self.columns[j]
        is_kept = j in self.pinned or j in self.copies or row in column.withheld or row in column.formulas
        return not is_kept and (units != 0 or self.is_given)

    def is_barred(self, j: int, rows: Rows, units: Units) -> Marks:
        """Mark the new values to which `objection_to` has something to say."""
        column = self.columns[j]
        lowest = max(column.storable[0], 0) if j in self.unsigned else column.storable[0]
        is_formula = np.isin(rows, list(column.formulas))
        return (units < lowest) | (units > column.storable[1]) | is_formula | (j in self.copies)

    def objection_to(self, row: int, cells: Mapping[int, int | None]) -> str:
        """Say why a row's cells must not be given the values that the rules call for, if so."""
        objections = (self._objection(row, j, units) for j, units in cells.items() if units is not None)
        return next(filter(None, objections), "")

    def _objection(self, row: int, j: int, units: int) -> str:
        column = self.columns[j]
        if j in self.copies:
            why = " to match its copy, but may rightly differ; giving the sums allows that"
        elif units < 0 and j in self.unsigned:
            why = ", but is negative in no sound row; bounds can allow that"
        elif not column.storable[0] <= units <= column.storable[1]:
            why = ", which the column's type cannot hold exactly"
        elif row in column.formulas:
            why = ", but the cell is a formula or hidden in a merged cell"
        else:
            return ""
        return f"{quoted(column.name)} would have to be {column.number(units)}{why}"


def make_plan(grid: Grid, options: RepairOptions, *, finds_zeros: bool = True) -> Plan:
    """Check the user's wishes against the table. Rules are learnt unless an equation is given.

    Without `finds_zeros`, given sums never take a blank for 0.
    """
    grid = replace(grid, columns=[column.with_missing(options.codes) for column in grid.columns])
    # A text column never changes anyway.
    pinned = frozenset(
        grid.find(name) for name in options.pinned_names if grid.require(name) not in grid.refusals
    )
    weights = {grid.find(str(name)): float(weight) for name, weight in (options.weights or {}).items()}
    limits = {grid.find(str(name)): _as_limits(name, pair) for name, pair in (options.bounds or {}).items()}
    lines = options.constraints.splitlines() if isinstance(options.constraints, str) else options.constraints
    statements = parse_rules(() if lines is None else lines, grid, options.origin)
    only_limits = bool(statements) and all(isinstance(own, Requirement) for own in statements.values())
    is_given = lines is not None and not only_limits
    demands = list(conditions(grid, statements))
    bounded = [
        _bound_rule(j, grid.columns[j].name, pair) for j, pair in limits.items() if pair != (None, None)
    ]
    book = (
        given_rulebook(grid, statements, is_exact=options.exact, finds_zeros=finds_zeros)
        if is_given
        else None
    )
    given = [*(book.rules if book else ()), *demands]
    check_consistent([*given, *bounded], book.grid.columns if book else grid.columns, options.origin)
    grid, rules, notes, copies = book or learn_rulebook(grid)
    bounds = {
        j: (_scaled(low, grid.columns[j], -1), _scaled(high, grid.columns[j], 1))
        for j, (low, high) in limits.items()
    }
    texts = list(
        dict.fromkeys(rule.text for rule in (*rules, *demands) if not (rule.is_implied or rule.is_partial))
    )
    warnings = [*misfit_notes(given, grid), *unknown_text_notes(grid, statements)]
    return Plan(
        grid, [*rules, *demands, *bounded], is_given, pinned, bounds, weights, copies, texts, notes, warnings
    )


def _as_limits(name: str, pair: tuple[Bound, Bound]) -> Limits:
    try:
        low, high = (None if end in (None, math.inf, -math.inf) else Fraction(str(end)) for end in pair)
    except (TypeError, ValueError):
        raise ValueError(
            f"the bounds of {quoted(str(name))} must be (lowest, highest), got {pair!r}"
        ) from None
    if low is not None and high is not None and low > high:
        raise ValueError(
            f"the lowest bound of {quoted(str(name))} is above its highest: {pair[0]} > {pair[1]}"
        )
    return low, high


def _bound_rule(j: int, name: str, limits: Limits) -> Condition:
    tests = [(sign, limit) for sign, limit in zip((">=", "<="), limits, strict=True) if limit is not None]
    text = " and ".join(f"{spell_name(name)} {sign} {float(limit):.15g}" for sign, limit in tests)
    return Condition(text, ALWAYS, (tuple(Comparison(j, sign, limit) for sign, limit in tests),), {})


def _scaled(limit: Fraction | None, column: Column, side: int) -> float:
    """Return the last whole number of units within a lower (side -1) or upper (side 1) limit."""
    return side * (math.inf if limit is None else math.floor(side * limit * 10**column.places))
