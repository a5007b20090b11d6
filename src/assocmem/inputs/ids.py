"""Read the column of ids of a table, block after block."""

import numpy as np

from assocmem.core.names import Id, PackedIds
from assocmem.inputs.cells import Cells, CellTable, Coded
from assocmem.inputs.roles import Roles


class IdReader:
    """Fills blank ids from above where that is meant, and otherwise refuses them."""

    def __init__(self, table: CellTable, roles: Roles) -> None:
        self._table, self._roles = table, roles
        self._last: Id = ""

    def listed(self, block: Cells) -> list[Id] | PackedIds | None:
        """Return the id of each row, or None if the table has none."""
        if (column := self._roles.id) is None:
            return None
        spans = block.spans(column)
        ids = (spans.packed() if spans else None) or block.names(column)
        if "" in ids or self._table.columns[column] in ids or self._roles.fills_down:
            return self._checked(block, column, Coded.from_values(list(ids))).to_list()
        return ids

    def coded(self, block: Cells, column: int) -> Coded:
        """Return ids that repeat, as those of a long table do."""
        return self._checked(block, column, block.coded(column))

    def _checked(self, block: Cells, column: int, ids: Coded) -> Coded:
        if self._roles.fills_down and len(block):
            ids = self._filled_down(ids)
        if "" in ids.values:
            option = block.origin.options.spell("fill_down")
            advice = "" if self._roles.fills_down else f"; {option} takes it from the row above"
            raise block.error(int(ids.equals("").argmax()), column, f"the id is blank{advice}")
        heading, other = self._table.columns[column], self._roles.features[0]
        if self._table.has_header and heading in ids.values:
            row = int(ids.equals(heading).argmax())
            if block[row : row + 1].texts(other) == [self._table.columns[other]]:
                raise block.error(row, column, "the header comes again, as if two files were joined")
        return ids

    def _filled_down(self, ids: Coded) -> Coded:
        # Row 0 stands for the last id of the block before.
        codes, values = np.append(0, ids.codes + 1), [self._last, *ids.values]
        rows = np.where(np.append(False, ids.equals("")), 0, np.arange(len(codes)))
        filled = Coded(codes, values).take(np.maximum.accumulate(rows)[1:])
        self._last = filled.values[filled.codes[-1]]
        return filled
