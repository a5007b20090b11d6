"""What a repair found, as the lines of a report and of a file of rules."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.status import RepairStatus
from assocmem.tables.results import Change, Coverage, Findings, Problem

Batch = dict[str, list[object]]

MEANINGS = {
    Coverage.LOCATED: "an error here is located and repaired",
    Coverage.DETECTED: "an error here is only detected",
    Coverage.UNSEEN: "an error here is not seen",
}

_FIELDS = ("row", "line", "status", "candidate", "column", "old", "new", "sums", "note")
_LINES_A_BATCH = 10_000


class Entry(NamedTuple):
    """One line of a report. `candidate` numbers the repairs of a row that were not made, from 1."""

    row: int
    status: RepairStatus
    candidate: int | None
    change: Change | None
    note: str


def entries(findings: Findings) -> Iterator[Entry]:
    """Yield the changes, problems and candidates in the order of the table."""
    changes = (Entry(c.row, RepairStatus.REPAIRED, None, c, c.reason) for c in findings.changes)
    problems = (entry for problem in findings.problems for entry in _problem_entries(problem))
    return iter(merge(changes, problems, key=lambda entry: entry.row))


def _problem_entries(problem: Problem) -> Iterator[Entry]:
    if not problem.candidates:
        yield Entry(problem.row, problem.status, None, None, problem.reason)
    for rank, candidate in enumerate(problem.candidates, 1):
        for at, change in enumerate(candidate):
            reason = problem.reason if rank == 1 else change.reason
            yield Entry(problem.row, problem.status, rank, change, "" if at else reason)


def spell_fingerprint(checksum: int) -> str:
    """Return a row's checksum as text. The letter keeps a spreadsheet from reading 12e4 as a number."""
    return f"r{checksum:08x}"


def row_batches(findings: Findings, lines: NDArray[np.int64]) -> Iterator[Batch]:
    """Yield the entries as columns, with rows counted from 1. The first batch is empty, for the header."""
    records = (
        {"line": int(lines[row]), "status": str(status), "candidate": candidate}
        | (change._asdict() if change else {})
        | {"row": row + 1, "note": note or None}
        for row, status, candidate, change, note in entries(findings)
    )
    yield _as_columns([])
    while batch := list(islice(records, _LINES_A_BATCH)):
        yield _as_columns(batch)


def file_batches(
    findings: Findings, lines: NDArray[np.int64], fingerprints: NDArray[np.uint32]
) -> Iterator[Batch]:
    """Yield a report for a file: each entry with its row's fingerprint, and then a line for each column."""
    for batch in row_batches(findings, lines):
        checksums = fingerprints[np.array(batch["row"], np.intp) - 1].tolist()
        yield batch | {"fingerprint": list(map(spell_fingerprint, checksums))}
    coverage = findings.coverage.items()
    last = _as_columns(
        [{"status": str(kind), "column": name, "note": MEANINGS[kind]} for name, kind in coverage]
    )
    yield last | {"fingerprint": [None] * len(coverage)}


def _as_columns(records: Sequence[Mapping[str, object]]) -> Batch:
    return {name: [record.get(name) for record in records] for name in _FIELDS}


def rules_file(constraints: Iterable[str], coverage: Mapping[str, Coverage]) -> list[str]:
    """Return the lines of a constraints file."""
    lines = ["# One rule a line. One with ~ holds only up to rounding.", *constraints]
    for kind, meaning in MEANINGS.items():
        if names := ", ".join(name for name in coverage if coverage[name] == kind):
            text = f"{meaning.capitalize()}: {' '.join(names.split())}"
            lines += ["", *textwrap.wrap(text, 80, initial_indent="# ", subsequent_indent="#   ")]
    return lines
