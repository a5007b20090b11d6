"""Merge candidates into a long sorted list by counting. Costs come from counts, so few are distinct."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel, subroutine
from assocmem.kernels.scan_layout import ENTRY, NO_ROW, Records
from assocmem.kernels.scan_results import sort_run
from assocmem.kernels.simd_counts import hash_of

PLACE_BITS = 32

Room = tuple[Records, Records, NDArray[np.int32], NDArray[np.int32]]


def sorting_room(n_entries: int) -> Room:
    """Return room for the candidates, their distinct costs, a hash table of those, and each one's slot."""
    table = np.zeros(2 << n_entries.bit_length(), np.int32)
    return np.empty(n_entries, ENTRY), np.empty(n_entries + 1, ENTRY), table, np.empty(n_entries, np.int32)


@inlined
def _place(best: Records, entry: Any, table: NDArray[np.int32], slot: int) -> None:
    place, k = table[slot], len(best) - 1
    table[slot] = place + 1
    if place < k:
        target = best[place]
        target.cost, target.row, target.matched = entry.cost, entry.row, entry.matched
    elif place == k and entry.cost < best[k].cost:
        best[k].cost = entry.cost


@subroutine
def merge_candidates(best: Records, n_candidates: int, room: Room) -> None:
    """Merge the first candidates of `room`, whose rows rise and follow the list's own, into `best`."""
    entries, distinct, table, slots = room
    if n_candidates == 0:
        return
    k, n_entries, n_distinct = len(best) - 1, n_candidates, 0
    limit = best[k - 1].cost
    while n_entries - n_candidates < k and best[n_entries - n_candidates].row != NO_ROW:
        entries[n_entries] = best[n_entries - n_candidates]
        n_entries += 1

    # A distinct cost is an entry whose `row` is its slot in the table, and whose `matched` is its count.
    mask = len(table) - 1
    while mask > 4 * n_entries:
        mask >>= 1
    for at in range(n_entries):
        cost = entries[at].cost
        slot = np.uint64(hash_of(cost, 0) & mask)
        while table[slot] and distinct[np.uint64(table[slot] - 1)].cost != cost:
            slot = np.uint64((np.int64(slot) + 1) & mask)
        if table[slot] == 0:
            new = distinct[n_distinct]
            new.cost, new.row, new.matched = cost, slot, 0
            n_distinct += 1
            table[slot] = n_distinct
        distinct[np.uint64(table[slot] - 1)].matched += 1
        slots[at] = slot
    sort_run(distinct, n_distinct)

    n_placed = 0
    for at in range(n_distinct):
        # A candidate past the search's limit can only be the runner-up.
        n_placed = max(n_placed, k) if distinct[at].cost > limit else n_placed
        table[distinct[at].row] = n_placed
        n_placed += distinct[at].matched
    for at in range(n_candidates, n_entries):
        _place(best, entries[at], table, slots[at])
    for at in range(n_candidates):
        _place(best, entries[at], table, slots[at])
    for at in range(n_distinct):
        table[distinct[at].row] = 0


@kernel
def sort_long_runs(
    keys: NDArray[np.int64],
    starts: NDArray[np.int64],
    overlaps: NDArray[np.int64],
    costs: NDArray[np.float64],
    entries: Records,
    room: Room,
) -> None:
    """Write each run to `entries`, by cost and then by row. One spare entry must follow the last.

    The keys of a run rise. Each is a row above the PLACE_BITS of its place in `overlaps` and `costs`.
    """
    for run in range(len(starts) - 1):
        first, end = starts[run], starts[run + 1]
        for at in range(first, end):
            entry, place = room[0][at - first], keys[at] & (1 << PLACE_BITS) - 1
            entry.cost, entry.row, entry.matched = costs[place], keys[at] >> PLACE_BITS, overlaps[place]
            entries[at].cost, entries[at].row = np.inf, NO_ROW
        merge_candidates(entries[first : end + 1], end - first, room)
