"""What the reader of each format is asked for, and what it hands back."""

import logging
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits
from assocmem.core.checks import MAX_FEATURES
from assocmem.core.messages import counted, quoted
from assocmem.core.names import Id, Vocabulary
from assocmem.files.delimited import Offsets
from assocmem.files.items import folded
from assocmem.files.source import Source

logger = logging.getLogger("assocmem.files")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the caller knows and wants, besides the user's options.

    Attributes
    ----------
    store : Vocabulary or None
        For a cue file, the features of the memory. They help to recognise the layout.
    joins : Vocabulary or None
        For more patterns, the features of the memory that they join. They show where a name ends.
    keep : sequence of str
        Columns to hand back as text. They are never features.
    excused : container of str
        Columns that the options name for the sake of another file, and that this one may lack.
    """

    store: Vocabulary | None = None
    joins: Vocabulary | None = None
    keep: Sequence[str] = ()
    excused: Container[str] = ()


@dataclass(frozen=True)
class Piece:
    """Some consecutive patterns, with the line on which each begins and the text of the kept columns."""

    bits: Bits
    ids: Sequence[Id] | None = None
    lines: Offsets | None = None
    frequencies: NDArray[np.float64] | None = None
    columns: Mapping[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Content:
    """A file's patterns. `vocabulary` gives the features of the pieces that have been taken so far."""

    description: str
    pieces: Iterator[Piece]
    vocabulary: Callable[[], Vocabulary]
    may_repeat_ids: bool = False
    repeat_advice: str = ""
    found_columns: Sequence[str] = ()
    """Those of the columns named in the options that the file has."""


class Numbering(dict[str, int]):
    """Numbers names in the order in which they first come."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return len(self) - 1

    def numbers(self, names: Iterable[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, names), np.int32)

    def bits(self, sets: Sequence[Sequence[str]]) -> SparseBits:
        """Return a row for each set of feature names."""
        columns = self.numbers(chain.from_iterable(sets))
        rows = np.repeat(np.arange(len(sets)), np.fromiter(map(len, sets), np.int64))
        return SparseBits.from_pairs(rows, columns, (len(sets), len(self)))[0]

    def note_lookalikes(self, source: Source, what: str, level: int = logging.INFO) -> None:
        """Point out two names that may be one, typed twice. They stay apart: A and a often differ."""
        firsts: dict[str, str] = {}
        pairs = [
            (first, name)
            for name in self
            if (first := firsts.setdefault(folded(name).rstrip("."), name)) != name
        ]
        if pairs:
            more = f" ({counted(len(pairs), 'such pair')} in all)" * (len(pairs) > 1)
            logger.log(
                level,
                "%s: the %s %s and %s look alike but are kept apart%s",
                source.name,
                what,
                *map(quoted, pairs[0]),
                more,
            )

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self), has_column_order=False)


def unnamed(source: Source, n_features: int, line: int | None = None) -> Vocabulary:
    """Return the features of a file that gives only their number."""
    if not 1 <= n_features <= MAX_FEATURES:
        raise source.error(f"patterns must have 1 to {MAX_FEATURES:,} features, got {n_features:,}", line)
    return Vocabulary(range(n_features))
