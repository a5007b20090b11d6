"""Scan one index for a group of cues, and keep each cue's best patterns or all that qualify.

A scan is a sequence of steps, so that it can pause:

1. For each cue, the patterns in its posting lists.
2. For each tile, the probe: the patterns that have all of a cue's 16 rarest columns. A cue that mostly lost
   features finds its pattern here, for a small part of the work, and that makes step 3 short. Tiles
   in which every pattern lacks one of the cue's features are passed over.
3. For each tile, all other patterns.

Each pattern is offered in exactly one step.

A cue's `allowance` is the most of its columns that a pattern of the current tile may lack and still be among
the best. Counting stops when a whole vector of patterns is over it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_costs import CostTerms, cost_limit
from assocmem.kernels.scan_counting import MAX_PLANES, Cues, Words, count_lacks, next_probed, prefetch_share
from assocmem.kernels.scan_layout import (
    CUE_BITS,
    MAX_CUES,
    PLAN,
    SLAB_TILES,
    TILE_SIZE,
    TILE_WORDS,
    Index,
    Records,
)
from assocmem.kernels.scan_state import (
    MAX_WORK,
    N_HITS,
    WORK,
    Scan,
    count_ones,
    find,
    keep,
    least_useful,
    make_plans,
)
from assocmem.kernels.simd import (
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

# Posting lists are counted over this many tiles at a time, so that the counters stay in the cache.
WINDOW_TILES = 64
_ONE = np.uint64(1)

# With fewer cues than this, most of a tile goes unread, and each cue fetches only its own columns ahead.
_FEW_CUES = 4
# Up to this many columns, two slabs fit in the cache, and a cue fetches a whole slab ahead, not one tile.
_CACHED_LINES = 512
# The probe reviews which cues are still searching after at least this many tiles.
_PROBE_TILES = 32
# Which of a tile's patterns a sweep offers.
PROBED, UNPROBED, ALL = range(3)


@inlined
def scan_lists(
    scan: Scan, cue: int, tiles: tuple[int, int], counts: NDArray[np.int32], cursors: NDArray[np.int64]
) -> None:
    """Offer the patterns in a cue's posting lists: first those in several, which often rule out the rest."""
    index, plan, postings = scan.index, scan.plans[cue], scan.index.postings
    lists = scan.slots[plan.first_list : plan.first_column]
    for sweep in range(int(len(lists) < 2), 2 if len(lists) else 0):
        most = plan.n_columns + (1 if sweep else len(lists))
        if sweep and least_useful(scan, cue, tiles[0], tiles[1] - 1, most) > most:
            return
        for number in range(len(lists)):
            first, end = index.list_starts[lists[number]], index.list_starts[lists[number] + 1]
            cursors[number] = find(postings, first, end, tiles[0] * TILE_SIZE)
            scan.totals[WORK] += 3 * (end - first)

        for first_tile in range(tiles[0], tiles[1], WINDOW_TILES):
            end_tile = min(first_tile + WINDOW_TILES, tiles[1])
            start, stop, n_seen = first_tile * TILE_SIZE, end_tile * TILE_SIZE, 0
            seen = counts[len(counts) // 2 :]
            for number in range(len(lists)):
                at, end = cursors[number], index.list_starts[lists[number] + 1]
                while at < end and postings[at] < stop:
                    place = np.uint64(postings[at] - start)
                    seen[n_seen] = place
                    n_seen += counts[place] == 0
                    counts[place] += 1
                    at += 1
                cursors[number] = at

            needed = -1
            for place in seen[:n_seen]:
                matched, counts[place] = counts[place] + plan.n_columns, 0
                if (matched == plan.n_columns + 1) != sweep or matched < needed:
                    continue
                if needed < 0:
                    needed = least_useful(scan, cue, first_tile, end_tile - 1, most)
                slab, lane = divmod(start + place, SLAB_TILES * TILE_SIZE)
                words = index.slabs[slab]
                for at in range(plan.first_column, plan.first_column + plan.n_columns):
                    if matched < needed:
                        break
                    word = words.flat[scan.slots[at] + (lane >> 6)]
                    matched -= np.int64(word >> np.uint64(lane & 63) & _ONE)
                if matched >= needed:
                    keep(scan, cue, start + place, matched)


@inlined
def is_listed(scan: Scan, plan: Any, position: int) -> bool:
    starts, postings = scan.index.list_starts, scan.index.postings
    for number in range(plan.first_list, plan.first_column):
        end = starts[scan.slots[number] + 1]
        at = find(postings, starts[scan.slots[number]], end, position)
        if at < end and postings[at] == position:
            return True
    return False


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
            limit, is_one_weight = (
                cost_limit(scan.terms, scan.heaps[cue]),
                weights[first] == weights[first + n_lanes - 1],
            )
            while lanes:
                position = first + lowest_bit(lanes)
                lanes &= lanes - _ONE
                if is_listed(scan, plan, position):
                    continue
                if not keep(scan, cue, position, plan.n_columns - count + bias) and is_one_weight:
                    break
            if cost_limit(scan.terms, scan.heaps[cue]) < limit:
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


@kernel
def scan_index(
    arrays: Any,
    removed: NDArray[np.bool],
    cues: Any,
    terms: CostTerms,
    extent: tuple[int, ...],
    steps: tuple[int, int],
    heaps: Records,
    hits: NDArray[np.int64],
) -> tuple[int, int]:
    """Take some of `range(*steps)`. Return the next step and the number of hits.

    `arrays` are those of an Index, and `removed` is empty or has a flag for each row. `extent` is the
    memory's number of features, its row of this index's first pattern, the first and the end tile, and
    whether to probe. If `hits` is empty the heaps are updated; otherwise they only hold the limit of cost.
    """
    index = Index(*arrays)
    n_features, first_row, first_tile, end_tile, has_probe = extent
    words, starts, _ = cues
    n_cues, n_tiles = len(heaps), end_tile - first_tile
    n_slots = count_ones(words) + (starts[n_cues] - starts[0] if len(starts) else 0) + BLOCK * n_cues
    plans, slots = np.empty(n_cues, PLAN), np.empty(n_slots, np.int32)
    make_plans(index, cues, n_features, plans, slots, np.empty(index.slabs.shape[1] // 64 + 1, np.uint64))
    totals = np.empty(2, np.int64)
    totals[N_HITS] = totals[WORK] = 0
    planes = np.empty(MAX_PLANES * VECTOR_WORDS, np.uint64)
    scan = Scan(index, removed, first_row, terms, plans, slots, heaps, hits, totals, planes)

    step, end_step = steps
    if len(index.postings) and step < n_cues:
        counts = np.empty(2 * (min(n_tiles, WINDOW_TILES) * TILE_SIZE + 1), np.int32)
        for at in range(len(counts) // 2):
            counts[at] = 0
        cursors = np.empty(n_slots, np.int64)
        while step < n_cues:
            scan_lists(scan, step, (first_tile, end_tile), counts, cursors)
            step += 1
            if totals[WORK] > MAX_WORK:
                return step, totals[N_HITS]

    lists = np.empty((3, n_cues), np.int64)
    step = max(step, n_cues if has_probe else n_cues + n_tiles)
    while step < end_step and totals[WORK] <= MAX_WORK:
        sweep, n_done = divmod(step - n_cues, n_tiles)
        tile = first_tile + n_done
        step += scan_tiles(scan, tile, end_tile, sweep if has_probe else ALL, lists) - tile
    return step, totals[N_HITS]
