"""The weighted scan of a dense table, for cues that pick a few of its lines each.

    score = the pattern's base + the sum of values[line, pattern] over the cue's lines

Vectors of float32 give every score to within a known error. Only a pattern that may then be among a cue's
best is scored again, in float64, so the answers are exact.

It serves probability matrices, in which every cell has its own value. The other scans read one bit for each
cell, or a posting for each one.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, lean_kernel, subroutine
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import lowest_bit, to_cache_line
from assocmem.kernels.simd_float import (
    LANES,
    exponential,
    greatest,
    lanes_above,
    larger,
    read_lanes,
    splat,
    total,
    write_lanes,
)
from assocmem.kernels.weighted_costs import EPSILON, MOST_ERROR, NEGLIGIBLE, TOTAL_GRID, rounded

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Words = NDArray[np.uint64]

# The patterns of a block fill three vectors, whose sums stay in registers even with AVX2.
BLOCK_ROWS = 3 * LANES
# This many cues repay fetching a block, and their scores still fit in the second-level cache.
_GROUP = 64


class DenseRows(NamedTuple):
    """The patterns under one rule."""

    values: Floats
    """Of shape (n_lines, n_rows)."""
    blocks: Singles
    """The same, of shape (n_blocks, n_lines, BLOCK_ROWS), with zeros past the last row."""
    largest_value: float
    """In magnitude, as is `largest_base`."""
    bases: Floats
    coarse_bases: Singles
    """For whole blocks, with -inf for each row that does not compete."""
    largest_base: float


class CueLines(NamedTuple):
    """Cue i has the lines from `starts[i]` to `starts[i + 1]`."""

    starts: NDArray[np.int64]
    lines: NDArray[np.int32]


@subroutine
def _estimate(
    rows: Any, first_block: int, cues: Any, first_cue: int, scores: Singles, peaks: Singles
) -> None:
    """Fill a row of `scores` in float32 for each cue, from the rows of `first_block` on.

    Each cue's row of `peaks` gets the greatest score of each lane. A block serves all the cues while it is in
    the first-level cache, which delivers it twice as fast as the second.
    """
    bases, n_blocks = rows.coarse_bases, scores.shape[1] // BLOCK_ROWS
    for cue in range(len(scores)):
        write_lanes(peaks, cue, splat(-math.inf))
    for number in range(n_blocks):
        block = first_block + number
        table, term = rows.blocks[block], np.uint64(cues.starts[first_cue])
        for cue in range(len(scores)):
            first, second = read_lanes(bases, 3 * block), read_lanes(bases, 3 * block + 1)
            third, end = (
                read_lanes(bases, 3 * block + 2),
                np.uint64(cues.starts[np.uint64(first_cue + cue + 1)]),
            )
            while term < end:
                at = 3 * cues.lines[term]
                first = first + read_lanes(table, at)
                second = second + read_lanes(table, at + 1)
                third = third + read_lanes(table, at + 2)
                term += np.uint64(1)
            at = 3 * (cue * n_blocks + number)
            write_lanes(scores, at, first)
            write_lanes(scores, at + 1, second)
            write_lanes(scores, at + 2, third)
            write_lanes(peaks, cue, larger(larger(read_lanes(peaks, cue), first), larger(second, third)))


@inlined
def _cost(rows: Any, row: int, lines: NDArray[np.int32]) -> float:
    score, values = rows.bases[row], rows.values
    for term in range(len(lines)):
        score += values[np.uint32(lines[term]), np.uint64(row)]
    return rounded(0 - score)


@inlined
def _hopeful(scores: Singles, number: int, floor: float) -> int:
    """Return a bit for each row of a block whose estimate is above `floor`."""
    floors, flags = splat(floor), 0
    for part in range(3):
        flags |= lanes_above(read_lanes(scores, 3 * number + part), floors) << part * LANES
    return flags


@inlined
def _sum_above(scores: Singles, level: float) -> float:
    """Return the sum of exp(score - level)."""
    levels, sums = splat(level), splat(0.0)
    for number in range(len(scores) // LANES):
        sums = sums + exponential(read_lanes(scores, number) - levels)
    return float(total(sums))


@inlined
def _offer_rows(
    rows: Any,
    first_row: int,
    lines: NDArray[np.int32],
    scores: Singles,
    peak: float,
    margin: float,
    heap: Records,
    sums: Floats,
) -> None:
    """Offer rows to one cue by their `scores`, whose greatest is `peak`. `sums` is its sum, or empty."""
    error = (len(lines) + 4) * EPSILON * (len(lines) * rows.largest_value + rows.largest_base)
    slack, earlier_cost = error + margin + 2 / TOTAL_GRID, heap[0].cost
    # With one place, the best estimate already tells how good a pattern has to be.
    needed = peak - error if len(heap) == 2 else -math.inf
    for number in range(len(scores) // BLOCK_ROWS if peak >= -earlier_cost - slack else 0):
        hopeful = _hopeful(scores, number, max(needed, -heap[0].cost) - slack)
        while hopeful:
            row = first_row + number * BLOCK_ROWS + lowest_bit(hopeful)
            offer(heap, _cost(rows, row, lines), row, 0)
            hopeful &= hopeful - 1
    best_cost = heap[0].cost
    if not len(sums) or peak < -best_cost - error - NEGLIGIBLE:
        return
    if sums[0] and best_cost < earlier_cost:
        sums[0] *= math.exp(best_cost - earlier_cost)
    # Rounding errors add up like a random walk.
    if error <= MOST_ERROR * math.sqrt(len(lines) + 4):
        # Measured from its own estimate, the best pattern adds exactly 1.
        sums[0] += _sum_above(scores, peak if best_cost < earlier_cost else -best_cost)
        return
    for place in range(len(scores)):
        if scores[place] > -best_cost - error - NEGLIGIBLE:
            sums[0] += math.exp(best_cost - _cost(rows, first_row + place, lines))


@subroutine
def _scan(
    rows: Any,
    first_block: int,
    cues: Any,
    margin: float,
    heaps: Records,
    sums: Floats,
    scores: Singles,
    peaks: Singles,
) -> None:
    for first in range(0, len(heaps), len(scores)):
        n_cues = min(len(scores), len(heaps) - first)
        _estimate(rows, first_block, cues, first, scores[:n_cues], peaks)
        for cue in range(first, first + n_cues):
            lines, peak = (
                cues.lines[cues.starts[cue] : cues.starts[cue + 1]],
                float(greatest(read_lanes(peaks, cue - first))),
            )
            _offer_rows(
                rows,
                first_block * BLOCK_ROWS,
                lines,
                scores[cue - first],
                peak,
                margin,
                heaps[cue],
                sums[cue : cue + 1],
            )


@kernel
def scan_dense(
    rows: Any, first_block: int, end_block: int, cues: Any, margin: float, heaps: Records, sums: Floats
) -> None:
    """Offer some blocks to the heaps of the cues.

    If `sums` is not empty, the heaps must have one place and no limit. Each cue's sum is then kept up to
    date: of exp(score - the best score), over all the patterns so far.
    """
    n_cues, n_rows = min(len(heaps), _GROUP), (end_block - first_block) * BLOCK_ROWS
    cells = np.empty(n_cues * (n_rows + LANES) + LANES, np.float32)
    cells = cells[to_cache_line(cells) :]
    scores = cells[: n_cues * n_rows].reshape(n_cues, n_rows)
    _scan(rows, first_block, cues, margin, heaps, sums, scores, cells[n_cues * n_rows :])


@lean_kernel
def list_lines(present: Words, absent: Words, lines: NDArray[np.int32]) -> None:
    """Write each cue's lines in turn: 2f if it lacks the feature f, and 2f + 1 if it has it."""
    end = 0
    for cue in range(present.shape[0]):
        for at in range(present.shape[1]):
            ones = present[cue, at]
            known = ones | absent[cue, at]
            while known:
                bit = lowest_bit(known)
                lines[end] = 2 * (64 * at + bit) + np.int64(ones >> np.uint64(bit) & np.uint64(1))
                known &= known - np.uint64(1)
                end += 1


@lean_kernel
def add_lines(values: Floats, cues: Any, totals: Floats) -> None:
    """Add the values of its lines to each cue's total."""
    for cue in range(len(totals)):
        score = totals[cue]
        for line in cues.lines[cues.starts[cue] : cues.starts[cue + 1]]:
            score += values[np.uint32(line)]
        totals[cue] = score
