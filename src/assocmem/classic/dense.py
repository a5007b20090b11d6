"""The dense, or modern, Hopfield network."""

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.dynamics import Run, Signs, iterate, signs_of
from assocmem.classic.listed import ListMemory
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.inputs.convert import PatternsLike, as_patterns

# The widest overlap to this power is still a float.
_MAX_DEGREE = 40
# A change of energy under this share of its terms is rounding.
_TOLERANCE = 1e-13


class DenseHopfield(ListMemory):
    """Keeps the patterns x, and descends the energy `-sum F(x . s)` of a state s of +1 and -1.

    In a step every unit takes, at once, the sign that would give the lower energy if it alone changed.

    Parameters
    ----------
    n_features : int
    degree : int or None
        `F(z) = z ** degree` (Krotov and Hopfield, 2016), where 2 gives Hopfield's own network. None gives
        `F = exp` (Demircigil and others, 2017).

    Examples
    --------
    >>> net = DenseHopfield(8)
    >>> net.add(["11110000", "11001100", "10101010"])
    >>> net.recall("10101011").ids
    array([2], dtype=object)
    """

    _setting_names = ("n_features", "degree")

    def __init__(self, n_features: int, *, degree: int | None = None) -> None:
        super().__init__(n_features)
        self.degree = None if degree is None else check_count("degree", degree, least=2, most=_MAX_DEGREE)

    def energy(self, states: PatternsLike) -> NDArray[np.float64]:
        """Return the energy of each 0/1 state. For `F = exp` it is `-ln sum F`, which does not overflow."""
        layer = self._layers[0]
        overlaps = signs_of(layer.bits_of(as_patterns(states), "states")) @ self._rows.T
        energies: NDArray[np.float64] = -(
            np.logaddexp.reduce(overlaps, axis=1)
            if self.degree is None
            else np.sum(overlaps**self.degree, axis=1)
        )
        return energies

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        rows = self._rows

        def step(signs: Signs) -> Signs:
            # A flip lowers by 2 the overlaps of the patterns that agreed with the unit, and raises the rest.
            fall, rise = self._changes(signs @ rows.T)
            gains = np.sum(fall + rise, axis=1, keepdims=True) + signs * ((fall - rise) @ rows)
            rounding = _TOLERANCE * np.sum(abs(fall) + abs(rise), axis=1, keepdims=True)
            return np.where(gains > rounding, -signs, signs)

        return iterate(step, signs_of(cues), max_steps)

    def _changes(self, overlaps: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return how F changes when each overlap falls by 2 and rises by 2, up to a factor for each state."""
        if self.degree is None:
            # Terms under exp(-60) are lost in the sum anyway, and denormal ones would slow it.
            terms = np.exp(np.maximum(overlaps - overlaps.max(axis=1, keepdims=True), -60))
            return terms * np.expm1(-2), terms * np.expm1(2)
        powers = np.arange(-self.n_features - 2.0, self.n_features + 3) ** self.degree
        differences, places = powers[2:] - powers[:-2], overlaps.astype(np.intp) + self.n_features
        return -differences[places], differences[places + 2]
