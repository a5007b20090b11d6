"""Run the decoders in turn on batches of cues, and record the steps of one cue for a trace."""

import numpy as np

from assocmem.constraint.beliefs import BeliefPropagation
from assocmem.constraint.decoders import Batch, Decoder, Greedy
from assocmem.constraint.results import Decoded, Step, Trace
from assocmem.constraint.system import ConstraintSystem
from assocmem.constraint.verify import BestSoFar, Verifier
from assocmem.core.bits import frozen
from assocmem.core.integers import Integers
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.kernels.decode_graph import begin
from assocmem.kernels.decode_verify import AMBIGUOUS, REPAIRED

# A batch fits the cache where it can, but always has enough cues to repay setting up its arrays.
_EDGES_PER_BATCH, _LEAST_BATCH = 600_000, 16


class Recall:
    """One recall of a matrix of cues."""

    def __init__(self, verifier: Verifier, decoder: Decoder | None, cues: Integers) -> None:
        if decoder is not None and not isinstance(decoder, Decoder):
            raise TypeError(f"decoder must be one such as am.constraint.Greedy(), or None, got {decoder!r}")
        self.verifier, self.system = verifier, verifier.system
        # Each stage is a decoder, and whether the exhaustive search follows where it fails.
        self.stages = (
            [(Greedy(), True), (BeliefPropagation(), False)] if decoder is None else [(decoder, False)]
        )
        self.cues = frozen(cues.view())
        self.values = np.empty_like(cues)
        self.best = BestSoFar.from_nothing(len(cues))

    def run(self, n_threads: int | None) -> Decoded:
        n_threads, n_cues = count_threads(n_threads), len(self.cues)
        best_size = max(_LEAST_BATCH, _EDGES_PER_BATCH // self.system.H.nnz)
        size = max(1, min(best_size, -(-n_cues // n_threads)))
        run_jobs([self._decode(slice(start, start + size)) for start in range(0, n_cues, size)], n_threads)
        n_changed = np.where(self.best.results == REPAIRED, self.best.sizes, 0)
        return Decoded(self.values, self.best.statuses, n_changed, self.verifier.reasons(self.best))

    def trace(self) -> Trace:
        recorder = _Recorder(self.system, self.cues[0])
        n_violated = np.count_nonzero(recorder.residual)
        run_jobs([self._decode(slice(0, 1), recorder)], 1)
        status = self.best.statuses[0]
        return Trace(self.cues[0].copy(), self.values[0], status, int(n_violated), tuple(recorder.steps))

    def _decode(self, part: slice, recorder: "_Recorder | None" = None) -> Job:
        cues, values, best = self.cues[part], self.values[part], self.best.of_rows(part)
        self.system.check_magnitudes(cues, first_row=part.start)
        residuals = np.empty((len(cues), self.system.n_checks), np.int64)
        for decoder, may_search in self.stages:
            rows = (best.results < AMBIGUOUS).nonzero()[0]
            if len(rows) == 0:
                break
            batch = Batch(cues, values, residuals, rows, [] if recorder else None)
            begin(self.system.graph, cues, rows, values, residuals)
            if recorder:
                recorder.move_to("bounds", values[0])
            yield from decoder._decode(self.system, batch)
            yield from self.verifier.verify(batch, best, may_search=may_search)
            if recorder and batch.moves:
                recorder.replay(type(decoder).__name__, batch.moves[0])
                recorder.move_to("search" if best.results[0] == REPAIRED else "undo", values[0])


class _Recorder:
    """Follows one cue's moves, and counts the violated constraints after each step."""

    def __init__(self, system: ConstraintSystem, cue: Integers) -> None:
        self.graph, self.state = system.graph, cue.copy()
        self.residual = system.b - system.H @ cue
        self.steps: list[Step] = []

    def move_to(self, name: str, state: Integers) -> None:
        nodes = np.flatnonzero(state != self.state)
        self._add(name, nodes, (state - self.state)[nodes])

    def replay(self, name: str, moves: Integers) -> None:
        for step in np.split(moves, np.flatnonzero(np.diff(moves[:, 0])) + 1):
            self._add(name, step[:, 1], step[:, 2])

    def _add(self, name: str, nodes: Integers, changes: Integers) -> None:
        self.state[nodes] += changes
        for node, change in zip(nodes, changes, strict=True):
            edges = slice(*self.graph.node_start[node : node + 2])
            self.residual[self.graph.node_checks[edges]] -= change * self.graph.node_weights[edges]
        if len(nodes):
            self.steps.append(Step(name, nodes, changes, int(np.count_nonzero(self.residual))))
