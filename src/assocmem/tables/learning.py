"""Learn a table's sums from the table itself."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from assocmem.constraint.learning import MAX_COLUMNS
from assocmem.tables.choosing import Pool
from assocmem.tables.grid import Column, Grid
from assocmem.tables.habits import exception_groups, wrecked_rows
from assocmem.tables.proposals import null_space_sums, rounded_sums, short_sums
from assocmem.tables.safeguards import RowGroup, could_be_rounded, mark_rounded, rare_groups
from assocmem.tables.sums import Sum, with_lone_blanks_filled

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
    groups = _rare_groups(grid, rng)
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
    sums = [
        s for s in mark_rounded(sums, grid.columns) if not s.is_rounded or could_be_rounded(s, grid.columns)
    ]
    sums.sort(key=lambda rule: (rule.is_rounded, *rule.terms))
    return {rule.spell(grid.columns): rule for rule in sums}


def first_sums(grid: Grid) -> list[Sum]:
    """Return the sums of one search, without weighing their exceptions and without notes."""
    rng = np.random.default_rng(0)
    return _search(grid, _rare_groups(grid, rng), rng) if 2 <= len(grid.columns) <= MAX_COLUMNS else []


def _rare_groups(grid: Grid, rng: np.random.Generator) -> list[RowGroup]:
    return [_thinned(group, rng) for group in rare_groups(grid.columns, range(len(grid.columns)))]


def _thinned(group: RowGroup, rng: np.random.Generator) -> RowGroup:
    return replace(group, rows=rng.permutation(group.rows)[:_ROWS_A_GROUP].copy())


def _search(grid: Grid, groups: Sequence[RowGroup], rng: np.random.Generator) -> list[Sum]:
    """Return the lightest independent credible sums of a sample that has rows of every group."""
    at_random = rng.permutation(grid.n_rows)[: _SAMPLE_ROWS + 2 * len(grid.columns)]
    rows = np.unique(np.concatenate([at_random, *(group.rows for group in groups)]))
    sample = [column.take(rows) for column in grid.columns]
    short = list(short_sums(sample, rng))
    is_wrecked = _are_wrecked(sample, Pool(sample, []).choose(short))
    places = (np.searchsorted(rows, group.rows) for group in groups)
    groups = [replace(group, rows=own[~is_wrecked[own]]) for group, own in zip(groups, places, strict=True)]
    pool = Pool(sample, groups)
    sums = pool.choose(short)
    n_known = -1
    # What the sums fill in completes more rows, in which longer sums show.
    while True:
        filled = with_lone_blanks_filled(sample, sums)
        n_before, n_known = n_known, sum(int(column.is_known.sum()) for column in filled)
        if n_known <= n_before:
            return pool.choose((), nearly=rounded_sums(filled))
        rare_rows = [group.rows for group in groups]
        sums = pool.choose(proposals := list(null_space_sums(filled, rare_rows, rng)))
        # While a column passes for another's copy, it can stand in for that one, and hide its sum.
        if differing := pool.false_copies(proposals):
            sums = pool.choose(null_space_sums(filled, rare_rows + differing, rng))


def _are_wrecked(sample: Sequence[Column], sums: Sequence[Sum]) -> NDArray[np.bool]:
    fails = [rule.fails(sample) for rule in sums]
    return wrecked_rows(sums, np.array(fails, np.bool).reshape(len(sums), len(sample[0].units)))
