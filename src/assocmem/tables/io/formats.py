"""Read a table in the format that it has, and write it repaired in the one that a name asks for."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from assocmem.errors import FileFormatError, missing_extra
from assocmem.files.source import ending
from assocmem.tables.io.convert import write_as_csv
from assocmem.tables.io.file import MismatchError, Progress, TableFile
from assocmem.tables.io.input import Input
from assocmem.tables.io.jsonl import JsonLinesFile
from assocmem.tables.io.text import TEXT_ENDINGS, TextFile
from assocmem.tables.io.workbook import WorkbookFile
from assocmem.tables.results import Changes


def load_table(input: Input, missing: Collection[str], progress: Progress) -> TableFile:
    """Read a table. `missing` holds the codes for withheld values, and `progress` gets numbers of rows."""
    with input.open() as source:
        format = source.format
    input = replace(input, options=replace(input.options, format=format))
    match format:
        case "parquet":
            if not find_spec("pyarrow"):
                raise missing_extra("parquet", "reading Parquet")
            from assocmem.tables.io.parquet import ParquetFile

            return ParquetFile(input, missing, progress)
        case "xlsx":
            return WorkbookFile(input, missing, progress)
        case "jsonl":
            return JsonLinesFile(input, missing, progress)
        case "csv":
            return TextFile(input, missing, progress)
    raise source.error(f"expected a table, got {format} data")


def check_destination(file: TableFile, output: Path) -> None:
    """Refuse a name that promises a format which this table cannot be written in."""
    if ending(output) not in (*file.endings, *TEXT_ENDINGS):
        choices = " or ".join(dict.fromkeys([*file.endings[:1], ".csv"]))
        raise ValueError(f"{output}: this table can be written as {choices}, so the name must end that way")


def write_repaired(
    file: TableFile, changes: Changes, output: Path, stream: IO[bytes], progress: Progress
) -> None:
    """Write the table to `stream`, in the format that `output` names, once a draft has been read back."""
    is_device = output.exists() and (not output.is_file() or output.is_relative_to("/dev"))
    # The system's temporary folder may be held in memory, so a large table is drafted beside its output.
    with TemporaryDirectory(prefix=".draft-", dir=None if is_device else output.resolve().parent) as folder:
        draft = Path(folder, "table")
        try:
            if ending(output) in file.endings:
                file.copy(changes, draft, progress)
            else:
                write_as_csv(
                    file, changes, draft, "\t" if ending(output) in (".tsv", ".tab") else ",", progress
                )
        except MismatchError as error:
            raise FileFormatError(
                f"{output}: not written, since it would differ from {file.input.name} in more than the "
                f"repaired cells ({error})"
            ) from None
        with draft.open("rb") as content:
            shutil.copyfileobj(content, stream)
