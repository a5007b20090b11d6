"""States of units, the loop that updates them until they rest or repeat, and what it answers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits
from assocmem.core.dataframes import to_frame
from assocmem.core.messages import Word, tallied
from assocmem.core.names import Feature, IdArray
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


class Outcome(Word):
    """Where a network ended."""

    FOUND = "found"
    """At rest on a stored pattern."""
    CYCLE = "cycle"
    """Back at an earlier state, so it would never rest."""
    UNSETTLED = "unsettled"
    """Still changing at the last step allowed."""
    TIED = "tied"
    """At rest, with a choice that it cannot make."""
    SPURIOUS = "spurious"
    """At rest on a state that was never stored."""
    NONE = "none"
    """Nothing is stored."""


@dataclass(frozen=True, eq=False, repr=False)
class Settled:
    """The last state of a network for each cue, in the order of the cues.

    Attributes
    ----------
    patterns : ndarray of int8, shape (n_cues, n_features)
        0 or 1. Only those with the status `found` are stored patterns that the network rests on.
    status : ndarray of Outcome
    ids : ndarray of object
        The id of the first stored pattern that equals the answer; None unless the status is `found`.
    n_steps : ndarray of int64
        The steps that changed the state.
    cue_ids, features
        The names of the rows and of the columns of `patterns`.
    """

    patterns: NDArray[np.int8]
    status: NDArray[np.object_]
    ids: IdArray
    n_steps: NDArray[np.int64]
    cue_ids: IdArray
    features: Sequence[Feature]

    def to_lists(self) -> list[list[Feature]]:
        """Return the names of the features that are on in each answer."""
        return [[self.features[column] for column in np.flatnonzero(row).tolist()] for row in self.patterns]

    def to_frame(self) -> Any:
        """Return the columns cue, id, status and steps as a pandas frame, or else a Polars one."""
        status = [str(status) for status in self.status]
        return to_frame({"cue": self.cue_ids, "id": self.ids, "status": status, "steps": self.n_steps})

    def __len__(self) -> int:
        return len(self.patterns)

    def __repr__(self) -> str:
        return f"<Settled: {tallied(Counter(self.status).most_common()) or 'no cues'}>"
