"""What a constraint memory returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.constraint.system import Integers
from assocmem.core.dataframes import to_frame
from assocmem.core.status import RepairStatus, tally_statuses

_CHANGES_SHOWN = 6


@dataclass(frozen=True, eq=False)
class Decoded:
    """The outcome of a batch of cues.

    Attributes
    ----------
    patterns : int64 array, shape (n_cues, n_nodes)
        The repaired rows. Every other row is its cue.
    status : array of RepairStatus, shape (n_cues,)
    n_changed : int64 array, shape (n_cues,)
        The number of nodes at which the pattern differs from the cue.
    """

    patterns: Integers
    status: NDArray[np.object_]
    n_changed: Integers

    def __len__(self) -> int:
        return len(self.status)

    def __repr__(self) -> str:
        return f"<Decoded: {tally_statuses(self.status) or 'no cues'}>"

    def to_frame(self) -> Any:
        """Return a frame with the columns cue, status and n_changed."""
        return to_frame(
            {"cue": np.arange(len(self)), "status": self.status.astype(str), "n_changed": self.n_changed}
        )


@dataclass(frozen=True, eq=False)
class Step:
    """One move of a decoder, or one round of moves: `changes` were added to `nodes`."""

    decoder: str
    nodes: Integers
    changes: Integers
    n_violated: int
    """The number of constraints that were violated afterwards."""

    def __str__(self) -> str:
        pairs = zip(self.nodes[:_CHANGES_SHOWN], self.changes, strict=False)
        moves = ", ".join(f"x[{node}] {change:+}" for node, change in pairs)
        rest = f" and {len(self.nodes) - _CHANGES_SHOWN:,} more" if len(self.nodes) > _CHANGES_SHOWN else ""
        return f"{self.decoder}: {moves}{rest}; {self.n_violated:,} violated"


@dataclass(frozen=True, eq=False)
class Trace:
    """The course of one recall. Adding every step's changes to `cue` gives `pattern`.

    Besides the decoders, a step may come from "bounds", which holds the cue within them; "search", which
    puts the smallest repair in place of a decoder's answer; and "undo", which goes back to the cue.
    """

    cue: Integers
    pattern: Integers
    status: RepairStatus
    n_violated: int
    """The number of constraints that the cue violates."""
    steps: tuple[Step, ...]

    @property
    def states(self) -> Integers:
        """The cue, and the values after each step: shape (len(steps) + 1, n_nodes)."""
        changes = np.zeros((len(self.steps) + 1, len(self.cue)), np.int64)
        for row, step in enumerate(self.steps, start=1):
            changes[row, step.nodes] = step.changes
        changes[0] = self.cue
        return changes.cumsum(axis=0)

    def __str__(self) -> str:
        return "\n".join([f"cue: {self.n_violated:,} violated", *map(str, self.steps), self.status])
