"""The scorer of `Prevalence` in a memory with a hierarchy."""

import math
from itertools import pairwise

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.calibration import Calibration
from assocmem.core.results import Explanation
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.inputs.cues import Cues
from assocmem.kernels.hierarchy import count_listed, offer_costs
from assocmem.kernels.scan_layout import Records
from assocmem.memory.backend import Floats, Search, TopK, empty_heaps
from assocmem.memory.confidence import UNSTORED_ODDS, chance_level
from assocmem.memory.explanations import Explainer, Pairs
from assocmem.memory.hierarchy_explanations import with_relations
from assocmem.memory.hierarchy_weights import weights_of
from assocmem.memory.posterior import CalibratedScorer

# Costs that all threads hold at a time: 128 MB. Cues that are scored together share the work on their terms.
_MOST_COSTS = 2**24
# These take a few milliseconds, which repays a thread.
_PAIRS_PER_THREAD = 50_000

CHANCE_WEIGHT = 0.8
"""What a term of a cue gives an unrelated pattern, on average."""
SHARPNESS = 2.0
"""Nats of evidence for each point of score above chance. Weights are the logarithms of square roots."""
N_INDEPENDENT = 5
"""In a cue of more terms than this, errors come together, so evidence grows only with the root of its size.

Without that, the wrong disease is `found` for 5% of the patients whom the annotations do not cite.
"""


class HierarchyScorer(CalibratedScorer, Explainer):
    """Every pattern competes for a cue that has a term, since any two terms may be related."""

    calibration = Calibration(none_odds=math.log(UNSTORED_ODDS))
    # The score itself discounts terms that say the same.
    allows_for_correlation = True
    uses_new_features = True

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        heaps, terms = empty_heaps(len(cues), k, search.limit), weights_of(self.contents).terms_of(cues)
        if len(cues):
            self._scan(terms, search, heaps)
        heaps[terms.weights() == 0] = empty_heaps(1, k, search.limit)
        return TopK.from_heaps(heaps)

    def evidence(self, cues: Cues, top: TopK) -> Floats:
        weights = weights_of(self.contents)
        terms = weights.terms_of(cues)
        sizes = np.bincount(terms.row_of_each_one(), weights.factors(terms), len(cues))[:, None]
        scales = SHARPNESS * np.sqrt(N_INDEPENDENT / np.maximum(sizes, N_INDEPENDENT))
        return scales * (-top.costs - CHANCE_WEIGHT * sizes) - chance_level(self.contents.n_patterns)

    def explanations(self, pairs: Pairs) -> list[Explanation]:
        return with_relations(pairs)

    def _scan(self, cues: SparseBits, search: Search, heaps: Records) -> None:
        contents, weights, first_rows = self.contents, weights_of(self.contents), self.contents.first_rows
        is_excluded = np.ones(first_rows[-1], np.bool)
        for number in search.segment_numbers(contents):
            flags = search.excluded_rows(contents, number)
            is_excluded[first_rows[number] : first_rows[number + 1]] = flags if len(flags) else False
        if not len(competing := np.flatnonzero(~is_excluded)):
            return
        first_row, end = int(competing[0]), int(competing[-1]) + 1
        n_threads = min(
            count_threads(search.n_threads), max(1, len(cues) * (end - first_row) // _PAIRS_PER_THREAD)
        )
        size = max(1, _MOST_COSTS // ((end - first_row) * n_threads))
        n_groups = min(len(cues), n_threads * math.ceil(len(cues) / (size * n_threads)))

        def scan(group: slice) -> Job:
            costs = np.empty((group.stop - group.start, end - first_row))
            yield from weights.fill_costs(cues.take(group), first_row, costs)
            offer_costs(costs, is_excluded[first_row:end], first_row, heaps[group])
            count_listed(weights.listings, cues.starts[group.start :], cues.indices, heaps[group])

        ends = (len(cues) * part // n_groups for part in range(n_groups + 1))
        run_jobs([scan(slice(*group)) for group in pairwise(ends)], n_threads)
