"""The scorer of the rules whose scores are log likelihoods, and whose confidence is Bayes's rule in full."""

import math
from abc import abstractmethod
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from assocmem.inputs.cues import Cues
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.kernels.weighted_dense import CueWeights
from assocmem.memory.backend import Floats, Matches, Search, TopK, empty_heaps
from assocmem.memory.cpu_dense import ScoreTable, find_dense, log_totals
from assocmem.memory.scorer import Scorer

UNSTORED_ODDS = 1 / 9
"""The odds, before its readings are seen, that a cue comes from no stored pattern."""
RELATIVE_CHANGE = 0.15
"""An unstored relative of a pattern has this share of its features drawn anew from the whole memory's."""


class PosteriorScorer(Scorer):
    prunes_by_k = True
    has_posterior = True

    log_priors: Floats
    """For each row. The greatest is 0, and a row that was removed has -inf."""

    @abstractmethod
    def tables(self, search: Search) -> Iterable[ScoreTable]:
        """Return tables, with `log_priors` as their bases, that cover the segments to be searched."""

    @abstractmethod
    def weights(self, cues: Cues) -> CueWeights: ...

    @abstractmethod
    def log_unstored(self, cues: Cues, search: Search) -> Floats:
        """Return each cue's log likelihood, on the scale of the scores, if its source is not stored."""

    @abstractmethod
    def find_blank(self, cues: Cues) -> NDArray[np.bool]:
        """Mark the cues that say nothing about any feature of the memory."""

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        top = find_dense(self.contents, cues, search, k, self.tables(search), self.weights(cues))
        # Only the prior would choose their answers.
        if len(blank := np.flatnonzero(self.find_blank(cues))):
            top.entries[blank] = empty_heaps(1, k, search.limit)
        return top

    def posterior(self, cues: Cues, search: Search, matches: Matches) -> tuple[Floats, Floats]:
        assert matches.costs is not None
        log_priors = self.log_priors if search.among is None else self.log_priors[search.among]
        if not (prior_mass := float(np.exp(log_priors).sum())):
            return np.zeros(len(matches.rows)), np.ones(len(matches.rows))
        stored = log_totals(self.contents, search, self.tables(search), self.weights(cues))
        unstored = self.log_unstored(cues, search) + math.log(UNSTORED_ODDS * prior_mass)
        peak = np.maximum(stored, unstored)
        none = np.exp(unstored - peak)
        totals = np.exp(stored - peak) + none
        if matches.starts is not None:
            numbers = matches.cue_numbers()
            peak, none, totals = peak[numbers], none[numbers], totals[numbers]
        confidence, none = np.exp(np.minimum(-matches.costs - peak, 0)) / totals, none / totals
        is_vacant = matches.rows == NO_ROW
        confidence[is_vacant], none[is_vacant] = 0, 1
        return confidence, none
