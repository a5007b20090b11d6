"""The names of a set of features."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from assocmem.core.ids import as_name

Feature = str | int


class Vocabulary:
    """Feature names, in column order. Unnamed features go by their column numbers, from 0.

    Names are compared as text, so that the feature 7 of a Python set is the feature "7" of a file.
    `has_column_order` is false where the order is ours, as it is for names gathered from sets.
    """

    def __init__(self, names: Sequence[Feature], *, has_column_order: bool = True) -> None:
        self.names = names
        self.has_column_order = has_column_order

    @classmethod
    def from_names(cls, names: Iterable[Feature], *, has_column_order: bool = True) -> Self:
        """Check users' names."""
        if isinstance(names, str):
            raise TypeError(f"features must be a list of names, got the text {names!r}")
        if isinstance(names, range) and names == range(len(names)):
            return cls(names)
        vocabulary = cls(
            tuple(as_name(name, "feature names") for name in names), has_column_order=has_column_order
        )
        if len(vocabulary._columns) < len(vocabulary):
            repeated = Counter(map(str, vocabulary.names)).most_common(1)[0][0]
            raise ValueError(f'feature "{repeated}" is named more than once')
        return vocabulary

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_named(self) -> bool:
        return not isinstance(self.names, range)

    def column_of(self, name: Feature) -> int | None:
        """Return the column of a feature, or None if there is no such feature."""
        text = str(name)
        if self.is_named:
            return self._columns.get(text)
        is_column = text.isdecimal() and len(text) < 12 and str(int(text)) == text and int(text) < len(self)
        return int(text) if is_column else None

    def extended(self, new_names: Sequence[Feature]) -> "Vocabulary":
        """Return this vocabulary with more names at its end."""
        if not new_names:
            return self
        return Vocabulary((*self.names, *new_names), has_column_order=self.has_column_order)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {str(name): column for column, name in enumerate(self.names)}
