"""The target against one random rival, under a rule that treats all features alike."""

import math

import numpy as np

from assocmem.core.rules import Cost, Hamming
from assocmem.noise import Flip, Omit
from assocmem.theory.contests import TIE, Contests, Standings, rank
from assocmem.theory.costs import CueCosts
from assocmem.theory.limits import CALL_WORK, check_work
from assocmem.theory.logspace import (
    Floats,
    Integers,
    log_binomial,
    log_choose,
    log_running_sum,
    log_sum,
    spread_ranges,
)
from assocmem.theory.outcomes import Effort, Ensemble, Outcomes, find_outcomes

# A share of e^-40 of a sum changes no digit of a float.
_NEGLIGIBLE = 40


def count_contests(rule: Cost, noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> Contests:
    """Return the contests of a rule that depends only on the counts of extra and missing features."""
    if rule == Hamming.cost and ensemble.density == 0.5 and ensemble.weight is None:
        return _fair_hamming_contests(noise, ensemble, effort)
    outcomes = find_outcomes(noise, ensemble, effort)
    cues = [(CueCosts(rule, ensemble.n_features, w), cases) for w, cases in outcomes.by_cue_weight()]
    if ensemble.weight is not None:
        check_work(len(cues) * ensemble.weight + len(outcomes), effort.limit)
        return Contests((_against_same_weight(*cue, ensemble.weight) for cue in cues), outcomes.skipped)
    commonest = max(cues, key=lambda cue: cue[1].probability.sum())
    check_work(len(cues) * _Band(*commonest, ensemble.density).work + len(outcomes), effort.limit)
    return Contests((_Band(*cue, ensemble.density).standings() for cue in cues), outcomes.skipped)


def _fair_hamming_contests(noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> Contests:
    """At density 1/2, a rival's distance is Bin(n, 1/2) whatever the cue."""
    n = ensemble.n_features
    if isinstance(noise, Omit):
        cases = find_outcomes(noise, ensemble, effort)
        probability, skipped = np.bincount(cases.missing, cases.probability, minlength=n + 1), cases.skipped
    else:
        rates, sizes = np.unique(np.mean(noise.rates(n), axis=0), return_counts=True)
        check_work(n * (n - sizes.max()) / 100, effort.limit)
        probability, skipped = np.ones(1), 0
        for rate, size in zip(rates.tolist(), sizes.tolist(), strict=True):
            probability = np.convolve(probability, np.exp(log_binomial(size, rate)))
    distances = np.arange(n + 1.0)
    return Contests(
        [rank(distances, probability.astype(np.float64), distances, log_binomial(n, 0.5))], skipped
    )


def _against_same_weight(costs: CueCosts, cases: Outcomes, weight: int) -> Standings:
    """A rival's overlap with the cue is hypergeometric."""
    matched = np.arange(max(0, weight - costs.n_zeros), min(weight, costs.cue_weight) + 1)
    log_rival = log_choose(costs.cue_weight, matched) + log_choose(costs.n_zeros, weight - matched)
    log_rival -= log_choose(costs.n_features, np.array(weight))
    rival_costs = costs(costs.cue_weight - matched, weight - matched)
    return rank(costs(cases.extra, cases.missing), cases.probability, rival_costs, log_rival)


class _Band:
    """The rivals whose cost lies between the target's best and its worst.

    A rival's extra and missing features are independent binomials: the rows and columns of a grid. Cost
    rises along a row, so all that lies before the band is one partial sum, and all that lies after it never
    wins. Only the band is listed and sorted.
    """

    def __init__(self, costs: CueCosts, cases: Outcomes, density: float) -> None:
        self._costs, self._cases = costs, cases
        self._target_costs = costs(cases.extra, cases.missing)
        finite = self._target_costs[self._target_costs < np.inf]
        best, worst = finite.min(initial=np.inf), finite.max(initial=-np.inf)
        extra = np.arange(int(min(costs.cue_weight, costs.rule.max_extra)) + 1)
        self._log_extra = log_binomial(costs.cue_weight, 1 - density)[extra]
        self._log_missing = log_binomial(costs.n_zeros, density)

        turns, ends = costs.stretches(extra)
        limits = np.array([[np.nextafter(min(best, worst) - TIE, -np.inf)], [worst + TIE]])
        starts, stops = _count_within(costs, extra, turns, limits)
        starts[0] *= best > -np.inf  # Nothing comes before an exact copy.
        log_before = log_running_sum(self._log_missing[: stops.max()])
        self._log_ahead = log_sum(self._log_extra + log_before[starts])
        stops = np.where(self._log_extra + log_before[stops] > self._log_ahead - _NEGLIGIBLE, stops, starts)
        self._starts, self._stops = np.concatenate([starts, turns]), np.concatenate([stops, ends])
        bisection = (len(extra) / 2 + 15 * CALL_WORK) * math.log2(costs.n_zeros + 2)
        self.work = float((self._stops - self._starts).sum()) + bisection + costs.n_features / 4

    def standings(self) -> Standings:
        rows, missing = spread_ranges(self._starts, self._stops)
        extra = rows % len(self._log_extra)
        costs, log_rival = self._costs(extra, missing), self._log_extra[extra] + self._log_missing[missing]
        return rank(self._target_costs, self._cases.probability, costs, log_rival, self._log_ahead)


def _count_within(costs: CueCosts, extra: Integers, lengths: Integers, limits: Floats) -> Integers:
    """For each limit and row, bisect for how many of the row's first `lengths` cells cost no more."""
    counts = np.zeros((len(limits), len(extra)), np.int64)
    for power in reversed(range(int(lengths.max()).bit_length())):
        trials = np.minimum(counts + (1 << power), lengths)
        counts = np.where(costs(extra, np.maximum(trials - 1, 0)) <= limits, trials, counts)
    return counts
