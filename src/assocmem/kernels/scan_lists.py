"""Step 1 of a scan: the patterns in a cue's posting lists."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined
from assocmem.kernels.layout import (
    SLAB_TILES,
    TILE_SIZE,
)
from assocmem.kernels.plans import find
from assocmem.kernels.scan_state import WORK, Scan, keep, least_useful

# Posting lists are counted over this many tiles at a time, so that the counters stay in the cache.
WINDOW_TILES = 64
_ONE = np.uint64(1)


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
