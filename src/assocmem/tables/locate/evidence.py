"""What speaks for a new value apart from the rules: a likely slip, and a better fit with the table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.grid import Marks, Rows, Units
from assocmem.tables.locate.plausibility import Floats, Plausibility
from assocmem.tables.locate.slips import BREADTH, SHARES, Slip, likeliest_slip, looks_like_a_code, roundness
from assocmem.tables.plan import Plan

# Each further unit of a column's weight makes an error in it this many times less likely.
ODDS_PER_WEIGHT = 100
_LEAST_ROWS_FOR_COPIES = 20


class Evidence(NamedTuple):
    """For each of some cells and new values:

    Attributes
    ----------
    slip_chances, other_chances
        The chance of what the cell holds, had the new value suffered a slip, or any other change.
    roundness
        How far `other_chances` is raised for the change being a round amount.
    fits
        The log of how many times as plausible the new value is as the old.
    is_one_unit
        The change is no greater than rounding.
    is_barred
        The plan objects to the new value.
    is_code
        The old value may be a code for a missing one.
    slips
        The likeliest `Slip`, or None.
    """

    slip_chances: Floats
    other_chances: Floats
    roundness: Floats
    fits: Floats
    is_one_unit: Marks
    is_barred: Marks
    is_code: Marks
    slips: NDArray[np.object_]


def gather_evidence(
    plan: Plan, plausibility: Plausibility, rows: Rows, columns: Rows, units: Units
) -> Evidence:
    """Return the evidence for putting `units[i]` into column `columns[i]` of `rows[i]`."""
    slip_chances, steps, rounds, fits = np.zeros((4, len(rows)))
    is_barred, is_code = np.zeros((2, len(rows)), np.bool)
    slips = np.full(len(rows), None, object)
    order = np.argsort(columns, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1) if len(rows) else ():
        j, own = int(columns[at[0]]), rows[at]
        column = plan.columns[j]
        pairs = list(zip(units[at].tolist(), column.units[own].tolist(), strict=True))
        slip_chances[at], slips[at] = zip(
            *(likeliest_slip(new, old, column) for new, old in pairs), strict=True
        )
        steps[at] = [abs(new - old) / column.step for new, old in pairs]
        rounds[at] = [roundness(abs(new - old) // column.step) for new, old in pairs]
        is_code[at] = [looks_like_a_code(new, old, column) for new, old in pairs]
        is_repeat = (own > 0) & column.is_known[own - 1] & (column.units[own - 1] == column.units[own])
        # Only a table of some length shows whether its values repeat by themselves, as zeros do.
        is_repeat &= (column.units[own] != 0) & (plan.grid.n_rows >= _LEAST_ROWS_FOR_COPIES)
        for slip, found in ((Slip.VALUE_ABOVE, at[is_repeat]), (Slip.LEFT_BLANK, at[column.is_blank(own)])):
            slips[found[slip_chances[found] < SHARES[slip]]] = slip
            slip_chances[found] += SHARES[slip]
        fits[at], is_barred[at] = (
            plausibility.log_ratios(j, own, units[at]),
            plan.is_barred(j, own, units[at]),
        )
    other_chances = rounds / (BREADTH * np.maximum(steps, 1))
    return Evidence(slip_chances, other_chances, rounds, fits, steps <= 1, is_barred, is_code, slips)
