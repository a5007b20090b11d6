"""Recognise a row whose cells have all slipped one column to the side, from some column on."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from assocmem.tables.grid import LARGEST_INTEGER
from assocmem.tables.plan import Plan
from assocmem.tables.rules.elimination import Equation, System

# Moving the cells back must make this many sums hold that did not. One is enough if a blank marks the gap.
LEAST_SUMS_MENDED = 2


class ShiftFinder:
    """Screens every shift of a row at once in floats, and checks those that pass exactly."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._scales = np.array([10.0**column.places for column in plan.columns])
        self._factors = np.zeros((len(plan.sums), len(plan.columns)))
        for factors, rule in zip(self._factors, plan.sums, strict=True):
            factors[list(rule.terms)] = [float(factor) for factor in rule.sum.terms.values()]
        self._constants = np.array([[float(rule.sum.constant)] for rule in plan.sums])
        self._reads = self._factors != 0

    def repair(self, row: int, known: Mapping[int, int]) -> dict[int, int | None] | None:
        """Return the cells that undo a shift, if one explains the row. A value that was lost is None."""
        if self._plan.pinned >= self._plan.uses.keys():
            return None
        repairs = filter(None, (self._exactly(row, known, *shift) for shift in self._likely_shifts(known)))
        return min(repairs, key=lambda cells: (all(j in known for j in cells), len(cells)), default=None)

    def _likely_shifts(self, known: Mapping[int, int]) -> Iterator[tuple[int, int, int]]:
        """Yield the first and last column of the cells to move, and the side that their values lie on."""
        values, is_blank = np.zeros(len(self._scales)), np.ones(len(self._scales), np.bool)
        values[list(known)], is_blank[list(known)] = list(known.values()), False
        values /= self._scales
        tolerance = 1e-9 * abs(values).max()
        misses = self._factors @ values[:, None] - self._constants
        n_blanks = self._reads @ is_blank[:, None].astype(float)
        was_open = (abs(misses) > tolerance) | (n_blanks > 0)
        for last in {len(values) - 1, max(self._plan.uses)}:
            factors, reads = self._factors[:, : last + 1], self._reads[:, : last + 1]
            own, blanks = values[: last + 1], is_blank[: last + 1].astype(float)
            for side in (1, -1):
                moved, moved_blanks = np.roll(own, -side), np.roll(blanks, -side)
                # Entry k of a sum from the right is for the shift that starts in column k.
                after = misses + _sums_from_right(factors * (moved - own))
                n_unknown = n_blanks + _sums_from_right(reads * (moved_blanks - blanks))
                lost = reads[:, -1:] * (1 - moved_blanks[-1]) if side > 0 else reads * (1 - moved_blanks)
                is_checked = n_unknown + lost == 0
                holds = abs(after) <= tolerance
                has_gap = blanks if side > 0 else blanks[-1]
                is_likely = (holds | ~is_checked).all(axis=0)
                is_likely &= (holds & is_checked & was_open).sum(axis=0) >= LEAST_SUMS_MENDED - has_gap
                yield from ((first, last, side) for first in np.flatnonzero(is_likely[:-1]).tolist())

    def _exactly(
        self, row: int, known: Mapping[int, int], first: int, last: int, side: int
    ) -> dict[int, int | None]:
        columns, lost = self._plan.columns, last if side > 0 else first
        cells: dict[int, int] = {}
        for j in (j for j in range(first, last + 1) if j != lost):
            if j + side not in known:
                return {}
            units = Fraction(known[j + side] * 10 ** columns[j].places, 10 ** columns[j + side].places)
            if units.denominator > 1 or abs(units) > LARGEST_INTEGER:
                return {}
            cells[j] = int(units)
        whole = {j: units for j, units in {**known, **cells}.items() if j != lost}
        equations = [
            Equation(terms, target - sum(factor * whole.get(j, 0) for j, factor in terms.items()))
            for terms, target in self._plan.equations
        ]
        system = System(equations).free(self._plan.uses.keys() - whole.keys())
        repair = {**cells, lost: system.changes().get(lost)}
        repair = {j: units for j, units in repair.items() if units is None or units != known.get(j)}
        is_barred = self._plan.pinned.intersection(repair) or self._plan.objection_to(row, repair)
        return {} if is_barred or system.conflicts({}) else repair


def _sums_from_right(matrix: np.ndarray) -> np.ndarray:
    return np.cumsum(matrix[:, ::-1], axis=1)[:, ::-1]
