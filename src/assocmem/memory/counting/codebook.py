"""Recall very many short cues, such as barcode reads, from a small memory."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, starts_of
from assocmem.core.threads import run_chunks
from assocmem.kernels.scan_codebook import FIELD_BITS, MAX_WORDS, scan_codebook
from assocmem.kernels.scan_layout import ENTRY
from assocmem.kernels.scan_results import cost_hits
from assocmem.memory.backend import Counts, Floats, Search, TopK
from assocmem.memory.counting.kernel_arguments import as_terms
from assocmem.memory.stored.segments import Contents

# The table of costs is repaid by this many cues, and by this many more for each pair of features.
_LEAST_CUES, _CUES_PER_FEATURE_PAIR = 2048, 4
# One call takes at most some 30 ms.
_CUES_PER_CALL = 2**16


def suits_codebook(contents: Contents, cues: Bits, search: Search) -> bool:
    """Say whether `find_in_codebook` can serve these complete cues, and is quicker than counting by rows."""
    n_features = len(contents.vocabulary)
    return (
        len(cues) >= _LEAST_CUES + _CUES_PER_FEATURE_PAIR * n_features**2
        and 0 < n_features == cues.n_features <= 64 * MAX_WORDS
        and contents.first_rows[-1] <= 2**FIELD_BITS
        and search.count_patterns(contents) > 0
        and search.segments is None
    )


def find_in_codebook(contents: Contents, cues: Bits, search: Search) -> TopK:
    """Return the pattern of least cost for each cue."""
    rows = contents.kept_rows() if search.among is None else search.among
    weights = contents.weights_at(rows)
    rows, (classes, sizes) = rows[np.argsort(weights)], np.unique(weights, return_counts=True)
    book = contents.bits_at(rows).to_packed().widen(64 * MAX_WORDS).words
    tables = book, rows, starts_of(sizes), *_ranked_costs(search, classes, cues.n_features)
    words, best = cues.to_packed().words, np.empty((len(cues), 2), ENTRY)

    def scan(group: slice) -> None:
        scan_codebook(*tables, float(search.limit), words[group], best[group])

    run_chunks(scan, len(cues), _CUES_PER_CALL, search.n_threads)
    return TopK(best)


def _ranked_costs(search: Search, classes: Counts, n_features: int) -> tuple[NDArray[np.int32], Floats]:
    """Return the `ranks` and the `costs` of `scan_codebook`, for patterns of these weights."""
    counts = np.arange(n_features + 1)
    cue_weights, weights, overlaps = np.broadcast_arrays(*np.ix_(counts, classes, np.append(-1, counts)))
    is_possible = overlaps <= np.minimum(cue_weights, weights)
    is_possible &= overlaps >= np.maximum(0, cue_weights + weights - n_features)
    starts, terms = starts_of(is_possible.sum(axis=(1, 2))), as_terms(search.rule.cost, 0.0)
    costs = np.full(starts[-1] + 1, np.inf)
    cost_hits(
        terms, n_features, counts, 0 * counts, starts, overlaps[is_possible], weights[is_possible], costs
    )
    distinct, places = np.unique(costs, return_inverse=True)
    ranks = np.full(is_possible.shape, places[-1], np.int32)
    ranks[is_possible] = places[:-1]
    return np.ascontiguousarray(ranks.swapaxes(0, 1)), distinct
