"""Look up names by their bytes, a block at a time, so that Python sees only those that are new."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import hash_words
from assocmem.inputs.spans import Spans

# Longer names are rare, and each eight bytes cost a pass over the block.
_MOST_WORDS = 5
# Room for tens of thousands of names with few collisions. Pages that are never touched cost nothing.
_SLOT_BITS = 18


class SpellingCache:
    """Remembers a number for each short spelling. Each has one slot, which another may take from it."""

    def __init__(self) -> None:
        self._words = np.zeros((_MOST_WORDS, 1 << _SLOT_BITS), np.uint64)
        self._lengths = np.zeros(1 << _SLOT_BITS, np.uint8)
        self._numbers = np.zeros(1 << _SLOT_BITS, np.int32)

    def numbers(self, spans: Spans, look_up: Callable[[list[str]], NDArray[np.int32]]) -> NDArray[np.int32]:
        """Return the number of each cell. `look_up` gets the text of those that are not known, in order."""
        lengths = spans.ends - spans.starts
        words = spans.words(lengths, 8 * _MOST_WORDS)
        slots = (hash_words(words) >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
        # A slot holds its length plus one, so that an empty slot matches nothing.
        is_known = self._lengths.take(slots) == lengths + 1
        for stored, word in zip(self._words, words, strict=False):
            is_known &= stored.take(slots) == word
        numbers = self._numbers.take(slots)
        new = np.flatnonzero(~is_known)
        numbers[new] = look_up(spans.take(new).texts())
        new = new[lengths[new] <= 8 * _MOST_WORDS]
        # One span for each slot, or the parts of two could be mixed.
        self._numbers[slots[new]] = new
        new = new[self._numbers[slots[new]] == new]
        taken = slots[new]
        self._lengths[taken], self._numbers[taken] = lengths[new] + 1, numbers[new]
        for stored, word in zip(self._words, words, strict=False):
            stored[taken] = word[new]
        return numbers
