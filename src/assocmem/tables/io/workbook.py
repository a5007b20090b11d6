"""A sheet of a workbook. An xlsx workbook is copied with everything in it, and others become CSV."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np

from assocmem.core.messages import counted, quoted
from assocmem.files.source import ending
from assocmem.files.table import Block
from assocmem.tables.grid import Column
from assocmem.tables.io.file import BlockFile, MismatchError, Progress
from assocmem.tables.io.input import Input
from assocmem.tables.io.spelling import plain_number
from assocmem.tables.io.xlsx.package import Package, SpecialCells
from assocmem.tables.io.xlsx.sheet import Area, Cell, NewValue, column_letters
from assocmem.tables.results import Changes

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# The significant digits that a spreadsheet keeps.
SHEET_DIGITS = 15
_LARGEST_UNITS = 10**SHEET_DIGITS - 1


class WorkbookFile(BlockFile):
    """A workbook. Its reader takes in a whole sheet at once, so the blocks are kept."""

    def __init__(self, input: Input, missing: Collection[str], progress: Progress) -> None:
        super().__init__(input, missing, progress)
        self._sheet = self.table.sheet or ""
        self._last = int(self.lines.max(initial=0)), self.table.positions[-1] + 1
        with self._package() as package:
            special = (
                package.special_cells(self._sheet, self._last) if package else SpecialCells(set(), set())
            )
            self.endings = (".xlsm" if ending(input.name) == ".xlsm" else ".xlsx",) if package else ()
        locked, totals = map(self._rows_by_column, special)
        columns = [_in_sheet(c, locked[c.name], totals[c.name]) for c in self.grid.columns]
        self.grid = replace(self.grid, columns=columns)

    def _rows_by_column(self, cells: Iterable[Cell]) -> defaultdict[str, list[int]]:
        """Return the table's rows among some of the sheet's cells, by the name of their column."""
        rows = {line: row for row, line in enumerate(self.lines.tolist())}
        names = {position + 1: name for position, name in zip(self.table.positions, self.names, strict=True)}
        found = defaultdict(list)
        for line, position in cells:
            if line in rows and position in names:
                found[names[position]].append(rows[line])
        return found

    def _first_blocks(self) -> Iterator[Block]:
        self._blocks = list(self.table.blocks())
        return self.blocks()

    def blocks(self) -> Iterator[Block]:
        return iter(self._blocks)

    def _places(self, changes: Changes) -> list[Cell]:
        """Return where each change lies in the sheet."""
        positions = [self.table.positions[index] + 1 for index in self.indices(changes)]
        return [(int(self.lines[row]), positions[j]) for row, j, _ in changes.cells.tolist()]

    def stale_rows(self, changes: Changes) -> Mapping[str, list[int]]:
        with self._package() as package:
            areas = package.stale_areas(self._sheet, self._places(changes)) if package else {}
        return self._rows_by_column(
            cell for area in areas.get(self._sheet, ()) for cell in area.cells(self._last)
        )

    def copy(self, changes: Changes, path: Path, progress: Progress) -> None:
        texts = (text for _, cells in self.changed_blocks(changes) for text in cells.values())
        values = {}
        for place, (row, j, units), text in zip(
            self._places(changes), changes.cells.tolist(), texts, strict=True
        ):
            column = changes.columns[j]
            values[place] = NewValue(plain_number(column, units), text if column.is_known[row] else None)
        with self._package() as package:
            assert package is not None
            try:
                stale = package.copy(self._sheet, values, path)
            except ExpatError as error:
                raise MismatchError(f"its XML is not well formed: {error}") from None
        with self.input.open() as source, source.parsing("a workbook"), path.open("rb") as copy:
            differences = _differences(source.seekable(), copy, {self._sheet: values}, stale)
            difference = next(differences, None)
        if difference:
            raise MismatchError(difference)
        progress(len(self.lines))
        if n_stale := sum(map(len, stale.values())):
            logging.getLogger("assocmem").info(
                "%s may depend on the changes, and will be computed when a spreadsheet opens the workbook",
                counted(n_stale, "formula"),
            )

    @contextmanager
    def _package(self) -> Iterator[Package | None]:
        """Yield the archive of an xlsx workbook, or None for one of another kind."""
        with self.input.open() as source:
            if not is_zipfile(stream := source.seekable()):
                yield None
                return
            with ZipFile(stream) as archive:
                package = Package(archive) if "_rels/.rels" in archive.namelist() else None
                try:
                    yield package if package and package.is_xml else None
                except (KeyError, ValueError, SyntaxError, BadZipFile) as error:
                    with source.parsing("a workbook"):
                        raise error


def _in_sheet(column: Column, locked: list[int], totals: list[int]) -> Column:
    """Mark the cells that take no value, and the numbers whose last digits the spreadsheet has lost.

    A formula that adds up its column repeats each error above it and would seem to confirm it, so its
    result is withheld.
    """
    is_known = column.is_known.copy()
    is_known[totals] = False
    column = replace(
        column,
        units=column.units * is_known,
        is_known=is_known,
        withheld={**column.withheld, **dict.fromkeys(totals, "a formula")},
        formulas=frozenset(locked),
    )
    if column.floats is not None:
        return column
    is_long = abs(column.units) > _LARGEST_UNITS
    long = {row: str(column.number(int(column.units[row]))) for row in np.flatnonzero(is_long).tolist()}
    return replace(
        column,
        units=column.units * ~is_long,
        is_known=column.is_known & ~is_long,
        faults={**column.faults, **long},
        storable=(-_LARGEST_UNITS, _LARGEST_UNITS),
    )


def _differences(
    original: BufferedIOBase,
    copy: BufferedIOBase,
    values: Mapping[str, Mapping[Cell, NewValue]],
    stale: Mapping[str, Sequence[Area]],
) -> Iterator[str]:
    """Read the edited sheets of both workbooks with the table reader's library, and name each wrong cell."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_filelike(original) as before, CalamineWorkbook.from_filelike(copy) as after:
        for name in {*values, *stale}:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for book in (before, after)]
            found = dict(_changed_cells(*sheets))
            wanted, areas = values.get(name, {}), stale.get(name, ())
            singles = {(area.top, area.left) for area in areas}
            wide = [area for area in areas if (area.top, area.left) != (area.bottom, area.right)]
            for row, column in {*found, *wanted}:
                value = found.get((row, column))
                if (row, column) in wanted:
                    is_right = value is not None and value in (
                        float(wanted[row, column].number),
                        wanted[row, column].text,
                    )
                else:
                    is_right = value == "" and (
                        (row, column) in singles
                        or any(a.top <= row <= a.bottom and a.left <= column <= a.right for a in wide)
                    )
                if not is_right:
                    yield f"cell {column_letters(column)}{row} of sheet {quoted(name)}"


def _changed_cells(before: "CalamineSheet", after: "CalamineSheet") -> Iterator[tuple[Cell, object]]:
    """Yield each cell that differs, with its later value. An empty one is ""."""
    old, new = _rows(before), _rows(after)
    for number in old.keys() | new.keys():
        if old.get(number) != new.get(number):
            was, now = (
                dict(enumerate(cells, first)) for first, cells in (x.get(number, (1, [])) for x in (old, new))
            )
            for column in was.keys() | now.keys():
                if was.get(column, "") != now.get(column, ""):
                    yield (number, column), now.get(column, "")


def _rows(sheet: "CalamineSheet") -> dict[int, tuple[int, Sequence[object]]]:
    """Return by number each row of the area in use: its first column, and the values from there on."""
    top, left = sheet.start or (0, 0)
    return {number: (left + 1, cells) for number, cells in enumerate(sheet.to_python(), top + 1)}
