"""Formats that list each pattern's features: GMT gene sets, baskets and starfish codebooks."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.messages import quoted
from assocmem.core.names import Vocabulary
from assocmem.files.content import Content, Numbering, Piece, Request
from assocmem.files.items import ItemSplitter, split_items
from assocmem.files.source import Source

# Every round and channel gets a name. Real codebooks have tens of rounds and a few channels.
MAX_ROUNDS = MAX_CHANNELS = 1000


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
            yield Piece(names.bits(members), [record[0].strip() for record in records], np.array(numbers))

    return Content("GMT", pieces(), names.vocabulary, may_repeat_ids=request.store is not None)


def basket_content(source: Source, request: Request) -> Content:
    """Read one set a line, without header or ids."""
    names, splitter = Numbering(), ItemSplitter(source, request.store, request.joins)
    # The FIMI files mix tabs and spaces freely, unless tabs are said to be what separates.
    tab = " " if source.options.item_separator is None else "\t"
    pieces = (
        Piece(names.bits(splitter.split([line.strip().replace("\t", tab) for line in lines], numbers)))
        for numbers, lines in _filled_lines(source)
    )
    return Content("baskets", pieces, names.vocabulary)


def _filled_lines(source: Source) -> Iterator[tuple[list[int], list[str]]]:
    for first_line, lines in source.line_chunks():
        if binary := [number for number, line in enumerate(lines, first_line) if "\0" in line]:
            raise source.error("expected text, got a NUL byte", binary[0])
        numbers = [number for number, line in enumerate(lines, first_line) if line.strip()]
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
                match {"r": 0, "v": 1} | spot if isinstance(spot, dict) else None:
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
