"""What a scan collects: each cue's k best patterns, or all of its hits."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_layout import DISTANCE_BITS, NO_ROW, ROW_BITS, Records

# The places in `core.results.Status`.
_FOUND, _TIED, _WEAK, _NONE = range(4)

Counts = NDArray[np.int64]


@inlined
def _is_worse(cost: float, row: int, other_cost: float, other_row: int) -> bool:
    return cost > other_cost or (cost == other_cost and row > other_row)


@subroutine
def _replace_top(heap: Records, size: int, cost: float, row: int, matched: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        left, right = heap[child], heap[child + 1]
        if child + 1 < size and _is_worse(right.cost, right.row, left.cost, left.row):
            child += 1
        if not _is_worse(heap[child].cost, heap[child].row, cost, row):
            break
        heap[at] = heap[child]
        at = child
    entry = heap[at]
    entry.cost, entry.row, entry.matched = cost, row, matched


@inlined
def offer(heap: Records, cost: float, row: int, matched: int) -> bool:
    """Keep a pattern if it is among the best so far, and say whether it was."""
    k = len(heap) - 1
    worst, runner_up = heap[0], heap[k]
    if _is_worse(cost, row, worst.cost, worst.row):
        runner_up.cost = min(runner_up.cost, cost)
        return False
    if worst.row != NO_ROW:
        runner_up.cost = worst.cost
    _replace_top(heap, k, cost, row, matched)
    return True


@kernel
def clear_heaps(heaps: Records, limit: float) -> None:
    """Make every place vacant, for patterns that cost at most `limit`."""
    for cue in range(len(heaps)):
        for place in range(heaps.shape[1]):
            entry = heaps[cue, place]
            entry.cost, entry.row, entry.matched = limit, NO_ROW, 0
        heaps[cue, -1].cost = np.inf


@kernel
def sort_heaps(heaps: Records) -> None:
    """Put each cue's entries in order, best first."""
    for cue in range(len(heaps)):
        heap = heaps[cue]
        for last in range(len(heap) - 2, 0, -1):
            cost, row, matched = heap[last].cost, heap[last].row, heap[last].matched
            heap[last] = heap[0]
            _replace_top(heap, last, cost, row, matched)


@kernel
def judge(
    entries: Records,
    chance_cost: float,
    rows: NDArray[np.int64],
    matched: NDArray[np.int64],
    statuses: NDArray[np.uint8],
) -> None:
    """Write the row, the overlap and the status of each sorted entry, cue by cue."""
    k = entries.shape[1] - 1
    for cue in range(len(entries)):
        for rank in range(k):
            cost = entries[cue, rank].cost
            if entries[cue, rank].row == NO_ROW:
                status = _NONE
            elif cost == entries[cue, rank + 1].cost or (rank > 0 and cost == entries[cue, rank - 1].cost):
                status = _TIED
            else:
                status = _WEAK if cost > chance_cost else _FOUND
            at = cue * k + rank
            rows[at], matched[at], statuses[at] = entries[cue, rank].row, entries[cue, rank].matched, status


@kernel
def count_hits(hits: Counts, counts: Counts) -> None:
    """Add to each cue's number of hits."""
    for hit in hits:
        counts[hit >> DISTANCE_BITS + ROW_BITS] += 1


@kernel
def deal_hits(
    hits: Counts, ends: Counts, latest: Counts, is_shuffled: NDArray[np.bool], dealt: Counts
) -> None:
    """Append each hit to its cue's run, which ends at `dealt[ends[cue]]`, and flag the runs that do not rise.

    A scan meets supersets nearly in order, so this is several times faster than sorting all the hits.
    """
    for hit in hits:
        cue = hit >> DISTANCE_BITS + ROW_BITS
        is_shuffled[cue] |= hit < latest[cue]
        dealt[ends[cue]] = latest[cue] = hit
        ends[cue] += 1
