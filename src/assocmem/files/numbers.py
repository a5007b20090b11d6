"""Numbers and truth values as people spell them, read exactly.

reader = NumberReader(table)                    # one for the whole table: it remembers the decimal mark
numbers = reader.read(block, columns)           # .units .places .is_blank .is_text, (n_rows, n_columns)
spell_number(12345, 1, mark=reader.mark, like=["1.000,0 €"])    # "1.234,5 €"
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.files.delimited import Offsets, cell_texts
from assocmem.files.detect_header import NO_SEPARATOR
from assocmem.files.table import Block, Table

MAX_DIGITS = 18  # any such number fits an int64
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})

# What `read_flags` gives besides 0 and 1.
BLANK, TICK, NOT_A_FLAG = 2, 3, 4

_FLAGS = {
    **dict.fromkeys(("true", "yes", "t", "y", "present", "\u2713", "\u2714"), True),
    **dict.fromkeys(("false", "no", "f", "n", "absent"), False),
}
_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0*)?(?:e\+?0+)?")
_SPACERS = " \xa0\u202f\u2009'\u2019"
_GRAMMARS = {
    mark: re.compile(
        rf"""(?P<sign>[-+\u2212]?)
        (?P<whole>[0-9]* | [1-9][0-9]{{0,2}} (?P<spacer>[{other}{_SPACERS}])
                           (?:[0-9]{{2,3}}(?P=spacer))* [0-9]{{3}})
        (?:[{mark}](?P<fraction>[0-9]*))?
        (?:[eE](?P<exponent>[-+]?[0-9]{{1,3}}))?""",
        re.VERBOSE,
    )
    for mark, other in (".,", ",.")
}
_CURRENCY = re.compile(r"[A-Z]{0,2}[$£¥\u0e3f\u20a0-\u20c0]|\b(?:CHF|EUR|GBP|USD|Ft|Kč|kr|zł)\b")
_CURRENCY_AT_AN_END = re.compile(
    rf"(?:^|(?<=^[-+\u2212(]))(?:{_CURRENCY.pattern})\s*|\s*(?:{_CURRENCY.pattern})(?=\)?$)"
)
_DIGITS = re.compile(r"[.,]?[0-9](?:.*[0-9])?[.,]?")
_SIGNS = re.compile(r"[-+\u2212()]")
# The lengths are bounded, so that a long cell of digits costs no more than a short one.
_LONGEST_NUMBER = 100


def parse_flag(text: str) -> bool | None:
    """Return the truth value of 0, 1, 1.0, TRUE, no and the like, or None for anything else."""
    lowered = text.lower()
    number = _ZERO_OR_ONE.fullmatch(lowered)
    return number[1] == "1" if number else _FLAGS.get(lowered)


def read_flags(block: Block, columns: Sequence[int]) -> NDArray[np.uint8]:
    """Return 0, 1, BLANK, TICK (an x) or NOT_A_FLAG for each cell of some columns."""
    starts, ends = block.spans(columns)
    lengths = ends - starts
    padded = block.data + bytes(8)
    flags = np.frombuffer(padded, np.uint8).take(starts) - np.uint8(ord("0"))
    is_word = (flags > 1) | (lengths != 1)
    if is_word.any():
        starts, lengths = starts[is_word], lengths[is_word]
        # Up to seven bytes and their count make one number, so that each spelling is looked up only once.
        octets = np.ndarray(len(block.data) + 1, "<i8", padded, strides=1)[starts]
        keys = np.where(lengths < 8, (octets & (1 << 8 * (lengths & 7)) - 1) << 3 | lengths, -1 - starts)
        _, firsts, spellings = np.unique(keys, return_index=True, return_inverse=True)
        texts = cell_texts(block.data, starts[firsts], starts[firsts] + lengths[firsts])
        flags[is_word] = np.fromiter(map(_flag_code, texts), np.uint8)[spellings]
    return flags


@lru_cache(1 << 8)
def _flag_code(text: str) -> int:
    if text in ("x", "X"):
        return TICK
    flag = parse_flag(text)
    return flag if flag is not None else BLANK if text.lower() in BLANKS else NOT_A_FLAG


@lru_cache(1 << 16)
def parse_number(text: str, mark: str = ".") -> tuple[int, int] | None:
    """Return (units, places), which stands for units / 10**places, or None if the text is no number.

    >>> parse_number("($1,234.50)"), parse_number("1 234,5", mark=","), parse_number("12 kg")
    ((-123450, 2), (12345, 1), None)
    """
    if len(text) > _LONGEST_NUMBER:
        return None
    text, is_money = _CURRENCY_AT_AN_END.subn("", text, count=1)
    if is_money and text == "-":  # an accountant's zero
        return 0, 0
    if text[:1] == "(" and text[-1] == ")":  # an accountant's minus
        text = "-" + text[1:-1]
    number = _GRAMMARS[mark].fullmatch(text)
    if not number or not (number["whole"] or number["fraction"]):
        return None
    fraction = number["fraction"] or ""
    units = int(number["whole"].replace(number["spacer"] or " ", "") + fraction)
    places = len(fraction) - int(number["exponent"] or 0)
    return (units if number["sign"] in "+" else -units) * 10 ** max(0, -places), max(0, places)


def spell_number(
    units: int, places: int, *, mark: str = ".", like: Iterable[str] = (), beside: Iterable[str] = ()
) -> str:
    """Write units / 10**places with the grouping, minus and currency that the cells `like` show.

    A column may mix currencies, so the cells `beside`, of the same row, have the first say in which it is.
    """
    models = [
        (cell, n[0], d) for cell in like if (n := parse_number(cell, mark)) and (d := _DIGITS.search(cell))
    ]
    spacers = (number["spacer"] for *_, digits in models if (number := _GRAMMARS[mark].fullmatch(digits[0])))
    whole, fraction = divmod(abs(units), 10**places)
    text = f"{whole:,}".replace(",", next(filter(None, spacers), ""))
    text += f"{mark}{fraction:0{places}}" if places else ""
    if not models:
        return "-" * (units < 0) + text
    cell, value, digits = min(models, key=lambda model: (model[1] < 0) != (units < 0))
    text = cell[: digits.start()] + text + cell[digits.end() :]
    if (value < 0) != (units < 0):
        text = "-" * (units < 0) + _SIGNS.sub("", text)
    currencies = filter(None, map(_CURRENCY.search, chain(beside, [cell])))
    return _CURRENCY.sub(lambda _: next(currencies)[0], text)


@dataclass(frozen=True)
class Numbers:
    """Cells as units / 10**places. Both are 0 where a cell is blank (or NA) or holds something else.

    `is_long` marks the numbers of more than 18 digits. They also count as text.
    """

    units: NDArray[np.int64]
    places: NDArray[np.int8]
    is_blank: NDArray[np.bool]
    is_text: NDArray[np.bool]
    is_long: NDArray[np.bool]


class NumberReader:
    """Reads the numbers of one table. `mark` is its decimal mark, or None while no cell has shown it."""

    def __init__(self, table: Table) -> None:
        self.mark = table.source.options.decimal
        # A program that writes decimal commas separates its cells with something else.
        self._leans_to_point = table.separator in (",", NO_SEPARATOR)

    def read(self, block: Block, columns: Sequence[int]) -> Numbers:
        """Read some columns exactly. A cell such as 1.200 is refused if nothing settles its meaning."""
        starts, ends = block.spans(columns)
        numbers = _read_plain(block.data, starts, ends, self.mark)
        cells = np.nonzero(numbers.is_text)
        texts = cell_texts(block.data, starts[cells], ends[cells])
        mark = self._settle_mark(block, texts, cells[0], np.asarray(columns)[cells[1]])
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        readings = np.array([_read_exactly(text, mark) for text in distinct], np.int64).reshape(-1, 5)
        for array, values in zip(
            vars(numbers).values(), readings[[distinct[t] for t in texts]].T, strict=True
        ):
            array[cells] = values
        return numbers

    def floats(self, block: Block, columns: Sequence[int]) -> NDArray[np.float64]:
        """Read some columns as floats, with NaN for blanks and 0.25 for 25%. Text is refused."""
        numbers = self.read(block, columns)
        values = np.where(numbers.is_blank, np.nan, numbers.units / 10.0**numbers.places)
        for row, index in np.argwhere(numbers.is_text | (abs(numbers.units) > 2**53)).tolist():
            text = block.text(row, columns[index])
            bare = text.removesuffix("%").rstrip()
            number = parse_number(bare, self.mark or ".") or parse_number(bare, self.mark or ",")
            if number is None or abs(number[0]) >= 10 ** (300 + number[1]):
                raise block.error(row, columns[index], f"expected a number, got {quoted(text)}")
            values[row, index] = number[0] / 10 ** (number[1] + 2 * (bare != text))
        return values

    def _settle_mark(self, block: Block, texts: list[str], rows: Offsets, columns: Offsets) -> str:
        if self.mark:
            return self.mark
        readings = {text: (parse_number(text, "."), parse_number(text, ",")) for text in set(texts)}
        differing = {text: pair for text, pair in readings.items() if pair[0] != pair[1]}
        votes = Counter("." if point else "," for point, comma in differing.values() if not (point and comma))
        if votes:
            self.mark = "," if votes[","] > votes["."] else "."
        elif differing and self._leans_to_point:
            self.mark = "."
        elif differing:
            first = next(index for index, text in enumerate(texts) if text in differing)
            option = block.table.source.options.spell("decimal")
            cause = f"{quoted(texts[first])} is ambiguous; give the decimal mark with {option}"
            raise block.error(int(rows[first]), int(columns[first]), cause)
        return self.mark or "."


def _read_exactly(text: str, mark: str) -> tuple[int, int, bool, bool, bool]:
    """Return one cell's entry for each field of `Numbers`."""
    if text.lower() in BLANKS:
        return 0, 0, True, False, False
    number = parse_number(text, mark)
    if number is None or abs(number[0]) >= 10**MAX_DIGITS or number[1] > MAX_DIGITS:
        return 0, 0, False, True, number is not None
    return *number, False, False, False


def _read_plain(data: bytes, starts: Offsets, ends: Offsets, mark: str | None) -> Numbers:
    """Read cells such as -12 and 3.50 all at once, a character at a time. The others are left as text."""
    codes = np.frombuffer(data + bytes(MAX_DIGITS + 1), np.uint8)
    is_negative = (codes[starts] == ord("-")) & (ends > starts)
    first = starts + is_negative
    lengths = np.minimum(ends - first, MAX_DIGITS + 1).astype(np.int8)
    units = np.zeros(starts.shape, np.int64)
    places, n_marks, n_digits = np.zeros((3, *starts.shape), np.int8)
    for offset in range(lengths.max(initial=0, where=lengths <= MAX_DIGITS)):
        characters = codes[offset:].take(first) * (lengths > offset)
        digits = characters - np.uint8(ord("0"))
        is_digit = digits < 10
        units *= is_digit * np.uint8(9) + np.uint8(1)
        units += digits * is_digit
        n_digits += is_digit
        if mark:
            places += is_digit & (n_marks > 0)
            n_marks += characters == ord(mark)
    is_blank = ends == starts
    is_plain = (n_digits > 0) & (n_marks <= 1) & (n_digits + n_marks == lengths)
    np.negative(units, out=units, where=is_negative)
    return Numbers(units, places, is_blank, ~(is_plain | is_blank), np.zeros(starts.shape, np.bool))
