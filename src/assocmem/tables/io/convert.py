"""Write a table of any other format as CSV that is safe in a spreadsheet, with every digit kept."""

import csv
import logging
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from xxhash import xxh3_128

from assocmem.core.messages import counted
from assocmem.files.source import MAX_LINE_LENGTH
from assocmem.files.writing import CsvWriter, spreadsheet_safe
from assocmem.inputs.spelling import parse_number
from assocmem.tables.io.file import MismatchError, Progress, TableFile
from assocmem.tables.io.spelling import without_percent
from assocmem.tables.results import Changes


def write_as_csv(file: TableFile, changes: Changes, path: Path, separator: str, progress: Progress) -> None:
    """Write the table's header and rows, and read them back."""
    intended = xxh3_128()
    with path.open("w", encoding="utf-8", newline="") as text:
        writer = CsvWriter(text, separator)
        for columns in chain([[[name] for name in file.names]], _fresh_texts(file, changes)):
            text.writelines(
                (separator.join(row) or '""') + "\n"
                for row in zip(*(_written(column, writer) for column in columns), strict=True)
            )
            intended.update(_joined(zip(*map(_guarded, columns), strict=True)))
    progress(len(file.lines))
    written = xxh3_128()
    with path.open(encoding="utf-8", newline="") as text, _long_cells():
        for row in csv.reader(text, delimiter=separator):
            written.update(_joined([row]))
    if written.digest() != intended.digest():
        raise MismatchError("a cell's text differs")


def _fresh_texts(file: TableFile, changes: Changes) -> Iterator[list[list[str]]]:
    """Yield the table's texts, with blanks for the results of formulas that the changes make stale."""
    stale, start = {name: sorted(rows) for name, rows in file.stale_rows(changes).items()}, 0
    if n_stale := sum(map(len, stale.values())):
        logging.getLogger("assocmem").warning(
            "left %s blank whose formulas may depend on the changes; an %s output keeps the formulas",
            counted(n_stale, "cell"),
            file.endings[0],
        )
    for columns in file.texts(changes):
        stop = start + len(columns[0])
        for name, rows in stale.items():
            for row in rows[bisect_left(rows, start) : bisect_left(rows, stop)]:
                columns[file.names.index(name)][row - start] = ""
        yield columns
        start = stop


def _are_plain_numbers(column: list[str]) -> bool:
    return not ("\0" + "\0".join(column)).encode().replace(b"\0-", b"").translate(None, b"0123456789.\0")


def _is_signed_number(text: str) -> bool:
    # -R$5 is an amount, but a spreadsheet takes it for a reference to a cell.
    return text[:1] in ("-", "+") and not text[1:2].isalpha() and bool(parse_number(without_percent(text)))


def _guarded(column: list[str]) -> list[str]:
    """Return the cells as a reader gets them: text cannot run as a formula, but -5 stays a number."""
    if _are_plain_numbers(column):
        return column
    return [text if _is_signed_number(text) else spreadsheet_safe(text) for text in column]


def _written(column: list[str], writer: CsvWriter) -> list[str]:
    """Return the cells as they stand in the file, with their quotes."""
    if _are_plain_numbers(column):
        return column
    pairs = zip(column, writer.cells(column), strict=True)
    return [cell.replace("'", "", 1) if _is_signed_number(text) else cell for text, cell in pairs]


def _joined(rows: Iterable[Sequence[str]]) -> bytes:
    return "".join(["\x1f".join(row) + "\x1e" for row in rows]).encode()


@contextmanager
def _long_cells() -> Iterator[None]:
    limit = csv.field_size_limit(MAX_LINE_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
