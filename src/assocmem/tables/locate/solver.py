"""Find every smallest set of cells whose change makes a row satisfy its sums (Fellegi and Holt's problem)."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from assocmem.tables.rules.elimination import System

# A row with more equally small repairs than this is hopelessly ambiguous.
MAX_CANDIDATES = 200
# HiGHS lists only this many, and so does any search once long lists have spent the budget.
FEW_CANDIDATES = 5

# Up to two cells are searched whatever the budget, and up to three by branching. HiGHS is quicker beyond.
_UNTIMED_DEPTH = 2
_BRANCHING_DEPTH = 3


@dataclass
class Budget:
    """The seconds left for hard rows. One row gets a tenth of the whole at most."""

    seconds: float
    n_candidates: int = MAX_CANDIDATES

    def __post_init__(self) -> None:
        self.seconds_per_row = self.seconds / 10


@dataclass
class RowSearch:
    """One row's search. `found` holds the repairs, and is all of them unless `is_cut_short`."""

    start: System
    ranges: Mapping[int, tuple[float, float]]
    pinned: frozenset[int]
    found: list[System] = field(default_factory=list)
    is_cut_short: bool = False

    def run(self, budget: Budget) -> "RowSearch":
        """Try one and two cells, and then more while the budget lasts."""
        self._deadline, self._most = np.inf, budget.n_candidates
        if any(map(self._branch_to, range(_UNTIMED_DEPTH + 1))) or self._is_hopeless():
            return self
        started = time.monotonic()
        self._deadline = started + min(budget.seconds, budget.seconds_per_row)
        try:
            if not self._branch_to(_BRANCHING_DEPTH):
                self._cut_and_solve()
        except TimeoutError:
            self.is_cut_short = True
        budget.seconds -= time.monotonic() - started
        return self

    def _conflicts(self, system: System) -> list[set[int]]:
        return sorted((cells - self.pinned for cells in system.conflicts(self.ranges)), key=len)

    def _is_hopeless(self) -> bool:
        if not self.pinned and not self.ranges:
            return not all(self._conflicts(self.start))
        cells = {j for equation in [*self.start.rest, *self.start.solved.values()] for j in equation.terms}
        return bool(self.start.free(cells - self.pinned - self.start.freed).conflicts(self.ranges))

    def _seconds_left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds

    def _branch_to(self, depth: int) -> bool:
        for system in self._branch(self.start, depth, frozenset()):
            self.found.append(system)
            if len(self.found) == self._most:
                self.is_cut_short = True
                break
        return bool(self.found)

    def _branch(self, system: System, depth: int, tried: frozenset[int]) -> Iterator[System]:
        """Yield each way to settle all conflicts with `depth` more cells, none of them `tried`."""
        self._seconds_left()
        if not (conflicts := self._conflicts(system)):
            yield system
        elif _count_disjoint(conflicts) <= depth:
            for cell in sorted((set.intersection(*conflicts) if depth == 1 else conflicts[0]) - tried):
                yield from self._branch(system.free([cell]), depth - 1, tried)
                tried |= {cell}

    def _cut_and_solve(self) -> None:
        """Let HiGHS pick the fewest cells that meet every known conflict, until a pick leaves no new one.

        HiGHS sees only which cells take part, never their values, so its floats cost no exactness.
        """
        cuts = {frozenset(cells) for cells in self._conflicts(self.start)}
        while (cells := self._fewest_cells(cuts)) is not None:
            system = self.start.free(cells)
            if self.found and len(system.freed) > len(self.found[0].freed):
                return
            if not self._conflicts(system):
                self.found.append(system)
            if len(self.found) == FEW_CANDIDATES:
                self.is_cut_short = True
                return
            # Going on greedily to some repair gathers many conflicts for the price of one solve.
            while conflicts := self._conflicts(system):
                self._seconds_left()
                cuts.update(map(frozenset, conflicts))
                if not conflicts[0]:
                    return
                system = system.free([Counter(j for cells in conflicts for j in cells).most_common(1)[0][0]])

    def _fewest_cells(self, cuts: set[frozenset[int]]) -> list[int] | None:
        from scipy.optimize import Bounds, LinearConstraint, milp

        cells = np.array(sorted(frozenset().union(*cuts)))
        picks = [system.freed - self.start.freed for system in self.found]
        matrix = np.zeros((len(cuts) + len(picks), len(cells)))
        for row, members in zip(matrix, [*cuts, *picks], strict=True):
            row[np.searchsorted(cells, list(members))] = 1
        least = [1] * len(cuts) + [0] * len(picks)
        most = [np.inf] * len(cuts) + [len(pick) - 1 for pick in picks]
        ones = np.ones(len(cells), np.int8)
        result = milp(
            ones,
            integrality=ones,
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(matrix, least, most),
            options={"time_limit": self._seconds_left()},
        )
        if result.status not in (0, 2):  # neither optimal nor infeasible
            raise TimeoutError
        return None if result.x is None else cells[result.x > 0.5].tolist()


def _count_disjoint(conflicts: list[set[int]]) -> int:
    """Return a lower bound on the cells needed: conflicts that share no cell need one each."""
    taken: set[int] = set()
    count = 0
    for cells in conflicts:
        if taken.isdisjoint(cells):
            taken |= cells
            count += 1
    return count
