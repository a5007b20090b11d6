"""Tables whose cells are values and not text: Arrow data, pandas and Polars frames, and parsed JSON.

None of those libraries is imported here. Each gives its columns as NumPy arrays or as dictionary codes, so
Python sees each distinct name once.
"""

import datetime
import json
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits
from assocmem.core.coded_words import WordError, bits_from_vectors, is_bit_vector
from assocmem.core.messages import counted, quoted
from assocmem.core.names import Id, factorize
from assocmem.inputs.cells import Cells, Coded, Flags, Floats, Integers, Kind, Origin, renumbered
from assocmem.inputs.spans import Spans
from assocmem.inputs.spelling import NOT_A_FLAG, UNKNOWN, flag_code, parse_float

# Blocks of about this many cells keep the copies small, and the calls into other libraries few.
_BLOCK_CELLS = 1 << 22
_MOST_BLOCK_ROWS = 1 << 18
# The first value that is not null gives a column's kind, if it lies among this many.
_N_PROBED_ROWS = 100
# Above this, a float no longer holds each whole number.
_LARGEST_EXACT_FLOAT = 2**53
_COLLECTIONS = (Set, list, tuple, range, np.ndarray)


def block_length(n_columns: int) -> int:
    """Return how many rows to read at a time."""
    return min(max(1, _BLOCK_CELLS // max(1, n_columns)), _MOST_BLOCK_ROWS)


def as_text(value: object) -> str:
    """Return a value as a text file would spell it."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool() | int():
            return str(value)
        case float() | Decimal():
            if math.isnan(value):
                return ""
            return (
                str(int(value))
                if abs(float(value)) < _LARGEST_EXACT_FLOAT and value == int(value)
                else str(value)
            )
        case bytes():
            text = value.decode(errors="replace")
            return text if text.isprintable() and "\ufffd" not in text else value.hex()
        case datetime.datetime() if value.tzinfo is None and value.time() == datetime.time():
            return value.date().isoformat()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case np.generic() | np.ndarray():
            return as_text(value.tolist())
        case Set() | list() | tuple() | Mapping():
            return json.dumps(
                value if isinstance(value, Mapping) else _members(value), ensure_ascii=False, default=str
            )
    return str(getattr(value, "value", value))  # a spreadsheet's error, such as #DIV/0!, has a value


@dataclass(frozen=True)
class TypedCells(Cells):
    """Rows of typed columns. With `keeps_numbers`, ids and names that are whole numbers stay numbers.

    Text loses the spaces around it, as in a CSV file, unless `keeps_spaces` is set.
    """

    origin: Origin
    columns: Sequence[str]
    lines: NDArray[np.int64]
    data: Any
    numeric: Sequence[bool]
    keeps_numbers: bool
    keeps_spaces: bool = False
    # A frame of one row is both the sample and the only block, and pandas is slow to hand over each column.
    _known_flags: dict[tuple[int, ...], Flags] = field(default_factory=dict, init=False)

    @abstractmethod
    def _sliced(self, start: int, stop: int) -> Any:
        """Return some rows of `data`."""

    @abstractmethod
    def _values(self, column: int) -> list[Any]:
        """Return a column as Python's own values, with None for null."""

    def _array(self, columns: Sequence[int]) -> NDArray[Any]:
        """Return numeric columns, of shape (n_rows, len(columns)), with NaN for null."""
        return np.array([self._values(column) for column in columns], np.float64).T

    def _factorized(self, column: int) -> tuple[Integers, list[Any]]:
        """Return codes, and the values that they stand for in order of first use."""
        return np.arange(len(self)), self._values(column)

    def __getitem__(self, rows: slice) -> Self:
        start, stop, _ = rows.indices(len(self))
        if stop - start == len(self):
            return self
        return replace(self, lines=self.lines[rows], data=self._sliced(start, stop))

    def holds_numbers(self, column: int) -> bool:
        return self.numeric[column]

    def texts(self, column: int) -> list[str]:
        values = self._values(column)
        return self._trimmed(values if set(map(type, values)) <= {str} else list(map(as_text, values)))

    def names(self, column: int) -> list[Id]:
        return self._as_names(self._values(column))

    def coded(self, column: int) -> Coded:
        codes, values = self._factorized(column)
        return Coded(codes, self._as_names(values))

    def flags(self, columns: Sequence[int]) -> Flags:
        numeric = [index for index, column in enumerate(columns) if self.numeric[column]]
        if len(numeric) == len(columns):
            return self._number_flags(tuple(columns))
        flags = np.empty((len(self), len(columns)), np.uint8)
        if numeric:
            flags[:, numeric] = self._number_flags(tuple(columns[index] for index in numeric))
        for index in set(range(len(columns))).difference(numeric):
            if self.declared_kind(columns[index]):
                flags[:, index] = NOT_A_FLAG
            else:
                codes, values = self._factorized(columns[index])
                flags[:, index] = np.fromiter(map(_flag_of, values), np.uint8, len(values))[codes]
        return flags

    def _number_flags(self, columns: tuple[int, ...]) -> Flags:
        if len(self) > _N_PROBED_ROWS:
            return _flags_of_numbers(self._array(columns))
        if columns not in self._known_flags:
            self._known_flags[columns] = _flags_of_numbers(self._array(columns))
        return self._known_flags[columns].copy()

    def floats(self, columns: Sequence[int], other: Callable[[str], float | None] = lambda _: None) -> Floats:
        values = np.empty((len(self), len(columns)))
        numeric = [index for index, column in enumerate(columns) if self.numeric[column]]
        if numeric:
            values[:, numeric] = self._array([columns[index] for index in numeric])
        for index in sorted(set(range(len(columns))).difference(numeric)):
            codes, cells = self._factorized(columns[index])
            numbers = [_float_of(cell, other) for cell in cells]
            if None in numbers:
                row = int((codes == numbers.index(None)).argmax())
                raise self.error(
                    row, columns[index], f"expected numbers, got {self.shown(row, columns[index])}"
                )
            values[:, index] = np.array(numbers, np.float64)[codes]
        return values

    def shown(self, row: int, column: int) -> str:
        [value] = self[row : row + 1]._values(column)
        if value is None:
            return "nan" if self.numeric[column] else "null"
        return quoted(value) if isinstance(value, str) else f"{as_text(value):.60}"

    def declared_kind(self, column: int) -> Kind | None:
        if self.numeric[column]:
            return None
        first = self[:1]._values(column)
        values = first if first != [] and first[0] is not None else self[:_N_PROBED_ROWS]._values(column)
        value = next((value for value in values if value is not None), None)
        if is_bit_vector(value) or _is_row_of_bits(value):
            return Kind.BIT_VECTORS
        return Kind.LISTS if isinstance(value, (*_COLLECTIONS, Mapping)) else None

    def members(self, column: int) -> tuple[Integers, Coded] | None:
        if self.declared_kind(column) not in (Kind.LISTS, Kind.BIT_VECTORS):
            return None
        sets = list(map(_members, self._values(column)))
        names = list(chain.from_iterable(sets))
        if any(issubclass(kind, (*_COLLECTIONS, Mapping)) for kind in set(map(type, names))):
            row = next(
                row
                for row, each in enumerate(sets)
                if any(isinstance(name, (*_COLLECTIONS, Mapping)) for name in each)
            )
            raise self.error(row, column, f"expected a list of names, got {self.shown(row, column)}")
        return np.fromiter(map(len, sets), np.int64, len(sets)), Coded.from_values(self._as_names(names))

    def bit_vectors(self, column: int) -> PackedBits | None:
        if self.declared_kind(column) not in (Kind.LISTS, Kind.BIT_VECTORS):
            return None
        rows = self._values(column)
        if is_bit_vector(rows[0]):
            return bits_from_vectors(rows)
        lengths = [len(row) if isinstance(row, _COLLECTIONS) else 0 for row in rows]
        if len(odd := np.flatnonzero(np.not_equal(lengths, lengths[0]))):
            raise WordError(
                odd[0], f"got {counted(lengths[odd[0]], 'bit')}, but the first row has {lengths[0]:,}"
            )
        array = np.array(rows)
        if len(wrong := np.argwhere((array != 0) & (array != 1))):
            raise WordError(wrong[0][0], f"expected 0 or 1, got {array[tuple(wrong[0])]}")
        return PackedBits.from_array(array == 1)

    def _are_all(self, columns: Sequence[int]) -> bool:
        return list(columns) == list(range(len(self.columns)))

    def _as_names(self, values: list[Any]) -> list[Id]:
        kinds = set(map(type, values))
        if kinds == {int} and self.keeps_numbers:
            return values
        if kinds <= {str, type(None)}:
            texts = values if kinds <= {str} else [value or "" for value in values]
            return cast(list[Id], self._trimmed(texts))
        texts = list(map(as_text, values))
        # A null turns a column of whole numbers into floats.
        are_numbers = all(issubclass(kind, int | float | np.number | Decimal | None) for kind in kinds)
        if self.keeps_numbers and are_numbers and all(text.lstrip("-").isdecimal() for text in texts if text):
            return [int(text) if text else "" for text in texts]
        return cast(list[Id], self._trimmed(texts))

    def _trimmed(self, texts: list[str]) -> list[str]:
        return texts if self.keeps_spaces else list(map(str.strip, texts))


class ListCells(TypedCells):
    """`data` is a Python list for each column."""

    def _sliced(self, start: int, stop: int) -> list[list[Any]]:
        return [values[start:stop] for values in self.data]

    def _values(self, column: int) -> list[Any]:
        return list(self.data[column])

    def _factorized(self, column: int) -> tuple[Integers, list[Any]]:
        return _factorize(self._values(column))


class ArrowCells(TypedCells):
    """`data` is a record batch."""

    def _sliced(self, start: int, stop: int) -> Any:
        return self.data.slice(start, stop - start)

    def _values(self, column: int) -> list[Any]:
        array = self.data.column(column)
        if hasattr(array, "dictionary"):
            array = array.dictionary_decode()
        return list(array.to_pylist())

    def _array(self, columns: Sequence[int]) -> NDArray[Any]:
        arrays = (self.data.column(column) for column in columns)
        # Arrow makes Python objects of decimals, and of bools with nulls.
        plain = [
            a.cast("double", safe=False) if a.null_count or hasattr(a.type, "scale") else a for a in arrays
        ]
        return np.stack([array.to_numpy(zero_copy_only=False) for array in plain]).T

    def _factorized(self, column: int) -> tuple[Integers, list[Any]]:
        array = self.data.column(column)
        return super()._factorized(column) if array.type.num_fields else _arrow_codes(array)

    def spans(self, column: int) -> Spans | None:
        array = self.data.column(column)
        if str(array.type) not in ("string", "large_string") or array.null_count or not len(array):
            return None
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int32 if str(array.type) == "string" else np.int64)
        bounds = bounds[array.offset : array.offset + len(array) + 1].astype(np.int64)
        text = data[int(bounds[0]) : int(bounds[-1])].to_pybytes()
        return Spans(text, bounds[:-1] - bounds[0], bounds[1:] - bounds[0])

    def members(self, column: int) -> tuple[Integers, Coded] | None:
        array = self.data.column(column)
        if not hasattr(array, "value_lengths") or array.type.value_type.num_fields:
            return super().members(column)
        codes, values = _arrow_codes(array.flatten())
        return array.value_lengths().fill_null(0).to_numpy(), Coded(codes, self._as_names(values))


class PandasCells(TypedCells):
    """`data` is a pandas frame. Its columns go by position, as their names may repeat."""

    def _sliced(self, start: int, stop: int) -> Any:
        return self.data.iloc[start:stop]

    def _values(self, column: int) -> list[Any]:
        return _pandas_values(self.data.iloc[:, column])

    def _array(self, columns: Sequence[int]) -> NDArray[Any]:
        frame = self.data if self._are_all(columns) else self.data.take(list(columns), axis=1)
        kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in set(frame.dtypes)}
        if kinds <= set("iuf") or kinds == {"b"}:
            return np.asarray(frame.to_numpy())
        return np.asarray(frame.astype("float64").to_numpy(np.float64, na_value=np.nan))

    def _factorized(self, column: int) -> tuple[Integers, list[Any]]:
        try:
            codes, uniques = self.data.iloc[:, column].factorize(use_na_sentinel=False)
        except TypeError:  # lists cannot be hashed
            return super()._factorized(column)
        return codes, _pandas_values(uniques)


class PolarsCells(TypedCells):
    """`data` is a Polars frame."""

    def _sliced(self, start: int, stop: int) -> Any:
        return self.data.slice(start, stop - start)

    def _values(self, column: int) -> list[Any]:
        return list(self.data.to_series(column).to_list())

    def _array(self, columns: Sequence[int]) -> NDArray[Any]:
        frame = self.data if self._are_all(columns) else self.data[:, list(columns)]
        array = frame.to_numpy()
        return np.asarray(array.astype(np.float64) if array.dtype == object else array)

    def _factorized(self, column: int) -> tuple[Integers, list[Any]]:
        series = self.data.to_series(column)
        if series.dtype.to_python() not in (str, int) or not len(series):
            return _factorize(self._values(column))
        distinct = series.unique(maintain_order=True)
        codes = series.replace_strict(distinct, type(series)(np.arange(len(distinct))))
        return codes.to_numpy(), distinct.to_list()


def _pandas_values(column: Any) -> list[Any]:
    """Return a series or an index as Python's own values, with None for null."""
    # Text that Arrow holds would be handed over one cell at a time.
    values: list[Any] = (column.to_numpy(object) if column.dtype.kind == "O" else column).tolist()
    for row in np.flatnonzero(column.array.isna()).tolist():
        values[row] = None
    return values


def _arrow_codes(array: Any) -> tuple[Integers, list[Any]]:
    """Return the codes of an Arrow array. A stored dictionary may be in any order, and far longer."""
    if not hasattr(array, "dictionary"):
        encoded = array.dictionary_encode(null_encoding="encode")
        return encoded.indices.fill_null(0).to_numpy(), encoded.dictionary.to_pylist()
    if array.null_count:
        return _arrow_codes(array.dictionary_decode())
    codes, used = renumbered(array.indices.to_numpy(), len(array.dictionary))
    return codes, array.dictionary.take(used).to_pylist()


def _factorize(values: list[Any]) -> tuple[Integers, list[Any]]:
    try:
        return factorize(values)
    except TypeError:  # lists cannot be hashed
        return np.arange(len(values)), values


def _members(value: Any) -> list[Any]:
    if isinstance(value, Set):
        # A set comes in another order in each run.
        return sorted(
            value, key=lambda name: (isinstance(name, str), name if isinstance(name, int) else str(name))
        )
    if isinstance(value, np.ndarray):
        return list(value.tolist())
    if isinstance(value, _COLLECTIONS):
        return list(value)
    return [] if value is None else [value]


def _is_row_of_bits(value: object) -> bool:
    """Tell a fingerprint from a list of numbered features, which has no repeats."""
    if not isinstance(value, list | tuple | np.ndarray) or len(value) < 3:
        return False
    return all(isinstance(bit, int | float) and bit in (0, 1) for bit in _members(value))


def _flags_of_numbers(numbers: NDArray[Any]) -> Flags:
    ones = numbers.copy("K") if numbers.dtype == np.bool else numbers == 1
    flags: Flags = ones.view(np.uint8)
    if numbers.dtype != np.bool and np.count_nonzero(numbers != 0) > np.count_nonzero(ones):
        is_other = ~ones & (numbers != 0)
        flags[is_other] = np.where(np.isnan(numbers[is_other]), UNKNOWN, NOT_A_FLAG)
    return flags


def _flag_of(value: object) -> int:
    text = as_text(value)
    return flag_code(text.strip()) if text or isinstance(value, str) else UNKNOWN


def _float_of(value: object, other: Callable[[str], float | None]) -> float | None:
    if isinstance(value, bool | float | np.bool):
        return float(value)
    text = as_text(value).strip()
    number = parse_float(text)
    return other(text) if number is None else number
