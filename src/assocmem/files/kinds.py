"""Tell what a column holds from its first cells."""

import re
from enum import Enum, auto
from itertools import groupby

from assocmem.files.numbers import parse_flag, parse_number

_BIT_STRING = re.compile(r"[01]{2,}|\[?[01](?:[ ,]+[01])++\]?")


class Kind(Enum):
    BLANK = auto()
    FLAGS = auto()
    BIT_STRINGS = auto()
    NUMBERS = auto()
    TEXT = auto()


def kind_of(cells: list[str]) -> Kind:
    """Return what most of the cells are, so that one wrong value does not change a column's role."""
    if not cells:
        return Kind.BLANK
    if 2 * count_flags(cells) >= len(cells):
        return Kind.FLAGS
    if 2 * sum(_BIT_STRING.fullmatch(cell) is not None for cell in cells) >= len(cells):
        return Kind.BIT_STRINGS
    is_number = (bool(parse_number(cell) or parse_number(cell, ",")) for cell in cells)
    return Kind.NUMBERS if 2 * sum(is_number) > len(cells) else Kind.TEXT


def count_up(cells: list[str]) -> bool:
    """Say whether cells number their rows or groups. In a short table, most such ids look like flags."""
    runs = [cell for cell, _ in groupby(cells)]
    return runs == ["1", "2"] or runs[:3] in (["0", "1", "2"], ["1", "2", "3"])


def count_flags(cells: list[str]) -> int:
    """Count the truth values. Single letters are more likely names, unless they are ticks or one pair."""
    letters = {cell.lower() for cell in cells}
    if letters <= {"x"} or letters <= {"y", "n"} or letters <= {"t", "f"}:
        return len(cells)
    return sum(parse_flag(cell) is not None for cell in cells if len(cell) > 1 or cell.isdigit())
