"""Shorten sums by means of others, and find the short sums that a basis implies but does not list."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from assocmem.tables.learn.copies import lone_copies
from assocmem.tables.rules.elimination import Equation, System
from assocmem.tables.rules.sums import Sum, tidy_sum

# A second sum may be this many times as long as the longest sum that it comes from. A longer one only chains
# several sums together, and would pass off a total with an unlisted part as confirmed.
LONGEST_SECOND_SUM = 4 / 3


def shortened(rounded: Sequence[Sum]) -> list[Sum]:
    """Return sums that say the same, each with as few terms as taking others from it can leave."""
    sums = list(rounded)
    for at, rule in enumerate(sums):
        if not rule.constant:
            terms = _shortest(_equation(rule), _by_column(sums[:at] + sums[at + 1 :])).terms
            if 2 < len(terms) < len(rule.terms):
                sums[at] = replace(tidy_sum(terms), is_rounded=rule.is_rounded)
    return sums


def second_sums(sums: Sequence[Sum]) -> list[Sum]:
    """Return, for columns that stand in one exact sum only, a short implied sum with other columns.

    A table with row and column totals has one sum more than its basis. Without it, the cells of that
    sum would seem to have a single witness.
    """
    exact = [rule for rule in sums if not rule.is_rounded and not rule.constant]
    by_column, found = _by_column(exact), list[Sum]()
    copies = lone_copies(sums)
    counts = Counter(j for rule in exact for j in rule.terms)
    for rule in exact:
        lone = [j for j in rule.terms if counts[j] == 1]
        if len(lone) == 1 and lone[0] not in copies:
            others = rule.terms.keys() - set(lone)
            near = [equation for j in others for equation in by_column[j]]
            system = System(list({id(equation): equation for equation in near}.values())).free(
                [*others, *lone]
            )
            if (equation := system.solved.get(lone[0])) and others.isdisjoint(equation.terms):
                terms = _shortest(equation, by_column, keeping=lone[0], avoiding=frozenset(others)).terms
                if len(terms) <= LONGEST_SECOND_SUM * max(len(other.terms) for other in near):
                    found.append(tidy_sum(terms))
                    counts.update(terms.keys())
    return found


def _equation(rule: Sum) -> Equation:
    return Equation({j: int(factor) for j, factor in rule.terms.items()}, 0)


def _by_column(sums: Sequence[Sum]) -> dict[int, list[Equation]]:
    equations: dict[int, list[Equation]] = {}
    for equation in (_equation(rule) for rule in sums if not rule.constant):
        for j in equation.terms:
            equations.setdefault(j, []).append(equation)
    return equations


def _shortest(
    equation: Equation,
    by_column: Mapping[int, Sequence[Equation]],
    keeping: int | None = None,
    avoiding: frozenset[int] = frozenset(),
) -> Equation:
    """Take other equations from one for as long as that shortens it."""
    while True:
        options = (equation.without(j, other) for j in equation.terms for other in by_column.get(j, ()))
        allowed = (
            o for o in options if avoiding.isdisjoint(o.terms) and (keeping is None or keeping in o.terms)
        )
        best = min(allowed, key=lambda option: len(option.terms), default=equation)
        if len(best.terms) >= len(equation.terms):
            return equation
        equation = best
