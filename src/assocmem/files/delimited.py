"""Find the cells of delimited text, as offsets into it.

The csv module makes a Python string of every cell and forgets where it stood. Offsets let NumPy convert
a whole block at once, and let table repair change one cell and keep every other byte.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.files.writing import without_guard
from assocmem.inputs.spelling_cache import words_of

Offsets = NDArray[np.int64]

_LF, _CR, _QUOTE, _SPACE = b'\n\r" '
_QUOTED_CELL = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')
# Longer cells are rare as ids, and would cost a pass over the block for each eight bytes.
_LONGEST_COMPARED = 64
# Copying cells end to end pays from this many cells on, if they are this short on average.
_MANY_CELLS, _SHORT_CELL = 64, 32


@dataclass(frozen=True)
class Rows:
    """Rows of any lengths. Row i has the cells `bounds[i]:bounds[i + 1]`, and starts on `lines[i]`.

    `data` is UTF-8. It may go on past `length`, with a row whose quote is still open.
    """

    data: bytes
    separator: str
    starts: Offsets
    ends: Offsets
    bounds: Offsets
    lines: Offsets
    length: int
    next_line: int

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, row: int) -> list[str]:
        """Return the text of each cell in one row."""
        cells = slice(self.bounds[row], self.bounds[row + 1])
        return cell_texts(self.data, self.starts[cells], self.ends[cells])

    def offset(self, row: int) -> int:
        """Return where a row starts, or where the last one ends."""
        return int(self.starts[self.bounds[row]]) if row < len(self) else self.length

    def are_blank(self) -> NDArray[np.bool]:
        """Return which rows hold nothing but separators, spaces and empty quotes."""
        starts, ends = self.starts[self.bounds[:-1]], self.ends[self.bounds[1:] - 1]
        filler = f'{self.separator}" \t\r\n\xa0'
        blank = re.compile(rb'(?:[ \t%s]|""(?!")|\xc2\xa0)*+' % re.escape(self.separator.encode()))
        is_filler = np.bincount(list(filler.encode()), minlength=256) > 0
        are_blank: NDArray[np.bool] = is_filler[np.frombuffer(self.data, np.uint8)[starts]]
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
    line_ends = row_ends = np.flatnonzero(is_break)
    is_end = is_break | (codes == ord(separator))
    if b'"' in data:
        is_end &= ~_inside_quotes(data, codes, ord(separator))
        row_ends = line_ends[is_end[line_ends]]
    length = int(row_ends[-1]) + 1 if len(row_ends) else 0
    ends = np.flatnonzero(is_end[:length])
    starts = np.zeros_like(ends)
    np.add(ends[:-1], 1, out=starts[1:])
    bounds = np.append(0, _places(row_ends, ends) + 1)
    if has_returns:
        ends[bounds[1:] - 1] -= (codes[row_ends - 1] == _CR) & (codes[row_ends] == _LF) & (row_ends > 0)
    lines = first_line + np.append(0, _places(row_ends, row_ends if counts_rows else line_ends) + 1)
    return Rows(data, separator, starts, ends, bounds, lines[:-1], min(length, len(data)), int(lines[-1]))


def _places(some: Offsets, among: Offsets) -> Offsets:
    """Return where rising offsets stand among others. In a regular table they are evenly spaced."""
    step = len(among) // max(1, len(some))
    if step and np.array_equal(among[step - 1 :: step], some):
        return np.arange(step - 1, len(among), step)
    return np.searchsorted(among, some)


def cell_texts(data: bytes, starts: Offsets, ends: Offsets) -> list[str]:
    """Return what the cells say, without their quotes, the spaces around them or our formula guard."""
    if len(starts) > _MANY_CELLS and (ends - starts).mean() < _SHORT_CELL and b"\0" not in data:
        # Short cells are copied end to end with a NUL after each, and split in one call.
        bounds = np.append(0, np.cumsum(ends - starts + 1))
        sources = np.repeat(starts - bounds[:-1], np.diff(bounds)) + np.arange(bounds[-1])
        codes = np.frombuffer(data, np.uint8).take(sources, mode="clip")
        codes[bounds[1:] - 1] = 0
        texts = list(map(str.strip, codes[:-1].tobytes().decode().split("\0")))
    elif len(starts) > _MANY_CELLS and data.isascii():
        text = data.decode()
        texts = [text[start:end].strip() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    else:
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        texts = [data[start:end].decode().strip() for start, end in spans]
    joined = "".join(texts)
    if '"' in joined:
        texts = [_unquoted(text) for text in texts]
    return [without_guard(text) for text in texts] if "'" in joined else texts


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"').strip()
    return text


def _inside_quotes(data: bytes, codes: NDArray[np.uint8], separator: int) -> NDArray[np.bool]:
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


def are_like_previous(data: bytes, starts: Offsets, ends: Offsets) -> NDArray[np.bool]:
    """Return which cells surely have the same bytes as the cell before. They are compared eight at a time."""
    lengths = ends - starts
    are_like = np.zeros(len(starts), np.bool)
    are_like[1:] = (lengths[1:] == lengths[:-1]) & (lengths[1:] <= _LONGEST_COMPARED)
    n_words = -(-min(int(lengths.max(initial=0)), _LONGEST_COMPARED) // 8)
    for words in words_of(data, starts, lengths, n_words):
        are_like[1:] &= words[1:] == words[:-1]
    return are_like
