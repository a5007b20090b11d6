"""What a repair did and what it left alone, as a result and as the rows of a report."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from assocmem.core.dataframes import to_frame
from assocmem.core.status import RepairStatus, tally_statuses
from assocmem.tables.plan import Coverage, Plan

_FIELDS = ("row", "line", "status", "candidate", "column", "old", "new", "sums", "note")
_ROWS_A_BATCH = 10_000

Entry = dict[str, object]

MEANINGS = {
    Coverage.LOCATED: "an error here is located and repaired",
    Coverage.DETECTED: "an error here is only detected",
    Coverage.UNSEEN: "an error here is not seen",
}


class Change(NamedTuple):
    """One cell's new value, and the sums that prove it. `row` is a position, from 0.

    `old` is None for a blank. In a candidate, `new` is None if the sums leave it open.
    """

    row: int
    column: str
    old: int | Decimal | str | None
    new: int | Decimal | None
    sums: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Problem:
    """Why a row is `ambiguous` or `failed`, or still has blanks. Candidates come likeliest first."""

    row: int
    status: RepairStatus
    reason: str
    candidates: tuple[tuple[Change, ...], ...] = ()


class Changes(Sequence[Change]):
    """The changes, by row and then by column. They are kept as arrays, since there may be millions.

    `cells` has a row for each: the table's row, the index into `plan.columns`, and the new units.
    """

    def __init__(self, plan: Plan, cells: NDArray[np.int64]) -> None:
        self.plan = plan
        self.cells = cells
        texts = list(plan.exact)
        self._proofs = {j: tuple(texts[index] for index in use) for j, use in plan.uses.items()}

    def __len__(self) -> int:
        return len(self.cells)

    @overload
    def __getitem__(self, index: int) -> Change: ...
    @overload
    def __getitem__(self, index: slice) -> list[Change]: ...
    def __getitem__(self, index: int | slice) -> Change | list[Change]:
        chosen = self.cells[index].tolist()
        return (
            [self.describe(*cell) for cell in chosen] if isinstance(index, slice) else self.describe(*chosen)
        )

    def __iter__(self) -> Iterator[Change]:
        return (self.describe(*cell.tolist()) for cell in self.cells)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"[{', '.join([*map(repr, self[:10]), *['...'] * (len(self) > 10)])}]"

    def describe(self, row: int, index: int, units: int | None) -> Change:
        """Return the change that would put `units` into a cell."""
        column = self.plan.columns[index]
        old = column.number(int(column.units[row])) if column.is_known[row] else column.faults.get(row)
        new = None if units is None else column.number(units)
        return Change(row, column.name, old, new, self._proofs.get(index, ()))

    def by_column(self) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.int64]]]:
        """Yield the index of each changed column, its changed rows and their new units."""
        for index in np.unique(self.cells[:, 1]).tolist():
            rows, _, units = self.cells[self.cells[:, 1] == index].T
            yield index, rows, units

    def to_frame(self) -> Any:
        """Return a frame with the columns row, column, old, new and sums."""
        changes = list(self)
        columns = {name: [getattr(change, name) for change in changes] for name in Change._fields}
        return to_frame(columns | {"sums": ["; ".join(change.sums) for change in changes]})


@dataclass(frozen=True)
class Findings:
    """The outcome of checking every row, whatever kind of table they came from."""

    changes: Changes
    status: NDArray[np.object_]
    problems: list[Problem]

    def summary(self) -> str:
        """Count the rows of each status."""
        return tally_statuses(self.status) or "no rows"


@dataclass(frozen=True, repr=False)
class Repaired(Findings):
    """A repaired frame, and the account of it.

    Attributes
    ----------
    table : frame
        Of the same kind as the input, which is not modified.
    changes : sequence of Change
        Also has `.to_frame()`.
    status : array of RepairStatus, shape (n_rows,)
    problems : list of Problem
    constraints : list of str
        The equations, in the form that `repair` takes.
    coverage : dict
        For each column, whether one wrong cell in it is `located`, only `detected`, or `unseen`.
    """

    table: Any
    constraints: list[str]
    coverage: Mapping[str, Coverage]

    def __repr__(self) -> str:
        return f"<Repaired: {self.summary()}>"


def row_batches(findings: Findings, lines: NDArray[np.int64]) -> Iterator[dict[str, list[object]]]:
    """Yield the changes, problems and candidates in the order of the table, with rows counted from 1."""
    changes = ((change.row, _entry(change, RepairStatus.REPAIRED)) for change in findings.changes)
    problems = ((problem.row, entry) for problem in findings.problems for entry in _entries(problem))
    entries = (
        {"row": row + 1, "line": int(lines[row]), **entry}
        for row, entry in merge(changes, problems, key=lambda item: item[0])
    )
    yield _as_columns([])
    while batch := list(islice(entries, _ROWS_A_BATCH)):
        yield _as_columns(batch)


def column_batch(coverage: Mapping[str, Coverage]) -> dict[str, list[object]]:
    """Return a row of the report for each column of the table."""
    return _as_columns(
        [{"status": str(c), "column": name, "note": MEANINGS[c]} for name, c in coverage.items()]
    )


def sums_file(equations: Sequence[str], coverage: Mapping[str, Coverage]) -> list[str]:
    """Return the lines of a constraints file."""
    lines = [
        "# One equation a line. One with ~ holds only up to rounding, and changes no cell.",
        *equations,
    ]
    for kind, meaning in MEANINGS.items():
        if names := ", ".join(name for name in coverage if coverage[name] == kind):
            text = f"{meaning.capitalize()}: {' '.join(names.split())}"
            lines += ["", *textwrap.wrap(text, 80, initial_indent="# ", subsequent_indent="#   ")]
    return lines


def _entry(change: Change, status: RepairStatus) -> Entry:
    return {
        "status": str(status),
        "column": change.column,
        "old": change.old,
        "new": change.new,
        "sums": change.sums,
    }


def _entries(problem: Problem) -> Iterator[Entry]:
    if not problem.candidates:
        yield {"status": str(problem.status), "note": problem.reason}
    note: str | None = problem.reason
    for rank, candidate in enumerate(problem.candidates, 1):
        for change in candidate:
            yield _entry(change, problem.status) | {"candidate": rank, "note": note}
            note = None


def _as_columns(entries: Sequence[Entry]) -> dict[str, list[object]]:
    return {name: [entry.get(name) for entry in entries] for name in _FIELDS}
