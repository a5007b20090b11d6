"""Measure how far the errors of some cues are from independent. Independent errors measure about 1."""

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.likelihood import Floats, Likelihood
from assocmem.core.patterns import Patterns
from assocmem.fitting.examples import Counts
from assocmem.fitting.rates import as_matrix

_MOST_FEATURES = 5000


def likeness(cues: SparseBits, patterns: Patterns, numbers: Counts) -> float:
    """Return how much more alike the errors of two cues are than by chance. Equal `numbers` are one cue."""
    used = np.unique(cues.indices)[:_MOST_FEATURES]
    ones, has = as_matrix(cues)[:, used].toarray(), patterns.to_sparse()[:, used].toarray()
    means = [(ones * where).sum(axis=0) / np.maximum(1, where.sum(axis=0)) for where in (has, ~has)]
    residuals, are_two = ones - np.where(has, *means), numbers[:, None] != numbers
    squares = residuals**2
    together, apart = ((residuals @ residuals.T) ** 2)[are_two].sum(), (squares @ squares.T)[are_two].sum()
    return float((together + 1) / (apart + 1))


def spread(cues: SparseBits, patterns: Patterns, rule: Likelihood) -> float:
    """Return how much more than by chance the cues differ in their counts of both kept and gained features.

    Sparse cues share too few features for `likeness` to see anything, but their errors still come in bunches.
    """
    omission, commission = rule.rates_for(patterns.vocabulary)
    bits, shown = patterns.bits.to_sparse(), np.ones(1)
    if rule.use_frequencies and patterns.frequencies is not None:
        shown = np.nan_to_num(patterns.frequencies, nan=rule.blank_frequency)
    has = as_matrix(bits)
    keeps = as_matrix(bits, commission[bits.indices] + (1 - omission - commission)[bits.indices] * shown)
    kept, expected = has.multiply(as_matrix(cues)).sum(axis=1), keeps.sum(axis=1)
    variances = commission * (1 - commission)
    return min(
        _variance_ratio(kept - expected, expected - keeps.power(2).sum(axis=1)),
        _variance_ratio(
            cues.weights() - kept - (commission.sum() - has @ commission), variances.sum() - has @ variances
        ),
    )


def _variance_ratio(residuals: Floats, variances: Floats) -> float:
    return float((residuals @ residuals + 1) / (variances.sum() + 1))
