"""Put patterns or cues into the columns of a memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, SparseBits, row_chunks
from assocmem.core.names import Feature, Vocabulary
from assocmem.core.patterns import Patterns


@dataclass(slots=True, eq=False)
class Aligned:
    """Bits in a memory's columns. The features that the memory lacks follow its own, as `new_names`."""

    bits: Bits
    new_names: tuple[Feature, ...] = ()
    frequencies: NDArray[np.float64] | None = None


def align(patterns: Patterns, vocabulary: Vocabulary, what: str = "cues") -> Aligned:
    """Put patterns, with their frequencies, into the columns of `vocabulary`."""
    columns, new_names = match_columns(patterns.vocabulary, vocabulary, what)
    if columns is None:
        return Aligned(patterns.bits, (), patterns.frequencies)
    n_features = len(vocabulary) + len(new_names)
    if patterns.frequencies is None:
        return Aligned(move_columns(patterns.bits, columns, n_features), new_names)
    bits, sources = _move_listed(patterns.bits.to_sparse(), columns, n_features)
    return Aligned(bits, new_names, patterns.frequencies[sources])


def match_columns(
    theirs: Vocabulary, ours: Vocabulary, what: str
) -> tuple[NDArray[np.int32] | None, tuple[Feature, ...]]:
    """Match columns by name where both sides have names, and otherwise by position.

    Return our column for each of theirs, or None if those are the same, and the names that we lack.
    """
    if theirs is ours or theirs.names == ours.names or _goes_by_position(theirs, ours, what):
        return None, ()
    found = [ours.column_of(name) for name in theirs.names]
    new_names = tuple(name for name, column in zip(theirs.names, found, strict=True) if column is None)
    if new_names and not ours.is_named:
        raise ValueError(
            f'{what} have the feature "{new_names[0]}", but the features of this memory have no names, only '
            f"the numbers 0 to {len(ours) - 1:,}"
        )
    new_columns = iter(range(len(ours), len(ours) + len(new_names)))
    return np.array(
        [next(new_columns) if column is None else column for column in found], np.int32
    ), new_names


def move_columns(bits: Bits, columns: NDArray[np.int32], n_features: int) -> Bits:
    """Return rows of `n_features` in which column j of `bits` has become `columns[j]`."""
    if isinstance(bits, PackedBits) and n_features <= 8 * bits.n_features:
        return _move_packed(bits, columns, n_features)
    return _move_listed(bits.to_sparse(), columns, n_features)[0]


def _move_listed(
    bits: SparseBits, columns: NDArray[np.int32], n_features: int
) -> tuple[SparseBits, NDArray[np.intp]]:
    return SparseBits.from_pairs(bits.row_of_each_one(), columns[bits.indices], (len(bits), n_features))


def _goes_by_position(theirs: Vocabulary, ours: Vocabulary, what: str) -> bool:
    if theirs.is_named:
        if ours.is_named or not theirs.has_column_order:
            return False
        if all(ours.column_of(name) is not None for name in theirs.names):
            return False
    if len(theirs) != len(ours):
        raise ValueError(
            f"{what} have {len(theirs):,} bits, but this memory holds {len(ours):,}-bit patterns"
        )
    return True


def _move_packed(bits: PackedBits, columns: NDArray[np.int32], n_features: int) -> PackedBits:
    parts = []
    for rows in row_chunks(len(bits), n_features):
        ones = bits.take(rows).to_array()
        moved = np.zeros((len(ones), n_features), np.bool)
        moved[:, columns] = ones
        parts.append(PackedBits.from_array(moved).words)
    return PackedBits(np.concatenate(parts), n_features)
