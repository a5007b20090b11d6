"""The CPU's share of a scan on a GPU: all that depends on the rule.

`sizes` has the arguments of `set_sizes` for each cue. A class is a place among the distinct weights of some
patterns, which `weights` lists in rising order.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel, lean_kernel, subroutine
from assocmem.kernels.scan_costs import CostTerms, cost_limit, cost_of, least_overlap, set_sizes
from assocmem.kernels.scan_layout import ENTRY, PLAN, Records
from assocmem.kernels.scan_results import Counts, offer

Numbers = NDArray[np.int32]


@subroutine
def _select(values: NDArray[np.float64], rank: int) -> float:
    """Return the value that sorting would put in the place `rank`, or infinity. It overwrites the values.

    No branch depends on a single value, so none is mispredicted, as those of a heap are.
    """
    size = len(values)
    while rank < size:
        pivot, n_below, n_above = values[size // 2], 0, 0
        for at in range(size):
            n_below += values[at] < pivot
            n_above += values[at] > pivot
        if n_below <= rank < size - n_above:
            return pivot  # type: ignore[no-any-return]
        is_below, n_kept = rank < n_below, 0
        for at in range(size):
            values[n_kept] = value = values[at]
            n_kept += value < pivot if is_below else value > pivot
        rank, size = rank if is_below else rank - (size - n_above), n_kept
    return math.inf


@subroutine
def _bound_groups(
    terms: CostTerms,
    plan: Any,
    maxima: Numbers,
    group_classes: Numbers,
    weights: Numbers,
    bounds: Records,
    scratch: NDArray[np.float64],
) -> None:
    """Offer to a heap the worst cost that the pattern with each group's greatest overlap can have."""
    costs, copies = scratch[0], scratch[1]
    for group in range(len(maxima)):
        matched, worst = maxima[group], -math.inf
        for at in range(group_classes[group, 0], group_classes[group, 1] + 1):
            if weights[at] >= matched:
                worst = max(worst, cost_of(terms, plan, matched, weights[at]))
        costs[group] = copies[group] = worst
    last = _select(copies, len(bounds) - 1)
    for cost in costs:
        if cost <= last and cost < bounds[-1].cost:
            offer(bounds, cost, 0, 0)


@subroutine
def _fill_least(terms: CostTerms, plan: Any, weights: Numbers, limit: float, least: Numbers) -> None:
    """This is a subroutine so that its slices count no references."""
    enough = plan.weight + 1
    for at in range(len(weights) - 1, -1, -1):
        least[at] = enough = least_overlap(terms, plan, weights[at : at + 1], limit, enough - 1)


@kernel
def find_least_overlaps(
    terms: CostTerms,
    sizes: Counts,
    heaps: Records,
    group_maxima: Numbers,
    group_classes: Numbers,
    weights: Numbers,
    least: Numbers,
) -> None:
    """Write `least[cue, class]`, the least overlap that can still matter in that class or a heavier one.

    Some pattern of each group has the overlap `group_maxima[group, cue]`, and a class between the group's
    first and last. The worst cost that it can have goes into a copy of the cue's heap, whose limit is
    therefore never too tight.
    """
    plans, bounds = np.empty(1, PLAN), np.empty(heaps.shape[1], ENTRY)
    plan, scratch = plans[0], np.empty((2, len(group_maxima)))
    for cue in range(len(sizes)):
        set_sizes(plan, sizes[cue, 0], sizes[cue, 1], sizes[cue, 2])
        for place in range(len(bounds)):
            bounds[place] = heaps[cue, place]
        _bound_groups(terms, plan, group_maxima[:, cue], group_classes, weights, bounds, scratch)
        _fill_least(terms, plan, weights, cost_limit(terms, bounds), least[cue])


@kernel
def cost_candidates(
    terms: CostTerms, sizes: Counts, candidates: Numbers, weights: Numbers, costs: NDArray[np.float64]
) -> None:
    """Write the cost of each (cue, position, overlap). Here `weights` has one for each position."""
    plans = np.empty(len(sizes), PLAN)
    for cue in range(len(sizes)):
        set_sizes(plans[cue], sizes[cue, 0], sizes[cue, 1], sizes[cue, 2])
    for at in range(len(costs)):
        costs[at] = cost_of(terms, plans[candidates[at, 0]], candidates[at, 2], weights[candidates[at, 1]])


@lean_kernel
def offer_candidates(candidates: Numbers, rows: Counts, costs: NDArray[np.float64], heaps: Records) -> None:
    """Offer each (cue, position, overlap), with its row and cost, to the heap of its cue."""
    for at in range(len(costs)):
        offer(heaps[candidates[at, 0]], costs[at], rows[at], candidates[at, 2])
