"""A rule applied to one memory: how the CPU scans for it, and what its costs mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from assocmem.core.rules import Rule
from assocmem.inputs.cues import Cues, take_cues
from assocmem.kernels.scan_layout import ENTRY, NO_ROW
from assocmem.memory.backend import Floats, Matches, Search, TopK, check_hits
from assocmem.memory.stored.segments import Contents

# Heaps of this many places take 25 MB, so a large k never sets aside much more than its hits need.
_MOST_PLACES = 2**20
# Where few patterns may qualify, k starts here, and grows by this factor for the cues whose lists fill up.
FIRST_K, _K_GROWTH = 256, 8


class Scorer(ABC):
    """The scan and the scores of one rule over one memory. Cues are in the memory's columns.

    A new rule needs only `top_k`. `confidence.posterior` has the subclasses for rules with their own
    confidence, and an `explanations.Explainer` adds details.
    """

    has_evidence: bool = True
    """Whether costs give Bayes factors. If not, the default rule says how far to trust the answers."""
    prunes_by_k: bool = False
    """Whether a longer list makes the scan much slower, so that it is fetched only when it is needed."""

    def __init__(self, contents: Contents, rule: Rule) -> None:
        self.contents, self.rule = contents, rule

    @abstractmethod
    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        """As `Backend.top_k`."""

    def all_hits(self, cues: Cues, search: Search) -> Matches:
        """As `Backend.all_hits`."""
        most = max(1, self.contents.n_patterns)
        return collect(lambda chunk, k: self.top_k(chunk, search, k), cues, most, expects_few=True)

    def evidence(self, cues: Cues, top: TopK) -> Floats:
        """Return ln P(cue | pattern) / P(cue | an unrelated source) for each place, and -inf where vacant."""
        return -top.costs

    def scores(self, cues: Cues, matches: Matches) -> Floats:
        """Return the rule's own number for each place. Greater is better."""
        assert matches.costs is not None
        return 0 - matches.costs

    def cost_limit(self, cues: Cues, min_score: float) -> float:
        """Return a cost that no pattern with `min_score` or more exceeds. The scores are checked again."""
        return -min_score


def collect(find: Callable[[Cues, int], TopK], cues: Cues, k: int, *, expects_few: bool) -> Matches:
    """Return each cue's `k` best patterns, in memory that follows the number of hits and not `k`."""

    def collect_from(cues: Cues, depth: int) -> Matches:
        size, chunks, n_hits = max(1, _MOST_PLACES // depth), [], 0
        if size < len(cues) and not expects_few:
            return _collect_in_place(find, cues, k, size)
        for first in range(0, max(1, len(cues)), size):
            chunk = cues if size >= len(cues) else take_cues(cues, slice(first, first + size))
            matches = find(chunk, depth).filled()
            if depth < k and len(full := np.flatnonzero(matches.counts == depth)):
                longer = collect_from(take_cues(chunk, full), min(k, depth * _K_GROWTH))
                order = np.arange(len(chunk))
                order[full] = len(chunk) + np.arange(len(full))
                matches, _ = Matches.from_chunks([matches, longer]).of_cues(order)
            check_hits(n_hits := n_hits + len(matches.rows))
            chunks.append(matches)
        return Matches.from_chunks(chunks)

    return collect_from(cues, min(k, FIRST_K) if expects_few else k)


def _collect_in_place(find: Callable[[Cues, int], TopK], cues: Cues, k: int, size: int) -> Matches:
    """Copy each chunk's lists straight into the result, since most will be full."""
    check_hits(len(cues) * k)
    fields = {name: np.empty((len(cues), k), ENTRY[name]) for name in ("row", "matched", "cost")}
    runners_up, has_vacancy = np.empty(len(cues)), False
    for chunk in (slice(first, first + size) for first in range(0, len(cues), size)):
        entries = find(take_cues(cues, chunk), k).entries
        for name, values in fields.items():
            values[chunk] = entries[name][:, :k]
        runners_up[chunk] = entries["cost"][:, k]
        has_vacancy = has_vacancy or fields["row"][chunk].max() == NO_ROW
    rows, overlaps, costs = (values.ravel() for values in fields.values())
    matches = Matches(np.arange(0, len(rows) + 1, k), rows, overlaps, costs, runners_up)
    return matches.where(rows != NO_ROW) if has_vacancy else matches
