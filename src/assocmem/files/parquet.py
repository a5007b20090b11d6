"""Parquet as a table of Arrow data, a batch at a time."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from assocmem.errors import missing_extra
from assocmem.files.source import Source
from assocmem.inputs.cells import CellTable
from assocmem.inputs.column_names import FEATURE_NAMES, plain_name
from assocmem.inputs.frames import arrow_cells
from assocmem.inputs.typed import ArrowCells, as_text, block_length

# A column with fewer bytes than this for each value is stored as codes: plain text takes 4 for its length.
_CODE_BYTES = 4
# The names in each batch are looked up anew, so a table of nothing but codes takes longer batches.
_CODED_BATCH_FACTOR = 4
_UNNAMED_LEVEL = re.compile(r"__index_level_[0-9]+__")


def open_parquet(source: Source, *, keeps_dictionaries: bool = False) -> Any:
    """Return pyarrow's ParquetFile. With `keeps_dictionaries`, text comes as the file's own codes."""
    try:
        from pyarrow import parquet
    except ImportError:
        raise missing_extra("parquet", "reading Parquet") from None

    with source.parsing("Parquet"):
        stream = source.seekable()
        file = parquet.ParquetFile(stream)
        if not keeps_dictionaries or not file.metadata.num_row_groups:
            return file
        group = file.metadata.row_group(0)
        chunks = (group.column(at) for at in range(group.num_columns))
        # Every batch carries its column's whole dictionary, which pays only where the values repeat.
        repeating = [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.total_uncompressed_size < _CODE_BYTES * chunk.num_values
        ]
        return parquet.ParquetFile(stream, metadata=file.metadata, read_dictionary=repeating)


def parquet_table(source: Source) -> CellTable:
    """Return the rows as typed cells, with the index of the pandas frame that they were saved from."""
    file = open_parquet(source, keeps_dictionaries=True)
    with source.parsing("Parquet"):
        schema = file.schema_arrow
        index = _PandasIndex(
            (schema.pandas_metadata or {}).get("index_columns", []), schema.names, file.metadata.num_rows
        )
    if not schema.names:
        raise source.error("the table has no columns")

    def blocks() -> Iterator[ArrowCells]:
        import pyarrow

        n_rows, length = 0, block_length(len(schema.names))
        if sum(map(pyarrow.types.is_dictionary, schema.types)) == len(schema.names) > 1:
            length *= _CODED_BATCH_FACTOR
        with source.parsing("Parquet"):
            for batch in file.iter_batches(length):
                yield arrow_cells(
                    index.in_front(batch, n_rows),
                    source,
                    index.names,
                    first_line=n_rows + 1,
                    keeps_numbers=False,
                )
                n_rows += len(batch)
            if not n_rows:
                empty = index.in_front(pyarrow.RecordBatch.from_pylist([], schema), 0)
                yield arrow_cells(empty, source, index.names, first_line=1, keeps_numbers=False)

    rest = blocks()
    sample = next(rest)
    return CellTable(
        origin=source, columns=sample.columns, sample=sample, blocks=chain([sample], rest), index=index.column
    )


class _PandasIndex:
    """The index in pandas' metadata: a range, or the columns that hold its levels.

    `names` are those of the table once the index stands in front. `column` is 0, or None if there is no
    index, or if its levels are the columns of a long table.
    """

    def __init__(self, entries: list[Any], names: list[str], n_rows: int) -> None:
        self._levels = [entry for entry in entries if isinstance(entry, str) and entry in names]
        self._others = [at for at, name in enumerate(names) if name not in self._levels]
        self._range = None
        headings = ["" if _UNNAMED_LEVEL.fullmatch(name) else name for name in self._levels]
        for entry in entries:
            if isinstance(entry, dict):
                labels = range(entry["start"], entry["stop"], entry["step"])
                # A program that filters the rows may leave the metadata as it was.
                if len(labels) == n_rows and (entry["name"] is not None or labels != range(n_rows)):
                    self._range, headings = labels, [as_text(entry["name"])]
        is_long = any(plain_name(name) in FEATURE_NAMES for name in headings[1:])
        self.column = 0 if headings and not is_long else None
        if self.column == 0:
            headings = [" / ".join(filter(None, headings))]
        self.names = [*headings, *(names[at] for at in self._others)]

    def in_front(self, batch: Any, first_row: int) -> Any:
        import pyarrow

        levels = [batch.column(name) for name in self._levels]
        if self._range is not None:
            labels = self._range[first_row : first_row + len(batch)]
            levels = [pyarrow.array(np.arange(labels.start, labels.stop, labels.step))]
        elif self.column == 0 and len(levels) > 1:
            rows = zip(*(level.to_pylist() for level in levels), strict=True)
            levels = [pyarrow.array([" / ".join(filter(None, map(as_text, row))) for row in rows], "string")]
        if not levels:
            return batch
        return pyarrow.record_batch([*levels, *map(batch.column, self._others)], names=self.names)
