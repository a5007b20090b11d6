"""Drive the scan kernel over segments, groups of cues and threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.binary.contents import Contents
from assocmem.binary.topk import TopK, empty_heaps
from assocmem.core.bits import Bits, PackedBits, frozen
from assocmem.core.rules import Cost
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.kernels.scan import scan_index
from assocmem.kernels.scan_layout import MAX_CUES, Records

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
