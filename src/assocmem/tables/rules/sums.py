"""A sum among the columns of a row, in exact arithmetic."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.relations.consensus import exact_sum
from assocmem.tables.grid import LARGEST_INTEGER, Column, Rows
from assocmem.tables.rules.spelling import spell_name, spell_size

Columns = Sequence[Column] | Mapping[int, Column]

# Rounding errors stay within this many standard deviations 99 times in 100.
_USUAL_DEVIATIONS = 2.6


@dataclass(frozen=True)
class Sum:
    """The columns, by index and each times its coefficient, add up to `constant`."""

    terms: Mapping[int, int | Fraction]
    constant: int | Fraction = 0
    is_rounded: bool = False

    def scale(self, columns: Columns) -> int:
        """Return a multiplier that clears all fractions from the equation and from its columns."""
        finest = 10 ** max(columns[j].places for j in self.terms)
        return math.lcm(self.constant.denominator, *(finest * f.denominator for f in self.terms.values()))

    def in_units(self, columns: Columns) -> tuple[dict[int, int], int]:
        """Return the same equation in whole numbers, on the columns' units."""
        scale = self.scale(columns)
        terms = {j: factor * scale // 10 ** columns[j].places for j, factor in self.terms.items()}
        return terms, int(self.constant * scale)

    def misses(self, columns: Columns) -> tuple[NDArray[Any], NDArray[np.bool]]:
        """Return by how much each row misses, in the scale of `in_units`, and which rows have every term."""
        terms, constant = self.in_units(columns)
        is_checked = np.logical_and.reduce([columns[j].is_known for j in terms])
        return exact_sum([columns[j].units for j in terms], list(terms.values()), constant), is_checked

    def fails(self, columns: Columns) -> NDArray[np.bool]:
        """Mark the rows that have every term, and miss."""
        misses, is_checked = self.misses(columns)
        return np.asarray(is_checked & (misses != 0))

    def one_unit(self, columns: Columns) -> int:
        """Return the miss that the last digit of the first term makes."""
        first, factor = next(iter(self.in_units(columns)[0].items()))
        return abs(factor) * columns[first].step

    def slack(self, columns: Columns) -> int:
        """Return the largest miss that rounding each term explains."""
        steps = [abs(factor) * columns[j].step for j, factor in self.in_units(columns)[0].items()]
        return max(self.one_unit(columns), sum(steps) // 2)

    def usual_slack(self, columns: Columns) -> float:
        """Return the largest miss that rounding is likely to make: the errors of many terms mostly cancel."""
        steps = [abs(factor) * columns[j].step for j, factor in self.in_units(columns)[0].items()]
        return max(self.one_unit(columns), _USUAL_DEVIATIONS * math.hypot(*steps) / math.sqrt(12))

    def spell(self, columns: Sequence[Column]) -> str:
        """Write the equation, with `~` for a rounded one."""
        sides: tuple[list[str], list[str]] = ([], [])
        for j, factor in self.terms.items():
            name = spell_name(columns[j].name)
            sides[factor < 0].append(name if abs(factor) == 1 else f"{spell_size(factor)} * {name}")
        if self.constant:
            digits = spell_size(self.constant)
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


def fill_lone_blanks(
    given: Sequence[Column], sums: Sequence[Sum]
) -> tuple[list[Column], list[tuple[int, int, Rows]]]:
    """Fill each blank that is the only one in some sum, until none is.

    Returns a copy of the columns, and for each step the index of the sum, the column and its filled rows.
    """
    columns = [replace(c, units=c.units.copy(), is_known=c.is_known.copy()) for c in given]
    steps: list[tuple[int, int, Rows]] = []
    is_gaining = not all(column.is_known.all() for column in columns)
    while is_gaining:
        n_steps = len(steps)
        for index, rule in enumerate(sums):
            if not (is_open := np.sum([~columns[j].is_known for j in rule.terms], axis=0) == 1).any():
                continue
            terms, misses = rule.in_units(columns)[0], rule.misses(columns)[0]
            is_open &= abs(misses) <= LARGEST_INTEGER
            for j, factor in terms.items():
                if len(rows := np.flatnonzero(is_open & ~columns[j].is_known & (misses % factor == 0))):
                    columns[j].units[rows], columns[j].is_known[rows] = -misses[rows] // factor, True
                    steps.append((index, j, rows))
        is_gaining = len(steps) > n_steps
    return columns, steps


def on_shared_scales(columns: Sequence[Column], sums: Iterable[Sum]) -> list[Column]:
    """Give the columns of each sum one scale: prices that happen to be whole may need cents for a repair."""
    places, joined = (
        [column.places for column in columns],
        [[j for j in rule.terms if columns[j].floats is None] for rule in sums],
    )
    while uneven := [terms for terms in joined if len({places[j] for j in terms}) > 1]:
        for terms in uneven:
            finest = max(places[j] for j in terms)
            for j in terms:
                places[j] = finest
    return [column.with_places(finest) for column, finest in zip(columns, places, strict=True)]
