"""The recall rule for known rates of noise."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from assocmem.core.checks import check_probability
from assocmem.core.rules import Cost, Rule


@dataclass(frozen=True)
class Likelihood(Rule):
    """The most probable pattern, when a 1 is lost at the rate `omission` and gained at `commission`.

    The best pattern has the least

        extra * ln((1 - omission) / commission) + missing * ln((1 - commission) / omission)

    A rate of 0 is a filter: `commission=0` gives the matcher. Equal rates give Hamming distance.
    """

    omission: float
    commission: float

    def __post_init__(self) -> None:
        total = check_probability("omission", self.omission) + check_probability(
            "commission", self.commission
        )
        if total >= 1:
            raise ValueError(
                f"omission + commission must be below 1, or a cue says nothing of its pattern; got {total:g}"
            )

    @cached_property
    def cost(self) -> Cost:
        if self.omission == 0 or self.commission == 0:
            return Cost(
                max_extra=math.inf if self.commission else 0, max_missing=math.inf if self.omission else 0
            )
        per_extra = math.log1p(-self.omission) - math.log(self.commission)
        per_missing = math.log1p(-self.commission) - math.log(self.omission)
        # As a ratio of whole numbers, costs that are equal in theory are equal in the machine too.
        smaller, larger = sorted([per_extra, per_missing])
        ratio = Fraction(smaller / larger).limit_denominator(2**24)
        if per_extra <= per_missing:
            return Cost(per_extra=ratio.numerator, per_missing=ratio.denominator)
        return Cost(per_extra=ratio.denominator, per_missing=ratio.numerator)
