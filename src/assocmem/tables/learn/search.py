"""Learn a table's sums from the table itself, and which of its blanks mean zero."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import listed
from assocmem.relations.consensus import MAX_COLUMNS
from assocmem.tables.grid import Column, Grid
from assocmem.tables.learn.candidates import Pool, null_space_sums, rounded_sums, short_sums
from assocmem.tables.learn.credibility import (
    RowGroup,
    could_be_rounded,
    exception_groups,
    mark_rounded,
    rare_groups,
    wrecked_rows,
)
from assocmem.tables.sums import Sum, with_lone_blanks_filled

_SAMPLE_ROWS = 1500
_ROWS_A_GROUP = 100
_MAX_ROUNDS = 8

Marks = NDArray[np.bool]

_LEAST_BLANKS = 5
_LEAST_BLANK_SHARE = 0.1
_LEAST_AGREEMENT = 0.8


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


def with_meant_zeros(grid: Grid, find_sums: Callable[[Grid], Iterable[Sum]]) -> Grid:
    """Put 0 for the blanks of each column that never writes one, if a sum shows that its blanks are 0.

    It takes two such columns in one sum. The blanks of just one are determined, and so are filled.
    """
    suspects = {j for j, column in enumerate(grid.columns) if _is_often_blank_and_never_zero(column)}
    if len(suspects) < 2:
        return grid
    trial = _zeroed(grid, dict.fromkeys(suspects, np.ones(grid.n_rows, np.bool)))
    meant: dict[int, Marks] = {}
    for rule in find_sums(trial):
        if len(shown := _shown_zero(rule, grid, trial, suspects)) > 1:
            # A row with neither a part nor a total may be one that was never filled in.
            is_entered = np.logical_or.reduce([grid.columns[j].is_known for j in shown])
            is_entered |= np.all([grid.columns[j].is_known for j in rule.terms.keys() - shown], axis=0)
            meant |= {j: is_entered | meant.get(j, False) for j in shown}
    if meant:
        names = listed([grid.columns[j].name for j in sorted(meant)])
        logging.getLogger("assocmem").info("the sums show that a blank means 0 in %s", names)
    return _zeroed(grid, meant)


def _shown_zero(rule: Sum, grid: Grid, trial: Grid, suspects: set[int]) -> set[int]:
    """Return the suspects in whose blank rows the sum mostly holds, once `trial` has put 0 there."""
    misses, is_checked = rule.misses(trial.columns)
    is_checked &= np.logical_or.reduce([grid.columns[j].units != 0 for j in rule.terms])
    holds = {j: misses[is_checked & ~grid.columns[j].is_known] == 0 for j in suspects & rule.terms.keys()}
    return {j for j, own in holds.items() if own.sum() >= max(_LEAST_BLANKS, _LEAST_AGREEMENT * len(own))}


def _is_often_blank_and_never_zero(column: Column) -> bool:
    n_known = np.count_nonzero(column.is_known)
    n_blank = len(column.units) - n_known - len(column.faults)
    is_often_blank = n_blank >= max(_LEAST_BLANKS, _LEAST_BLANK_SHARE * len(column.units))
    return bool(is_often_blank and 0 < n_known == np.count_nonzero(column.units))


def _zeroed(grid: Grid, rows: Mapping[int, Marks]) -> Grid:
    columns = list(grid.columns)
    for j, is_zero in rows.items():
        is_known = columns[j].is_known | is_zero
        is_known[list(columns[j].faults)] = False
        columns[j] = replace(columns[j], is_known=is_known)
    return replace(grid, columns=columns)
