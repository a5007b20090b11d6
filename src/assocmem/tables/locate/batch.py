"""Check every row. Array passes settle the common cases, and the few other rows are searched one by one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.core.status import RepairStatus
from assocmem.tables.grid import LARGEST_INTEGER, Column, Rows
from assocmem.tables.locate.row import RowJudge, Verdict
from assocmem.tables.locate.solver import Budget
from assocmem.tables.plan import Plan
from assocmem.tables.results import Changes, Findings, Grounds, Problem
from assocmem.tables.sums import with_lone_blanks_filled

_CELLS_A_BLOCK = 1 << 21
_ROWS_A_TICK = 256
# What looks like rounding may be a small part that the table leaves out, which has no hard limit.
_SLACKS_TOLERATED = 4


def mend(
    plan: Plan, n_rows: int, *, budget: float | None, progress: Callable[[int], None] | None = None
) -> Findings:
    """Find what to change. `budget` is in seconds for all the hard rows, or None to fill blanks only."""
    if budget is not None and not budget >= 0:
        raise ValueError(f"the budget must be 0 or more seconds, got {budget}")
    tell = progress or (lambda n_finished: None)
    judge = RowJudge(plan, None if budget is None else Budget(budget))
    parts, problems = [np.empty((0, 3), np.int64)], []
    size = _CELLS_A_BLOCK // max(len(plan.columns), 16)
    for start in range(0, n_rows, size):
        block = _Block(plan, slice(start, min(start + size, n_rows)))
        if budget is not None:
            block.fix_single_cells()
        verdicts, told = {}, start
        for row, verdict in block.verdicts(judge):
            verdicts[row] = verdict
            if row >= told + _ROWS_A_TICK:
                tell(row - told)
                told = row
        block.apply(verdicts)
        parts.append(block.changed_cells())
        found = block.rounding_problems() | {row: v.problem for row, v in verdicts.items() if v.problem}
        problems += [found[row] for row in sorted(found)]
        tell(min(start + size, n_rows) - told)
    cells = np.concatenate(parts)
    status = np.empty(n_rows, object)
    status.fill(RepairStatus.CLEAN)
    status[cells[:, 0]] = np.array([RepairStatus.REPAIRED], object)
    for problem in problems:
        status[problem.row] = problem.status
    changes = Changes(plan.columns, cells, [judge.grounds.get(j, Grounds()) for j in cells[:, 1].tolist()])
    changes.plan = plan
    return Findings(changes, Changes(plan.columns, cells[:0], []), status, problems, plan.texts(), {}, [])


class _Block:
    """Consecutive rows as they came, and a draft of them in which repairs are tried."""

    def __init__(self, plan: Plan, rows: slice) -> None:
        self._plan, self._start, self._n_rows = plan, rows.start, rows.stop - rows.start
        self._watched = np.array(sorted({*plan.uses, *plan.bounds}), np.intp)
        self._original = [column.take(rows) for column in plan.columns]
        self._draft = with_lone_blanks_filled(self._original, list(plan.exact.values()))

    def fix_single_cells(self) -> None:
        """In complete rows, fix the cell whose coefficients are in proportion to the misses."""
        misses, is_checked = self._misses(self._original, self._n_rows)
        rows = np.flatnonzero(is_checked.all(axis=0) & (misses != 0).any(axis=0))
        misses = misses[:, rows]
        n_broken = (misses != 0).sum(axis=0)
        for j in self._plan.located:
            use = self._plan.uses[j]
            near = np.flatnonzero((n_broken == len(use)) & (misses[list(use)] != 0).all(axis=0))
            # Python's integers, since a product could overflow and come out equal by accident.
            own, factors = misses[list(use)][:, near].astype(object), np.array([*use.values()], object)
            excess = own[0] // factors[0]
            new = self._draft[j].units[rows[near]] - excess
            fits = (own == np.outer(factors, excess)).all(axis=0) & (abs(new) <= LARGEST_INTEGER)
            self._draft[j].units[rows[near[fits]]] = new[fits]

    def verdicts(self, judge: RowJudge) -> Iterator[tuple[int, Verdict]]:
        """Yield a verdict on each row whose draft is incomplete or in doubt."""
        misses, is_checked = self._misses(self._draft, self._n_rows)
        is_doubtful = ((misses != 0) & is_checked).any(axis=0) | self._needs_care()
        if not len(rows := np.flatnonzero(is_doubtful | ~is_checked.all(axis=0))):
            return
        misses = self._misses([column.take(rows) for column in self._original], len(rows))[0].T
        (old, was_known), (new, is_known) = self._cells(self._original, rows), self._cells(self._draft, rows)
        is_open = ~is_known & np.isin(self._watched, list(self._plan.uses))
        for at, row in enumerate((self._start + rows).tolist()):
            blanks = tuple(self._watched[is_open[at]].tolist())
            if not is_doubtful[rows[at]] and judge.are_left_open(blanks):
                yield row, judge.accept(row, self._as_dict(new[at], is_known[at] & ~was_known[at]), blanks)
            else:
                yield row, judge.judge(row, self._as_dict(old[at], was_known[at]), misses[at].tolist())

    def apply(self, verdicts: dict[int, Verdict]) -> None:
        """Put the verdicts in place of what the array passes drafted for those rows."""
        rows = np.array(list(verdicts), np.intp) - self._start
        for draft, original in zip(self._draft, self._original, strict=True):
            draft.units[rows], draft.is_known[rows] = original.units[rows], original.is_known[rows]
        for row, verdict in verdicts.items():
            for j, units in verdict.cells.items():
                self._draft[j].units[row - self._start] = units
                self._draft[j].is_known[row - self._start] = True

    def changed_cells(self) -> NDArray[np.int64]:
        """Return rows of (row, column, new units), in order."""
        parts = [np.empty((0, 3), np.int64)]
        for j in self._watched:
            rows = np.flatnonzero(self._is_changed(j))
            parts.append(
                np.column_stack([self._start + rows, np.full(len(rows), j), self._draft[j].units[rows]])
            )
        cells = np.concatenate(parts)
        return cells[np.argsort(cells[:, 0], kind="stable")]

    def rounding_problems(self) -> dict[int, Problem]:
        """Flag unchanged rows that miss a rounded sum by more than rounding explains, or have text in it."""
        reasons: dict[int, str] = {}
        rounded = {text: rule for text, rule in self._plan.sums.items() if rule.is_rounded}
        for text, rule in rounded.items():
            misses, is_checked = rule.misses(self._draft)
            rows = np.flatnonzero(
                is_checked & (abs(misses) > _SLACKS_TOLERATED * rule.slack(self._plan.columns))
            )
            reasons |= dict.fromkeys(rows.tolist(), f"{quoted(text)} misses by far more than rounding")
            for column in (self._plan.columns[j] for j in rule.terms):
                for row in self._within(list(column.faults)).tolist():
                    reasons[row] = column.name_fault(self._start + row)
        for row in self.changed_cells()[:, 0].tolist() if reasons else ():
            reasons.pop(row - self._start, None)
        return {
            self._start + r: Problem(self._start + r, RepairStatus.FAILED, why) for r, why in reasons.items()
        }

    def _needs_care(self) -> NDArray[np.bool]:
        """Mark the rows with a cell that is out of bounds, is no number, or must not change as drafted."""
        marks = np.zeros(self._n_rows, np.bool)
        for j in self._watched.tolist():
            column, draft, is_changed = self._plan.columns[j], self._draft[j], self._is_changed(j)
            lowest = 0 if j in self._plan.unsigned else column.storable[0]
            marks |= is_changed & ((draft.units < lowest) | (draft.units > column.storable[1]))
            marks |= is_changed & (j in self._plan.pinned or j in self._plan.copies)
            if j in self._plan.bounds:
                low, high = self._plan.bounds[j]
                marks |= draft.is_known & ((draft.units < low) | (draft.units > high))
            marks[self._within(list(column.faults))] = True
            computed = self._within(list(column.formulas))
            marks[computed] |= is_changed[computed]
        return marks

    def _is_changed(self, j: int) -> NDArray[np.bool]:
        draft, original = self._draft[j], self._original[j]
        return np.asarray((draft.units != original.units) | (draft.is_known != original.is_known))

    def _within(self, rows: list[int]) -> Rows:
        local = np.array(rows, np.intp) - self._start
        return np.extract((local >= 0) & (local < self._n_rows), local)

    def _misses(self, columns: Sequence[Column], n_rows: int) -> tuple[NDArray[Any], NDArray[np.bool]]:
        checks = [rule.misses(columns) for rule in self._plan.exact.values()]
        misses, is_checked = (np.array([check[part] for check in checks]) for part in (0, 1))
        return misses.reshape(len(checks), n_rows), is_checked.reshape(len(checks), n_rows).astype(np.bool)

    def _cells(self, columns: Sequence[Column], rows: Rows) -> tuple[NDArray[np.int64], NDArray[np.bool]]:
        chosen = [columns[j].take(rows) for j in self._watched]
        return np.column_stack([c.units for c in chosen]), np.column_stack([c.is_known for c in chosen])

    def _as_dict(self, units: NDArray[np.int64], is_wanted: NDArray[np.bool]) -> dict[int, int]:
        return dict(zip(self._watched[is_wanted].tolist(), units[is_wanted].tolist(), strict=True))
