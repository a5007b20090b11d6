"""What is decided about a row, and the account of all such decisions."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.repair_status import RepairStatus
from assocmem.tables.grid import Marks, Rows, Units
from assocmem.tables.options import Apply
from assocmem.tables.plan import Plan
from assocmem.tables.results import Change, Changes, Grounds, Problem, describe
from assocmem.tables.rules.base import Rule

# A repair is proposed if it has this share of the weight of all repairs. Below that the row is ambiguous.
LIKELY_SHARE = 2 / 3
MAX_LISTED = 20


class Repair(NamedTuple):
    """New units for some cells of a row, by column, or None where the rules leave them open."""

    row: int
    cells: Mapping[int, int | None]
    mends: Sequence[Rule]
    reason: str = ""


class Verdict(NamedTuple):
    """A row's status under `apply="safe"`. If it is `repaired` or `proposed`, that is by the first repair."""

    row: int
    status: RepairStatus
    reason: str
    repairs: Sequence[Repair] = ()


class Decisions(NamedTuple):
    """The first four fields of `Findings`."""

    changes: Changes
    proposals: Changes
    status: NDArray[np.object_]
    problems: list[Problem]


class Ledger:
    """Collects the verdicts and the fills, and then sorts them into changes and proposals."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._single: list[tuple[int, int, int, bool]] = []
        self._batches: list[NDArray[np.int64]] = []
        self._single_grounds: list[Grounds] = []
        self._batch_grounds: list[Grounds] = []
        self._unresolved: dict[int, Problem] = {}

    def add(self, verdict: Verdict) -> None:
        """Record a verdict. Of several that leave one row unresolved, the first is kept."""
        row, status, reason, repairs = verdict
        if status not in (RepairStatus.REPAIRED, RepairStatus.PROPOSED):
            if row not in self._unresolved:
                self._unresolved[row] = Problem(row, status, reason, self._candidates(repairs))
            return
        best, alternatives = repairs[0], self._candidates(repairs[1:])
        for j, units in best.cells.items():
            assert units is not None
            self._single.append((row, j, units, status == RepairStatus.REPAIRED))
            self._single_grounds.append(Grounds(_texts(best.mends, j), reason, alternatives))

    def add_cells(self, j: int, rows: Rows, units: Units, grounds: Grounds, *, is_safe: bool) -> None:
        """Record many new values of one column."""
        self._batches.append(
            np.column_stack([rows, np.full(len(rows), j), units, np.full(len(rows), is_safe)])
        )
        self._batch_grounds += [grounds] * len(rows)

    def close(self, apply: Apply, is_clean: Marks, is_still_broken: Marks) -> Decisions:
        """Sort the new values. None is safe in a row that `is_still_broken` after the safe ones."""
        cells = np.concatenate([np.array(self._single, np.int64).reshape(-1, 4), *self._batches])
        grounds = self._single_grounds + self._batch_grounds
        # A cell that was decided twice keeps its first value.
        _, order = np.unique(cells[:, 0] * len(self._plan.columns) + cells[:, 1], return_index=True)
        is_safe = (cells[order, 3] == 1) & ~is_still_broken[cells[order, 0]]
        is_made = is_safe if apply == Apply.SAFE else np.full(len(order), apply == Apply.ALL)
        changes, proposals = (
            Changes(self._plan.columns, cells[own, :3], [grounds[at] for at in own.tolist()])
            for own in (order[is_made], order[~is_made])
        )
        problems = dict(self._unresolved)
        for row, group in groupby(proposals, lambda change: change.row):
            own = tuple(group)
            reasons = dict.fromkeys(
                [*(c.reason for c in own), *([problems[row].reason] if row in problems else [])]
            )
            problems[row] = Problem(
                row, RepairStatus.PROPOSED, "; ".join(reasons), (own, *own[0].alternatives)
            )
        status = np.array([RepairStatus.UNCHECKED, RepairStatus.CLEAN], object)[is_clean.astype(np.intp)]
        for row, problem in problems.items():
            status[row] = problem.status
        status[changes.cells[:, 0]] = np.array([RepairStatus.REPAIRED], object)
        return Decisions(changes, proposals, status, [problems[row] for row in sorted(problems)])

    def _candidates(self, repairs: Sequence[Repair]) -> tuple[tuple[Change, ...], ...]:
        return tuple(
            tuple(
                describe(self._plan.columns[j], row, units, Grounds(_texts(mends, j), reason))
                for j, units in sorted(cells.items())
            )
            for row, cells, mends, reason in repairs[:MAX_LISTED]
            if cells
        )


def _texts(rules: Sequence[Rule], j: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(rule.text for rule in rules if j in rule.columns))
