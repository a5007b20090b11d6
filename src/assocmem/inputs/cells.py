"""What the one table reader needs of a table, be it text, a workbook, Parquet, JSON Lines or a frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits
from assocmem.core.names import Id
from assocmem.inputs.options import TableOptions
from assocmem.inputs.spans import Spans

Integers = NDArray[np.integer]
Flags = NDArray[np.uint8]
Floats = NDArray[np.float64]

# Enough to see ids repeat and rare values, and few enough to look at each cell in Python.
SAMPLE_ROWS = 1000


class Origin(Protocol):
    """A file or a frame, as messages see it."""

    @property
    def name(self) -> str: ...

    @property
    def options(self) -> TableOptions: ...

    @property
    def row_word(self) -> str:
        """What a place in it is called: "line" or "row"."""

    @property
    def records_advice(self) -> str:
        """How to read it as a table of ordinary records."""

    def error(self, cause: str, line: int | None = None, column: str | None = None) -> ValueError:
        """Return the error that names the place and the cause."""


class Kind(Enum):
    """What most cells of a column hold."""

    BLANK = auto()
    FLAGS = auto()
    BIT_STRINGS = auto()
    NUMBERS = auto()
    TEXT = auto()
    # Only typed tables have these two.
    LISTS = auto()
    BIT_VECTORS = auto()


@dataclass(frozen=True)
class Coded:
    """Names as `values[codes]`. The values come in order of first use, and may repeat. "" is a blank."""

    codes: Integers
    values: Sequence[Id]

    @classmethod
    def from_values(cls, values: Sequence[Id]) -> Self:
        return cls(np.arange(len(values)), values)

    def to_list(self) -> list[Id]:
        return list(np.array(self.values, object)[self.codes].tolist())

    def equals(self, value: Id) -> NDArray[np.bool]:
        """Return which names are this one."""
        return np.array([each == value for each in self.values], np.bool)[self.codes]

    def take(self, rows: slice | Integers) -> "Coded":
        """Return some of the names, with only the values that they use."""
        codes, used = renumbered(self.codes[rows], len(self.values))
        return Coded(codes, [self.values[code] for code in used.tolist()])


def renumbered(codes: Integers, n_values: int) -> tuple[Integers, Integers]:
    """Return codes that count up in order of first use, and the old code that each new one stands for."""
    codes, firsts = codes.astype(np.intp, copy=False), np.full(n_values, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    used = codes[np.sort(firsts.compress(firsts < len(codes)))]
    new_codes = np.zeros(n_values, np.intp)
    new_codes[used] = np.arange(len(used))
    return new_codes.take(codes), used


class Cells(ABC):
    """Some consecutive rows of a table. `lines` holds the number by which messages know each."""

    origin: Origin
    columns: Sequence[str]
    lines: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def __getitem__(self, rows: slice) -> Self: ...

    @abstractmethod
    def texts(self, column: int) -> list[str]:
        """Return a column as text, with "" for a blank."""

    @abstractmethod
    def names(self, column: int) -> list[Id]:
        """Return a column as ids or feature names. Only a frame's whole numbers stay numbers."""

    @abstractmethod
    def coded(self, column: int) -> Coded:
        """Return the `names` of a column in which they repeat, with as few values as is cheap."""

    @abstractmethod
    def flags(self, columns: Sequence[int]) -> Flags:
        """Return the `flag_code` of each cell, of shape (n_rows, len(columns)). A null is UNKNOWN."""

    @abstractmethod
    def floats(self, columns: Sequence[int], other: Callable[[str], float | None] = lambda _: None) -> Floats:
        """Return numbers, with NaN for blanks. `other` reads what is no number, or refuses it with None."""

    @abstractmethod
    def shown(self, row: int, column: int) -> str:
        """Return a cell as a message shows it."""

    def spans(self, column: int) -> Spans | None:
        """Return where a column's cells stand, if they are held as UTF-8."""
        return None

    def holds_numbers(self, column: int) -> bool:
        """Say whether a column is declared to hold numbers or truth values."""
        return False

    def declared_kind(self, column: int) -> Kind | None:
        """Return LISTS or BIT_VECTORS for a column whose cells are such objects."""
        return None

    def members(self, column: int) -> tuple[Integers, Coded] | None:
        """Return the length of each of a column's LISTS and all their names, or None if it holds text."""
        return None

    def bit_vectors(self, column: int) -> PackedBits | None:
        """Return a column of BIT_VECTORS, or None if it holds text."""
        return None

    def error(self, row: int, column: int, cause: str) -> ValueError:
        """Return the error that names a cell."""
        return self.origin.error(cause, int(self.lines[row]), self.columns[column])


@dataclass(frozen=True, kw_only=True)
class CellTable:
    """A table whose columns are known. It can be read once.

    Attributes
    ----------
    columns : list of str
        The names, or "1", "2", ... without a header.
    sample : Cells
        The first rows, which `blocks` also yields.
    is_header_guessed : bool
        Nothing but its place shows that the first row holds names.
    index : int or None
        The column that was a pandas index. It gives the ids only if no other column does.
    titles : list of list of str
        The rows above the header.
    numbered : collection of str
        The names that are whole numbers in a frame, and stay so as features.
    lines_advice : str
        How to read the file as bare lists of names, if it may be such.
    """

    origin: Origin
    columns: Sequence[str]
    sample: Cells
    blocks: Iterator[Cells]
    has_header: bool = True
    is_header_guessed: bool = False
    index: int | None = None
    titles: Sequence[Sequence[str]] = ()
    lines_advice: str = ""
    numbered: Collection[str] = ()
