"""A rule, a noise and random patterns, checked and handed to the method that suits them."""

import math
from dataclasses import dataclass

import numpy as np

from assocmem.core.checks import check_count, check_probability
from assocmem.core.likelihood import Likelihood
from assocmem.core.rules import Rule, not_a_rule
from assocmem.noise import BinaryNoise, Decay, Flip, Omit
from assocmem.theory.contests import Contests
from assocmem.theory.levels import level_contests
from assocmem.theory.limits import MAX_FEATURES, MAX_WORK, Effort, Focus, TooLargeError
from assocmem.theory.logspace import Floats, log
from assocmem.theory.outcomes import Ensemble
from assocmem.theory.rivals import count_contests
from assocmem.theory.weighted import weighted_contests

# Skipping less than this would take probabilities that a float cannot hold.
LEAST_SKIPPED = 1e-280


@dataclass(frozen=True)
class Model:
    """The arguments of `error_probability`, but for the number of patterns."""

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

    def contests(self, most_skipped: float, goal: Focus | float, limit: float = MAX_WORK) -> Contests:
        """Return the contests, leaving out cases whose total chance is about `most_skipped` or less."""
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
            return weighted_contests(*prices, self.noise, ensemble, effort)
        max_extra = math.inf if self.max_extra is None else self.max_extra
        cost = rule.cost._replace(max_extra=min(rule.cost.max_extra, max_extra))
        if isinstance(self.noise, Decay):
            return level_contests(cost, self.noise, n, effort)
        assert isinstance(self.noise, Omit | Flip)
        return count_contests(cost, self.noise, ensemble, effort)


def _simplify(rule: Rule, n_features: int) -> tuple[Rule, tuple[Floats, Floats] | None]:
    """Return the rule, and the price of each feature as extra and as missing if they are not all alike."""
    if not isinstance(rule, Likelihood) or not rule.is_weighted:
        return rule, None
    if rule.prior is not None or rule.use_frequencies:
        raise TooLargeError("there is no exact method for a rule with a prior or with a store's frequencies")
    for rates in rule.omission, rule.commission:
        if np.ndim(rates) and len(rates) != n_features:
            raise ValueError(
                f"the rule has rates for {len(rates):,} features, but n_features is {n_features:,}"
            )
    omission, commission = (np.broadcast_to(rates, n_features) for rates in (rule.omission, rule.commission))
    if not np.ptp(omission) and not np.ptp(commission):
        return Likelihood(float(omission[0]), float(commission[0])), None
    with np.errstate(invalid="ignore"):
        prices = log(1 - omission) - log(commission), log(1 - commission) - log(omission)
    # A feature that is always off in a cue, or always on, has odds of 0 to 0, and says nothing.
    return rule, (np.where(omission == 1, 0, prices[0]), np.where(commission == 1, 0, prices[1]))
