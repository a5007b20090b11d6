"""Patterns from a pandas or Polars frame."""

from collections.abc import Set
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from assocmem.core.patterns import Patterns


def patterns_from_frame(native: Any) -> Patterns:
    """Read 0/1 columns, one column of sets, or the columns id, feature and perhaps frequency.

    Ids come from a column `id` or `cue`, or else from a first column of text, or else from the pandas
    index. A column `label` is never a feature.
    """
    frame = nw.from_native(native, eager_only=True)
    by_role, (ids, names) = _by_role(frame), _ids_and_others(frame)

    if ids is not None and {str(name).strip().lower() for name in names} - {"frequency"} == {"feature"}:
        frequencies = None
        if "frequency" in by_role:
            frequencies = frame.get_column(by_role["frequency"]).cast(nw.Float64).to_numpy()
        return Patterns.from_pairs(
            ids, frame.get_column(by_role["feature"]).to_list(), frequencies=frequencies
        )

    if len(names) == 1 and frame.get_column(names[0]).dtype in (nw.List, nw.Object):
        sets = frame.get_column(names[0]).to_list()
        if all(isinstance(cell, Set | list | tuple | np.ndarray) for cell in sets):
            return Patterns.from_sets(sets, ids=ids)

    ones = np.empty((len(frame), len(names)), np.bool)
    for column, name in enumerate(names):
        ones[:, column] = _ones_of(frame.get_column(name))
    is_numbered = list(names) == list(range(len(names)))  # type: ignore[comparison-overlap]
    return Patterns.from_array(ones, ids=ids, features=None if is_numbered else names)


def values_from_frame(native: Any) -> tuple[NDArray[np.float64], list[str], list[Any] | None]:
    """Return a frame's numbers, NaN where missing, their columns' names, and ids as for patterns."""
    frame = nw.from_native(native, eager_only=True)
    ids, names = _ids_and_others(frame)
    values = np.full((len(frame), len(names)), np.nan)
    for place, column in enumerate(map(frame.get_column, names)):
        try:
            values[~column.is_null().to_numpy(), place] = column.drop_nulls().to_numpy()
        except (TypeError, ValueError):
            raise ValueError(f'column "{column.name}": expected numbers, got {column.dtype}') from None
    return values, list(map(str, names)), ids


def _by_role(frame: nw.DataFrame[Any]) -> dict[str, str]:
    return {str(name).strip().lower(): name for name in frame.columns}


def _ids_and_others(frame: nw.DataFrame[Any]) -> tuple[list[Any] | None, list[str]]:
    by_role = _by_role(frame)
    names = [name for name in frame.columns if name != by_role.get("label")]
    id_name = by_role.get("id", by_role.get("cue"))
    if id_name is None and names and frame.get_column(names[0]).dtype in (nw.String, nw.Categorical):
        id_name = names[0]
    ids = _index_ids(frame) if id_name is None else frame.get_column(id_name).to_list()
    return ids, [name for name in names if name != id_name]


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
