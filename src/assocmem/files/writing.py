"""Write files whole or not at all, and rows as CSV that is safe in a spreadsheet or as exact JSON Lines.

with atomic_output("out.csv", inputs=["in.csv"]) as stream:     # or atomic_binary_output
    rows = row_writer(stream, "out.csv")
    rows.write({"id": ["a", "b"], "count": np.array([1, 2])})   # any number of batches
"""

import errno
import gzip
import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import IO, Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import hash_words
from assocmem.core.messages import printable
from assocmem.core.names import PackedIds
from assocmem.files.csv_lines import NumberColumn, SpelledColumn, TextColumn, lines_of
from assocmem.files.source import FilePath, ending
from assocmem.storage.disk import Access, create, patiently, sync_file


@dataclass(frozen=True)
class CodedColumn:
    """The column `values[codes]`. A writer spells each value once, for all batches that share `values`."""

    values: NDArray[Any] | Sequence[Any]
    codes: NDArray[np.integer[Any]]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "CodedColumn":
        return CodedColumn(self.values, self.codes[rows])

    def tolist(self) -> list[Any]:
        if isinstance(self.values, np.ndarray):
            return list(self.values[self.codes].tolist())
        return [self.values[code] for code in self.codes.tolist()]


# Its values are text, numbers, None, or lists of text.
Column = NDArray[Any] | Sequence[Any] | CodedColumn | PackedIds
# Each `Column` by its name. All are equally long.
Columns = Mapping[str, Any]

_BETWEEN_NAMES = "; "
# Text that already starts with our guard gets another, so that reading can always take one off.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
# A negative number runs nothing, and an apostrophe would make it text for every program that reads it.
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
# The bytes with which such text can start. The last four start the spaces that are not in ASCII.
_FORMULA_STARTS = b"'=+-@ \t\n\v\f\r\x1c\x1d\x1e\x1f\xc2\xe1\xe2\xe3"
# Any separator counts: a spreadsheet in another locale splits there, and would see a formula after it.
_QUOTED_MARKS = ',;\t"\r\n'
_NEEDS_QUOTES = re.compile(f"[{_QUOTED_MARKS}]")
# With eight slots or more for each value, about one value in twenty loses its slot to another.
_SPARE_SLOT_BITS = 3
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def without_guard(text: str) -> str:
    """Undo `spreadsheet_safe`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


@contextmanager
def atomic_binary_output(path: FilePath, *, inputs: Iterable[FilePath | None] = ()) -> Iterator[IO[bytes]]:
    """Yield a stream whose content appears at `path` only if the block ends well. ".gz" compresses it.

    A path that is one of `inputs`, or lies in a folder among them, is refused.
    """
    _check_not_input(Path(path), inputs)
    with _naming(os.fspath(path)), _replacing(Path(path)) as stream:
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
            yield cast(IO[str], _Printable(text)) if stream.isatty() else text
        finally:
            text.detach()


def text_output(path: FilePath, *, inputs: Iterable[FilePath | None] = ()) -> AbstractContextManager[IO[str]]:
    """Like `atomic_output`, with "-" for standard output."""
    return nullcontext(standard_output()) if str(path) == "-" else atomic_output(path, inputs=inputs)


def standard_output() -> IO[str]:
    """Return standard output, set so that a pipe gets the same bytes as a file in any locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return cast(IO[str], _StandardOutput(_Printable(sys.stdout) if sys.stdout.isatty() else sys.stdout))


class _Printable(io.TextIOBase):
    """Keeps a terminal from obeying the control characters in users' text."""

    def __init__(self, terminal: IO[str]) -> None:
        self._terminal = terminal

    def write(self, text: str) -> int:
        self._terminal.write(printable(text, keep_lines=True))
        return len(text)


class _StandardOutput(io.TextIOBase):
    """Passes each write on at once, so that a full disk behind it is reported under its name."""

    def __init__(self, stream: IO[str] | io.TextIOBase) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with _naming("standard output"):
            n_written = self._stream.write(text)
            sys.stdout.flush()
        return n_written


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Say which output found the disk full. The system's error names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename is None:
            error.filename = name
        raise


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
        with create(draft, Access.from_files(target)) as stream:
            yield stream
            sync_file(stream)
        patiently(lambda: draft.replace(target))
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
        self._last_coded: dict[str, tuple[Column, TextColumn]] = {}

    def write(self, columns: Columns) -> None:
        if len(set(map(len, columns.values()))) > 1:
            raise ValueError("the columns of a table must be equally long")
        self.write_header(list(columns))
        for lines in lines_of([self._encode(*item) for item in columns.items()], self.separator):
            self._stream.write(lines)

    def write_header(self, names: list[str]) -> None:
        """Write the first line, unless that has been done."""
        if not self._has_header:
            self._stream.write(self.separator.join(self.cells(names)) + "\n")
            self._has_header = True

    def cells(self, column: Any) -> list[str]:
        """Return the values as they stand in the file."""
        return [self._cell(value) for value in plain_values(column)]

    def _cell(self, value: object) -> str:
        if not isinstance(value, str | list | tuple):
            return cell_text(value)
        text = spreadsheet_safe(cell_text(value))
        needs_quotes = self.separator in text or _NEEDS_QUOTES.search(text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    def _encode(self, name: str, column: Column | TextColumn) -> SpelledColumn:
        if isinstance(column, TextColumn):
            return column
        if isinstance(column, CodedColumn):
            if name not in self._last_coded or self._last_coded[name][0] is not column.values:
                self._last_coded[name] = column.values, self._encode_values(column.values)
            return self._last_coded[name][1].gather(column.codes)
        if isinstance(column, PackedIds):
            cells = TextColumn.from_packed(column)
            return self._encode_values(column) if len(self._rows_to_escape(cells)) else cells
        if type(column) is np.ndarray and column.dtype.kind in "iu" and column.min(initial=0) >= 0:
            return NumberColumn(column)
        if type(column) is np.ndarray and column.dtype == np.float64:
            return _encode_floats(column)
        return self._encode_values(column)

    def _encode_values(self, column: Column) -> TextColumn:
        values: list[Any] = (
            column.tolist() if isinstance(column, np.ndarray | CodedColumn | PackedIds) else list(column)
        )
        with suppress(TypeError):  # unless all are text
            return self._encode_texts(values)
        kinds = set(map(type, values)) - {NoneType}
        if kinds <= {str}:
            return self._encode_texts([value or "" for value in values])
        if kinds <= {list, tuple}:
            with suppress(TypeError):  # unless all the names are text
                return self._encode_texts(list(map(_BETWEEN_NAMES.join, values)))
            return self._encode_texts(list(map(cell_text, values)))
        if kinds <= {int, float}:
            return TextColumn.from_texts(["" if v is None or v != v else repr(v) for v in values])
        return TextColumn.from_texts(self.cells(values))

    def _encode_texts(self, texts: list[str]) -> TextColumn:
        """Escape the few texts that may need it, each distinct one once."""
        cells = TextColumn.from_texts(texts)
        rows = self._rows_to_escape(cells).tolist()
        if not rows:
            return cells
        # Lists of names all need quotes, and seldom anything else.
        special = cells.rows_with(first=_FORMULA_STARTS, anywhere=b'"').tolist()
        distinct = list({texts[row] for row in special})
        escaped = dict(zip(distinct, self.cells(distinct), strict=True))
        for row in rows:
            texts[row] = escaped.get(texts[row]) or f'"{texts[row]}"'
        return TextColumn.from_texts(texts)

    def _rows_to_escape(self, cells: TextColumn) -> NDArray[np.intp]:
        return cells.rows_with(first=_FORMULA_STARTS, anywhere=(_QUOTED_MARKS + self.separator).encode())


def _encode_floats(column: NDArray[np.float64]) -> SpelledColumn:
    """Spell each distinct float once, unless most are distinct, when finding them would not pay."""
    # Compared as integers, all NaNs are one value, and -0.0 is not 0.0.
    patterns = column.view(np.uint64)
    rising = np.sort(patterns)
    distinct = np.append(rising[:1], rising[1:][rising[1:] != rising[:-1]])
    if 2 * len(distinct) > len(column):
        return _spelled(column)
    return _spelled(distinct.view(np.float64)).gather(_places(patterns, distinct))


def _places(values: NDArray[np.uint64], distinct: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Return `distinct.searchsorted(values)`. A hash table finds nearly all, ten times as fast."""
    n_bits = len(distinct).bit_length() + _SPARE_SLOT_BITS
    table = np.zeros(1 << n_bits, np.intp)
    own_slots, slots = ((hash_words([each]) >> 64 - n_bits).view(np.int64) for each in (distinct, values))
    table[own_slots] = np.arange(len(distinct))
    places = table.take(slots)
    wrong = np.flatnonzero(distinct.take(places) != values)
    places[wrong] = distinct.searchsorted(values[wrong])
    return places


def _spelled(floats: NDArray[np.float64]) -> TextColumn:
    texts = list(map(repr, floats.tolist()))
    for row in np.flatnonzero(np.isnan(floats)).tolist():
        texts[row] = ""
    return TextColumn.from_texts(texts)


class JsonLinesWriter:
    """Writes one JSON object a row. NaN is null."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, columns: Columns) -> None:
        encode = json.JSONEncoder(ensure_ascii=False, default=_as_json).encode
        rows = zip(*map(plain_values, columns.values()), strict=True)
        self._stream.write("".join([encode(dict(zip(columns, row, strict=True))) + "\n" for row in rows]))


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
    values = column.tolist() if isinstance(column, np.ndarray | CodedColumn | PackedIds) else column
    return [None if isinstance(value, float) and math.isnan(value) else value for value in values]


def cell_text(value: object) -> str:
    """Return a value as the text of one cell."""
    if isinstance(value, list | tuple):
        return _BETWEEN_NAMES.join(map(str, value))
    return "" if value is None else str(value)


def _as_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
