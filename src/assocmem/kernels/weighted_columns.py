"""The weighted scan of an index, for rules under which a feature gains every pattern that has it the same.

    cost = the cue's number of features * the pattern's base - the sum of the gains of the shared features

A common feature's posting list would take an addition for each pattern. Its bit column goes through a
carry-save adder, for a whole vector of patterns at once. Those sums are of gains that were rounded up to a
few bits, so they only bound the costs, and the few patterns that remain are then added up exactly.
For 30,000 patterns of 120 features, that is over 10 times as fast as `weighted_postings`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel, subroutine
from assocmem.kernels.scan_layout import NO_ROW, TILE_WORDS, Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import (
    BLOCK,
    FULL,
    LANES,
    VECTOR_WORDS,
    add_bits,
    add_block,
    fill,
    in_every_lane,
    lanes_at_most,
    load,
    lowest_bit,
    operation,
    prefetch,
    store,
)
from assocmem.kernels.weighted_costs import TOTAL_GRID, rounded

Floats = NDArray[np.float64]

# The patterns that one vector of bits covers.
_RUN = 64 * VECTOR_WORDS
# A column is added once for each bit of its coarse gain. Fewer bits would leave more to add up exactly.
_GAIN_BITS, _USUAL_GAIN_BITS = 10, 7
# The roundings of a long cue add up, so it takes more bits where they would pass this many nats in all.
_MOST_ROUNDING = 64
# The sums have 16 planes, and a block of columns works on four from that of its bit.
_N_PLANES, _BLOCK_PLANES = 16, 4
# A guess at a limit comes from the best of each so many lanes, to within 1/256 of their range.
_GROUP, _N_BISECTIONS = 16, 8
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
        ("column_sum", np.int64),  # Of the coarse gains.
        ("n_planes", np.int64),  # The bits of that sum.
    ]
)


class Plans(NamedTuple):
    """Some cues, for one segment. The five arrays after `cues` have a value for each term."""

    cues: Records
    places: NDArray[np.int64]
    """Of a list, its next posting. Of a column, its first word in a slab."""
    earlier_places: NDArray[np.int64]
    """Of a list, its first posting in the slab at hand."""
    ends: NDArray[np.int64]
    gains: Floats
    coarse_gains: NDArray[np.uint16]
    blocks: NDArray[np.uint32]
    """The places of the columns whose coarse gain has one bit set, filled up to whole blocks."""
    block_starts: NDArray[np.int64]
    """Of shape (n_cues, _GAIN_BITS + 1): where the blocks of each bit begin, and where the last ones end."""


def empty_plans(n_cues: int, n_terms: int) -> Plans:
    places, earlier_places, ends = np.empty((3, n_terms), np.int64)
    by_term = places, earlier_places, ends, np.empty(n_terms), np.empty(n_terms, np.uint16)
    blocks = np.empty(_GAIN_BITS * (n_terms + BLOCK * n_cues), np.uint32)
    return Plans(np.empty(n_cues, PLAN), *by_term, blocks, np.empty((n_cues, _GAIN_BITS + 1), np.int64))


@operation(types.none)
def _subtract_planes(builder: Any, sums: Any, planes: Any, n_planes: Any) -> None:
    """Take off each of the first _RUN `sums` its number in `planes`: a vector for each bit, lowest first."""
    number, mask = ir.IntType(64), ir.IntType(LANES)
    lanes, flags = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(ir.IntType(1), LANES)
    stored = builder.bitcast(sums, lanes.as_pointer())
    addresses = [builder.gep(stored, [number(each)]) for each in range(_RUN // LANES)]
    totals = [cgutils.alloca_once_value(builder, builder.load(address, align=2)) for address in addresses]
    worth = cgutils.alloca_once_value(builder, lanes([1] * LANES))
    with cgutils.for_range(builder, n_planes) as loop:
        plane = builder.gep(planes, [builder.mul(loop.index, number(VECTOR_WORDS))])
        masks, amount = builder.bitcast(plane, mask.as_pointer()), builder.load(worth)
        for each, total in enumerate(totals):
            is_set = builder.bitcast(builder.load(builder.gep(masks, [number(each)])), flags)
            before = builder.load(total)
            builder.store(builder.select(is_set, builder.sub(before, amount), before), total)
        builder.store(builder.add(amount, amount), worth)
    for address, total in zip(addresses, totals, strict=True):
        builder.store(builder.load(total), address, align=2)


@operation(types.int64)
def _greatest(builder: Any, sums: Any, at: Any) -> Any:
    """Return the greatest of `sums[at : at + _GROUP]`."""
    lanes = ir.VectorType(ir.IntType(16), _GROUP)
    kind = ir.FunctionType(ir.IntType(16), [lanes])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.umax.v{_GROUP}i16")
    values = builder.load(builder.bitcast(builder.gep(sums, [at]), lanes.as_pointer()), align=2)
    return builder.zext(builder.call(function, [values]), ir.IntType(64))


@subroutine
def _plan_sums(segment: Any, plans: Any, cue: int, n_listed: int) -> int:
    """Round a cue's gains up, and append its columns to the `n_listed` of `blocks`. Return how many."""
    plan, gains, total, greatest = plans.cues[cue], plans.gains, 1.0, 2.0**-_USUAL_GAIN_BITS
    for term in range(plan.first, plan.end):
        total += gains[term]
        if term >= plan.first_column:
            greatest = max(greatest, gains[term])
    n_terms = plan.end - plan.first
    wanted = max((2**_USUAL_GAIN_BITS - 1.5) / greatest, n_terms / _MOST_ROUNDING)
    plan.scale = min(wanted, (FULL - 1 - n_terms) / total, (2**_GAIN_BITS - 1.5) / greatest)
    plan.column_sum = plan.n_planes = 0
    for term in range(plan.first, plan.end):
        plans.coarse_gains[term] = int(gains[term] * plan.scale) + 1
        plan.column_sum += plans.coarse_gains[term] * (term >= plan.first_column)
    while plan.column_sum >> plan.n_planes:
        plan.n_planes += 1
    for bit in range(_GAIN_BITS):
        plans.block_starts[cue, bit] = n_listed
        for term in range(plan.first_column, plan.end):
            plans.blocks[n_listed] = plans.places[term]
            n_listed += plans.coarse_gains[term] >> bit & 1
        while n_listed % BLOCK:
            plans.blocks[n_listed] = (segment.slabs.shape[1] - 1) * segment.slabs.shape[2]
            n_listed += 1
    plans.block_starts[cue, _GAIN_BITS] = n_listed
    return n_listed


@kernel
def plan_cues(segment: Any, starts: NDArray[np.int64], features: NDArray[np.int32], plans: Any) -> None:
    n_lists, slots, end, n_listed = len(segment.list_starts) - 1, segment.slots, 0, 0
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
        n_listed = _plan_sums(segment, plans, cue, n_listed)


@subroutine
def _start_sums(segment: Any, plans: Any, plan: Any, first: int, sums: NDArray[np.uint16]) -> None:
    """Give the slab from the position `first` on the gains of its lists, and those of every column."""
    postings, end = segment.postings, first + len(sums)
    sums[:] = plan.column_sum
    for term in range(plan.first, plan.first_column):
        place, last, gain = plans.places[term], plans.ends[term], plans.coarse_gains[term]
        plans.earlier_places[term] = place
        while place < last and postings[np.uint64(place)] < end:
            sums[np.uint64(postings[np.uint64(place)] - first)] += gain
            place += 1
        plans.places[term] = place


@subroutine
def _subtract_lacks(
    plans: Any,
    cue: int,
    slab: NDArray[np.uint64],
    run: int,
    sums: NDArray[np.uint16],
    planes: NDArray[np.uint64],
) -> None:
    """Take the coarse gains of the columns that they lack off the sums of the _RUN lanes from `run` on."""
    plan, starts, word, step = plans.cues[cue], plans.block_starts[cue], run >> 6, VECTOR_WORDS
    # The columns are too many for the processor to see what comes next.
    if word % TILE_WORDS == 0:
        for term in range(plan.first_column, plan.end):
            prefetch(slab, plans.places[term] + word + TILE_WORDS)
    for plane in range(_N_PLANES):
        store(planes, plane * step, fill(0))
    for bit in range(_GAIN_BITS):
        if starts[bit] == starts[bit + 1]:
            continue
        at = bit * step
        ones, twos = load(planes, at), load(planes, at + step)
        fours, eights = load(planes, at + 2 * step), load(planes, at + 3 * step)
        for block in range(starts[bit], starts[bit + 1], BLOCK):
            ones, twos, fours, eights, carry = add_block(
                slab, word, plans.blocks, block, ones, twos, fours, eights
            )
            for plane in range(bit + _BLOCK_PLANES, plan.n_planes):
                total, carry = add_bits(load(planes, plane * step), carry)
                store(planes, plane * step, total)
        store(planes, at, ones)
        store(planes, at + step, twos)
        store(planes, at + 2 * step, fours)
        store(planes, at + 3 * step, eights)
    _subtract_planes(sums[run:], planes, plan.n_planes)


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


@subroutine
def _guess_limit(bases: Floats, plan: Any, k: int, sums: NDArray[np.uint16], costs: Floats) -> float:
    """Return about the cost of a slab's kth best pattern, from the best of each group of lanes."""
    low, high, unit, n_groups = math.inf, -math.inf, 1 / plan.scale, 0
    for start in range(0, len(bases) - _GROUP + 1, _GROUP):
        cost = plan.factor * bases[start + _GROUP - 1] - _greatest(sums, start) * unit
        costs[n_groups], low, high = cost, min(low, cost), max(high, cost)
        n_groups += 1
    if n_groups < k:
        return math.inf
    for _ in range(_N_BISECTIONS):
        middle, n_below = (low + high) / 2, 0
        for group in range(n_groups):
            n_below += costs[group] <= middle
        low, high = (low, middle) if n_below >= k else (middle, high)
    return high


@subroutine
def _offer_lanes(
    segment: Any,
    plans: Any,
    plan: Any,
    slab: NDArray[np.uint64],
    first: int,
    limit: float,
    heap: Records,
    sums: NDArray[np.uint16],
) -> None:
    """Offer the patterns that may cost at most `limit`, and clear their sums so that none comes again."""
    bases, excluded, unit = segment.bases[first : first + len(sums)], segment.excluded, 1 / plan.scale
    for start in range(0, len(bases), LANES):
        reach = min(limit, heap[0].cost) + 1 / TOTAL_GRID
        needed = (plan.factor * bases[start] - reach) * plan.scale
        passed = lanes_at_most(in_every_lane(int(min(max(needed, 1.0), float(FULL)))), load(sums, start))
        while passed:
            lane = start + lowest_bit(passed)
            passed &= passed - 1
            base, row = plan.factor * bases[lane], segment.rows[first + lane]
            if base - sums[lane] * unit <= reach and not (len(excluded) > 0 and excluded[row]):
                sums[lane] = 0
                gain, matched = _add_exactly(segment, plans, plan, slab, first + lane, lane)
                cost = rounded(base - gain)
                if cost <= heap[0].cost:
                    offer(heap, cost, segment.first_row + row, matched)


@subroutine
def _scan_slab(
    segment: Any,
    plans: Any,
    slab: NDArray[np.uint64],
    first: int,
    heaps: Records,
    sums: NDArray[np.uint16],
    planes: NDArray[np.uint64],
    costs: Floats,
) -> None:
    bases = segment.bases[first : first + len(sums)]
    for cue in range(len(heaps)):
        plan, heap = plans.cues[cue], heaps[cue]
        _start_sums(segment, plans, plan, first, sums)
        for run in range(0, len(bases), _RUN):
            _subtract_lacks(plans, cue, slab, run, sums, planes)
        # A heap that fills with the likeliest first turns most of the others away before they are added up.
        if heap[0].row == NO_ROW:
            guess = _guess_limit(bases, plan, len(heap) - 1, sums, costs)
            _offer_lanes(segment, plans, plan, slab, first, guess, heap, sums)
        _offer_lanes(segment, plans, plan, slab, first, math.inf, heap, sums)


@kernel
def scan_slabs(segment: Any, plans: Any, first: int, end: int, heaps: Records) -> None:
    """Offer some slabs to the heaps. Calls take the slabs in order."""
    size = 64 * segment.slabs.shape[2]
    sums, costs = np.empty(size, np.uint16), np.empty(size // _GROUP)
    planes = np.empty(_N_PLANES * VECTOR_WORDS, np.uint64)
    for number in range(first, end):
        _scan_slab(
            segment, plans, segment.slabs[number].reshape(-1), number * size, heaps, sums, planes, costs
        )
