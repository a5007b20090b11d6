"""The error under a rule that depends only on the counts of extra and missing features.

A rival's two counts are independent binomials: the rows and columns of a grid. Cost rises along a row,
so the cells that cost less than every likely target are one partial sum a row, and those that cost more do
not matter. Only the band of cells between the two is listed and sorted.
"""

import math
from dataclasses import dataclass

import numpy as np

from assocmem.core.rules import Cost, Formula, Hamming
from assocmem.noise import Flip, Omit
from assocmem.theory.curves import (
    CERTAIN_LOSS_ABOVE,
    TIE_TOLERANCE,
    ErrorCurve,
    PairwiseErrors,
    compare_costs,
)
from assocmem.theory.numerics import (
    CALL_WORK,
    RELATIVE_TOLERANCE,
    Effort,
    Floats,
    Focus,
    Integers,
    TooLargeError,
    check_work,
    log_binomial,
    log_choose,
    log_gammas,
    log_running_sum,
    log_sum,
    spread_ranges,
)
from assocmem.theory.outcomes import CueDistribution, Ensemble, Outcomes, cue_distribution

# A share of e^-40 of a sum changes no digit of a float.
_NEGLIGIBLE_LOG_SHARE = -40

# The constants below decide only the speed. The tests check that the figures do not depend on them.
# Listing a band of this many cells takes about as long as narrowing it.
_NARROW_ABOVE = 15_000
# NumPy's overhead for one round of the search is worth about this many cells.
_CELLS_PER_ROUND = 600
# Narrowing tries this many costs, each on about this many rows.
_N_PROBES, _N_PROBED_ROWS = 48, 32
# Above this much work, a capacity is first estimated from a few cue weights, so that bands can be narrowed.
_PILOT_WORK, _N_PILOT_WEIGHTS = 10_000_000, 15
# The narrowed bands are exact for capacities within this factor of the estimate.
_PILOT_MARGIN = 64


@dataclass(frozen=True)
class CueCosts:
    """A rule's cost of a pattern, by its extra and missing features, for cues of one weight."""

    rule: Cost
    n_features: int
    cue_weight: int

    @property
    def n_zeros(self) -> int:
        return self.n_features - self.cue_weight

    def __call__(self, extra: Integers, missing: Integers) -> Floats:
        if self.rule.formula == Formula.ADAPTIVE:
            costs = self._adaptive(extra, missing)
        elif self.rule.formula == Formula.TVERSKY:
            costs = self._tversky(extra, missing)
        elif self.rule.formula == Formula.LINEAR:
            costs = self._mismatch(extra, missing)
        else:
            raise TooLargeError(f"there is no exact method for the formula {self.rule.formula!r}")
        if min(self.rule.max_extra, self.rule.max_missing) >= self.n_features:
            return costs
        return np.where((extra > self.rule.max_extra) | (missing > self.rule.max_missing), np.inf, costs)

    def rows_within(self, limit: float) -> tuple[Integers, Integers, Integers]:
        """Return the counts of extra that can cost `limit` or less, each with two counts of missing.

        Cost rises up to the first of the two, and nothing past the second is within the limit. They differ
        only for the adaptive rule, whose cost falls again for patterns that are nearly full.
        """
        extra = np.arange(int(min(self.cue_weight, self.rule.max_extra)) + 1)
        is_within = self(extra, np.zeros_like(extra)) <= limit
        if self.rule.formula != Formula.ADAPTIVE:
            ends = np.full(is_within.sum(), self.n_zeros + 1)
            return extra[is_within], ends, ends
        matched = self.cue_weight - extra
        # The last candidate has the most missing features with matched * absent > extra * missing.
        lasts = np.maximum((matched * self.n_zeros - 1) // max(1, self.cue_weight), 0)
        if self.cue_weight:
            lasts[0] = self.n_zeros  # The pattern with every feature competes too.
        # One more missing feature costs more while (missing + 1/2)(extra + 1/2) is below
        # (matched + 1/2)(absent - 1/2).
        peaks = ((2 * matched + 1) * (2 * self.n_zeros - 1) - (2 * extra + 1)) // (4 * (self.cue_weight + 1))
        peaks = np.clip(peaks + 1, 1, lasts + 1)
        falls_within = self(extra, lasts) <= limit
        is_within |= falls_within
        return extra[is_within], peaks[is_within], np.where(falls_within, lasts + 1, peaks)[is_within]

    def _mismatch(self, extra: Integers, missing: Integers) -> Floats:
        return float(self.rule.per_extra) * extra + float(self.rule.per_missing) * missing

    def _tversky(self, extra: Integers, missing: Integers) -> Floats:
        """Return 1 less the score, scaled so that unequal ratios differ by far more than a rounding error."""
        matched, mismatch = self.cue_weight - extra, self._mismatch(extra, missing)
        distances = mismatch / np.maximum(self.rule.per_matched * matched + mismatch, 1)
        return np.where(matched > 0, distances, extra + missing > 0) * float(self.n_features)

    def _adaptive(self, extra: Integers, missing: Integers) -> Floats:
        halves, wholes = (log_gammas(self.n_features + 1, start=start) for start in (0.5, 1))
        matched, absent = self.cue_weight - extra, self.n_zeros - missing
        weight = matched + missing
        costs: Floats = wholes[weight] + wholes[self.n_features - weight]
        costs -= (halves[matched] + halves[extra]) + (halves[missing] + halves[absent])
        is_full = (weight == self.n_features) & (matched > 0)
        costs[(matched * absent <= extra * missing) & ~is_full] = np.inf
        costs[extra + missing == 0] = -np.inf
        return costs


class Band:
    """The cells of the rivals' grid whose costs lie between the target's lowest and highest.

    With a focus, the error is exact for those numbers of patterns, and an upper bound for others.
    """

    def __init__(self, costs: CueCosts, cases: Outcomes, density: float, focus: Focus | None) -> None:
        self._costs, self._cases, self._focus = costs, cases, focus
        self._target_costs = costs(cases.extra, cases.missing)
        finite = self._target_costs[self._target_costs < np.inf]
        self._high = finite.max(initial=-np.inf)
        self._low = finite.min(initial=self._high)
        self._extra, self._peaks, self._ends = costs.rows_within(self._high + TIE_TOLERANCE)
        self._log_extra = log_binomial(costs.cue_weight, 1 - density)[self._extra]
        self._log_missing = log_binomial(costs.n_zeros, density)
        self._place()
        if focus is not None and self._high > -np.inf and (self._stops - self._starts).sum() > _NARROW_ABOVE:
            self._narrow(focus, finite.min(initial=self._high, where=finite > -np.inf))
            self._place()

    @property
    def work(self) -> float:
        """The cells to score and sort. A target inside the band counts as four, since it stays in memory."""
        n_inside = np.count_nonzero((self._target_costs >= self._low) & (self._target_costs <= self._high))
        searches = (len(self._extra) + 15 * CALL_WORK) * math.log2(self._costs.n_zeros + 2)
        n_listed = (self._stops - self._starts).sum() + len(self._cases)
        return float(n_listed + 4 * n_inside + searches + self._costs.n_features / 2)

    def pairwise_errors(self) -> PairwiseErrors:
        rows, missing = spread_ranges(self._starts, self._stops)
        rows %= max(1, len(self._extra))
        rivals = (
            self._costs(self._extra[rows], missing),
            self._log_extra[rows] + self._log_missing[missing],
        )
        costs, probability = self._target_costs, self._cases.probability
        is_sure_win, is_sure_loss = costs < self._low, (costs > self._high) & (costs < np.inf)
        is_inside, sure_win = ~(is_sure_win | is_sure_loss), probability[is_sure_win].sum()
        # Targets that cost less than the band are merged into one case at its lower edge. That overstates
        # their error by at most the error at the edge, which is added to `skipped`.
        costs, chances = np.append(costs[is_inside], self._low), np.append(probability[is_inside], sure_win)
        chances, log_beaten, log_beaten_or_tied, _ = compare_costs(
            costs, chances, *rivals, self._log_always_better
        )
        log_most = math.log(self._focus.most) if self._focus else 0
        skipped = self._cases.skipped + sure_win * math.exp(min(0, log_beaten_or_tied[0] + log_most))
        sure_loss = probability[is_sure_loss].sum()
        return PairwiseErrors(
            np.append(chances, sure_loss), np.append(log_beaten, 0), np.append(log_beaten_or_tied, 0), skipped
        )

    def _place(self) -> None:
        """Find the cells of each row that cost from `_low` to `_high`. Past a row's peak, list all."""
        limits = np.array([np.nextafter(self._low - TIE_TOLERANCE, -np.inf), self._high + TIE_TOLERANCE])
        starts, stops = self._count_within(limits, slice(None))
        if self._low == -np.inf:  # The target can be an exact copy, and nothing costs less than that.
            starts[:] = 0
        self._log_before = log_running_sum(self._log_missing[: stops.max(initial=0)])
        self._log_always_better = log_sum(self._log_extra + self._log_before[starts])
        matters = self._log_extra + self._log_before[stops] > self._log_always_better + _NEGLIGIBLE_LOG_SHARE
        self._starts = np.concatenate([starts, self._peaks])
        self._stops = np.concatenate([np.where(matters, stops, starts), self._ends])

    def _narrow(self, focus: Focus, best: float) -> None:
        """Leave out the costs at which the target surely wins, and those at which it surely loses."""
        probes = np.linspace(best, self._high, _N_PROBES)
        stride = 1 + len(self._extra) // _N_PROBED_ROWS
        rows = slice(None, None, stride)
        # A sum over some of the rows is a lower bound, so a loss that it shows to be sure is sure.
        log_rows = self._log_extra[rows] + self._log_before[self._count_within(probes, rows)]
        log_beaten_or_tied = np.logaddexp.reduce(log_rows, axis=1)
        is_sure_win = log_beaten_or_tied + math.log(10 * stride) < math.log(focus.tolerance) - math.log(
            focus.most
        )
        is_sure_loss = log_beaten_or_tied + math.log(max(1, focus.fewest - 1)) > math.log(CERTAIN_LOSS_ABOVE)
        self._low = probes.max(initial=self._low, where=is_sure_win & (log_beaten_or_tied > -np.inf))
        self._high = probes.min(initial=self._high, where=is_sure_loss)

    def _count_within(self, limits: Floats, rows: slice) -> Integers:
        """For each limit and row, search for how many cells before the row's peak cost no more."""
        extra, lengths = self._extra[rows, None], self._peaks[rows, None]
        counts = np.zeros((len(limits), len(extra), 1), np.int64)
        # On few rows a call costs more than its cells, so each round tries many places.
        radix = min(max(2, _CELLS_PER_ROUND // max(1, counts.size)), 32)
        for power in reversed(range(math.ceil(math.log(lengths.max(initial=0) + 2, radix)))):
            trials = counts + radix**power * np.arange(1, radix)
            is_within = self._costs(extra, np.minimum(trials, lengths) - 1) <= limits[:, None, None]
            counts += radix**power * (is_within & (trials <= lengths)).sum(axis=2, keepdims=True)
        return counts[..., 0]


def count_rule_curve(rule: Cost, noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> ErrorCurve:
    """Return the error curve of a rule that depends only on the counts of extra and missing features."""
    if rule == Hamming.cost and ensemble.density == 0.5 and ensemble.weight is None:
        return _hamming_curve_at_half_density(noise, ensemble, effort)
    cues = cue_distribution(noise, ensemble, effort)
    if ensemble.weight is None:
        return _curve_at_density(rule, cues, ensemble, effort)
    check_work(len(cues.weights) * ensemble.weight, effort.limit)
    n, weight = ensemble.n_features, ensemble.weight
    return ErrorCurve(
        (_against_same_weight(CueCosts(rule, n, w), cues.at(w), weight) for w in cues.weights), cues.skipped
    )


def _curve_at_density(rule: Cost, cues: CueDistribution, ensemble: Ensemble, effort: Effort) -> ErrorCurve:
    def band(w: int, focus: Focus | None) -> Band:
        return Band(CueCosts(rule, ensemble.n_features, w), cues.at(w), ensemble.density, focus)

    def work(focus: Focus | None) -> float:
        return len(cues.weights) * band(cues.weights[len(cues.weights) // 2], focus).work

    focus = effort.goal if isinstance(effort.goal, Focus) else None
    if isinstance(effort.goal, float) and (whole_work := work(None)) > _PILOT_WORK:
        stride = 1 + len(cues.weights) // _N_PILOT_WEIGHTS
        check_work(5 * whole_work / stride, effort.limit)
        sample = [band(w, None).pairwise_errors() for w in cues.weights[::stride]]
        scale = 1 / sum(part.probability.sum() for part in sample)
        rough = ErrorCurve(
            (part._replace(probability=part.probability * scale) for part in sample), 0
        ).capacity(effort.goal)
        focus = Focus(rough // _PILOT_MARGIN, (rough + 1) * _PILOT_MARGIN, effort.goal * RELATIVE_TOLERANCE)
    check_work(work(focus), effort.limit)
    return ErrorCurve((band(w, focus).pairwise_errors() for w in cues.weights), cues.skipped)


def _hamming_curve_at_half_density(noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> ErrorCurve:
    """At density 1/2, a rival's distance is Bin(n, 1/2) whatever the cue."""
    n = ensemble.n_features
    if isinstance(noise, Omit):
        cues = cue_distribution(noise, ensemble, effort)
        probability, skipped = np.zeros(n + 1), cues.skipped
        for cases in map(cues.at, cues.weights):
            probability[cases.missing] += cases.probability
    else:
        rates, sizes = np.unique(np.mean(noise.rates(n), axis=0), return_counts=True)
        check_work(n * (n - sizes.max()) / 100, effort.limit)
        probability, skipped = np.ones(1), 0
        for rate, size in zip(rates.tolist(), sizes.tolist(), strict=True):
            probability = np.convolve(probability, np.exp(log_binomial(size, rate)))
    distances = np.arange(n + 1.0)
    return ErrorCurve(
        [compare_costs(distances, probability.astype(np.float64), distances, log_binomial(n, 0.5))], skipped
    )


def _against_same_weight(costs: CueCosts, cases: Outcomes, weight: int) -> PairwiseErrors:
    """A rival's overlap with the cue is hypergeometric."""
    matched = np.arange(max(0, weight - costs.n_zeros), min(weight, costs.cue_weight) + 1)
    log_rival = log_choose(costs.cue_weight, matched) + log_choose(costs.n_zeros, weight - matched)
    log_rival -= log_choose(costs.n_features, np.array(weight))
    rival_costs = costs(costs.cue_weight - matched, weight - matched)
    return compare_costs(costs(cases.extra, cases.missing), cases.probability, rival_costs, log_rival)
