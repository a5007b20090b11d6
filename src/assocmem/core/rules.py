"""The recall rules: which stored pattern is the best one for a cue.

Between a cue and a pattern, a feature is `matched` (in both), `missing` (in the pattern only), `extra` (in
the cue only) or `absent` (in neither).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import ClassVar, Literal, NamedTuple

from assocmem.core.checks import MAX_WEIGHT, check_count

# Their product with MAX_WEIGHT stays below 2**53, so every term of Tversky's score is an exact float.
_MAX_TVERSKY_WEIGHT, _MAX_DENOMINATOR = 1000, 10**6


class Formula(IntEnum):
    """The formulas of `kernels.scan_costs`."""

    LINEAR = 0
    TVERSKY = 1
    ADAPTIVE = 2


class Cost(NamedTuple):
    """A rule as the scan sees it. Lower is better, and for a fixed weight more overlap never costs more.

    With `mismatch = per_extra * extra + per_missing * missing`, the linear cost is `mismatch`, and Tversky's
    is `-per_matched * matched / (per_matched * matched + mismatch)`. The factors are whole numbers, so that
    equal costs are equal floats.
    """

    formula: Formula = Formula.LINEAR
    per_extra: float = 1
    per_missing: float = 1
    max_extra: float = math.inf
    max_missing: float = math.inf
    per_matched: float = 1

    @property
    def has_filter(self) -> bool:
        """Whether it excludes patterns for their number of extra or missing features."""
        return min(self.max_extra, self.max_missing) < math.inf


class Rule(ABC):
    """A way to rank stored patterns for a cue: the base of `Adaptive`, `Jaccard` and the other rules.

    Examples
    --------
    >>> isinstance(Jaccard(), Rule)
    True
    """

    is_calibrated: ClassVar[bool] = False
    """Whether the rule was fitted to real cues, so that its confidence is a measured probability."""
    score_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The least and the greatest score that the rule can give."""

    @cached_property
    def is_weighted(self) -> bool:
        """Whether a pattern's cost depends on more than its counts of missing and extra features."""
        return False

    @property
    @abstractmethod
    def cost(self) -> Cost:
        """The rule as the counting scan sees it. A weighted rule raises ValueError."""

    @cached_property
    def advice(self) -> str:
        """What to try for a cue that gets no answer."""
        if self.is_weighted or not self.cost.has_filter:
            return ""
        return "This rule excludes every pattern; the default rule, Adaptive, allows for any noise"


def not_a_rule(value: object) -> TypeError:
    """Return the error for a `rule` argument of the wrong kind."""
    return TypeError(f"rule must be a rule such as assocmem.Adaptive() or assocmem.Hamming(), got {value!r}")


@dataclass(frozen=True)
class Adaptive(Rule):
    """The most probable pattern when the rates of omission and commission are unknown. The default.

    Both rates are integrated out under Jeffreys priors. With B the beta function, a pattern gives the cue the
    probability

        B(missing + 1/2, matched + 1/2) * B(extra + 1/2, absent + 1/2) / pi**2

    The score is the logarithm of that over the probability of an unrelated cue: a log Bayes factor. An exact
    copy always wins. Other patterns compete if they share more with the cue than chance would, or have every
    feature of the memory.

    Examples
    --------
    >>> memory = am.Memory({"paella": {"rice", "saffron", "prawns", "peas"}, "tea": {"mint"}})
    >>> memory.recall([{"saffron", "prawns"}], rule=am.Adaptive()).ids[0]
    'paella'
    """

    cost = Cost(Formula.ADAPTIVE)
    advice = (
        "No pattern shares more with the cue than chance would; Jaccard gives the most similar one anyway"
    )


@dataclass(frozen=True)
class Matcher(Rule):
    """Lu and Revesz's matcher network: no extra feature, then the fewest missing.

    The score is `-missing`. Where extra features count too, each takes off one more than the memory's number
    of features.

    Parameters
    ----------
    tolerance : int or None
        The most extra features allowed. None allows any number.
    rank : {"extra", "missing"}
        "extra" takes the fewest extra features, then the fewest missing. "missing" counts only the missing
        ones, as the paper does; that favours short patterns, so it is not the default.

    Examples
    --------
    >>> memory = am.Memory({"flu": {"fever", "cough", "aches"}, "measles": {"fever", "rash"}})
    >>> memory.recall([{"cough"}, {"cough", "rash"}], rule=am.Matcher()).ids.tolist()
    ['flu', None]
    """

    score_range = (-math.inf, 0)

    tolerance: int | None = 0
    _: KW_ONLY
    rank: Literal["extra", "missing"] = "extra"

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            check_count("tolerance", self.tolerance)
        if self.rank not in ("extra", "missing"):
            raise ValueError(f'rank must be "extra" or "missing", got {self.rank!r}')

    @cached_property
    def cost(self) -> Cost:
        """What an extra and a missing feature cost, and how many may be extra."""
        return Cost(
            per_extra=MAX_WEIGHT + 1 if self.rank == "extra" else 0,
            max_extra=math.inf if self.tolerance is None else min(self.tolerance, MAX_WEIGHT),
        )


@dataclass(frozen=True)
class Hamming(Rule):
    """The least distance, `missing + extra`. The score is minus the distance.

    Examples
    --------
    >>> am.Memory(["1100", "0011"]).recall("1110", rule=am.Hamming()).score
    array([-1.])
    """

    cost = Cost()
    score_range = (-math.inf, 0)


@dataclass(frozen=True)
class Jaccard(Rule):
    """The greatest score `matched / (matched + missing + extra)`, also named after Tanimoto.

    Two empty sets score 1.

    Examples
    --------
    >>> am.Memory(["1111", "0001"]).recall("1110", rule=am.Jaccard()).score
    array([0.75])
    """

    cost = Cost(Formula.TVERSKY)
    score_range = (0, 1)


@dataclass(frozen=True)
class Tversky(Rule):
    """The greatest score `matched / (matched + alpha * extra + beta * missing)`.

    `Tversky(1, 1)` is Jaccard's coefficient and `Tversky(0.5, 0.5)` is Dice's. `Tversky(1, 0)` is the share
    of the cue that the pattern holds. Two empty sets score 1, and any other pair without a match scores 0.

    Parameters
    ----------
    alpha : float
        The weight of a feature that only the cue has, from 0 to 1,000.
    beta : float
        The weight of a feature that only the pattern has. Both are read to six decimal places, or as a simple
        fraction such as 1/3, so that scores which are equal in theory tie.

    Examples
    --------
    >>> am.Memory(["1111", "0001"]).recall("1100", rule=am.Tversky(0.5, 0.25)).score
    array([0.8])
    """

    alpha: float
    beta: float

    score_range = (0, 1)

    def __post_init__(self) -> None:
        for name, weight in ("alpha", self.alpha), ("beta", self.beta):
            if isinstance(weight, bool) or not isinstance(weight, Real):
                raise TypeError(f"{name} must be a number, got {weight!r}")
            if not 0 <= weight <= _MAX_TVERSKY_WEIGHT:
                raise ValueError(f"{name} must be between 0 and {_MAX_TVERSKY_WEIGHT:,}, got {weight}")
        if not self.cost.per_extra and not self.cost.per_missing:
            raise ValueError("alpha and beta cannot both be 0: every pattern with a match would score 1")

    @cached_property
    def cost(self) -> Cost:
        """The weights as whole numbers."""
        weights = [
            Fraction(float(each)).limit_denominator(_MAX_DENOMINATOR) for each in (self.alpha, self.beta)
        ]
        scale = min(math.lcm(*(weight.denominator for weight in weights)), _MAX_DENOMINATOR)
        per_extra, per_missing = (round(weight * scale) for weight in weights)
        return Cost(Formula.TVERSKY, per_extra, per_missing, per_matched=scale)


# The rules that need no parameter, by their names on the command line.
RULES: dict[str, Rule] = {
    "adaptive": Adaptive(),
    "matcher": Matcher(),
    "hamming": Hamming(),
    "jaccard": Jaccard(),
}
