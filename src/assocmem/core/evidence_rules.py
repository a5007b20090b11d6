"""The recall rules for evidence beyond 0 and 1: probabilities in the memory, and soft cues."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass

from assocmem.core.checks import check_probability
from assocmem.core.likelihood import Prior, RuleWithPrior, as_prior
from assocmem.core.rules import Cost


@dataclass(frozen=True, eq=False, repr=False)
class EvidenceRule(RuleWithPrior):
    """A rule whose score is a log likelihood plus the logarithm of a prior."""

    prior: Prior = None

    is_weighted = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", as_prior(self.prior))

    @property
    def cost(self) -> Cost:
        raise ValueError(f"{type(self).__name__} weighs each feature, and this needs a rule that counts them")


@dataclass(frozen=True, eq=False, repr=False)
class Willcox(EvidenceRule):
    """The most probable pattern of a probability matrix, given the tests that were done. Its default rule.

    With p the probability that a pattern shows a feature, the score is

        sum over present features of ln(p) + sum over absent features of ln(1 - p) + ln(prior)

    with the prior scaled so that its greatest weight is 1. An unknown feature counts for nothing, and a blank
    cell of the matrix is p = 1/2.

    Parameters
    ----------
    prior : one weight per stored pattern, or {id: weight}, optional
        How often each pattern is the answer, on any scale. A weight of 0 excludes it.
    error : float
        How often a test gives the wrong result, above 0 and below 1/2. No p is taken to be nearer than this
        to 0 or 1, so one odd result excludes no pattern.

    Examples
    --------
    >>> import numpy as np
    >>> matrix = am.Patterns.from_probabilities([[0.99, 0.01], [0.9, 0.95]], ids=["coli", "oxytoca"])
    >>> best = am.Memory(matrix).recall([[1, 1], [np.nan, 0]], rule=am.Willcox())
    >>> best.ids.tolist(), np.exp(best.score).round(3).tolist()
    (['oxytoca', 'coli'], [0.855, 0.99])
    """

    _: KW_ONLY
    error: float = 0.01

    score_range = (-math.inf, 0)
    advice = "No pattern qualifies, or this cue has no result for any test of the matrix"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < check_probability("error", self.error) < 0.5:
            raise ValueError(f"error must be above 0 and below 0.5, got {self.error}")

    def __repr__(self) -> str:
        return f"Willcox({', '.join([*self._shown_prior(), f'error={self.error}'])})"


@dataclass(frozen=True, eq=False, repr=False)
class SoftLikelihood(EvidenceRule):
    """The most probable pattern for a soft cue, which has a log-likelihood ratio for each feature.

    The score is the sum of the cue's ratios over the pattern's ones, plus ln(prior), with the prior scaled so
    that its greatest weight is 1. It is the default for `Cues.from_log_ratios` and, with a prior that is
    learnt from the spots, for `Cues.from_intensities`.

    Parameters
    ----------
    prior : one weight per stored pattern, or {id: weight}, optional
        How often each pattern is the answer, on any scale. A weight of 0 excludes it.

    Examples
    --------
    >>> cues = am.Cues.from_log_ratios([[4.0, -0.5, 0.5, -3.0]])
    >>> best = am.Memory({"a": "1100", "b": "0011"}).recall(cues, rule=am.SoftLikelihood())
    >>> best.ids.tolist(), best.score.tolist()
    (['a'], [3.5])
    """

    advice = "No pattern qualifies, or this cue has no reading for any feature of the memory"

    def __repr__(self) -> str:
        return f"SoftLikelihood({', '.join(self._shown_prior())})"
