"""The scorers of rules that have their own model of the noise, from which their confidence follows.

Any other scorer leaves that to `rivals`, which learns the scale of the evidence from a cue's rivals.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from assocmem.core.calibration import Calibration
from assocmem.inputs.cues import Cues
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.memory.backend import Floats, Matches, Search, TopK
from assocmem.memory.scorer import Scorer

# Its exponential is still finite.
_MAX_EXPONENT = 700


class Likelihoods(NamedTuple):
    """Logarithms for each cue, on the scale of the scores."""

    stored: Floats
    """Of the sum of exp(score) over the patterns that compete."""
    unstored: Callable[[], Floats]
    """Of the odds that a source is not stored, times the cue's likelihood if so. It may take another scan."""


class CalibratedScorer(Scorer):
    """Its confidence is a posterior over a cue's best patterns. Its `evidence` includes ln(prior)."""

    calibration: Calibration
    allows_for_correlation: bool
    """Whether that posterior still holds where the stored patterns resemble each other."""
    uses_new_features: bool = False
    """Whether a feature that no pattern has can tell patterns apart, so that a cue of those is no guess."""


class PosteriorScorer(Scorer):
    """Its scores are log likelihoods, and its confidence is Bayes's rule over every stored pattern.

    A cue that says nothing about any feature gets no answer, since only the prior would choose one.
    """

    prunes_by_k = True

    log_priors: Floats
    """For each row. The greatest is 0, and a row that was removed has -inf."""

    @abstractmethod
    def scan(self, cues: Cues, search: Search) -> tuple[TopK, Likelihoods]:
        """Return each cue's best pattern, for a search with no limit, and its likelihoods."""

    def probabilities(
        self, cues: Cues, search: Search, matches: Matches, likelihoods: Likelihoods | None
    ) -> tuple[Floats, Floats]:
        """Return, for each place, its probability and that of its cue coming from no stored pattern.

        The `likelihoods` of an earlier `scan` spare another. They are overwritten.
        """
        assert matches.costs is not None
        log_priors = self.log_priors if search.among is None else self.log_priors[search.among]
        if not (prior_mass := float(np.exp(log_priors).sum())):
            return np.zeros(len(matches.rows)), np.ones(len(matches.rows))
        if likelihoods is None:
            _, likelihoods = self.scan(cues, search)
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
