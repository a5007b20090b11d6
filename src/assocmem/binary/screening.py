"""Screens: every pattern within a limit of cost, in order of distance and then of row."""

import numpy as np

from assocmem.binary.contents import Contents
from assocmem.binary.scanning import WHOLE, Counts, Scanner, cue_groups, useful_threads
from assocmem.binary.topk import empty_heaps
from assocmem.core.bits import Bits, starts_of
from assocmem.core.checks import MAX_HITS
from assocmem.core.rules import Cost
from assocmem.core.threads import Job, run_jobs
from assocmem.kernels.scan_layout import DISTANCE_BITS, ROW_BITS
from assocmem.kernels.scan_results import count_hits, deal_hits

_FIRST_ROOM = 2**20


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
