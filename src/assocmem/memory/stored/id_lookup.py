"""Find the rows of ids. Ids are compared by their spelling, so the number 7 and the text "7" are one id."""

import re
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from assocmem.core.names import Id, IdArray, IdColumn

# Every int64, and no number so long that reading it would take time.
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,18}")
# Sorting a column costs about as much as this many scans of it, so a single change never pays for a sort.
_SCANS_BEFORE_SORTING = 64
# A table this sparse lets through about one key in 16 that is not wanted.
_SLOTS_PER_KEY = 16


def spelled_number(id: Id) -> int | None:
    """Return the int64 that an id is or spells, if any. "007" spells none."""
    if isinstance(id, str):
        if not _WHOLE_NUMBER.fullmatch(id):
            return None
        id = int(id)
    return id if -(2**63) <= id < 2**63 else None


class WantedId:
    """One id to look for, in each form in which a column may hold it."""

    __slots__ = ("key", "number", "text")

    def __init__(self, id: Id) -> None:
        self.text, self.number = str(id), spelled_number(id)
        self.key = np.uint64(xxh3_64_intdigest(self.text.encode("utf-8", "surrogatepass")))


class WantedIds:
    """Many ids to look for, in each form in which a column may hold them."""

    def __init__(self, column: IdColumn) -> None:
        self.column = column

    @cached_property
    def numbers(self) -> NDArray[np.int64]:
        ids = self.column.take(slice(None))
        if self.column.holds_numbers:
            return ids
        return np.array([number for id in ids if (number := spelled_number(id)) is not None], np.int64)

    @cached_property
    def texts(self) -> set[str]:
        return set(map(str, self.column.take(slice(None)).tolist()))


class IdLookup:
    """Searches one column of ids: by scanning it at first, and by bisection once it is asked often."""

    def __init__(self, column: IdColumn) -> None:
        self._column, self._n_scans = column, 0
        self._keys: IdArray = column.take(slice(None)) if column.holds_numbers else column.keys

    def rows_of(self, wanted: WantedId) -> list[int]:
        """Return the rows of an id, of which all but one have been removed."""
        if self._column.holds_numbers:
            return [] if wanted.number is None else self._rows_of_key(wanted.number)
        rows = self._rows_of_key(wanted.key)
        return [row for row in rows if str(self._column.take(slice(row, row + 1))[0]) == wanted.text]

    def rows_with(self, wanted: WantedIds) -> NDArray[np.intp]:
        """Return the rows, in rising order, whose id is among `wanted`."""
        if self._column.holds_numbers:
            return np.flatnonzero(np.isin(self._keys, wanted.numbers))
        rows = _rows_among(self._keys, wanted.column.keys)
        return rows[[str(id) in wanted.texts for id in self._column.take(rows)]]

    def _rows_of_key(self, key: int | np.uint64) -> list[int]:
        if self._n_scans < _SCANS_BEFORE_SORTING:
            self._n_scans += 1
            return (self._keys == key).nonzero()[0].tolist()  # type: ignore[no-any-return]
        keys, order = self._sorted
        rows, place = [], int(keys.searchsorted(key))
        while place < len(keys) and keys[place] == key:
            rows.append(place if order is None else order.item(place))
            place += 1
        return rows

    @cached_property
    def _sorted(self) -> tuple[NDArray[Any], NDArray[np.int32] | None]:
        """The keys in rising order, and their rows unless those are in order already."""
        if np.all(self._keys[:-1] <= self._keys[1:]):
            return self._keys, None
        order = np.argsort(self._keys).astype(np.int32)
        return self._keys[order], order


def _rows_among(keys: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Return the rows whose key is wanted. A table of low bits rules out most, which spares sorting them."""
    mask = (_SLOTS_PER_KEY << len(wanted).bit_length()) - 1
    is_possible = np.zeros(mask + 1, np.bool)
    is_possible[wanted.view(np.int64) & mask] = True
    rows = np.flatnonzero(is_possible[keys.view(np.int64) & mask])
    candidates, rising = keys[rows], np.sort(wanted)
    return rows[np.equal(rising.take(rising.searchsorted(candidates), mode="clip"), candidates).nonzero()]
