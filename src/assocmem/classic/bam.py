"""Kosko's bidirectional associative memory."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.base import MAX_STEPS, zero_weights
from assocmem.classic.binary import PairMemory
from assocmem.classic.dynamics import Run, Settled, Signs, follow, iterate, signs_of
from assocmem.core.bits import PackedBits
from assocmem.inputs.convert import PatternsLike


class BAM(PairMemory):
    """Two layers of +1 and -1, joined by `W = sum x y'`, that update each other in turn (Kosko, 1988).

    A step sets `y = sign(W'x)` and then `x = sign(W y)`. A unit whose field is zero stays as it is; one that
    never had a field makes the answer `tied`.

    Parameters
    ----------
    n_features : int
    n_outputs : int or None
        The width of the targets. With None, each pattern is its own target.

    Examples
    --------
    >>> net = BAM(6, 4)
    >>> net.add(["101010", "111000"], ["1100", "1010"])
    >>> net.recall("101011").patterns
    array([[1, 1, 0, 0]], dtype=int8)
    >>> net.recall_backward("1010").patterns
    array([[1, 1, 1, 0, 0, 0]], dtype=int8)
    """

    def __init__(self, n_features: int, n_outputs: int | None = None) -> None:
        super().__init__(n_features, n_outputs)
        self._weights = zero_weights(self.n_features, self._layers[-1].n_units, np.float64)

    @property
    def n_storage_bits(self) -> int:
        return self._weights.size * len(self).bit_length()

    def recall_backward(
        self, cues: PatternsLike, *, max_steps: int = MAX_STEPS, n_threads: int | None = None
    ) -> Settled:
        """Take cues of targets, and recall the patterns.

        Parameters
        ----------
        cues : shape (n_cues, n_outputs) or (n_outputs,)
        max_steps, n_threads
            As for `recall`.

        Returns
        -------
        Settled
            With `patterns` of shape (n_cues, n_features).
        """
        return self._answer(
            partial(_alternate, self._weights.T), self._layers[::-1], cues, max_steps, n_threads
        )

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        self._weights += signs_of(patterns).T.astype(np.float64) @ signs_of(targets)

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        return _alternate(self._weights, cues, max_steps)


def _alternate(weights: NDArray[np.float64], cues: PackedBits, max_steps: int) -> Run:
    n_inputs, n_outputs = weights.shape

    def step(both: Signs) -> Signs:
        inputs, outputs = both[:, :n_inputs], both[:, n_inputs:]
        outputs = follow(inputs @ weights, outputs)
        return np.hstack([follow(outputs @ weights.T, inputs), outputs])

    run = iterate(step, np.hstack([signs_of(cues), np.zeros((len(cues), n_outputs), np.int8)]), max_steps)
    outputs = run.states[:, n_inputs:]
    return run._replace(states=outputs).tied_where(np.any(outputs == 0, axis=1))
