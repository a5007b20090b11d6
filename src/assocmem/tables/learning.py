"""Learn a table's sums from the table itself."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from assocmem.constraint.consensus import commonest
from assocmem.constraint.learning import MAX_COLUMNS
from assocmem.tables.elimination import Equation
from assocmem.tables.grid import Column, Grid
from assocmem.tables.proposals import Terms, null_space_sums, rounded_sums, short_sums
from assocmem.tables.safeguards import RowGroup, exception_groups, is_credible, mark_rounded, rare_groups
from assocmem.tables.sums import Sum, tidy_sum, with_lone_blanks_filled

_SAMPLE_ROWS = 1500
_ROWS_A_GROUP = 100
_MAX_ROUNDS = 8


def learn_sums(grid: Grid) -> dict[str, Sum]:
    """Return the sums that the table keeps, by their text. The same table always gives the same sums."""
    if len(grid.columns) > MAX_COLUMNS:
        raise ValueError(
            f"sums are learnt among {MAX_COLUMNS:,} number columns at most, but the table has "
            f"{len(grid.columns):,}; give the constraints"
        )
    if len(grid.columns) < 2 or not grid.n_rows:
        return {}
    rng = np.random.default_rng(0)
    groups = [_thinned(group, rng) for group in rare_groups(grid.columns)]
    sums = _search(grid, groups, rng)
    n_rounds = 1
    while exceptions := exception_groups(sums, grid.columns):
        groups += [_thinned(group, rng) for group in exceptions]
        n_rounds += 1
        # A habit may hide another. If they never end, the doubtful sums go without a search for better ones.
        doubtful = [group.columns for group in exceptions]
        sums = _search(grid, groups, rng) if n_rounds <= _MAX_ROUNDS else sums
        sums = [rule for rule in sums if frozenset(rule.terms) not in doubtful]
    notes = [group.note for group in groups if group.note]
    for note in notes[:5] + [f"not using {len(notes) - 5} more like those"] * (len(notes) > 5):
        logging.getLogger("assocmem").info("%s", note)
    sums = sorted(mark_rounded(sums, grid.columns), key=lambda rule: (rule.is_rounded, *rule.terms))
    return {rule.spell(grid.columns): rule for rule in sums}


def _thinned(group: RowGroup, rng: np.random.Generator) -> RowGroup:
    return replace(group, rows=rng.permutation(group.rows)[:_ROWS_A_GROUP].copy())


def _search(grid: Grid, groups: Sequence[RowGroup], rng: np.random.Generator) -> list[Sum]:
    """Return the lightest independent credible sums of a sample that has rows of every group."""
    at_random = rng.permutation(grid.n_rows)[: _SAMPLE_ROWS + 2 * len(grid.columns)]
    rows = np.unique(np.concatenate([at_random, *(group.rows for group in groups)]))
    sample = [column.take(rows) for column in grid.columns]
    pool = _Pool(sample, [replace(group, rows=np.searchsorted(rows, group.rows)) for group in groups])
    sums = pool.choose(short_sums(sample, rng))
    n_known = -1
    # What the sums fill in completes more rows, in which longer sums show.
    while True:
        filled = with_lone_blanks_filled(sample, sums)
        n_before, n_known = n_known, sum(int(column.is_known.sum()) for column in filled)
        if n_known <= n_before:
            return pool.choose((), nearly=rounded_sums(filled))
        sums = pool.choose(null_space_sums(filled, [group.rows for group in pool.groups], rng))


class _Pool:
    """Proposed sums, each judged at most once."""

    def __init__(self, sample: Sequence[Column], groups: Sequence[RowGroup]) -> None:
        self.sample, self.groups = sample, groups
        self._proposals: set[tuple[tuple[int, int], ...]] = set()
        self._verdicts: dict[tuple[object, ...], Sum | None] = {}

    def choose(self, proposals: Iterable[Terms], nearly: Iterable[Terms] = ()) -> list[Sum]:
        """Add proposals, and return the best basis of all so far. Those that hold `nearly` come last."""
        rounded = set(map(_key, nearly))
        self._proposals |= {*map(_key, proposals), *rounded}
        chosen: list[Sum] = []
        pivots: dict[int, Equation] = {}
        for keys, is_rounded in ((self._proposals, False), (rounded, True)):
            for key in sorted(keys, key=_awkwardness):
                # Without its small terms an exact sum still nearly holds, which is not worth saying.
                if is_rounded and any(rule.terms.keys() >= dict(key).keys() for rule in chosen):
                    continue
                rest = Equation(dict(key), 0)
                for column, pivot in pivots.items():
                    rest = rest.without(column, pivot) if column in rest.terms else rest
                if rest.terms and (rule := self._judge(key, is_rounded)):
                    chosen.append(rule)
                    pivots[next(iter(rest.terms))] = rest
        return chosen

    def _judge(self, key: tuple[tuple[int, int], ...], is_rounded: bool) -> Sum | None:
        if (key, is_rounded) not in self._verdicts:
            rule = Sum(dict(key), is_rounded=is_rounded)
            misses, is_checked = rule.misses(self.sample)
            if is_checked.any() and not is_rounded:
                (j, factor), in_units = key[0], rule.in_units(self.sample)[0]
                scale = Fraction(in_units[j] * 10 ** self.sample[j].places, factor)
                rule = replace(rule, constant=commonest(misses[is_checked]) / scale)
            self._verdicts[key, is_rounded] = rule if is_credible(rule, self.sample, self.groups) else None
        return self._verdicts[key, is_rounded]


def _key(terms: Terms) -> tuple[tuple[int, int], ...]:
    return tuple((j, int(factor)) for j, factor in tidy_sum(terms).terms.items())


def _awkwardness(key: tuple[tuple[int, int], ...]) -> tuple[object, ...]:
    """Short sums come first, then those with a single total, then those of columns close together."""
    columns, factors = zip(*key, strict=True)
    return len(key), sum(factor for factor in factors if factor > 0), max(columns) - min(columns), key
