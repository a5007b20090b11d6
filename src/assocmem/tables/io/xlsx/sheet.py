"""Find the rows and cells in a worksheet's XML, and rewrite some of them.

An XML parser would visit every cell in Python and forget where it stood. These patterns pass over whole
rows, and allow what XML does: prefixes, either quote, spaces within tags, comments and CDATA.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from html import escape, unescape
from itertools import product
from typing import NamedTuple

Cell = tuple[int, int]  # row and column, both from 1
Element = re.Match[bytes]

_ATTRIBUTES = rb"""(?P<attributes>(?:\s++[^\s=/>]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'))*+)\s*+"""
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_NOT_MARKUP = rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>"
_CELL_NAME = re.compile(r"\$?([A-Z]+)\$?([0-9]+)")


def element_pattern(name: bytes) -> re.Pattern[bytes]:
    """Return the pattern, for `elements`, of an element that does not nest within itself."""
    end = rb"/(?P=prefix)%s\s*>" % name
    body = rb"(?P<body>(?:[^<]++|<(?![!?]|%s)|%s)*+)" % (end, _NOT_MARKUP)
    start = rb"<(?P<prefix>(?:[\w.-]++:)?)%s%s" % (name, _ATTRIBUTES)
    return re.compile(rb"%s(?:/>|>%s<%s)|%s" % (start, body, end, _NOT_MARKUP), re.DOTALL)


_ROW, _CELL, _VALUE = map(element_pattern, (b"row", b"c", b"v"))


class Area(NamedTuple):
    """A rectangle of cells. Both ends are included."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> "Area":
        """Read "B2:D9" or "B2"."""
        rows, columns = zip(*map(_parse_cell, text.split(":")), strict=True)
        return cls(min(rows), min(columns), max(rows), max(columns))

    def cells(self, last: Cell) -> Iterator[Cell]:
        """Return the area's cells, as far down and across as `last`."""
        numbers = range(self.top, min(self.bottom, last[0]) + 1)
        return product(numbers, range(self.left, min(self.right, last[1]) + 1))


def elements(pattern: re.Pattern[bytes], xml: bytes, within: Element | None = None) -> Iterator[Element]:
    """Yield the elements of one name in a document, or in the body of one of its elements."""
    if within is None or within["body"]:
        span = within.span("body") if within else (0, len(xml))
        yield from (found for found in pattern.finditer(xml, *span) if found["attributes"] is not None)


def attributes(element: Element) -> dict[str, str]:
    """Return an element's attributes by name."""
    found = _ATTRIBUTE.findall(element["attributes"])
    return {name.decode(): unescape((double or single).decode()) for name, double, single in found}


def rows(xml: bytes) -> Iterator[tuple[int, Element]]:
    """Yield each row after its number. One that gives none follows the row before."""
    number = 0
    # Past the sheet's data, the anchors of drawings have elements of the same name.
    for row in _ROW.finditer(xml, 0, xml.rfind(b"sheetData")):
        if row["attributes"] is not None:
            number = int(attributes(row).get("r", number + 1))
            yield number, row


def cells(row: Element) -> Iterator[tuple[int, Element]]:
    """Yield each cell after the number of its column."""
    column = 0
    for cell in elements(_CELL, row.string, row):
        name = attributes(cell).get("r")
        column = _parse_cell(name)[1] if name else column + 1
        yield column, cell


class NewValue(NamedTuple):
    """A number as XML spells it, and as text, for a cell that keeps its number as text."""

    number: str
    text: str | None


def edited(xml: bytes, values: Mapping[Cell, NewValue], stale: Iterable[Area]) -> bytes:
    """Return a sheet with new values in some cells, and without the stored results in the stale areas."""
    by_row: dict[int, dict[int, NewValue]] = {}
    for (number, column), value in values.items():
        by_row.setdefault(number, {})[column] = value
    edits: list[tuple[int, int, bytes]] = []
    ahead, current, above = sorted(stale, reverse=True), list[Area](), None
    for number, row in rows(xml):
        while ahead and ahead[-1].top <= number:
            current.append(ahead.pop())
        current = [area for area in current if number <= area.bottom]
        if row["body"] and (current or number in by_row):
            edits += _row_edits(row, number, by_row.get(number, {}), current, above)
        above = row
    pieces, position = [], 0
    for start, end, content in edits:
        pieces += [xml[position:start], content]
        position = end
    return b"".join([*pieces, xml[position:]])


def _row_edits(
    row: Element, number: int, values: Mapping[int, NewValue], stale: list[Area], above: Element | None
) -> Iterator[tuple[int, int, bytes]]:
    """Yield spans of the XML, in order, each with what takes its place."""
    found, prefix = dict(cells(row)), row["prefix"].decode()
    for column in sorted({*found, *values}):
        cell, value = found.get(column), values.get(column)
        if value is None:
            if cell and any(area.left <= column <= area.right for area in stale):
                yield cell.start(), cell.end(), _without_result(cell)
            continue
        name = f"{column_letters(column)}{number}"
        if cell:
            yield cell.start(), cell.end(), _new_cell(prefix, name, attributes(cell), value)
        else:
            # A blank may have no element at all. The new one is formatted like the cell above it.
            model = dict(cells(above)).get(column) if above else None
            style = {key: text for key, text in attributes(model).items() if key == "s"} if model else {}
            position = max((old.end() for at, old in found.items() if at < column), default=row.start("body"))
            yield position, position, _new_cell(prefix, name, style, value)


def _new_cell(prefix: str, name: str, old: Mapping[str, str], value: NewValue) -> bytes:
    start = f'<{prefix}c r="{name}"' + (f' s="{int(old["s"])}"' if "s" in old else "")
    if value.text is not None and old.get("t") in ("s", "str", "inlineStr"):
        text = f"<{prefix}is><{prefix}t>{escape(value.text)}</{prefix}t></{prefix}is>"
        return f'{start} t="inlineStr">{text}</{prefix}c>'.encode()
    return f"{start}><{prefix}v>{value.number}</{prefix}v></{prefix}c>".encode()


def _without_result(cell: Element) -> bytes:
    xml = cell.string
    result = next(elements(_VALUE, xml, cell), None)
    if result is None:
        return cell[0]
    # The type, and any metadata of the value, go with the value.
    kept = [found[0] for found in _ATTRIBUTE.finditer(cell["attributes"]) if found[1] not in (b"t", b"vm")]
    start, end = cell.span("attributes")
    return b"".join(
        [xml[cell.start() : start], *kept, xml[end : result.start()], xml[result.end() : cell.end()]]
    )


def _parse_cell(name: str) -> Cell:
    if not (found := _CELL_NAME.fullmatch(name.strip().upper())):
        raise ValueError(f"{name!r} names no cell")
    return int(found[2]), column_number(found[1])


def column_number(letters: str) -> int:
    """Return 1 for "A" and 28 for "AB"."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def column_letters(number: int) -> str:
    """Return "A" for 1 and "AB" for 28."""
    return column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
