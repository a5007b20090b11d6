"""Gather the pieces of a file or a frame into patterns, whole or in batches."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits, concatenate_bits, no_ones
from assocmem.core.messages import counted, quoted
from assocmem.core.names import Id, PackedIds, as_ids, first_repeat, id_hashes
from assocmem.core.patterns import Patterns, changed, given_ids
from assocmem.inputs.cells import Origin
from assocmem.inputs.content import Content, Piece
from assocmem.inputs.repeats import SeenIds, first_places, numbered, repeat_advice, row_hashes

logger = logging.getLogger("assocmem.files")

# A batch ends at this size even if it has too few rows, so that wide patterns do not fill the memory.
_BATCH_BYTES = 1 << 26
# A whole file is checked for repeated ids each time that it has grown this many times. An early repeat is
# then refused early, and the checks add little to the last.
_CHECK_GROWTH = 32


@dataclass(frozen=True)
class Batch:
    """Patterns, with the text of their `label` column and of the others that were to be kept.

    `unknown` and `absent` are as in `Piece`.
    """

    patterns: Patterns
    columns: Mapping[str, list[str]]
    unknown: Bits | None = None
    absent: Bits | None = None

    def take(self, rows: NDArray[np.int64]) -> "Batch":
        columns = {name: [cells[row] for row in rows.tolist()] for name, cells in self.columns.items()}
        unknown, absent = (None if bits is None else bits.take(rows) for bits in (self.unknown, self.absent))
        return Batch(self.patterns[rows], columns, unknown, absent)


class PatternStream:
    """The patterns of a file or a frame whose layout has been recognised. They can be read once.

    A note says what was read, unless there is no `noun` to call the rows by.
    """

    def __init__(self, origin: Origin, content: Content, noun: str | None) -> None:
        self.origin, self.content, self._noun = origin, content, noun
        self._options = origin.options
        self._n_copies = 0

    def whole(self) -> Batch:
        """Return all the patterns."""
        pieces: list[Piece] = []
        next_check = 1
        for piece in self.content.pieces:
            if len(pieces) == next_check and self._refuses_repeats and piece.ids is not None:
                ids = _joined_ids(pieces)
                if first_repeat(ids if isinstance(ids, PackedIds) else as_ids(ids)) is not None:
                    self._new_rows(self._gathered(pieces).patterns, pieces)
                next_check *= _CHECK_GROWTH
            pieces.append(piece)
        batch = self._gathered(pieces)
        if self._options.repeats and batch.patterns.has_ids:
            batch = self._as_chosen(batch)
        elif self._refuses_repeats and (rows := self._new_rows(batch.patterns, pieces)) is not None:
            batch = self._without_copies(batch, rows)
        if self._options.transpose:
            batch = Batch(_transposed(batch.patterns), {})
        self._note(*batch.patterns.shape)
        return batch

    def batches(self, n_rows: int) -> Iterator[Batch]:
        """Yield the patterns, at least once, as soon as there are `n_rows` of them."""
        if self._options.transpose or self._options.repeats:
            yield self.whole()
            return
        seen, n_patterns, n_features = SeenIds(), 0, 0
        for pieces in _grouped(self.content.pieces, n_rows):
            batch = self._gathered(pieces)
            if batch.patterns.has_ids and self._refuses_repeats:
                batch = self._without_copies(batch, self._unseen_rows(batch.patterns, pieces, seen))
            n_patterns, n_features = n_patterns + len(batch.patterns), batch.patterns.n_features
            pieces.clear()
            yield batch
            del batch  # or it would stay in memory while the next is read
        self._note(n_patterns, n_features)

    @property
    def _refuses_repeats(self) -> bool:
        return not self.content.may_repeat_ids and not self._options.repeats

    def _note(self, n_patterns: int, n_features: int) -> None:
        if self._noun is None:
            return
        if self._n_copies:
            copies = counted(self._n_copies, "pattern")
            logger.info("%s: left out %s whose id and features came before", self.origin.name, copies)
        size = f"{counted(n_patterns, self._noun)} of {counted(n_features, 'feature')}"
        logger.info("%s: %s (%s)", self.origin.name, size, self.content.description)

    def _gathered(self, pieces: Sequence[Piece]) -> Batch:
        if not pieces:
            raise self.origin.error("the file is empty")
        vocabulary, first = self.content.vocabulary(), pieces[0]
        frequencies = [piece.frequencies for piece in pieces if piece.frequencies is not None]
        try:
            patterns = Patterns(
                concatenate_bits([piece.bits for piece in pieces], len(vocabulary)),
                ids=None if first.ids is None else _joined_ids(pieces),
                features=vocabulary,
                frequencies=np.concatenate(frequencies) if frequencies else None,
                names=None
                if first.names is None
                else chain.from_iterable(each.names or () for each in pieces),
                schema=self.content.schema,
            )
        except ValueError as error:  # past a limit
            raise self.origin.error(str(error)) from None
        columns = {
            name: [*chain.from_iterable(each.columns[name] for each in pieces)] for name in first.columns
        }
        unknown = _stacked([piece.unknown for piece in pieces], pieces, len(vocabulary))
        return Batch(
            patterns, columns, unknown, _stacked([piece.absent for piece in pieces], pieces, len(vocabulary))
        )

    def _new_rows(self, patterns: Patterns, pieces: Sequence[Piece]) -> NDArray[np.int64] | None:
        """Return the first row of each id, or None if no id repeats. Refuse a repeat that differs."""
        if (ids := given_ids(patterns)) is None or first_repeat(ids) is None:
            return None
        firsts, hashes = first_places(ids.tolist()), _hashes(pieces)
        if len(differing := np.flatnonzero(hashes != hashes[firsts])):
            line = _line_of(firsts[differing[0]], pieces)
            earlier = "before" if line is None else f"on {self.origin.row_word} {line}"
            raise self._repeat_error(patterns, differing[0], pieces, earlier)
        return np.flatnonzero(firsts == np.arange(len(firsts)))

    def _unseen_rows(self, patterns: Patterns, pieces: Sequence[Piece], seen: SeenIds) -> NDArray[np.int64]:
        rows = self._new_rows(patterns, pieces)
        rows = np.arange(len(patterns)) if rows is None else rows
        is_seen, differs = seen.add(id_hashes(patterns.ids)[rows], _hashes(pieces)[rows])
        if differs.any():
            raise self._repeat_error(patterns, rows[differs.argmax()], pieces, "before")
        return rows[~is_seen]

    def _without_copies(self, batch: Batch, rows: NDArray[np.int64]) -> Batch:
        self._n_copies += len(batch.patterns) - len(rows)
        return batch if len(rows) == len(batch.patterns) else batch.take(rows)

    def _repeat_error(
        self, patterns: Patterns, row: int, pieces: Sequence[Piece], earlier: str
    ) -> ValueError:
        advice = "; ".join(filter(None, [repeat_advice(self._options), self.content.repeat_advice]))
        cause = f"the id {quoted(str(patterns.ids[row]))} was used {earlier}, with other features; {advice}"
        return self.origin.error(cause, _line_of(row, pieces))

    def _as_chosen(self, batch: Batch) -> Batch:
        """Settle the repeated ids as the user chose."""
        patterns, ids = batch.patterns, batch.patterns.ids.tolist()
        if self._options.repeats == "number":
            return replace(batch, patterns=changed(patterns, ids=numbered(ids)))
        firsts, groups = np.unique(first_places(ids), return_inverse=True)
        kept = batch.take(firsts)
        if self._options.repeats == "first":
            return kept
        if batch.unknown is not None:
            raise self.origin.error("cues with unknown cells cannot be merged; number them or keep the first")
        bits = patterns.bits.to_sparse()
        merged, sources = SparseBits.from_pairs(
            groups[bits.row_of_each_one()], bits.indices, kept.patterns.shape
        )
        frequencies = None if patterns.frequencies is None else patterns.frequencies[sources]
        return replace(kept, patterns=changed(kept.patterns, bits=merged, frequencies=frequencies))


def _grouped(pieces: Iterator[Piece], n_rows: int) -> Iterator[list[Piece]]:
    group: list[Piece] = []
    rows = size = 0
    is_first = True
    for piece in pieces:
        group.append(piece)
        rows += len(piece.bits)
        size += piece.bits.n_bytes
        if rows >= n_rows or size >= _BATCH_BYTES:
            yield group
            group, rows, size, is_first = [], 0, 0, False
    if rows or is_first:
        yield group


def _joined_ids(pieces: Sequence[Piece]) -> PackedIds | Iterable[Id]:
    packed = [piece.ids.spellings for piece in pieces if isinstance(piece.ids, PackedIds)]
    if packed and sum(map(len, packed)) == sum(len(piece.bits) for piece in pieces):
        return PackedIds(np.concatenate(packed))
    return chain.from_iterable(piece.ids or () for piece in pieces)


def _stacked(parts: Sequence[Bits | None], pieces: Sequence[Piece], n_features: int) -> Bits | None:
    if all(part is None for part in parts):
        return None
    filled = [
        no_ones(len(piece.bits), n_features) if part is None else part
        for part, piece in zip(parts, pieces, strict=True)
    ]
    return concatenate_bits(filled, n_features)


def _hashes(pieces: Sequence[Piece]) -> NDArray[np.int64]:
    return np.concatenate([row_hashes(piece.bits, piece.frequencies) for piece in pieces])


def _line_of(row: int, pieces: Sequence[Piece]) -> int | None:
    lines = [piece.lines for piece in pieces if piece.lines is not None]
    return int(np.concatenate(lines)[row]) if lines else None


def _transposed(patterns: Patterns) -> Patterns:
    bits = patterns.bits.to_sparse()
    swapped, sources = SparseBits.from_pairs(bits.indices, bits.row_of_each_one(), patterns.shape[::-1])
    return Patterns(
        concatenate_bits([swapped], len(patterns)),
        ids=patterns.features if patterns.vocabulary.is_named else None,
        features=patterns.ids.tolist() if patterns.has_ids else None,
        frequencies=None if patterns.frequencies is None else patterns.frequencies[sources],
        schema=patterns.schema,
    )
