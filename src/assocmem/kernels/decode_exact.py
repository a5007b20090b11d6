"""Find every repair that changes the fewest nodes, by a search with a budget.

A set of nodes can be a repair only if it touches every violated check, and touches no satisfied check
just once. A check that breaks this rule is *open*, and the search branches on its nodes. On a good
graph few sets survive, and each of those is solved exactly.
"""

import math
from typing import NamedTuple

from assocmem.kernels.decode_graph import Graph, Indices, Integers, degree, edges, is_allowed
from assocmem.kernels.jit import inlined, subroutine

# Larger repairs are never searched: no budget would do, and eliminating that many unknowns overflows.
MAX_CHANGES = 12
# How a search ended. UNDECIDED: some nodes had a whole line of solutions, or their equations overflowed.
NO_REPAIR, UNIQUE, TIED, UNDECIDED, BUDGET_SPENT, NOT_SEARCHED = range(6)
_LARGEST_TERM = 2.0**62


class Workspace(NamedTuple):
    """The arrays of one search. `cover` and `tried_at` are zero between searches."""

    cover: Integers  # for each check, the number of chosen nodes in it
    tried_at: Integers  # for each node, the depth (from 1) at which it was tried
    options: Indices  # a stack of the nodes to try at each depth, which the budget keeps from filling
    first: Integers  # where each depth's options start
    cursor: Integers  # each depth's next option
    chosen: Integers
    equations: Integers  # checks x (MAX_CHANGES + 1)
    answer: Integers  # 2 x MAX_CHANGES: the nodes of the repair, and their changes


@inlined
def _cover(graph: Graph, node: int, shift: int, residual: Integers, cover: Integers) -> int:
    """Add `node` to the chosen (shift 1) or remove it (-1). Return the change in the open checks."""
    opened = 0
    for edge in edges(graph.node_start, node):
        check = graph.node_checks[edge]
        open_at = int(residual[check] == 0)
        opened += int(cover[check] + shift == open_at) - int(cover[check] == open_at)
        cover[check] += shift
    return opened


@inlined
def _push_check(graph: Graph, check: int, space: Workspace, top: int) -> int:
    for edge in edges(graph.check_start, check):
        node = graph.check_nodes[edge]
        if not space.tried_at[node] and top < len(space.options):
            space.options[top] = node
            top += 1
    return top


@inlined
def _open_check(graph: Graph, residual: Integers, violated: Integers, space: Workspace, depth: int) -> int:
    for index in violated:
        if space.cover[index] == 0:
            return index  # type: ignore[no-any-return]
    for place in range(depth):
        for edge in edges(graph.node_start, space.chosen[place]):
            check = graph.node_checks[edge]
            if space.cover[check] == 1 and residual[check] == 0:
                return check  # type: ignore[no-any-return]
    return -1


@inlined
def _write_equations(graph: Graph, residual: Integers, space: Workspace, size: int) -> int:
    """Write one equation for each check of the chosen nodes, and return their number."""
    n_equations = 0
    # `cover` briefly holds each check's equation, as -1, -2, ... The second loop restores it.
    for place in range(size):
        for edge in edges(graph.node_start, space.chosen[place]):
            check = graph.node_checks[edge]
            if space.cover[check] > 0:
                for column in range(size):
                    space.equations[n_equations, column] = 0
                space.equations[n_equations, size] = residual[check]
                n_equations += 1
                space.cover[check] = -n_equations
            space.equations[-space.cover[check] - 1, place] = graph.node_weights[edge]
    for place in range(size):
        for edge in edges(graph.node_start, space.chosen[place]):
            check = graph.node_checks[edge]
            space.cover[check] = max(space.cover[check], 0) + 1
    return n_equations


@inlined
def _eliminate(equations: Integers, n_equations: int, size: int) -> int:
    """Bring the equations to diagonal form in whole numbers. Return the rank, or -1 on overflow."""
    rank = 0
    for column in range(size):
        pivot = rank
        while pivot < n_equations and equations[pivot, column] == 0:
            pivot += 1
        if pivot == n_equations:
            continue
        for place in range(size + 1):
            equations[rank, place], equations[pivot, place] = equations[pivot, place], equations[rank, place]
        for row in range(n_equations):
            lead, factor = equations[rank, column], equations[row, column]
            if row == rank or factor == 0:
                continue
            common = 0
            for place in range(size + 1):
                own, other = equations[row, place], equations[rank, place]
                if abs(float(lead) * own) + abs(float(factor) * other) > _LARGEST_TERM:
                    return -1
                equations[row, place] = lead * own - factor * other
                if common != 1:
                    common = math.gcd(common, equations[row, place])
            if common > 1:
                for place in range(size + 1):
                    equations[row, place] //= common
        rank += 1
    return rank


@subroutine
def _solve(graph: Graph, state: Integers, space: Workspace, n_equations: int, size: int) -> int:
    """Say whether changing every chosen node, and no other, is a repair. If so, keep it as the answer."""
    equations = space.equations
    rank = _eliminate(equations, n_equations, size)
    if rank < 0:
        return UNDECIDED
    for row in range(rank, n_equations):
        if equations[row, size]:
            return NO_REPAIR
    if rank < size:
        # A whole line of solutions, of which any number may be whole and within the bounds.
        return UNDECIDED
    for place in range(size):
        node, change = space.chosen[place], equations[place, size] // equations[place, place]
        is_whole = equations[place, size] % equations[place, place] == 0
        if change == 0 or not is_whole or not is_allowed(graph, node, state[node] + change):
            return NO_REPAIR
        equations[place, size] = change
    for place in range(size):
        space.answer[0, place], space.answer[1, place] = space.chosen[place], equations[place, size]
    return UNIQUE


@subroutine
def search(
    graph: Graph,
    state: Integers,
    residual: Integers,
    violated: Integers,
    forced: Integers,
    size: int,
    max_degree: int,
    budget: int,
    space: Workspace,
) -> tuple[int, int]:
    """Look at the repairs that change exactly `size` nodes, the `forced` ones among them.

    `violated` lists the non-zero residuals. Returns the outcome, and the budget that is left.
    """
    n_found, is_sure, n_open = 0, True, len(violated)
    depth, is_new = 0, True
    space.first[0] = 0
    while depth >= 0:
        if is_new:
            is_new = False
            top = space.cursor[depth] = space.first[depth]
            if depth == size:
                n_equations = _write_equations(graph, residual, space, size)
                outcome = _solve(graph, state, space, n_equations, size)
                n_found += outcome == UNIQUE
                is_sure &= outcome != UNDECIDED
                budget -= n_equations * size
            elif depth < len(forced):
                space.options[top] = forced[depth]
                top += 1
            elif n_open:
                top = _push_check(graph, _open_check(graph, residual, violated, space, depth), space, top)
            else:
                # A node that shares no check with the others could be left out of the repair.
                for place in range(depth):
                    for edge in edges(graph.node_start, space.chosen[place]):
                        top = _push_check(graph, graph.node_checks[edge], space, top)
            space.first[depth + 1] = top
            budget -= top - space.first[depth]
        if space.cursor[depth] < space.first[depth + 1] and budget > 0 and n_found < 2:
            node = space.options[space.cursor[depth]]
            space.cursor[depth] += 1
            if space.tried_at[node]:
                continue
            space.tried_at[node] = depth + 1
            space.chosen[depth] = node
            budget -= degree(graph.node_start, node) // 4
            n_open += _cover(graph, node, 1, residual, space.cover)
            depth += 1
            is_new = n_open <= (size - depth) * max_degree
            if is_new:
                continue
        else:
            for option in range(space.first[depth], space.cursor[depth]):
                space.tried_at[space.options[option]] = 0
        depth -= 1
        if depth >= 0:
            n_open += _cover(graph, space.chosen[depth], -1, residual, space.cover)
    if n_found > 1:
        return TIED, budget
    if budget <= 0:
        return BUDGET_SPENT, budget
    if not is_sure:
        return UNDECIDED, budget
    return (UNIQUE if n_found else NO_REPAIR), budget
