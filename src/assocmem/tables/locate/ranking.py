"""Turn weighed suspects into verdicts, each with its reason and its alternatives in order."""

from collections.abc import Iterator

import numpy as np

from assocmem.core.repair_status import RepairStatus
from assocmem.tables.locate.checks import Checks
from assocmem.tables.locate.doubts import Doubts
from assocmem.tables.locate.links import Links
from assocmem.tables.locate.odds import weigh
from assocmem.tables.locate.plausibility import Plausibility
from assocmem.tables.locate.policy import SAFE, Policy
from assocmem.tables.locate.suspects import NO_COLUMN, Suspects
from assocmem.tables.locate.verdicts import LIKELY_SHARE, MAX_LISTED, Repair, Verdict
from assocmem.tables.rules.base import Rule

# A verdict, and the broken checks that it accounts for, each as a rule and an anchor.
Diagnosis = tuple[Verdict, set[tuple[Rule, int]]]


class Ranking:
    """The verdicts on one set of suspects."""

    def __init__(
        self, checks: Checks, suspects: Suspects, plausibility: Plausibility, doubts: Doubts
    ) -> None:
        self._plan, self._suspects, self._links = checks.plan, suspects, Links(suspects, checks.plan.rules)
        self._odds = weigh(checks, suspects, self._links, plausibility)
        self._weights = self._odds.weights
        self.policy = Policy(checks, suspects, self._links, self._odds, doubts)
        self._standings = self.policy.standings()

    def safe_verdicts(self) -> Iterator[Verdict]:
        """Yield the changes that can be made without a doubt, at most one a row and one a check."""
        rows: set[int] = set()
        mended: set[int] = set()
        safe = np.flatnonzero([standing in SAFE for standing in self._standings])
        for at in safe[np.argsort(-self._weights[safe], kind="stable")].tolist():
            own, best = self._links.checks_of(at), self._repair(at)
            if best.row not in rows and mended.isdisjoint(own):
                rows.add(best.row)
                mended.update(own)
                others = (
                    self._repair(other) for other, _ in self._ranked(own[0])[:MAX_LISTED] if other != at
                )
                repairs = [
                    best,
                    *(r for r in others if (r.row, r.cells.keys()) != (best.row, best.cells.keys())),
                ]
                yield Verdict(best.row, RepairStatus.REPAIRED, self._reason(at, best), repairs)

    def explanations(self, tendencies: set[Rule]) -> Iterator[Diagnosis]:
        """Yield a verdict on each broken check that has suspects, but for departures from mere tendencies."""
        links, is_unremarkable = self._links, self.policy.is_unremarkable(tendencies)
        is_across = np.array([rule.is_across for rule in self._plan.rules])[links.rule_indices]
        settled: set[int] = set()
        for check in np.lexsort((-links.max_by_check(self._weights), ~is_across)).tolist():
            if check not in settled and (ranked := self._ranked(check)) and not is_unremarkable[ranked[0][0]]:
                settled.update(own := links.checks_of(ranked[0][0]))
                yield self._verdict(check, ranked), {(links.rule_of(c), int(links.anchors[c])) for c in own}

    def _verdict(self, check: int, ranked: list[tuple[int, float]]) -> Verdict:
        (best, weight), repairs = ranked[0], [self._repair(at) for at, _ in ranked[:MAX_LISTED]]
        row = repairs[0].row
        if weight < LIKELY_SHARE * sum(own for _, own in ranked):
            if any(repair.row != row for repair in repairs):
                row = int(self._links.anchors[check])
            return Verdict(
                row,
                RepairStatus.AMBIGUOUS,
                f"{len(ranked)} repairs are equally small, and none stands out",
                repairs,
            )
        if objection := self._plan.objection_to(row, repairs[0].cells):
            return Verdict(row, RepairStatus.FAILED, objection, repairs)
        return Verdict(row, RepairStatus.PROPOSED, self._reason(best, repairs[0]), repairs)

    def _ranked(self, check: int) -> list[tuple[int, float]]:
        """Return each cell's best suspect for a check, with the cell's weight, the heaviest first."""
        suspects = self._links.suspects_of(check)
        suspects = suspects[self._weights[suspects] > 0]
        if len(suspects) < 2:
            return [(int(at), float(self._weights[at])) for at in suspects]
        if not self._odds.is_negative[suspects].all():
            suspects = suspects[~self._odds.is_negative[suspects]]
        suspects = suspects[np.argsort(-self._weights[suspects], kind="stable")]
        places = np.column_stack([self._suspects.rows[suspects], self._suspects.columns[suspects]]).tolist()
        cells: dict[tuple[int, ...], tuple[int, float]] = {}
        for at, place, weight in zip(
            suspects.tolist(), places, self._weights[suspects].tolist(), strict=True
        ):
            best, total = cells.get(tuple(place), (at, 0.0))
            cells[tuple(place)] = best, total + weight
        return sorted(cells.values(), key=lambda cell: -cell[1])

    def _repair(self, at: int) -> Repair:
        pairs = zip(self._suspects.columns[at].tolist(), self._suspects.units[at].tolist(), strict=True)
        mends = [self._links.rule_of(check) for check in self._links.checks_of(at)]
        slip = self._odds.evidence.slips[at]
        cells = {j: units for j, units in pairs if j != NO_COLUMN}
        return Repair(int(self._suspects.rows[at]), cells, mends, f"looks like {slip}" if slip else "")

    def _reason(self, at: int, repair: Repair) -> str:
        return "; ".join(filter(None, [repair.reason, str(self._standings[at])]))
