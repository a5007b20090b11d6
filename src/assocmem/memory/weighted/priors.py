"""What is known before any cue is seen: how common each pattern is, and each feature."""

import numpy as np
from numpy.typing import ArrayLike

from assocmem.core.likelihood import Floats, RuleWithPrior, log_ratio, prior_for
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents


def prior_costs(contents: Contents, rule: RuleWithPrior) -> Floats:
    """Return ln(the greatest prior / its own) for each row, which is infinite for one that was removed."""
    costs, rows = np.full(contents.first_rows[-1], np.inf), contents.kept_rows()
    if rule.prior is None or not len(rows):
        costs[rows] = 0
        return costs
    prior = prior_for(rule, contents.ids_at(rows))
    if not prior.any():
        raise ValueError("the prior gives every stored pattern a weight of 0")
    costs[rows] = log_ratio(prior.max(), prior)
    return costs


@prepared_once
def feature_shares(contents: Contents) -> Floats:
    """Return the smoothed share of the stored patterns that have each feature."""
    counts = np.zeros(len(contents.vocabulary))
    for segment in contents.segments:
        counts[: len(segment.feature_counts)] += segment.feature_counts
    return smoothed_shares(counts, contents.n_patterns)


def smoothed_shares(counts: ArrayLike, n_patterns: int) -> Floats:
    """Return counts / n_patterns, with one more pattern that has half of each, so that none is 0 or 1."""
    return np.add(counts, 0.5) / (n_patterns + 1)
