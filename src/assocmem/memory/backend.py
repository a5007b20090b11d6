"""The one seam between queries and the machines that answer them.

A back end takes segments and cues, and gives each cue's k best patterns or all that qualify. Lists from
different threads, segments or machines merge, so every back end gives the same answers.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import entries_of, frozen, starts_of
from assocmem.core.checks import MAX_HITS
from assocmem.core.rules import Rule
from assocmem.inputs.cues import Cues
from assocmem.kernels.row_sorting import PLACE_BITS, sort_long_runs, sorting_room
from assocmem.kernels.scan_layout import ANY_COST, ENTRY, NO_ROW, Records
from assocmem.kernels.scan_results import clear_heaps, sort_heaps, sort_runs
from assocmem.memory.stored.segments import Contents

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]

# Copying bytes is quicker than a kernel call for a lone cue, and needs no compiling.
_VACANT, _NO_RUNNER_UP = (np.array([(cost, NO_ROW, 0)], ENTRY).tobytes() for cost in (ANY_COST, np.inf))
# From this many patterns a cue, counting their few distinct costs is quicker than a heap sort.
_LEAST_LONG_RUN = 128


class Search(NamedTuple):
    """What a back end is to look for, and where."""

    rule: Rule
    limit: float = ANY_COST
    """The greatest cost that qualifies."""
    margin: float = 0.0
    """A runner-up this close behind the kth pattern must have its cost noted."""
    among: Counts | None = None
    """The only rows that compete, rising."""
    segments: Sequence[int] | None = None
    """The only segments to scan, rising. Rows and costs are still those of the whole memory."""
    n_threads: int | None = None

    def count_patterns(self, contents: Contents) -> int:
        """Return the number of patterns that compete in the whole memory."""
        return contents.n_patterns if self.among is None else len(self.among)

    def segment_numbers(self, contents: Contents) -> Sequence[int]:
        return range(len(contents.segments)) if self.segments is None else self.segments

    def excluded_rows(self, contents: Contents, number: int) -> NDArray[np.bool]:
        """Return a flag for each row of a segment that does not compete, or no flags."""
        if self.among is None:
            return contents.segments[number].removed
        excluded = np.ones(contents.segments[number].n_rows, np.bool)
        excluded[self.chosen_rows(contents, number)] = False
        return frozen(excluded)

    def chosen_rows(self, contents: Contents, number: int) -> Counts:
        """Return the rows of `among` that lie in a segment, counted from its start."""
        assert self.among is not None
        first, end = contents.first_rows[number : number + 2]
        return self.among[slice(*self.among.searchsorted([first, end]))] - first


@dataclass(slots=True, eq=False)
class TopK:
    """Records (cost, row, matched) of shape (n_cues, k + 1), by cost and then by row.

    A place that no pattern fills has the row NO_ROW. The last record holds only the cost of the runner-up,
    which is exact if that is within the search's margin of the kth pattern, and otherwise no lower.
    """

    entries: Records

    @classmethod
    def from_heaps(cls, heaps: Records) -> Self:
        if heaps.shape[1] > 2:
            sort_heaps(heaps)
        return cls(heaps)

    @classmethod
    def from_parts(cls, parts: Sequence["TopK"]) -> Self:
        """Merge lists of the same cues and the same k over different patterns."""
        n_places = parts[0].entries.shape[1]
        entries = np.concatenate(
            [part.entries[:, :-1] for part in parts] + [parts[0].entries[:, -1:]], axis=1
        )
        entries["cost"][entries["row"] == NO_ROW] = ANY_COST
        entries["cost"][:, -1] = np.inf
        order = np.lexsort((entries["row"], entries["cost"]))[:, :n_places]
        merged = np.take_along_axis(entries, order, axis=1)
        for part in parts:
            np.minimum(merged["cost"][:, -1], part.entries["cost"][:, -1], out=merged["cost"][:, -1])
        merged["row"][:, -1] = NO_ROW
        return cls(np.ascontiguousarray(merged))

    @property
    def k(self) -> int:
        return int(self.entries.shape[1]) - 1

    @property
    def rows(self) -> Counts:
        return self.entries["row"][:, :-1]

    @property
    def costs(self) -> Floats:
        """Of shape (n_cues, k), and infinite where a place is vacant."""
        return np.where(self.rows == NO_ROW, np.inf, self.entries["cost"][:, :-1])

    def shortened(self, k: int) -> "TopK":
        return TopK(self.entries[:, : k + 1])

    def firsts(self) -> "Matches":
        """Return the one place of each cue, vacant or not, where k is 1."""
        entries = self.entries
        costs = entries["cost"]
        return Matches(None, entries["row"][:, 0], entries["matched"][:, 0], costs[:, 0], costs[:, 1])

    def filled(self) -> "Matches":
        """Return the places that patterns fill."""
        entries, k = self.entries, self.k
        rows, overlaps, costs = entries["row"][:, :k], entries["matched"][:, :k], entries["cost"][:, :k]
        runners_up = entries["cost"][:, k].copy()
        if not np.count_nonzero(rows[:, -1] == NO_ROW):
            starts = np.arange(0, rows.size + 1, k)
            return Matches(starts, rows.ravel(), overlaps.ravel(), costs.ravel(), runners_up)
        is_filled = rows != NO_ROW
        starts = starts_of(is_filled.sum(axis=1))
        return Matches(starts, rows[is_filled], overlaps[is_filled], costs[is_filled], runners_up)


class Matches(NamedTuple):
    """Any number of patterns for each cue, laid end to end, by cost and then by row."""

    starts: Counts | None
    """Where the patterns of each cue begin, or None if each has one place, which may hold NO_ROW."""
    rows: Counts
    overlaps: Counts | None
    """Each pattern's count of matched features, or None if each has all of its cue's."""
    costs: Floats | None = None
    """None where the cost is the Hamming distance, which the counts give."""
    runner_up_costs: Floats | None = None
    """For each cue, as in `TopK`, or None if no pattern that qualifies was left out."""

    @classmethod
    def from_unordered(cls, starts: Counts, rows: Counts, overlaps: Counts, costs: Floats) -> Self:
        """Put the patterns of each cue in order."""
        entries = np.zeros(len(rows) + 1, ENTRY)
        if len(rows) < _LEAST_LONG_RUN * len(starts):
            entries["cost"][:-1], entries["row"][:-1], entries["matched"][:-1] = costs, rows, overlaps
            sort_runs(entries, starts)
        else:
            keys = rows.astype(np.int64) << PLACE_BITS | np.arange(len(rows))
            for first, end in pairwise(starts.tolist()):
                keys[first:end].sort()
            sort_long_runs(keys, starts, overlaps, costs, entries, sorting_room(int(np.diff(starts).max())))
        return cls(starts, entries["row"][:-1], entries["matched"][:-1], entries["cost"][:-1])

    @classmethod
    def from_scattered(cls, n_cues: int, numbers: NDArray[np.integer], *places: NDArray[Any]) -> Self:
        """Gather the rows, overlaps and costs of places in any order, whose cues are `numbers`."""
        order = np.argsort(numbers, kind="stable")
        starts = starts_of(np.bincount(numbers, minlength=n_cues))
        return cls.from_unordered(starts, *(values[order] for values in places))

    @classmethod
    def from_parts(cls, parts: Sequence["Matches"]) -> "Matches":
        """Merge the matches, with their overlaps and costs, of the same cues over different patterns."""
        if len(parts) == 1:
            return parts[0]
        numbers = np.concatenate([part.cue_numbers() for part in parts])
        places = (np.concatenate(values) for values in list(zip(*parts, strict=True))[1:4])
        return cls.from_scattered(len(parts[0].counts), numbers, *places)

    @classmethod
    def from_chunks(cls, chunks: Sequence["Matches"]) -> "Matches":
        """Join the matches of consecutive runs of cues."""
        if len(chunks) == 1:
            return chunks[0]
        starts = starts_of(np.concatenate([chunk.counts for chunk in chunks]))
        fields = list(zip(*chunks, strict=True))[1:]
        return cls._make([starts, *(None if parts[0] is None else np.concatenate(parts) for parts in fields)])

    @property
    def counts(self) -> Counts:
        """The number of places of each cue."""
        return np.ones(len(self.rows), np.int64) if self.starts is None else np.diff(self.starts)

    def cue_numbers(self) -> Counts:
        """Return, for each place, the position of its cue."""
        if self.starts is None:
            return np.arange(len(self.rows))
        return np.repeat(np.arange(len(self.starts) - 1), self.counts)

    def of_cues(self, numbers: NDArray[np.int32] | Counts) -> tuple["Matches", Counts]:
        """Return the matches of these cues, which may repeat, and where each place came from."""
        starts, places = (None, numbers) if self.starts is None else entries_of(self.starts, numbers)
        by_place = (None if values is None else values.take(places) for values in self[1:4])
        runners_up = None if self.runner_up_costs is None else self.runner_up_costs.take(numbers)
        return Matches._make([starts, *by_place, runners_up]), places  # type: ignore[return-value]

    def where(self, is_kept: NDArray[np.bool]) -> "Matches":
        """Return only these places. If each cue has one place, the others become vacant."""
        if self.starts is None:
            assert self.overlaps is not None
            return self._replace(rows=np.where(is_kept, self.rows, NO_ROW), overlaps=self.overlaps * is_kept)
        by_place = (None if values is None else values[is_kept] for values in self[1:4])
        return Matches._make(
            [starts_of(is_kept.view(np.uint8))[self.starts], *by_place, self.runner_up_costs]
        )

    def find_ties(self) -> NDArray[np.bool]:
        """Say for each place whether another pattern costs its cue just as much."""
        assert self.costs is not None
        numbers = self.cue_numbers()
        is_tied = np.zeros(len(numbers), np.bool)
        if self.runner_up_costs is not None:
            is_tied |= self.costs == self.runner_up_costs[numbers]
        equals_next = (self.costs[1:] == self.costs[:-1]) & (numbers[1:] == numbers[:-1])
        is_tied[1:] |= equals_next
        is_tied[:-1] |= equals_next
        return is_tied & (self.rows != NO_ROW)  # type: ignore[no-any-return]


class Backend(ABC):
    """Where the scans run: on this machine's threads, on a GPU or on a cluster.

    The cues are in the columns of `contents`.
    """

    @property
    def name(self) -> str:
        """The device that does the scans, as `Memory.to` takes it."""
        return "cpu"

    def prepare(self, contents: Contents) -> None:  # noqa: B027
        """Do now what the first query would have to."""

    @abstractmethod
    def top_k(self, contents: Contents, cues: Cues, search: Search, k: int) -> TopK:
        """Return each cue's `k` patterns of least cost, of those that qualify."""

    @abstractmethod
    def all_hits(self, contents: Contents, cues: Cues, search: Search) -> Matches:
        """Return every pattern that qualifies."""


def empty_heaps(n_cues: int, k: int, limit: float = ANY_COST) -> Records:
    """Return heaps for `kernels.scan_results.offer`, which take patterns that cost at most `limit`."""
    if n_cues <= 1:
        heaps = np.ndarray((n_cues, k + 1), ENTRY, bytearray(_VACANT * k + _NO_RUNNER_UP))
        if limit < ANY_COST:
            heaps["cost"][:, :k] = limit
        return heaps
    heaps = np.empty((n_cues, k + 1), ENTRY)
    clear_heaps(heaps, limit)
    return heaps


def reopen_heaps(entries: Records) -> None:
    """Turn the sorted lists of a `TopK` back into heaps, in place. With the worst first, a list is a heap."""
    k = entries.shape[1] - 1
    if k > 1:
        entries[:, :k] = entries[:, k - 1 :: -1]


def check_hits(n_hits: int) -> None:
    if n_hits > MAX_HITS:
        raise ValueError(
            f"these cues have more than {MAX_HITS:,} hits, which is the limit for one call; pass fewer "
            "cues at a time, ask for less, or stream the hits to a file with assocmem.write_answers"
        )
