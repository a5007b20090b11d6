"""Workbooks, Parquet and JSON Lines, turned into CSV text so that one table reader serves them all."""

import csv
import datetime
import io
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from assocmem.core.messages import listed, quoted
from assocmem.errors import missing_extra
from assocmem.files.source import CHUNK_LENGTH, Source

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

logger = logging.getLogger("assocmem.files")

# Empty cells take no space in a workbook, so a tiny one could stand for gigabytes.
_SPARE_CELLS = 2_000_000
_CELLS_PER_BYTE = 200


@dataclass(frozen=True)
class Records:
    """Rows as comma-separated text. `names` are the columns, in a format that declares them."""

    chunks: Iterator[str]
    names: list[str] | None = None
    sheet: str | None = None


def workbook_records(source: Source) -> Records:
    """Read the sheet that the options name, or else the only one that holds a table."""
    from python_calamine import CalamineWorkbook

    stream = source.seekable()
    most_cells = _SPARE_CELLS + _CELLS_PER_BYTE * stream.seek(0, io.SEEK_END)
    stream.seek(0)
    with source.parsing("a workbook"), CalamineWorkbook.from_filelike(stream) as workbook:
        sheet = _choose_sheet(source, workbook)
        n_rows, n_columns = (last + 1 for last in sheet.end or (0, 0))
        if n_rows * n_columns > most_cells:
            size = f"{n_rows:,} rows and {n_columns:,} columns"
            raise source.error(f"the sheet spans {size}, nearly all empty; delete the cell at its far end")
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return Records(_as_csv(rows), sheet=sheet.name)


def _choose_sheet(source: Source, workbook: "CalamineWorkbook") -> "CalamineSheet":
    names, wanted = workbook.sheet_names, source.options.sheet
    sheets = [
        workbook.get_sheet_by_name(name, load_merged_cells=False)
        for name in names
        if name.casefold() == (wanted or name).casefold()
    ]
    if not sheets:
        raise source.error(f"there is no sheet {quoted(wanted or '')}, only {listed(names)}")
    # Notes and cover pages fill one column or one row.
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1]
    tables = tables or [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(tables) > 1:
        option = source.options.spell("sheet")
        raise source.error(
            f"choose among the sheets {listed([sheet.name for sheet in tables])} with {option}"
        )
    if len(sheets) > 1:
        logger.info("%s: reading sheet %s", source.name, quoted(tables[0].name))
    return tables[0]


def parquet_records(source: Source) -> Records:
    """Read a Parquet file, a batch at a time."""
    try:
        from pyarrow import parquet
    except ImportError:
        raise missing_extra("parquet", "reading Parquet") from None

    def rows() -> Iterator[Sequence[object]]:
        with source.parsing("Parquet"):
            for batch in file.iter_batches(max(1, CHUNK_LENGTH // len(names))):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    with source.parsing("Parquet"):
        file = parquet.ParquetFile(source.seekable())
        names = ["" if name == "__index_level_0__" else name for name in file.schema_arrow.names]
    return Records(_as_csv(rows()), names)


def json_records(source: Source) -> Records:
    """Read JSON Lines. The first records' keys are the columns, and a bare list is a set of features."""
    records = (
        _parse_record(source, line, number)
        for first_line, lines in source.line_chunks()
        for number, line in enumerate(lines, first_line)
    )
    first = list(islice(records, 1000))
    known = dict.fromkeys(key for record in first for key in record)

    def rows() -> Iterator[Sequence[object]]:
        for number, record in enumerate(chain(first, records), 1):
            if late := [key for key in record if key not in known]:
                raise source.error(f"the key {quoted(late[0])} is in none of the first 1,000 records", number)
            yield [record.get(key) for key in known]

    if not known:
        raise source.error("the file holds no records")
    return Records(_as_csv(rows()), list(known))


def _parse_record(source: Source, line: str, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line, parse_float=Decimal) if line.strip() else {}
        # JSON can spell half of a surrogate pair, which is no text.
        if "\\u" in line:
            json.dumps(record, ensure_ascii=False, default=str).encode()
    except (ValueError, RecursionError) as error:
        raise source.error(f"this is not JSON ({getattr(error, 'msg', error)})", number) from None
    if not isinstance(record, dict | list):
        raise source.error(f"expected an object or a list, got {quoted(line)}", number)
    return record if isinstance(record, dict) else {"features": record}


def _as_csv(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        writer.writerow([cell if type(cell) in (str, int) else _as_text(cell) for cell in row])
        if text.tell() > CHUNK_LENGTH:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _as_text(cell: object) -> str:
    match cell:
        case None:
            return ""
        case float():
            # A spreadsheet keeps 15 digits; those after them are the residue of binary fractions.
            return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
        case list() | dict():
            return json.dumps(cell, ensure_ascii=False, default=str)
        case datetime.date() | datetime.time():
            return cell.isoformat()
    return str(getattr(cell, "value", cell))  # a spreadsheet's error, such as #DIV/0!, has a value
