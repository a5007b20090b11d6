"""The weighted scan of packed rows.

A vector holds one cue in each lane. For each byte of a row, a table gives what that byte costs each cue,
rounded down to 16 bits, so 32 look-ups bound a 256-bit row's cost for 16 or 32 cues at once. Only a row whose
bound reaches a cue's kth best so far is scored exactly.

It needs cues of bits. For the best of 20,000 dense rows, that makes it 4 times as fast as `weighted_soft`,
and over 20 times as fast as `weighted_postings`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import (
    FULL,
    LANES,
    TABLE_STRIDE,
    add_lanes,
    count_ones,
    in_every_lane,
    lanes_at_most,
    load,
    look_up_bytes,
    lowest_bit,
    store,
    to_cache_line,
)
from assocmem.kernels.weighted_costs import TOTAL_GRID, rounded

Floats = NDArray[np.float64]
Coarse = NDArray[np.uint16]
Words = NDArray[np.int64]

# The tables of this many words fill half of a typical second-level cache. Wider rows take several passes.
_PASS_WORDS = 4
_BYTE_TABLE = TABLE_STRIDE * LANES


class PackedRows(NamedTuple):
    """A segment under one rule. A coarse cost is the exact one times `scale`, rounded down, or FULL."""

    words: Words
    excluded: NDArray[np.bool]
    """A flag for each row that does not compete, or no flags."""
    row_costs: Floats
    """From the prior: one for each row, or none."""
    coarse_row_costs: Coarse
    costs: Floats
    """Of shape (2, n_features + 1): of each feature when extra and when missing. The last is any new one."""
    coarse_costs: Coarse
    """Of shape (2, the segment's features)."""
    scale: float
    heaviest: int
    """For a cue of this weight or less, only an infinite cost makes a bound of FULL."""
    first_row: int


class ListedCues(NamedTuple):
    """Each cue's present features and its other listed ones, which are either absent or unknown."""

    starts: Words
    present: NDArray[np.int32]
    other_starts: Words
    others: NDArray[np.int32]
    lists_absent: bool
    """If so, a feature in neither list is unknown. If not, it is absent."""


@subroutine
def _pack_cue(rows: Any, listed: Any, number: int, cue: Words, known: Words) -> float:
    """Write a cue as words. Return what its features beyond this segment's cost every row."""
    costs, n_features, offset = rows.costs, rows.coarse_costs.shape[1], 0.0
    for word in range(len(cue)):
        cue[word] = known[word] = 0
    for feature in listed.present[listed.starts[number] : listed.starts[number + 1]]:
        if feature < n_features:
            cue[feature >> 6] |= 1 << (feature & 63)
        else:
            offset += costs[0, min(feature, costs.shape[1] - 1)]
    for feature in listed.others[listed.other_starts[number] : listed.other_starts[number + 1]]:
        if feature < n_features:
            known[feature >> 6] |= 1 << (feature & 63)
    for word in range(len(cue)):
        known[word] = known[word] | cue[word] if listed.lists_absent else ~known[word]
    return offset


@subroutine
def _fill_byte_table(
    coarse: Coarse, cues: Words, known: Words, n_cues: int, byte: int, table: Coarse, at: int
) -> None:
    """Write what each value of one byte costs each cue, doubling the table for each bit."""
    choices = len(table) - 2 * LANES
    store(table, at, in_every_lane(0))
    for bit in range(8):
        feature = 8 * byte + bit
        store(table, choices, in_every_lane(0))
        store(table, choices + LANES, in_every_lane(0))
        for lane in range(n_cues if feature < coarse.shape[1] else 0):
            lacks = ~cues[lane, feature >> 6] >> (feature & 63) & 1
            is_known = known[lane, feature >> 6] >> (feature & 63) & 1
            table[choices + lacks * LANES + lane] = is_known * coarse[lacks, feature]
        if_clear, if_set = load(table, choices), load(table, choices + LANES)
        for place in range(at, at + (LANES << bit), LANES):
            lower = load(table, place)
            store(table, place, add_lanes(lower, if_clear))
            store(table, place + (LANES << bit), add_lanes(lower, if_set))


@inlined
def _limit(rows: Any, heap: Records, offset: float, weight: int) -> int:
    """Return the greatest bound that a row can have, and yet enter the heap."""
    limit = (heap[0].cost - offset + 1 / TOTAL_GRID) * rows.scale
    return int(max(0.0, min(limit, FULL - (weight <= rows.heaviest))))


@subroutine
def _score(rows: Any, row: int, cue: Words, known: Words, offset: float, heap: Records) -> None:
    if len(rows.excluded) and rows.excluded[row]:
        return
    costs, matched = rows.costs, 0
    cost = offset + (rows.row_costs[row] if len(rows.row_costs) else 0.0)
    for word in range(len(cue)):
        pattern = rows.words[row, word]
        matched += count_ones(pattern & cue[word])
        differing = (pattern ^ cue[word]) & known[word]
        while differing:
            bit = lowest_bit(differing)
            cost += costs[pattern >> bit & 1, 64 * word + bit]
            differing &= differing - 1
    if cost < math.inf:
        offer(heap, rounded(cost), rows.first_row + row, matched)


@kernel
def scan_packed(rows: Any, start: int, stop: int, listed: Any, first_cue: int, heaps: Records) -> None:
    """Offer the rows from `start` to `stop` to the heaps of the listed cues from `first_cue` on."""
    words, priors, n_words = rows.words, rows.coarse_row_costs, rows.words.shape[1]
    cues, known = np.empty((LANES, n_words), np.int64), np.empty((LANES, n_words), np.int64)
    weights, offsets, limits = np.empty(LANES, np.int64), np.empty(LANES), np.empty(LANES, np.uint16)
    table = np.empty(8 * min(n_words, _PASS_WORDS) * _BYTE_TABLE + 4 * LANES, np.uint16)
    table = table[to_cache_line(table) :]
    bounds = np.empty((stop - start) * LANES if n_words > _PASS_WORDS else 0, np.uint16)
    for first in range(0, len(heaps), LANES):
        n_cues = min(LANES, len(heaps) - first)
        for lane in range(n_cues):
            number = first_cue + first + lane
            offsets[lane] = _pack_cue(rows, listed, number, cues[lane], known[lane])
            weights[lane] = listed.starts[number + 1] - listed.starts[number]
            limits[lane] = _limit(rows, heaps[first + lane], offsets[lane], weights[lane])
        for low in range(0, max(1, n_words), _PASS_WORDS):
            high = min(low + _PASS_WORDS, n_words)
            for byte in range(8 * (high - low)):
                _fill_byte_table(
                    rows.coarse_costs, cues, known, n_cues, 8 * low + byte, table, byte * _BYTE_TABLE
                )
            for row in range(start, stop):
                at = (row - start) * LANES
                bound = load(bounds, at) if low else in_every_lane(priors[row] if len(priors) else 0)
                for word in range(low, high):
                    terms = look_up_bytes(table, 8 * (word - low) * _BYTE_TABLE, words[row, word])
                    bound = add_lanes(bound, terms)
                if high < n_words:
                    store(bounds, at, bound)
                    continue
                hopeful = lanes_at_most(bound, load(limits, 0)) & ((1 << n_cues) - 1)
                while hopeful:
                    lane = lowest_bit(hopeful)
                    _score(rows, row, cues[lane], known[lane], offsets[lane], heaps[first + lane])
                    limits[lane] = _limit(rows, heaps[first + lane], offsets[lane], weights[lane])
                    hopeful &= hopeful - 1
