"""Formats that list each pattern's features: GMT gene sets, baskets and starfish codebooks."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.messages import quoted
from assocmem.core.names import Vocabulary
from assocmem.files.source import Source
from assocmem.inputs.content import Content, Numbering, Piece, Request
from assocmem.inputs.items import ItemSplitter, split_items
from assocmem.inputs.spelling import MISSING_MARKS
from assocmem.inputs.weights import WEIGHTED_MEMBER, without_weights

# Every round and channel gets a name. Real codebooks have tens of rounds and a few channels.
MAX_ROUNDS = MAX_CHANNELS = 1000

# Comments, and the declarations of SPMF. A line such as "#tea #cake" is a basket.
_REMARK = re.compile(r"[#%]+(?: |$)|@(?:CONVERTED_FROM|ITEM=)")


def gmt_content(source: Source, request: Request) -> Content:
    """Read lines of a name, a description and any number of members, all between tabs."""
    names = Numbering()

    def pieces() -> Iterator[Piece]:
        separator = None
        for numbers, lines in _filled_lines(source):
            if any(line.startswith('"') for line in lines):  # as R's write.table saves it
                lines = ["\t".join(next(csv.reader([line], delimiter="\t"))) for line in lines]
            records = [line.split("\t", 2) for line in lines]
            for number, record in zip(numbers, records, strict=True):
                if len(record) < 2 or not record[0].strip():
                    raise source.error(
                        "expected a name, a description and members, with tabs between", number
                    )
            members = [split_items("".join(record[2:]), "\t") for record in records]
            members = [without_weights(each, WEIGHTED_MEMBER) for each in _without_padding(members)]
            if separator is None:
                separator = _inner_separator(members)
                _check_descriptions(source, records, members)
            if separator:
                members = [split_items(separator.join(each), separator) for each in members]
            yield Piece(names.bits(members), [record[0].strip() for record in records], np.array(numbers))

    return Content("GMT", pieces(), names.vocabulary, may_repeat_ids=request.store is not None)


def _inner_separator(members: list[list[str]]) -> str:
    """Return the mark that parts the members where every set has them all in one cell, or else ""."""
    if any(len(each) > 1 for each in members):
        return ""
    for mark in ";,| ":
        if 2 * sum(len(split_items(name, mark)) > 1 for each in members for name in each) > len(members):
            return mark
    return ""


def _check_descriptions(source: Source, records: list[list[str]], members: list[list[str]]) -> None:
    """Refuse lines that lack the description, whose first member would be lost. It is in other sets too."""
    if source.options.format:
        return
    descriptions = {record[1].strip() for record in records} - {record[0].strip() for record in records}
    descriptions -= {"", *MISSING_MARKS}
    shared = descriptions.intersection(chain.from_iterable(members))
    if len(shared) > 1 and 2 * len(shared) > len(descriptions):
        spell = source.options.spell
        raise source.error(
            f"is {quoted(min(shared))} a description or a member? Choose gmt with {spell('format')} if "
            f"the second cell describes the set; if not, csv, with list for {spell('layout')} and 0 for "
            f"{spell('header_line')}"
        )


def _without_padding(sets: list[list[str]]) -> list[list[str]]:
    """Return the sets less the NA with which R fills each line up to the longest."""
    is_padded = len(set(map(len, sets))) == 1 and any(names[-2:] == ["NA", "NA"] for names in sets)
    return [[name for name in names if name != "NA"] for names in sets] if is_padded else sets


def basket_content(source: Source, request: Request) -> Content:
    """Read one set a line, without header or ids."""
    names, splitter = Numbering(), ItemSplitter(source, request)
    # The FIMI files mix tabs and spaces freely, unless tabs are said to be what separates.
    tab = " " if source.options.item_separator is None else "\t"

    def pieces() -> Iterator[Piece]:
        for chunk, (numbers, lines) in enumerate(_filled_lines(source)):
            if any('"' in line for line in lines):
                lines = list(map(_unquoted_cells, lines))
            texts = [line.strip().replace("\t", tab) for line in lines]
            if chunk > 0 and "NA" not in "".join(texts):  # neither a header nor padding to look for
                yield Piece(splitter.bits(texts, numbers, names))
                continue
            sets = splitter.split(texts, numbers)
            if chunk == 0:
                _check_no_header(source, sets, numbers[0])
            yield Piece(names.bits(_without_padding(sets)))

    return Content("baskets", pieces(), names.vocabulary)


def _check_no_header(source: Source, sets: list[list[str]], line: int) -> None:
    """Refuse a first line such as Item1,Item2,Item3 of which nothing comes again."""
    first = sets[0]
    if source.options.header_line is not None or len(sets) < 2 or len(first) < 2:
        return
    stem = first[0].removesuffix("1")
    is_counting = stem and first == [f"{stem}{number}" for number in range(1, len(first) + 1)]
    if is_counting and not any(name.startswith(stem) for names in sets[1:] for name in names):
        raise source.error(
            f"is this a header or a basket? Give {source.options.spell('header_line')} {line} if it names "
            "the columns, or 0 if no line does",
            line,
        )


def _unquoted_cells(line: str) -> str:
    """Return a line of CSV with quotes as a JSON list, in which a name may hold a comma."""
    if '"' not in line or line.lstrip().startswith(("[", "c(", "{", "(")):
        return line
    separator = next((mark for mark in ",;\t " if f'"{mark}' in line or f'{mark}"' in line), ",")
    return json.dumps(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))


def _filled_lines(source: Source) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the lines below any header that are neither blank nor remarks, with their numbers."""
    header = source.options.header_line or 0
    for first_line, lines in source.line_chunks():
        text = "\n".join(lines)
        if (position := text.find("\0")) >= 0:
            raise source.error("expected text, got a NUL byte", first_line + text.count("\n", 0, position))
        numbers = [
            number for number, line in enumerate(lines, first_line) if number > header and line.strip(",;\t ")
        ]
        if any(sign in text for sign in "#%@"):
            numbers = [number for number in numbers if not _REMARK.match(lines[number - first_line])]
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
            f"for other records, choose json with {source.options.spell('format')}"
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
