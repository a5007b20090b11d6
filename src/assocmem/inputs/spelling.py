"""Truth values, numbers and frequencies as people spell them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
# What programs write for a missing value. Where a cell may be a name, letter case counts: Na is sodium.
MISSING_MARKS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "-"})

# What `flag_code` gives besides 0 and 1. A dash and an x mean what the cells around them let them mean.
BLANK, UNKNOWN, DASH, TICK, NOT_A_FLAG = range(2, 7)

# These words can only be about presence, so they give a column its role whatever its name.
PRESENCE_WORDS = {
    **dict.fromkeys(("present", "observed", "detected", "affirmed", "confirmed"), True),
    **dict.fromkeys(("absent", "excluded", "undetected", "negated", "denied", "ruled out"), False),
    **dict.fromkeys(("not", "not present", "not observed", "not detected"), False),
}
_FLAGS = {
    **PRESENCE_WORDS,
    **dict.fromkeys(("true", "yes", "t", "y", "+", "pos", "positive", "\u2713", "\u2714"), True),
    **dict.fromkeys(("false", "no", "f", "n", "neg", "negative"), False),
    # REDCap's check boxes, and what Excel writes in German, French and Spanish.
    **dict.fromkeys(("checked", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("unchecked", "falsch", "faux", "falso"), False),
}
_UNKNOWN_WORDS = BLANKS | {
    "?",
    ".",
    "<na>",
    "unknown",
    "untested",
    "not tested",
    "not done",
    "nt",
    "nd",
    "n.d.",
    "n/d",
}
_DASHES = frozenset("-\u2013\u2014\u2212")
_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0*)?(?:e\+?0+)?")

# The Human Phenotype Ontology's terms for frequency, each at the middle of the range that defines it.
_HPO_FREQUENCIES = {
    "HP:0040280": 1.0,  # obligate
    "HP:0040281": 0.895,  # very frequent, 80-99%
    "HP:0040282": 0.545,  # frequent, 30-79%
    "HP:0040283": 0.17,  # occasional, 5-29%
    "HP:0040284": 0.025,  # very rare, 1-4%
    "HP:0040285": 0.0,  # excluded
}
# Identification tables mark a test on which the strains of a species differ.
_VARIABLE_WORDS = frozenset({"v", "d", "variable", "+/-", "-/+", "\xb1"})
# A table of percentages has a common feature somewhere, whereas a slip such as 1.2 or 9.9 stays below this.
_LEAST_TOP_PERCENTAGE = 50
_SHARE = re.compile(r"([0-9]{1,15}) ?(?:/|of) ?([1-9][0-9]{0,15})")

_SPACERS = " \xa0\u202f\u2009'\u2019"
_GRAMMARS = {
    mark: re.compile(
        rf"""(?P<sign>[-+\u2212]?)
        (?P<whole>[0-9]* | [1-9][0-9]{{0,2}} (?P<spacer>[{other}{_SPACERS}])
                           (?:[0-9]{{2,3}}(?P=spacer))* [0-9]{{3}})
        (?:[{mark}](?P<fraction>[0-9]*))?
        (?:[eE](?P<exponent>[-+]?[0-9]{{1,3}}))?""",
        re.VERBOSE,
    )
    for mark, other in (".,", ",.")
}
_CURRENCY = re.compile(r"[A-Z]{0,2}[$£¥\u0e3f\u20a0-\u20c0]|\b(?:CHF|EUR|GBP|USD|Ft|Kč|kr|zł)\b")
_CURRENCY_AT_AN_END = re.compile(
    rf"(?:^|(?<=^[-+\u2212(]))(?:{_CURRENCY.pattern})\s*|\s*(?:{_CURRENCY.pattern})(?=\)?$)"
)
_DIGITS = re.compile(r"[.,]?[0-9](?:.*[0-9])?[.,]?")
_SIGNS = re.compile(r"[-+\u2212()]")
# The lengths are bounded, so that a long cell of digits costs no more than a short one.
_LONGEST_NUMBER = 100
# Floats end at about 1e308.
_LARGEST_EXPONENT = 300


def is_blank(text: str) -> bool:
    """Say whether a cell is empty or says NA. No program spells that as chemists spell sodium."""
    return text.lower() in BLANKS and text != "Na"


def parse_flag(text: str) -> bool | None:
    """Return the truth value of 0, 1, 1.0, TRUE, no and the like, or None for anything else."""
    lowered = text.lower()
    number = _ZERO_OR_ONE.fullmatch(lowered)
    return number[1] == "1" if number else _FLAGS.get(lowered)


@lru_cache(1 << 8)
def flag_code(text: str) -> int:
    """Return 0, 1, BLANK, UNKNOWN (such as NA), DASH, TICK (an x) or NOT_A_FLAG."""
    if not text:
        return BLANK
    if text in ("x", "X"):
        return TICK
    if text in _DASHES:
        return DASH
    if (flag := parse_flag(text)) is not None:
        return int(flag)
    return UNKNOWN if text.lower() in _UNKNOWN_WORDS else NOT_A_FLAG


def parse_frequency(text: str) -> float | None:
    """Return a frequency that is no plain number, NaN if it is said to be unknown, or else None.

    >>> parse_frequency("3/4"), parse_frequency("HP:0040280"), parse_frequency("-"), parse_frequency("often")
    (0.75, 1.0, nan, None)
    """
    if share := _SHARE.fullmatch(text):
        return int(share[1]) / int(share[2])
    return float("nan") if flag_code(text) in (UNKNOWN, DASH) else _HPO_FREQUENCIES.get(text)


def parse_probability(text: str, *, has_signs: bool = False) -> float | None:
    """Do as `parse_frequency` for a cell of a matrix. With `has_signs`, a dash is the opposite of +.

    >>> [parse_probability(text, has_signs=True) for text in ("+", "-", "v", "ND")]
    [1.0, 0.0, 0.5, nan]
    """
    code = flag_code(text)
    if code < BLANK or (code == DASH and has_signs):
        return float(code == 1)
    return 0.5 if text.lower() in _VARIABLE_WORDS else parse_frequency(text)


def are_percentages(values: NDArray[np.float64]) -> bool:
    """Say whether probabilities are in per cent: numbers above 1 are the rule, and not a slip or two."""
    n_large, n_fractions = int((values > 1).sum()), int(((values > 0) & (values < 1)).sum())
    is_usual = n_large > 2 * n_fractions and 2 * n_large > int((values == 1).sum())
    return is_usual and bool(np.nanmax(values) >= _LEAST_TOP_PERCENTAGE)


def parse_float(text: str, mark: str | None = None) -> float | None:
    """Return a number, with 0.25 for 25% and NaN for a blank, or else None. Without `mark`, either serves.

    >>> parse_float("1,234.5"), parse_float("12,5%"), parse_float("NA"), parse_float("tall")
    (1234.5, 0.125, nan, None)
    """
    if text.lower() in BLANKS:
        return float("nan")
    bare = text.removesuffix("%").rstrip()
    number = parse_number(bare, mark or ".") or parse_number(bare, mark or ",")
    if number is None or abs(number[0]) >= 10 ** (_LARGEST_EXPONENT + number[1]):
        return None
    places = number[1] if bare == text else number[1] + 2
    return float(number[0] / 10**places)


@lru_cache(1 << 16)
def parse_number(text: str, mark: str = ".") -> tuple[int, int] | None:
    """Return (units, places), which stands for units / 10**places, or None if the text is no number.

    >>> parse_number("($1,234.50)"), parse_number("1 234,5", mark=","), parse_number("12 kg")
    ((-123450, 2), (12345, 1), None)
    """
    if len(text) > _LONGEST_NUMBER:
        return None
    text, is_money = _CURRENCY_AT_AN_END.subn("", text, count=1)
    if is_money and text == "-":  # an accountant's zero
        return 0, 0
    if text[:1] == "(" and text[-1] == ")":  # an accountant's minus
        text = "-" + text[1:-1]
    number = _GRAMMARS[mark].fullmatch(text)
    if not number or not (number["whole"] or number["fraction"]):
        return None
    fraction = number["fraction"] or ""
    units = int(number["whole"].replace(number["spacer"] or " ", "") + fraction)
    places = len(fraction) - int(number["exponent"] or 0)
    return (units if number["sign"] in "+" else -units) * 10 ** max(0, -places), max(0, places)


def spell_number(
    units: int, places: int, *, mark: str = ".", like: Iterable[str] = (), beside: Iterable[str] = ()
) -> str:
    """Write units / 10**places with the grouping, minus and currency that the cells `like` show.

    A column may mix currencies, so the cells `beside`, of the same row, have the first say in which it is.
    """
    models = [
        (cell, n[0], d) for cell in like if (n := parse_number(cell, mark)) and (d := _DIGITS.search(cell))
    ]
    spacers = (number["spacer"] for *_, digits in models if (number := _GRAMMARS[mark].fullmatch(digits[0])))
    whole, fraction = divmod(abs(units), 10**places)
    text = f"{whole:,}".replace(",", next(filter(None, spacers), ""))
    text += f"{mark}{fraction:0{places}}" if places else ""
    sign = "-" if units < 0 else ""
    if not models:
        return sign + text
    cell, value, digits = min(models, key=lambda model: (model[1] < 0) != (units < 0))
    text = cell[: digits.start()] + text + cell[digits.end() :]
    if (value < 0) != (units < 0):
        text = sign + _SIGNS.sub("", text)
    currencies = filter(None, map(_CURRENCY.search, chain(beside, [cell])))
    return _CURRENCY.sub(lambda _: next(currencies)[0], text)
