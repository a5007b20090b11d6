"""Spell a repaired cell as its column is spelled."""

from collections.abc import Callable
from functools import cache

from assocmem.files.numbers import spell_number
from assocmem.tables.grid import fewest_places
from assocmem.tables.plan import Plan


def speller(
    plan: Plan, rows: range, text_at: Callable[[int, int], str], mark: str = "."
) -> Callable[[int, int, int], str]:
    """Return a function from (row, column, units) to text. `text_at(row, column)` serves these rows."""

    @cache
    def extremes(j: int) -> list[str]:
        """Return the cells that show how the column groups digits and writes a minus."""
        units = plan.columns[j].units[rows.start : rows.stop]
        return [text_at(rows[at], j) for at in (units.argmax(), units.argmin())]

    def spell(row: int, j: int, units: int) -> str:
        column = plan.columns[j]
        partners = (k for index in plan.uses[j] for k in plan.equations[index].terms)
        return spell_number(
            *fewest_places(units, column.places, column.least_places),
            mark=mark,
            like=[text_at(row, j), *extremes(j)],
            beside=(text_at(row, k) for part in ([j], partners) for k in part),
        )

    return spell
