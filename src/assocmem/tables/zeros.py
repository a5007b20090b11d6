"""Tell blanks that mean zero, as in a ledger's debit and credit, from blanks that mean a missing value."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import listed
from assocmem.tables.grid import Column, Grid
from assocmem.tables.sums import Sum

Marks = NDArray[np.bool]

_LEAST_BLANKS = 5
_LEAST_BLANK_SHARE = 0.1
_LEAST_AGREEMENT = 0.8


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
