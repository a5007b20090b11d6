"""The decoders that change one node at a time: bit flipping, winner-take-all and the greedy one.

Votes are updated only where a sign changes, so a move costs the same at any size. Each kernel returns
its number of moves.
"""

import numpy as np

from assocmem.kernels.decode_graph import (
    Graph,
    Integers,
    Queue,
    clear,
    degree,
    edges,
    enqueue,
    is_allowed,
    record,
    sign,
    take,
)
from assocmem.kernels.jit import inlined, kernel

# `scales` holds levels per vote in fixed point, which spares a division at every edge.
SCALE_BITS = 32
# Steps allowed beyond those that the residuals call for: room for wrong moves, and for undoing them.
_SPARE_STEPS = 64


@inlined
def _level(votes: Integers, scales: Integers, node: int) -> int:
    return (abs(votes[node]) * scales[node]) >> SCALE_BITS  # type: ignore[no-any-return]


@inlined
def _broadcast(
    graph: Graph, check: int, change: int, votes: Integers, scales: Integers, queue: Queue
) -> None:
    for edge in edges(graph.check_start, check):
        node = graph.check_nodes[edge]
        votes[node] += change if graph.check_weights[edge & graph.weight_mask] > 0 else -change
        enqueue(queue, node, _level(votes, scales, node))


@inlined
def _count_votes(graph: Graph, residual: Integers, votes: Integers) -> int:
    """Count the votes afresh, and return the number of violated checks."""
    clear(votes)
    n_violated = 0
    for check in range(len(residual)):
        if residual[check]:
            n_violated += 1
            message = sign(residual[check])
            for edge in edges(graph.check_start, check):
                votes[graph.check_nodes[edge]] += (
                    message if graph.check_weights[edge & graph.weight_mask] > 0 else -message
                )
    return n_violated


@inlined
def _residual_sizes(residual: Integers, ceiling: int) -> tuple[int, int]:
    """Return the sum and the largest of the residuals' sizes, which bound the steps that a repair takes."""
    total = largest = 0
    for check in range(len(residual)):
        size = min(abs(residual[check]), ceiling)
        total, largest = total + size, max(largest, size)
    return total, largest


@kernel
def winner_take_all(
    graph: Graph,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    moves: Integers,
    queue: Queue,
    scales: Integers,
    votes: Integers,
    max_steps: int,
) -> int:
    """Move the node with the largest share of votes, among those that their bounds let move."""
    n_moves = 0
    for row in rows:
        state, residual = values[row], residuals[row]
        n_violated = _count_votes(graph, residual, votes)
        clear(queue.sizes)
        clear(queue.levels_of)
        for index in range(len(votes)):
            enqueue(queue, index, _level(votes, scales, index))
        step, limit = 0, min(_residual_sizes(residual, max_steps)[0] + _SPARE_STEPS, max_steps)
        while n_violated and step < limit:
            node, listed = take(queue)
            if listed == 0:
                break
            change = sign(votes[node])
            if not is_allowed(graph, node, state[node] + change):
                continue
            level = _level(votes, scales, node)
            enqueue(queue, node, level)
            if level < listed:
                continue
            state[node] += change
            n_moves = record(moves, n_moves, step, node, change)
            step += 1
            for edge in edges(graph.node_start, node):
                check = graph.node_checks[edge]
                before = sign(residual[check])
                residual[check] -= change * graph.node_weights[edge & graph.weight_mask]
                after = sign(residual[check])
                if after != before:
                    n_violated += abs(after) - abs(before)
                    _broadcast(graph, check, after - before, votes, scales, queue)
    return n_moves


@kernel
def bit_flip(
    graph: Graph,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    moves: Integers,
    needed: Integers,
    scratch: Integers,
    max_steps: int,
) -> int:
    """Move at once every node that has its `needed` votes. `scratch` is 4 x nodes."""
    n_nodes = len(needed)
    votes, active, is_active, changes = scratch[0], scratch[1], scratch[2], scratch[3]
    n_moves = 0
    for row in rows:
        state, residual = values[row], residuals[row]
        _count_votes(graph, residual, votes)
        n_active = 0
        for index in range(n_nodes):
            is_active[index] = abs(votes[index]) >= needed[index]
            if is_active[index]:
                active[n_active] = index
                n_active += 1
        for step in range(min(2 * _residual_sizes(residual, max_steps)[1] + _SPARE_STEPS, max_steps)):
            n_moving = 0
            for place in range(n_active):
                mover = active[place]
                change = sign(votes[mover])
                if abs(votes[mover]) >= needed[mover] and is_allowed(graph, mover, state[mover] + change):
                    active[n_moving], changes[n_moving] = mover, change
                    n_moving += 1
                else:
                    is_active[mover] = False
            n_active = n_moving
            if n_moving == 0:
                break
            for place in range(n_moving):
                mover, change = active[place], changes[place]
                state[mover] += change
                n_moves = record(moves, n_moves, step, mover, change)
                for edge in edges(graph.node_start, mover):
                    check = graph.node_checks[edge]
                    before = sign(residual[check])
                    residual[check] -= change * graph.node_weights[edge & graph.weight_mask]
                    shift = sign(residual[check]) - before
                    if shift == 0:
                        continue
                    for other in edges(graph.check_start, check):
                        node = graph.check_nodes[other]
                        votes[node] += shift if graph.check_weights[other & graph.weight_mask] > 0 else -shift
                        if abs(votes[node]) >= needed[node] and not is_active[node]:
                            is_active[node] = True
                            active[n_active] = np.int64(node)
                            n_active += 1
    return n_moves


@inlined
def _best_change(graph: Graph, node: int, value: int, residual: Integers) -> tuple[int, int]:
    """Return the change of `node` that satisfies the most violated checks, and their number."""
    best, most = 0, 0
    stop = graph.node_start[node + 1]
    for edge in edges(graph.node_start, node):
        wanted, weight = residual[graph.node_checks[edge]], graph.node_weights[edge & graph.weight_mask]
        change = wanted * weight if abs(weight) == 1 else wanted // weight
        if change == 0 or change == best or not is_allowed(graph, node, value + change):
            continue
        count = 0
        for later in range(edge, stop):
            count += (
                residual[graph.node_checks[later]] == change * graph.node_weights[later & graph.weight_mask]
            )
        if count > most:
            best, most = change, count
    return best, most


@inlined
def _requeue_nodes(graph: Graph, check: int, shift: int, n_violated_at: Integers, queue: Queue) -> None:
    """List the nodes of a changed check by the most that they could gain."""
    for edge in edges(graph.check_start, check):
        node = graph.check_nodes[edge]
        n_violated_at[node] += shift
        ceiling = 2 * n_violated_at[node] - degree(graph.node_start, node)
        enqueue(queue, node, min(max(ceiling, 0), len(queue.sizes) - 1))


@kernel
def greedy(
    graph: Graph,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    moves: Integers,
    queue: Queue,
    n_violated_at: Integers,
) -> int:
    """Decode, and return the number of moves. Each lowers the count of violated checks, so it ends."""
    n_moves = 0
    for row in rows:
        state, residual = values[row], residuals[row]
        clear(n_violated_at)
        clear(queue.sizes)
        clear(queue.levels_of)
        n_violated = 0
        for index in range(len(residual)):
            if residual[index]:
                n_violated += 1
                _requeue_nodes(graph, index, 1, n_violated_at, queue)
        while n_violated:
            node, listed = take(queue)
            if listed == 0:
                break
            n_satisfied = degree(graph.node_start, node) - n_violated_at[node]
            if n_violated_at[node] <= n_satisfied:
                continue
            change, n_fixed = _best_change(graph, node, state[node], residual)
            gain = n_fixed - n_satisfied
            if gain < listed:
                enqueue(queue, node, max(gain, 0))
                continue
            state[node] += change
            n_violated -= gain
            n_moves = record(moves, n_moves, n_moves, node, change)
            for edge in edges(graph.node_start, node):
                check = graph.node_checks[edge]
                was_violated = residual[check] != 0
                residual[check] -= change * graph.node_weights[edge & graph.weight_mask]
                _requeue_nodes(
                    graph, check, int(residual[check] != 0) - int(was_violated), n_violated_at, queue
                )
    return n_moves
