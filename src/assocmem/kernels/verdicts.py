"""Decide whether a decoder's answer counts as a repair. `constraint/judge.py` gives the rules."""

from typing import NamedTuple

import numpy as np

from assocmem.kernels.jit import inlined, kernel
from assocmem.kernels.smallest_repair import (
    MAX_CHANGES,
    NO_REPAIR,
    TIED,
    UNDECIDED,
    UNIQUE,
    Workspace,
    search,
)
from assocmem.kernels.tanner import Graph, Indices, Integers, degree, edges, is_allowed

# A stronger decoder may still settle a row that is FAILED or DOUBTFUL.
FAILED, DOUBTFUL, AMBIGUOUS, REPAIRED, CLEAN = range(5)

# NumPy integers, because Numba compiles a callee anew for each literal argument.
BUDGET = np.int64(1 << 20)
_GROUP_BUDGET = np.int64(1 << 13)
_GROUP_SIZE = 3
# One more than five errors of degree 5 have to spare, so that those are still searched in full.
_SPARE_CHECKS = 21


class Evidence(NamedTuple):
    """What is known about the distances between patterns."""

    unique_up_to: int  # a repair of this many nodes has no rival
    max_degree: int
    difference_start: Indices  # known differences between patterns, one in each sparse row
    difference_nodes: Indices
    difference_values: Integers


class Lists(NamedTuple):
    """Room for lists of nodes and checks. `is_listed` is zero between uses."""

    changed: Integers
    group: Integers
    forced: Integers
    checks: Integers
    is_listed: Integers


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
def _has_known_rival(graph: Graph, evidence: Evidence, cue: Integers, state: Integers) -> bool:
    """Say whether adding a multiple of a known difference gives a pattern as near to the cue."""
    nodes, steps = evidence.difference_nodes, evidence.difference_values
    for difference in range(len(evidence.difference_start) - 1):
        span = edges(evidence.difference_start, difference)
        n_changed = 0
        for edge in span:
            n_changed += cue[nodes[edge]] != state[nodes[edge]]
        if 2 * n_changed < degree(evidence.difference_start, difference):
            continue
        for undone in span:
            multiple = (cue[nodes[undone]] - state[nodes[undone]]) // steps[undone]
            n_rival, is_pattern = 0, multiple != 0
            for edge in span:
                value = state[nodes[edge]] + multiple * steps[edge]
                n_rival += value != cue[nodes[edge]]
                is_pattern &= is_allowed(graph, nodes[edge], value)
            if is_pattern and n_rival <= n_changed:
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


@kernel
def _repair_afresh(
    graph: Graph,
    cue: Integers,
    state: Integers,
    residual: Integers,
    nodes: Integers,
    is_solved: bool,
    max_degree: int,
    budget: int,
    lists: Lists,
    space: Workspace,
) -> tuple[int, int, int]:
    """Undo the changes at `nodes`, and search. Return the outcome, the smallest size, and the budget left."""
    n_forced = 0
    for node in nodes:
        _set_value(graph, node, cue[node], state, residual)
        if not is_allowed(graph, node, cue[node]):
            lists.forced[n_forced] = node
            n_forced += 1
    n_violated = 0
    for place in range(_list_checks(graph, nodes, lists) if is_solved else len(residual)):
        check = lists.checks[place] if is_solved else place
        if residual[check]:
            lists.checks[n_violated] = check
            n_violated += 1
    violated, forced = lists.checks[:n_violated], lists.forced[:n_forced]
    least = max(1, n_forced, -(-n_violated // max_degree))
    for size in range(least, (min(len(nodes), MAX_CHANGES) if is_solved else MAX_CHANGES) + 1):
        outcome, budget = search(graph, state, residual, violated, forced, size, max_degree, budget, space)
        if outcome != NO_REPAIR:
            return outcome, size, budget
    return UNDECIDED, 0, budget


@kernel
def judge(
    graph: Graph,
    evidence: Evidence,
    cues: Integers,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    verdicts: Integers,
    n_changed: Integers,
    may_search: bool,
    lists: Lists,
    space: Workspace,
) -> int:
    """Raise each row's verdict, and put back the cue of a row that is not repaired.

    With `may_search`, the smallest repair replaces an answer that is larger or missing. Returns the number
    of rows judged, which falls short when their searches were long.
    """
    max_degree, spent = evidence.max_degree, 0
    for n_judged, row in enumerate(rows):
        if spent > 2 * BUDGET:
            return n_judged
        cue, state, residual = cues[row], values[row], residuals[row]
        size, any_bits = 0, 0
        for index in range(len(cue)):
            if cue[index] != state[index]:
                lists.changed[size] = index
                size += 1
        for index in range(len(residual)):
            any_bits |= residual[index]
        changed, is_solved = lists.changed[:size], any_bits == 0
        verdict = FAILED
        if is_solved and size <= evidence.unique_up_to:
            verdict = REPAIRED if size else CLEAN
        elif is_solved and _list_checks(graph, changed, lists) - size >= max(_SPARE_CHECKS, size // 2):
            verdict = DOUBTFUL if _has_known_rival(graph, evidence, cue, state) else REPAIRED
            for seed in changed[: size if evidence.unique_up_to < 2 else 0]:
                group = lists.group[: _neighbourhood(graph, seed, cue, state, lists.group)]
                kept = lists.group[_GROUP_SIZE:]
                for place in range(len(group)):
                    kept[place] = state[group[place]]
                outcome, least, left = _repair_afresh(
                    graph, cue, state, residual, group, is_solved, max_degree, _GROUP_BUDGET, lists, space
                )
                spent += _GROUP_BUDGET - left
                for place in range(len(group)):
                    _set_value(graph, group[place], kept[place], state, residual)
                if outcome == TIED or (outcome == UNIQUE and least < len(group)):
                    verdict = DOUBTFUL
        elif is_solved or may_search:
            outcome, least, left = _repair_afresh(
                graph, cue, state, residual, changed, is_solved, max_degree, BUDGET, lists, space
            )
            spent += BUDGET - left
            if outcome == UNIQUE and (may_search or least == size):
                verdict, size = REPAIRED, least
                for place in range(least):
                    state[space.answer[0, place]] += space.answer[1, place]
            elif outcome == TIED:
                verdict = AMBIGUOUS
            elif is_solved:
                verdict = DOUBTFUL
        if verdict < REPAIRED:
            for node in changed:
                state[node] = cue[node]
        verdicts[row] = max(verdicts[row], verdict)
        n_changed[row] = size if verdict == REPAIRED else 0
    return len(rows)
