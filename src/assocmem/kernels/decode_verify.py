"""Decide whether a decoder's answer counts as a repair. `constraint/verify.py` gives the rules."""

from typing import NamedTuple

from assocmem.kernels.decode_exact import (
    MAX_CHANGES,
    NO_REPAIR,
    TIED,
    UNDECIDED,
    UNIQUE,
    Workspace,
    search,
)
from assocmem.kernels.decode_graph import Graph, Indices, Integers, degree, edges, is_allowed
from assocmem.kernels.jit import inlined, kernel, subroutine

# A stronger decoder may still settle a row that is FAILED or DOUBTFUL.
FAILED, DOUBTFUL, AMBIGUOUS, REPAIRED, CLEAN = range(5)
# Answers that a search has yet to judge. If it runs out of budget, the first is rejected.
UNCONFIRMED, PLAUSIBLE, CONFIRMED = range(5, 8)

# The steps of a search, of about 10 ns each: for a whole row, and around one change.
BUDGET = 1_000_000
_GROUP_BUDGET = 10_000
_GROUP_SIZE = 3
# One more than five errors of degree 5 have to spare, so that those are still searched in full.
_SPARE_CHECKS = 21


class Evidence(NamedTuple):
    """What is known about the distances between patterns."""

    unique_up_to: int  # a repair of this many nodes has no rival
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


@subroutine
def _repair_afresh(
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
    return UNDECIDED, 0, budget


@inlined
def _weigh(graph: Graph, evidence: Evidence, cue: Integers, state: Integers, size: int, lists: Lists) -> int:
    """Return the verdict on an answer that satisfies every check, or the search that it needs."""
    if size <= evidence.unique_up_to:
        return REPAIRED if size else CLEAN
    n_spare = _list_checks(graph, lists.changed[:size], lists) - size
    has_close_patterns = evidence.unique_up_to < 2
    if _has_known_rival(graph, evidence, cue, state):
        return DOUBTFUL
    if n_spare >= max(_SPARE_CHECKS, size // 2):
        return CONFIRMED if has_close_patterns else REPAIRED
    return PLAUSIBLE if n_spare >= size and not has_close_patterns else UNCONFIRMED


@kernel
def screen(
    graph: Graph,
    evidence: Evidence,
    cues: Integers,
    rows: Integers,
    values: Integers,
    residuals: Integers,
    findings: Integers,
    lists: Lists,
) -> None:
    """Write to `findings` (2 x rows) each row's verdict or the search that it needs, and its size."""
    for row in rows:
        size = _list_changes(cues[row], values[row], lists.changed)
        residual, any_bits = residuals[row], 0
        for check in range(len(residual)):
            any_bits |= residual[check]
        verdict = FAILED if any_bits else _weigh(graph, evidence, cues[row], values[row], size, lists)
        findings[0, row], findings[1, row] = verdict, size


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
    """Settle the findings of rows that failed or need a search. Return how many, up to a budget.

    With `may_replace`, the smallest repair takes the place of an answer that is larger or missing.
    """
    spent = 0
    for count, index in enumerate(rows):
        if spent > 2 * BUDGET:
            return count
        is_local = findings[0, index] == CONFIRMED
        row = _Row(cues[index], values[index], residuals[index], findings[0, index] != FAILED)
        size = _list_changes(row.cue, row.state, lists.changed)
        verdict, budget = REPAIRED, _GROUP_BUDGET if is_local else BUDGET
        for seed in range(size if is_local else 1):
            nodes = lists.changed[:size]
            if is_local:
                nodes = lists.group[: _neighbourhood(graph, nodes[seed], row.cue, row.state, lists.group)]
            for place, node in enumerate(nodes):
                lists.kept[place] = row.state[node]
            outcome, least, left = _repair_afresh(graph, row, nodes, max_degree, budget, lists, space)
            spent += budget - left
            is_spent = outcome == UNDECIDED and left <= 0
            if is_local or (is_spent and findings[0, index] == PLAUSIBLE):
                for place, node in enumerate(nodes):
                    _set_value(graph, node, lists.kept[place], row.state, row.residual)
                if not is_spent and (outcome != UNIQUE or least < len(nodes)):
                    verdict = DOUBTFUL
                    break
            elif outcome == UNIQUE and (may_replace or least == size):
                findings[1, index] = least
                for place in range(least):
                    row.state[space.answer[0, place]] += space.answer[1, place]
            else:
                verdict = AMBIGUOUS if outcome == TIED else DOUBTFUL if row.is_solved else FAILED
        findings[0, index] = verdict
    return len(rows)
