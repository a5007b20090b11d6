"""A sum among columns: how it is written, read and checked."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.files.detect_header import plain_name
from assocmem.relations.consensus import exact_sum
from assocmem.tables.grid import LARGEST_INTEGER, Column, Grid

_TOKEN = re.compile(
    r"""\s*(?: (?P<comment>\#.*) | (?P<operator>==?|[-+*~])
    | (?P<quoted>"(?:[^"]|"")*"|`[^`]*`) | (?P<word>[^-+*=~\#"`\s][^-+*=~\#"`]*) | (?P<stray>\S) )""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[0-9]{1,30}(?:\.[0-9]{1,18})?")
_OTHER_ALGEBRA = re.compile(r"^\(|^[^(]*\)$|/|^[0-9.]+\s*[^\W\d]$")
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")


@dataclass(frozen=True)
class Sum:
    """The columns, by index and each times its coefficient, add up to `constant`."""

    terms: Mapping[int, int | Fraction]
    constant: int | Fraction = 0
    is_rounded: bool = False

    def scale(self, columns: Sequence[Column]) -> int:
        """Return a multiplier that clears all fractions from the equation and from its columns."""
        finest = 10 ** max(columns[j].places for j in self.terms)
        return math.lcm(self.constant.denominator, *(finest * f.denominator for f in self.terms.values()))

    def in_units(self, columns: Sequence[Column]) -> tuple[dict[int, int], int]:
        """Return the same equation in whole numbers, on the columns' units."""
        scale = self.scale(columns)
        terms = {j: factor * scale // 10 ** columns[j].places for j, factor in self.terms.items()}
        return terms, int(self.constant * scale)

    def misses(self, columns: Sequence[Column]) -> tuple[NDArray[Any], NDArray[np.bool]]:
        """Return by how much each row misses, in the scale of `in_units`, and which rows have every term."""
        terms, constant = self.in_units(columns)
        is_checked = np.logical_and.reduce([columns[j].is_known for j in terms])
        return exact_sum([columns[j].units for j in terms], list(terms.values()), constant), is_checked

    def fails(self, columns: Sequence[Column]) -> NDArray[np.bool]:
        """Mark the rows that have every term, and miss."""
        misses, is_checked = self.misses(columns)
        return np.asarray(is_checked & (misses != 0))

    def one_unit(self, columns: Sequence[Column]) -> int:
        """Return the miss that the last digit of the first term makes."""
        first, factor = next(iter(self.in_units(columns)[0].items()))
        return abs(factor) * columns[first].step

    def slack(self, columns: Sequence[Column]) -> int:
        """Return the largest miss that rounding each term explains."""
        steps = [abs(factor) * columns[j].step for j, factor in self.in_units(columns)[0].items()]
        return max(self.one_unit(columns), sum(steps) // 2)

    def spell(self, columns: Sequence[Column]) -> str:
        """Write the equation, with `~` for a rounded one."""
        sides: tuple[list[str], list[str]] = ([], [])
        for j, factor in self.terms.items():
            name = _spell_name(columns[j].name)
            sides[factor < 0].append(name if abs(factor) == 1 else f"{_spell_size(factor)} * {name}")
        if self.constant:
            digits = _spell_size(self.constant)
            is_name = any(column.name == digits for column in columns)
            sides[self.constant > 0].append(digits + (("0" if "." in digits else ".0") if is_name else ""))
        return (" ~ " if self.is_rounded else " = ").join(" + ".join(side) or "0" for side in sides)


def tidy_sum(terms: Mapping[int, int]) -> Sum:
    """Arrange a sum as people write it, with the shorter side, which is the total, first."""
    ordered = sorted(terms.items())
    sign = 1 if ordered[0][1] > 0 else -1
    n_left = sum(sign * factor > 0 for _, factor in ordered)
    if 0 < len(ordered) - n_left < n_left:
        sign = -sign
    ordered.sort(key=lambda term: sign * term[1] < 0)
    return Sum({j: sign * factor for j, factor in ordered})


def with_lone_blanks_filled(given: Sequence[Column], sums: Sequence[Sum]) -> list[Column]:
    """Return a copy in which each blank that is the only one in some sum is filled, until none is."""
    columns = [replace(c, units=c.units.copy(), is_known=c.is_known.copy()) for c in given]
    is_gaining = not all(column.is_known.all() for column in columns)
    while is_gaining:
        is_gaining = False
        for rule in sums:
            terms, misses = rule.in_units(columns)[0], rule.misses(columns)[0]
            is_open = (sum(~columns[j].is_known for j in terms) == 1) & (abs(misses) <= LARGEST_INTEGER)
            for j, factor in terms.items():
                if len(rows := np.flatnonzero(is_open & ~columns[j].is_known & (misses % factor == 0))):
                    columns[j].units[rows], columns[j].is_known[rows] = -misses[rows] // factor, True
                    is_gaining = True
    return columns


def parse_sums(lines: Iterable[str], grid: Grid, origin: str = "constraints") -> dict[str, Sum]:
    """Read equations, one a line, and return them by their text. Nothing in them is evaluated."""
    sums = {}
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise TypeError(f"{origin} must be equations such as 'total = a + b', got {line!r}")
        tokens = [token for token in _TOKEN.finditer(line.strip()) if not token["comment"]]
        try:
            if tokens:
                sums[line.strip()[: tokens[-1].end()].strip()] = _parse_equation(tokens, grid)
        except ValueError as error:
            raise ValueError(f"{origin}, line {number}: {error}") from None
    return sums


def _parse_equation(tokens: list[re.Match[str]], grid: Grid) -> Sum:
    equals = [at for at, token in enumerate(tokens) if token["operator"] in ("=", "==", "~")]
    if len(equals) != 1 or re.search("[<>!]$", tokens[equals[0] - 1]["word"] or ""):
        raise ValueError(f"expected one equation such as total = a + b, got {quoted(tokens[0].string)}")
    totals: dict[int | None, Fraction] = {}
    for side, part in ((1, tokens[: equals[0]]), (-1, tokens[equals[0] + 1 :])):
        for sign, factors in _split_terms(part):
            column, factor = _parse_product(factors, grid)
            totals[column] = totals.get(column, Fraction(0)) + side * sign * factor
    terms = {column: factor for column, factor in totals.items() if column is not None and factor}
    if not terms:
        raise ValueError(f"{quoted(tokens[0].string)} says nothing about any column")
    return Sum(terms, -totals.get(None, Fraction(0)), tokens[equals[0]]["operator"] == "~")


def _split_terms(tokens: list[re.Match[str]]) -> list[tuple[int, list[re.Match[str]]]]:
    """Return each term's sign and factors."""
    shape = "".join(token["operator"] or ("?" if token["stray"] else "x") for token in tokens)
    if not re.fullmatch(r"[-+]?x(?:[-+*]x)*", shape):
        raise ValueError("each side must be columns and numbers joined by +, - or *, with every quote closed")
    return [
        (-1 if term[1] == "-" else 1, tokens[term.start(2) : term.end(2) : 2])
        for term in re.finditer(r"([-+]?)(x(?:\*x)*)", shape)
    ]


def _parse_product(factors: list[re.Match[str]], grid: Grid) -> tuple[int | None, Fraction]:
    column, coefficient = None, Fraction(1)
    for token in factors:
        word = (token["word"] or "").strip()
        # A bare 2019 is the column of that name, unless it multiplies something.
        if _NUMBER.fullmatch(word) and (word not in grid.names or len(factors) > 1):
            coefficient *= Fraction(word)
        elif _OTHER_ALGEBRA.search(word) and plain_name(word) not in map(plain_name, grid.names):
            raise ValueError(f"{quoted(word)} is no column; write terms as in 2 * a, without brackets or /")
        elif column is None:
            column = grid.find(word or token["quoted"][1:-1].replace('""', '"'))
        else:
            raise ValueError("a column can be multiplied by a number, but not by another column")
    return column, coefficient


def _spell_name(name: str) -> str:
    one_line = " ".join(name.splitlines())
    return name if _PLAIN_NAME.fullmatch(name) else '"' + one_line.replace('"', '""') + '"'


def _spell_size(number: int | Fraction) -> str:
    return f"{Decimal(abs(number.numerator)) / number.denominator:f}"
