"""Find running totals, and values that are carried over from one row to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from assocmem.relations.consensus import distinct_rows, is_beyond_chance
from assocmem.tables.grid import Column, Rows
from assocmem.tables.groups import NO_ROW, Order
from assocmem.tables.rules.elimination import Equation
from assocmem.tables.rules.linear import RunningSum
from assocmem.tables.rules.spelling import spell_keys, spell_name
from assocmem.tables.rules.sums import Sum

# Published series are revised without their past, so a running total may fail more often than a row's sum.
LEAST_HOLDING_SHARE = 2 / 3
# A step must take this many values, or it is a counter and no running total.
LEAST_DISTINCT_STEPS = 5

_N_PROBES = 24
_SAMPLE_ROWS = 1500
# Among more columns than this, a step is only sought in single columns, and not in pairs.
_MAX_COLUMNS_FOR_PAIRS = 40
_MAX_TRIES_PER_COLUMN = 3

Terms = dict[int, int]


def learn_running_sums(
    columns: Sequence[Column], orders: Sequence[Order], sums: Sequence[Sum]
) -> list[RunningSum]:
    """Return at most one rule for each column, which ties it to the row before in one of the `orders`.

    A rule that follows from the others and from the `sums` across a row is left out.
    """
    best: dict[int, tuple[tuple[int, int], RunningSum]] = {}
    rng = np.random.default_rng(0)
    for forward in orders:
        for word, order in (("previous", forward), ("next", forward.reversed())):
            rows = rng.permutation(np.flatnonzero(order.before != NO_ROW))[:_SAMPLE_ROWS]
            if len(rows) < LEAST_DISTINCT_STEPS:
                continue
            sample = [column.take(own) for own in (rows, order.before[rows]) for column in columns]
            for j, step in _likely_steps(sample, with_carried=word == "previous"):
                rule = Sum({j: 1} | {k: -factor for k, factor in step.items()})
                if share := _holding_share(rule, sample):
                    # A shorter rule wins unless it fails clearly more often.
                    merit = round(20 * share) - len(step), round(share * len(order.before[order.before >= 0]))
                    if j not in best or merit > best[j][0]:
                        text = _spell(j, step, columns, word) + spell_keys(order.keys)
                        if any(columns[k % len(columns)].floats is not None for k in rule.terms):
                            rule = replace(rule, is_rounded=True)
                        best[j] = merit, RunningSum(text, rule, columns, order)
    return _independent([rule for _, rule in best.values()], sums, len(columns))


def _independent(rules: Sequence[RunningSum], sums: Sequence[Sum], width: int) -> list[RunningSum]:
    """Leave out implied rules, as they would count one piece of evidence twice."""
    if not rules:
        return []
    known = [{j + shift: int(f) for j, f in rule.terms.items()} for rule in sums for shift in (0, width)]
    pivots: dict[int, Equation] = {}

    def is_new(terms: Terms) -> bool:
        equation = Equation(terms, 0)
        for j, pivot in pivots.items():
            if j in equation.terms:
                equation = equation.without(j, pivot)
        if equation.terms:
            pivots[min(equation.terms)] = equation
        return bool(equation.terms)

    for terms in known:
        is_new(terms)
    ordered = sorted(rules, key=lambda rule: (len(rule.terms), rule.columns))
    return [rule for rule in ordered if is_new({j: int(f) for j, f in rule.sum.terms.items()})]


def _likely_steps(sample: Sequence[Column], *, with_carried: bool) -> Iterator[tuple[int, Terms]]:
    """Yield a column, and terms that equal it in a few rows. Half of `sample` is the row before."""
    width = len(sample) // 2
    values = np.array([column.units[:_N_PROBES] / 10.0**column.places for column in sample])
    now, before = values[:width], values[width:]
    steps: list[Terms] = [{k: sign} for k in range(width) for sign in (1, -1)]
    amounts = np.stack([now, -now], axis=1).reshape(len(steps), -1)
    if 1 < width <= _MAX_COLUMNS_FOR_PAIRS:
        first, second = np.array(list(combinations(range(width), 2))).T
        for one, other in ((1, -1), (-1, 1), (1, 1)):
            steps += [{k: one, m: other} for k, m in zip(first.tolist(), second.tolist(), strict=True)]
            amounts = np.vstack([amounts, one * now[first] + other * now[second]])
    finest = 10.0 ** -max(column.places for column in sample)
    for j, at in _matches(now - before, amounts, finest):
        if j not in steps[at]:
            yield j, {width + j: 1} | steps[at]
    for j, k in _matches(now, before, finest) if with_carried else ():
        if j != k:
            yield j, {width + k: 1}


def _matches(left: np.ndarray, right: np.ndarray, unit: float) -> Iterator[tuple[int, int]]:
    """Yield the pairs of a row of `left` and a row of `right` that agree in half the non-zero entries."""
    left, right = (np.round(side / max(unit, 1e-6)) for side in (left, right))
    counts = np.zeros((len(left), len(right)), np.uint8)
    for own, other in zip(np.where(left == 0, np.nan, left).T, right.T, strict=True):
        counts += own[:, None] == other
    least = np.maximum(np.count_nonzero(left, axis=1) / 2, 3)
    for j in np.flatnonzero(counts.max(axis=1) >= least).tolist():
        likeliest = np.argsort(-counts[j].astype(int), kind="stable")[:_MAX_TRIES_PER_COLUMN]
        yield from ((j, at) for at in likeliest.tolist() if counts[j, at] >= least[j])


def _holding_share(rule: Sum, sample: Sequence[Column]) -> float:
    """Return the share of the rows with a step in which the rule holds, or 0 if it is not credible."""
    (j, *others), width = rule.terms, len(sample) // 2
    misses, is_checked = rule.misses(sample)
    terms, _ = rule.in_units(sample)
    change = sample[j].units - sample[width + j].units
    is_moving = is_checked & ((change != 0) | (misses != 0))
    holds = is_moving & (misses == 0)
    if (
        holds.sum() < LEAST_HOLDING_SHARE * is_moving.sum()
        or len(np.unique(change[holds])) < LEAST_DISTINCT_STEPS
    ):
        return 0
    # The change is set against the step, since a slow series resembles its own past anyway.
    steps = [k for k in others if k != width + j]
    first: Rows = change if width + j in terms else sample[j].units
    values = distinct_rows(np.column_stack([first, *(sample[k].units for k in steps)])[is_moving])
    factors = [terms[j], *(terms[k] for k in steps)]
    return (
        float(holds.sum() / is_moving.sum())
        if is_beyond_chance(values, factors, 0, n_columns=2 * width)
        else 0
    )


def _spell(j: int, step: Terms, columns: Sequence[Column], word: str) -> str:
    text = ""
    for k, factor in sorted(step.items(), key=lambda term: -term[1]):
        name = spell_name(columns[k % len(columns)].name)
        text += (" + " if factor > 0 else " - ") + (name if k < len(columns) else f"{word}({name})")
    return f"{spell_name(columns[j].name)} = {text.removeprefix(' + ')}"
