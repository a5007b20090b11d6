"""Drive the scan for soft cues, over segments, groups of cues and threads."""

import weakref
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.threads import run_chunks
from assocmem.kernels.weighted_soft import GROUP, ListedRows, scan_soft, total_soft
from assocmem.memory.backend import Floats, Search, TopK, empty_heaps
from assocmem.memory.segments import Block, Contents

# Stored patterns are turned into lists this many bytes at a time. The lists take up to 32 times as much, and
# then still fit a second-level cache.
_PART_BYTES = 2**15
# One call does about this many additions for each lane, which take a few milliseconds.
_ADDITIONS_PER_CALL = 2**25

# Only for blocks of one part, such as codebooks, which a lone cue would otherwise spend its time on.
_LISTS: weakref.WeakKeyDictionary[Block, SparseBits] = weakref.WeakKeyDictionary()


def find_soft(contents: Contents, ratios: Floats, bases: Floats, search: Search, k: int) -> TopK:
    """Return each cue's `k` best patterns. `ratios` has the memory's columns, and `bases` its rows."""
    heaps = empty_heaps(len(ratios), k, search.limit)

    def scan(rows: ListedRows, cues: slice) -> None:
        scan_soft(rows, ratios[cues], search.margin, heaps[cues])

    _run(scan, contents, bases, search, len(ratios))
    return TopK.from_heaps(heaps)


def soft_totals(
    contents: Contents, ratios: Floats, bases: Floats, rates: Floats, search: Search
) -> tuple[Floats, Floats]:
    """Return the two log likelihoods of `total_soft`, over all the patterns that compete."""
    totals, any_word = np.full(len(ratios), -np.inf), np.empty(len(ratios))

    def add(rows: ListedRows, cues: slice) -> None:
        if totals[cues.start] == -np.inf:
            total_soft(rows, ratios[cues], rates, totals[cues], any_word[cues])
        else:
            more = np.empty_like(totals[cues])
            total_soft(rows, ratios[cues], rates, more, any_word[cues])
            totals[cues] = np.logaddexp(totals[cues], more)

    _run(add, contents, bases, search, len(ratios))
    return totals, any_word


def _run(
    work: Callable[[ListedRows, slice], None], contents: Contents, bases: Floats, search: Search, n_cues: int
) -> None:
    for rows in _parts(contents, bases, search):
        n_additions = len(rows.indices) + len(rows.bases) + len(contents.vocabulary)
        size = GROUP * max(1, _ADDITIONS_PER_CALL // (GROUP * n_additions))
        run_chunks(partial(work, rows), n_cues, size, search.n_threads)


def _parts(contents: Contents, bases: Floats, search: Search) -> Iterator[ListedRows]:
    """Yield the patterns in parts, in each of which some compete."""
    for number in search.segment_numbers(contents):
        block, first = contents.segments[number].block, contents.first_rows[number]
        own = bases[first : first + block.n_rows].copy()
        own[np.flatnonzero(search.excluded_rows(contents, number))] = -np.inf
        size = max(1, _PART_BYTES * block.n_rows // max(1, block.n_bytes))
        for start in range(0, block.n_rows, size):
            part = own[start : start + size]
            if not len(live := part[part > -np.inf]):
                continue
            if (ones := _LISTS.get(block)) is None:
                ones = block.bits.take(slice(start, start + size)).to_sparse()
                if block.n_rows <= size:
                    _LISTS[block] = ones
            largest, heaviest = float(np.abs(live).max()), int(ones.weights().max())
            yield ListedRows(ones.starts, ones.indices, part, largest, heaviest, first + start)
