"""Every form in which users bring patterns or cues, turned into `Patterns`."""

import os
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from assocmem.core.names import Feature, Id
from assocmem.core.patterns import Patterns, bits_from_array, is_sparse
from assocmem.inputs.rows import from_bit_strings, from_rows, is_bit_string, is_collection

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
    if hasattr(data, "collect_schema") or hasattr(data, "columns"):
        from assocmem.inputs.frames import patterns_from_frame

        return patterns_from_frame(data)
    if isinstance(data, Mapping):
        if data and all(isinstance(value, Real | np.bool) for value in data.values()):  # one row of a table
            return Patterns.from_array(list(data.values()), features=data)
        return as_patterns(from_rows(list(data.values()), features, prefer_names=True), ids=data)
    if isinstance(data, Set):
        return Patterns.from_sets([data], features=features)
    if isinstance(data, str) and is_bit_string(data):
        return from_bit_strings([data])
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"expected patterns, got {data!r}; use assocmem.read for a file, or a set for names")
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise TypeError(f"expected an array, a frame, a dict or a list of sets, got {type(data).__name__}")
    if hasattr(data, "iloc"):
        return _from_series(data, features)
    return _from_list(list(data), features)


def _from_series(series: Any, features: Iterable[Feature] | None) -> Patterns:
    """Take a frame's column of sets, or one row of a frame, whose index names the features."""
    if any(map(is_collection, series)) or all(map(is_bit_string, series)):
        return as_patterns(from_rows(list(series), features, prefer_names=True), ids=series.index)
    if series.map(lambda value: isinstance(value, str)).all():
        return _from_list(list(series), features)
    return _convert(series.to_frame().T.reset_index(drop=True).infer_objects(), features)


def _from_list(items: list[Any], features: Iterable[Feature] | None) -> Patterns:
    if not items or any(map(is_collection, items)):
        return from_rows(items, features, prefer_names=False)
    if not any(isinstance(item, str) for item in items):
        return Patterns.from_array(items)
    if all(map(is_bit_string, items)):
        return from_bit_strings(items)
    return Patterns.from_sets([items], features=features)
