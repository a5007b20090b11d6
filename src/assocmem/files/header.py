"""Recognise a table's separator and its header from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from assocmem.files.cells import split_rows

# The usual names of the columns that have a role, the preferred one first.
ID_NAMES = ("cue", "cue id", "id", "name", "pattern", "pattern id", "target")
FEATURE_NAMES = ("feature", "features", "present", "items", "item", "members", "terms", "term")
BITS_NAMES = ("bits", "word", "barcode", "codeword", "bitstring", "bit string", "fingerprint")
FREQUENCY_NAMES = ("frequency", "freq")
PRESENCE_NAMES = ("present", "presence", "value")
LABEL_NAME = "label"
_USUAL_NAMES = {*ID_NAMES, *FEATURE_NAMES, *BITS_NAMES, *FREQUENCY_NAMES, LABEL_NAME}

# No text holds this, so it leaves each line as one cell.
NO_SEPARATOR = "\x1f"
_SEPARATORS = "\t;,|"  # the earlier wins a tie, because commas and bars also occur inside cells
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_BITS = re.compile(r"[01][01 ]*|[01][.,]0+|true|false|yes|no", re.IGNORECASE)

Cells = Sequence[str]


def plain_name(name: str) -> str:
    """Return a column's name without what people vary: letter case, and how words are joined."""
    return " ".join(re.split(r"[\s_-]+", name.casefold())).strip("# ")


def find_separator(start: bytes) -> str:
    """Return the separator that sets a usual column name apart, or else gives most rows one length."""
    first_lines = [line.decode().strip('" ') for line in start.splitlines()[:2]]
    if len(first_lines) == 2 and _has_usual_name(first_lines[:1]) and first_lines[1].strip(_SEPARATORS):
        is_title = _has_usual_name(re.split(f"[{_SEPARATORS}]", first_lines[1]))
        if not is_title:
            return NO_SEPARATOR
    scores = {mark: _score(start, mark) for mark in _SEPARATORS if mark.encode() in start}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best][1] else NO_SEPARATOR


def _score(start: bytes, separator: str) -> tuple[bool, int]:
    rows = split_rows(start, separator, 1)
    widths = np.diff(rows.bounds)
    divided = np.flatnonzero((widths > 1) & ~rows.are_blank())
    is_named = any(_has_usual_name(rows.cells(row)[:100]) for row in divided[:6].tolist())
    return is_named, max(Counter(widths[divided].tolist()).values(), default=0)


def find_header(rows: Sequence[Cells]) -> tuple[int, bool]:
    """Return the table's first row below any titles, and whether it holds names and not data."""
    filled = [{position for position, cell in enumerate(row) if cell} for row in rows]
    occupied = [row for row, positions in enumerate(filled) if positions]
    counts = Counter(position for row in occupied[len(occupied) // 2 :] for position in filled[row])
    used = {position for position, count in counts.items() if 4 * count > len(occupied)} or set(counts)
    # pandas and R leave the first column, which holds the rows' names, without a name of its own.
    needed = used - {min(used)} or used
    spanning = [row for row in occupied if needed <= filled[row]] or occupied
    first = spanning[0]
    for row in occupied[:20]:
        if _has_usual_name(rows[row]) and _outranks(row, first, rows, filled):
            return row, True
    if first and len(filled[first - 1]) > max(1, len(used) / 2) and any(map(_NUMBER.fullmatch, rows[first])):
        return first - 1, True
    return first, not _is_data(rows[first], [rows[row] for row in occupied if row > first])


def _outranks(named: int, first: int, rows: Sequence[Cells], filled: Sequence[set[int]]) -> bool:
    """Say whether a row with a usual column name is the header, given the first that spans the table."""
    if named <= first:
        return named == first or (len(filled[named]) > 1 and not _has_usual_name(rows[first]))
    if sum(_has_usual_name([cell]) for cell in rows[named]) > 1 and not _has_usual_name(rows[first]):
        return _is_all_text(rows[named])
    is_set_apart = not filled[named - 1] or rows[named - 1][0].startswith("#")
    return is_set_apart and len(filled[named]) >= len(filled[first]) and _is_all_text(rows[named])


def _is_all_text(row: Cells) -> bool:
    return not any(_NUMBER.fullmatch(cell) or _BITS.fullmatch(cell) for cell in row)


def _has_usual_name(row: Cells) -> bool:
    return any(plain_name(cell) in _USUAL_NAMES for cell in row if cell[:1].isalpha() or cell[:1] == "#")


def _is_data(row: Cells, below: Sequence[Cells]) -> bool:
    """Say whether most cells of a row are bits, or come again further down their column."""
    cells = [(position, cell) for position, cell in enumerate(row) if cell]
    is_counting = len(cells) > 1 and [cell for _, cell in cells[-3:]] in (
        [str(number) for number in range(last - 3, last)] for last in range(len(cells) - 1, len(cells) + 2)
    )
    others = [other for other in below if other != row]
    if len(row) == 1 and not _BITS.fullmatch(row[0]):  # a list of names on each line
        return " " in row[0] or any(row[0] in other[0].split() for other in others)
    if is_counting or (not row[0] and any(other[0] for other in others)):
        return False
    n_like_data = sum(
        bool(_BITS.fullmatch(cell)) or any(other[position : position + 1] == [cell] for other in others)
        for position, cell in cells[:100]
    )
    return 2 * n_like_data >= len(cells[:100])
