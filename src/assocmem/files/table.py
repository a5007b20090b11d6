"""CSV and its kin, workbooks and JSON Lines, as text cells in blocks.

    with open_table("sales.csv", ReadOptions()) as table:
        total = table.find("Total")                 # an index into table.columns, or None
        for block in table.blocks():                # one pass; about 128 kB of the file each
            block.lines, block.texts(total)         # for numbers, see numbers.NumberReader
            block.rewritten({(0, total): "12"})     # the block's own text, with one cell changed

`table.preamble` and then each block's `rewritten({})` add up to a text file exactly, with its byte-order
mark, titles, blank rows, quotes and line ends. In a workbook, a cell lies on sheet `table.sheet`, in row
`block.lines[row]` and column `table.positions[column] + 1`.
"""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice

import numpy as np

from assocmem.core.messages import counted, quoted
from assocmem.errors import FileFormatError
from assocmem.files.delimited import Offsets, Rows, cell_texts, split_rows
from assocmem.files.detect_header import find_header, find_separator
from assocmem.files.json_lines import json_rows
from assocmem.files.options import ReadOptions
from assocmem.files.remarks import is_rule, remark_finders
from assocmem.files.source import (
    CHUNK_LENGTH,
    MAX_LINE_LENGTH,
    FilePath,
    Source,
    checked_options,
    open_source,
)
from assocmem.files.two_row_header import find_two_rows
from assocmem.files.workbook import sheet_rows
from assocmem.inputs.column_names import ID_NAMES, find_columns, plain_name
from assocmem.inputs.typed import as_text

logger = logging.getLogger("assocmem.files")

TABLE_FORMATS = ("csv", "xlsx", "jsonl")

# No table lies further down than this many bytes of blank lines, and each costs memory until it is found.
MAX_LEADING_BLANKS = 1 << 20
# Titles and a header seldom take more lines, so this many reach into the data.
_LEADING_LINES = 8
# The header is recognised by this many rows, or by fewer if they hold this many cells.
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

    Parameters
    ----------
    source : Source
    exact_floats : bool
        Spell a workbook's numbers with all their digits, and not with the 15 that a spreadsheet shows.
    holds_patterns : bool
        Columns may share a name, and rows of unlike lengths may be lists of names.
    has_remarks : bool
        Rows such as footnotes and totals are left out, or refused where they may be patterns.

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
    is_ruled : bool
        A rule, as in Markdown, stands below the header.
    preamble : str
        The text up to the end of the header.
    titles : list of list of str
        The rows above the header.
    sample : Block
        The first rows, which `blocks` also yields.
    """

    def __init__(
        self,
        source: Source,
        *,
        exact_floats: bool = False,
        holds_patterns: bool = False,
        has_remarks: bool = False,
    ) -> None:
        if source.format not in TABLE_FORMATS:
            raise source.error(f"expected a table of text, got {source.format} data")
        self.source, self._holds_patterns = source, holds_patterns
        self._is_text = source.format == "csv"
        self.sheet: str | None = None
        names = None
        if source.format == "xlsx":
            self.sheet, cells = sheet_rows(source, needs_values=holds_patterns)
            chunks = _as_csv(cells, exact_floats=exact_floats)
        elif source.format == "jsonl":
            names, records = json_rows(source)
            chunks = _as_csv(_on_their_lines(records), exact_floats=True)
        else:
            chunks = source.chunks()
        self._chunks = (chunk.encode() for chunk in chunks)
        opening, rows = self._read_start()
        first_row = self._read_header(rows, names)
        self.is_ruled = (
            holds_patterns
            and self.separator == "|"
            and self.has_header
            and first_row < len(rows)
            and is_rule(rows.cells(first_row))
        )
        first_row += self.is_ruled
        seeks_remarks = has_remarks and len(self.columns) > 1 and source.options.remarks != "keep"
        self._remarks = (
            remark_finders(source, self.columns, self.positions, _sample(rows, first_row))
            if seeks_remarks
            else []
        )
        self.preamble = (opening + rows.data[: rows.offset(first_row)]).decode()
        first_line = int(np.append(rows.lines, rows.next_line)[first_row])
        self._blocks = self._read_blocks(rows.data[rows.offset(first_row) :], first_line)
        self.sample = next(self._blocks)

    def blocks(self) -> Iterator[Block]:
        """Yield every row below the header, once. A block may have no rows."""
        return chain([self.sample], self._blocks)

    def find(self, name: str) -> int | None:
        """Return the column of this name, or else the only one that differs just in case or spacing."""
        return next(iter(find_columns(self.columns, name)), None)

    @property
    def _holds_lists(self) -> bool:
        """Whether each row is said to be an id and names, and so may end early."""
        return (
            self._holds_patterns
            and self.source.options.layout == "list"
            and self.source.options.header_line == 0
        )

    def _read_start(self) -> tuple[bytes, Rows]:
        """Return any byte-order mark and `sep=` line, and enough rows to recognise the table by."""
        start, n_lines, n_blanks = bytearray(), 0, 0
        n_wanted = (self.source.options.header_line or 0) + _LEADING_LINES
        for chunk in self._chunks:
            start += chunk
            filled = [line[0] for line in islice(_FILLED_LINE.finditer(chunk), n_wanted)]
            n_lines += len(filled)
            n_blanks += len(chunk) - sum(map(len, filled)) - len(filled)
            if n_lines >= n_wanted:
                break
            if n_blanks > MAX_LEADING_BLANKS:
                if not n_lines:
                    raise self.source.error(f"the first {MAX_LEADING_BLANKS:,} characters are all blank")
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
        if self._holds_lists:
            widest = int(np.diff(rows.bounds[first_row:]).max(initial=0))
            cells = [*cells, *[""] * (widest - len(cells))]
        is_used = [bool(cell) or self._holds_lists for cell in cells]
        for row in _sample(rows, first_row) if not all(is_used) else ():
            is_used = [
                was or bool(cell) for was, cell in zip(is_used, chain(row, [""] * len(cells)), strict=False)
            ]
        self.positions = [position for position in range(len(cells)) if is_used[position]]
        self.columns = [cells[at] if self.has_header else str(n) for n, at in enumerate(self.positions, 1)]
        repeated = [name for name, count in Counter(self.columns).items() if name and count > 1]
        if repeated and not self._holds_patterns:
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
        are_left_out = rows.are_blank()
        remarks: list[int] = []
        for finder in self._remarks:
            remarks += finder.find(rows, are_left_out)
            are_left_out[remarks] = True
        data = rows.data[: rows.length]
        if self.positions[-1] < rows.width == len(self.columns) and not are_left_out.any():
            starts, ends = (offsets.reshape(-1, rows.width) for offsets in (rows.starts, rows.ends))
            return Block(self, data, starts, ends, rows.lines)
        kept = np.flatnonzero(~are_left_out)
        if len(short := kept[np.diff(rows.bounds)[kept] <= self.positions[-1]]) and not self._holds_lists:
            raise self._misfit(rows, int(short[0]))
        cells = rows.bounds[kept, None] + self.positions
        last = rows.bounds[kept + 1, None] - 1
        # The cells that a short row lacks are empty ones at its end.
        is_lacking, cells = cells > last, np.minimum(cells, last)
        ends = rows.ends[cells]
        self._check_other_cells(rows, cells, remarks)
        return Block(self, data, np.where(is_lacking, ends, rows.starts[cells]), ends, rows.lines[kept])

    def _check_other_cells(self, rows: Rows, taken: Offsets, remarks: list[int]) -> None:
        is_stray = rows.ends > rows.starts
        is_stray[taken] = False
        for row in remarks:
            is_stray[rows.bounds[row] : rows.bounds[row + 1]] = False
        strays = np.flatnonzero(is_stray)
        for cell, text in zip(
            strays, cell_texts(rows.data, rows.starts[strays], rows.ends[strays]), strict=True
        ):
            if text:
                row = int(np.searchsorted(rows.bounds, cell, side="right")) - 1
                cause = f"{quoted(text)} stands in a column without a name; is a cell's separator unquoted?"
                raise self.source.error(cause + self._ragged_advice, int(rows.lines[row]))

    def _misfit(self, rows: Rows, row: int) -> FileFormatError:
        found, expected = counted(len(rows.cells(row)), "cell"), self.positions[-1] + 1
        cause = f"the row has {found}, but the table has {expected:,}{self._ragged_advice}"
        if self._remarks and len(rows.cells(row)) == 1:
            cause += f"; for a heading or a note, choose skip with {self.source.options.spell('remarks')}"
        return self.source.error(cause, int(rows.lines[row]))

    @property
    def _ragged_advice(self) -> str:
        return f"; {self.lines_advice()}" if self._holds_patterns else ""

    def lines_advice(self) -> str:
        """Return the ways to read a file whose lines are lists of names."""
        spell = self.source.options.spell
        with_ids = (
            f"for an id and then names, choose list with {spell('layout')} and give {spell('header_line')} 0"
        )
        if not self._is_text:
            return with_ids
        gmt = ", or gmt if a name and a description come first" if self.separator == "\t" else ""
        return f"for one set a line, choose basket with {spell('format')}{gmt}; {with_ids}"


def _on_their_lines(records: Iterable[tuple[int, list[object]]]) -> Iterator[list[object]]:
    last = 0
    for line, record in records:
        yield from ([] for _ in range(line - last - 1))
        yield record
        last = line


def _as_csv(rows: Iterable[Sequence[object]], *, exact_floats: bool) -> Iterator[str]:
    def spelled(cell: object) -> str:
        # A spreadsheet keeps 15 digits; those after them are the residue of binary fractions.
        if isinstance(cell, float) and (not exact_floats or cell.is_integer()):
            return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
        return str(cell) if isinstance(cell, Decimal) else as_text(cell)

    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        writer.writerow([cell if type(cell) in (str, int) else spelled(cell) for cell in row])
        if text.tell() > CHUNK_LENGTH:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _lacks_row_name(header: list[str], rows: Rows, first_row: int) -> bool:
    """Say whether the header is one cell short because, as R writes it, the rows' names have none."""
    widths = np.diff(rows.bounds[first_row:])[:_SAMPLE_ROWS]
    if not len(widths) or (widths != len(header) + 1).any() or plain_name(header[0]) in ID_NAMES:
        return False
    return all(row[0] and row[-1] for row in _sample(rows, first_row))


def _sample(rows: Rows, first: int) -> list[list[str]]:
    n_affordable = int(np.searchsorted(rows.bounds[first:], rows.bounds[first] + _SAMPLE_CELLS))
    n_rows = min(max(n_affordable, _LEADING_LINES), _SAMPLE_ROWS)
    return [rows.cells(row) for row in range(first, min(first + n_rows, len(rows)))]


@contextmanager
def open_table(path: FilePath, options: ReadOptions | None = None) -> Iterator[Table]:
    """Open a table, or standard input for "-", and read its header."""
    with open_source(path, options or ReadOptions()) as source:
        checked_options(source, (), f"a {source.format} table")
        yield Table(source)
