"""A pandas, Polars or Arrow frame's numbers, and the same frame with some of them changed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import repeat
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.inputs.spelling import BLANKS, parse_number
from assocmem.tables.grid import LARGEST_INTEGER, Column, Grid, Labels, fewest_places
from assocmem.tables.io.labels import MOST_LABELS, LabelCollector
from assocmem.tables.io.spelling import are_percentages, read_cell, says, speller, without_percent
from assocmem.tables.results import Changes

Series = nw.Series[Any]

# So many rows show whether a column holds text, and how it spells its numbers.
_ROWS_GLANCED_AT = 200
_ROWS_PER_SLICE = 1 << 16
# Below this, a decimal comes through a float with its last digit safe.
_LARGEST_VIA_FLOAT = 10**14
_MAY_HOLD_TEXT = (nw.String, nw.Categorical, nw.Enum, nw.Object, nw.Unknown)


def read_frame(frame: nw.DataFrame[Any], missing: Collection[str] = frozenset()) -> Grid:
    """Take the number columns, also those that are kept as text, as categories or as objects."""
    names = column_names(frame.columns)
    reader = SeriesReader(decimal_mark(frame), missing)
    for name, series in zip(names, frame.iter_columns(), strict=True):
        reader.add(name, series)
    return reader.grid(len(frame))


def column_names(given: Sequence[object]) -> list[str]:
    """Return the columns' names as text. The levels of a pandas MultiIndex are joined."""
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in given]
    if len(set(names)) < len(names):
        raise ValueError(f"the columns' names must differ as text, got {given}")
    return names


def decimal_mark(frame: nw.DataFrame[Any]) -> str:
    """Return the mark under which more of the numbers that a frame keeps as text can be read."""
    columns = (
        series for series in frame.head(_ROWS_GLANCED_AT).iter_columns() if series.dtype in _MAY_HOLD_TEXT
    )
    texts = {without_percent(text) for series in columns for text in _texts(series)}
    return max(".,", key=lambda mark: sum(parse_number(text, mark) is not None for text in texts))


class SeriesReader:
    """Builds a grid a column at a time, so that a file's columns need not all be in memory twice."""

    def __init__(self, mark: str, missing: Collection[str], first_row: int = 0) -> None:
        self._mark, self._missing, self._first_row = mark, missing, first_row
        self._names: list[str] = []
        self._columns: list[Column] = []
        self._labels: list[Labels] = []
        self._refusals: dict[str, str] = {}

    def add(self, name: str, series: Series) -> None:
        """Take the next column."""
        self._names.append(name)
        column = self._read(name, series)
        if column is not None and column.holds_numbers:
            self._columns.append(column)
            return
        if column is None:
            self._refusals[name] = f"it holds {series.dtype} values"
        else:
            self._refusals[name] = column.refusal(lambda row: f"row {self._first_row + row}")
        if not series.dtype.is_nested() and (labels := _as_labels(name, series)):
            self._labels.append(labels)

    def grid(self, n_rows: int) -> Grid:
        """Return all that was added."""
        return Grid(self._names, self._columns, n_rows, self._refusals, self._labels)

    def _read(self, name: str, series: Series) -> Column | None:
        dtype = series.dtype
        if dtype.is_float():
            column = Column.from_floats(name, series.to_numpy().astype(_float_type(series)))
        elif dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
            # A view of the frame's own memory, where it holds int64 without blanks.
            values = (series.fill_null(0) if series.null_count() else series).to_numpy()
            column = Column.from_integers(name, values.astype(str(dtype).lower(), copy=False), _given(series))
        elif isinstance(dtype, nw.Decimal):
            largest = min(10**dtype.precision - 1, LARGEST_INTEGER)
            column = _read_decimals(name, series, dtype.scale).with_places(dtype.scale)
            column = replace(column, has_fixed_scale=True, storable=(-largest, largest))
        elif dtype.is_numeric():
            column = replace(_read_texts(name, series, "."), has_fixed_scale=dtype.is_integer())
        elif dtype in _MAY_HOLD_TEXT:
            start = _read_texts(name, series.head(_ROWS_GLANCED_AT), self._mark).with_missing(self._missing)
            is_text = len(start.faults) > _ROWS_GLANCED_AT // 2 and not start.is_known.any()
            column = start if is_text else _read_texts(name, series, self._mark)
        else:
            return None
        return column.with_missing(self._missing)


def _float_type(series: Series) -> str:
    return "f4" if series.dtype == nw.Float32 else "f8"


def _given(series: Series) -> NDArray[np.bool]:
    return ~series.is_null().to_numpy().astype(np.bool)


def _texts(series: Series) -> list[str]:
    pairs = zip(series.to_list(), _given(series).tolist(), strict=True)
    return [str(value).strip() if is_given else "" for value, is_given in pairs]


def _as_labels(name: str, series: Series) -> Labels | None:
    if series.dtype in (nw.Date, nw.Datetime) and (moments := series.to_numpy()).dtype.kind == "M":
        distinct, codes = np.unique(moments, return_inverse=True)
        if len(distinct) > MOST_LABELS:
            return None
        texts = np.where(np.isnat(distinct), "", np.datetime_as_string(distinct, "auto"))
        return Labels(name, codes.astype(np.int32), texts.tolist())
    collector = LabelCollector()
    for start in range(0, len(series), _ROWS_PER_SLICE):
        collector.add(_texts(series[start : start + _ROWS_PER_SLICE]))
        if collector.is_overfull:
            return None
    return collector.labels(name)


def _read_decimals(name: str, series: Series, scale: int) -> Column:
    scaled = np.nan_to_num(series.cast(nw.Float64).to_numpy().astype(float)) * 10.0**scale
    if abs(scaled).max(initial=0) >= _LARGEST_VIA_FLOAT:
        return _read_texts(name, series, ".")
    places = np.full(len(series), scale, np.int8)
    return Column.from_decimals(name, scaled.round().astype(np.int64), places, _given(series), {})


def _read_texts(name: str, series: Series, mark: str) -> Column:
    collector = LabelCollector()
    collector.add(_texts(series))
    labels = collector.labels(name)
    is_percentage = are_percentages(labels.texts[:_ROWS_GLANCED_AT])
    numbers = [read_cell(text, mark, is_percentage=is_percentage) for text in labels.texts]
    units, places = np.array([number or (0, 0) for number in numbers], np.int64).reshape(-1, 2).T
    is_known = np.array([number is not None for number in numbers], np.bool)
    is_blank = np.array([text.lower() in BLANKS for text in labels.texts], np.bool)
    codes = labels.codes
    faults = {row: labels.texts[codes[row]] for row in np.flatnonzero(~(is_known | is_blank)[codes]).tolist()}
    return Column.from_decimals(name, units[codes], places.astype(np.int8)[codes], is_known[codes], faults)


def changed_frame(frame: nw.DataFrame[Any], changes: Changes) -> Any:
    """Return a native frame with the changes made, each in the type that its column has."""
    series = changed_series(frame, changes, 0, decimal_mark(frame))
    return (frame.with_columns(*series) if series else frame.clone()).to_native()


def changed_series(frame: nw.DataFrame[Any], changes: Changes, first_row: int, mark: str) -> list[Series]:
    """Return the columns that change in a frame, which holds a table's rows from `first_row` on."""
    given = dict(zip(column_names(frame.columns), frame.iter_columns(), strict=True))
    columns, span = changes.columns, range(first_row, first_row + len(frame))
    spell = speller(columns, span, lambda row, j: str(given[columns[j].name][row - first_row]).strip(), mark)
    changed = []
    own = changes.within(span)
    for j in np.unique(own[:, 1]).tolist():
        rows, _, units = own[own[:, 1] == j].T
        column, old = columns[j], given[columns[j].name]
        texts = map(spell, rows.tolist(), repeat(j), units.tolist())
        values = _typed(_decoded(old), column, units, texts, span)
        new = _with_values(old, (rows - first_row).tolist(), values)
        if not _is_as_intended(_decoded(old), _decoded(new), rows - first_row, column, units, mark):
            raise ValueError(f"column {quoted(column.name)} cannot take its new values and keep the others")
        changed.append(new)
    return changed


def _typed(
    series: Series, column: Column, units: NDArray[np.int64], texts: Iterable[str], span: range
) -> list[Any]:
    """Return the new values in the type that the column's other cells have."""
    if series.dtype.is_float():
        return list((units / 10.0**column.places).astype(_float_type(series)).tolist())
    if series.dtype.is_integer():
        return list(units.tolist())
    if series.dtype == nw.String:
        return list(texts)
    sizes = np.where(column.is_known, abs(column.units), -1)[span.start : span.stop]
    model = Decimal() if series.dtype == nw.Decimal else series[int(sizes.argmax())]
    return list(texts) if isinstance(model, str) else [_like(model, new, column) for new in units.tolist()]


def _like(model: object, units: int, column: Column) -> object:
    """Return a number in the type of another cell of its column."""
    units, places = fewest_places(units, column.places, column.least_places)
    if isinstance(model, Decimal):
        return Decimal(f"{units}e-{places}")
    is_whole = units % 10**places == 0 and (isinstance(model, Integral) or not isinstance(model, Real))
    return units // 10**places if is_whole else units / 10**places


def _wrapped(native: Any, like: Series) -> Series:
    series: Series = nw.from_native(native, series_only=True)
    return series.alias(like.name)


def _decoded(series: Series) -> Series:
    """Return a column whose cells cannot be set one by one, such as a categorical one, as plain values."""
    native, is_coded = series.to_native(), series.dtype in (nw.Categorical, nw.Enum)
    if series.implementation.is_pandas_like():
        return _wrapped(native.astype(object), series) if is_coded or series.dtype == nw.Unknown else series
    if series.implementation.is_pyarrow():
        if is_coded:
            return _wrapped(native.cast(native.type.value_type), series)
        return _wrapped(native.cast("large_string"), series) if native.type == "string_view" else series
    return series.cast(nw.String) if is_coded else series


def _with_values(series: Series, rows: list[int], values: list[Any]) -> Series:
    """Return a copy with new values in some rows. A categorical column gains the categories it lacks."""
    library, native, plain = nw.get_native_namespace(series), series.to_native(), _decoded(series)
    if series.implementation.is_pandas_like():
        new, dtype = plain.to_native().copy(), native.dtype
        new.iloc[rows] = library.Series(values, dtype=new.dtype).array
        if isinstance(dtype, library.CategoricalDtype):
            categories = _extended(dtype.categories.tolist(), values)
            # Narrow number types are widened, as they may not hold the new values.
            kind = dtype.categories.dtype if isinstance(values[0], str) else None
            dtype = library.CategoricalDtype(library.Index(categories, kind), dtype.ordered)
        return _wrapped(new.astype(dtype), series)
    if series.implementation.is_pyarrow():
        given = library.chunked_array([library.array(values).cast(plain.to_native().type)])
        new = plain.scatter(rows, _wrapped(given, series)).to_native()
        return _wrapped(
            (new.dictionary_encode() if series.dtype == nw.Categorical else new).cast(native.type), series
        )
    new = plain.scatter(rows, nw.new_series(series.name, values, plain.dtype, backend=series.implementation))
    if isinstance(series.dtype, nw.Enum):
        return _wrapped(
            new.cast(nw.Enum(_extended(list(series.dtype.categories), values))).to_native(), series
        )
    return _wrapped(new.to_native().cast(native.dtype), series)


def _extended(categories: list[Any], values: list[Any]) -> list[Any]:
    """Add categories. Numbers that were in order stay so, since the order may be what compares them."""
    extended = list(dict.fromkeys([*categories, *values]))
    are_numbers = all(isinstance(value, Real | Decimal) for value in extended)
    return sorted(extended) if are_numbers and categories == sorted(categories) else extended


def _is_as_intended(
    old: Series, new: Series, rows: NDArray[np.int64], column: Column, units: NDArray[np.int64], mark: str
) -> bool:
    """Read a changed column back: the new values must be exact, and every other cell as it was."""
    written = new[rows].to_list()
    if new.dtype.is_float():
        is_exact = written == (units / 10.0**column.places).astype(_float_type(new)).tolist()
    else:
        marks = (mark if isinstance(value, str) else "." for value in written)
        is_exact = all(map(says, map(str, written), marks, repeat(column), units.tolist()))
    is_untouched = np.ones(len(old), np.bool)
    is_untouched[rows] = False
    untouched = nw.Series.from_numpy("", is_untouched, backend=old.implementation)
    before, after = old.filter(untouched), new.filter(untouched)
    if old.dtype.is_float():
        # NaN is not equal to itself, so floats are compared by their bits.
        is_same = before.to_numpy().astype(float).tobytes() == after.to_numpy().astype(float).tobytes()
        return is_exact and is_same and before.null_count() == after.null_count()
    return is_exact and bool(before.to_native().equals(after.to_native()))
