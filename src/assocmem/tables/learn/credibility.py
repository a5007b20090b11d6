"""Judge one proposed sum: is it true, rounded, chance, or a tendency with valid exceptions?

Errors fall on any column, in any kind of row. Valid exceptions gather in one column or one kind of row.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, pdtrc

from assocmem.core.messages import counted, quoted
from assocmem.kernels.modular import PRIME
from assocmem.relations.consensus import commonest, distinct_rows, exact_sum, is_beyond_chance, unusual_rows
from assocmem.relations.modular import Echelon
from assocmem.tables.grid import Column, Rows
from assocmem.tables.learn.blocks import failing_block
from assocmem.tables.rules.sums import Sum

# Larger ones put digits side by side, as in 1000 * state + county.
MAX_COEFFICIENT = 9

_LEAST_SHARE = 2 / 3
_LEAST_ROUNDED_SHARE = 0.85
_LEAST_DISTINCT_ROWS = 5
_ROUNDING_SAMPLE = 20_000
# Two rounded parts miss their rounded total this often. More parts miss it more often.
_ROUNDING_RATE = 0.25
SUSPICIOUS_SHARE = 0.1

_LEAST_ERRORS_FOR_A_RATE = 5


@dataclass(frozen=True)
class RowGroup:
    """Rows that `columns` set apart. Every sum must hold in most of them too. `note` is for the user."""

    rows: Rows
    columns: frozenset[int]
    note: str = ""


def rare_groups(columns: Sequence[Column], indices: Iterable[int]) -> Iterator[RowGroup]:
    """Yield, for each mostly-zero or nearly constant column, the rows in which it is not."""
    for j in indices:
        column = columns[j]
        if len(unusual := unusual_rows(column.units[column.is_known])):
            yield RowGroup(np.flatnonzero(column.is_known)[unusual], frozenset({j}))


def is_credible(rule: Sum, sample: Sequence[Column], groups: Sequence[RowGroup]) -> bool:
    """Say whether a sum holds in most rows, in most rows of each group, and not by chance."""
    largest = max(abs(float(factor)) for factor in rule.terms.values())
    # With a constant, such coefficients number things: row = 4 * year + quarter - 8000.
    if len(rule.terms) < 2 or largest > (1 if rule.constant else MAX_COEFFICIENT):
        return False
    if rule.is_rounded and not could_be_rounded(rule, sample):
        return False
    misses, is_checked = rule.misses(sample)
    slack = rule.slack(sample) if rule.is_rounded else 0
    fails = is_checked & (abs(misses) > slack)
    least = _LEAST_ROUNDED_SHARE if rule.is_rounded else _LEAST_SHARE
    if not is_checked.any() or fails.sum() > (1 - least) * is_checked.sum():
        return False
    # Rounding has a hard limit, whereas a mere likeness trails off.
    if np.sum(fails & (abs(misses) <= 3 * slack)) > 1 + 0.03 * is_checked.sum():
        return False
    rate = fails.sum() / is_checked.sum()
    if rate and any(_is_broken_in(group, rule, fails, is_checked, rate) for group in groups):
        return False
    if rate and any(_lacks_term(group, rule, sample, misses * fails) for group in groups):
        return False
    terms, constant = rule.in_units(sample)
    values = np.column_stack([sample[j].units[is_checked] for j in terms])
    distinct = distinct_rows(values)
    return (
        len(distinct) >= _LEAST_DISTINCT_ROWS
        and not _falls_apart(distinct_rows(values[~fails[is_checked]]))
        and is_beyond_chance(distinct, list(terms.values()), constant, n_columns=len(sample), tolerance=slack)
    )


def could_be_rounded(rule: Sum, columns: Sequence[Column]) -> bool:
    """Say whether a sum has parts, all of which vary by more than rounding would hide."""
    terms, slack = rule.in_units(columns)[0], rule.slack(columns)
    spreads = [abs(factor) * columns[j].units[columns[j].is_known].std() for j, factor in terms.items()]
    return len(terms) > 2 and bool(min(spreads) > slack)


def mark_rounded(sums: Sequence[Sum], columns: Sequence[Column], *, is_given: bool = False) -> list[Sum]:
    """Mark the sums that miss by one unit in many rows, and seldom by more."""
    # It takes more rows to overrule the user than to doubt a learnt sum.
    least_rows = 10 if is_given else 3
    suspects, rows, n_near, n_checks = set(), set(), 0, 0
    if sums and (n_rows := len(columns[0].units)) > _ROUNDING_SAMPLE:
        chosen = np.sort(np.random.default_rng(0).choice(n_rows, _ROUNDING_SAMPLE, replace=False))
        columns = [column.take(chosen) for column in columns]
    for index, rule in enumerate(sums):
        misses, is_checked = rule.misses(columns)
        failing = np.flatnonzero(is_checked & (misses != 0))
        near = failing[abs(misses[failing]) <= rule.one_unit(columns)]
        n_near, n_checks = n_near + len(near), n_checks + int(is_checked.sum())
        share, purity = len(near) / max(is_checked.sum(), 1), len(near) / max(len(failing), 1)
        if (share >= 0.04 and purity >= 0.5) or (share >= 0.02 and purity >= 0.8 and len(near) >= 10):
            suspects.add(index)
            rows.update(near[:least_rows].tolist())
    # In a small table, rounding itself may well miss in only a row or two.
    is_typical = not is_given and len(sums) > 1 and bdtr(n_near, n_checks, _ROUNDING_RATE) > 0.01
    if len(rows) < least_rows and not is_typical:
        return list(sums)
    return [replace(rule, is_rounded=True) if index in suspects else rule for index, rule in enumerate(sums)]


def _falls_apart(values: NDArray[np.int64]) -> bool:
    """Say whether rows that keep a sum keep a second one too, so that it is two shorter ones in disguise."""
    rank = len(Echelon.of(np.vstack([values.T % PRIME, np.ones(len(values), np.int64)])).rows)
    if rank >= min(values.shape):
        return False
    # A tax at a fixed rate is a second relation too, but leaves total = net + tax whole.
    rated = {
        k for j, k in combinations(range(values.shape[1]), 2) if _is_fixed_rate(values[:, j], values[:, k])
    }
    return not rated or rank < max(values.shape[1] - len(rated), 2)


def _is_fixed_rate(first: NDArray[np.int64], second: NDArray[np.int64]) -> bool:
    """Say whether two columns are in a fixed proportion, other than one to one."""
    at = int(np.argmax(first != 0))
    one, other = int(first[at]), int(second[at])
    if not one or not other or exact_sum([first, second], [other, -one]).any():
        return False
    return max(abs(one), abs(other)) // math.gcd(one, other) > 1


def _is_broken_in(
    group: RowGroup, rule: Sum, fails: NDArray[np.bool], is_checked: NDArray[np.bool], rate: float
) -> bool:
    n_failing, n_checked = fails[group.rows].sum(), is_checked[group.rows].sum()
    is_unrelated = group.columns.isdisjoint(rule.terms)
    if n_failing and 2 * n_failing >= n_checked + is_unrelated:
        return True
    # An error in one of the group's own columns puts its row in the group, so more failures are normal.
    is_frequent = n_failing > max(1, SUSPICIOUS_SHARE * n_checked)
    return bool(is_unrelated and is_frequent and is_excess(n_failing, 2 * rate * n_checked))


def _lacks_term(group: RowGroup, rule: Sum, sample: Sequence[Column], misses: NDArray[Any]) -> bool:
    """Say whether the sum misses by just what a rare column holds, which errors there could outnumber."""
    if len(group.columns) > 1 or not group.columns.isdisjoint(rule.terms) or not misses[group.rows].any():
        return False
    column, scale = sample[min(group.columns)], rule.scale(sample)
    usual = commonest(column.units[column.is_known])
    pairs = zip(misses[group.rows].tolist(), column.units[group.rows].tolist(), strict=True)
    matches = [
        abs(own - usual) for miss, own in pairs if abs(miss) * 10**column.places == abs(own - usual) * scale
    ]
    return sum(matches) > 1 and len(matches) >= SUSPICIOUS_SHARE * len(group.rows)


def is_excess(count: int, expected: float, level: float = 0.001) -> bool:
    """Say whether a Poisson count of this mean would seldom be as high."""
    return bool(count > 0 and pdtrc(count - 1, expected) < level)


def exception_groups(sums: Sequence[Sum], columns: Sequence[Column]) -> list[RowGroup]:
    """Return the rows that break some sum more often than errors, at their rate elsewhere, would."""
    marked = zip(sums, mark_rounded(sums, columns), strict=True)
    if not (exact := [rule for rule, mark in marked if len(rule.terms) == 2 or not mark.is_rounded]):
        return []
    record = _Record(exact, columns)
    return [*record.loose_copies(), *record.loose_rare_terms()] or list(record.loose_sums())


def wrecked_rows(sums: Sequence[Sum], fails: NDArray[np.bool]) -> NDArray[np.bool]:
    """Mark the rows that break most sums, such as a shifted row or one of averages. They prove nothing."""
    taken: set[int] = set()
    apart = []
    for index, rule in sorted(enumerate(sums), key=lambda item: len(item[1].terms)):
        if len(rule.terms) > 2 and taken.isdisjoint(rule.terms):
            taken.update(rule.terms)
            apart.append(index)
    return np.asarray(fails[apart].sum(axis=0) > max(2, len(apart) / 2))


def lone_copies(sums: Sequence[Sum]) -> frozenset[int]:
    """Return the columns that follow one other column, unless they belong to a sum that is repeated whole.

    Where billed and paid differ, or one is blank, nothing in the numbers says that this is an error.
    """
    pairs = (rule.terms for rule in sums if len(rule.terms) == 2)
    copied = frozenset(j for terms in pairs if min(terms.values()) < 0 for j in terms)
    return copied - _family(sums, _in_repeated_sums(sums))


def _in_repeated_sums(sums: Sequence[Sum]) -> set[int]:
    """Return the terms of the longer sums in which every term has a copy."""
    copied = {j for rule in sums if len(rule.terms) == 2 for j in rule.terms}
    return {j for rule in sums if len(rule.terms) > 2 and copied >= set(rule.terms) for j in rule.terms}


def _family(sums: Sequence[Sum], members: set[int]) -> set[int]:
    """Return these columns and all copies of them."""
    linked = {j for rule in sums if len(rule.terms) == 2 and members & set(rule.terms) for j in rule.terms}
    return members if linked == members else _family(sums, linked)


class _Record:
    """Which rows of the whole table break which sums."""

    def __init__(self, sums: Sequence[Sum], columns: Sequence[Column]) -> None:
        self._sums, self._columns = sums, columns
        self._fails = np.empty((len(sums), len(columns[0].units)), np.bool)
        self._n_checked = np.empty(len(sums))
        for index, rule in enumerate(sums):
            misses, is_checked = rule.misses(columns)
            self._fails[index] = is_checked & (misses != 0)
            # A block of rows under another rule is set aside later, and says nothing against the sum.
            if len(rule.terms) > 2 and (block := failing_block(is_checked, self._fails[index])):
                self._fails[index, block.rows] = False
            self._n_checked[index] = max(is_checked.sum(), 1)
        self._fails[:, wrecked_rows(sums, self._fails)] = False
        self._lengths = np.array([len(rule.terms) for rule in sums])

    def loose_copies(self) -> Iterator[RowGroup]:
        """Yield where two mostly equal columns, such as billed and paid, differ of their own accord."""
        is_copy = self._lengths == 2
        copied = {j for rule in self._sums if len(rule.terms) == 2 for j in rule.terms}
        summed = {j for rule in self._sums if len(rule.terms) > 2 for j in rule.terms}
        is_other_error = self._fails[~is_copy].any(axis=0) & ~self._fails[is_copy].any(axis=0)
        is_measured = is_other_error.sum() >= _LEAST_ERRORS_FOR_A_RATE
        cell_rate = is_other_error.mean() / max(len(summed - copied), 1) if is_measured else 0
        in_copied_sums = _in_repeated_sums(self._sums)
        for index in np.flatnonzero(is_copy).tolist():
            family = _family(self._sums, set(self._sums[index].terms))
            differs = self._fails[index].copy()
            if family & in_copied_sums:
                # A sum is repeated whole. One of its terms cannot differ alone unless it is wrong.
                is_other = [len(rule.terms) == 2 and family.isdisjoint(rule.terms) for rule in self._sums]
                differs &= self._fails[is_other].any(axis=0)
            expected = 2 * cell_rate * self._n_checked[index] if family & summed else 0
            if is_excess(differs.sum(), expected, 0.1):
                yield self._group(index, np.flatnonzero(differs))

    def loose_rare_terms(self) -> Iterator[RowGroup]:
        """Yield where a sum fails just when a mostly-zero term is not zero: it may have the wrong term."""
        summed = {j for rule in self._sums for j in rule.terms}
        n_broken = self._fails.any(axis=0).sum()
        for group in rare_groups(self._columns, summed):
            share = len(group.rows) / self._fails.shape[1]
            for index in (at for at, rule in enumerate(self._sums) if group.columns <= rule.terms.keys()):
                inside = group.rows[self._fails[index, group.rows]]
                n_failing, length = self._fails[index].sum(), self._lengths[index]
                n_outside = n_failing - len(inside)
                # Errors in the rare column all land inside, and those in other terms in proportion.
                a_column = max(
                    (n_broken - n_failing) / max(len(summed) - length, 1), n_outside / (length - 1)
                )
                expected = 1.5 * a_column + n_outside * share / (1 - share)
                is_gathered = len(inside) > 1 and is_excess(len(inside), n_failing * share, 0.3)
                if is_gathered and is_excess(len(inside), expected):
                    yield self._group(index, inside)

    def loose_sums(self) -> Iterator[RowGroup]:
        """Yield where a sum often fails although others do not, or where one column is often to blame."""
        counts = self._fails.sum(axis=1)
        for index in np.flatnonzero(counts > np.maximum(SUSPICIOUS_SHARE * self._n_checked, 4)).tolist():
            exposure = self._n_checked * self._lengths
            others = np.delete(counts / exposure, index)
            is_odd = len(others) > 1 and is_excess(counts[index], 3 * np.median(others) * exposure[index])
            if is_odd or any(map(self._is_often_blamed, self._sums[index].terms)):
                yield self._group(index, np.flatnonzero(self._fails[index]))

    def _is_often_blamed(self, column: int) -> bool:
        is_own = np.array([column in rule.terms for rule in self._sums])
        blamed = self._fails[is_own].all(axis=0).sum()
        is_most = blamed > 0.75 * self._fails[is_own].any(axis=0).sum()
        return bool(
            is_own.sum() > 1 and is_most and blamed > SUSPICIOUS_SHARE * self._n_checked[is_own].min()
        )

    def _group(self, index: int, rows: Rows) -> RowGroup:
        rule, n_rows = self._sums[index], counted(int(self._fails[index].sum()), "row")
        note = f"not using {quoted(rule.spell(self._columns))}: it fails in {n_rows}, which may well be right"
        return RowGroup(rows, frozenset(rule.terms), note)
