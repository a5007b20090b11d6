"""What a constraint memory returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from assocmem.core.dataframes import to_frame
from assocmem.core.integers import Integers
from assocmem.core.messages import Word
from assocmem.core.repair_status import RepairStatus, tally_statuses

if TYPE_CHECKING:
    import pandas
    import polars

# As many as fit one line of a printed trace.
_CHANGES_SHOWN = 6


class Reason(Word):
    """Why a row is `ambiguous` (the first two) or `failed` (the rest)."""

    TIE = "tie"
    """Two patterns are equally near, and none is nearer."""
    UNCONFIRMED = "unconfirmed"
    """A pattern was found, but another as near could not be ruled out."""
    NO_SOLUTION = "no solution"
    """It is proven that no pattern satisfies the constraints and the bounds."""
    TOO_FAR = "too far"
    """It is proven that no pattern lies within 12 changes, and the decoders found none beyond."""
    BUDGET = "budget"
    """The exhaustive search spent its budget, so there may be a small repair."""
    UNDETERMINED = "undetermined"
    """The search met nodes whose values the constraints do not fix, or sums too large to solve."""
    STUCK = "stuck"
    """The decoder that was asked for stopped short. Only the default one goes on to search."""
    NO_MESSAGE = "no message"
    """The pattern that a `SparseCode` found is that of no message."""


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
    reason : array of Reason or None, shape (n_cues,)
        Why a row is `ambiguous` or `failed`. It tells a spent `budget` from `no solution`.

    Examples
    --------
    >>> import assocmem as am
    >>> out = am.ConstraintMemory([[1, 1, -1]], bounds=(0, 9)).recall([[2, 3, 6], [2, 3, 50]])
    >>> out.status.tolist(), out.reason.tolist()
    (['ambiguous', 'repaired'], ['tie', None])
    >>> out.to_frame().shape
    (2, 3)
    """

    patterns: Integers
    status: NDArray[np.object_]
    n_changed: Integers
    reason: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.status)

    def __repr__(self) -> str:
        return f"<Decoded: {tally_statuses(self.status) or 'no cues'}>"

    def to_frame(self) -> pandas.DataFrame | polars.DataFrame:
        """Return a frame with the columns cue, status and n_changed.

        Returns
        -------
        pandas.DataFrame or, where only Polars is installed, polars.DataFrame
        """
        return to_frame(
            {"cue": np.arange(len(self)), "status": self.status.astype(str), "n_changed": self.n_changed}
        )


@dataclass(frozen=True, eq=False)
class DecodedMessages:
    """The messages behind a batch of noisy patterns, from `SparseCode.recall`.

    Attributes
    ----------
    messages : int64 array, shape (n_cues, n_symbols)
        A row is all -1 unless its status is `clean` or `repaired`.
    status : array of RepairStatus, shape (n_cues,)
        As in `Decoded`, but `failed` too where the pattern that was found is that of no message.
    reason : array of Reason or None, shape (n_cues,)
        As in `Decoded`.

    Examples
    --------
    >>> import assocmem as am
    >>> code = am.constraint.SparseCode(40, degree=3)
    >>> code.recall(code.encode([[1] * 20]))
    <DecodedMessages: 1 clean>
    """

    messages: Integers
    status: NDArray[np.object_]
    reason: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.status)

    def __repr__(self) -> str:
        return f"<DecodedMessages: {tally_statuses(self.status) or 'no cues'}>"


@dataclass(frozen=True, eq=False)
class Step:
    """One move of a decoder, or one round of moves.

    Attributes
    ----------
    decoder : str
    nodes, changes : int64 arrays of one length
        The nodes that moved, and what was added to each.
    n_violated : int
        The constraints that were violated afterwards.

    Examples
    --------
    >>> import assocmem as am
    >>> trace = am.ConstraintMemory([[1, -1, 0], [0, 1, -1], [1, 0, -1]]).trace([4, 9, 4])
    >>> print(trace.steps[0])
    Greedy: x[1] -5; 0 violated
    """

    decoder: str
    nodes: Integers
    changes: Integers
    n_violated: int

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

    Attributes
    ----------
    cue, pattern : int64 arrays, shape (n_nodes,)
    status : RepairStatus
    n_violated : int
        The constraints that the cue violates.
    steps : tuple of Step

    Examples
    --------
    >>> import assocmem as am
    >>> trace = am.ConstraintMemory([[1, -1, 0], [0, 1, -1], [1, 0, -1]]).trace([4, 9, 4])
    >>> trace.states.tolist()
    [[4, 9, 4], [4, 4, 4]]
    """

    cue: Integers
    pattern: Integers
    status: RepairStatus
    n_violated: int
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
