"""The two inner loops of the scan, which take nearly all of its time. Both read one tile."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, subroutine
from assocmem.kernels.scan_layout import CUE_BITS, TILE_WORDS
from assocmem.kernels.simd import (
    BLOCK,
    VECTOR_WORDS,
    add_bits,
    add_block,
    any_of_block,
    both,
    either,
    fill,
    is_full,
    keep_separate,
    load,
    prefetch,
    prefetch_block,
    store,
)

# Enough for the heaviest cue, and for plane 0.
MAX_PLANES = 24
_HELD_PLANES = 6

Words = NDArray[np.uint64]
Offsets = NDArray[np.int32]
# Each entry is the place of a cue's first column among the slots, above CUE_BITS that hold its number.
Cues = NDArray[np.int64]


@inlined
def prefetch_share(words: Words, first: int, n_lines: int, step: int) -> None:
    for line in range(n_lines):
        prefetch(words, first + line * step)


@subroutine
def next_probed(tile: Words, slots: Offsets, cues: Cues, first: int, ahead: int, n_fetching: int) -> int:
    """Return the place of the next of `cues` whose whole first block of columns some pattern has.

    The first `n_fetching` cues also fetch their columns `ahead`; later ones would mostly repeat them.
    """
    keep_separate()
    for cue in range(np.uint64(first), np.uint64(len(cues))):
        lead = cues[cue] >> CUE_BITS
        lacking = any_of_block(tile, 0, slots, lead)
        for at in range(VECTOR_WORDS, TILE_WORDS, VECTOR_WORDS):
            lacking = both(lacking, any_of_block(tile, at, slots, lead))
        if np.int64(cue) < n_fetching:
            prefetch_block(tile, ahead, slots, lead)
        if not is_full(lacking):
            return np.int64(cue)  # type: ignore[return-value]
    return len(cues)


@subroutine
def count_lacks(words: Words, columns: Offsets, allowance: int, planes: Words, ahead: int) -> int:
    """Count the columns that each pattern of one vector lacks, as long as any is within the allowance.

    Return -1 if none is. Otherwise plane 0 marks those that went over, and the returned number of planes
    after it hold the counters, lowest bit first. They start so high that one more than the allowance
    overflows them. The same columns `ahead` words further on are fetched meanwhile.
    """
    keep_separate()
    over = fill(allowance < 0)
    if allowance <= 0:
        for first in range(0, len(columns), BLOCK):
            over = either(over, any_of_block(words, 0, columns, first))
            if is_full(over):
                return -1
        store(planes, 0, over)
        return 0

    bias, n_planes = ~allowance, _HELD_PLANES
    ones, twos, fours, eights = fill(bias), fill(bias >> 1), fill(bias >> 2), fill(bias >> 3)
    sixteens, thirty_twos = fill(bias >> 4), fill(bias >> 5)
    while allowance >> n_planes:
        store(planes, (n_planes + 1) * VECTOR_WORDS, fill(bias >> n_planes))
        n_planes += 1
    for first in range(0, len(columns), BLOCK):
        ones, twos, fours, eights, carry = add_block(words, 0, columns, first, ones, twos, fours, eights)
        sixteens, carry = add_bits(sixteens, carry)
        thirty_twos, carry = add_bits(thirty_twos, carry)
        for plane in range(_HELD_PLANES + 1, n_planes + 1):
            total, carry = add_bits(load(planes, plane * VECTOR_WORDS), carry)
            store(planes, plane * VECTOR_WORDS, total)
        over = either(over, carry)
        if ahead:
            prefetch_block(words, ahead, columns, first)
        if is_full(over):
            return -1
    store(planes, 0, over)
    store(planes, VECTOR_WORDS, ones)
    store(planes, 2 * VECTOR_WORDS, twos)
    store(planes, 3 * VECTOR_WORDS, fours)
    store(planes, 4 * VECTOR_WORDS, eights)
    store(planes, 5 * VECTOR_WORDS, sixteens)
    store(planes, 6 * VECTOR_WORDS, thirty_twos)
    return n_planes
