"""States of units, and the loop that updates them until they rest or repeat."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits
from assocmem.kernels.hopfield import CYCLE, FIXED, MOVING

__all__ = ["CYCLE", "FIXED", "MOVING", "TIED", "Run", "Signs", "follow", "iterate", "signs_of"]

# Endings are numbered as the members of `Outcome` are.
TIED = 3

# Rows of +1 for a unit that is on and -1 for one that is off. 0 is a unit that nothing has decided.
Signs = NDArray[np.int8]


class Run(NamedTuple):
    """For each cue: the last state, positive where a unit is on; how it ended; the steps that changed it."""

    states: NDArray[np.int8]
    endings: NDArray[np.int8]
    n_steps: NDArray[np.int64]

    @classmethod
    def in_one_step(cls, states: NDArray[np.int8]) -> "Run":
        return cls(states, np.full(len(states), FIXED, np.int8), np.ones(len(states), np.int64))

    def tied_where(self, is_undecided: NDArray[np.bool] | np.bool) -> "Run":
        """Return this run with the undecided among its fixed points marked as ties."""
        return self._replace(endings=np.where(is_undecided & (self.endings == FIXED), TIED, self.endings))


def signs_of(bits: PackedBits) -> Signs:
    return bits.to_array().view(np.int8) * np.int8(2) - np.int8(1)


def follow(fields: NDArray[Any], signs: Signs) -> Signs:
    """Return the sign of each field. A unit whose field is zero stays as it was."""
    return np.where(fields == 0, signs, np.sign(fields).astype(np.int8))


def iterate(step: Callable[[Signs], Signs], states: Signs, max_steps: int) -> Run:
    """Apply `step` to the rows that still move, until each is fixed or repeats an earlier state."""
    states = states.copy()
    endings, n_steps = np.full(len(states), MOVING, np.int8), np.zeros(len(states), np.int64)
    visited: set[tuple[int, bytes]] = set()
    for _ in range(max_steps):
        moving = np.flatnonzero(endings == MOVING)
        if not len(moving):
            break
        before = states[moving]
        visited.update(_visits(moving, before))
        states[moving] = after = step(before)
        has_changed = np.any(after != before, axis=1)
        is_repeat = [visit in visited for visit in _visits(moving, after)]
        endings[moving] = np.where(has_changed, np.where(is_repeat, CYCLE, MOVING), FIXED)
        n_steps[moving] += has_changed
    return Run(states, endings, n_steps)


def _visits(rows: NDArray[np.intp], states: Signs) -> list[tuple[int, bytes]]:
    packed = np.packbits(np.hstack([states > 0, states == 0]), axis=1)
    return list(zip(rows.tolist(), map(bytes, packed), strict=True))
