"""An immutable run of stored patterns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.binary.indexing import build_index
from assocmem.core.bits import Bits, concatenate_bits, entries_of, frozen, starts_of
from assocmem.core.names import IdColumn
from assocmem.kernels.scan_layout import Index

_NONE_REMOVED = frozen(np.zeros(0, np.bool))


class Block:
    """Patterns in order of insertion, with their index, which is built when it is first needed.

    Its bits may be narrower than the memory: features that came later are absent here.
    """

    built_index: Index | None = None

    def __init__(self, bits: Bits, ids: IdColumn, frequencies: NDArray[np.float64] | None = None) -> None:
        self.bits, self.ids, self.frequencies = bits, ids, frequencies
        self.n_rows, self.n_features, self.n_bytes = len(bits), bits.n_features, bits.n_bytes

    @property
    def index(self) -> Index:
        if self.built_index is None:
            self.built_index = self.make_index()
        return self.built_index

    def make_index(self) -> Index:
        return build_index(self.bits)

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays are writable and unaligned, so the index is built again.
        return Block, (self.bits, self.ids, self.frequencies)

    def frequencies_at(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return one frequency for each 1 of these rows, NaN where there is none."""
        if self.frequencies is None:
            return np.full(self.bits.weights(rows).sum(), np.nan)
        return self.frequencies[entries_of(self._first_ones, rows)[1]]

    @cached_property
    def _first_ones(self) -> NDArray[np.int64]:
        return starts_of(self.bits.weights())


@dataclass(frozen=True, eq=False)
class Segment:
    """A block, and a flag for each of its rows that was removed (or no flags). Rows keep their numbers."""

    block: Block
    removed: NDArray[np.bool] = field(default_factory=lambda: _NONE_REMOVED)
    n_rows: int = field(init=False)
    n_patterns: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_rows", self.block.n_rows)
        object.__setattr__(self, "n_patterns", self.n_rows - int(np.count_nonzero(frozen(self.removed))))

    def __reduce__(self) -> tuple[Any, ...]:
        return Segment, (self.block, self.removed)

    @classmethod
    def from_segments(cls, segments: Sequence["Segment"], n_features: int) -> Self:
        """Merge segments, and leave out the rows that were removed."""
        kept = [(segment.block, segment.kept_rows()) for segment in segments]
        bits = concatenate_bits([block.bits.take(rows) for block, rows in kept], n_features)
        ids = IdColumn(np.concatenate([block.ids.take(rows) for block, rows in kept]))
        if all(block.frequencies is None for block, _ in kept):
            return cls(Block(bits, ids))
        return cls(Block(bits, ids, np.concatenate([block.frequencies_at(rows) for block, rows in kept])))

    def kept_rows(self) -> NDArray[np.int64]:
        return np.flatnonzero(~self.removed) if len(self.removed) else np.arange(self.n_rows)

    def rows_with(self, ids: IdColumn) -> NDArray[np.int64]:
        """Return the rows that hold any of `ids` and were not removed."""
        rows = self.block.ids.rows_with(ids)
        return rows[~self.removed[rows]] if len(self.removed) else rows

    def without(self, rows: NDArray[np.integer[Any]]) -> Self:
        removed = self.removed.copy() if len(self.removed) else np.zeros(self.n_rows, np.bool)
        removed[rows] = True
        return replace(self, removed=removed)
