"""Put the hits of a screen in order. Each is one number, as `kernels.layout` describes."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel
from assocmem.kernels.layout import DISTANCE_BITS, ROW_BITS

Counts = NDArray[np.int64]


@kernel
def count_hits(hits: Counts, counts: Counts) -> None:
    """Add to each cue's number of hits."""
    for hit in hits:
        counts[hit >> DISTANCE_BITS + ROW_BITS] += 1


@kernel
def deal_hits(
    hits: Counts, ends: Counts, latest: Counts, is_shuffled: NDArray[np.bool], dealt: Counts
) -> None:
    """Append each hit to its cue's run, which ends at `dealt[ends[cue]]`, and flag the runs that do not rise.

    A scan meets supersets nearly in order, so this is several times faster than sorting all the hits.
    """
    for hit in hits:
        cue = hit >> DISTANCE_BITS + ROW_BITS
        is_shuffled[cue] |= hit < latest[cue]
        dealt[ends[cue]] = latest[cue] = hit
        ends[cue] += 1
