"""Remove the 4-cycles of a regular graph by swapping the ends of its edges.

The graph is held as a cyclic lift: each node and check of a small graph stands for `lift` copies, and
copy t of an edge joins copy t of its node to copy t + shift of its check. A lift of 1 is a plain graph.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.decode_graph import Integers
from assocmem.kernels.jit import inlined, kernel


class Wiring(NamedTuple):
    """Edge e belongs to node e // degree, and ends in a socket, s, of check s // check_degree."""

    degree: int
    check_degree: int
    lift: int
    sockets: Integers  # by edge
    edges_by_socket: Integers
    checks: Integers  # by edge: the first copy of its check
    shifts: Integers  # by edge
    marks: NDArray[np.int8]  # by copy of a check; zero between uses


@inlined
def _mark_siblings(wiring: Wiring, edge: int, step: int) -> None:
    first = edge - edge % wiring.degree
    for sibling in range(first, first + wiring.degree):
        if sibling != edge:
            wiring.marks[wiring.checks[sibling] + wiring.shifts[sibling]] = step


@inlined
def _count_cycles(wiring: Wiring, edge: int) -> int:
    """Count the 4-cycles through `edge`. A double edge counts as at least one."""
    _mark_siblings(wiring, edge, 1)
    count = 0
    first_socket = wiring.sockets[edge] - wiring.sockets[edge] % wiring.check_degree
    for socket in range(first_socket, first_socket + wiring.check_degree):
        arrival = wiring.edges_by_socket[socket]
        if arrival == edge:
            continue
        copy = wiring.shifts[edge] - wiring.shifts[arrival]
        copy += wiring.lift * (copy < 0)
        first = np.int64(np.uint32(arrival) // np.uint32(wiring.degree)) * wiring.degree
        for onward in range(first, first + wiring.degree):
            shift = wiring.shifts[onward] + copy
            shift -= wiring.lift * (shift >= wiring.lift)
            count += wiring.marks[wiring.checks[onward] + shift] * (onward != arrival)
    _mark_siblings(wiring, edge, 0)
    return count


@inlined
def _swap(wiring: Wiring, edge: int, other: int, shift: int, other_shift: int) -> None:
    wiring.sockets[edge], wiring.sockets[other] = wiring.sockets[other], wiring.sockets[edge]
    wiring.checks[edge], wiring.checks[other] = wiring.checks[other], wiring.checks[edge]
    wiring.edges_by_socket[wiring.sockets[edge]], wiring.edges_by_socket[wiring.sockets[other]] = edge, other
    wiring.shifts[other], wiring.shifts[edge] = other_shift, shift


@kernel
def rewire(
    wiring: Wiring, edge: int, n_good: int, draws: NDArray[np.float64], temperature: float
) -> tuple[int, int]:
    """Go round the edges from `edge`, one for each row of four uniform `draws`, and try to move bad ones.

    Returns the next edge, and the number of good edges in a row before it. All are good when that
    reaches the number of edges.
    """
    n_edges = len(wiring.sockets)
    for draw in draws:
        before = _count_cycles(wiring, edge)
        if before == 0:
            edge, n_good = (edge + 1) % n_edges, n_good + 1
            if n_good == n_edges:
                break
            continue
        n_good = 0
        other = int(draw[0] * n_edges)
        before += _count_cycles(wiring, other)
        shift, other_shift = wiring.shifts[edge], wiring.shifts[other]
        # Three times in four the other edge keeps its shift, as two new ones seldom both fit.
        new_shift = int(4 * draw[2] * wiring.lift) if draw[2] < 0.25 else other_shift
        _swap(wiring, edge, other, int(draw[1] * wiring.lift), new_shift)
        allowed = before - temperature * math.log(1 - draw[3])
        after = _count_cycles(wiring, edge)
        if after > allowed or after + _count_cycles(wiring, other) > allowed:
            _swap(wiring, edge, other, shift, other_shift)
            # Try the same edge again 15 times in 16, since coming back to it takes a pass over all edges.
            # The low bits of a draw serve as one more random number.
            if draw[3] * 1024 % 1 > 1 / 16:
                continue
        edge = (edge + 1) % n_edges
    return edge, n_good
