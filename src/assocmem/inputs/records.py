"""Ordinary records: rows of text, categories and numbers, from a table, from dicts or as they are typed."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from assocmem.core.dataframes import to_frame
from assocmem.core.messages import counted, listed, quoted
from assocmem.core.names import Id, IdArray, Vocabulary, as_ids, factorize
from assocmem.core.patterns import Frame
from assocmem.inputs.cells import Cells, CellTable, Coded
from assocmem.inputs.codec import Codec
from assocmem.inputs.column_names import ROW_NAMES, find_columns, plain_name
from assocmem.inputs.frames import FrameOrigin, frame_table, is_frame
from assocmem.inputs.options import Setting, TableOptions
from assocmem.inputs.typed import ListCells, as_text

if TYPE_CHECKING:
    import pandas
    import polars

ANY_COLUMN = ""
"""The column of a cue's text that belongs to no one column."""
# The preferred name comes first. Others, such as `name`, are data here.
ID_NAMES = ("cue", "cue id", "id", *ROW_NAMES)
_NO_OPTIONS = TableOptions()
_TYPED_COLUMN = re.compile(r"(?:^|[,;])\s*([^=,;\s][^=,;]{0,60})=")


@dataclass(frozen=True, eq=False, repr=False)
class Records:
    """Rows of an ordinary table, with each cell as text, and "" for a blank.

    `read_records`, `Memory.records` and the `records` of answers give them. Whatever takes a frame of records
    takes these too. `records[3]` is a row as a dict, `records["city"]` a column, and a slice some rows.

    Attributes
    ----------
    columns : list of str
    ids : array or None
    n_rows : int
    cells : {column: cells}
        Each column's distinct texts, and a code for each row.
    decimal : str or None
        The decimal mark of their numbers, if it was given.
    id_column : str or None
        The name of the column that the ids came from.

    Examples
    --------
    >>> records = am.Memory.from_records([{"id": "a", "city": "Oslo", "founded": 1040}]).records
    >>> records, records[0], records["city"]
    (<Records: 1 row of "city", "founded">, {'city': 'Oslo', 'founded': '1040'}, ['Oslo'])
    """

    cells: Mapping[str, Coded]
    n_rows: int
    ids: IdArray | None = None
    decimal: str | None = None
    id_column: str | None = None

    @property
    def columns(self) -> list[str]:
        """The name of each column."""
        return list(self.cells)

    def __len__(self) -> int:
        return self.n_rows

    def __repr__(self) -> str:
        return f"<Records: {counted(self.n_rows, 'row')} of {listed(self.columns)}>"

    def __iter__(self) -> Iterator[dict[str, str]]:
        return map(self.__getitem__, range(self.n_rows))

    @overload
    def __getitem__(self, key: int) -> dict[str, str]: ...
    @overload
    def __getitem__(self, key: str) -> list[str]: ...
    @overload
    def __getitem__(self, key: slice) -> Records: ...
    def __getitem__(self, key: int | str | slice) -> dict[str, str] | list[str] | Records:
        if isinstance(key, str):
            return list(map(str, self.cells[key].to_list()))
        if not isinstance(key, slice):
            return {name: str(cells.values[cells.codes[key]]) for name, cells in self.cells.items()}
        rows = np.arange(*key.indices(self.n_rows))
        taken = {name: cells.take(rows) for name, cells in self.cells.items()}
        return replace(self, cells=taken, n_rows=len(rows), ids=rows if self.ids is None else self.ids[rows])

    def to_columns(self) -> dict[str, Sequence[Id]]:
        """Return the records as a table, with their ids, if any, in a first column `id`.

        Returns
        -------
        dict of lists
            If one of their own columns is named `id`, the ids are under `record_id`.

        Examples
        --------
        >>> am.Memory.from_records([{"id": "a", "city": "Oslo"}]).records.to_columns()
        {'id': ['a'], 'city': ['Oslo']}
        """
        ids: dict[str, Sequence[Id]] = (
            {} if self.ids is None else {"record_id" if "id" in self.cells else "id": self.ids.tolist()}
        )
        return ids | {name: self[name] for name in self.cells}

    def to_frame(self) -> pandas.DataFrame | polars.DataFrame:
        """Return `to_columns` as a frame.

        Returns
        -------
        DataFrame
            Of pandas or, where only Polars is installed, of Polars.

        Examples
        --------
        >>> am.Memory.from_records([{"id": "a", "city": "Oslo"}]).records.to_frame()
          id  city
        0  a  Oslo
        """
        return to_frame(self.to_columns())


RecordsLike: TypeAlias = Records | Frame | Mapping[str, object] | Iterable[Mapping[str, object]]


class UnknownColumnError(ValueError):
    """Records or cues have a column that the memory lacks."""


class RecordSchema(Codec):
    """What readers know of a memory of records. Its `to_cues` takes `Records`, and text as it is typed."""

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The names of the columns."""

    @abstractmethod
    def weights_of(self, vocabulary: Vocabulary) -> NDArray[np.float64]:
        """Return how many times each feature's gain counts under `Prevalence`."""


@dataclass(frozen=True)
class RecordRoles:
    """A table's column of ids, each of the others by its name, and the options that had an effect."""

    id: int | None
    columns: dict[str, int]
    used: set[Setting]


def as_records(data: object) -> Records:
    """Take a frame or one of its rows, dicts, one dict, {column: values} or {id: dict}."""
    if isinstance(data, Records):
        return data
    if is_frame(data):
        return whole_table(frame_table(data, _NO_OPTIONS))
    if hasattr(data, "iloc") and hasattr(data, "to_frame"):
        is_column = data.index.inferred_type != "string"  # type: ignore[attr-defined]
        return as_records(data.to_frame() if is_column else data.to_frame().T)
    if isinstance(data, Mapping):
        if data and all(isinstance(value, Mapping) for value in data.values()):
            return replace(as_records(list(data.values())), ids=as_ids(data))
        if data and all(isinstance(value, list | tuple | range) or np.ndim(value) for value in data.values()):
            return _from_columns({name: list(values) for name, values in data.items()})
        data = [data]
    if isinstance(data, str | PathLike):
        raise TypeError(f"expected records, got {data!r:.60}; use assocmem.read_records for a file")
    rows: list[Any] = list(data) if isinstance(data, Iterable) else [data]
    for row in rows:
        if not isinstance(row, Mapping):
            raise TypeError(f"records must be a frame or dicts of column names and values, got {row!r:.60}")
    names = dict.fromkeys(chain.from_iterable(rows))
    return replace(_from_columns({name: [row.get(name) for row in rows] for name in names}), n_rows=len(rows))


def typed_records(texts: Sequence[str], columns: Sequence[str]) -> Records:
    """Read each text as `name=Ann Lee, city=Oslo`. Whatever has no column before it may be of any."""
    rows = []
    for text in texts:
        free, *named = _TYPED_COLUMN.split(text)
        row = {ANY_COLUMN: free}
        for typed, value in zip(map(str.strip, named[::2]), named[1::2], strict=True):
            name = next((columns[at] for at in find_columns(columns, typed)), typed)
            row[name] = f"{row[name]} {value}" if name in row else value
        rows.append(row)
    names = dict.fromkeys(chain.from_iterable(rows))
    return Records({name: coded_texts([row.get(name, "") for row in rows]) for name in names}, len(rows))


def coded_texts(texts: Iterable[str]) -> Coded:
    """Return cells without their outer spaces, with each distinct value once."""
    codes, values = factorize(list(map(str.strip, texts)))
    return Coded(codes.astype(np.int32), values)


def whole_table(table: CellTable) -> Records:
    """Return all the rows of a table."""
    [records] = table_batches(table, find_record_roles(table), None)
    return records


def table_batches(table: CellTable, roles: RecordRoles, n_rows: int | None) -> Iterator[Records]:
    """Yield a table's rows, at least once, as soon as there are `n_rows` of them."""
    blocks: list[Cells] = []
    is_first = True
    for block in table.blocks:
        blocks.append(block)
        if n_rows is not None and sum(map(len, blocks)) >= n_rows:
            yield _joined(table, blocks, roles)
            blocks, is_first = [], False
    if is_first or any(map(len, blocks)):
        yield _joined(table, blocks, roles)


def find_record_roles(table: CellTable, excused: Collection[Setting] = ()) -> RecordRoles:
    """Give each column its role. A column that an `excused` option names need not be there."""
    options, names, used = table.origin.options, list(table.columns), set()

    def named(name: str, option: str) -> list[int]:
        if found := find_columns(names, name):
            used.add(Setting(option, name))
        elif Setting(option, name) not in excused:
            wanted = f"{quoted(name)} for {options.spell(option)}"
            raise table.origin.error(f"there is no column {wanted}, only {listed(names, 8)}")
        return found

    ignored = {column for name in options.ignore for column in named(name, "ignore")}
    free = [column for column in range(len(names)) if column not in ignored]
    id_column: int | None
    if options.id_column is not None and (given := named(options.id_column, "id_column")):
        id_column = given[0]
    else:
        usual = (
            at for name in ID_NAMES for at in free if plain_name(names[at]) == name and at != table.index
        )
        id_column = next(usual, table.index)
    columns: dict[str, int] = {}
    for column in free:
        # A named index may hold data. Row numbers never do.
        is_data = column != id_column and plain_name(names[column]) not in ROW_NAMES
        if is_data and columns.setdefault(names[column], column) != column:
            raise table.origin.error(f"the column {quoted(names[column])} is named more than once")
    return RecordRoles(id_column, columns, used)


def _joined(table: CellTable, blocks: Sequence[Cells], roles: RecordRoles) -> Records:
    ids: list[Id] = []
    id_column = roles.id
    if id_column is not None:
        for block in blocks:
            if "" in (names := block.names(id_column)):
                raise block.error(names.index(""), id_column, "the id is blank")
            ids += names
    return Records(
        {name: _joined_column(blocks, column) for name, column in roles.columns.items()},
        sum(map(len, blocks)),
        None if id_column is None else as_ids(ids),
        getattr(table.origin.options, "decimal", None),
        None if id_column is None else table.columns[id_column],
    )


def _joined_column(blocks: Sequence[Cells], column: int) -> Coded:
    parts = [block.coded(column) for block in blocks]
    distinct = coded_texts(map(str, chain.from_iterable(part.values for part in parts)))
    firsts = accumulate((len(part.values) for part in parts), initial=0)
    codes = [distinct.codes[first:][part.codes] for part, first in zip(parts, firsts, strict=False)]
    return Coded(np.concatenate([np.empty(0, np.int32), *codes]), distinct.values)


def _from_columns(columns: Mapping[object, list[object]]) -> Records:
    names, values = list(map(as_text, columns)), list(columns.values())
    n_rows = len(values[0]) if values else 0
    for name, cells in zip(names, values, strict=True):
        if len(cells) != n_rows:
            raise ValueError(
                f"the column {quoted(name)} has {len(cells):,} values, and the first has {n_rows:,}"
            )
    origin = FrameOrigin(_NO_OPTIONS, "the records")
    block = ListCells(origin, names, np.arange(n_rows), values, [False] * len(names), keeps_numbers=True)
    return whole_table(CellTable(origin=origin, columns=names, sample=block, blocks=iter([block])))
