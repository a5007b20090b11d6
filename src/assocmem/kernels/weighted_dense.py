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

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import lowest_bit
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

# The patterns of a block fill three vectors, whose sums stay in registers even with AVX2.
BLOCK_ROWS = 3 * LANES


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


@inlined
def _estimate(rows: Any, first_block: int, lines: NDArray[np.int32], scores: Singles) -> float:
    """Fill `scores` in float32, from the rows of `first_block` on, and return the greatest."""
    table, bases, peaks = rows.blocks, rows.coarse_bases, splat(-math.inf)
    for number in range(len(scores) // BLOCK_ROWS):
        block = first_block + number
        first, second = read_lanes(bases, 3 * block), read_lanes(bases, 3 * block + 1)
        third = read_lanes(bases, 3 * block + 2)
        for term in range(len(lines)):
            at = 3 * (block * table.shape[1] + lines[term])
            first = first + read_lanes(table, at)
            second = second + read_lanes(table, at + 1)
            third = third + read_lanes(table, at + 2)
        write_lanes(scores, 3 * number, first)
        write_lanes(scores, 3 * number + 1, second)
        write_lanes(scores, 3 * number + 2, third)
        peaks = larger(larger(peaks, first), larger(second, third))
    return float(greatest(peaks))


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


@subroutine
def _scan(
    rows: Any, first_block: int, cues: Any, margin: float, heaps: Records, sums: Floats, scores: Singles
) -> None:
    first_row = first_block * BLOCK_ROWS
    for cue in range(len(heaps)):
        heap, lines = heaps[cue], cues.lines[cues.starts[cue] : cues.starts[cue + 1]]
        error = (len(lines) + 4) * EPSILON * (len(lines) * rows.largest_value + rows.largest_base)
        peak, earlier_cost = _estimate(rows, first_block, lines, scores), heap[0].cost
        if peak == -math.inf:
            continue
        slack = error + margin + 2 / TOTAL_GRID
        # With one place, the best estimate already tells how good a pattern has to be.
        needed = peak - error if len(heap) == 2 else -math.inf
        for number in range(len(scores) // BLOCK_ROWS):
            hopeful = _hopeful(scores, number, max(needed, -heap[0].cost) - slack)
            while hopeful:
                row = first_row + number * BLOCK_ROWS + lowest_bit(hopeful)
                offer(heap, _cost(rows, row, lines), row, 0)
                hopeful &= hopeful - 1
        if not len(sums):
            continue
        best_cost = heap[0].cost
        if sums[cue]:
            sums[cue] *= math.exp(best_cost - earlier_cost)
        # Rounding errors add up like a random walk.
        if error <= MOST_ERROR * math.sqrt(len(lines) + 4):
            # Measured from its own estimate, the best pattern adds exactly 1.
            sums[cue] += _sum_above(scores, peak if best_cost < earlier_cost else -best_cost)
            continue
        for place in range(len(scores)):
            if scores[place] > -best_cost - error - NEGLIGIBLE:
                sums[cue] += math.exp(best_cost - _cost(rows, first_row + place, lines))


@kernel
def scan_dense(
    rows: Any, first_block: int, end_block: int, cues: Any, margin: float, heaps: Records, sums: Floats
) -> None:
    """Offer some blocks to the heaps of the cues.

    If `sums` is not empty, the heaps must have one place and no limit. Each cue's sum is then kept up to
    date: of exp(score - the best score), over all the patterns so far.
    """
    scores = np.empty((end_block - first_block) * BLOCK_ROWS, np.float32)
    _scan(rows, first_block, cues, margin, heaps, sums, scores)
