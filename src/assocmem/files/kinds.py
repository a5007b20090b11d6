"""Tell what a column holds from its first cells."""

import re
from enum import Enum, auto
from functools import cached_property
from itertools import groupby

from assocmem.files.items import MARKS
from assocmem.files.numbers import BLANK, BLANKS, parse_flag, parse_number, read_flags
from assocmem.files.table import Table

_SAMPLE_ROWS = 1000
_BIT_STRING = re.compile(r"[01]{2,}|\[?[01](?:[ ,]+[01])++\]?")


class Kind(Enum):
    BLANK = auto()
    FLAGS = auto()
    BIT_STRINGS = auto()
    NUMBERS = auto()
    TEXT = auto()


class Sample:
    """The first rows of a table, column by column."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def cells(self, column: int) -> list[str]:
        return self._table.sample.texts(column, slice(_SAMPLE_ROWS))

    def filled_cells(self, column: int) -> list[str]:
        return [cell for cell in self.cells(column) if cell.lower() not in BLANKS]

    def kind(self, column: int) -> Kind:
        if column not in self._kinds:
            cells = self.filled_cells(column)
            self._kinds[column] = Kind.NUMBERS if column == 0 and _counts_up(cells) else _kind_of(cells)
        return self._kinds[column]

    def is_flags(self, column: int) -> bool:
        return self.kind(column) is Kind.FLAGS

    def may_be_flags(self, column: int) -> bool:
        return self.kind(column) in (Kind.FLAGS, Kind.BLANK)

    def is_text(self, column: int) -> bool:
        """Say whether a column is text through and through, and not flags with mistakes among them."""
        return self.kind(column) is Kind.TEXT and not _count_flags(self.filled_cells(column))

    def holds_lists(self, column: int) -> bool:
        cells = self.filled_cells(column)
        return 2 * sum(cell[0] == "[" or bool(set(cell) & set(MARKS)) for cell in cells) > len(cells)

    def n_repeats(self, column: int) -> int:
        cells = self.cells(column)
        return len(cells) - len(set(cells))

    @cached_property
    def _kinds(self) -> dict[int, Kind]:
        """The kinds that are known. Columns of nothing but flags, the common case, are found in bulk."""
        flags = read_flags(self._table.sample, range(len(self._table.columns)))
        are_flags = (flags <= BLANK).all(axis=0) & (flags != BLANK).any(axis=0)
        return {column: Kind.FLAGS for column, is_flags in enumerate(are_flags.tolist()) if is_flags}


def _kind_of(cells: list[str]) -> Kind:
    """Return what most of the cells are, so that one wrong value does not change a column's role."""
    if not cells:
        return Kind.BLANK
    if 2 * _count_flags(cells) >= len(cells):
        return Kind.FLAGS
    if 2 * sum(_BIT_STRING.fullmatch(cell) is not None for cell in cells) >= len(cells):
        return Kind.BIT_STRINGS
    is_number = (bool(parse_number(cell) or parse_number(cell, ",")) for cell in cells)
    return Kind.NUMBERS if 2 * sum(is_number) > len(cells) else Kind.TEXT


def _counts_up(cells: list[str]) -> bool:
    """Say whether cells number their rows or groups. In a short table, most such ids look like flags."""
    runs = [cell for cell, _ in groupby(cells)]
    return runs == ["1", "2"] or runs[:3] in (["0", "1", "2"], ["1", "2", "3"])


def _count_flags(cells: list[str]) -> int:
    """Count the truth values. Single letters are more likely names, unless they are ticks or one pair."""
    letters = {cell.lower() for cell in cells}
    if letters <= {"x"} or letters <= {"y", "n"} or letters <= {"t", "f"}:
        return len(cells)
    return sum(parse_flag(cell) is not None for cell in cells if len(cell) > 1 or cell.isdigit())
