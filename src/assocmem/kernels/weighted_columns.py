"""The weighted scan of an index, for rules under which a feature gains every pattern that has it the same.

    cost = the cue's number of features * the pattern's base - the sum of the gains of the shared features

A common feature's posting list would take an addition for each pattern. Its bit column takes one for a whole
vector of patterns. Those sums have 16 bits and are rounded up, so they only bound the costs, and the few
patterns that remain are then added up exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel, subroutine
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import FULL, LANES, in_every_lane, lanes_at_most, load, lowest_bit, operation
from assocmem.kernels.weighted_costs import TOTAL_GRID, rounded

Floats = NDArray[np.float64]

# Vectors of sums that stay in registers while the columns pass.
_N_SUMS = 8
_RUN = _N_SUMS * LANES
# Each gain is rounded up by as much as 1, and half of the range is left for the gains themselves.
MAX_CUE_WEIGHT = FULL // 2


class IndexedRows(NamedTuple):
    """A segment under one rule. `scan_layout.Index` describes the fields that come from its index."""

    rows: NDArray[np.int32]
    list_starts: NDArray[np.int64]
    postings: NDArray[np.int32]
    slabs: NDArray[np.uint64]
    slots: NDArray[np.int32]
    """For each feature, or -1 if the segment lacks it."""
    gains: Floats
    """For each slot, and above 0."""
    bases: Floats
    """For each position, and rising."""
    excluded: NDArray[np.bool]
    first_row: int


# The terms of a cue that a segment has: first its lists, and from `first_column` its columns.
PLAN = np.dtype(
    [
        ("first", np.int64),
        ("first_column", np.int64),
        ("end", np.int64),
        ("factor", np.int64),
        ("scale", float),
    ]
)


class Plans(NamedTuple):
    """What the scan of one segment knows of some cues. The arrays after `cues` have a value for each term."""

    cues: Records
    places: NDArray[np.int64]
    """Of a list, its next posting. Of a column, its first word in a slab."""
    earlier_places: NDArray[np.int64]
    """Of a list, its first posting in the slab at hand."""
    ends: NDArray[np.int64]
    gains: Floats
    coarse_gains: NDArray[np.uint16]


def empty_plans(n_cues: int, n_terms: int) -> Plans:
    places, earlier_places, ends = np.empty((3, n_terms), np.int64)
    by_term = places, earlier_places, ends, np.empty(n_terms), np.empty(n_terms, np.uint16)
    return Plans(np.empty(n_cues, PLAN), *by_term)


@operation(types.none)
def _subtract_lacks(
    builder: Any, sums: Any, at: Any, slab: Any, places: Any, gains: Any, first: Any, end: Any
) -> None:
    """Take the gain of each term from `first` to `end` off those of `sums[at : at + _RUN]` that lack it."""
    number, mask = ir.IntType(64), ir.IntType(LANES)
    lanes, flags = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(ir.IntType(1), LANES)
    stored = builder.bitcast(builder.gep(sums, [at]), lanes.as_pointer())
    addresses = [builder.gep(stored, [number(each)]) for each in range(_N_SUMS)]
    totals = [cgutils.alloca_once_value(builder, builder.load(address, align=2)) for address in addresses]
    words = builder.gep(slab, [builder.udiv(at, number(64))])
    with cgutils.for_range(builder, end, start=first) as loop:
        gain = builder.insert_element(lanes(None), builder.load(builder.gep(gains, [loop.index])), number(0))
        gain = builder.shuffle_vector(gain, gain, ir.VectorType(ir.IntType(32), LANES)(None))
        column = builder.gep(words, [builder.load(builder.gep(places, [loop.index]))])
        masks = builder.bitcast(column, mask.as_pointer())
        for each, total in enumerate(totals):
            lacks = builder.bitcast(builder.load(builder.gep(masks, [number(each)])), flags)
            before = builder.load(total)
            builder.store(builder.select(lacks, builder.sub(before, gain), before), total)
    for address, total in zip(addresses, totals, strict=True):
        builder.store(builder.load(total), address, align=2)


@kernel
def plan_cues(segment: Any, starts: NDArray[np.int64], features: NDArray[np.int32], plans: Any) -> None:
    n_lists, slots, end = len(segment.list_starts) - 1, segment.slots, 0
    for cue in range(len(plans.cues)):
        plan, own = plans.cues[cue], features[starts[cue] : starts[cue + 1]]
        plan.first, plan.factor = end, len(own)
        for wants_columns in (False, True):
            plan.first_column = end
            for feature in own:
                slot = slots[feature] if feature < len(slots) else -1
                if slot < 0 or (slot >= n_lists) != wants_columns:
                    continue
                if wants_columns:
                    plans.places[end] = (slot - n_lists) * segment.slabs.shape[2]
                else:
                    plans.places[end], plans.ends[end] = segment.list_starts[slot : slot + 2]
                plans.gains[end] = segment.gains[slot]
                end += 1
        plan.end = end
        plan.scale = (FULL - 1 - (end - plan.first)) / max(1.0, plans.gains[plan.first : end].sum())
        for term in range(plan.first, end):
            plans.coarse_gains[term] = int(plans.gains[term] * plan.scale) + 1


@subroutine
def _start_sums(segment: Any, plans: Any, plan: Any, first: int, sums: NDArray[np.uint16]) -> None:
    """Give the slab from the position `first` on the gains of its lists, and those of every column."""
    postings, end = segment.postings, first + len(sums)
    sums[:] = plans.coarse_gains[plan.first_column : plan.end].sum()
    for term in range(plan.first, plan.first_column):
        place, last, gain = plans.places[term], plans.ends[term], plans.coarse_gains[term]
        plans.earlier_places[term] = place
        while place < last and postings[np.uint64(place)] < end:
            sums[np.uint64(postings[np.uint64(place)] - first)] += gain
            place += 1
        plans.places[term] = place


@subroutine
def _add_exactly(
    segment: Any, plans: Any, plan: Any, slab: NDArray[np.uint64], position: int, lane: int
) -> tuple[float, int]:
    gain, matched, postings = 0.0, 0, segment.postings
    for term in range(plan.first, plan.first_column):
        place, count = plans.earlier_places[term], plans.places[term] - plans.earlier_places[term]
        if count:
            while count > 1:
                half = count >> 1
                place += half * (postings[np.uint64(place + half)] <= position)
                count -= half
            has = postings[np.uint64(place)] == position
            gain += has * plans.gains[term]
            matched += has
    for term in range(plan.first_column, plan.end):
        lacks = int(np.int64(slab[np.uint64(plans.places[term] + (lane >> 6))])) >> (lane & 63) & 1
        gain += (1 - lacks) * plans.gains[term]
        matched += 1 - lacks
    return gain, matched


@kernel
def scan_slabs(segment: Any, plans: Any, first: int, end: int, heaps: Records, bounds: Records) -> None:
    """Offer some slabs to the heaps. Calls take the slabs in order.

    `bounds` begin as a copy of `heaps`, and collect the most that each pattern can cost.
    """
    size, bases, excluded = 64 * segment.slabs.shape[2], segment.bases, segment.excluded
    sums, lanes = np.empty(size, np.uint16), np.empty(size, np.int64)
    for number in range(first, end):
        slab, start = segment.slabs[number].reshape(-1), number * size
        for cue in range(len(heaps)):
            plan, heap, bound, n_lanes = plans.cues[cue], heaps[cue], bounds[cue], 0
            unit = 1 / plan.scale
            slack = (plan.end - plan.first) * unit + 2 / TOTAL_GRID
            _start_sums(segment, plans, plan, start, sums)
            for run in range(0, min(size, len(bases) - start), _RUN):
                _subtract_lacks(
                    sums, run, slab, plans.places, plans.coarse_gains, plan.first_column, plan.end
                )
                needed = (plan.factor * bases[start + run] - bound[0].cost) * plan.scale
                least_sum = in_every_lane(math.floor(min(max(needed, 1.0), float(FULL))))
                for at in range(run, run + _RUN, LANES):
                    passed = lanes_at_most(least_sum, load(sums, at))
                    while passed:
                        lane = at + lowest_bit(passed)
                        passed &= passed - 1
                        least = plan.factor * bases[start + lane] - sums[lane] * unit - 1 / TOTAL_GRID
                        is_excluded = len(excluded) > 0 and excluded[segment.rows[start + lane]]
                        if least <= bound[0].cost and not is_excluded:
                            offer(bound, least + slack, 0, 0)
                            lanes[n_lanes] = lane
                            n_lanes += 1
            for lane in lanes[:n_lanes]:
                base = plan.factor * bases[start + lane]
                if base - sums[lane] * unit - 1 / TOTAL_GRID <= bound[0].cost:
                    gain, matched = _add_exactly(segment, plans, plan, slab, start + lane, lane)
                    cost = rounded(base - gain)
                    if cost <= heap[0].cost:
                        offer(heap, cost, segment.first_row + segment.rows[start + lane], matched)
