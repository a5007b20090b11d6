"""A vocabulary less a few names. It shares the original's dictionary, which would be slow to build anew."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from assocmem.core.names import Feature, Vocabulary


class ThinnedVocabulary(Vocabulary):
    """The names of `original`, without those in the rising columns `dropped`."""

    def __init__(self, original: Vocabulary, dropped: list[int]) -> None:
        super().__init__((), has_column_order=original.has_column_order)
        self._length = len(original) - len(dropped)
        self._dropped = np.array(dropped)
        if isinstance(original, ThinnedVocabulary):
            earlier = original._dropped
            # The gap before the earlier column `earlier[i]` ends at the present column `earlier[i] - i`.
            self._dropped += (earlier - np.arange(len(earlier))).searchsorted(self._dropped, "right")
            self._dropped = np.insert(earlier, earlier.searchsorted(self._dropped), self._dropped)
            original = original._original
        self._original: Vocabulary = original

    @cached_property
    def names(self) -> Sequence[Feature]:
        is_kept = np.ones(len(self._original), np.bool)
        is_kept[self._dropped] = False
        return tuple(compress(self._original.names, is_kept.tobytes()))

    def column_of(self, name: Feature) -> int | None:
        column, dropped = self._original.column_of(name), self._dropped.data
        if column is None:
            return None
        n_before = bisect_left(dropped, column)
        return None if n_before < len(dropped) and dropped[n_before] == column else column - n_before
