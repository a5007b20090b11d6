"""Give answers their status and confidence, when those are first asked for.

Both can take a longer scan than the answers did, which a caller who wants only the ids never pays for.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.results import FOUND, NONE, TIED, WEAK
from assocmem.core.rules import Adaptive
from assocmem.inputs.cues import Cues, take_cues
from assocmem.kernels.scan_layout import ANY_COST, NO_ROW
from assocmem.memory.backend import Backend, Counts, Floats, Matches, Search, TopK
from assocmem.memory.confidence.posterior import Likelihoods, PosteriorScorer
from assocmem.memory.confidence.rivals import (
    CLEAR_EVIDENCE,
    CLEAR_LEAD,
    FOUND_CONFIDENCE,
    chance_level,
    depth_for,
    find_copies,
    is_clustered,
    probabilities,
)
from assocmem.memory.cpu import scorer_for
from assocmem.memory.scorer import Scorer

# Each cue holds up to 50 places while it is judged.
CUES_AT_A_TIME = 2**14
# Of two patterns that a rule cannot tell apart, neither is more than this likely to be the right one.
_TIED_CONFIDENCE = 0.5


class Probabilities(NamedTuple):
    """One value for each place of some matches."""

    confidence: Floats
    none_of_these: Floats


@dataclass(eq=False)
class Judge:
    """Judges the matches of one search. The cues are in the memory's columns."""

    backend: Backend
    scorer: Scorer
    cues: Cues
    search: Search
    matches: Matches
    min_confidence: float | None = None
    known_probabilities: Probabilities | None = None
    """Given if the search itself went deep enough."""
    likelihoods: Likelihoods | None = None
    """Given if the search itself added them up."""

    @property
    def reports_confidence(self) -> bool:
        return (
            self.min_confidence is not None
            or self.search.rule.is_calibrated
            or isinstance(self.scorer, PosteriorScorer)
        )

    @cached_property
    def is_tied(self) -> NDArray[np.bool]:
        return self.matches.find_ties()

    @cached_property
    def status_codes(self) -> NDArray[np.uint8]:
        if self._is_led_by_default_rule and self._are_all_clear():
            return np.frombuffer(bytearray([FOUND]) * len(self.matches.rows), np.uint8)
        codes = np.where(self.find_trusted(), np.uint8(FOUND), np.uint8(WEAK))
        codes[self.is_tied] = TIED
        codes[self.matches.rows == NO_ROW] = NONE
        return codes

    @cached_property
    def probabilities(self) -> Probabilities:
        if self.known_probabilities is not None:
            return self.known_probabilities
        if isinstance(self.scorer, PosteriorScorer):
            likelihoods, self.likelihoods = self.likelihoods, None  # they serve only once
            search = self._deciding[1]
            return Probabilities(*self.scorer.probabilities(self.cues, search, self.matches, likelihoods))
        confidence, none = self._probabilities_of(self.cues, self.matches)
        return Probabilities(
            np.where(self.is_tied, np.minimum(confidence, _TIED_CONFIDENCE), confidence), none
        )

    @cached_property
    def _deciding(self) -> tuple[Scorer, Search]:
        """The rule whose evidence decides, and its search. Rules that only rank defer to the default one."""
        scorer, search = self.scorer, self.search._replace(limit=ANY_COST, margin=0.0)
        if scorer.has_evidence:
            return scorer, search
        return scorer_for(scorer.contents, Adaptive(), self.cues), search._replace(rule=Adaptive())

    @property
    def _n_patterns(self) -> int:
        return self.search.count_patterns(self.scorer.contents)

    def find_trusted(self) -> NDArray[np.bool]:
        """Say for each place whether its confidence reaches the bar, by the shortest scan that settles it."""
        if (
            self.reports_confidence
            or self.known_probabilities is not None
            or self._deciding[1].rule != Adaptive()
        ):
            return self.probabilities.confidence >= self._least_confidence()
        best_rows, is_trusted, is_doubted = self._decide_by_lead()
        numbers = self.matches.cue_numbers()
        is_found = is_trusted[numbers] & (self.matches.rows == best_rows[numbers])
        # Only the default rule's best pattern can be found, and not if it is tied.
        is_open = np.zeros(len(self.cues), np.bool)
        is_open[numbers[~self.is_tied & (self.matches.rows != NO_ROW)]] = True
        if len(unsettled := np.flatnonzero(is_open & ~is_trusted & ~is_doubted)):
            matches, places = self.matches.of_cues(unsettled)
            confidence, _ = self._probabilities_of(take_cues(self.cues, unsettled), matches)
            is_found[places] = confidence >= FOUND_CONFIDENCE
        return is_found  # type: ignore[no-any-return]

    def _least_confidence(self) -> float:
        if self.min_confidence is None:
            return FOUND_CONFIDENCE
        # A confidence that was not measured on real cues is no ground for lowering the bar.
        return (
            self.min_confidence
            if self.search.rule.is_calibrated
            else max(self.min_confidence, FOUND_CONFIDENCE)
        )

    @property
    def _is_led_by_default_rule(self) -> bool:
        """Whether the matches are the default rule's best, with their lead, at the usual bar."""
        return (
            self.search.margin >= CLEAR_LEAD and self.search.limit == ANY_COST and self.min_confidence is None
        )

    def _decide_by_lead(self) -> tuple[Counts, NDArray[np.bool], NDArray[np.bool]]:
        """Return the default rule's best row for each cue, and which are surely found, and surely not."""
        contents, best, n_cues = self.scorer.contents, self.matches, len(self.cues)
        if not self._is_led_by_default_rule:
            if is_clustered(contents):
                return np.full(n_cues, NO_ROW), np.zeros(n_cues, np.bool), np.zeros(n_cues, np.bool)
            search = self._deciding[1]._replace(margin=CLEAR_LEAD)
            best = self.backend.top_k(contents, self.cues, search, 1).firsts()
        assert best.costs is not None
        assert best.overlaps is not None
        assert best.runner_up_costs is not None
        is_copy = find_copies(contents, self.cues, best.rows, best.overlaps)
        is_trusted = self._is_clear(best.costs, best.runner_up_costs) | (
            is_copy & (best.costs < best.runner_up_costs)
        )
        return best.rows, is_trusted, ~is_trusted & (-best.costs < chance_level(self._n_patterns))

    def _are_all_clear(self) -> bool:
        _, _, _, costs, runner_up_costs = self.matches
        assert costs is not None
        assert runner_up_costs is not None
        if len(costs) == 1:  # as arrays, this would take a fifth of a lone cue's time
            return bool(self._is_clear(costs.item(), runner_up_costs.item()))
        return bool(np.all(self._is_clear(costs, runner_up_costs)))

    def _is_clear(self, costs: Any, runner_up_costs: Any) -> Any:
        """Say which of the default rule's best patterns are found whatever their further rivals are."""
        highest_cost = -chance_level(self._n_patterns) - CLEAR_EVIDENCE
        is_clear = (costs <= runner_up_costs - CLEAR_LEAD) & (costs <= highest_cost)
        return is_clear & (not is_clustered(self.scorer.contents))

    def _probabilities_of(self, cues: Cues, matches: Matches) -> Probabilities:
        scorer, search = self._deciding
        depth, numbers = depth_for(scorer, self._n_patterns), matches.cue_numbers()
        judged = Probabilities(np.zeros(len(numbers)), np.ones(len(numbers)))
        for first in range(0, len(cues), CUES_AT_A_TIME):
            chunk = take_cues(cues, slice(first, first + CUES_AT_A_TIME))
            top = self.backend.top_k(scorer.contents, chunk, search, depth)
            confidence, none = probabilities(scorer, chunk, top, self._n_patterns)
            places = slice(*numbers.searchsorted([first, first + len(chunk)]))
            owners = numbers[places] - first
            judged.confidence[places] = _look_up(top, confidence, owners, matches.rows[places])
            judged.none_of_these[places] = none[owners]
        return judged


def _look_up(top: TopK, values: Floats, numbers: Counts, rows: Counts) -> Floats:
    """Return the value of the place that holds `rows[i]` for the cue `numbers[i]`, or 0 if none does."""
    listed = top.filled()
    keys = np.append(listed.cue_numbers() << 32 | listed.rows, np.iinfo(np.int64).max)
    order, wanted = np.argsort(keys), numbers << 32 | rows
    nearest = order[keys.searchsorted(wanted, sorter=order)]
    return np.where(keys[nearest] == wanted, np.append(values[top.rows != NO_ROW], 0)[nearest], 0)
