"""The weighted scan of posting lists, which serves every rule that is a sum over a cue's features.

    cost = the cue's cost + the cue's factor * the pattern's base - the sum of the gains

The sum runs over the cue's terms whose list holds the pattern, so only those lists are read. Infinite terms
are counted apart, as vetoes: a pattern competes if the terms lift all of its own and of the cue's.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.weighted_costs import rounded

Floats = NDArray[np.float64]

# What one cue has added up for one pattern. All zero between cues.
TALLY = np.dtype(
    [("gain", np.float64), ("matched", np.int32), ("lifted", np.int32), ("is_touched", np.int64)]
)
# A call returns after about this many postings.
_BUDGET = 2_000_000


class WeightedLists(NamedTuple):
    """A segment under one rule. Each kind of term, such as present or unknown, has its own gains."""

    list_starts: NDArray[np.int64]
    rows: NDArray[np.int32]
    gains: Floats
    """Of shape (n_kinds, n_postings)."""
    lifted: NDArray[np.int8]
    """Of the same shape: the vetoes that a posting takes away."""
    bases: Floats
    vetoes: NDArray[np.int32]
    """For each row, its infinite terms against an empty cue."""
    cheapest: NDArray[np.int32]
    """The rows that compete even if they are in none of a cue's lists, by base and then by row."""
    run_ends: NDArray[np.int32]
    """For each of `cheapest`, where those with the same base end."""
    excluded: NDArray[np.bool]
    """A flag for each row that does not compete, or no flags."""
    first_row: int


class CueTerms(NamedTuple):
    """Cues under one rule. Cue i has the terms from `starts[i]` to `starts[i + 1]`."""

    starts: NDArray[np.int64]
    features: NDArray[np.int32]
    """For each term. One that a segment has no list for is skipped there."""
    kinds: NDArray[np.int8]
    is_present: NDArray[np.bool]
    """For each term, whether the patterns in its list count it as matched."""
    costs: Floats
    """For each cue, as are the rest."""
    factors: Floats
    """Never negative."""
    vetoes: NDArray[np.int32]


@inlined
def _is_excluded(lists: Any, row: int) -> bool:
    return len(lists.excluded) > 0 and lists.excluded[row]


@subroutine
def _offer_untouched(lists: Any, cue_cost: float, factor: float, tallies: Records, heap: Records) -> None:
    place = 0
    while place < len(lists.cheapest):
        row = lists.cheapest[place]
        cost = rounded(cue_cost + factor * lists.bases[row])
        if cost > heap[0].cost:
            return
        is_skipped = tallies[row].is_touched != 0 or _is_excluded(lists, row)
        goes_on = is_skipped or offer(heap, cost, lists.first_row + row, 0)
        place = place + 1 if goes_on else lists.run_ends[place]


@kernel
def scan_postings(
    lists: Any, cues: Any, first: int, end: int, heaps: Records, tallies: Records, touched: NDArray[np.int32]
) -> int:
    """Offer a segment to the heaps of some of the cues from `first` to `end`, and return the next cue."""
    list_starts, rows, work = lists.list_starts, lists.rows, 0
    for cue in range(first, end):
        heap, cue_cost, factor, n_touched = heaps[cue], cues.costs[cue], cues.factors[cue], 0
        for term in range(cues.starts[cue], cues.starts[cue + 1]):
            feature, is_present = cues.features[term], cues.is_present[term]
            if feature >= len(list_starts) - 1:
                continue
            gains, lifted = lists.gains[cues.kinds[term]], lists.lifted[cues.kinds[term]]
            work += list_starts[feature + 1] - list_starts[feature]
            for posting in range(list_starts[feature], list_starts[feature + 1]):
                row = rows[posting]
                tally = tallies[row]
                touched[n_touched] = row
                n_touched += 1 - tally.is_touched
                tally.is_touched = 1
                tally.gain += gains[posting]
                tally.matched += is_present
                tally.lifted += lifted[posting]
        for row in touched[:n_touched]:
            tally = tallies[row]
            cost = rounded(cue_cost + factor * lists.bases[row] - tally.gain)
            is_allowed = tally.lifted == cues.vetoes[cue] + lists.vetoes[row]
            if cost <= heap[0].cost and is_allowed and not _is_excluded(lists, row):
                offer(heap, cost, lists.first_row + row, tally.matched)
        if not cues.vetoes[cue]:
            _offer_untouched(lists, cue_cost, factor, tallies, heap)
        for row in touched[:n_touched]:
            tally = tallies[row]
            tally.gain, tally.matched, tally.lifted, tally.is_touched = 0.0, 0, 0, 0
        work += 16 * len(heap)
        if work > _BUDGET:
            return cue + 1
    return end
