"""A table that was read from a file, and what each format must do to write it again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from assocmem.files.table import Block, Table
from assocmem.tables.grid import Grid
from assocmem.tables.io.columns import ColumnReader
from assocmem.tables.io.input import Input, without_notes
from assocmem.tables.io.spelling import speller
from assocmem.tables.results import Changes

Progress = Callable[[int], None]
# New text by row within a block, and by index into the file's columns.
NewCells = dict[tuple[int, int], str]


class MismatchError(Exception):
    """An output that was read back differs from the input in other ways than intended."""


class TableFile(ABC):
    """A table's numbers, and the file that they came from.

    Attributes
    ----------
    grid : Grid
    names : list of str
        Every column, in the file's order. One without a name is "".
    lines : array of int, shape (n_rows,)
        Each row's line in a text file, or its number in a sheet or a Parquet file.
    fingerprints : array of uint32, shape (n_rows,)
        A checksum of each row, which shows whether a list of changes still fits it.
    mark : str
        The decimal mark.
    endings : tuple of str
        The names under which it is copied in its own format, the usual one first.
    """

    input: Input
    grid: Grid
    names: list[str]
    lines: NDArray[np.int64]
    fingerprints: NDArray[np.uint32]
    mark: str
    endings: tuple[str, ...]

    @abstractmethod
    def copy(self, changes: Changes, path: Path, progress: Progress) -> None:
        """Write the file with these changes and read it back. Raise MismatchError if more has changed."""

    @abstractmethod
    def texts(self, changes: Changes) -> Iterator[list[list[str]]]:
        """Yield batches of rows, with the changes made, as the text of each column in `names`."""

    def stale_rows(self, changes: Changes) -> Mapping[str, list[int]]:
        """Return by column the rows whose values were computed from cells that now change."""
        return {}


class BlockFile(TableFile):
    """A table in any format whose cells come from the table reader, as blocks of text."""

    def __init__(self, input: Input, missing: Collection[str], progress: Progress) -> None:
        self.input = input
        with input.open() as source:
            self.table = Table(source, exact_floats=True)
            reader = ColumnReader(self.table, self._first_blocks(), missing, progress)
        self.names, self.mark = self.table.columns, reader.mark
        self.lines, self.fingerprints = reader.lines, reader.fingerprints
        self.grid = reader.grid(self.blocks)

    def _first_blocks(self) -> Iterator[Block]:
        return self.table.blocks()

    def blocks(self) -> Iterator[Block]:
        """Read the table again."""
        with self.input.open() as source:
            with without_notes():
                table = Table(source, exact_floats=True)
            yield from table.blocks()

    def changed_blocks(self, changes: Changes) -> Iterator[tuple[Block, NewCells]]:
        """Yield each block with the texts of its changed cells, spelled as their columns are."""
        indices, start = self.indices(changes), 0
        for block in self.blocks():
            span = range(start, start + len(block))
            spell = speller(changes.columns, span, partial(_text_at, block, start, indices), self.mark)
            own = changes.within(span).tolist()
            yield block, {(row - start, indices[j]): spell(row, j, units) for row, j, units in own}
            start = span.stop

    def indices(self, changes: Changes) -> list[int]:
        """Return where each of `changes.columns` stands in `names`."""
        places = {name: index for index, name in enumerate(self.names)}
        return [places[column.name] for column in changes.columns]

    def texts(self, changes: Changes) -> Iterator[list[list[str]]]:
        for block, cells in self.changed_blocks(changes):
            columns = [_exact_texts(block, index) for index in range(len(self.names))]
            for (row, index), text in cells.items():
                columns[index][row] = text
            yield columns


def _text_at(block: Block, start: int, indices: list[int], row: int, j: int) -> str:
    cell = row - start, indices[j]
    return block.data[block.starts[cell] : block.ends[cell]].decode().strip('" ')


def _exact_texts(block: Block, index: int) -> list[str]:
    """Return a column without its quotes. `Block.texts` would also drop the spaces around each cell."""
    spans = zip(block.starts[:, index].tolist(), block.ends[:, index].tolist(), strict=True)
    cells = [block.data[start:end].decode() for start, end in spans]
    if b'"' not in block.data:
        return cells
    return [cell[1:-1].replace('""', '"') if cell[:1] == '"' == cell[-1:] else cell for cell in cells]
