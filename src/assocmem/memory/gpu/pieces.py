"""A segment's patterns as a GPU takes them: in pieces that fit on it, each in order of weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, frozen
from assocmem.inputs.cues import without_new_features
from assocmem.kernels.gpu_overlaps import STEP_BITS, TILE_ROWS
from assocmem.memory.backend import Counts
from assocmem.memory.stored.blocks import Block

Numbers = NDArray[np.int32]

# A piece with more rows would only make the arrays of a launch larger.
MOST_ROWS = 2**20
# Of twice k groups, the kth best is about the 1.4 k-th best pattern. More only give the CPU more to do.
_GROUPS_PER_PLACE, _LEAST_GROUPS = 2, 64


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def width_of(block: Block) -> int:
    """Return the number of bits in a block's rows on a GPU."""
    return padded(max(1, int(block.n_features)), STEP_BITS)


def padded_words(bits: Bits, n_rows: int, width: int) -> Numbers:
    """Return rows of `width` bits in 32-bit words, and then empty ones. Later features are left out."""
    if not isinstance(bits, PackedBits):
        bits = without_new_features(bits, width).to_packed()
    words, kept = np.zeros((n_rows, width // 64), np.uint64), bits.words[:, : width // 64]
    words[: len(kept), : kept.shape[1]] = kept
    return words.view(np.int32)


@dataclass(frozen=True, eq=False)
class Piece:
    """Some rows of a block, from the lightest to the heaviest. A position is a place in that order."""

    block: Block
    rows: Counts
    weights: Numbers
    """The weight at each position."""
    class_weights: Numbers
    """The distinct weights, rising. A class is a place among them."""
    classes: Numbers
    """The class at each position."""

    @classmethod
    def from_rows(cls, block: Block, rows: Counts) -> Self:
        weights = block.weights(rows).astype(np.int32)
        order = np.argsort(weights, kind="stable")
        weights = weights[order]
        is_first = np.diff(weights, prepend=-1) > 0
        classes = np.cumsum(is_first, dtype=np.int32) - np.int32(1)
        return cls(block, rows[order], frozen(weights), frozen(weights[is_first]), classes)

    @cached_property
    def width(self) -> int:
        return width_of(self.block)

    @cached_property
    def n_tiles(self) -> int:
        return -(-len(self.rows) // TILE_ROWS)

    def words(self) -> Numbers:
        return padded_words(self.block.take(self.rows), self.n_tiles * TILE_ROWS, self.width)

    def groups(self, n_least: int) -> tuple[Numbers, Numbers]:
        """Return the group of each tile, and the first and the last class of each group.

        A group is a run of tiles with the same classes, so its greatest overlap says nearly what its best
        pattern costs. There are at least `n_least`, if there are that many tiles.
        """
        firsts = np.arange(self.n_tiles) * TILE_ROWS
        ends = self.classes[np.column_stack([firsts, np.minimum(firsts + TILE_ROWS, len(self.rows)) - 1])]
        is_first = np.diff(ends, axis=0, prepend=-1).any(axis=1)
        is_first[:: max(1, self.n_tiles // n_least)] = True
        return np.cumsum(is_first, dtype=np.int32) - np.int32(1), frozen(ends[is_first])


def groups_for(k: int) -> int:
    """Return how many groups a list of `k` patterns needs. Powers of two let one grouping serve many k."""
    return max(_LEAST_GROUPS, 1 << (_GROUPS_PER_PLACE * (k + 1) - 1).bit_length())


def cut_into_pieces(block: Block, rows: Counts, n_bytes: int) -> list[Piece]:
    """Cut rising rows into equal pieces that take at most `n_bytes` when each bit is a byte."""
    most = min(MOST_ROWS, max(1, n_bytes // width_of(block) // TILE_ROWS) * TILE_ROWS)
    return [Piece.from_rows(block, part) for part in np.array_split(rows, -(-len(rows) // most))]
