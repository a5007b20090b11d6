"""How probable each of a cue's best patterns is, from their costs alone."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits, starts_of
from assocmem.core.calibration import DEPTH, Calibration, Floats
from assocmem.core.checks import check_probability
from assocmem.core.likelihood import Likelihood
from assocmem.core.results import FOUND, NONE, WEAK, Counts
from assocmem.core.rules import Adaptive, Rule
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.memory.backend import Find, Places, TopK
from assocmem.memory.cpu_weighted import terms_of
from assocmem.memory.segments import Contents

# Stands for a rate of 0 in a logarithm that is the same for every pattern.
_TINY = 1e-300
# Unless told otherwise, a fitted rule does not pass an answer that is more likely wrong than right.
_LEAST_CONFIDENCE = 0.5
# Each cue holds DEPTH places while it is judged.
_CHUNK_CUES = 2**14


def places_with_confidence(
    contents: Contents, cues: Bits, rule: Rule, k: int, find: Find, min_confidence: float | None
) -> Places:
    """Return each cue's `k` best places, with their confidence."""
    least = (
        _LEAST_CONFIDENCE if min_confidence is None else check_probability("min_confidence", min_confidence)
    )
    if not isinstance(rule, Adaptive | Likelihood):
        raise ValueError(
            f"{type(rule).__name__} ranks patterns but gives no probability, so it has no confidence; "
            "use the default rule, a likelihood or, best, a fitted rule"
        )
    depth, parts = max(k, min(DEPTH, contents.n_patterns)), []
    for first in range(0, max(1, len(cues)), _CHUNK_CUES):
        chunk = cues if len(cues) <= _CHUNK_CUES else cues.take(slice(first, first + _CHUNK_CUES))
        places = _judge(contents, chunk, rule, find(chunk, depth), least)
        parts.append([values[:, :k].ravel() for values in places])
    return Places._make(map(np.concatenate, zip(*parts, strict=True)))


def _judge(contents: Contents, cues: Bits, rule: Rule, top: TopK, least: float) -> tuple[NDArray[Any], ...]:
    flat = top.flatten(rule.chance_cost(contents.n_patterns))
    rows, matched, statuses = (values.reshape(-1, top.k) for values in flat)
    confidences, none = probabilities(contents, cues, rule, top)
    statuses[(confidences < least) & (statuses == FOUND)] = WEAK
    if rule.is_calibrated:
        # An empty cue fits the lightest or the commonest pattern best, but that is no call to make.
        is_empty = known_part(cues, len(contents.vocabulary)).weights() == 0
        is_void = np.zeros(rows.shape, np.bool)
        is_void[is_empty] = _weights(contents, TopK(top.entries[is_empty])) > 0
        none = np.minimum(1, none + confidences[:, :DEPTH].sum(axis=1, where=is_void[:, :DEPTH]))
        statuses[is_void], confidences[is_void] = NONE, 0
    return rows, matched, statuses, confidences, np.broadcast_to(none[:, None], rows.shape)


def probabilities(contents: Contents, cues: Bits, rule: Rule, top: TopK) -> tuple[Floats, Floats]:
    """Return the probability of each place, of shape (n_cues, k), and of "none of these" for each cue."""
    if isinstance(rule, Likelihood):
        calibration = terms_of(contents, rule).calibration
        evidence, weights = likelihood_evidence(contents, cues, rule, top)
    else:
        # The default rule calls an answer weak where an unrelated cue is as probable as all the stored ones.
        calibration = Calibration(none_odds=math.log(max(1, contents.n_patterns)))
        evidence, weights = _adaptive_evidence(contents, cues, top), cues.weights()
    places, none = calibration.log_probabilities(evidence, weights)
    return np.exp(places), np.exp(none)


def likelihood_evidence(contents: Contents, cues: Bits, rule: Likelihood, top: TopK) -> tuple[Floats, Counts]:
    """Return each place's evidence, as `Calibration` defines it, and each cue's number of known features."""
    terms, known = terms_of(contents, rule), known_part(cues, len(contents.vocabulary))
    weights, entries = known.weights(), top.entries[:, :-1]
    costs = entries["cost"]
    if not rule.is_weighted:
        costs = _plain_costs(contents, rule, top, weights)
    copy = _log_probability(known, 1 - terms.omission, terms.commission) + math.log(terms.greatest_prior)
    if terms.backgrounds is None:
        unrelated = _log_beta(weights, known.n_features - weights) - math.log(math.pi)
    else:
        unrelated = np.logaddexp.reduce(
            log_backgrounds(known, terms.backgrounds, terms.calibration.background_shares)
        )
    evidence = np.where(entries["row"] == NO_ROW, -np.inf, (copy - unrelated)[:, None] - costs)
    return evidence, weights


def known_part(cues: Bits, n_features: int) -> SparseBits:
    """Return cues without the features that the memory has never seen."""
    listed = cues.to_sparse()
    if listed.n_features <= n_features:
        return listed
    is_known = listed.indices < n_features
    return SparseBits(starts_of(is_known.view(np.uint8))[listed.starts], listed.indices[is_known], n_features)


def log_backgrounds(cues: SparseBits, backgrounds: Floats, shares: tuple[float, ...]) -> Floats:
    """Return ln P(this kind, and this cue) among unrelated cues, of shape (n_kinds, n_cues)."""
    kinds = zip(backgrounds, shares, strict=True)
    return np.array([math.log(share) + _log_probability(cues, rates, rates) for rates, share in kinds])


def _log_probability(cues: SparseBits, if_present: Floats, if_absent: Floats) -> Floats:
    """Return the sum of ln(if_present) over each cue's features, and of ln(1 - if_absent) over the others."""
    absent = np.log(np.maximum(1 - if_absent, _TINY))
    changes = np.log(np.maximum(if_present[cues.indices], _TINY)) - absent[cues.indices]
    return absent.sum() + np.bincount(cues.row_of_each_one(), changes, len(cues))  # type: ignore[no-any-return]


def _plain_costs(contents: Contents, rule: Likelihood, top: TopK, weights: Counts) -> Floats:
    """Return costs in nats. The overlap scan ranks by whole numbers, and counts unknown features too."""
    entries = top.entries[:, :-1]
    extra, missing = weights[:, None] - entries["matched"], _weights(contents, top) - entries["matched"]
    per_extra = math.log((1 - rule.omission) / max(rule.commission, _TINY))
    per_missing = math.log((1 - rule.commission) / max(rule.omission, _TINY))
    return per_extra * extra + per_missing * missing  # type: ignore[no-any-return]


def _adaptive_evidence(contents: Contents, cues: Bits, top: TopK) -> Floats:
    entries, weights, n_features = top.entries[:, :-1], cues.weights(), len(contents.vocabulary)
    evidence = np.where(entries["row"] == NO_ROW, -np.inf, -entries["cost"])
    # An exact copy always ranks first, whatever its Bayes factor, so its cost is not that factor.
    is_copy = (entries["matched"] == weights[:, None]) & (_weights(contents, top) == weights[:, None])
    is_copy &= entries["row"] != NO_ROW
    ones = weights[np.nonzero(is_copy)[0]]
    zeros = n_features - ones
    score = _log_beta(0 * ones, ones) + _log_beta(0 * ones, zeros)
    evidence[is_copy] = score - _log_beta(ones, zeros) - math.log(math.pi)
    return evidence


def _weights(contents: Contents, top: TopK) -> Counts:
    rows = top.entries["row"][:, :-1]
    weights = np.zeros(rows.shape, np.int64)
    weights[rows != NO_ROW] = contents.weights_at(rows[rows != NO_ROW])
    return weights


def _log_beta(left: Counts, right: Counts) -> Floats:
    """Return ln B(left + 1/2, right + 1/2)."""
    log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])
    return log_gamma(left + 0.5) + log_gamma(right + 0.5) - log_gamma(left + right + 1)  # type: ignore[no-any-return]
