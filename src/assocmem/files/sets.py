"""Formats that list each pattern's features: GMT gene sets, baskets and starfish codebooks."""

import csv
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.messages import quoted
from assocmem.core.names import Vocabulary
from assocmem.files.source import Source
from assocmem.inputs.content import Content, Numbering, Piece, Request
from assocmem.inputs.items import ItemSplitter, split_items

# Every round and channel gets a name. Real codebooks have tens of rounds and a few channels.
MAX_ROUNDS = MAX_CHANNELS = 1000

# Enrichr writes each member of a gene set as NAME,1.0, and uncertain baskets each item as NAME:0.75.
_WEIGHTED_MEMBER = re.compile(r"(.+),(-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)")
_WEIGHTED_ITEM = re.compile(r"(.+):([01]?\.[0-9]+|[01])")


def gmt_content(source: Source, request: Request) -> Content:
    """Read lines of a name, a description and any number of members, all between tabs."""
    names = Numbering()

    def pieces() -> Iterator[Piece]:
        for numbers, lines in _filled_lines(source):
            records = [line.split("\t", 2) for line in lines]
            for number, record in zip(numbers, records, strict=True):
                if len(record) < 2 or not record[0].strip():
                    raise source.error(
                        "expected a name, a description and members, with tabs between", number
                    )
            members = [split_items("".join(record[2:]), "\t") for record in records]
            yield Piece(
                names.bits([_without_weights(each, _WEIGHTED_MEMBER) for each in members]),
                [record[0].strip() for record in records],
                np.array(numbers),
            )

    return Content("GMT", pieces(), names.vocabulary, may_repeat_ids=request.store is not None)


def basket_content(source: Source, request: Request) -> Content:
    """Read one set a line, without header or ids."""
    names, splitter = Numbering(), ItemSplitter(source, request)
    # The FIMI files mix tabs and spaces freely, unless tabs are said to be what separates.
    tab = " " if source.options.item_separator is None else "\t"

    def pieces() -> Iterator[Piece]:
        has_weights = None
        for numbers, lines in _filled_lines(source):
            if any('"' in line for line in lines):
                lines = list(map(_unquoted_cells, lines))
            sets = splitter.split([line.strip().replace("\t", tab) for line in lines], numbers)
            if has_weights is None:
                items = [item for basket in sets for item in basket if item]
                has_weights = all(map(_WEIGHTED_ITEM.fullmatch, items)) and any("." in item for item in items)
            yield Piece(
                names.bits([_without_weights(each, _WEIGHTED_ITEM) for each in sets] if has_weights else sets)
            )

    return Content("baskets", pieces(), names.vocabulary)


def _unquoted_cells(line: str) -> str:
    """Return a line of CSV with quotes as a JSON list, in which a name may hold a comma."""
    if '"' not in line or line.lstrip().startswith(("[", "c(", "{", "(")):
        return line
    separator = next((mark for mark in ",;\t " if f'"{mark}' in line or f'{mark}"' in line), ",")
    return json.dumps(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))


def _without_weights(names: list[str], weighted: re.Pattern[str]) -> list[str]:
    """Return the plain names if each has a weight. One of weight 0 is no member."""
    if not names or not weighted.fullmatch(names[0]):
        return names
    matches = [found for name in names if (found := weighted.fullmatch(name))]
    if len(matches) < sum(map(bool, names)):
        return names
    return [found[1] for found in matches if float(found[2]) != 0]


def _filled_lines(source: Source) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the lines below any header that are not blank, with their numbers."""
    header = source.options.header_line or 0
    for first_line, lines in source.line_chunks():
        if binary := [number for number, line in enumerate(lines, first_line) if "\0" in line]:
            raise source.error("expected text, got a NUL byte", binary[0])
        numbers = [
            number for number, line in enumerate(lines, first_line) if number > header and line.strip(",;\t ")
        ]
        if numbers:
            yield numbers, [lines[number - first_line] for number in numbers]


def starfish_content(source: Source, request: Request) -> Content:
    """Read a starfish codebook. Its features are r0c0, r0c1, ..., one for each round and channel."""
    text = "".join(source.chunks()).removeprefix("\ufeff")
    with source.parsing("JSON"):
        codebook = json.loads(text)
    mappings = codebook.get("mappings") if isinstance(codebook, dict) else None
    if not isinstance(mappings, list) or not mappings:
        raise source.error(
            'expected a starfish codebook, which has a list of "mappings"; '
            "save other records one a line, as .jsonl"
        )
    spots = [(row, *spot) for row, mapping in enumerate(mappings) for spot in _spots(source, mapping, row)]
    rows, rounds, channels, values = np.array(spots, np.int64).reshape(-1, 4).T
    n_rounds, n_channels = rounds.max(initial=0) + 1, channels.max(initial=0) + 1
    vocabulary = Vocabulary(tuple(f"r{r}c{c}" for r in range(n_rounds) for c in range(n_channels)))
    columns = rounds * n_channels + channels
    bits, _ = SparseBits.from_pairs(rows[values == 1], columns[values == 1], (len(mappings), len(vocabulary)))
    piece = Piece(bits, [mapping["target"] for mapping in mappings])
    return Content("starfish codebook", iter([piece]), lambda: vocabulary)


def _spots(source: Source, mapping: Any, index: int) -> Iterator[tuple[int, int, int]]:
    match mapping:
        case {"target": str(target), "codeword": list(codeword)} if target.isprintable():
            for spot in codeword:
                given = (
                    {key: value for key, value in spot.items() if value is not None}
                    if isinstance(spot, dict)
                    else {}
                )
                match {"r": 0, "v": 1} | given:
                    case {"r": r, "c": c, "v": 0 | 1 as v} if r in range(MAX_ROUNDS) and c in range(
                        MAX_CHANNELS
                    ):
                        yield int(r), int(c), int(v)
                    case _:
                        raise source.error(
                            f"target {quoted(target)}: expected r and c below {MAX_ROUNDS:,} and v 0 or 1, "
                            f"got {json.dumps(spot):.60}"
                        )
        case _:
            raise source.error(f'mapping {index + 1} needs a "target" and a "codeword" list')
