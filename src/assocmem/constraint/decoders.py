"""The decoders: two that vote, a greedy one, and belief propagation for errors of any size.

The errors are found modulo 31, where a message is 31 numbers whatever their range. What they leave of
the residual is then a multiple of 31, so the next digit is found in the same way, and so on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from assocmem.constraint.system import Integers, Structure
from assocmem.core.checks import check_count, check_probability
from assocmem.core.threads import Job
from assocmem.kernels import decode_local
from assocmem.kernels.decode_beliefs import MODULUS, Floats, decide, update_checks
from assocmem.kernels.decode_graph import TOP_LEVEL, Queue
from assocmem.kernels.decode_local import greedy
from assocmem.kernels.simd_float import LANES

_MAX_STEPS = 10_000_000
# The first rows show how many make a call short enough for Ctrl-C.
_EDGES_IN_FIRST_CALL, _MOVES_PER_CALL = 10_000, 300_000

# The error that each entry of a distribution stands for.
_DIGITS = np.arange(LANES) * np.array([[1], [-1]])
_EDGES_PER_CALL = 100_000
# Rounds without a new low in violated constraints after which a cue is given up.
_PATIENCE = 20
# The chance that a node is wrong although its earlier digits were zero.
_LATE_ERROR = 0.01
# Keeps an error that has not been seen yet possible.
_LEAST_PRIOR = 1e-4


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
    """A way to search for the pattern behind a cue."""

    @abstractmethod
    def _decode(self, structure: Structure, batch: Batch) -> Job:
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
    """

    max_steps: int | None = None

    def __post_init__(self) -> None:
        if self.max_steps is not None:
            check_count("max_steps", self.max_steps, least=1, most=_MAX_STEPS)

    def _decode(self, structure: Structure, batch: Batch) -> Job:
        degrees = np.maximum(structure.degrees, 1)
        is_regular = degrees.min() == structure.max_degree
        top = min(structure.max_degree, TOP_LEVEL) if is_regular else TOP_LEVEL
        scales = -(-(top << decode_local.SCALE_BITS) // degrees)
        max_steps = int(self.max_steps or 10_000 + 10 * structure.n_nodes)
        queue, votes = _queue(structure, top), np.empty_like(scales)
        return _run(decode_local.winner_take_all, structure, batch, queue, scales, votes, max_steps)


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
    """

    threshold: float | None = None
    max_steps: int = 1000

    def __post_init__(self) -> None:
        if self.threshold is not None:
            check_probability("threshold", self.threshold)
        check_count("max_steps", self.max_steps, least=1, most=_MAX_STEPS)

    def _decode(self, structure: Structure, batch: Batch) -> Job:
        scratch = np.empty((4, structure.n_nodes), np.int64)
        return _run(
            decode_local.bit_flip, structure, batch, self._needed(structure), scratch, int(self.max_steps)
        )

    def _needed(self, structure: Structure) -> Integers:
        degrees, overlap = structure.degrees, structure.overlap
        share = 0.75 if self.threshold is None else self.threshold
        # The small term keeps 0.6 of 5 at 3.
        needed = np.maximum(np.ceil(share * degrees - 1e-9), 1).astype(np.int64)
        if self.threshold is not None:
            return needed
        return np.where(3 * overlap < degrees, np.clip(needed, 2 * overlap + 1, degrees - overlap), needed)


@dataclass(frozen=True)
class Greedy(Decoder):
    """Make the one change, of any size, that most lowers the number of violated constraints; repeat.

    It reads residuals and not only their signs, so its time does not depend on the size of the errors.
    """

    def _decode(self, structure: Structure, batch: Batch) -> Job:
        queue = _queue(structure, min(structure.max_degree, TOP_LEVEL))
        return _run(greedy, structure, batch, queue, np.empty(structure.n_nodes, np.int64))


def _queue(structure: Structure, top: int) -> Queue:
    stacks = np.empty((top + 1, structure.n_nodes), np.uint32)
    return Queue(stacks, np.empty(top + 1, np.int64), np.empty(structure.n_nodes, np.int64))


def _run(decode: Callable[..., int], structure: Structure, batch: Batch, *settings: object) -> Job:
    moves = np.empty((0, 3), np.int64)
    if batch.moves is not None:
        # A rehearsal on copies tells how much room the moves need.
        copies = batch.values.copy(), batch.residuals.copy()
        moves = np.empty((decode(structure.graph, batch.rows, *copies, moves, *settings), 3), np.int64)
        batch.moves.append(moves)
    rows, size = batch.rows, 1 + _EDGES_IN_FIRST_CALL // structure.H.nnz
    while len(rows):
        n_moves = decode(structure.graph, rows[:size], batch.values, batch.residuals, moves, *settings)
        rows, size = rows[size:], 1 + size * _MOVES_PER_CALL // (n_moves + 1)
        yield


@dataclass(frozen=True, kw_only=True)
class BeliefPropagation(Decoder):
    """Pass whole distributions between nodes and constraints. The strongest decoder, and the slowest.

    It learns the rate and the sizes of the errors from each cue as it goes.

    Parameters
    ----------
    max_error : int, optional
        The largest error, where it is known. No node is then changed by more.
    max_steps : int
        The most rounds for each base-31 digit of the errors.
    """

    max_error: int | None = None
    max_steps: int = 60

    def __post_init__(self) -> None:
        if self.max_error is not None:
            check_count("max_error", self.max_error, least=1, most=2**62)
        check_count("max_steps", self.max_steps, least=1, most=10_000)

    def _decode(self, structure: Structure, batch: Batch) -> Job:
        network = _Network(structure, self.max_steps)
        for row in batch.rows:
            cue = batch.cues[row]
            least, most = structure.graph.lower - cue, structure.graph.upper - cue
            if self.max_error is not None:
                least, most = np.maximum(least, -self.max_error), np.minimum(most, self.max_error)
            history: list[Integers] | None = None if batch.moves is None else [batch.values[row] - cue]
            changes = yield from network.solve(structure.b - structure.H @ cue, least, most, history)
            if changes is not None:
                batch.values[row], batch.residuals[row] = cue + changes, 0
            if batch.moves is not None and history is not None:
                steps = np.diff(history, axis=0)
                batch.moves.append(np.column_stack([*steps.nonzero(), steps[steps != 0]]))


class _Network:
    """The messages of one graph, used for one cue after another."""

    def __init__(self, structure: Structure, max_steps: int) -> None:
        self.H, self.graph, self.max_steps = structure.H, structure.graph, max_steps
        self.weights = self.graph.check_weights % MODULUS
        self.messages, self.beliefs = _pairs(self.H.nnz), _pairs(structure.n_nodes)
        self.scratch = _pairs(2 * int(np.diff(self.H.indptr).max()))
        n_calls = 1 + self.H.nnz // _EDGES_PER_CALL
        self.cuts = np.linspace(0, structure.n_checks, n_calls + 1).astype(int).tolist()

    def solve(
        self, residual: Integers, least: Integers, most: Integers, history: list[Integers] | None
    ) -> Generator[None, None, Integers | None]:
        """Return changes between `least` and `most` that remove the residual, or None."""
        changes, place = np.zeros_like(least), 1
        prior = None
        while (least <= most).all() and (residual.any() or (least > 0).any() or (most < 0).any()):
            guesses: list[Integers] | None = None if history is None else []
            digits = yield from self._find_digits(residual, least, most, prior, guesses)
            if history is not None and guesses:
                history.extend(changes + place * guess for guess in guesses)
            if digits is None or place > 2**62:
                return None
            changes += place * digits
            residual, place = (residual - self.H @ digits) // MODULUS, place * MODULUS
            least, most = -((digits - least) // MODULUS), (most - digits) // MODULUS
            prior = _later_priors()[(changes != 0).astype(np.intp)]
        return changes if (least <= most).all() else None

    def _find_digits(
        self,
        residual: Integers,
        least: Integers,
        most: Integers,
        fixed_prior: Floats | None,
        guesses: list[Integers] | None,
    ) -> Generator[None, None, Integers | None]:
        """Return the errors modulo 31, or None. Without a fixed prior, each round's posterior is the next."""
        remainders = residual % MODULUS
        is_narrow = most - MODULUS < least
        lowest = np.where(is_narrow, least, 1 - LANES)
        spans = np.where(is_narrow, most, LANES - 1) - lowest
        allowed = (_offsets()[lowest % MODULUS] <= spans.astype(np.int8)[:, None, None]).astype(np.float32)
        n_lanes = min(LANES, 1 + int(max(-lowest.min(), (lowest + spans).max())))
        prior = allowed * (self._first_prior(remainders) if fixed_prior is None else fixed_prior)
        self.messages.fill(1)
        self.beliefs.fill(1)
        digits, mean = np.empty_like(least), _pairs(1)
        fewest, deadline = len(residual) + 1, _PATIENCE
        for step in range(self.max_steps):
            for first, last in zip(self.cuts, self.cuts[1:], strict=False):
                state = prior, self.beliefs, self.messages, self.scratch
                update_checks(self.graph, first, last, self.weights, remainders, _waves(), n_lanes, *state)
                yield
            n_failed = decide(self.graph, self.weights, remainders, prior, self.beliefs, digits, mean)
            if guesses is not None:
                guesses.append(lowest + (digits - lowest) % MODULUS)
            if n_failed == 0:
                return lowest + (digits - lowest) % MODULUS
            if n_failed < fewest:
                fewest, deadline = n_failed, step + _PATIENCE
            if step == deadline:
                break
            if fixed_prior is None:
                np.multiply(allowed, mean + _LEAST_PRIOR, out=prior)
        return None

    def _first_prior(self, remainders: Integers) -> Floats:
        """Guess the errors' rate from the satisfied constraints, and their sizes from the others.

        A residual is the sum of a few errors, so its histogram is squared to narrow it.
        """
        counts = np.bincount(remainders, minlength=MODULUS) / len(remainders)
        length = self.H.nnz / len(remainders)
        rate = float(np.clip(1 - max(counts[0] - 1 / MODULUS, 0.02) ** (1 / length), 0.01, 0.3))
        shape = (counts[_DIGITS] + counts[-_DIGITS] + 0.002) ** 2
        shape[:, 0] = 0
        prior = rate * shape / shape.sum()
        prior[:, 0] = (1 - rate) / 2
        return np.asarray(prior, np.float32)


@cache
def _later_priors() -> Floats:
    """Return the priors of a higher digit: for a node that is unchanged so far, and for one that is not."""
    rates = np.array([_LATE_ERROR, 0.9])[:, None, None]
    return np.asarray(np.where(_DIGITS == 0, (1 - rates) / 2, rates / (MODULUS - 1)), np.float32)


def _pairs(count: int) -> Floats:
    return np.empty((count, 2, LANES), np.float32)


@cache
def _offsets() -> NDArray[np.int8]:
    """Return how far each digit lies above each possible lowest one."""
    return np.asarray((_DIGITS - np.arange(MODULUS)[:, None, None]) % MODULUS, np.int8)


@cache
def _waves() -> Floats:
    """Return the cosines and sines of 2 pi coefficient x digit x frequency / 31, in that order of axes."""
    lanes = np.arange(LANES)
    angles = 2 * np.pi / MODULUS * np.arange(MODULUS)[:, None, None] * np.outer(lanes, lanes)
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).astype(np.float32)
