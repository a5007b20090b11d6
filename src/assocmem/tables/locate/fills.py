"""Fill the blanks that the rules determine, and tell the fills that a second rule confirms from the rest."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import Column, Marks, Rows, Units
from assocmem.tables.groups import NO_ROW
from assocmem.tables.locate.doubts import SUPPRESSED, Doubts
from assocmem.tables.locate.row import cases
from assocmem.tables.locate.verdicts import Ledger
from assocmem.tables.plan import Plan
from assocmem.tables.results import Grounds
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.conditions import Condition
from assocmem.tables.rules.elimination import Equation, System
from assocmem.tables.rules.linear import RunningSum
from assocmem.tables.rules.sums import fill_lone_blanks

# More blanks than this in a running total probably mark where its groups begin.
MOST_BLANK_STEPS = 3
_CELLS_PER_BLOCK = 1 << 21


class Fill(NamedTuple):
    """Values for blanks of column `j`. One is confirmed if no wrong cell could alter it unseen."""

    j: int
    rows: Rows
    units: Units
    is_confirmed: Marks

    def take(self, chosen: Marks) -> "Fill":
        """Return some of the cells."""
        return Fill(self.j, self.rows[chosen], self.units[chosen], self.is_confirmed[chosen])


class SumFiller:
    """Fills each blank that is the only one in a sum, and again with those known, for many rows at once."""

    def __init__(self, plan: Plan, draft: Draft) -> None:
        self._plan, self._draft = plan, draft
        self._are_left_open, self._confirms = cache(self._absorb_any_values), cache(self._is_independent)

    def run(self) -> tuple[list[Fill], Rows]:
        """Return the fills, and the other rows with blanks: they break a sum, or need solving one by one."""
        has_blank = np.zeros(len(self._draft.all_rows), np.bool)
        for j in self._plan.uses:
            has_blank |= ~self._plan.columns[j].is_known
        rows, size = (
            np.flatnonzero(has_blank & ~self._plan.is_set_aside),
            _CELLS_PER_BLOCK // max(len(self._plan.columns), 16),
        )
        fills: list[Fill] = []
        hard = [rows[:0]]
        for start in range(0, len(rows), size):
            hard.append(self._fill_block(rows[start : start + size], fills))
        return fills, np.concatenate(hard)

    def _fill_block(self, rows: Rows, fills: list[Fill]) -> Rows:
        plan, sums = self._plan, [rule.sum for rule in self._plan.sums]
        columns, steps = fill_lone_blanks([self._draft.take(j, rows) for j in range(len(plan.columns))], sums)
        is_hard, is_spare = np.zeros(len(rows), np.bool), np.zeros((len(sums), len(rows)), np.bool)
        for index, rule in enumerate(sums):
            misses, is_spare[index] = rule.misses(columns)
            is_hard |= is_spare[index] & (misses != 0)
        for index, j, at in steps:
            is_spare[index, at] = False
            units, (low, high) = columns[j].units[at], plan.bounds.get(j, (-np.inf, np.inf))
            is_wrong = plan.is_barred(j, rows[at], units) & plan.fillable(j, rows[at], units)
            is_hard[at] |= is_wrong | (units < low) | (units > high)
        for j in plan.uses:
            is_hard |= np.isin(rows, list(plan.columns[j].faults))
        is_hard |= ~is_spare.all(axis=0) & self._needs_solving(columns, is_hard)
        for index, j, at in steps:
            witnesses = [other for other in plan.uses[j] if self._confirms(j, index, other)]
            fill = Fill(j, rows[at], columns[j].units[at], np.asarray(is_spare[witnesses][:, at].any(axis=0)))
            fills.append(fill.take(~is_hard[at]))
        return rows[is_hard]

    def _needs_solving(self, columns: Sequence[Column], is_hard: Marks) -> Marks:
        """Mark the rows whose remaining blanks several sums together may determine, or rule out."""
        indices = np.array(list(self._plan.uses))
        is_blank = ~np.column_stack([columns[j].is_known for j in indices])
        marks = np.zeros(len(is_blank), np.bool)
        for at in np.flatnonzero(is_blank.any(axis=1) & ~is_hard):
            marks[at] = not self._are_left_open(tuple(indices[is_blank[at]].tolist()))
        return marks

    def _absorb_any_values(self, blanks: tuple[int, ...]) -> bool:
        """Say whether these blanks leave their sums unable to fill or to check anything."""
        indices = {index for j in blanks for index in self._plan.uses[j]}
        system = System([Equation(self._plan.sums[index].terms, 0) for index in indices]).free(blanks)
        is_plain = all(abs(equation.terms[j]) == 1 for j, equation in system.solved.items())
        is_bounded = any(self._plan.bounds[j] != (-np.inf, np.inf) for j in blanks if j in self._plan.bounds)
        return is_plain and not (system.rest or system.changes() or is_bounded)

    def _is_independent(self, j: int, source: int, witness: int) -> bool:
        """Say whether no other cell can stand in for column j in both of two sums."""
        one, other = self._plan.sums[source].terms, self._plan.sums[witness].terms
        shared = (one.keys() & other.keys()) - {j} - self._plan.pinned
        return source != witness and all(
            Fraction(one[k], one[j]) != Fraction(other[k], other[j]) for k in shared
        )


def determined_blanks(plan: Plan) -> Iterator[tuple[int, Rows, Units]]:
    """Yield a column, rows and units for the blanks that exact sums determine, in rows that break none."""
    draft = Draft(plan.columns, plan.grid.n_rows)
    fills, hard_rows = SumFiller(plan, draft).run()
    yield from (fill[:3] for fill in fills)
    for row, known, equations in cases(plan, draft, hard_rows):
        system = System(equations).free(plan.uses.keys() - known.keys())
        cells = system.changes()
        if not system.conflicts({}) and not plan.objection_to(row, cells):
            yield from ((j, np.array([row]), np.array([units])) for j, units in cells.items())


def record_fills(plan: Plan, draft: Draft, fills: Sequence[Fill], doubts: Doubts, ledger: Ledger) -> None:
    """Enter the fills as changes or proposals, after asking the rules other than the sums about them."""
    trial = draft.copy()
    for j in {fill.j for fill in fills}:
        own = [fill for fill in fills if fill.j == j]
        trial.put(
            j, np.concatenate([fill.rows for fill in own]), np.concatenate([fill.units for fill in own])
        )
    sums = set[Rule](plan.sums)
    for fill in fills:
        j, rows, units, is_confirmed = fill.take(plan.fillable(fill.j, fill.rows, fill.units))
        is_refuted = np.zeros(len(rows), np.bool)
        for rule in (rule for rule in plan.rules_of[j] if rule not in sums):
            for anchors in rule.anchors_of(rows, j):
                at = np.flatnonzero(anchors != NO_ROW)
                is_checked, is_broken, _ = rule.check(trial, anchors[at])
                is_refuted[at] |= is_broken
                is_confirmed[at] |= is_checked & rule.is_exact
        is_vouched = ~doubts.is_far_fetched(j, units) & plan.is_given
        texts = tuple(plan.sums[index].text for index in plan.uses[j])
        is_left = np.ones(len(rows), np.bool)
        for marks, is_safe, reason in (
            (is_refuted, False, "a sum determines this blank, but the value breaks another rule"),
            (doubts.may_be_suppressed(j, rows, units), False, SUPPRESSED),
            (is_confirmed, True, "a sum determines this blank, and a second one confirms it"),
            (is_vouched, True, "the given sums determine this blank"),
            (
                is_left,
                False,
                "a sum determines this blank, but a wrong or shifted cell in the row would go unseen",
            ),
        ):
            chosen = marks & is_left
            ledger.add_cells(j, rows[chosen], units[chosen], Grounds(texts, reason), is_safe=is_safe)
            is_left = is_left & ~chosen
    for rule in plan.rules:
        if rule not in sums and not isinstance(rule, Condition):
            for j, rows, units, _ in _determined_by(rule, plan, trial):
                reason = "this rule determines the blank, but nothing confirms it"
                ledger.add_cells(j, rows, units, Grounds((rule.text,), reason), is_safe=False)


def _determined_by(rule: Rule, plan: Plan, draft: Draft) -> Iterator[Fill]:
    """Yield the blanks that a rule other than an exact row sum narrows down to one value, or nearly so."""
    for j in rule.columns:
        blanks = np.setdiff1d(np.flatnonzero(~plan.columns[j].is_known), draft.replaced_rows(j))
        is_restarted = isinstance(rule, RunningSum) and not plan.is_given and len(blanks) > MOST_BLANK_STEPS
        if not len(blanks) or rule.is_likeness or is_restarted:
            continue
        for anchors in rule.anchors_of(blanks, j):
            rows, anchors = blanks[anchors != NO_ROW], anchors[anchors != NO_ROW]
            low, high = rule.solve(draft, anchors, rows, j) if len(rows) else (rows, rows)
            step = plan.columns[j].step
            units = np.where(low == high, low, (low + (high - low + step) // 2) // step * step)
            is_checked, is_broken, _ = rule.check(draft, anchors, Edit(rows, {j: units}))
            # A total that skips blanks holds with any one of them filled.
            is_only = np.bincount(anchors, minlength=1)[anchors] == 1
            is_narrow = (low <= high) & (high - low <= np.maximum(step, abs(units) // 1000))
            is_fit = plan.fillable(j, rows, units) & ~plan.is_barred(j, rows, units)
            yield Fill(j, rows, units, is_checked).take(
                is_checked & ~is_broken & is_only & is_narrow & is_fit
            )
