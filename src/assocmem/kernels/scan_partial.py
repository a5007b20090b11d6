"""The scan for cues with unknown features, which count for nothing.

A pattern's weight then differs from cue to cue, so the index, which orders patterns by weight, cannot serve.
Every pattern is counted against both the cue's present features and its known ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel
from assocmem.kernels.scan_costs import CostTerms, cost_limit, cost_of, set_sizes
from assocmem.kernels.scan_layout import PLAN, Records
from assocmem.kernels.scan_results import offer
from assocmem.kernels.simd import count_ones

Counts = NDArray[np.int64]
Flags = NDArray[np.bool]


@inlined
def _offer_all(
    terms: CostTerms,
    plan: Any,
    matched: Counts,
    weights: Counts,
    excluded: Flags,
    first_row: int,
    heap: Records,
) -> None:
    for row in range(len(matched)):
        if len(excluded) and excluded[row]:
            continue
        cost = cost_of(terms, plan, matched[row], weights[row])
        if cost <= cost_limit(terms, heap):
            offer(heap, cost, first_row + row, matched[row])


@kernel
def scan_packed_rows(
    words: Counts,
    excluded: Flags,
    first_row: int,
    present: Counts,
    known: Counts,
    sizes: Counts,
    terms: CostTerms,
    heaps: Records,
) -> None:
    """Offer packed rows to each cue's heap. `sizes` has a row of arguments to `set_sizes` for each cue."""
    matched, weights, plans = (
        np.empty(len(words), np.int64),
        np.empty(len(words), np.int64),
        np.empty(1, PLAN),
    )
    for cue in range(len(heaps)):
        for row in range(len(words)):
            n_matched = n_known = 0
            for at in range(words.shape[1]):
                n_matched += count_ones(words[row, at] & present[cue, at])
                n_known += count_ones(words[row, at] & known[cue, at])
            matched[row], weights[row] = n_matched, n_known
        set_sizes(plans[0], sizes[cue, 0], sizes[cue, 1], sizes[cue, 2])
        _offer_all(terms, plans[0], matched, weights, excluded, first_row, heaps[cue])


@inlined
def _add_lists(lists: Any, cues: Any, cue: int, step: int, counts: Counts) -> None:
    (list_starts, rows), (starts, features) = lists, cues
    for feature in features[starts[cue] : starts[cue + 1]]:
        if feature < len(list_starts) - 1:
            for posting in range(list_starts[feature], list_starts[feature + 1]):
                counts[rows[posting]] += step


@kernel
def scan_listed_rows(
    lists: Any,
    full_weights: Counts,
    excluded: Flags,
    first_row: int,
    present: Any,
    others: Any,
    are_others_absent: bool,
    sizes: Counts,
    terms: CostTerms,
    heaps: Records,
) -> None:
    """Offer rows to each cue's heap, from the (starts, rows) of a posting list for each feature.

    `present` and `others` are (starts, features). The others are a cue's absent or unknown features.
    """
    matched, weights, plans = np.empty_like(full_weights), np.empty_like(full_weights), np.empty(1, PLAN)
    for cue in range(len(heaps)):
        for row in range(len(matched)):
            matched[row] = 0
        _add_lists(lists, present, cue, 1, matched)
        for row in range(len(matched)):
            weights[row] = matched[row] if are_others_absent else full_weights[row]
        _add_lists(lists, others, cue, 1 if are_others_absent else -1, weights)
        set_sizes(plans[0], sizes[cue, 0], sizes[cue, 1], sizes[cue, 2])
        _offer_all(terms, plans[0], matched, weights, excluded, first_row, heaps[cue])
