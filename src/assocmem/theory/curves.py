"""From the chance that one rival beats the target, to the error among any number of patterns.

The target is the stored pattern that the cue was made from, and a rival is any other. Given the cue,
the M - 1 rivals are independent. If each beats the target with probability L and ties with probability
T, and ties are broken at random, recall succeeds with probability

    ((1 - L)^M - (1 - L - T)^M) / (M T)
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from assocmem.theory.numerics import Floats, last_within, log, log_running_sum

# Costs that differ by less than this are equal but for rounding.
TIE_TOLERANCE = 1e-9

# The error is known to about 9 digits, so a capacity has no more significant bits than this.
_SIGNIFICANT_BITS = 32

# Where fewer rivals than this are expected to beat or tie the target, the error equals its first-order
# term, (M - 1)(L + T/2), to ten digits.
_FIRST_ORDER_BELOW = 1e-10
# Where more than this many are expected to beat it, the error is 1 - e^-40, which is 1 as a float.
CERTAIN_LOSS_ABOVE = 40
# Below this many expected ties, the closed form for losing a tie cancels digits, and its series does not.
_TIE_SERIES_BELOW = 1e-3
# exp overflows a float above this.
_LARGEST_EXPONENT = 700


class PairwiseErrors(NamedTuple):
    """For each cost that the target can have: its probability, ln L, and ln(L + T)."""

    probability: Floats
    log_beaten: Floats
    log_beaten_or_tied: Floats
    skipped: float = 0
    """The total probability of the cases left out."""


def compare_costs(
    target_costs: Floats,
    probability: Floats,
    rival_costs: Floats,
    log_rival: Floats,
    log_always_better: float = -math.inf,
) -> PairwiseErrors:
    """Find how likely a rival is to cost less than the target, or the same. Infinite costs never win.

    `log_always_better` is the log chance of a rival that is not listed, because it always wins.
    """
    costs, places = np.unique(target_costs, return_inverse=True)
    order = np.argsort(rival_costs)
    rival_costs, log_below = (
        rival_costs[order],
        log_running_sum(log_rival[order], start=log_always_better),
    )
    is_rejected = costs == np.inf
    return PairwiseErrors(
        np.bincount(places, probability).astype(np.float64),
        np.where(
            is_rejected,
            np.inf,
            log_below[np.searchsorted(rival_costs, costs - TIE_TOLERANCE, side="left")],
        ),
        log_below[np.searchsorted(rival_costs, costs + TIE_TOLERANCE, side="right")],
    )


class ErrorCurve:
    """The error probability as a function of the number of patterns.

    Attributes
    ----------
    rejected : float
        The chance that the rule rejects the target, whatever else is stored.
    skipped : float
        The chance of the cases left out. `error` is within this of the truth.
    """

    def __init__(self, parts: Iterable[PairwiseErrors], skipped: float) -> None:
        *columns, skipped_within = zip(*parts, strict=True)
        probability, log_beaten, log_beaten_or_tied = map(np.concatenate, columns)
        is_rejected = log_beaten == np.inf
        self.rejected, self.skipped = float(probability[is_rejected].sum()), skipped + sum(skipped_within)
        order = np.flatnonzero(~is_rejected & (probability > 0))
        order = order[np.argsort(log_beaten_or_tied[order])]
        self._probability, self._log_beaten_or_tied = probability[order], log_beaten_or_tied[order]
        self._log_beaten = np.minimum(log_beaten[order], -1e-16)
        # The cases are sorted by risk. For any M, the least risky need only the first-order term and the
        # most risky have an error of 1, so running sums serve both ends.
        half_tied = (
            np.log1p(np.exp(self._log_beaten - self._log_beaten_or_tied))
            + self._log_beaten_or_tied
            - math.log(2)
        )
        self._log_risk_before = log_running_sum(log(self._probability) + half_tied)
        self._least_beaten_from = np.minimum.accumulate(self._log_beaten[::-1])[::-1].copy()
        self._chance_from = np.append(self._probability[::-1].cumsum()[::-1], 0)

    def error(self, n_patterns: int) -> float:
        """Return the chance that recall does not give the target."""
        if n_patterns == 1:
            return min(1.0, self.rejected)
        log_rivals = math.log(n_patterns - 1)
        start = np.searchsorted(self._log_beaten_or_tied, math.log(_FIRST_ORDER_BELOW) - log_rivals)
        stop = np.searchsorted(self._least_beaten_from, math.log(CERTAIN_LOSS_ABOVE) - log_rivals)
        errors = _error_given(self._log_beaten[start:stop], self._log_beaten_or_tied[start:stop], n_patterns)
        ends = math.exp(self._log_risk_before[start] + log_rivals) + self._chance_from[stop]
        return min(1.0, float(self.rejected + ends + (self._probability[start:stop] * errors).sum()))

    def capacity(self, max_error: float) -> int:
        """Return the most patterns whose error is surely within `max_error`."""
        error = cache(lambda n_patterns: self.error(n_patterns) + self.skipped)
        if error(1) > max_error:
            return 0
        most = 64 + math.ceil(-self._log_beaten_or_tied.min(initial=0) / math.log(2))
        power = last_within(lambda power: error(1 << power), max_error, 0, most)
        shift = max(0, power - _SIGNIFICANT_BITS)
        least = 1 << power - shift
        return last_within(lambda leading: error(leading << shift), max_error, least, 2 * least) << shift


def _error_given(log_beaten: Floats, log_beaten_or_tied: Floats, n_patterns: int) -> Floats:
    """Return the chance of being beaten or, failing that, of losing a tie. No step cancels digits."""
    beaten: Floats = -np.expm1(-_times(n_patterns - 1, _log_minus_log1p(log_beaten)))
    # t = T / (1 - L) is the chance of a tie with a rival that does not win.
    log_t = log_beaten_or_tied + log(
        np.expm1(np.minimum(log_beaten - log_beaten_or_tied, 0)) / np.expm1(log_beaten)
    )
    n_tied = _times(n_patterns, log_t)
    # A tie is lost with chance 1 - (1 - (1 - t)^M) / (M t), which needs its series where M t is small.
    few, loses_tie = np.minimum(n_tied, _TIE_SERIES_BELOW), np.zeros_like(n_tied)
    for term in range(4, 0, -1):
        loses_tie = few * (max(0, n_patterns - term) / n_patterns / (term + 1)) * (1 - loses_tie)
    many = n_tied > _TIE_SERIES_BELOW
    loses_tie[many] = 1 + np.expm1(-_times(n_patterns, _log_minus_log1p(log_t[many]))) / n_tied[many]
    beaten += (1 - beaten) * loses_tie
    return beaten


def _times(count: int, logs: Floats) -> Floats:
    products: Floats = np.exp(np.minimum(math.log(count) + logs, _LARGEST_EXPONENT))
    return products


def _log_minus_log1p(log_chance: Floats) -> Floats:
    """Return ln(-ln(1 - p)) from ln p. Below e^-37, the two are the same float."""
    with np.errstate(divide="ignore"):
        return np.where(log_chance < -37, log_chance, np.log(-np.log1p(-np.exp(log_chance.clip(-37, 0)))))
