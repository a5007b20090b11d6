"""Learn every kind of rule from a table, and set aside the rows that follow other rules."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from assocmem.core.messages import counted, quoted
from assocmem.tables.draft import Draft
from assocmem.tables.grid import Grid, Labels, Marks
from assocmem.tables.groups import Order, key_columns
from assocmem.tables.learn.averages import totals_and_averages
from assocmem.tables.learn.blocks import LEAST_FAILURES, failing_block
from assocmem.tables.learn.copies import lone_copies
from assocmem.tables.learn.eras import era_sums
from assocmem.tables.learn.implied import second_sums
from assocmem.tables.learn.products import learn_formulas
from assocmem.tables.learn.running import learn_running_sums
from assocmem.tables.learn.search import first_sums, learn_sums
from assocmem.tables.learn.totals import learn_totals
from assocmem.tables.learn.zeros import with_implied_zeros, with_likely_sides, with_likely_zeros
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.linear import RowSum, RunningSum
from assocmem.tables.rules.sums import on_shared_scales

_MAX_BLOCKS_PER_RULE = 5


class Rulebook(NamedTuple):
    """Rules, and the `grid` that they are on, with its implied zeros and shared scales.

    `copies` are columns that only seem to repeat another. They help to find errors, but never change.
    """

    grid: Grid
    rules: list[Rule]
    notes: list[str]
    copies: frozenset[int] = frozenset()


def learn_rulebook(grid: Grid) -> Rulebook:
    """Return the rules that a table keeps. The same table always gives the same rules."""
    if not grid.columns or not grid.n_rows:
        return Rulebook(grid, [], [])
    grid = with_likely_zeros(grid, first_sums)
    sums, notes = learn_sums(grid)
    grid = with_implied_zeros(grid, sums)
    columns = on_shared_scales(grid.columns, sums)
    grid = replace(grid, columns=columns)
    keys = key_columns(grid, {j for rule in sums if len(rule.terms) > 2 for j in rule.terms})
    orders = [Order.within(own, grid.n_rows) for own in ([], *([key] for key in keys))]
    grid = with_likely_sides(grid, lambda trial: learn_running_sums(trial.columns, orders, sums))
    columns, draft = list(grid.columns), Draft(grid.columns, grid.n_rows)
    totals, is_statistic = totals_and_averages(grid, partial(learn_totals, draft, grid, keys))
    across: list[Rule] = [RowSum(rule.spell(columns), rule, columns) for rule in sums]
    across += learn_formulas(columns, grid.n_rows, [list(rule.terms) for rule in sums])
    implied = [RowSum(rule.spell(columns), rule, columns) for rule in second_sums(sums)]
    for extra in implied:
        extra.is_implied = True
    across += implied
    running = learn_running_sums(columns, orders, sums)
    is_total = np.any(
        [is_statistic, *(parts.counts > 0 for parts in {rule.parts for rule in totals})], axis=0
    )
    for rule in (*across, *running):
        is_summary = is_total if isinstance(rule, RunningSum) else is_statistic
        rule.is_exempt = is_summary if is_summary.any() else None
        blocks = _set_blocks_aside(rule, draft, keys)
        notes += [] if rule.is_implied else blocks
    for total in totals:
        if len(total.parts.anchors) >= LEAST_FAILURES:
            notes += _set_blocks_aside(total, draft, keys)
    for own, run in era_sums(grid, sums):
        era = RowSum(own.spell(columns), own, columns)
        era.is_partial, era.is_exempt = True, ~run.rows | is_statistic
        if any(era.text == other.text for other in across):
            continue
        across.append(era)
        notes.append(f"{quoted(era.text)} holds only in {run.name}, and is applied there")
    if is_statistic.any() and across:
        notes.append(f"not checking {counted(int(is_statistic.sum()), 'row')} labelled as an average")
    return Rulebook(grid, [*across, *running, *totals], list(dict.fromkeys(notes)), lone_copies(sums))


def _set_blocks_aside(rule: Rule, draft: Draft, keys: Sequence[Labels]) -> list[str]:
    """Exempt from a rule the blocks of rows that mostly break it, and return a note on each."""
    is_checked, is_broken, _ = rule.check(draft, draft.all_rows)
    notes: list[str] = []
    while len(notes) < _MAX_BLOCKS_PER_RULE and (block := failing_block(is_checked, is_broken, keys)):
        notes.append(f"{quoted(rule.text)} is not applied to {block.name}, which seem to follow another rule")
        is_exempt: Marks = block.rows if rule.is_exempt is None else block.rows | rule.is_exempt
        rule.is_exempt = is_exempt
        is_checked, is_broken = is_checked & ~block.rows, is_broken & ~block.rows
    return notes
