"""Keep ties and guesses from passing for repairs.

A decoder stops at the first pattern that it reaches, and another may be as near to the cue. Nearness is
the number of changed nodes. An answer is accepted in one of three ways:

1. It changes fewer nodes than half the proven distance between patterns.
2. An exhaustive search finds that it is the only smallest repair.
3. It is too large to search, but satisfies far more constraints than it has changes to do it with, and
   no rival turns up: not by a known difference between patterns, nor, on a graph whose patterns may lie
   close, by searching again around each change. This is strong evidence, and not a proof.
"""

import numpy as np
from scipy import sparse

from assocmem.constraint.decoders import Batch
from assocmem.constraint.integers import Integers
from assocmem.constraint.status import RepairStatus
from assocmem.constraint.structure import Structure, unpack
from assocmem.core.threads import Job
from assocmem.kernels import verdicts
from assocmem.kernels.smallest_repair import MAX_CHANGES, Workspace

# By verdict.
STATUSES = np.array(
    [RepairStatus(name) for name in ["failed", "ambiguous", "ambiguous", "repaired", "clean"]], object
)


class Judge:
    """The test of answers for one memory. `differences` has one known difference in each row."""

    def __init__(self, structure: Structure, differences: sparse.csr_array) -> None:
        self.structure = structure
        unique_up_to = (structure.min_distance - 1) // 2
        self.evidence = verdicts.Evidence(unique_up_to, structure.max_degree, *unpack(differences))

    def rule(self, batch: Batch, outcomes: Integers, n_changed: Integers, *, may_search: bool) -> Job:
        """Raise the `outcomes` of the batch's rows, and put back the cues of those not repaired."""
        arrays = batch.values, batch.residuals, outcomes, n_changed
        room = self._lists(), self._workspace()
        rows = batch.rows
        while len(rows):
            n_judged = verdicts.judge(
                self.structure.graph, self.evidence, batch.cues, rows, *arrays, may_search, *room
            )
            rows = rows[n_judged:]
            yield

    def _lists(self) -> verdicts.Lists:
        nodes = np.empty((3, self.structure.n_nodes + MAX_CHANGES), np.int64)
        return verdicts.Lists(*nodes, *np.zeros((2, self.structure.n_checks), np.int64))

    def _workspace(self) -> Workspace:
        n_nodes, n_checks = self.structure.n_nodes, self.structure.n_checks
        first, cursor, chosen = np.empty((3, MAX_CHANGES + 2), np.int64)
        n_equations = min(n_checks, MAX_CHANGES * self.structure.max_degree)
        return Workspace(
            cover=np.zeros(n_checks, np.int64),
            barred=np.zeros(n_nodes, np.int64),
            options=np.empty(MAX_CHANGES * min(self.structure.H.nnz, verdicts.BUDGET), np.int64),
            first=first,
            cursor=cursor,
            chosen=chosen,
            equations=np.empty((n_equations, MAX_CHANGES + 1), np.int64),
            answer=np.empty((2, MAX_CHANGES), np.int64),
        )
