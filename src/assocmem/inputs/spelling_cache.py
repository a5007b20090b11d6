"""Look up names by their bytes, a block at a time, so that Python sees only those that are new."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Offsets = NDArray[np.int64]

# Longer names are rare, and each eight bytes cost a pass over the block.
_MOST_WORDS = 5
# Room for tens of thousands of names with few collisions. Pages that are never touched cost nothing.
_SLOT_BITS = 18
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BYTE_MASKS = np.array([2 ** (8 * n_bytes) - 1 for n_bytes in range(9)], np.uint64)


def words_of(data: bytes, starts: Offsets, lengths: Offsets, n_words: int) -> list[NDArray[np.uint64]]:
    """Return the first `n_words` times eight bytes of each span, with zeros past its end."""
    padded = data + bytes(8 * n_words + 8)
    octets = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)
    offsets = range(0, 8 * n_words, 8)
    return [octets[at:][starts] & _BYTE_MASKS.take(lengths - at, mode="clip") for at in offsets]


class SpellingCache:
    """Remembers a number for each short spelling. Each has one slot, which another may take from it."""

    def __init__(self) -> None:
        self._words = np.zeros((_MOST_WORDS, 1 << _SLOT_BITS), np.uint64)
        self._lengths = np.zeros(1 << _SLOT_BITS, np.uint8)
        self._numbers = np.zeros(1 << _SLOT_BITS, np.int32)

    def numbers(
        self,
        data: bytes,
        starts: Offsets,
        ends: Offsets,
        look_up: Callable[[Offsets, Offsets], NDArray[np.int32]],
    ) -> NDArray[np.int32]:
        """Return the number of each span. `look_up` gets the starts and ends of the unknown, in order."""
        lengths = ends - starts
        n_words = min(-(-int(lengths.max(initial=1)) // 8), _MOST_WORDS)
        words = words_of(data, starts, lengths, max(1, n_words))
        # From the last word to the first, so that words of zeros at the end change nothing.
        hashes = np.zeros(len(starts), np.uint64)
        for word in reversed(words):
            hashes = (hashes ^ word) * _MULTIPLIER
        slots = (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
        # A slot holds its length plus one, so that an empty slot matches nothing.
        is_known = self._lengths.take(slots) == lengths + 1
        for stored, word in zip(self._words, words, strict=False):
            is_known &= stored.take(slots) == word
        numbers = self._numbers.take(slots)
        new = np.flatnonzero(~is_known)
        numbers[new] = look_up(starts[new], ends[new])
        new = new[lengths[new] <= 8 * _MOST_WORDS]
        # One span for each slot, or the parts of two could be mixed.
        taken, firsts = np.unique(slots[new], return_index=True)
        new = new[firsts]
        self._lengths[taken], self._numbers[taken] = lengths[new] + 1, numbers[new]
        for stored, word in zip(self._words, words, strict=False):
            stored[taken] = word[new]
        return numbers
