"""How probable each of a cue's best patterns is, from the evidence for them.

Evidence is a log Bayes factor against an unrelated cue, worked out as if features were independent. In real
stores they are not: patterns come in families, and one shared fact counts several times. The rivals show by
how much. If the evidence meant what it says, the gap between the ith and the next would be about 1/i nats, so
the mean of i times that gap is the temperature by which to divide it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from assocmem.core.calibration import DEPTH
from assocmem.inputs.cues import Cues, count_known, count_stored
from assocmem.inputs.records import RecordSchema
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.memory.backend import Counts, Floats, TopK
from assocmem.memory.confidence.posterior import CalibratedScorer
from assocmem.memory.pairs import weights_at
from assocmem.memory.scorer import Scorer
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents

FOUND_CONFIDENCE = 0.9
"""The least confidence of an answer that is `found`."""
N_RIVALS = 17
"""Rivals that set the temperature. With fewer it is noisy, and more reach past the cue's own family."""
CLEAR_LEAD = math.log(N_RIVALS * FOUND_CONFIDENCE / (1 - FOUND_CONFIDENCE)) + 0.1
"""In nats. At a temperature of 1, all the rivals together cannot spoil an answer that leads by this much."""
CLEAR_EVIDENCE = 0.01
"""In nats. Such an answer is then found if its evidence is this far above `chance_level`."""

# The prior odds that a cue comes from no stored pattern. At these, an answer without rivals is found exactly
# if its Bayes factor exceeds the number of patterns, which chance does for at most one cue in ten or so.
UNSTORED_ODDS = (1 - FOUND_CONFIDENCE) / FOUND_CONFIDENCE
# The mean square of the z-scores of overlaps is 1 for random patterns and codebooks, and 12 or more in the
# real stores that were measured.
_MOST_INDEPENDENT_SPREAD = 1.5
# Patterns whose overlaps are measured: some 30,000 pairs in a millisecond, and fewer if they are very heavy.
_SAMPLE_SIZE, _MOST_SAMPLE_CELLS = 256, 2**24


def depth_for(scorer: Scorer, n_patterns: int) -> int:
    """Return how many of a cue's best patterns `probabilities` needs."""
    return max(1, min(n_patterns, DEPTH if isinstance(scorer, CalibratedScorer) else N_RIVALS + 1))


def probabilities(scorer: Scorer, cues: Cues, top: TopK, n_patterns: int) -> tuple[Floats, Floats]:
    """Return the probability of each place, of shape (n_cues, k), and of "none of these" for each cue."""
    contents, evidence = scorer.contents, scorer.evidence(cues, top)
    n_present = count_stored(cues.bits, len(contents.vocabulary))
    if not isinstance(scorer, CalibratedScorer):
        places, none = _tempered_posterior(contents, cues, top, evidence, n_patterns, 0)
    else:
        places, none = map(np.exp, scorer.calibration.log_probabilities(evidence, n_present))
        if not scorer.allows_for_correlation and is_clustered(contents):
            without_prior = evidence + math.log(max(1, contents.n_patterns))
            # Fixed rates can put every rival far below chance, and those still show the scale.
            worst = without_prior.min(axis=1, where=without_prior > -np.inf, initial=0, keepdims=True)
            tempered, tempered_none = _tempered_posterior(
                contents, cues, top, without_prior, n_patterns, worst
            )
            is_lower = tempered[:, 0] < places[:, 0]
            places[is_lower], none[is_lower] = tempered[is_lower], tempered_none[is_lower]
        if scorer.uses_new_features:
            return places, none
    is_guess = find_guesses(contents, cues, top)
    none = np.minimum(1, none + places.sum(axis=1, where=is_guess))
    places[is_guess] = 0
    return places, none


def find_guesses(contents: Contents, cues: Cues, top: TopK) -> NDArray[np.bool]:
    """Mark the places of empty cues, which fit the lightest or the commonest pattern best on no evidence.

    An empty pattern is no guess, and nor is any for a cue whose absent features were tested.
    """
    is_guess = np.zeros(top.rows.shape, np.bool)
    if cues.is_complete:
        empty = np.flatnonzero(count_stored(cues.bits, len(contents.vocabulary)) == 0)
        is_guess[empty] = weights_at(contents, top.rows[empty].ravel()).reshape(len(empty), top.k) > 0
    else:
        is_guess[count_known(cues) == 0] = True
    return is_guess


def find_copies(contents: Contents, cues: Cues, rows: Counts, overlaps: Counts) -> NDArray[np.bool]:
    """Say for each cue whether it is a whole and exact copy of the pattern in its place in `rows`."""
    is_copy = (overlaps == cues.bits.weights()) & (overlaps == weights_at(contents, rows)) & (rows != NO_ROW)
    return is_copy if cues.is_complete else is_copy & (count_known(cues) == len(contents.vocabulary))  # type: ignore[no-any-return]


@prepared_once
def is_clustered(contents: Contents) -> bool:
    """Say whether the stored patterns overlap less evenly than independent ones would."""
    return _overlap_spread(contents) > _MOST_INDEPENDENT_SPREAD


def _tempered_posterior(
    contents: Contents, cues: Cues, top: TopK, evidence: Floats, n_patterns: int, floor: Floats | float
) -> tuple[Floats, Floats]:
    """Patterns whose evidence is below `floor` are no rivals, and do not raise the temperature."""
    # Records share words, which spares measuring their overlaps.
    is_tempered = isinstance(contents.schema, RecordSchema) or is_clustered(contents)
    listed = evidence[:, : min(N_RIVALS + 1, max(1, n_patterns))]
    temperature = _temperature(np.maximum(listed, floor)) if is_tempered else np.ones(len(listed))
    chance = chance_level(n_patterns)
    peak = np.maximum(evidence[:, 0], chance)
    odds = np.exp((evidence - peak[:, None]) / temperature[:, None])
    unstored = np.exp((chance - peak) / temperature) * UNSTORED_ODDS
    places = _above_chance(odds, odds[:, :1], unstored[:, None])
    totals = places.sum(axis=1) + unstored
    places, none = places / totals[:, None], unstored / totals
    # Nothing was lost or gained in a copy, so there are no errors to come together.
    is_copy = find_copies(contents, cues, top.rows[:, 0], top.entries["matched"][:, 0])
    is_raised = (
        is_copy & (top.entries["cost"][:, 0] < top.entries["cost"][:, 1]) & (places[:, 0] < FOUND_CONFIDENCE)
    )
    rest = (1 - FOUND_CONFIDENCE) / (1 - places[is_raised, 0])
    places[is_raised] *= rest[:, None]
    none[is_raised] *= rest
    places[is_raised, 0] = FOUND_CONFIDENCE
    return places, none


def _above_chance(odds: Floats, best_odds: Floats, unstored_odds: Floats) -> Floats:
    """Return how much each pattern counts against the best one.

    The odds of an unstored source already stand for the rivals that chance gives, so they are taken off each.
    A rival that is nearly as good as the best still counts nearly in full.
    """
    return np.maximum(odds - unstored_odds, odds * odds / np.maximum(best_odds, np.finfo(float).tiny))


def _temperature(evidence: Floats) -> Floats:
    rivals = evidence[:, 1:]
    if rivals.shape[1] < 2:
        return np.ones(len(evidence))
    gaps = (rivals[:, :-1] - rivals[:, 1:]) * np.arange(2, rivals.shape[1] + 1)
    return np.maximum(gaps.mean(axis=1), 1)  # type: ignore[no-any-return]


def chance_level(n_patterns: int) -> float:
    # A lone pattern has all of its memory's features, so any part of it has a Bayes factor of 1: no evidence.
    return math.log(max(2, n_patterns))


def _overlap_spread(contents: Contents) -> float:
    """Return the mean square of the hypergeometric z-scores of the overlaps, in a sample of the patterns."""
    n_features, n_patterns = len(contents.vocabulary), contents.n_patterns
    if n_patterns < 2 or n_features < 2:
        return 0.0
    rows = np.linspace(0, n_patterns - 1, min(n_patterns, _SAMPLE_SIZE)).astype(np.int64)
    if n_patterns < contents.first_rows[-1]:
        rows = contents.kept_rows()[rows]
    most_shared = min(n_features, int(contents.weights_at(rows).sum()) // 2 + 1)
    sample = contents.bits_at(rows[:: min(len(rows) // 2, 1 + len(rows) * most_shared // _MOST_SAMPLE_CELLS)])
    ones, weights = sample.to_sparse(), sample.weights().astype(np.float64)
    _, columns, counts = np.unique(ones.indices, return_inverse=True, return_counts=True)
    is_shared, places = counts[columns] > 1, np.cumsum(counts > 1) - 1
    shared = np.zeros((len(sample), np.count_nonzero(counts > 1)), np.float32)
    shared[ones.row_of_each_one()[is_shared], places[columns[is_shared]]] = 1
    variances = np.outer(*[weights * (n_features - weights) / n_features] * 2) / (n_features - 1)
    np.fill_diagonal(variances, 0)
    squares = (shared @ shared.T - np.outer(weights, weights) / n_features) ** 2
    return float(np.mean(squares[variances > 0] / variances[variances > 0])) if variances.any() else 0.0
