"""What an evaluation finds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.dataframes import to_frame
from assocmem.core.intervals import binomial_interval
from assocmem.core.likelihood import Floats
from assocmem.fitting.examples import Counts


@dataclass(frozen=True, eq=False)
class Score:
    """How one rule did. The arrays have one entry for each cue."""

    rule: str
    ranks: Counts = field(repr=False)
    """The rank of the right pattern, or 0 if it is not among the top k."""
    is_tied: NDArray[np.bool] = field(repr=False)
    is_answered: NDArray[np.bool] = field(repr=False)
    sureness: Floats = field(repr=False)
    """The confidence of the first answer or, for a rule that has none, its lead over the second."""
    has_confidence: bool
    seconds: float
    groups: Counts | None = field(repr=False)

    @property
    def top_1(self) -> float:
        """The share of cues whose first answer is right. Of tied patterns, the first stored comes first."""
        return float(np.mean(self.ranks == 1))

    @property
    def top_k(self) -> float:
        return float(np.mean(self.ranks > 0))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `top_1`. Cues of one group that fail together count as fewer trials."""
        n_trials, errors = float(len(self.ranks)), (self.ranks == 1) - self.top_1
        if self.groups is not None and errors.any():
            n_trials /= max(1, (np.bincount(self.groups, errors) ** 2).sum() / (errors**2).sum())
        return binomial_interval(self.top_1 * n_trials, n_trials)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Every rule on the same cues. `evaluation["hamming"]` is one rule's `Score`, and printing gives a table.

    Attributes
    ----------
    scores : tuple of Score
    k : int
    source : str
        What the cues were.
    n_duplicates : int
        Stored patterns that equal an earlier one.
    ceiling : float
        The best top-1 that any rule could reach on these cues, given the duplicates.
    """

    scores: tuple[Score, ...]
    k: int
    source: str
    n_duplicates: int
    ceiling: float

    def __getitem__(self, rule: str) -> Score:
        return {score.rule: score for score in self.scores}[rule]

    @property
    def best(self) -> str:
        """The name of the rule with the highest top-1. Of equals, the simplest."""
        return max(self.scores, key=lambda score: score.top_1).rule

    def to_columns(self) -> dict[str, list[Any]]:
        """Return a row for each rule. `low` and `high` bound top-1, and `seconds` is for all the cues."""
        scores = self.scores
        return {
            "rule": [score.rule for score in scores],
            "top_1": [score.top_1 for score in scores],
            "low": [score.interval[0] for score in scores],
            "high": [score.interval[1] for score in scores],
            f"top_{self.k}": [score.top_k for score in scores],
            "tied": [float(score.is_tied.mean()) for score in scores],
            "none": [float(np.mean(~score.is_answered)) for score in scores],
            "seconds": [score.seconds for score in scores],
        }

    def to_frame(self) -> Any:
        """Return `to_columns` as a pandas frame or, where only Polars is installed, a Polars one."""
        return to_frame(self.to_columns())

    def summary(self) -> list[str]:
        """Return the findings in words."""
        best = self[self.best]
        close = [each.rule for each in self.scores if each is not best and each.top_1 >= best.interval[0]]
        lines = [self.source, f"best rule: {best.rule}, {best.top_1:.1%} right"]
        lines[-1] += f"; within its interval: {', '.join(close)}" * bool(close)
        if self.n_duplicates:
            lines.append(f"duplicate patterns: {self.n_duplicates:,}, which cap top-1 at {self.ceiling:.1%}")
        return lines

    def __repr__(self) -> str:
        columns, width = self.to_columns(), max(len(score.rule) for score in self.scores)
        lines = ["rule".ljust(width) + "".join(f"{name:>9}" for name in list(columns)[1:])]
        for rule, *shares, seconds in zip(*columns.values(), strict=True):
            lines.append(rule.ljust(width) + "".join(f"{share:9.1%}" for share in shares) + f"{seconds:9.3f}")
        return "\n".join(lines + self.summary())
