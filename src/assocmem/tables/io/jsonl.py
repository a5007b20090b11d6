"""JSON Lines, copied byte for byte but for the changed values."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache, partial
from io import StringIO
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from assocmem.tables.grid import Column
from assocmem.tables.io.file import BlockFile, MismatchError, Progress
from assocmem.tables.io.input import Input
from assocmem.tables.io.spelling import plain_number, says, speller
from assocmem.tables.io.text import exact_encoding
from assocmem.tables.results import Changes

_BETWEEN_TOKENS = re.compile(r"[\s,:]*")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=str)


class JsonLinesFile(BlockFile):
    """A file of one JSON object a line."""

    endings = (".jsonl", ".ndjson")

    def copy(self, changes: Changes, path: Path, progress: Progress) -> None:
        encoding, first_line = exact_encoding(self.input), 1
        is_text = cache(lambda j: self._keeps_numbers_as_text(changes.columns[j]))
        intended: dict[int, list[tuple[Column, int]]] = {}
        with path.open("w", encoding=encoding.name, newline="") as text:
            text.write(encoding.start)
            for lines in _line_batches(self.input):
                rows = range(*np.searchsorted(self.lines, [first_line, first_line + len(lines)]))
                places = (self.lines[rows.start : rows.stop] - first_line).tolist()
                originals = {row: lines[place] for row, place in zip(rows, places, strict=True)}
                spell = speller(
                    changes.columns, rows, partial(_text_at, originals, changes.columns), self.mark
                )
                for row, j, units in changes.within(rows).tolist():
                    column, place = changes.columns[j], places[row - rows.start]
                    lines[place] = _edited(lines[place], column, units, spell(row, j, units), is_text(j))
                    intended.setdefault(first_line + place, []).append((column, units))
                text.write("".join(lines))
                first_line += len(lines)
                progress(len(rows))
        for number, (old, new) in enumerate(zip_longest(_lines(self.input), _lines(self.input.at(path))), 1):
            if not (
                self._is_edited(old, new, intended[number]) if number in intended and new else old == new
            ):
                raise MismatchError(f"line {number} is not as intended")

    def _keeps_numbers_as_text(self, column: Column) -> bool:
        """Say whether the column's first number is in quotes, as one that fills a blank then is."""
        line = next(islice(_lines(self.input), self.lines[column.is_known.argmax()] - 1, None))
        return isinstance(_record(line).get(column.name), str)

    def _is_edited(self, old: str, new: str, values: list[tuple[Column, int]]) -> bool:
        before, after = _record(old), _record(new)
        for column, units in values:
            value = after.pop(column.name, None)
            before.pop(column.name, None)
            if not says(str(value), self.mark if isinstance(value, str) else ".", column, units):
                return False
        return list(before.items()) == list(after.items())


def _line_batches(input: Input) -> Iterator[list[str]]:
    """Yield the lines with their ends. `str.splitlines` would also split at characters that JSON allows."""
    with input.open() as source:
        for chunk in source.chunks():
            yield StringIO(chunk, newline="").readlines()


def _lines(input: Input) -> Iterator[str]:
    return chain.from_iterable(_line_batches(input))


def _record(line: str) -> dict[str, object]:
    record: dict[str, object] = _DECODER.decode(line.removeprefix("\ufeff"))
    return record


def _text_at(lines: Mapping[int, str], columns: Sequence[Column], row: int, j: int) -> str:
    return str(_record(lines[row]).get(columns[j].name)).strip()


def _edited(line: str, column: Column, units: int, text: str, is_text_column: bool) -> str:
    """Put a value, which its column spells as `text`, into an object. A new key goes at the end."""
    spans = _value_spans(line)
    start, end = spans.get(column.name) or [max(end for _, end in spans.values())] * 2
    had_number = any(map(str.isdigit, line[start:end]))
    if line[start] == '"' if had_number else is_text_column:
        value = json.dumps(text, ensure_ascii=line.isascii())
    elif _PLAIN_NUMBER.fullmatch(text) and says(text, ".", column, units):
        value = text
    else:
        value = plain_number(column, units)
    if column.name not in spans:
        space = " " if '": ' in line else ""
        value = f",{space}{json.dumps(column.name, ensure_ascii=line.isascii())}:{space}{value}"
    return line[:start] + value + line[end:]


def _value_spans(line: str) -> dict[str, tuple[int, int]]:
    """Return where each value of an object starts and ends."""

    def next_token(position: int) -> int:
        gap = _BETWEEN_TOKENS.match(line, position)
        assert gap is not None
        return gap.end()

    spans, position = {}, next_token(line.index("{") + 1)
    while line[position] != "}":
        key, position = _DECODER.raw_decode(line, position)
        start = next_token(position)
        end = _DECODER.raw_decode(line, start)[1]
        spans[key], position = (start, end), next_token(end)
    return spans
