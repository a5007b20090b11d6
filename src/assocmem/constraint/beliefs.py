"""The decoder that uses belief propagation, for errors of any size.

The errors are found modulo 31, where a message is 31 numbers whatever their range. What they leave of
the residual is then a multiple of 31, so the next digit is found in the same way, and so on.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from assocmem.constraint.decoders import Batch, Decoder
from assocmem.constraint.system import ConstraintSystem
from assocmem.core.checks import check_count
from assocmem.core.integers import Integers
from assocmem.core.threads import Job
from assocmem.kernels.decode_beliefs import MODULUS, Floats, decide, update_checks
from assocmem.kernels.simd_float import LANES

# The error that each entry of a distribution stands for.
_DIGITS = np.arange(LANES) * np.array([[1], [-1]])
# Keeps a call of the kernel short enough for Ctrl-C.
_EDGES_PER_CALL = 100_000
# A cue is given up after this many rounds without a new low in violated constraints. Near the limit of the
# decoder, a cue can stall for several rounds and still be repaired.
_PATIENCE = 20
# The chance that a higher digit of an error is not zero: for a node unchanged so far, and for a changed one.
_HIGHER_DIGIT_RATES = (0.01, 0.9)
# Keeps an error that has not been seen yet possible.
_LEAST_PRIOR = 1e-4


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

    Examples
    --------
    >>> import numpy as np, assocmem as am
    >>> memory = am.ConstraintMemory(am.constraint.expander(60, 30, degree=3))
    >>> memory.recall(3 * np.eye(1, 60, dtype=int), decoder=am.constraint.BeliefPropagation(max_error=5))
    <Decoded: 1 repaired>
    """

    max_error: int | None = None
    max_steps: int = 60

    def __post_init__(self) -> None:
        if self.max_error is not None:
            check_count("max_error", self.max_error, least=1, most=2**62)
        check_count("max_steps", self.max_steps, least=1, most=10_000)

    def _decode(self, system: ConstraintSystem, batch: Batch) -> Job:
        messages = _Messages(system, self.max_steps)
        for row in batch.rows:
            cue = batch.cues[row]
            least, most = system.graph.lower - cue, system.graph.upper - cue
            if self.max_error is not None:
                least, most = np.maximum(least, -self.max_error), np.minimum(most, self.max_error)
            history: list[Integers] | None = None if batch.moves is None else [batch.values[row] - cue]
            changes = yield from messages.solve(system.b - system.H @ cue, least, most, history)
            if changes is not None:
                batch.values[row], batch.residuals[row] = cue + changes, 0
            if batch.moves is not None and history is not None:
                steps = np.diff(history, axis=0)
                batch.moves.append(np.column_stack([*steps.nonzero(), steps[steps != 0]]))


class _Messages:
    """The messages of one graph, used for one cue after another."""

    def __init__(self, system: ConstraintSystem, max_steps: int) -> None:
        self.H, self.graph, self.max_steps = system.H, system.graph, max_steps
        self.weights = self.graph.check_weights % MODULUS
        self.messages, self.beliefs = _pairs(self.H.nnz), _pairs(system.n_nodes)
        self.scratch = _pairs(2 * int(np.diff(self.H.indptr).max()))
        n_calls = 1 + self.H.nnz // _EDGES_PER_CALL
        self.cuts = np.linspace(0, system.n_checks, n_calls + 1).astype(int).tolist()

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
            prior = _higher_digit_priors()[(changes != 0).astype(np.intp)]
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
def _higher_digit_priors() -> Floats:
    """Return the priors of a higher digit: for a node that is unchanged so far, and for one that is not."""
    rates = np.array(_HIGHER_DIGIT_RATES)[:, None, None]
    return np.asarray(np.where(_DIGITS == 0, (1 - rates) / 2, rates / (MODULUS - 1)), np.float32)


def _pairs(count: int) -> Floats:
    """Return room for `count` distributions, laid out as `kernels/decode_beliefs.py` describes."""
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
