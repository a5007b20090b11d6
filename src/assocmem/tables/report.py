"""The account of a repair as rows of a report, and a table's sums as a file to edit."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from heapq import merge
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from assocmem.core.status import RepairStatus
from assocmem.tables.plan import Coverage
from assocmem.tables.results import Change, Findings, Problem

_FIELDS = ("row", "line", "status", "candidate", "column", "old", "new", "sums", "note")
_ROWS_A_BATCH = 10_000

Entry = dict[str, object]

MEANINGS = {
    Coverage.LOCATED: "an error here is located and repaired",
    Coverage.DETECTED: "an error here is only detected",
    Coverage.UNSEEN: "an error here is not seen",
}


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
