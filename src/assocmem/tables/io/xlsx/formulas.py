"""A workbook's formulas, and which of them depend on some changed cells. None is ever evaluated."""

import re
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import unescape
from typing import NamedTuple

from assocmem.tables.io.xlsx.sheet import (
    Area,
    Cell,
    attributes,
    cells,
    column_number,
    element_pattern,
    elements,
    rows,
)

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384

# Each pass follows all chains of formulas that run one way, so real workbooks need two or three.
_MOST_PASSES = 12
_FORMULA = element_pattern(b"f")
_MAY_HOLD_FORMULA = re.compile(rb"f(?<=[<:]f)[\s/>]")
# What Excel puts into the total row of one of its tables.
_TABLE_TOTAL = re.compile(r"(?:SUBTOTAL\([0-9]+,|SUM\()[\w.]*\[[^\[\]]+\]\)")
_CORNER = re.compile(r"(\$?)([A-Z]*)(\$?)([0-9]*)")
_TOKEN = re.compile(
    r"""(?:(?:'(?P<quoted>(?:[^']|'')+)'|(?P<sheet>[\w.]+))!)?
        (?P<area>\$?[A-Z]{1,3}\$?[0-9]+(?::\$?[A-Z]{1,3}\$?[0-9]+)? | \$?[A-Z]{1,3}:\$?[A-Z]{1,3}
                 | \$?[0-9]+:\$?[0-9]+)(?![\w.(!])
    | (?P<own_row>[\w.]*\[\[\#This\ Row\],\[[^\[\]]*\](?::\[[^\[\]]*\])?\])
    | (?P<indirect>(?:INDIRECT|OFFSET)\()
    | "(?:[^"]|"")*" | [\w.]+\( | [0-9.]+(?:E[-+]?[0-9]+)?(?![\w!]) | (?:TRUE|FALSE)\b
    | [-+*/^&=<>%(),;{}\s]
    | (?P<other>[\w.]+|.)""",
    re.VERBOSE | re.DOTALL,
)


class SheetFormula(NamedTuple):
    """`area` holds the cells that it computes: several, for an array formula or a data table.

    `text` is None for a data table. It was written for `origin`, which differs if the formula is shared.
    """

    area: Area
    text: str | None
    origin: Cell


def find_formulas(xml: bytes) -> list[SheetFormula]:
    """Return a sheet's formulas."""
    formulas: list[SheetFormula] = []
    shared: dict[str, tuple[str | None, Cell]] = {}
    for number, row in rows(xml) if _MAY_HOLD_FORMULA.search(xml) else ():
        for column, cell in cells(row) if _MAY_HOLD_FORMULA.search(xml, *row.span()) else ():
            for element in elements(_FORMULA, xml, cell):
                given, origin = attributes(element), (number, column)
                text = unescape(element["body"].decode()) if element["body"] else None
                area = Area(*origin, *origin)
                if given.get("t") == "shared" and "si" in given:
                    if text is not None:
                        shared[given["si"]] = text, origin
                    text, origin = shared.get(given["si"], (None, origin))
                elif given.get("t") in ("array", "dataTable") and "ref" in given:
                    area = Area.parse(given["ref"])
                formulas.append(SheetFormula(area, text, origin))
    return formulas


def reads_own_column(formula: SheetFormula, sheet: str) -> bool:
    """Say whether a formula reads a run of cells above or below it, as the SUM in a total row does."""
    if not formula.text or ":" not in formula.text:
        return bool(_TABLE_TOTAL.fullmatch(formula.text or ""))
    return any(
        name == sheet.casefold() and area.top < area.bottom and area.left == area.right == formula.area.left
        for name, area in _inputs(formula, sheet) or ()
    )


def stale_formulas(
    formulas: Mapping[str, Sequence[SheetFormula]], sheet: str, changed: Iterable[Cell]
) -> dict[str, list[SheetFormula]]:
    """Return, by sheet, the formulas whose results may differ once some cells of one sheet have changed.

    A formula counts too if its text does not show what it reads, as with a defined name or INDIRECT.
    """
    dirty = {name.casefold(): _Dirty() for name in formulas}
    for cell in changed:
        dirty[sheet.casefold()].add(Area(*cell, *cell))
    waiting = [(name, formula, _inputs(formula, name)) for name in formulas for formula in formulas[name]]
    stale: dict[str, list[SheetFormula]] = {name: [] for name in formulas}
    for n_passes in range(1, _MOST_PASSES + 1):
        fresh: list[tuple[str, SheetFormula, list[tuple[str, Area]] | None]] = []
        for name, formula, inputs in waiting:
            if (
                inputs is None
                or n_passes == _MOST_PASSES
                or any(other not in dirty or dirty[other].meets(area) for other, area in inputs)
            ):
                stale[name].append(formula)
                dirty[name.casefold()].add(formula.area)
            else:
                fresh.append((name, formula, inputs))
        if len(fresh) == len(waiting):
            break
        waiting = fresh[::-1]
    return stale


class _Dirty:
    """The cells of a sheet whose values change: single ones as sorted rows by column, and larger areas."""

    def __init__(self) -> None:
        self._rows: dict[int, list[int]] = {}
        self._areas: list[Area] = []

    def add(self, area: Area) -> None:
        if (area.top, area.left) == (area.bottom, area.right):
            insort(self._rows.setdefault(area.left, []), area.top)
        else:
            self._areas.append(area)

    def meets(self, area: Area) -> bool:
        span = range(area.left, area.right + 1)
        for column in span if len(span) < len(self._rows) else filter(span.__contains__, self._rows):
            numbers = self._rows.get(column, [])
            if bisect_left(numbers, area.top) < bisect_left(numbers, area.bottom + 1):
                return True
        return any(
            own.top <= area.bottom
            and area.top <= own.bottom
            and own.left <= area.right
            and area.left <= own.right
            for own in self._areas
        )


def _inputs(formula: SheetFormula, sheet: str) -> list[tuple[str, Area]] | None:
    """Return the areas that a formula reads, each after its sheet, or None if its text does not show them."""
    if formula.text is None:
        return None
    down, across = formula.area.top - formula.origin[0], formula.area.left - formula.origin[1]
    inputs = []
    for token in _TOKEN.finditer(formula.text):
        if token["indirect"] or token["other"]:
            return None
        if token["own_row"]:
            inputs.append((sheet.casefold(), Area(formula.area.top, 1, formula.area.bottom, LAST_COLUMN)))
        if token["area"]:
            name = token["sheet"] or (token["quoted"] or "").replace("''", "'") or sheet
            inputs.append((name.casefold(), _moved(token["area"], down, across)))
    return inputs


def _moved(reference: str, down: int, across: int) -> Area:
    """Return the area of "B2:$D$9", "B:D" or "2:9", once the formula has been copied so far."""
    numbers: list[int] = []
    columns: list[int] = []
    for column_mark, letters, row_mark, digits in _corners(reference):
        if letters:
            columns.append(column_number(letters) + (0 if column_mark else across))
        if digits:
            numbers.append(int(digits) + (0 if row_mark or (column_mark and not letters) else down))
    numbers, columns = numbers or [1, LAST_ROW], columns or [1, LAST_COLUMN]
    return Area(min(numbers), min(columns), max(numbers), max(columns))


def _corners(reference: str) -> Iterator[tuple[str, ...]]:
    for corner in reference.split(":"):
        found = _CORNER.fullmatch(corner)
        assert found is not None
        yield found.groups()
