"""Read the cells that say whether a feature is present, block after block."""

from collections.abc import Sequence

import numpy as np

from assocmem.inputs.cells import Cells, Flags
from assocmem.inputs.options import TableOptions
from assocmem.inputs.spelling import BLANK, DASH, NOT_A_FLAG, TICK, UNKNOWN, parse_float, parse_probability


class FlagReader:
    """Gives 0, 1, BLANK or UNKNOWN for each cell, and refuses anything else.

    Attributes
    ----------
    has_zeros : bool
        Whether any cell so far says that a feature is absent.
    first_gap : (Cells, int, int) or None
        The block, row and column of the first cell that was BLANK or UNKNOWN.
    """

    def __init__(self, options: TableOptions, *, is_long: bool = False) -> None:
        self._options, self._is_long = options, is_long
        self.has_zeros = False
        self.first_gap: tuple[Cells, int, int] | None = None
        self._has_plain_zeros = False

    def read(self, block: Cells, columns: Sequence[int]) -> Flags:
        """Return the flags of shape (n_rows, len(columns))."""
        mark = self._options.present_as
        flags = block.flags(columns) if mark is None else _flags_by_mark(block, columns, mark)
        self._has_plain_zeros = self._has_plain_zeros or not flags.all()
        if self._options.filled_present:
            _take_filled_as_present(flags, block, columns)
        if (most := flags.max(initial=0)) >= DASH:
            self._settle_signs(flags, block, columns)
            most = flags.max(initial=0)
        self.has_zeros = self.has_zeros or not flags.all()
        if most >= BLANK and self.first_gap is None:
            row, index = np.unravel_index((flags >= BLANK).argmax(), flags.shape)
            self.first_gap = block, int(row), columns[int(index)]
        return flags

    def gap_error(self, advice: str) -> ValueError:
        """Return the error for the first gap."""
        assert self.first_gap is not None
        block, row, column = self.first_gap
        return block.error(row, column, f"expected 0 or 1, got {block.shown(row, column)}; {advice}")

    def _settle_signs(self, flags: Flags, block: Cells, columns: Sequence[int]) -> None:
        """Take an x for yes where nothing else says yes, and a dash for no where nothing else says no."""
        if flags.min() >= BLANK:
            flags[flags == TICK] = 1
        flags[flags == DASH] = BLANK if self._has_plain_zeros else 0
        if flags.max() >= TICK:
            row, index = np.argwhere(flags >= TICK)[0].tolist()
            cause = f"expected 0 or 1, got {block.shown(row, columns[index])}"
            advice = self._advice(block[row : row + 1].texts(columns[index])[0], flags[:, index])
            if not (flags < BLANK).any():
                advice.append(block.origin.records_advice)
            raise block.error(row, columns[index], "; ".join([cause, *advice]))

    def _advice(self, text: str, column: Flags) -> list[str]:
        spell, number, advice = self._options.spell, parse_float(text), []
        if number is not None and 0 < number < 1 and self._is_long:
            advice.append(f"for frequencies, name the column with {spell('frequency_column')}")
        elif not self._is_long and (parse_probability(text) == 0.5 if number is None else 0 < number <= 100):
            advice.append(f"for rates or percentages, choose probabilities with {spell('layout')}")
        if number is not None:
            advice.append(f"{spell('filled_present')} takes any number above 0 as 1")
        if number is None or number == 2:
            advice.append(f"{spell('present_as')} names the word or sign for 1")
        if number is not None and number > 1 and not self._is_long and not (column < BLANK).any():
            advice.append("spots of raw brightness need --intensities or Cues.from_intensities")
        if number is not None and number > 1 and not number.is_integer():
            advice.append("measurements need --levels or a Thermometer")
        if not (column < BLANK).any():
            advice.append(f"{spell('ignore')} leaves a column out")
        return advice


def _flags_by_mark(block: Cells, columns: Sequence[int], mark: str) -> Flags:
    """Return 1 for each cell that is the mark, in any letter case, UNKNOWN for the likes of NA, or else 0."""
    flags = np.where(block.flags(columns) == UNKNOWN, np.uint8(UNKNOWN), np.uint8(0))
    for index, column in enumerate(columns):
        cells = block.coded(column)
        are_marks = np.array([str(cell).casefold() == mark.casefold() for cell in cells.values], np.bool)
        flags[are_marks[cells.codes], index] = 1
    return flags


def _take_filled_as_present(flags: Flags, block: Cells, columns: Sequence[int]) -> None:
    """Make any other text, and any number above 0, a 1. A blank is a 0."""
    flags[flags == TICK] = 1
    flags[flags == BLANK] = 0
    is_other = flags == NOT_A_FLAG
    indices = np.flatnonzero(is_other.any(axis=0))
    if len(indices):
        are_positive = block.floats([columns[index] for index in indices.tolist()], lambda _: 1.0) > 0
        flags[:, indices] = np.where(is_other[:, indices], are_positive, flags[:, indices])
