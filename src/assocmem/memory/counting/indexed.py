"""Drive the scan of the index, over segments, groups of cues and threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from assocmem.core.bits import Bits
from assocmem.core.threads import Job, run_jobs, useful_threads
from assocmem.kernels.scan import scan_index
from assocmem.kernels.scan_layout import (
    MAX_CUES,
    TILE_SIZE,
    Records,
)
from assocmem.memory.backend import Counts, Search, TopK, empty_heaps
from assocmem.memory.counting.kernel_arguments import NO_HITS, as_terms, kernel_cues
from assocmem.memory.stored.segments import Contents

# Starting threads takes about as long as comparing this many pairs. A cue's own costs count as 2,000 pairs.
_PAIRS_FOR_THREADS = 500_000
_PAIRS_PER_CUE = 2_000
# With fewer cues a thread than this, threads share the patterns instead, so that each is read only once.
_CUES_PER_THREAD = 4

# The stages of a scan, which `kernels.scan` describes: steps 1 and 2 are the lead, and step 3 is the rest.
_LEAD, _REST, _WHOLE = (True, False), (False, True), (True, True)

Stages = tuple[tuple[bool, bool], ...]


def find_best(contents: Contents, cues: Bits, search: Search, heaps: Records) -> TopK:
    """Return the patterns of least cost for each cue, of those in the search and those in its heap."""
    cost, numbers, k = search.rule.cost, search.segment_numbers(contents), heaps.shape[1] - 1
    has_probe = k == 1 or cost.max_extra == 0
    n_threads = threads_for(contents, cues, search)
    if len(heaps) == len(numbers) == n_threads == 1:
        return _find_for_one_cue(contents, cues, search, numbers[0], heaps, has_probe)
    scan = Scanner(contents, cues, search, has_probe)
    # A pattern with no extra feature always passes the probe. Otherwise every segment leads before the first
    # goes on, so that a good answer in any of them prunes them all.
    stages = (_LEAD,) if cost.max_extra == 0 else (_WHOLE,) if len(numbers) == 1 else (_LEAD, _REST)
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


def _find_for_one_cue(
    contents: Contents, cue: Bits, search: Search, number: int, heaps: Records, has_probe: bool
) -> TopK:
    """Call the kernel directly. Planning jobs would take as long as scanning 100,000 patterns."""
    segment = contents.segments[number]
    n_tiles = -(-segment.n_rows // TILE_SIZE)
    extent = len(contents.vocabulary), contents.first_rows[number], 0, n_tiles, int(has_probe)
    index, excluded = tuple(segment.block.index), search.excluded_rows(contents, number)
    arrays, terms = kernel_cues(cue), as_terms(search.rule.cost, search.margin)
    step, end = 0, 1 + 2 * n_tiles
    while step < end:
        step, _ = scan_index(index, excluded, arrays, terms, extent, (step, end), heaps, NO_HITS)
    return TopK.from_heaps(heaps)


class Scanner:
    """The kernel calls that put some cues to the segments of a search."""

    def __init__(self, contents: Contents, cues: Bits, search: Search, has_probe: bool) -> None:
        self._contents, self._cues, self._has_probe = contents, cues, has_probe
        self._terms = as_terms(search.rule.cost, search.margin)
        # The indexes are built here, or else each thread would build its own.
        self._segments = [
            (
                contents.segments[number].block.index,
                contents.first_rows[number],
                search.excluded_rows(contents, number),
            )
            for number in search.segment_numbers(contents)
        ]

    def run(self, group: slice, heaps: Records, stages: Stages, share: tuple[int, int] = (0, 1)) -> Job:
        """Update the heaps of one group of cues."""
        for call in self.calls(group, heaps, stages, share):
            call(NO_HITS)
            yield

    def calls(
        self, group: slice, heaps: Records, stages: Stages = (_WHOLE,), share: tuple[int, int] = (0, 1)
    ) -> Iterator[Callable[[Counts], int]]:
        """Yield each call, which takes room for hits and returns their number. It may be made again.

        `share` is (part, n_parts) of each segment's tiles.
        """
        cues, contents = kernel_cues(self._cues, group), self._contents
        for has_lead, has_rest in stages:
            for index, first_row, excluded in self._segments:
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


def cue_groups(n_cues: int, n_threads: int) -> list[slice]:
    """Split the cues into groups of equal size, the same number for each thread."""
    n_groups = min(n_cues, -(-n_cues // (MAX_CUES * n_threads)) * n_threads)
    return [
        slice(*ends) for ends in pairwise(n_cues * part // max(1, n_groups) for part in range(n_groups + 1))
    ]


def threads_for(contents: Contents, cues: Bits, search: Search) -> int:
    n_pairs = len(cues) * (contents.first_rows[-1] + _PAIRS_PER_CUE)
    return useful_threads(search.n_threads, n_pairs, _PAIRS_FOR_THREADS)
