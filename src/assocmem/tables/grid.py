"""A table's number columns as exact scaled integers."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import listed, quoted
from assocmem.inputs.column_names import plain_name
from assocmem.inputs.spelling import parse_number

Rows = NDArray[np.intp]
Marks = NDArray[np.bool]
Units = NDArray[np.int64]

MAX_PLACES = 9
LARGEST_INTEGER = 2**63 - 1

# A blank is unusual in a column that has at most this share of them.
SELDOM_BLANK = 0.1

_SAMPLE_SIZE = 10_000
# A sum of a few hundred floats is right in all but its last three digits, or the last one of a short float.
_TRUSTED_DIGITS = {8: 12, 4: 6}
# A column holds floats in full precision if this share of it has endless digits. Fewer are stray cells.
_LONG_FLOAT_SHARE = 0.1
_MAX_FLOAT_PLACES = 24
# A column counts as rounded to tens, hundreds and so on if this share of it is. The rest may be errors.
_ROUND_SHARE = 0.9
_LEAST_ROUND_VALUES = 4
# Offices also round to multiples of these, to keep small counts secret. Prices go by halves and quarters.
_ROUNDING_BASES = (25, 5, 3, 2)


@dataclass(frozen=True)
class Column:
    """Row i holds `units[i] / 10**places` where `is_known`. Elsewhere `units` is 0.

    Attributes
    ----------
    faults
        By row, the text of each cell that is neither blank nor a number that we can take exactly.
    least_places
        The decimal places that every cell was written with, at least.
    has_fixed_scale
        The column's type holds no finer fractions.
    storable
        The least and greatest units that the type holds exactly.
    formulas
        The rows in which a spreadsheet computes the cell.
    withheld
        By row, the code of each cell that is declared missing or suppressed. It is never filled.
    floats
        The values as they came, if they are floats in full precision, which `units` only approximate.
    is_implied_zero
        The blanks that count as 0, and so are known.
    """

    name: str
    units: NDArray[np.int64]
    places: int
    is_known: NDArray[np.bool]
    faults: Mapping[int, str] = field(default_factory=dict)
    least_places: int = 0
    has_fixed_scale: bool = False
    storable: tuple[int, int] = (-LARGEST_INTEGER, LARGEST_INTEGER)
    formulas: frozenset[int] = frozenset()
    withheld: Mapping[int, str] = field(default_factory=dict)
    floats: NDArray[np.floating] | None = None
    is_implied_zero: Marks | None = None

    @classmethod
    def from_integers(cls, name: str, values: NDArray[Any], is_known: NDArray[np.bool]) -> "Column":
        """Take integers of any width, with 0 for blanks."""
        limits = np.iinfo(values.dtype)
        storable = max(limits.min, -LARGEST_INTEGER), min(limits.max, LARGEST_INTEGER)
        is_huge = (values < storable[0]) | (values > storable[1])
        faults = {row: str(values[row]) for row in np.flatnonzero(is_huge).tolist()}
        units = (values * ~is_huge if faults else values).astype(np.int64, copy=False)
        return cls(name, units, 0, is_known & ~is_huge, faults, has_fixed_scale=True, storable=storable)

    @classmethod
    def from_decimals(
        cls,
        name: str,
        units: NDArray[np.int64],
        places: NDArray[np.int8],
        is_known: NDArray[np.bool],
        faults: Mapping[int, str],
    ) -> "Column":
        """Bring cells, each with its own number of decimal places, to one scale."""
        most = int(places.max(initial=0))
        least = int(places.min(initial=most, where=is_known))
        if least == most <= MAX_PLACES:
            return cls(name, units, most, is_known, faults, least)
        if (
            most <= MAX_PLACES
            and (abs(units) <= LARGEST_INTEGER // (factors := _powers(most - places))).all()
        ):
            return cls(name, units * factors, most, is_known, faults, least)
        # So many places come from a program that printed its floats in full: 0.30000000000000004.
        # Long doubles, since such a cell has more digits than a float holds before it is divided.
        values = (units.astype(np.longdouble) / np.longdouble(10) ** places).astype(float)
        column = cls.from_floats(name, np.where(is_known, values, np.nan))
        return replace(column, faults={**column.faults, **faults}, least_places=least)

    @classmethod
    def from_floats(cls, name: str, values: NDArray[Any]) -> "Column":
        """Take floats as the shortest fixed decimals that they stand for. NaN is blank."""
        is_given = ~np.isnan(values)
        sample = values[is_given][:: 1 + int(is_given.sum()) // _SAMPLE_SIZE]
        places = _fitting_places(sample)
        units, fits = _as_units(values, places)
        misfits = np.flatnonzero(is_given & ~fits)
        long = values[misfits][abs(values[misfits]) < _largest_units(values.dtype, 0)]
        if len(long) and values.dtype.itemsize > 4 and _are_short_floats(values[is_given]):
            short = cls.from_floats(name, values.astype("f4"))
            return short if short.floats is None else replace(short, floats=values)
        # A short float runs out of digits in ordinary numbers, so none of those is a stray cell.
        n_stray = max(1, _LONG_FLOAT_SHARE * is_given.sum()) if values.dtype.itemsize > 4 else 0
        if len(long) > n_stray or 2 * len(misfits) > is_given.sum():
            return cls._from_long_floats(name, values)
        if len(misfits) and len(sample) < is_given.sum():
            places = max(places, _fitting_places(np.append(sample, values[misfits[:100]])))
            units, fits = _as_units(values, places)
            misfits = np.flatnonzero(is_given & ~fits)
        largest = _largest_units(values.dtype, places)
        faults = {row: str(values[row]) for row in misfits.tolist()}
        return cls(name, units * fits, places, fits, faults, storable=(-largest, largest))

    @classmethod
    def _from_long_floats(cls, name: str, values: NDArray[Any]) -> "Column":
        """Round off the digits that float error may have touched. Sums then hold up to rounding."""
        is_known = abs(values) < 1e18
        faults = {row: str(values[row]) for row in np.flatnonzero(~is_known & ~np.isnan(values)).tolist()}
        known = np.where(is_known, values, 0).astype(float)
        n_whole_digits = math.ceil(math.log10(abs(known).max() or 1))
        places = min(_TRUSTED_DIGITS[values.dtype.itemsize] - n_whole_digits, _MAX_FLOAT_PLACES)
        units = np.round(known * 10.0**places).astype(np.int64) * 10 ** max(-places, 0)
        return cls(name, units, max(places, 0), is_known, faults, floats=values)

    @property
    def holds_numbers(self) -> bool:
        """Whether this is a number column, perhaps with some text in it."""
        return len(self.faults) <= int(self.is_known.sum())

    @cached_property
    def last_digit(self) -> int:
        """The power of ten, in units, to which nearly all values are rounded."""
        values, step = self.units[self.units != 0][:_SAMPLE_SIZE], 1
        # A few values may all be round by chance.
        is_telling = len(np.unique(values[:100])) >= _LEAST_ROUND_VALUES or len(values) > 100
        while is_telling and step < 10**18 and np.mean(values % (10 * step) == 0) >= _ROUND_SHARE:
            step *= 10
        return step

    @cached_property
    def step(self) -> int:
        """The units to which nearly all values are rounded: `last_digit`, or a multiple such as 5 or 50."""
        digits = self.units[self.units != 0][:_SAMPLE_SIZE] // self.last_digit
        n_distinct = len(np.unique(digits[:100]))
        for base in _ROUNDING_BASES:
            if base**n_distinct >= 10**_LEAST_ROUND_VALUES and np.mean(digits % base == 0) >= _ROUND_SHARE:
                return base * self.last_digit
        return self.last_digit

    @cached_property
    def round_from(self) -> int:
        """The size from which nearly all values end in a further 0, as when only three digits are kept."""
        sizes = np.sort(abs(self.units[:: 1 + len(self.units) // _SAMPLE_SIZE]))[::-1]
        is_round = sizes // self.last_digit % 10 == 0
        holds = is_round & (np.cumsum(is_round) >= _ROUND_SHARE * np.arange(1, len(sizes) + 1))
        return int(sizes[holds].min(initial=sizes.max(initial=0)))

    def with_missing(self, codes: Collection[str]) -> "Column":
        """Return the column with these texts, in any letter case, and these numbers taken as withheld."""
        if not codes:
            return self
        words = {code.casefold() for code in codes}
        withheld = {row: text for row, text in self.faults.items() if text.strip().casefold() in words}
        is_known = self.is_known.copy()
        for code in codes:
            if (number := parse_number(code)) is not None:
                units, rest = divmod(number[0] * 10**self.places, 10 ** number[1])
                if not rest and abs(units) <= LARGEST_INTEGER:
                    rows = np.flatnonzero(is_known & (self.units == units))
                    withheld |= dict.fromkeys(rows.tolist(), code)
                    is_known[rows] = False
        faults = {row: text for row, text in self.faults.items() if row not in withheld}
        withheld |= self.withheld
        return replace(self, units=self.units * is_known, is_known=is_known, faults=faults, withheld=withheld)

    def is_blank(self, rows: Rows) -> Marks:
        """Mark the cells without a number, whether or not they count as 0."""
        is_blank = ~self.is_known[rows]
        return is_blank if self.is_implied_zero is None else is_blank | self.is_implied_zero[rows]

    def cell(self, row: int) -> int | Decimal | str | None:
        """Return what a cell holds: a number, its text if it is none, or None for a blank."""
        if not self.is_known[row] or (self.is_implied_zero is not None and self.is_implied_zero[row]):
            return self.faults.get(row, self.withheld.get(row))
        return self.number(int(self.units[row])) if self.floats is None else Decimal(str(self.floats[row]))

    def name_fault(self, row: int) -> str:
        """Say what is wrong with one cell."""
        return f"{quoted(self.name)}: {_describe_fault(self.faults[row])}"

    def refusal(self, place: Callable[[int], str]) -> str:
        """Say why this is no number column."""
        row, text = min(self.faults.items())
        return f"in {place(row)}, {_describe_fault(text)}"

    def take(self, rows: Rows | slice) -> "Column":
        """Return some rows' numbers."""
        return Column(
            self.name,
            self.units[rows],
            self.places,
            self.is_known[rows],
            has_fixed_scale=self.has_fixed_scale,
        )

    def as_labels(self) -> "Labels":
        """Return the numbers as codes of groups."""
        values, codes = np.unique(self.units, return_inverse=True)
        texts = [str(self.number(units)) for units in values.tolist()]
        return Labels(self.name, np.where(self.is_known, codes, len(texts)).astype(np.int32), [*texts, ""])

    def with_places(self, places: int) -> "Column":
        """Return the same numbers in finer units, if the type and the range allow that."""
        factor = 10 ** (places - self.places)
        if (
            self.has_fixed_scale
            or self.floats is not None
            or factor <= 1
            or int(abs(self.units).max(initial=1)) * factor > LARGEST_INTEGER
        ):
            return self
        return replace(self, units=self.units * factor, places=places)

    def number(self, units: int) -> int | Decimal:
        """Return units of this column as an exact number, without zeros that the column does not write."""
        if not self.places:
            return units
        units, places = fewest_places(units, self.places, min(self.least_places, self.places))
        return Decimal(f"{units}e-{places}")


@dataclass(frozen=True)
class Labels:
    """A column of text, dates or categories. Row i holds `texts[codes[i]]`, and a blank is the text ""."""

    name: str
    codes: NDArray[np.int32]
    texts: Sequence[str]

    def among(self, texts: Iterable[str]) -> Marks:
        """Mark the rows that hold one of these texts, in any letter case."""
        wanted = {text.strip().casefold() for text in texts}
        return np.array([text.strip().casefold() in wanted for text in self.texts], np.bool)[self.codes]


@dataclass(frozen=True)
class Grid:
    """The number columns of a table. `refusals` say why the rest of its `names` are not among them.

    `labels` are those other columns, which put rows into groups and mark their totals.
    """

    names: Sequence[str]
    columns: Sequence[Column]
    n_rows: int
    refusals: Mapping[str, str]
    labels: Sequence[Labels] = ()

    def spelled(self, name: str) -> str | None:
        """Return the table's own spelling of a column's name, in any case or spacing if that is clear."""
        if name in self._plain_names.get(plain_name(name), ()):
            return name
        alike = self._plain_names.get(plain_name(name), [])
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        """Return the table's own spelling of a column's name, or say that it has no such column."""
        if (own := self.spelled(name)) is None:
            close = get_close_matches(name, self.names, n=1)
            hint = f"did you mean {quoted(close[0])}?" if close else f"it has {listed(list(self.names))}"
            raise ValueError(f"the table has no column {quoted(name)}; {hint}")
        return own

    def find(self, name: str) -> int:
        """Return the index of the number column of this name."""
        if (own := self.require(name)) in self.refusals:
            raise ValueError(f"column {quoted(own)} cannot be added up: {self.refusals[own]}")
        return self._indices[own]

    def find_labels(self, name: str) -> Labels:
        """Return any column as labels."""
        own = self.require(name)
        if own not in self.refusals:
            return self.columns[self._indices[own]].as_labels()
        for labels in self.labels:
            if labels.name == own:
                return labels
        raise ValueError(f"column {quoted(own)} has too many different texts to group or choose rows")

    @cached_property
    def _plain_names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(plain_name(name), []).append(name)
        return names

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.columns)}


def unusual_blanks(columns: Sequence[Column]) -> Marks:
    """Mark the rows with a blank in a column that seldom has one, as a shifted row has."""
    marks = np.zeros(len(columns[0].units), np.bool)
    for column in columns:
        if np.count_nonzero(column.is_known) >= (1 - SELDOM_BLANK) * len(marks):
            marks |= ~column.is_known
    return marks


def _describe_fault(text: str) -> str:
    digits = sum(map(str.isdigit, text))
    is_numeric = digits >= 7 and parse_number(text) is not None
    return f"{quoted(text)} {'has too many digits to be exact' if is_numeric else 'is not a number'}"


def fewest_places(units: int, places: int, least: int) -> tuple[int, int]:
    """Return the same number with `least` decimal places, or as few more as it needs."""
    while places > least and units % 10 == 0:
        units, places = units // 10, places - 1
    extra = max(0, min(least, MAX_PLACES) - places)
    return units * 10**extra, places + extra


def _powers(exponents: NDArray[np.int8]) -> NDArray[np.int64]:
    return (10 ** np.arange(MAX_PLACES + 1))[exponents]


def _are_short_floats(values: NDArray[Any]) -> bool:
    """Say whether long floats were once short ones, as in what statistics packages export."""
    with np.errstate(over="ignore"):
        return np.allclose(values.astype("f4"), values, rtol=1e-13, atol=0)


def _fitting_places(values: NDArray[Any]) -> int:
    """Return the fewest places that fit all values or else, leaving out a few endless fractions, most."""
    counts = []
    for places in range(MAX_PLACES + 1):
        counts.append(_as_units(values, places)[1].sum())
        if counts[-1] == len(values):
            return places
    return int(np.argmax(counts))


def _largest_units(dtype: np.dtype[Any], places: int) -> int:
    """Whole numbers are exact up to the mantissa's end. Decimals need some bits to spare."""
    return int(2 ** (np.finfo(dtype).nmant + (-2 if places else 1))) - 1


def _as_units(values: NDArray[Any], places: int) -> tuple[NDArray[np.int64], NDArray[np.bool]]:
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = values.astype(float) * 10.0**places
        size = abs(scaled)
        fits = size <= _largest_units(values.dtype, places)
        # Arithmetic leaves noise in the last bits: those of the operands, which may be far larger.
        noise = min(1e-4, 1e-9 * size.max(initial=0, where=fits)) + 2 * np.finfo(values.dtype).eps * size
        units = np.round(scaled)
        is_same = (units / 10.0**places).astype(values.dtype) == values
        fits &= is_same | ((abs(scaled - units) <= noise) & (noise < 0.1))
    return np.where(fits, units, 0).astype(np.int64), fits
