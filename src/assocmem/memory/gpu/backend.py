"""The back end that scans on a GPU.

The GPU gives each cue's greatest overlap with each tile of patterns, without writing the other overlaps.
From those the CPU works out how much overlap a pattern of each weight needs to matter. The GPU counts again
in the few tiles that reach it, and the CPU ranks what it finds. So every cost comes from one function.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from assocmem.core.bits import Bits
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.inputs.cues import Cues, take_cues
from assocmem.kernels.gpu_costs import cost_candidates, find_least_overlaps, offer_candidates
from assocmem.kernels.gpu_overlaps import CUE_PADDING, TILE_ROWS
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_results import sort_heaps
from assocmem.memory.backend import (
    Backend,
    Counts,
    Floats,
    Matches,
    Search,
    TopK,
    check_hits,
    empty_heaps,
    reopen_heaps,
)
from assocmem.memory.counting.kernel_arguments import as_terms, cue_sizes
from assocmem.memory.cpu import CPU, counts_overlaps
from assocmem.memory.gpu.check import check_against_cpu
from assocmem.memory.gpu.device import Device, PieceScan
from assocmem.memory.gpu.pieces import MOST_ROWS, Numbers, Piece, cut_into_pieces, groups_for, width_of
from assocmem.memory.pairs import with_costs
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.segments import Contents, Segment

# A tile bounds one place of a list, so with fewer rows for each place most patterns would be candidates.
_ROWS_PER_PLACE = 2 * TILE_ROWS
# Lists of ones that packing would make this many times larger have under one feature in 2,048. The CPU reads
# only their ones, and so does less than a GPU can make up for.
_MOST_GROWTH = 64
# A cue with more candidates than this ties with very many patterns, which the CPU's own scan passes over.
_MOST_HITS, _MOST_HITS_PER_PLACE = 4096, 16

# While the GPU works on one chunk of the cues, the CPU works on those of the other threads.
_MOST_THREADS = 16
# This many cues repay the launches of their chunk, and its number of candidates fits in 32 bits.
_MOST_CUES = 2**31 // MOST_ROWS - CUE_PADDING
# A chunk compares at most this many bits, which takes some 50 ms on a small card, so that Ctrl-C is heard.
_MOST_BITS = 2**42
# The room for candidates that is tried first. A chunk that needs more is done again.
_FIRST_PLACES, _FIRST_PLACES_PER_PLACE = 2**17, 16
_CANDIDATE_BYTES = 12


class _Candidates(NamedTuple):
    """The patterns of one piece that may matter to some cues."""

    cues: slice
    listed: Numbers
    """Rows of (the cue's place in `cues`, position, overlap)."""
    rows: Counts
    costs: Floats
    counts: Numbers
    """For each cue."""


class GpuBackend(Backend):
    """Scans for the rules that count overlaps, and leaves to the CPU what that does better.

    On trial it is not checked, and also scans the segments that are too small or too sparse to gain by it.
    """

    def __init__(self, device: Device, *, is_on_trial: bool = False) -> None:
        self.device, self._is_on_trial, self._process = device, is_on_trial, os.getpid()
        self._pieces: WeakKeyDictionary[Segment, list[Piece]] = WeakKeyDictionary()
        self._last_chosen: WeakKeyDictionary[Segment, tuple[Counts, list[Piece]]] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        # Answers keep their back end, to judge themselves later, and may be opened where there is no GPU.
        return type(CPU), ()

    @property
    def name(self) -> str:
        return self.device.name

    def prepare(self, contents: Contents) -> None:
        """Move patterns to the GPU now, as far as they fit."""
        with self.device.errors_explained():
            for segment in contents.segments:
                for piece in self._pieces_of(segment, None, 1):
                    if self.device.has_room():
                        self.device.load(piece)

    def top_k(self, contents: Contents, cues: Cues, search: Search, k: int) -> TopK:
        pieces, others = self._divide(contents, cues, search, k)
        if not pieces:
            return CPU.top_k(contents, cues, search, k)
        if others:
            heaps = CPU.top_k(contents, cues, search._replace(segments=others), k).entries
            reopen_heaps(heaps)
        else:
            heaps = empty_heaps(len(cues), k, search.limit)
        most_hits, is_flooded = _MOST_HITS + _MOST_HITS_PER_PLACE * k, np.zeros(len(cues), np.bool)
        scan = _Scan(self.device, contents, cues.bits, search, heaps, most_hits)

        def take(found: _Candidates, is_last: bool) -> None:
            offer_candidates(found.listed, found.rows, found.costs, heaps[found.cues])
            is_flooded[found.cues] |= found.counts > most_hits
            if is_last:
                sort_heaps(heaps[found.cues])

        for piece, first_row in pieces:
            scan.run(piece, first_row, partial(take, is_last=piece is pieces[-1][0]))
        if len(flooded := np.flatnonzero(is_flooded)):
            heaps[flooded] = CPU.top_k(contents, take_cues(cues, flooded), search, k).entries
        return TopK(heaps)

    def all_hits(self, contents: Contents, cues: Cues, search: Search) -> Matches:
        pieces, others = self._divide(contents, cues, search, 1)
        if not pieces:
            return CPU.all_hits(contents, cues, search)
        scan = _Scan(self.device, contents, cues.bits, search, empty_heaps(len(cues), 1, search.limit), None)
        parts: list[Matches] = []
        chunks: dict[int, Matches] = {}
        n_hits = 0  # Threads may lose an addition, so the limit is checked again at the end.

        def take(found: _Candidates) -> None:
            nonlocal n_hits
            kept = np.flatnonzero(found.costs <= search.limit)
            check_hits(n_hits := n_hits + len(kept))
            numbers = found.listed[kept, 0].astype(np.int16)  # NumPy sorts these in linear time.
            chunks[found.cues.start] = Matches.from_scattered(
                len(found.counts), numbers, found.rows[kept], found.listed[kept, 2], found.costs[kept]
            )

        for piece, first_row in pieces:
            scan.run(piece, first_row, take)
            parts.append(Matches.from_chunks([chunks.pop(start) for start in sorted(chunks)]))
        if others:
            parts.append(
                with_costs(contents, cues, CPU.all_hits(contents, cues, search._replace(segments=others)))
            )
        check_hits(sum(len(part.rows) for part in parts))
        return Matches.from_parts(parts)

    def _divide(
        self, contents: Contents, cues: Cues, search: Search, k: int
    ) -> tuple[list[tuple[Piece, int]], list[int]]:
        """Return the GPU's pieces, each with its segment's first row, and the segments left to the CPU."""
        pieces: list[tuple[Piece, int]] = []
        others: list[int] = []
        # A forked process cannot use its parent's GPU.
        if len(cues) and os.getpid() == self._process and counts_overlaps(contents, search.rule, cues):
            for number in search.segment_numbers(contents):
                chosen = None if search.among is None else search.chosen_rows(contents, number)
                if own := self._pieces_of(contents.segments[number], chosen, k):
                    pieces += ((piece, contents.first_rows[number]) for piece in own)
                else:
                    others.append(number)
        return pieces, others

    def _pieces_of(self, segment: Segment, chosen: Counts | None, k: int) -> list[Piece]:
        """Return the pieces of all of a segment's patterns or of some rows, or none if it suits the CPU."""
        block, n_rows = segment.block, segment.n_patterns if chosen is None else len(chosen)
        if not n_rows or not (self._is_on_trial or _suits_gpu(block, n_rows, k)):
            return []
        if not self._is_on_trial and width_of(block) not in self.device.checked_widths:
            check_against_cpu(GpuBackend(self.device, is_on_trial=True), width_of(block))
            self.device.checked_widths.add(width_of(block))
        if chosen is None:
            if segment not in self._pieces:
                self._pieces[segment] = cut_into_pieces(block, segment.kept_rows(), self.device.share)
            return self._pieces[segment]
        last = self._last_chosen.get(segment)
        if last is None or not np.array_equal(last[0], chosen):
            last = self._last_chosen[segment] = chosen, cut_into_pieces(block, chosen, self.device.share)
        return last[1]


def _suits_gpu(block: Block, n_rows: int, k: int) -> bool:
    is_dense_enough = block.n_rows * block.n_features // 8 <= _MOST_GROWTH * block.n_bytes
    return is_dense_enough and n_rows >= _ROWS_PER_PLACE * (k + 1)


class _Scan:
    """Puts cues to one piece after another. Their heaps set the limits, so each piece prunes the next."""

    def __init__(
        self,
        device: Device,
        contents: Contents,
        cues: Bits,
        search: Search,
        heaps: Records,
        most_hits: int | None,
    ) -> None:
        self._device, self._cues, self._heaps, self._most_hits = device, cues, heaps, most_hits
        self._n_features, self._terms = len(contents.vocabulary), as_terms(search.rule.cost, search.margin)
        n_chunks = -(-len(cues) // _MOST_CUES)
        self._n_threads = min(n_chunks, _MOST_THREADS, count_threads(search.n_threads)) if n_chunks > 1 else 1
        self._places_per_cue = _FIRST_PLACES_PER_PLACE * heaps.shape[1]

    def run(self, piece: Piece, first_row: int, take: Callable[[_Candidates], None]) -> None:
        """Give `take` the candidates of each chunk of the cues, from any thread."""
        n_cues, n_bytes = len(self._cues), self._device.share // self._n_threads
        with self._device.errors_explained():
            scan = PieceScan(self._device, piece, n_cues, groups_for(self._heaps.shape[1] - 1))
            fitting = min(n_bytes // scan.bytes_per_cue, _MOST_BITS // (len(piece.rows) * piece.width))
            size = max(1, min(_MOST_CUES, fitting - fitting % CUE_PADDING or fitting))

            def job(start: int) -> Job:
                waiting = [slice(start, min(start + size, n_cues))]
                while waiting:
                    chunk = waiting.pop()
                    if isinstance(found := self._find(scan, chunk, first_row, n_bytes), _Candidates):
                        take(found)
                    else:
                        waiting += found
                    yield

            run_jobs([job(start) for start in range(0, n_cues, size)], self._n_threads)

    def _find(self, scan: PieceScan, chunk: slice, first_row: int, n_bytes: int) -> _Candidates | list[slice]:
        """Return a chunk's candidates or, if they needed more room, the chunks to try in its place."""
        piece, cues = scan.piece, self._cues.take(chunk)
        sizes = cue_sizes(cues, np.full(len(cues), self._n_features), self._n_features)

        def least_overlaps(group_maxima: Numbers) -> Numbers:
            least = np.empty((len(cues), len(piece.class_weights)), np.int32)
            if self._most_hits is None:  # The best patterns set no limit for a list of all.
                group_maxima = group_maxima[:0]
            groups = scan.group_classes, piece.class_weights
            find_least_overlaps(self._terms, sizes, self._heaps[chunk], group_maxima, *groups, least)
            return least

        most_places = max(len(piece.rows), n_bytes // _CANDIDATE_BYTES)
        n_places = min(most_places, max(_FIRST_PLACES, self._places_per_cue * len(cues)))
        listed, counts = scan.candidates(cues, least_overlaps, self._most_hits or len(piece.rows), n_places)
        if listed is None:
            self._places_per_cue = max(self._places_per_cue, 2 * int(counts.mean() + 1))
            middle = (chunk.start + chunk.stop) // 2
            return (
                [chunk] if n_places < most_places else [slice(chunk.start, middle), slice(middle, chunk.stop)]
            )
        costs = np.empty(len(listed))
        cost_candidates(self._terms, sizes, listed, piece.weights, costs)
        return _Candidates(chunk, listed, piece.rows[listed[:, 1]] + first_row, costs, counts)
