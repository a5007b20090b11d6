"""Recognise a table's separator and its header from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from assocmem.files.delimited import split_rows
from assocmem.inputs.column_names import CERTAIN_ID_NAMES, USUAL_NAMES, plain_name

# No text holds this, so it leaves each line as one cell.
NO_SEPARATOR = "\x1f"
_SEPARATORS = "\t;,|"  # the earlier wins a tie, because commas and bars also occur inside cells
# A usual name is looked for in this many rows: further down it is more likely data than a header.
_MOST_TITLES = 20
# To choose a separator, fewer rows are tried, as each mark that does not separate gives its own odd cells.
_N_HEADER_CANDIDATES = 6
# The first cells of a wide row tell as much as all of them.
_N_COMPARED_CELLS = 100
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]\d+)?")
_WORD = re.compile(r"[^\s;|,]+")
_BITS = re.compile(r"[01][01 ]*|[01][.,]0+|true|false|yes|no", re.IGNORECASE)
_QUOTED_NAMES = re.compile(r'"[^"]*"(?: "[^"]*")++')
_SPACED_FLAGS = re.compile(r'(?:"[^"]*"|[^" ]+)(?: (?:[01](?:\.0+(?:e\+0+)?)?|TRUE|FALSE|True|False))++')

Row = Sequence[str]


def find_separator(start: bytes) -> str:
    """Return the separator that sets a usual column name apart, or else gives most rows one length."""
    lines = [re.split(f"[{_SEPARATORS}]", line.decode().replace('"', "")) for line in start.splitlines()[:2]]
    # A usual name alone on its line heads one column, whose cells may well hold lists.
    is_alone = len(lines) == 2 and len(lines[0]) == 1 and any(lines[1])
    if is_alone and _has_usual_name(lines[0]) and not _has_usual_name(lines[1]):
        return NO_SEPARATOR
    if _is_spaced_table(start.decode().splitlines()):
        return " "
    scores = {mark: _score(start, mark) for mark in _SEPARATORS if mark.encode() in start}
    return max(scores, key=scores.__getitem__, default=NO_SEPARATOR)


def _is_spaced_table(lines: list[str]) -> bool:
    """Say whether spaces part the cells, as R's write.table and NumPy's savetxt have it by default."""
    first, *others = [line.strip() for line in lines if line.strip()] or [""]
    if _QUOTED_NAMES.fullmatch(first):
        return True
    rows = others or [first]
    if not all(map(_SPACED_FLAGS.fullmatch, rows)) or set(first + "".join(rows)) & set(_SEPARATORS):
        return False
    widths = {line.rpartition('"')[2].count(" ") for line in rows}
    return len(widths) == 1 and 0 < first.count(" ") >= widths.pop() - 1


def _score(start: bytes, separator: str) -> tuple[bool, int]:
    rows = split_rows(start, separator, 1)
    widths = np.diff(rows.bounds)
    divided = np.flatnonzero((widths > 1) & ~rows.are_blank())
    is_named = any(
        _has_usual_name(rows.cells(row)[:_N_COMPARED_CELLS])
        for row in divided[:_N_HEADER_CANDIDATES].tolist()
    )
    return is_named, max(Counter(widths[divided].tolist()).values(), default=0)


def find_header(rows: Sequence[Row]) -> tuple[int, bool]:
    """Return the table's first row below any titles, and whether it holds names and not data."""
    filled = [{position for position, cell in enumerate(row) if cell} for row in rows]
    occupied = [row for row, positions in enumerate(filled) if positions]
    used = set().union(*(filled[row] for row in occupied[len(occupied) // 2 :]))
    # pandas and R leave the first column, which holds the rows' names, without a name of its own.
    needed = used - {min(used)} or used
    first = max(occupied, key=lambda row: len(needed & filled[row]))
    for row in occupied[:_MOST_TITLES]:
        if _has_usual_name(rows[row]) and _outranks(row, first, rows, filled):
            return row, True
    # A header with a gap spans less than the numbers below it do.
    if not _is_all_text(rows[first]):
        top = first
        while top and len(filled[top - 1]) > max(1, len(used) / 2):
            top -= 1
        first = top
    return first, not _is_data(rows[first], [rows[row] for row in occupied if row > first])


def _outranks(named: int, first: int, rows: Sequence[Row], filled: Sequence[set[int]]) -> bool:
    """Say whether a row with a usual column name is the header, given the first that spans the table."""
    if named == first:
        return True
    if named < first:
        is_joined = all(len(positions) > 1 for positions in filled[named:first])
        # One heading may stand above a list that is spread over many columns.
        heads_lists = plain_name(rows[named][0]) in CERTAIN_ID_NAMES and _is_all_text(
            [*rows[named], *rows[first]]
        )
        is_wide_enough = heads_lists or 2 * len(filled[named]) > len(filled[first])
        return is_joined and is_wide_enough and not _has_usual_name(rows[first])
    if sum(_has_usual_name([cell]) for cell in rows[named]) > 1 and not _has_usual_name(rows[first]):
        return _is_all_text(rows[named])
    is_set_apart = not filled[named - 1] or rows[named - 1][0].startswith("#")
    return is_set_apart and len(filled[named]) >= len(filled[first]) and _is_all_text(rows[named])


def _is_all_text(row: Row) -> bool:
    return not any(_NUMBER.fullmatch(cell) or _BITS.fullmatch(cell) for cell in row)


def _has_usual_name(row: Row) -> bool:
    return any(plain_name(cell) in USUAL_NAMES for cell in row if cell[:1].isalpha() or cell[:1] == "#")


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Say whether a row is like those below it, so that it cannot be their header."""
    others = [other for other in below if other != row]
    cells = [(position, cell) for position, cell in enumerate(row) if cell]
    if _is_counting([cell for _, cell in cells]) or (not row[0] and any(other[0] for other in others)):
        return False
    columns = [
        (cell, [other[at] for other in others if at < len(other) and other[at]])
        for at, cell in cells[:_N_COMPARED_CELLS]
    ]
    for cell, column in columns:
        if column and not _NUMBER.fullmatch(cell) and all(map(_NUMBER.fullmatch, column)):
            return False
    if all(_NUMBER.fullmatch(cell) for cell, _ in columns):
        return True
    if len(row) == 1 and (" " in row[0] or any(row[0] in other[0].split() for other in others)):
        return True  # baskets, one a line
    return 2 * sum(_is_among(cell, column) for cell, column in columns) >= len(columns)


def _is_counting(cells: Row) -> bool:
    """Say whether a row ends by numbering its columns, from 0 or 1, perhaps after a column of ids."""
    ends = range(max(3, len(cells) - 1), len(cells) + 2)
    return any(cells[-3:] == [str(number) for number in range(end - 3, end)] for end in ends)


def _is_among(cell: str, column: Row) -> bool:
    """Say whether a cell is bits above bits, or most of its words come again further down."""
    if _BITS.fullmatch(cell) and all(map(_BITS.fullmatch, column[:1])):
        return True
    words, later = _WORD.findall(cell), set(_WORD.findall(" ".join(column)))
    is_list = any(mark in cell and mark in other for mark in ";|" for other in column)
    return (
        is_list
        or cell in column
        or (len(words) > 1 and 2 * sum(word in later for word in words) > len(words))
    )
