"""A vocabulary less a few names. It shares the original's dictionary, which would be slow to build anew."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from assocmem.core.names import Feature, ReadNames, Vocabulary

# Dropped names stay in the original. An extension is built anew once they are this share of the others.
_MOST_DROPPED = 1 / 8


class ThinnedVocabulary(Vocabulary):
    """The names of `original`, without those in the rising columns `dropped`."""

    def __init__(self, original: Vocabulary, dropped: list[int]) -> None:
        super().__init__((), has_column_order=original.has_column_order)
        self._length = len(original) - len(dropped)
        self._dropped = np.array(dropped, np.int64)
        self._returned: dict[str, int] = {}
        """The latest column in the original of each name that was dropped and added again."""
        if isinstance(original, ThinnedVocabulary):
            earlier = original._dropped
            # The gap before the earlier column `earlier[i]` ends at the present column `earlier[i] - i`.
            self._dropped += (earlier - np.arange(len(earlier))).searchsorted(self._dropped, "right")
            self._dropped = np.insert(earlier, earlier.searchsorted(self._dropped), self._dropped)
            self._returned, original = original._returned, original._original
        self._original: Vocabulary = original

    @cached_property
    def names(self) -> Sequence[Feature]:
        is_kept = np.ones(len(self._original), np.bool)
        is_kept[self._dropped] = False
        return tuple(compress(self._original.names, is_kept.tobytes()))

    def column_of(self, name: Feature) -> int | None:
        return self._kept(self._returned.get(str(name), self._original.column_of(name)))

    def columns_of(self, names: Collection[str]) -> NDArray[np.int32]:
        columns = self._original.columns_of(names)
        if self._returned:
            columns = np.fromiter(map(self._returned.get, names, columns.tolist()), np.int32, len(names))
        n_before = self._dropped.searchsorted(columns)
        is_dropped = self._dropped.take(n_before, mode="clip") == columns
        return np.where(is_dropped, -1, columns - n_before).astype(np.int32)

    def columns_spelled_like(self, name: Feature) -> list[int]:
        columns = map(self._kept, self._original.columns_spelled_like(name))
        return [column for column in columns if column is not None]

    def numbers_from(self, read: ReadNames) -> NDArray[np.int64]:
        return np.delete(self._original.numbers_from(read), self._dropped)

    def extended(self, new_names: Sequence[Feature]) -> Vocabulary:
        if not new_names or len(self._dropped) > _MOST_DROPPED * len(self):
            return super().extended(new_names)
        original, longer = self._original, ThinnedVocabulary(self, [])
        longer._original, longer._length = original.extended(new_names), len(self) + len(new_names)
        numbered = zip(map(str, new_names), count(len(original)))
        returned = {name: column for name, column in numbered if original.column_of(name) is not None}
        longer._returned = self._returned | returned
        return longer

    def _kept(self, column: int | None) -> int | None:
        """Return what a column of the original has become."""
        if column is None:
            return None
        dropped = self._dropped.data
        n_before = bisect_left(dropped, column)
        return None if n_before < len(dropped) and dropped[n_before] == column else column - n_before
