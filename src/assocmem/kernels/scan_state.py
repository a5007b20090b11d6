"""What every step of a scan shares, and how it offers a pattern."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.costs import CostTerms, cost_of, least_overlap
from assocmem.kernels.counting import Words
from assocmem.kernels.heaps import offer
from assocmem.kernels.jit import inlined
from assocmem.kernels.layout import (
    DISTANCE_BITS,
    ROW_BITS,
    Index,
    Records,
)

# The work of one call, in columns of one tile: about 30 ms. Handling one pattern counts as `_PATTERN_WORK`.
MAX_WORK = 12_000_000
_PATTERN_WORK = 20
# The places in `Scan.totals`.
N_HITS, WORK = range(2)


class Scan(NamedTuple):
    """The arguments of `kernels.scan.scan_index`, and its working arrays."""

    index: Index  # type: ignore[assignment]
    removed: NDArray[np.bool]
    first_row: int
    terms: CostTerms
    plans: Records
    slots: NDArray[np.int32]
    heaps: Records
    hits: NDArray[np.int64]
    totals: NDArray[np.int64]
    planes: Words


@inlined
def keep(scan: Scan, cue: int, position: int, matched: int) -> bool:
    """Offer a pattern. Return False if it loses, as any later one with the same counts then will."""
    scan.totals[WORK] += _PATTERN_WORK
    plan, heap, weight = scan.plans[cue], scan.heaps[cue], scan.index.weights[position]
    cost = cost_of(scan.terms, plan, matched, weight)
    if cost > heap[0].cost:
        return False
    row = scan.index.rows[position]
    if len(scan.removed) and scan.removed[row]:
        return True
    if not len(scan.hits):
        return offer(heap, cost, scan.first_row + row, matched)
    # Hits that do not fit are counted, and the caller comes back with more room.
    if scan.totals[N_HITS] < len(scan.hits):
        distance = weight + plan.weight - 2 * matched
        scan.hits[scan.totals[N_HITS]] = (cue << DISTANCE_BITS | distance) << ROW_BITS | scan.first_row + row
    scan.totals[N_HITS] += 1
    return True


@inlined
def least_useful(scan: Scan, cue: int, first_tile: int, last_tile: int, most: int) -> int:
    """Return the least overlap that a pattern of these tiles needs, or `most + 1` if that is more."""
    index = scan.index
    weights = index.classes[index.tile_classes[first_tile, 0] : index.tile_classes[last_tile, 1] + 1]
    return least_overlap(scan.terms, scan.plans[cue], weights, scan.heaps[cue, 0].cost, most)
