"""Learn the sums across a table's rows from the table itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from assocmem.relations.consensus import MAX_COLUMNS
from assocmem.tables.grid import Column, Grid, unusual_blanks
from assocmem.tables.learn.candidates import null_space_sums, rounded_sums, short_sums
from assocmem.tables.learn.credibility import RowGroup, rare_groups
from assocmem.tables.learn.exceptions import exception_groups, wrecked_rows
from assocmem.tables.learn.implied import shortened
from assocmem.tables.learn.pool import Pool
from assocmem.tables.learn.rounded import could_be_rounded, mark_rounded
from assocmem.tables.rules.sums import Sum, fill_lone_blanks

_SAMPLE_ROWS = 1500
_ROWS_PER_GROUP = 100
_MAX_ROUNDS = 8
_MAX_NOTES = 5


def learn_sums(grid: Grid) -> tuple[list[Sum], list[str]]:
    """Return the sums that the table keeps, and notes on those that it nearly does. Chance plays no part."""
    if len(grid.columns) > MAX_COLUMNS:
        raise ValueError(
            f"sums are learnt among {MAX_COLUMNS:,} number columns at most, but the table has "
            f"{len(grid.columns):,}; give the constraints"
        )
    if len(grid.columns) < 2 or not grid.n_rows:
        return [], []
    rng = np.random.default_rng(0)
    groups = _rare_groups(grid, rng)
    sums = _search(grid, groups, rng)
    n_rounds = 1
    while exceptions := exception_groups(sums, grid.columns):
        groups += [_thinned(group, rng) for group in exceptions]
        n_rounds += 1
        # One doubtful sum may hide another. If they never end, they go without a search for better ones.
        doubtful = [group.columns for group in exceptions]
        sums = _search(grid, groups, rng) if n_rounds <= _MAX_ROUNDS else sums
        sums = [rule for rule in sums if frozenset(rule.terms) not in doubtful]
    notes = list(dict.fromkeys(group.note for group in groups if group.note))
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"not using {len(notes) - _MAX_NOTES} more like those"]
    sums = [
        s for s in mark_rounded(sums, grid.columns) if not s.is_rounded or could_be_rounded(s, grid.columns)
    ]
    sums = [rule for rule in sums if not rule.is_rounded] + shortened(
        [rule for rule in sums if rule.is_rounded]
    )
    sums.sort(key=lambda rule: (rule.is_rounded, *rule.terms))
    return sums, notes


def first_sums(grid: Grid) -> list[Sum]:
    """Return the sums of one search, without weighing their exceptions and without notes."""
    rng = np.random.default_rng(0)
    return _search(grid, _rare_groups(grid, rng), rng) if 2 <= len(grid.columns) <= MAX_COLUMNS else []


def rough_sums(grid: Grid) -> list[Sum]:
    """Return the sums that most rows keep, even if they leave out a mostly-zero part."""
    rng = np.random.default_rng(0)
    return Pool(grid.columns, []).choose(null_space_sums(grid.columns, [], [], rng))


def _rare_groups(grid: Grid, rng: np.random.Generator) -> list[RowGroup]:
    return [_thinned(group, rng) for group in rare_groups(grid.columns, range(len(grid.columns)))]


def _thinned(group: RowGroup, rng: np.random.Generator) -> RowGroup:
    return replace(group, rows=rng.permutation(group.rows)[:_ROWS_PER_GROUP].copy())


def _search(grid: Grid, groups: Sequence[RowGroup], rng: np.random.Generator) -> list[Sum]:
    """Return the lightest independent credible sums of a sample that has rows of every group."""
    at_random = rng.permutation(grid.n_rows)[: _SAMPLE_ROWS + 2 * len(grid.columns)]
    rows = np.unique(np.concatenate([at_random, *(group.rows for group in groups)]))
    sample = [column.take(rows) for column in grid.columns]
    short = list(short_sums(sample, rng))
    is_wrecked = _are_wrecked(sample, Pool(sample, []).choose(short))
    # A shifted row puts a number into a mostly-zero column, and would speak against every sum there.
    is_wrecked |= unusual_blanks(sample)
    places = (np.searchsorted(rows, group.rows) for group in groups)
    groups = [replace(group, rows=own[~is_wrecked[own]]) for group, own in zip(groups, places, strict=True)]
    pool = Pool(sample, groups)
    sums = pool.choose(short)
    n_known = -1
    # What the sums fill in completes more rows, in which longer sums show.
    while True:
        filled = fill_lone_blanks(sample, sums)[0]
        n_before, n_known = n_known, sum(int(column.is_known.sum()) for column in filled)
        if n_known <= n_before:
            return pool.choose((), nearly=rounded_sums(filled))
        rare_rows = [group.rows for group in groups]
        sums = pool.choose(proposals := list(null_space_sums(filled, rare_rows, sums, rng)))
        # While a column passes for another's copy, it can stand in for that one, and hide its sum.
        if differing := pool.false_copies(proposals):
            sums = pool.choose(null_space_sums(filled, rare_rows + differing, sums, rng))


def _are_wrecked(sample: Sequence[Column], sums: Sequence[Sum]) -> NDArray[np.bool]:
    fails = [rule.fails(sample) for rule in sums]
    return wrecked_rows(sums, np.array(fails, np.bool).reshape(len(sums), len(sample[0].units)))
