"""States of units, the loop that updates them until they rest or repeat, and what it answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits
from assocmem.core.dataframes import to_frame
from assocmem.core.messages import Word, tallied
from assocmem.core.names import Feature, IdArray
from assocmem.kernels.hopfield import CYCLE, FIXED, MOVING

__all__ = ["CYCLE", "FIXED", "MOVING", "SILENT", "TIED", "Run", "Signs", "follow", "iterate", "signs_of"]

if TYPE_CHECKING:
    import pandas
    import polars

# Two more endings than the kernel has: a choice that the network cannot make, and no answer at all.
TIED, SILENT = MOVING + 1, MOVING + 2

# Rows of +1 for a unit that is on and -1 for one that is off. 0 is a unit that nothing has decided.
Signs = NDArray[np.int8]


class Run(NamedTuple):
    """For each cue: the last state, positive where a unit is on; how it ended; the steps that changed it."""

    states: NDArray[np.int8]
    endings: NDArray[np.int8]
    n_steps: NDArray[np.int64]

    @classmethod
    def in_one_pass(cls, states: NDArray[np.int8], n_steps: int = 1) -> Run:
        return cls(states, np.full(len(states), FIXED, np.int8), np.full(len(states), n_steps, np.int64))

    def tied_where(self, is_undecided: NDArray[np.bool] | np.bool) -> Run:
        """Return this run with the undecided among its fixed points marked as ties."""
        return self._replace(endings=np.where(is_undecided & (self.endings == FIXED), TIED, self.endings))


def signs_of(bits: PackedBits) -> Signs:
    return bits.to_array().view(np.int8) * np.int8(2) - np.int8(1)


def exact_float(largest: int) -> type[np.float32] | type[np.float64]:
    """Return the faster float type in which sums up to `largest` are exact, so that a zero is a true tie."""
    return np.float32 if largest <= 2**24 else np.float64


def follow(fields: NDArray[Any], signs: Signs) -> Signs:
    """Return the sign of each field. A unit whose field is zero stays as it was."""
    return np.where(fields == 0, signs, np.sign(fields).astype(np.int8))


def iterate(step: Callable[[Signs], Signs], states: Signs, max_steps: int, *, can_cycle: bool = True) -> Run:
    """Apply `step` to the rows that still move, until each is fixed or repeats an earlier state."""
    states = states.copy()
    endings, n_steps = np.full(len(states), MOVING, np.int8), np.zeros(len(states), np.int64)
    visited: set[tuple[int, bytes]] = set()
    for _ in range(max_steps):
        moving = np.flatnonzero(endings == MOVING)
        if not len(moving):
            break
        before = states[moving]
        states[moving] = after = step(before)
        has_changed = np.any(after != before, axis=1)
        if can_cycle:
            visited.update(_visits(moving, before))
            endings[moving] = [CYCLE if visit in visited else MOVING for visit in _visits(moving, after)]
        endings[moving[~has_changed]] = FIXED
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
    """Nothing is stored, or the cue silences every unit."""


_OUTCOME_BY_ENDING = {
    FIXED: Outcome.FOUND,
    CYCLE: Outcome.CYCLE,
    MOVING: Outcome.UNSETTLED,
    TIED: Outcome.TIED,
    SILENT: Outcome.NONE,
}
OUTCOMES = np.array([_OUTCOME_BY_ENDING[ending] for ending in range(len(_OUTCOME_BY_ENDING))], object)


@dataclass(frozen=True, eq=False, repr=False)
class Settled:
    """The last state of a network for each cue, in the order of the cues.

    Attributes
    ----------
    patterns : ndarray of int8, shape (n_cues, n_features)
        0 or 1, or the levels of a multistate network. Only with the status `found` is a row a stored
        pattern that the network rests on.
    status : ndarray of Outcome
    ids : ndarray of object
        The id of the first stored pattern that equals the answer; None unless the status is `found`.
    n_steps : ndarray of int64
        The steps that changed the state.
    cue_ids, features
        The names of the rows and of the columns of `patterns`.

    Examples
    --------
    >>> import assocmem as am
    >>> net = am.classic.Willshaw(8)
    >>> net.add({"flu": {"fever", "cough"}, "measles": {"fever", "rash"}})
    >>> out = net.recall([{"rash"}])
    >>> out.ids[0], out.to_lists(), out.to_frame().shape
    ('measles', [['fever', 'rash']], (1, 4))
    """

    patterns: NDArray[np.int8]
    status: NDArray[np.object_]
    ids: IdArray
    n_steps: NDArray[np.int64]
    cue_ids: IdArray
    features: Sequence[Feature]

    def to_lists(self) -> list[list[Feature]]:
        """Return the names of the features that are on in each answer.

        Returns
        -------
        list of lists
            One for each cue.
        """
        return [[self.features[column] for column in np.flatnonzero(row).tolist()] for row in self.patterns]

    def to_frame(self) -> pandas.DataFrame | polars.DataFrame:
        """Return the columns cue, id, status and steps as a pandas frame, or else a Polars one.

        Returns
        -------
        pandas.DataFrame or polars.DataFrame
        """
        status = [str(status) for status in self.status]
        return to_frame({"cue": self.cue_ids, "id": self.ids, "status": status, "steps": self.n_steps})

    def __len__(self) -> int:
        return len(self.patterns)

    def __repr__(self) -> str:
        return f"<Settled: {tallied(Counter(self.status).most_common()) or 'no cues'}>"
