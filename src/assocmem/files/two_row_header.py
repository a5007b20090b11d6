"""Recognise a header of two rows, in which a group's name spans the columns below it."""

import re
from collections.abc import Sequence

Row = Sequence[str]

_NUMBER = re.compile(r"\W{0,3}\d[\d.,' \xa0\u202f]*(?:[eE][-+]?\d+)?\W{0,2}")
_YEAR = re.compile(r"(?:19|20)\d\d")
_MISSING = frozenset({"na", "n/a", "nan", "null", "none", "-", "."})


def find_two_rows(rows: Sequence[Row], header: int) -> tuple[int, list[str]] | None:
    """Return the upper of two header rows and the joined names, or None if one row is all there is.

    `header` is the row that would be taken for the table's first. Two rows are joined only if
    neither names every column once, and together they do, so a title or a row of units never is.

    >>> rows = [["", "North", "", "South", ""], ["item", "Men", "Women", "Men", "Women"]]
    >>> find_two_rows([*rows, ["a", "1", "2", "3", "4"]], 1)
    (0, ['item', 'North Men', 'North Women', 'South Men', 'South Women'])
    """
    for top in (header - 1, header, header - 2):
        if not 0 <= top < len(rows) - 2:
            continue
        below = rows[top + 2 :]
        used = sorted({at for row in below for at, cell in enumerate(row) if cell})
        width = max(len(rows[top]), len(rows[top + 1]))
        upper, lower = ([*row, *[""] * (width - len(row))] for row in rows[top : top + 2])
        if len(used) < 2 or used[-1] >= width or _names_each(upper, used) or _names_each(lower, used):
            continue
        names = _joined(upper, lower)
        if _names_each(names, used) and _heads_numbers(lower, below):
            return top, names
    return None


def _names_each(names: Row, used: Sequence[int]) -> bool:
    """Say whether the columns have distinct names. The first needs none, as pandas and R give it none."""
    given = [name for name in names if name]
    return all(names[at] for at in used[1:]) and len(set(given)) == len(given)


def _joined(upper: Row, lower: Row) -> list[str]:
    names, group = [], ""
    for above, name in zip(upper, lower, strict=True):
        # A group's name carries to the right, as a merged cell does, for as long as names stand below it.
        parts = dict.fromkeys([above or (group if name else ""), name])
        names.append(" ".join(filter(None, parts)))
        group = (above or group) if name else ""
    return names


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Say whether a row holds words or years, above two or more columns of other numbers."""
    if any(_NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in row):
        return False
    n_headed = 0
    for at, name in enumerate(row):
        cells = [other[at] for other in below if at < len(other) and other[at]]
        n_numbers = sum(bool(_NUMBER.fullmatch(cell)) and not _YEAR.fullmatch(cell) for cell in cells)
        if name and name.lower() not in _MISSING and 2 * n_numbers > len(cells):
            n_headed += 1
    return n_headed >= 2
