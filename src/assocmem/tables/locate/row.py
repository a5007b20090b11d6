"""Decide one row that the quick passes could not settle, and rank its equally small repairs."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import listed, quoted
from assocmem.core.status import RepairStatus
from assocmem.tables.elimination import Equation, System
from assocmem.tables.locate.solver import Budget, Search
from assocmem.tables.plan import Plan
from assocmem.tables.results import Grounds, Problem, describe

_SAMPLE_ROWS = 5000
_LEAST_SOUND_ROWS = 5


class Plausibility:
    """A Gaussian on signed square roots, which give small and large counts a like spread."""

    def __init__(self, plan: Plan) -> None:
        self._indices = list(plan.uses)
        stride = 1 + len(plan.columns[0].units) // _SAMPLE_ROWS
        sample = [column.take(slice(None, None, stride)) for column in plan.columns]
        checks = [rule.misses(sample) for rule in plan.exact.values()]
        is_sound = np.logical_and.reduce([is_checked & (misses == 0) for misses, is_checked in checks])
        self._is_fitted = np.sum(is_sound) >= _LEAST_SOUND_ROWS
        if self._is_fitted:
            roots = _roots(np.column_stack([sample[j].units[is_sound] for j in self._indices]))
            self._mean, covariance = roots.mean(axis=0), np.atleast_2d(np.cov(roots.T))
            # The sums make the covariance nearly singular, and so do too few rows.
            ridge = 0.05 + covariance.diagonal() * (1e-9 + len(self._indices) / len(roots) ** 2 / 100)
            self._covariance = covariance + np.diag(ridge)
            self._precision = lru_cache(64)(self._invert)

    def costs(self, row: Mapping[int, int], repairs: Sequence[Mapping[int, int]]) -> list[float]:
        """Return a number for each repair of the known cells `row`, which is least for the likeliest."""
        if not self._is_fitted:
            return [
                sum(abs(new - row[j]) / (1 + abs(new) + abs(row[j])) for j, new in repair.items() if j in row)
                for repair in repairs
            ]
        shared = tuple(at for at, j in enumerate(self._indices) if j in row or all(j in r for r in repairs))
        chosen = [self._indices[at] for at in shared]
        rows = np.array([[repair[j] if j in repair else row[j] for j in chosen] for repair in repairs], float)
        offsets = _roots(rows) - self._mean[list(shared)]
        return list(np.sum(offsets @ self._precision(shared) * offsets, axis=1))

    def _invert(self, shared: tuple[int, ...]) -> NDArray[np.floating]:
        return np.linalg.inv(self._covariance[np.ix_(shared, shared)])


def _roots(values: NDArray[np.floating] | NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(np.copysign(np.sqrt(np.abs(values)), values), float)


class Verdict(NamedTuple):
    """The new units of the cells to change, and what remains to be said."""

    cells: Mapping[int, int]
    problem: Problem | None = None


class RowJudge:
    """Finds a row's smallest repairs, and acts if there is exactly one."""

    def __init__(self, plan: Plan, budget: Budget | None) -> None:
        """Without a budget only blanks are filled, and no known cell is doubted."""
        self._plan, self._budget = plan, budget
        self._pinned = plan.pinned if budget else frozenset(plan.uses)
        texts = list(plan.exact)
        self.grounds = {j: Grounds(tuple(texts[index] for index in use)) for j, use in plan.uses.items()}
        self.are_left_open = lru_cache(4096)(self._are_left_open)

    def judge(self, row: int, known: Mapping[int, int], misses: Sequence[int]) -> Verdict:
        """Decide from the units of the known cells, and from each equation's miss with blanks as 0."""
        plan = self._plan
        unknown = [j for j in plan.uses if j not in known]
        outside = [j for j, (low, high) in plan.bounds.items() if j in known and not low <= known[j] <= high]
        if stuck := self._pinned.intersection(outside):
            reason = f"{self._names(stuck)} is pinned outside its bounds"
            return Verdict({}, Problem(row, RepairStatus.FAILED, reason))
        ranges = {j: (lo - known.get(j, 0), hi - known.get(j, 0)) for j, (lo, hi) in plan.bounds.items()}
        equations = [Equation(eq.terms, -miss) for eq, miss in zip(plan.equations, misses, strict=True)]
        search = Search(System(equations).free(unknown + outside), ranges, self._pinned)
        found = search.run(self._budget or Budget(0)).found
        repairs = [{j: known.get(j, 0) + step for j, step in system.changes().items()} for system in found]
        # A known cell that must change, to a value that the sums leave open.
        vague = [system.freed - {*unknown, *repair} for system, repair in zip(found, repairs, strict=True)]
        status, reason = RepairStatus.FAILED, self._fault(row, unknown)
        if not reason and len(found) == 1 and not search.is_cut_short and not vague[0]:
            if not (reason := self._objection(row, known, repairs[0])):
                return self.accept(row, repairs[0], [j for j in unknown if j not in repairs[0]])
        elif not reason:
            status, reason = self._explain(search, equations, unknown)
        candidates = (
            tuple(
                describe(plan.columns[j], row, repairs[at].get(j), self.grounds.get(j, Grounds()))
                for j in sorted({*vague[at], *repairs[at]})
            )
            for at in self._likeliest_first(known, repairs)
        )
        return Verdict({}, Problem(row, status, reason, tuple(filter(None, candidates))))

    def accept(self, row: int, repair: Mapping[int, int], still_blank: Sequence[int]) -> Verdict:
        """Return the verdict for a row whose only flaw, after `repair`, is some blanks."""
        columns = self._plan.columns
        # A formula without a stored result reads as a blank, but is none.
        cells = {j: units for j, units in repair.items() if row not in columns[j].formulas}
        pinned = (self._plan.pinned | self._plan.copies).intersection(cells)
        still_blank = [*(j for j in still_blank if row not in columns[j].formulas), *pinned]
        cells = {j: units for j, units in cells.items() if j not in pinned}
        if not still_blank:
            return Verdict(cells)
        status = RepairStatus.REPAIRED if cells else RepairStatus.AMBIGUOUS
        why = "pinned" if pinned.isdisjoint(self._plan.copies) else "a mere copy"
        reason = f"left blank, being undetermined or {why}: {self._names(still_blank)}"
        return Verdict(cells, Problem(row, status, reason))

    def _are_left_open(self, blanks: tuple[int, ...]) -> bool:
        """Say whether these blanks absorb any values, so that their sums neither fill nor check anything."""
        touched = [
            Equation(eq.terms, 0) for eq in self._plan.equations if not eq.terms.keys().isdisjoint(blanks)
        ]
        system = System(touched).free(blanks)
        is_plain = all(abs(eq.terms[j]) == 1 for j, eq in system.solved.items())
        return is_plain and not (system.rest or system.changes() or self._plan.bounds.keys() & set(blanks))

    def _fault(self, row: int, unknown: Sequence[int]) -> str:
        """Name the first cell that is neither a number nor blank, if any."""
        columns = (self._plan.columns[j] for j in [*unknown, *self._plan.bounds])
        return next((column.name_fault(row) for column in columns if row in column.faults), "")

    def _objection(self, row: int, known: Mapping[int, int], repair: Mapping[int, int]) -> str:
        """Say why the only smallest repair must not be made, if so."""
        for j, units in repair.items():
            column = self._plan.columns[j]
            needs = f"{quoted(column.name)} would have to be {column.number(units)}"
            if j in known and j in self._plan.copies:
                return f"{needs} to match its copy, but may rightly differ; giving the sums allows that"
            if units < 0 and j in self._plan.unsigned:
                return f"{needs}, but is negative in no sound row; bounds can allow that"
            if not column.storable[0] <= units <= column.storable[1]:
                return f"{needs}, which the column's type cannot hold exactly"
            if j in known and row in column.formulas:
                return f"{needs}, but the cell is a formula"
        return ""

    def _explain(
        self, search: Search, equations: list[Equation], unknown: list[int]
    ) -> tuple[RepairStatus, str]:
        touched = [equation for equation in equations if not equation.terms.keys().isdisjoint(unknown)]
        if not search.found and search.is_cut_short:
            return RepairStatus.FAILED, "the search spent its budget; a repair of many cells may exist"
        if System(touched).free(unknown).conflicts(search.ranges):
            return RepairStatus.FAILED, f"no value of {self._names(unknown)} satisfies the sums and bounds"
        if not search.found:
            return RepairStatus.FAILED, "no repair exists within the pinned columns and the bounds"
        if len(search.found) > 1:
            count = f"{len(search.found)}{' or more' * search.is_cut_short}"
            return RepairStatus.AMBIGUOUS, f"{count} repairs are equally small"
        if search.is_cut_short:
            return RepairStatus.AMBIGUOUS, "the search spent its budget before it proved this repair unique"
        return RepairStatus.AMBIGUOUS, "the sums do not determine the values of the cells that must change"

    def _likeliest_first(self, known: Mapping[int, int], repairs: Sequence[Mapping[int, int]]) -> list[int]:
        if len(repairs) < 2:
            return list(range(len(repairs)))
        costs = self._plausibility.costs(known, repairs)
        # A sign that was only observed may order the candidates, but is too weak to rule any out.
        is_odd = [any(units < 0 and j in self._plan.unsigned for j, units in r.items()) for r in repairs]
        return sorted(range(len(repairs)), key=lambda at: (is_odd[at], costs[at]))

    @cached_property
    def _plausibility(self) -> Plausibility:
        return Plausibility(self._plan)

    def _names(self, indices: Sequence[int] | frozenset[int]) -> str:
        return listed([self._plan.columns[j].name for j in sorted(indices)])
