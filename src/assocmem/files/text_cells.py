"""A table of text, from CSV or a workbook, as the cells that the one table reader takes."""

from collections.abc import Callable, Sequence
from typing import Self, cast

import numpy as np

from assocmem.core.messages import quoted
from assocmem.core.names import Id
from assocmem.files.delimited import are_like_previous
from assocmem.files.numbers import NumberReader, read_flags
from assocmem.files.source import Source
from assocmem.files.table import Block, Table
from assocmem.inputs.cells import Cells, CellTable, Coded, Flags, Floats
from assocmem.inputs.column_names import USUAL_NAMES, plain_name
from assocmem.inputs.spelling import NOT_A_FLAG, flag_code, parse_float

# Enough rows to see that their lengths differ.
_N_COMPARED_ROWS = 50
# A title, a date and an author fill fewer cells than this.
_FEWEST_LISTED_NAMES = 3


class TextCells(Cells):
    """A block of text. `numbers` serves the whole table, as it remembers the decimal mark."""

    def __init__(self, block: Block, numbers: NumberReader) -> None:
        self.origin, self.columns, self.lines = block.table.source, block.table.columns, block.lines
        self._block, self._numbers = block, numbers

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self._block[rows], self._numbers)

    def texts(self, column: int) -> list[str]:
        return self._block.texts(column)

    def names(self, column: int) -> list[Id]:
        return cast(list[Id], self._block.texts(column))

    def coded(self, column: int) -> Coded:
        # The rows of one id usually stand together, so only the first of each run becomes a Python string.
        block = self._block
        is_new = ~are_like_previous(block.data, block.starts[:, column], block.ends[:, column])
        return Coded(np.cumsum(is_new) - 1, block.texts(column, np.flatnonzero(is_new)))

    def flags(self, columns: Sequence[int]) -> Flags:
        return read_flags(self._block, columns)

    def floats(self, columns: Sequence[int], other: Callable[[str], float | None] = lambda _: None) -> Floats:
        return self._numbers.floats(self._block, columns, other)

    def shown(self, row: int, column: int) -> str:
        return quoted(self._block.text(row, column))


def text_table(source: Source) -> CellTable:
    """Read the header, and return the cells below it. Lines that are just lists of names are refused."""
    table, options = Table(source, holds_patterns=True), source.options
    has_titles = any(map(any, table.titles))
    is_guessed = options.header_line is None and USUAL_NAMES.isdisjoint(map(plain_name, table.columns))
    if has_titles and not len(table.sample):
        raise source.error(f"no row lies below the header; {table.lines_advice()}")
    is_settled = options.layout or options.features_column or options.id_column or options.filled_present
    if is_guessed and not is_settled and _are_lists_of_names(table):
        raise source.error(
            f"the lines seem to be lists of names, without a header; {table.lines_advice()}; "
            f"if a line does name the columns, give it with {options.spell('header_line')}"
        )
    numbers = NumberReader(table)
    return CellTable(
        origin=source,
        columns=table.columns,
        sample=TextCells(table.sample, numbers),
        blocks=(TextCells(block, numbers) for block in table.blocks()),
        has_header=table.has_header,
        is_header_guessed=table.has_header and is_guessed and not has_titles,
        titles=table.titles,
    )


def _are_lists_of_names(table: Table) -> bool:
    """Say whether rows of unlike lengths were padded to a table, whose longest then passes for the header."""
    if len(table.columns) < _FEWEST_LISTED_NAMES or not len(table.sample):
        return False
    first = table.sample[:_N_COMPARED_ROWS]
    last = [cell for cell in first.texts(len(table.columns) - 1) if cell]
    if len(last) == len(first) or not all(map(_is_name, last)):
        return False
    rows = list(zip(*map(first.texts, range(len(table.columns))), strict=True))
    # The second cell of a gene set, its description, may be blank.
    if any(not row[at] and row[at + 1] for row in rows for at in range(2, len(row) - 1)):
        return False
    names = {cell for row in rows for cell in row[2:] if cell}
    if not all(map(_is_name, names)) or (
        len({name.rstrip("0123456789") for name in table.columns[2:]}) == 1
        and len(table.columns) > _FEWEST_LISTED_NAMES
    ):
        return False
    is_title_a_list = any(sum(map(bool, title)) >= _FEWEST_LISTED_NAMES for title in table.titles)
    cells = {cell for row in rows for cell in row if cell}
    return is_title_a_list or not table.has_header or not cells.isdisjoint(table.columns)


def _is_name(cell: str) -> bool:
    return flag_code(cell) == NOT_A_FLAG and parse_float(cell) is None
