"""Find the cues that repeat an earlier one, as most barcode reads do."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import GOLDEN_RATIO
from assocmem.kernels.jit import kernel


@kernel
def number_cues(
    words: NDArray[np.uint64], table: NDArray[np.int32], numbers: NDArray[np.int32], firsts: NDArray[np.int32]
) -> int:
    """Give equal rows the same number, list the first row with each number, and return how many there are.

    `table` is a hash table of a power of two of zeros. A collision forgets the older row, which costs some
    time later and no accuracy.
    """
    n_distinct, mask = 0, np.uint64(len(table) - 1)
    for row in range(len(words)):
        mixed = np.uint64(0)
        for at in range(words.shape[1]):
            mixed = (mixed ^ words[row, at] ^ words[row, at] >> np.uint64(32)) * GOLDEN_RATIO
        place = mixed >> np.uint64(40) & mask
        is_known = table[place] > 0
        for at in range(words.shape[1] if is_known else 0):
            is_known &= words[row, at] == words[firsts[table[place] - 1], at]
        if not is_known:
            firsts[n_distinct] = row
            n_distinct += 1
            table[place] = n_distinct
        numbers[row] = table[place] - 1
    return n_distinct
