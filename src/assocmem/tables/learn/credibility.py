"""Judge one proposed sum: does it hold in most rows, in every kind of row, and not by chance?"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from assocmem.kernels.modular import PRIME
from assocmem.relations.consensus import commonest, distinct_rows, exact_sum, is_beyond_chance, unusual_rows
from assocmem.relations.modular import Echelon
from assocmem.tables.grid import Column, Rows
from assocmem.tables.learn.rounded import could_be_rounded
from assocmem.tables.rules.sums import Sum

# Larger ones put digits side by side, as in 1000 * state + county.
MAX_COEFFICIENT = 9
# A sum must hold in this share of the rows. A rounded one is easier to meet by chance, so it takes more.
LEAST_SHARE = 2 / 3
LEAST_ROUNDED_SHARE = 0.85
# Fewer rows fit a sum of three columns by luck too often.
LEAST_DISTINCT_ROWS = 5
# Rounding has a hard limit, whereas a mere likeness trails off. So at most this share of the rows, and one
# more, may miss a rounded sum by up to this many times what rounding explains.
MOST_NEAR_MISSES = 0.03
_NEAR_SLACKS = 3
# Errors are seldom in more than this share of any kind of row.
SUSPICIOUS_SHARE = 0.1
# A count that chance gives this seldom is an excess.
EXCESS_LEVEL = 0.001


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
    least = LEAST_ROUNDED_SHARE if rule.is_rounded else LEAST_SHARE
    if not is_checked.any() or fails.sum() > (1 - least) * is_checked.sum():
        return False
    if np.sum(fails & (abs(misses) <= _NEAR_SLACKS * slack)) > 1 + MOST_NEAR_MISSES * is_checked.sum():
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
        len(distinct) >= LEAST_DISTINCT_ROWS
        and not _falls_apart(distinct_rows(values[~fails[is_checked]]))
        and is_beyond_chance(distinct, list(terms.values()), constant, n_columns=len(sample), tolerance=slack)
    )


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


def is_excess(count: int, expected: float, level: float = EXCESS_LEVEL) -> bool:
    """Say whether a Poisson count of this mean would seldom be as high."""
    return bool(count > 0 and pdtrc(count - 1, expected) < level)
