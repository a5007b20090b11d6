"""The limits on input, and checks of scalar arguments, so that each is refused in the same words."""

from numbers import Integral, Real

# Each limit is far above real use, and is checked before memory is spent.
MAX_FEATURES = 100_000_000
MAX_PATTERNS = 2**31 - 1
# Two weights add up to a distance, which a hit stores in 23 bits.
MAX_WEIGHT = 4_000_000
# Hits of one call. They take about 40 bytes each.
MAX_HITS = 200_000_000


def check_count(name: str, value: object, *, least: int = 0, most: int | None = None) -> int:
    """Return `value` as an int, if it is a whole number within the inclusive bounds."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    count = int(value)
    if count < least:
        raise ValueError(f"{name} must be at least {least:,}, got {count:,}")
    if most is not None and count > most:
        raise ValueError(f"{name} must be at most {most:,}, got {count:,}")
    return count


def check_probability(name: str, value: object) -> float:
    """Return `value` as a float, if it lies in [0, 1]."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number between 0 and 1, got {value!r}")
    if not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be between 0 and 1, got {value}")
    return float(value)
