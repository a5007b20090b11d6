"""Build the index of a segment: a bit column for each common feature, a posting list for each rare one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SPARSE_RATIO, Bits, PackedBits, SparseBits, frozen, starts_of
from assocmem.kernels.layout import TILE_SIZE, TILE_WORDS, Index

# Tiles are built a few at a time, so that the work stays in the cache and needs little spare memory.
_CHUNK_BYTES = 2**18
_CHUNK_ONES = 2**19

Positions = NDArray[np.int32]


def build_index(bits: Bits) -> Index:
    """Index at least one pattern. Packed rows get only columns."""
    weights = bits.weights().astype(np.int32)
    rows = np.argsort(weights, kind="stable").astype(np.int32)
    weights = weights[rows]
    classes = np.unique(weights)
    firsts = np.arange(0, len(rows), TILE_SIZE)
    lasts = np.minimum(firsts + TILE_SIZE, len(rows)) - 1
    tile_classes = np.searchsorted(classes, weights[np.column_stack([firsts, lasts])]).astype(np.int32)
    by_feature = _index_packed(bits, rows) if isinstance(bits, PackedBits) else _index_sparse(bits, rows)
    return Index._make(map(frozen, (rows, weights, classes, tile_classes, *by_feature)))


def _index_packed(bits: PackedBits, rows: Positions) -> tuple[NDArray[Any], ...]:
    n_features, n_words = bits.n_features, bits.words.shape[1]
    tiles = _allocate_tiles(len(rows), n_features)
    counts = np.zeros(n_features, np.int64)
    size = max(1, _CHUNK_BYTES // tiles[0].nbytes)
    chunks = [slice(first, first + size) for first in range(0, len(tiles), size)]
    for chunk in chunks:
        chosen = rows[chunk.start * TILE_SIZE : chunk.stop * TILE_SIZE]
        n_tiles = len(tiles[chunk])
        words = np.zeros((n_tiles * TILE_SIZE, n_words), np.uint64)
        words[: len(chosen)] = bits.words.take(chosen, axis=0)
        squares = words.reshape(n_tiles, TILE_WORDS, 64, n_words).transpose(2, 0, 3, 1).copy()
        _transpose_squares(squares.reshape(64, -1))
        columns = squares.transpose(1, 2, 0, 3).reshape(n_tiles, 64 * n_words, TILE_WORDS)[:, :n_features]
        tiles[chunk, :-1] = columns
        counts += np.bitwise_count(columns).sum(axis=0, dtype=np.int64).sum(axis=1)
    rarest_first, slots = _rank(counts)
    for chunk in chunks:
        tiles[chunk, :-1] = ~tiles[chunk].take(rarest_first, axis=1)
    no_lists = np.zeros(1, np.int64), np.empty(0, np.int32)
    return np.arange(n_features, dtype=np.int32), slots, *no_lists, tiles.reshape(len(tiles), -1)


def _transpose_squares(words: NDArray[np.uint64]) -> None:
    """Transpose each column of 64 words as a square of bits, by swapping ever smaller corners."""
    for width in (32, 16, 8, 4, 2, 1):
        halves = words.reshape(32 // width, 2, width * words.shape[1])
        upper, lower = halves[:, 0], halves[:, 1]
        swapped = (upper >> np.uint64(width) ^ lower) & np.uint64((2**64 - 1) // (2**width + 1))
        lower ^= swapped
        upper ^= swapped << np.uint64(width)


def _index_sparse(bits: SparseBits, rows: Positions) -> tuple[NDArray[Any], ...]:
    features, counts = np.unique(bits.indices, return_counts=True)
    rarest_first, slots = _rank(counts)
    n_lists = int(np.count_nonzero(counts * SPARSE_RATIO < max(len(rows), TILE_SIZE)))
    n_columns = len(features) - n_lists
    list_starts = starts_of(counts[rarest_first[:n_lists]])
    slot_of = np.empty(bits.n_features, np.int32)
    slot_of[features] = slots

    tiles = _allocate_tiles(len(rows), n_columns)
    # A posting is held as slot and position in one number, so that a plain sort makes the lists.
    postings, n_postings = np.empty(list_starts[-1], np.int64), 0
    size = max(1, _CHUNK_ONES * len(tiles) // max(1, len(bits.indices)))
    for first in range(0, len(tiles), size):
        chunk = bits.take(rows[first * TILE_SIZE : (first + size) * TILE_SIZE])
        lanes, chunk_slots = chunk.row_of_each_one(), slot_of[chunk.indices].astype(np.int64)
        is_listed = chunk_slots < n_lists
        listed = (chunk_slots << 32 | lanes + first * TILE_SIZE)[is_listed]
        postings[n_postings : n_postings + len(listed)] = listed
        n_postings += len(listed)

        lanes, columns = lanes[~is_listed], chunk_slots[~is_listed] - n_lists
        lacks = np.ones((len(tiles[first : first + size]), n_columns, TILE_SIZE), np.bool)
        lacks[lanes // TILE_SIZE, columns, lanes % TILE_SIZE] = False
        tiles[first : first + size, :-1] = np.packbits(lacks, axis=2, bitorder="little").view(np.uint64)
    postings.sort()
    return features, slots, list_starts, postings.astype(np.int32), tiles.reshape(len(tiles), -1)


def _rank(counts: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Return the features from the rarest to the commonest, and each feature's place in that order."""
    rarest_first = np.argsort(counts, kind="stable")
    slots = np.empty(len(counts), np.int32)
    slots[rarest_first] = np.arange(len(counts))
    return rarest_first, slots


def _allocate_tiles(n_patterns: int, n_columns: int) -> NDArray[np.uint64]:
    """Return zeros of shape (n_tiles, n_columns + 1, TILE_WORDS) that start on a cache line."""
    shape = -(-n_patterns // TILE_SIZE), n_columns + 1, TILE_WORDS
    words = np.zeros((shape[0] * shape[1] + 1) * TILE_WORDS, np.uint64)
    skipped = -words.ctypes.data % 64 // 8
    return words[skipped : skipped - TILE_WORDS].reshape(shape)
