"""Refuse given rules that contradict each other."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from assocmem.core.messages import counted, listed, quoted
from assocmem.tables.grid import Column
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.conditions import ALWAYS, Clause, Comparison, Condition
from assocmem.tables.rules.elimination import Equation, System
from assocmem.tables.rules.expressions import as_sum
from assocmem.tables.rules.linear import RowSum
from assocmem.tables.rules.sums import Sum

# A strict inequality must be met by more than the error of the linear programme.
_LEAST_MARGIN = 1e-9


class _Limit(NamedTuple):
    """The terms of `linear` stand to its constant as `sign` says. `text` is the rule that demands it."""

    text: str
    linear: Sum
    sign: str


def check_consistent(rules: Sequence[Rule], columns: Sequence[Column], origin: str) -> None:
    """Raise ValueError if the sums, the linear inequalities and the if-then rules leave no room for a row."""
    sums = {r.text: r.sum for r in rules if isinstance(r, RowSum) and r.is_across and r.is_exact}
    _check_sums(sums, columns, origin)
    demands: dict[Clause, list[_Limit]] = {ALWAYS: []}
    for rule in rules:
        if isinstance(rule, Condition):
            demands.setdefault(rule.premise, []).extend(_limits(rule.text, rule.demand))
    always = [*(_Limit(text, linear, "=") for text, linear in sums.items()), *demands[ALWAYS]]
    for premise, limits in demands.items():
        context = list(_limits("", premise))
        everything = always if premise == ALWAYS else [*always, *limits]
        # A premise that the other rules exclude never applies, which does no harm.
        if not limits or (premise != ALWAYS and not _is_feasible(context + always)):
            continue
        if not _is_feasible(context + everything):
            texts = _culprits(context, everything)
            verb = "contradict each other" if len(texts) > 1 else "contradicts itself"
            rows = "row" if premise == ALWAYS else 'row that meets the "if"'
            raise ValueError(f"{origin}: {listed(texts)} {verb}, so no {rows} can satisfy them")


def _check_sums(sums: Mapping[str, Sum], columns: Sequence[Column], origin: str) -> None:
    """Refuse sums that no row can satisfy, or that together leave a varied column only one value."""
    texts = list(sums)
    # Each equation carries a marker, at a negative index, which shows the ones that a result came from.
    equations = [Equation(*rule.in_units(columns)) for rule in sums.values()]
    marked = [Equation({**terms, ~index: 1}, target) for index, (terms, target) in enumerate(equations)]
    system = System(marked).free(sorted({j for rule in sums.values() for j in rule.terms}))
    for terms, target in [*system.rest, *system.solved.values()]:
        sources = [texts[~j] for j in sorted(terms, reverse=True) if j < 0]
        cells = [j for j in terms if j >= 0]
        start = f"{origin}: {listed(sources)} contradict each other"
        if not cells and target:
            raise ValueError(f"{start}, so no row can satisfy them")
        if len(cells) == 1 and len(sources) > 1:
            column = columns[cells[0]]
            n_other = np.sum(column.units[column.is_known] != target // terms[cells[0]])
            if 2 * n_other > column.is_known.sum():
                rows = counted(int(n_other), "row")
                raise ValueError(f"{start} unless {quoted(column.name)} has one value, which {rows} lack")


def _limits(text: str, clause: Clause) -> Iterator[_Limit]:
    """Yield the linear comparisons that must all be true for a clause to be."""
    for test in clause[0] if len(clause) == 1 else ():
        if isinstance(test, Comparison) and (linear := as_sum(test.gap)) is not None:
            yield _Limit(text, linear, test.sign)


def _culprits(context: list[_Limit], limits: list[_Limit]) -> list[str]:
    """Return rules that contradict each other, none of which can be left out."""
    for text in dict.fromkeys(limit.text for limit in limits):
        others = [limit for limit in limits if limit.text != text]
        if not _is_feasible(context + others):
            limits = others
    return list(dict.fromkeys(limit.text for limit in limits))


def _is_feasible(limits: Sequence[_Limit]) -> bool:
    others = [limit for limit in limits if limit.sign != "!="]
    return _has_margin(others) and all(
        any(_has_margin([*others, limit._replace(sign=sign)]) for sign in "<>")
        for limit in limits
        if limit.sign == "!="
    )


def _has_margin(limits: Sequence[_Limit]) -> bool:
    """Find the greatest margin, up to 1, by which real numbers can meet every strict inequality."""
    from scipy.optimize import linprog

    places = {j: at for at, j in enumerate({j for limit in limits for j in limit.linear.terms})}
    rows, ends = [], []
    for _, linear, sign in limits:
        for side in {"=": (1, -1), "<": (1,), ">": (-1,)}[sign[0]]:
            row = np.zeros(len(places) + 1)
            row[[places[j] for j in linear.terms]] = [side * float(f) for f in linear.terms.values()]
            row[-1] = sign in ("<", ">")
            rows.append(row)
            ends.append(side * float(linear.constant))
    if not rows:
        return True
    result = linprog(
        [0] * len(places) + [-1], np.array(rows), ends, bounds=[*[(None, None)] * len(places), (0, 1)]
    )
    is_infeasible = result.status == 2
    return not is_infeasible and (result.fun is None or bool(-result.fun > _LEAST_MARGIN))
