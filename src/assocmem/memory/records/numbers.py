"""Numbers as overlapping windows, so that nearer numbers share more features."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.inputs.spelling import parse_float

Floats = NDArray[np.float64]

# The middle 80% of a column's values span about this many steps.
_STEPS_IN_SPREAD = 128
# For a column without a spread, a step is about 1% of the value.
_DEFAULT_STEP = 2.0**-7
# Smaller steps would tell apart numbers that differ only by a float's rounding.
_LEAST_STEP = 2.0**-36
# Finer levels only reward numbers that are near by chance.
LEVELS = ((8.0, 4), (1.0, 8))
"""For each level, the steps from one window to the next, and how many windows hold each number."""


class Scale(NamedTuple):
    """A number's position is asinh(number / unit) / step: linear around 0, and logarithmic far from it.

    Both are powers of two, so that they give away no stored value.
    """

    unit: float
    step: float

    @classmethod
    def from_numbers(cls, numbers: Floats) -> Self:
        sizes = np.abs(numbers[numbers != 0])
        # Amounts such as prices err in proportion. Numbers of both signs pass through 0, and do not.
        share = 0.5 if numbers.min() < 0 < numbers.max() else 0.1
        unit = _power_of_two(float(np.quantile(sizes, share))) if len(sizes) else 1.0
        rising = np.sort(cls(unit, 1.0).positions(numbers))
        n_outer = -(-len(rising) // 10)
        spread = max(0, rising[-1 - n_outer] - rising[n_outer]) if len(rising) > 1 else 0
        spread = spread or rising[-1] - rising[0]
        return cls(
            unit, max(_power_of_two(spread / _STEPS_IN_SPREAD), _LEAST_STEP) if spread else _DEFAULT_STEP
        )

    def positions(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.arcsinh(np.nan_to_num(numbers / self.unit)) / self.step

    def windows(self, numbers: Floats, level: int) -> NDArray[np.int64]:
        """Return the windows of one level that hold each number, of shape (n_numbers, n_windows)."""
        stride, n_windows = LEVELS[level]
        return np.floor(self.positions(numbers) / stride).astype(np.int64)[:, None] + np.arange(n_windows)

    def are_near(self, number: float, other: float) -> bool:
        """Say whether two numbers lie within a window of the second level: some 6% of the spread."""
        first, second = self.positions(np.array([number, other]))
        return bool(abs(first - second) <= math.prod(LEVELS[1]))


def read_numbers(texts: Sequence[str], mark: str | None = None) -> Floats:
    """Return the number in each text, or NaN. Without a decimal `mark`, take the one that reads more."""
    if mark is None:
        try:
            numbers = np.array([float(text or "nan") for text in texts])
            return np.where(np.isinf(numbers), np.nan, numbers)
        except ValueError:
            by_point, by_comma = read_numbers(texts, "."), read_numbers(texts, ",")
            best, other = sorted((by_point, by_comma), key=lambda numbers: int(np.isnan(numbers).sum()))
            return np.where(np.isnan(best), other, best)
    return np.array([parse_float(text, mark) for text in texts], np.float64)


def _power_of_two(number: float) -> float:
    return 2.0 ** min(round(math.log2(number)), 1023)
