"""Read one cell's text as a number, and spell a repaired cell as its column is spelled."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from assocmem.files.numbers import MAX_DIGITS
from assocmem.inputs.spelling import parse_number, spell_number
from assocmem.tables.grid import LARGEST_INTEGER, MAX_PLACES, Column, fewest_places

# Decimal places are kept in one byte.
_MOST_PLACES = 127


def without_percent(text: str) -> str:
    """Return "26" for "26 %"."""
    return text.removesuffix("%").rstrip()


def are_percentages(texts: Iterable[str]) -> bool:
    """Say whether most of the numbers among these cells end in a per cent sign."""
    bare = ((text, without_percent(text)) for text in texts)
    signs = [text != digits for text, digits in bare if parse_number(digits) or parse_number(digits, ",")]
    return 2 * sum(signs) > len(signs)


def read_cell(text: str, mark: str, *, is_percentage: bool) -> tuple[int, int] | None:
    """Return (units, places), or None for text and for a number that 64 bits cannot hold.

    A long fraction is a float that was printed in full, so it is cut to more digits than a float has.

    >>> read_cell("26.5%", ".", is_percentage=True), read_cell("1.2e-20", ".", is_percentage=False)
    ((265, 1), (12, 21))
    """
    if (number := parse_number(without_percent(text) if is_percentage else text, mark)) is None:
        return None
    units, places = number
    n_cut = max(len(str(abs(units))) - MAX_DIGITS, places - _MOST_PLACES)
    if n_cut > 0 and places - n_cut > MAX_PLACES:
        return round(units, -n_cut) // 10**n_cut, places - n_cut
    return number if abs(units) <= LARGEST_INTEGER and places <= _MOST_PLACES else None


def says(text: str, mark: str, column: Column, units: int) -> bool:
    """Say whether a cell's text stands for exactly these units of a column."""
    number = parse_number(without_percent(text), mark)
    return number is not None and number[0] * 10**column.places == units * 10 ** number[1]


def plain_number(column: Column, units: int) -> str:
    """Spell a number as JSON and XML do."""
    return spell_number(*fewest_places(units, column.places, 0))


def speller(
    columns: Sequence[Column], rows: range, text_at: Callable[[int, int], str], mark: str
) -> Callable[[int, int, int], str]:
    """Return a function from (row, column, units) to text. `text_at(row, column)` serves these rows."""

    @cache
    def extremes(j: int) -> list[str]:
        """Return the cells that show how the column groups digits and writes a minus."""
        units = columns[j].units[rows.start : rows.stop]
        return [text_at(rows[at], j) for at in (units.argmax(), units.argmin())]

    def neighbours(row: int, j: int) -> Iterable[str]:
        for k in sorted(range(len(columns)), key=lambda k: abs(k - j)):
            yield text_at(row, k)

    def spell(row: int, j: int, units: int) -> str:
        column, models = columns[j], [text_at(row, j), *extremes(j)]
        digits = spell_number(
            *fewest_places(units, column.places, column.least_places),
            mark=mark,
            like=map(without_percent, models),
            beside=neighbours(row, j),
        )
        signs = (model[len(without_percent(model)) :] for model in models if model.endswith("%"))
        return digits + next(signs, "")

    return spell
