"""What a repair found, as the lines of a report and of a file of rules."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.repair_status import RepairStatus
from assocmem.tables.results import Change, Coverage, Findings, Problem

Batch = dict[str, list[object]]

MEANINGS = {
    Coverage.LOCATED: "an error here is located and repaired",
    Coverage.DETECTED: "an error here is only detected",
    Coverage.UNSEEN: "an error here is not seen",
}

_FIELDS = ("row", "line", "status", "candidate", "column", "old", "new", "sums", "note")
_LINES_PER_BATCH = 10_000


class Entry(NamedTuple):
    """One line of a report.

    `problem` is the row that was flagged. It differs from `row` for a candidate in a column whose total
    is off. `candidate` numbers the rival repairs of one problem, from 1.
    """

    problem: int
    row: int
    status: RepairStatus
    candidate: int | None
    change: Change | None
    note: str


def entries(findings: Findings) -> Iterator[Entry]:
    """Yield the changes, problems and candidates in the order of the table."""
    changes = (Entry(c.row, c.row, RepairStatus.REPAIRED, None, c, c.reason) for c in findings.changes)
    problems = (entry for problem in findings.problems for entry in _problem_entries(problem))
    return iter(merge(changes, problems, key=lambda entry: entry.problem))


def _problem_entries(problem: Problem) -> Iterator[Entry]:
    rows = {change.row for candidate in problem.candidates for change in candidate}
    has_own_line = not rows or (rows != {problem.row} and problem.status != RepairStatus.PROPOSED)
    if has_own_line:
        yield Entry(problem.row, problem.row, problem.status, None, None, problem.reason)
    for rank, candidate in enumerate(problem.candidates, 1):
        for at, change in enumerate(candidate):
            reason = problem.reason if rank == 1 and not has_own_line else change.reason
            yield Entry(problem.row, change.row, problem.status, rank, change, "" if at else reason)


def spell_fingerprint(checksum: int) -> str:
    """Return a row's checksum as text. The letter keeps a spreadsheet from reading 12e4 as a number."""
    return f"r{checksum:08x}"


def row_batches(findings: Findings, lines: NDArray[np.int64]) -> Iterator[Batch]:
    """Yield the entries as columns, with rows counted from 1."""
    return _batches((_record(entry, lines) for entry in entries(findings)), _FIELDS)


def file_batches(
    findings: Findings, lines: NDArray[np.int64], fingerprints: NDArray[np.uint32]
) -> Iterator[Batch]:
    """Yield a report for a file: the entries, with what it takes to apply them, and the coverage."""
    records = (
        _record(entry, lines) | {"fingerprint": spell_fingerprint(int(fingerprints[entry.row]))}
        for entry in entries(findings)
    )
    coverage = (
        {"status": str(kind), "column": name, "note": MEANINGS[kind]}
        for name, kind in findings.coverage.items()
    )
    return _batches(chain(records, coverage), (*_FIELDS, "problem", "fingerprint"))


def _record(entry: Entry, lines: NDArray[np.int64]) -> dict[str, object]:
    return (entry.change._asdict() if entry.change else {}) | {
        "row": entry.row + 1,
        "line": int(lines[entry.row]),
        "status": str(entry.status),
        "candidate": entry.candidate,
        "note": entry.note or None,
        "problem": entry.problem + 1,
    }


def _batches(records: Iterator[Mapping[str, object]], fields: Sequence[str]) -> Iterator[Batch]:
    """Yield records as columns. The first batch is empty, so that even an empty report has its header."""
    yield {name: [] for name in fields}
    while batch := list(islice(records, _LINES_PER_BATCH)):
        yield {name: [record.get(name) for record in batch] for name in fields}


def rules_file(constraints: Iterable[str], coverage: Mapping[str, Coverage]) -> list[str]:
    """Return the lines of a constraints file."""
    lines = ["# One rule a line. One with ~ holds only up to rounding.", *constraints]
    for kind, meaning in MEANINGS.items():
        if names := ", ".join(name for name in coverage if coverage[name] == kind):
            text = f"{meaning.capitalize()}: {' '.join(names.split())}"
            lines += ["", *textwrap.wrap(text, 80, initial_indent="# ", subsequent_indent="#   ")]
    return lines
