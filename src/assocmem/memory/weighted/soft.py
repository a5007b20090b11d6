"""The scorer of `SoftLikelihood`, and the prior that is learnt from a sample of spots."""

import logging
import math
from dataclasses import replace
from functools import partial

import numpy as np

from assocmem.core.bits import frozen
from assocmem.core.evidence_rules import SoftLikelihood
from assocmem.core.messages import listed
from assocmem.core.results import Explanation
from assocmem.inputs.cues import Cues, align_cues, take_cues
from assocmem.inputs.intensities import SpotSample
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.kernels.weighted_soft import Totals
from assocmem.memory.backend import Floats, Search, TopK
from assocmem.memory.confidence.posterior import Likelihoods, PosteriorScorer
from assocmem.memory.confidence.rivals import is_clustered
from assocmem.memory.confidence.unstored import RELATIVE_CHANGE, RELATIVE_ODDS, log_stranger_odds
from assocmem.memory.explanations import Explainer, Pairs, plain_explanations
from assocmem.memory.pairs import patterns_at
from assocmem.memory.stored.prepared import prepared
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.priors import feature_shares, prior_costs
from assocmem.memory.weighted.scans.soft import find_soft

logger = logging.getLogger("assocmem")

# With fewer spots for each pattern, a spot's own call would be much of the prior that confirms it.
_LEAST_SPOTS_PER_PATTERN = 5
# The share of spots that seem to come from no pattern is below 0.2 in a real experiment, and about 0.4 or
# more once two of its rounds or channels are swapped.
_MOST_STRANGERS = 0.3
# These spots give that share to about 0.015. In a larger memory, one thread would take long over them.
_N_CHECKED_SPOTS, _LARGEST_CODEBOOK = 1000, 2**16

_EQUAL_PRIORS = SoftLikelihood()


def soft_rule(contents: Contents, cues: Cues) -> SoftLikelihood:
    """Return the default rule for soft cues."""
    return _EQUAL_PRIORS if cues.sample is None else prepared(contents, cues.sample, _rule_for)


class SoftScorer(PosteriorScorer, Explainer):
    def __init__(self, contents: Contents, rule: SoftLikelihood) -> None:
        super().__init__(contents, rule)
        self.log_priors = 0 - prepared(contents, rule, prior_costs)

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        return find_soft(self.contents, self._ratios(cues), self.log_priors, search, k)

    def scan(self, cues: Cues, search: Search) -> tuple[TopK, Likelihoods]:
        ratios, n_cues = self._ratios(cues), len(cues)
        totals = Totals(np.zeros(n_cues), np.zeros(n_cues), feature_shares(self.contents))
        top = find_soft(self.contents, ratios, self.log_priors, search, 1, totals)
        return top, Likelihoods(
            totals.stored, partial(self._weigh_unstored, ratios, search, totals.strangers)
        )

    def _weigh_unstored(self, ratios: Floats, search: Search, strangers: Floats) -> Floats:
        strangers += log_stranger_odds(search.count_patterns(self.contents))
        if not is_clustered(self.contents):  # the words of a codebook have no relatives
            return strangers
        return np.maximum(strangers, _weigh_relatives(self.contents, ratios, search))

    def explanations(self, pairs: Pairs) -> list[Explanation]:
        cues, numbers, rows, plain = pairs.cues, pairs.numbers, pairs.rows, plain_explanations(pairs)
        contents, names = self.contents, self.contents.vocabulary.names
        asked, places = np.unique(numbers, return_inverse=True)
        best_two = self.top_k(take_cues(cues, asked), Search(self.rule, among=pairs.among), 2).rows[places]
        rivals = np.where(best_two[:, 0] == rows, best_two[:, 1], best_two[:, 0])
        has_rival = (rivals != NO_ROW) & (rows != NO_ROW)
        rival_ids = iter(contents.ids_at(rivals[has_rival]).tolist())
        own, theirs = (patterns_at(contents, chosen).to_array() for chosen in (rows, rivals))
        explained = []
        for at, (explanation, ratios) in enumerate(zip(plain, self._ratios(cues)[numbers], strict=True)):
            details = []
            if ones := np.flatnonzero(own[at]).tolist():
                details.append("log ratios: " + ", ".join(f"{names[one]} {ratios[one]:+.1f}" for one in ones))
            if has_rival[at]:
                lead = ratios[own[at]].sum() - ratios[theirs[at]].sum()
                lead += self.log_priors[rows[at]] - self.log_priors[rivals[at]]
                side = "behind" if lead >= 0 else "ahead"
                details.append(f"best other: {next(rival_ids)}, {abs(lead):.1f} {side}")
            explained.append(replace(explanation, details=tuple(details)))
        return explained

    def _ratios(self, cues: Cues) -> Floats:
        """Return the ratios of the memory's own features."""
        if cues.log_ratios is None:
            raise ValueError(
                "the rule SoftLikelihood needs cues from Cues.from_log_ratios or Cues.from_intensities; "
                "for 0/1 cues, Likelihood allows for errors"
            )
        return frozen(np.ascontiguousarray(cues.log_ratios[:, : len(self.contents.vocabulary)]).view())


def _weigh_relatives(contents: Contents, ratios: Floats, search: Search) -> Floats:
    """A relative's log likelihood is again a sum over its pattern's ones, of ratios that are less sure."""
    shares = feature_shares(contents)
    if_zero, if_one = (
        np.logaddexp(np.log(rates) + ratios, np.log1p(-rates))
        for rates in (RELATIVE_CHANGE * shares, 1 - RELATIVE_CHANGE * (1 - shares))
    )
    bases = np.full(contents.first_rows[-1], math.log(RELATIVE_ODDS / search.count_patterns(contents)))
    totals = Totals(np.zeros(len(ratios)), np.zeros(0), shares)
    find_soft(contents, frozen(if_one - if_zero), bases, search, 1, totals)
    return totals.stored + if_zero.sum(axis=1)  # type: ignore[no-any-return]


def _rule_for(contents: Contents, sample: SpotSample) -> SoftLikelihood:
    """Return the rule for some spots, with a warning if they seem to be meant for another memory."""
    if not contents.n_patterns:
        return _EQUAL_PRIORS
    spots = align_cues(Cues.from_log_ratios(sample.log_ratios, sample.features), contents.vocabulary)
    if spots.new_names:
        logger.warning(
            "not in the memory, but taken for brightness: %s; read_cues(frame, memory, intensities=True) "
            "leaves such columns out",
            listed(list(map(str, spots.new_names))),
        )
    rule = _with_learnt_prior(contents, spots)
    if contents.n_patterns <= _LARGEST_CODEBOOK:
        checked = np.arange(0, len(spots), max(1, len(spots) // _N_CHECKED_SPOTS))
        _check_fit(contents, rule, take_cues(spots, checked))
    return rule


def _check_fit(contents: Contents, rule: SoftLikelihood, spots: Cues) -> None:
    scorer, search = SoftScorer(contents, rule), Search(rule, n_threads=1)
    top, likelihoods = scorer.scan(spots, search)
    _, none_of_these = scorer.probabilities(spots, search, top.firsts(), likelihoods)
    if (share := float(none_of_these.mean())) > _MOST_STRANGERS:
        logger.warning(
            "about %.0f%% of the spots fit no stored barcode, so many of those that are found may fit by "
            "chance; check that the codebook is complete, and in the order of your rounds and channels",
            100 * share,
        )


def _with_learnt_prior(contents: Contents, spots: Cues) -> SoftLikelihood:
    """Weigh each pattern by one more than the number of the spots that it fits best."""
    if len(spots) < _LEAST_SPOTS_PER_PATTERN * contents.n_patterns:
        return _EQUAL_PRIORS
    best = SoftScorer(contents, _EQUAL_PRIORS).top_k(spots, Search(_EQUAL_PRIORS, n_threads=1), 1).firsts()
    calls = best.rows[(best.rows != NO_ROW) & ~best.find_ties()]
    return SoftLikelihood(1 + np.bincount(calls, minlength=contents.first_rows[-1])[contents.kept_rows()])
