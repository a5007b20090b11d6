"""Probabilities as natural logarithms, which hold 2^-10000 as easily as 1/2.

These few functions stand in for SciPy's, whose import alone takes longer than most answers.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.bits import frozen

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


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
