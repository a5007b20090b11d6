"""Users' ids: text or whole numbers. The text "7" and the number 7 are different ids."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Rows, frozen

Id = str | int
# Of dtype int64 when every id fits, and otherwise of Python objects.
IdArray = NDArray[Any]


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
    keys = np.sort(_keys(ids))
    if np.any(keys[1:] == keys[:-1]):
        seen = set()
        for row, value in enumerate(ids.tolist()):
            if value in seen:
                return row
            seen.add(value)
    return None


class IdColumn:
    """The ids of a segment's rows."""

    def __init__(self, ids: IdArray) -> None:
        self._ids = ids

    def __reduce__(self) -> tuple[Any, ...]:
        # The hashes of text differ from one process to the next, so they must not travel.
        return IdColumn, (self._ids,)

    def take(self, rows: Rows) -> IdArray:
        return self._ids[rows]

    def rows_with(self, wanted: IdArray) -> NDArray[np.intp]:
        """Return the rows, in rising order, whose id is among `wanted`."""
        if self._ids.dtype == np.int64:
            numbers = wanted if wanted.dtype == np.int64 else as_ids(filter(_is_int64, wanted))
            return np.flatnonzero(np.isin(self._ids, numbers))
        rows = np.flatnonzero(np.isin(self._hashes, _keys(wanted.astype(object))))
        exact = set(wanted.tolist())
        return rows[[value in exact for value in self._ids[rows]]]

    @cached_property
    def _hashes(self) -> NDArray[np.int64]:
        return _keys(self._ids)


def _is_int64(value: Id) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


def _keys(ids: IdArray) -> NDArray[np.int64]:
    """Return numbers that are equal for equal ids, and are quick to compare."""
    return ids if ids.dtype == np.int64 else np.fromiter(map(hash, ids), np.int64, len(ids))
