"""Read the number columns of a table file, at ten bytes a cell."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from assocmem.files.numbers import NumberReader, Numbers
from assocmem.files.options import ReadOptions
from assocmem.files.source import ending
from assocmem.files.table import Block, Table, open_table
from assocmem.tables import workbook
from assocmem.tables.grid import Column, Grid

# A column is taken for text as soon as it has this many more texts than numbers.
_TEXT_LEAD = 200
_BLOCKS_A_BATCH = 16
# A spreadsheet keeps 15 significant digits.
_LARGEST_IN_WORKBOOK = 10**15 - 1


@dataclass(frozen=True)
class TableFile:
    """A file's numbers, and what it takes to write the file again.

    `lines` holds each row's line in the file. `blocks` are kept only if the input cannot be read twice.
    """

    path: Path
    table: Table
    grid: Grid
    lines: NDArray[np.int64]
    mark: str
    blocks: list[Block] | None
    modified: int | None

    @property
    def is_editable_workbook(self) -> bool:
        """Whether this is a workbook that can be copied with changes."""
        return (
            self.table.sheet is not None and ending(self.path) in (".xlsx", ".xlsm") and self.blocks is None
        )

    def place(self, row: int, name: str) -> workbook.Cell:
        """Return where a cell lies in the sheet."""
        return int(self.lines[row]), self.table.positions[self.table.columns.index(name)] + 1


@dataclass
class _Growing:
    """One column's cells so far. Byte arrays grow in place, where joining arrays would double the memory."""

    units: bytearray = field(default_factory=bytearray)
    places: bytearray = field(default_factory=bytearray)
    is_known: bytearray = field(default_factory=bytearray)
    faults: dict[int, str] = field(default_factory=dict)
    n_numbers: int = 0

    def finish(self, name: str) -> Column:
        units, places = np.frombuffer(self.units, np.int64), np.frombuffer(self.places, np.int8)
        return Column.from_decimals(name, units, places, np.frombuffer(self.is_known, np.bool), self.faults)


def load_table(path: Path, options: ReadOptions, progress: Callable[[int], None]) -> TableFile:
    """Read a table. `progress` is called with numbers of rows."""
    modified = path.stat().st_mtime_ns if path.is_file() else None
    with open_table(path, options) as table:
        blocks = None if path.is_file() else list(table.blocks())
        reader = NumberReader(table)
        growing = {index: _Growing() for index, name in enumerate(table.columns) if name}
        lines = _collect(blocks or table.blocks(), reader, growing, progress)
    columns, refusals = [], {}
    for index in list(growing):
        column = growing.pop(index).finish(table.columns[index])
        if column.holds_numbers and len(column.units) == len(lines):
            columns.append(column)
        else:
            refusals[column.name] = column.refusal(lambda row: f"line {lines[row]}")
    grid = Grid([name for name in table.columns if name], columns, len(lines), refusals)
    file = TableFile(path, table, grid, lines, reader.mark or ".", blocks, modified)
    return file if table.sheet is None else _as_spreadsheet(file)


def _collect(
    blocks: Iterable[Block],
    reader: NumberReader,
    growing: dict[int, _Growing],
    progress: Callable[[int], None],
) -> NDArray[np.int64]:
    """Fill the columns, and return each row's line."""
    active, lines, batch, n_rows = list(growing), [], [], 0
    for block in blocks:
        batch.append(numbers := reader.read(block, active))
        for row, at in np.argwhere(numbers.is_text).tolist():
            growing[active[at]].faults[n_rows + row] = block.text(row, active[at])
        lines.append(block.lines)
        n_rows += len(block)
        progress(len(block))
        if len(batch) == _BLOCKS_A_BATCH or len(lines) == 1:
            _append(batch, [growing[index] for index in active])
            active = [j for j in active if len(growing[j].faults) < growing[j].n_numbers + _TEXT_LEAD]
    if batch:
        _append(batch, [growing[index] for index in active])
    return np.concatenate(lines)


def _append(batch: list[Numbers], columns: list[_Growing]) -> None:
    """Move a batch of rows into the columns."""
    is_known = np.concatenate([~(numbers.is_blank | numbers.is_text) for numbers in batch])
    units, places = np.concatenate([n.units for n in batch]), np.concatenate([n.places for n in batch])
    for at, column in enumerate(columns):
        column.units += units[:, at].tobytes()
        column.places += places[:, at].tobytes()
        column.is_known += is_known[:, at].tobytes()
        column.n_numbers += int(np.count_nonzero(is_known[:, at]))
    batch.clear()


def _as_spreadsheet(file: TableFile) -> TableFile:
    """Mark the formulas, and the numbers whose last digits the spreadsheet has lost."""
    last = int(file.lines.max(initial=0)), file.table.positions[-1] + 1
    with file.table.source.parsing("a workbook"):
        computed = (
            workbook.formula_cells(file.path, file.table.sheet or "", last)
            if file.is_editable_workbook
            else ()
        )
    rows = {line: row for row, line in enumerate(file.lines.tolist())}
    columns = []
    for column in file.grid.columns:
        position = file.table.positions[file.table.columns.index(column.name)] + 1
        is_long = abs(column.units) > _LARGEST_IN_WORKBOOK
        long = {row: str(column.number(int(column.units[row]))) for row in np.flatnonzero(is_long).tolist()}
        columns.append(
            replace(
                column,
                units=column.units * ~is_long,
                is_known=column.is_known & ~is_long,
                faults={**column.faults, **long},
                storable=(-_LARGEST_IN_WORKBOOK, _LARGEST_IN_WORKBOOK),
                formulas=frozenset(rows[line] for line, at in computed if at == position and line in rows),
            )
        )
    return replace(file, grid=replace(file.grid, columns=columns))
