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
    """Match columns by name where both sides have names, and otherwise by position."""
    theirs = patterns.vocabulary
    if (
        theirs is vocabulary
        or theirs.names == vocabulary.names
        or _goes_by_position(theirs, vocabulary, what)
    ):
        return Aligned(patterns.bits, (), patterns.frequencies)

    found = [vocabulary.column_of(name) for name in theirs.names]
    new_names = tuple(name for name, column in zip(theirs.names, found, strict=True) if column is None)
    if new_names and not vocabulary.is_named:
        raise ValueError(
            f'{what} have the feature "{new_names[0]}", but the features of this memory have no names, only '
            f"the numbers 0 to {len(vocabulary) - 1:,}"
        )
    n_features = len(vocabulary) + len(new_names)
    new_columns = iter(range(len(vocabulary), n_features))
    columns = np.array([next(new_columns) if column is None else column for column in found], np.int32)

    if (
        isinstance(patterns.bits, PackedBits)
        and patterns.frequencies is None
        and n_features <= 8 * len(theirs)
    ):
        return Aligned(_move_columns(patterns.bits, columns, n_features), new_names)
    sparse = patterns.bits.to_sparse()
    shape = len(sparse), n_features
    bits, sources = SparseBits.from_pairs(sparse.row_of_each_one(), columns[sparse.indices], shape)
    return Aligned(bits, new_names, None if patterns.frequencies is None else patterns.frequencies[sources])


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


def _move_columns(bits: PackedBits, columns: NDArray[np.int32], n_features: int) -> PackedBits:
    parts = []
    for rows in row_chunks(len(bits), n_features):
        ones = bits.take(rows).to_array()
        moved = np.zeros((len(ones), n_features), np.bool)
        moved[:, columns] = ones
        parts.append(PackedBits.from_array(moved).words)
    return PackedBits(np.concatenate(parts), n_features)
