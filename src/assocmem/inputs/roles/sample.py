"""What the first rows of a table show about each of its columns."""

import re
from collections import Counter
from functools import cached_property
from itertools import groupby

from assocmem.core.coded_words import is_hex
from assocmem.inputs.cells import SAMPLE_ROWS, CellTable, Kind
from assocmem.inputs.items import is_list
from assocmem.inputs.spelling import BLANK, DASH, NOT_A_FLAG, flag_code, is_blank, parse_flag, parse_float
from assocmem.inputs.weights import COUNTED_ITEM

# The majority of this many filled cells gives a column's kind.
_N_VOTING_CELLS = 100

_BIT_STRING = re.compile(
    r"[01]{2,}|\[?[01](?:[ ,]+[01])++\]?|[01](?:;[01]){2,}+"
    r"|\[ ?(?:(?:[01](?:\.0?)?|True|False)[\s,]*+){3,}+\]"
)


class Sample:
    """The first rows of a table, column by column."""

    def __init__(self, table: CellTable) -> None:
        self._rows = table.sample[:SAMPLE_ROWS]
        self._n_columns = len(table.columns)
        self._cells: dict[int, list[str]] = {}
        self._first_column = 1 if table.index == 0 else 0

    def __len__(self) -> int:
        return len(self._rows)

    def cells(self, column: int) -> list[str]:
        if column not in self._cells:
            self._cells[column] = self._rows.texts(column)
        return self._cells[column]

    def filled_cells(self, column: int) -> list[str]:
        return [cell for cell in self.cells(column) if not is_blank(cell)]

    def kind(self, column: int) -> Kind:
        if column not in self._kinds:
            self._kinds[column] = self._rows.declared_kind(column) or self._kind_of_cells(column)
        return self._kinds[column]

    def is_flags(self, column: int) -> bool:
        return self.kind(column) is Kind.FLAGS

    def may_be_flags(self, column: int) -> bool:
        return self.kind(column) in (Kind.FLAGS, Kind.BLANK)

    def is_text(self, column: int) -> bool:
        """Say whether a column is text through and through, and not flags with mistakes among them."""
        if self.kind(column) is Kind.LISTS:
            return True
        return self.kind(column) is Kind.TEXT and not _count_flags(self.filled_cells(column))

    def is_words(self, column: int) -> bool:
        """Say whether a column holds text and no number at all. A number near its top settles it quickly."""
        first = (cell for cell in self._rows[:_N_VOTING_CELLS].texts(column) if not is_blank(cell))
        return all(parse_float(cell) is None for cell in first) and self.is_text(column)

    def holds_lists(self, column: int) -> bool:
        if self.kind(column) is Kind.LISTS:
            return True
        cells = self.filled_cells(column)
        return 2 * sum(map(is_list, cells)) > len(cells)

    def holds_counts(self, column: int) -> bool:
        """Say whether the cells end as lists such as Beer=2;Milk=1 do."""
        cells = self.filled_cells(column)
        return bool(cells) and all(COUNTED_ITEM.fullmatch(cell.rstrip(";,| ")) for cell in cells)

    def holds_hex(self, column: int) -> bool:
        """Say whether the cells of the usual length, which must be most, are hex words."""
        cells = self.filled_cells(column)
        if not cells or is_hex(cells):
            return bool(cells)
        [(length, count)] = Counter(map(len, cells)).most_common(1)
        return 2 * count > len(cells) and is_hex([cell for cell in cells if len(cell) == length])

    def n_repeats(self, column: int) -> int:
        """Count the cells that came before. A blank repeats the id above it."""
        cells = self.cells(column)
        return len(cells) - len(set(cells) - {""})

    def varies_within(self, column: int, id_column: int) -> bool:
        """Say whether the rows of one id differ in a column, which then speaks of rows and not of ids."""
        ids = self.cells(id_column)
        return len(set(zip(ids, self.cells(column), strict=True))) > len(set(ids))

    def _kind_of_cells(self, column: int) -> Kind:
        """Return what most of the cells are, so that one wrong value does not change a column's role."""
        cells = self.filled_cells(column)
        if not cells:
            return Kind.BLANK
        if column == self._first_column and _counts_up(cells):
            return Kind.NUMBERS
        cells = cells[:_N_VOTING_CELLS]
        if 2 * _count_flags(cells) >= len(cells):
            return Kind.FLAGS
        if 2 * sum(_BIT_STRING.fullmatch(cell) is not None for cell in cells) >= len(cells):
            return Kind.BIT_STRINGS
        n_numbers = sum(parse_float(cell) is not None for cell in cells)
        return Kind.NUMBERS if 2 * n_numbers > len(cells) else Kind.TEXT

    @cached_property
    def _kinds(self) -> dict[int, Kind]:
        """The kinds that are known. Columns of nothing but flags, the common case, are found in bulk."""
        flags = self._rows.flags(range(self._n_columns))
        are_flags = (flags <= DASH).all(axis=0) & ((flags < BLANK) | (flags == DASH)).any(axis=0)
        return {column: Kind.FLAGS for column, is_flags in enumerate(are_flags.tolist()) if is_flags}


def _counts_up(cells: list[str]) -> bool:
    """Say whether cells number their rows or groups. In a short table, most such ids look like flags."""
    runs = [cell for cell, _ in groupby(cells)]
    return runs == ["1", "2"] or runs[:3] in (["0", "1", "2"], ["1", "2", "3"])


def _count_flags(cells: list[str]) -> int:
    """Count the truth values. Single letters are more likely names, unless they are ticks or one pair."""
    letters = {cell.lower() for cell in cells}
    if any(letters <= set(pair) for pair in ("x-?", "yn?", "tf?", "+-?")):
        return sum(flag_code(cell) != NOT_A_FLAG for cell in cells)
    return sum(parse_flag(cell) is not None for cell in cells if len(cell) > 1 or cell.isdigit())
