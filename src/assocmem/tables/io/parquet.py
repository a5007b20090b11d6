"""Parquet, read as Arrow data and written again with its own types, metadata and compression."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from assocmem.core.messages import quoted
from assocmem.errors import FileFormatError
from assocmem.tables.io.file import MismatchError, Progress, TableFile
from assocmem.tables.io.frame import SeriesReader, changed_series, decimal_mark
from assocmem.tables.io.input import Input
from assocmem.tables.results import Changes

# A larger row group is split, so that the memory holds no second copy of a large table.
_CELLS_PER_GROUP = 4_000_000
_CELLS_PER_TEXT_BATCH = 200_000
# With a buffer for each column, a row group is read in pieces and not whole.
_BUFFER_BYTES = 1 << 16
# Rows that show the decimal mark of numbers kept as text.
_FIRST_ROWS = 200
_UNNAMED_INDEX = "__index_level_"
# An odd number whose multiples differ in all their high bits: 2^64 over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class ParquetFile(TableFile):
    """A Parquet file."""

    endings = (".parquet", ".pq")

    def __init__(self, input: Input, missing: Collection[str], progress: Progress) -> None:
        self.input = input
        with _opened(input) as file:
            n_rows, names = file.metadata.num_rows, file.schema_arrow.names
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise FileFormatError(f"{input.name}: two columns are named {quoted(repeated[0])}")
            start = pa.Table.from_batches(islice(file.iter_batches(_FIRST_ROWS), 1), file.schema_arrow)
            self.mark = input.options.decimal or decimal_mark(nw.from_native(start))
            self.names = ["" if name.startswith(_UNNAMED_INDEX) else name for name in names]
            reader, mixed = SeriesReader(self.mark, missing, first_row=1), np.zeros(n_rows, np.uint64)
            for name in filter(None, self.names):
                values = file.read([name]).column(name)
                reader.add(name, nw.from_native(values, series_only=True))
                if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
                    bits = values.to_numpy().astype(float).view(np.uint64)
                    mixed = (mixed ^ bits ^ (bits >> 32)) * _MIXER
        self.grid, self.lines = reader.grid(n_rows), np.arange(1, n_rows + 1)
        self.fingerprints = (mixed >> 32).astype(np.uint32)
        progress(n_rows)

    def copy(self, changes: Changes, path: Path, progress: Progress) -> None:
        with (
            _opened(self.input) as file,
            parquet.ParquetWriter(path, file.schema_arrow, **_like(file)) as writer,
        ):
            for table in self._changed_tables(file, changes, _CELLS_PER_GROUP):
                writer.write_table(table, row_group_size=len(table))
                progress(len(table))
            metadata = file.metadata.metadata or {}
            writer.add_key_value_metadata({k: v for k, v in metadata.items() if k != b"ARROW:schema"})
        with _opened(self.input) as file, parquet.ParquetFile(path) as copy:
            if not copy.schema_arrow.equals(file.schema_arrow, check_metadata=True):
                raise MismatchError("its types or metadata differ")
            intended = self._changed_tables(file, changes, _CELLS_PER_GROUP)
            for wanted, group in zip_longest(intended, range(copy.num_row_groups)):
                if wanted is None or group is None:
                    raise MismatchError("it has another number of rows")
                for name, values in zip(wanted.column_names, copy.read_row_group(group).columns, strict=True):
                    if not _are_identical(wanted.column(name), values):
                        raise MismatchError(f"column {quoted(name)} differs")

    def texts(self, changes: Changes) -> Iterator[list[list[str]]]:
        with _opened(self.input) as file:
            for table in self._changed_tables(file, changes, _CELLS_PER_TEXT_BATCH):
                yield [_as_texts(values) for values in table.columns]

    def _changed_tables(self, file: Any, changes: Changes, n_cells: int) -> Iterator[Any]:
        start, n_rows = 0, max(1, n_cells // max(1, len(self.names)))
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(n_rows, row_groups=[group]):
                table = pa.Table.from_batches([batch])
                for series in changed_series(nw.from_native(table), changes, start, self.mark):
                    index = table.schema.get_field_index(series.name)
                    table = table.set_column(index, table.field(index), series.to_native())
                yield table
                start += len(table)


@contextmanager
def _opened(input: Input) -> Iterator[Any]:
    with input.open() as source:
        try:
            yield parquet.ParquetFile(source.seekable(), pre_buffer=False, buffer_size=_BUFFER_BYTES)
        except pa.ArrowException as error:
            with source.parsing("Parquet"):
                raise error


def _like(file: Any) -> dict[str, Any]:
    """Return the writer's options that store the columns as this file does."""
    leaves = [file.schema.column(index) for index in range(len(file.schema))]
    decimals = [leaf for leaf in leaves if leaf.logical_type.type == "DECIMAL"]
    codec = file.metadata.row_group(0).column(0).compression if leaves and file.num_row_groups else "SNAPPY"
    return {
        "compression": "NONE" if codec == "UNCOMPRESSED" else codec,
        "use_deprecated_int96_timestamps": any(leaf.physical_type == "INT96" for leaf in leaves),
        "store_decimal_as_integer": any(leaf.physical_type.startswith("INT") for leaf in decimals),
        "use_compliant_nested_type": not any(leaf.path.endswith(".list.item") for leaf in leaves),
    }


def _are_identical(first: Any, second: Any) -> bool:
    if first.equals(second):
        return True
    # To Arrow, NaN differs from itself, and equal values differ if their dictionaries do.
    if pa.types.is_floating(first.type):
        is_same = first.to_numpy().tobytes() == second.to_numpy().tobytes()
        return is_same and bool(first.is_null().equals(second.is_null()))
    return repr(first.to_pylist()) == repr(second.to_pylist())


def _as_texts(values: Any) -> list[str]:
    """Spell a column with every digit that it has and no more, a 32-bit float as one."""
    try:
        return list(values.cast(pa.string()).fill_null("").to_pylist())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return [_as_text(value) for value in values.to_pylist()]


def _as_text(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else value.hex() if isinstance(value, bytes) else str(value)
