"""A table of text, from CSV or a workbook, as the cells that the one table reader takes."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Self, cast

import numpy as np

from assocmem.core.messages import quoted
from assocmem.core.names import Id
from assocmem.files.delimited import cell_texts, inside_quotes
from assocmem.files.numbers import NumberReader, read_flags
from assocmem.files.source import Source
from assocmem.files.table import Block, Table
from assocmem.inputs.cells import Cells, CellTable, Coded, Flags, Floats
from assocmem.inputs.column_names import USUAL_NAMES, plain_name
from assocmem.inputs.spans import Spans
from assocmem.inputs.spelling import NOT_A_FLAG, flag_code, parse_float

# Enough rows to see that their lengths differ.
_N_COMPARED_ROWS = 50
# Two columns are ids and features, whatever the lengths of their rows.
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
        spans = self.spans(column)
        firsts = np.flatnonzero(~spans.are_like_previous())
        codes = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(spans)))
        return Coded(codes, spans.take(firsts).texts())

    def spans(self, column: int) -> Spans:
        block = self._block
        starts, ends = (np.ascontiguousarray(offsets[:, column]) for offsets in (block.starts, block.ends))
        return inside_quotes(Spans(block.data, starts, ends, cell_texts))

    def flags(self, columns: Sequence[int]) -> Flags:
        return read_flags(self._block, columns)

    def floats(self, columns: Sequence[int], other: Callable[[str], float | None] = lambda _: None) -> Floats:
        return self._numbers.floats(self._block, columns, other)

    def shown(self, row: int, column: int) -> str:
        return quoted(self._block.text(row, column))


def text_table(source: Source, *, has_remarks: bool = False) -> CellTable:
    """Read the header, and return the cells below it. Lines that are just lists of names are refused."""
    table, options = Table(source, holds_patterns=True, has_remarks=has_remarks), source.options
    has_titles = any(map(any, table.titles))
    is_guessed = (
        options.header_line is None
        and not table.is_ruled
        and USUAL_NAMES.isdisjoint(map(plain_name, table.columns))
    )
    if has_titles and not len(table.sample):
        raise source.error(f"no row lies below the header; {table.lines_advice()}")
    is_settled = options.layout or options.features_column or options.id_column or options.defines_presence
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
        lines_advice=table.lines_advice() if is_guessed and _ends_in_names(table) else "",
    )


def _ends_in_names(table: Table) -> bool:
    """Say whether the last of several columns holds names, as it would if the lines were lists of them."""
    last = table.sample[:_N_COMPARED_ROWS].texts(len(table.columns) - 1)
    return len(table.columns) >= _FEWEST_LISTED_NAMES and all(map(_is_name, filter(None, last)))


def _are_ragged(table: Table) -> bool:
    """Say whether the rows are names from the left, padded to the longest of them."""
    n_columns, first = len(table.columns), table.sample[:_N_COMPARED_ROWS]
    if not _ends_in_names(table) or all(first.texts(n_columns - 1)):
        return False
    rows = list(zip(*map(first.texts, range(n_columns)), strict=True))
    # The second cell of a gene set, its description, may be blank.
    has_gaps = any(not cell and after for row in rows for cell, after in pairwise(row[2:]))
    names = {cell for row in rows for cell in row[1:] if cell}
    return not has_gaps and all(map(_is_name, names))


def _are_lists_of_names(table: Table) -> bool:
    """Say whether the row that passes for the header of ragged rows is just the longest of them."""
    if not _are_ragged(table):
        return False
    if not table.has_header:
        return True
    if len({name.rstrip("0123456789") for name in table.columns[1:]}) == 1:  # sign 1, sign 2, ...
        return False
    first = table.sample[:_N_COMPARED_ROWS]
    cells = {cell for column in range(len(table.columns)) for cell in first.texts(column) if cell}
    return any(sum(map(_is_name, title)) > 1 for title in table.titles) or not cells.isdisjoint(table.columns)


def _is_name(cell: str) -> bool:
    return flag_code(cell) == NOT_A_FLAG and parse_float(cell) is None
