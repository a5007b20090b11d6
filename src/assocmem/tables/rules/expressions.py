"""Arithmetic on the cells of a row, as a tree that is walked. No text of a rule ever runs as code."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.rules.sums import Sum

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Added:
    """Terms, each with the sign 1 or -1."""

    parts: tuple[tuple[int, "Expression"], ...]


@dataclass(frozen=True)
class Multiplied:
    """Factors, each with the power 1 or -1."""

    parts: tuple[tuple[int, "Expression"], ...]


# An int is the index of a column, and a Fraction is a number.
Expression = int | Fraction | Added | Multiplied


def difference(left: Expression, right: Expression) -> Added:
    """Return left - right."""
    return Added(((1, left), (-1, right)))


def columns_in(expression: Expression) -> tuple[int, ...]:
    """Return each column that an expression reads, once."""
    if isinstance(expression, Added | Multiplied):
        return tuple(dict.fromkeys(j for _, part in expression.parts for j in columns_in(part)))
    return (expression,) if isinstance(expression, int) else ()


def evaluate(expression: Expression, values: Mapping[int, Floats]) -> tuple[Floats, Floats]:
    """Return a numerator and a denominator, since an equation without division is easier to solve."""
    one = np.ones(1)
    if isinstance(expression, int):
        return values[expression], one
    if isinstance(expression, Fraction):
        return one * expression.numerator, one * expression.denominator
    top, bottom = (0 * one if isinstance(expression, Added) else one), one
    for sign, part in expression.parts:
        above, below = evaluate(part, values)
        if isinstance(expression, Added):
            top, bottom = top * below + sign * above * bottom, bottom * below
        else:
            top, bottom = (top * above, bottom * below) if sign > 0 else (top * below, bottom * above)
    return top, bottom


def value_of(expression: Expression, values: Mapping[int, Floats]) -> Floats:
    """Return an expression's value, which is not finite where it divides by zero."""
    with np.errstate(all="ignore"):
        top, bottom = evaluate(expression, values)
        return top / bottom


def as_sum(expression: Expression) -> Sum | None:
    """Return the equation `expression = 0` as a sum, or None if it multiplies or divides by a column."""
    if (form := _linear_form(expression)) is None:
        return None
    terms = {j: factor for j, factor in form.items() if j is not None and factor}
    return Sum(terms, -form.get(None, Fraction(0)))


def _linear_form(expression: Expression) -> dict[int | None, Fraction] | None:
    """Return each column's coefficient, and under None the constant."""
    if isinstance(expression, int):
        return {expression: Fraction(1)}
    if isinstance(expression, Fraction):
        return {None: expression}
    whole: dict[int | None, Fraction] = {} if isinstance(expression, Added) else {None: Fraction(1)}
    for sign, part in expression.parts:
        if (form := _linear_form(part)) is None:
            return None
        if isinstance(expression, Added):
            for j, factor in form.items():
                whole[j] = whole.get(j, Fraction(0)) + sign * factor
        elif form.keys() == {None}:
            if sign < 0 and not form[None]:
                raise ValueError("the rule divides by zero")
            whole = {j: factor * form[None] ** sign for j, factor in whole.items()}
        elif sign > 0 and whole.keys() == {None}:
            whole = {j: factor * whole[None] for j, factor in form.items()}
        else:
            return None
    return whole
