"""Keep a cue's best patterns, or its hits, given the overlap and the weight of every row of a tile.

Working out every cost would take longer than the counting did. So a line in the plane of weight and overlap
is laid under all the pairs that cost little enough, and vector comparisons pass only the rows on or above it.
The line decides only how many costs are worked out, and never an answer.

A rough line follows from the rule's formula, and a close one is found by working out costs along it.

A cue's list is kept sorted. Rows must come in rising order, so that the earlier of two equals stays ahead.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, subroutine
from assocmem.kernels.row_sorting import merge_candidates
from assocmem.kernels.scan_costs import ADAPTIVE, LINEAR, CostTerms, cost_of, rough_line
from assocmem.kernels.scan_layout import ANY_COST, NO_ROW, SIZES, Records
from assocmem.kernels.scan_results import add_hit
from assocmem.kernels.simd import count_ones, lowest_bit
from assocmem.kernels.simd_counts import RUN, greatest_heights, hash_of, rows_reaching

TileCounts = NDArray[np.float32]
# A tile's first row in the memory, its number of rows, and bounds on their weights.
Tile = tuple[int, int, int, int]

# Limits are rounded up to steps of a quarter of a nat or 1/512 of a similarity, so that cues share lines.
_STEPS_PER_NAT, _STEPS_PER_SIMILARITY = 4.0, 512.0
# Cues of 64 bits need about 2,000 different lines, and this many stay in the cache.
_MOST_LINES = 4096
# Among this many cues most find their line in the table, so lines pay over fewer rows.
_CUES_THAT_SHARE = 1024
# The costs of this many rows take less time than any line.
_FEW_ROWS = 4
# Laying a line works out about this many costs for each weight.
_COSTS_PER_WEIGHT = 3
# Float32 misplaces a row by less than this share of its overlap and its tilted weight.
_ROUNDING = 2.0**-21
# Overlaps are whole numbers, so heights closer than this tell little about which row is better.
_LEAST_HEIGHT_STEP = 0.125

# The sizes that `cost_of` reads, and the cue's line.
ROW_PLAN = np.dtype(
    [
        *SIZES,
        ("lightest", np.int64),  # The line holds from this weight
        ("heaviest", np.int64),  # to this one,
        ("limit", np.float64),  # and for costs up to this.
        ("slope", np.float64),
        ("height", np.float64),
        ("n_wasted", np.int64),  # Rows that passed the line and then cost too much.
        ("is_rough", np.bool),  # The line came from `rough_line`.
    ],
    align=True,
)


def line_room(n_cues: int, n_rows: int) -> tuple[Records, NDArray[np.int64]] | None:
    """Return a hash table of lines, and room for the overlap that each weight needs.

    Where laying a line would take longer than the costs of all the rows, the weights do not fit, and a rough
    line serves. None, for a small job, leaves half of the code uncompiled.
    """
    are_shared = n_cues >= _CUES_THAT_SHARE
    if n_rows <= (_FEW_ROWS if are_shared else RUN):
        return None
    n_weights = n_rows if are_shared else n_rows // _COSTS_PER_WEIGHT
    return np.zeros(min(n_cues, _MOST_LINES), ROW_PLAN), np.empty(n_weights, np.int64)


@inlined
def _rounded_up(terms: CostTerms, limit: float) -> float:
    steps = _STEPS_PER_NAT if terms[0] == ADAPTIVE else _STEPS_PER_SIMILARITY
    rounded: float = np.ceil(limit * steps) / steps
    # A limit just below a step passes over the ties on that step, which may be most rows.
    return limit if terms[0] == LINEAR or rounded - limit < 1e-12 else rounded


@inlined
def _slack(plan: Any) -> float:
    return _ROUNDING * (plan.heaviest + 1) * (1 + abs(plan.slope))  # type: ignore[no-any-return]


@subroutine
def _lay_line(terms: CostTerms, plan: Any, needed: NDArray[np.int64]) -> None:
    """Find the least overlap that each weight needs, and lay the line under them, parallel to their chord."""
    n_stored = plan.weight - plan.n_features + plan.n_stored_features
    first, last, enough = -1, -1, n_stored // 2
    for at in range(plan.heaviest - plan.lightest + 1):
        weight = plan.lightest + at
        most = min(weight, n_stored)
        # Neighbouring weights need nearly the same overlap, so take a few single steps before halving.
        too_few, trial, enough, n_trials = -1, min(enough, most), most + 1, 0
        while too_few + 1 < enough:
            if cost_of(terms, plan, trial, weight) <= plan.limit:
                enough, trial = trial, trial - 1
            else:
                too_few, trial = trial, trial + 1
            n_trials += 1
            if n_trials > _COSTS_PER_WEIGHT:
                trial = (too_few + enough) >> 1
        needed[at] = -1
        if enough <= most:
            needed[at], first, last = enough, at if first < 0 else first, at
    plan.slope = (needed[last] - needed[first]) / (last - first) if first < last else 0.0
    plan.height, slack = math.inf, _slack(plan)
    for at in range(last + 1):
        height = needed[at] - plan.slope * (plan.lightest + at) - slack
        if needed[at] >= 0 and height < plan.height:
            plan.height = height


@inlined
def _first_limit(
    terms: CostTerms, plan: Any, matched: TileCounts, weights: TileCounts, n_rows: int, k: int
) -> float:
    """Return a cost that no place or runner-up exceeds, from a few rows that look good."""
    slope, margin = terms[2] / (terms[1] + terms[2]), terms[-1]
    if terms[0] != LINEAR and plan.weight < slope * plan.n_features:
        slope = plan.weight / plan.n_features
    too_high, height = greatest_heights(matched, weights, n_rows, slope)
    if k == 1 and margin == 0:
        height = too_high
    elif k > 1:
        height = _height_of_kth(matched, weights, n_rows, k, slope, -slope * plan.heaviest - 1, too_high)
    least, worst, n_wanted = math.inf, -math.inf, 2 if k == 1 and margin > 0 else k
    for first in range(0, n_rows, RUN):
        lanes = rows_reaching(matched, weights, first, slope, height)
        while lanes:
            row, lanes, n_wanted = first + lowest_bit(lanes), lanes & (lanes - 1), n_wanted - 1
            cost = cost_of(terms, plan, int(matched[row]), int(weights[row]))
            least, worst = min(least, cost), max(worst, cost)
            if n_wanted == 0:
                return worst + margin if k > 1 else min(least + margin, worst)
    return math.inf


@inlined
def _height_of_kth(
    matched: TileCounts,
    weights: TileCounts,
    n_rows: int,
    k: int,
    slope: float,
    height: float,
    too_high: float,
) -> float:
    while too_high - height > _LEAST_HEIGHT_STEP:
        middle, n_reaching = (height + too_high) / 2, 0
        for first in range(0, n_rows, RUN):
            n_reaching += count_ones(rows_reaching(matched, weights, first, slope, middle))
        if n_reaching == k:
            return middle
        height, too_high = (height, middle) if n_reaching < k else (middle, too_high)
    return height


@inlined
def _renew_line(terms: CostTerms, plan: Any, limit: float, lines: Records, needed: NDArray[np.int64]) -> None:
    """Give a plan the line for a limit, from the table of lines if another cue has laid it."""
    plan.limit, plan.n_wasted, plan.is_rough = limit, 0, False
    line = lines[np.uint64(hash_of(limit, plan.weight + (plan.n_features << 12)) * len(lines) >> 32)]
    # The table of a lone cue may be left from another rule.
    if (
        (len(lines) > 1)
        & (line.limit == limit)
        & (line.weight == plan.weight)
        & (line.n_stored_features == plan.n_stored_features)
        & (line.n_features == plan.n_features)
        & (line.lightest == plan.lightest)
        & (line.heaviest == plan.heaviest)
    ):
        plan.slope, plan.height = line.slope, line.height
    else:
        _lay_line(terms, plan, needed)
        line.weight, line.n_stored_features, line.n_features = (
            plan.weight,
            plan.n_stored_features,
            plan.n_features,
        )
        line.lightest, line.heaviest = plan.lightest, plan.heaviest
        line.limit, line.slope, line.height = limit, plan.slope, plan.height


@inlined
def _update_line(
    terms: CostTerms, plan: Any, limit: float, lines: Records, needed: NDArray[np.int64]
) -> None:
    """Use the rough line where there is one. Lay a close one once as much is wasted as that takes."""
    if plan.is_rough and limit < plan.limit:
        plan.slope, height = rough_line(terms, plan, plan.lightest, plan.heaviest, limit)
        plan.limit, plan.height = limit, height - _slack(plan)
    n_weights = plan.heaviest - plan.lightest + 1
    is_due = (plan.n_wasted > _COSTS_PER_WEIGHT * n_weights) | (plan.is_rough & (plan.height <= 0))
    if is_due & (n_weights <= len(needed)) and (plan.is_rough or _rounded_up(terms, limit) < plan.limit):
        _renew_line(terms, plan, _rounded_up(terms, limit), lines, needed)


@inlined
def _limit_of_list(best: Records, margin: float, limit: float) -> float:
    """Lower `limit` to the greatest cost at which a later row would change the list or its runner-up."""
    within_margin, runner_up = best[len(best) - 2].cost + margin, best[len(best) - 1].cost
    limit = min(limit, within_margin)
    # Just below the runner-up's cost, which passes over any number of further ties.
    return runner_up - abs(runner_up) * 2.0**-52 - 1e-300 if runner_up <= limit else limit


@inlined
def _insert(best: Records, cost: float, row: int, matched: int) -> None:
    at = len(best) - 2
    last, runner_up = best[at], best[at + 1]
    if cost > last.cost or (cost == last.cost and last.row != NO_ROW):
        runner_up.cost = cost
        return
    if last.row != NO_ROW:
        runner_up.cost = last.cost
    while at > 0 and (best[at - 1].cost > cost or best[at - 1].row == NO_ROW):
        best[at] = best[at - 1]
        at -= 1
    entry = best[at]
    entry.cost, entry.row, entry.matched = cost, row, matched


@inlined
def select_rows(
    terms: CostTerms,
    plan: Any,
    matched: TileCounts,
    weights: TileCounts,
    tile: Tile,
    best: Records,
    cue: int,
    hits: NDArray[np.int64],
    n_hits: int,
    lines: Any,
    sorting: Any,
) -> int:
    """Offer a tile's rows to a cue's list, and return the new number of hits.

    The counts are padded to whole runs. If `hits` has room, the list only holds the limit of cost. `lines` is
    None or from `line_room`, and `sorting` is None or, for a long list, from `sorting_room`.
    """
    first_row, n_rows, lightest, heaviest = tile
    k, limit, n_candidates = len(best) - 1, _limit_of_list(best, terms[-1], math.inf), 0
    if lightest != plan.lightest or heaviest != plan.heaviest:
        plan.lightest, plan.heaviest, plan.limit = lightest, heaviest, math.inf
        plan.slope, plan.height, plan.n_wasted, plan.is_rough = 0.0, 0.0, 0, True
    if lines is not None:
        # A long list with a limit may fill slowly, and would then be estimated again for each call.
        is_open = (
            (plan.limit == math.inf) & (best[k - 1].row == NO_ROW) & (sorting is None or limit >= ANY_COST)
        )
        if is_open & (2 * k < n_rows) & (len(hits) == 0):
            limit = min(limit, _first_limit(terms, plan, matched, weights, n_rows, k))

    first = -RUN
    while first + RUN < n_rows:
        if lines is not None:
            _update_line(terms, plan, limit, lines[0], lines[1])
        lanes, slope, height = 0, plan.slope, plan.height
        while lanes == 0 and first + RUN < n_rows:
            first += RUN
            lanes = rows_reaching(matched, weights, first, slope, height)
        while lanes:
            at, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
            row, overlap, weight = first_row + at, int(matched[at]), int(weights[at])
            cost = cost_of(terms, plan, overlap, weight)
            if cost > limit:
                plan.n_wasted += 1
            elif sorting is not None:
                entry = sorting[0][n_candidates]
                entry.cost, entry.row, entry.matched = cost, row, overlap
                n_candidates += 1
            elif len(hits):
                n_hits = add_hit(hits, n_hits, cue, weight + plan.weight - 2 * overlap, row)
            else:
                _insert(best, cost, row, overlap)
                limit = _limit_of_list(best, terms[-1], limit)
    if sorting is not None:
        merge_candidates(best, n_candidates, sorting)
    return n_hits
