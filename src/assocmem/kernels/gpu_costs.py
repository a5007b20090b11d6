"""The CPU's share of a scan on a GPU: all that depends on the rule.

`sizes` has the arguments of `set_sizes` for each cue. A class is a place among the distinct weights of some
patterns, which `weights` lists in rising order.
"""

import math

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel
from assocmem.kernels.scan_costs import CostTerms, cost_limit, cost_of, least_overlap, set_sizes
from assocmem.kernels.scan_layout import ENTRY, PLAN, Records
from assocmem.kernels.scan_results import Counts, offer

Numbers = NDArray[np.int32]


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

    Some pattern of each group has the overlap `group_maxima[cue, group]`, and a class between the group's
    first and last. The worst cost that it can have goes into a copy of the cue's heap, whose limit is
    therefore never too tight.
    """
    plans, bounds = np.empty(1, PLAN), np.empty(heaps.shape[1], ENTRY)
    plan = plans[0]
    for cue in range(len(sizes)):
        set_sizes(plan, sizes[cue, 0], sizes[cue, 1], sizes[cue, 2])
        for place in range(len(bounds)):
            bounds[place] = heaps[cue, place]
        for group in range(group_maxima.shape[1]):
            matched, worst = group_maxima[cue, group], -math.inf
            for at in range(group_classes[group, 0], group_classes[group, 1] + 1):
                if weights[at] >= matched:
                    worst = max(worst, cost_of(terms, plan, matched, weights[at]))
            if worst < bounds[-1].cost:
                offer(bounds, worst, 0, matched)
        limit, enough = cost_limit(terms, bounds), plan.weight + 1
        for at in range(len(weights) - 1, -1, -1):
            least[cue, at] = enough = least_overlap(terms, plan, weights[at : at + 1], limit, enough - 1)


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


@kernel
def offer_candidates(candidates: Numbers, rows: Counts, costs: NDArray[np.float64], heaps: Records) -> None:
    """Offer each (cue, position, overlap), with its row and cost, to the heap of its cue."""
    for at in range(len(costs)):
        offer(heaps[candidates[at, 0]], costs[at], rows[at], candidates[at, 2])
