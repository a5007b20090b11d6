"""Patterns from a table whose columns have their roles, in each layout but the long one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from assocmem.core import coded_words
from assocmem.core.bits import Bits, PackedBits, SparseBits
from assocmem.core.messages import listed, quoted
from assocmem.core.names import Vocabulary
from assocmem.core.patterns import probability_cells, probability_schema
from assocmem.inputs.cells import SAMPLE_ROWS, Cells, CellTable, Flags
from assocmem.inputs.column_names import are_bare, plain_name
from assocmem.inputs.content import Content, Numbering, Piece, Request, unnamed
from assocmem.inputs.flags import FlagReader
from assocmem.inputs.ids import IdReader
from assocmem.inputs.items import ItemSplitter
from assocmem.inputs.long import MAX_UNGROUPED_ROWS, long_pieces
from assocmem.inputs.repeats import first_places, numbered, repeat_advice
from assocmem.inputs.roles import Roles, find_roles
from assocmem.inputs.spelling import BLANK, UNKNOWN, are_percentages, is_blank, parse_probability

logger = logging.getLogger("assocmem.files")

# Cues with blanks wait for a 0, which would make their blanks unknown, for at most this many rows.
MAX_WAITING_ROWS = 1 << 18
# A matrix of signs has a + among this many rows.
_N_SIGN_ROWS = 50


def table_content(table: CellTable, request: Request, *, is_streamed: bool = False) -> Content:
    """Recognise a table's layout, and return its patterns."""
    roles = find_roles(table, request)
    reader = _LayoutReader(table, roles, request)
    names, spell = reader.names, table.origin.options.spell
    advice, separator, vocabulary = "", None, names.vocabulary
    match roles.layout:
        case "wide" | "probabilities":
            columns = _WideColumns(table, roles.features)
            pieces = reader.wide(columns) if roles.layout == "wide" else reader.probabilities(columns)
            vocabulary = cache(columns.vocabulary)
            if roles.unused:
                advice = f"if another column holds the ids, name it with {spell('id_column')}"
        case "bits" | "hex" | "hash":
            bit_names = reader.bit_names()
            pieces, vocabulary = reader.words(len(bit_names)), lambda: bit_names
        case "letters":
            pieces = reader.letters()
        case "list" if len(roles.features) > 1:
            pieces = reader.spread_lists()
        case "list":
            splitter = ItemSplitter(table.origin, request)
            pieces, separator = reader.lists(splitter), reader.first_separator(splitter)
            if separator in (None, " "):
                advice = f"if each row holds one feature, choose long with {spell('layout')}"
        case "long":
            pieces = long_pieces(table, roles, request, names, is_streamed=is_streamed)
            advice = f"in a table of over {MAX_UNGROUPED_ROWS:,} rows, keep the rows of each id together"
    are_cues = request.store is not None or _is_of_cues(table, roles)
    return Content(
        _describe(table, roles, separator),
        pieces if request.store else _then_note_lookalikes(pieces, names, table),
        vocabulary,
        may_repeat_ids=are_cues and roles.layout != "long",
        repeat_advice=advice,
        used=roles.used,
        unused=[table.columns[column] for column in roles.unused],
        schema=probability_schema() if roles.layout == "probabilities" else None,
    )


def _is_of_cues(table: CellTable, roles: Roles) -> bool:
    return roles.id is not None and plain_name(table.columns[roles.id]) == "cue"


def _is_in_per_cent(sample: Cells, columns: list[int], parse: Callable[[str], float | None]) -> bool:
    values = sample.floats(columns, parse)
    if not are_percentages(values):
        return False
    # A cell such as 85% is a fraction already, and must not be divided again.
    fractions = np.argwhere((values > 0) & (values < 1)).tolist()
    return not any("%" in sample.shown(row, columns[index]) for row, index in fractions[:SAMPLE_ROWS])


def _then_note_lookalikes(pieces: Iterator[Piece], names: Numbering, table: CellTable) -> Iterator[Piece]:
    yield from pieces
    names.note_lookalikes(table.origin, "features")


def _describe(table: CellTable, roles: Roles, item_separator: str | None) -> str:
    places = {
        "ids": roles.id,
        "features": None if roles.layout in ("wide", "probabilities") else roles.features[0],
        "names": roles.name,
        "frequencies": roles.frequency,
        "presence": roles.presence,
        "absence": roles.qualifier if roles.absence is None else roles.absence,
        "only the signs, by the P": roles.aspect,
    }
    parts = [f"{roles.layout} layout"]
    if table.has_header:
        parts += [f"{role} in {quoted(table.columns[at])}" for role, at in places.items() if at is not None]
        if roles.layout == "list" and len(roles.features) > 1:
            parts[-1] += f" to {quoted(table.columns[roles.features[-1]])}"
    else:
        parts.append("no header")
    if roles.fills_down:
        parts.append("ids filled down")
    if roles.missing:
        parts.append(f"{listed(list(roles.missing))} for no feature")
    if item_separator:
        parts.append(f"split at {'spaces' if item_separator == ' ' else quoted(item_separator)}")
    unused = listed([table.columns[column] for column in roles.unused])
    return ", ".join(parts) + (f"; not using {unused}" if unused else "")


class _WideColumns:
    """The columns that are one feature each. Several may share a name."""

    def __init__(self, table: CellTable, columns: list[int]) -> None:
        self._table, self._choice = table, table.origin.options.repeats
        self.columns, self._names = columns, [table.columns[column] for column in columns]
        self._twins: list[tuple[int, int]] = []
        if self._choice != "number" and len(set(self._names)) < len(self._names):
            pairs = enumerate(first_places(self._names).tolist())
            self._twins = [(place, first) for place, first in pairs if place != first]

    def vocabulary(self) -> Vocabulary:
        origin, names = self._table.origin, self._names
        if not self._table.has_header:
            return unnamed(origin, len(names))
        if are_bare(names):
            return Vocabulary(range(len(names)), is_headed=names[0] == "0")
        if "" in names:
            raise origin.error(f"column {self.columns[names.index('')] + 1} has no name")
        features = [int(name) if name in self._table.numbered else name for name in names]
        return Vocabulary(numbered(features) if self._choice == "number" else list(dict.fromkeys(features)))

    def once_each(self, values: NDArray[Any], block: Cells) -> NDArray[Any]:
        """Return flags or probabilities with one column for each name."""
        for place, first in self._twins:
            ours, theirs = values[:, first], values[:, place]
            if self._choice == "merge":
                is_larger = (theirs <= 1) & ~((ours <= 1) & (ours >= theirs))
                ours[is_larger] = theirs[is_larger]
            elif self._choice is None and not np.array_equal(ours, theirs, equal_nan=True):
                options = self._table.origin.options
                raise block.origin.error(
                    f"two columns are named {quoted(self._names[place])}, and they differ; "
                    f"{repeat_advice(options)}, or leave both out with {options.spell('ignore')}"
                )
        return np.delete(values, [place for place, _ in self._twins], axis=1) if self._twins else values


class _LayoutReader:
    """Each public method but the first two yields the pieces of one layout."""

    def __init__(self, table: CellTable, roles: Roles, request: Request) -> None:
        self._table, self._roles, self._request = table, roles, request
        self._options, self._column = table.origin.options, roles.features[0]
        self._ids = IdReader(table, roles)
        self.names = Numbering(roles.missing)

    def first_separator(self, splitter: ItemSplitter) -> str | None:
        sample = self._table.sample
        if splitter.separator is None and sample.declared_kind(self._column) is None:
            texts, lines = sample.texts(self._column), sample.lines.tolist()
            splitter.split(texts, lines)
            splitter.check_no_signs(dict(zip(texts[:SAMPLE_ROWS], lines, strict=False)))
        return splitter.separator

    def bit_names(self) -> Vocabulary:
        """Return the features of coded words. The first word gives their number, unless a store does."""
        for title in self._table.titles:
            if title[0] == "bit_names":  # an old MERlin codebook
                names = [name for name in title[1:] if name]
                if names and len(set(names)) == len(names):
                    return Vocabulary(names)
        first = self._table.sample[:1]
        if self._roles.layout == "hash":
            return Vocabulary(range(coded_words.HASH_BITS))
        if len(first) and (vectors := first.bit_vectors(self._column)) is not None:
            return Vocabulary(range(vectors.n_features))
        if self._request.store or not len(first):
            return Vocabulary(range(len(self._request.store or ())))
        words = self._table.sample.texts(self._column)
        is_hex = self._roles.layout == "hex"
        width = coded_words.n_hex_bits_in(words) if is_hex else coded_words.n_bits_in(words[0])
        return unnamed(first.origin, width, int(first.lines[0]))

    def wide(self, columns: _WideColumns) -> Iterator[Piece]:
        reader = FlagReader(self._options)
        blocks = (
            (block, columns.once_each(reader.read(block, columns.columns), block))
            for block in self._table.blocks
        )
        if self._options.blanks_absent:
            return (self._piece(block, PackedBits.from_array(flags == 1)) for block, flags in blocks)
        if self._request.store is None:
            return self._wide_patterns(blocks, reader)
        return self._wide_cues(blocks, reader)

    def _wide_patterns(self, blocks: Iterator[tuple[Cells, Flags]], reader: FlagReader) -> Iterator[Piece]:
        """Among ticks a blank is an absence. Among zeros it is a lost value."""
        for block, flags in blocks:
            if _is_of_cues(self._table, self._roles) and (flags == UNKNOWN).any():
                raise reader.gap_error(
                    f"read_cues takes it as unknown; or give {self._options.spell('blanks_absent')}"
                )
            if reader.first_gap and reader.has_zeros:
                probabilities = (
                    f"the layout probabilities, chosen with {self._options.spell('layout')}, as not known"
                )
                raise reader.gap_error(
                    f"{self._options.spell('blanks_absent')} reads blanks as 0, and {probabilities}"
                )
            yield self._piece(block, PackedBits.from_array(flags == 1))

    def _wide_cues(self, blocks: Iterator[tuple[Cells, Flags]], reader: FlagReader) -> Iterator[Piece]:
        """NA is unknown. So is a blank, unless the table has no zeros, which only its end can show."""
        waiting: list[tuple[Piece, Bits]] = []
        n_gap_rows = 0
        for block, flags in blocks:
            piece, most = self._piece(block, PackedBits.from_array(flags == 1)), flags.max(initial=0)
            if reader.has_zeros or self._request.are_tests:
                if n_gap_rows > MAX_WAITING_ROWS:
                    option = self._options.spell("blanks_absent")
                    raise reader.gap_error(
                        f"zeros come only far below; write NA for unknown, or give {option}"
                    )
                yield from (replace(earlier, unknown=gaps) for earlier, gaps in waiting)
                waiting.clear()
                yield (
                    replace(piece, unknown=PackedBits.from_array(flags >= BLANK)) if most >= BLANK else piece
                )
                continue
            if most == UNKNOWN:
                piece = replace(piece, unknown=PackedBits.from_array(flags == UNKNOWN))
            waiting.append((piece, PackedBits.from_array(flags >= BLANK)))
            n_gap_rows += len(block) if reader.first_gap else 0
            if not reader.first_gap or n_gap_rows > MAX_WAITING_ROWS:
                yield from (earlier for earlier, _ in waiting)
                waiting.clear()
        yield from (earlier for earlier, _ in waiting)

    def probabilities(self, columns: _WideColumns) -> Iterator[Piece]:
        sample = self._table.sample[:SAMPLE_ROWS]
        worded = (column for column in columns.columns if not sample.holds_numbers(column))
        has_signs = any("+" in sample[:_N_SIGN_ROWS].texts(column) for column in worded)
        parse = partial(parse_probability, has_signs=has_signs)
        scale = 1
        if not has_signs and _is_in_per_cent(sample, columns.columns, parse):
            logger.warning("%s: the numbers go up to 100, so they are taken as per cent", sample.origin.name)
            scale = 100
        for block in self._table.blocks:
            values = block.floats(columns.columns, parse) / scale
            if len(outside := np.argwhere((values < 0) | (values > 1))):
                row, column = outside[0][0], columns.columns[outside[0][1]]
                cause = f"expected a probability from 0 to 1, or with its %, got {block.shown(row, column)}"
                raise block.error(row, column, cause)
            values = columns.once_each(
                np.nan_to_num(values) if self._options.blanks_absent else values, block
            )
            bits, frequencies = probability_cells(values)
            yield replace(self._piece(block, bits), frequencies=frequencies)

    def words(self, width: int) -> Iterator[Piece]:
        for block in self._table.blocks:
            try:
                bits = self._word_bits(block, width)
            except coded_words.WordError as error:
                advice = ""
                if "only 0 and 1" in error.cause:
                    advice = f"; for other codes, choose hex or letters with {self._options.spell('layout')}"
                raise block.error(error.row, self._column, error.cause + advice) from None
            yield self._piece(block, bits)

    def _word_bits(self, block: Cells, width: int) -> PackedBits:
        others = "the patterns before it" if self._request.store is None else "the store's patterns"
        if (vectors := block.bit_vectors(self._column)) is not None:
            if vectors.n_features != width:
                raise coded_words.WordError(
                    0, f"got {vectors.n_features:,} bits, but {others} have {width:,}"
                )
            return vectors
        spans = block.spans(self._column) if self._roles.layout == "bits" and width else None
        if spans is not None and len(block) and (spans.ends - spans.starts == width).all():
            # Bare digits, as they nearly always are, need not become Python strings.
            digits = sliding_window_view(np.frombuffer(spans.data, np.uint8), width)[spans.starts] - np.uint8(
                ord("0")
            )
            if digits.max() <= 1:
                return PackedBits.from_array(digits)
        if self._roles.layout == "hash":
            return coded_words.bits_from_decimal_hashes(block.texts(self._column))
        read = coded_words.bits_from_strings if self._roles.layout == "bits" else coded_words.bits_from_hex
        return read(block.texts(self._column), width, others)

    def letters(self) -> Iterator[Piece]:
        for block in self._table.blocks:
            sets = list(map(coded_words.letter_features, block.texts(self._column)))
            yield self._piece(block, self.names.bits(sets))

    def lists(self, splitter: ItemSplitter) -> Iterator[Piece]:
        for block in self._table.blocks:
            if (members := block.members(self._column)) is not None:
                bits = self.names.rows(members[0], self.names.recoded(members[1]))
            elif block.holds_numbers(self._column):
                bits = self.names.bits([[name] for name in block.names(self._column)])
            else:
                bits = self._split(block, splitter)
            yield self._piece(block, bits)

    def _split(self, block: Cells, splitter: ItemSplitter) -> SparseBits:
        spans = block.spans(self._column)
        if spans and spans.are_bare():
            bits = splitter.plain_bits(spans.joined(), len(spans), self.names)
            if bits is not None:
                return bits
        return splitter.bits(block.texts(self._column), block.lines.tolist(), self.names)

    def spread_lists(self) -> Iterator[Piece]:
        for block in self._table.blocks:
            rows: Iterator[Sequence[str]] = zip(*map(block.texts, self._roles.features), strict=True)
            sets = [[name for name in row if not is_blank(name)] for row in rows]
            yield self._piece(block, self.names.bits(sets))

    def _piece(self, block: Cells, bits: Bits) -> Piece:
        kept = {name: block.texts(column) for name, column in self._roles.kept.items()}
        return Piece(bits, self._ids.listed(block), block.lines, columns=kept)
