"""What kind of values each column of a table of records holds."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from assocmem.inputs.cells import Coded, Integers
from assocmem.inputs.spelling import BLANKS
from assocmem.memory.records.numbers import Scale, read_numbers

# A column is judged by this many cells, evenly spread. A few are enough to see that most are words.
_SAMPLE_SIZE, _SMALL_SAMPLE_SIZE = 500, 50
# A column holds numbers if this share of its filled cells do. The others are taken as text.
_MOSTLY = 0.8
# Whole numbers that mostly have the same length, of this many digits or more, are typed and not measured.
_FEWEST_CODE_DIGITS = 4
# Digits, with room for a currency at either end.
_NUMERAL = re.compile(r"\D{0,5}[0-9][^a-df-zA-DF-Z]{0,100}\D{0,5}")
# A leading zero, or more digits than a float holds.
_NO_QUANTITY = re.compile(r"\+?0[0-9]+|\+?[0-9]{16,}")


@dataclass(frozen=True)
class Column:
    """How one column is encoded.

    Attributes
    ----------
    name : str
    scale : Scale or None
        Given for a column of numbers.
    is_spelled : bool
        Whether its values give n-grams: true of text, and of numbers such as years and postcodes.
    """

    name: str
    scale: Scale | None = None
    is_spelled: bool = True

    @classmethod
    def from_cells(cls, name: str, cells: Coded, mark: str | None) -> Self:
        codes = cells.codes[cells.codes != cells.values.index("")] if "" in cells.values else cells.codes
        few = _sample(cells, codes, _SMALL_SAMPLE_SIZE)
        if 2 * sum(map(bool, map(_NUMERAL.fullmatch, few))) < len(few):
            return cls(name)
        texts = _sample(cells, codes, _SAMPLE_SIZE)
        if not texts or any(map(_NO_QUANTITY.fullmatch, texts)):
            return cls(name)
        numbers = read_numbers(texts, mark)
        numbers = numbers[~np.isnan(numbers)]
        if len(numbers) < _MOSTLY * len(texts):
            return cls(name)
        lengths = Counter(len(f"{number:.0f}") if number % 1 == 0 else 0 for number in numbers.tolist())
        [(n_digits, count)] = lengths.most_common(1)
        is_code = n_digits >= _FEWEST_CODE_DIGITS and count >= _MOSTLY * len(numbers)
        return cls(name, Scale.from_numbers(numbers), is_code)


def _sample(cells: Coded, codes: Integers, size: int) -> list[str]:
    texts = (str(cells.values[code]) for code in codes[:: len(codes) // size + 1].tolist())
    return [text for text in texts if text.lower() not in BLANKS]
