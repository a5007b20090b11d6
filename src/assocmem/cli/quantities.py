"""Counts, rates and lists of them, as people type them in an option."""

import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from assocmem.files.numbers import parse_number

# Patterns of a million features, the widest that can be planned, number 2^1,000,000.
_MAX_BITS = 1_000_000
_POWER = re.compile(r"(2|10)\s*(?:\^|\*\*)\s*([0-9]{1,7}(?:\.[0-9]{1,20})?)")
_RANGE = re.compile(
    r"(?P<first>[^:]+):(?P<last>[^:]+):(?:x(?P<factor>[0-9]{1,9}(?:\.[0-9]+)?)|(?P<step>[^:]+))"
)
_LARGEST, _MOST_STEPS = 2**40, 10_000

Parse = Callable[[str, str], float]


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


def parse_counts(text: str, option: str) -> list[int]:
    """Read a list of whole numbers. The values of a range that grows by a factor are rounded.

    >>> parse_counts("5, 1e3, 2^12, 10:30:10, 100:400:x2", "--patterns")
    [5, 1000, 4096, 10, 20, 30, 100, 200, 400]
    """
    return [round(value) for value in _values(text, option, parse_count)]


def parse_rates(text: str, option: str) -> list[float]:
    """Read a list of probabilities.

    >>> parse_rates("5%, 0.1:0.3:0.1", "--flip")
    [0.05, 0.1, 0.2, 0.3]
    """
    return [float(value) for value in _values(text, option, parse_rate)]


def parse_tolerance(text: str) -> int | None:
    """Read the matcher's tolerance. "any" gives None."""
    if text.lower() != "any" and not text.isdecimal():
        raise ValueError(f'--tolerance must be a count or "any", got "{text}"')
    return int(text) if text.isdecimal() else None


def parse_groups(text: str | None) -> list[int] | None:
    """Read the sizes of `--groups`."""
    return None if text is None else [parse_count(size, "--groups") for size in text.split(",")]


def _values(text: str, option: str, parse: Parse) -> list[Decimal]:
    # No value of a list begins with a 0 and a digit, so 15,000 and 0,05 are each one number.
    if re.fullmatch(r"\d+,0\d+(,000)*%?", text):
        return _expand(text, option, parse)
    if re.search(r",0\d", text):
        raise ValueError(f'{option}: a comma separates values, so write 15000 or 0.05; got "{text}"')
    return [value for item in text.lower().split(",") for value in _expand(item, option, parse)]


def _expand(item: str, option: str, parse: Parse) -> list[Decimal]:
    """Return the values of a number, of FIRST:LAST:STEP, or of FIRST:LAST:xFACTOR, as exact decimals."""

    def read(text: str) -> Decimal:
        if (value := parse(text, option)) > _LARGEST:
            raise ValueError(f"{option} {text} is too large to simulate; `assocmem capacity` needs no trials")
        return Decimal(str(value))

    if ":" not in item:
        return [read(item)]
    if not (found := _RANGE.fullmatch(item)):
        raise ValueError(f'{option}: expected a range such as 100:200:20 or 2^4:2^16:x4, got "{item}"')
    values, last = [read(found["first"])], read(found["last"])
    factor, step = Decimal(found["factor"] or 1), read(found["step"] or "0")
    while values[-1] < (value := values[-1] * factor + step) <= last and len(values) < _MOST_STEPS:
        values.append(value)
    if value <= last or last < values[0]:
        raise ValueError(
            f'{option}: a range must rise to its end in at most {_MOST_STEPS:,} steps, got "{item}"'
        )
    return values


def _read(text: str, mark: str) -> Fraction | None:
    number = parse_number(text, mark)
    return None if number is None else Fraction(number[0], 10 ** number[1])
