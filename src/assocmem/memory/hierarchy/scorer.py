"""The scorer of `Prevalence` in a memory with a hierarchy."""

import math

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SparseBits
from assocmem.core.calibration import Calibration
from assocmem.core.names import folded
from assocmem.core.results import Explanation
from assocmem.core.threads import Job, useful_threads
from assocmem.inputs.cues import Cues
from assocmem.kernels.hierarchy import count_listed, offer_costs
from assocmem.kernels.scan_layout import Records
from assocmem.memory.backend import Counts, Floats, Search, TopK, empty_heaps
from assocmem.memory.confidence.posterior import CalibratedScorer
from assocmem.memory.confidence.rivals import UNSTORED_ODDS, chance_level
from assocmem.memory.explanations import Explainer, Pairs
from assocmem.memory.hierarchy.explanations import with_relations
from assocmem.memory.hierarchy.weights import weights_of
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.scans.common import competing_rows, scan_in_groups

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
    """Every pattern competes for a cue that is related to any, since any two terms may go together."""

    calibration = Calibration(none_odds=math.log(UNSTORED_ODDS))
    # The score itself discounts terms that say the same.
    allows_for_correlation = True
    uses_new_features = True

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        heaps, weights = empty_heaps(len(cues), k, search.limit), weights_of(self.contents)
        self._scan(terms := weights.terms_of(cues), search, heaps)
        heaps[weights.find_unrelated(terms)] = empty_heaps(1, k, search.limit)
        return TopK.from_heaps(heaps)

    def evidence(self, cues: Cues, top: TopK) -> Floats:
        weights = weights_of(self.contents)
        terms = weights.terms_of(cues)
        sizes = np.bincount(terms.row_of_each_one(), weights.factors(terms), len(cues))[:, None]
        scales = SHARPNESS * np.sqrt(N_INDEPENDENT / np.maximum(sizes, N_INDEPENDENT))
        evidence = scales * (-top.costs - CHANCE_WEIGHT * sizes) - chance_level(self.contents.n_patterns)
        if self.contents.has_names:
            # One disease may be listed by two sources, and is then no rival of itself.
            evidence[_find_namesakes(self.contents, top.rows)] = -np.inf
        return evidence

    def explanations(self, pairs: Pairs) -> list[Explanation]:
        return with_relations(pairs)

    def _scan(self, cues: SparseBits, search: Search, heaps: Records) -> None:
        weights, is_excluded = weights_of(self.contents), ~competing_rows(self.contents, search)
        if not len(competing := np.flatnonzero(~is_excluded)):
            return
        first_row, end = int(competing[0]), int(competing[-1]) + 1
        n_threads = useful_threads(search.n_threads, len(cues) * (end - first_row), _PAIRS_PER_THREAD)

        def scan(group: slice) -> Job:
            costs = np.empty((group.stop - group.start, end - first_row))
            yield from weights.fill_costs(cues.take(group), first_row, costs)
            offer_costs(costs, is_excluded[first_row:end], first_row, heaps[group])
            count_listed(weights.listings, cues.starts[group.start :], cues.indices, heaps[group])

        scan_in_groups(scan, len(cues), n_threads, most=_MOST_COSTS // ((end - first_row) * n_threads))


@prepared_once
def _first_of_name(contents: Contents) -> Counts:
    """Return, for each row, the first that has the same name. A pattern without a name has its own row."""
    firsts: dict[str, int] = {}
    names = contents.names_at(np.arange(contents.first_rows[-1])).tolist()
    return np.array([firsts.setdefault(folded(name), row) if name else row for row, name in enumerate(names)])


def _find_namesakes(contents: Contents, rows: Counts) -> NDArray[np.bool]:
    """Mark the places, of shape (n_cues, k), whose pattern has the name of a better one."""
    names = _first_of_name(contents).take(rows, mode="clip")
    order, is_repeat = np.argsort(names, axis=1, kind="stable"), np.zeros(rows.shape, np.bool)
    np.put_along_axis(is_repeat, order[:, 1:], np.diff(np.take_along_axis(names, order, axis=1)) == 0, axis=1)
    return is_repeat
