"""Write names, texts and numbers so that the parser of rules reads them back."""

import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

KEYWORDS = frozenset(
    {"if", "then", "and", "or", "by", "at", "of", "row", "rows", "above", "below", "sum", "previous", "next"}
)

_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")


def spell_text(text: str) -> str:
    """Return a text in quotes, on one line."""
    return '"' + " ".join(text.splitlines()).replace('"', '""') + '"'


def spell_name(name: str) -> str:
    """Return a column's name, in quotes unless it is one plain word."""
    return name if _PLAIN_NAME.fullmatch(name) and name.lower() not in KEYWORDS else spell_text(name)


def spell_size(number: int | Fraction) -> str:
    """Return a number as a plain decimal, without its sign."""
    return f"{Decimal(abs(number.numerator)) / number.denominator:f}"


def spell_keys(names: Iterable[str]) -> str:
    """Return the end of a rule that holds within groups, such as " by county, year"."""
    keys = ", ".join(map(spell_name, names))
    return f" by {keys}" if keys else ""
