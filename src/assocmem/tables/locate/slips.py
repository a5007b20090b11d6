"""How likely a person is to type one number for another."""

import re
from collections.abc import Iterator
from decimal import Decimal

from assocmem.core.messages import Word
from assocmem.tables.grid import Column


class Slip(Word):
    """The kinds of slip, as a reason names them."""

    WRONG_DIGIT = "a wrong digit"
    TRANSPOSED = "transposed digits"
    DROPPED_DIGIT = "a dropped digit"
    EXTRA_DIGIT = "an extra digit"
    THOUSANDS = "a factor of 1,000"
    DECIMAL_POINT = "a factor of 10 or 100"
    SIGN = "a wrong sign"
    VALUE_ABOVE = "a copy of the cell above"
    LEFT_BLANK = "a cell left blank"
    SWAP = "swapped cells"


# The share of all slips that each kind makes up. They are rough, and need only be right within a factor of
# two or so, since a change takes odds in the hundreds.
SHARES = {
    Slip.WRONG_DIGIT: 0.16,
    Slip.TRANSPOSED: 0.14,
    Slip.DROPPED_DIGIT: 0.14,
    Slip.EXTRA_DIGIT: 0.14,
    Slip.THOUSANDS: 0.08,
    Slip.DECIMAL_POINT: 0.06,
    Slip.SIGN: 0.08,
    Slip.VALUE_ABOVE: 0.07,
    Slip.LEFT_BLANK: 0.05,
    Slip.SWAP: 0.08,
}

# Any other miss is taken to be as likely between 1 and 10 units as between 10 and 100, and so on: a miss of
# n units then has the chance 1 / (BREADTH * n), for two signs and a range of about e**8.
BREADTH = 16
# People adjust figures by round amounts, so this share of other misses has a single significant digit.
ROUND_MISS_SHARE = 0.05

_CODE = re.compile(r"-1|-9+|-?999+|-?99+[78]")
# Where the sums come out right without the cell, they may be skipping it, so more numbers are suspect.
_SKIPPED_CODE = re.compile(rf"{_CODE.pattern}|-\d|-?(?:9+[6-9]|88+|77+)")
_DIGITS = "0123456789"


def likeliest_slip(true: int, typed: int, column: Column) -> tuple[float, Slip | None]:
    """Return the chance that a slip turns `true` into `typed`, both in units, and the likeliest such slip."""
    chances: dict[Slip, float] = {}
    if typed == -true:
        chances[Slip.SIGN] = 1
    elif typed == 1000 * true:
        chances[Slip.THOUSANDS] = 1
    elif true == 1000 * typed or typed == 10**6 * true:
        chances[Slip.THOUSANDS] = 0.2
    elif typed == 10 * true:
        # One zero too many is the commonest of these.
        chances[Slip.DECIMAL_POINT] = 0.55
    elif typed == 100 * true or true in (10 * typed, 100 * typed):
        chances[Slip.DECIMAL_POINT] = 0.15
    if true * typed >= 0:
        for right, wrong in zip(_spellings(true, column), _spellings(typed, column), strict=True):
            for slip, chance in _digit_slips(right, wrong):
                chances[slip] = max(chance, chances.get(slip, 0))
    if not chances:
        return 0.0, None
    weighted = {slip: SHARES[slip] * chance for slip, chance in chances.items()}
    # A zero dropped or added at the end is better known as a factor.
    name = Slip.DECIMAL_POINT if Slip.DECIMAL_POINT in weighted else max(weighted, key=weighted.__getitem__)
    return sum(weighted.values()), name


def looks_like_a_code(true: int, typed: int, column: Column) -> bool:
    """Say whether a cell may hold a code for a missing value, such as -1 or 999, that nobody declared."""
    whole, rest = divmod(typed, 10**column.places)
    pattern = _SKIPPED_CODE if true == 0 else _CODE
    return not rest and typed != -true and bool(pattern.fullmatch(str(whole)))


def roundness(steps: int) -> float:
    """Return how many times likelier a miss of this size is than its neighbours, for being round."""
    digits = str(steps)
    return (
        1 + ROUND_MISS_SHARE * 10.0 ** (len(digits) - 1) if len(digits.rstrip("0")) == 1 < len(digits) else 1
    )


def possible_originals(typed: int, column: Column) -> set[int]:
    """Return the units that one slip could have turned into `typed`."""
    originals = {
        -typed,
        *(typed * 10**k for k in (1, 2, 3)),
        *(typed // 10**k for k in (1, 2, 3, 6) if not typed % 10**k),
    }
    sign, padding = -1 if typed < 0 else 1, _padding(column)
    text = str(abs(typed) // padding)
    for at in range(len(text) + 1):
        start, rest = text[:at], text[at:]
        texts = [start + digit + end for digit in _DIGITS for end in (rest, rest[1:])]
        texts += [start + rest[1:] or "0", start + rest[1:2] + rest[:1] + rest[2:]]
        originals.update(sign * int(other) * padding for other in texts)
    return originals - {typed}


def _padding(column: Column) -> int:
    """Return the power of ten by which units are finer than the last decimal that people write."""
    return int(min(column.last_digit, 10**column.places))


def _spellings(units: int, column: Column) -> tuple[str, ...]:
    """Return a number's digits as a till takes them and, if it has decimals, as they are written."""
    size, padding = abs(units), _padding(column)
    if not column.places:
        return (str(size),)
    written = f"{Decimal(size).scaleb(-column.places).normalize():f}"
    return str(size // padding) if size % padding == 0 else "", written


def _digit_slips(right: str, wrong: str) -> Iterator[tuple[Slip, float]]:
    """Yield each slip in the digits that gives `wrong`, with the share of such slips that do."""
    n_digits = len(right) - ("." in right)
    if len(wrong) == len(right) + 1 and right:
        if n_ways := _n_deletions(wrong, right):
            # Half of all extra digits are a key that was struck twice.
            at = _first_difference(right, wrong)
            is_doubled = at > 0 and wrong[at] == wrong[at - 1]
            yield Slip.EXTRA_DIGIT, n_ways / (20 * (n_digits + 1)) + is_doubled / (2 * n_digits)
    elif len(wrong) <= len(right) and wrong:
        # Zeros that came to stand first are not seen.
        if len(wrong) < len(right) and (n_ways := _n_deletions(right, wrong.zfill(len(right) - 1))):
            yield Slip.DROPPED_DIGIT, n_ways / n_digits
        wrong = wrong.zfill(len(right))
        at = _first_difference(right, wrong)
        if right[at + 1 :] == wrong[at + 1 :]:
            yield Slip.WRONG_DIGIT, 1 / (9 * n_digits)
        elif right[at + 2 :] == wrong[at + 2 :] and right[at : at + 2] == wrong[at : at + 2][::-1]:
            yield (
                Slip.DECIMAL_POINT if "." in right[at : at + 2] else Slip.TRANSPOSED,
                1 / max(n_digits - 1, 1),
            )


def _first_difference(one: str, other: str) -> int:
    return next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), len(one))


def _n_deletions(longer: str, shorter: str) -> int:
    return sum(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))
