"""The best of a few short patterns for each of very many cues, without a branch that depends on the data.

The inner loops run over cues, so that LLVM vectorises them. Of one weight, the pattern with the greatest
overlap is the best. Weights are then compared by a table that ranks all the costs that can occur.
"""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel
from assocmem.kernels.scan_layout import NO_ROW, Records
from assocmem.kernels.simd import count_ones

Numbers = NDArray[np.int64]
Words = NDArray[np.uint64]

MAX_WORDS = 2
# A row and an overlap each take a field of this many bits in a key.
FIELD_BITS = 11
_FIELD = 2**FIELD_BITS - 1
# The working arrays of this many cues stay in the first cache.
_CUES_AT_A_TIME = 256
_WORST = 2**63 - 1


@inlined
def _keep_two_greatest(
    cues: Words, low: np.uint64, high: np.uint64, tag: int, keys: NDArray[np.int32]
) -> None:
    for cue in range(_CUES_AT_A_TIME):
        overlap = count_ones(cues[cue] & low) + count_ones(cues[_CUES_AT_A_TIME + cue] & high)
        key, greatest = np.int32((overlap << FIELD_BITS) + tag), keys[cue]
        keys[_CUES_AT_A_TIME + cue] = max(keys[_CUES_AT_A_TIME + cue], min(key, greatest))
        keys[cue] = max(key, greatest)


@kernel
def scan_codebook(
    book: Words,
    rows: Numbers,
    class_starts: Numbers,
    ranks: NDArray[np.int32],
    costs: NDArray[np.float64],
    limit: float,
    cues: Words,
    best: Records,
) -> None:
    """Write each cue's best pattern, and the cost of its runner-up.

    `book` has MAX_WORDS for each of `rows`, and is in classes of one weight. `ranks[class, cue's weight,
    overlap + 1]` is a place among the rising `costs`, whose last is infinite and stands for no pattern.
    """
    size, width = _CUES_AT_A_TIME, ranks.shape[2]
    words, keys, ranked = (
        np.zeros(2 * size, np.uint64),
        np.empty(2 * size, np.int32),
        np.empty(2 * size, np.int32),
    )
    places, least = np.zeros(size, np.uint32), np.empty(2 * size, np.int64)
    for first in range(0, len(cues), size):
        n_cues = min(size, len(cues) - first)
        for cue in range(n_cues):
            for at in range(cues.shape[1]):
                words[at * size + cue] = cues[first + cue, at]
            places[cue] = (count_ones(words[cue]) + count_ones(words[size + cue])) * width
        least[:] = _WORST

        for number in range(len(class_starts) - 1):
            keys[:] = 0
            for at in range(class_starts[number], class_starts[number + 1]):
                # One more than the overlap, and then the earlier row as the greater number.
                tag = 2 * _FIELD + 1 - rows[at]
                if cues.shape[1] == 1:  # The constant lets LLVM drop the second word.
                    _keep_two_greatest(words, book[at, 0], np.uint64(0), tag, keys)
                else:
                    _keep_two_greatest(words, book[at, 0], book[at, 1], tag, keys)
            table = ranks[number].reshape(-1)
            for cue in range(size):
                ranked[cue] = table[places[cue] + np.uint32(keys[cue] >> FIELD_BITS)]
                ranked[size + cue] = table[places[cue] + np.uint32(keys[size + cue] >> FIELD_BITS)]
            for cue in range(size):
                row, overlap = _FIELD - (keys[cue] & _FIELD), (keys[cue] >> FIELD_BITS) - 1
                key = (ranked[cue] << FIELD_BITS | row) << FIELD_BITS | overlap
                second = min(ranked[size + cue] << 2 * FIELD_BITS, max(key, least[cue]))
                least[cue], least[size + cue] = min(key, least[cue]), min(second, least[size + cue])

        for cue in range(n_cues):
            key, entry, runner_up = least[cue], best[first + cue, 0], best[first + cue, 1]
            cost = costs[key >> 2 * FIELD_BITS]
            entry.cost, entry.row, entry.matched = cost, key >> FIELD_BITS & _FIELD, key & _FIELD
            runner_up.cost = costs[least[size + cue] >> 2 * FIELD_BITS]
            runner_up.row, runner_up.matched = NO_ROW, 0
            if cost > limit:
                entry.cost, entry.row, entry.matched, runner_up.cost = limit, NO_ROW, 0, cost
