"""JSON and JSON Lines as a table: an object's keys are the columns, and a bare list is a set of features."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import numpy as np

from assocmem.core.messages import quoted
from assocmem.files.source import Source
from assocmem.inputs.cells import SAMPLE_ROWS, CellTable
from assocmem.inputs.typed import ListCells

# The columns must be known before the rows are streamed, so each key must occur among this many records.
MAX_RECORDS_BEFORE_KEY = 1000

Record = tuple[int, list[object]]


def json_rows(source: Source) -> tuple[list[str], Iterator[Record]]:
    """Return the columns, and each record's line and values. A key that a record lacks gives ""."""
    records: Iterable[tuple[int, dict[str, Any]]] = ()
    if source.format == "json":
        first = _document_records(source)
    else:
        records = ((number, _parse_record(source, line, number)) for number, line in source.lines())
        first = list(islice(records, MAX_RECORDS_BEFORE_KEY))
    known = dict.fromkeys(key for _, record in first for key in record)

    def rows() -> Iterator[Record]:
        for number, record in chain(first, records):
            if not record.keys() <= known.keys():
                late = quoted(next(key for key in record if key not in known))
                raise source.error(
                    f"the key {late} is in none of the first {MAX_RECORDS_BEFORE_KEY:,} records", number
                )
            if record:
                yield number, [record.get(key, "") for key in known]

    if not known:
        raise source.error("the file holds no records")
    return list(known), rows()


def json_table(source: Source) -> CellTable:
    """Return the records as typed cells."""
    names, rows = json_rows(source)

    def next_block() -> ListCells:
        records = list(islice(rows, SAMPLE_ROWS))
        lines = np.array([line for line, _ in records], np.int64)
        columns = [[values[at] for _, values in records] for at in range(len(names))]
        # Spaces count here, so that there is one format to which any memory can be exported.
        are_numeric = [False] * len(names)
        return ListCells(source, names, lines, columns, are_numeric, keeps_numbers=False, keeps_spaces=True)

    def later_blocks() -> Iterator[ListCells]:
        while len(block := next_block()):
            yield block

    sample = next_block()
    return CellTable(origin=source, columns=names, sample=sample, blocks=chain([sample], later_blocks()))


# Decimals keep each number's own spelling, such as 12.50.
_decode = json.JSONDecoder(parse_float=Decimal).decode


def _document_records(source: Source) -> list[tuple[int, dict[str, Any]]]:
    """Number the objects of a whole document. They are a list, which may be wrapped in one more object."""
    text = "".join(source.chunks()).removeprefix("\ufeff")
    document = _parse(source, text, None)
    if isinstance(document, dict) and len(document) == 1:
        [document] = document.values()
    if not isinstance(document, list) or not all(isinstance(record, dict) for record in document):
        # {"a": {"b": 1}} may be a row a or a column a, and pandas writes either.
        raise source.error('expected a list of objects, as pandas writes with to_json(orient="records")')
    return list(enumerate(document, 1))


def _parse(source: Source, text: str, number: int | None) -> Any:
    try:
        value = _decode(text)
        # JSON can spell half of a surrogate pair, which is no text.
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False, default=str).encode()
    except (ValueError, RecursionError, ArithmeticError) as error:
        reason = getattr(error, "msg", error) if number else error
        advice = (
            "" if number else f"; for one object a line, choose jsonl with {source.options.spell('format')}"
        )
        raise source.error(f"this is not JSON ({reason}){advice}", number) from None
    return value


def _parse_record(source: Source, line: str, number: int) -> dict[str, Any]:
    record = _parse(source, line, number)
    if not isinstance(record, dict | list):
        raise source.error(f"expected an object or a list, got {quoted(line)}", number)
    return record if isinstance(record, dict) else {"features": record}
