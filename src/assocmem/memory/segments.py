"""All that a binary memory holds at one moment, as immutable segments.

A change makes new contents, so readers need no lock.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.align import align
from assocmem.core.bits import Bits, concatenate_bits, entries_of, frozen, starts_of
from assocmem.core.checks import MAX_FEATURES, MAX_PATTERNS
from assocmem.core.names import IdArray, IdColumn, Vocabulary, as_ids, first_repeat
from assocmem.core.patterns import Patterns
from assocmem.core.schema import Schema
from assocmem.kernels.scan_layout import TILE_SIZE, Index
from assocmem.memory.index import build_index

_NONE_REMOVED = frozen(np.zeros(0, np.bool))

# Merging stops at this many rows or bytes, which bounds the time and the memory that one change can take.
MAX_MERGED_ROWS = 2**20
MAX_MERGED_BYTES = 2**27
# Below both of these, segments merge whatever their sizes: a scan pays for each, however small.
_SMALL_ROWS, _SMALL_BYTES = 2 * TILE_SIZE, 2**15

Rows = NDArray[np.int64]


class Block:
    """Patterns in order of insertion, with their index, which is built when it is first needed.

    Its bits may be narrower than the memory: features that came later are absent here.
    """

    built_index: Index | None = None

    def __init__(self, bits: Bits, ids: IdColumn, frequencies: NDArray[np.float64] | None = None) -> None:
        self.bits, self.ids, self.frequencies = bits, ids, frequencies
        self.n_rows, self.n_features, self.n_bytes = len(bits), bits.n_features, bits.n_bytes

    @property
    def index(self) -> Index:
        if self.built_index is None:
            self.built_index = self.make_index()
        return self.built_index

    def make_index(self) -> Index:
        return build_index(self.bits)

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays are writable and unaligned, so the index is built again.
        return Block, (self.bits, self.ids, self.frequencies)

    def frequencies_at(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return one frequency for each 1 of these rows, NaN where there is none."""
        if self.frequencies is None:
            return np.full(self.bits.weights(rows).sum(), np.nan)
        return self.frequencies[entries_of(self._first_ones, rows)[1]]

    @cached_property
    def _first_ones(self) -> NDArray[np.int64]:
        return starts_of(self.bits.weights())


@dataclass(frozen=True, eq=False)
class Segment:
    """A block, and a flag for each of its rows that was removed (or no flags). Rows keep their numbers."""

    block: Block
    removed: NDArray[np.bool] = field(default_factory=lambda: _NONE_REMOVED)
    n_rows: int = field(init=False)
    n_patterns: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_rows", self.block.n_rows)
        object.__setattr__(self, "n_patterns", self.n_rows - int(np.count_nonzero(frozen(self.removed))))

    def __reduce__(self) -> tuple[Any, ...]:
        return Segment, (self.block, self.removed)

    @classmethod
    def from_segments(cls, segments: Sequence["Segment"], n_features: int) -> Self:
        """Merge segments, and leave out the rows that were removed."""
        kept = [(segment.block, segment.kept_rows()) for segment in segments]
        bits = concatenate_bits([block.bits.take(rows) for block, rows in kept], n_features)
        ids = IdColumn(np.concatenate([block.ids.take(rows) for block, rows in kept]))
        if all(block.frequencies is None for block, _ in kept):
            return cls(Block(bits, ids))
        return cls(Block(bits, ids, np.concatenate([block.frequencies_at(rows) for block, rows in kept])))

    def kept_rows(self) -> NDArray[np.int64]:
        return np.flatnonzero(~self.removed) if len(self.removed) else np.arange(self.n_rows)

    def rows_with(self, ids: IdColumn) -> NDArray[np.int64]:
        """Return the rows that hold any of `ids` and were not removed."""
        rows = self.block.ids.rows_with(ids)
        return rows[~self.removed[rows]] if len(self.removed) else rows

    def without(self, rows: NDArray[np.integer[Any]]) -> Self:
        removed = self.removed.copy() if len(self.removed) else np.zeros(self.n_rows, np.bool)
        removed[rows] = True
        return replace(self, removed=removed)


@dataclass(frozen=True, eq=False)
class Contents:
    """Segments in order of insertion. A row counts through all of them, removed rows included."""

    segments: tuple[Segment, ...]
    vocabulary: Vocabulary
    next_id: int = 0
    """The first default id: above every number that has been an id, so that none is ever used twice."""
    schema: Schema | None = None

    @cached_property
    def first_rows(self) -> tuple[int, ...]:
        """The first row of each segment, and then the number of rows."""
        return tuple(accumulate((segment.n_rows for segment in self.segments), initial=0))

    @cached_property
    def n_patterns(self) -> int:
        return sum(segment.n_patterns for segment in self.segments)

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

    def part(self, segments: Sequence[int]) -> "tuple[Contents, Callable[[Rows], Rows]]":
        """Return some segments as contents of their own, and what turns their rows into ours."""
        part = replace(self, segments=tuple(self.segments[number] for number in segments))
        # The last shift is for rows past the end, which stand for no pattern.
        shifts = (
            np.array([*(self.first_rows[number] for number in segments), part.first_rows[-1]])
            - part.first_rows
        )
        return part, lambda rows: rows + shifts[np.searchsorted(part.first_rows, rows, side="right") - 1]

    def rows_with(self, ids: IdArray) -> Rows:
        """Return the rows, in rising order, of the stored patterns that have any of these ids."""
        return self._rows_with(IdColumn(ids)) if len(ids) else np.empty(0, np.int64)

    def ids_at(self, rows: Rows) -> IdArray:
        return self._gather(rows, lambda block, local: block.ids.take(local))

    def weights_at(self, rows: Rows) -> Rows:
        def weights(block: Block, local: Rows) -> Rows:
            return block.bits.weights()[local] if len(local) > len(block.bits) else block.bits.weights(local)

        return self._gather(rows, weights)

    def bits_at(self, rows: Rows) -> Bits:
        n_features = len(self.vocabulary)
        if not len(rows):
            return Patterns.from_array(np.zeros((0, n_features), np.bool)).bits
        if len(self.segments) == 1:
            return self.segments[0].block.bits.take(rows).widen(n_features)
        parts, places = self._split(rows)
        return concatenate_bits([block.bits.take(local) for block, local in parts], n_features).take(places)

    def to_patterns(self) -> Patterns:
        """Return the stored patterns, in order of insertion."""
        if not self.segments:
            return Patterns(self.bits_at(self.kept_rows()), features=self.vocabulary)
        block = Segment.from_segments(self.segments, len(self.vocabulary)).block
        ids = block.ids.take(slice(None))
        return Patterns(block.bits, ids=ids, features=self.vocabulary, frequencies=block.frequencies)

    def batches(self, n_bytes: int) -> Iterator[Patterns]:
        """Yield the stored patterns in order, at least once, with about `n_bytes` of bits at a time."""
        has_frequencies = any(segment.block.frequencies is not None for segment in self.segments)
        if not self.segments:
            yield self.to_patterns()
        for segment in self.segments:
            block, kept = segment.block, segment.kept_rows()
            size = min(max(1, n_bytes * block.n_rows // max(1, block.n_bytes)), MAX_MERGED_ROWS)
            for start in range(0, len(kept), size):
                rows = kept[start : start + size]
                yield Patterns(
                    concatenate_bits([block.bits.take(rows)], len(self.vocabulary)),
                    ids=block.ids.take(rows),
                    features=self.vocabulary,
                    frequencies=block.frequencies_at(rows) if has_frequencies else None,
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
        is_blank = not self.segments and not len(self.vocabulary)
        vocabulary = patterns.vocabulary if is_blank else self.vocabulary
        if not len(patterns) and not is_blank:
            return self
        aligned = align(patterns, vocabulary, "the new patterns")
        vocabulary = vocabulary.extended(aligned.new_names)
        if not len(patterns):
            return replace(self, vocabulary=vocabulary)
        if len(vocabulary) > MAX_FEATURES or self.first_rows[-1] + len(patterns) > MAX_PATTERNS:
            raise ValueError(f"a memory holds at most {MAX_PATTERNS:,} patterns of {MAX_FEATURES:,} features")
        ids = self._new_ids(patterns)
        column = IdColumn(ids)
        if patterns.has_ids and len(rows := self._rows_with(column)):
            raise ValueError(f"id {self.ids_at(rows[:1]).item()!r} is already in this memory")
        block = Block(concatenate_bits([aligned.bits], len(vocabulary)), column, aligned.frequencies)
        segments = _tidy((*self.segments, Segment(block)), len(vocabulary))
        next_id = max(self.next_id, _largest_number(ids) + 1)
        return replace(self, segments=segments, vocabulary=vocabulary, next_id=next_id)

    def with_removed(self, ids: IdArray) -> "Contents":
        """Remove patterns, all or none."""
        segments, wanted, unseen = [], IdColumn(ids), dict.fromkeys(ids.tolist())
        for segment in self.segments:
            rows = segment.rows_with(wanted)
            for found in segment.block.ids.take(rows).tolist():
                del unseen[found]
            segments.append(segment.without(rows) if len(rows) else segment)
        if unseen:
            absent = next(iter(unseen))
            hint = (
                f", but the text {str(absent)!r} is"
                if len(self.rows_with(as_ids(str(absent)))) and isinstance(absent, int)
                else ""
            )
            raise ValueError(f"id {absent!r} is not in this memory{hint}; nothing was removed")
        return replace(self, segments=_tidy(segments, len(self.vocabulary)))

    def _new_ids(self, patterns: Patterns) -> IdArray:
        if not patterns.has_ids:
            end = self.next_id + len(patterns)
            return np.arange(self.next_id, end, dtype=np.int64 if end < 2**63 else object)
        ids = patterns.ids
        if (row := first_repeat(ids)) is not None:
            raise ValueError(f"id {ids.item(row)!r} is given to more than one pattern")
        return ids

    def _rows_with(self, wanted: IdColumn) -> Rows:
        placed = zip(self.segments, self.first_rows, strict=False)
        return np.concatenate(
            [np.empty(0, np.int64), *(each.rows_with(wanted) + first for each, first in placed)]
        )

    def _gather(self, rows: Rows, read: Callable[[Block, Rows], NDArray[Any]]) -> NDArray[Any]:
        if len(self.segments) == 1:
            return read(self.segments[0].block, rows)
        if not len(rows):
            return rows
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
    if n_rows <= _SMALL_ROWS and n_bytes <= _SMALL_BYTES:
        return True
    return n_older <= 2 * n_newer and n_rows <= MAX_MERGED_ROWS and n_bytes <= MAX_MERGED_BYTES


def _largest_number(ids: IdArray) -> int:
    if ids.dtype == np.int64:
        return int(ids.max())
    return max((value for value in ids if isinstance(value, int)), default=-1)
