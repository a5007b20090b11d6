"""The cost of a pattern under each rule, and the least overlap that can still beat a given cost."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.rules import Formula
from assocmem.kernels.jit import inlined, subroutine
from assocmem.kernels.scan_layout import Records

LINEAR, TVERSKY, ADAPTIVE = map(float, (Formula.LINEAR, Formula.TVERSKY, Formula.ADAPTIVE))
# The fields of `core.rules.Cost`, and then the margin of `cost_limit`, as floats.
CostTerms = tuple[float, ...]

_TABLE_SIZE = 4200
_LOG_GAMMA_HALF = np.array([math.lgamma(count + 0.5) for count in range(_TABLE_SIZE)])
_LOG_FACTORIAL = np.array([math.lgamma(count + 1) for count in range(_TABLE_SIZE)])
# Adaptive costs are rounded to this grid, so that scores that are equal in theory tie.
_GRID = 2.0**30
# A rough line for less would let through about 1% or more of unrelated patterns.
_LEAST_CHI_SQUARE = 6.0


@subroutine
def log_beta(left: int, right: int) -> float:
    """Return ln B(left + 1/2, right + 1/2), with the same rounding for either order."""
    low, high = min(left, right), max(left, right)
    if low + high < _TABLE_SIZE:
        return _LOG_GAMMA_HALF[low] + _LOG_GAMMA_HALF[high] - _LOG_FACTORIAL[low + high]  # type: ignore[no-any-return]
    # Stirling's series for the difference of the two large terms, which would otherwise cancel.
    small, large = low + 0.5, high + 0.5
    first = _LOG_GAMMA_HALF[low] if low < _TABLE_SIZE else math.lgamma(small)
    leading = small - (large - 0.5) * math.log1p(small / large) - small * math.log(large + small)
    return first + leading + small / (12 * large * (large + small))


@subroutine
def _adaptive_cost(plan: Any, matched: int, weight: int) -> float:
    missing, extra = weight - matched, plan.weight - matched
    if matched * plan.n_features <= weight * plan.weight and missing + extra > 0:
        # A pattern with every feature may be the source, though no overlap with it is evidence of that.
        return 0.0 if matched > 0 and weight == plan.n_stored_features else math.inf
    score = log_beta(missing, matched) + log_beta(extra, plan.n_features - weight - extra)
    return np.rint((plan.chance_score - score) * _GRID) / _GRID  # type: ignore[no-any-return]


@inlined
def cost_of(terms: CostTerms, plan: Any, matched: int, weight: int) -> float:
    """Return a pattern's cost for the cue of `plan`: infinite where the rule excludes it."""
    formula, per_extra, per_missing, max_extra, max_missing, per_matched, _ = terms
    missing, extra = weight - matched, plan.weight - matched
    if extra > max_extra or missing > max_missing:
        return math.inf
    mismatch: float = per_extra * extra + per_missing * missing
    if formula == LINEAR:
        return mismatch
    if formula == TVERSKY:
        if matched == 0:
            return 0.0 if missing + extra else -1.0
        return -per_matched * matched / (per_matched * matched + mismatch)
    return _adaptive_cost(plan, matched, weight) if formula == ADAPTIVE else math.nan


@inlined
def cost_limit(terms: CostTerms, heap: Records) -> float:
    """Return the greatest cost that still matters: the kth best's, or a runner-up's within the margin."""
    return min(heap[0].cost + terms[-1], heap[len(heap) - 1].cost)  # type: ignore[no-any-return]


@inlined
def set_sizes(plan: Any, cue_weight: int, n_stored_features: int, n_unseen: int) -> None:
    """Give a plan the sizes that costs depend on. `n_unseen` of the cue's features are new to the memory."""
    _set_counts(plan, cue_weight, n_stored_features, n_unseen)
    plan.chance_score = _chance_score(cue_weight, plan.n_features)


@inlined
def set_needed_sizes(
    terms: CostTerms, plan: Any, cue_weight: int, n_stored_features: int, n_unseen: int
) -> None:
    """Do as `set_sizes` for one rule. The others have no use for the adaptive rule's logarithms."""
    _set_counts(plan, cue_weight, n_stored_features, n_unseen)
    plan.chance_score = _chance_score(cue_weight, plan.n_features) if terms[0] == ADAPTIVE else 0.0


@inlined
def _set_counts(plan: Any, cue_weight: int, n_stored_features: int, n_unseen: int) -> None:
    plan.weight, plan.n_stored_features = cue_weight, n_stored_features
    plan.n_features = n_stored_features + n_unseen


@inlined
def _chance_score(cue_weight: int, n_features: int) -> float:
    """Return the adaptive score of an unrelated cue. Measured from it, a cost is minus a log Bayes factor."""
    return log_beta(cue_weight, n_features - cue_weight) + math.log(math.pi)


@inlined
def rough_line(
    terms: CostTerms, plan: Any, lightest: int, heaviest: int, limit: float
) -> tuple[float, float]:
    """Return a slope and a height that `matched - slope * weight` reaches at any cost up to `limit`.

    It holds between the two weights, and works out no cost. (0, 0) rules out nothing.
    """
    formula, per_extra, per_missing = terms[:3]
    if formula == LINEAR and per_extra + per_missing > 0:
        return per_missing / (per_extra + per_missing), (per_extra * plan.weight - limit) / (
            per_extra + per_missing
        )
    if formula == ADAPTIVE and limit < -_LEAST_CHI_SQUARE:
        # An adaptive score is at most Pearson's chi-square of the four counts, plus ln(2 sqrt(n_features)).
        n_features, share = plan.n_features, plan.weight / plan.n_features
        chi_square = -limit - math.log(4 * n_features) / 2
        light, heavy = lightest * (n_features - lightest), heaviest * (n_features - heaviest)
        # Between very unequal weights, as sparse sets have, the line would let too many through.
        if chi_square >= _LEAST_CHI_SQUARE and 2 * min(light, heavy) > max(light, heavy):
            return share, math.sqrt(chi_square * share * (1 - share) * min(light, heavy) / n_features)
    return 0.0, 0.0


@subroutine
def least_overlap(terms: CostTerms, plan: Any, weights: NDArray[np.int32], limit: float, most: int) -> int:
    """Return the least overlap at which one of `weights` costs at most `limit`, or else `most + 1`."""
    least = most + 1
    for weight in weights:
        enough = min(least - 1, weight)
        if enough < 0 or cost_of(terms, plan, enough, weight) > limit:
            continue
        # Neighbouring weights need nearly the same overlap, so try the next one down before halving.
        too_few, trial = -1, enough - 1
        while trial > too_few:
            if cost_of(terms, plan, trial, weight) <= limit:
                enough = trial
            else:
                too_few = trial
            trial = (enough + too_few) // 2
        least = enough
    return least
