"""Check a table's numbers against its rules. Frames and files both come through here."""

from collections.abc import Callable, Iterable

import numpy as np

from assocmem.core.messages import counted, quoted
from assocmem.core.repair_status import RepairStatus
from assocmem.tables.draft import Draft
from assocmem.tables.grid import Grid, Marks
from assocmem.tables.locate.checks import Checks
from assocmem.tables.locate.doubts import Doubts
from assocmem.tables.locate.fills import Fill, SumFiller, record_fills
from assocmem.tables.locate.plausibility import Plausibility
from assocmem.tables.locate.policy import find_tendencies
from assocmem.tables.locate.ranking import Diagnosis, Ranking
from assocmem.tables.locate.row import RowJudge
from assocmem.tables.locate.solver import Budget
from assocmem.tables.locate.suspects import find_suspects
from assocmem.tables.locate.verdicts import Ledger, Verdict
from assocmem.tables.notes import blank_notes, coverage, table_notes, table_warnings
from assocmem.tables.options import Apply, RepairOptions
from assocmem.tables.plan import Plan, make_plan
from assocmem.tables.results import Coverage, Findings
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.totals import ColumnTotal

# A change may leave a column's total with one error, which it then locates. Chains of that are short.
MAX_ROUNDS = 4


def check_table(
    grid: Grid, options: RepairOptions, progress: Callable[[int], None] | None = None
) -> Findings:
    """Find what to change and what to propose. `progress` is called with numbers of rows."""
    plan = make_plan(grid, options)
    run = _Run(plan)
    explanations = run.change_single_cells()
    fills = run.solve_rows(explanations, Budget(options.budget), progress or (lambda n_rows: None))
    record_fills(plan, run.draft, fills, run.doubts, run.ledger)
    run.flag_the_rest(explanations)
    is_clean = run.checks.is_covered & ~plan.is_set_aside
    decisions = run.ledger.close(Apply(options.apply), is_clean, run.checks.breaks_a_row_rule(run.tendencies))
    warnings = table_warnings(plan)
    fills_zero = {fill.j for fill in fills if (fill.units == 0).any()}
    notes = [
        *warnings,
        *table_notes(plan),
        *blank_notes(plan, decisions.changes, decisions.proposals, fills_zero),
    ]
    for rule in (rule for rule in plan.rules if rule in run.tendencies):
        n_rows = counted(len(run.checks.broken_at(rule)), "row")
        notes.append(f"{quoted(rule.text)} fails in {n_rows}, which may well be right; odd ones are flagged")
    return Findings(*decisions, list(plan.texts), coverage(plan), notes, warnings=warnings)


def learn_rules(grid: Grid) -> tuple[list[str], dict[str, Coverage], list[str]]:
    """Return the `constraints`, `coverage` and `notes` of `check_table`, without checking any row."""
    plan = make_plan(grid, RepairOptions())
    return list(plan.texts), coverage(plan), [*table_warnings(plan), *table_notes(plan)]


class _Run:
    """The steps of one check, from the commonest errors to the rarest."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.draft, self.ledger = Draft(plan.columns, plan.grid.n_rows), Ledger(plan)
        self.checks, self.doubts = Checks(plan, self.draft), Doubts(plan)
        is_total = np.zeros(plan.grid.n_rows, np.bool)
        for parts in {rule.parts for rule in plan.rules if isinstance(rule, ColumnTotal)}:
            is_total[parts.anchors] = True
        self._plausibility = Plausibility(
            plan.grid, ~self.checks.breaks_a_row_rule(), is_total, list(plan.uses)
        )
        self.tendencies: set[Rule] = set()
        self._is_solved = np.zeros(plan.grid.n_rows, np.bool)

    def change_single_cells(self) -> list[Diagnosis]:
        """Make the safe repairs of one cell or one swap, and return the verdicts on the other suspects."""
        ranking = self._ranking()
        self.tendencies = find_tendencies(self.checks, ranking.policy if ranking else None)
        for _ in range(MAX_ROUNDS):
            if ranking is None or not self._enter(ranking.safe_verdicts()):
                break
            ranking = self._ranking()
        return list(ranking.explanations(self.tendencies)) if ranking else []

    def _ranking(self) -> Ranking | None:
        suspects = find_suspects(self.checks)
        return None if suspects is None else Ranking(self.checks, suspects, self._plausibility, self.doubts)

    def solve_rows(
        self, explanations: list[Diagnosis], budget: Budget, progress: Callable[[int], None]
    ) -> list[Fill]:
        """Decide the rows that need several cells or have awkward blanks, and return the plain fills."""
        fills, rows_with_blanks = SumFiller(self._plan, self.draft).run()
        is_hard, is_explained = np.zeros((2, self._plan.grid.n_rows), np.bool)
        is_explained[[anchor for _, mended in explanations for rule, anchor in mended if rule.is_across]] = (
            True
        )
        for rule in self._plan.sums:
            is_hard[self.checks.broken_at(rule)] |= rule not in self.tendencies
        for j, (low, high) in self._plan.bounds.items():
            column = self.draft.take(j, self.draft.all_rows)
            is_hard |= column.is_known & ((column.units < low) | (column.units > high))
        is_hard &= ~is_explained & ~self._plan.is_set_aside
        is_hard[rows_with_blanks] = True
        rows, verdicts = np.flatnonzero(is_hard), []
        progress(self._plan.grid.n_rows - len(rows))
        judge = RowJudge(self._plan, self.draft, self._plausibility, self.doubts, budget)
        for verdict in judge.verdicts(rows):
            # Where both searches have something to say, a definite answer beats a list.
            if not is_explained[verdict.row] or verdict.status != RepairStatus.AMBIGUOUS:
                verdicts.append(verdict)
                self._is_solved[verdict.row] = True
        self._enter(verdicts)
        progress(len(rows))
        return [fill.take(~is_hard[fill.rows]) for fill in fills]

    def flag_the_rest(self, explanations: list[Diagnosis]) -> None:
        """Enter the verdicts that are still current, and fail the rows with a broken check or stray text."""
        broken = {(rule, anchor) for rule, anchors in self.checks.broken() for anchor in anchors.tolist()}
        unexplained, is_taken = set(broken), self._is_solved.copy()
        for verdict, mended in explanations:
            if mended & broken and not is_taken[verdict.row]:
                self.ledger.add(verdict)
                is_taken[verdict.row] = True
                unexplained -= mended
        for j in self._plan.rules_of:
            column = self._plan.columns[j]
            for row in column.faults:
                self.ledger.add(Verdict(row, RepairStatus.FAILED, column.name_fault(row)))
        for rule, anchors in self.checks.broken():
            is_due = ~self._reads_solved_row(rule)[anchors]
            for anchor in anchors[is_due].tolist():
                if (rule, anchor) in unexplained and rule not in self.tendencies:
                    self.ledger.add(Verdict(anchor, RepairStatus.FAILED, _why_broken(rule, self._plan)))

    def _reads_solved_row(self, rule: Rule) -> Marks:
        """Mark the anchors of the checks that read a row with a verdict, which is their likely cause."""
        marks = np.zeros(len(self._is_solved) + 1, np.bool)
        if rule.is_across:
            return self._is_solved if rule in self._plan.sums else marks
        for j in rule.columns:
            for anchors in rule.anchors_of(np.flatnonzero(self._is_solved), j):
                marks[anchors] = True
        return marks

    def _enter(self, verdicts: Iterable[Verdict]) -> bool:
        """Record verdicts, and make the safe ones in the draft. Say whether there were any."""
        cells: dict[int, list[tuple[int, int | None]]] = {}
        for verdict in verdicts:
            self.ledger.add(verdict)
            if verdict.status == RepairStatus.REPAIRED:
                for j, units in verdict.repairs[0].cells.items():
                    cells.setdefault(j, []).append((verdict.row, units))
        for j, pairs in cells.items():
            self.draft.put(j, *np.array(pairs, np.int64).T)
        if cells:
            self.checks.update()
        return bool(cells)


def _why_broken(rule: Rule, plan: Plan) -> str:
    if isinstance(rule, ColumnTotal):
        return f"{quoted(plan.columns[rule.columns[0]].name)} is not the total of its rows"
    return f"{quoted(rule.text)} does not hold, and no single cell explains it"
