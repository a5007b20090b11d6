"""The scans that need no index: count every row's overlap with each cue, a tile of rows at a time.

They serve small segments, long lists, long cues on sparse sets, and cues with unknown features. An unknown
feature counts for nothing, so a pattern's weight then differs from cue to cue, and is counted too.

The kernels differ in how they count, and take the same arguments after the rows:

extent
    The memory's number of features, its row of the first of these rows, and the number of rows in a tile.
excluded
    Empty, or a flag for each row.
present
    The cues' present features, in the form of the rows: words, or (starts, indices).
known or others
    None for complete cues. Otherwise packed rows take the words of the features that each cue knows, and
    sparse rows take (the cues' other listed features, whether those are absent and not unknown).
sizes
    For each cue, the arguments of `set_sizes`. Complete words as wide as the memory need none.
terms, best, lines, sorting, hits
    As `select_rows` takes them, with a list for each cue. A kernel returns the number of hits.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.checks import MAX_WEIGHT
from assocmem.kernels.jit import inlined, kernel, lean_kernel, subroutine
from assocmem.kernels.row_selection import ROW_PLAN, Tile, TileCounts, select_rows
from assocmem.kernels.scan_costs import CostTerms, set_needed_sizes
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_state import find
from assocmem.kernels.simd import to_cache_line
from assocmem.kernels.simd_counts import (
    CACHE_LINE_WORDS,
    MARK_BITS,
    RUN,
    count_marked,
    count_shared,
    count_words,
    fill_tile,
    transpose_square,
    widen_bounds,
)
from assocmem.kernels.simd_float import LANES

Flags = NDArray[np.bool]
Numbers = NDArray[np.int64]
Words = NDArray[np.uint64]
Marks = NDArray[np.uint32]
Extent = tuple[int, int, int]

_ALL = -1


@kernel
def pack_cues(
    starts: Numbers, indices: NDArray[np.int32], n_features: int, words: Words, sizes: Numbers
) -> None:
    """Write the sizes of complete sparse cues, and set the bits that fit in `words`, which are zeros."""
    for cue in range(len(sizes)):
        n_unseen = 0
        for one in range(starts[cue], starts[cue + 1]):
            feature = indices[one]
            n_unseen += feature >= n_features
            if feature >> 6 < words.shape[1]:
                words[cue, feature >> 6] |= np.uint64(1 << (feature & 63))
        sizes[cue, 0], sizes[cue, 1], sizes[cue, 2] = starts[cue + 1] - starts[cue], n_features, n_unseen


@inlined
def _begin_plan(terms: CostTerms, plan: Any, weight: int, n_known: int, n_unseen: int) -> None:
    set_needed_sizes(terms, plan, weight, n_known, n_unseen)
    plan.lightest, plan.heaviest = MAX_WEIGHT, -1  # No tile has these, so the first one resets the line.


@inlined
def _weight_bounds(
    weights: TileCounts, excluded: Flags, first: int, n_rows: int, lightest: int, heaviest: int
) -> tuple[int, int]:
    """Strike out the rows of a tile that do not compete, and widen the bounds to take in the others."""
    for row in range(n_rows if len(excluded) else 0):
        weights[row] = math.nan if excluded[first + row] else weights[row]
    for row in range(n_rows, n_rows + -n_rows % RUN):
        weights[row] = math.nan
    return widen_bounds(weights, n_rows, lightest, heaviest)  # type: ignore[no-any-return]


@subroutine
def _known_part(
    tile: Tile, plan: Any, are_absent: bool, weights: TileCounts, matched: TileCounts, others: TileCounts
) -> Tile:
    """Turn each row's count of a cue's `others` into its weight among the features that the cue knows."""
    first_row, n_rows = tile[:2]
    for row in range(np.uint64(n_rows + -n_rows % RUN)):
        # The product keeps the NaN of a row that does not compete.
        if_absent = matched[row] + others[row] + np.float32(0) * weights[row]
        others[row] = if_absent if are_absent else weights[row] - others[row]
    lightest, heaviest = widen_bounds(others, n_rows, plan.lightest, plan.heaviest)
    return first_row, n_rows, lightest, heaviest


def packed_room(n_cues: int, n_rows: int, n_words: int, size: int) -> tuple[Records, TileCounts, Numbers]:
    """Return the plans, counts and words of `scan_packed_rows`. Allocating there would slow its compiling."""
    n_tile_words = (min(size, n_rows + LANES) + 1) * n_words + CACHE_LINE_WORDS
    plans = np.empty(n_cues if size < n_rows else 1, ROW_PLAN)
    return plans, np.empty(2 * size, np.float32), np.empty(n_tile_words, np.int64)


@lean_kernel
def scan_packed_rows(
    rows_and_room: tuple[Words, Records, TileCounts, Numbers],
    extent: Extent,
    excluded: Flags,
    present: Words,
    known: Any,
    sizes: Numbers,
    terms: CostTerms,
    best: Records,
    lines: Any,
    sorting: Any,
    hits: Numbers,
) -> int:
    """Count by AND and population count. A tile is first rearranged so that a vector spans LANES rows."""
    rows, plans, counts, ones = rows_and_room
    (n_features, first_row, size), (n_rows, n_words), width = extent, rows.shape, present.shape[1]
    weights, matched = counts, counts[size:]
    lanes = ones[n_words + to_cache_line(ones[n_words:]) :]
    for at in range(n_words):
        ones[at] = -1

    lightest, heaviest, n_hits = MAX_WEIGHT, 0, 0
    for first in range(0, n_rows, size):
        count = min(size, n_rows - first)
        fill_tile(lanes, count, n_words, rows, first * n_words)
        if known is None:
            count_shared(lanes, count, n_words, ones, 0, weights)
            lightest, heaviest = _weight_bounds(weights, excluded, first, count, lightest, heaviest)
        for cue in range(len(best)):
            plan = plans[min(cue, len(plans) - 1)]
            if first == 0:
                weight, n_known, n_unseen = count_words(present, cue * width, width), n_features, 0
                if len(sizes):
                    weight, n_known, n_unseen = sizes[cue, 0], sizes[cue, 1], sizes[cue, 2]
                _begin_plan(terms, plan, weight, n_known, n_unseen)
            count_shared(lanes, count, n_words, present, cue * width, matched)
            if known is not None:
                count_shared(lanes, count, n_words, known, cue * n_words, weights)
                lightest, heaviest = _weight_bounds(
                    weights, excluded, first, count, plan.lightest, plan.heaviest
                )
            tile = first_row + first, count, lightest, heaviest
            n_hits = select_rows(
                terms, plan, matched, weights, tile, best[cue], cue, hits, n_hits, lines, sorting
            )
    return n_hits


@subroutine
def _mark(cues: Any, first_cue: int, end_cue: int, marks: Marks, first_bit: int, kept: int) -> None:
    """Set a bit for each cue in the marks of its features, and keep only the bits of `kept`."""
    starts, indices = cues
    for cue in range(first_cue, end_cue):
        for feature in indices[starts[cue] : starts[cue + 1]]:
            if feature < len(marks):
                marks[feature] = (marks[feature] | 1 << (first_bit + cue - first_cue)) & kept


@subroutine
def _count_marks(
    starts: Numbers,
    features: NDArray[np.int32],
    marks: Marks,
    n_bits: int,
    squares: TileCounts,
    counts: TileCounts,
) -> None:
    """Fill `counts[j, row]` for the cue with bit j of the marks."""
    n_rows, stride = len(starts) - 1, counts.shape[1]
    for first in range(0, n_rows, LANES):
        for lane in range(min(LANES, n_rows - first)):
            count_marked(marks, features, starts[first + lane], starts[first + lane + 1], squares, lane)
        for bit in range(0, n_bits, LANES):
            transpose_square(squares[bit * LANES :], counts, bit * stride + first, stride)


@inlined
def _list_weights(starts: Numbers, first: int, n_rows: int, weights: TileCounts) -> None:
    for row in range(np.uint64(n_rows)):
        weights[row] = starts[np.uint64(first + 1) + row] - starts[np.uint64(first) + row]


@kernel
def scan_sparse_rows(
    rows: Any,
    extent: Extent,
    excluded: Flags,
    present: Any,
    others: Any,
    sizes: Numbers,
    terms: CostTerms,
    best: Records,
    lines: Any,
    sorting: Any,
    hits: Numbers,
) -> int:
    """Walk each row's features once for MARK_BITS cues, or for half as many with their `others`.

    `rows` is (starts, features, marks). There is a mark for each feature, which is zero before and after.
    """
    (_, first_row, size), (starts, features, marks) = extent, rows
    n_rows, plans, step = (
        len(starts) - 1,
        np.empty(MARK_BITS, ROW_PLAN),
        MARK_BITS if others is None else LANES,
    )
    # A stride of a power of two would put all the cues' counts in one set of the cache.
    counts = np.empty((MARK_BITS, size + LANES), np.float32)
    weights, squares = np.empty(size, np.float32), np.empty(MARK_BITS * LANES, np.float32)

    lightest, heaviest, n_hits = MAX_WEIGHT, 0, 0
    for first_cue in range(0, len(best), step):
        end_cue = min(first_cue + step, len(best))
        _mark(present, first_cue, end_cue, marks, 0, _ALL)
        n_bits = end_cue - first_cue
        if others is not None:
            _mark(others[0], first_cue, end_cue, marks, step, _ALL)
            n_bits += step
        for first in range(0, n_rows, size):
            count = min(size, n_rows - first)
            if first_cue == 0 or size < n_rows:
                _list_weights(starts, first, count, weights)
                lightest, heaviest = _weight_bounds(weights, excluded, first, count, lightest, heaviest)
            _count_marks(starts[first : first + count + 1], features, marks, n_bits, squares, counts)
            tile = first_row + first, count, lightest, heaviest
            for cue in range(first_cue, end_cue):
                plan, matched = plans[cue - first_cue], counts[cue - first_cue]
                if first == 0:
                    _begin_plan(terms, plan, sizes[cue, 0], sizes[cue, 1], sizes[cue, 2])
                part, counted = tile, weights
                if others is not None:
                    counted = counts[step + cue - first_cue]
                    part = _known_part(tile, plan, others[1], weights, matched, counted)
                n_hits = select_rows(
                    terms, plan, matched, counted, part, best[cue], cue, hits, n_hits, lines, sorting
                )
        _mark(present, first_cue, end_cue, marks, 0, 0)
        if others is not None:
            _mark(others[0], first_cue, end_cue, marks, 0, 0)
    return n_hits


@subroutine
def _count_postings(lists: Any, cues: Any, cue: int, first: int, n_rows: int, counts: TileCounts) -> None:
    """Count a cue's features in the rows from `first`, by their posting lists."""
    (list_starts, postings), (starts, features) = lists, cues
    for row in range(n_rows):
        counts[row] = 0
    for feature in features[starts[cue] : starts[cue + 1]]:
        if feature < len(list_starts) - 1:
            start = find(postings, list_starts[feature], list_starts[feature + 1], first)
            for row in postings[start : find(postings, start, list_starts[feature + 1], first + n_rows)]:
                counts[np.uint64(row - first)] += np.float32(1)


@kernel
def scan_posting_lists(
    rows: Any,
    extent: Extent,
    excluded: Flags,
    present: Any,
    others: Any,
    sizes: Numbers,
    terms: CostTerms,
    best: Records,
    lines: Any,
    sorting: Any,
    hits: Numbers,
) -> int:
    """Add up each cue's posting lists, which suits cues that are few or have only rare features.

    `rows` is (their starts, the number of the first in its block, the block's (list starts, postings)).
    """
    (_, first_row, size), (starts, offset, lists) = extent, rows
    n_rows, plans, counts = len(starts) - 1, np.empty(len(best), ROW_PLAN), np.empty(3 * size, np.float32)
    weights, matched, known = counts, counts[size:], counts[2 * size :]

    lightest, heaviest, n_hits = MAX_WEIGHT, 0, 0
    for first in range(0, n_rows, size):
        count = min(size, n_rows - first)
        _list_weights(starts, first, count, weights)
        lightest, heaviest = _weight_bounds(weights, excluded, first, count, lightest, heaviest)
        tile = first_row + first, count, lightest, heaviest
        for cue in range(len(best)):
            plan, part, counted = plans[cue], tile, weights
            if first == 0:
                _begin_plan(terms, plan, sizes[cue, 0], sizes[cue, 1], sizes[cue, 2])
            _count_postings(lists, present, cue, offset + first, count, matched)
            if others is not None:
                _count_postings(lists, others[0], cue, offset + first, count, known)
                part, counted = _known_part(tile, plan, others[1], weights, matched, known), known
            n_hits = select_rows(
                terms, plan, matched, counted, part, best[cue], cue, hits, n_hits, lines, sorting
            )
    return n_hits
