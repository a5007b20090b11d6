"""A table with some cells replaced. The table itself is never copied, as it may fill half the memory."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from assocmem.tables.grid import Column, Rows, Units


class Edit(NamedTuple):
    """Many separate trials: trial i puts `units[j][i]` into column j of `rows[i]`, for each j."""

    rows: Rows
    units: Mapping[int, Units]

    def take(self, chosen: Rows) -> "Edit":
        """Return some of the trials."""
        return Edit(self.rows[chosen], {j: units[chosen] for j, units in self.units.items()})


class Draft:
    """The number columns, and the new values that have been put over their cells."""

    def __init__(self, columns: Sequence[Column], n_rows: int) -> None:
        self.columns = columns
        self.all_rows = np.arange(n_rows)
        self._new: dict[int, tuple[Rows, Units]] = {}
        self._caches: dict[int, dict[Hashable, Any]] = {}

    def copy(self) -> "Draft":
        """Return a draft that can be changed further without changing this one."""
        draft = Draft(self.columns, len(self.all_rows))
        draft._new = dict(self._new)
        return draft

    def put(self, j: int, rows: Rows, units: Units) -> None:
        """Replace some cells of a column."""
        self._caches.pop(j, None)
        old_rows, old_units = self._new.get(j, (rows[:0], units[:0]))
        rows, first = np.unique(np.concatenate([rows, old_rows]), return_index=True)
        if len(rows):
            self._new[j] = rows, np.concatenate([units, old_units])[first]

    def cache_of(self, j: int) -> dict[Hashable, Any]:
        """Return a place for what was worked out from a column. It is emptied when the column changes."""
        return self._caches.setdefault(j, {})

    def replaced_rows(self, j: int) -> Rows:
        """Return where a column has been replaced."""
        return self._new[j][0] if j in self._new else self.all_rows[:0]

    def take(self, j: int, rows: Rows, edit: Edit | None = None) -> Column:
        """Return some rows of a column. With an `edit`, `rows[i]` is seen as in trial i."""
        if rows is self.all_rows and j not in self._new and edit is None:
            return self.columns[j]
        part = self.columns[j].take(rows)
        if j in self._new:
            own_rows, own_units = self._new[j]
            at = np.searchsorted(own_rows, rows).clip(max=len(own_rows) - 1)
            is_new = own_rows[at] == rows
            part.units[is_new], part.is_known[is_new] = own_units[at[is_new]], True
        if edit is not None and j in edit.units:
            is_new = edit.rows == rows
            part.units[is_new], part.is_known[is_new] = edit.units[j][is_new], True
        return part
