"""Solve for the features that a memory needs, or for the noise that it bears."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from assocmem.core.checks import check_probability
from assocmem.core.likelihood import Likelihood
from assocmem.core.rules import Rule
from assocmem.noise import Flip, Omit
from assocmem.theory.exact import Model, check_max_error, check_n_patterns
from assocmem.theory.numerics import MAX_FEATURES, MAX_WORK, Focus, last_within
from assocmem.theory.rates import mutual_information

# A rate is found to three decimals.
_RATE_STEPS = 1000
# A search takes about a dozen sums, so each may have only a part of the work that one figure may.
_WORK_PER_STEP = MAX_WORK / 4
# A search only compares errors with the limit, and five digits are enough for that.
_SEARCH_TOLERANCE = 1e-5


def least_features(
    rule: Rule,
    noise: Omit | Flip,
    *,
    n_patterns: int,
    max_error: float = 0.01,
    density: float | None = None,
    weight: int | None = None,
) -> int | None:
    """Return the fewest features that keep the error within `max_error`.

    Counts are whole, so the error does not fall quite steadily as the width grows. The answer is within the
    limit, and one feature fewer is not.

    Parameters
    ----------
    rule : Rule
    noise : Omit or Flip
        The same for all features, since groups would fix their number.
    n_patterns : int
        Of any size, such as 2**5000.
    max_error : float
        The share of recalls that may fail.
    density : float, optional
        The chance that a feature of a pattern is set. The default is 1/2.
    weight : int, optional
        In place of a density: the exact number of ones in every pattern.

    Returns
    -------
    int or None
        None if no width up to a million will do.

    Examples
    --------
    >>> import assocmem as am
    >>> least_features(am.Matcher(), am.noise.Flip(omission=0.5), n_patterns=10**6)
    99
    """
    if not isinstance(noise, Omit | Flip):
        raise TypeError(f"noise must be an Omit or a Flip, got {noise!r}")
    settings = [noise.count] if isinstance(noise, Omit) else [noise.omission, noise.commission]
    settings += [rule.omission, rule.commission] if isinstance(rule, Likelihood) else []
    if noise.group_sizes is not None or any(map(np.ndim, settings)):
        raise ValueError("rates or counts that are given per feature or per group fix the number of features")

    def model_at(n_features: int) -> Model:
        return Model(rule, noise, n_features, density, weight)

    error_at = _error_function(model_at, n_patterns, max_error)
    narrow = max(
        weight or 1, _too_few_features(noise, n_patterns, max_error, None if weight else density or 0.5)
    )
    if narrow > MAX_FEATURES:
        return None
    if error_at(narrow) <= max_error:
        return narrow
    rejected_at, widths = _error_function(model_at, 1, max_error), [narrow]
    has_filter = rule.cost.max_extra < np.inf or (rule.cost.max_missing < np.inf and weight is None)
    while widths[-1] < MAX_FEATURES:
        wide = min(MAX_FEATURES, widths[-1] * 3 // 2 + 1)
        if error_at(wide) <= max_error:
            return last_within(error_at, max_error, wide, widths[-1])
        if has_filter and rejected_at(wide) > max_error:
            # A limit on extra or missing features rejects more targets as the width grows. The error has
            # passed its minimum, so any answer lies among the last few widths.
            narrow = widths[max(0, len(widths) - 3)]
            wide = _lowest_between(error_at, narrow, wide)
            return last_within(error_at, max_error, wide, narrow) if error_at(wide) <= max_error else None
        widths.append(wide)
    return None


def most_omissions(
    rule: Rule,
    *,
    n_features: int,
    n_patterns: int,
    max_error: float = 0.01,
    density: float | None = None,
    weight: int | None = None,
) -> int | None:
    """Return the largest count for `Omit` that keeps the error within `max_error`.

    Parameters
    ----------
    rule : Rule
    n_features : int
    n_patterns : int
        Of any size, such as 2**5000.
    max_error : float
        The share of recalls that may fail.
    density : float, optional
        The chance that a feature of a pattern is set. The default is 1/2.
    weight : int, optional
        In place of a density: the exact number of ones in every pattern.

    Returns
    -------
    int or None
        None if even clean cues fail too often.

    Examples
    --------
    >>> import assocmem as am
    >>> most_omissions(am.Matcher(), n_features=128, n_patterns=10**6)
    40
    """

    def model_at(count: int) -> Model:
        return Model(rule, Omit(count), n_features, density, weight)

    return _most_noise(_error_function(model_at, n_patterns, max_error), max_error, weight or n_features)


def highest_omission_rate(
    rule: Rule,
    *,
    n_features: int,
    n_patterns: int,
    max_error: float = 0.01,
    commission: float = 0,
    density: float | None = None,
    weight: int | None = None,
) -> float | None:
    """Return the highest omission rate for `Flip` that keeps the error within `max_error`.

    Parameters
    ----------
    rule : Rule
        A `Likelihood` is given the true rates at each step, in place of its own.
    n_features : int
    n_patterns : int
        Of any size, such as 2**5000.
    max_error : float
        The share of recalls that may fail.
    commission : float
        The rate at which a 0 becomes 1.
    density : float, optional
        The chance that a feature of a pattern is set. The default is 1/2.
    weight : int, optional
        In place of a density: the exact number of ones in every pattern.

    Returns
    -------
    float or None
        Rounded down to 0.001. None if recall fails too often with no omission at all.

    Examples
    --------
    >>> import assocmem as am
    >>> highest_omission_rate(am.Hamming(), n_features=64, n_patterns=1000, commission=0.01)
    0.331
    """
    if check_probability("commission", commission) == 1:
        raise ValueError("commission must be below 1, or a cue says nothing of its pattern")

    def model_at(step: int) -> Model:
        omission = step / _RATE_STEPS
        tuned = Likelihood(omission, commission) if isinstance(rule, Likelihood) else rule
        return Model(tuned, Flip(omission=omission, commission=commission), n_features, density, weight)

    most = max(step for step in range(_RATE_STEPS) if step / _RATE_STEPS + commission < 1)
    steps = _most_noise(_error_function(model_at, n_patterns, max_error), max_error, most)
    return None if steps is None else steps / _RATE_STEPS


def _too_few_features(noise: Omit | Flip, n_patterns: int, max_error: float, density: float | None) -> int:
    """Return a width below which no rule can succeed, by Fano's inequality."""
    n_bits = max(0, (1 - max_error) * math.log2(n_patterns) - 1)
    if isinstance(noise, Omit):
        return max(int(n_bits), noise.groups(1)[0][1])
    bits_per_feature = 1 if density is None else mutual_information(density, noise.omission, noise.commission)
    return int(n_bits / max(float(bits_per_feature), 1e-12))


def _error_function(
    model_at: Callable[[int], Model], n_patterns: int, max_error: float
) -> Callable[[int], float]:
    """Return an upper bound on the error, just precise enough to compare with `max_error`."""
    count, most_skipped = check_n_patterns(n_patterns), check_max_error(max_error) * _SEARCH_TOLERANCE

    @cache
    def error_at(value: int) -> float:
        curve = model_at(value).error_curve(most_skipped, Focus(count, count, most_skipped), _WORK_PER_STEP)
        return curve.error(count) + curve.skipped

    return error_at


def _most_noise(error_at: Callable[[int], float], max_error: float, most: int) -> int | None:
    if error_at(0) > max_error:
        return None
    return most if error_at(most) <= max_error else last_within(error_at, max_error, 0, most)


def _lowest_between(error_at: Callable[[int], float], low: int, high: int) -> int:
    """Find the least error by ternary search. Too few features all give the same error, so ties go right."""
    while high - low > 2:
        left, right = low + (high - low) // 3, high - (high - low) // 3
        low, high = (low, right) if error_at(left) < error_at(right) - 1e-9 else (left, high)
    return min(range(low, high + 1), key=error_at)
