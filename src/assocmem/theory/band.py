"""The target against a rival with independent features, for one weight of cue.

The rival's extra and missing features are independent binomials: the rows and columns of a grid. Cost rises
along a row, so the cells that beat every target are one partial sum a row, and the cells that beat none do
not matter. Only the band between them is listed and sorted.
"""

import math

import numpy as np

from assocmem.theory.contests import TIE, Standings, rank
from assocmem.theory.costs import CueCosts
from assocmem.theory.limits import CALL_WORK, Focus
from assocmem.theory.logspace import Floats, Integers, log_binomial, log_running_sum, log_sum, spread_ranges
from assocmem.theory.outcomes import Outcomes

# A share of e^-40 of a sum changes no digit of a float.
_NEGLIGIBLE = 40
# A band of fewer cells is listed sooner than it is narrowed.
_WIDE = 15_000
_CELLS_A_ROUND = 600
_N_PROBES, _N_PROBED_ROWS = 48, 32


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
