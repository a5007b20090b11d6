"""A rule's prior, in the rows of a memory."""

import numpy as np

from assocmem.core.likelihood import Floats, RuleWithPrior, log_ratio, prior_for
from assocmem.memory.segments import Contents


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
