"""A pandas, Polars or Arrow frame as a table, to be read just as a file is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from assocmem.core.messages import quoted
from assocmem.inputs.cells import SAMPLE_ROWS, CellTable, Origin
from assocmem.inputs.column_names import FEATURE_NAMES, plain_name
from assocmem.inputs.options import TableOptions
from assocmem.inputs.typed import (
    ArrowCells,
    ListCells,
    PandasCells,
    PolarsCells,
    TypedCells,
    as_text,
    block_length,
)


@dataclass(frozen=True)
class FrameOrigin:
    """A frame, as messages see it. Its rows count from 0."""

    options: TableOptions
    name: str = "the frame"
    row_word: str = "row"
    records_advice: str = "for a table of ordinary records, use Memory.from_records"

    def error(self, cause: str, line: int | None = None, column: str | None = None) -> ValueError:
        place = [] if line is None else [f"row {line}"]
        if column is not None:
            place.append(f"column {quoted(column)}")
        return ValueError(f"{', '.join(place)}: {cause}" if place else cause)


def is_frame(value: object) -> bool:
    """Tell a frame, without importing its library. Our own cues and records have columns too."""
    kind = type(value)
    return (hasattr(kind, "collect_schema") or hasattr(kind, "columns")) and not kind.__module__.startswith(
        "assocmem."
    )


def spelled_as_call(call: str) -> Callable[[str], str]:
    """Return how messages name an option for a frame that was passed where no options are taken."""
    return lambda option: f"assocmem.{call}, {option}=...)"


def frame_table(frame: Any, options: TableOptions) -> CellTable:
    """Return a frame as a table. A lazy one is collected."""
    origin, library, index = FrameOrigin(options), type(frame).__module__.partition(".")[0], None
    cells: TypedCells
    numbered: set[str] = set()
    if hasattr(frame, "iloc") and hasattr(frame, "take"):
        numbered = {str(label) for label in frame.columns.tolist() if type(label) is int}
        frame, names, index = _with_index_as_column(frame)
        dtypes = frame.dtypes.tolist()
        is_numeric = {dtype: dtype.kind in "biuf" for dtype in set(dtypes)}
        numeric = [is_numeric[dtype] for dtype in dtypes]
        cells = PandasCells(
            origin, _trimmed(names), np.arange(len(frame)), frame, numeric, keeps_numbers=True
        )
    elif library == "polars":
        frame = frame.collect() if hasattr(frame, "collect") else frame
        numeric = [dtype.is_numeric() or dtype.to_python() is bool for dtype in frame.dtypes]
        cells = PolarsCells(
            origin, _trimmed(frame.columns), np.arange(len(frame)), frame, numeric, keeps_numbers=True
        )
    else:
        batch = _as_record_batch(frame)
        cells = arrow_cells(batch, origin, batch.schema.names, first_line=0, keeps_numbers=True)
    return CellTable(
        origin=origin,
        columns=cells.columns,
        sample=cells[:SAMPLE_ROWS],
        blocks=_blocks(cells),
        index=index,
        numbered=numbered,
    )


def list_table(labels: list[Any], columns: list[list[Any]], options: TableOptions) -> CellTable:
    """Return a table that has a Python list for each column."""
    origin, names = FrameOrigin(options), _trimmed(map(as_text, labels))
    numeric = [all(isinstance(value, bool | int | float) for value in values) for values in columns]
    rows = np.arange(len(columns[0]) if columns else 0)
    cells = ListCells(origin, names, rows, columns, numeric, keeps_numbers=True)
    return CellTable(origin=origin, columns=names, sample=cells, blocks=iter([cells]))


def arrow_cells(
    batch: Any, origin: Origin, names: Sequence[str], *, first_line: int, keeps_numbers: bool
) -> ArrowCells:
    """Wrap an Arrow record batch."""
    from pyarrow import types

    tests = types.is_boolean, types.is_integer, types.is_floating, types.is_decimal
    numeric = [any(test(kind) for test in tests) for kind in batch.schema.types]
    return ArrowCells(
        origin, _trimmed(names), np.arange(len(batch)) + first_line, batch, numeric, keeps_numbers
    )


def _trimmed(names: Iterable[str]) -> list[str]:
    return [name.strip() for name in names]


def _as_record_batch(frame: Any) -> Any:
    import narwhals
    import pyarrow

    if isinstance(frame, pyarrow.RecordBatch):
        return frame
    wrapped = narwhals.from_native(frame)
    table = (wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped).to_arrow()
    return pyarrow.record_batch(
        [column.combine_chunks() for column in table.columns], names=table.column_names
    )


def _blocks(cells: TypedCells) -> Iterator[TypedCells]:
    length = block_length(len(cells.columns))
    return (cells[start : start + length] for start in range(0, max(1, len(cells)), length))


def _with_index_as_column(frame: Any) -> tuple[Any, list[str], int | None]:
    """Return a pandas frame with its index in front, unless that only counts; its names; and 0 or None."""
    names, index = _joined_levels(frame.columns), frame.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iuO" and _only_counts(index):
        return frame, names, None
    levels = [as_text(name) for name in index.names]
    frame = frame.set_axis(range(len(names)), axis=1)
    # After groupby or stack, the ids and the features of a long table may both be levels of the index.
    if any(plain_name(name) in FEATURE_NAMES for name in levels[1:]):
        return frame.reset_index(allow_duplicates=True), [*levels, *names], None
    if index.nlevels > 1:
        frame = frame.set_axis(_joined_levels(index, keeps_constant=True), axis=0)
    return frame.reset_index(allow_duplicates=True), [" / ".join(filter(None, levels)), *names], 0


def _only_counts(index: Any) -> bool:
    return bool(np.array_equal(index, np.arange(len(index))))


def _joined_levels(index: Any, *, keeps_constant: bool = False) -> list[str]:
    """Return the labels of a pandas index. Several levels are joined, less those that never change."""
    levels = [index.get_level_values(level).tolist() for level in range(index.nlevels)]
    if len(levels) > 1 and not keeps_constant:
        levels = [labels for labels in levels[:-1] if len(set(labels)) > 1] + levels[-1:]
    if len(levels) == 1:
        return list(map(as_text, levels[0]))
    return [" / ".join(filter(None, map(as_text, labels))) for labels in zip(*levels, strict=True)]
