"""Scan one index for a group of cues, and keep each cue's best patterns or all that qualify.

A scan is a sequence of steps, so that it can pause:

1. For each cue, the patterns in its posting lists.
2. For each tile, the probe: the patterns that have all of a cue's 16 rarest columns. A cue that mostly lost
   features finds its pattern here, for a small part of the work, and that makes step 3 short. Tiles
   in which every pattern lacks one of the cue's features are passed over.
3. For each tile, all other patterns.

Each pattern is offered in exactly one step.

A cue's `allowance` is the most of its columns that a pattern of the current tile may lack and still be among
the best. Counting stops when a whole vector of patterns is over it. Where that is late, two cues are counted
as a pair, which adds the columns that both have only once.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_costs import CostTerms, cost_limit
from assocmem.kernels.scan_counting import (
    COUNTER_WORDS,
    Cues,
    Words,
    count_lacks,
    count_pair,
    count_planes,
    next_probed,
)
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
    BLOCK_WORK,
    MAX_WORK,
    N_HITS,
    WORK,
    Scan,
    find,
    keep,
    least_useful,
    make_plans,
    pair_columns,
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
    prefetch,
    store,
    to_cache_line,
)
from assocmem.kernels.simd_counts import count_words

# Posting lists are counted over this many tiles at a time, so that the counters stay in the cache.
WINDOW_TILES = 64
_ONE = np.uint64(1)

# The probe reviews which cues are still searching after at least this many tiles.
_PROBE_TILES = 32
# Counting ends after about this many columns for each of the allowance: a pattern of dense features lacks
# every other column, and the best of a vector lasts longer.
_COLUMNS_PER_LACK = 3
# Columns are fetched this many cache lines before their use: enough to hide the wait for memory, and few
# enough to stay in the first-level cache. With 450, one cue of 256 bits takes a quarter longer.
_LINES_AHEAD = 320
# Cues that between them read a tile more often than this share the fetching of the whole next tile. Fewer
# fetch only their own columns.
_READS_TO_SHARE = 2.5
# Finding the columns that two cues share pays from about this many tiles on.
_PAIRED_TILES = 32
# Sharing fewer columns saves less than a pair costs.
_MIN_SHARED = 2 * BLOCK
# Of `Index.weights` and `Index.rows`, in one cache line.
_POSITIONS_PER_LINE = 16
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
def _harvest(scan: Scan, cue: int, tile: int, planes: Words, n_planes: int) -> None:
    """Offer the patterns of a tile that stayed within the allowance, those that lack the least first."""
    keep_separate()
    plan, weights = scan.plans[cue], scan.index.weights
    bias = (1 << n_planes) - 1 - plan.allowance
    for word in range(TILE_WORDS):
        first = tile * TILE_SIZE + word * 64
        n_lanes = min(64, len(weights) - first)
        if n_lanes <= 0:
            return
        waiting = ~planes[word] & ~np.uint64(0) >> np.uint64(64 - n_lanes)
        while waiting:
            lanes, count = waiting, 0
            for plane in range(n_planes, 0, -1):
                lower = lanes & ~planes[plane * TILE_WORDS + word]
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
def _offer_counted(
    scan: Scan, cue: int, tile: int, words: Words, which: int, planes: Words, n_planes: int
) -> None:
    """Offer those of a tile's patterns within the allowance that belong to this sweep."""
    plan = scan.plans[cue]
    # The probe passes over a tile that lacks one of the cue's features, and leaves all of it to step 3.
    if which != ALL and not plan.commonest & scan.index.tile_lacks[tile]:
        for at in range(0, TILE_WORDS, VECTOR_WORDS):
            unprobed = any_of_block(words, at, scan.slots, plan.first_column)
            store(planes, at, either(load(planes, at), unprobed if which == PROBED else invert(unprobed)))
    _harvest(scan, cue, tile, planes, n_planes)


@inlined
def _columns_read(plan: Any) -> int:
    """Estimate how many columns of a tile a cue reads when it is counted alone."""
    return min(plan.n_columns, _COLUMNS_PER_LACK * plan.allowance + BLOCK)  # type: ignore[no-any-return]


@inlined
def _is_worth_pairing(scan: Scan, cue: int) -> bool:
    """Say whether a cue and the next add fewer columns as a pair, which has no early exit, than alone."""
    if cue % 2 or cue + 1 == len(scan.plans):
        return False
    left, right = scan.plans[cue], scan.plans[cue + 1]
    n_columns, n_alone = left.n_columns + right.n_columns, _columns_read(left) + _columns_read(right)
    if min(left.allowance, right.allowance) <= 0 or 2 * n_alone < n_columns:
        return False
    if left.n_shared < 0:
        pair_columns(scan, cue)
    # Cues that share under a quarter have rare features, so alone they would end sooner than estimated.
    return bool(left.n_shared >= max(_MIN_SHARED, n_columns // 8) and n_columns - left.n_shared <= n_alone)


@inlined
def _scan_tile(scan: Scan, cue: int, is_pair: bool, tile: int, words: Words, which: int, ahead: int) -> None:
    """Scan a tile for a cue, or for it and the next."""
    plans, plan = scan.plans, scan.plans[cue]
    scan.totals[WORK] += (1 + is_pair) * (plan.end - plan.first_column) // BLOCK * BLOCK_WORK
    wide = narrow = cue  # the cues with the greater and the lesser allowance
    if is_pair:
        wide, narrow = (cue, cue + 1) if plan.allowance >= plans[cue + 1].allowance else (cue + 1, cue)
        shared = scan.paired_slots[plan.first_column : plan.first_column + plan.n_shared]
        has_wide, has_narrow = count_pair(
            words, scan.paired_slots, shared, plans[wide], plans[narrow], scan.planes
        )
        # Between them, the pairs fetch what is needed to offer a pattern of the next tile.
        position = (tile + 1) * TILE_SIZE + cue // 2 * _POSITIONS_PER_LINE % TILE_SIZE
        prefetch(scan.index.weights, position)
        prefetch(scan.index.rows, position)
    else:
        columns = scan.slots[plan.first_column : plan.end]
        has_wide, has_narrow = count_lacks(words, columns, plan.allowance, scan.planes, ahead), False
    if has_wide or has_narrow:
        n_planes = count_planes(plans[wide].allowance)
        for side in range(int(not has_wide), 1 + has_narrow):
            planes = scan.planes[side * COUNTER_WORDS :]
            _offer_counted(scan, narrow if side else wide, tile, words, which, planes, n_planes)


@inlined
def _review(
    scan: Scan, tile: int, end_tile: int, which: int, active: Cues, commonest: Cues
) -> tuple[int, int, int]:
    """List the cues that can gain from the tiles ahead.

    Return their number, about how many columns they will read of each tile, and the tile to review next.
    """
    classes = scan.index.tile_classes
    last = min(tile + (_PROBE_TILES if which == PROBED else 1), end_tile) - 1
    while last + 1 < end_tile and classes[last + 1, 1] == classes[last, 0]:
        last += 1
    n_active = n_read = 0
    for cue in range(len(scan.plans)):
        plan = scan.plans[cue]
        plan.allowance = plan.n_columns - least_useful(scan, cue, tile, last, plan.n_columns)
        plan.last_tile, commonest[n_active] = last, plan.commonest
        active[n_active] = plan.first_column << CUE_BITS | cue
        is_active = plan.allowance >= (which == UNPROBED)
        n_active += is_active
        n_read += is_active * (BLOCK if which == PROBED else _columns_read(plan))
    return n_active, n_read, last + 1


@inlined
def scan_tiles(scan: Scan, first_tile: int, end_tile: int, which: int, lists: Cues) -> int:
    """Scan tiles until the work of one call is spent, and return the next one. A tile serves every cue."""
    slabs, active, chosen, commonest = scan.index.slabs, lists[0], lists[1], lists[2]
    _, n_lines, column_words = slabs.shape
    n_active, next_review, share, tiles_ahead, may_pair = 0, first_tile, 0, 1, False
    for tile in range(first_tile, end_tile):
        if tile == next_review:
            n_active, n_read, next_review = _review(scan, tile, end_tile, which, active, commonest)
            tiles_ahead = min(max(_LINES_AHEAD // max(n_read, 1), 1), SLAB_TILES)
            share = n_lines // n_active + 1 if which != PROBED and n_read > _READS_TO_SHARE * n_lines else 0
            may_pair = (
                share > 0 and n_read > 2 * _MIN_SHARED * n_active and end_tile - first_tile >= _PAIRED_TILES
            )
        slab, place = divmod(tile, SLAB_TILES)
        words = slabs[slab, 0, place * TILE_WORDS :]
        n_chosen, lacked = 0, scan.index.tile_lacks[tile] if which == PROBED else 0
        for number in range(np.uint64(n_active)):
            chosen[np.uint64(n_chosen)] = active[number]
            n_chosen += commonest[number] & lacked == 0
        scan.totals[WORK] += BLOCK * n_active

        ahead = tiles_ahead * TILE_WORDS
        if place + tiles_ahead >= SLAB_TILES:
            ahead += (n_lines - 1) * column_words
        number = n_fetched = 0
        while number < n_chosen:
            if which == PROBED:
                number = next_probed(
                    words, scan.slots, chosen[:n_chosen], number, ahead, n_lines // BLOCK + 1
                )
                if number == n_chosen:
                    break
            cue = chosen[np.uint64(number)] % MAX_CUES
            is_pair = may_pair and _is_worth_pairing(scan, cue)
            while n_fetched < min((number + 1 + is_pair) * share, n_lines):
                prefetch(words, ahead + n_fetched * column_words)
                n_fetched += 1
            _scan_tile(scan, cue, is_pair, tile, words, which, 0 if share or which == PROBED else ahead)
            number += 1 + is_pair
        if scan.totals[WORK] > MAX_WORK:
            return tile + 1
    return end_tile


@kernel
def scan_index(
    arrays: Any,
    excluded: NDArray[np.bool],
    cues: Any,
    terms: CostTerms,
    extent: tuple[int, ...],
    steps: tuple[int, int],
    heaps: Records,
    hits: NDArray[np.int64],
) -> tuple[int, int]:
    """Take some of `range(*steps)`. Return the next step and the number of hits.

    `arrays` are those of an Index, and `excluded` is empty or has a flag for each row. `extent` is the
    memory's number of features, its row of this index's first pattern, the first and the end tile, and
    whether to probe. If `hits` is empty the heaps are updated; otherwise they only hold the limit of cost.
    """
    index = Index(*arrays)
    n_features, first_row, first_tile, end_tile, has_probe = extent
    words, starts, _ = cues
    n_cues, n_tiles = len(heaps), end_tile - first_tile
    n_slots = (
        count_words(words, 0, words.size)
        + (starts[n_cues] - starts[0] if len(starts) else 0)
        + BLOCK * n_cues
    )
    plans, slots = np.empty(n_cues, PLAN), np.empty(n_slots, np.int32)
    marks = np.empty((n_cues + 1, index.slabs.shape[1] // 64 + 1), np.uint64)
    make_plans(index, cues, n_features, plans, slots, marks)
    totals = np.empty(2, np.int64)
    totals[N_HITS] = totals[WORK] = 0
    planes, paired_slots = np.empty(2 * COUNTER_WORDS + TILE_WORDS, np.uint64), np.empty(n_slots, np.int32)
    planes = planes[to_cache_line(planes) :]
    scan = Scan(
        index, excluded, first_row, terms, plans, slots, marks, paired_slots, heaps, hits, totals, planes
    )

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
