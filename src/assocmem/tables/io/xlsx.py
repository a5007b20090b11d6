"""Change cells of an xlsx workbook by editing its XML in place.

Loading and saving with a spreadsheet library would lose the stored results of formulas, and whatever
else the library does not model, such as charts and slicers. Here every other byte of every part survives.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

Cell = tuple[int, int]  # row and column, both from 1

_ROW = re.compile(
    rb"<(?P<prefix>(?:\w+:)?)row\b(?P<attributes>[^>]*?)(?:/>|>(?P<body>.*?)</(?P=prefix)row>)", re.S
)
_CELL = re.compile(
    rb"<(?P<prefix>(?:\w+:)?)c\b(?P<attributes>[^>]*?)(?:/>|>(?P<body>.*?)</(?P=prefix)c>)", re.S
)
_PLACE = re.compile(rb"""\br=["']([A-Z]*)([0-9]+)""")
_STYLE = re.compile(rb"""\ss=["'][0-9]+["']""")
_FORMULA = re.compile(rb"<(?:\w+:)?f\b[^>]*>")
_SPILL = re.compile(rb"""(?=.*\bt=["']array).*\bref=["']([A-Z]+)([0-9]+):([A-Z]+)([0-9]+)""")
_CALCULATION = re.compile(rb"<((?:\w+:)?calcPr)\b([^>]*>)")
_BEFORE_CALCULATION = re.compile(rb"</((?:\w+:)?)(?:sheets|functionGroups|externalReferences|definedNames)>")


def formula_cells(path: Path, sheet: str, last: Cell) -> set[Cell]:
    """Return the computed cells of a sheet, with those up to `last` that an array formula spills into."""
    with ZipFile(path) as archive:
        xml = archive.read(_find_parts(archive, sheet)[1])
    cells = set()
    for number, row in _rows(xml) if _FORMULA.search(xml) else ():
        for column, cell in _cells(row):
            if formula := _FORMULA.search(cell[0]):
                cells.add((number, column))
                if spill := _SPILL.match(formula[0]):
                    rows = range(int(spill[2]), min(int(spill[4]), last[0]) + 1)
                    columns = range(_column_number(spill[1]), min(_column_number(spill[3]), last[1]) + 1)
                    cells.update(product(rows, columns))
    return cells


def copy_with_changes(path: Path, sheet: str, numbers: Mapping[Cell, str], stream: IO[bytes]) -> None:
    """Write the workbook with these numbers in their cells, which keep their formats."""
    by_row: dict[int, dict[int, str]] = {}
    for (row, column), number in numbers.items():
        by_row.setdefault(row, {})[column] = number
    with ZipFile(path) as archive, ZipFile(stream, "w") as copy:
        book_part, sheet_part = _find_parts(archive, sheet)
        for part in archive.infolist():
            content = archive.read(part)
            if part.filename == sheet_part:
                content = _edit_sheet(content, by_row)
            elif part.filename == book_part and numbers:
                content = _ask_for_recalculation(content)
            copy.writestr(part, content)


def _find_parts(archive: ZipFile, sheet: str) -> tuple[str, str]:
    """Return the names, within the archive, of the workbook's own part and of one sheet."""

    def links(part: str) -> Iterator[tuple[dict[str, str], str]]:
        folder, name = posixpath.split(part)
        for link in fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels"))):
            yield link.attrib, posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")

    book = next(target for link, target in links("") if link["Type"].endswith("/officeDocument"))
    entry = next(e for e in fromstring(archive.read(book)).iterfind(".//{*}sheet") if e.get("name") == sheet)
    link_id = next(value for key, value in entry.items() if key.endswith("}id"))
    return book, next(target for link, target in links(book) if link["Id"] == link_id)


def _rows(xml: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
    number = 0
    for row in _ROW.finditer(xml):
        place = _PLACE.search(row["attributes"])
        number = int(place[2]) if place else number + 1
        yield number, row


def _cells(row: re.Match[bytes]) -> Iterator[tuple[int, re.Match[bytes]]]:
    column = 0
    for cell in _CELL.finditer(row["body"] or b""):
        place = _PLACE.search(cell["attributes"])
        column = _column_number(place[1]) if place else column + 1
        yield column, cell


def _edit_sheet(xml: bytes, by_row: Mapping[int, Mapping[int, str]]) -> bytes:
    pieces, position = [], 0
    for number, row in _rows(xml):
        if number in by_row:
            pieces += [xml[position : row.start("body")], _edit_row(row, number, by_row[number])]
            position = row.end("body")
    return b"".join([*pieces, xml[position:]])


def _edit_row(row: re.Match[bytes], number: int, numbers: Mapping[int, str]) -> bytes:
    found = dict(_cells(row))
    cells, prefix = {column: cell[0] for column, cell in found.items()}, row["prefix"].decode()
    for column, value in numbers.items():
        style = _STYLE.search(found[column]["attributes"]) if column in found else None
        attributes = f'r="{_column_letters(column)}{number}"{style[0].decode() if style else ""}'
        cells[column] = f"<{prefix}c {attributes}><{prefix}v>{value}</{prefix}v></{prefix}c>".encode()
    return b"".join(cells[column] for column in sorted(cells)) + _CELL.sub(b"", row["body"]).strip()


def _ask_for_recalculation(xml: bytes) -> bytes:
    """Formulas may depend on the repaired cells, so their stored results must not be trusted."""
    xml = re.sub(rb"""\sfullCalcOnLoad=["']\w+["']""", b"", xml)
    if _CALCULATION.search(xml):
        return _CALCULATION.sub(rb'<\1 fullCalcOnLoad="1"\2', xml)
    *_, last = _BEFORE_CALCULATION.finditer(xml)
    return b'%s<%scalcPr fullCalcOnLoad="1"/>%s' % (xml[: last.end()], last[1], xml[last.end() :])


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _column_letters(number: int) -> str:
    return _column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
