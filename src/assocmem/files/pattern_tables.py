"""Patterns from a table, in the wide, long, list or bit-string layout."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits, SparseBits
from assocmem.core.messages import counted, listed, quoted
from assocmem.core.names import Vocabulary
from assocmem.files.content import Content, Numbering, Piece, Request, unnamed
from assocmem.files.delimited import Offsets
from assocmem.files.detect_header import plain_name
from assocmem.files.detect_layout import Plan, recognise
from assocmem.files.items import ItemSplitter
from assocmem.files.numbers import BLANK, BLANKS, TICK, NumberReader, read_flags
from assocmem.files.source import Source
from assocmem.files.table import Block, Table

logger = logging.getLogger("assocmem.files")

# The rows of one id may lie anywhere among this many. They take about 50 bytes each while they are sorted.
MAX_UNGROUPED_ROWS = 10_000_000

_BIT_FILLERS = str.maketrans("", "", " ,[]")


def table_content(source: Source, request: Request, *, is_streamed: bool) -> Content:
    """Recognise a table's layout, and return its patterns."""
    table = Table(source)
    if any(map(any, table.titles)) and not len(table.sample):
        option = source.options.spell("format")
        raise source.error(f"no row lies below the header; for one set a line, choose basket with {option}")
    plan = recognise(table, request)
    options, names = source.options, Numbering()
    description, advice, vocabulary = _describe(table, plan), "", names.vocabulary
    match plan.layout:
        case "wide":
            pieces, vocabulary = _wide_pieces(table, plan, request), cache(lambda: _column_names(table, plan))
        case "bits":
            bit_names = _bit_names(table, plan, request)
            pieces, vocabulary = _bit_string_pieces(table, plan, len(bit_names), request), lambda: bit_names
        case "list" if len(plan.features) > 1:
            pieces = _spread_list_pieces(table, plan, names)
        case "list":
            splitter = ItemSplitter(source, request.store, request.joins)
            splitter.split(table.sample.texts(plan.features[0]), table.sample.lines.tolist())
            pieces = _list_pieces(table, plan, names, splitter)
            description = _describe(table, plan, splitter.separator)
            advice = f"if each row holds one feature, choose long with {options.spell('layout')}"
        case "long":
            pieces = _long_pieces(table, plan, names, MAX_UNGROUPED_ROWS if is_streamed else None)
            advice = f"in a table of over {MAX_UNGROUPED_ROWS:,} rows, keep the rows of each id together"
    are_cues = request.store is not None or (
        plan.id is not None and plain_name(table.columns[plan.id]) == "cue"
    )
    return Content(
        description,
        pieces if request.store else _then_note_lookalikes(pieces, names, source),
        vocabulary,
        may_repeat_ids=are_cues and plan.layout != "long",
        repeat_advice=advice,
        found_columns=[name for name in options.named_columns if table.find(name) is not None],
    )


def _then_note_lookalikes(pieces: Iterator[Piece], names: Numbering, source: Source) -> Iterator[Piece]:
    yield from pieces
    names.note_lookalikes(source, "features")


def _describe(table: Table, plan: Plan, item_separator: str | None = None) -> str:
    roles = {
        "ids": plan.id,
        "features": None if plan.layout == "wide" else plan.features[0],
        "frequencies": plan.frequency,
        "presence": plan.presence,
    }
    parts = [f"{plan.layout} layout"]
    if table.has_header:
        parts += [f"{role} in {quoted(table.columns[at])}" for role, at in roles.items() if at is not None]
    else:
        parts.append("no header")
    if plan.layout == "list" and len(plan.features) > 1:
        parts[-1] += f" to {quoted(table.columns[plan.features[-1]])}"
    if item_separator:
        parts.append(f"split at {'spaces' if item_separator == ' ' else quoted(item_separator)}")
    unused = listed([table.columns[column] for column in plan.unused])
    return ", ".join(parts) + (f"; not using {unused}" if unused else "")


def _ids(block: Block, plan: Plan) -> list[str] | None:
    if plan.id is None:
        return None
    ids = block.texts(plan.id)
    if not all(ids):
        raise block.error(ids.index(""), plan.id, "the id is blank")
    if block.table.has_header and (name := block.table.columns[plan.id]) in ids:
        row, other = ids.index(name), plan.features[0]
        if block.text(row, other) == block.table.columns[other]:
            raise block.error(row, plan.id, "the header comes again, as if two files were joined")
    return ids


def _piece(block: Block, plan: Plan, bits: PackedBits | SparseBits) -> Piece:
    kept = {name: block.texts(column) for name, column in plan.kept.items()}
    return Piece(bits, _ids(block, plan), block.lines, columns=kept)


def _column_names(table: Table, plan: Plan) -> Vocabulary:
    names = [table.columns[column] for column in plan.features]
    if not table.has_header or names == [str(number) for number in range(len(names))]:
        return unnamed(table.source, len(names))
    if "" in names:
        raise table.source.error(f"column {table.positions[plan.features[names.index('')]] + 1} has no name")
    return Vocabulary(tuple(names))


def _wide_pieces(table: Table, plan: Plan, request: Request) -> Iterator[Piece]:
    # Blanks are absences among ticks, and omissions in a cue. Among a store's zeros they are lost values.
    are_blanks_absent = table.source.options.blanks_absent or request.store is not None
    blank_error, has_zeros = None, False
    for block in table.blocks():
        flags = _checked_flags(block, plan.features)
        if not are_blanks_absent:
            has_zeros = has_zeros or not flags.all()
            if blank_error is None and flags.max(initial=0) == BLANK:
                row, index = np.argwhere(flags == BLANK)[0]
                option = table.source.options.spell("blanks_absent")
                cause = f"expected 0 or 1, got {quoted(block.text(row, plan.features[index]))}"
                blank_error = block.error(row, plan.features[index], f"{cause}; {option} reads blanks as 0")
            if blank_error and has_zeros:
                raise blank_error
        yield _piece(block, plan, PackedBits.from_array(flags == 1))


def _checked_flags(block: Block, columns: list[int]) -> NDArray[np.uint8]:
    flags = read_flags(block, columns)
    if flags.min(initial=BLANK) >= BLANK:  # an x means yes only where nothing else does
        flags[flags == TICK] = 1
    if flags.max(initial=0) > BLANK:
        row, index = np.argwhere(flags > BLANK)[0]
        option = block.table.source.options.spell("ignore")
        is_stray = (flags[:, index] < BLANK).any()
        advice = "" if is_stray else f"; {option} leaves a column out"
        raise block.error(
            row, columns[index], f"expected 0 or 1, got {quoted(block.text(row, columns[index]))}{advice}"
        )
    return flags


def _bit_names(table: Table, plan: Plan, request: Request) -> Vocabulary:
    for title in table.titles:
        if title[0] == "bit_names":  # an old MERlin codebook
            names = [name for name in title[1:] if name]
            if names and len(set(names)) == len(names):
                return Vocabulary(tuple(names))
    if request.store is not None or not len(table.sample):
        return Vocabulary(range(len(request.store or ())))
    first = table.sample.text(0, plan.features[0]).translate(_BIT_FILLERS)
    return unnamed(table.source, len(first), int(table.sample.lines[0]))


def _bit_string_pieces(table: Table, plan: Plan, width: int, request: Request) -> Iterator[Piece]:
    [column] = plan.features
    for block in table.blocks():
        strings = block.texts(column)
        if not "".join(strings).isalnum():
            strings = [string.translate(_BIT_FILLERS) for string in strings]
        digits = np.frombuffer("".join(strings).encode(), np.uint8) - np.uint8(ord("0"))
        if digits.max(initial=0) > 1:
            row, wrong = next(
                (n, found[0]) for n, text in enumerate(strings) if (found := re.search("[^01]", text))
            )
            raise block.error(
                row, column, f"expected only 0 and 1, got {quoted(wrong)} in {quoted(strings[row])}"
            )
        if set(map(len, strings)) - {width}:
            row = next(row for row, string in enumerate(strings) if len(string) != width)
            others = "the patterns before it" if request.store is None else "the store's patterns"
            raise block.error(
                row, column, f"got {counted(len(strings[row]), 'bit')}, but {others} have {width:,}"
            )
        yield _piece(block, plan, PackedBits.from_array(digits.reshape(len(block), width)))


def _list_pieces(table: Table, plan: Plan, names: Numbering, splitter: ItemSplitter) -> Iterator[Piece]:
    for block in table.blocks():
        yield _piece(
            block, plan, names.bits(splitter.split(block.texts(plan.features[0]), block.lines.tolist()))
        )


def _spread_list_pieces(table: Table, plan: Plan, names: Numbering) -> Iterator[Piece]:
    for block in table.blocks():
        rows = zip(*map(block.texts, plan.features), strict=True)
        yield _piece(
            block, plan, names.bits([[name for name in row if name.lower() not in BLANKS] for row in rows])
        )


@dataclass
class _Pairs:
    """Rows of a long table. The first row of each id gives its line and its kept cells."""

    kept: dict[str, list[str]]
    ids: Numbering = field(default_factory=Numbering)
    lines: list[Offsets] = field(default_factory=list)
    rows: list[NDArray[np.int32]] = field(default_factory=list)
    columns: list[NDArray[np.int32]] = field(default_factory=list)
    frequencies: list[NDArray[np.float64]] = field(default_factory=list)
    n_rows: int = 0

    def add(self, block: Block, plan: Plan, names: Numbering, numbers: NumberReader) -> None:
        n_known = len(self.ids)
        rows = self.ids.numbers(_ids(block, plan) or ())
        distinct, firsts = np.unique(rows, return_index=True)
        firsts = firsts[distinct >= n_known]
        self.lines.append(block.lines[firsts])
        for name, column in plan.kept.items():
            self.kept[name] += block.texts(column, firsts)
        # A row without a feature stands for an empty pattern.
        texts = np.array(block.texts(plan.features[0]), object)
        is_present = texts.astype(np.bool)
        if plan.presence is not None:
            is_present &= _checked_flags(block, [plan.presence])[:, 0] == 1
        self.rows.append(rows[is_present])
        self.columns.append(names.numbers(texts[is_present].tolist()))
        if plan.frequency is not None:
            self.frequencies.append(_frequencies(block, plan.frequency, numbers)[is_present])
        self.n_rows += len(block)

    def as_piece(self, source: Source, n_features: int) -> Piece:
        rows, columns = np.concatenate(self.rows), np.concatenate(self.columns)
        bits, firsts = SparseBits.from_pairs(rows, columns, (len(self.ids), n_features))
        if n_repeats := len(rows) - len(firsts):
            logger.info(
                "%s: left out %s whose id and feature came before", source.name, counted(n_repeats, "row")
            )
        self.ids.note_lookalikes(source, "ids", logging.WARNING)
        frequencies = np.concatenate(self.frequencies)[firsts] if self.frequencies else None
        return Piece(bits, list(self.ids), np.concatenate(self.lines), frequencies, self.kept)


def _long_pieces(table: Table, plan: Plan, names: Numbering, most_rows: int | None) -> Iterator[Piece]:
    numbers = NumberReader(table)
    pairs = _Pairs({name: [] for name in plan.kept})
    for block in table.blocks():
        if most_rows is not None and pairs.n_rows >= most_rows:
            ids = _ids(block, plan) or []
            cut = next((row for row, name in enumerate(ids) if name not in pairs.ids), None)
            if cut is not None:
                pairs.add(block[:cut], plan, names, numbers)
                yield pairs.as_piece(table.source, len(names))
                block, pairs = block[cut:], _Pairs({name: [] for name in plan.kept})
        pairs.add(block, plan, names, numbers)
    yield pairs.as_piece(table.source, len(names))


def _frequencies(block: Block, column: int, numbers: NumberReader) -> NDArray[np.float64]:
    values = numbers.floats(block, [column])[:, 0]
    if len(outside := np.flatnonzero((values < 0) | (values > 1))):
        got, option = quoted(block.text(outside[0], column)), block.table.source.options.spell("ignore")
        cause = f"expected a frequency from 0 to 1, got {got}; {option} leaves a column out"
        raise block.error(outside[0], column, cause)
    return values
