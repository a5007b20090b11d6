"""Tell a sum that errors break from a habit that good rows are free to break.

Errors fall on any column, in any kind of row. Exceptions to a habit gather in one column or one kind of row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from assocmem.constraint.consensus import is_beyond_chance, unusual_rows
from assocmem.files.source import counted, quoted
from assocmem.tables.grid import Column, Rows
from assocmem.tables.sums import Sum

# Larger ones put digits side by side, as in 1000 * state + county.
MAX_COEFFICIENT = 9

_LEAST_SHARE = 2 / 3
_LEAST_ROUNDED_SHARE = 0.85
_LEAST_DISTINCT_ROWS = 5
_SUSPICIOUS_SHARE = 0.1


@dataclass(frozen=True)
class RowGroup:
    """Rows that `columns` set apart. Every sum must hold in most of them too. `note` is for the user."""

    rows: Rows
    columns: frozenset[int]
    note: str = ""


def rare_groups(columns: Sequence[Column]) -> Iterator[RowGroup]:
    """Yield, for each mostly-zero or nearly constant column, the rows in which it is not."""
    for j, column in enumerate(columns):
        if len(unusual := unusual_rows(column.units[column.is_known])):
            yield RowGroup(np.flatnonzero(column.is_known)[unusual], frozenset({j}))


def is_credible(rule: Sum, sample: Sequence[Column], groups: Sequence[RowGroup]) -> bool:
    """Say whether a sum holds in most rows, in most rows of each group, and not by chance."""
    largest = max(map(abs, rule.terms.values()))
    # With a constant, such coefficients number things: row = 4 * year + quarter - 8000.
    if len(rule.terms) < 2 + rule.is_rounded or largest > (1 if rule.constant else MAX_COEFFICIENT):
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
    terms, constant = rule.in_units(sample)
    values = np.column_stack([sample[j].units[is_checked] for j in terms])
    # A row that repeats, such as all zeros, is no new evidence.
    distinct = values[list({row.tobytes(): index for index, row in enumerate(values)}.values())]
    return (
        len(distinct) >= _LEAST_DISTINCT_ROWS
        and all((np.ptp(distinct, axis=0) != 0).tolist())
        and is_beyond_chance(distinct, list(terms.values()), constant, n_columns=len(sample), tolerance=slack)
    )


def mark_rounded(sums: Sequence[Sum], columns: Sequence[Column]) -> list[Sum]:
    """Mark the sums that miss by one unit in many rows, and seldom by more."""
    suspects, rows = set(), set()
    for index, rule in enumerate(sums):
        misses, is_checked = rule.misses(columns)
        failing = np.flatnonzero(is_checked & (misses != 0))
        near = failing[abs(misses[failing]) <= rule.one_unit(columns)]
        share, purity = len(near) / max(is_checked.sum(), 1), len(near) / max(len(failing), 1)
        if (share >= 0.04 and purity >= 0.5) or (share >= 0.02 and purity >= 0.8 and len(near) >= 10):
            suspects.add(index)
            rows.update(near[:10].tolist())
    if len(rows) < 3:
        return list(sums)
    return [replace(rule, is_rounded=True) if index in suspects else rule for index, rule in enumerate(sums)]


def exception_groups(sums: Sequence[Sum], columns: Sequence[Column]) -> list[RowGroup]:
    """Return the rows that break some sum more often than errors, at their rate elsewhere, would."""
    if not sums:
        return []
    record = _Record(sums, columns)
    return list(record.loose_copies()) or list(record.loose_sums())


class _Record:
    """Which rows of the whole table break which sums."""

    def __init__(self, sums: Sequence[Sum], columns: Sequence[Column]) -> None:
        self._sums, self._columns = sums, columns
        self._fails = np.empty((len(sums), len(columns[0].units)), np.bool_)
        self._n_checked = np.empty(len(sums))
        for index, rule in enumerate(sums):
            misses, is_checked = rule.misses(columns)
            self._fails[index] = is_checked & (abs(misses) > (rule.slack(columns) if rule.is_rounded else 0))
            self._n_checked[index] = max(is_checked.sum(), 1)
        self._lengths = np.array([len(rule.terms) for rule in sums])

    def loose_copies(self) -> Iterator[RowGroup]:
        """Yield where two mostly equal columns, such as billed and paid, differ of their own accord."""
        is_copy = self._lengths == 2
        copied = {j for rule in self._sums if len(rule.terms) == 2 for j in rule.terms}
        summed = {j for rule in self._sums if len(rule.terms) > 2 for j in rule.terms}
        is_other_error = self._fails[~is_copy].any(axis=0) & ~self._fails[is_copy].any(axis=0)
        cell_rate = is_other_error.mean() / max(len(summed - copied), 1)
        in_copied_sums = {
            j for s in self._sums if len(s.terms) > 2 and copied >= set(s.terms) for j in s.terms
        }
        for index in np.flatnonzero(is_copy):
            family = self._family(set(self._sums[index].terms))
            differs = self._fails[index].copy()
            if family & in_copied_sums:
                # A sum is repeated whole. One of its terms cannot differ alone unless it is wrong.
                is_other = [len(rule.terms) == 2 and family.isdisjoint(rule.terms) for rule in self._sums]
                differs &= self._fails[is_other].any(axis=0)
            expected = 2 * cell_rate * self._n_checked[index] if family & summed else 0
            if _is_excess(differs.sum(), expected, 0.02):
                yield self._group(index, differs)

    def loose_sums(self) -> Iterator[RowGroup]:
        """Yield where a sum often fails although others do not, or where one column is often to blame."""
        counts = self._fails.sum(axis=1)
        for index in np.flatnonzero(counts > np.maximum(_SUSPICIOUS_SHARE * self._n_checked, 4)):
            exposure = self._n_checked * self._lengths
            others = np.delete(counts / exposure, index)
            is_odd = len(others) > 1 and _is_excess(counts[index], 3 * np.median(others) * exposure[index])
            if is_odd or any(map(self._is_often_blamed, self._sums[index].terms)):
                yield self._group(index, self._fails[index])

    def _is_often_blamed(self, column: int) -> bool:
        is_own = np.array([column in rule.terms for rule in self._sums])
        blamed = self._fails[is_own].all(axis=0).sum()
        is_most = blamed > 0.75 * self._fails[is_own].any(axis=0).sum()
        return bool(
            is_own.sum() > 1 and is_most and blamed > _SUSPICIOUS_SHARE * self._n_checked[is_own].min()
        )

    def _family(self, members: set[int]) -> set[int]:
        """Return these columns and all copies of them."""
        linked = {j for s in self._sums if len(s.terms) == 2 and members & set(s.terms) for j in s.terms}
        return members if linked == members else self._family(linked)

    def _group(self, index: int, is_exception: NDArray[np.bool_]) -> RowGroup:
        rule, n_rows = self._sums[index], counted(int(self._fails[index].sum()), "row")
        note = f"not using {quoted(rule.spell(self._columns))}: it fails in {n_rows}, which may well be right"
        return RowGroup(np.flatnonzero(is_exception), frozenset(rule.terms), note)


def _is_broken_in(
    group: RowGroup, rule: Sum, fails: NDArray[np.bool_], is_checked: NDArray[np.bool_], rate: float
) -> bool:
    n_failing, n_checked = fails[group.rows].sum(), is_checked[group.rows].sum()
    if 2 * n_failing > n_checked:
        return True
    # An error in one of the group's own columns puts its row in the group, so more failures are normal.
    is_unrelated = group.columns.isdisjoint(rule.terms)
    is_frequent = n_failing > max(1, _SUSPICIOUS_SHARE * n_checked)
    return bool(is_unrelated and is_frequent and _is_excess(n_failing, 2 * rate * n_checked))


def _is_excess(count: int, expected: float, level: float = 0.001) -> bool:
    """Say whether a Poisson count of this mean would seldom be as high."""
    return bool(count > 0 and pdtrc(count - 1, expected) < level)
