"""JSON Lines, copied byte for byte but for the changed values."""

import io
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path

from assocmem.tables.grid import Column, fewest_places
from assocmem.tables.io.file import BlockFile, MismatchError, Progress
from assocmem.tables.io.input import Input
from assocmem.tables.io.spelling import says
from assocmem.tables.io.text import exact_encoding
from assocmem.tables.results import Changes

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BETWEEN_TOKENS = re.compile(r"[\s,:]*")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=str)

# A line's new values by key: the column, the new units, and those spelled as the column is.
_NewValues = dict[str, tuple[Column, int, str]]


class JsonLinesFile(BlockFile):
    """A file of one JSON object a line."""

    endings = (".jsonl", ".ndjson")

    def copy(self, changes: Changes, path: Path, progress: Progress) -> None:
        new_values, encoding = self._new_values(changes), exact_encoding(self.input)
        is_text: dict[str, bool] = {}
        with path.open("w", encoding=encoding.name, newline="") as text:
            text.write(encoding.start)
            for number, line in enumerate(_lines(self.input), 1):
                if number in new_values:
                    for key in new_values[number].keys() - is_text.keys():
                        is_text[key] = self._keeps_numbers_as_text(new_values[number][key][0])
                    line = _edited(line, new_values[number], is_text)
                text.write(line)
        progress(len(self.lines))
        for number, (old, new) in enumerate(zip_longest(_lines(self.input), _lines(self.input.at(path))), 1):
            if not (self._is_edited(old, new, new_values[number]) if number in new_values else old == new):
                raise MismatchError(f"line {number} is not as intended")

    def _new_values(self, changes: Changes) -> dict[int, _NewValues]:
        texts = (text for _, cells in self.changed_blocks(changes) for text in cells.values())
        by_line: dict[int, _NewValues] = {}
        for (row, j, units), text in zip(changes.cells.tolist(), texts, strict=True):
            column = changes.columns[j]
            by_line.setdefault(int(self.lines[row]), {})[column.name] = column, units, text
        return by_line

    def _keeps_numbers_as_text(self, column: Column) -> bool:
        """Say whether the column's first number is in quotes, as one that fills a blank then is."""
        wanted = self.lines[column.is_known.argmax()]
        line = next(line for number, line in enumerate(_lines(self.input), 1) if number == wanted)
        return isinstance(_record(line).get(column.name), str)

    def _is_edited(self, old: str, new: str, values: _NewValues) -> bool:
        before, after = _record(old), _record(new)
        for key, (column, units, _) in values.items():
            value = after.pop(key, None)
            before.pop(key, None)
            if not says(str(value), self.mark if isinstance(value, str) else ".", column, units):
                return False
        return list(before.items()) == list(after.items())


def _lines(input: Input) -> Iterator[str]:
    """Yield the lines with their ends. `str.splitlines` would also split at characters that JSON allows."""
    with input.open() as source:
        for chunk in source.chunks():
            yield from _LINE.findall(chunk) if "\r" in chunk else io.StringIO(chunk, newline="\n")


def _record(line: str) -> dict[str, object]:
    record: dict[str, object] = _DECODER.decode(line.removeprefix("\ufeff"))
    return record


def _edited(line: str, values: _NewValues, is_text: dict[str, bool]) -> str:
    """Put new values into an object. A key that it lacks is added at its end."""
    for key, (column, units, text) in values.items():
        spans = _value_spans(line)
        start, end = spans.get(key) or [max(end for _, end in spans.values())] * 2
        is_quoted = line[start] == '"' if any(map(str.isdigit, line[start:end])) else is_text[key]
        if is_quoted:
            value = json.dumps(text, ensure_ascii=line.isascii())
        elif _PLAIN_NUMBER.fullmatch(text) and says(text, ".", column, units):
            value = text
        else:
            value = "{:f}".format(Decimal("{}e-{}".format(*fewest_places(units, column.places, 0))))
        if key not in spans:
            space = " " if '": ' in line else ""
            value = f",{space}{json.dumps(key, ensure_ascii=line.isascii())}:{space}{value}"
        line = line[:start] + value + line[end:]
    return line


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
