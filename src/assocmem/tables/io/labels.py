"""Collect a column of text as codes, for the repair to find groups and their total rows by."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.grid import Labels

# A column of more distinct texts names single rows rather than groups, and would only fill the memory.
MOST_LABELS = 100_000


class LabelCollector:
    """Takes a column's texts in pieces."""

    def __init__(self) -> None:
        self._numbering: defaultdict[str, int] = defaultdict(count().__next__)
        self._codes: list[NDArray[np.int32]] = [np.empty(0, np.int32)]

    @property
    def is_overfull(self) -> bool:
        """Whether there are too many distinct texts to be of use."""
        return len(self._numbering) > MOST_LABELS

    def add(self, texts: Iterable[str]) -> None:
        """Append rows."""
        self._codes.append(np.fromiter(map(self._numbering.__getitem__, texts), np.int32))

    def labels(self, name: str) -> Labels:
        """Return all that was added."""
        return Labels(name, np.concatenate(self._codes), list(map(str, self._numbering)))
