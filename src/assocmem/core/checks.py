"""Checks of scalar arguments, so that each is refused in the same words everywhere."""

from numbers import Integral, Real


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
