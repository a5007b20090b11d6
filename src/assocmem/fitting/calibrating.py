"""Fit a `Calibration` to answers that are known to be right or wrong."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from assocmem.core.calibration import Calibration, Floats
from assocmem.fitting.examples import Counts

# The share of future cues that is expected to come from no stored pattern.
UNSTORED_SHARE = 0.03
# Users act on the first answer, so its confidence counts for more than those of the other outcomes.
_OTHER_RANKS = 0.2
# A pull on each of the five numbers towards Bayes's rule keeps them finite where every answer is right.
_PULL = np.array([0.25, 2, 0.02, 0.25, 2])


def calibrate(is_right: NDArray[np.bool], evidence: Floats, weights: Counts, says: Floats) -> Calibration:
    """Maximise the probability of the right outcomes, over cues that count `says` times each.

    `is_right` and `evidence` have the shape (n_cues, k + 1). Each cue also stands for one whose answer is
    not stored, by having its own pattern struck from its list.
    """
    stored, is_listed = evidence[:, :-1], is_right[:, :-1].any(axis=1)
    unstored = np.where(np.cumsum(is_right, axis=1)[:, :-1] > 0, evidence[:, 1:], stored)
    typical = float(np.log(np.maximum(weights, 1)).mean())

    def calibration(free: Floats) -> Calibration:
        """Measure weights from a typical one, so that the optimiser's five numbers hardly interact."""
        log_sharpness, damping, none_odds, none_per_weight, none_per_best = free.tolist()
        return Calibration(
            sharpness=math.exp(log_sharpness + damping * typical),
            damping=damping,
            none_odds=none_odds - none_per_weight * typical,
            none_per_weight=none_per_weight,
            none_per_best=none_per_best,
        )

    def loss(free: Floats) -> float:
        places, none = calibration(free).log_probabilities(stored, weights)
        if_stored = np.where(is_listed, places[np.arange(len(places)), is_right[:, :-1].argmax(axis=1)], none)
        if_stored = _OTHER_RANKS * if_stored + np.where(is_right[:, 0], places[:, 0], _log_wrong(places))
        places, none = calibration(free).log_probabilities(unstored, weights)
        if_unstored = _OTHER_RANKS * none + _log_wrong(places)
        total = says @ ((1 - UNSTORED_SHARE) * if_stored + UNSTORED_SHARE * if_unstored) - _PULL @ free**2
        return float(-total / says.sum())

    bounds = [(-8, 0.5), (0, 1), (-50, 50), (-10, 10), (0, 0.9)]
    return calibration(minimize(loss, [-1, 0, 0, 0, 0], bounds=bounds, options={"ftol": 1e-6}).x)


def _log_wrong(places: Floats) -> Floats:
    """Return the log probability that the first answer is wrong."""
    return np.log(1e-12 - np.expm1(places[:, 0]))
