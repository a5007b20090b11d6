"""The scorer of `Likelihood`, and the Bayes factors that its costs stand for."""

import math

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.likelihood import Likelihood, log_ratios
from assocmem.inputs.cues import Cues, count_known, count_stored, without_new_features
from assocmem.kernels.scan_layout import ANY_COST, NO_ROW
from assocmem.memory.backend import Counts, Floats, Matches, Search, TopK
from assocmem.memory.confidence.posterior import CalibratedScorer
from assocmem.memory.counting.scorer import CountScorer
from assocmem.memory.pairs import count_matched, count_missing
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.scans.packed import find_weighted, terms_of

# Stands for a probability of 0 in a logarithm that is the same for every pattern.
_TINY = 1e-300


class LikelihoodScorer(CalibratedScorer):
    rule: Likelihood
    prunes_by_k = True

    def __init__(self, contents: Contents, rule: Likelihood) -> None:
        super().__init__(contents, rule)
        self._terms = terms_of(contents, rule)
        self.calibration = self._terms.model.calibration
        self.allows_for_correlation = self._terms.model.allows_for_correlation

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        if not self.rule.is_weighted:
            return CountScorer(self.contents, self.rule).top_k(cues, search, k)
        return find_weighted(self.contents, cues, self.rule, search, k)

    def evidence(self, cues: Cues, top: TopK) -> Floats:
        model, costs = self._terms.model, top.costs
        if not self.rule.is_weighted:
            costs[top.rows != NO_ROW] = self._in_nats(cues, top.filled())
        n_features = len(cues.vocabulary)
        stored = without_new_features(cues.bits, n_features)
        absent, unknown = (
            None if bits is None else without_new_features(bits, n_features)
            for bits in (cues.absent, cues.unknown)
        )
        weights, n_known = stored.weights(), count_known(cues)
        copy = _log_probability(stored, 1 - model.omission, model.commission, absent, unknown)
        copy += math.log(self._terms.greatest_prior)
        if model.backgrounds is None:
            unrelated = _log_beta(weights, n_known - weights) - math.log(math.pi)
        else:
            shares = model.calibration.background_shares
            unrelated = np.logaddexp.reduce(
                log_backgrounds(stored, model.backgrounds, shares, absent, unknown)
            )
        return (copy - unrelated)[:, None] - costs

    def scores(self, cues: Cues, matches: Matches) -> Floats:
        return super().scores(cues, matches) if self.rule.is_weighted else 0 - self._in_nats(cues, matches)

    def cost_limit(self, cues: Cues, min_score: float) -> float:
        if self.rule.is_weighted:
            return -min_score
        cost, nats = self.rule.cost, np.array(log_ratios(self.rule.omission, self.rule.commission))
        if not (is_rated := (nats > 0) & (nats < np.inf)).any():
            return ANY_COST
        # The counting scan has its own units, and also charges for features that the memory has never seen.
        per_nat = np.max(np.array([cost.per_extra, cost.per_missing])[is_rated] / nats[is_rated])
        n_unseen = cues.bits.weights() - count_stored(cues.bits, len(cues.vocabulary))
        return float(-min_score * per_nat + cost.per_extra * n_unseen.max(initial=0) + 1)

    def _in_nats(self, cues: Cues, matches: Matches) -> Floats:
        """Return the costs under two plain rates, for which the counting scan ranks by whole numbers."""
        missing = count_missing(self.contents, cues, matches)
        extra = count_stored(cues.bits, len(cues.vocabulary))[matches.cue_numbers()] - count_matched(
            cues, matches
        )
        # A count whose rate is 0 is 0 itself, or the pattern would have been excluded.
        per_extra, per_missing = np.nan_to_num(log_ratios(self.rule.omission, self.rule.commission), posinf=0)
        return per_extra * extra + per_missing * missing  # type: ignore[no-any-return]


def log_backgrounds(
    cues: SparseBits,
    backgrounds: Floats,
    shares: tuple[float, ...],
    absent: SparseBits | None = None,
    unknown: SparseBits | None = None,
) -> Floats:
    """Return ln P(this kind, and this cue) among unrelated cues, of shape (n_kinds, n_cues)."""
    kinds = zip(backgrounds, shares, strict=True)
    return np.array(
        [math.log(share) + _log_probability(cues, rates, rates, absent, unknown) for rates, share in kinds]
    )


def _log_probability(
    present: SparseBits,
    if_present: Floats,
    if_absent: Floats,
    absent: SparseBits | None,
    unknown: SparseBits | None,
) -> Floats:
    """Add up ln(if_present) over each cue's ones, and ln(1 - if_absent) over its known zeros."""

    def total(bits: SparseBits, terms: Floats) -> Floats:
        return np.bincount(bits.row_of_each_one(), terms, len(bits)).astype(np.float64)

    ones = total(present, np.log(np.maximum(if_present[present.indices], _TINY)))
    zeros = np.log(np.maximum(1 - if_absent, _TINY))
    if absent is not None:
        return ones + total(absent, zeros[absent.indices])
    logs: Floats = ones + zeros.sum() - total(present, zeros[present.indices])
    return logs if unknown is None else logs - total(unknown, zeros[unknown.indices])


def _log_beta(left: Counts, right: Counts) -> Floats:
    """Return ln B(left + 1/2, right + 1/2)."""
    from scipy.special import betaln  # SciPy takes a quarter of a second to import

    return np.asarray(betaln(left + 0.5, right + 0.5), np.float64)
