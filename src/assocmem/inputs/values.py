"""A table of analog values: a row for each pattern or cue, and a column for each quantity."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from assocmem.core.arrays import is_masked, unmasked
from assocmem.core.messages import counted, listed, quoted
from assocmem.core.names import Id, Vocabulary
from assocmem.core.patterns import Frame
from assocmem.inputs.cells import CellTable, Floats, Origin
from assocmem.inputs.column_names import are_bare
from assocmem.inputs.content import Request
from assocmem.inputs.frames import FrameOrigin, frame_table, is_frame, spelled_as_call
from assocmem.inputs.ids import IdReader
from assocmem.inputs.options import Setting, TableOptions
from assocmem.inputs.roles import find_value_roles
from assocmem.inputs.spelling import parse_float

logger = logging.getLogger("assocmem.files")


@dataclass(frozen=True)
class Values:
    """The numbers of a table, as `read_values` returns them. `numpy.asarray` gives `numbers`.

    Attributes
    ----------
    numbers : ndarray of shape (n_rows, n_columns)
        NaN where a cell is blank.
    names : list of str or None
        The columns' names, if the table has a header.
    ids : list or None
    kept : dict
        The text of the column `label`, and of any other that was to be kept.
    used : collection
        The options that had an effect.

    Examples
    --------
    >>> Values(np.array([[7.0, 6.0]]), ["sweet", "sour"], ["lemonade"]).names
    ['sweet', 'sour']
    """

    numbers: Floats
    names: list[str] | None
    ids: list[Id] | None
    kept: Mapping[str, list[str]] = field(default_factory=dict)
    used: Collection[Setting] = field(default=(), repr=False)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Floats:
        return np.array(self.numbers, dtype, copy=copy)


ValuesLike: TypeAlias = ArrayLike | Frame | Values


def as_values(
    values: ValuesLike, *, is_one_column: bool = False, store: Vocabulary | None = None
) -> tuple[Floats, list[str] | None, list[Id] | None]:
    """Return floats of shape (n_rows, n_columns), with the names of the columns and the ids if there are any.

    A flat list is one column if `is_one_column`, and otherwise one row. Named columns come in the order of
    `store`, if that has names.
    """
    names = ids = None
    if is_frame(values):
        options = TableOptions(spell=spelled_as_call("read_values(frame"))
        values = table_values(frame_table(values, options), Request(store=store))
    if isinstance(values, Values):
        names, ids, values = values.names, values.ids, values.numbers
        if names is not None and store is not None and store.is_named and tuple(names) != store.names:
            sources = _named_sources(FrameOrigin(TableOptions(), "the values"), names, store)
            padded = np.column_stack([values, np.full(len(values), np.nan)])
            names, values = (
                list(map(str, store.names)),
                padded[:, [-1 if at is None else at for at in sources]],
            )
    try:
        array = unmasked(values) if is_masked(values) else np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"values must be rows of numbers, with NaN or None where missing: {error}") from None
    if array.ndim == 1:
        array = array[:, None] if is_one_column else array[None]
    if array.ndim != 2:
        raise ValueError(f"values must have the shape (n_rows, n_columns), got {array.shape}")
    if np.isinf(array).any():
        row, column = np.argwhere(np.isinf(array))[0]
        raise ValueError(
            f"row {row}, column {column}: expected a finite number or NaN, got {array[row, column]}"
        )
    return array, names, ids


def table_values(table: CellTable, request: Request, *, are_intensities: bool = False) -> Values:
    """Read a table's numbers. With a store in the request, they come in its columns, NaN where one lacks."""
    roles, store = find_value_roles(table, request), request.store
    names = [table.columns[column] for column in roles.features] if table.has_header else None
    sources: Sequence[int | None] = roles.features
    if store is not None:
        sources = _sources(table, roles.features, store)
        names = list(map(str, store.names)) if store.is_named else None
    columns, is_given = [at for at in sources if at is not None], [at is not None for at in sources]
    id_reader, parts, ids = IdReader(table, roles), [], list[Id]()
    kept: dict[str, list[str]] = {name: [] for name in roles.kept}
    for block in table.blocks:
        parts.append(np.full((len(block), len(sources)), np.nan))
        parts[-1][:, is_given] = floats = block.floats(columns)
        if are_intensities and (floats < 0).any():
            row, index = np.argwhere(floats < 0)[0]
            cause = f"expected a brightness of 0 or more, got {block.shown(row, columns[index])}"
            cause += "; after subtracting a background, clip at 0"
            raise block.error(row, columns[index], cause)
        ids += id_reader.listed(block) or ()
        for name, column in roles.kept.items():
            kept[name] += block.texts(column)
    numbers = np.concatenate(parts)
    logger.info(
        "%s: %s of %s", table.origin.name, counted(len(numbers), "row"), counted(len(columns), "value")
    )
    return Values(numbers, names, None if roles.id is None else ids, kept, roles.used)


def bare_values(origin: Origin, numbers: Floats, store: Vocabulary | None) -> Values:
    """Return an array without names or ids, whose columns must be those of any store."""
    if store is not None:
        _check_width(origin, numbers.shape[1], store)
    return Values(numbers, list(map(str, store.names)) if store and store.is_named else None, None)


def _check_width(origin: Origin, n_columns: int, store: Vocabulary) -> None:
    if not store.has_column_order:
        raise origin.error("these values have no names, and the store's features have no order")
    if n_columns != len(store):
        raise origin.error(f"got {counted(n_columns, 'value')} a row, but the store has {len(store):,}")


def _sources(table: CellTable, columns: list[int], store: Vocabulary) -> Sequence[int | None]:
    """Return the table's column for each of the store's: by name if both have names, or else by position."""
    origin = table.origin
    names = [table.columns[column] for column in columns]
    is_bare = are_bare(names) and not all(map(store.knows, names))
    if is_bare or not (table.has_header and store.is_named):
        _check_width(origin, len(columns), store)
        return columns
    places = _named_sources(origin, names, store)
    return [None if place is None else columns[place] for place in places]


def _named_sources(origin: Origin, names: list[str], store: Vocabulary) -> list[int | None]:
    sources: list[int | None] = [None] * len(store)
    unused = []
    for place, name in enumerate(names):
        if (column := store.column_like(name)) is None:
            unused.append(name)
        elif sources[column] is None:
            sources[column] = place
        else:
            raise origin.error(f"two columns stand for {quoted(str(store.names[column]))}")
    lacking = [str(name) for name, column in zip(store.names, sources, strict=True) if column is None]
    if len(lacking) == len(store):
        raise origin.error(
            f"expected the column {quoted(lacking[0])} or another of the store's, got {listed(unused)}"
        )
    if lacking:
        logger.warning("%s: no column for %s, taken as missing", origin.name, listed(lacking))
    if unused:
        logger.warning("%s: not in the store, and left out: %s", origin.name, listed(unused))
    return sources


def typed_values(texts: Sequence[str], store: Vocabulary) -> Values:
    """Return cues that were typed as "3,,0.5" or as "sweet=3,bitter=0.5". Each has its own text as its id."""
    numbers, names = np.full((len(texts), len(store)), np.nan), list(map(str, store.names))
    for row, text in enumerate(texts):
        items = [item.rpartition("=") for item in text.split(";" if ";" in text else ",")]
        if not all(sign for _, sign, _ in items) and len(items) != len(store):
            raise ValueError(
                f'the cue {quoted(text)}: expected "name=value,..." or {counted(len(store), "value")}'
            )
        for place, (name, sign, cell) in enumerate(items):
            column = store.column_like(name) if sign else place
            if column is None:
                raise ValueError(f"the store has no column {quoted(name)}, only {listed(names)}")
            if (number := parse_float(cell.strip(), "," if "," in cell else ".")) is None:
                raise ValueError(f"the cue {quoted(text)}: expected a number, got {quoted(cell)}")
            numbers[row, column] = number
    return Values(numbers, names if store.is_named else None, list(texts))
