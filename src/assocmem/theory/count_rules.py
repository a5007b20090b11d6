"""The target against one random rival, under a rule that treats all features alike.

The rival's extra and missing features are independent binomials: the rows and columns of a grid. Cost rises
along a row, so the cells that beat every target are one partial sum a row, and the cells that beat none do
not matter. Only the band between them is listed and sorted.

The bits of one value depend on each other, so the binomial formulas do not apply. The values are
independent, and what matters of a cue is how many of them stand at each level.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from assocmem.core.rules import Cost, Formula, Hamming
from assocmem.noise import Decay, Flip, Omit
from assocmem.theory.curves import TIE, Contests, Standings, rank
from assocmem.theory.numerics import (
    CALL_WORK,
    Effort,
    Floats,
    Focus,
    Integers,
    check_work,
    log,
    log_binomial,
    log_choose,
    log_gammas,
    log_running_sum,
    log_sum,
    spread_ranges,
)
from assocmem.theory.outcomes import Cues, Ensemble, Outcomes, add_up, find_cues

# A share of e^-40 of a sum changes no digit of a float.
_NEGLIGIBLE = 40
# A band of fewer cells is listed sooner than it is narrowed.
_WIDE = 15_000
_CELLS_A_ROUND = 600
_N_PROBES, _N_PROBED_ROWS = 48, 32

# Above this much work, it pays to find a capacity roughly first, from this many weights of cue.
_PILOT_WORK, _N_PILOT_WEIGHTS = 10_000_000, 15


@dataclass(frozen=True)
class CueCosts:
    rule: Cost
    n_features: int
    cue_weight: int

    @property
    def n_zeros(self) -> int:
        return self.n_features - self.cue_weight

    def __call__(self, extra: Integers, missing: Integers) -> Floats:
        if self.rule.formula == Formula.ADAPTIVE:
            costs = self._adaptive(extra, missing)
        elif self.rule.formula == Formula.JACCARD:
            # Scaled so that unequal ratios differ by far more than a rounding error.
            costs = (extra + missing) / np.maximum(self.cue_weight + missing, 1) * self.n_features
        else:
            costs = float(self.rule.per_extra) * extra + float(self.rule.per_missing) * missing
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
        # One more missing feature costs more while (missing + 1/2)(extra + 1/2) is below
        # (matched + 1/2)(absent - 1/2).
        turns = ((2 * matched + 1) * (2 * self.n_zeros - 1) - (2 * extra + 1)) // (4 * (self.cue_weight + 1))
        turns = np.clip(turns + 1, 1, lasts + 1)
        falls_within = self(extra, lasts) <= limit
        is_within |= falls_within
        return extra[is_within], turns[is_within], np.where(falls_within, lasts + 1, turns)[is_within]

    def _adaptive(self, extra: Integers, missing: Integers) -> Floats:
        halves, wholes = (log_gammas(self.n_features + 1, start=start) for start in (0.5, 1))
        matched, absent = self.cue_weight - extra, self.n_zeros - missing
        weight = matched + missing
        costs: Floats = wholes[weight] + wholes[self.n_features - weight]
        costs -= (halves[matched] + halves[extra]) + (halves[missing] + halves[absent])
        costs[matched * absent <= extra * missing] = np.inf
        costs[extra + missing == 0] = -np.inf
        return costs


class Band:
    """The rivals that decide the error. With a focus, it is exact there, and an upper bound elsewhere."""

    def __init__(self, costs: CueCosts, cases: Outcomes, density: float, focus: Focus | None) -> None:
        self._costs, self._cases, self._focus = costs, cases, focus
        self._target_costs = costs(cases.extra, cases.missing)
        finite = self._target_costs[self._target_costs < np.inf]
        self._high = finite.max(initial=-np.inf)
        self._low = finite.min(initial=self._high)
        self._extra, self._turns, self._ends = costs.rows_within(self._high + TIE)
        self._log_extra = log_binomial(costs.cue_weight, 1 - density)[self._extra]
        self._log_missing = log_binomial(costs.n_zeros, density)
        self._place()
        if focus is not None and self._high > -np.inf and (self._stops - self._starts).sum() > _WIDE:
            self._narrow(focus, finite.min(initial=self._high, where=finite > -np.inf))
            self._place()

    @property
    def work(self) -> float:
        """Targets inside the band count fourfold, since they are held to the end."""
        n_inside = np.count_nonzero((self._target_costs >= self._low) & (self._target_costs <= self._high))
        searches = (len(self._extra) + 15 * CALL_WORK) * math.log2(self._costs.n_zeros + 2)
        n_listed = (self._stops - self._starts).sum() + len(self._cases)
        return float(n_listed + 4 * n_inside + searches + self._costs.n_features / 2)

    def standings(self) -> Standings:
        rows, missing = spread_ranges(self._starts, self._stops)
        rows %= max(1, len(self._extra))
        rivals = self._costs(self._extra[rows], missing), self._log_extra[rows] + self._log_missing[missing]
        costs, probability = self._target_costs, self._cases.probability
        is_safe, is_hopeless = costs < self._low, (costs > self._high) & (costs < np.inf)
        is_plain, safe = ~(is_safe | is_hopeless), probability[is_safe].sum()
        # The safe targets count as one at the edge of the band, which overstates their error by its own.
        costs, chances = np.append(costs[is_plain], self._low), np.append(probability[is_plain], safe)
        chances, log_beaten, log_reached, _ = rank(costs, chances, *rivals, self._log_ahead)
        log_most = math.log(self._focus.most) if self._focus else 0
        skipped = self._cases.skipped + safe * math.exp(min(0, log_reached[0] + log_most))
        hopeless = probability[is_hopeless].sum()
        return Standings(
            np.append(chances, hopeless), np.append(log_beaten, 0), np.append(log_reached, 0), skipped
        )

    def _place(self) -> None:
        """Find the cells of each row that cost from `_low` to `_high`. Those past its turn are all listed."""
        limits = np.array([np.nextafter(self._low - TIE, -np.inf), self._high + TIE])
        starts, stops = self._count_within(limits, slice(None))
        starts *= self._low > -np.inf  # Nothing comes before an exact copy.
        self._log_before = log_running_sum(self._log_missing[: stops.max(initial=0)])
        self._log_ahead = log_sum(self._log_extra + self._log_before[starts])
        matters = self._log_extra + self._log_before[stops] > self._log_ahead - _NEGLIGIBLE
        self._starts = np.concatenate([starts, self._turns])
        self._stops = np.concatenate([np.where(matters, stops, starts), self._ends])

    def _narrow(self, focus: Focus, best: float) -> None:
        """Leave out the costs at which the target surely wins, and those at which it surely loses."""
        probes = np.linspace(best, self._high, _N_PROBES)
        stride = 1 + len(self._extra) // _N_PROBED_ROWS
        rows = slice(None, None, stride)
        # A sum over some of the rows is a lower bound, so a cost that it shows to be hopeless is so.
        log_rows = self._log_extra[rows] + self._log_before[self._count_within(probes, rows)]
        log_reached = np.logaddexp.reduce(log_rows, axis=1)
        is_safe = log_reached + math.log(10 * stride) < math.log(focus.tolerance) - math.log(focus.most)
        is_hopeless = log_reached + math.log(max(1, focus.fewest - 1)) > math.log(_NEGLIGIBLE)
        self._low = probes.max(initial=self._low, where=is_safe & (log_reached > -np.inf))
        self._high = probes.min(initial=self._high, where=is_hopeless)

    def _count_within(self, limits: Floats, rows: slice) -> Integers:
        """For each limit and row, search for how many cells before the row's turn cost no more."""
        extra, lengths = self._extra[rows, None], self._turns[rows, None]
        counts = np.zeros((len(limits), len(extra), 1), np.int64)
        # On few rows a call costs more than its cells, so each round tries many places.
        radix = min(max(2, _CELLS_A_ROUND // max(1, counts.size)), 32)
        for power in reversed(range(math.ceil(math.log(lengths.max(initial=0) + 2, radix)))):
            trials = counts + radix**power * np.arange(1, radix)
            is_within = self._costs(extra, np.minimum(trials, lengths) - 1) <= limits[:, None, None]
            counts += radix**power * (is_within & (trials <= lengths)).sum(axis=2, keepdims=True)
        return counts[..., 0]


def count_contests(rule: Cost, noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> Contests:
    """Return the contests of a rule that depends only on the counts of extra and missing features."""
    if rule == Hamming.cost and ensemble.density == 0.5 and ensemble.weight is None:
        return _fair_hamming_contests(noise, ensemble, effort)
    cues = find_cues(noise, ensemble, effort)
    if ensemble.weight is None:
        return _independent_contests(rule, cues, ensemble, effort)
    check_work(len(cues.weights) * ensemble.weight, effort.limit)
    n, weight = ensemble.n_features, ensemble.weight
    return Contests(
        (_against_same_weight(CueCosts(rule, n, w), cues.at(w), weight) for w in cues.weights), cues.skipped
    )


def _independent_contests(rule: Cost, cues: Cues, ensemble: Ensemble, effort: Effort) -> Contests:
    def band(w: int, focus: Focus | None) -> Band:
        return Band(CueCosts(rule, ensemble.n_features, w), cues.at(w), ensemble.density, focus)

    def work(focus: Focus | None) -> float:
        return len(cues.weights) * band(cues.weights[len(cues.weights) // 2], focus).work

    focus = effort.goal if isinstance(effort.goal, Focus) else None
    if isinstance(effort.goal, float) and (whole_work := work(None)) > _PILOT_WORK:
        stride = 1 + len(cues.weights) // _N_PILOT_WEIGHTS
        check_work(5 * whole_work / stride, effort.limit)
        sample = [band(w, None).standings() for w in cues.weights[::stride]]
        scale = 1 / sum(part.probability.sum() for part in sample)
        rough = Contests(
            (part._replace(probability=part.probability * scale) for part in sample), 0
        ).capacity(effort.goal)
        focus = Focus(rough // 64, rough * 64 + 64, effort.goal * 1e-9)
    check_work(work(focus), effort.limit)
    return Contests((band(w, focus).standings() for w in cues.weights), cues.skipped)


def _fair_hamming_contests(noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> Contests:
    """At density 1/2, a rival's distance is Bin(n, 1/2) whatever the cue."""
    n = ensemble.n_features
    if isinstance(noise, Omit):
        cues = find_cues(noise, ensemble, effort)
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


def level_contests(rule: Cost, noise: Decay, n_features: int, effort: Effort) -> Contests:
    """Return the contests among patterns whose values are uniform on 0..noise.n_bits."""
    n_values, n_levels = n_features // noise.n_bits, noise.n_bits + 1
    step_work = (60 + 6 * n_levels) * CALL_WORK + n_features**2 * n_levels // 200
    check_work(
        math.comb(n_values + noise.n_bits, min(n_values, noise.n_bits, 30)) * n_values * step_work,
        effort.limit,
    )
    uniform = np.full(n_levels, 1 / n_levels)
    targets = [_against(level, uniform * _chances_of_falling_to(level, noise)) for level in range(n_levels)]
    rivals = [_against(level, uniform) for level in range(n_levels)]

    def standings(cue: tuple[int, ...]) -> Standings:
        target, rival = (add_up([side[level] for level in cue], floor=0) for side in (targets, rivals))
        n_orders = math.factorial(n_values) / math.prod(
            math.factorial(cue.count(level)) for level in set(cue)
        )
        costs = CueCosts(rule, n_features, sum(cue))
        target_costs, rival_costs = costs(target.extra, target.missing), costs(rival.extra, rival.missing)
        return rank(target_costs, target.probability * n_orders, rival_costs, log(rival.probability))

    possible = [level for level in range(n_levels) if len(targets[level])]
    return Contests(map(standings, combinations_with_replacement(possible, n_values)), skipped=0)


def _chances_of_falling_to(level: int, noise: Decay) -> Floats:
    falls = np.arange(noise.n_bits + 1) - level
    return np.where(falls >= 0, noise.rate ** np.abs(falls) * (1 - noise.rate if level else 1), 0)


def _against(level: int, probability: Floats) -> Outcomes:
    """Return one stored value's outcomes against a cue at `level`, given the chance of each stored level."""
    gaps = np.arange(len(probability)) - level
    cases = Outcomes(np.full_like(gaps, level), np.maximum(-gaps, 0), np.maximum(gaps, 0), probability)
    return cases[probability > 0]
