"""The one table reader: CSV and its kin, workbooks, Parquet and JSON Lines, as text cells in blocks.

    with open_table("sales.csv", ReadOptions()) as table:
        total = table.find("Total")                 # an index into table.columns, or None
        for block in table.blocks():                # one pass; about 128 kB of the file each
            block.lines, block.texts(total)         # for numbers, see numbers.NumberReader
            block.rewritten({(0, total): "12"})     # the block's own text, with one cell changed

`table.preamble` and then each block's `rewritten({})` add up to a text file exactly, with its byte-order
mark, titles, blank rows, quotes and line ends. In a workbook, a cell lies on sheet `table.sheet`, in row
`block.lines[row]` and column `table.positions[column] + 1`.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np

from assocmem.core.messages import counted, quoted
from assocmem.errors import FileFormatError
from assocmem.files import columnar
from assocmem.files.delimited import Offsets, Rows, cell_texts, split_rows
from assocmem.files.detect_header import ID_NAMES, find_header, find_separator, plain_name
from assocmem.files.options import ReadOptions
from assocmem.files.source import MAX_LINE_LENGTH, FilePath, Source, open_source
from assocmem.files.two_row_header import find_two_rows

logger = logging.getLogger("assocmem.files")

_CONVERTERS = {
    "xlsx": columnar.workbook_records,
    "parquet": columnar.parquet_records,
    "jsonl": columnar.json_records,
}
TABLE_FORMATS = ("csv", *_CONVERTERS)

_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 20_000
_FILLED_LINE = re.compile(rb"[^\s,;][^\r\n]*")
_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?("?sep=([\t -!#-~])"?[\t,;]*(?:\r\n|\r|\n))?', re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    """Consecutive rows, less the blank ones. Cell (i, j) is `data[starts[i, j]:ends[i, j]]`, in UTF-8."""

    table: "Table"
    data: bytes
    starts: Offsets
    ends: Offsets
    lines: Offsets

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Block":
        return Block(self.table, self.data, self.starts[rows], self.ends[rows], self.lines[rows])

    def texts(self, column: int, rows: slice | Offsets = slice(None)) -> list[str]:
        """Return one column's cells, without quotes or surrounding spaces."""
        return cell_texts(self.data, self.starts[rows, column], self.ends[rows, column])

    def text(self, row: int, column: int) -> str:
        """Return one cell, without quotes or surrounding spaces."""
        return cell_texts(self.data, self.starts[row, [column]], self.ends[row, [column]])[0]

    def spans(self, columns: Sequence[int]) -> tuple[Offsets, Offsets]:
        """Return the starts and ends of some columns, each of shape (n_rows, len(columns))."""
        is_run = len(columns) > 0 and list(columns) == list(range(columns[0], columns[-1] + 1))
        chosen = slice(columns[0], columns[-1] + 1) if is_run else list(columns)
        return self.starts[:, chosen], self.ends[:, chosen]

    def error(self, row: int, column: int, cause: str) -> FileFormatError:
        """Return the error that names a cell by file, line and column."""
        return self.table.source.error(cause, int(self.lines[row]), self.table.columns[column])

    def rewritten(self, changes: Mapping[tuple[int, int], str]) -> str:
        """Return the block as it came, but for new text in the cells (row, column), quoted as need be."""
        pieces, position = [], 0
        for cell, text in sorted(changes.items()):
            start, end = self.starts[cell], self.ends[cell]
            if self.data[start:end].lstrip().startswith(b'"') or set(text) & {self.table.separator, *'"\r\n'}:
                text = '"' + text.replace('"', '""') + '"'
            pieces += [self.data[position:start], text.encode()]
            position = end
        return b"".join([*pieces, self.data[position:]]).decode()


class Table:
    """A table whose header has been read.

    Attributes
    ----------
    source : Source
        Has `.name`, `.format`, `.options` and `.error(cause, line, column)`.
    columns : list of str
        The names, or "1", "2", ... without a header. Blank columns without a name are left out.
    positions : list of int
        Where each column stands in the file, from 0.
    has_header, header_line, separator, sheet
        What was recognised. `header_line` is 0 where no line names the columns.
    preamble : str
        The text up to the end of the header.
    titles : list of list of str
        The rows above the header.
    sample : Block
        The first rows, which `blocks` also yields.
    """

    def __init__(self, source: Source) -> None:
        if source.format not in TABLE_FORMATS:
            raise source.error(f"expected a table, got {source.format} data")
        self.source = source
        self._is_text = source.format == "csv"
        content = columnar.Records(source.chunks()) if self._is_text else _CONVERTERS[source.format](source)
        self.sheet = content.sheet
        self._chunks = (chunk.encode() for chunk in content.chunks)
        opening, rows = self._read_start()
        first_row = self._read_header(rows, content.names)
        self.preamble = (opening + rows.data[: rows.offset(first_row)]).decode()
        first_line = int(np.append(rows.lines, rows.next_line)[first_row])
        self._blocks = self._read_blocks(rows.data[rows.offset(first_row) :], first_line)
        self.sample = next(self._blocks)

    def blocks(self) -> Iterator[Block]:
        """Yield every row below the header, once. A block may have no rows."""
        return chain([self.sample], self._blocks)

    def find(self, name: str) -> int | None:
        """Return the column of this name, or else the only one that differs just in case or spacing."""
        if name in self.columns:
            return self.columns.index(name)
        wanted = plain_name(name)
        alike = [column for column, other in enumerate(self._plain_names) if other == wanted]
        return alike[0] if len(alike) == 1 else None

    def _read_start(self) -> tuple[bytes, Rows]:
        """Return any byte-order mark and `sep=` line, and enough rows to recognise the table by."""
        start, n_lines, n_needed = bytearray(), 0, (self.source.options.header_line or 0) + 8
        for chunk in self._chunks:
            start += chunk
            n_lines += len(_FILLED_LINE.findall(chunk))
            if n_lines >= n_needed:
                break
        opening = _OPENING.match(start)
        assert opening is not None
        data = bytes(start[opening.end() :])
        declared = (self.source.options.separator or (opening[2] or b"").decode()) if self._is_text else ","
        first_lines = data.lstrip(b"\r\n").splitlines(keepends=True)[:_SAMPLE_ROWS]
        self.separator = declared or find_separator(b"".join(first_lines))
        return bytes(opening[0]), self._split(data, 2 if opening[1] else 1)

    def _read_header(self, rows: Rows, names: list[str] | None) -> int:
        """Set the columns, and return the first row of data."""
        header, self.has_header = (-1, True) if names else self._locate_header(rows)
        first_row, cells = header + self.has_header, names or rows.cells(header)
        above = max(0, header - 2)
        may_have_two = not names and self.source.options.header_line != 0
        if may_have_two and (two_rows := find_two_rows(_sample(rows, above), header - above)):
            header, cells = above + two_rows[0], two_rows[1]
            first_row, self.has_header = header + 2, True
        self.header_line = int(rows.lines[header]) if self.has_header and not names else 0
        self.titles = [rows.cells(row) for row in range(max(0, header - _SAMPLE_ROWS), header)]
        if n_titles := sum(map(any, self.titles)):
            option = self.source.options.spell("header_line")
            logger.info(
                "%s: skipped %s above the table (see %s)", self.source.name, counted(n_titles, "row"), option
            )
        if self._is_text and self.has_header and _lacks_row_name(cells, rows, first_row):
            cells = ["", *cells]
        is_used = [bool(cell) for cell in cells]
        for row in _sample(rows, first_row) if not all(is_used) else ():
            is_used = [
                was or bool(cell) for was, cell in zip(is_used, chain(row, [""] * len(cells)), strict=False)
            ]
        self.positions = [position for position in range(len(cells)) if is_used[position]]
        self.columns = [cells[at] if self.has_header else str(n) for n, at in enumerate(self.positions, 1)]
        self._plain_names = [plain_name(name) for name in self.columns]
        if repeated := [name for name, count in Counter(self.columns).items() if name and count > 1]:
            line = None if names else int(rows.lines[header])
            raise self.source.error(f"two columns are named {quoted(repeated[0])}", line)
        if not self.columns:
            raise self.source.error("the table has no columns")
        return first_row

    def _locate_header(self, rows: Rows) -> tuple[int, bool]:
        occupied = np.flatnonzero(~rows.are_blank())
        first = int(occupied[0]) if len(occupied) else len(rows)
        sample = _sample(rows, first)
        if not any(map(any, sample)):
            is_open = rows.length < len(rows.data)
            raise self._open_quote(rows.next_line) if is_open else self.source.error("the file is empty")
        line = self.source.options.header_line
        if line is None:
            header, has_header = find_header(sample)
            return first + header, has_header
        if line == 0:
            return first, False
        if line not in rows.lines[occupied]:
            raise self.source.error(f"{self.source.options.spell('header_line')} points to no row", line)
        return int(np.searchsorted(rows.lines, line)), True

    def _split(self, data: bytes, first_line: int) -> Rows:
        return split_rows(data, self.separator, first_line, counts_rows=not self._is_text)

    def _read_blocks(self, start: bytes, line: int) -> Iterator[Block]:
        pending, n_scanned = bytearray(), 0
        for chunk in chain([start or next(self._chunks, b"")], self._chunks, [None]):
            pending += chunk or b""
            # An open quote is looked at again only when the text has doubled, to keep the time linear.
            if len(pending) < 2 * n_scanned and chunk is not None:
                continue
            rows = self._split(bytes(pending), line)
            del pending[: rows.length]
            line, n_scanned = rows.next_line, len(pending)
            if n_scanned > (0 if chunk is None else MAX_LINE_LENGTH):
                raise self._open_quote(line)
            if rows.length or chunk is not None:
                yield self._as_block(rows)

    def _open_quote(self, line: int) -> FileFormatError:
        return self.source.error('a quote (") opens here and never closes', line)

    def _as_block(self, rows: Rows) -> Block:
        kept = np.flatnonzero(~rows.are_blank())
        widths = np.diff(rows.bounds)
        if (
            len(kept) == len(rows)
            and (widths == len(self.columns)).all()
            and self.positions[-1] < len(self.columns)
        ):
            starts, ends = (offsets.reshape(-1, len(self.columns)) for offsets in (rows.starts, rows.ends))
        else:
            if len(short := kept[widths[kept] <= self.positions[-1]]):
                raise self._misfit(rows, int(short[0]))
            cells = rows.bounds[kept, None] + self.positions
            starts, ends = rows.starts[cells], rows.ends[cells]
            self._check_other_cells(rows, cells)
        return Block(self, rows.data[: rows.length], starts, ends, rows.lines[kept])

    def _check_other_cells(self, rows: Rows, taken: Offsets) -> None:
        is_stray = rows.ends > rows.starts
        is_stray[taken] = False
        strays = np.flatnonzero(is_stray)
        for cell, text in zip(
            strays, cell_texts(rows.data, rows.starts[strays], rows.ends[strays]), strict=True
        ):
            if text:
                row = int(np.searchsorted(rows.bounds, cell, side="right")) - 1
                cause = f"{quoted(text)} stands in a column without a name; is a cell's separator unquoted?"
                raise self.source.error(cause, int(rows.lines[row]))

    def _misfit(self, rows: Rows, row: int) -> FileFormatError:
        found, expected = counted(len(rows.cells(row)), "cell"), self.positions[-1] + 1
        return self.source.error(f"the row has {found}, but the table has {expected:,}", int(rows.lines[row]))


def _lacks_row_name(header: list[str], rows: Rows, first_row: int) -> bool:
    """Say whether the header is one cell short because, as R writes it, the rows' names have none."""
    widths = np.diff(rows.bounds[first_row:])[:_SAMPLE_ROWS]
    if not len(widths) or (widths != len(header) + 1).any() or plain_name(header[0]) in ID_NAMES:
        return False
    return all(row[0] and row[-1] for row in _sample(rows, first_row))


def _sample(rows: Rows, first: int) -> list[list[str]]:
    n_affordable = int(np.searchsorted(rows.bounds[first:], rows.bounds[first] + _SAMPLE_CELLS))
    n_rows = min(max(n_affordable, 8), _SAMPLE_ROWS)
    return [rows.cells(row) for row in range(first, min(first + n_rows, len(rows)))]


@contextmanager
def open_table(path: FilePath, options: ReadOptions | None = None) -> Iterator[Table]:
    """Open a table, or standard input for "-", and read its header."""
    with open_source(path, options or ReadOptions()) as source:
        yield Table(source)
