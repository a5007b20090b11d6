"""What a classic memory answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.dataframes import to_frame
from assocmem.core.messages import Word, tallied
from assocmem.core.names import Feature, IdArray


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
