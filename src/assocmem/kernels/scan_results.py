"""What a scan collects: each cue's k best patterns, or all of its hits."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_costs import CostTerms, cost_of, set_sizes
from assocmem.kernels.scan_layout import DISTANCE_BITS, NO_ROW, PLAN, ROW_BITS, Records

Counts = NDArray[np.int64]


@inlined
def _is_worse(cost: float, row: int, other_cost: float, other_row: int) -> bool:
    return (cost > other_cost) | (cost == other_cost) & (row > other_row)


@subroutine
def _sink(heap: Records, at: int, size: int, cost: float, row: int, matched: int) -> None:
    """Put an entry in the place `at`, or as far below it as better entries belong."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        left, right = heap[child], heap[child + 1]
        child += (child + 1 < size) & _is_worse(right.cost, right.row, left.cost, left.row)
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
    _sink(heap, 0, k, cost, row, matched)
    return True


@kernel
def clear_heaps(heaps: Records, limit: float) -> None:
    """Make every place vacant, for patterns that cost at most `limit`."""
    for cue in range(len(heaps)):
        for place in range(heaps.shape[1]):
            entry = heaps[cue, place]
            entry.cost, entry.row, entry.matched = limit, NO_ROW, 0
        heaps[cue, -1].cost = np.inf


@subroutine
def _sort_heap(heap: Records, size: int) -> None:
    for last in range(size - 1, 0, -1):
        cost, row, matched = heap[last].cost, heap[last].row, heap[last].matched
        heap[last] = heap[0]
        _sink(heap, 0, last, cost, row, matched)


@kernel
def sort_heaps(heaps: Records) -> None:
    """Put each cue's entries in order, best first."""
    for cue in range(len(heaps)):
        _sort_heap(heaps[cue], heaps.shape[1] - 1)


@inlined
def sort_run(entries: Records, size: int) -> None:
    """Put the first entries in order, by cost and then by row. One spare entry must follow them."""
    for at in range(size // 2 - 1, -1, -1):
        _sink(entries, at, size, entries[at].cost, entries[at].row, entries[at].matched)
    _sort_heap(entries, size)


@kernel
def sort_runs(entries: Records, starts: Counts) -> None:
    """Put each run of entries in order, by cost and then by row. One spare entry must follow the last."""
    for run in range(len(starts) - 1):
        sort_run(entries[starts[run] :], starts[run + 1] - starts[run])


@kernel
def cost_hits(
    terms: CostTerms,
    n_features: int,
    cue_weights: Counts,
    n_unseen: Counts,
    starts: Counts,
    overlaps: Counts,
    weights: Counts,
    costs: NDArray[np.float64],
) -> None:
    """Write the cost of each hit. Those of a cue run from its place in `starts` to the next."""
    plans = np.empty(1, PLAN)
    for cue in range(len(cue_weights)):
        set_sizes(plans[0], cue_weights[cue], n_features, n_unseen[cue])
        for hit in range(starts[cue], starts[cue + 1]):
            costs[hit] = cost_of(terms, plans[0], overlaps[hit], weights[hit])


@inlined
def add_hit(hits: Counts, n_hits: int, cue: int, distance: int, row: int) -> int:
    """Return the new number of hits. One that does not fit is counted, so the caller can make more room."""
    if n_hits < len(hits):
        hits[n_hits] = (cue << DISTANCE_BITS | distance) << ROW_BITS | row
    return n_hits + 1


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
