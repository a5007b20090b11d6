"""Tell a sum of rounded numbers from an exact one with a few errors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from assocmem.tables.grid import Column
from assocmem.tables.rules.sums import Sum

# A sum is rounded if it meets one of these: the share of rows that miss by one unit, the share of all misses
# that those make up, and their number. Errors of just one unit are seldom that common, or that uniform.
SIGNS_OF_ROUNDING = ((0.04, 0.5, 1), (0.02, 0.8, 10))
# The table must have this many such rows. It takes more to overrule the user than to doubt a learnt sum.
LEAST_ROWS = 3
LEAST_ROWS_IF_GIVEN = 10

# Two rounded parts miss their rounded total this often. More parts miss it more often.
_ROUNDING_RATE = 0.25
# Fewer rows will do if rounding would give as few misses with more than this chance.
_TYPICAL_LEVEL = 0.01
_ROUNDING_SAMPLE = 20_000


def could_be_rounded(rule: Sum, columns: Sequence[Column]) -> bool:
    """Say whether a sum has parts, all of which vary by more than rounding would hide."""
    terms, slack = rule.in_units(columns)[0], rule.slack(columns)
    spreads = [abs(factor) * columns[j].units[columns[j].is_known].std() for j, factor in terms.items()]
    return len(terms) > 2 and bool(min(spreads) > slack)


def mark_rounded(sums: Sequence[Sum], columns: Sequence[Column], *, is_given: bool = False) -> list[Sum]:
    """Mark the sums that miss by one unit in many rows, and seldom by more."""
    least_rows = LEAST_ROWS_IF_GIVEN if is_given else LEAST_ROWS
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
        if any(share >= a and purity >= b and len(near) >= n for a, b, n in SIGNS_OF_ROUNDING):
            suspects.add(index)
            rows.update(near[:least_rows].tolist())
    # In a small table, rounding itself may well miss in only a row or two.
    is_typical = not is_given and len(sums) > 1 and bdtr(n_near, n_checks, _ROUNDING_RATE) > _TYPICAL_LEVEL
    if len(rows) < least_rows and not is_typical:
        return list(sums)
    return [replace(rule, is_rounded=True) if index in suspects else rule for index, rule in enumerate(sums)]
