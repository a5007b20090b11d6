"""The two inner loops of the scan, which take nearly all of its time. Both read one tile."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, subroutine
from assocmem.kernels.layout import TILE_WORDS
from assocmem.kernels.vectors import (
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


@inlined
def prefetch_share(tile: Words, number: int, n_lines: int) -> None:
    """Start to fetch one cue's share of the next tile, so that the cues bring all of it in between them."""
    for line in range(number * n_lines, min((number + 1) * n_lines, len(tile) // TILE_WORDS)):
        prefetch(tile, len(tile) + line * TILE_WORDS)


@subroutine
def next_probed(tile: Words, slots: Offsets, leads: Offsets, first: int, n_lines: int) -> int:
    """Return the next cue for which some pattern has the whole block of columns at `slots[leads[cue]:]`."""
    keep_separate()
    for cue in range(np.uint64(first), np.uint64(len(leads))):
        prefetch_share(tile, np.int64(cue), n_lines)
        lacking = any_of_block(tile, 0, slots, leads[cue])
        for at in range(VECTOR_WORDS, TILE_WORDS, VECTOR_WORDS):
            lacking = both(lacking, any_of_block(tile, at, slots, leads[cue]))
        if not is_full(lacking):
            return np.int64(cue)
    return len(leads)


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
