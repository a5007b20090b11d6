"""Cells as places in UTF-8 text, so that a whole column is converted with no Python string for each cell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import starts_of
from assocmem.core.names import PackedIds

Offsets = NDArray[np.int64]

# Longer cells are rare as ids, and each eight bytes cost a pass over the block.
_LONGEST_ID = 64
_BYTE_MASKS = np.array([2 ** (8 * n_bytes) - 1 for n_bytes in range(9)], np.uint64)
# The bytes that no reader takes off the end of a cell. Those beyond ASCII may belong to a space.
_IS_KEPT = np.array([ord(" ") < code < 128 and code not in b"\"'" for code in range(256)])


def stripped_texts(data: bytes, starts: Offsets, ends: Offsets) -> list[str]:
    """Return each cell without the spaces around it."""
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    return [data[start:end].decode(errors="surrogatepass").strip() for start, end in spans]


@dataclass(frozen=True)
class Spans:
    """Cell i is `data[starts[i]:ends[i]]`. `decode` makes text of cells, by trimming or unquoting them."""

    data: bytes
    starts: Offsets
    ends: Offsets
    decode: Callable[[bytes, Offsets, Offsets], list[str]] = stripped_texts

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: NDArray[np.integer]) -> "Spans":
        return Spans(self.data, self.starts[rows], self.ends[rows], self.decode)

    def texts(self) -> list[str]:
        return self.decode(self.data, self.starts, self.ends)

    def are_bare(self) -> bool:
        """Say whether the cells surely are their own text, with no NUL and nothing for `decode` to do."""
        if not self.data or b"\0" in self.data:
            return False
        codes = np.frombuffer(self.data, np.uint8)
        first, last = (_IS_KEPT.take(codes.take(at, mode="clip")) for at in (self.starts, self.ends - 1))
        return bool((first & last | (self.starts == self.ends)).all())

    def joined(self) -> bytes:
        """Return the cells end to end, with a NUL after each."""
        lengths = self.ends - self.starts + 1
        bounds = starts_of(lengths)
        sources = np.repeat(self.starts - bounds[:-1], lengths)
        sources += np.arange(len(sources))
        codes = np.frombuffer(self.data, np.uint8).take(sources, mode="clip")
        codes[bounds[1:] - 1] = 0
        return codes.tobytes()

    def words(self, lengths: Offsets, most_bytes: int) -> list[NDArray[np.uint64]]:
        """Return the first eight bytes of each cell, the next eight, and so on, with zeros past its end."""
        n_bytes = min(int(lengths.max(initial=1)), most_bytes)
        padded = self.data + bytes(n_bytes + 8)
        octets = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)
        return [
            octets[at:][self.starts] & _BYTE_MASKS.take(lengths - at, mode="clip")
            for at in range(0, n_bytes, 8)
        ]

    def are_like_previous(self) -> NDArray[np.bool]:
        """Return which cells surely have the same bytes as the cell before."""
        lengths = self.ends - self.starts
        are_like = np.zeros(len(self), np.bool)
        are_like[1:] = (lengths[1:] == lengths[:-1]) & (lengths[1:] <= _LONGEST_ID)
        for words in self.words(lengths, _LONGEST_ID):
            are_like[1:] &= words[1:] == words[:-1]
        return are_like

    def packed(self) -> PackedIds | None:
        """Return the cells as ids, or None unless all are short and bare."""
        lengths = self.ends - self.starts
        if lengths.max(initial=0) > _LONGEST_ID or not self.are_bare():
            return None
        words = np.stack(self.words(lengths, _LONGEST_ID), axis=1)
        return PackedIds(words.view(f"S{8 * words.shape[1]}").ravel())
