"""Put rows into groups by their keys, and find each row's neighbour in its group."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from assocmem.tables.grid import Grid, Labels, Rows

NO_ROW = -1

# Totals are sought within every subset of the keys, so their number must stay small.
MAX_KEYS = 8
_ROWS_GLANCED_AT = 2000


def key_columns(grid: Grid, measures: Collection[int]) -> list[Labels]:
    """Return the first few columns of text or whole numbers whose values repeat, other than `measures`."""
    keys = [labels for labels in grid.labels if 1 < len(labels.texts) <= grid.n_rows / 2 + 1]
    for j, column in enumerate(grid.columns):
        start = column.units[:_ROWS_GLANCED_AT]
        if len(keys) >= MAX_KEYS:
            break
        if j not in measures and not column.places and len(np.unique(start)) <= len(start) / 2 + 1:
            labels = column.as_labels()
            if labels.codes.min() < labels.codes.max():
                keys.append(labels)
    return keys[:MAX_KEYS]


def group_numbers(keys: Sequence[Labels], n_rows: int) -> Rows:
    """Return a number below `n_rows` for each row, the same for rows that agree in every key."""
    numbers = np.zeros(n_rows, np.intp)
    for key in keys:
        numbers = np.unique(numbers * len(key.texts) + key.codes, return_inverse=True)[1]
    return numbers


class Order(NamedTuple):
    """For each row, the one before it and the one after it in its group, or NO_ROW."""

    before: Rows
    after: Rows
    keys: tuple[str, ...] = ()

    @classmethod
    def within(cls, keys: Sequence[Labels], n_rows: int) -> "Order":
        """Follow the table from top to bottom, within the groups of these keys."""
        numbers = group_numbers(keys, n_rows)
        rows = np.argsort(numbers, kind="stable")
        is_joined = numbers[rows[1:]] == numbers[rows[:-1]]
        earlier, later = rows[:-1][is_joined], rows[1:][is_joined]
        before, after = np.full((2, n_rows), NO_ROW, np.intp)
        before[later], after[earlier] = earlier, later
        return cls(before, after, tuple(key.name for key in keys))

    def reversed(self) -> "Order":
        """Return the order from bottom to top."""
        return Order(self.after, self.before, self.keys)
