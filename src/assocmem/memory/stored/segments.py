"""All that a binary memory holds at one moment, as immutable segments.

A change makes new contents, so readers need no lock.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.align import align
from assocmem.core.bits import Bits, concatenate_bits, frozen
from assocmem.core.checks import MAX_FEATURES, MAX_PATTERNS
from assocmem.core.names import Id, IdArray, IdColumn, Vocabulary, first_repeat
from assocmem.core.patterns import Patterns
from assocmem.core.schema import Schema
from assocmem.memory.stored.blocks import Block, RenumberedBlock, is_small
from assocmem.memory.stored.id_lookup import WantedId, WantedIds, spelled_number
from assocmem.memory.stored.index import count_features
from assocmem.memory.stored.thinned_vocabulary import ThinnedVocabulary

# In place of a flag for each row, where none is set.
NO_FLAGS = frozen(np.zeros(0, np.bool))

# Merging stops at this many rows or bytes, which bounds the time and the memory that one change can take.
MAX_MERGED_ROWS = 2**20
MAX_MERGED_BYTES = 2**27
# Up to this many ids, looking for each is faster than one pass for all.
_FEW_IDS = 8

Rows = NDArray[np.int64]


class Segment:
    """A block, and a flag for each of its rows that was removed (or no flags). Rows keep their numbers."""

    _feature_counts: NDArray[np.int32] | None = None

    def __init__(self, block: Block, removed: NDArray[np.bool] = NO_FLAGS) -> None:
        self.block, self.removed = block, removed
        self.n_rows = self.n_patterns = block.n_rows
        if len(removed):
            self.n_patterns -= int(np.count_nonzero(frozen(removed)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Segment, (self.block, self.removed)

    @classmethod
    def from_segments(cls, segments: Sequence["Segment"], n_features: int) -> Self:
        """Merge segments, and leave out the rows that were removed."""
        kept = [(segment.block, segment.kept_rows()) for segment in segments]
        bits = concatenate_bits([block.take(rows) for block, rows in kept], n_features)
        ids = IdColumn(np.concatenate([block.ids.take(rows) for block, rows in kept]))
        frequencies = names = None
        if any(block.has_frequencies for block, _ in kept):
            frequencies = np.concatenate([block.frequencies_at(rows) for block, rows in kept])
        if any(block.has_names for block, _ in kept):
            names = IdColumn(np.concatenate([block.names_at(rows) for block, rows in kept]))
        return cls(Block(bits, ids, frequencies, names))

    @property
    def feature_counts(self) -> NDArray[np.int32]:
        """How many of the stored patterns have each feature of the block."""
        if self._feature_counts is None:
            counts = count_features(self.block.bits)
            self._feature_counts = counts - count_features(self.block.take(np.flatnonzero(self.removed)))
        return self._feature_counts

    def kept_rows(self) -> Rows:
        return np.flatnonzero(~self.removed) if len(self.removed) else np.arange(self.n_rows)

    def rows_of(self, wanted: WantedId) -> list[int]:
        """Return the rows that hold an id and were not removed."""
        rows = self.block.lookup.rows_of(wanted)
        return [row for row in rows if not self.removed[row]] if rows and len(self.removed) else rows

    def rows_with(self, wanted: WantedIds) -> Rows:
        """Return the rows that hold any of these ids and were not removed."""
        rows = self.block.lookup.rows_with(wanted)
        return rows[~self.removed[rows]] if len(self.removed) else rows

    def without(self, rows: NDArray[np.integer[Any]]) -> "Segment":
        """Remove distinct rows that are still stored."""
        removed = self.removed.copy() if len(self.removed) else np.zeros(self.n_rows, np.bool)
        removed[rows] = True
        segment = Segment(self.block, removed)
        if self._feature_counts is not None:
            segment._feature_counts = self._feature_counts - count_features(self.block.take(rows))
        return segment

    def with_features(self, is_kept: NDArray[np.bool]) -> "Segment":
        """Drop some of the memory's features, which no stored pattern has."""
        is_kept = is_kept[: self.block.n_features]
        if is_kept.all():
            return self
        segment = Segment(RenumberedBlock(self.block, is_kept), self.removed)
        segment._feature_counts = self.feature_counts[is_kept]
        return segment


@dataclass(frozen=True, eq=False)
class Contents:
    """Segments in order of insertion. A row counts through all of them, removed rows included."""

    segments: tuple[Segment, ...]
    vocabulary: Vocabulary
    next_id: int = 0
    """The first default id: above every number that has been an id, so that none is ever used twice."""
    schema: Schema | None = None
    n_undeclared: int = 0
    """How many features, at the end of a vocabulary with a column order, came with sets of names."""

    @cached_property
    def first_rows(self) -> tuple[int, ...]:
        """The first row of each segment, and then the number of rows."""
        return tuple(accumulate((segment.n_rows for segment in self.segments), initial=0))

    @cached_property
    def is_plain(self) -> bool:
        """Whether these are bare 0/1 patterns, with no schema and no frequencies."""
        return self.schema is None and not any(segment.block.has_frequencies for segment in self.segments)

    @cached_property
    def n_patterns(self) -> int:
        return sum(segment.n_patterns for segment in self.segments)

    @cached_property
    def has_names(self) -> bool:
        """Whether patterns have names beside their ids."""
        return any(segment.block.has_names for segment in self.segments)

    @property
    def n_settled(self) -> int:
        """The number of leading segments that additions are unlikely to merge again. The rest are small."""
        blocks = enumerate((segment.block for segment in self.segments), start=1)
        return max(
            (
                count
                for count, block in blocks
                if 2 * block.n_rows > MAX_MERGED_ROWS or 2 * block.n_bytes > MAX_MERGED_BYTES
            ),
            default=0,
        )

    def kept_rows(self) -> Rows:
        """Return the rows of the stored patterns, in order of insertion."""
        parts = [
            segment.kept_rows() + first
            for segment, first in zip(self.segments, self.first_rows, strict=False)
        ]
        return np.concatenate([np.empty(0, np.int64), *parts])

    def has_id(self, id: Id) -> bool:
        wanted = WantedId(id)
        return any(segment.rows_of(wanted) for segment in self.segments)

    def rows_with(self, ids: IdArray) -> Rows:
        """Return the rows, in rising order, of the stored patterns that have any of these ids."""
        return self._rows_with(IdColumn(ids))

    def ids_at(self, rows: Rows) -> IdArray:
        return self._gather(rows, lambda block, local: block.ids.take(local))

    def names_at(self, rows: Rows) -> IdArray:
        """Return what these patterns are called beside their ids, with "" for none."""
        return self._gather(rows, lambda block, local: block.names_at(local))

    def weights_at(self, rows: Rows) -> Rows:
        def weights(block: Block, local: Rows) -> Rows:
            return block.weights()[local] if len(local) > block.n_rows else block.weights(local)

        return self._gather(rows, weights)

    def bits_at(self, rows: Rows) -> Bits:
        n_features = len(self.vocabulary)
        if not len(rows):
            return Patterns.from_array(np.zeros((0, n_features), np.bool)).bits
        if len(self.segments) == 1:
            return self.segments[0].block.take(rows).widen(n_features)
        parts, places = self._split(rows)
        return concatenate_bits([block.take(local) for block, local in parts], n_features).take(places)

    def to_patterns(self) -> Patterns:
        """Return the stored patterns, in order of insertion."""
        if not self.segments:
            return Patterns(self.bits_at(self.kept_rows()), features=self.vocabulary, schema=self.schema)
        block = Segment.from_segments(self.segments, len(self.vocabulary)).block
        return Patterns(
            block.bits,
            ids=block.ids.take(slice(None)),
            features=self.vocabulary,
            frequencies=block.frequencies,
            names=None if block.names is None else block.names.take(slice(None)),
            schema=self.schema,
        )

    def batches(self, n_bytes: int) -> Iterator[Patterns]:
        """Yield the stored patterns in order, at least once, with about `n_bytes` of bits at a time."""
        has_frequencies = any(segment.block.has_frequencies for segment in self.segments)
        if not self.segments:
            yield self.to_patterns()
        for segment in self.segments:
            block, kept = segment.block, segment.kept_rows()
            size = min(max(1, n_bytes * block.n_rows // max(1, block.n_bytes)), MAX_MERGED_ROWS)
            for start in range(0, len(kept), size):
                rows = kept[start : start + size]
                yield Patterns(
                    concatenate_bits([block.take(rows)], len(self.vocabulary)),
                    ids=block.ids.take(rows),
                    features=self.vocabulary,
                    frequencies=block.frequencies_at(rows) if has_frequencies else None,
                    names=block.names_at(rows) if self.has_names else None,
                    schema=self.schema,
                )

    def with_schema(self, schema: Schema | None) -> "Contents":
        """Attach the schema of patterns that join this memory, unless it has another."""
        if schema is None or (self.schema is not None and self.schema.is_same_as(schema)):
            return self
        if self.schema is not None:
            raise ValueError(
                f"these patterns come with a schema ({schema.kind}) that differs from the memory's "
                f"({self.schema.kind}), and a memory has only one"
            )
        return replace(self, schema=schema)

    def with_added(self, patterns: Patterns) -> "Contents":
        """Append patterns. Features that are new extend the vocabulary."""
        if not self.segments and not len(self.vocabulary) and self.vocabulary is not patterns.vocabulary:
            return replace(self, vocabulary=patterns.vocabulary).with_added(patterns)
        if patterns.schema is not None:
            if self.schema is None and self.segments:
                raise ValueError(
                    f"the new patterns come with a schema ({patterns.schema.kind}), and this memory has none"
                )
            if (marked := self.with_schema(patterns.schema)) is not self:
                return marked.with_added(patterns)
        if not len(patterns):
            return self
        aligned = align(patterns, self.vocabulary, "the new patterns")
        vocabulary, n_undeclared = self.vocabulary.extended(aligned.new_names), self.n_undeclared
        if vocabulary.has_column_order and (n_undeclared or not patterns.vocabulary.has_column_order):
            n_undeclared += len(aligned.new_names)
        if len(vocabulary) > MAX_FEATURES or self.first_rows[-1] + len(patterns) > MAX_PATTERNS:
            raise ValueError(f"a memory holds at most {MAX_PATTERNS:,} patterns of {MAX_FEATURES:,} features")
        ids = self._checked_ids(patterns.ids) if patterns.has_ids else self._default_ids(len(patterns))
        names = None if patterns.names is None else IdColumn(patterns.names)
        segments = self._followed_by(aligned.bits.widen(len(vocabulary)), ids, aligned.frequencies, names)
        next_id = max(self.next_id, _largest_number(ids.take(slice(None))) + 1)
        return Contents(segments, vocabulary, next_id, self.schema, n_undeclared)

    def with_removed(self, ids: IdArray) -> "Contents":
        """Remove patterns, all or none, and the features that came with them and that no other has."""
        rows = self._rows_to_remove(ids)
        bounds = rows.searchsorted(self.first_rows).tolist()
        segments = [
            segment.without(rows[start:stop] - first) if start < stop else segment
            for segment, first, start, stop in zip(
                self.segments, self.first_rows, bounds, bounds[1:], strict=False
            )
        ]
        return replace(self, segments=_tidy(segments, len(self.vocabulary))).without_unused_features()

    def without_unused_features(self) -> "Contents":
        """Drop the features that no stored pattern has, except those that were declared as columns."""
        vocabulary = self.vocabulary
        n_declared = len(vocabulary) - self.n_undeclared if vocabulary.has_column_order else 0
        if n_declared == len(vocabulary):
            return self
        is_kept = np.zeros(len(vocabulary), np.bool)
        is_kept[:n_declared] = True
        for segment in self.segments:
            is_kept[: segment.block.n_features] |= segment.feature_counts > 0
        if is_kept.all():
            return self
        fewer = ThinnedVocabulary(vocabulary, np.flatnonzero(~is_kept).tolist())
        return replace(
            self,
            segments=tuple(segment.with_features(is_kept) for segment in self.segments),
            vocabulary=fewer,
            n_undeclared=len(fewer) - n_declared if vocabulary.has_column_order else 0,
        )

    def _rows_to_remove(self, ids: IdArray) -> Rows:
        rows = self.rows_with(ids)
        if len(rows) == len(ids) and self._has_only_number_ids():
            return rows
        stored = self.ids_at(rows).tolist()
        spellings = set(map(str, stored))
        for id in ids.tolist():
            if str(id) not in spellings:
                raise ValueError(f"id {id!r} is not in this memory; nothing was removed")
        if len(spellings) == len(stored):
            return rows
        # A memory that was saved in format 1 may hold both 7 and "7". Only the one that was given goes.
        found = set(stored) & set(ids.tolist())
        settled = set(map(str, found))
        return rows[[id in found or str(id) not in settled for id in stored]]

    def _has_only_number_ids(self) -> bool:
        return all(segment.block.has_number_ids for segment in self.segments)

    def _checked_ids(self, ids: IdArray) -> IdColumn:
        if len(ids) > 1 and (row := first_repeat(ids)) is not None:
            raise ValueError(f"id {ids.item(row)!r} is given to more than one pattern")
        column = IdColumn(ids)
        if len(rows := self._rows_with(column)):
            raise ValueError(f"id {self.ids_at(rows[:1]).item()!r} is already in this memory")
        return column

    def _default_ids(self, count: int) -> IdColumn:
        def numbers_from(first: int) -> IdColumn:
            return IdColumn(
                np.arange(first, first + count, dtype=np.int64 if first + count < 2**63 else object)
            )

        column = numbers_from(self.next_id)
        if not self._has_only_number_ids() and (self._ends_in_later_number() or len(self._rows_with(column))):
            # Texts that spell numbers, as the ids of a file do, count too. Finding them reads every id.
            stored = self.ids_at(self.kept_rows()).tolist()
            return numbers_from(max(self.next_id, *(spelled_number(id) or 0 for id in stored)) + 1)
        return column

    def _ends_in_later_number(self) -> bool:
        last = self.ids_at(np.array([self.first_rows[-1] - 1])).item()
        return (spelled_number(last) or 0) > self.next_id

    def _followed_by(
        self, bits: Bits, ids: IdColumn, frequencies: NDArray[np.float64] | None, names: IdColumn | None
    ) -> tuple[Segment, ...]:
        if self.segments and frequencies is None and names is None:
            last = self.segments[-1]
            is_plain = not (len(last.removed) or last.block.has_frequencies or last.block.has_names)
            if is_plain and is_small(last.n_rows + len(bits), last.block.n_bytes + bits.n_bytes):
                # What merging would give, in a tenth of the time.
                return *self.segments[:-1], Segment(last.block.followed_by(bits, ids))
        block = Block(concatenate_bits([bits], bits.n_features), ids, frequencies, names)
        return _tidy((*self.segments, Segment(block)), bits.n_features)

    def _rows_with(self, column: IdColumn) -> Rows:
        ids, placed = column.take(slice(None)), zip(self.segments, self.first_rows, strict=False)
        if len(ids) <= _FEW_IDS:
            few = list(map(WantedId, ids.tolist()))
            rows = {first + row for segment, first in placed for each in few for row in segment.rows_of(each)}
            return np.array(sorted(rows), np.int64)
        wanted = WantedIds(column)
        return np.concatenate(
            [np.empty(0, np.int64), *(each.rows_with(wanted) + first for each, first in placed)]
        )

    def _gather(self, rows: Rows, read: Callable[[Block, Rows], NDArray[Any]]) -> NDArray[Any]:
        if len(self.segments) == 1:
            return read(self.segments[0].block, rows)
        if not len(rows):
            return rows
        if len(rows) == 1:
            owner = bisect_right(self.first_rows, rows.item()) - 1
            return read(self.segments[owner].block, rows - self.first_rows[owner])
        parts, places = self._split(rows)
        return np.concatenate([read(block, local) for block, local in parts])[places]

    def _split(self, rows: Rows) -> tuple[list[tuple[Block, Rows]], Rows]:
        """Return the rows segment by segment, and where each of `rows` stands in that order."""
        owners = np.searchsorted(self.first_rows, rows, side="right") - 1
        parts, places, n_placed = [], np.empty(len(rows), np.int64), 0
        for owner in np.flatnonzero(np.bincount(owners)):
            chosen = np.flatnonzero(owners == owner)
            parts.append((self.segments[owner].block, rows[chosen] - self.first_rows[owner]))
            places[chosen] = np.arange(n_placed, n_placed + len(chosen))
            n_placed += len(chosen)
        return parts, places


def _tidy(segments: Sequence[Segment], n_features: int) -> tuple[Segment, ...]:
    """Rewrite segments that are mostly removed, and merge until each is over twice the size of the next.

    That leaves a logarithmic number of segments, and copies each pattern a logarithmic number of times.
    """
    groups: list[list[Segment]] = []
    for segment in segments:
        if segment.n_patterns:
            groups.append([segment])
        while len(groups) > 1 and _should_merge(groups[-2], groups[-1]):
            groups[-2:] = [groups[-2] + groups[-1]]
    return tuple(
        group[0]
        if len(group) == 1 and 2 * group[0].n_patterns > group[0].n_rows
        else Segment.from_segments(group, n_features)
        for group in groups
    )


def _should_merge(older: list[Segment], newer: list[Segment]) -> bool:
    n_older, n_newer = (sum(segment.n_patterns for segment in group) for group in (older, newer))
    n_rows, n_bytes = n_older + n_newer, sum(segment.block.n_bytes for segment in older + newer)
    if is_small(n_rows, n_bytes):  # a scan pays for each segment, however small
        return True
    return n_older <= 2 * n_newer and n_rows <= MAX_MERGED_ROWS and n_bytes <= MAX_MERGED_BYTES


def _largest_number(ids: IdArray) -> int:
    if ids.dtype == np.int64:
        return ids.item(ids.argmax())  # type: ignore[no-any-return]
    return max((value for value in ids if isinstance(value, int)), default=-1)
