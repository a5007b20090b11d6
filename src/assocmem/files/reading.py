"""Read patterns or values from a file of any format or from a frame, whole or in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Unpack, cast

from assocmem.core.patterns import Frame, Patterns
from assocmem.files import fps, matrices, phenopackets, sets
from assocmem.files.json_lines import json_table
from assocmem.files.options import Format, ReadKeywords, ReadOptions
from assocmem.files.parquet import parquet_table
from assocmem.files.source import FilePath, Source, checked_options, open_source
from assocmem.files.text_cells import text_table
from assocmem.inputs.batches import PatternStream
from assocmem.inputs.cells import CellTable, Origin
from assocmem.inputs.content import Content, Request
from assocmem.inputs.frames import frame_table, is_frame
from assocmem.inputs.layouts import table_content
from assocmem.inputs.options import Setting
from assocmem.inputs.values import Values, bare_values, table_values
from assocmem.storage.snapshot import MANIFEST

# Enough rows to make the work for each batch negligible.
BATCH_ROWS = 1 << 18

_TABLE_READERS: dict[Format, Callable[[Source], CellTable]] = {
    "parquet": parquet_table,
    "jsonl": json_table,
    "json": json_table,
}
_READERS: dict[Format, Callable[[Source, Request], Content]] = {
    "fps": fps.fps_content,
    "gmt": sets.gmt_content,
    "basket": sets.basket_content,
    "starfish": sets.starfish_content,
    "npy": matrices.npy_content,
    "npz": matrices.npz_content,
    "mtx": matrices.mtx_content,
    "alist": matrices.alist_content,
    "phenopacket": phenopackets.phenopacket_content,
}


def read(path: FilePath | Frame, **options: Unpack[ReadKeywords]) -> Patterns:
    """Read the patterns of a file, gzipped or not, or of a frame.

    The format and a table's layout are recognised. A file's ids are kept as text. Where more than one reading
    fits, the error names the options that choose among them. An option that has no effect is refused.

    Parameters
    ----------
    path : path, "-" for standard input, or a pandas, Polars or Arrow frame
    **options
        Any of those below.
    format : str
        One of csv, xlsx, parquet, jsonl, json, fps, gmt, basket, starfish, npy, npz, mtx, alist and
        phenopacket.
    layout : str
        wide (a 0/1 column for each feature), long (a row for each feature of each id), list (a cell of
        names), probabilities (a column of them for each feature), or one coded word a row: bits, hex,
        hash (a 64-bit number) or letters.
    id_column, features_column, frequency_column, presence_column : str
    label_column : str
        The column of right answers, which is no feature. The default is `label`, and "" is none.
    ignore : sequence of str
        Columns to leave out.
    item_separator : str
        What stands between the names in one cell.
    blanks_absent : bool
        Read a blank or NA among 0s and 1s as 0.
    filled_present : bool
        Read any text, and any number above 0, as 1.
    present_as : str
        The word or sign for 1, such as "P". Other cells are 0, unless they say unknown, as NA does.
    fill_down : bool
        A blank id is that of the row above.
    repeats : {"merge", "first", "number"}
        What to do with rows that share an id, and columns that share a name, if they differ.
    transpose : bool
        The patterns are the columns.
    encoding, sheet, separator, decimal : str
        The text's encoding, the workbook's sheet, what stands between cells, and the decimal mark.
    header_line : int
        The line that names the columns, or 0 if none does.
    remarks : {"skip", "keep"}
        Leave out each row that may be a heading, a note or a total, or read every row as a pattern.

    Returns
    -------
    Patterns

    Raises
    ------
    FileFormatError
        Names the file, the line and the cause. A frame raises ValueError.

    Examples
    --------
    >>> blends = am.read("examples/blends.csv")
    >>> blends.ids[-1], blends.to_lists()[-1]
    ("za'atar", ['thyme', 'sumac', 'sesame'])
    """
    with open_patterns(path, ReadOptions(**options)) as stream:
        return stream.whole().patterns


def read_values(path: FilePath | Frame, **options: Unpack[ReadKeywords]) -> Values:
    """Read a table of numbers, with a row for each pattern and a column for each quantity.

    Parameters
    ----------
    path : path, "-" for standard input, or a frame
    **options
        Those of `read` that describe the file, and `id_column`, `label_column`, `ignore` and `fill_down`.

    Returns
    -------
    Values
        With `.numbers` of shape (n_rows, n_columns), `.names` and `.ids`. A `Thermometer` takes it.

    Examples
    --------
    >>> flavours = am.read_values("examples/flavours.csv")
    >>> flavours.ids[0], flavours.names[:2], flavours.numbers[0, :2].tolist()
    ('lemonade', ['sweet', 'sour'], [7.0, 6.0])
    >>> am.Memory(am.Thermometer(8).fit_transform(flavours)).n_features
    40
    """
    return load_values(path, ReadOptions(**options), Request())


def read_batches(
    path: FilePath, options: ReadOptions, request: Request | None = None, *, n_rows: int = BATCH_ROWS
) -> Iterator[Patterns]:
    """Yield at least one batch, and about `n_rows` patterns in each. Later ones may append features."""
    with open_patterns(path, options, request, is_streamed=True) as stream:
        yield from map(attrgetter("patterns"), stream.batches(n_rows))  # `map` holds on to no batch


@contextmanager
def open_patterns(
    path: FilePath | Frame, options: ReadOptions, request: Request | None = None, *, is_streamed: bool = False
) -> Iterator[PatternStream]:
    """Open a file or a frame of patterns, or of cues if the request has a store."""
    with open_input(path, options, has_remarks=True) as opened:
        yield pattern_stream(opened, request or Request(), is_streamed=is_streamed and not options.transpose)


def pattern_stream(
    opened: CellTable | Source, request: Request, *, is_streamed: bool = False
) -> PatternStream:
    """Do as `open_patterns` with what `open_input` has given."""
    if isinstance(opened, Source):
        if request.keep:
            raise opened.error(f'there is no column "{request.keep[0]}", as this is no table')
        origin: Origin = opened
        content = _READERS[opened.format](opened, request)
        what = f"{opened.format} data"
    else:
        origin = opened.origin
        content = table_content(opened, request, is_streamed=is_streamed)
        what = f"this table, read in the {content.description.partition(',')[0].partition(';')[0]}"
    own = content.used if request.store is not None else {*content.used, Setting("transpose")}
    content = replace(content, used=checked_options(origin, own, what, request.excused))
    return PatternStream(origin, content, "pattern" if request.store is None else "cue")


def load_values(
    path: FilePath | Frame, options: ReadOptions, request: Request, *, are_intensities: bool = False
) -> Values:
    """Read a table of numbers, in the columns of the request's store if it has one."""
    with open_input(path, options, has_remarks=options.remarks is not None) as opened:
        if not isinstance(opened, Source):
            origin, values = opened.origin, table_values(opened, request, are_intensities=are_intensities)
        elif opened.format == "npy" and not request.keep:
            origin, values = opened, bare_values(opened, matrices.npy_numbers(opened), request.store)
        else:
            raise opened.error(f"expected a table of values, got {opened.format} data")
        return replace(
            values, used=checked_options(origin, values.used, "a table of values", request.excused)
        )


@contextmanager
def open_input(
    path: FilePath | Frame, options: ReadOptions, *, has_remarks: bool = False
) -> Iterator[CellTable | Source]:
    """Yield a table of any kind with its header read, or else the open file."""
    if is_frame(path):
        yield frame_table(path, options)
        return
    file = cast(FilePath, path)
    is_folder = Path(file).is_dir() and not Path(file, MANIFEST).exists()
    with phenopackets.open_folder(Path(file), options) if is_folder else open_source(file, options) as source:
        yield table_or_source(source, has_remarks=has_remarks)


def table_or_source(source: Source, *, has_remarks: bool = False) -> CellTable | Source:
    """Do as `open_input` with a file that is open."""
    if source.format in ("csv", "xlsx"):
        return text_table(source, has_remarks=has_remarks)
    return _TABLE_READERS[source.format](source) if source.format in _TABLE_READERS else source
