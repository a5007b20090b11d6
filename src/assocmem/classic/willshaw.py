"""Willshaw's memory of sparse patterns."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from assocmem.classic.base import zero_weights
from assocmem.classic.binary import PairMemory
from assocmem.classic.dynamics import Run
from assocmem.core.bits import PackedBits
from assocmem.core.patterns import Patterns


class Willshaw(PairMemory):
    """One-bit weights `W = OR of x y'` (Willshaw, Buneman and Longuet-Higgins, 1969).

    An output fires if it is linked to every 1 of the cue. A cue that has only lost ones therefore gives
    every 1 of its target, and perhaps more. It holds most with about log2(n) ones a pattern, when half of
    the weights are set.

    Parameters
    ----------
    n_features : int
    n_outputs : int or None
        The width of the targets. With None, each pattern is its own target.

    Examples
    --------
    >>> net = Willshaw(8)
    >>> net.add([{0, 1, 2}, {2, 5, 7}])
    >>> net.recall({5}).to_lists()
    [[2, 5, 7]]
    """

    def __init__(self, n_features: int, n_outputs: int | None = None) -> None:
        super().__init__(n_features, n_outputs)
        # Holding the links that are absent turns the AND of a recall into a product of bools, which is an OR.
        self._is_unlinked = zero_weights(self.n_features, self._layers[-1].n_units, np.bool)
        self._is_unlinked[:] = True

    @property
    def density(self) -> float:
        """The share of the weights that are set."""
        return 1 - np.count_nonzero(self._is_unlinked) / self._is_unlinked.size

    @property
    def n_storage_bits(self) -> int:
        is_symmetric = self.n_outputs is None
        return self.n_features * (self.n_features + 1) // 2 if is_symmetric else self._is_unlinked.size

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        self._is_unlinked[links(patterns, targets)] = False

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        is_vetoed = np.asarray(Patterns(cues).to_sparse() @ self._is_unlinked)
        return Run.in_one_pass((~is_vetoed).view(np.int8))


def links(patterns: PackedBits, targets: PackedBits) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the rows and columns of the ones in the OR of the outer products."""
    pairs: csr_array[np.bool] = (Patterns(patterns).to_sparse().T @ Patterns(targets).to_sparse()).tocsr()
    rows, columns = pairs.nonzero()
    return rows, columns
