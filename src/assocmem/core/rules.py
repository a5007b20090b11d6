"""The recall rules: which stored pattern is the best one for a cue.

Between a cue and a pattern, a feature is `matched` (in both), `missing` (in the pattern only), `extra` (in
the cue only) or `absent` (in neither).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from assocmem.core.checks import MAX_WEIGHT, check_count


class Formula(IntEnum):
    LINEAR = 0
    JACCARD = 1
    ADAPTIVE = 2


class Cost(NamedTuple):
    """A rule as the scan sees it. Lower is better, and for a fixed weight more overlap never costs more.

    The linear formula is `per_extra * extra + per_missing * missing`. Its factors are whole numbers, so
    that equal costs are equal floats.
    """

    formula: Formula = Formula.LINEAR
    per_extra: float = 1
    per_missing: float = 1
    max_extra: float = math.inf
    max_missing: float = math.inf


class Rule(ABC):
    """A way to rank stored patterns for a cue."""

    is_calibrated: ClassVar[bool] = False
    """Whether the rule was fitted to real cues, so that its answers always carry a confidence."""

    @cached_property
    def is_weighted(self) -> bool:
        """Whether a pattern's cost depends on more than its counts of missing and extra features."""
        return False

    @property
    @abstractmethod
    def cost(self) -> Cost: ...

    @cached_property
    def advice(self) -> str:
        """What to try for a cue that gets no answer."""
        if self.cost.max_extra == self.cost.max_missing == math.inf:
            return ""
        return "This rule excludes every pattern; the default rule, Adaptive, allows for any noise"

    def check_store(self, contents: Any) -> None:  # noqa: B027
        """Raise ValueError if this rule was made for another memory."""

    def chance_cost(self, n_patterns: int) -> float:
        """Return the cost above which the best of `n_patterns` could be chance."""
        return math.inf


def not_a_rule(value: object) -> TypeError:
    """Return the error for a `rule` argument of the wrong kind."""
    return TypeError(f"rule must be a rule such as assocmem.Adaptive() or assocmem.Hamming(), got {value!r}")


@dataclass(frozen=True)
class Adaptive(Rule):
    """The most probable pattern when the rates of omission and commission are unknown. The default.

    Both rates are integrated out under Jeffreys priors. With B the beta function, the score is

        ln B(missing + 1/2, matched + 1/2) + ln B(extra + 1/2, absent + 1/2)

    Only patterns that share more with the cue than chance would compete, and an exact copy always wins. An
    answer is `weak` when its Bayes factor against an unrelated cue is below the number of patterns.
    """

    cost = Cost(Formula.ADAPTIVE)
    advice = (
        "No pattern shares more with the cue than chance would; Jaccard gives the most similar one anyway"
    )

    def chance_cost(self, n_patterns: int) -> float:
        return -math.log(max(1, n_patterns))


@dataclass(frozen=True)
class Matcher(Rule):
    """Lu and Revesz's matcher network: no extra feature, then the fewest missing.

    Parameters
    ----------
    tolerance : int or None
        The most extra features allowed. None allows any number.
    rank : {"extra", "missing"}
        "extra" takes the fewest extra features, then the fewest missing. "missing" counts only the missing
        ones, as the paper does; that favours short patterns, so it is not the default.
    """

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
        return Cost(
            per_extra=MAX_WEIGHT + 1 if self.rank == "extra" else 0,
            max_extra=math.inf if self.tolerance is None else min(self.tolerance, MAX_WEIGHT),
        )


@dataclass(frozen=True)
class Hamming(Rule):
    """The least `missing + extra`."""

    cost = Cost()


@dataclass(frozen=True)
class Jaccard(Rule):
    """The greatest `matched / (matched + missing + extra)`, also named after Tanimoto.

    Two empty sets score 1.
    """

    cost = Cost(Formula.JACCARD)


# The rules that need no parameter, by their names on the command line.
RULES: dict[str, Rule] = {
    "adaptive": Adaptive(),
    "matcher": Matcher(),
    "hamming": Hamming(),
    "jaccard": Jaccard(),
}
