"""Patterns and cues from Python rows, each of which holds bits, a coded word or feature names."""

from collections.abc import Iterable, Sequence, Set
from numbers import Integral
from typing import Any

import numpy as np

from assocmem.core import coded_words
from assocmem.core.arrays import bits_from_array, is_masked, unmasked
from assocmem.core.bits import PackedBits
from assocmem.core.names import Feature, Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.inputs.batches import Batch
from assocmem.inputs.molecules import FINGERPRINT_ADVICE

# Counts do not reach this, and hardly any hash lies below it.
_SMALLEST_SURE_HASH = 2**32


def from_cells(cells: Any, store: Vocabulary | None, features: Iterable[Feature] | None = None) -> Batch:
    """Take an array or a list of bits, or of hashes. In cues, NaN, None, NA and a masked cell are unknown."""
    if _are_hashes(cells, store):
        return Batch(Patterns(coded_words.bits_from_hashes(cells), features=features), {})
    unknown = None
    if store is not None:
        cells = unmasked(cells) if is_masked(cells) else np.asarray(cells)
        if cells.dtype == object:
            cells = np.array([np.nan if is_null(cell) else cell for cell in cells.flat]).reshape(cells.shape)
        if cells.dtype.kind == "f" and (is_nan := np.isnan(cells)).any():
            ones = cells == 1
            is_valid = (ones | is_nan | (cells == 0)).all()
            # Any other value stays, to be refused by its place.
            cells, unknown = ones if is_valid else np.where(is_nan, 0, cells), bits_from_array(is_nan)
    return Batch(Patterns(bits_from_array(cells), features=features), {}, unknown)


def _are_hashes(cells: Any, store: Vocabulary | None) -> bool:
    if isinstance(cells, np.ndarray):
        if cells.dtype != np.uint64 or not cells.size:
            return False
        is_a_cue_each = cells.ndim == 1 and len(store or ()) == coded_words.HASH_BITS != len(cells)
        return is_a_cue_each or bool(cells.max() >= _SMALLEST_SURE_HASH)
    return all(isinstance(cell, Integral) for cell in cells) and any(
        abs(int(cell)) >= _SMALLEST_SURE_HASH for cell in cells
    )


def from_words(words: Sequence[Any], store: Vocabulary | None) -> Patterns | None:
    """Take bit strings, hex digits or RDKit bit vectors, or return None if these are something else."""
    if not len(words):
        return None
    if coded_words.is_bit_vector(words[0]):
        return Patterns(coded_words.bits_from_vectors(words))
    if type(words[0]).__module__.startswith("rdkit."):
        raise TypeError(f"expected bit vectors, got RDKit's {type(words[0]).__name__}; {FINGERPRINT_ADVICE}")
    if not all(isinstance(word, str) for word in words):
        return None
    if store and not store.is_named and coded_words.is_hex_of(words, len(store)):
        return Patterns(coded_words.bits_from_hex(words, len(store), "the memory's patterns"))
    if all(map(is_bit_string, words)):
        _check_same_length(words)
        digits = np.frombuffer("".join(words).encode(), np.uint8).reshape(len(words), -1)
        return Patterns(PackedBits.from_array(digits == ord("1")))
    may_be_names = store and store.is_named
    return Patterns.from_hex(words) if not may_be_names and coded_words.is_hex(words) else None


def from_rows(
    rows: list[Any], features: Iterable[Feature] | None, store: Vocabulary | None, *, prefer_names: bool
) -> Batch:
    """Take rows that each hold bits, or each hold feature names."""
    if (patterns := from_words(rows, store)) is not None:
        return Batch(patterns, {})
    for row in rows:
        if not is_collection(row):
            raise TypeError(f"each pattern must be a set of feature names or a row of bits, got {row!r:.60}")
    if _hold_names(rows, prefer_names=prefer_names):
        return Batch(Patterns.from_sets(rows, features=features), {})
    _check_same_length(rows)
    return from_cells([unmasked(row) if is_masked(row) else row for row in rows], store)


def _hold_names(rows: list[Any], *, prefer_names: bool) -> bool:
    if not any(map(len, rows)):
        return True
    if any(isinstance(row, Set) or any(isinstance(value, str) for value in row[:1]) for row in rows):
        return True
    if not prefer_names and len(set(map(len, rows))) == 1:
        return False
    # A row of names has no repeats, and a row of three bits or more must have one.
    has_repeats = any(len(set(row)) < len(row) for row in rows)
    return not has_repeats and any(not is_null(name) and name > 1 for row in rows for name in row)


def _check_same_length(rows: Sequence[Any]) -> None:
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {number} has {len(row)} bits, but row 0 has {len(rows[0])}")


def is_null(value: object) -> bool:
    """Tell None and pandas' NA, without importing pandas."""
    return value is None or type(value).__name__ == "NAType"


def is_collection(value: object) -> bool:
    return isinstance(value, Set | list | tuple | range | np.ndarray)


def is_bit_string(value: object) -> bool:
    return isinstance(value, str) and value != "" and not value.strip("01")
