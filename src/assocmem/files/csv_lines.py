"""Turn columns into lines of delimited text, with no Python work for each cell.

Cells are laid out in a table of bytes, each column as wide as its longest cell. Deleting the padding then
leaves the lines.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.names import PackedIds

Bytes = NDArray[np.uint8]

# UTF-8 never has this byte. It has every bit set, so an OR turns any byte into it.
_PADDING = 0xFF
# A table of this size stays in the processor's cache, and bounds the padding that one long cell can cause.
_TABLE_BYTES = 2**20
# More parts at once would leave each with too few rows, where a single long cell made the table wide.
_MAX_PARTS = 64
# Cells that many rows share are padded once, unless a few long ones would make them this many times as large.
_MAX_PADDING_RATIO = 4
# Numbers are spelled this many digits at a time, by looking them up.
_GROUP_DIGITS = 4
_GROUP = 10**_GROUP_DIGITS


@dataclass(frozen=True)
class TextColumn:
    """Cell i is `lengths[i]` bytes of UTF-8 from `starts[i]`. `data` has room for the longest at its end."""

    data: bytes
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> Self:
        data = "\0".join(texts).encode() + b"\0"
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
        if len(ends) != len(texts):  # a text holds a NUL of its own
            ends = np.cumsum([len(text.encode()) + 1 for text in texts], dtype=np.int64) - 1
        lengths = np.diff(ends, prepend=-1) - 1
        return cls(data + bytes(int(lengths.max(initial=0))), ends - lengths, lengths)

    @classmethod
    def from_rows(cls, codes: Bytes) -> Self:
        """Take a cell from each row of a table of bytes."""
        return cls(
            codes.tobytes(), np.arange(len(codes)) * codes.shape[1], np.full(len(codes), codes.shape[1])
        )

    @classmethod
    def from_packed(cls, ids: PackedIds) -> Self:
        width = ids.spellings.itemsize
        return cls(ids.spellings.tobytes(), np.arange(len(ids)) * width, np.strings.str_len(ids.spellings))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | NDArray[np.integer[Any]]) -> "TextColumn":
        return TextColumn(self.data, self.starts[rows], self.lengths[rows])

    def gather(self, codes: NDArray[np.integer[Any]]) -> "TextColumn | SharedColumn":
        """Return a column whose row i has the cell `codes[i]`."""
        return self[codes] if self._table is None else SharedColumn(self._table, codes)

    @cached_property
    def _table(self) -> NDArray[np.void] | None:
        if not len(self) or len(self) * (width := self.width()) > _MAX_PADDING_RATIO * len(self.data):
            return None
        return self.padded(width).view(f"V{width}")

    def rows_with(self, *, first: bytes, anywhere: bytes) -> NDArray[np.intp]:
        """Return the cells that start with one of the bytes `first`, or hold one of `anywhere`."""
        codes = np.frombuffer(self.data, np.uint8)
        is_found = (np.bincount(list(first), minlength=256) > 0).take(codes.take(self.starts))
        for code in anywhere:
            if code in self.data:
                is_found[self.starts.searchsorted(np.flatnonzero(codes == code), "right") - 1] = True
        return np.flatnonzero(is_found)

    def width(self) -> int:
        return max(1, int(self.lengths.max()))

    def padded(self, width: int) -> Bytes:
        masks = _windows(bytes(width) + bytes([_PADDING]) * width, width)[width - self.lengths]
        return _windows(self.data, width)[self.starts].view(np.uint8) | masks.view(np.uint8)


@dataclass(frozen=True)
class SharedColumn:
    """Row i has the cell `table[codes[i]]`, which is padded already."""

    table: NDArray[np.void]
    codes: NDArray[np.integer[Any]]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "SharedColumn":
        return SharedColumn(self.table, self.codes[rows])

    def width(self) -> int:
        return self.table.itemsize

    def padded(self, width: int) -> Bytes:
        return self.table.take(self.codes).view(np.uint8)


@dataclass(frozen=True)
class NumberColumn:
    """Whole numbers, none of them negative."""

    values: NDArray[np.integer[Any]]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "NumberColumn":
        return NumberColumn(self.values[rows])

    def width(self) -> int:
        n_digits = len(str(self.values.max()))
        return n_digits if n_digits <= 2 else _GROUP_DIGITS * -(-n_digits // _GROUP_DIGITS)

    def padded(self, width: int) -> Bytes:
        if width <= _GROUP_DIGITS:
            spellings = _digit_groups()[0][: 10**width].view(f"u{width}").reshape(10**width, -1)[:, -1]
            return spellings.take(self.values.astype(np.intp, copy=False)).view(np.uint8)
        groups, rest = np.empty((len(self), width // _GROUP_DIGITS), np.uint32), self.values.astype(np.uint64)
        for place in range(groups.shape[1]):
            higher = rest // _GROUP
            lowest = (rest - higher * _GROUP).view(np.int64)
            groups[:, -1 - place] = _digit_groups()[min(place, 1)].take(lowest + _GROUP * (higher > 0))
            rest = higher
        return groups.view(np.uint8).ravel()


SpelledColumn = TextColumn | SharedColumn | NumberColumn


def lines_of(columns: Sequence[SpelledColumn], separator: str) -> Iterator[str]:
    """Yield the rows of equally long columns, many lines at a time."""
    n_rows = len(columns[0])
    if not n_rows:
        return
    widths = [column.width() for column in columns]
    line_bytes = sum(widths) + len(columns)
    if n_rows > 1 and n_rows * line_bytes > _TABLE_BYTES:
        # A part without the longest cells is narrower, so each is measured again.
        size = max(_TABLE_BYTES // line_bytes, n_rows // _MAX_PARTS, 1)
        for start in range(0, n_rows, size):
            yield from lines_of([column[start : start + size] for column in columns], separator)
        return
    table, offset = bytearray(separator.encode()) * (n_rows * line_bytes), 0
    for column, width in zip(columns, widths, strict=True):
        cells = np.ndarray(n_rows, f"V{width}", table, offset, (line_bytes,))
        cells[:] = column.padded(width).view(cells.dtype)
        offset += width + 1
    np.frombuffer(table, np.uint8)[line_bytes - 1 :: line_bytes] = ord("\n")
    yield table.translate(None, bytes([_PADDING])).decode()


def _windows(data: bytes, width: int) -> NDArray[np.void]:
    """Return, for each offset, the `width` bytes from there on as one item."""
    return np.ndarray(len(data) - width + 1, f"V{width}", data, strides=(1,))


@cache
def _digit_groups() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the spellings of a number's last group of digits, and of its other groups.

    Entry n is for the group n where only zeros precede it, and entry `_GROUP + n` for where others do.
    """
    numbers, powers = np.arange(_GROUP)[:, np.newaxis], 10 ** np.arange(_GROUP_DIGITS)[::-1]
    digits = (numbers // powers % 10 + ord("0")).astype(np.uint8)
    others = np.concatenate([np.where(numbers < powers, np.uint8(_PADDING), digits), digits])
    last = others.copy()
    last[0, -1] = ord("0")
    return last.view(np.uint32).ravel(), others.view(np.uint32).ravel()
