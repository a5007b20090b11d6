"""Keep ties and guesses from passing for repairs.

A decoder stops at the first pattern that it reaches, and another may be as near to the cue. Nearness is
the number of changed nodes. An answer is accepted in one of three ways:

1. It changes fewer nodes than half the proven distance between patterns.
2. An exhaustive search finds that it is the only smallest repair.
3. It is too large to search, but it satisfies far more constraints than it has changes, and no other
   repair as small turns up. Those are sought by adding known differences between patterns and, on a graph
   whose patterns may lie close, by a small search around each change. This is evidence, and not a proof.

`kernels/decode_verify.py` has the thresholds.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from assocmem.constraint.decoders import Batch
from assocmem.constraint.results import Reason
from assocmem.constraint.system import ConstraintSystem, unpack
from assocmem.core.integers import Integers
from assocmem.core.repair_status import RepairStatus
from assocmem.core.threads import Job
from assocmem.kernels.decode_exact import (
    BUDGET_SPENT,
    MAX_CHANGES,
    NO_REPAIR,
    NOT_SEARCHED,
    UNDECIDED,
    Workspace,
)
from assocmem.kernels.decode_verify import (
    AMBIGUOUS,
    BUDGET,
    CLEAN,
    DOUBTFUL,
    FAILED,
    NEEDS_PROOF,
    REPAIRED,
    RESULT,
    SEARCH_END,
    SIZE,
    Distances,
    Lists,
    classify_rows,
    search_rows,
)

_STATUS_BY_RESULT = {
    FAILED: RepairStatus.FAILED,
    DOUBTFUL: RepairStatus.AMBIGUOUS,
    AMBIGUOUS: RepairStatus.AMBIGUOUS,
    REPAIRED: RepairStatus.REPAIRED,
    CLEAN: RepairStatus.CLEAN,
}
_STATUSES = np.array([_STATUS_BY_RESULT[code] for code in range(len(_STATUS_BY_RESULT))], object)
_REASON_BY_RESULT = {DOUBTFUL: Reason.UNCONFIRMED, AMBIGUOUS: Reason.TIE}
_REASON_BY_SEARCH_END = {
    NO_REPAIR: Reason.TOO_FAR,
    BUDGET_SPENT: Reason.BUDGET,
    UNDECIDED: Reason.UNDETERMINED,
    NOT_SEARCHED: Reason.STUCK,
}


class BestSoFar(NamedTuple):
    """For each cue: its best result, the size of that answer, and how its exhaustive search ended."""

    results: Integers
    sizes: Integers
    search_ends: Integers

    @classmethod
    def from_nothing(cls, n_cues: int) -> Self:
        return cls(*np.array([[FAILED], [0], [NOT_SEARCHED]]).repeat(n_cues, axis=1))

    def of_rows(self, rows: slice) -> Self:
        return type(self)(self.results[rows], self.sizes[rows], self.search_ends[rows])

    @property
    def statuses(self) -> NDArray[np.object_]:
        return _STATUSES[self.results]


class Verifier:
    """The test of answers for one memory. `differences` has one known difference in each row."""

    def __init__(self, system: ConstraintSystem, differences: sparse.csr_array) -> None:
        self.system = system
        unique_up_to = (system.min_distance - 1) // 2
        self._distances = Distances(unique_up_to, *unpack(differences))

    def verify(self, batch: Batch, best: BestSoFar, *, may_search: bool) -> Job:
        """Keep in `best` the answers that are smaller than earlier ones. Undo those that are no repair.

        With `may_search`, a row that the decoder failed on gets the exhaustive search.
        """
        findings, rows = np.empty((3, len(best.results)), np.int64), batch.rows
        yield from self._examine(batch, findings, may_search)
        results, sizes = findings[RESULT, rows], findings[SIZE, rows]
        is_better = (results > FAILED) & ((best.results[rows] == FAILED) | (sizes < best.sizes[rows]))
        best.results[rows[is_better]], best.sizes[rows[is_better]] = results[is_better], sizes[is_better]
        if may_search:
            best.search_ends[rows] = findings[SEARCH_END, rows]
        rejected = rows[best.results[rows] < REPAIRED]
        batch.values[rejected] = batch.cues[rejected]

    def reasons(self, best: BestSoFar) -> NDArray[np.object_]:
        """Return why each row was left as it came, with None for one that is clean or repaired."""
        reasons = np.empty(len(best.results), object)  # All None
        for row in (best.results < REPAIRED).nonzero()[0].tolist():
            reasons[row] = self._reason(best.results.item(row), best.search_ends.item(row))
        return reasons

    def _reason(self, result: int, search_end: int) -> Reason:
        if result != FAILED:
            return _REASON_BY_RESULT[result]
        has_tried_everything = search_end == NO_REPAIR and self.system.n_nodes <= MAX_CHANGES
        if has_tried_everything or self.system.has_impossible_constraint:
            return Reason.NO_SOLUTION
        return _REASON_BY_SEARCH_END[search_end]

    def _examine(self, batch: Batch, findings: Integers, may_search: bool) -> Job:
        graph, arrays, lists = self.system.graph, (batch.values, batch.residuals, findings), self._lists()
        classify_rows(graph, self._distances, batch.cues, batch.rows, *arrays, lists)
        found = findings[RESULT, batch.rows]
        needs_search = found >= NEEDS_PROOF
        rows = batch.rows[needs_search | (found == FAILED) if may_search else needs_search]
        while len(rows):
            settings = may_search, lists, self._workspace()
            rows = rows[search_rows(graph, self.system.max_degree, batch.cues, rows, *arrays, *settings) :]
            yield

    def _lists(self) -> Lists:
        nodes = np.empty((4, self.system.n_nodes), np.int64)
        return Lists(*nodes, *np.zeros((2, self.system.n_checks), np.int64))

    def _workspace(self) -> Workspace:
        n_nodes, n_checks = self.system.n_nodes, self.system.n_checks
        first, cursor, chosen = np.empty((3, MAX_CHANGES + 2), np.int64)
        n_equations = min(n_checks, MAX_CHANGES * self.system.max_degree)
        return Workspace(
            cover=np.zeros(n_checks, np.int64),
            tried_at=np.zeros(n_nodes, np.int64),
            options=np.empty(min(MAX_CHANGES**2 * self.system.H.nnz, BUDGET), np.uint32),
            first=first,
            cursor=cursor,
            chosen=chosen,
            equations=np.empty((n_equations, MAX_CHANGES + 1), np.int64),
            answer=np.empty((2, MAX_CHANGES), np.int64),
        )
