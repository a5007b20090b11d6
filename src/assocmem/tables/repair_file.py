"""Repair a table's file, with a report to review, and learn a file's rules."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.core.repair_status import RepairStatus
from assocmem.errors import FileFormatError
from assocmem.files.options import ReadOptions
from assocmem.files.source import FilePath, ending
from assocmem.files.writing import atomic_binary_output, atomic_output, row_writer
from assocmem.tables.check import check_table, learn_rules
from assocmem.tables.io.file import Progress, TableFile
from assocmem.tables.io.formats import check_destination, load_table, write_repaired
from assocmem.tables.io.input import open_input
from assocmem.tables.io.kept import read_kept
from assocmem.tables.io.report import file_batches, row_batches, rules_file
from assocmem.tables.notes import log_notes
from assocmem.tables.options import DEFAULT_BUDGET, Bound, RepairOptions
from assocmem.tables.results import Changes, Coverage, Findings

# Takes a stage's name and its number of rows, if known, and gives a function that counts finished rows.
Stages = Callable[[str, int | None], AbstractContextManager[Progress]]

_REPORT_ENDINGS = (".xlsx", ".csv", ".tsv", ".tab", ".txt", "", ".jsonl", ".ndjson")


class TableKeywords(TypedDict, total=False):
    """The options of `assocmem.read` that bear on any table."""

    encoding: str
    sheet: str | None
    separator: str | None
    header_line: int | None
    decimal: str | None


@dataclass(frozen=True, repr=False)
class RepairedFile(Findings):
    """What the repair of a file found, with all that `Findings` holds.

    Attributes
    ----------
    lines : array of int, shape (n_rows,)
        Each row's line in a text file, or its number in a sheet.
    """

    lines: NDArray[np.int64]

    @property
    def is_sound(self) -> bool:
        """Whether every row is `clean` or `unchecked`, so that nothing was changed, proposed or flagged."""
        return bool(((self.status == RepairStatus.CLEAN) | (self.status == RepairStatus.UNCHECKED)).all())

    def report(self) -> Iterator[dict[str, list[object]]]:
        """Yield the lines that `assocmem repair` prints, in batches of columns."""
        return row_batches(self, self.lines)

    def __repr__(self) -> str:
        return f"<RepairedFile: {self.summary()}>"


@dataclass(frozen=True)
class LearntRules:
    """The rules that a file keeps.

    Attributes
    ----------
    constraints : list of str
        In the form that `repair` and `repair_file` take.
    coverage : dict
        For each column, whether one wrong cell in it is `located`, only `detected`, or `unseen`.
    notes : list of str
    n_rows : int
    """

    constraints: list[str]
    coverage: Mapping[str, Coverage]
    notes: list[str]
    n_rows: int

    def lines(self) -> list[str]:
        """Return the lines of a constraints file, with the coverage as comments."""
        return rules_file(self.constraints, self.coverage)


@dataclass(frozen=True)
class RepairPaths:
    """The files of one repair. `repair_file` explains them."""

    table: FilePath
    output: FilePath | None = None
    report: FilePath | None = None
    changes: FilePath | None = None
    constraints: FilePath | None = None


def repair_file(
    table: FilePath,
    output: FilePath | None = None,
    *,
    report: FilePath | None = None,
    changes: FilePath | None = None,
    constraints: str | Iterable[str] | PathLike[str] | None = None,
    apply: Literal["safe", "all", "none"] = "safe",
    pinned: str | Iterable[str] = (),
    bounds: Mapping[str, tuple[Bound, Bound]] | None = None,
    weights: Mapping[str, float] | None = None,
    missing: str | float | Iterable[str | float] = (),
    exact: bool = False,
    budget: float = DEFAULT_BUDGET,
    **reading: Unpack[TableKeywords],
) -> RepairedFile:
    """Repair a table's file, as `assocmem repair` does. Each output appears whole or not at all.

    Parameters
    ----------
    table : path
        CSV and its kin, a workbook, Parquet or JSON Lines, gzipped or not. It is never modified.
    output : path, optional
        Gets the repaired table, in its own format or as CSV. It is read back first, and refused
        unless just the intended cells have changed. Without it, no table is written.
    report : path, optional
        An .xlsx name gets a workbook to review. A .csv, .tsv or .jsonl name gets a line for each finding.
    changes : path, optional
        A report that was reviewed. The changes kept in it are made, and no rule is learnt or checked.
    constraints : str, list of str or Path, optional
        The rules, or the `Path` of a file of them. By default they are learnt from the table.
    apply, pinned, bounds, weights, missing, exact, budget
        As for `repair`.
    **reading
        `encoding`, `sheet`, `separator`, `header_line` and `decimal`, as for `read`.

    Returns
    -------
    RepairedFile
        What `repair` returns, less the frame, with each row's `.lines` and with `.is_sound`.

    Raises
    ------
    FileFormatError
        If a file cannot be read, or if `changes` no longer fits the table.

    Examples
    --------
    >>> found = am.repair_file("examples/loans.csv", report="review.xlsx")
    >>> found.is_sound, found.changes[0][:4]
    (False, (2, 'adult_audio', 504, 405))
    >>> am.repair_file("examples/loans.csv", "fixed.csv", changes="review.xlsx").changes == found.changes
    True
    """
    rules_path, rules = (constraints, None) if isinstance(constraints, PathLike) else (None, constraints)
    options = RepairOptions(rules, apply, pinned, bounds, weights, missing, exact, budget)
    paths = RepairPaths(table, output, report, changes, rules_path)
    found = run_repair(paths, options, ReadOptions(**reading), _silent)
    log_notes(found.notes, found.warnings)
    return found


def learn_file(
    table: FilePath,
    output: FilePath | None = None,
    *,
    missing: str | float | Iterable[str | float] = (),
    **reading: Unpack[TableKeywords],
) -> LearntRules:
    """Find the rules that a table's file keeps, even if some rows break them, as `assocmem learn` does.

    Parameters
    ----------
    table : path
    output : path, optional
        Gets the rules as text, to be edited and given to `repair_file`.
    missing : str, number or a list of them
        Codes for missing or suppressed values, as for `repair`.
    **reading
        `encoding`, `sheet`, `separator`, `header_line` and `decimal`, as for `read`.

    Returns
    -------
    LearntRules

    Raises
    ------
    FileFormatError
        If the file cannot be read, or keeps no rule.

    Examples
    --------
    >>> "income = fines + fees" in am.learn_file("examples/loans.csv", "rules.txt").constraints
    True
    """
    rules = run_learning(table, output, RepairOptions(missing=missing), ReadOptions(**reading), _silent)
    log_notes(rules.notes, ())
    return rules


def run_repair(
    paths: RepairPaths, options: RepairOptions, reading: ReadOptions, stage: Stages
) -> RepairedFile:
    """Do what `repair_file` does, but show each stage, and leave the notes for the caller to tell."""
    _check_names(paths)
    if paths.constraints is not None:
        options = replace(options, constraints=_read_rules(paths.constraints), origin=str(paths.constraints))
    inputs = [paths.table, paths.constraints, paths.changes]
    with ExitStack() as outputs:
        # The outputs are opened first, so that a bad name is refused before the long work.
        write_report = outputs.enter_context(_report_writer(paths.report, inputs)) if paths.report else None
        stream = (
            outputs.enter_context(atomic_binary_output(paths.output, inputs=inputs)) if paths.output else None
        )
        input = outputs.enter_context(open_input(paths.table, reading))
        with stage("Reading", None) as progress:
            file = load_table(input, options.codes, progress)
        if paths.output:
            check_destination(file, Path(paths.output))
        with stage("Checking", file.grid.n_rows) as progress:
            findings = (
                _as_kept(paths.changes, file, options)
                if paths.changes
                else check_table(file.grid, options, progress)
            )
        if paths.output and stream:
            with stage("Writing", file.grid.n_rows) as progress:
                write_repaired(file, findings.changes, Path(paths.output), stream, progress)
        if write_report:
            with stage("Reporting", None):
                write_report(file, findings)
    return RepairedFile(**vars(findings), lines=file.lines)


def run_learning(
    table: FilePath, output: FilePath | None, options: RepairOptions, reading: ReadOptions, stage: Stages
) -> LearntRules:
    """Do what `learn_file` does, but show each stage, and leave the notes for the caller to tell."""
    with atomic_output(output, inputs=[table]) if output else nullcontext() as stream:
        with open_input(table, reading) as input, stage("Reading", None) as progress:
            grid = load_table(input, options.codes, progress).grid
        with stage("Learning", None):
            rules = LearntRules(*learn_rules(grid), grid.n_rows)
        if not rules.constraints:
            raise FileFormatError(f"{input.name}: {'; '.join(rules.notes)}")
        if stream:
            stream.writelines(f"{line}\n" for line in rules.lines())
    return rules


def _check_names(paths: RepairPaths) -> None:
    output, report = paths.output, paths.report
    if output and (str(output) == "-" or (report and Path(report).resolve() == Path(output).resolve())):
        raise ValueError(f"{output}: the repaired table needs a file of its own, apart from the report")
    if report and ending(report) not in _REPORT_ENDINGS:
        raise ValueError(f"{report}: a report's name must end in .xlsx, .csv, .tsv or .jsonl")


def _read_rules(path: FilePath) -> list[str]:
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise FileFormatError(f"{path}: this is not UTF-8 text; save it as that") from None
    if not any(line.partition("#")[0].strip() for line in lines):
        raise FileFormatError(f"{path}: the file holds no equation")
    return lines


def _as_kept(path: FilePath, file: TableFile, options: RepairOptions) -> Findings:
    changes, notes = read_kept(path, file)
    pinned = {file.grid.require(name) for name in options.pinned_names}
    for change in changes if pinned else ():
        if change.column in pinned:
            raise ValueError(f"{path}: a kept change is in the pinned column {quoted(change.column)}")
    status = np.empty(file.grid.n_rows, object)
    status.fill(RepairStatus.UNCHECKED)
    status[changes.cells[:, 0]] = np.array([RepairStatus.REPAIRED], object)
    return Findings(
        changes, Changes.from_values(file.grid, []), status, [], [], {}, notes, warnings=notes[1:]
    )


@contextmanager
def _report_writer(
    path: FilePath, inputs: Iterable[FilePath | None]
) -> Iterator[Callable[[TableFile, Findings], None]]:
    if ending(path) == ".xlsx":
        # XlsxWriter takes a tenth of a second to load.
        from assocmem.tables.io.review import write_review

        with atomic_binary_output(path, inputs=inputs) as stream:
            yield partial(write_review, stream=stream)
        return

    def write_lines(file: TableFile, findings: Findings) -> None:
        writer = row_writer(text, path)
        for batch in file_batches(findings, file.lines, file.fingerprints):
            writer.write(batch)

    with atomic_output(path, inputs=inputs) as text:
        yield write_lines


def _silent(name: str, n_rows: int | None) -> AbstractContextManager[Progress]:
    return nullcontext(lambda n_finished: None)
