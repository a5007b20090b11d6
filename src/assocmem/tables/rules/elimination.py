"""Exact elimination on a few sparse equations, in Python's integers."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Equation(NamedTuple):
    """The unknowns, by index and each times its coefficient, add up to `target`."""

    terms: Mapping[int, int]
    target: int

    def without(self, unknown: int, pivot: "Equation") -> "Equation":
        """Return this equation less the multiple of `pivot` that cancels `unknown`."""
        own, other = pivot.terms[unknown], self.terms[unknown]
        terms = {j: own * factor for j, factor in self.terms.items()}
        for j, factor in pivot.terms.items():
            terms[j] = terms.get(j, 0) - other * factor
        target = own * self.target - other * pivot.target
        divisor = math.gcd(target, *terms.values()) or 1
        return Equation({j: factor // divisor for j, factor in terms.items() if factor}, target // divisor)


class System(NamedTuple):
    """Equations in the changes to a row's cells. A change is zero unless its cell is `freed`.

    `solved` has one equation for each freed cell that could be solved for. `rest` mentions no freed cell.
    """

    rest: list[Equation]
    solved: Mapping[int, Equation] = {}
    freed: frozenset[int] = frozenset()

    def free(self, cells: Iterable[int]) -> "System":
        """Return the system in which these cells may change too."""
        rest, solved, freed = self
        for cell in cells:
            freed |= {cell}
            if holders := [equation for equation in rest if cell in equation.terms]:
                pivot = min(holders, key=lambda equation: len(equation.terms))
                holders.remove(pivot)
                rest = [equation for equation in rest if cell not in equation.terms]
                rest += [equation.without(cell, pivot) for equation in holders]
                solved = {j: eq.without(cell, pivot) if cell in eq.terms else eq for j, eq in solved.items()}
                solved[cell] = pivot
        return System(rest, solved, freed)

    def changes(self) -> dict[int, int]:
        """Return the change of each freed cell that the equations determine."""
        return {
            cell: equation.target // equation.terms[cell]
            for cell, equation in self.solved.items()
            if len(self.freed.intersection(equation.terms)) == 1
        }

    def conflicts(self, ranges: Mapping[int, tuple[float, float]]) -> list[set[int]]:
        """Return sets of cells, in each of which one more must be freed. `ranges` bound some changes."""
        broken = [set(equation.terms) for equation in self.rest if equation.target]
        return broken or [
            equation.terms.keys() - self.freed
            for equation in self.solved.values()
            if not self._is_reachable(equation, ranges)
        ]

    def _is_reachable(self, equation: Equation, ranges: Mapping[int, tuple[float, float]]) -> bool:
        terms = {j: factor for j, factor in equation.terms.items() if j in self.freed}
        ends = [
            sorted(factor * end for end in ranges.get(j, (-math.inf, math.inf)))
            for j, factor in terms.items()
        ]
        least, most = map(sum, zip(*ends, strict=True))
        return equation.target % math.gcd(*terms.values()) == 0 and least <= equation.target <= most
