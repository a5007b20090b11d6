"""Decide whether a decoder's answer counts as a repair. `constraint/verify.py` gives the rules."""

from typing import NamedTuple

from assocmem.kernels.decode_exact import (
    BUDGET_SPENT,
    MAX_CHANGES,
    NO_REPAIR,
    NOT_SEARCHED,
    TIED,
    UNIQUE,
    Workspace,
    search,
)
from assocmem.kernels.decode_graph import Graph, Indices, Integers, degree, edges, is_allowed
from assocmem.kernels.jit import inlined, kernel, subroutine

# The result for a row, from worst to best. A stronger decoder may still settle the first two.
FAILED, DOUBTFUL, AMBIGUOUS, REPAIRED, CLEAN = range(5)
# An answer that still needs a search: a full one that must finish, a full one that may run out of budget,
# or a small one around each change.
NEEDS_PROOF, NEEDS_SEARCH, NEEDS_LOCAL_SEARCH = range(5, 8)
# The rows of `findings`: the result, the size of the answer, and how the search ended.
RESULT, SIZE, SEARCH_END = range(3)

# A step of a search takes about 10 ns, so a whole row gets 10 ms, and the search around one change 0.1 ms.
BUDGET = 1_000_000
_GROUP_BUDGET = 10_000
# The changed nodes that a local search undoes together.
_GROUP_SIZE = 3
# An answer's spare checks are those that it touches, less its changes. Five errors of degree 5 touch at most
# 25 checks, leaving 20 spare. Requiring 21 sends them to the full search.
_SPARE_CHECKS = 21


class Distances(NamedTuple):
    """What is known about the distances between patterns."""

    unique_up_to: int  # a repair of this many nodes is the only one as small
    difference_start: Indices  # known differences between patterns, one in each sparse row
    difference_nodes: Indices
    difference_values: Integers


class Lists(NamedTuple):
    """Room for lists of nodes and checks. `is_listed` is zero between uses."""

    changed: Integers
    group: Integers
    kept: Integers
    forced: Integers
    checks: Integers
    is_listed: Integers


class _Row(NamedTuple):
    cue: Integers
    state: Integers
    residual: Integers
    is_solved: bool


@inlined
def _list_changes(cue: Integers, state: Integers, changed: Integers) -> int:
    count = 0
    for node in range(len(cue)):
        if cue[node] != state[node]:
            changed[count] = node
            count += 1
    return count


@inlined
def _list_checks(graph: Graph, nodes: Integers, lists: Lists) -> int:
    """List the checks that `nodes` touch, once each, and return their number."""
    count = 0
    for node in nodes:
        for edge in edges(graph.node_start, node):
            check = graph.node_checks[edge]
            if not lists.is_listed[check]:
                lists.is_listed[check] = True
                lists.checks[count] = check
                count += 1
    for place in range(count):
        lists.is_listed[lists.checks[place]] = False
    return count


@inlined
def _set_value(graph: Graph, node: int, value: int, state: Integers, residual: Integers) -> None:
    for edge in edges(graph.node_start, node):
        residual[graph.node_checks[edge]] -= (value - state[node]) * graph.node_weights[edge]
    state[node] = value


@inlined
def _has_known_alternative(graph: Graph, distances: Distances, cue: Integers, state: Integers) -> bool:
    """Say whether adding a multiple of a known difference gives a pattern as near to the cue."""
    nodes, steps = distances.difference_nodes, distances.difference_values
    for difference in range(len(distances.difference_start) - 1):
        span = edges(distances.difference_start, difference)
        n_changed = 0
        for edge in span:
            n_changed += cue[nodes[edge]] != state[nodes[edge]]
        if 2 * n_changed < degree(distances.difference_start, difference):
            continue
        for undone in span:
            multiple = (cue[nodes[undone]] - state[nodes[undone]]) // steps[undone]
            n_alternative, is_pattern = 0, multiple != 0
            for edge in span:
                value = state[nodes[edge]] + multiple * steps[edge]
                n_alternative += value != cue[nodes[edge]]
                is_pattern &= is_allowed(graph, nodes[edge], value)
            if is_pattern and n_alternative <= n_changed:
                return True
    return False


@inlined
def _neighbourhood(graph: Graph, seed: int, cue: Integers, state: Integers, group: Integers) -> int:
    """Fill `group` with `seed` and changed nodes that share a check with it. Return their number."""
    group[0], size = seed, 1
    for edge in edges(graph.node_start, seed):
        for other in edges(graph.check_start, graph.node_checks[edge]):
            node = graph.check_nodes[other]
            is_new = node != group[0] and node != group[size - 1]
            if is_new and cue[node] != state[node]:
                group[size] = node
                size += 1
                if size == _GROUP_SIZE:
                    return size
    return size


@subroutine
def _undo_and_search(
    graph: Graph, row: _Row, nodes: Integers, max_degree: int, budget: int, lists: Lists, space: Workspace
) -> tuple[int, int, int]:
    """Undo the changes at `nodes`, and search. Return the outcome, the smallest size and the budget left."""
    n_forced = n_violated = 0
    for node in nodes:
        _set_value(graph, node, row.cue[node], row.state, row.residual)
        if not is_allowed(graph, node, row.cue[node]):
            lists.forced[n_forced] = node
            n_forced += 1
    for place in range(_list_checks(graph, nodes, lists) if row.is_solved else len(row.residual)):
        check = lists.checks[place] if row.is_solved else place
        if row.residual[check]:
            lists.checks[n_violated] = check
            n_violated += 1
    violated, forced = lists.checks[:n_violated], lists.forced[:n_forced]
    least = max(n_forced, -(-n_violated // max_degree))
    most = min(len(nodes), MAX_CHANGES) if row.is_solved else MAX_CHANGES
    for size in range(least, most + 1):
        outcome, budget = search(
            graph, row.state, row.residual, violated, forced, size, max_degree, budget, space
        )
        if outcome != NO_REPAIR:
            return outcome, size, budget
    return NO_REPAIR, 0, budget


@inlined
def _classify(
    graph: Graph, distances: Distances, cue: Integers, state: Integers, size: int, lists: Lists
) -> int:
    """Return the result for an answer that satisfies every check, or the search that it needs."""
    if size <= distances.unique_up_to:
        return REPAIRED if size else CLEAN
    n_spare = _list_checks(graph, lists.changed[:size], lists) - size
    has_close_patterns = distances.unique_up_to < 2
    if _has_known_alternative(graph, distances, cue, state):
        return DOUBTFUL
    if n_spare >= max(_SPARE_CHECKS, size // 2):
        return NEEDS_LOCAL_SEARCH if has_close_patterns else REPAIRED
    return NEEDS_SEARCH if n_spare >= size and not has_close_patterns else NEEDS_PROOF


@kernel
def classify_rows(
    graph: Graph,
    distances: Distances,
    cues: Integers,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    findings: Integers,
    lists: Lists,
) -> None:
    """Write to `findings` (3 x rows) each row's result or the search that it needs, and its size."""
    for row in rows:
        size = _list_changes(cues[row], values[row], lists.changed)
        residual, any_bits = residuals[row], 0
        for check in range(len(residual)):
            any_bits |= residual[check]
        result = FAILED if any_bits else _classify(graph, distances, cues[row], values[row], size, lists)
        findings[RESULT, row], findings[SIZE, row] = result, size
        findings[SEARCH_END, row] = NOT_SEARCHED


@kernel
def search_rows(
    graph: Graph,
    max_degree: int,
    cues: Integers,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    findings: Integers,
    may_replace: bool,
    lists: Lists,
    space: Workspace,
) -> int:
    """Search the rows that failed or need it. Return how many were done, since a call is kept short.

    With `may_replace`, the smallest repair takes the place of an answer that is larger or missing.
    """
    spent = 0
    for count, index in enumerate(rows):
        if spent > 2 * BUDGET:
            return count
        is_local = findings[RESULT, index] == NEEDS_LOCAL_SEARCH
        row = _Row(cues[index], values[index], residuals[index], findings[RESULT, index] != FAILED)
        size = _list_changes(row.cue, row.state, lists.changed)
        result, budget = REPAIRED, _GROUP_BUDGET if is_local else BUDGET
        for seed in range(size if is_local else 1):
            nodes = lists.changed[:size]
            if is_local:
                nodes = lists.group[: _neighbourhood(graph, nodes[seed], row.cue, row.state, lists.group)]
            for place, node in enumerate(nodes):
                lists.kept[place] = row.state[node]
            outcome, least, left = _undo_and_search(graph, row, nodes, max_degree, budget, lists, space)
            spent += budget - left
            findings[SEARCH_END, index] = outcome
            is_spent = outcome == BUDGET_SPENT
            if is_local or (is_spent and findings[RESULT, index] == NEEDS_SEARCH):
                for place, node in enumerate(nodes):
                    _set_value(graph, node, lists.kept[place], row.state, row.residual)
                if not is_spent and (outcome != UNIQUE or least < len(nodes)):
                    result = DOUBTFUL
                    break
            elif outcome == UNIQUE and (may_replace or least == size):
                findings[SIZE, index] = least
                for place in range(least):
                    row.state[space.answer[0, place]] += space.answer[1, place]
            else:
                result = AMBIGUOUS if outcome == TIED else DOUBTFUL if row.is_solved else FAILED
        findings[RESULT, index] = result
    return len(rows)
