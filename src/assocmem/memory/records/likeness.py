"""How like a cell of a cue is to a cell of a record, for explanations."""

import math
from collections.abc import Sequence
from difflib import SequenceMatcher
from enum import Enum
from functools import cached_property

from assocmem.memory.records.columns import Column
from assocmem.memory.records.numbers import read_numbers
from assocmem.memory.records.text import words_of

# Two words are alike if this share of their letters match in order, as in Ray and Rey, or Jon and John.
_ALIKE = 0.6
# Matching letters takes quadratic time, and the start of a long text shows whether it is alike.
_MOST_COMPARED = 200
# Characters are counted in this many classes, which tell all the letters of one alphabet apart.
_N_CLASSES = 64


class Likeness(Enum):
    SAME = "is the same as"
    ALIKE = "is like"
    NEAR = "is near"
    PART = "is a part of"
    DIFFERENT = "differs from"


class _Spelling:
    """The start of a text, and a bit for each of its characters: the first a, the second a, and so on."""

    def __init__(self, text: str) -> None:
        self.text, self.bits = text[:_MOST_COMPARED], 0
        self.length = len(self.text)
        for character in self.text:
            bit = 1 << ord(character) % _N_CLASSES
            while self.bits & bit:
                bit <<= _N_CLASSES
            self.bits |= bit

    def is_like(self, other: "_Spelling") -> bool:
        # Most pairs share too few characters in any order, which is found far sooner.
        return (
            2 * (self.bits & other.bits).bit_count() / (self.length + other.length) >= _ALIKE
            and SequenceMatcher(None, self.text, other.text, autojunk=False).ratio() >= _ALIKE
        )


class Cell:
    """A cell's text, with what it is compared by, since it may meet every cell of a record."""

    def __init__(self, text: str) -> None:
        self.text, self.words = text, words_of(text)
        self.distinct_words = set(self.words)

    @cached_property
    def number(self) -> float:
        """NaN unless the text is a number that reads the same beside any other."""
        try:
            number = float(self.text)
        except ValueError:
            return math.nan
        return number if math.isfinite(number) else math.nan

    @cached_property
    def spelling(self) -> _Spelling:
        return _Spelling(" ".join(self.words))

    @cached_property
    def first_words(self) -> list[_Spelling]:
        return list(map(_Spelling, self.words[:_MOST_COMPARED]))


def home_of(given: Cell, columns: Sequence[Column], stored: Sequence[Cell]) -> int | None:
    """Return the column whose cell is most like some text, if any is. Nearness ties a number to no column."""
    found = [
        Likeness.DIFFERENT
        if column.scale is not None and not column.is_spelled and abs(given.number - held.number) > 0
        else compare(given, held, column)
        for column, held in zip(columns, stored, strict=True)
    ]
    wanted = (each for each in (Likeness.SAME, Likeness.PART, Likeness.ALIKE) if each in found)
    return next(map(found.index, wanted), None)


def compare(given: Cell, held: Cell, column: Column) -> Likeness:
    if column.scale is not None:
        number, other = read_numbers([given.text, held.text]).tolist()
        if number == other:
            return Likeness.SAME
        if not (math.isnan(number) or math.isnan(other)):
            if column.scale.are_near(number, other):
                return Likeness.NEAR
            if not column.is_spelled:
                return Likeness.DIFFERENT
    if not given.words or not held.words:
        return Likeness.DIFFERENT
    if given.words == held.words:
        return Likeness.SAME
    if given.distinct_words < held.distinct_words:
        return Likeness.PART
    if given.spelling.is_like(held.spelling):
        return Likeness.ALIKE
    fewer, more = given.first_words, held.first_words
    if len(more) < len(fewer):
        fewer, more = more, fewer
    n_shared = len(fewer)
    for word in fewer:
        n_shared -= not any(map(word.is_like, more))
        if n_shared < _ALIKE * len(fewer):
            return Likeness.DIFFERENT
    return Likeness.ALIKE
