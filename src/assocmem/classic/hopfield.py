"""Hopfield's network, with Hebbian or projection learning, and the dense, or modern, one."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.base import MAX_STEPS, zero_weights
from assocmem.classic.binary import BinaryMemory, ListMemory
from assocmem.classic.dynamics import Run, Signs, exact_float, iterate, signs_of
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.inputs.convert import PatternsLike, as_patterns
from assocmem.kernels.hopfield import descend

# Far above the rounding of a projection's fields, and far below the least Hebbian field.
_TOLERANCE = 1e-9
# A singular value under this share of the largest is rounding: a pattern that depends on the others.
_RANK_TOLERANCE = 1e-10

# The overlap of the widest network, to this power, still fits a float.
_MAX_DEGREE = 40
# A change of energy under this share of its terms is rounding.
_DENSE_TOLERANCE = 1e-13


class Hopfield(BinaryMemory):
    """Units of +1 or -1 with symmetric weights, each of which takes the sign of its field `W s`.

    A unit whose field is zero stays as it is. No unit has a weight to itself.

    Parameters
    ----------
    n_features : int
    learning : {"hebbian", "projection"}
        With the patterns as the rows of X, "hebbian" sets `W = X'X / n` and holds about 0.138 n random
        patterns (Hopfield, 1982). "projection" sets `W = pinv(X) X`, which makes every stored pattern a
        fixed point, correlated or not (Personnaz, Guyon and Dreyfus, 1985).
    update : {"asynchronous", "synchronous"}
        A step updates the units one after another, first to last, and never raises the energy; or all at
        once, which may end in a cycle of two states.

    Examples
    --------
    >>> net = Hopfield(8)
    >>> net.add(["11110000", "11001100"])
    >>> net.energy(net.trajectory("11110001"))
    array([-1.5, -3. ])
    """

    _setting_names = ("n_features", "learning", "update")

    def __init__(
        self,
        n_features: int,
        *,
        learning: Literal["hebbian", "projection"] = "hebbian",
        update: Literal["asynchronous", "synchronous"] = "asynchronous",
    ) -> None:
        super().__init__(n_features)
        if learning not in ("hebbian", "projection"):
            raise ValueError(f'learning must be "hebbian" or "projection", got {learning!r}')
        if update not in ("asynchronous", "synchronous"):
            raise ValueError(f'update must be "asynchronous" or "synchronous", got {update!r}')
        self.learning, self.update = learning, update
        # Hebbian weights are kept times n, as whole numbers.
        dtype = np.float32 if learning == "hebbian" else np.float64
        self._weights = zero_weights(self.n_features, self.n_features, dtype)
        # For projection: orthonormal rows that span the patterns.
        self._basis = np.zeros((0, self.n_features))

    @property
    def weights(self) -> NDArray[np.float64]:
        """A copy of W, of shape (n_features, n_features)."""
        return self._weights.astype(np.float64) / self._scale

    @property
    def n_storage_bits(self) -> int:
        # A sum of M terms of +1 or -1 takes M + 1 values.
        bits_per_weight = len(self).bit_length() if self.learning == "hebbian" else 64
        return self.n_features * (self.n_features - 1) // 2 * bits_per_weight

    def energy(self, states: PatternsLike) -> NDArray[np.float64]:
        """Return `-s'Ws / 2` for each 0/1 state.

        Parameters
        ----------
        states : shape (n_states, n_features) or (n_features,)

        Returns
        -------
        ndarray of float, shape (n_states,)
        """
        signs = self._signs_of(states)
        energies: NDArray[np.float64] = np.sum(self._fields(signs) * signs, axis=1, dtype=np.float64)
        return energies / (-2 * self._scale)

    def trajectory(self, cue: PatternsLike, *, max_steps: int = MAX_STEPS) -> NDArray[np.int8]:
        """Return one cue, and the state after each step that changed it.

        Parameters
        ----------
        cue : shape (n_features,)
        max_steps : int

        Returns
        -------
        ndarray of int8, shape (n_steps + 1, n_features)
        """
        given = as_patterns(cue)
        if len(given) != 1:
            raise ValueError(f"a trajectory starts from one cue, got {len(given):,}")
        states = [self._layers[0].bits_of(given, "cues").to_array().view(np.int8)]
        for _ in range(self.recall(given, max_steps=max_steps).n_steps[0]):
            states.append(self.recall(states[-1], max_steps=1).patterns)
        return np.concatenate(states)

    @property
    def _scale(self) -> int:
        return self.n_features if self.learning == "hebbian" else 1

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        if self.learning == "projection":
            rows = np.vstack([self._basis, signs_of(patterns)])
            _, singular_values, directions = np.linalg.svd(rows, full_matrices=False)
            self._basis = directions[singular_values > singular_values[0] * _RANK_TOLERANCE]
            self._weights = self._basis.T @ self._basis
        else:
            self._weights = self._weights.astype(exact_float(len(self) * self.n_features), copy=False)
            rows = signs_of(patterns).astype(self._weights.dtype)
            self._weights += rows.T @ rows
        np.fill_diagonal(self._weights, 0)

    def _fields(self, signs: NDArray[np.int8]) -> NDArray[Any]:
        states = signs.astype(self._weights.dtype)
        if self.learning == "projection" or 2 * len(self) >= self.n_features:
            return np.asarray(states @ self._weights)
        # Going through the patterns takes 2 M n products a state, where W takes n².
        rows = signs_of(self._layers[0].stored).astype(states.dtype)
        return np.asarray((states @ rows.T) @ rows - len(self) * states)

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        run = Run.in_one_pass(signs_of(cues))
        half_fields = self._fields(run.states) / 2
        is_synchronous = self.update == "synchronous"
        descend(self._weights, _TOLERANCE, is_synchronous, max_steps, half_fields, *run)
        return run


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
        """Return the energy of each 0/1 state. For `F = exp` it is `-ln sum F`, which does not overflow.

        Parameters
        ----------
        states : shape (n_states, n_features) or (n_features,)

        Returns
        -------
        ndarray of float, shape (n_states,)

        Examples
        --------
        >>> net = DenseHopfield(4, degree=3)
        >>> net.add("1100")
        >>> net.energy(["1100", "1000"])
        array([-64.,  -8.])
        """
        overlaps = self._signs_of(states) @ self._rows.T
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
            rounding = _DENSE_TOLERANCE * np.sum(abs(fall) + abs(rise), axis=1, keepdims=True)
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
