"""Make a rule of estimated rates, and see which patterns it puts first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.likelihood import Floats
from assocmem.fitting.examples import Counts, Store
from assocmem.fitting.fitted import FittedLikelihood
from assocmem.fitting.rates import Model, Rates
from assocmem.memory.confidence import likelihood_evidence
from assocmem.memory.queries import find_top


@dataclass(frozen=True, eq=False)
class Shortlists:
    """Each cue's best patterns, as arrays of shape (n_cues, k). A vacant place has the evidence -inf."""

    positions: Counts
    evidence: Floats


@dataclass(frozen=True, eq=False)
class Bench:
    """Where rules are tried on a store. `progress` is told of each cue that is scanned."""

    store: Store
    n_threads: int | None = None
    progress: Callable[[int], None] | None = None

    def shortlists(self, rule: FittedLikelihood, cues: SparseBits, k: int) -> Shortlists:
        contents = self.store.contents
        top = find_top(contents, cues, rule, k, self.n_threads)
        if self.progress is not None:
            self.progress(len(cues))
        evidence, _ = likelihood_evidence(contents, cues, rule, top)
        return Shortlists(np.searchsorted(self.store.rows, top.entries["row"][:, :-1]), evidence)


def rule_of(model: Model, rates: Rates, prior: Any = None, **more: Any) -> FittedLikelihood:
    """Return the rule. Rates that all features share become one number, which allows the plain scan."""
    omission, commission = (
        float(values[0]) if np.ptp(values) == 0 else values for values in (rates.omission, rates.commission)
    )
    if model.blank_frequency is not None:
        more |= {"use_frequencies": True, "blank_frequency": model.blank_frequency}
    more.setdefault("backgrounds", [rates.background])
    return FittedLikelihood(omission, commission, prior, **more)
