"""Read the columns of a table whose cells come as text: numbers exactly, and the others as labels."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from assocmem.files.numbers import NumberReader, Numbers
from assocmem.files.table import Block, Table
from assocmem.tables.grid import Column, Grid, Labels
from assocmem.tables.io.labels import LabelCollector
from assocmem.tables.io.spelling import are_percentages, read_cell

# A column is taken for text as soon as it has this many more texts than numbers.
_TEXT_LEAD = 200
_BLOCKS_PER_BATCH = 16


@dataclass
class _Growing:
    """One column's cells so far. Byte arrays grow in place, where joining arrays would double the memory."""

    units: bytearray = field(default_factory=bytearray)
    places: bytearray = field(default_factory=bytearray)
    is_known: bytearray = field(default_factory=bytearray)
    faults: dict[int, str] = field(default_factory=dict)
    n_numbers: int = 0
    n_texts: int = 0
    is_percentage: bool | None = None

    def finish(self, name: str) -> Column:
        units, places = np.frombuffer(self.units, np.int64), np.frombuffer(self.places, np.int8)
        return Column.from_decimals(name, units, places, np.frombuffer(self.is_known, np.bool), self.faults)


class ColumnReader:
    """Reads a table's blocks into a grid.

    Attributes
    ----------
    lines : array of int, shape (n_rows,)
        Each row's line in the file.
    fingerprints : array of uint32, shape (n_rows,)
        A checksum of each row's text.
    """

    def __init__(
        self, table: Table, blocks: Iterable[Block], missing: Collection[str], progress: Callable[[int], None]
    ) -> None:
        self._table, self._missing = table, missing
        self._codes = {code.casefold() for code in missing}
        self._numbers = NumberReader(table)
        self._growing = {index: _Growing() for index, name in enumerate(table.columns) if name}
        self._collectors = {index: LabelCollector() for index, name in enumerate(table.columns) if not name}
        self._n_rows = 0
        lines, fingerprints = [], []
        active, batch = list(self._growing), []
        for block in blocks:
            batch.append(self._read_numbers(block, active))
            is_first = not self._n_rows
            if is_first or len(batch) == _BLOCKS_PER_BATCH:
                self._append(batch, active)
                leads = {j: self._growing[j].n_texts - self._growing[j].n_numbers for j in active}
                if is_first:
                    self._collectors |= {j: LabelCollector() for j in active if leads[j] > 0}
                active = [j for j in active if leads[j] < _TEXT_LEAD]
            _collect(block, self._collectors)
            lines.append(block.lines)
            fingerprints.append(_fingerprints(block))
            self._n_rows += len(block)
            progress(len(block))
        self._append(batch, active)
        self.lines, self.fingerprints = np.concatenate(lines), np.concatenate(fingerprints)

    @property
    def mark(self) -> str:
        """The table's decimal mark."""
        return self._numbers.mark or "."

    def grid(self, read_again: Callable[[], Iterable[Block]]) -> Grid:
        """Return the columns. The blocks are read again only if a column turned to text further down."""
        names, columns, refusals = self._table.columns, [], {}
        for index in list(self._growing):
            column = self._growing.pop(index).finish(names[index]).with_missing(self._missing)
            if column.holds_numbers and len(column.units) == self._n_rows:
                columns.append(column)
                self._collectors.pop(index, None)
            else:
                refusals[column.name] = column.refusal(lambda row: f"line {self.lines[row]}")
        late = {j: LabelCollector() for j, name in enumerate(names) if name in refusals}
        late = {j: collector for j, collector in late.items() if j not in self._collectors}
        for block in read_again() if late else ():
            _collect(block, late)
        labels: list[Labels] = [
            collector.labels(names[j])
            for j, collector in sorted((self._collectors | late).items())
            if not collector.is_overfull
        ]
        return Grid([name for name in names if name], columns, self._n_rows, refusals, labels)

    def _read_numbers(self, block: Block, active: list[int]) -> Numbers:
        """Read a block. Percentages and long floats, which the plain reader calls text, get a second look."""
        numbers = self._numbers.read(block, active)
        for at in np.flatnonzero(numbers.is_text.any(axis=0)).tolist():
            column, rows = self._growing[active[at]], np.flatnonzero(numbers.is_text[:, at])
            if column.is_percentage is None:
                column.is_percentage = not column.n_numbers and are_percentages(block.texts(active[at]))
            texts = block.texts(active[at], rows)
            if column.is_percentage:
                self._note_decimal_comma(texts)
            for row, text in zip(rows.tolist(), texts, strict=True):
                if number := read_cell(text, self.mark, is_percentage=column.is_percentage):
                    numbers.units[row, at], numbers.places[row, at] = number
                    numbers.is_text[row, at] = False
                else:
                    column.faults[self._n_rows + row] = text
                    column.n_texts += text.casefold() not in self._codes
        return numbers

    def _note_decimal_comma(self, percentages: list[str]) -> None:
        """Beside whole numbers, a cell such as 12,5% is all that shows the decimal mark."""
        if self._numbers.mark is None:
            point, comma = (
                sum(read_cell(text, mark, is_percentage=True) is not None for text in percentages)
                for mark in ".,"
            )
            if comma > point:
                self._numbers.mark = ","

    def _append(self, batch: list[Numbers], active: list[int]) -> None:
        """Move a batch of rows into the columns."""
        if not batch:
            return
        is_known = np.concatenate([~(numbers.is_blank | numbers.is_text) for numbers in batch])
        units, places = np.concatenate([n.units for n in batch]), np.concatenate([n.places for n in batch])
        for at, index in enumerate(active):
            column = self._growing[index]
            column.units += units[:, at].tobytes()
            column.places += places[:, at].tobytes()
            column.is_known += is_known[:, at].tobytes()
            column.n_numbers += int(np.count_nonzero(is_known[:, at]))
        batch.clear()


def _collect(block: Block, collectors: dict[int, LabelCollector]) -> None:
    for index, collector in collectors.items():
        if not collector.is_overfull:
            collector.add(block.texts(index))


def _fingerprints(block: Block) -> NDArray[np.uint32]:
    spans = zip(block.starts[:, 0].tolist(), block.ends[:, -1].tolist(), strict=True)
    return np.array([crc32(block.data[start:end]) for start, end in spans], np.uint32)
