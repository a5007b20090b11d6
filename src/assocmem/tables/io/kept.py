"""Read the changes that a user kept in a report, and check that they still fit their table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from assocmem.core.messages import counted, listed, quoted
from assocmem.core.repair_status import RepairStatus
from assocmem.errors import FileFormatError
from assocmem.files.options import ReadOptions
from assocmem.files.source import FilePath, Source
from assocmem.files.table import Table
from assocmem.inputs.spelling import parse_flag, parse_number
from assocmem.tables.grid import Column
from assocmem.tables.io.file import TableFile
from assocmem.tables.io.input import Input, open_input
from assocmem.tables.io.report import spell_fingerprint
from assocmem.tables.results import Changes

REVIEW_SHEET = "Review"

_NEEDED = ("row", "column", "old", "new")
_FIELDS = (*_NEEDED, "line", "keep", "status", "candidate", "problem", "fingerprint")
_DECISIONS = {
    **dict.fromkeys(("keep", "accept", "apply", "ok", "x"), True),
    **dict.fromkeys(("", "reject", "drop", "skip"), False),
}


@dataclass(frozen=True)
class _Line:
    """One line of a report: its number in the file, and the text of each of `_FIELDS`."""

    source: Source
    number: int
    fields: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def error(self, cause: str) -> FileFormatError:
        return self.source.error(cause, self.number)


def read_kept(path: FilePath, file: TableFile) -> tuple[Changes, list[str]]:
    """Return the changes to make, and notes: their count, and then any warnings.

    In a report with a column `keep`, that decides. In any other, the lines that are still there are kept.
    """
    lines, mark = _read_lines(path)
    has_decisions = any("keep" in line.fields for line in lines[:1])
    wanted = [line for line in lines if (_is_kept(line) if has_decisions else _offers_change(line))]
    rows = {number: row for row, number in enumerate(file.lines.tolist())} if _lack_rows(wanted) else {}
    by_problem: dict[str, list[_Line]] = {}
    for line in wanted:
        by_problem.setdefault(line["problem"], []).append(line)
    columns = {column.name: column for column in file.grid.columns}
    values: dict[tuple[int, str], Decimal] = {}
    n_rivals = n_proposed = 0
    for own in by_problem.values():
        chosen = _one_candidate(own, has_decisions)
        n_rivals += len(own) - len(chosen)
        for line in chosen:
            row, column = _row(line, file, rows), columns.get(line["column"]) or _column(line, file)
            new = _checked_value(line, file, row, column, mark)
            if values.setdefault((row, column.name), new) != new:
                raise line.error(f"another line gives this cell the value {values[row, column.name]}")
            n_proposed += bool(line["candidate"])
    real = [(row, name, new) for (row, name), new in values.items() if columns[name].cell(row) != new]
    try:
        changes = Changes.from_values(file.grid, real)
    except ValueError as error:
        raise lines[0].source.error(str(error)) from None
    notes = [f"{counted(len(changes), 'change')} kept"]
    if n_proposed:
        notes[0] += f", {n_proposed:,} of them proposed"
    if n_partial := _count_partial(wanted, lines):
        notes.append(f"{counted(n_partial, 'repair')} of several cells kept only in part")
    if n_rivals:
        notes.append(
            f"passed over {counted(n_rivals, 'line')} among several candidates; keep one to choose it"
        )
    return changes, notes


def _count_partial(wanted: list[_Line], lines: list[_Line]) -> int:
    """Count the candidates of which some lines were kept and others not, such as half of a swap."""
    n_kept, n_listed = (Counter((x["problem"], x["candidate"]) for x in some) for some in (wanted, lines))
    return sum(1 for key in n_kept if key[1] and n_kept[key] < n_listed[key])


def _read_lines(path: FilePath) -> tuple[list[_Line], str]:
    """Return a report's lines and its decimal mark."""
    with open_input(path, ReadOptions()) as input, input.open() as source:
        if source.format == "xlsx" and REVIEW_SHEET in _sheet_names(input):
            source = replace(source, options=ReadOptions(sheet=REVIEW_SHEET))
        try:
            table = Table(source)
            lines = list(_with_problems(_lines(table)))
        except FileFormatError as error:
            if isinstance(error.__context__, UnicodeError):
                raise source.error("this is not UTF-8 text; save it as that") from None
            raise
    # Reports never group digits, so a comma is the decimal mark of the spreadsheet that saved this one.
    numbers = [line[name] for line in lines for name in ("old", "new")]
    has_comma = table.separator != "," and any("," in text and parse_number(text, ",") for text in numbers)
    return lines, "," if has_comma else "."


def _sheet_names(input: Input) -> list[str]:
    from python_calamine import CalamineWorkbook

    with input.open() as source, source.parsing("a workbook"):
        return CalamineWorkbook.from_filelike(source.seekable()).sheet_names


def _lines(table: Table) -> Iterator[_Line]:
    found = {name: index for name in _FIELDS if (index := table.find(name)) is not None}
    if lacking := [name for name in _NEEDED if name not in found]:
        raise table.source.error(f"this is no report of a repair, since it has no column {listed(lacking)}")
    for block in table.blocks():
        for number, *texts in zip(block.lines.tolist(), *map(block.texts, found.values()), strict=True):
            yield _Line(table.source, number, dict(zip(found, texts, strict=True)))


def _with_problems(lines: Iterable[_Line]) -> Iterator[_Line]:
    """Name each line's problem where the report does not, as one that was printed does not.

    There, candidates in other rows follow a proposal or a line without a cell, and are numbered upwards.
    """
    flagged, rank = "", 0
    for line in lines:
        if not line["column"]:
            flagged, rank = line["row"], 0
        elif _is_proposal(line):
            flagged, rank = line["row"], 1
        elif line["candidate"].isdecimal() and int(line["candidate"]) > rank:
            rank = int(line["candidate"])
        else:
            flagged = ""
        problem = line["problem"] or flagged or line["row"] or f"line {line['line']}"
        yield replace(line, fields={**line.fields, "problem": problem})


def _is_kept(line: _Line) -> bool:
    decision = _DECISIONS.get(line["keep"].casefold(), parse_flag(line["keep"]))
    if decision is None:
        raise line.error(f"keep must be yes or no, got {quoted(line['keep'])}")
    return decision


def _offers_change(line: _Line) -> bool:
    """A failed row's candidate would overwrite text or a formula, so it only informs."""
    return bool(line["new"]) and line["status"].casefold() != RepairStatus.FAILED


def _lack_rows(lines: list[_Line]) -> bool:
    return not all(line["row"] for line in lines)


def _row(line: _Line, file: TableFile, rows_by_line: Mapping[int, int]) -> int:
    """Return the table's row, from 0. A line that a user added may give only its line in the table's file."""
    name = "row" if line["row"] or not line["line"] else "line"
    number = parse_number(line[name]) or parse_number(line[name], ",")
    if number is None or number[0] % 10 ** number[1]:
        raise line.error(f"{name} must be a whole number, got {quoted(line[name])}")
    whole: int = number[0] // 10 ** number[1]
    row = whole - 1 if name == "row" else rows_by_line.get(whole, -1)
    if not 0 <= row < file.grid.n_rows:
        raise _misfit(line, file, f"it has no {name} {whole:,}")
    return row


def _one_candidate(lines: list[_Line], has_decisions: bool) -> list[_Line]:
    """Return a problem's lines less any rival repairs: each candidate mends it alone, and two would not."""
    candidates = {line["candidate"] for line in lines} - {""}
    if len(candidates) < 2:
        return lines
    if has_decisions:
        last = next(line for line in reversed(lines) if line["candidate"])
        raise last.error("several candidates are kept for one problem; keep one at most")
    return [line for line in lines if not line["candidate"] or _is_proposal(line)]


def _is_proposal(line: _Line) -> bool:
    return (line["status"].casefold(), line["candidate"]) == (RepairStatus.PROPOSED, "1")


def _column(line: _Line, file: TableFile) -> Column:
    try:
        return file.grid.columns[file.grid.find(line["column"])]
    except ValueError as error:
        raise _misfit(line, file, str(error)) from None


def _checked_value(line: _Line, file: TableFile, row: int, column: Column, mark: str) -> Decimal:
    """Return a line's new value, if the table's cell and its row are still what the report saw."""
    new = _number(line["new"], mark)
    if new is None:
        raise line.error(f"the new value must be a number, got {quoted(line['new'])}")
    place = f"{'row' if file.input.options.format in ('xlsx', 'parquet') else 'line'} {file.lines[row]}"
    now, old = column.cell(row), _number(line["old"], mark)
    has_fingerprint = line["fingerprint"].casefold() == spell_fingerprint(int(file.fingerprints[row]))
    if now is None:
        is_same = not line["old"] or old == 0  # a blank may mean 0
    else:
        is_same = line["old"] == str(now) or old == now or (not line["old"] and has_fingerprint)
    if not is_same:
        cell = f"{quoted(column.name)} in its {place}"
        if now == new:
            raise _misfit(line, file, f"{cell} holds the new value already; give the table as it was before")
        was, now = line["old"] or "a blank", "a blank" if now is None else now
        raise _misfit(line, file, f"{cell} holds {now} and not {was}")
    if line["fingerprint"] and not has_fingerprint:
        raise _misfit(line, file, f"its {place} has changed since the report was made")
    if row in column.formulas:
        raise line.error(f"{quoted(column.name)} in {place} is a formula or part of a merged cell")
    return new


def _number(text: str, mark: str) -> Decimal | None:
    number = parse_number(text, mark)
    return None if number is None else Decimal("{}e-{}".format(*number))


def _misfit(line: _Line, file: TableFile, cause: str) -> FileFormatError:
    return line.error(f"this does not fit {file.input.name}: {cause}")
