"""The exact error and capacity of a memory of random patterns."""

import logging
from collections.abc import Iterable

import numpy as np

from assocmem.core.checks import check_count, check_probability
from assocmem.core.rules import Rule
from assocmem.noise import BinaryNoise
from assocmem.theory.limits import MAX_WORK, Focus, TooLargeError
from assocmem.theory.logspace import Floats
from assocmem.theory.model import LEAST_SKIPPED, Model

_RELATIVE_TOLERANCE = 1e-9
_FIRST_SKIPPED = 1e-12


def error_probability(
    rule: Rule,
    noise: BinaryNoise,
    *,
    n_features: int,
    n_patterns: int,
    density: float | None = None,
    weight: int | None = None,
    max_extra: int | None = None,
    abs_tol: float = 0,
) -> float:
    """Return the chance that a noisy copy of a stored random pattern does not recall that pattern.

    Ties are broken at random. A `weak` answer counts as an answer, and `none` as an error.

    Parameters
    ----------
    rule, noise
        Any rule but a likelihood with a prior, and `Omit`, `Flip` or `Decay`.
    n_patterns : int
        Of any size, such as 2**5000.
    density, weight : optional
        The chance that a feature is set, 1/2 by default, or else every pattern's exact count of ones.
    max_extra : int, optional
        Lets only the patterns with at most this many extra features compete, under any rule.
    abs_tol : float
        An absolute error that will do. It saves the long sums that a tiny probability needs.

    Returns
    -------
    float
        Right to about nine digits. Where that would take too long, because the figure is tiny, it is an
        upper bound within 1e-12 of the truth, and a note is logged.

    Raises
    ------
    TooLargeError
        At once, if only simulation can give the figure.

    Examples
    --------
    >>> import assocmem as am
    >>> error = error_probability(am.Matcher(), am.noise.Omit(400), n_features=1000, n_patterns=2**55)
    >>> print(f"{error:.3g}")
    7.47e-06
    """
    model = Model(rule, noise, n_features, density, weight, max_extra)
    return float(_errors(model, [n_patterns], abs_tol)[0])


def error_curve(
    rule: Rule,
    noise: BinaryNoise,
    *,
    n_features: int,
    n_patterns: Iterable[int],
    density: float | None = None,
    weight: int | None = None,
    max_extra: int | None = None,
    abs_tol: float = 0,
) -> Floats:
    """Return `error_probability` for each of `n_patterns`, in little more time than one takes."""
    return _errors(Model(rule, noise, n_features, density, weight, max_extra), n_patterns, abs_tol)


def capacity(
    rule: Rule,
    noise: BinaryNoise,
    *,
    n_features: int,
    max_error: float = 0.01,
    density: float | None = None,
    weight: int | None = None,
    max_extra: int | None = None,
) -> int:
    """Return the most random patterns whose `error_probability` is at most `max_error`.

    It is 0 if the rule rejects the right pattern more often than that. A count of more than nine digits is
    rounded down to about nine.

    Examples
    --------
    >>> import assocmem as am
    >>> capacity(am.Hamming(), am.noise.Omit(400), n_features=1000, max_error=1e-6)
    8830
    """
    model = Model(rule, noise, n_features, density, weight, max_extra)
    max_error = check_max_error(max_error)
    return model.contests(max_error * _RELATIVE_TOLERANCE, max_error).capacity(max_error)


def check_max_error(max_error: float) -> float:
    if not 1e-250 <= check_probability("max_error", max_error) <= 0.999999:
        raise ValueError(f"max_error must be above 0 and below 1 (1e-250 to 0.999999), got {max_error}")
    return float(max_error)


def check_n_patterns(n_patterns: float) -> int:
    """Return the count as an int. A float such as 1e30 is taken at its exact value."""
    is_whole_float = isinstance(n_patterns, float) and n_patterns.is_integer()
    return check_count("n_patterns", int(n_patterns) if is_whole_float else n_patterns, least=1)


def _errors(model: Model, n_patterns: Iterable[int], abs_tol: float) -> Floats:
    """Sum over ever rarer cases, until those left out are negligible beside every answer."""
    counts = [check_n_patterns(count) for count in n_patterns]
    most_skipped = max(_FIRST_SKIPPED, check_probability("abs_tol", abs_tol))
    fewest, most = min(counts, default=1), max(counts, default=1)
    contests = model.contests(most_skipped, Focus(fewest, most, most_skipped))
    while True:
        errors: Floats = np.array([contests.error(count) for count in counts])
        # A lone pattern fails only by being rejected, so its error of 0 says nothing of the depth needed.
        least = errors.min(initial=1, where=(errors > 0) | (np.array(counts, object) > 1))
        allowed = max(least * _RELATIVE_TOLERANCE, abs_tol, LEAST_SKIPPED)
        if contests.skipped <= allowed or most_skipped <= LEAST_SKIPPED:
            return errors
        most_skipped = min(max(allowed, most_skipped**2), most_skipped / 10)
        try:
            contests = model.contests(most_skipped, Focus(fewest, most, most_skipped), MAX_WORK / 3)
        except TooLargeError:
            if contests.skipped > least * 1e-3:
                message = "the error is too small to resolve; giving an upper bound within %.0e of it"
                logging.getLogger("assocmem").info(message, contests.skipped)
            return np.minimum(errors + contests.skipped, 1)
