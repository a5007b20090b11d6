"""The inner loops of the scan, which take nearly all of its time. Each reads one tile.

Each pattern has a counter of the cue's columns that it lacks. The counters of a tile are planes of bits.
Plane 0 marks the patterns that went over the allowance, and the next ones hold the counts, lowest bit first.
Counters start so high that one more than the allowance overflows them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, subroutine
from assocmem.kernels.scan_layout import CUE_BITS, TILE_WORDS
from assocmem.kernels.simd import (
    BLOCK,
    VECTOR_WORDS,
    add_bits,
    add_block,
    add_with_carry,
    any_of_block,
    both,
    either,
    fill,
    is_full,
    keep_separate,
    load,
    prefetch_block,
    store,
)

# The words of one cue's planes: enough for the heaviest cue, and for plane 0.
COUNTER_WORDS = 24 * TILE_WORDS
# The lowest planes stay in registers. They overflow at most once in `_HELD_RANGE` columns, so the others are
# updated only that often.
_HELD_PLANES = 6
_HELD_RANGE = 2**_HELD_PLANES
# So many columns of two tiles fit in a first-level cache of 32 kB.
_FIRST_LEVEL_LINES = 256

Words = NDArray[np.uint64]
Offsets = NDArray[np.int32]
# Each entry is the place of a cue's first column among the slots, above CUE_BITS that hold its number.
Cues = NDArray[np.int64]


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
            prefetch_block(tile, ahead, slots, lead, False)
        if not is_full(lacking):
            return np.int64(cue)  # type: ignore[return-value]
    return len(cues)


@inlined
def count_planes(allowance: int) -> int:
    """Return the number of planes that hold the counts."""
    n_planes = _HELD_PLANES if allowance > 0 else 0
    while max(allowance, 0) >> n_planes:
        n_planes += 1
    return n_planes


@subroutine
def count_lacks(tile: Words, columns: Offsets, allowance: int, planes: Words, ahead: int) -> bool:
    """Fill a cue's planes, and say whether any pattern is within the allowance.

    The same columns `ahead` words further on are fetched meanwhile.
    """
    keep_separate()
    if allowance <= 0:
        return _mark_lacks(tile, columns, allowance, planes, ahead)
    # With a constant number of planes the compiler drops the loops over the others, which saves a tenth.
    if allowance < _HELD_RANGE:
        return _count_alone(tile, columns, allowance, planes, _HELD_PLANES, BLOCK, ahead)
    # A cue that fetches its own columns waits for memory, so it tests often to read few.
    stride = BLOCK if ahead else _HELD_RANGE
    return _count_alone(tile, columns, allowance, planes, count_planes(allowance), stride, ahead)


@inlined
def _mark_lacks(tile: Words, columns: Offsets, allowance: int, planes: Words, ahead: int) -> bool:
    """Fill plane 0 alone, which is all there is to count where no column may be lacked."""
    is_found = False
    for at in range(0, TILE_WORDS, VECTOR_WORDS):
        over, first = fill(allowance < 0), 0
        while True:
            over = either(over, any_of_block(tile, at, columns, first))
            if ahead:
                prefetch_block(tile, ahead, columns, first, True)
            first += BLOCK
            if is_full(over) or first == len(columns):
                break
        store(planes, at, over)
        is_found |= not is_full(over)
    return is_found


@inlined
def _count_alone(
    tile: Words, columns: Offsets, allowance: int, planes: Words, n_planes: int, stride: int, ahead: int
) -> bool:
    is_found = False
    for at in range(0, TILE_WORDS, VECTOR_WORDS):
        _start(planes[at:], n_planes, allowance)
        is_found |= _add_columns(tile, at, columns, planes[at:], n_planes, stride, ahead)
    return is_found


@subroutine
def count_pair(
    tile: Words, slots: Offsets, shared: Offsets, wide: Any, narrow: Any, planes: Words
) -> tuple[bool, bool]:
    """Do as `count_lacks` for two plans, whose allowances are above 0, and add their `shared` columns once.

    The one with the `wide` allowance decides the number of planes. The other's follow after COUNTER_WORDS.
    """
    keep_separate()
    own = (
        slots[wide.first_column + len(shared) : wide.end],
        slots[narrow.first_column + len(shared) : narrow.end],
    )
    allowances = wide.allowance, narrow.allowance
    if wide.allowance < _HELD_RANGE:
        return _count_pair(tile, shared, own, allowances, planes, _HELD_PLANES, 0)
    return _count_pair(tile, shared, own, allowances, planes, count_planes(wide.allowance), _HELD_RANGE)


@inlined
def _count_pair(
    tile: Words,
    shared: Offsets,
    own: tuple[Offsets, Offsets],
    allowances: tuple[int, int],
    planes: Words,
    n_planes: int,
    stride: int,
) -> tuple[bool, bool]:
    has_wide = has_narrow = False
    for at in range(0, TILE_WORDS, VECTOR_WORDS):
        wide, narrow = planes[at:], planes[COUNTER_WORDS + at :]
        _start(wide, n_planes, allowances[0])
        if _add_columns(tile, at, shared, wide, n_planes, stride, 0):
            _copy_raised(wide, narrow, n_planes, allowances[0] - allowances[1])
            has_wide |= _add_columns(tile, at, own[0], wide, n_planes, stride, 0)
            has_narrow |= _add_columns(tile, at, own[1], narrow, n_planes, stride, 0)
        else:
            store(narrow, 0, fill(1))
    return has_wide, has_narrow


@inlined
def _start(planes: Words, n_planes: int, allowance: int) -> None:
    store(planes, 0, fill(0))
    for plane in range(_HELD_PLANES):
        store(planes, (plane + 1) * TILE_WORDS, fill(~allowance >> plane))
    for plane in range(_HELD_PLANES, n_planes):
        store(planes, (plane + 1) * TILE_WORDS, fill(~allowance >> plane))


@inlined
def _copy_raised(planes: Words, copy: Words, n_planes: int, amount: int) -> None:
    """Copy the counters of one vector, with `amount` added to each."""
    carry = fill(0)
    for plane in range(1, n_planes + 1):
        total, carry = add_with_carry(load(planes, plane * TILE_WORDS), fill(amount >> plane - 1), carry)
        store(copy, plane * TILE_WORDS, total)
    store(copy, 0, either(load(planes, 0), carry))


@inlined
def _add_columns(
    tile: Words, at: int, columns: Offsets, planes: Words, n_planes: int, stride: int, ahead: int
) -> bool:
    """Add columns to the counters of one vector. Return False, with only plane 0 valid, once all are over.

    That is tested at the end and every `stride` columns before it: a power of two, or 0 for never.
    """
    over, overflow = load(planes, 0), fill(0)
    ones, twos, fours = load(planes, TILE_WORDS), load(planes, 2 * TILE_WORDS), load(planes, 3 * TILE_WORDS)
    eights, sixteens = load(planes, 4 * TILE_WORDS), load(planes, 5 * TILE_WORDS)
    thirty_twos = load(planes, 6 * TILE_WORDS)
    first = 0
    while first < len(columns):
        ones, twos, fours, eights, carry = add_block(tile, at, columns, first, ones, twos, fours, eights)
        sixteens, carry = add_bits(sixteens, carry)
        thirty_twos, carry = add_bits(thirty_twos, carry)
        overflow = either(overflow, carry)
        # The vectors of a tile take turns to fetch a block, so that memory is kept busy all the time.
        if ahead and first // BLOCK * VECTOR_WORDS % TILE_WORDS == at:
            prefetch_block(tile, ahead, columns, first, len(columns) <= _FIRST_LEVEL_LINES)
        first += BLOCK
        if stride != BLOCK and (len(columns) - first) & (stride - 1):
            continue
        for plane in range(_HELD_PLANES + 1, n_planes + 1):
            total, overflow = add_bits(load(planes, plane * TILE_WORDS), overflow)
            store(planes, plane * TILE_WORDS, total)
        over, overflow = either(over, overflow), fill(0)
        if is_full(over):
            store(planes, 0, over)
            return False
    for plane, bits in enumerate((over, ones, twos, fours, eights, sixteens, thirty_twos)):
        store(planes, plane * TILE_WORDS, bits)
    return True
