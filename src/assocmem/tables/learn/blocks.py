"""Find the block of rows that follows another rule, as when a league changes its points for a win."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from assocmem.core.messages import counted, quoted
from assocmem.relations.consensus import CHANCE_MARGIN
from assocmem.tables.grid import Labels, Marks

# Fewer failures than this are taken for errors, even side by side.
LEAST_FAILURES = 5
# A row of the block may keep the rule by luck, as a club without a win does.
LEAST_FAILING_SHARE = 0.7


class RowBlock(NamedTuple):
    """Some rows, and words for them."""

    rows: Marks
    name: str


def failing_block(is_checked: Marks, is_broken: Marks, keys: Sequence[Labels] = ()) -> RowBlock | None:
    """Return the run of rows, or the rows with one label, in which a rule fails far more than elsewhere."""
    if np.count_nonzero(is_broken) < LEAST_FAILURES:
        return None
    best, most = None, 0
    for block in (
        longest_lead(is_checked, is_broken),
        *(_worst_label(k, is_checked, is_broken) for k in keys),
    ):
        n_failing, n_checked = (
            np.count_nonzero(is_broken[block.rows]),
            np.count_nonzero(is_checked[block.rows]),
        )
        if n_failing < max(LEAST_FAILURES, LEAST_FAILING_SHARE * n_checked, most + 1):
            continue
        rate = (np.count_nonzero(is_broken) - n_failing + 1) / (np.count_nonzero(is_checked) - n_checked + 2)
        n_ways = (
            math.lgamma(n_checked + 1) - math.lgamma(n_failing + 1) - math.lgamma(n_checked - n_failing + 1)
        )
        if -n_failing * math.log(rate) - n_ways > math.log(len(is_checked)) + CHANCE_MARGIN:
            best, most = block, int(n_failing)
    return best


def longest_lead(is_checked: Marks, is_marked: Marks) -> RowBlock:
    """Return the run in which the marked checks outnumber the others by most."""
    leads = np.zeros(len(is_checked) + 1, np.int32)
    np.cumsum(2 * is_marked.astype(np.int8) - is_checked, dtype=np.int32, out=leads[1:])
    stop = int(np.argmax(leads - np.minimum.accumulate(leads)))
    start = stop - int(np.argmin(leads[stop::-1]))
    rows = np.zeros(len(is_checked), np.bool)
    rows[start:stop] = True
    return RowBlock(rows, f"rows {start + 1:,} to {stop:,}, counted from 1")


def _worst_label(key: Labels, is_checked: Marks, is_broken: Marks) -> RowBlock:
    code = int(np.argmax(np.bincount(key.codes, 2.0 * is_broken - is_checked)))
    rows = key.codes == code
    return RowBlock(
        rows, f"the {counted(int(rows.sum()), 'row')} where {quoted(key.name)} is {quoted(key.texts[code])}"
    )
