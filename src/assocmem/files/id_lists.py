"""Read ids: one a line, or the ids of a table or of any other file of patterns."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Unpack

from assocmem.core.messages import listed, quoted
from assocmem.files.options import ReadKeywords, ReadOptions
from assocmem.files.reading import pattern_stream, table_or_source
from assocmem.files.source import FilePath, Source, open_source
from assocmem.files.text_cells import text_table
from assocmem.inputs.cells import CellTable
from assocmem.inputs.column_names import ID_NAMES, find_columns, plain_name
from assocmem.inputs.content import Request

# In a table of answers, `id` is the pattern and `cue` is not.
_PREFERRED_NAMES = ("id", *ID_NAMES)
# Enough of a file to hold its header.
_PEEKED_BYTES = 1 << 12


def read_ids(path: FilePath, **options: Unpack[ReadKeywords]) -> list[str]:
    """Read a list of ids, such as `among` and `remove` take.

    Parameters
    ----------
    path : path, or "-" for standard input
        Text with one id a line, a table whose header names a column of ids, or any file of patterns.
    **options
        Those of `read` that describe the file, and `id_column`.

    Returns
    -------
    list of str
        Each id once, in the order of the file.

    Examples
    --------
    >>> am.read_ids("examples/flavours.csv")[:2]
    ['lemonade', 'tonic water']
    """
    return load_ids(path, ReadOptions(**options))


def load_ids(path: FilePath, options: ReadOptions) -> list[str]:
    """Do as `read_ids`, with options that are made already."""
    with open_source(path, options) as source:
        if source.format not in ("csv", "basket"):
            opened = table_or_source(source)
            if isinstance(opened, Source):
                return list(map(str, pattern_stream(opened, Request()).whole().patterns.ids.tolist()))
            ids = _column_of_ids(opened)
        elif options.id_column is not None or _has_header(source):
            ids = _column_of_ids(text_table(replace(source, format="csv")))
        else:
            ids = [line.strip() for _, line in source.lines()]
    return list(dict.fromkeys(filter(None, ids)))


def _has_header(source: Source) -> bool:
    start = source.stream.peek(_PEEKED_BYTES)[:_PEEKED_BYTES].decode(source.options.encoding, "replace")
    first_line = next(iter(start.removeprefix("\ufeff").strip().splitlines()), "")
    return any(plain_name(cell.strip('" ')) in ID_NAMES for cell in re.split("[,;\t|]", first_line))


def _column_of_ids(table: CellTable) -> list[str]:
    origin, wanted = table.origin, table.origin.options.id_column
    names = _PREFERRED_NAMES if wanted is None else (wanted,)
    column = next((found[0] for name in names if (found := find_columns(table.columns, name))), table.index)
    if column is None and (wanted is not None or len(table.columns) > 1):
        which = "which column holds the ids" if wanted is None else f"there is no column {quoted(wanted)}"
        raise origin.error(
            f"{which}, of {listed(list(table.columns))}; name it with {origin.options.spell('id_column')}"
        )
    ids = [cell for block in table.blocks for cell in block.texts(column or 0)]
    # A lone column without a usual name has no header, unless the format declares one.
    return [table.columns[0], *ids] if column is None and table.is_header_guessed else ids
