"""Count what cues kept, lost and gained, and turn the counts into rates and a rule.

A cue has feature j with probability a_j where its pattern lacks it, and a_j + (1 - a_j) * r_j * f where the
pattern has it with frequency f. So r_j, the retention, is what the pattern adds to chance, and a feature can
never count against the patterns that have it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from assocmem.core.bits import Bits
from assocmem.core.likelihood import Floats
from assocmem.fitting.data import Counts, StoredPatterns
from assocmem.fitting.rule import FittedLikelihood
from assocmem.inputs.cues import Cues

# No estimate comes closer to certainty than this, so that no single feature can veto a pattern.
_MARGIN = 1e-4
# A feature that every cue has must still leave some room for retention.
_MAX_COMMISSION = 0.98
# These bring each rate to within about a hundredth of the greatest.
_N_POISSON_ROUNDS = 30
# Keeps 0 / 0 out of the mean frequency of a feature without trials.
_TINY = 1e-9
# The one value of `Model.discount` that is tried. It was best for patients, whose signs go missing together.
DISCOUNT = 0.6


@dataclass(frozen=True, eq=False)
class PairCounts:
    """Weighted counts by feature, over pairs of a cue and its pattern."""

    trials: Floats
    """The pattern has the feature."""
    hits: Floats
    """Both have it."""
    chances: Floats
    """The pattern lacks it."""
    gains: Floats
    """The pattern lacks it, and the cue has it."""
    frequencies: Floats
    """The sum of the frequencies that the store gives for the trials."""
    blanks: Floats
    """The trials for which it gives none."""


def count_pairs(
    store: StoredPatterns, cues: Cues, numbers: Counts, positions: Counts, weights: Floats
) -> PairCounts:
    """Count the pairs of cue `numbers[i]` and the pattern at `positions[i]`, each `weights[i]` times.

    A feature that a cue does not know is left out of its pairs.
    """
    used, columns = np.unique(positions, return_inverse=True)
    pairs: Any = csr_array((weights, (numbers, columns)), shape=(len(cues), len(used)))
    patterns, shown = store.patterns[used], as_matrix(cues.bits)
    bits, uses, cue_uses = patterns.bits.to_sparse(), pairs.sum(axis=0), pairs.sum(axis=1)

    def total(values: Any, among: Any) -> Floats:
        """Sum the patterns' values by feature, where the cue has a 1 in `among`."""
        return (pairs @ as_matrix(bits, values)).multiply(among).sum(axis=0)  # type: ignore[no-any-return]

    def known_total(values: Any) -> Floats:
        if cues.absent is not None:
            return total(values, shown + as_matrix(cues.absent))
        everywhere: Floats = uses @ as_matrix(bits, values)
        return everywhere if cues.unknown is None else everywhere - total(values, as_matrix(cues.unknown))

    if cues.absent is not None:
        n_known = cue_uses @ (shown + as_matrix(cues.absent))
    else:
        n_known = weights.sum() - (0 if cues.unknown is None else cue_uses @ as_matrix(cues.unknown))
    trials, hits = known_total(1), total(1, shown)
    chances, gains = np.maximum([n_known - trials, cue_uses @ shown - hits], 0)
    if patterns.frequencies is None:
        return PairCounts(trials, hits, chances, gains, np.zeros(len(trials)), trials)
    given, is_blank = np.nan_to_num(patterns.frequencies), np.isnan(patterns.frequencies)
    frequencies, blanks = known_total(given), known_total(is_blank)
    if store.lists_every_cell:
        # No pattern lacks a feature, so commission is read off the line through frequency and share of hits.
        n_given, sum_given = (trials - blanks).sum(), frequencies.sum()
        moments = [[n_given, sum_given], [sum_given, known_total(given**2).sum()]]
        at_zero, _ = np.linalg.lstsq(moments, [total(~is_blank, shown).sum(), total(given, shown).sum()])[0]
        chances, gains = chances + trials, gains + np.clip(at_zero, 0, 1 / 2) * trials
    return PairCounts(trials, hits, chances, gains, frequencies, blanks)


def as_matrix(rows: Bits, values: Any = 1) -> Any:
    """Return a SciPy array with `values` in place of the ones."""
    bits = rows.to_sparse()
    entries = np.ones(len(bits.indices)) * values
    return csr_array((entries, bits.indices, bits.starts), shape=(len(bits), bits.n_features))


@dataclass(frozen=True, kw_only=True)
class Model:
    """How rates are estimated.

    A shrinkage is the number of losses or gains at which a feature's own count weighs as much as the estimate
    that all features share. Infinity ignores that count.
    """

    follows_prevalence: bool = False
    """Features that many patterns have are gained more often."""
    blank_frequency: float | None = None
    """None ignores the store's frequencies."""
    omission_shrinkage: float = math.inf
    commission_shrinkage: float = math.inf
    discount: float = 1.0
    """A factor on retention. Where features go missing together, each absence says less than it seems to."""

    def __str__(self) -> str:
        shrinkages = {"omission": self.omission_shrinkage, "commission": self.commission_shrinkage}
        details = [
            f"{name} per feature (shrinkage {by:g})" for name, by in shrinkages.items() if by < math.inf
        ]
        if self.follows_prevalence:
            details.append("common features gained more often")
        details = details or ["two rates"]
        if self.blank_frequency is not None:
            details.append(f"the store's frequencies ({self.blank_frequency:g} where blank)")
        if self.discount < 1:
            details.append(f"retention discounted to {self.discount:.0%}")
        return ", ".join(details)


@dataclass(frozen=True, eq=False)
class Rates:
    omission: Floats
    commission: Floats
    background: Floats
    """How often a cue has each feature, if its pattern is drawn like the stored ones."""


def estimate(model: Model, counts: PairCounts, prevalence: Floats) -> Rates:
    gains, chances = counts.gains, counts.chances
    commission = np.full(len(gains), (gains.sum() + 0.5) / (chances.sum() + 1))
    if model.follows_prevalence:
        commission = np.minimum(_commission_by_prevalence(gains, chances, prevalence), _MAX_COMMISSION)
    commission = np.minimum(_shrink(gains, chances, commission, model.commission_shrinkage), _MAX_COMMISSION)

    # Commission alone explains a share a of the trials. Retention is the share of hits among the others.
    kept, exposure = counts.hits - commission * counts.trials, (1 - commission) * _exposure(model, counts)
    pooled = np.full(len(kept), np.clip((kept.sum() + 0.5) / (exposure.sum() + 1), _MARGIN, 1 - _MARGIN))
    retention = np.clip(_shrink(kept, exposure, pooled, model.omission_shrinkage), _MARGIN, 1 - _MARGIN)

    mean_frequency = (_exposure(model, counts).sum() + 1) / (counts.trials.sum() + 1)
    background = commission + (1 - commission) * retention * mean_frequency * prevalence
    return Rates((1 - commission) * (1 - model.discount * retention), commission, background)


def log_likelihood(model: Model, rates: Rates, counts: PairCounts) -> float:
    """Return the log probability of some counts, taking each feature at its mean frequency."""
    frequency = (_exposure(model, counts) + _TINY) / (counts.trials + _TINY)
    keeps = rates.commission + (1 - rates.omission - rates.commission) * frequency
    on_ones = counts.hits @ np.log(keeps) + (counts.trials - counts.hits) @ np.log1p(-keeps)
    on_zeros = counts.gains @ np.log(rates.commission) + (counts.chances - counts.gains) @ np.log1p(
        -rates.commission
    )
    return float(on_ones + on_zeros)


def _exposure(model: Model, counts: PairCounts) -> Floats:
    if model.blank_frequency is None:
        return counts.trials
    return counts.frequencies + model.blank_frequency * counts.blanks


def _shrink(events: Floats, trials: Floats, shared: Floats, shrinkage: float) -> Floats:
    if shrinkage == math.inf:
        return shared
    mean = (shared @ trials + 0.5) / (trials.sum() + 1)
    weight = shrinkage / min(mean, 1 - mean)
    return (events + weight * shared) / (trials + weight)  # type: ignore[no-any-return]


def _commission_by_prevalence(gains: Floats, chances: Floats, prevalence: Floats) -> Floats:
    """Fit a floor plus a multiple of the prevalence, by Poisson EM."""
    parts = np.stack([np.ones(len(gains)), prevalence])
    exposures = parts @ chances + 1
    factors = (gains.sum() + 1) / 2 / exposures
    # The prior is half an event, which the two parts share.
    for _ in range(_N_POISSON_ROUNDS):
        factors = (factors * (parts @ (gains / (factors @ parts))) + 0.25) / exposures
    return factors @ parts  # type: ignore[no-any-return]


def rule_of(model: Model, rates: Rates, prior: Any = None, **more: Any) -> FittedLikelihood:
    """Return the rule. Rates that all features share become one number, which allows the plain scan."""
    omission, commission = (
        float(values[0]) if np.ptp(values) == 0 else values for values in (rates.omission, rates.commission)
    )
    if model.blank_frequency is not None:
        more |= {"use_frequencies": True, "blank_frequency": model.blank_frequency}
    more.setdefault("backgrounds", [rates.background])
    return FittedLikelihood(omission, commission, prior, **more)
