"""Scan one index for a group of cues, and keep each cue's best patterns or all that qualify.

A scan is a sequence of steps, so that it can pause:

1. For each cue, the patterns in its posting lists.
2. For each tile, the probe: the patterns that have all of a cue's 16 rarest columns. A cue that mostly lost
   features finds its pattern here, for a small part of the work, and that makes step 3 short. Tiles
   in which every pattern lacks one of the cue's features are passed over.
3. For each tile, all other patterns.

Each pattern is offered in exactly one step.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.costs import CostTerms
from assocmem.kernels.counting import MAX_PLANES
from assocmem.kernels.jit import kernel
from assocmem.kernels.layout import (
    PLAN,
    TILE_SIZE,
    Index,
    Records,
)
from assocmem.kernels.plans import count_ones, make_plans
from assocmem.kernels.scan_lists import WINDOW_TILES, scan_lists
from assocmem.kernels.scan_state import MAX_WORK, N_HITS, WORK, Scan
from assocmem.kernels.scan_tiles import ALL, scan_tiles
from assocmem.kernels.vectors import (
    BLOCK,
    VECTOR_WORDS,
)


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
