"""Drive the scan for soft cues, over segments, groups of cues and threads."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.threads import Job, useful_threads
from assocmem.kernels.weighted_soft import GROUP, ListedRows, Totals, scan_soft
from assocmem.memory.backend import Floats, Search, TopK, empty_heaps
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.scans.common import competing_rows, scan_in_groups

# Stored patterns are turned into lists this many bytes at a time. The lists take up to 32 times as much, and
# then still fit a second-level cache.
_PART_BYTES = 2**15
# One call does about this many additions for each lane, which take a few milliseconds.
_ADDITIONS_PER_CALL = 2**25

_NO_TOTALS = Totals(np.zeros(0), np.zeros(0), np.zeros(0))


def find_soft(
    contents: Contents, ratios: Floats, bases: Floats, search: Search, k: int, totals: Totals = _NO_TOTALS
) -> TopK:
    """Return each cue's `k` best patterns, and fill `totals`.

    `ratios` has the memory's columns, and `bases` has its rows.
    """
    heaps = empty_heaps(len(ratios), k, search.limit)

    def scan(rows: ListedRows, is_first: bool, cues: slice) -> Job:
        stored = totals.stored[cues]
        own = Totals(stored, totals.strangers[cues], totals.rates)
        if not is_first:
            own = Totals(np.empty_like(stored), _NO_TOTALS.strangers, totals.rates)
        scan_soft(rows, ratios[cues], search.margin, heaps[cues], own)
        if not is_first:
            np.logaddexp(stored, own.stored, out=stored)
        yield

    for number, rows in enumerate(_parts(contents, bases, search)):
        n_additions = len(rows.indices) + len(rows.bases) + len(contents.vocabulary)
        n_threads = useful_threads(search.n_threads, len(ratios) * n_additions, _ADDITIONS_PER_CALL // 2)
        most = _ADDITIONS_PER_CALL // n_additions
        scan_in_groups(partial(scan, rows, number == 0), len(ratios), n_threads, most=most, lanes=GROUP)
    return TopK.from_heaps(heaps)


def _parts(contents: Contents, bases: Floats, search: Search) -> Iterator[ListedRows]:
    """Yield the patterns in parts, in each of which some compete."""
    bases = np.where(competing_rows(contents, search), bases, -np.inf)
    for number in search.segment_numbers(contents):
        block, first = contents.segments[number].block, contents.first_rows[number]
        own = bases[first : first + block.n_rows]
        size = max(1, _PART_BYTES * block.n_rows // max(1, block.n_bytes))
        for start in range(0, block.n_rows, size):
            part = own[rows := slice(start, start + size)]
            if not len(live := part[part > -np.inf]):
                continue
            ones = _listed(block) if block.n_rows <= size else block.bits.take(rows).to_sparse()
            largest, heaviest = float(np.abs(live).max()), int(ones.weights().max())
            yield ListedRows(ones.starts, ones.indices, part, largest, heaviest, first + start)


@prepared_once
def _listed(block: Block) -> SparseBits:
    """Keep the lists of a small block, such as a codebook, which a lone cue would spend its time on."""
    return block.bits.to_sparse()
