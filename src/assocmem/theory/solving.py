"""Solve for whichever of patterns, features, noise and error is left out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypedDict

from assocmem.core.rules import Rule
from assocmem.noise import Flip, Omit
from assocmem.theory.exact import capacity, error_probability
from assocmem.theory.planning import highest_omission_rate, least_features, most_omissions

Quantity = Literal["n_patterns", "n_features", "noise", "error"]

DEFAULT_MAX_ERROR = 0.01
# Smaller errors matter to no plan, and take the longest to compute. Those above it have three digits or more.
LEAST_ERROR = 1e-15


class _Ensemble(TypedDict):
    density: float | None
    weight: int | None


@dataclass(frozen=True)
class Solution:
    """The four quantities of a memory of random patterns, one of which was solved for.

    Attributes
    ----------
    solved_for : {"n_patterns", "n_features", "noise", "error"}
    n_patterns : int
        0 if the rule rejects the right pattern too often, even when nothing else is stored.
    n_features : int or None
        None if no width brings the error low enough.
    noise : Omit, Flip or None
        None if the error is too high even without omissions.
    error : float
        The error probability if it was solved for, and otherwise the most that was allowed.

    Examples
    --------
    >>> import assocmem as am
    >>> solve(am.Matcher(), n_features=128, n_patterns=10**6).noise.count
    40
    """

    solved_for: Quantity
    n_patterns: int
    n_features: int | None
    noise: Omit | Flip | None
    error: float


def solve(
    rule: Rule,
    noise: Omit | Flip | None = None,
    *,
    n_features: int | None = None,
    n_patterns: int | None = None,
    max_error: float | None = None,
    density: float | None = None,
    weight: int | None = None,
) -> Solution:
    """Given three of patterns, features, noise and error, return the fourth, as `assocmem capacity` does.

    Parameters
    ----------
    rule : Rule
    noise : Omit or Flip, optional
        Leave it out for the largest `Omit`. Give all four quantities, with a `Flip` that has only a
        commission rate, for the highest omission rate beside it.
    n_features : int, optional
        Leave it out for the fewest. Noise in groups gives it.
    n_patterns : int, optional
        Leave it out for the most.
    max_error : float, optional
        Leave it out for the error, to within 1e-18. If something else is left out too, it is 1%.
    density : float, optional
        The chance that a feature of a pattern is set. The default is 1/2.
    weight : int, optional
        In place of a density: the exact number of ones in every pattern.

    Returns
    -------
    Solution

    Raises
    ------
    TooLargeError
        If only simulation can give the figure.

    Examples
    --------
    >>> import assocmem as am
    >>> solve(am.Hamming(), am.noise.Omit(400), n_features=1000).n_patterns
    88748036
    >>> round(solve(am.Hamming(), am.noise.Omit(400), n_features=1000, n_patterns=2**26).error, 4)
    0.0076
    """
    if not isinstance(noise, Omit | Flip | None):
        raise TypeError(f"noise must be an Omit, a Flip or None, got {noise!r}")
    unknowns = left_out(noise, n_features, n_patterns, max_error)
    if not unknowns:
        raise ValueError("nothing is left to solve for; leave out n_patterns, n_features, noise or max_error")
    if len(unknowns) > 1:
        raise ValueError(
            f"give two of n_patterns, n_features and noise; {' and '.join(unknowns)} are missing"
        )
    [unknown], ensemble = unknowns, _Ensemble(density=density, weight=weight)
    n_features = _width(noise, n_features)
    error = DEFAULT_MAX_ERROR if max_error is None else max_error

    if n_patterns is None:
        assert noise is not None
        assert n_features is not None
        n_patterns = capacity(rule, noise, n_features=n_features, max_error=error, **ensemble)
    elif n_features is None:
        assert noise is not None
        n_features = least_features(rule, noise, n_patterns=n_patterns, max_error=error, **ensemble)
    elif noise is None:
        count = most_omissions(
            rule, n_features=n_features, n_patterns=n_patterns, max_error=error, **ensemble
        )
        noise = None if count is None else Omit(count)
    elif unknown == "noise":
        assert isinstance(noise, Flip)
        assert isinstance(noise.commission, float)
        rate = highest_omission_rate(
            rule,
            n_features=n_features,
            n_patterns=n_patterns,
            max_error=error,
            commission=noise.commission,
            **ensemble,
        )
        noise = None if rate is None else Flip(omission=rate, commission=noise.commission)
    else:
        error = error_probability(
            rule, noise, n_features=n_features, n_patterns=n_patterns, abs_tol=LEAST_ERROR / 1000, **ensemble
        )
    return Solution(unknown, n_patterns, n_features, noise, error)


def left_out(
    noise: Omit | Flip | None, n_features: int | None, n_patterns: int | None, max_error: float | None
) -> list[Quantity]:
    """Return the quantities that are open. `solve` needs exactly one."""
    given: dict[Quantity, object] = {
        "n_patterns": n_patterns,
        "n_features": _width(noise, n_features),
        "noise": noise,
    }
    if missing := [name for name, value in given.items() if value is None]:
        return missing
    if max_error is None:
        return ["error"]
    has_only_commission = (
        isinstance(noise, Flip)
        and noise.omission == 0
        and isinstance(noise.commission, float)
        and not noise.group_sizes
    )
    return ["noise"] if has_only_commission else []


def _width(noise: Omit | Flip | None, n_features: int | None) -> int | None:
    if n_features is None and noise is not None and noise.group_sizes:
        return sum(noise.group_sizes)
    return n_features
