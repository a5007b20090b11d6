"""Decide the rows that no single cell explains, by the fewest cells that mend all their exact sums."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from assocmem.core.messages import counted, listed
from assocmem.core.repair_status import RepairStatus
from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import LARGEST_INTEGER, Rows
from assocmem.tables.groups import NO_ROW
from assocmem.tables.locate.doubts import ADJUSTED, DELIBERATE, SUPPRESSED, Doubts
from assocmem.tables.locate.evidence import ODDS_PER_WEIGHT, gather_evidence
from assocmem.tables.locate.plausibility import Plausibility
from assocmem.tables.locate.rounding import is_within_rounding
from assocmem.tables.locate.shifts import ShiftFinder
from assocmem.tables.locate.slips import looks_like_a_code
from assocmem.tables.locate.solver import FEW_CANDIDATES, Budget, RowSearch
from assocmem.tables.locate.verdicts import LIKELY_SHARE, MAX_LISTED, Repair, Verdict
from assocmem.tables.plan import Plan
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.conditions import Condition
from assocmem.tables.rules.elimination import Equation, System

_ROWS_PER_BATCH = 1000
_ROWS_PER_RANKING = 200
# In nats: enough to put a repair that the plan objects to after all others.
_OBJECTION_COST = 100


class Case(NamedTuple):
    """A row's known cells, and its exact sums as equations in the changes to its cells, with blanks as 0."""

    row: int
    known: Mapping[int, int]
    equations: list[Equation]


def cases(plan: Plan, draft: Draft, rows: Rows) -> Iterator[Case]:
    """Yield these rows of a draft."""
    for start in range(0, len(rows), _ROWS_PER_BATCH):
        own = rows[start : start + _ROWS_PER_BATCH]
        parts = [draft.take(j, own) for j in range(len(plan.columns))]
        units, is_known = np.array([p.units for p in parts]).T, np.array([p.is_known for p in parts]).T
        misses = [rule.misses(draft, own)[0].tolist() for rule in plan.sums]
        for at, row in enumerate(own.tolist()):
            known = dict(
                zip(np.flatnonzero(is_known[at]).tolist(), units[at, is_known[at]].tolist(), strict=True)
            )
            yield Case(
                row, known, [Equation(r.terms, -m[at]) for r, m in zip(plan.sums, misses, strict=True)]
            )


class RowJudge:
    """Finds each row's smallest repairs, and says how far the best one can be trusted."""

    def __init__(
        self, plan: Plan, draft: Draft, plausibility: Plausibility, doubts: Doubts, budget: Budget
    ) -> None:
        self._plan, self._draft, self._plausibility, self._budget = plan, draft, plausibility, budget
        self._shifts, self._doubts = ShiftFinder(plan), doubts
        self._other_rules = set(plan.rules) - set(plan.sums)

    def verdicts(self, rows: Rows) -> Iterator[Verdict]:
        """Yield the verdict on each of these rows, unless it turns out to need nothing."""
        judged = map(self._judge, cases(self._plan, self._draft, rows))
        while True:
            deadline = time.monotonic() + self._budget.seconds
            if not (batch := list(islice(judged, _ROWS_PER_RANKING))):
                return
            yield from self._ranked([pair for pair in batch if pair[0].status != RepairStatus.CLEAN])
            # Listing and ranking many repairs takes longer than finding them, so that counts too.
            if any(len(verdict.repairs) > FEW_CANDIDATES for verdict, _ in batch):
                self._budget.seconds = deadline - time.monotonic()
                if self._budget.seconds <= 0:
                    self._budget.n_candidates = FEW_CANDIDATES

    def _judge(self, case: Case) -> tuple[Verdict, bool]:
        """Return a verdict, and whether it lists all the row's repairs in full, so that one may be chosen."""
        plan, (row, known, equations) = self._plan, case
        unknown = [j for j in plan.uses if j not in known]
        outside = [j for j, (low, high) in plan.bounds.items() if j in known and not low <= known[j] <= high]
        if stuck := plan.pinned.intersection(outside):
            return Verdict(
                row, RepairStatus.FAILED, f"{self._names(stuck)} is pinned outside its bounds"
            ), False
        ranges = {j: (lo - known.get(j, 0), hi - known.get(j, 0)) for j, (lo, hi) in plan.bounds.items()}
        search = RowSearch(System(equations).free(unknown + outside), ranges, plan.pinned)
        fault = next((plan.columns[j].name_fault(row) for j in unknown if row in plan.columns[j].faults), "")
        shift = self._shifts.repair(row, known) if not fault and search.start.conflicts({}) else None
        # Without a blank to mark the gap, one or two wrong cells are likelier than a shift.
        if shift and (shift.keys() - known.keys() or not replace(search, found=[]).run(Budget(0)).found):
            return self._shift_verdict(case, shift), False
        repairs = [self._repair(case, system) for system in search.run(self._budget).found]
        allowed = [at for at, repair in enumerate(repairs) if not self._breaks(repair, Condition)]
        listed_repairs = [repairs[at] for at in allowed]
        if fault or not allowed:
            return Verdict(
                row, RepairStatus.FAILED, fault or self._why_none(case, search), listed_repairs
            ), False
        is_open = any(None in repair.cells.values() for repair in listed_repairs)
        if len(allowed) == 1 and not search.is_cut_short and not is_open:
            return self._sole_verdict(case, search.found[allowed[0]], listed_repairs[0]), False
        if reason := self._why_unfillable(case, search):
            return Verdict(row, RepairStatus.FAILED, reason, listed_repairs), False
        if len(allowed) > 1:
            reason = f"{len(allowed)}{' or more' if search.is_cut_short else ''} repairs are equally small"
        elif search.is_cut_short:
            reason = "the search spent its budget before it proved this repair unique"
        else:
            reason = "the sums do not determine the values of the cells that must change"
        return Verdict(row, RepairStatus.AMBIGUOUS, reason, listed_repairs), not (
            search.is_cut_short or is_open
        )

    def _repair(self, case: Case, system: System) -> Repair:
        row, known, equations = case
        steps = system.changes()
        cells: dict[int, int | None] = {
            j: known[j] + steps[j] if j in steps else None for j in system.freed & known.keys()
        }
        cells |= {
            j: units for j, units in steps.items() if j not in known and self._plan.may_fill(row, j, units)
        }
        sums = zip(self._plan.sums, equations, strict=True)
        return Repair(
            row, cells, [rule for rule, (terms, miss) in sums if miss or terms.keys() - known.keys()]
        )

    def _shift_verdict(self, case: Case, cells: Mapping[int, int | None]) -> Verdict:
        reason = f"the row looks shifted by one column, from {self._names([min(cells)])} on"
        if lost := [j for j, units in cells.items() if units is None]:
            reason += f", and the value of {self._names(lost)} is lost"
        status = RepairStatus.AMBIGUOUS if lost else RepairStatus.PROPOSED
        return Verdict(case.row, status, reason, [Repair(case.row, cells, self._plan.sums)])

    def _sole_verdict(self, case: Case, system: System, repair: Repair) -> Verdict:
        row, known, _ = case
        if not repair.cells:
            return Verdict(row, RepairStatus.CLEAN, "")
        if objection := self._objection(repair):
            return Verdict(row, RepairStatus.FAILED, objection, [repair])
        reason = (
            "the only smallest repair" if known.keys() & repair.cells else "the sums determine this blank"
        )
        if self._breaks(repair, Rule):
            return Verdict(row, RepairStatus.PROPOSED, f"{reason}, but it breaks another rule", [repair])
        if doubt := self._doubt(case, repair):
            return Verdict(row, RepairStatus.PROPOSED, doubt, [repair])
        if self._plan.is_given or self._is_confirmed(case, system, repair):
            return Verdict(row, RepairStatus.REPAIRED, reason, [repair])
        return Verdict(row, RepairStatus.PROPOSED, f"{reason}, but too few other sums confirm it", [repair])

    def _doubt(self, case: Case, repair: Repair) -> str:
        """Say what speaks against one of a repair's values, if anything does."""
        for j, value in repair.cells.items():
            rows, units = np.array([case.row]), np.array([value])
            if self._doubts.may_be_deliberate(j, rows, units)[0]:
                return DELIBERATE
            if self._doubts.may_be_adjusted(j, rows, units)[0]:
                return ADJUSTED
            if self._doubts.may_be_suppressed(j, rows, units)[0]:
                return SUPPRESSED
            if j not in case.known and self._plan.is_given and self._doubts.is_far_fetched(j, units)[0]:
                return "the given sums determine this blank, but the value is far outside its column's range"
        return ""

    def _is_confirmed(self, case: Case, system: System, repair: Repair) -> bool:
        """Say whether no further wrong cell could alter the repair unseen, and no exception explains it."""
        watched = {j for equation in system.rest for j in equation.terms} | system.freed | self._plan.pinned
        if not all(watched >= system.solved[j].terms.keys() for j in repair.cells):
            return False
        changed = repair.cells.keys() & case.known.keys()
        if any(
            looks_like_a_code(repair.cells[j] or 0, case.known[j], self._plan.columns[j]) for j in changed
        ):
            return False
        # Totals that all exceed their parts may include one that the table does not list.
        if changed and all(
            j in self._plan.totals and (repair.cells[j] or 0) < case.known[j] for j in changed
        ):
            return False
        rest = System(case.equations).free(system.freed - changed).rest
        broken = [terms for terms, miss in rest if miss]
        rows = np.array([case.row])
        is_rounding = all(
            is_within_rounding(rule, self._draft, rows)[0]
            for rule, (terms, miss) in zip(self._plan.sums, case.equations, strict=True)
            if miss and terms.keys() <= case.known.keys()
        )
        return not changed or (
            len(broken) > len(changed)
            and not is_rounding
            and all(sum(j in terms for terms in broken) > 1 and len(self._plan.uses[j]) > 1 for j in changed)
        )

    def _objection(self, repair: Repair) -> str:
        return self._plan.objection_to(repair.row, repair.cells)

    def _breaks(self, repair: Repair, kind: type[object]) -> bool:
        """Say whether a repair leaves a demand of the user unmet, or breaks another rule of this kind."""
        cells = {j: u for j, u in repair.cells.items() if u is not None and abs(u) <= LARGEST_INTEGER}
        if not self._other_rules or len(cells) < len(repair.cells):
            return False
        edit = Edit(np.array([repair.row]), {j: np.array([units]) for j, units in cells.items()})
        for j in cells:
            for rule in self._plan.rules_of[j]:
                if isinstance(rule, kind) and rule in self._other_rules:
                    for anchors in (own for own in rule.anchors_of(edit.rows, j) if own[0] != NO_ROW):
                        was_broken = (
                            not isinstance(rule, Condition) and rule.check(self._draft, anchors).is_broken[0]
                        )
                        if rule.check(self._draft, anchors, edit).is_broken[0] and not was_broken:
                            return True
        return False

    def _why_none(self, case: Case, search: RowSearch) -> str:
        if search.found and not search.is_cut_short:
            return "every smallest repair of the sums breaks an inequality or an if-then rule"
        if search.is_cut_short:
            return "the search spent its budget; a repair may yet exist"
        return (
            self._why_unfillable(case, search) or "no repair exists within the pinned columns and the bounds"
        )

    def _why_unfillable(self, case: Case, search: RowSearch) -> str:
        unknown = self._plan.uses.keys() - case.known.keys()
        touched = [equation for equation in case.equations if not unknown.isdisjoint(equation.terms)]
        is_stuck = System(touched).free(sorted(unknown)).conflicts(search.ranges)
        return f"no value of {self._names(unknown)} satisfies the sums and bounds" if is_stuck else ""

    def _ranked(self, judged: Sequence[tuple[Verdict, bool]]) -> Iterator[Verdict]:
        """Put each verdict's repairs in order, and propose the first if it stands out."""
        ties = [repair for verdict, _ in judged if len(verdict.repairs) > 1 for repair in verdict.repairs]
        scores = iter(self._scores(ties))
        for verdict, is_complete in judged:
            if len(verdict.repairs) > 1:
                own = np.array([next(scores) for _ in verdict.repairs])
                repairs = [verdict.repairs[at] for at in np.argsort(-own, kind="stable")]
                # Repairs that the plan objects to are listed only for want of others.
                allowed = [repair for repair in repairs if not self._objection(repair)] or repairs
                # The best and its listed alternatives are all that is kept for each of many rows.
                verdict = verdict._replace(repairs=allowed[: 1 + MAX_LISTED])
                is_likely = np.exp(own - own.max()).sum() * LIKELY_SHARE <= 1
                if is_complete and is_likely and repairs[0].cells and not self._objection(repairs[0]):
                    reason = f"the likeliest of {counted(len(repairs), 'repair')} that are equally small"
                    verdict = verdict._replace(status=RepairStatus.PROPOSED, reason=reason)
            yield verdict

    def _scores(self, repairs: Sequence[Repair]) -> list[float]:
        """Return the log weight of each repair, up to a constant for its row."""
        cells = [
            (at, repair.row, j, units)
            for at, repair in enumerate(repairs)
            for j, units in repair.cells.items()
            if units is not None and abs(units) <= LARGEST_INTEGER
        ]
        owners, rows, columns, units = np.array(cells, np.int64).reshape(-1, 4).T
        evidence = gather_evidence(self._plan, self._plausibility, rows, columns, units)
        was_known = [self._plan.columns[j].is_known[row] for _, row, j, _ in cells]
        weights = np.array([self._plan.weights.get(j, 1) for j in columns.tolist()])
        logs = (
            np.log(evidence.slip_chances + evidence.other_chances)
            + evidence.fits
            - weights * np.log(ODDS_PER_WEIGHT)
        )
        return list(
            np.bincount(owners, logs * was_known - _OBJECTION_COST * evidence.is_barred, len(repairs))
        )

    def _names(self, indices: Iterable[int]) -> str:
        return listed([self._plan.columns[j].name for j in sorted(indices)])
