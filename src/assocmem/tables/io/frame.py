"""A pandas or Polars frame's numbers, and the same frame with some of them changed."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from itertools import repeat
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from assocmem.files.numbers import BLANKS, MAX_DIGITS, parse_number
from assocmem.tables.grid import LARGEST_INTEGER, Column, Grid, fewest_places
from assocmem.tables.io.spelling import speller
from assocmem.tables.results import Changes

_GLANCE = 200


def read_frame(frame: nw.DataFrame[Any]) -> Grid:
    """Take the number columns, also those that are kept as text or as objects."""
    columns, refusals = [], {}
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise ValueError(f"the columns' names must differ as text, got {frame.columns}")
    for name, series in zip(names, frame.iter_columns(), strict=True):
        column = _read_series(name, series)
        if column is None:
            refusals[name] = f"it holds {series.dtype} values"
        elif column.holds_numbers:
            columns.append(column)
        else:
            refusals[name] = column.refusal("row {}".format)
    return Grid(names, columns, len(frame), refusals)


def changed_frame(frame: nw.DataFrame[Any], changes: Changes) -> Any:
    """Return a native frame with the changes made, each in the type that its column has."""
    series = {str(name): frame.get_column(name) for name in frame.columns}
    columns = changes.plan.columns
    spell = speller(changes.plan, range(len(frame)), lambda row, j: str(series[columns[j].name][row]).strip())
    for index, rows, units in changes.by_column():
        old = series[columns[index].name]
        texts = map(spell, rows.tolist(), repeat(index), units.tolist())
        values = nw.new_series(
            old.name, _typed(old, columns[index], units, texts), backend=frame.implementation
        )
        frame = frame.with_columns(old.scatter(rows.tolist(), values))
    return frame.to_native()


def _read_series(name: str, series: nw.Series[Any]) -> Column | None:
    dtype = series.dtype
    if dtype.is_float():
        return Column.from_floats(name, series.to_numpy().astype("f4" if dtype == nw.Float32 else "f8"))
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        is_known = ~series.is_null().to_numpy().astype(np.bool)
        # A view of the frame's own memory, where it holds int64 without blanks.
        values = (series if is_known.all() else series.fill_null(0)).to_numpy()
        return Column.from_integers(name, values.astype(str(dtype).lower(), copy=False), is_known)
    if dtype.is_numeric() or dtype in (nw.String, nw.Object, nw.Unknown):
        # Most text columns show what they are at a glance.
        start = _read_objects(name, series.head(_GLANCE))
        is_text = len(start.faults) > _GLANCE // 2 and not start.is_known.any()
        column = start if is_text else _read_objects(name, series)
        if isinstance(dtype, nw.Decimal):
            largest = min(10**dtype.precision - 1, LARGEST_INTEGER)
            return replace(
                column.with_places(dtype.scale), has_fixed_scale=True, storable=(-largest, largest)
            )
        return replace(column, has_fixed_scale=dtype.is_integer())
    return None


def _read_objects(name: str, series: nw.Series[Any]) -> Column:
    units, places = np.zeros(len(series), np.int64), np.zeros(len(series), np.int8)
    is_known, faults = np.zeros(len(series), np.bool), {}
    for row, (value, is_null) in enumerate(zip(series.to_list(), series.is_null().to_list(), strict=True)):
        if is_null or (text := str(value).strip()).lower() in BLANKS:
            continue
        number = parse_number(text)
        if number and abs(number[0]) <= LARGEST_INTEGER and number[1] <= MAX_DIGITS:
            units[row], places[row], is_known[row] = *number, True
        else:
            faults[row] = text
    return Column.from_decimals(name, units, places, is_known, faults)


def _typed(series: nw.Series[Any], column: Column, units: NDArray[np.int64], texts: Iterable[str]) -> Any:
    if series.dtype.is_float():
        return (units / 10.0**column.places).astype("f4" if series.dtype == nw.Float32 else "f8")
    if series.dtype.is_integer():
        return units
    model = series[int(np.argmax(np.where(column.is_known, abs(column.units), -1)))]
    return list(texts) if isinstance(model, str) else [_like(model, new, column) for new in units.tolist()]


def _like(model: object, units: int, column: Column) -> object:
    """Return a number in the type of another cell of its column."""
    units, places = fewest_places(units, column.places, column.least_places)
    if isinstance(model, Decimal):
        return Decimal(f"{units}e-{places}")
    is_whole = units % 10**places == 0 and (isinstance(model, Integral) or not isinstance(model, Real))
    return units // 10**places if is_whole else units / 10**places
