"""Patterns from a long table, which has a row for each feature of each pattern."""

import logging
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SparseBits, entries_of, starts_of
from assocmem.core.messages import counted, quoted
from assocmem.inputs.cells import Cells, CellTable, Coded, Flags, Floats, Integers
from assocmem.inputs.content import NO_NAME, Numbering, Piece, Request
from assocmem.inputs.flags import FlagReader
from assocmem.inputs.ids import IdReader
from assocmem.inputs.items import ItemSplitter
from assocmem.inputs.roles import Roles
from assocmem.inputs.roles.long import presence_question
from assocmem.inputs.spelling import BLANK, PRESENCE_WORDS, UNKNOWN, parse_frequency

logger = logging.getLogger("assocmem.files")

# The rows of one id may lie anywhere among this many. They take about 50 bytes each while they are sorted.
MAX_UNGROUPED_ROWS = 10_000_000

# The Gene Ontology writes NOT|enables.
_NEGATION = re.compile(r"not(?:\||$)")


def long_pieces(
    table: CellTable, roles: Roles, request: Request, names: Numbering, *, is_streamed: bool
) -> Iterator[Piece]:
    """Yield one piece or, when streaming, one for about every MAX_UNGROUPED_ROWS rows."""
    assert roles.id is not None
    id_reader, reader = IdReader(table, roles), _PairReader(table, roles, request, names)
    for block in table.blocks:
        ids = id_reader.coded(block, roles.id)
        if roles.watched is not None and len(zeros := np.flatnonzero(block.flags([roles.watched]) == 0)):
            raise table.origin.error(presence_question(table, roles.watched), int(block.lines[zeros[0]]))
        if is_streamed and reader.n_rows >= MAX_UNGROUPED_ROWS:
            is_new = np.array([name not in reader.ids for name in ids.values], np.bool)[ids.codes]
            if is_new.any():
                cut = int(is_new.argmax())
                reader.add(block[:cut], ids.take(slice(cut)))
                yield reader.take_piece()
                block, ids = block[cut:], ids.take(slice(cut, None))
        reader.add(block, ids)
    yield reader.take_piece()


class _PairReader:
    """Collects pairs of an id and a feature. The first row of each id gives its line and its kept cells."""

    def __init__(self, table: CellTable, roles: Roles, request: Request, names: Numbering) -> None:
        self._origin, self._roles, self._names = table.origin, roles, names
        self._are_cues = request.store is not None
        self._splitter = ItemSplitter(table.origin, request) if roles.splits else None
        self._flags = FlagReader(table.origin.options, is_long=True)
        self._has_statuses = False
        self._begin()

    def _begin(self) -> None:
        self.ids, self.n_rows = Numbering(), 0
        self._kept: dict[str, list[str]] = {name: [] for name in self._roles.kept}
        self._display_names: list[str] = []
        self._lines: list[NDArray[np.int64]] = []
        self._rows: list[Integers] = []
        self._columns: list[Integers] = []
        self._states: list[Flags] = []
        self._frequencies: list[Floats] = []

    def add(self, block: Cells, ids: Coded) -> None:
        roles, self.n_rows = self._roles, self.n_rows + len(block)
        frequencies = None if roles.frequency is None else _frequencies(block, roles.frequency)
        states = self._states_of(block, frequencies)
        # Which row of the block each pair comes from.
        sources = np.arange(len(block))
        if roles.aspect is not None:
            sources = sources[block.coded(roles.aspect).equals("P")]
            ids = ids.take(sources)
        rows = self._number_ids(block, ids, sources)
        if not self._are_cues and not (is_present := states.take(sources) == 1).all():
            sources, rows = sources[is_present], rows[is_present]
        if self._splitter is None:
            columns = self._number_features(block, sources)
        else:
            cells = block.coded(roles.features[0]).take(sources)
            lengths, features = _split(cells, block.lines[sources], self._splitter)
            sources, rows = np.repeat(sources, lengths), np.repeat(rows, lengths)
            columns = self._names.recoded(features)
        # A row without a feature stands for an empty pattern.
        if columns.min(initial=0) == NO_NAME:
            sources, rows, columns = (each[columns != NO_NAME] for each in (sources, rows, columns))
        self._rows.append(rows)
        self._columns.append(columns)
        if self._are_cues:
            self._states.append(states[sources])
        elif frequencies is not None:
            self._frequencies.append(frequencies[sources])

    def take_piece(self) -> Piece:
        """Return the patterns so far, and begin anew."""
        rows, columns = np.concatenate(self._rows), np.concatenate(self._columns)
        shape, absent, frequencies = (len(self.ids), len(self._names)), None, None
        if self._are_cues:
            states = np.concatenate(self._states)
            if self._has_statuses:
                absent = SparseBits.from_ones(rows[states == 0], columns[states == 0], shape)
            rows, columns = rows[states == 1], columns[states == 1]
        if self._frequencies:
            bits, firsts = SparseBits.from_pairs(rows, columns, shape)
            frequencies = np.concatenate(self._frequencies)[firsts]
        else:
            bits = SparseBits.from_ones(rows, columns, shape)
        if absent is not None:
            self._check_no_contradiction(bits, absent)
        if n_repeats := len(rows) - len(bits.indices):
            repeats = counted(n_repeats, "row")
            logger.info("%s: left out %s whose id and feature came before", self._origin.name, repeats)
        self.ids.note_lookalikes(self._origin, "ids", logging.WARNING)
        names = None if self._roles.name is None else self._display_names
        piece = Piece(
            bits,
            list(self.ids),
            np.concatenate(self._lines),
            frequencies,
            self._kept,
            absent=absent,
            names=names,
        )
        self._begin()
        return piece

    def _number_features(self, block: Cells, sources: Integers) -> Integers:
        [column] = self._roles.features
        if (spans := block.spans(column)) is not None:
            return self._names.numbers_at(spans if len(sources) == len(block) else spans.take(sources))
        features = block.coded(column)
        return self._names.recoded(features if len(sources) == len(block) else features.take(sources))

    def _number_ids(self, block: Cells, ids: Coded, sources: Integers) -> Integers:
        n_known = len(self.ids)
        rows = self.ids.recoded(ids)
        # Ids are numbered as they come, so a new one is above all before it.
        changes = np.flatnonzero(np.diff(rows, prepend=np.int32(NO_NAME)) > 0)
        firsts = sources[changes[np.diff(np.maximum.accumulate(np.append(n_known - 1, rows[changes]))) > 0]]
        self._lines.append(block.lines[firsts])
        for name, column in self._roles.kept.items():
            self._kept[name] += map(str, block.coded(column).take(firsts).to_list())
        if self._roles.name is not None:
            self._display_names += map(str, block.coded(self._roles.name).take(firsts).to_list())
        return rows

    def _states_of(self, block: Cells, frequencies: Floats | None) -> Flags:
        """Return 1 for each row that says present, 0 for absent, and BLANK or UNKNOWN."""
        roles, states = self._roles, np.ones(len(block), np.uint8)
        if roles.presence is not None:
            states = self._flags.read(block, [roles.presence])[:, 0]
            if self._origin.options.blanks_absent:
                states[states >= BLANK] = 0
        if roles.absence is not None:
            states[self._flags.read(block, [roles.absence])[:, 0] == 1] = 0
        if roles.qualifier is not None:
            qualifiers = block.coded(roles.qualifier)
            words = [str(word).lower() for word in qualifiers.values]
            are_negations = [
                bool(_NEGATION.match(word)) or PRESENCE_WORDS.get(word) is False for word in words
            ]
            states[np.array(are_negations, np.bool)[qualifiers.codes]] = 0
        if roles.zero_denies is not None:
            frequencies = block.floats([roles.zero_denies], _frequency_or_infinity)[:, 0]
        if frequencies is not None:
            states[frequencies == 0] = 0
        self._has_statuses = self._has_statuses or bool(((states == 0) | (states == UNKNOWN)).any())
        return states

    def _check_no_contradiction(self, present: SparseBits, absent: SparseBits) -> None:
        keys = [bits.row_of_each_one() << 32 | bits.indices for bits in (present, absent)]
        if len(both := np.intersect1d(keys[0], keys[1], assume_unique=True)):
            row, column = divmod(int(both[0]), 2**32)
            name, feature = quoted(str(list(self.ids)[row])), quoted(str(list(self._names)[column]))
            raise self._origin.error(f"the cue {name} has {feature} as both present and absent")


def _split(cells: Coded, lines: Integers, splitter: ItemSplitter) -> tuple[Integers, Coded]:
    """Return how many names each cell holds, and all those names."""
    first_lines = np.zeros(len(cells.values), np.int64)
    first_lines[cells.codes[::-1]] = lines[::-1]
    sets = splitter.split(list(map(str, cells.values)), first_lines.tolist())
    starts, entries = entries_of(starts_of(np.fromiter(map(len, sets), np.int64, len(sets))), cells.codes)
    return np.diff(starts), Coded(entries, list(chain.from_iterable(sets)))


def _frequency_or_infinity(text: str) -> float:
    value = parse_frequency(text)
    return np.inf if value is None else value


def _frequencies(block: Cells, column: int) -> Floats:
    values = block.floats([column], _frequency_or_infinity)[:, 0]
    if len(outside := np.flatnonzero((values < 0) | (values > 1))):
        spell = block.origin.options.spell
        raise block.error(
            outside[0],
            column,
            f"expected a frequency from 0 to 1, got {block.shown(outside[0], column)}; for counts, "
            f"name the column with {spell('presence_column')} and give {spell('filled_present')}; "
            f"{spell('ignore')} leaves it out",
        )
    return values
