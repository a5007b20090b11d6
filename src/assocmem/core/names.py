"""Ids and feature names: text or whole numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from assocmem.core.bits import Rows, frozen

Id = str | int
# Of dtype int64 when every id fits, and otherwise of Python objects.
IdArray = NDArray[Any]

# Up to this many keys, comparing with each is faster than a table.
_FEW_KEYS = 8

Feature = str | int


def as_name(value: object, what: str) -> Id:
    """Return an id or a feature name as a plain str or int."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    raise TypeError(f"{what} must be text or whole numbers, got {value!r}")


def as_ids(values: Id | Iterable[Id]) -> IdArray:
    """Copy one id, or several, into a read-only array."""
    if isinstance(values, range):
        return frozen(np.arange(values.start, values.stop, values.step, dtype=np.int64))
    if isinstance(values, np.ndarray):
        if values.ndim == 1 and values.dtype.kind == "i":
            return frozen(values.astype(np.int64))
        values = values.tolist()
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not set(map(type, listed)) <= {str, int}:
        listed = [as_name(value, "ids") for value in listed]
    fits = all(map(_is_int64, listed))
    return frozen(np.array(listed, dtype=np.int64 if fits else object))


def first_repeat(ids: IdArray) -> int | None:
    """Return the first row whose id an earlier row has, if there is one."""
    keys = np.sort(ids if ids.dtype == np.int64 else np.fromiter(map(hash, ids), np.int64, len(ids)))
    if np.any(keys[1:] == keys[:-1]):
        seen = set()
        for row, value in enumerate(ids.tolist()):
            if value in seen:
                return row
            seen.add(value)
    return None


def as_bytes(names: Iterable[Id]) -> Iterator[bytes]:
    """Spell ids or names in UTF-8. Lone surrogates, which file names can hold, pass through."""
    return map(str.encode, map(str, names), repeat("utf-8"), repeat("surrogatepass"))


class IdColumn:
    """The ids of a segment's rows, or some ids to look for among them."""

    def __init__(self, ids: IdArray) -> None:
        self._ids = ids
        self.holds_numbers = ids.dtype == np.int64

    def __reduce__(self) -> tuple[Any, ...]:
        return IdColumn, (self.take(slice(None)),)

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """A hash of each id's spelling, the same in every process."""
        return np.fromiter(map(xxh3_64_intdigest, as_bytes(self._ids.tolist())), np.uint64, len(self._ids))

    def take(self, rows: Rows) -> IdArray:
        return self._ids[rows]

    def rows_with(self, wanted: "IdColumn") -> NDArray[np.intp]:
        """Return the rows, in rising order, whose id is among `wanted`."""
        if self.holds_numbers:
            return np.flatnonzero(np.isin(self._ids, wanted._numbers))
        rows = _rows_among(self.keys, wanted.keys)
        return rows[[value in wanted._values for value in self.take(rows)]]

    @cached_property
    def _numbers(self) -> IdArray:
        return self._ids if self.holds_numbers else as_ids(filter(_is_int64, self._ids))

    @cached_property
    def _values(self) -> set[Id]:
        return set(self._ids.tolist())


def _is_int64(value: Id) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


def _rows_among(keys: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Return the rows whose key is wanted. A table of low bits rules out most, which spares sorting them."""
    if len(wanted) <= _FEW_KEYS:
        return np.flatnonzero(np.isin(keys, wanted))
    mask = (16 << len(wanted).bit_length()) - 1
    is_possible = np.zeros(mask + 1, np.bool)
    is_possible[wanted.view(np.int64) & mask] = True
    rows = np.flatnonzero(is_possible[keys.view(np.int64) & mask])
    candidates, rising = keys[rows], np.sort(wanted)
    return rows[np.equal(rising.take(rising.searchsorted(candidates), mode="clip"), candidates).nonzero()]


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
