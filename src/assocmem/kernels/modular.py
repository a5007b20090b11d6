"""One step of Gauss-Jordan elimination modulo the prime 2**31 - 1."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel

PRIME = 2**31 - 1


@inlined
def _multiply_add(left: np.uint32, right: np.uint32, addend: np.uint32) -> np.uint32:
    # 2**31 is 1 modulo the prime, so the high bits fold onto the low ones without a division.
    total = np.uint64(left) * np.uint64(right) + np.uint64(addend)
    folded = np.uint32((total & np.uint64(PRIME)) + (total >> np.uint64(31)))
    return min(folded, np.uint32(folded - np.uint32(PRIME)))


@kernel
def exchange(
    tableau: NDArray[np.uint32], row: int, column: int, inverse: int, weights: NDArray[np.int64]
) -> None:
    """Swap the variable of `row` with that of `column`. `inverse` is that of their entry.

    Row i stands for y[i] + tableau[i] @ x = 0. `weights[i]` becomes its number of non-zero entries,
    or -1 if the relation is the same as before.
    """
    pivot = tableau[row]
    pivot[column] = 1
    for j in range(len(pivot)):
        pivot[j] = _multiply_add(pivot[j], np.uint32(inverse), np.uint32(0))
    for i in range(len(tableau)):
        weights[i] = -1
        other = tableau[i]
        if i == row or other[column] == 0:
            continue
        factor = np.uint32(PRIME - other[column])
        other[column] = 0
        weight = np.uint32(0)
        for j in range(len(pivot)):
            entry = _multiply_add(pivot[j], factor, other[j])
            other[j] = entry
            weight = np.uint32(weight + np.uint32(entry != 0))
        weights[i] = weight
