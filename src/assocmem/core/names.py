"""Ids and feature names: text or whole numbers."""

import re
import threading
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import count, repeat
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from assocmem.core.bits import Rows, frozen, hash_words

Id = str | int
# Of dtype int64 when every id fits, and otherwise of Python objects.
IdArray = NDArray[Any]

Feature = str | int
ReadNames = Callable[[Sequence[Feature]], NDArray[np.int64]]
Value = TypeVar("Value")

_COLUMN_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")
# R turns the spaces in a column's name into points.
_WORD_JOINT = re.compile(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|(?<=[^\W\d])\.(?=[^\W\d])")
_EXTENDING = threading.Lock()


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


class PackedIds:
    """A file's ids as NumPy's bytes, of a multiple of eight each. They are UTF-8, and hold no NUL.

    Making, checking and freeing a Python string for each takes longer than recalling its cue does.
    """

    def __init__(self, spellings: NDArray[np.bytes_]) -> None:
        self.spellings = spellings

    def __len__(self) -> int:
        return len(self.spellings)

    def __getitem__(self, rows: Rows) -> "PackedIds":
        return PackedIds(np.ascontiguousarray(self.spellings[rows]))

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def __contains__(self, name: str) -> bool:
        wanted = np.array(name.encode(), self.spellings.dtype)
        words = wanted.reshape(1).view(np.uint64)
        rows = np.flatnonzero(self._words[:, 0] == words[0])
        return name.encode() in self.spellings[rows].tolist()

    def tolist(self) -> list[str]:
        # UTF-8 has no byte 255, so one after each id stands in for a NUL while the padding is deleted.
        rows = np.full((len(self), self.spellings.itemsize + 1), 255, np.uint8)
        rows[:, :-1].view(self.spellings.dtype)[:, 0] = self.spellings
        return rows.tobytes().translate(bytes([*range(255), 0]), b"\0").decode().split("\0")[:-1]

    @cached_property
    def unpacked(self) -> IdArray:
        return frozen(np.fromiter(self.tolist(), object, len(self)))

    def hashes(self) -> NDArray[np.uint64]:
        return hash_words(list(self._words.T))

    @property
    def _words(self) -> NDArray[np.uint64]:
        return self.spellings.view(np.uint64).reshape(len(self), self.spellings.itemsize // 8)


def unpacked(ids: IdArray | PackedIds) -> IdArray:
    return ids.unpacked if isinstance(ids, PackedIds) else ids


def first_repeat(ids: IdArray | PackedIds) -> int | None:
    """Return the first row whose id an earlier row has, if there is one. 7 and "7" are one id."""
    if isinstance(ids, PackedIds):
        keys: NDArray[np.integer] = np.sort(ids.hashes())
    else:
        keys = np.sort(ids if ids.dtype == np.int64 else id_hashes(ids))
    if np.any(keys[1:] == keys[:-1]):
        seen = set()
        for row, text in enumerate(map(str, ids.tolist())):
            if text in seen:
                return row
            seen.add(text)
    return None


def id_hashes(ids: IdArray) -> NDArray[np.int64]:
    """Return a quick hash of each id's spelling, which holds only within this process."""
    return np.fromiter(map(hash, as_texts(ids.tolist())), np.int64, len(ids))


def factorize(values: Sequence[Value]) -> tuple[NDArray[np.int64], list[Value]]:
    """Return a code for each value, and the distinct values that they stand for, in order of first use."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == len(values):
        return np.arange(len(values)), distinct
    codes = dict(zip(distinct, count()))
    return np.fromiter(map(codes.__getitem__, values), np.int64, len(values)), distinct


def as_bytes(names: Iterable[Id]) -> Iterator[bytes]:
    """Spell ids or names in UTF-8. Lone surrogates, which file names can hold, pass through."""
    return map(str.encode, as_texts(names), repeat("utf-8"), repeat("surrogatepass"))


def as_texts(names: Iterable[Id]) -> Iterator[str]:
    """Spell ids or names. For plain text and numbers, `format` does as `str` does in half the time."""
    return map(format, names)


class IdColumn:
    """The ids of a segment's rows, or some ids to look for among them, with their hashes."""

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


def _is_int64(value: Id) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


class _Derived:
    """What has been worked out from the first names of a list, for all the vocabularies that share it.

    Doing a step twice changes nothing, so threads need no lock.
    """

    def __init__(self) -> None:
        self.n_folded = 0
        self.folded_columns: dict[str, int] = {}
        self.namesakes: dict[str, set[int]] = {}
        """All the columns of a folded name that has several."""
        self.numbers: dict[ReadNames, NDArray[np.int64]] = {}


class Vocabulary:
    """Feature names, in column order. Unnamed features go by their column numbers, from 0.

    Names are compared as text, so that the feature 7 of a Python set is the feature "7" of a file.

    Attributes
    ----------
    is_named : bool
    has_column_order : bool
        False where the order is ours, as it is for names gathered from sets.
    is_headed : bool
        The features are unnamed, but stood under the headings 0, 1, ..., which may be meant as names.
    fingerprint_type : str or None
        What made the bits, as the `#type` line of an FPS file says.
    """

    def __init__(
        self,
        names: Sequence[Feature],
        *,
        has_column_order: bool = True,
        is_headed: bool = False,
        fingerprint_type: str | None = None,
    ) -> None:
        self._names: Sequence[Feature] = names if isinstance(names, range) else tuple(names)
        self._length, self._derived = len(names), _Derived()
        self.is_named = not isinstance(names, range)
        self.has_column_order, self.is_headed = has_column_order, is_headed
        self.fingerprint_type = fingerprint_type

    @classmethod
    def from_names(cls, names: Iterable[Feature], *, has_column_order: bool = True) -> Self:
        """Check users' names."""
        if isinstance(names, str):
            raise TypeError(f"features must be a list of names, got the text {names!r}")
        if isinstance(names, range) and names == range(len(names)):
            return cls(names)
        listed = tuple(names)
        if not set(map(type, listed)) <= {str, int}:
            listed = tuple(as_name(name, "feature names") for name in listed)
        vocabulary = cls(listed, has_column_order=has_column_order)
        if len(vocabulary._columns) < len(vocabulary):
            repeated = Counter(map(str, vocabulary.names)).most_common(1)[0][0]
            raise ValueError(f'feature "{repeated}" is named more than once')
        return vocabulary

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Vocabulary, **self._settings), (self.names,)

    def __len__(self) -> int:
        return self._length

    @cached_property
    def names(self) -> Sequence[Feature]:
        """A tuple, or a range if the features are unnamed."""
        return tuple(self._names[: self._length]) if self.is_named else self._names

    def column_of(self, name: Feature) -> int | None:
        """Return the column of a feature, or None if there is no such feature."""
        text = str(name)
        if self.is_named:
            column = self._columns.get(text)
        else:
            column = int(text) if _COLUMN_NUMBER.fullmatch(text) else None
        return column if column is not None and column < self._length else None

    def columns_of(self, names: Collection[str]) -> NDArray[np.int32]:
        """Return the column of each of many features of a named vocabulary, or -1 where there is none."""
        columns = np.fromiter(map(self._columns.get, names, repeat(-1)), np.int32, len(names))
        columns[columns >= self._length] = -1
        return columns

    def column_like(self, name: Feature) -> int | None:
        """Return the feature that a cue means: that of this name, or else the only one spelled alike."""
        column = self.column_of(name)
        if column is not None or not self.is_named:
            return column
        alike = self.columns_spelled_like(name)
        return alike[0] if len(alike) == 1 else None

    def columns_spelled_like(self, name: Feature) -> list[int]:
        """Return the columns of the names that are the same as this one once they are `folded`."""
        derived, key = self._derived, folded(name)
        if (n_folded := derived.n_folded) < self._length:
            for column, text in enumerate(map(folded, self._names[n_folded : self._length]), n_folded):
                if (first := derived.folded_columns.setdefault(text, column)) != column:
                    derived.namesakes.setdefault(text, {first}).add(column)
            derived.n_folded = self._length
        found = tuple(derived.namesakes.get(key) or [derived.folded_columns.get(key, self._length)])
        return [column for column in found if column < self._length]

    def numbers_from(self, read: ReadNames) -> NDArray[np.int64]:
        """Return the number that `read` makes of each name. An extension reads only its new names."""
        numbers = self._derived.numbers.get(read, np.empty(0, np.int64))
        if len(numbers) < self._length:
            more = read(self._names[len(numbers) : self._length])
            numbers = self._derived.numbers[read] = frozen(np.concatenate([numbers, more]))
        return numbers[: self._length]

    def knows(self, name: Feature) -> bool:
        """Say whether a cue's name stands for one of these features."""
        return self.column_like(name) is not None

    def has_name_with(self, mark: str) -> bool:
        """Say whether any name holds this text, at which a list of names then cannot simply be split."""
        return mark in self._all_names

    def extended(self, new_names: Sequence[Feature]) -> "Vocabulary":
        """Return this vocabulary with more names at its end.

        The first extension appends to a list and a dictionary that both then share, each seeing only its
        own length. So a run of extensions takes linear time.
        """
        if not new_names:
            return self
        longer = Vocabulary((), **self._settings)
        with _EXTENDING:
            if isinstance(self._names, list) and len(self._names) == self._length:
                names, columns, longer._derived = self._names, self._columns, self._derived
            else:
                names = list(self.names)
                columns = _numbered(names)
            # A name that was dropped and comes back must keep its column in the shorter vocabularies.
            deque(map(columns.setdefault, as_texts(new_names), count(self._length)), maxlen=0)
            names.extend(new_names)
            longer._names, longer._length, longer._columns = names, len(names), columns
        return longer

    @property
    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("has_column_order", "is_headed", "fingerprint_type")}

    @cached_property
    def _columns(self) -> dict[str, int]:
        return _numbered(self.names)

    @cached_property
    def _all_names(self) -> str:
        return "\0".join(map(str, self.names)) if self.is_named else ""


def _numbered(names: Iterable[Feature]) -> dict[str, int]:
    return dict(zip(as_texts(names), count()))


def folded(name: Feature) -> str:
    """Return a name without what people vary: letter case, Unicode form, and how its words are joined.

    >>> folded(" Sore_throat"), folded("X-ray"), folded("CD4-")
    ('sore throat', 'x ray', 'cd4-')
    """
    text = unicodedata.normalize("NFKC", str(name)).casefold().strip()
    return text if text.isalnum() else _WORD_JOINT.sub(" ", text)
