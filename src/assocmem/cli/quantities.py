"""Counts and rates as people type them in an option."""

import re
from fractions import Fraction

from assocmem.files.numbers import parse_number

# Patterns of a million features, the widest that can be planned, number 2^1,000,000.
_MAX_BITS = 1_000_000
_POWER = re.compile(r"(2|10)\s*(?:\^|\*\*)\s*([0-9]{1,7}(?:\.[0-9]{1,20})?)")


def parse_count(text: str, option: str) -> int:
    """Read a whole number. A fractional power, as `capacity` prints one, is rounded down.

    >>> [parse_count(text, "--patterns") for text in ("2^20", "1e6", "1,000,000", "2^3.5")]
    [1048576, 1000000, 1000000, 11]
    """
    if power := _POWER.fullmatch(text.strip()):
        base, (whole, part) = int(power[1]), divmod(Fraction(power[2]), 1)
        if whole * (base.bit_length() - 1) > _MAX_BITS:
            raise ValueError(f"{option} must be at most 2^{_MAX_BITS}, got {text}")
        return int(base**whole * Fraction(base ** float(part)))
    plain = text.strip().replace("_", "")
    # 1.000 is a thousand to some and one to others.
    readings = {
        value for mark in ".," if (value := _read(plain, mark)) is not None and value.denominator == 1
    }
    if re.fullmatch(r"[1-9][0-9]{0,2}(,[0-9]{3})+", plain):
        return int(plain.replace(",", ""))
    if len(readings) > 1:
        raise ValueError(f'{option} "{text}" is ambiguous; write it without the point')
    if not readings or min(readings) < 0:
        raise ValueError(f'{option} must be a whole number such as 5000, 1e6 or 2^55, got "{text}"')
    return int(readings.pop())


def parse_rate(text: str, option: str) -> float:
    """Read a probability.

    >>> [parse_rate(text, "--error") for text in ("0.01", "1%", "1e-2", "0,01")]
    [0.01, 0.01, 0.01, 0.01]
    """
    bare = text.strip().removesuffix("%").rstrip()
    value = _read(bare.replace(",", "."), ".")
    if value is not None and text.strip().endswith("%"):
        value /= 100
    if value is None or not 0 <= value <= 1:
        raise ValueError(f'{option} must be between 0 and 1, such as 0.05 or 5%, got "{text}"')
    return float(value)


def _read(text: str, mark: str) -> Fraction | None:
    number = parse_number(text, mark)
    return None if number is None else Fraction(number[0], 10 ** number[1])
