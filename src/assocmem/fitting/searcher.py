"""Search one memory again and again, under each rule that a fit or an evaluation tries."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from assocmem.core.bits import Bits
from assocmem.core.likelihood import Floats
from assocmem.core.patterns import Patterns
from assocmem.core.rules import Rule
from assocmem.fitting.data import Counts, StoredPatterns
from assocmem.fitting.rule import FittedLikelihood
from assocmem.inputs.cues import Cues, cues_of
from assocmem.memory.backend import Search, TopK
from assocmem.memory.cpu import CPU
from assocmem.memory.weighted.likelihood import LikelihoodScorer


@dataclass(frozen=True, eq=False)
class Shortlists:
    """Each cue's best patterns, as arrays of shape (n_cues, k). A vacant place has the evidence -inf."""

    positions: Counts
    evidence: Floats


@dataclass(frozen=True, eq=False)
class Searcher:
    """Searches one store under the rules that are tried. `progress` is told of each cue that is scanned."""

    store: StoredPatterns
    n_threads: int | None = None
    progress: Callable[[int], None] | None = None

    def as_cues(self, bits: Bits) -> Cues:
        return cues_of(Patterns(bits, features=self.store.contents.vocabulary))

    def top_k(self, rule: Rule, cues: Cues, k: int) -> TopK:
        return CPU.top_k(self.store.contents, cues, Search(rule, n_threads=self.n_threads), k)

    def shortlists(self, rule: FittedLikelihood, cues: Cues, k: int) -> Shortlists:
        top = self.top_k(rule, cues, k)
        if self.progress is not None:
            self.progress(len(cues))
        evidence = LikelihoodScorer(self.store.contents, rule).evidence(cues, top)
        return Shortlists(np.searchsorted(self.store.rows, top.rows), evidence)
