"""The graph of H x = b as the decoders see it, and the steps that they share.

A decoder works in place on the given `rows` of two arrays: `values` (rows x nodes), and `residuals`
(rows x checks), which it keeps equal to b - H values. A residual of zero means that it is done.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel

Integers = NDArray[np.int64]
# Unsigned, so that Numba drops its test for a negative index from the inner loops.
Indices = NDArray[np.uint32]

# A queue keeps one bit of a word for each level of priority. 60 fits, and every degree up to 6 divides it.
TOP_LEVEL = 60


class Graph(NamedTuple):
    """H by rows (checks) and by columns (nodes), b, and bounds within which no sum overflows."""

    check_start: Indices
    check_nodes: Indices
    check_weights: Integers
    node_start: Indices
    node_checks: Indices
    node_weights: Integers
    targets: Integers
    lower: Integers
    upper: Integers
    # Zero if all weights are equal. Reading only the first then keeps 2/3 of a large graph out of the cache.
    weight_mask: np.uint32


class Queue(NamedTuple):
    """Nodes by priority, as one stack for each level, so that the best is found in constant time.

    A node may be listed above its true level. Whoever takes it from the top looks again.
    """

    stacks: NDArray[np.uint32]
    sizes: Integers
    levels_of: Integers


@kernel
def begin(graph: Graph, cues: Integers, rows: Integers, values: Integers, residuals: Integers) -> None:
    """Set each row's values to its cue, held within the bounds, and work out its residual."""
    for row in rows:
        cue, state, residual = cues[row], values[row], residuals[row]
        for node in range(len(cue)):
            state[node] = min(max(cue[node], graph.lower[node]), graph.upper[node])
        edge = np.uint64(0)
        for check in range(len(residual)):
            total = graph.targets[check]
            while edge < graph.check_start[check + 1]:
                total -= graph.check_weights[edge & graph.weight_mask] * state[graph.check_nodes[edge]]
                edge += np.uint64(1)
            residual[check] = total


@inlined
def edges(start: Indices, owner: int) -> range:
    """Return the positions of the edges of one check or node."""
    return range(np.uint64(start[owner]), np.uint64(start[owner + 1]))


@inlined
def degree(start: Indices, owner: int) -> int:
    return np.int64(start[owner + 1]) - np.int64(start[owner])  # type: ignore[return-value]


@inlined
def sign(value: int) -> int:
    return np.int64(value > 0) - np.int64(value < 0)  # type: ignore[return-value]


@inlined
def is_allowed(graph: Graph, node: int, value: int) -> bool:
    return (graph.lower[node] <= value) & (value <= graph.upper[node])  # type: ignore[no-any-return]


@inlined
def record(moves: Integers, n_moves: int, step: int, node: int, change: int) -> int:
    """Note a move if `moves` has room, and return the new count. Only a trace gives it room."""
    if n_moves < len(moves):
        moves[n_moves, 0], moves[n_moves, 1], moves[n_moves, 2] = step, node, change
    return n_moves + 1


@inlined
def enqueue(queue: Queue, node: int, level: int) -> None:
    """List `node` at `level`, unless it is listed as high already. Level 0 is never listed."""
    if (queue.levels_of[node] | 1) >> level == 0:
        queue.levels_of[node] |= 1 << level
        queue.stacks[level, queue.sizes[level]] = node
        queue.sizes[level] += 1


@inlined
def take(queue: Queue) -> tuple[int, int]:
    """Remove and return the node listed highest, and that level, which is 0 if the queue is empty."""
    for level in range(len(queue.sizes) - 1, 0, -1):
        if queue.sizes[level]:
            queue.sizes[level] -= 1
            node = queue.stacks[level, queue.sizes[level]]
            queue.levels_of[node] ^= 1 << level
            return node, level
    return np.uint32(0), 0  # type: ignore[return-value]


@inlined
def clear(array: Integers) -> None:
    for index in range(len(array)):
        array[index] = 0
