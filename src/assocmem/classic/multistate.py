"""The complex-valued Hopfield network, whose units take more than two levels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.classic.base import MAX_STEPS, ClassicMemory, check_weight_size
from assocmem.classic.dynamics import Run, Settled, iterate
from assocmem.core.bits import frozen
from assocmem.core.checks import check_count
from assocmem.core.integers import as_rows, refuse_where
from assocmem.core.names import Id, as_ids

Complex = NDArray[np.complex128]
Levels = NDArray[np.int8]

# Answers are int8.
_MAX_LEVELS = 127
# The solver keeps about this many arrays of the size of W.
_SOLVER_ARRAYS = 30
# A load well within the limit takes tens of iterations, and one near it hundreds.
_MAX_ITERATIONS = 5000
# With squared shortfalls that sum to less than this, no energy gap is short of 1 by more than 1/2.
_SMALL_SHORTFALL = 0.25
# A unit moves only for a gain in energy above this, which is far above rounding and far below a gap of 1.
_LEAST_GAIN = 1e-9


class OverloadError(ValueError):
    """No weights were found that hold all the patterns."""


class MultistateHopfield(ClassicMemory):
    """Units that take K levels, as the K-th roots of unity (Muezzinoglu, Guzelis and Zurada, 2003).

    The energy of a state x is `-x* W x / 2`, for a Hermitian W. In a step each unit in turn takes the level
    that is nearest in phase to its field `W x`, which never raises the energy. W solves linear inequalities
    that make every stored pattern a strict local minimum.

    The form of those inequalities is ours: W has a zero diagonal, and moving one unit of a stored pattern
    by one level raises the energy by at least 1. So is their solver, which lowers the sum of the squared
    shortfalls from W = 0.

    Parameters
    ----------
    n_features : int
    levels : int
        K. Patterns take the values 0 to K - 1, which lie on a circle: 0 is next to K - 1.

    Examples
    --------
    >>> import numpy as np
    >>> patterns = np.random.default_rng(0).integers(5, size=(4, 20))
    >>> net = MultistateHopfield(20, levels=5)
    >>> net.add(patterns)
    >>> cues = (patterns + (np.arange(20) < 2)) % 5
    >>> net.recall(cues)
    <Settled: 4 found>
    >>> bool((net.energy(patterns) < net.energy(cues)).all())
    True
    """

    _setting_names = ("n_features", "levels")

    def __init__(self, n_features: int, *, levels: int) -> None:
        super().__init__(check_count("n_features", n_features, least=2))
        self.levels = check_count("levels", levels, least=2, most=_MAX_LEVELS)
        check_weight_size(self.n_features, self.n_features, np.complex128, n_copies=_SOLVER_ARRAYS)
        self._roots = np.exp(2j * np.pi * np.arange(self.levels) / self.levels)
        self._patterns: Levels = np.zeros((0, self.n_features), np.int8)
        self._weights: Complex = np.zeros((self.n_features, self.n_features), np.complex128)

    @property
    def weights(self) -> NDArray[np.complex128]:
        """W, of shape (n_features, n_features). Read-only."""
        return frozen(self._weights.view())

    @property
    def n_storage_bits(self) -> int:
        # Two levels need no imaginary part.
        return self.n_features * (self.n_features - 1) // 2 * (64 if self.levels == 2 else 128)

    def add(self, patterns: ArrayLike, *, ids: Iterable[Id] | None = None) -> None:
        """Store patterns, and solve for the weights anew. It is quickest to add all at once.

        Parameters
        ----------
        patterns : integer array, shape (n_patterns, n_features) or (n_features,)
            Values from 0 to `levels` - 1.
        ids : iterable of int or str, optional
            The default is the next numbers.

        Raises
        ------
        ValueError
            If no weights are found that hold all the patterns. The memory then stays as it was.
        """
        stored, all_ids = self._with_added(patterns, ids)
        if len(stored) > len(self):
            self._weights = _solve_weights(self._roots[stored], self.levels)
            self._patterns, self._ids = stored, all_ids

    def recall(self, cues: ArrayLike, *, max_steps: int = MAX_STEPS, n_threads: int | None = None) -> Settled:
        """Run the network from each cue, until it rests.

        Parameters
        ----------
        cues : integer array, shape (n_cues, n_features) or (n_features,)
            Values from 0 to `levels` - 1.
        max_steps : int
        n_threads : int or None
            The default is every core. The result does not depend on it.

        Returns
        -------
        Settled
            The last states as `patterns`, in levels, with a `status` and an id for each.
        """
        states = self._as_levels("cues", cues)

        def settle(rows: slice, limit: int) -> Run:
            return iterate(self._step, states[rows], limit, can_cycle=False)

        run = self._run_in_chunks(settle, (len(states), self.n_features), max_steps, n_threads)
        first_rows = {bytes(self._patterns[row]): row for row in reversed(range(len(self)))}
        rows = np.array([first_rows.get(bytes(state), -1) for state in run.states], np.int64)
        return self._settled(run, rows, as_ids(list(range(len(states)))), range(self.n_features))

    def energy(self, states: ArrayLike) -> NDArray[np.float64]:
        """Return `-x* W x / 2` for each state.

        Parameters
        ----------
        states : integer array, shape (n_states, n_features) or (n_features,)

        Returns
        -------
        ndarray of float, shape (n_states,)
        """
        phases = self._roots[self._as_levels("states", states)]
        energies: NDArray[np.float64] = -np.sum(phases.conj() * (phases @ self._weights.T), axis=1).real / 2
        return energies

    def _as_levels(self, name: str, data: ArrayLike) -> Levels:
        rows = as_rows(name, data, self.n_features, "features")
        refuse_where(name, rows, (rows < 0) | (rows >= self.levels), f"levels from 0 to {self.levels - 1}")
        return rows.astype(np.int8)

    def _with_added(self, patterns: ArrayLike, ids: Iterable[Id] | None) -> tuple[Levels, NDArray[Any]]:
        rows, new_ids = self._as_levels("patterns", patterns), None if ids is None else as_ids(ids)
        if new_ids is not None and len(new_ids) != len(rows):
            raise ValueError(f"got {len(new_ids):,} ids for {len(rows):,} patterns")
        return np.concatenate([self._patterns, rows]), self._ids_with(new_ids, len(rows))

    def _step(self, before: Levels) -> Levels:
        states, phases = before.copy(), self._roots[before]
        for unit, weights in enumerate(self._weights):
            fields = phases @ weights
            nearest = np.rint(np.angle(fields) * self.levels / (2 * np.pi)).astype(np.intp) % self.levels
            moves = ((self._roots[nearest] - phases[:, unit]).conj() * fields).real > _LEAST_GAIN
            states[moves, unit], phases[moves, unit] = nearest[moves], self._roots[nearest[moves]]
        return states

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        # The weights are saved too, since a solver on another machine could end on others.
        arrays: dict[str, NDArray[Any]] = {
            "patterns": self._patterns,
            "weights": self._weights.view(np.float64),
        }
        return {"arguments": self.settings, "ids": self._ids.tolist()}, arrays

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        with cls._reading_state():
            memory = cls(**settings["arguments"])
            memory._patterns, memory._ids = memory._with_added(arrays["patterns"], settings["ids"])
            memory._weights = (
                np.array(arrays["weights"], np.float64).view(np.complex128).reshape(memory._weights.shape)
            )
        return memory


def _solve_weights(phases: Complex, levels: int) -> Complex:
    """Return a Hermitian W under which every move of one unit by one level costs at least 1."""
    from scipy.optimize import OptimizeResult, minimize

    n_patterns, n_features = phases.shape
    # Moving unit i up or down changes the energy by Re(c conj(x_i) h_i), for these c and the field h.
    moves = (1 - np.exp(2j * np.pi / levels * np.array([-1, 1])))[:, np.newaxis, np.newaxis]

    def as_weights(values: NDArray[np.float64]) -> Complex:
        return values.view(np.complex128).reshape(n_features, n_features)

    def energy_gaps(weights: Complex) -> NDArray[np.float64]:
        return np.asarray((moves * (phases.conj() * (phases @ weights.T))).real)

    def loss_and_gradient(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        shortfalls = np.maximum(0, 1 - energy_gaps(as_weights(values)))
        gradient = -((shortfalls * moves.conj()).sum(axis=0) * phases).T @ phases.conj()
        # The solver only adds up gradients, so W stays Hermitian with a zero diagonal if they are.
        gradient = gradient + gradient.conj().T
        np.fill_diagonal(gradient, 0)
        return float(np.sum(shortfalls**2)), gradient.ravel().view(np.float64)

    def stop_when_solved(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun < _SMALL_SHORTFALL:
            raise StopIteration

    found = minimize(
        loss_and_gradient,
        np.zeros(2 * n_features**2),
        jac=True,
        method="L-BFGS-B",
        callback=stop_when_solved,
        options={"maxiter": _MAX_ITERATIONS},
    )
    weights = as_weights(found.x)
    least_gap = energy_gaps(weights).min()
    if least_gap <= _LEAST_GAIN:
        raise OverloadError(
            f"found no weights that make each of {n_patterns:,} patterns a strict local minimum of "
            f"{n_features:,} units of {levels} levels; they are too many, or two differ in only one unit"
        )
    return np.asarray(weights / least_gap)
