"""The sums over a hierarchy from which the weights of its terms are made.

`memory.hierarchy.weights` has the formula. A pattern *covers* a term if it lists that term or one below it.

The whole table that `weighted_dense` scans would take gigabytes here, so each line is used as it is made.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel, subroutine
from assocmem.kernels.scan_layout import NO_ROW, Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import operation, spread, to_cache_line
from assocmem.kernels.weighted_costs import rounded

Floats = NDArray[np.float64]
Starts = NDArray[np.int64]
Numbers = NDArray[np.int32]

# Terms that share one pass over the patterns. Their sums for one feature fill two cache lines.
TERMS_AT_A_TIME = 16
_LANES = ir.VectorType(ir.DoubleType(), TERMS_AT_A_TIME)


class Listings(NamedTuple):
    """The hierarchy, and the features that each row lists. A removed row lists none."""

    parent_starts: Starts
    parents: Numbers
    starts: Starts
    columns: Numbers
    frequencies: Floats
    term_of_column: Numbers


class Covers(NamedTuple):
    """For each term, the rows that cover it, rising."""

    starts: Starts
    rows: Numbers
    greatest: Floats
    """The greatest frequency in the row of the term and those below it."""
    own: Floats
    """The frequency of the term itself, or 0."""


class Ratios(NamedTuple):
    """What the four ratios need besides."""

    own_prevalence: Floats
    cover_prevalence: Floats
    kin_weights: Floats
    """For each term, its weight among ancestors, before those are scaled to sum to 1."""
    shares: Floats
    """For each listed feature of each row, the weight of its neighbours' mean."""
    row_shares: Floats
    """Their sum, for each row."""
    n_imagined: float
    """Average patterns that are counted among each feature's neighbours."""


@subroutine
def _list_ancestors(listings: Any, term: int, is_seen: NDArray[np.bool], line: Numbers) -> int:
    """Write the term and then its ancestors to `line`, and return their number."""
    line[0], n_listed, place = term, 1, 0
    while place < n_listed:
        for link in range(listings.parent_starts[line[place]], listings.parent_starts[line[place] + 1]):
            parent = listings.parents[link]
            if not is_seen[parent]:
                is_seen[parent], line[n_listed] = True, parent
                n_listed += 1
        place += 1
    for place in range(n_listed):
        is_seen[line[place]] = False
    return n_listed


@kernel
def find_covers(listings: Any, ends: Starts, rows: Numbers, greatest: Floats, own: Floats) -> None:
    """Append each row to the lists of the terms that it covers, or only count if `rows` is empty."""
    n_terms = len(ends)
    best, listed = np.zeros(n_terms), np.zeros(n_terms)
    covered, stack = np.empty(n_terms, np.int32), np.empty(len(listings.parents) + 1, np.int32)
    for row in range(len(listings.starts) - 1):
        n_covered = 0
        for entry in range(listings.starts[row], listings.starts[row + 1]):
            frequency, depth = listings.frequencies[entry], 1
            stack[0] = listings.term_of_column[listings.columns[entry]]
            listed[stack[0]] = frequency
            while depth:
                depth -= 1
                term = stack[depth]
                if best[term] >= frequency:
                    continue
                if best[term] == 0:
                    covered[n_covered] = term
                    n_covered += 1
                best[term] = frequency
                for link in range(listings.parent_starts[term], listings.parent_starts[term + 1]):
                    stack[depth] = listings.parents[link]
                    depth += 1
        for term in covered[:n_covered]:
            if len(rows):
                rows[ends[term]], greatest[ends[term]], own[ends[term]] = row, best[term], listed[term]
            ends[term] += 1
            best[term] = listed[term] = 0


@kernel
def sum_cosines(
    covers: Any, lengths: Floats, n_rows: int, starts: Starts, terms: Numbers, sums: Floats
) -> None:
    """Write, for each term of each cue, the sum of its cosines with that cue's terms, itself included."""
    total = np.zeros(n_rows)
    for cue in range(len(starts) - 1):
        for term in terms[starts[cue] : starts[cue + 1]]:
            for cover in range(covers.starts[term], covers.starts[term + 1]):
                total[covers.rows[cover]] += covers.greatest[cover] / lengths[term]
        for entry in range(starts[cue], starts[cue + 1]):
            term, product = terms[entry], 0.0
            for cover in range(covers.starts[term], covers.starts[term + 1]):
                product += covers.greatest[cover] * total[covers.rows[cover]]
            sums[entry] = product / lengths[term] if product else 1.0
        for term in terms[starts[cue] : starts[cue + 1]]:
            for cover in range(covers.starts[term], covers.starts[term + 1]):
                total[covers.rows[cover]] = 0


@subroutine
def _covers_among(covers: Any, term: int, first_row: int, n_rows: int) -> tuple[int, int]:
    rows = covers.rows[covers.starts[term] : covers.starts[term + 1]]
    start, stop = np.searchsorted(rows, first_row), np.searchsorted(rows, first_row + n_rows)
    return covers.starts[term] + start, covers.starts[term] + stop


@operation(types.void)
def _sum_lines(builder: Any, table: Any, lines: Any, factors: Any, start: Any, stop: Any, out: Any) -> None:
    """Write the sum of `factors[i] * table[lines[i]]` from `start` to `stop`, for lines of TERMS_AT_A_TIME.

    Numba would not keep such a sum in vector registers, and would take three times as long.
    """
    total, table = (
        cgutils.alloca_once_value(builder, _LANES([0.0] * TERMS_AT_A_TIME)),
        builder.bitcast(table, _LANES.as_pointer()),
    )
    with cgutils.for_range(builder, stop, start=start) as loop:
        line, factor = (builder.load(builder.gep(array, [loop.index])) for array in (lines, factors))
        values = builder.load(builder.gep(table, [line]), align=8)
        product = builder.fmul(spread(builder, factor, TERMS_AT_A_TIME), values)
        builder.store(builder.fadd(builder.load(total), product), total)
    builder.store(builder.load(total), builder.bitcast(out, _LANES.as_pointer()), align=8)


@kernel
def sum_roots(listings: Any, covers: Any, ratios: Any, terms: Numbers, first_row: int, sums: Floats) -> None:
    """Write 1 plus the roots of the four ratios, for at most TERMS_AT_A_TIME terms and the rows of `sums`."""
    n_rows, n_terms = sums.shape[1], len(ratios.kin_weights)
    starts, columns = listings.starts, listings.columns

    # How much the patterns that list each feature cover each term.
    together = np.zeros((len(listings.term_of_column) + 1) * TERMS_AT_A_TIME)
    together = together[to_cache_line(together) :]
    for lane, term in enumerate(terms):
        for cover in range(covers.starts[term], covers.starts[term + 1]):
            row, frequency = covers.rows[cover], covers.greatest[cover]
            for column in columns[starts[row] : starts[row + 1]]:
                together[np.uint64(column * TERMS_AT_A_TIME + lane)] += frequency
    lanes, row_shares = np.empty(TERMS_AT_A_TIME), ratios.row_shares[first_row : first_row + n_rows]
    for place in range(n_rows):
        _sum_lines(
            together, columns, ratios.shares, starts[first_row + place], starts[first_row + place + 1], lanes
        )
        for lane in range(len(terms)):
            sums[lane, place] = lanes[lane]

    kin, is_seen, line = np.empty(n_rows), np.zeros(n_terms, np.bool_), np.empty(n_terms, np.int32)
    for lane, term in enumerate(terms):
        n_listed = _list_ancestors(listings, term, is_seen, line)
        total_weight = 0.0
        for above in line[:n_listed]:
            total_weight += ratios.kin_weights[above]
        kin[:] = 0
        for above in line[1:n_listed]:
            factor = ratios.kin_weights[above] / (total_weight * ratios.cover_prevalence[above])
            start, stop = _covers_among(covers, above, first_row, n_rows)
            rows, greatest = covers.rows[start:stop], covers.greatest[start:stop]
            for cover in range(len(rows)):
                kin[np.uint32(rows[cover] - first_row)] += factor * greatest[cover]

        out, prevalence = sums[lane], ratios.cover_prevalence[term]
        start, stop = _covers_among(covers, term, first_row, n_rows)
        for cover in range(start, stop):  # a pattern is not its own neighbour
            place = covers.rows[cover] - first_row
            out[place] -= covers.greatest[cover] * row_shares[place]
        for place in range(n_rows):
            company = out[place] * (1 / prevalence) + ratios.n_imagined * row_shares[place]
            out[place] = 1 + math.sqrt(kin[place]) + math.sqrt(company)
        for cover in range(start, stop):
            exact, closed = (
                covers.own[cover] / ratios.own_prevalence[term],
                covers.greatest[cover] / prevalence,
            )
            out[covers.rows[cover] - first_row] += math.sqrt(exact) + math.sqrt(closed)


@kernel
def subtract_gains(gains: Floats, starts: Starts, cues: Starts, factors: Floats, costs: Floats) -> None:
    """Take each term's line of gains off the costs of the cues that have it, which `starts` delimits."""
    for line in range(len(gains)):
        for use in range(starts[line], starts[line + 1]):
            gain, cost, factor = gains[line], costs[cues[use]], factors[use]
            for row in range(len(gain)):
                cost[row] -= factor * gain[row]


@kernel
def offer_costs(costs: Floats, is_excluded: NDArray[np.bool], first_row: int, heaps: Records) -> None:
    """Offer each cue's costs of consecutive rows to its heap."""
    for cue in range(len(heaps)):
        heap = heaps[cue]
        for row in range(costs.shape[1]):
            cost = rounded(costs[cue, row])
            if cost <= heap[-1].cost and not is_excluded[row]:
                offer(heap, cost, first_row + row, 0)


@kernel
def count_listed(listings: Any, starts: Starts, terms: Numbers, heaps: Records) -> None:
    """Write for each place how many of its cue's terms its pattern lists."""
    is_in_cue = np.zeros(len(listings.parent_starts), np.bool_)
    for cue in range(len(heaps)):
        for term in terms[starts[cue] : starts[cue + 1]]:
            is_in_cue[term] = True
        for place in heaps[cue]:
            if place.row != NO_ROW:
                for column in listings.columns[listings.starts[place.row] : listings.starts[place.row + 1]]:
                    place.matched += is_in_cue[listings.term_of_column[column]]
        for term in terms[starts[cue] : starts[cue + 1]]:
            is_in_cue[term] = False
