"""The weighted scan for soft cues, which have a term for every feature.

    score = the pattern's base + the sum of the cue's ratios over the pattern's ones

Each lane of a vector holds one cue, so a pattern takes one addition for each of its ones, for a whole group
of cues. Those sums are in float32, with a known error. Only a pattern that may then be among a cue's best is
scored again, in float64, so the answers are exact.

It needs patterns of bits. With the patterns in the lanes, as in `weighted_dense`, every feature would take a
product, which was 2 to 5 times as slow.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import lowest_bit, prefetch, to_cache_line
from assocmem.kernels.simd_float import (
    LANES,
    by_sign,
    exponential,
    lanes_above,
    larger,
    logarithm,
    read_lanes,
    splat,
    write_lanes,
)
from assocmem.kernels.weighted_costs import EPSILON, MOST_ERROR, NEGLIGIBLE, TOTAL_GRID, rounded

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

GROUP = 2 * LANES
"""Cues that are scanned together. The additions of two vectors do not wait for each other."""
# The estimates of this many patterns for a group fill half of a typical first-level cache.
_TILE_ROWS = 192
_RATIOS_PER_LINE = 8
# An estimate never falls to this, and yet a difference from it is a number, as one from -inf might not be.
_NO_SCORE = -1e30
# No rate is within 1e-10 of 0 or 1, so float32 holds the product of this many.
_FACTORS_PER_LOGARITHM = 3


class ListedRows(NamedTuple):
    """Consecutive patterns. Pattern i has the features `indices[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]
    indices: NDArray[np.int32]
    bases: Floats
    """With -inf for each row that does not compete."""
    largest_base: float
    """In magnitude, of those that compete."""
    heaviest: int
    first_row: int


class _Group(NamedTuple):
    """Working arrays, with a column for every cue of a group."""

    ratios: Singles
    """A row for each feature."""
    scores: Singles
    """A row for each pattern of a tile."""
    magnitudes: Singles
    """The sum of the cue's ratios, whatever their signs."""
    peaks: Singles
    """The greatest of the tile's scores."""
    best: Singles
    """The greatest of the scores of all tiles so far."""
    sums: Singles
    """Of exp(score - best), over those tiles."""
    spare: Singles
    """Two rows."""
    hopeful: NDArray[np.int64]
    """Rows of a tile, each above a bit for every cue that may take it."""


class Totals(NamedTuple):
    """Two log likelihoods for each cue, or none if they are not wanted."""

    stored: Floats
    """The logarithm of the sum of exp(score) over the rows, of which some must compete."""
    strangers: Floats
    """That of the mean of exp(score), without bases, over patterns that have each feature at its rate."""
    rates: Floats


@subroutine
def _take_group(ratios: Floats, heaps: Records, group: Any) -> None:
    """Put up to GROUP cues into lanes. The other lanes keep what they held, and nobody reads them."""
    columns = group.ratios
    for lane in range(len(ratios)):
        for feature in range(ratios.shape[1]):
            columns[feature, lane] = ratios[lane, feature]
        # The next group arrives from memory while this one is scanned.
        for feature in range(0, ratios.shape[1], _RATIOS_PER_LINE):
            prefetch(ratios, (GROUP + lane) * ratios.shape[1] + feature)
        prefetch(heaps, (GROUP + lane) * heaps.shape[1])
    for half in range(2):
        magnitudes = splat(0.0)
        for feature in range(ratios.shape[1]):
            values = read_lanes(columns, 2 * feature + half)
            magnitudes = magnitudes + larger(values, splat(0.0) - values)
        write_lanes(group.magnitudes, half, magnitudes)


@inlined
def _error(rows: Any, magnitude: float) -> float:
    """Return the most by which a cue's estimates can be off."""
    return float((rows.heaviest + 4) * EPSILON * (magnitude + rows.largest_base))


@subroutine
def _estimate(rows: Any, start: int, stop: int, group: Any) -> None:
    starts, indices, bases, ratios = rows.starts, rows.indices, rows.bases, group.ratios
    left_peaks = right_peaks = splat(_NO_SCORE)
    entry = np.uint64(starts[start])
    for row in range(np.uint64(start), np.uint64(stop)):
        left = right = splat(bases[row])
        while entry < np.uint64(starts[row + np.uint64(1)]):
            left = left + read_lanes(ratios, 2 * indices[entry])
            right = right + read_lanes(ratios, 2 * indices[entry] + 1)
            entry += np.uint64(1)
        write_lanes(group.scores, 2 * (np.int64(row) - start), left)
        write_lanes(group.scores, 2 * (np.int64(row) - start) + 1, right)
        left_peaks, right_peaks = larger(left_peaks, left), larger(right_peaks, right)
    write_lanes(group.peaks, 0, left_peaks)
    write_lanes(group.peaks, 1, right_peaks)


@inlined
def _score(rows: Any, row: int, ratios: Floats) -> tuple[float, int]:
    """Return a pattern's exact score, and the number of its ones that the cue favours."""
    score, matched = rows.bases[row], 0
    for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        ratio = ratios[np.uint32(rows.indices[entry])]
        score += ratio
        matched += ratio > 0
    return score, matched


@subroutine
def _offer_tile(
    rows: Any, start: int, stop: int, ratios: Floats, margin: float, heaps: Records, group: Any
) -> None:
    floors, hopeful = group.spare[0], group.hopeful
    for lane in range(len(heaps)):
        error = _error(rows, group.magnitudes[lane])
        # With one place, the best estimate already tells how good a pattern has to be.
        needed = max(-heaps[lane, 0].cost, group.peaks[lane] - error if heaps.shape[1] == 2 else _NO_SCORE)
        is_blank = group.magnitudes[lane] == 0
        floors[lane] = math.inf if is_blank else needed - error - margin - 2 / TOTAL_GRID
    for lane in range(len(heaps), GROUP):
        floors[lane] = math.inf
    # Listing the hopeful rows first takes no branch, which here could not be predicted.
    n_hopeful, left, right = 0, read_lanes(floors, 0), read_lanes(floors, 1)
    for at in range(stop - start):
        lanes = lanes_above(read_lanes(group.scores, 2 * at), left)
        lanes |= lanes_above(read_lanes(group.scores, 2 * at + 1), right) << LANES
        hopeful[np.uint64(n_hopeful)] = at << GROUP | lanes
        n_hopeful += lanes != 0
    for flags in hopeful[:n_hopeful]:
        row, lanes = start + (flags >> GROUP), flags & (1 << GROUP) - 1
        while lanes:
            score, matched = _score(rows, row, ratios[lowest_bit(lanes)])
            offer(heaps[lowest_bit(lanes)], rounded(0 - score), rows.first_row + row, matched)
            lanes &= lanes - 1


@subroutine
def _add_tile(n_rows: int, is_first: bool, group: Any) -> None:
    for half in range(2):
        best, sums = read_lanes(group.peaks, half), splat(0.0)
        if not is_first:
            earlier = read_lanes(group.best, half)
            best = larger(best, earlier)
            sums = read_lanes(group.sums, half) * exponential(earlier - best)
        for at in range(n_rows):
            sums = sums + exponential(read_lanes(group.scores, 2 * at + half) - best)
        write_lanes(group.sums, half, sums)
        write_lanes(group.best, half, best)


@subroutine
def _write_totals(rows: Any, ratios: Floats, totals: Floats, group: Any) -> None:
    for half in range(2):
        write_lanes(group.sums, half, logarithm(read_lanes(group.sums, half)))
    # Rounding errors add up like a random walk.
    most_error = MOST_ERROR * math.sqrt(rows.heaviest + 4)
    for lane in range(len(totals)):
        totals[lane] = np.float64(group.best[lane]) + group.sums[lane]
        if _error(rows, group.magnitudes[lane]) > most_error:
            totals[lane] = _exact_total(rows, ratios[lane])


@subroutine
def _exact_total(rows: Any, ratios: Floats) -> float:
    best, total = _NO_SCORE, 0.0
    for row in range(len(rows.bases)):
        score = _score(rows, row, ratios)[0]
        if score > best:
            best, total = score, total * math.exp(best - score)
        if score > best - NEGLIGIBLE:
            total += math.exp(score - best)
    return best + math.log(total)


@subroutine
def _weigh_strangers(ratios: Floats, rates: Floats, results: Floats, group: Any) -> None:
    """Write each cue's sum of ln(rate * exp(ratio) + 1 - rate), with the greater exponent taken out."""
    spare = group.spare
    for half in range(2):
        logs = taken_out = splat(0.0)
        for first in range(0, len(rates), _FACTORS_PER_LOGARITHM):
            product = splat(1.0)
            for feature in range(first, min(first + _FACTORS_PER_LOGARITHM, len(rates))):
                values = read_lanes(group.ratios, 2 * feature + half)
                one, zero = splat(rates[feature]), splat(1 - rates[feature])
                lesser = exponential(by_sign(values, splat(0.0) - values, values))
                product = product * (by_sign(values, one, zero) + by_sign(values, zero, one) * lesser)
                taken_out = taken_out + larger(values, splat(0.0))
            logs = logs + logarithm(product)
        write_lanes(spare[0], half, logs)
        write_lanes(spare[1], half, taken_out)
    for lane in range(len(results)):
        results[lane] = spare[0, lane]
        if len(rates) * EPSILON * spare[1, lane] <= MOST_ERROR:
            results[lane] += spare[1, lane]
            continue
        for ratio in ratios[lane]:
            results[lane] += max(ratio, 0.0)


@subroutine
def _scan(rows: Any, ratios: Floats, margin: float, heaps: Records, totals: Any, group: Any) -> None:
    for first in range(0, len(heaps), GROUP):
        own = slice(first, first + GROUP)
        _take_group(ratios[own], heaps[own], group)
        for start in range(0, len(rows.bases), _TILE_ROWS):
            stop = min(start + _TILE_ROWS, len(rows.bases))
            _estimate(rows, start, stop, group)
            _offer_tile(rows, start, stop, ratios[own], margin, heaps[own], group)
            if len(totals.stored):
                _add_tile(stop - start, start == 0, group)
        if len(totals.stored):
            _write_totals(rows, ratios[own], totals.stored[own], group)
        if len(totals.strangers):
            _weigh_strangers(ratios[own], totals.rates, totals.strangers[own], group)


@kernel
def scan_soft(rows: Any, ratios: Floats, margin: float, heaps: Records, totals: Any) -> None:
    """Offer the rows to the heaps of the cues, and write `Totals`. A cue of only zeros gets no row."""
    n_features = ratios.shape[1]
    cells = np.zeros((n_features + _TILE_ROWS + 7) * GROUP, np.float32)
    table = cells[to_cache_line(cells) :][: len(cells) - GROUP].reshape(-1, GROUP)
    group = _Group(
        table[6 : 6 + n_features],
        table[6 + n_features :],
        table[0],
        table[1],
        table[2],
        table[3],
        table[4:6],
        np.empty(_TILE_ROWS, np.int64),
    )
    _scan(rows, ratios, margin, heaps, totals, group)
