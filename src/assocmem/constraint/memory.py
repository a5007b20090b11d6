"""The memory whose patterns are the integer solutions of H x = b."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from assocmem.constraint.capacity import Capacity, count_patterns
from assocmem.constraint.decoders import Batch, BeliefPropagation, Decoder, Greedy
from assocmem.constraint.results import Decoded, Step, Trace
from assocmem.constraint.system import Bounds, Integers, Matrix, Structure, as_integers, as_rows, as_sparse
from assocmem.constraint.verify import STATUSES, Judge
from assocmem.core.bits import frozen
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.kernels.decode_graph import begin
from assocmem.kernels.decode_verify import AMBIGUOUS, FAILED, REPAIRED
from assocmem.storage.savable import Savable

# A batch fits the cache where it can, but always has enough cues to repay setting up its arrays.
_EDGES_PER_BATCH, _LEAST_BATCH = 600_000, 16

_SPARSE_PARTS = ("data", "indices", "indptr")


class Cascade:
    """One recall of a matrix of cues."""

    def __init__(self, judge: Judge, decoder: Decoder | None, cues: Integers) -> None:
        if decoder is not None and not isinstance(decoder, Decoder):
            raise TypeError(f"decoder must be one such as am.constraint.Greedy(), or None, got {decoder!r}")
        self.judge, self.structure = judge, judge.structure
        # Each stage is a decoder, and whether an exhaustive search may stand in for it.
        self.stages = (
            [(Greedy(), True), (BeliefPropagation(), False)] if decoder is None else [(decoder, False)]
        )
        self.cues = frozen(cues.view())
        self.values = np.empty_like(cues)
        self.verdicts = np.full(len(cues), FAILED)
        self.sizes = np.zeros(len(cues), np.int64)

    def recall(self, n_threads: int | None) -> Decoded:
        n_threads, n_cues = count_threads(n_threads), len(self.cues)
        best_size = max(_LEAST_BATCH, _EDGES_PER_BATCH // self.structure.H.nnz)
        size = max(1, min(best_size, -(-n_cues // n_threads)))
        run_jobs([self._decode(slice(start, start + size)) for start in range(0, n_cues, size)], n_threads)
        return Decoded(self.values, STATUSES[self.verdicts], self.sizes * (self.verdicts == REPAIRED))

    def trace(self) -> Trace:
        recorder = _Recorder(self.structure, self.cues[0])
        n_violated = np.count_nonzero(recorder.residual)
        run_jobs([self._decode(slice(0, 1), recorder)], 1)
        status = STATUSES[self.verdicts[0]]
        return Trace(self.cues[0].copy(), self.values[0], status, int(n_violated), tuple(recorder.steps))

    def _decode(self, part: slice, recorder: "_Recorder | None" = None) -> Job:
        cues, values, verdicts = self.cues[part], self.values[part], self.verdicts[part]
        self.structure.check_magnitudes(cues, first_row=part.start)
        residuals = np.empty((len(cues), self.structure.n_checks), np.int64)
        for decoder, may_search in self.stages:
            rows = np.flatnonzero(verdicts < AMBIGUOUS)
            if len(rows) == 0:
                break
            batch = Batch(cues, values, residuals, rows, [] if recorder else None)
            begin(self.structure.graph, cues, rows, values, residuals)
            if recorder:
                recorder.jump("bounds", values[0])
            yield from decoder._decode(self.structure, batch)
            yield from self.judge.rule(batch, verdicts, self.sizes[part], may_search=may_search)
            if recorder and batch.moves:
                recorder.replay(type(decoder).__name__, batch.moves[0])
                recorder.jump("search" if verdicts[0] == REPAIRED else "undo", values[0])


class _Recorder:
    """Follows one cue's moves, and counts the violated constraints after each step."""

    def __init__(self, structure: Structure, cue: Integers) -> None:
        self.graph, self.state = structure.graph, cue.copy()
        self.residual = structure.b - structure.H @ cue
        self.steps: list[Step] = []

    def jump(self, name: str, state: Integers) -> None:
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


class ConstraintMemory(Savable):
    """An associative memory that holds every integer vector x with H x = b, within bounds.

    It stores the constraints and not the patterns, of which there may be exponentially many.

    Parameters
    ----------
    H : dense or sparse integer matrix, shape (n_constraints, n_nodes)
    b : int, or integer array of shape (n_constraints,)
    bounds : (lowest, highest), optional
        Inclusive. Each side is None, one number, or one number for each node.
    differences : integer matrix of shape (n_nodes, any), optional
        Sparse columns d with H d = 0, where some are known. A large repair is called ambiguous if adding
        a multiple of one gives another as small.

    Examples
    --------
    >>> import assocmem as am
    >>> memory = am.ConstraintMemory(am.constraint.expander(600, 300), 70, bounds=(0, 15))
    >>> cue = np.full(600, 7)
    >>> cue[[3, 141, 592]] = 0, 9, 15
    >>> out = memory.recall([cue])
    >>> out, bool((out.patterns == 7).all())
    (<Decoded: 1 repaired>, True)
    """

    def __init__(
        self, H: Matrix, b: ArrayLike = 0, *, bounds: Bounds | None = None, differences: Matrix | None = None
    ) -> None:
        self._structure = Structure(H, b, bounds)
        none = sparse.csr_array((self.n_nodes, 0), dtype=np.int64)
        self._differences = as_sparse("differences", none if differences is None else differences)
        if self._differences.shape[0] != self.n_nodes or (self.H @ self._differences).count_nonzero():
            raise ValueError(f"differences must be columns d of {self.n_nodes:,} values with H d = 0")

    @classmethod
    def learn(
        cls, patterns: ArrayLike, *, bounds: Bounds | None = None, rng: int | np.random.Generator = 0
    ) -> Self:
        """Return the memory of the sparse constraints that `patterns` obey, a few corrupt rows aside.

        `patterns` has shape (n_patterns, n_nodes). Raises ValueError if there are too few to tell, or
        if they obey no constraint.
        """
        from assocmem.constraint.learning import learn_constraints

        return cls(*learn_constraints(patterns, rng=rng), bounds=bounds)

    @property
    def H(self) -> sparse.csr_array:
        """The coefficients, shape (n_constraints, n_nodes). Read-only."""
        return self._structure.H

    @property
    def b(self) -> Integers:
        """The right-hand sides, shape (n_constraints,). Read-only."""
        return self._structure.b

    @property
    def bounds(self) -> tuple[int | Integers | None, int | Integers | None]:
        """The lowest and highest values: for each side None, a number common to all nodes, or an array."""
        lower, upper = (
            side if side is None or side.min() < side.max() else int(side[0])
            for side in (self._structure.lower, self._structure.upper)
        )
        return lower, upper

    @property
    def differences(self) -> sparse.csr_array:
        """The known differences between patterns, as columns: shape (n_nodes, any). Read-only."""
        return self._differences

    @property
    def n_nodes(self) -> int:
        return self._structure.n_nodes

    @property
    def n_constraints(self) -> int:
        return self._structure.n_checks

    @property
    def overlap(self) -> int:
        """The most constraints that two nodes share, L. One of over 1,000 nodes counts as shared by all."""
        return self._structure.overlap

    @property
    def proven_errors(self) -> int:
        """The number of wrong nodes that the default decoder and `WinnerTakeAll` always correct.

        For least degree d, it is the largest t with (2 t - 1) L < d; or 2, if H is 0/1 and 2 L < d.
        Random errors are corrected in far greater numbers.
        """
        return self._structure.proven_errors

    @cached_property
    def capacity(self) -> Capacity:
        """A bound on the number of patterns, and an estimate of it, in bits. It needs both bounds."""
        return count_patterns(self._structure)

    def recall(
        self, cues: ArrayLike, *, decoder: Decoder | None = None, n_threads: int | None = None
    ) -> Decoded:
        """Find for each cue the pattern that differs from it at the fewest nodes.

        Parameters
        ----------
        cues : integer array, shape (n_cues, n_nodes) or (n_nodes,)
            Values may lie outside the bounds. Those too large for exact 64-bit sums are refused.
        decoder : Decoder, optional
            The default tries `Greedy`, then an exhaustive search for a small repair, and then
            `BeliefPropagation`. It needs no knowledge of the noise.
        n_threads : int, optional
            All cores by default. The result does not depend on it.
        """
        return Cascade(self._judge, decoder, as_rows("cues", cues, self.n_nodes, "nodes")).recall(n_threads)

    def trace(self, cue: ArrayLike, *, decoder: Decoder | None = None) -> Trace:
        """Recall one cue, of shape (n_nodes,), and return every step that was taken."""
        cues = as_rows("cues", cue, self.n_nodes, "nodes")
        if len(cues) != 1:
            raise ValueError(f"a trace follows one cue, got {len(cues):,}")
        return Cascade(self._judge, decoder, cues).trace()

    def __repr__(self) -> str:
        return f"<ConstraintMemory: {self.n_nodes:,} nodes, {self.n_constraints:,} constraints>"

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._structure, self._differences.T.tocsr())

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        sides = {"lower": self._structure.lower, "upper": self._structure.upper}
        arrays = {"b": self.b} | {name: side for name, side in sides.items() if side is not None}
        matrices = {"coefficients": self.H, "differences": self._differences}
        for name, matrix in matrices.items():
            arrays |= {f"{name}_{part}": getattr(matrix, part) for part in _SPARSE_PARTS}
        return {f"{name}_shape": list(map(int, matrix.shape)) for name, matrix in matrices.items()}, arrays

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        def matrix(name: str) -> sparse.csr_array:
            data, indices, indptr = (
                as_integers(name, arrays[f"{name}_{part}"]).copy() for part in _SPARSE_PARTS
            )
            rebuilt = sparse.csr_array((data, indices, indptr), shape=tuple(settings[f"{name}_shape"]))
            rebuilt.check_format(full_check=True)
            return rebuilt

        try:
            bounds = arrays.get("lower"), arrays.get("upper")
            return cls(matrix("coefficients"), arrays["b"], bounds=bounds, differences=matrix("differences"))
        except (KeyError, TypeError) as error:
            raise ValueError(f"a part of the constraint memory is missing or malformed: {error}") from error
