"""Probabilities as natural logarithms, the search for a crossing, and how large a case is computed exactly.

These few functions stand in for SciPy's, whose import alone takes longer than most answers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.bits import frozen

# Every sum tabulates a binomial over all features, so even the simplest case costs this much work.
MAX_FEATURES = 1_000_000

# The cases left out of a sum may change it by this share at most, so figures have nine digits.
RELATIVE_TOLERANCE = 1e-9

# Work is counted in cells: one pair (extra, missing) of a pattern, scored and sorted. The limit keeps
# the wait for one figure to seconds.
MAX_WORK = 150_000_000

# What NumPy's overhead for one small array operation is worth, in cells.
CALL_WORK = 30

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Focus(NamedTuple):
    """The numbers of patterns at which the error is wanted, and the absolute error that will do."""

    fewest: int
    most: int
    tolerance: float


@dataclass(frozen=True)
class Effort:
    """Cases with a chance below `floor` may be skipped, and more work than `limit` is refused.

    `goal` says which part of the error curve is wanted: a focus, or the place where it crosses an error.
    """

    floor: float
    limit: float
    goal: Focus | float | None = None


class TooLargeError(ValueError):
    """The exact figure would take too long, so only simulation can give it."""

    def __init__(self, reason: str = "this case is too large to compute exactly") -> None:
        super().__init__(reason)

    def __str__(self) -> str:
        return f"{self.args[0]}; estimate it with am.simulate, or `assocmem simulate`"


def check_work(work: float, limit: float = MAX_WORK) -> None:
    """Refuse a job before it starts."""
    if work > limit:
        raise TooLargeError


def log(values: ArrayLike) -> Floats:
    """Return ln(values), with -inf for 0."""
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(values, dtype=np.float64))


def log_sum(logs: Floats) -> float:
    """Return ln(sum(exp(logs))), with -inf for an empty sum."""
    top = float(logs.max(initial=-np.inf))
    return top if math.isinf(top) else top + math.log(np.exp(logs - top).sum())


def log_running_sum(logs: Floats, start: float = -math.inf) -> Floats:
    """Return the array whose entry i is ln(exp(start) + sum(exp(logs[:i]))), for i from 0 to len(logs)."""
    return np.logaddexp.accumulate(np.concatenate([[start], logs]))


def log_choose(n: int, k: Integers) -> Floats:
    """Return ln C(n, k), with -inf where k is outside 0..n."""
    factorials = log_gammas(n + 1, start=1)
    inside = np.clip(k, 0, n)
    return np.where(inside == k, factorials[n] - factorials[inside] - factorials[n - inside], -np.inf)


def log_binomial(n: int, rate: float) -> Floats:
    """Return the log probabilities of 0..n successes in n trials."""
    k = np.arange(n + 1)
    if rate <= 0 or rate >= 1:
        return log(k == (n if rate >= 1 else 0))
    factorials = log_gammas(n + 1, start=1)[: n + 1]
    logs: Floats = factorials[n] - factorials - factorials[::-1]
    logs += k * math.log(rate) + (n - k) * math.log1p(-rate)
    return logs


def log_gammas(length: int, *, start: float) -> Floats:
    """Return a table of at least `length` entries, whose entry i is ln Gamma(start + i)."""
    return _log_gamma_table(1 << length.bit_length(), start)


@lru_cache(maxsize=32)
def _log_gamma_table(length: int, start: float) -> Floats:
    return frozen(np.fromiter(map(math.lgamma, (np.arange(length) + start).tolist()), dtype=np.float64))


def spread_ranges(starts: Integers, stops: Integers) -> tuple[Integers, Integers]:
    """Return every pair (i, j) with starts[i] <= j < stops[i], as two arrays."""
    lengths = stops - starts
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) + np.repeat(stops - np.cumsum(lengths), lengths)


def last_within(error_at: Callable[[int], float], max_error: float, good: int, bad: int) -> int:
    """Return the last integer, going from `good` to `bad`, whose error is at most `max_error`.

    The error must be within the limit at `good` and above it at `bad`. This is false position on the log of
    the error, with bisection whenever that stalls. SciPy's solvers take no integers, and load slowly.
    """

    def excess(error: float) -> float:
        return math.log(max(error / max_error, 1e-9))

    under, over = excess(error_at(good)), excess(error_at(bad))
    gaps = [math.inf, math.inf]
    was_within = None
    while (gap := abs(bad - good)) > 1:
        is_stalled = gap > gaps[-2] / 2 or under == over
        step = gap // 2 if is_stalled else min(max(round(gap * under / (under - over)), 1), gap - 1)
        gaps.append(gap)
        trial = good + step if bad > good else good - step
        error = error_at(trial)
        is_within = error <= max_error
        # The Illinois method: halve the value at an end that has stayed put twice, so that it moves too.
        damping = 0.5 if is_within == was_within else 1
        if is_within:
            good, under, over = trial, excess(error), over * damping
        else:
            bad, under, over = trial, under * damping, excess(error)
        was_within = is_within
    return good
