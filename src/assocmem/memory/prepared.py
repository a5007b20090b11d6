"""What a weighted rule works out once for a memory, and keeps for as long as both live."""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from assocmem.core.likelihood import Floats, RuleWithPrior, log_ratio, prior_for
from assocmem.memory.segments import Contents

Held = TypeVar("Held", bound=Contents)
Owner = TypeVar("Owner")
Prepared = TypeVar("Prepared")

# Owners go by identity, since comparing two rules' rates takes time.
_PREPARED: weakref.WeakKeyDictionary[Contents, dict[int, tuple[Any, weakref.ref[Any]]]] = (
    weakref.WeakKeyDictionary()
)


def prepared(contents: Held, owner: Owner, prepare: Callable[[Held, Owner], Prepared]) -> Prepared:
    """Return `prepare(contents, owner)`, which must not refer to either. An owner has one such result."""
    by_owner = _PREPARED.setdefault(contents, {})
    if (entry := by_owner.get(key := id(owner))) is None:
        entry = by_owner[key] = (
            prepare(contents, owner),
            weakref.ref(owner, lambda _: by_owner.pop(key, None)),
        )
    return entry[0]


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
