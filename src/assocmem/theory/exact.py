"""The exact error and capacity of a memory of random patterns."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from assocmem.core.checks import check_count, check_probability
from assocmem.core.likelihood import Likelihood, log_ratios
from assocmem.core.rules import Rule, not_a_rule
from assocmem.noise import BinaryNoise, Decay, Flip, Omit
from assocmem.theory.count_rules import count_rule_curve
from assocmem.theory.curves import ErrorCurve
from assocmem.theory.decay import decay_curve
from assocmem.theory.numerics import (
    MAX_FEATURES,
    MAX_WORK,
    RELATIVE_TOLERANCE,
    Effort,
    Floats,
    Focus,
    TooLargeError,
)
from assocmem.theory.outcomes import Ensemble
from assocmem.theory.weighted import weighted_curve

# Skipping less than this would take probabilities that a float cannot hold.
LEAST_SKIPPED = 1e-280

# The first sum leaves out this much, which is precise enough for any error above 0.001.
_FIRST_SKIPPED = 1e-12


@dataclass(frozen=True)
class Model:
    """The arguments of `error_probability`, other than the number of patterns."""

    rule: Rule
    noise: BinaryNoise
    n_features: int
    density: float | None = None
    weight: int | None = None
    max_extra: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.rule, Rule):
            raise not_a_rule(self.rule)
        if not isinstance(self.noise, Omit | Flip | Decay):
            raise TypeError(f"noise must be an Omit, a Flip or a Decay, got {self.noise!r}")
        if check_count("n_features", self.n_features, least=1) > MAX_FEATURES:
            raise TooLargeError(f"exact figures go up to {MAX_FEATURES:,} features, got {self.n_features:,}")
        self.noise.check_width(self.n_features)
        if self.density is not None and self.weight is not None:
            raise ValueError("give the patterns' density or their weight, not both")
        if self.density is not None and check_probability("density", self.density) in (0, 1):
            raise ValueError(f"density must be above 0 and below 1, got {self.density}")
        if self.weight is not None:
            check_count("weight", self.weight, least=1, most=self.n_features)
        if self.max_extra is not None:
            check_count("max_extra", self.max_extra)
        if isinstance(self.noise, Decay) and (self.density not in (None, 0.5) or self.weight is not None):
            raise ValueError("under Decay the values are uniform, so neither density nor weight applies")

    def error_curve(self, most_skipped: float, goal: Focus | float, limit: float = MAX_WORK) -> ErrorCurve:
        """Return the error curve, leaving out cases whose total chance is about `most_skipped` or less."""
        n = int(self.n_features)
        # The chance outside a contour of three binomials is about n^1.5 times the chance of one case on it.
        effort = Effort(max(most_skipped, LEAST_SKIPPED) / (10 * n**1.5), limit, goal)
        ensemble = Ensemble(n, self.weight / n if self.weight else self.density or 0.5, self.weight)
        rule, prices = _simplify(self.rule, n)
        if prices is not None:
            if not isinstance(self.noise, Omit | Flip) or self.max_extra is not None:
                raise TooLargeError(
                    "a rule with rates per feature has no exact method with Decay or max_extra"
                )
            return weighted_curve(*prices, self.noise, ensemble, effort)
        max_extra = math.inf if self.max_extra is None else self.max_extra
        cost = rule.cost._replace(max_extra=min(rule.cost.max_extra, max_extra))
        if isinstance(self.noise, Decay):
            return decay_curve(cost, self.noise, n, effort)
        assert isinstance(self.noise, Omit | Flip)
        return count_rule_curve(cost, self.noise, ensemble, effort)


def _simplify(rule: Rule, n_features: int) -> tuple[Rule, tuple[Floats, Floats] | None]:
    """Return the rule, and the price of each feature as extra and as missing if they are not all alike."""
    if not isinstance(rule, Likelihood) or not rule.is_weighted:
        return rule, None
    if rule.prior is not None or rule.use_frequencies:
        raise TooLargeError("there is no exact method for a rule with a prior or with a memory's frequencies")
    for rates in rule.omission, rule.commission:
        if np.ndim(rates) and len(rates) != n_features:
            raise ValueError(
                f"the rule has rates for {len(rates):,} features, but n_features is {n_features:,}"
            )
    omission, commission = (np.broadcast_to(rates, n_features) for rates in (rule.omission, rule.commission))
    if not np.ptp(omission) and not np.ptp(commission):
        return Likelihood(float(omission[0]), float(commission[0])), None
    return rule, log_ratios(omission, commission)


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
    rule : Rule
        Any but a `Likelihood` with a prior or with frequencies.
    noise : Omit, Flip or Decay
    n_features : int
    n_patterns : int
        Of any size, such as 2**5000.
    density : float, optional
        The chance that a feature of a pattern is set. The default is 1/2.
    weight : int, optional
        In place of a density: the exact number of ones in every pattern.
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
    """Return `error_probability` for each of `n_patterns`, in little more time than one takes.

    Parameters
    ----------
    rule : Rule
        Any but a `Likelihood` with a prior or with frequencies.
    noise : Omit, Flip or Decay
    n_features : int
    n_patterns : iterable of int
    density : float, optional
        The chance that a feature of a pattern is set. The default is 1/2.
    weight : int, optional
        In place of a density: the exact number of ones in every pattern.
    max_extra : int, optional
        Lets only the patterns with at most this many extra features compete, under any rule.
    abs_tol : float
        An absolute error that will do. It saves the long sums that a tiny probability needs.

    Returns
    -------
    ndarray of float, shape (len(n_patterns),)

    Examples
    --------
    >>> import assocmem as am
    >>> error_curve(am.Matcher(), am.noise.Omit(20), n_features=64, n_patterns=[100, 10_000]).round(3)
    array([0.004, 0.22 ])
    """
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

    Parameters
    ----------
    rule : Rule
        Any but a `Likelihood` with a prior or with frequencies.
    noise : Omit, Flip or Decay
    n_features : int
    max_error : float
        The share of recalls that may fail.
    density : float, optional
        The chance that a feature of a pattern is set. The default is 1/2.
    weight : int, optional
        In place of a density: the exact number of ones in every pattern.
    max_extra : int, optional
        Lets only the patterns with at most this many extra features compete, under any rule.

    Returns
    -------
    int
        0 if the rule rejects the right pattern more often than `max_error`. A count of more than nine digits
        is rounded down to about nine.

    Raises
    ------
    TooLargeError
        If only simulation can give the figure.

    Examples
    --------
    >>> import assocmem as am
    >>> capacity(am.Hamming(), am.noise.Omit(400), n_features=1000, max_error=1e-6)
    8830
    """
    model = Model(rule, noise, n_features, density, weight, max_extra)
    max_error = check_max_error(max_error)
    return model.error_curve(max_error * RELATIVE_TOLERANCE, max_error).capacity(max_error)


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
    curve = model.error_curve(most_skipped, Focus(fewest, most, most_skipped))
    while True:
        errors: Floats = np.array([curve.error(count) for count in counts])
        # A lone pattern fails only by being rejected, so an error of 0 there needs no rarer cases.
        least = errors.min(initial=1, where=(errors > 0) | (np.array(counts, object) > 1))
        allowed = max(least * RELATIVE_TOLERANCE, abs_tol, LEAST_SKIPPED)
        if curve.skipped <= allowed or most_skipped <= LEAST_SKIPPED:
            return errors
        most_skipped = min(max(allowed, most_skipped**2), most_skipped / 10)
        try:
            curve = model.error_curve(most_skipped, Focus(fewest, most, most_skipped), MAX_WORK / 3)
        except TooLargeError:
            if curve.skipped > least * 1e-3:
                message = "the error is too small to resolve; giving an upper bound within %.0e of it"
                logging.getLogger("assocmem").info(message, curve.skipped)
            return np.minimum(errors + curve.skipped, 1)
