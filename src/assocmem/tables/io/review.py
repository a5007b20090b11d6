"""The review workbook: a list to keep or reject each change in, the table with its marks, and the rules."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import IO, Any

from xlsxwriter import Workbook

from assocmem.core.messages import counted
from assocmem.core.status import RepairStatus
from assocmem.tables.io.file import TableFile
from assocmem.tables.io.kept import REVIEW_SHEET
from assocmem.tables.io.report import MEANINGS, Entry, entries, spell_fingerprint
from assocmem.tables.io.workbook import SHEET_DIGITS
from assocmem.tables.io.xlsx.formulas import LAST_COLUMN, LAST_ROW
from assocmem.tables.io.xlsx.sheet import column_letters
from assocmem.tables.results import Change, Findings

# Beyond these, a spreadsheet takes many seconds to open the workbook, so the table's sheet is cut short.
MOST_CELLS_SHOWN = 500_000
MOST_ROWS_MARKED = 5_000
# Excel refuses a sheet with more.
_MOST_LINKS = 65_530
_MOST_LABELS_SHOWN = 3
_ROWS_MEASURED = 1_000
_NARROWEST, _WIDEST, _LONGEST_RULE = 8, 40, 130
_NOTE_WIDTH, _CHARACTERS_A_NOTE_LINE, _NOTE_LINE_HEIGHT = 340, 45, 18

_LEGEND = {
    RepairStatus.REPAIRED: ("#C6EFCE", "Changed. The table shows the new value, and its note the old one."),
    RepairStatus.PROPOSED: ("#FFE699", "Not changed. A repair is likely, but it is not certain."),
    RepairStatus.AMBIGUOUS: ("#DDEBF7", "Not changed. Several repairs fit; keep one of the options at most."),
    RepairStatus.FAILED: ("#FFC7CE", "Not changed. Something is wrong, and no repair can be made safely."),
}
_HEADING = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#44546A", "valign": "top"}
_CHOICE = {"bold": True, "align": "center", "border": 1, "border_color": "#A6A6A6"}


def write_review(file: TableFile, findings: Findings, stream: IO[bytes]) -> None:
    """Write the workbook."""
    listed = list(islice(entries(findings), LAST_ROW))
    if len(listed) >= LAST_ROW or len(file.names) + 2 > LAST_COLUMN:
        raise ValueError("the review would not fit into a workbook; give the report a name that ends in .csv")
    by_row: dict[int, list[Entry]] = {}
    for entry in listed:
        by_row.setdefault(entry.row, []).append(entry)
    n_fitting = MOST_CELLS_SHOWN // len(file.names)
    is_whole = file.grid.n_rows <= n_fitting and len(by_row) <= MOST_ROWS_MARKED
    shown = range(file.grid.n_rows) if is_whole else list(by_row)[: min(n_fitting, MOST_ROWS_MARKED)]
    places = {row: at for at, row in enumerate(shown, 1)}
    with (
        TemporaryDirectory() as folder,
        Workbook(stream, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        _write_list(_Sheet(book, REVIEW_SHEET), file, listed, places)
        _write_table(_Sheet(book, "Table"), file, findings, by_row, places)
        _write_about(_Sheet(book, "About"), file, findings, None if is_whole else len(shown))


class _Sheet:
    """A worksheet on which text always stays text. `raw` is XlsxWriter's."""

    def __init__(self, book: Any, name: str) -> None:
        self.raw = book.add_worksheet(name)
        self.style = cache(lambda **properties: book.add_format(properties))
        self.raw.set_landscape()
        self.raw.fit_to_pages(1, 0)
        self.raw.ignore_errors({"number_stored_as_text": f"A1:{column_letters(LAST_COLUMN)}{LAST_ROW}"})

    def text(self, row: int, column: int, text: str, **style: object) -> None:
        if not text:
            self.raw.write_blank(row, column, None, self.style(**style) if style else None)
        elif text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and copy it into the XML unescaped.
            self.raw.write_rich_string(row, column, text[0], text[1], text[2:], self.style(**style))
        else:
            self.raw.write_string(row, column, text, self.style(**style))

    def number(self, row: int, column: int, value: int | Decimal | str | None, **style: object) -> None:
        """Write a number with its own decimal places, or as text if a spreadsheet would cut its digits."""
        if value is None or isinstance(value, str):
            self.text(row, column, value or "", **style, align="right")
            return
        digits = f"{Decimal(value):f}"
        if len(digits.replace(".", "").lstrip("-0")) > SHEET_DIGITS:
            self.text(row, column, digits, **style, align="right")
        else:
            pattern = ("0." + "0" * len(digits.partition(".")[2])).rstrip(".")
            self.raw.write_number(row, column, float(value), self.style(**style, num_format=pattern))

    def heading(self, names: Sequence[str], n_rows: int) -> None:
        for column, name in enumerate(names):
            self.text(0, column, name, **_HEADING, text_wrap=True)
        self.raw.autofilter(0, 0, n_rows, len(names) - 1)
        self.raw.repeat_rows(0)


def _width(name: str, texts: Iterable[str]) -> int:
    """Return a column's width in characters. Its heading also holds the filter's button."""
    return min(_WIDEST, max(_NARROWEST, len(name) + 4, max(map(len, texts), default=0) + 2))


def _write_list(sheet: _Sheet, file: TableFile, listed: Sequence[Entry], places: Mapping[int, int]) -> None:
    labels = file.grid.labels[:_MOST_LABELS_SHOWN]
    names = {row: ", ".join(filter(None, (x.texts[x.codes[row]] for x in labels))) for row, *_ in listed}
    changes = [entry.change for entry in listed if entry.change]
    widths = {
        "keep": 9,
        "status": 12,
        "line": 9,
        "label": _width("label", names.values()),
        "candidate": 13,
        "column": _width("column", (change.column for change in changes)),
        "old": _width("old", (str(change.old) for change in changes)),
        "new": _width("new", (str(change.new) for change in changes)),
        "why": 56,
        "rules": 44,
        "row": 9,
        "fingerprint": 14,
    }
    at = {name: column for column, name in enumerate(widths)}
    for name, width in widths.items():
        is_hidden = name in ("row", "fingerprint") or (name == "label" and not labels)
        sheet.raw.set_column(at[name], at[name], width, None, {"hidden": is_hidden})
    sheet.heading(list(widths), len(listed))
    sheet.raw.freeze_panes(1, 1)
    positions, last_row = {name: index for index, name in enumerate(file.names)}, -1
    for line, (row, status, candidate, change, note) in enumerate(listed, 1):
        # A rule across the sheet sets each of the table's rows apart.
        plain = {"valign": "top", "top": int(row != last_row), "top_color": "#BFBFBF"}
        last_row, is_made = row, status == RepairStatus.REPAIRED
        sheet.text(line, at["keep"], "yes" if is_made else "no" if change else "", **_CHOICE, valign="top")
        sheet.text(line, at["status"], str(status), **plain, bg_color=_LEGEND[status][0])
        if row in places and line <= _MOST_LINKS:
            letters = column_letters(positions[change.column] + 1 if change else 1)
            sheet.raw.write_url(line, at["line"], f"internal:Table!{letters}{places[row] + 1}")
            sheet.number(line, at["line"], int(file.lines[row]), **plain, font_color="#0563C1", underline=1)
        else:
            sheet.number(line, at["line"], int(file.lines[row]), **plain)
        sheet.text(line, at["label"], names[row], **plain, indent=1, text_wrap=True)
        sheet.number(line, at["candidate"], candidate, **plain)
        sheet.text(line, at["column"], change.column if change else "", **plain, indent=1, text_wrap=True)
        sheet.number(line, at["old"], change.old if change else None, **plain)
        sheet.number(line, at["new"], change.new if change else None, **plain, bold=True)
        sheet.text(line, at["why"], note, **plain, indent=1, text_wrap=True)
        sheet.text(line, at["rules"], _rules_shown(change), **plain, text_wrap=True, font_color="#595959")
        sheet.number(line, at["row"], row + 1, **plain)
        sheet.text(line, at["fingerprint"], spell_fingerprint(int(file.fingerprints[row])), **plain)
    if listed:
        choices = (1, at["keep"], len(listed), at["keep"])
        advice = "Yes applies this line's new value, which you may edit. No leaves the cell as it came."
        sheet.raw.data_validation(
            *choices, {"validate": "list", "source": ["yes", "no"], "input_message": advice}
        )
        kept = sheet.style(bg_color=_LEGEND[RepairStatus.REPAIRED][0], font_color="#006100")
        sheet.raw.conditional_format(
            *choices, {"type": "cell", "criteria": "==", "value": '"yes"', "format": kept}
        )


def _rules_shown(change: Change | None) -> str:
    return (
        "\n".join(shorten(rule, _LONGEST_RULE, placeholder=" ...") for rule in change.sums) if change else ""
    )


def _write_table(
    sheet: _Sheet,
    file: TableFile,
    findings: Findings,
    by_row: Mapping[int, Sequence[Entry]],
    places: Mapping[int, int],
) -> None:
    rows = _rows_shown(file, findings, places)
    first = list(islice(rows, _ROWS_MEASURED))
    for column, name in enumerate(file.names):
        sheet.raw.set_column(column, column, _width(name, (cells[column] for _, cells in first)))
    width = len(file.names)
    sheet.raw.set_column(width, width + 1, 12)
    sheet.heading([*file.names, "(line)", "(status)"], len(places))
    sheet.raw.freeze_panes(1, 1)
    # Decisions are read from the list alone, so an edit here would be lost.
    sheet.raw.protect(options={"autofilter": True, "format_columns": True, "format_rows": True})
    numeric = {column.name for column in file.grid.columns}
    plain_number = re.compile(rf"-?(?:0|[1-9][0-9]*)(?:[{file.mark}][0-9]+)?")
    for row, cells in chain(first, rows):
        marks = _marks(by_row.get(row, ()), file.names[0])
        for column, (name, text) in enumerate(zip(file.names, cells, strict=True)):
            style = {}
            if name in marks:
                status, note = marks[name]
                style = {"bg_color": _LEGEND[status][0]}
                n_lines = sum(1 + len(line) // _CHARACTERS_A_NOTE_LINE for line in note.split("\n"))
                size = {"width": _NOTE_WIDTH, "height": _NOTE_LINE_HEIGHT * (n_lines + 1), "font_size": 10}
                sheet.raw.write_comment(places[row], column, note, size)
            if name not in numeric:
                sheet.text(places[row], column, text, **style)
            else:
                is_plain = plain_number.fullmatch(text)
                sheet.number(
                    places[row], column, Decimal(text.replace(",", ".")) if is_plain else text, **style
                )
        status = findings.status[row]
        fill = {"bg_color": _LEGEND[status][0]} if status in _LEGEND else {"font_color": "#7F7F7F"}
        sheet.number(places[row], width, int(file.lines[row]), font_color="#7F7F7F")
        sheet.text(places[row], width + 1, str(status), **fill, indent=1)


def _rows_shown(
    file: TableFile, findings: Findings, places: Mapping[int, int]
) -> Iterator[tuple[int, Sequence[str]]]:
    start, last = 0, max(places, default=-1)
    for columns in file.texts(findings.changes):
        yield from (
            (row, cells) for row, cells in enumerate(zip(*columns, strict=True), start) if row in places
        )
        start += len(columns[0])
        if start > last:
            return


def _marks(row_entries: Sequence[Entry], first_column: str) -> dict[str, tuple[RepairStatus, str]]:
    """Return the status and note of each marked cell of a row. A problem without a cell marks the first."""
    marks: dict[str, tuple[RepairStatus, str]] = {}
    reasons = {entry.candidate: entry.note for entry in reversed(row_entries) if entry.note}
    for _, status, candidate, change, note in row_entries:
        if change is None:
            marks.setdefault(first_column, (status, note))
            continue
        new = "an unknown value" if change.new is None else change.new
        if status == RepairStatus.REPAIRED:
            lead = f"Was {'blank' if change.old is None else change.old}."
        elif status == RepairStatus.PROPOSED and candidate == 1:
            lead = f"Proposed: {new}."
        elif status == RepairStatus.PROPOSED:
            continue  # the less likely alternatives are in the list
        else:
            lead = f"Candidate {candidate}: {new}."
        reason = note or reasons.get(candidate) or reasons.get(1, "")
        marks.setdefault(
            change.column, (status, "\n".join(filter(None, [lead, reason, _rules_shown(change)])))
        )
    return marks


def _write_about(sheet: _Sheet, file: TableFile, findings: Findings, n_shown: int | None) -> None:
    sheet.raw.hide_gridlines(2)
    sheet.raw.set_column(0, 0, 14)
    sheet.raw.set_column(1, 1, 120)
    notes = list(findings.notes)
    if n_shown is not None:
        notes.append(f"the sheet Table holds only the first {counted(n_shown, 'row')} that are marked")
    steps = [
        f"1. On the sheet {REVIEW_SHEET}, set keep to yes or no. You may type another value under new.",
        "2. Save this workbook.",
        "3. Apply it to the original table: assocmem repair TABLE --changes THIS.xlsx -o FIXED",
    ]
    coverage = [
        f"{meaning.capitalize()}: {', '.join(names)}"
        for kind, meaning in MEANINGS.items()
        if (names := [name for name in findings.coverage if findings.coverage[name] == kind])
    ]
    sections = [
        ("Table", [Path(file.input.name).name, f"Rows: {findings.summary()}"], {}),
        ("To review", steps, {}),
        *((str(status), [text], {"bg_color": colour}) for status, (colour, text) in _LEGEND.items()),
        ("Notes", notes, {}),
        ("Columns", coverage, {}),
        ("Rules", findings.constraints, {}),
    ]
    row = 0
    for title, lines, fill in sections:
        if not lines:
            continue
        sheet.text(row, 0, title, bold=True, valign="top", **fill)
        for line in lines:
            sheet.text(row, 1, line, text_wrap=True, valign="top", indent=1)
            row += 1
        if not fill or title == RepairStatus.FAILED:
            row += 1
