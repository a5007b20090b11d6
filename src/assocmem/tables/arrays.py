"""Learn sums from one array of floats, and fill the blanks (NaN) that they determine in another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.grid import Column, Grid
from assocmem.tables.mending import mend
from assocmem.tables.plan import make_plan


def learn_equations(values: NDArray[Any], names: Sequence[str]) -> list[str]:
    """Return the sums among the columns of a float array of shape (n_rows, len(names)), as text."""
    return make_plan(_as_grid(values, names), finds_zeros=False).texts()


def fill_blanks(values: NDArray[Any], names: Sequence[str], equations: Sequence[str]) -> NDArray[Any]:
    """Return a copy with the determined blanks filled. A row that breaks a sum stays as it is.

    A fill may be negative, whatever the other rows hold.

    >>> fill_blanks(np.array([[1.5, np.nan, 4], [np.nan, np.nan, 3]]), "abc", ["c = a + b"])
    array([[1.5, 2.5, 4. ],
           [nan, nan, 3. ]])
    """
    plan = make_plan(_as_grid(values, names), equations, is_exact=True, finds_zeros=False)
    plan = replace(plan, keeps_signs=False)
    filled = values.copy()
    for index, rows, units in mend(plan, len(values), budget=None).changes.by_column():
        filled[rows, index] = units / 10.0 ** plan.columns[index].places
    return np.where(np.isnan(values), filled, values)


def _as_grid(values: NDArray[Any], names: Sequence[str]) -> Grid:
    columns = [Column.from_floats(name, column) for name, column in zip(names, values.T, strict=True)]
    return Grid(list(names), columns, len(values), {})
