"""Keep ties and guesses from passing for repairs.

A decoder stops at the first pattern that it reaches, and another may be as near to the cue. Nearness is
the number of changed nodes. An answer is accepted in one of three ways:

1. It changes fewer nodes than half the proven distance between patterns.
2. An exhaustive search finds that it is the only smallest repair.
3. It is too large to search, but satisfies far more constraints than it has changes to do it with, and
   no rival turns up: not by a known difference between patterns, nor, on a graph whose patterns may lie
   close, by searching again around each change. This is strong evidence, and not a proof.

`kernels/decode_verify.py` has the thresholds.
"""

import numpy as np
from scipy import sparse

from assocmem.constraint.decoders import Batch
from assocmem.constraint.system import Integers, Structure, unpack
from assocmem.core.status import RepairStatus
from assocmem.core.threads import Job
from assocmem.kernels.decode_exact import MAX_CHANGES, Workspace
from assocmem.kernels.decode_verify import (
    BUDGET,
    FAILED,
    REPAIRED,
    UNCONFIRMED,
    Evidence,
    Lists,
    screen,
    search_rows,
)

# By verdict.
STATUSES = np.array(
    [RepairStatus(name) for name in ["failed", "ambiguous", "ambiguous", "repaired", "clean"]], object
)


class Judge:
    """The test of answers for one memory. `differences` has one known difference in each row."""

    def __init__(self, structure: Structure, differences: sparse.csr_array) -> None:
        self.structure = structure
        unique_up_to = (structure.min_distance - 1) // 2
        self.evidence = Evidence(unique_up_to, *unpack(differences))

    def rule(self, batch: Batch, verdicts: Integers, sizes: Integers, *, may_search: bool) -> Job:
        """Raise the `verdicts` of the batch's rows, and put back the cues of those not repaired.

        `sizes` keeps the size of each row's best answer, which a later decoder has to beat.
        """
        findings = np.empty((2, len(verdicts)), np.int64)
        yield from self._examine(batch, findings, may_search)
        rows = batch.rows
        found, size = findings[:, rows]
        is_better = (found > FAILED) & ((verdicts[rows] == FAILED) | (size < sizes[rows]))
        verdicts[rows[is_better]], sizes[rows[is_better]] = found[is_better], size[is_better]
        rejected = rows[verdicts[rows] < REPAIRED]
        batch.values[rejected] = batch.cues[rejected]

    def _examine(self, batch: Batch, findings: Integers, may_search: bool) -> Job:
        graph, arrays, lists = self.structure.graph, (batch.values, batch.residuals, findings), self._lists()
        screen(graph, self.evidence, batch.cues, batch.rows, *arrays, lists)
        found = findings[0, batch.rows]
        rows = batch.rows[(found >= UNCONFIRMED) | (may_search & (found == FAILED))]
        while len(rows):
            settings = may_search, lists, self._workspace()
            rows = rows[search_rows(graph, self.structure.max_degree, batch.cues, rows, *arrays, *settings) :]
            yield

    def _lists(self) -> Lists:
        nodes = np.empty((4, self.structure.n_nodes), np.int64)
        return Lists(*nodes, *np.zeros((2, self.structure.n_checks), np.int64))

    def _workspace(self) -> Workspace:
        n_nodes, n_checks = self.structure.n_nodes, self.structure.n_checks
        first, cursor, chosen = np.empty((3, MAX_CHANGES + 2), np.int64)
        n_equations = min(n_checks, MAX_CHANGES * self.structure.max_degree)
        return Workspace(
            cover=np.zeros(n_checks, np.int64),
            barred=np.zeros(n_nodes, np.int64),
            options=np.empty(min(MAX_CHANGES**2 * self.structure.H.nnz, BUDGET), np.uint32),
            first=first,
            cursor=cursor,
            chosen=chosen,
            equations=np.empty((n_equations, MAX_CHANGES + 1), np.int64),
            answer=np.empty((2, MAX_CHANGES), np.int64),
        )
