"""A block: some patterns, with their ids and their index. It never changes."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import (
    Bits,
    PackedBits,
    Rows,
    SparseBits,
    concatenate_bits,
    entries_of,
    frozen,
    row_chunks,
    starts_of,
)
from assocmem.core.names import IdArray, IdColumn
from assocmem.kernels.scan_layout import TILE_SIZE, Index
from assocmem.memory.stored.id_lookup import IdLookup
from assocmem.memory.stored.index import build_index

# A block within both of these is copied in a few microseconds, and scanned in less time than indexing takes.
SMALL_ROWS, SMALL_BYTES = 2 * TILE_SIZE, 2**15


def is_small(n_rows: int, n_bytes: int) -> bool:
    return n_rows <= SMALL_ROWS and n_bytes <= SMALL_BYTES


class Block:
    """Patterns in order of insertion, with their index, which is built when it is first needed.

    Its bits may be narrower than the memory: features that came later are absent here. `names` are what its
    patterns are called beside their ids, with "" for none.
    """

    built_index: Index | None = None
    _lookup: IdLookup | None = None

    def __init__(
        self,
        bits: Bits,
        ids: IdColumn,
        frequencies: NDArray[np.float64] | None = None,
        names: IdColumn | None = None,
    ) -> None:
        self.bits, self.ids, self.frequencies, self.names = bits, ids, frequencies, names
        self.n_rows, self.n_features, self.n_bytes = len(bits), bits.n_features, bits.n_bytes
        self.has_frequencies, self.has_names = frequencies is not None, names is not None
        self.has_number_ids = ids.holds_numbers

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays are writable and unaligned, so the index is built again.
        return Block, (self.bits, self.ids, self.frequencies, self.names)

    @property
    def is_small(self) -> bool:
        """Whether each addition may replace this block by a longer copy, so that an index would not pay."""
        return is_small(self.n_rows, self.n_bytes)

    @property
    def index(self) -> Index:
        if self.built_index is None:
            self.built_index = self.make_index()
        return self.built_index

    def make_index(self) -> Index:
        return build_index(self.bits)

    @property
    def lookup(self) -> IdLookup:
        if self._lookup is None:
            self._lookup = IdLookup(self.ids)
        return self._lookup

    def take(self, rows: Rows) -> Bits:
        return self.bits.take(rows)

    def weights(self, rows: Rows = slice(None)) -> NDArray[np.int64]:
        return self.bits.weights(rows)

    def frequencies_at(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return one frequency for each 1 of these rows, NaN where there is none."""
        if self.frequencies is None:
            return np.full(self.weights(rows).sum(), np.nan)
        return self.frequencies[entries_of(self._first_ones, rows)[1]]

    def names_at(self, rows: NDArray[np.int64]) -> IdArray:
        return np.full(len(rows), "", object) if self.names is None else self.names.take(rows)

    def followed_by(self, bits: Bits, ids: IdColumn) -> "Block":
        """Return a longer copy. Neither part has frequencies or names, and `bits` are at least as wide."""
        own = self.bits
        if isinstance(own, PackedBits) and isinstance(bits, PackedBits) and own.n_features == bits.n_features:
            joined: Bits = PackedBits(np.concatenate((own.words, bits.words)), own.n_features)
        else:
            joined = concatenate_bits([own, bits], bits.n_features)
        column = IdColumn(np.concatenate((self.ids.take(slice(None)), ids.take(slice(None)))))
        if not column.holds_numbers:
            column.keys = np.concatenate((self.ids.keys, ids.keys))
        return Block(joined, column)

    @cached_property
    def _first_ones(self) -> NDArray[np.int64]:
        return starts_of(self.weights())


class RenumberedBlock(Block):
    """A block less some features that only removed rows have. It copies nothing until all bits are needed.

    `is_kept` has a flag for each feature of `block`.
    """

    def __init__(self, block: Block, is_kept: NDArray[np.bool]) -> None:
        if isinstance(block, RenumberedBlock):
            is_still_kept = block._is_kept.copy()
            is_still_kept[block._is_kept] = is_kept
            block, is_kept = block._original, is_still_kept
        self._original: Block = block
        self._is_kept: NDArray[np.bool] = is_kept
        self.n_rows, self.n_bytes, self.has_frequencies = block.n_rows, block.n_bytes, block.has_frequencies
        self.ids, self.n_features = block.ids, int(np.count_nonzero(is_kept))
        self.names, self.has_names = block.names, block.has_names
        self.has_number_ids = block.has_number_ids

    @cached_property
    def bits(self) -> Bits:  # type: ignore[override]
        return self._renumbered(self._original.bits)

    @cached_property
    def frequencies(self) -> NDArray[np.float64] | None:  # type: ignore[override]
        if self._original.frequencies is None:
            return None
        return frozen(self._original.frequencies[self._is_kept[self._original.bits.to_sparse().indices]])

    @property
    def lookup(self) -> IdLookup:
        return self._original.lookup

    def make_index(self) -> Index:
        index = self._original.index
        if index.classes[-1] >= self.n_features:  # the scan cannot take a row with more ones than features
            return super().make_index()
        # A dropped feature keeps its slot, which no cue can reach any more.
        is_kept = self._is_kept[index.features]
        features = self._new_columns[index.features[is_kept]]
        return index._replace(features=frozen(features), slots=frozen(index.slots[is_kept]))

    def take(self, rows: Rows) -> Bits:
        return self._renumbered(self._original.take(rows))

    def weights(self, rows: Rows = slice(None)) -> NDArray[np.int64]:
        return self._original.weights(rows)

    def frequencies_at(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        return self._original.frequencies_at(rows)

    @cached_property
    def _new_columns(self) -> NDArray[np.int32]:
        return np.cumsum(self._is_kept, dtype=np.int32) - np.int32(1)

    def _renumbered(self, bits: Bits) -> Bits:
        if isinstance(bits, SparseBits):
            is_kept = self._is_kept[bits.indices]
            starts = bits.starts - np.flatnonzero(~is_kept).searchsorted(bits.starts)
            return SparseBits(starts, self._new_columns[bits.indices[is_kept]], self.n_features)
        words = [
            PackedBits.from_array(bits.take(rows).to_array().compress(self._is_kept, axis=1)).words
            for rows in row_chunks(len(bits), bits.n_features)
        ]
        return PackedBits(np.concatenate(words), self.n_features)
