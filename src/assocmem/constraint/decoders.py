"""The decoders that change one node at a time: two that vote, and a greedy one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from assocmem.constraint.system import ConstraintSystem
from assocmem.core.checks import check_count, check_probability
from assocmem.core.integers import Integers
from assocmem.core.threads import Job
from assocmem.kernels import decode_local
from assocmem.kernels.decode_graph import TOP_LEVEL, Queue
from assocmem.kernels.decode_local import greedy

# Every move of a trace is kept, and this bounds their memory.
_MAX_STEPS = 10_000_000
# A call of a kernel must be short enough for Ctrl-C. A small first call shows how many rows fit one.
_EDGES_IN_FIRST_CALL, _MOVES_PER_CALL = 10_000, 300_000
# The share of its constraints that must agree before `BitFlip` moves a node: 4 of 5. All 5 fail on some pairs
# of errors, and 3 of 5 diverge from about ten errors.
_DEFAULT_THRESHOLD = 0.75


@dataclass
class Batch:
    """Cues that one thread decodes. `kernels/decode_graph.py` describes the arrays.

    For a trace, `moves` is a list that receives arrays whose rows are (step, node, change).
    """

    cues: Integers
    values: Integers
    residuals: Integers
    rows: Integers
    moves: list[Integers] | None = None


class Decoder(ABC):
    """The base of the ways to search for the pattern behind a cue.

    Examples
    --------
    >>> import numpy as np, assocmem as am
    >>> memory = am.ConstraintMemory(am.constraint.expander(60, 30, degree=3))
    >>> memory.recall(3 * np.eye(1, 60, dtype=int), decoder=am.constraint.Greedy())
    <Decoded: 1 repaired>
    """

    @abstractmethod
    def _decode(self, system: ConstraintSystem, batch: Batch) -> Job:
        """Work on the batch in place, and yield wherever Ctrl-C may stop it."""


@dataclass(frozen=True, kw_only=True)
class WinnerTakeAll(Decoder):
    """Move the node with the largest share of votes by one, again and again.

    Each constraint broadcasts sign(b - H x), and a node's vote is the sum of what it hears, each times
    the sign of its coefficient (Salavati, Kumar and Shokrollahi). Values stay within the bounds.

    Parameters
    ----------
    max_steps : int, optional
        The most moves for one cue. An error of size a takes a moves. The default is 10,000 + 10 n_nodes.

    Examples
    --------
    >>> import numpy as np, assocmem as am
    >>> memory = am.ConstraintMemory(am.constraint.expander(60, 30, degree=3))
    >>> memory.recall(3 * np.eye(1, 60, dtype=int), decoder=am.constraint.WinnerTakeAll())
    <Decoded: 1 repaired>
    """

    max_steps: int | None = None

    def __post_init__(self) -> None:
        if self.max_steps is not None:
            check_count("max_steps", self.max_steps, least=1, most=_MAX_STEPS)

    def _decode(self, system: ConstraintSystem, batch: Batch) -> Job:
        degrees = np.maximum(system.degrees, 1)
        is_regular = degrees.min() == system.max_degree
        top = min(system.max_degree, TOP_LEVEL) if is_regular else TOP_LEVEL
        scales = -(-(top << decode_local.SCALE_BITS) // degrees)
        max_steps = int(self.max_steps or 10_000 + 10 * system.n_nodes)
        queue, votes = _queue(system, top), np.empty_like(scales)
        return _run(decode_local.winner_take_all, system, batch, queue, scales, votes, max_steps)


@dataclass(frozen=True, kw_only=True)
class BitFlip(Decoder):
    """Move by one, all at once, every node that enough of its constraints push the same way.

    The votes are those of `WinnerTakeAll`. The published rule counts violated constraints whatever
    their sign, and asks for 85% of them; that fails on some pairs of errors, so the default differs.

    Parameters
    ----------
    threshold : float, optional
        The least vote that moves a node, as a share of its degree d. If two nodes share at most L
        constraints, any two errors are corrected when the votes needed, t, obey 2 L < t <= d - L.
        The default is the t in that range nearest to 3/4 of d, or 3/4 of d if there is none.
    max_steps : int
        The most rounds for one cue. An error of size a takes a rounds.

    Examples
    --------
    >>> import numpy as np, assocmem as am
    >>> memory = am.ConstraintMemory(am.constraint.expander(60, 30, degree=3))
    >>> memory.recall(3 * np.eye(1, 60, dtype=int), decoder=am.constraint.BitFlip())
    <Decoded: 1 repaired>
    """

    threshold: float | None = None
    max_steps: int = 1000

    def __post_init__(self) -> None:
        if self.threshold is not None:
            check_probability("threshold", self.threshold)
        check_count("max_steps", self.max_steps, least=1, most=_MAX_STEPS)

    def _decode(self, system: ConstraintSystem, batch: Batch) -> Job:
        scratch = np.empty((4, system.n_nodes), np.int64)
        return _run(
            decode_local.bit_flip,
            system,
            batch,
            self._votes_needed(system),
            scratch,
            int(self.max_steps),
        )

    def _votes_needed(self, system: ConstraintSystem) -> Integers:
        degrees, overlap = system.degrees, system.overlap
        share = _DEFAULT_THRESHOLD if self.threshold is None else self.threshold
        # The small term keeps rounding error from raising a whole product, such as 0.28 * 25, by one.
        needed = np.maximum(np.ceil(share * degrees - 1e-9), 1).astype(np.int64)
        if self.threshold is not None:
            return needed
        return np.where(3 * overlap < degrees, np.clip(needed, 2 * overlap + 1, degrees - overlap), needed)


@dataclass(frozen=True)
class Greedy(Decoder):
    """Make the one change, of any size, that most lowers the number of violated constraints; repeat.

    It reads residuals and not only their signs, so its time does not depend on the size of the errors.

    Examples
    --------
    >>> import numpy as np, assocmem as am
    >>> memory = am.ConstraintMemory(am.constraint.expander(60, 30, degree=3))
    >>> memory.recall(3 * np.eye(1, 60, dtype=int), decoder=am.constraint.Greedy())
    <Decoded: 1 repaired>
    """

    def _decode(self, system: ConstraintSystem, batch: Batch) -> Job:
        queue = _queue(system, min(system.max_degree, TOP_LEVEL))
        return _run(greedy, system, batch, queue, np.empty(system.n_nodes, np.int64))


def _queue(system: ConstraintSystem, top: int) -> Queue:
    stacks = np.empty((top + 1, system.n_nodes), np.uint32)
    return Queue(stacks, np.empty(top + 1, np.int64), np.empty(system.n_nodes, np.int64))


def _run(decode: Callable[..., int], system: ConstraintSystem, batch: Batch, *settings: object) -> Job:
    moves = np.empty((0, 3), np.int64)
    if batch.moves is not None:
        # A first run on copies tells how much room the moves need.
        copies = batch.values.copy(), batch.residuals.copy()
        moves = np.empty((decode(system.graph, batch.rows, *copies, moves, *settings), 3), np.int64)
        batch.moves.append(moves)
    rows, size = batch.rows, 1 + _EDGES_IN_FIRST_CALL // system.H.nnz
    while len(rows):
        n_moves = decode(system.graph, rows[:size], batch.values, batch.residuals, moves, *settings)
        rows, size = rows[size:], 1 + size * _MOVES_PER_CALL // (n_moves + 1)
        yield
