"""The decoder that makes, each time, the one change that satisfies the most checks."""

from assocmem.kernels.jit import inlined, kernel
from assocmem.kernels.tanner import (
    Graph,
    Integers,
    Queue,
    clear,
    degree,
    edges,
    is_allowed,
    offer,
    record,
    take,
)


@inlined
def _best_change(graph: Graph, node: int, value: int, residual: Integers) -> tuple[int, int]:
    """Return the change of `node` that mends the most checks, and how many it mends."""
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
def _tell_nodes(graph: Graph, check: int, shift: int, n_broken: Integers, queue: Queue) -> None:
    """List the nodes of a changed check by the most that they could gain."""
    for edge in edges(graph.check_start, check):
        node = graph.check_nodes[edge]
        n_broken[node] += shift
        ceiling = 2 * n_broken[node] - degree(graph.node_start, node)
        offer(queue, node, min(max(ceiling, 0), len(queue.sizes) - 1))


@kernel
def greedy(
    graph: Graph,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    moves: Integers,
    queue: Queue,
    n_broken: Integers,
) -> int:
    """Decode, and return the number of moves. Each lowers the count of violated checks, so it ends."""
    n_moves = 0
    for row in rows:
        state, residual = values[row], residuals[row]
        clear(n_broken)
        clear(queue.sizes)
        clear(queue.levels_of)
        n_violated = 0
        for index in range(len(residual)):
            if residual[index]:
                n_violated += 1
                _tell_nodes(graph, index, 1, n_broken, queue)
        while n_violated:
            node, listed = take(queue)
            if listed == 0:
                break
            n_satisfied = degree(graph.node_start, node) - n_broken[node]
            if n_broken[node] <= n_satisfied:
                continue
            change, n_mended = _best_change(graph, node, state[node], residual)
            gain = n_mended - n_satisfied
            if gain < listed:
                offer(queue, node, max(gain, 0))
                continue
            state[node] += change
            n_violated -= gain
            n_moves = record(moves, n_moves, n_moves, node, change)
            for edge in edges(graph.node_start, node):
                check = graph.node_checks[edge]
                was_violated = residual[check] != 0
                residual[check] -= change * graph.node_weights[edge & graph.weight_mask]
                _tell_nodes(graph, check, int(residual[check] != 0) - int(was_violated), n_broken, queue)
    return n_moves
