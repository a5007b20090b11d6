"""Screens for the subsets of long cues, among sparse patterns that are filed under their rarest feature."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from assocmem.core.bits import Bits, SparseBits, row_chunks, starts_of
from assocmem.core.rules import Cost
from assocmem.kernels.scan_layout import ANY_COST, Records
from assocmem.kernels.scan_subsets import Lists, scan_subsets
from assocmem.memory.backend import Counts, Search
from assocmem.memory.counting.hits import HitScan
from assocmem.memory.counting.kernel_arguments import clear_marks
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.index import count_features
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents

_SUBSETS = Cost(max_missing=0)
# A cue could meet every row, and this many take some 50 ms.
_ROWS_PER_CALL = 2**22


def subset_scan(contents: Contents, cues: Bits, search: Search, number: int) -> HitScan | None:
    """Return this scan of a segment for complete cues, or None if it does not apply."""
    segment = contents.segments[number]
    if segment.block.is_small or search.rule.cost != _SUBSETS or search.limit < ANY_COST:
        return None
    if not isinstance(bits := segment.block.bits, SparseBits):
        return None
    place = search.excluded_rows(contents, number), contents.first_rows[number]
    scan = partial(scan_subsets, _file_by_rarest(segment.block), (bits.starts, bits.indices), *place)
    listed, step = cues.to_sparse(), _ROWS_PER_CALL // len(bits) + 1

    def calls(group: slice, _: Records) -> Iterator[Callable[[Counts], int]]:
        for first in range(group.start, group.stop, step):
            starts = listed.starts[group.start : min(first + step, group.stop) + 1]
            yield partial(scan, (starts, listed.indices), first - group.start, clear_marks(bits.n_features))

    return calls


@prepared_once
def _file_by_rarest(block: Block) -> Lists:
    bits = block.bits.to_sparse()
    keys = count_features(bits).astype(np.int64) << 32 | np.arange(1, bits.n_features + 1)
    files, filled = np.zeros(len(bits), np.int32), np.flatnonzero(bits.weights())
    # A key for each one would take twice the memory of the patterns.
    for chunk in row_chunks(len(filled), 64 * len(bits.indices) // len(bits)):
        if len(rows := filled[chunk]):
            first, end = bits.starts[rows[0]], bits.starts[rows[-1] + 1]
            rarest = np.minimum.reduceat(keys[bits.indices[first:end]], bits.starts[rows] - first)
            files[rows] = rarest.astype(np.int32)
    sizes = np.bincount(files, minlength=bits.n_features + 1)
    return starts_of(sizes), np.argsort(files, kind="stable").astype(np.int32)
