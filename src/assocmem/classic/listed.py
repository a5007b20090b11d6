"""The base of the networks that give each pattern a unit, whose weights are the pattern itself."""

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.base import ClassicMemory, check_weight_size
from assocmem.classic.dynamics import signs_of
from assocmem.core.bits import PackedBits


class ListMemory(ClassicMemory):
    """A network that grows with each pattern."""

    _unpacked: NDArray[np.float64] | None = None

    @property
    def n_storage_bits(self) -> int:
        return len(self) * self.n_features

    @property
    def _n_cells_per_cue(self) -> int:
        # Past this many patterns, smaller chunks would only read all the weights more often.
        return max(self.n_features, min(len(self), 2**17))

    @property
    def _rows(self) -> NDArray[np.float64]:
        """The patterns as +1 and -1, unpacked when they are first needed."""
        if self._unpacked is None:
            self._unpacked = signs_of(self._layers[0].stored).astype(np.float64)
        return self._unpacked

    def _check(self, patterns: PackedBits) -> None:
        check_weight_size(len(self) + len(patterns), self.n_features, np.float64)

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        self._unpacked = None
