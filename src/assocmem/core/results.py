"""What a binary memory answers. Ids, counts and patterns are looked up when they are first asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from assocmem.core.align import Aligned
from assocmem.core.bits import Bits, SparseBits, starts_of
from assocmem.core.dataframes import to_frame
from assocmem.core.messages import Word, tallied
from assocmem.core.names import Feature, Id, IdArray, Vocabulary
from assocmem.core.patterns import Patterns

Counts = NDArray[np.int64]


class Status(Word):
    """How far an answer can be trusted."""

    FOUND = "found"
    TIED = "tied"
    """Another pattern is just as good. The one that was stored first comes first."""
    WEAK = "weak"
    """The answer could be chance, or is below the confidence asked for."""
    NONE = "none"
    """No pattern qualifies."""


# Arrays hold a status as its place in the enumeration.
FOUND, TIED, WEAK, NONE = range(len(Status))
_STATUSES = np.array(list(Status), object)


class Stored(Protocol):
    """The patterns of a memory, as they were when it was asked."""

    @property
    def vocabulary(self) -> Vocabulary: ...
    def ids_at(self, rows: Counts) -> IdArray: ...
    def bits_at(self, rows: Counts) -> Bits: ...
    def weights_at(self, rows: Counts) -> Counts: ...


@dataclass(slots=True, eq=False)
class Query:
    """Cues as they were given, and in the columns of the memory that they were put to."""

    stored: Stored
    cues: Patterns
    aligned: Aligned

    def names_of(self, columns: set[int]) -> tuple[Feature, ...]:
        known, new = self.stored.vocabulary.names, self.aligned.new_names
        return tuple(known[at] if at < len(known) else new[at - len(known)] for at in sorted(columns))


@dataclass(frozen=True)
class Explanation:
    """The features behind one answer. `unknown` are those of `extra` that the memory has never seen."""

    cue: Id
    id: Id | None
    status: Status
    matched: tuple[Feature, ...]
    missing: tuple[Feature, ...]
    extra: tuple[Feature, ...]
    unknown: tuple[Feature, ...]
    advice: str = ""

    def __str__(self) -> str:
        answer = "no answer" if self.id is None else f"{self.id} ({self.status})"
        groups = {
            "matched": self.matched,
            "missing": self.missing,
            "extra": self.extra,
            "unknown": self.unknown,
        }
        lines = [f"  {group}: {', '.join(map(str, names))}" for group, names in groups.items() if names]
        return "\n".join([f"cue {self.cue}: {answer}", *lines, *[f"  {self.advice}"] * bool(self.advice)])


# Freezing this class would add a tenth to the time that a lone cue takes.
@dataclass(eq=False, repr=False)
class Answers:
    """Pairs of a cue and a stored pattern, as flat arrays of equal length.

    Attributes
    ----------
    ids, status, matched, missing, extra, rank, patterns
        Where the status is `none` the id is None, and the counts are those against an empty pattern.
    """

    query: Query
    starts: Counts | None
    """Where the answers of each cue begin, or None if each has exactly one."""
    rows: Counts
    overlaps: Counts | None
    """Each answer's count of matched features, or None if each has all of its cue's."""
    status_codes: NDArray[np.uint8]
    confidences: NDArray[np.float64] | None = None
    none_confidences: NDArray[np.float64] | None = None
    advice: str = ""
    """What to try for a cue that has no answer."""

    _ids: IdArray | None = field(default=None, init=False)

    @property
    def ids(self) -> IdArray:
        if self._ids is None and NONE not in self.status_codes.tobytes():
            self._ids = self.query.stored.ids_at(self.rows)
        elif self._ids is None:
            ids = np.full(len(self.rows), None, object)
            ids[self._is_answered] = self.query.stored.ids_at(self.rows[self._is_answered])
            self._ids = ids
        return self._ids

    @cached_property
    def status(self) -> NDArray[np.object_]:
        return _STATUSES[self.status_codes]

    @cached_property
    def matched(self) -> Counts:
        return self.query.aligned.bits.weights()[self.cue_numbers] if self.overlaps is None else self.overlaps

    @cached_property
    def missing(self) -> Counts:
        return self._weights - self.matched

    @cached_property
    def extra(self) -> Counts:
        return self.query.aligned.bits.weights()[self.cue_numbers] - self.matched

    @cached_property
    def cue_numbers(self) -> Counts:
        """For each answer, the position of its cue among the cues."""
        if self.starts is None:
            return np.arange(len(self.rows))
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def rank(self) -> Counts:
        """1 for the best answer to each cue, 2 for the next, and so on."""
        firsts = self.cue_numbers if self.starts is None else self.starts[self.cue_numbers]
        return np.arange(1, len(self.rows) + 1) - firsts

    @property
    def confidence(self) -> NDArray[np.float64]:
        """The probability that each answer is right."""
        return _given(self.confidences)

    @property
    def none_of_these(self) -> NDArray[np.float64]:
        """For each answer, the probability that its cue came from none of its best patterns."""
        return _given(self.none_confidences)

    @cached_property
    def patterns(self) -> Patterns:
        """The completed patterns, one for each answer."""
        stored = self.query.stored
        bits = stored.bits_at(self.rows[self._is_answered])
        if len(bits) < len(self.rows):
            bits = SparseBits(starts_of(self._weights), bits.to_sparse().indices, bits.n_features)
        return Patterns(bits, features=stored.vocabulary)

    def explain(self, answer: int = 0) -> Explanation:
        """Name the matched, missing and extra features of the answer at this position."""
        query = self.query
        cue_number = self.cue_numbers[[answer]]
        cue = _columns(query.aligned.bits.take(cue_number))
        is_answered = self.status_codes[answer] != NONE
        pattern = _columns(query.stored.bits_at(self.rows[[answer]])) if is_answered else set()
        return Explanation(
            cue=(query.cues.ids[cue_number] if query.cues.has_ids else cue_number).item(),
            id=self.ids[[answer]].item(),
            status=self.status[answer],
            matched=query.names_of(cue & pattern),
            missing=query.names_of(pattern - cue),
            extra=query.names_of(cue - pattern),
            unknown=query.names_of({column for column in cue if column >= len(query.stored.vocabulary)}),
            advice="" if is_answered else self.advice,
        )

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Return cue, rank, id, status, matched, missing, extra and, where the rule gives it, confidence."""
        columns = {
            "cue": self.query.cues.ids[self.cue_numbers],
            "rank": self.rank,
            "id": self.ids,
            "status": np.array([status.value for status in Status], object)[self.status_codes],
            "matched": self.matched,
            "missing": self.missing,
            "extra": self.extra,
        }
        return columns if self.confidences is None else columns | {"confidence": self.confidences}

    def to_frame(self) -> Any:
        """Return `to_columns` as a pandas frame or, where only Polars is installed, a Polars one."""
        return to_frame(self.to_columns())

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = np.bincount(self.status_codes, minlength=len(Status))
        tally = tallied(zip(Status, counts, strict=True))
        advice = f". {self.advice}" if self.advice and (counts[NONE] or not tally) else ""
        return f"<{type(self).__name__}: {tally or 'no answers'}{advice}>"

    @cached_property
    def _is_answered(self) -> NDArray[np.bool]:
        return np.not_equal(self.status_codes, NONE)

    @cached_property
    def _weights(self) -> Counts:
        weights = np.zeros(len(self.rows), np.int64)
        weights[self._is_answered] = self.query.stored.weights_at(self.rows[self._is_answered])
        return weights


class Recalled(Answers):
    """The best pattern for each cue, in the order of the cues."""


class Hits(Answers):
    """Any number of patterns for each cue, best first.

    `hits[i]` holds the answers to cue i, and `len(hits)` is the number of cues. The attributes of `Answers`
    run over all hits, cue by cue.
    """

    starts: Counts

    @property
    def counts(self) -> Counts:
        """The number of hits of each cue."""
        return np.diff(self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[Answers]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, cue: int) -> Answers:
        if not -len(self) <= cue < len(self):
            raise IndexError(f"there is no cue {cue} among {len(self):,}")
        cue %= len(self)
        chosen, query = slice(self.starts[cue], self.starts[cue + 1]), self.query
        aligned = Aligned(query.aligned.bits.take(slice(cue, cue + 1)), query.aligned.new_names)
        return Answers(
            Query(query.stored, query.cues[cue : cue + 1], aligned),
            np.array([0, chosen.stop - chosen.start]),
            self.rows[chosen],
            None if self.overlaps is None else self.overlaps[chosen],
            self.status_codes[chosen],
            None if self.confidences is None else self.confidences[chosen],
            None if self.none_confidences is None else self.none_confidences[chosen],
            self.advice,
        )


def _given(probabilities: NDArray[np.float64] | None) -> NDArray[np.float64]:
    if probabilities is None:
        raise ValueError(
            "these answers have no confidence; use a rule from assocmem.fit, "
            "or pass min_confidence=0 for an uncalibrated one"
        )
    return probabilities


def _columns(one_row: Bits) -> set[int]:
    return set(one_row.to_sparse().indices.tolist())
