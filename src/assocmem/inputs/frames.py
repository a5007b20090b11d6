"""Patterns from a pandas or Polars frame."""

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from assocmem.core.patterns import Patterns
from assocmem.inputs.rows import from_rows, is_bit_string, is_collection

_PRESENCE_NAMES = {"present", "value"}


def patterns_from_frame(native: Any) -> Patterns:
    """Read 0/1 columns, one column of sets or of bits, or a row for each id and feature.

    Ids come from a column `id` or `cue`, or else from text in the first column or in `name`, or else
    from the pandas index. A column `label` is never a feature.
    """
    frame = _eager(native)
    ids, names = _ids_and_others(frame)
    roles = {_role(name): name for name in names}
    if ids is not None and roles.keys() - {"frequency", *_PRESENCE_NAMES} == {"feature"}:
        return _from_long(frame, ids, roles)

    if len(names) == 1 and (column := frame.get_column(names[0])).dtype in (
        nw.List,
        nw.Array,
        nw.Object,
        nw.String,
    ):
        cells = [() if cell is None else cell for cell in _cells(column)]
        if cells and (all(map(is_bit_string, cells)) or _is_row_of_bits(cells[0])):
            return Patterns(from_rows(cells, None, prefer_names=False).bits, ids=ids)
        if all(map(is_collection, cells)):
            return Patterns.from_sets(cells, ids=ids)
        if _is_text(column):
            raise ValueError(
                f'column "{column.name}" holds text: name it "feature" if each row has one feature, '
                "or split it into lists"
            )

    ones = np.empty((len(frame), len(names)), np.bool)
    for place, name in enumerate(names):
        ones[:, place] = _ones_of(frame.get_column(name))
    # These are the names that pandas and Polars give to the columns of a bare array.
    is_numbered = all(name in (place, f"column_{place}") for place, name in enumerate(names))
    return Patterns.from_array(ones, ids=ids, features=None if is_numbered else names)


def _is_row_of_bits(cell: Any) -> bool:
    """Tell a fingerprint from a list of numbered features, which has no repeats."""
    return is_collection(cell) and len(cell) > 2 and set(cell) <= {0, 1}


def _from_long(frame: nw.DataFrame[Any], ids: list[Any], roles: dict[str, str]) -> Patterns:
    """Read a row for each id and feature. One whose feature is null or absent gives only its id."""
    features = _cells(frame.get_column(roles["feature"]))
    for role in roles.keys() & _PRESENCE_NAMES:
        for row in np.flatnonzero(~_ones_of(frame.get_column(roles[role]))):
            features[row] = None
    frequencies = None
    if "frequency" in roles:
        frequencies = frame.get_column(roles["frequency"]).cast(nw.Float64).to_numpy()
    return Patterns.from_pairs(ids, features, frequencies=frequencies)


def values_from_frame(native: Any) -> tuple[NDArray[np.float64], list[str], list[Any] | None]:
    """Return a frame's numbers, NaN where missing, their columns' names, and ids as for patterns."""
    frame = _eager(native)
    ids, names = _ids_and_others(frame)
    values = np.full((len(frame), len(names)), np.nan)
    for place, column in enumerate(map(frame.get_column, names)):
        try:
            values[~column.is_null().to_numpy(), place] = column.drop_nulls().to_numpy()
        except (TypeError, ValueError):
            raise ValueError(f'column "{column.name}": expected numbers, got {column.dtype}') from None
    return values, list(map(str, names)), ids


def _eager(native: Any) -> nw.DataFrame[Any]:
    frame = nw.from_native(native)
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _role(name: object) -> str:
    return str(name).strip().lower()


def _ids_and_others(frame: nw.DataFrame[Any]) -> tuple[list[Any] | None, list[str]]:
    by_role = {_role(name): name for name in frame.columns}
    names = [name for name in frame.columns if name != by_role.get("label")]
    id_name = by_role.get("id", by_role.get("cue"))
    if id_name is None and len(names) > 1:
        candidates = [names[0], by_role.get("name", names[0])]
        texts = (name for name in candidates if _role(name) != "feature" and _is_text(frame.get_column(name)))
        id_name = next(texts, None)
    ids = _index_ids(frame) if id_name is None else _cells(frame.get_column(id_name))
    return ids, [name for name in names if name != id_name]


def _is_text(column: nw.Series[Any]) -> bool:
    is_stringy = column.dtype in (nw.String, nw.Categorical, nw.Enum)
    return is_stringy and all(isinstance(cell, str) for cell in column.drop_nulls().head(1))


def _cells(column: nw.Series[Any]) -> list[Any]:
    """Return the values with None for null. Whole numbers, which a null turns into floats, are ints again."""
    cells = column.to_list()
    if column.dtype.is_float():
        cells = [
            int(cell) if isinstance(cell, float) and abs(cell) < 2**53 and cell % 1 == 0 else cell
            for cell in cells
        ]
    for row in np.flatnonzero(column.is_null().to_numpy()):
        cells[row] = None
    return cells


def _index_ids(frame: nw.DataFrame[Any]) -> list[Any] | None:
    index = nw.maybe_get_index(frame)
    if index is None or (index.name is None and index.tolist() == list(range(len(frame)))):
        return None
    return list(index.tolist())


def _ones_of(column: nw.Series[Any]) -> NDArray[np.bool]:
    is_wrong = column.is_null().to_numpy()
    if not is_wrong.any():
        values = column.to_numpy()
        is_wrong = (values != 0) & (values != 1)
        if not is_wrong.any():
            return np.asarray(values == 1)
    row = int(is_wrong.argmax())
    raise ValueError(f'row {row}, column "{column.name}": expected 0 or 1, got {column.to_list()[row]!r}')
