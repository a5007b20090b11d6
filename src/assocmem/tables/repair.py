"""Repair a data frame, or fill an array's blanks, from the sums among its columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from assocmem.core.patterns import Frame
from assocmem.tables.check import check_table
from assocmem.tables.grid import Column, Grid
from assocmem.tables.io.frame import changed_frame, read_frame
from assocmem.tables.learn.search import learn_sums
from assocmem.tables.locate.fills import determined_blanks
from assocmem.tables.notes import log_notes
from assocmem.tables.options import DEFAULT_BUDGET, Bound, RepairOptions
from assocmem.tables.plan import make_plan
from assocmem.tables.results import Repaired


def learn_equations(values: NDArray[Any], names: Sequence[str]) -> list[str]:
    """Return the sums among the columns of a float array of shape (n_rows, len(names)), as text."""
    grid = _as_grid(values, names)
    return [rule.spell(grid.columns) for rule in learn_sums(grid)[0]]


def fill_blanks(values: NDArray[Any], names: Sequence[str], equations: Sequence[str]) -> NDArray[Any]:
    """Return a copy with the determined blanks filled. A row that breaks a sum stays as it is.

    A fill may be negative, whatever the other rows hold.

    >>> fill_blanks(np.array([[1.5, np.nan, 4], [np.nan, np.nan, 3]]), "abc", ["c = a + b"])
    array([[1.5, 2.5, 4. ],
           [nan, nan, 3. ]])
    """
    grid, filled = _as_grid(values, names), values.copy()
    options = RepairOptions(equations, bounds=dict.fromkeys(names, (None, None)), exact=True)
    plan = make_plan(grid, options, finds_zeros=False)
    for j, rows, units in determined_blanks(plan):
        filled[rows, j] = units / 10.0 ** plan.columns[j].places
    return np.where(np.isnan(values), filled, values)


def _as_grid(values: NDArray[Any], names: Sequence[str]) -> Grid:
    columns = [Column.from_floats(name, column) for name, column in zip(names, values.T, strict=True)]
    return Grid(list(names), columns, len(values), {})


def repair(
    frame: Frame,
    constraints: str | Iterable[str] | None = None,
    *,
    apply: Literal["safe", "all", "none"] = "safe",
    pinned: str | Iterable[str] = (),
    bounds: Mapping[str, tuple[Bound, Bound]] | None = None,
    weights: Mapping[str, float] | None = None,
    missing: str | float | Iterable[str | float] = (),
    exact: bool = False,
    budget: float = DEFAULT_BUDGET,
    progress: Callable[[int], None] | None = None,
) -> Repaired:
    """Find the cells that break a table's rules. Change those that are surely wrong, and propose the rest.

    Parameters
    ----------
    frame : pandas or Polars frame, shape (n_rows, n_columns)
    constraints : rules, as a list or one a line
        Such as `total = male + female` or `if age < 16 then income = 0`. Unless they include an equation,
        the table's sums, totals, running totals and ratios are learnt from the frame.
    apply : "safe", "all" or "none"
        Make the repairs with overwhelming evidence, all that would be proposed too, or none.
    pinned : column names
        These never change.
    bounds : {column: (lowest, highest)}
        Inclusive; None leaves an end open. A cell outside its bounds is wrong.
    weights : {column: number}
        How far each column is trusted; 1 by default. Each unit more makes an error 100 times less likely.
    missing : texts or numbers
        Codes for a missing or suppressed value, such as "s" or -99. Such a cell is never filled.
    exact : bool
        Hold the given sums to the unit, even if they look rounded.
    budget : float
        Seconds, in all, for the rows that need more than two changes or have many equally small repairs.
    progress : function
        Called with the number of rows just finished.

    Returns
    -------
    Repaired
        The new `.table`, the `.changes` that were made, the `.proposals` that were not, a `.status` for each
        row, and `.problems`, `.constraints`, `.coverage` and `.notes`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"men": [4, 7], "women": [5, None], "all": [9, 15]})
    >>> fixed = repair(frame, "all = men + women")
    >>> fixed.changes
    [Change(row=1, column='women', old=None, new=8, sums=('all = men + women',))]
    """
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        kind = type(frame).__name__
        raise TypeError(f"repair takes a pandas or Polars DataFrame, got {kind}; repair_file takes a path")
    options = RepairOptions(constraints, apply, pinned, bounds, weights, missing, exact, budget)
    findings = check_table(read_frame(table, options.codes), options, progress)
    log_notes(findings.notes, findings.warnings)
    return Repaired(**vars(findings), table=changed_frame(table, findings.changes))
