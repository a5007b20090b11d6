"""Every form in which users bring patterns or cues, turned into `Patterns`."""

import os
from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias

import numpy as np

from assocmem.core.arrays import bits_from_array, is_sparse
from assocmem.core.features import Feature
from assocmem.core.ids import Id
from assocmem.core.patterns import Patterns

# Patterns, a bool or 0/1 array, a SciPy sparse array, a pandas or Polars frame, {id: feature names}, or a
# list of sets of feature names. A set, a flat list or a one-dimensional array is one pattern.
PatternsLike: TypeAlias = Any


def as_patterns(
    data: PatternsLike, *, ids: Iterable[Id] | None = None, features: Iterable[Feature] | None = None
) -> Patterns:
    """Return `data` as Patterns. `ids` and `features` name its rows and columns."""
    if isinstance(data, Patterns) and ids is None and features is None:
        return data
    if isinstance(data, np.ndarray) and data.dtype.kind not in "OU":
        return Patterns(bits_from_array(data), ids=ids, features=features)
    patterns = _convert(data, features)
    if ids is None and features is None:
        return patterns
    if features is not None and patterns.vocabulary.is_named:
        features = _same_names(features, patterns)
    return Patterns(
        patterns.bits,
        ids=patterns.ids if ids is None and patterns.has_ids else ids,
        features=patterns.vocabulary if features is None else features,
        frequencies=patterns.frequencies,
    )


def _same_names(features: Iterable[Feature], patterns: Patterns) -> list[Feature]:
    names = list(features)
    if list(map(str, names)) != list(map(str, patterns.features)):
        raise ValueError("these patterns have feature names already, and `features` differs from them")
    return names


def _convert(data: PatternsLike, features: Iterable[Feature] | None) -> Patterns:
    if isinstance(data, Patterns):
        return data
    if is_sparse(data):
        return Patterns.from_array(data)
    if hasattr(data, "columns"):
        from assocmem.core.frames import patterns_from_frame

        return patterns_from_frame(data)
    if isinstance(data, Mapping):
        return as_patterns(_from_rows(list(data.values()), features, prefer_names=True), ids=data)
    if isinstance(data, Set):
        return Patterns.from_sets([data], features=features)
    if isinstance(data, str) and _is_bit_string(data):
        return _from_bit_strings([data])
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"expected patterns, got {data!r}; use assocmem.read for a file, or a set for names")
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise TypeError(f"expected an array, a frame, a dict or a list of sets, got {type(data).__name__}")
    if hasattr(data, "iloc"):
        return _from_series(data, features)
    return _from_list(list(data), features)


def _from_series(series: Any, features: Iterable[Feature] | None) -> Patterns:
    """Take a frame's column of sets, or one row of a frame, whose index names the features."""
    if series.map(_is_collection).any():
        return as_patterns(_from_rows(list(series), features, prefer_names=True), ids=series.index)
    if series.map(lambda value: isinstance(value, str)).all():
        return _from_list(list(series), features)
    return _convert(series.to_frame().T.reset_index(drop=True).infer_objects(), features)


def _from_list(items: list[Any], features: Iterable[Feature] | None) -> Patterns:
    if not items or any(map(_is_collection, items)):
        return _from_rows(items, features, prefer_names=False)
    if not any(isinstance(item, str) for item in items):
        return Patterns.from_array(items)
    if all(map(_is_bit_string, items)):
        return _from_bit_strings(items)
    return Patterns.from_sets([items], features=features)


def _from_rows(rows: list[Any], features: Iterable[Feature] | None, *, prefer_names: bool) -> Patterns:
    """Take rows that each hold bits, or each hold feature names."""
    if rows and all(map(_is_bit_string, rows)):
        return _from_bit_strings(rows)
    for row in rows:
        if not _is_collection(row):
            raise TypeError(f"each pattern must be a set of feature names or a row of bits, got {row!r:.60}")
    has_names = not any(map(len, rows)) or any(
        isinstance(row, Set) or any(isinstance(value, str) for value in row[:1]) for row in rows
    )
    if has_names:
        return Patterns.from_sets(rows, features=features)
    # A row of names has no repeats, and a row of three bits or more must have one.
    has_repeats = any(len(set(row)) < len(row) for row in rows)
    is_ragged = len(set(map(len, rows))) > 1
    if (prefer_names or is_ragged) and not has_repeats and any(max(row, default=0) > 1 for row in rows):
        return Patterns.from_sets(rows, features=features)
    _check_same_length(rows)
    return Patterns.from_array(rows)


def _from_bit_strings(strings: list[str]) -> Patterns:
    _check_same_length(strings)
    digits = np.frombuffer("".join(strings).encode(), np.uint8).reshape(len(strings), -1)
    return Patterns.from_array(digits == ord("1"))


def _check_same_length(rows: list[Any]) -> None:
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {number} has {len(row)} bits, but row 0 has {len(rows[0])}")


def _is_collection(value: object) -> bool:
    return isinstance(value, Set | list | tuple | range | np.ndarray)


def _is_bit_string(value: object) -> bool:
    return isinstance(value, str) and value != "" and not value.strip("01")
