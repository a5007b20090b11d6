"""From the evidence for a cue's best patterns to the probability that each is right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Confidence is shared among this many of a cue's best patterns and "none of these".
DEPTH = 50


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A softmax over a cue's best patterns and "none of these". The defaults give Bayes's rule.

    A pattern's evidence is ln(prior * P(cue | pattern) / P(cue | an unrelated source)). For a cue of w known
    features whose best evidence is `best`, the logits are

        a pattern:      evidence * sharpness / w ** damping
        none of these:  none_odds + none_per_weight * ln(w) + none_per_best * (the logit of `best`)

    Real features are correlated, so raw evidence counts the same fact several times, and more so in a long
    cue. The last term allows for an answer that is not stored but resembles one that is.
    """

    sharpness: float = 1.0
    damping: float = 0.0
    none_odds: float = 0.0
    none_per_weight: float = 0.0
    none_per_best: float = 0.0
    background_shares: tuple[float, ...] = (1.0,)
    """How common each kind of unrelated cue is, among them all."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "background_shares", tuple(self.background_shares))
        numbers = self.damping, self.none_odds, self.none_per_weight, self.none_per_best
        positives = self.sharpness, *self.background_shares
        if (
            not all(abs(number) < 1e3 for number in numbers)
            or not 0 <= self.damping <= 1
            or not all(0 < number < 1e9 for number in positives)
        ):
            raise ValueError(f"a number is out of range in {self}")

    def log_probabilities(self, evidence: Floats, weights: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """Take evidence of shape (n_cues, k), -inf where vacant. Return the same shape, and one per cue."""
        log_weights = np.log(np.maximum(weights, 1))
        logits = evidence * (self.sharpness * np.exp(-self.damping * log_weights))[:, None]
        best = logits.max(axis=1)
        none = self.none_odds + self.none_per_weight * log_weights
        none += self.none_per_best * np.where(best > -np.inf, best, 0)
        top = np.maximum(best, none)
        total = top + np.log(np.exp(logits[:, :DEPTH] - top[:, None]).sum(axis=1) + np.exp(none - top))
        return logits - total[:, None], none - total
