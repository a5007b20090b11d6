"""Write a table file again, with nothing different but the repaired cells."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from assocmem.files.numbers import parse_number
from assocmem.files.source import ending
from assocmem.files.table import Block, open_table
from assocmem.files.writing import CsvWriter
from assocmem.tables import workbook
from assocmem.tables.loading import TableFile
from assocmem.tables.results import Changes
from assocmem.tables.spelling import speller

_TEXT_ENDINGS = (".csv", ".tsv", ".tab", ".txt", "")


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
        workbook.copy_with_changes(file.path, file.table.sheet or "", numbers, stream)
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
