"""Put patterns or cues into the columns of a memory."""

import logging
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, SparseBits, row_chunks
from assocmem.core.messages import quoted
from assocmem.core.names import Feature, Vocabulary
from assocmem.core.patterns import Patterns

logger = logging.getLogger("assocmem")

# Rows that widen by more than this are mostly zeros, and are moved as lists of ones.
_MOST_PACKED_GROWTH = 8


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
    _note_lookalike(new_names, vocabulary, what)
    n_features = len(vocabulary) + len(new_names)
    if patterns.frequencies is None:
        return Aligned(move_columns(patterns.bits, columns, n_features), new_names)
    listed, shape = patterns.bits.to_sparse(), (len(patterns), n_features)
    bits, sources = SparseBits.from_pairs(listed.row_of_each_one(), columns[listed.indices], shape)
    return Aligned(bits, new_names, patterns.frequencies[sources])


def _note_lookalike(new_names: tuple[Feature, ...], vocabulary: Vocabulary, what: str) -> None:
    """Point out a new name that differs from a stored one only in letter case."""
    for name in map(str, new_names):
        for other in (name.lower(), name.upper(), name.capitalize()):
            if vocabulary.column_of(other) is not None:
                logger.warning(
                    "%s have %s, which is kept apart from the stored %s", what, quoted(name), quoted(other)
                )
                return


def match_columns(
    theirs: Vocabulary, ours: Vocabulary, what: str, *, are_cues: bool = False
) -> tuple[NDArray[np.int32] | None, tuple[Feature, ...]]:
    """Match columns by name where both sides have names, and otherwise by position.

    The names of patterns must be exact, since CO and Co would be merged for good. A cue's name may differ
    from just one of ours in its spelling, so two of its columns may be the same one of ours.

    Return our column for each of theirs, or None if those are the same, and the names that we lack.
    """
    if theirs is ours:
        return None, ()
    if theirs.fingerprint_type and ours.fingerprint_type not in (None, theirs.fingerprint_type):
        raise ValueError(
            f'{what} are fingerprints of the #type "{theirs.fingerprint_type}", but this memory holds '
            f'"{ours.fingerprint_type}"; if their bits mean the same, delete the #type line'
        )
    if len(theirs) == len(ours) and theirs.names == ours.names:
        return None, ()
    if goes_by_position(theirs, ours):
        if len(theirs) != len(ours):
            raise ValueError(
                f"{what} have {len(theirs):,} bits, but this memory holds {len(ours):,}-bit patterns"
            )
        return None, ()
    found = list(map(ours.column_like if are_cues else ours.column_of, theirs.names))
    if None not in found:
        return np.array(found, np.int32), ()
    new_names = tuple(name for name, column in zip(theirs.names, found, strict=True) if column is None)
    if not ours.is_named:
        raise ValueError(
            f'{what} have the feature "{new_names[0]}", but the features of this memory have no names, only '
            f"the numbers 0 to {len(ours) - 1:,}"
        )
    new_columns = count(len(ours))
    return np.array(
        [next(new_columns) if column is None else column for column in found], np.int32
    ), new_names


def goes_by_position(theirs: Vocabulary, ours: Vocabulary) -> bool:
    """Say whether their columns are simply ours, in order."""
    if theirs.is_named:
        are_columns = not ours.is_named and theirs.has_column_order
        return are_columns and None in map(ours.column_of, theirs.names)
    if not (theirs.is_headed and ours.is_named):
        return True
    # The headings 0, 1, ... are names if our features are such numbers. Sets have no order to go by instead.
    are_ours = (ours.column_of(number) is not None for number in theirs.names)
    return not (all(are_ours) if ours.has_column_order else any(are_ours))


def move_columns(bits: Bits, columns: NDArray[np.int32], n_features: int) -> Bits:
    """Return rows of `n_features` in which column j of `bits` has become `columns[j]`. Columns may merge."""
    is_dense = isinstance(bits, PackedBits) and n_features <= _MOST_PACKED_GROWTH * bits.n_features
    if isinstance(bits, PackedBits) and is_dense and not merges(columns):
        return _move_packed(bits, columns, n_features)
    listed = bits.to_sparse()
    return SparseBits.from_ones(listed.row_of_each_one(), columns[listed.indices], (len(bits), n_features))


def merges(columns: NDArray[np.int32]) -> bool:
    """Say whether two columns become one."""
    return len(set(columns.tolist())) < len(columns)


def _move_packed(bits: PackedBits, columns: NDArray[np.int32], n_features: int) -> PackedBits:
    old, parts = np.arange(len(columns)), []
    for rows in row_chunks(len(bits), n_features):
        by_byte = np.ascontiguousarray(bits.words[rows].view(np.uint8).T)
        moved = np.zeros((n_features, by_byte.shape[1]), np.uint8)
        moved[columns] = by_byte[old >> 3] >> (old & 7).astype(np.uint8)[:, None] & 1
        parts.append(PackedBits.from_array(moved.T).words)
    return PackedBits(np.concatenate(parts), n_features)
