"""The weighted scan of posting lists, for sparse patterns and for frequencies.

A pattern that shares nothing with a cue costs its own base plus the cue's. Each shared feature takes a gain
off that, so only the cue's lists are read. Infinite terms are counted apart, as vetoes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.weighted_costs import rounded

Floats = NDArray[np.float64]

# What one cue has added up for one pattern. All zero between cues.
TALLY = np.dtype([("gain", np.float64), ("matched", np.int32), ("lifted", np.int32)])
# A call returns after about this many postings.
_BUDGET = 2_000_000


class Postings(NamedTuple):
    """A segment under one rule."""

    list_starts: NDArray[np.int64]
    rows: NDArray[np.int32]
    gains: Floats
    lifted: NDArray[np.int8]
    """For each posting, the vetoes that a match takes away."""
    bases: Floats
    vetoes: NDArray[np.int32]
    """For each row, its infinite terms against an empty cue."""
    cheapest: NDArray[np.int32]
    """The rows that have no veto, by base and then by row."""
    run_ends: NDArray[np.int32]
    """For each of `cheapest`, where those with the same base end."""
    excluded: NDArray[np.bool]
    """A flag for each row that does not compete, or no flags."""
    extra_costs: Floats
    """For each feature, and last for any unknown one."""
    first_row: int


@inlined
def _is_excluded(postings: Any, row: int) -> bool:
    return len(postings.excluded) > 0 and postings.excluded[row]


@subroutine
def _offer_untouched(postings: Any, cue_cost: float, tallies: Records, heap: Records) -> None:
    place = 0
    while place < len(postings.cheapest):
        row = postings.cheapest[place]
        cost = rounded(cue_cost + postings.bases[row])
        if cost > heap[0].cost:
            return
        is_skipped = tallies[row].matched > 0 or _is_excluded(postings, row)
        goes_on = is_skipped or offer(heap, cost, postings.first_row + row, 0)
        place = place + 1 if goes_on else postings.run_ends[place]


@kernel
def scan_postings(
    postings: Any,
    starts: NDArray[np.int64],
    indices: NDArray[np.int32],
    heaps: Records,
    tallies: Records,
    touched: NDArray[np.int32],
) -> int:
    """Offer a segment to the heaps of the first cues, and return how many cues that was."""
    list_starts, extra_costs, work = postings.list_starts, postings.extra_costs, 0
    for cue in range(len(heaps)):
        heap, cue_cost, cue_vetoes, n_touched = heaps[cue], 0.0, 0, 0
        for entry in range(starts[cue], starts[cue + 1]):
            feature = indices[entry]
            extra_cost = extra_costs[min(feature, len(extra_costs) - 1)]
            if extra_cost == math.inf:
                cue_vetoes += 1
            else:
                cue_cost += extra_cost
            if feature >= len(list_starts) - 1:
                continue
            work += list_starts[feature + 1] - list_starts[feature]
            for posting in range(list_starts[feature], list_starts[feature + 1]):
                row = postings.rows[posting]
                tally = tallies[row]
                touched[n_touched] = row
                n_touched += tally.matched == 0
                tally.gain += postings.gains[posting]
                tally.matched += 1
                tally.lifted += postings.lifted[posting]
        for row in touched[:n_touched]:
            tally = tallies[row]
            cost = rounded(cue_cost + postings.bases[row] - tally.gain)
            is_allowed = tally.lifted == cue_vetoes + postings.vetoes[row]
            if cost <= heap[0].cost and is_allowed and not _is_excluded(postings, row):
                offer(heap, cost, postings.first_row + row, tally.matched)
        if not cue_vetoes:
            _offer_untouched(postings, cue_cost, tallies, heap)
        for row in touched[:n_touched]:
            tally = tallies[row]
            tally.gain, tally.matched, tally.lifted = 0.0, 0, 0
        work += 16 * len(heap)
        if work > _BUDGET:
            return cue + 1
    return len(heaps)
