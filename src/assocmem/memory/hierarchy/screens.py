"""`supersets` and `subsets` in a memory with a hierarchy, where a term implies all that are above it."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import starts_of
from assocmem.core.results import Explanation
from assocmem.inputs.cues import Cues
from assocmem.memory.backend import Counts, Matches, Search, check_hits
from assocmem.memory.counting.scorer import CountScorer
from assocmem.memory.explanations import Explainer, Pairs
from assocmem.memory.hierarchy.explanations import with_relations
from assocmem.memory.hierarchy.weights import TermWeights, weights_of
from assocmem.memory.pairs import chunks_of_lists, differences, weights_at
from assocmem.memory.screens import SUPERSETS
from assocmem.memory.weighted.scans.common import competing_rows


class HierarchyScreen(CountScorer, Explainer):
    """The hierarchy decides which patterns pass. Their counts and order go by the terms as they are."""

    def all_hits(self, cues: Cues, search: Search) -> Matches:
        weights, competes = weights_of(self.contents), competing_rows(self.contents, search)
        passing = _supersets if self.rule == SUPERSETS else _subsets
        hits, n_hits = [], 0
        for number in range(len(cues)):
            hits.append(passing(weights, cues[number : number + 1], competes))
            check_hits(n_hits := n_hits + len(hits[-1]))
        counts, rows = (
            np.array(list(map(len, hits)), np.int64),
            np.concatenate([np.zeros(0, np.int64), *hits]),
        )
        numbers = np.repeat(np.arange(len(cues)), counts)
        overlaps, costs = np.empty(len(rows), np.int64), np.empty(len(rows))
        for chunk in chunks_of_lists(weights_at(self.contents, rows) + cues.bits.weights()[numbers]):
            matched, missing, extra = differences(self.contents, cues, numbers[chunk], rows[chunk])
            overlaps[chunk], costs[chunk] = matched.weights(), missing.weights() + extra.weights()
        return Matches.from_unordered(starts_of(counts), rows, overlaps, costs)

    def explanations(self, pairs: Pairs) -> list[Explanation]:
        return with_relations(pairs)


def _supersets(weights: TermWeights, cue: Cues, competes: NDArray[np.bool]) -> Counts:
    """Return the rows that list each of the cue's terms, or one below it."""
    terms = weights.terms_of(cue).indices.tolist()
    if len(terms) < cue.bits.weights()[0]:  # the others are in no pattern
        return np.zeros(0, np.int64)
    passes = competes.copy()
    for term in terms:
        passes &= weights.covered_rows([term])
    return np.flatnonzero(passes)


def _subsets(weights: TermWeights, cue: Cues, competes: NDArray[np.bool]) -> Counts:
    """Return the rows that list no term which the cue rules out."""
    if cue.absent is not None:
        excluded = weights.terms_of(cue, cue.absent).indices.tolist()
        return np.flatnonzero(competes & ~weights.covered_rows(excluded))
    implied = weights.with_ancestors(weights.terms_of(cue).indices.tolist())
    untested = [] if cue.unknown is None else weights.terms_of(cue, cue.unknown).indices.tolist()
    listings = weights.listings
    is_ruled_out = ~np.isin(listings.term_of_column, [*implied, *untested])[listings.columns]
    return np.flatnonzero(competes & (np.diff(starts_of(is_ruled_out.view(np.uint8))[listings.starts]) == 0))
