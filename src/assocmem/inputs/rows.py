"""Patterns from Python rows, each of which holds bits or feature names."""

from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from assocmem.core.names import Feature
from assocmem.core.patterns import Patterns


def from_rows(rows: list[Any], features: Iterable[Feature] | None, *, prefer_names: bool) -> Patterns:
    """Take rows that each hold bits, or each hold feature names."""
    if rows and all(map(is_bit_string, rows)):
        return from_bit_strings(rows)
    for row in rows:
        if not is_collection(row):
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


def from_bit_strings(strings: list[str]) -> Patterns:
    _check_same_length(strings)
    digits = np.frombuffer("".join(strings).encode(), np.uint8).reshape(len(strings), -1)
    return Patterns.from_array(digits == ord("1"))


def _check_same_length(rows: list[Any]) -> None:
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {number} has {len(row)} bits, but row 0 has {len(rows[0])}")


def is_collection(value: object) -> bool:
    return isinstance(value, Set | list | tuple | range | np.ndarray)


def is_bit_string(value: object) -> bool:
    return isinstance(value, str) and value != "" and not value.strip("01")
