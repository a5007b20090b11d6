"""Steps 2 and 3 of a scan: the patterns that are found through a cue's bit columns.

A cue's `allowance` is the most of its columns that a pattern of the current tile may lack and still be among
the best. Counting stops when a whole vector of patterns is over it.
"""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.counting import Cues, Words, count_lacks, next_probed, prefetch_share
from assocmem.kernels.jit import inlined, subroutine
from assocmem.kernels.layout import (
    CUE_BITS,
    MAX_CUES,
    SLAB_TILES,
    TILE_SIZE,
    TILE_WORDS,
)
from assocmem.kernels.scan_lists import is_listed
from assocmem.kernels.scan_state import MAX_WORK, WORK, Scan, keep, least_useful
from assocmem.kernels.vectors import (
    BLOCK,
    VECTOR_WORDS,
    any_of_block,
    either,
    invert,
    keep_separate,
    load,
    lowest_bit,
    store,
)

# With fewer cues than this, most of a tile goes unread, and each cue fetches only its own columns ahead.
_FEW_CUES = 4
# Up to this many columns, two slabs fit in the cache, and a cue fetches a whole slab ahead, not one tile.
_CACHED_LINES = 512
# The probe reviews which cues are still searching after at least this many tiles.
_PROBE_TILES = 32
_ONE = np.uint64(1)
# Which of a tile's patterns a sweep offers.
PROBED, UNPROBED, ALL = range(3)


@subroutine
def _harvest(
    scan: Scan, cue: int, tile: int, first_word: int, planes: NDArray[np.uint64], n_planes: int
) -> None:
    """Offer the patterns of one vector that stayed within the allowance, those that lack the least first.

    Plane 0 marks the patterns that went over. The next `n_planes` hold the counters, lowest bit first.
    """
    keep_separate()
    plan, weights = scan.plans[cue], scan.index.weights
    bias = (1 << n_planes) - 1 - plan.allowance
    for word in range(VECTOR_WORDS):
        first = tile * TILE_SIZE + (first_word + word) * 64
        n_lanes = min(64, len(weights) - first)
        if n_lanes <= 0:
            return
        waiting = ~planes[word] & ~np.uint64(0) >> np.uint64(64 - n_lanes)
        while waiting:
            lanes, count = waiting, 0
            for plane in range(n_planes, 0, -1):
                lower = lanes & ~planes[plane * VECTOR_WORDS + word]
                count += count + (lower == 0)
                lanes = lower if lower else lanes
            if count - bias > plan.allowance:
                break
            waiting ^= lanes
            limit, is_one_weight = scan.heaps[cue, 0].cost, weights[first] == weights[first + n_lanes - 1]
            while lanes:
                position = first + lowest_bit(lanes)
                lanes &= lanes - _ONE
                if is_listed(scan, plan, position):
                    continue
                if not keep(scan, cue, position, plan.n_columns - count + bias) and is_one_weight:
                    break
            if scan.heaps[cue, 0].cost < limit:
                plan.allowance = plan.n_columns - least_useful(
                    scan, cue, tile, plan.last_tile, plan.n_columns
                )


@inlined
def _scan_tile(scan: Scan, cue: int, tile: int, words: Words, which: int, ahead: int) -> None:
    plan, planes = scan.plans[cue], scan.planes
    columns = scan.slots[plan.first_column : plan.end]
    scan.totals[WORK] += len(columns)
    for at in range(0, TILE_WORDS, VECTOR_WORDS):
        n_planes = count_lacks(words[at:], columns, plan.allowance, planes, 0 if at else ahead)
        if n_planes < 0:
            continue
        # The probe passes over a tile that lacks one of the cue's features, and leaves all of it to step 3.
        if which != ALL and not plan.commonest & scan.index.tile_lacks[tile]:
            unprobed = any_of_block(words, at, columns, 0)
            store(planes, 0, either(load(planes, 0), unprobed if which == PROBED else invert(unprobed)))
        _harvest(scan, cue, tile, at, planes, n_planes)


@inlined
def _review(
    scan: Scan, tile: int, end_tile: int, which: int, active: Cues, commonest: Cues
) -> tuple[int, int]:
    """List the cues that can gain from the tiles ahead. Return their number, and the tile to review next."""
    classes = scan.index.tile_classes
    last = min(tile + (_PROBE_TILES if which == PROBED else 1), end_tile) - 1
    while last + 1 < end_tile and classes[last + 1, 1] == classes[last, 0]:
        last += 1
    n_active = 0
    for cue in range(len(scan.plans)):
        plan = scan.plans[cue]
        plan.allowance = plan.n_columns - least_useful(scan, cue, tile, last, plan.n_columns)
        plan.last_tile, commonest[n_active] = last, plan.commonest
        active[n_active] = plan.first_column << CUE_BITS | cue
        n_active += plan.allowance >= (which == UNPROBED)
    return n_active, last + 1


@inlined
def scan_tiles(scan: Scan, first_tile: int, end_tile: int, which: int, lists: Cues) -> int:
    """Scan tiles until the work of one call is spent, and return the next one. A tile serves every cue."""
    slabs, active, chosen, commonest = scan.index.slabs, lists[0], lists[1], lists[2]
    _, n_lines, column_words = slabs.shape
    n_active, next_review = 0, first_tile
    for tile in range(first_tile, end_tile):
        if tile == next_review:
            n_active, next_review = _review(scan, tile, end_tile, which, active, commonest)
        slab, place = divmod(tile, SLAB_TILES)
        words = slabs[slab, 0, place * TILE_WORDS :]
        n_chosen, lacked = 0, scan.index.tile_lacks[tile] if which == PROBED else 0
        for number in range(np.uint64(n_active)):
            chosen[np.uint64(n_chosen)] = active[number]
            n_chosen += commonest[number] & lacked == 0
        scan.totals[WORK] += BLOCK * n_active

        to_next = TILE_WORDS if place + 1 < SLAB_TILES else n_lines * column_words - place * TILE_WORDS
        ahead = n_lines * column_words if n_lines <= _CACHED_LINES else to_next
        share = 0 if n_active < _FEW_CUES else min(BLOCK, n_lines // n_active + 1)
        number = 0
        while number < n_chosen:
            if which == PROBED:
                number = next_probed(
                    words, scan.slots, chosen[:n_chosen], number, ahead, n_lines // BLOCK + 1
                )
                if number == n_chosen:
                    break
            else:
                prefetch_share(words, to_next + number * share * column_words, share, column_words)
            _scan_tile(scan, chosen[number] % MAX_CUES, tile, words, which, 0 if share else ahead)
            number += 1
        if scan.totals[WORK] > MAX_WORK:
            return tile + 1
    return end_tile
