"""What the reader of each format is asked for, and what it hands back."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, islice

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits
from assocmem.core.checks import MAX_FEATURES
from assocmem.core.messages import counted, quoted
from assocmem.core.names import Id, PackedIds, Vocabulary, as_texts, folded
from assocmem.core.schema import Schema
from assocmem.inputs.cells import Coded, Integers, Origin
from assocmem.inputs.options import Setting
from assocmem.inputs.spans import Spans
from assocmem.inputs.spelling_cache import SpellingCache

logger = logging.getLogger("assocmem.files")

# The number of a blank name.
NO_NAME = -1
# For fewer names than this, the cache takes longer than a dictionary.
_FEWEST_CACHED = 1000


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the caller knows and wants, besides the user's options.

    Attributes
    ----------
    store : Vocabulary or None
        For cues, the features of the memory. They help to recognise the layout.
    joins : Vocabulary or None
        For more patterns, the features of the memory that they join. They show where a name ends.
    keep : sequence of str
        Columns to hand back as text. They are never features.
    excused : collection of Setting
        Options that may be meant for another file, and so need have no effect on this one.
    are_tests : bool
        The store's features are tests, so a blank in a cue is one that was not done, even among ticks.
    has_phrases : bool
        The store's names are the phrases of a hierarchy, whose words are often names too.
    """

    store: Vocabulary | None = None
    joins: Vocabulary | None = None
    keep: Sequence[str] = ()
    excused: Collection[Setting] = ()
    are_tests: bool = False
    has_phrases: bool = False

    def knows(self, name: Id) -> bool:
        """Say whether the memory has a feature. Cues may spell it loosely, but new patterns may not."""
        if self.store is not None:
            return self.store.knows(name)
        return self.joins is not None and self.joins.is_named and self.joins.column_of(name) is not None


@dataclass(frozen=True)
class Piece:
    """Some consecutive patterns, with the line on which each begins and the text of the kept columns.

    Cues may have one of two further tables: the features that are `unknown`, where all others that are
    not present are absent, or those that are `absent`, where all others are unknown. `names` are
    what the patterns are called, beside their ids.
    """

    bits: Bits
    ids: Sequence[Id] | PackedIds | None = None
    lines: NDArray[np.int64] | None = None
    frequencies: NDArray[np.float64] | None = None
    columns: Mapping[str, list[str]] = field(default_factory=dict)
    unknown: Bits | None = None
    absent: Bits | None = None
    names: Sequence[str] | None = None


@dataclass(frozen=True)
class Content:
    """A file's patterns.

    Attributes
    ----------
    vocabulary : callable
        Gives the features of the pieces that have been taken so far.
    repeat_advice : str
        A further way out for an id that comes twice.
    used : collection of Setting
        The options that have an effect, beyond those that the format always has a use for.
    unused : sequence of str
        The columns that were given no role.
    """

    description: str
    pieces: Iterator[Piece]
    vocabulary: Callable[[], Vocabulary]
    may_repeat_ids: bool = False
    repeat_advice: str = ""
    used: Collection[Setting] = ()
    unused: Sequence[str] = ()
    schema: Schema | None = None


class Numbering:
    """Numbers names in the order in which they first come. A blank is NO_NAME, as is each of `missing`."""

    def __init__(self, missing: Sequence[str] = ()) -> None:
        blanks: dict[Id, int] = dict.fromkeys(("", *missing), NO_NAME)
        self._n_blanks = len(blanks)
        # A counter as the default numbers a new name without a call into Python.
        self._numbers: dict[Id, int] = defaultdict(count().__next__, blanks)

    def __len__(self) -> int:
        return len(self._numbers) - self._n_blanks

    def __iter__(self) -> Iterator[Id]:
        return islice(self._numbers, self._n_blanks, None)

    def __contains__(self, name: Id) -> bool:
        return name in self._numbers

    def numbers(self, names: Iterable[Id]) -> NDArray[np.int32]:
        return np.fromiter(map(self._numbers.__getitem__, names), np.int32)

    def numbers_at(self, spans: Spans) -> NDArray[np.int32]:
        """Return the numbers of names that stand in text. Their `decode` must be the same in every call."""
        if len(spans) < _FEWEST_CACHED:
            return self.numbers(spans.texts())
        return self._cache.numbers(spans, self.numbers)

    @cached_property
    def _cache(self) -> SpellingCache:
        return SpellingCache()

    def recoded(self, names: Coded) -> NDArray[np.int32]:
        return self.numbers(names.values)[names.codes]

    def bits(self, sets: Sequence[Sequence[Id]]) -> SparseBits:
        """Return a row for each set of feature names."""
        lengths = np.fromiter(map(len, sets), np.int64, len(sets))
        return self.rows(lengths, self.numbers(chain.from_iterable(sets)))

    def rows(self, lengths: Integers, columns: NDArray[np.int32]) -> SparseBits:
        """Return rows that have the given numbers of these `columns` each, less the blanks."""
        rows = np.repeat(np.arange(len(lengths)), lengths)
        if columns.min(initial=0) == NO_NAME:
            rows, columns = rows[columns != NO_NAME], columns[columns != NO_NAME]
        return SparseBits.from_ones(rows, columns, (len(lengths), len(self)))

    def note_lookalikes(self, origin: Origin, what: str, level: int = logging.INFO) -> None:
        """Point out two names that may be one, typed twice. They stay apart: A and a often differ."""
        if not logger.isEnabledFor(level):
            return
        # One pass over all the text clears nearly every file.
        text = "\0".join(as_texts(self))
        plain = unicodedata.normalize("NFKC", text).casefold()
        for joint in " _-.":
            plain = plain.replace(joint, "")
        if plain == text or len(set(plain.split("\0"))) == len(self):
            return
        firsts: dict[str, Id] = {}
        pairs = [
            (str(first), str(name))
            for name in self
            if (first := firsts.setdefault(folded(name).rstrip("."), name)) != name
        ]
        if pairs:
            more = f" ({counted(len(pairs), 'such pair')} in all)" if len(pairs) > 1 else ""
            message = "%s: the %s %s and %s look alike but are kept apart%s"
            logger.log(level, message, origin.name, what, *map(quoted, pairs[0]), more)

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self), has_column_order=False)


def unnamed(origin: Origin, n_features: int, line: int | None = None) -> Vocabulary:
    """Return the features of a file that gives only their number."""
    if not 1 <= n_features <= MAX_FEATURES:
        raise origin.error(f"patterns must have 1 to {MAX_FEATURES:,} features, got {n_features:,}", line)
    return Vocabulary(range(n_features))
