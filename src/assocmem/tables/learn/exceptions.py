"""Find the sums whose failures are probably valid exceptions.

Errors fall on any column, in any kind of row. Valid exceptions gather in one column or one kind of row.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import counted, quoted
from assocmem.tables.grid import Column, Rows
from assocmem.tables.learn.blocks import failing_block
from assocmem.tables.learn.copies import in_repeated_sums, with_copies
from assocmem.tables.learn.credibility import SUSPICIOUS_SHARE, RowGroup, is_excess, rare_groups
from assocmem.tables.learn.rounded import mark_rounded
from assocmem.tables.rules.sums import Sum

# Two columns that are mostly equal are dropped on weak evidence that they differ more than errors explain.
COPY_LEVEL = 0.1
# Errors are commoner in some sums than in others, by up to this factor.
UNEVEN_ERRORS = 3

# The rate of errors in other columns is taken as 0 until it rests on this many.
_LEAST_ERRORS_FOR_A_RATE = 5
# So few failures are never suspicious, however small the table.
_FEW_FAILURES = 4
# A column is to blame for its sums if it explains this share of their failures.
_MOST_BLAME = 0.75
# A mostly-zero column may have this many times the errors of another.
_RARE_COLUMN_ERRORS = 1.5
# Failures lean towards the rows of such a column if chance does that less often than this.
_GATHERED_LEVEL = 0.3
# Failures often fall into the rows of a column that fills more than this share, so there it takes more.
_RARE_SHARE, _COMMON_GATHERED_LEVEL = 0.2, 0.01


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
        in_copied_sums = in_repeated_sums(self._sums)
        for index in np.flatnonzero(is_copy).tolist():
            family = with_copies(self._sums, set(self._sums[index].terms))
            differs = self._fails[index].copy()
            if family & in_copied_sums:
                # A sum is repeated whole. One of its terms cannot differ alone unless it is wrong.
                is_other = [len(rule.terms) == 2 and family.isdisjoint(rule.terms) for rule in self._sums]
                differs &= self._fails[is_other].any(axis=0)
            expected = 2 * cell_rate * self._n_checked[index] if family & summed else 0
            if is_excess(differs.sum(), expected, COPY_LEVEL):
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
                per_column = max(
                    (n_broken - n_failing) / max(len(summed) - length, 1), n_outside / (length - 1)
                )
                expected = _RARE_COLUMN_ERRORS * per_column + n_outside * share / (1 - share)
                level = _GATHERED_LEVEL if share <= _RARE_SHARE else _COMMON_GATHERED_LEVEL
                is_gathered = len(inside) > 1 and is_excess(len(inside), n_failing * share, level)
                if is_gathered and is_excess(len(inside), expected):
                    yield self._group(index, inside)

    def loose_sums(self) -> Iterator[RowGroup]:
        """Yield where a sum often fails although others do not, or where one column is often to blame."""
        counts = self._fails.sum(axis=1)
        for index in np.flatnonzero(
            counts > np.maximum(SUSPICIOUS_SHARE * self._n_checked, _FEW_FAILURES)
        ).tolist():
            exposure = self._n_checked * self._lengths
            others = np.delete(counts / exposure, index)
            is_odd = len(others) > 1 and is_excess(
                counts[index], UNEVEN_ERRORS * np.median(others) * exposure[index]
            )
            if is_odd or any(map(self._is_often_blamed, self._sums[index].terms)):
                yield self._group(index, np.flatnonzero(self._fails[index]))

    def _is_often_blamed(self, column: int) -> bool:
        is_own = np.array([column in rule.terms for rule in self._sums])
        blamed = self._fails[is_own].all(axis=0).sum()
        is_most = blamed > _MOST_BLAME * self._fails[is_own].any(axis=0).sum()
        return bool(
            is_own.sum() > 1 and is_most and blamed > SUSPICIOUS_SHARE * self._n_checked[is_own].min()
        )

    def _group(self, index: int, rows: Rows) -> RowGroup:
        rule, n_rows = self._sums[index], counted(int(self._fails[index].sum()), "row")
        note = f"not using {quoted(rule.spell(self._columns))}: it fails in {n_rows}, which may well be right"
        return RowGroup(rows, frozenset(rule.terms), note)
