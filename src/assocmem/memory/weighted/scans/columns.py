"""Lay a rule's terms out for the weighted scan of an index, and drive it."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SparseBits, frozen
from assocmem.core.threads import Job
from assocmem.kernels.scan_layout import MAX_CUES, Index, Records
from assocmem.kernels.weighted_columns import IndexedRows, empty_plans, plan_cues, scan_slabs
from assocmem.memory.backend import Floats
from assocmem.memory.stored.segments import NO_FLAGS
from assocmem.memory.weighted.scans.common import GroupScan

# One call takes about this many pairs of a term and a slab, which is some 50 ms.
_STEPS_PER_CALL = 2**19


def indexed_rows(index: Index, gains: Floats, bases: Floats, first_row: int) -> IndexedRows:
    """Lay out a segment, with a gain for each of `index.features` and a base for each position."""
    slots = np.full(index.features.max(initial=-1) + 1, -1, np.int32)
    by_slot = np.zeros(index.slots.max(initial=-1) + 1)
    slots[index.features], by_slot[index.slots] = index.slots, gains
    own = index.rows, index.list_starts, index.postings, index.slabs
    return IndexedRows(*own, slots, by_slot, frozen(bases), NO_FLAGS, first_row)


def column_scan(
    segment: IndexedRows, excluded: NDArray[np.bool], cues: SparseBits, heaps: Records
) -> GroupScan:
    """Return the scan of one segment. `heaps` has a row for each of `cues`."""
    segment, n_slabs = segment._replace(excluded=excluded), len(segment.slabs)

    def scan(group: slice) -> Job:
        start, stop, _ = group.indices(len(heaps))
        for first in range(start, stop, MAX_CUES):
            end = min(first + MAX_CUES, stop)
            starts = cues.starts[first : end + 1]
            n_terms = int(starts[-1] - starts[0])
            plans, step = empty_plans(end - first, n_terms), max(1, _STEPS_PER_CALL // max(1, n_terms))
            plan_cues(segment, starts, cues.indices, plans)
            for slab in range(0, n_slabs, step):
                scan_slabs(segment, plans, slab, min(slab + step, n_slabs), heaps[first:end])
                yield

    return scan
