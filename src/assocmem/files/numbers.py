"""Numbers and truth values in the cells of a text table, read exactly and a block at a time.

reader = NumberReader(table)                    # one for the whole table: it remembers the decimal mark
numbers = reader.read(block, columns)           # .units .places .is_blank .is_text, (n_rows, n_columns)
"""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.files.delimited import Offsets, cell_texts
from assocmem.files.detect_header import NO_SEPARATOR
from assocmem.files.table import Block, Table
from assocmem.inputs.spelling import BLANKS, flag_code, parse_float, parse_number

MAX_DIGITS = 18  # any such number fits an int64


def read_flags(block: Block, columns: Sequence[int]) -> NDArray[np.uint8]:
    """Return the `flag_code` of each cell of some columns."""
    starts, ends = block.spans(columns)
    padded = block.data + bytes(8)
    is_rising = all(map(operator.lt, columns, columns[1:]))
    if is_rising and (digits := _single_digits(padded, starts, ends, block.table.separator)) is not None:
        return digits
    lengths = ends - starts
    flags = np.frombuffer(padded, np.uint8).take(starts) - np.uint8(ord("0"))
    is_word = (flags > 1) | (lengths != 1)
    if is_word.any():
        starts, lengths = starts[is_word], lengths[is_word]
        # Up to seven bytes and their count make one number, so that each spelling is looked up only once.
        octets = np.ndarray(len(block.data) + 1, "<i8", padded, strides=1)[starts]
        keys = np.where(lengths < 8, (octets & (1 << 8 * (lengths & 7)) - 1) << 3 | lengths, -1 - starts)
        _, firsts, spellings = np.unique(keys, return_index=True, return_inverse=True)
        texts = cell_texts(block.data, starts[firsts], starts[firsts] + lengths[firsts])
        flags[is_word] = np.fromiter(map(flag_code, texts), np.uint8)[spellings]
    return flags


def _single_digits(data: bytes, starts: Offsets, ends: Offsets, separator: str) -> NDArray[np.uint8] | None:
    """Return the flags of rows that run as 0,1,1, which are read in one piece, or None if any does not."""
    n_bytes = 2 * starts.shape[1]
    if not starts.size or separator in "01" or (ends[:, -1] - starts[:, 0] != n_bytes - 1).any():
        return None
    rows = sliding_window_view(np.frombuffer(data, np.uint8), n_bytes)[starts[:, 0]]
    rows[:, -1] = ord(separator)
    # Each digit makes one number with the separator after it.
    digits = rows.view("<u2") - np.uint16(ord("0") | ord(separator) << 8)
    return digits.astype(np.uint8) if digits.max() <= 1 else None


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

    def floats(
        self, block: Block, columns: Sequence[int], other: Callable[[str], float | None] = lambda _: None
    ) -> NDArray[np.float64]:
        """Read some columns as floats, with NaN for blanks and 0.25 for 25%.

        `other` reads what is no number. Where it gives None too, the cell is refused.
        """
        numbers = self.read(block, columns)
        values = np.where(numbers.is_blank, np.nan, numbers.units / 10.0**numbers.places)
        # Past 2**53 the units are rounded, so dividing them would round twice.
        cells = np.nonzero(numbers.is_text | (abs(numbers.units) > 2**53))
        starts, ends = block.spans(columns)
        texts = cell_texts(block.data, starts[cells], ends[cells])
        readings = {text: parse_float(text, self.mark) for text in dict.fromkeys(texts)}
        for text in [text for text, value in readings.items() if value is None]:
            readings[text] = other(text)
            if readings[text] is None:
                row, index = (int(places[texts.index(text)]) for places in cells)
                raise block.error(row, columns[index], f"expected a number, got {quoted(text)}")
        values[cells] = [readings[text] for text in texts]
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
