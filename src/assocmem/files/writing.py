"""Write files whole or not at all, and rows as CSV that is safe in a spreadsheet or as exact JSON Lines.

with atomic_output("out.csv", inputs=["in.csv"]) as stream:     # or atomic_binary_output
    rows = row_writer(stream, "out.csv")
    rows.write({"id": ["a", "b"], "count": np.array([1, 2])})   # any number of batches
"""

import gzip
import io
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol, cast

import numpy as np

from assocmem.files.source import FilePath, ending

# Equally long columns, by name: arrays or lists of text, numbers, None, or lists of text.
Columns = Mapping[str, Any]

# Text that already starts with our guard gets another, so that reading can always take one off.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
# Any separator counts: a spreadsheet in another locale splits there, and would see a formula after it.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def without_guard(text: str) -> str:
    """Undo `spreadsheet_safe`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


@contextmanager
def atomic_binary_output(path: FilePath, *, inputs: Iterable[FilePath | None] = ()) -> Iterator[IO[bytes]]:
    """Yield a stream whose content appears at `path` only if the block ends well. ".gz" compresses it.

    A path that is one of `inputs`, or lies in a folder among them, is refused.
    """
    _check_not_input(Path(path), inputs)
    with _replacing(Path(path)) as stream:
        if os.fspath(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as compressed:
                yield cast(IO[bytes], compressed)
        else:
            yield stream


@contextmanager
def atomic_output(
    path: FilePath, *, inputs: Iterable[FilePath | None] = (), encoding: str = "utf-8"
) -> Iterator[IO[str]]:
    """Like `atomic_binary_output`, for text. Line ends are written as they are given."""
    with atomic_binary_output(path, inputs=inputs) as stream:
        text = io.TextIOWrapper(stream, encoding=encoding, newline="")
        try:
            yield text
        finally:
            text.detach()


def standard_output() -> IO[str]:
    """Return standard output, set so that a pipe gets the same bytes as a file in any locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return sys.stdout


def _check_not_input(path: Path, inputs: Iterable[FilePath | None]) -> None:
    places = [place for place in (path, *path.resolve().parents) if place.is_file() or place.is_dir()]
    for given in inputs:
        original = Path("/dev/stdin" if str(given) == "-" else given or "")
        if given is not None and original.exists() and any(map(original.samefile, places)):
            raise ValueError(f"{path}: writing this would change the input {given}; choose another name")


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    # A device or a pipe must stay what it is, and so must the file that a shell has put behind /dev/stdout.
    if path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd")):
        with path.open("ab") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (draft, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


class RowWriter(Protocol):
    """Takes a table in batches."""

    def write(self, columns: Columns) -> None:
        """Add rows. Every batch has the same columns, and one without rows still gives the header."""


class CsvWriter:
    """Writes CSV. None and NaN are blank, and a list is joined with semicolons."""

    def __init__(self, stream: IO[str], separator: str = ",") -> None:
        self._stream = stream
        self.separator = separator
        self._has_header = False

    def write(self, columns: Columns) -> None:
        if not self._has_header:
            self._stream.write(self.separator.join(self.cells(list(columns))) + "\n")
            self._has_header = True
        rows = zip(*map(self.cells, columns.values()), strict=True)
        self._stream.write("".join([self.separator.join(row) + "\n" for row in rows]))

    def cells(self, column: Any) -> list[str]:
        """Return the values as they stand in the file."""
        if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
            return list(map(str, column.tolist()))
        return [self._cell(value) for value in plain_values(column)]

    def _cell(self, value: object) -> str:
        if not isinstance(value, str | list | tuple):
            return as_text(value)
        text = spreadsheet_safe(as_text(value))
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


class JsonLinesWriter:
    """Writes one JSON object a row. NaN is null."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, columns: Columns) -> None:
        encode = json.JSONEncoder(ensure_ascii=False, default=_as_json).encode
        for row in zip(*map(plain_values, columns.values()), strict=True):
            self._stream.write(encode(dict(zip(columns, row, strict=True))) + "\n")


def row_writer(stream: IO[str], path: FilePath) -> RowWriter:
    """Return the writer that the file's ending calls for."""
    match ending(path):
        case ".csv" | ".txt" | "":
            return CsvWriter(stream)
        case ".tsv" | ".tab":
            return CsvWriter(stream, "\t")
        case ".jsonl" | ".ndjson":
            return JsonLinesWriter(stream)
    raise ValueError(f"{path}: the name must end in .csv, .tsv or .jsonl")


def plain_values(column: Any) -> list[Any]:
    """Return a column as Python's own values, with None for NaN."""
    values = column.tolist() if isinstance(column, np.ndarray) else column
    return [None if isinstance(value, float) and math.isnan(value) else value for value in values]


def as_text(value: object) -> str:
    """Return a value as the text of one cell."""
    if isinstance(value, list | tuple):
        return "; ".join(map(str, value))
    return "" if value is None else str(value)


def _as_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
