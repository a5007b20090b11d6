"""Gather every pattern that qualifies, from whichever scans serve the segments, and put them in order."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from assocmem.core.bits import starts_of
from assocmem.core.rules import Cost
from assocmem.core.threads import Job, run_jobs
from assocmem.inputs.cues import Cues, count_stored
from assocmem.kernels.scan_layout import DISTANCE_BITS, ROW_BITS, Records
from assocmem.kernels.scan_results import cost_hits, count_hits, deal_hits
from assocmem.memory.backend import Counts, Matches, Search, check_hits, empty_heaps
from assocmem.memory.counting.indexed import cue_groups, threads_for
from assocmem.memory.counting.kernel_arguments import NO_HITS, as_terms
from assocmem.memory.stored.segments import Contents

HitScan = Callable[[slice, Records], Iterator[Callable[[Counts], int]]]
"""Takes a group of cues and their limits, and yields calls. Each fills room with hits, and counts all."""

# Hits that one kernel call can return before it must be made again with more room.
_FIRST_ROOM = 2**20
_DISTANCE = Cost()[:3]


def find_all(contents: Contents, cues: Cues, search: Search, scans: Sequence[HitScan]) -> Matches:
    """Return every pattern that costs at most the search's limit, for complete cues."""
    n_cues, n_threads = len(cues), threads_for(contents, cues.bits, search)
    groups = [slice(0, 1)] if n_cues == 1 else cue_groups(n_cues, n_threads)
    parts: list[list[Counts]] = [[] for _ in groups]
    n_found = 0  # Threads may lose an addition, so the limit is checked again at the end.

    def collect(number: int, group: slice) -> Job:
        nonlocal n_found
        room = np.empty(min(_FIRST_ROOM, n_cues * contents.first_rows[-1] + 1), np.int64)
        limits = empty_heaps(group.stop - group.start, 1, search.limit)
        for scan in scans:
            for call in scan(group, limits):
                n_hits = call(room)
                if n_hits:
                    check_hits(n_found := n_found + n_hits)
                    if n_hits > len(room):
                        room = np.empty(n_hits, np.int64)
                        call(room)
                    parts[number].append(room[:n_hits].copy())
                yield

    run_jobs([collect(number, group) for number, group in enumerate(groups)], n_threads)
    if n_cues == 1:
        return matches_of_one_cue(contents, cues, search, np.concatenate([NO_HITS, *parts[0]]))
    counts = np.zeros(n_cues, np.int64)
    for group, found in zip(groups, parts, strict=True):
        for part in found:
            count_hits(part, counts[group])
    starts = starts_of(counts)
    check_hits(starts[-1])
    hits = np.empty(starts[-1], np.int64)
    run_jobs(
        [_order(found, starts[group], hits) for group, found in zip(groups, parts, strict=True)], n_threads
    )
    return _as_matches(contents, cues, search.rule.cost, starts, hits)


def matches_of_one_cue(contents: Contents, cue: Cues, search: Search, hits: Counts) -> Matches:
    """Put the hits that a kernel wrote in order, in place."""
    hits.sort()
    return _as_matches(contents, cue, search.rule.cost, np.array([0, len(hits)]), hits)


def _as_matches(contents: Contents, cues: Cues, cost: Cost, starts: Counts, hits: Counts) -> Matches:
    is_by_distance = cost[:3] == _DISTANCE
    if is_by_distance and cost.max_extra == 0:
        return Matches(starts, np.bitwise_and(hits, (1 << ROW_BITS) - 1, out=hits), None)
    distances = hits >> ROW_BITS & (1 << DISTANCE_BITS) - 1
    rows = np.bitwise_and(hits, (1 << ROW_BITS) - 1, out=hits)
    cue_weights, weights = cues.bits.weights(), contents.weights_at(rows)
    overlaps = (cue_weights.repeat(starts[1:] - starts[:-1]) + weights - distances) // 2
    if is_by_distance:
        return Matches(starts, rows, overlaps)
    n_features, costs = len(contents.vocabulary), np.empty(len(rows))
    n_unseen = cue_weights - count_stored(cues.bits, n_features)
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
