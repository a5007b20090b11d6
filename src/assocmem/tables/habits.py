"""Tell a sum that errors break from a habit that good rows are free to break.

Errors fall on any column, in any kind of row. Exceptions to a habit gather in one column or one kind of row.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import counted, quoted
from assocmem.tables.grid import Column, Rows
from assocmem.tables.safeguards import SUSPICIOUS_SHARE, RowGroup, is_excess, mark_rounded, rare_groups
from assocmem.tables.sums import Sum

_LEAST_ERRORS_FOR_A_RATE = 5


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
