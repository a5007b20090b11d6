"""The review workbook: a list to keep or reject each change in, the table with its marks, and the rules."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from io import BytesIO
from itertools import chain, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from xlsxwriter import Workbook

from assocmem.core.messages import counted
from assocmem.core.repair_status import RepairStatus
from assocmem.files.writing import cell_text
from assocmem.tables.grid import Column
from assocmem.tables.io.file import TableFile
from assocmem.tables.io.kept import REVIEW_SHEET
from assocmem.tables.io.report import MEANINGS, Entry, entries, spell_fingerprint
from assocmem.tables.io.workbook import SHEET_DIGITS
from assocmem.tables.io.xlsx.formulas import LAST_COLUMN, LAST_ROW
from assocmem.tables.io.xlsx.sheet import column_letters
from assocmem.tables.results import Change, Coverage, Findings

# Beyond these, a spreadsheet takes many seconds to open the workbook, so the table's sheet is cut short.
MOST_CELLS_SHOWN = 500_000
MOST_ROWS_MARKED = 5_000
# Excel refuses a sheet with more.
_MOST_LINKS = 65_530
_MOST_LABELS_SHOWN = 4
_MOST_PLACES_ADDED = 4
_ROWS_MEASURED = 1_000
# Widths are in characters.
_NARROWEST, _WIDEST, _ABOUT_WIDTH, _LONGEST_RULE, _RAGGED_END = 8, 40, 110, 110, 4
_LINE_POINTS, _TALLEST_ROW = 15, 409
_NOTE_CHARACTERS, _NOTE_PIXELS, _NOTE_LINE_PIXELS = 50, 360, 18

_LEGEND = {
    RepairStatus.REPAIRED: ("#C6EFCE", "Changed. The table shows the new value, and its note the old one."),
    RepairStatus.PROPOSED: ("#FFE699", "Not changed. A repair is likely, but it is not certain."),
    RepairStatus.AMBIGUOUS: ("#DDEBF7", "Not changed. Several repairs fit; keep one candidate at most."),
    RepairStatus.FAILED: ("#FFC7CE", "Not changed. Something is wrong, and no repair can be made safely."),
}
_HEADING = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#44546A", "valign": "top", "text_wrap": True}
_CHOICE = {"bold": True, "align": "center", "valign": "top", "border": 1, "border_color": "#A6A6A6"}
_TEXT = {"align": "left", "indent": 1}
# The indent keeps a heading clear of its filter's button.
_NUMBER = {"align": "right", "indent": 2}
# The same margin within a number format. LibreOffice drops the indent of a cell whose format alone differs.
_NUMBER_MARGIN = "_W_i"
_LINK = {"font_color": "#0563C1"}
_FAINT = {"font_color": "#7F7F7F"}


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
    shown = range(file.grid.n_rows) if is_whole else sorted(by_row)[: min(n_fitting, MOST_ROWS_MARKED)]
    places = {row: at for at, row in enumerate(shown, 1)}
    # An archive is written with jumps back and forth, which gzip and pipes do not allow.
    archive = BytesIO()
    with (
        TemporaryDirectory() as folder,
        Workbook(archive, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        _write_list(_Sheet(book, REVIEW_SHEET), file, listed, places, _row_names(file, findings, by_row))
        _write_table(_Sheet(book, "Table"), file, findings, by_row, places)
        _write_about(_Sheet(book, "About"), file, findings, None if is_whole else len(shown))
    stream.write(archive.getbuffer())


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
        digits = f"{value:f}" if isinstance(value, Decimal) else "" if value is None else str(value)
        if value is None or isinstance(value, str) or sum(map(str.isdigit, digits)) > SHEET_DIGITS:
            self.text(row, column, digits, **style, **_NUMBER)
        else:
            pattern = ("0." + "0" * len(digits.partition(".")[2])).rstrip(".") + _NUMBER_MARGIN
            self.raw.write_number(row, column, float(value), self.style(**style, num_format=pattern))

    def note(self, row: int, column: int, text: str) -> None:
        """Attach a note that shows when the pointer rests on the cell."""
        height = _NOTE_LINE_PIXELS * (1 + _n_lines(text, _NOTE_CHARACTERS))
        self.raw.write_comment(row, column, text, {"width": _NOTE_PIXELS, "height": height, "font_size": 10})

    def fit_row(self, row: int, n_lines: int) -> None:
        """Make room for wrapped text, which LibreOffice does not do by itself."""
        if n_lines > 1:
            self.raw.set_row(row, min(n_lines * _LINE_POINTS, _TALLEST_ROW))

    def heading(self, names: Sequence[str], numeric: Collection[str], n_rows: int) -> None:
        self.fit_row(0, max(_n_lines(name, _WIDEST) for name in names))
        for column, name in enumerate(names):
            self.text(0, column, name, **_HEADING, **(_NUMBER if name in numeric else _TEXT))
        self.raw.autofilter(0, 0, n_rows, len(names) - 1)
        self.raw.freeze_panes(1, 1)
        self.raw.repeat_rows(0)


def _width(name: str, texts: Iterable[str]) -> int:
    """Return a column's width in characters. Its heading also holds the filter's button."""
    return min(_WIDEST, max(_NARROWEST, len(name) + 6, max(map(len, texts), default=0) + 5))


def _n_lines(text: str, width: int) -> int:
    """Return how many lines a text takes when it is wrapped, allowing for the ragged ends of the lines."""
    return sum(1 + len(line) // max(1, width - _RAGGED_END) for line in text.split("\n"))


def _row_names(file: TableFile, findings: Findings, rows: Iterable[int]) -> dict[int, str]:
    """Name each row by the table's first columns that no rule covers, such as a county and a year."""
    labels = {column.name: column for column in file.grid.labels}
    numbers = {column.name: column for column in file.grid.columns}
    leading = takewhile(
        lambda name: findings.coverage.get(name, Coverage.UNSEEN) == Coverage.UNSEEN, file.names
    )
    keys = [name for name in dict.fromkeys([*leading, *labels]) if name in labels or name in numbers]

    def text(name: str, row: int) -> str:
        if name in labels:
            return str(labels[name].texts[labels[name].codes[row]])
        return cell_text(numbers[name].cell(row))

    shown = keys[:_MOST_LABELS_SHOWN]
    return {row: ", ".join(filter(None, dict.fromkeys(text(name, row) for name in shown))) for row in rows}


def _write_list(
    sheet: _Sheet,
    file: TableFile,
    listed: Sequence[Entry],
    places: Mapping[int, int],
    names: Mapping[int, str],
) -> None:
    changes = [entry.change for entry in listed if entry.change]
    widths = {
        "keep": 9,
        "status": 14,
        "line": 12,
        "label": _width("label", names.values()),
        "candidate": 14,
        "column": _width("column", (change.column for change in changes)),
        "old": _width("old", (str(change.old) for change in changes)),
        "new": _width("new", (str(change.new) for change in changes)),
        "why": 54,
        "rules": 42,
        "row": 9,
        "problem": 12,
        "fingerprint": 14,
    }
    at = {name: column for column, name in enumerate(widths)}
    for name, width in widths.items():
        is_hidden = name in ("row", "problem", "fingerprint") or (name == "label" and not any(names.values()))
        sheet.raw.set_column(at[name], at[name], width, None, {"hidden": is_hidden})
    sheet.heading(list(widths), ("line", "candidate", "old", "new"), len(listed))
    positions = {name: index for index, name in enumerate(file.names)}
    last_problem, last_rules = -1, ""
    for line, (problem, row, status, candidate, change, note) in enumerate(listed, 1):
        texts = {"label": names[row], "column": change.column if change else ""}
        texts |= {"why": note, "rules": _rules_shown(change)}
        if problem == last_problem and texts["rules"] == last_rules:
            texts["rules"] = ""
        last_rules = _rules_shown(change)
        sheet.fit_row(line, max(_n_lines(text, widths[name]) for name, text in texts.items()))
        # A border across the sheet sets each problem's lines apart.
        plain = {"valign": "top", "top": int(problem != last_problem), "top_color": "#BFBFBF"}
        last_problem, is_made = problem, status == RepairStatus.REPAIRED
        sheet.text(line, at["keep"], "yes" if is_made else "no" if change else "", **_CHOICE)
        if status == RepairStatus.PROPOSED and candidate != 1:
            sheet.text(line, at["status"], "alternative", **plain, **_TEXT, **_FAINT)
        else:
            sheet.text(line, at["status"], str(status), **plain, **_TEXT, bg_color=_LEGEND[status][0])
        is_linked = row in places and line <= _MOST_LINKS
        if is_linked:
            letters = column_letters(positions[change.column] + 1 if change else 1)
            sheet.raw.write_url(line, at["line"], f"internal:Table!{letters}{places[row] + 1}")
        sheet.number(line, at["line"], int(file.lines[row]), **plain, **(_LINK if is_linked else {}))
        for name, text in texts.items():
            sheet.text(line, at[name], text, **plain, **_TEXT, text_wrap=True)
        sheet.number(line, at["candidate"], candidate, **plain)
        sheet.number(line, at["old"], change.old if change else None, **plain)
        sheet.number(line, at["new"], change.new if change else None, **plain, bold=True)
        sheet.number(line, at["row"], row + 1)
        sheet.number(line, at["problem"], problem + 1)
        sheet.text(line, at["fingerprint"], spell_fingerprint(int(file.fingerprints[row])))
    if listed:
        _offer_choices(sheet, (1, at["keep"], len(listed), at["keep"]))


def _offer_choices(sheet: _Sheet, area: tuple[int, int, int, int]) -> None:
    advice = "Yes applies this line's new value, which you may edit. No leaves the cell as it came."
    sheet.raw.data_validation(*area, {"validate": "list", "source": ["yes", "no"], "input_message": advice})
    kept = sheet.style(bg_color=_LEGEND[RepairStatus.REPAIRED][0], font_color="#006100")
    sheet.raw.conditional_format(*area, {"type": "cell", "criteria": "==", "value": '"yes"', "format": kept})


def _rules_shown(change: Change | None) -> str:
    rules = change.sums if change else ()
    return "\n".join(rule if len(rule) <= _LONGEST_RULE else rule[:_LONGEST_RULE] + "..." for rule in rules)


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
    width, numeric = len(file.names), {column.name: column for column in file.grid.columns}
    sheet.raw.set_column(width, width + 1, 12)
    sheet.heading([*file.names, "(line)", "(status)"], {*numeric, "(line)"}, len(places))
    # Decisions are read from the list alone, so an edit here would be lost.
    sheet.raw.protect(options={"autofilter": True, "format_columns": True, "format_rows": True})
    stale = {name: set(rows) for name, rows in file.stale_rows(findings.changes).items()}
    plain_number = re.compile(rf"-?(?:0|[1-9][0-9]*)(?:[{file.mark}][0-9]+)?")
    for row, cells in chain(first, rows):
        line, marks = places[row], _marks(by_row.get(row, ()), file.names[0])
        for column, (name, text) in enumerate(zip(file.names, cells, strict=True)):
            fill = {}
            if name in marks:
                status, note = marks[name]
                fill = {"bg_color": _LEGEND[status][0]}
                sheet.note(line, column, note)
            if row in stale.get(name, ()):
                sheet.number(line, column, "formula", **fill, **_FAINT)
            elif name not in numeric:
                sheet.text(line, column, text, **fill, **_TEXT)
            elif plain_number.fullmatch(text):
                sheet.number(line, column, _aligned(text.replace(",", "."), numeric[name]), **fill)
            else:
                sheet.number(line, column, text, **fill)
        status = findings.status[row]
        sheet.number(line, width, int(file.lines[row]), **_FAINT)
        style = {"bg_color": _LEGEND[status][0]} if status in _LEGEND else _FAINT
        sheet.text(line, width + 1, str(status), **style, **_TEXT)


def _aligned(digits: str, column: Column) -> Decimal:
    """Return a number with its column's decimal places, if those are few, so that the points line up."""
    number = Decimal(digits)
    if column.places > _MOST_PLACES_ADDED:
        return number
    aligned = Decimal(f"{number:.{column.places}f}")
    # A sum of floats may end in 0.380000000001, which a spreadsheet would not show either.
    return aligned if f"{float(aligned):.{SHEET_DIGITS}g}" == f"{float(number):.{SHEET_DIGITS}g}" else number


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
    for _, _, status, candidate, change, note in row_entries:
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
    sheet.raw.set_column(1, 1, _ABOUT_WIDTH)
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
            sheet.fit_row(row, _n_lines(line, _ABOUT_WIDTH))
            sheet.text(row, 1, line, text_wrap=True, valign="top", **_TEXT)
            row += 1
        if not fill or title == RepairStatus.FAILED:
            row += 1
