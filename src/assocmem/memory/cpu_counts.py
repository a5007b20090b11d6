"""Drive the scan that counts overlaps, over segments, groups of cues and threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, frozen, starts_of
from assocmem.core.checks import MAX_HITS
from assocmem.core.results import Query, Recalled
from assocmem.core.rules import Cost, Rule
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.kernels.scan import scan_index
from assocmem.kernels.scan_layout import (
    ANY_COST,
    DISTANCE_BITS,
    ENTRY,
    MAX_CUES,
    NO_ROW,
    ROW_BITS,
    TILE_SIZE,
    Records,
)
from assocmem.kernels.scan_results import count_hits, deal_hits
from assocmem.memory.backend import TopK, empty_heaps
from assocmem.memory.segments import Contents

# Starting threads takes about as long as comparing this many pairs. A cue's own costs count as 2,000 pairs.
_PAIRS_FOR_THREADS = 500_000
_PAIRS_PER_CUE = 2_000
# With fewer cues a thread than this, threads share the patterns instead, so that each is read only once.
_CUES_PER_THREAD = 4

_NO_WORDS = frozen(np.empty((0, 0), np.uint64))
_NO_STARTS, _NO_INDICES = frozen(np.empty(0, np.int64)), frozen(np.empty(0, np.int32))
NO_HITS = np.empty(0, np.int64)

# The stages of a scan, which `kernels.scan` describes: steps 1 and 2 are the lead, and step 3 is the rest.
_LEAD, _REST, WHOLE = (True, False), (False, True), (True, True)

Counts = NDArray[np.int64]
Stages = tuple[tuple[bool, bool], ...]

_FIRST_ROOM = 2**20

_MAX_ROWS = 500_000
_FIRST = slice(0, 1)
# Copying bytes is several times quicker than copying records.
_EMPTY_HEAP = np.array([(ANY_COST, NO_ROW, 0), (np.inf, NO_ROW, 0)], ENTRY).tobytes()


def find_best(contents: Contents, cues: Bits, cost: Cost, k: int, n_threads: int | None) -> TopK:
    """Return the `k` patterns of least cost for each cue."""
    heaps = empty_heaps(len(cues), k)
    n_threads = useful_threads(contents, cues, n_threads)
    scan = Scanner(contents, cues, cost, has_probe=k == 1 or cost.max_extra == 0)
    # A pattern with no extra feature always passes the probe. Otherwise every segment leads before the first
    # goes on, so that a good answer in any of them prunes them all.
    stages = (_LEAD,) if cost.max_extra == 0 else (WHOLE,) if len(contents.segments) == 1 else (_LEAD, _REST)
    if n_threads == 1 or len(cues) >= _CUES_PER_THREAD * n_threads:
        run_jobs(
            [scan.run(group, heaps[group], stages) for group in cue_groups(len(cues), n_threads)], n_threads
        )
        return TopK.from_heaps(heaps)

    run_jobs([scan.run(group, heaps[group], (_LEAD,)) for group in cue_groups(len(cues), 1)], 1)
    shares = [empty_heaps(len(cues), k) for _ in range(n_threads * (cost.max_extra > 0))]
    jobs: list[Job] = []
    for part, share in enumerate(shares):
        share["cost"][:, :-1] = heaps["cost"][:, :1]
        jobs += (
            scan.run(group, share[group], (_REST,), (part, n_threads)) for group in cue_groups(len(cues), 1)
        )
    run_jobs(jobs, n_threads)
    return TopK.from_parts([TopK.from_heaps(part) for part in (heaps, *shares)])


class Scanner:
    """The kernel calls that put some cues to every segment."""

    def __init__(self, contents: Contents, cues: Bits, cost: Cost, has_probe: bool) -> None:
        self._contents, self._cues, self._terms, self._has_probe = contents, cues, as_terms(cost), has_probe

    def run(self, group: slice, heaps: Records, stages: Stages, share: tuple[int, int] = (0, 1)) -> Job:
        """Update the heaps of one group of cues."""
        for call in self.calls(group, heaps, stages, share):
            call(NO_HITS)
            yield

    def calls(
        self, group: slice, heaps: Records, stages: Stages, share: tuple[int, int] = (0, 1)
    ) -> Iterator[Callable[[Counts], int]]:
        """Yield each call, which takes room for hits and returns their number. It may be made again.

        `share` is (part, n_parts) of each segment's tiles.
        """
        cues, contents = kernel_cues(self._cues, group), self._contents
        for has_lead, has_rest in stages:
            for segment, first_row in zip(contents.segments, contents.first_rows, strict=False):
                index = segment.block.index
                first_tile, end_tile = (
                    len(index.tile_lacks) * part // share[1] for part in (share[0], share[0] + 1)
                )
                extent = len(contents.vocabulary), first_row, first_tile, end_tile, int(self._has_probe)
                middle = len(heaps) + end_tile - first_tile
                call = _Call((tuple(index), segment.removed, cues, self._terms, extent), heaps)
                call.next_step, end = 0 if has_lead else middle, middle + (end_tile - first_tile) * has_rest
                while call.next_step < end:
                    call.steps = call.next_step, end
                    yield call


@dataclass(slots=True)
class _Call:
    arguments: tuple[Any, Any, Any, Any, Any]
    heaps: Records
    steps: tuple[int, int] = (0, 0)
    next_step: int = 0

    def __call__(self, room: Counts) -> int:
        self.next_step, n_hits = scan_index(*self.arguments, self.steps, self.heaps, room)
        return n_hits


def kernel_cues(cues: Bits, group: slice) -> tuple[NDArray[Any], ...]:
    if isinstance(cues, PackedBits):
        return cues.words[group], _NO_STARTS, _NO_INDICES
    return _NO_WORDS, cues.starts[group.start : group.stop + 1], cues.indices


def cue_groups(n_cues: int, n_threads: int) -> list[slice]:
    """Split the cues into groups of equal size, the same number for each thread."""
    n_groups = min(n_cues, -(-n_cues // (MAX_CUES * n_threads)) * n_threads)
    return [
        slice(*ends) for ends in pairwise(n_cues * part // max(1, n_groups) for part in range(n_groups + 1))
    ]


def useful_threads(contents: Contents, cues: Bits, n_threads: int | None) -> int:
    n_useful = len(cues) * (contents.first_rows[-1] + _PAIRS_PER_CUE) // _PAIRS_FOR_THREADS
    n_threads = max(1, min(count_threads(n_threads), n_useful))
    if n_threads > 1:
        # Otherwise each thread would build its own.
        for segment in contents.segments:
            _ = segment.block.index
    return n_threads


@lru_cache(maxsize=64)
def as_terms(cost: Cost) -> tuple[float, ...]:
    return tuple(map(float, cost))


def find_all(
    contents: Contents, cues: Bits, cost: Cost, limit: float, n_threads: int | None
) -> tuple[Counts, Counts, Counts | None]:
    """Find the patterns that cost at most `limit`. Return where each cue's begin, and their rows.

    Also return their overlaps, unless those are simply the weights of the cues.
    """
    n_threads = useful_threads(contents, cues, n_threads)
    scan, groups = Scanner(contents, cues, cost, has_probe=False), cue_groups(len(cues), n_threads)
    counts, totals = np.zeros(len(cues), np.int64), np.zeros(len(groups), np.int64)
    parts: list[list[Counts]] = [[] for _ in groups]

    def collect(number: int, group: slice) -> Job:
        room, heaps = np.empty(_FIRST_ROOM, np.int64), empty_heaps(group.stop - group.start, 1, limit)
        for call in scan.calls(group, heaps, (WHOLE,)):
            n_hits = call(room)
            totals[number] += n_hits
            check_hits(int(totals.sum()))
            if n_hits > len(room):
                room = np.empty(n_hits, np.int64)
                call(room)
            count_hits(room[:n_hits], counts[group])
            parts[number].append(room[:n_hits].copy())
            yield

    run_jobs([collect(number, group) for number, group in enumerate(groups)], n_threads)
    starts = starts_of(counts)
    hits = np.empty(starts[-1], np.int64)
    run_jobs(
        [_order(found, starts[group], hits) for group, found in zip(groups, parts, strict=True)], n_threads
    )

    distances = None if cost.max_extra == 0 else hits >> ROW_BITS & (1 << DISTANCE_BITS) - 1
    rows = np.bitwise_and(hits, (1 << ROW_BITS) - 1, out=hits)
    if distances is None:
        return starts, rows, None
    return starts, rows, (np.repeat(cues.weights(), counts) + contents.weights_at(rows) - distances) // 2


def check_hits(n_hits: int) -> None:
    if n_hits > MAX_HITS:
        raise ValueError(
            f"these cues have more than {MAX_HITS:,} hits; pass fewer cues at a time, or ask for less"
        )


def _order(parts: list[Counts], starts: Counts, hits: Counts) -> Job:
    """Move the hits of one group of cues to their places in `hits`."""
    ends, latest, is_shuffled = starts.copy(), np.zeros_like(starts), np.zeros(len(starts), np.bool)
    while parts:
        deal_hits(parts.pop(0), ends, latest, is_shuffled, hits)
        yield
    for cue in np.flatnonzero(is_shuffled).tolist():
        hits[starts[cue] : ends[cue]].sort()
        yield


def recall_lone(contents: Contents, query: Query, rule: Rule) -> Recalled | None:
    """Return the answer, or None unless there is one cue, one small segment and a rule with a plain cost."""
    segments, cue = contents.segments, query.aligned.bits
    if (
        len(cue) != 1
        or len(segments) != 1
        or segments[0].n_rows > _MAX_ROWS
        or rule.is_weighted
        or rule.is_calibrated
    ):
        return None
    segment, heaps = segments[0], np.ndarray((1, 2), ENTRY, bytearray(_EMPTY_HEAP))
    n_tiles = -(-segment.n_rows // TILE_SIZE)
    extent, step, end = (len(contents.vocabulary.names), 0, 0, n_tiles, 1), 0, 1 + 2 * n_tiles
    index, arrays, terms = tuple(segment.block.index), kernel_cues(cue, _FIRST), as_terms(rule.cost)
    while step < end:
        step, _ = scan_index(index, segment.removed, arrays, terms, extent, (step, end), heaps, NO_HITS)
    rows, matched, statuses = TopK(heaps).flatten(rule.chance_cost(segment.n_patterns))
    return Recalled(query, None, rows, matched, statuses, None, None, rule.advice)
