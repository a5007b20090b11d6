"""Drive the scans that count every row, over segments, groups of cues and threads."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from assocmem.core.bits import Bits, PackedBits, SparseBits, frozen
from assocmem.core.threads import Job, run_jobs, useful_threads
from assocmem.inputs.cues import Cues, count_known, take_cues
from assocmem.kernels.row_selection import line_room
from assocmem.kernels.row_sorting import sorting_room
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_rows import (
    pack_cues,
    packed_room,
    scan_packed_rows,
    scan_posting_lists,
    scan_sparse_rows,
)
from assocmem.kernels.simd_counts import RUN
from assocmem.kernels.simd_float import LANES
from assocmem.memory.backend import Counts, Search
from assocmem.memory.counting.choice import suits_postings
from assocmem.memory.counting.kernel_arguments import NO_HITS, as_terms, clear_marks, cue_sizes
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.postings import posting_lists
from assocmem.memory.stored.segments import Contents

# A longer list is sorted by counting, since inserting moves half of it for each pattern.
LONGEST_INSERTED = 48
# The counts of this many rows stay in the first cache, and this many bytes of rows in the second.
_TILE_ROWS, _TILE_BYTES = 1024, 2**19
# Each posting list is searched once for each tile, so those tiles fill the second cache.
_POSTING_TILE_ROWS = 2**16
# Each tile sorts a long list anew, so it has this many rows for each place, as far as the cache allows.
_ROWS_PER_PLACE = 256

# Work is counted in bytes of rows that are compared with a cue. One call takes some 30 ms with AVX2.
_WORK_PER_CALL = 2**29
_WORK_PER_ROW, _WORK_PER_CUE, _WORK_PER_PLACE = 16, 2**13, 2**9
# Reading or rearranging the rows takes as long as this many cues do, so a call has more if it can.
_CUES_PER_READING, _CUES_PER_CALL = LANES, 128
# Starting threads takes about as long as this much work.
_WORK_FOR_THREADS = 2**24

_NO_SIZES = np.empty((0, 3), np.int64)


def find_by_rows(
    contents: Contents, cues: Cues, search: Search, numbers: Sequence[int], best: Records
) -> None:
    """Offer the patterns of these segments, in rising order, to sorted lists as `TopK` has them."""
    n_cues, k = len(best), best.shape[1] - 1
    scanners: list[RowScanner] = []
    for number in numbers:
        if not scanners and is_one_tile(contents.segments[number].block, cues, k):
            find_in_one_tile(contents, cues.bits, search, number, best)
        else:
            scanners.append(RowScanner(contents, cues, search, number))
    if not scanners:
        return
    work = sum(_work_per_cue(contents.segments[number].block, k) for number in numbers)
    n_threads = useful_threads(search.n_threads, n_cues * work, _WORK_FOR_THREADS)
    size = max(_CUES_PER_CALL, _WORK_PER_CALL // max(1, work))
    size = max(1, min(size, _WORK_PER_CALL // (k * _WORK_PER_PLACE), -(-n_cues // n_threads)))

    def scan(group: slice) -> Job:
        for scanner in scanners:
            for call in scanner.calls(group, best[group]):
                call(NO_HITS)
                yield

    run_jobs([scan(slice(first, min(first + size, n_cues))) for first in range(0, n_cues, size)], n_threads)


def is_one_tile(block: Block, cues: Cues, k: int) -> bool:
    return len(cues.bits) == 1 and k <= LONGEST_INSERTED and cues.is_complete and block.is_small


def find_in_one_tile(
    contents: Contents, cue: Bits, search: Search, number: int, best: Records, hits: Counts = NO_HITS
) -> int:
    """Make the one call that `is_one_tile` allows, without any planning. Return its number of hits."""
    block = contents.segments[number].block
    bits, terms, n_features = block.bits, as_terms(search.rule.cost, search.margin), len(contents.vocabulary)
    size, (present, sizes) = block.n_rows + -block.n_rows % RUN, _like_rows(cue, bits, n_features)
    extent, excluded = (n_features, contents.first_rows[number], size), search.excluded_rows(contents, number)
    if isinstance(bits, PackedBits):
        room, lines = _room_for_one_tile(threading.get_ident(), size, bits.words.shape[1])
        return scan_packed_rows(
            (bits.words, *room), extent, excluded, present, None, sizes, terms, best, lines, None, hits
        )
    rows, lines = (bits.starts, bits.indices, clear_marks(bits.n_features)), line_room(1, size)
    return scan_sparse_rows(rows, extent, excluded, present, None, sizes, terms, best, lines, None, hits)


@lru_cache(maxsize=32)
def _room_for_one_tile(_thread: int, size: int, n_words: int) -> tuple[tuple[Records, Any, Counts], Any]:
    return packed_room(1, size, n_words, size), line_room(1, size)


class RowScanner:
    """The kernel calls that put some cues to one segment."""

    def __init__(self, contents: Contents, cues: Cues, search: Search, number: int) -> None:
        self._block, self._cues = contents.segments[number].block, cues
        self._bits, self._excluded = self._block.bits, search.excluded_rows(contents, number)
        self._n_features, self._first_row = len(contents.vocabulary), contents.first_rows[number]
        self._terms, self._lists = as_terms(search.rule.cost, search.margin), None
        self._row_bytes = self._block.n_bytes // self._block.n_rows + 1
        kinds = [bits for bits in (cues.bits, cues.absent, cues.unknown) if bits is not None]
        if isinstance(self._bits, SparseBits) and suits_postings(contents.segments[number], *kinds):
            self._lists = posting_lists(self._block)[:2]

    def calls(self, group: slice, best: Records) -> Iterator[Callable[[Counts], int]]:
        """Yield each call for a group of cues. It takes room for hits, and returns their number."""
        n_rows, k = self._block.n_rows, best.shape[1] - 1
        cues, size, lines = self._cues_of(group), self._tile_size(k), line_room(len(best), n_rows)
        sorting = sorting_room(size + k) if k > LONGEST_INSERTED else None
        tile_work = size * (self._row_bytes + _WORK_PER_ROW) * (len(best) + _CUES_PER_READING)
        step = size * max(1, _WORK_PER_CALL // tile_work)
        for first in range(0, n_rows, step):
            scan = self._kernel_for(first, min(first + step, n_rows), len(best), size)
            place = (self._n_features, self._first_row + first, size), self._excluded[first : first + step]
            yield partial(scan, *place, *cues, self._terms, best, lines, sorting)

    def _cues_of(self, group: slice) -> tuple[Any, Any, Counts]:
        """Return the kernels' `present`, `known` or `others`, and `sizes`."""
        cues = self._cues
        present, sizes = _like_rows(_take(cues.bits, group), self._bits, self._n_features)
        if (listed := cues.unknown if cues.absent is None else cues.absent) is None:
            return present, None, sizes
        others, _ = _like_rows(_take(listed, group), self._bits, self._n_features)
        chosen = take_cues(cues, group)
        sizes = cue_sizes(chosen.bits, count_known(chosen), self._n_features)
        if isinstance(self._bits, SparseBits):
            return present, (others, cues.absent is not None), sizes
        stored = np.s_[:, : self._bits.words.shape[1]]
        return present, ~others[stored] if cues.absent is None else present[stored] | others[stored], sizes

    def _tile_size(self, k: int) -> int:
        size = (
            min(_TILE_ROWS, _TILE_BYTES // self._row_bytes + 1) if self._lists is None else _POSTING_TILE_ROWS
        )
        if k > LONGEST_INSERTED:
            cached = 2 * _TILE_BYTES // self._row_bytes
            size = max(size, 2 * k, min(_ROWS_PER_PLACE * k, cached))
        return -(-min(size, self._block.n_rows) // RUN) * RUN

    def _kernel_for(self, first: int, end: int, n_cues: int, size: int) -> Callable[..., int]:
        """Return the kernel that suits the segment, with these rows as its first argument."""
        bits = self._bits
        if isinstance(bits, PackedBits):
            room = packed_room(n_cues, end - first, bits.words.shape[1], size)
            return partial(scan_packed_rows, (bits.words[first:end], *room))
        starts = bits.starts[first : end + 1]
        if self._lists is None:
            return partial(scan_sparse_rows, (starts, bits.indices, clear_marks(bits.n_features)))
        return partial(scan_posting_lists, (starts, first, self._lists))


def _take(bits: Bits, group: slice) -> Bits:
    """Return some rows without copying their ones, so that sparse ones need not start at 0."""
    if isinstance(bits, PackedBits):
        return bits.take(group)
    return SparseBits(bits.starts[group.start : group.stop + 1], bits.indices, bits.n_features)


def _like_rows(cues: Bits, rows: Bits, n_features: int) -> tuple[Any, Counts]:
    """Return cues in the form of the rows, and their sizes if they are complete."""
    if isinstance(cues, PackedBits) and isinstance(rows, PackedBits):
        if cues.n_features == n_features:
            return cues.words, _NO_SIZES
        return cues.words, cue_sizes(cues, np.full(len(cues), n_features), n_features)
    listed, n_words = cues.to_sparse(), rows.words.shape[1] if isinstance(rows, PackedBits) else 0
    words, sizes = np.zeros((len(listed), n_words), np.uint64), np.empty((len(listed), 3), np.int64)
    pack_cues(listed.starts, listed.indices, n_features, words, sizes)
    return frozen(words) if isinstance(rows, PackedBits) else (listed.starts, listed.indices), sizes


def _work_per_cue(block: Block, k: int) -> int:
    n_bytes = block.n_bytes * max(LANES, block.n_rows) // block.n_rows
    return n_bytes + block.n_rows * _WORK_PER_ROW + _WORK_PER_CUE + k * _WORK_PER_PLACE
