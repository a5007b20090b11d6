"""The scorer of the rules whose scores are log likelihoods, and whose confidence is Bayes's rule in full."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from assocmem.inputs.cues import Cues
from assocmem.kernels.scan_layout import ANY_COST, NO_ROW
from assocmem.memory.backend import Floats, Matches, Search, TopK
from assocmem.memory.scorer import Scorer

RELATIVE_ODDS = 1 / 14
"""The odds, before its readings are seen, that a cue comes from an unstored relative of some pattern.

Few readings cannot tell the two apart, so at 1/9 or more they would never give a confidence of 0.9. At much
less, too many cues of unstored patterns are found.
"""
RELATIVE_CHANGE = 0.15
"""An unstored relative of a pattern has this share of its features drawn anew from the whole memory's.

With much less, it can hardly be told from the pattern, and with much more it misses real relatives.
"""
# Its exponential is still finite.
_MAX_EXPONENT = 700


class Likelihoods(NamedTuple):
    """Logarithms for each cue, on the scale of the scores."""

    stored: Floats
    """Of the sum of exp(score) over the patterns that compete."""
    unstored: Callable[[], Floats]
    """Of the odds that a source is not stored, times the cue's likelihood if so. It may take another scan."""


class PosteriorScorer(Scorer):
    """A cue that says nothing about any feature gets no answer, since only the prior would choose one."""

    prunes_by_k = True
    has_posterior = True

    log_priors: Floats
    """For each row. The greatest is 0, and a row that was removed has -inf."""
    _scanned: tuple[Cues, Likelihoods] | None = None

    @abstractmethod
    def scan(self, cues: Cues, search: Search) -> tuple[TopK, Likelihoods]:
        """Return each cue's best pattern, for a search with no limit, and its likelihoods."""

    def best_for_posterior(self, cues: Cues, search: Search) -> TopK:
        top, likelihoods = self.scan(cues, search._replace(limit=ANY_COST))
        self._scanned = cues, likelihoods
        return top

    def posterior(self, cues: Cues, search: Search, matches: Matches) -> tuple[Floats, Floats]:
        assert matches.costs is not None
        log_priors = self.log_priors if search.among is None else self.log_priors[search.among]
        if not (prior_mass := float(np.exp(log_priors).sum())):
            return np.zeros(len(matches.rows)), np.ones(len(matches.rows))
        scanned, self._scanned = self._scanned, None
        likelihoods = scanned[1] if scanned is not None and scanned[0] is cues else self.scan(cues, search)[1]
        stored, unstored = likelihoods.stored, likelihoods.unstored()
        # In place, since fresh arrays would take a quarter of the time for a small codebook.
        odds = np.subtract(unstored, stored, out=unstored)
        odds += math.log(prior_mass)
        np.exp(np.minimum(odds, _MAX_EXPONENT, out=odds), out=odds)
        if matches.starts is not None:
            numbers = matches.cue_numbers()
            stored, odds = stored[numbers], odds[numbers]
        stored += matches.costs
        confidence = np.exp(np.minimum(np.negative(stored, out=stored), 0, out=stored), out=stored)
        totals = odds + 1
        confidence /= totals
        none = np.divide(odds, totals, out=odds)
        is_vacant = matches.rows == NO_ROW
        confidence[is_vacant], none[is_vacant] = 0, 1
        return confidence, none
