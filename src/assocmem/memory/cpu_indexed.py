"""Drive the scan of the index, over segments, groups of cues and threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, frozen, starts_of
from assocmem.core.rules import Cost, Formula
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.inputs.cues import count_stored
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
from assocmem.kernels.scan_results import cost_hits, count_hits, deal_hits
from assocmem.memory.backend import Counts, Matches, Search, TopK, check_hits, empty_heaps
from assocmem.memory.segments import Contents

# Starting threads takes about as long as comparing this many pairs. A cue's own costs count as 2,000 pairs.
_PAIRS_FOR_THREADS = 500_000
_PAIRS_PER_CUE = 2_000
# With fewer cues a thread than this, threads share the patterns instead, so that each is read only once.
_CUES_PER_THREAD = 4

_NO_WORDS = frozen(np.empty((0, 0), np.uint64))
_NO_STARTS, _NO_INDICES = frozen(np.empty(0, np.int64)), frozen(np.empty(0, np.int32))
_NO_HITS = np.empty(0, np.int64)

# The stages of a scan, which `kernels.scan` describes: steps 1 and 2 are the lead, and step 3 is the rest.
_LEAD, _REST, _WHOLE = (True, False), (False, True), (True, True)

Stages = tuple[tuple[bool, bool], ...]

# Hits that one kernel call can return before it must be made again with more room.
_FIRST_ROOM = 2**20

# Up to this many patterns, planning jobs and threads for one cue would take longer than its scan.
_MAX_ROWS_FOR_ONE_CALL = 500_000
_FIRST_CUE = slice(0, 1)
# Copying bytes is several times quicker than copying records.
_VACANT, _NO_RUNNER_UP = (np.array([(cost, NO_ROW, 0)], ENTRY).tobytes() for cost in (ANY_COST, np.inf))


def find_best(contents: Contents, cues: Bits, search: Search, k: int) -> TopK:
    """Return the `k` patterns of least cost for each cue."""
    cost, segments = search.rule.cost, contents.segments
    has_probe = k == 1 or cost.max_extra == 0
    is_one_segment = len(segments) == 1 and search.segments is None
    if len(cues) == 1 and is_one_segment and segments[0].n_rows <= _MAX_ROWS_FOR_ONE_CALL:
        return _find_for_one_cue(contents, cues, search, k, has_probe)
    heaps = empty_heaps(len(cues), k, search.limit)
    n_threads = _useful_threads(contents, cues, search)
    scan = _Scanner(contents, cues, search, has_probe)
    # A pattern with no extra feature always passes the probe. Otherwise every segment leads before the first
    # goes on, so that a good answer in any of them prunes them all.
    stages = (_LEAD,) if cost.max_extra == 0 else (_WHOLE,) if len(segments) == 1 else (_LEAD, _REST)
    if n_threads == 1 or len(cues) >= _CUES_PER_THREAD * n_threads:
        run_jobs(
            [scan.run(group, heaps[group], stages) for group in _cue_groups(len(cues), n_threads)], n_threads
        )
        return TopK.from_heaps(heaps)

    run_jobs([scan.run(group, heaps[group], (_LEAD,)) for group in _cue_groups(len(cues), 1)], 1)
    shares = [empty_heaps(len(cues), k) for _ in range(n_threads * (cost.max_extra > 0))]
    jobs: list[Job] = []
    for part, share in enumerate(shares):
        share["cost"][:, :-1] = heaps["cost"][:, :1]
        jobs += (
            scan.run(group, share[group], (_REST,), (part, n_threads)) for group in _cue_groups(len(cues), 1)
        )
    run_jobs(jobs, n_threads)
    return TopK.from_parts([TopK.from_heaps(part) for part in (heaps, *shares)])


def _find_for_one_cue(contents: Contents, cue: Bits, search: Search, k: int, has_probe: bool) -> TopK:
    segment, heaps = (
        contents.segments[0],
        np.ndarray((1, k + 1), ENTRY, bytearray(_VACANT * k + _NO_RUNNER_UP)),
    )
    if search.limit < ANY_COST:
        heaps["cost"][0, :k] = search.limit
    n_tiles = -(-segment.n_rows // TILE_SIZE)
    extent, step, end = (len(contents.vocabulary), 0, 0, n_tiles, int(has_probe)), 0, 1 + 2 * n_tiles
    index, excluded = tuple(segment.block.index), search.excluded_rows(contents, 0)
    arrays, terms = _kernel_cues(cue, _FIRST_CUE), as_terms(search.rule.cost, search.margin)
    while step < end:
        step, _ = scan_index(index, excluded, arrays, terms, extent, (step, end), heaps, _NO_HITS)
    return TopK.from_heaps(heaps)


class _Scanner:
    """The kernel calls that put some cues to the segments of a search."""

    def __init__(self, contents: Contents, cues: Bits, search: Search, has_probe: bool) -> None:
        self._contents, self._cues, self._has_probe = contents, cues, has_probe
        self._terms = as_terms(search.rule.cost, search.margin)
        self._excluded = {
            number: search.excluded_rows(contents, number) for number in search.segment_numbers(contents)
        }

    def run(self, group: slice, heaps: Records, stages: Stages, share: tuple[int, int] = (0, 1)) -> Job:
        """Update the heaps of one group of cues."""
        for call in self.calls(group, heaps, stages, share):
            call(_NO_HITS)
            yield

    def calls(
        self, group: slice, heaps: Records, stages: Stages, share: tuple[int, int] = (0, 1)
    ) -> Iterator[Callable[[Counts], int]]:
        """Yield each call, which takes room for hits and returns their number. It may be made again.

        `share` is (part, n_parts) of each segment's tiles.
        """
        cues, contents = _kernel_cues(self._cues, group), self._contents
        for has_lead, has_rest in stages:
            for number, excluded in self._excluded.items():
                index, first_row = contents.segments[number].block.index, contents.first_rows[number]
                first_tile, end_tile = (
                    len(index.tile_lacks) * part // share[1] for part in (share[0], share[0] + 1)
                )
                extent = len(contents.vocabulary), first_row, first_tile, end_tile, int(self._has_probe)
                middle = len(heaps) + end_tile - first_tile
                call = _Call((tuple(index), excluded, cues, self._terms, extent), heaps)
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


def _kernel_cues(cues: Bits, group: slice) -> tuple[NDArray[Any], ...]:
    if isinstance(cues, PackedBits):
        return cues.words[group], _NO_STARTS, _NO_INDICES
    return _NO_WORDS, cues.starts[group.start : group.stop + 1], cues.indices


def _cue_groups(n_cues: int, n_threads: int) -> list[slice]:
    """Split the cues into groups of equal size, the same number for each thread."""
    n_groups = min(n_cues, -(-n_cues // (MAX_CUES * n_threads)) * n_threads)
    return [
        slice(*ends) for ends in pairwise(n_cues * part // max(1, n_groups) for part in range(n_groups + 1))
    ]


def _useful_threads(contents: Contents, cues: Bits, search: Search) -> int:
    n_useful = len(cues) * (contents.first_rows[-1] + _PAIRS_PER_CUE) // _PAIRS_FOR_THREADS
    n_threads = min(count_threads(search.n_threads), n_useful) if n_useful > 1 else 1
    if n_threads > 1:
        # Otherwise each thread would build its own.
        for number in search.segment_numbers(contents):
            _ = contents.segments[number].block.index
    return n_threads


@lru_cache(maxsize=64)
def as_terms(cost: Cost, margin: float) -> tuple[float, ...]:
    """Return a rule's cost as the kernels take it. An unknown formula raises ValueError."""
    return tuple(map(float, (Formula(cost.formula), *cost[1:], margin)))


def find_all(contents: Contents, cues: Bits, search: Search) -> Matches:
    """Return every pattern that costs at most the search's limit."""
    cost, n_threads = search.rule.cost, _useful_threads(contents, cues, search)
    scan, groups = _Scanner(contents, cues, search, has_probe=False), _cue_groups(len(cues), n_threads)
    counts, totals = np.zeros(len(cues), np.int64), np.zeros(len(groups), np.int64)
    parts: list[list[Counts]] = [[] for _ in groups]

    def collect(number: int, group: slice) -> Job:
        room, heaps = np.empty(_FIRST_ROOM, np.int64), empty_heaps(group.stop - group.start, 1, search.limit)
        for call in scan.calls(group, heaps, (_WHOLE,)):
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

    is_by_distance = cost[:3] == Cost()[:3]
    if is_by_distance and cost.max_extra == 0:
        return Matches(starts, np.bitwise_and(hits, (1 << ROW_BITS) - 1, out=hits), None)
    distances = hits >> ROW_BITS & (1 << DISTANCE_BITS) - 1
    rows = np.bitwise_and(hits, (1 << ROW_BITS) - 1, out=hits)
    cue_weights, weights = cues.weights(), contents.weights_at(rows)
    overlaps = (np.repeat(cue_weights, counts) + weights - distances) // 2
    if is_by_distance:
        return Matches(starts, rows, overlaps)
    n_features, costs = len(contents.vocabulary), np.empty(len(rows))
    n_unseen = cue_weights - count_stored(cues, n_features)
    cost_hits(as_terms(cost, 0.0), n_features, cue_weights, n_unseen, starts, overlaps, weights, costs)
    return Matches.from_unordered(starts, rows, overlaps, costs)


def _order(parts: list[Counts], starts: Counts, hits: Counts) -> Job:
    """Move the hits of one group of cues to their places in `hits`."""
    ends, latest, is_shuffled = starts.copy(), np.zeros_like(starts), np.zeros(len(starts), np.bool)
    while parts:
        deal_hits(parts.pop(0), ends, latest, is_shuffled, hits)
        yield
    for cue in np.flatnonzero(is_shuffled).tolist():
        hits[starts[cue] : ends[cue]].sort()
        yield
