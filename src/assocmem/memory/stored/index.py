"""Build the index of a segment: a bit column for each common feature, a posting list for each rare one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import (
    SPARSE_RATIO,
    Bits,
    PackedBits,
    SparseBits,
    aligned_zeros,
    frozen,
    row_chunks,
    starts_of,
)
from assocmem.kernels.scan_layout import TILE_SIZE, TILE_WORDS, Index, slabs_shape

# Slabs are built a few at a time, so that the work stays in the cache and needs little spare memory.
_CHUNK_BYTES = 2**18
_CHUNK_ONES = 2**15
# The order of packed features affects only speed, so it comes from a sample of the rows.
_SAMPLE_BITS = 2**25
# How many of the commonest features decide a pattern's tile.
_KEY_BITS = 16
# Patterns of one weight are clustered by those features only if there are this many. Fewer stay in order of
# row, which spares a screen from sorting its hits.
_MIN_CLUSTERED = 8 * TILE_SIZE

Positions = NDArray[np.int32]


class _Ranking(NamedTuple):
    """The features that get a slot, their slots, and the number of patterns in each posting list."""

    features: NDArray[np.int32]
    slots: NDArray[np.int32]
    list_sizes: NDArray[np.int64]
    columns: NDArray[np.int32]
    """The features that get a bit column, rarest first."""


def build_index(bits: Bits) -> Index:
    """Index at least one pattern. Packed rows get only columns."""
    ranking = _rank_features(bits)
    weights = bits.weights()
    rows = _order_rows(bits, weights, ranking.columns[-_KEY_BITS:])
    weights = weights[rows].astype(np.int32)
    classes = weights[np.append(True, weights[1:] != weights[:-1])]
    firsts = np.arange(0, len(rows), TILE_SIZE)
    lasts = np.minimum(firsts + TILE_SIZE, len(rows)) - 1
    tile_classes = np.searchsorted(classes, weights[np.column_stack([firsts, lasts])]).astype(np.int32)

    slabs = aligned_zeros(slabs_shape(len(firsts), len(ranking.columns)), np.uint64)
    if isinstance(bits, PackedBits):
        postings = np.empty(0, np.int32)
        _fill_packed(slabs, bits, rows, ranking.columns)
    else:
        postings = _fill_sparse(slabs, bits, rows, ranking)
    by_feature = ranking.features, ranking.slots, starts_of(ranking.list_sizes), postings, slabs
    arrays = (
        rows,
        weights,
        classes,
        tile_classes,
        *by_feature,
        _features_absent_from_tiles(slabs)[: len(firsts)],
    )
    return Index._make(map(frozen, arrays))


def count_features(bits: Bits) -> NDArray[np.int32]:
    """Return how many of the rows have each feature."""
    counts = np.zeros(bits.n_features, np.int32)
    if isinstance(bits, SparseBits):
        np.add.at(counts, bits.indices, np.int32(1))  # np.bincount would copy the indices as int64
    else:
        for rows in row_chunks(len(bits), bits.n_features):
            counts += bits.take(rows).to_array().sum(0, np.int32)
    return counts


def _rank_features(bits: Bits) -> _Ranking:
    if isinstance(bits, PackedBits):
        sample = bits.take(slice(None, None, len(bits) * bits.n_features // _SAMPLE_BITS + 1))
        features, counts = np.arange(bits.n_features, dtype=np.int32), sample.to_array().sum(0, np.int64)
        n_lists = 0
    else:
        if len(bits.indices) < bits.n_features:  # a counter for each feature would be most of the work
            features, counts = np.unique(bits.indices, return_counts=True)
        else:
            counts = count_features(bits).astype(np.int64)
            features, counts = np.flatnonzero(counts).astype(np.int32), counts[counts > 0]
        n_lists = int(np.count_nonzero(counts * SPARSE_RATIO < max(len(bits), TILE_SIZE)))
    rarest_first = np.argsort(counts, kind="stable")
    slots = np.empty(len(counts), np.int32)
    slots[rarest_first] = np.arange(len(counts))
    return _Ranking(features, slots, counts[rarest_first[:n_lists]], features[rarest_first[n_lists:]])


def _order_rows(bits: Bits, weights: NDArray[np.int64], key_features: NDArray[np.int32]) -> Positions:
    """Return the row at each position, as `Index` describes. The last key feature counts most."""
    keys = weights << _KEY_BITS
    if isinstance(bits, PackedBits):
        for rows in row_chunks(len(bits), 8 * bits.n_features):
            has_feature = bits.words[rows].view(np.uint8)[:, key_features >> 3] >> (key_features & 7) & 1
            keys[rows] |= has_feature @ (1 << np.arange(len(key_features)))
        is_small = np.bincount(weights)[weights] < _MIN_CLUSTERED
        keys[is_small] = weights[is_small] << _KEY_BITS
    order = np.argsort(keys, kind="stable")
    n_whole = len(order) - len(order) % TILE_SIZE
    # Sort each tile by weight and then by row, with the weight in the upper half of each number.
    order |= weights[order] << 32
    order[:n_whole].reshape(-1, TILE_SIZE).sort(axis=1)
    order[n_whole:].sort()
    return order.astype(np.int32)


def _fill_packed(
    slabs: NDArray[np.uint64], bits: PackedBits, rows: Positions, columns: NDArray[np.int32]
) -> None:
    """Fill the columns, by transposing the rows in squares of 64 x 64 bits."""
    n_words, column_words = bits.words.shape[1], slabs.shape[2]
    n_slabs, slab_size = max(1, _CHUNK_BYTES // slabs[0].nbytes), 64 * column_words
    for first in range(0, len(slabs), n_slabs):
        chunk, chosen = (
            slabs[first : first + n_slabs],
            rows[first * slab_size : (first + n_slabs) * slab_size],
        )
        words = np.zeros((len(chunk) * column_words * 64, n_words), np.uint64)
        words[: len(chosen)] = bits.words.take(chosen, axis=0)
        squares = words.reshape(len(chunk), column_words, 64, n_words).transpose(2, 0, 3, 1).copy()
        _transpose_squares(squares.reshape(64, -1))
        chunk[:, :-1] = ~squares[columns % 64, :, columns // 64].swapaxes(0, 1)


def _transpose_squares(words: NDArray[np.uint64]) -> None:
    """Transpose each column of 64 words as a square of bits, by swapping ever smaller corners."""
    for width in (32, 16, 8, 4, 2, 1):
        halves = words.reshape(32 // width, 2, width * words.shape[1])
        upper, lower = halves[:, 0], halves[:, 1]
        swapped = (upper >> np.uint64(width) ^ lower) & np.uint64((2**64 - 1) // (2**width + 1))
        lower ^= swapped
        upper ^= swapped << np.uint64(width)


def _fill_sparse(
    slabs: NDArray[np.uint64], bits: SparseBits, rows: Positions, ranking: _Ranking
) -> Positions:
    """Fill the columns, and return the postings."""
    n_lists, (_, n_lines, column_words) = len(ranking.list_sizes), slabs.shape
    slot_of = np.empty(bits.n_features, np.int32)
    slot_of[ranking.features] = ranking.slots
    ends = starts_of(ranking.list_sizes)
    postings = np.empty(ends[-1], np.int32)
    size = max(1, _CHUNK_ONES * len(rows) // max(1, len(bits.indices)))
    for first in range(0, len(rows), size):
        ones = bits.take(rows[first : first + size])
        slots, weights, positions = slot_of.take(ones.indices), ones.weights(), first + np.arange(len(ones))
        listed = np.flatnonzero(slots < n_lists)
        _append_postings(postings, ends, slots[listed].astype(np.int64), positions.repeat(weights)[listed])

        # Listed features all go to the padding column, which is quicker than leaving them out.
        slots[listed] = n_lists + n_lines - 1
        slab_numbers, words = np.divmod(positions >> 6, column_words)
        places = ((slab_numbers * n_lines - n_lists) * column_words + words).repeat(weights)
        places += slots * np.int64(column_words)
        np.add.at(slabs.reshape(-1), places, (1 << (positions & 63)).view(np.uint64).repeat(weights))
    np.invert(slabs, out=slabs)
    slabs[:, -1] = 0
    return postings


def _append_postings(
    postings: Positions, ends: NDArray[np.int64], slots: NDArray[np.int64], positions: NDArray[np.int64]
) -> None:
    """Add each position at the end of the list of its slot."""
    pairs = np.sort(slots << 32 | positions)
    firsts = np.flatnonzero(np.diff(pairs >> 32, prepend=-1))
    lists, sizes = pairs[firsts] >> 32, np.diff(firsts, append=len(pairs))
    postings[np.repeat(ends[lists] - firsts, sizes) + np.arange(len(pairs))] = pairs.astype(np.int32)
    ends[lists] += sizes


def _features_absent_from_tiles(slabs: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Return `Index.tile_lacks`: which of the 64 commonest features no pattern of a tile has."""
    # The last column is padding, and the commonest feature comes before it.
    commonest = slabs[:, -2::-1][:, :64]
    by_tile = commonest.reshape(*commonest.shape[:2], slabs.shape[2] // TILE_WORDS, TILE_WORDS)
    is_lacked = ~np.bitwise_and.reduce(by_tile, axis=3) == 0
    places = np.arange(commonest.shape[1])[:, np.newaxis]
    return (is_lacked << places).sum(axis=1).ravel()  # type: ignore[no-any-return]
