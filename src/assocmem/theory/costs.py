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

    def stretches(self, extra: Integers) -> tuple[Integers, Integers]:
        """For each count of extra, return the `missing` where cost stops rising, and where candidates end.

        The two differ only for the adaptive rule, whose cost falls again for patterns that are nearly full.
        """
        end = np.full_like(extra, self.n_zeros + 1)
        if self.rule.formula != Formula.ADAPTIVE:
            return end, end
        matched = self.cue_weight - extra
        end = np.minimum(end, matched * self.n_zeros // max(1, self.cue_weight) + 1)
        # One more missing feature raises the cost while (missing + 1/2)(extra + 1/2) is below
        # (matched + 1/2)(absent - 1/2).
        turn = ((2 * matched + 1) * (2 * self.n_zeros - 1) - (2 * extra + 1)) // (4 * (self.cue_weight + 1))
        # `end` is one too far where the overlap equals chance; stopping short keeps that infinity out.
        return np.clip(turn, 0, end - 1), end

    def _adaptive(self, extra: Integers, missing: Integers) -> Floats:
        halves, wholes = (log_gammas(self.n_features + 1, start=start) for start in (0.5, 1))
        matched, absent = self.cue_weight - extra, self.n_zeros - missing
        weight = matched + missing
        costs = wholes[weight] + wholes[self.n_features - weight]
        costs -= (halves[matched] + halves[extra]) + (halves[missing] + halves[absent])
        costs[matched * absent <= extra * missing] = np.inf
        costs[extra + missing == 0] = -np.inf
        return costs
