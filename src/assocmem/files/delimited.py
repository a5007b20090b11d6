"""Find the cells of delimited text, as offsets into it.

The csv module makes a Python string of every cell and forgets where it stood. Offsets let NumPy convert
a whole block at once, and let table repair change one cell and keep every other byte.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.files.writing import without_guard
from assocmem.inputs.spans import Offsets as Offsets
from assocmem.inputs.spans import Spans, stripped_texts

_LF, _CR, _QUOTE, _SPACE = b'\n\r" '
_QUOTED_CELL = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')
# Copying cells end to end pays from this many cells on, if they are this short on average.
_MANY_CELLS, _SHORT_CELL = 64, 32


@dataclass(frozen=True)
class Rows:
    """Rows of any lengths. Row i has the cells `bounds[i]:bounds[i + 1]`, and starts on `lines[i]`.

    `data` is UTF-8. It may go on past `length`, with a row whose quote is still open. `width` is the number
    of cells that every row has, or 0 if they differ.
    """

    data: bytes
    separator: str
    starts: Offsets
    ends: Offsets
    bounds: Offsets
    lines: Offsets
    length: int
    next_line: int
    width: int

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, row: int) -> list[str]:
        """Return the text of each cell in one row."""
        cells = slice(self.bounds[row], self.bounds[row + 1])
        return cell_texts(self.data, self.starts[cells], self.ends[cells])

    def offset(self, row: int) -> int:
        """Return where a row starts, or where the last one ends."""
        return int(self.starts[self.bounds[row]]) if row < len(self) else self.length

    def at_column(self, column: int) -> slice | Offsets:
        """Return where each row's cell of this column stands. A row that lacks it gives its last cell."""
        if self.width:
            return slice(min(column, self.width - 1), None, self.width)
        return np.minimum(self.bounds[:-1] + column, self.bounds[1:] - 1)

    @property
    def lasts(self) -> slice | Offsets:
        """Where each row's last cell stands."""
        return self.at_column(len(self.starts))

    def are_blank(self) -> NDArray[np.bool]:
        """Return which rows hold nothing but separators, spaces and empty quotes."""
        starts, ends = self.starts[self.at_column(0)], self.ends[self.lasts]
        filler = f'{self.separator}" \t\r\n\xa0'
        blank = re.compile(rb'(?:[ \t%s]|""(?!")|\xc2\xa0)*+' % re.escape(self.separator.encode()))
        is_filler = np.bincount(list(filler.encode()), minlength=256) > 0
        are_blank: NDArray[np.bool] = is_filler.take(np.frombuffer(self.data, np.uint8).take(starts))
        if not are_blank.any():
            return are_blank
        is_unsure = are_blank & (ends > starts)
        spans = zip(starts[is_unsure].tolist(), ends[is_unsure].tolist(), strict=True)
        are_blank[is_unsure] = [blank.fullmatch(self.data, *span) is not None for span in spans]
        return are_blank


def split_rows(data: bytes, separator: str, first_line: int, *, counts_rows: bool = False) -> Rows:
    """Split whole lines into cells. With `counts_rows`, a line break inside a cell starts no new line."""
    codes = np.frombuffer(data if data.endswith((b"\n", b"\r")) or not data else data + b"\n", np.uint8)
    is_break = codes == _LF
    if has_returns := b"\r" in data:
        is_break |= (codes == _CR) & ~np.append(is_break[1:], False)
    is_end, is_row_end = is_break | (codes == ord(separator)), is_break
    if b'"' in data:
        is_end &= ~_quoted_bytes(data, codes, ord(separator))
        is_row_end = is_break & is_end
    ends, n_rows = np.flatnonzero(is_end), int(np.count_nonzero(is_row_end))
    lasts: slice | Offsets
    width = len(ends) // n_rows if n_rows and not len(ends) % n_rows else 0
    if width and is_row_end.take(ends[width - 1 :: width]).all():
        bounds, lasts = np.arange(0, len(ends) + 1, width), slice(width - 1, None, width)
    else:
        width, bounds = 0, np.append(0, np.flatnonzero(is_row_end.take(ends)) + 1)
        ends, lasts = ends[: bounds[-1]], bounds[1:] - 1
    starts = np.empty_like(ends)
    starts[:1] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    row_ends, length = ends[lasts], min(int(ends[-1]) + 1, len(data)) if n_rows else 0
    if counts_rows or n_rows == np.count_nonzero(is_break):
        lines = np.arange(first_line, first_line + n_rows + 1)
    else:
        lines = first_line + np.append(0, np.flatnonzero(is_break).searchsorted(row_ends) + 1)
    if has_returns:
        ends[lasts] -= (codes[row_ends - 1] == _CR) & (codes[row_ends] == _LF) & (row_ends > 0)
    return Rows(data, separator, starts, ends, bounds, lines[:-1], length, int(lines[-1]), width)


def inside_quotes(spans: Spans) -> Spans:
    """Return the same cells, less their quotes if that leaves them bare."""
    if b'"' not in spans.data or b'""' in spans.data:
        return spans
    codes = np.frombuffer(spans.data, np.uint8)
    first, last = (codes.take(at, mode="clip") == _QUOTE for at in (spans.starts, spans.ends - 1))
    are_quoted = first & last & (spans.ends - spans.starts > 1)
    inner = Spans(spans.data, spans.starts + are_quoted, spans.ends - are_quoted, spans.decode)
    return inner if inner.are_bare() else spans


def cell_texts(data: bytes, starts: Offsets, ends: Offsets) -> list[str]:
    """Return what the cells say, without their quotes, the spaces around them or our formula guard."""
    if len(starts) > _MANY_CELLS and (ends - starts).mean() < _SHORT_CELL and data and b"\0" not in data:
        cells = Spans(data, starts, ends)
        texts = cells.joined()[:-1].decode().split("\0")
        if cells.are_bare():
            return texts
        texts = list(map(str.strip, texts))
    elif len(starts) > _MANY_CELLS and data.isascii():
        text = data.decode()
        texts = [text[start:end].strip() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    else:
        texts = stripped_texts(data, starts, ends)
    joined = "".join(texts)
    if '"' in joined:
        texts = [_unquoted(text) for text in texts]
    return [without_guard(text) for text in texts] if "'" in joined else texts


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"').strip()
    return text


def _quoted_bytes(data: bytes, codes: NDArray[np.uint8], separator: int) -> NDArray[np.bool]:
    toggles = codes == _QUOTE
    openers = np.flatnonzero(toggles)[::2]
    if not np.isin(codes[openers - 1], [separator, _LF, _CR, _QUOTE]).all():
        toggles = _quotes_around_cells(data, len(codes), separator)
    return np.logical_xor.accumulate(toggles)


def _quotes_around_cells(data: bytes, length: int, separator: int) -> NDArray[np.bool]:
    """Mark the quotes that open and close cells. One in the middle of a cell, as in 5" disk, is text."""
    toggles = np.zeros(length, np.bool)
    position = 0
    while (start := data.find(b'"', position)) >= 0:
        before, position = start - 1, start + 1
        while before >= 0 and data[before] == _SPACE != separator:
            before -= 1
        if before < 0 or data[before] in (separator, _LF, _CR):
            toggles[start] = True
            if not (cell := _QUOTED_CELL.match(data, start)):
                break
            position = cell.end()
            toggles[position - 1] = True
    return toggles
