"""Read the number columns of a table file, and write it again with only the repaired cells changed."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from assocmem.files.numbers import NumberReader, Numbers, parse_number
from assocmem.files.options import ReadOptions
from assocmem.files.source import ending
from assocmem.files.table import Block, Table, open_table
from assocmem.files.writing import CsvWriter
from assocmem.tables.grid import Column, Grid
from assocmem.tables.io import xlsx
from assocmem.tables.io.spelling import speller
from assocmem.tables.results import Changes

# A column is taken for text as soon as it has this many more texts than numbers.
_TEXT_LEAD = 200
_BLOCKS_A_BATCH = 16
# A spreadsheet keeps 15 significant digits.
_LARGEST_IN_WORKBOOK = 10**15 - 1

_TEXT_ENDINGS = (".csv", ".tsv", ".tab", ".txt", "")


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

    def place(self, row: int, name: str) -> xlsx.Cell:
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
            xlsx.formula_cells(file.path, file.table.sheet or "", last) if file.is_editable_workbook else ()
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


def check_destination(file: TableFile, output: Path) -> None:
    """Refuse a name that promises a format which we cannot write this table in."""
    allowed = (*_TEXT_ENDINGS, ending(file.path)) if file.table.source.format == "csv" else _TEXT_ENDINGS
    if ending(output) not in allowed and not (
        file.is_editable_workbook and ending(output) == ending(file.path)
    ):
        own = f"{ending(file.path)} or " if file.is_editable_workbook else ""
        raise ValueError(f"{output}: this table can be written as {own}.csv, so the name must end that way")


def write_repaired(
    file: TableFile, changes: Changes, output: Path, stream: IO[bytes], progress: Callable[[int], None]
) -> None:
    """Write the table to `stream`, in the format that `output` names. Text keeps its own separator."""
    if file.is_editable_workbook and ending(output) == ending(file.path):
        numbers = {
            file.place(change.row, change.column): f"{Decimal(change.new or 0):f}" for change in changes
        }
        xlsx.copy_with_changes(file.path, file.table.sheet or "", numbers, stream)
        return
    is_text = file.table.source.format == "csv"
    text = io.TextIOWrapper(stream, file.table.source.options.encoding if is_text else "utf-8", newline="")
    writer = _NumbersBare(text, "\t" if ending(output) in (".tsv", ".tab") else ",")
    text.write(file.table.preamble if is_text else "")
    with _read_again(file) as blocks:
        for block, cells in _new_cells(file, changes, blocks):
            if is_text:
                text.write(block.rewritten(cells))
            else:
                columns = [block.texts(index) for index in range(len(file.table.columns))]
                for (row, index), cell in cells.items():
                    columns[index][row] = cell
                writer.write(dict(zip(file.table.columns, columns, strict=True)))
            progress(len(block))
    text.detach()


class _NumbersBare(CsvWriter):
    """Guards text against being run as a formula, but lets -5 be a number."""

    def cells(self, column: list[str]) -> list[str]:
        guarded = super().cells(column)
        pairs = zip(column, guarded, strict=True)
        # -R$5 is an amount, but a spreadsheet takes it for a reference to a cell.
        return [a if b == "'" + a and parse_number(a) and not a[1].isalpha() else b for a, b in pairs]


@contextmanager
def _read_again(file: TableFile) -> Iterator[Iterable[Block]]:
    if file.blocks is not None:
        yield file.blocks
        return
    logger = logging.getLogger("assocmem.files")
    # What the reader has to say was said the first time.
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with open_table(file.path, file.table.source.options) as table:
            yield table.blocks()
    finally:
        logger.disabled = was_disabled
    if file.path.stat().st_mtime_ns != file.modified:
        raise file.table.source.error("the file changed while it was being repaired")


def _new_cells(
    file: TableFile, changes: Changes, blocks: Iterable[Block]
) -> Iterator[tuple[Block, dict[tuple[int, int], str]]]:
    """Yield each block with the texts of its changed cells, by row and column."""
    columns, rows, start = changes.plan.columns, changes.cells[:, 0].copy(), 0
    indices = [file.table.columns.index(column.name) for column in columns]
    for block in blocks:
        span = range(start, start + len(block))
        spell = speller(changes.plan, span, partial(_text_at, block, start, indices), file.mark)
        own = changes.cells[slice(*np.searchsorted(rows, [span.start, span.stop]))].tolist()
        yield block, {(row - start, indices[j]): spell(row, j, units) for row, j, units in own}
        start = span.stop


def _text_at(block: Block, start: int, indices: list[int], row: int, j: int) -> str:
    cell = row - start, indices[j]
    return block.data[block.starts[cell] : block.ends[cell]].decode().strip('" ')
