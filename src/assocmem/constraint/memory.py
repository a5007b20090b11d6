"""The memory whose patterns are the integer solutions of H x = b."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from assocmem.constraint.capacity import Capacity, count_patterns
from assocmem.constraint.decoders import Decoder
from assocmem.constraint.learning import learn_constraints
from assocmem.constraint.neural import NeuralRule, learn_by_neural_rule
from assocmem.constraint.recall import Recall
from assocmem.constraint.results import Decoded, Trace
from assocmem.constraint.system import Bounds, ConstraintSystem
from assocmem.constraint.verify import Verifier
from assocmem.core.integers import Integers, Matrix, as_integers, as_rows, as_sparse
from assocmem.storage.savable import Savable

_SPARSE_PARTS = ("data", "indices", "indptr")


class ConstraintMemory(Savable):
    """An associative memory that holds every integer vector x with H x = b, within bounds.

    It stores the constraints and not the patterns, of which there may be exponentially many.

    Parameters
    ----------
    H : dense or sparse integer matrix, shape (n_constraints, n_nodes)
    b : int, or integer array of shape (n_constraints,)
    bounds : (lowest, highest), optional
        Inclusive. Each side is None, one number, or one number for each node.
    differences : integer matrix, shape (n_nodes, n_differences), optional
        Sparse columns d with H d = 0, where some are known. A large repair is called ambiguous if adding
        a multiple of one gives another as small.

    Examples
    --------
    >>> import numpy as np, assocmem as am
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
        self._system = ConstraintSystem(H, b, bounds)
        none = sparse.csr_array((self.n_nodes, 0), dtype=np.int64)
        self._differences = as_sparse("differences", none if differences is None else differences)
        if self._differences.shape[0] != self.n_nodes or (self.H @ self._differences).count_nonzero():
            raise ValueError(f"differences must be columns d of {self.n_nodes:,} values with H d = 0")

    @classmethod
    def learn(
        cls,
        patterns: ArrayLike,
        *,
        bounds: Bounds | None = None,
        learner: NeuralRule | None = None,
        rng: int | np.random.Generator = 0,
    ) -> Self:
        """Return the memory of the sparse constraints that `patterns` obey.

        Parameters
        ----------
        patterns : integer array, shape (n_patterns, n_nodes)
            There must be more sound patterns than degrees of freedom. Up to about a fifth may be corrupt.
        bounds : (lowest, highest), optional
            As for the constructor. They are not learnt.
        learner : NeuralRule, optional
            The published iterative rule, in place of our exact method. It allows no corrupt pattern.
        rng : int or Generator

        Returns
        -------
        ConstraintMemory

        Raises
        ------
        ValueError
            If the patterns are too few to tell, or obey no constraint.

        Examples
        --------
        >>> import numpy as np
        >>> parts = np.random.default_rng(0).integers(100, size=(40, 2))
        >>> memory = ConstraintMemory.learn(np.column_stack([parts, parts.sum(axis=1)]))
        >>> memory.H.toarray()
        array([[ 1,  1, -1]])
        """
        if learner is None:
            return cls(*learn_constraints(patterns, rng=rng), bounds=bounds)
        if not isinstance(learner, NeuralRule):
            raise TypeError(f"learner must be am.constraint.NeuralRule() or None, got {learner!r}")
        return cls(*learn_by_neural_rule(learner, patterns, rng), bounds=bounds)

    @property
    def H(self) -> sparse.csr_array:
        """The coefficients, shape (n_constraints, n_nodes). Read-only."""
        return self._system.H

    @property
    def b(self) -> Integers:
        """The right-hand sides, shape (n_constraints,). Read-only."""
        return self._system.b

    @property
    def bounds(self) -> tuple[int | Integers | None, int | Integers | None]:
        """The lowest and highest values: for each side None, a number common to all nodes, or an array."""
        lower, upper = (
            side if side is None or side.min() < side.max() else int(side[0])
            for side in (self._system.lower, self._system.upper)
        )
        return lower, upper

    @property
    def differences(self) -> sparse.csr_array:
        """The known differences between patterns, as columns: shape (n_nodes, n_differences). Read-only."""
        return self._differences

    @property
    def n_nodes(self) -> int:
        """The length of a pattern."""
        return self._system.n_nodes

    @property
    def n_constraints(self) -> int:
        """The rows of H."""
        return self._system.n_checks

    @property
    def overlap(self) -> int:
        """The most constraints that two nodes share, L. Any with over 1,000 nodes counts as shared."""
        return self._system.overlap

    @property
    def proven_errors(self) -> int:
        """The number of wrong nodes that the default decoder and `WinnerTakeAll` always correct.

        For least degree d, it is the largest t with (2 t - 1) L < d; or 2, if H is 0/1 and 2 L < d.
        Random errors are corrected in far greater numbers.
        """
        return self._system.proven_errors

    @cached_property
    def capacity(self) -> Capacity:
        """A bound on the number of patterns, and an estimate of it, in bits. It needs both bounds."""
        return count_patterns(self._system)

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

        Returns
        -------
        Decoded
            `patterns`, `status`, `n_changed` and `reason`, each with one entry for each cue.
        """
        return Recall(self._verifier, decoder, as_rows("cues", cues, self.n_nodes, "nodes")).run(n_threads)

    def trace(self, cue: ArrayLike, *, decoder: Decoder | None = None) -> Trace:
        """Recall one cue, and return every step that was taken.

        Parameters
        ----------
        cue : integer array, shape (n_nodes,)
        decoder : Decoder, optional
            As for `recall`.

        Returns
        -------
        Trace

        Examples
        --------
        >>> print(ConstraintMemory([[1, -1, 0], [0, 1, -1], [1, 0, -1]]).trace([4, 9, 4]))
        cue: 2 violated
        Greedy: x[1] -5; 0 violated
        repaired
        """
        cues = as_rows("cues", cue, self.n_nodes, "nodes")
        if len(cues) != 1:
            raise ValueError(f"a trace follows one cue, got {len(cues):,}")
        return Recall(self._verifier, decoder, cues).trace()

    def __repr__(self) -> str:
        return f"<ConstraintMemory: {self.n_nodes:,} nodes, {self.n_constraints:,} constraints>"

    @cached_property
    def _verifier(self) -> Verifier:
        return Verifier(self._system, self._differences.T.tocsr())

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        sides = {"lower": self._system.lower, "upper": self._system.upper}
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
