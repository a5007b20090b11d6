"""What every step of a scan shares: each cue's lists and columns, and how a pattern is offered."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, subroutine
from assocmem.kernels.scan_costs import CostTerms, cost_limit, cost_of, least_overlap, set_sizes
from assocmem.kernels.scan_counting import Words
from assocmem.kernels.scan_layout import Index, Records
from assocmem.kernels.scan_results import add_hit, offer
from assocmem.kernels.simd import BLOCK, lowest_bit

_ONE = np.uint64(1)

# The work of one call, about 30 ms. Handling one pattern counts as `_PATTERN_WORK`, and adding a block of
# columns to the counters of a tile as `BLOCK_WORK`.
MAX_WORK = 12_000_000
_PATTERN_WORK, BLOCK_WORK = 20, 4
# The places in `Scan.totals`.
N_HITS, WORK = range(2)


@subroutine
def find(rising: NDArray[np.int32], first: int, end: int, value: int) -> int:
    """Return the first place in `rising[first:end]` that holds `value` or more."""
    while first < end:
        middle = (first + end) >> 1
        if rising[middle] < value:
            first = middle + 1
        else:
            end = middle
    return first


@inlined
def _write_ones(words: NDArray[np.uint64], scale: int, out: NDArray[np.int32], end: int) -> int:
    """Append the place of each 1, times `scale`, and return the new end."""
    for at in range(len(words)):
        word = words[at]
        while word:
            out[end] = (64 * at + lowest_bit(word)) * scale
            word &= word - _ONE
            end += 1
    return end


@subroutine
def make_plans(
    index: Index,
    cues: Any,
    n_features: int,
    plans: Records,
    slots: NDArray[np.int32],
    all_marks: Words,
) -> None:
    """Fill `plans` and `slots`. Columns come rarest first, as offsets into a tile, padded to whole blocks.

    `cues` is (words, starts, indices), of which either the packed or the sparse form is empty. Each cue gets
    a row of `all_marks`, with a bit for each column.
    """
    words, starts, indices = cues
    features, n_lists = index.features, len(index.list_starts) - 1
    n_columns, column_words = index.slabs.shape[1] - 1, index.slabs.shape[2]
    end = 0
    for cue in range(len(plans)):
        plan, first, marks = plans[cue], end, all_marks[cue]
        last = _write_ones(words[cue], 1, slots, first) if len(words) else first
        for at in range(starts[cue], starts[cue + 1]) if len(starts) else range(0):
            slots[last] = indices[at]
            last += 1
        for at in range(len(marks)):
            marks[at] = 0

        n_unseen = commonest = 0
        for at in range(first, last):
            feature = place = slots[at]
            n_unseen += feature >= n_features
            if feature >= len(features) or features[feature] != feature:
                place = find(features, 0, len(features), feature)
                if place == len(features) or features[place] != feature:
                    continue
            slot = index.slots[place]
            if slot < n_lists:
                slots[end] = slot
                end += 1
            else:
                marks[(slot - n_lists) >> 6] |= _ONE << np.uint64((slot - n_lists) & 63)
                rank = n_lists + n_columns - 1 - slot
                commonest |= (rank < 64) << (rank & 63)

        set_sizes(plan, last - first, n_features, n_unseen)
        plan.first_list, plan.first_column, plan.commonest = first, end, commonest
        end = _write_ones(marks, column_words, slots, end)
        plan.n_columns = end - plan.first_column
        while end == plan.first_column or (end - plan.first_column) % BLOCK:
            slots[end] = n_columns * column_words
            end += 1
        plan.end, plan.n_shared = end, -1


class Scan(NamedTuple):
    """The arguments of `kernels.scan.scan_index`, and its working arrays."""

    index: Index  # type: ignore[assignment]
    excluded: NDArray[np.bool]
    first_row: int
    terms: CostTerms
    plans: Records
    slots: NDArray[np.int32]
    marks: Words
    paired_slots: NDArray[np.int32]
    heaps: Records
    hits: NDArray[np.int64]
    totals: NDArray[np.int64]
    planes: Words


@inlined
def pair_columns(scan: Scan, cue: int) -> None:
    """Write the columns of a cue and the next to `paired_slots`, after whole blocks of those that both have.

    This uses up their marks, and the spare row after the last cue's.
    """
    left, right, marks, shared = scan.plans[cue], scan.plans[cue + 1], scan.marks, scan.marks[-1]
    column_words, out = scan.index.slabs.shape[2], scan.paired_slots
    for at in range(len(shared)):
        shared[at] = marks[cue, at] & marks[cue + 1, at]
    end = _write_ones(shared, column_words, out, left.first_column)
    left.n_shared = (end - left.first_column) // BLOCK * BLOCK
    for at in range(left.first_column + left.n_shared, end):
        word, bit = divmod(out[at] // column_words, 64)
        shared[word] ^= _ONE << np.uint64(bit)
    for side, plan in enumerate((left, right)):
        for at in range(len(shared)):
            marks[cue + side, at] ^= shared[at]
        end = _write_ones(marks[cue + side], column_words, out, plan.first_column + left.n_shared)
        for padding in range(end, plan.end):
            out[padding] = scan.slots[padding]


@inlined
def keep(scan: Scan, cue: int, position: int, matched: int) -> bool:
    """Offer a pattern. Return False if it loses, as any later one with the same counts then will."""
    scan.totals[WORK] += _PATTERN_WORK
    plan, heap, weight = scan.plans[cue], scan.heaps[cue], scan.index.weights[position]
    cost = cost_of(scan.terms, plan, matched, weight)
    if cost > cost_limit(scan.terms, heap):
        return False
    row = scan.index.rows[position]
    if len(scan.excluded) and scan.excluded[row]:
        return True
    if not len(scan.hits):
        return offer(heap, cost, scan.first_row + row, matched)
    distance = weight + plan.weight - 2 * matched
    scan.totals[N_HITS] = add_hit(scan.hits, scan.totals[N_HITS], cue, distance, scan.first_row + row)
    return True


@inlined
def least_useful(scan: Scan, cue: int, first_tile: int, last_tile: int, most: int) -> int:
    """Return the least overlap that a pattern of these tiles needs, or `most + 1` if that is more."""
    index = scan.index
    weights = index.classes[index.tile_classes[first_tile, 0] : index.tile_classes[last_tile, 1] + 1]
    return least_overlap(scan.terms, scan.plans[cue], weights, cost_limit(scan.terms, scan.heaps[cue]), most)
