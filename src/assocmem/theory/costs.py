"""The recall rules' costs on arrays of counts, for one cue. Lower is better, and infinity is no candidate."""

from dataclasses import dataclass

import numpy as np

from assocmem.core.rules import Cost, Formula
from assocmem.theory.logspace import Floats, Integers, log_gammas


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
