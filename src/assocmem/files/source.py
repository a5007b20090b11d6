"""An input file or standard input, gzipped or not, as bytes or as lines of text."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from assocmem.core.messages import quoted
from assocmem.errors import FileFormatError
from assocmem.files.options import Format, ReadOptions, format_settings
from assocmem.inputs.cells import Origin
from assocmem.inputs.molecules import MOLECULE_ENDINGS, MOLECULES_CAUSE
from assocmem.inputs.options import Setting

FilePath = str | os.PathLike[str]

# Small enough that the offsets of a chunk's cells stay in the processor's cache.
CHUNK_LENGTH = 1 << 17
MAX_LINE_LENGTH = 1 << 26
# Each cell takes about 100 bytes while a table's first rows are looked at.
MAX_LINE_CELLS = 1_000_000
# Workbooks, Parquet and .npz are compressed already, so gzip hardly shrinks a real one.
MAX_UNPACKED_BYTES = 1 << 28

_ENDINGS: dict[Format, str] = {
    "csv": ".csv .tsv .tab",
    "xlsx": ".xlsx .xlsm .xlsb .xls .ods",
    "parquet": ".parquet .pq",
    "jsonl": ".jsonl .ndjson",
    "json": ".json",
    "fps": ".fps",
    "gmt": ".gmt",
    "basket": ".dat .basket",
    "npy": ".npy",
    "npz": ".npz",
    "mtx": ".mtx",
    "alist": ".alist",
}
_SIGNATURES: dict[bytes, Format] = {
    b"#FPS1": "fps",
    b"%%MatrixMarket": "mtx",
    b"\x93NUMPY": "npy",
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "xlsx",
    b'{"': "jsonl",
}
# These may be all on one line.
_DOCUMENTS = ("json", "starfish", "phenopacket")
# Enough to get past the first fields of a JSON document.
_START_BYTES = 4096
# Protocol Buffers may write a field's name in either style.
_PHENOPACKET = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*[{\[].*"'
    rb'(?:(?:phenotypicFeatures|phenotypic_features|interpretations|biosamples)"\s*:\s*\['
    rb'|(?:metaData|meta_data|subject|proband)"\s*:\s*\{)',
    re.DOTALL,
)


@dataclass(frozen=True)
class Source:
    """An open input. `name` is what messages call it."""

    name: str
    stream: io.BufferedReader
    format: Format
    options: ReadOptions

    @property
    def row_word(self) -> str:
        """What a place in this file is called."""
        return {"xlsx": "row", "parquet": "row", "json": "record"}.get(self.format, "line")

    @property
    def records_advice(self) -> str:
        """How to read this file as a table of ordinary records."""
        return f"for a table of ordinary records, choose records with {self.options.spell('layout')}"

    def error(self, cause: str, line: int | None = None, column: str | None = None) -> FileFormatError:
        """Return the error that names this file, the place in it and the cause."""
        place = [self.name]
        if line is not None:
            place.append(f"{self.row_word} {line}")
        if column is not None:
            place.append(f"column {quoted(column)}")
        return FileFormatError(f"{', '.join(place)}: {cause}")

    def chunks(self) -> Iterator[str]:
        """Yield the text in pieces of whole lines, with its line ends and byte-order mark as they are."""
        try:
            with io.TextIOWrapper(self.stream, encoding=self.options.encoding, newline="") as text:
                while start := text.read(CHUNK_LENGTH):
                    rest = text.readline(MAX_LINE_LENGTH + 1)
                    if len(rest) > MAX_LINE_LENGTH:
                        raise self.error(f"a line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
                    if len(rest) > MAX_LINE_CELLS and self.format not in _DOCUMENTS:
                        self._check_cells(rest)
                    yield start + rest
        except UnicodeError:
            raise self.error(
                f"this is not {self.options.encoding} text; name its encoding with "
                f"{self.options.spell('encoding')} (Windows programs often write cp1252 or utf-16)"
            ) from None

    def _check_cells(self, line: str) -> None:
        if max(map(line.count, [*",;\t|", self.options.separator or " "])) > MAX_LINE_CELLS:
            raise self.error(f"a line has more cells or names than the limit of {MAX_LINE_CELLS:,}")

    def line_chunks(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the number of a line, and that line with those that follow it, less their ends.

        A long run of blank lines comes as a single one.
        """
        first_line = 1
        for chunk in self.chunks():
            text = chunk.removeprefix("\ufeff") if first_line == 1 else chunk
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            if text.isspace():
                lines, n_lines = [""], text.count("\n")
            else:
                lines = text.removesuffix("\n").split("\n")
                n_lines = len(lines)
            yield first_line, lines
            first_line += n_lines

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is not blank, after its number."""
        for first_line, lines in self.line_chunks():
            yield from ((number, line) for number, line in enumerate(lines, first_line) if line.strip())

    def seekable(self) -> io.BufferedIOBase:
        """Return the content for a library that jumps about in it, which a pipe does not allow."""
        if not isinstance(self.stream, gzip.GzipFile):
            return self.stream if self.stream.seekable() else io.BytesIO(self.stream.read())
        if len(data := self.stream.read(MAX_UNPACKED_BYTES + 1)) > MAX_UNPACKED_BYTES:
            raise self.error(f"this unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB; unpack it first")
        return io.BytesIO(data)

    @contextmanager
    def parsing(self, what: str) -> Iterator[None]:
        """Turn whatever another library raises on a damaged file into our own error."""
        try:
            yield
        except FileFormatError:
            raise
        except Exception as error:
            reason = str(error).partition("\n")[0][:200] or type(error).__name__
            raise self.error(f"cannot be read as {what} ({reason})") from error


@contextmanager
def open_source(path: FilePath, options: ReadOptions) -> Iterator[Source]:
    """Open a file, or standard input for "-". Its format comes from the options, its name or its start."""
    is_piped = os.fspath(path) == "-"
    name = "standard input" if is_piped else os.fspath(path)
    with ExitStack() as stack:
        stream = stack.enter_context(
            open(sys.stdin.fileno() if is_piped else path, "rb", closefd=not is_piped)
        )
        try:
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = cast(io.BufferedReader, stack.enter_context(gzip.open(stream)))
            if not (start := stream.peek(_START_BYTES)):
                raise FileFormatError(f"{name}: the file is empty")
            yield Source(name, stream, options.format or _find_format(name, start), options)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise FileFormatError(f"{name}: the gzip data is damaged or cut short ({error})") from None


def checked_options(
    origin: Origin, used: Collection[Setting], what: str, excused: Collection[Setting] = ()
) -> set[Setting]:
    """Refuse an option that has no effect on `what`, unless it is `excused`. Return those with an effect."""
    effective = {*used, *(format_settings(origin.format) if isinstance(origin, Source) else ())}
    if cause := origin.options.idle_cause({*effective, *excused}, what):
        raise origin.error(cause)
    return effective


def ending(path: FilePath) -> str:
    """Return a file name's ending in lower case, looking past ".gz"."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def _find_format(name: str, start: bytes) -> Format:
    if ending(name) in (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar"):
        raise FileFormatError(
            f"{name}: only gzip is unpacked here; unpack this file first, or pipe it in as -"
        )
    if ending(name) in MOLECULE_ENDINGS:
        raise FileFormatError(f"{name}: {MOLECULES_CAUSE}")
    if ending(name) not in _ENDINGS["jsonl"].split() and _PHENOPACKET.match(start[:_START_BYTES]):
        return "phenopacket"
    if ending(name) == ".json" and b'"mappings"' in start:
        return "starfish"
    by_name = (format for format, endings in _ENDINGS.items() if ending(name) in endings.split())
    by_start = (format for signature, format in _SIGNATURES.items() if start.startswith(signature))
    return next(by_name, None) or next(by_start, None) or "csv"
