"""Fit to cues whose patterns are known: choose the model, then calibrate it, on cues that it did not see."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from assocmem.core.calibration import DEPTH, Calibration
from assocmem.core.likelihood import Floats
from assocmem.core.prevalence import BLANK_FREQUENCY
from assocmem.fitting.data import Counts, StoredPatterns, deal_folds
from assocmem.fitting.rates import (
    DISCOUNT,
    Model,
    PairCounts,
    as_matrix,
    count_pairs,
    estimate,
    log_likelihood,
    rule_of,
)
from assocmem.fitting.rule import FittedLikelihood
from assocmem.fitting.searcher import Searcher
from assocmem.inputs.cues import Cues, take_cues

# The share of future cues that is expected to come from no stored pattern.
UNSTORED_SHARE = 0.03
# Users act on the first answer, so its confidence counts for more than those of the other outcomes.
_OTHER_RANKS = 0.2
# A ridge penalty on each of the five parameters keeps them finite where every answer is right.
_RIDGE = np.array([0.25, 2, 0.02, 0.25, 2])
# In the same order. Evidence is seldom understated, and "none of these" must not keep pace with the best.
_START, _BOUNDS = [-1, 0, 0, 0, 0], [(-8, 0.5), (0, 1), (-50, 50), (-10, 10), (0, 0.9)]
# In nats a cue, which is far below what a confidence shows.
_TOLERANCE = 1e-6
# No answer counts as surer than this, so that one wrong label cannot make the loss infinite.
_LEAST_DOUBT = 1e-12

# Each fold is fitted to 80% of the cues, which ranks models as all would, for five searches of a fifth each.
N_FOLDS = 5
# From one rate for all features to nearly their raw counts. Steps below a factor of 4 hardly change a rate.
SHRINKAGES = (math.inf, 256, 64, 16, 4, 1, 0.25)
# Scoring by rank takes a search, so fewer are tried that way.
_RANKED_SHRINKAGES = (math.inf, 16, 1)

# Held-out cues that are searched. More would not change the choice. A large store gets fewer, so that the
# pairs of a cue and a pattern take about a second, but never too few to compare two models.
_MOST_TRIED, _LEAST_TRIED, _PAIRS_TRIED = 6000, 500, 5 * 10**8
# Users read the first ten answers at most.
_RANKS_SCORED = 10
# In standard errors. Shuffled labels reach this once in 30,000 times.
_LEAST_LABEL_EVIDENCE = 4
# A further setting must gain this much on held-out cues: in nats, or in standard errors of their ranks.
_LEAST_GAIN = 2
# A prior needs this many labels for each pattern. At most this share of the patterns may lack a label,
# beyond those that rarity accounts for.
_LABELS_PER_PRIOR, _MOST_UNLABELLED_SHARE = 10, 0.1


def calibrate(
    is_right: NDArray[np.bool], evidence: Floats, weights: Counts, sample_weights: Floats
) -> Calibration:
    """Maximise the probability of the right outcomes, over cues that count `sample_weights` times each.

    `is_right` and `evidence` have the shape (n_cues, k + 1). Each cue also stands for one whose answer is
    not stored, by having its own pattern struck from its list.
    """
    stored, is_listed = evidence[:, :-1], is_right[:, :-1].any(axis=1)
    unstored = np.where(np.cumsum(is_right, axis=1)[:, :-1] > 0, evidence[:, 1:], stored)
    typical = float(np.log(np.maximum(weights, 1)).mean())

    def calibration(free: Floats) -> Calibration:
        """Measure cue weights from a typical one, so that the five parameters are nearly independent."""
        log_sharpness, damping, none_odds, none_per_weight, none_per_best = free.tolist()
        return Calibration(
            sharpness=math.exp(log_sharpness + damping * typical),
            damping=damping,
            none_odds=none_odds - none_per_weight * typical,
            none_per_weight=none_per_weight,
            none_per_best=none_per_best,
        )

    def loss(free: Floats) -> float:
        places, none = calibration(free).log_probabilities(stored, weights)
        if_stored = np.where(is_listed, places[np.arange(len(places)), is_right[:, :-1].argmax(axis=1)], none)
        if_stored = _OTHER_RANKS * if_stored + np.where(is_right[:, 0], places[:, 0], _log_wrong(places))
        places, none = calibration(free).log_probabilities(unstored, weights)
        if_unstored = _OTHER_RANKS * none + _log_wrong(places)
        total = (
            sample_weights @ ((1 - UNSTORED_SHARE) * if_stored + UNSTORED_SHARE * if_unstored)
            - _RIDGE @ free**2
        )
        return float(-total / sample_weights.sum())

    return calibration(minimize(loss, _START, bounds=_BOUNDS, options={"ftol": _TOLERANCE}).x)


def _log_wrong(places: Floats) -> Floats:
    """Return the log probability that the first answer is wrong."""
    return np.log(_LEAST_DOUBT - np.expm1(places[:, 0]))


@dataclass(frozen=True, eq=False)
class _Fold:
    training: PairCounts
    held_out: PairCounts
    prior: Floats | None
    cues: Cues
    positions: Counts
    sample_weights: Floats


def fit_labelled(
    searcher: Searcher, cues: Cues, positions: Counts, groups: Counts | None
) -> FittedLikelihood:
    _check_labels_fit(searcher.store, cues, positions)
    store, has_prior = searcher.store, _covers_store(positions, len(searcher.store.rows))
    together = fold_groups(positions, groups, len(store.rows))
    folds = list(_folds(searcher, cues, positions, together, has_prior))
    model = _best_at_ranking(searcher, folds, _best_at_counts(searcher, folds))
    everything = count_pairs(store, cues, np.arange(len(cues)), positions, _sample_weights(together))
    weights = np.concatenate([fold.cues.bits.weights() for fold in folds])
    sample_weights = np.concatenate([fold.sample_weights for fold in folds])
    return rule_of(
        model,
        estimate(model, everything, store.prevalence),
        _prior(positions, len(store.rows)) if has_prior else None,
        calibration=calibrate(
            *_held_out(searcher, folds, model, min(DEPTH, len(store.rows)) + 1), weights, sample_weights
        ),
        description=f"{model}{', a prior' if has_prior else ''}; from {len(cues):,} labelled cues",
    )


def _check_labels_fit(store: StoredPatterns, cues: Cues, positions: Counts) -> None:
    """Refuse labels whose patterns resemble their own cues no more than they do the others."""
    if len(np.unique(positions)) == 1:
        return
    patterns, shown = store.patterns[positions[:_MOST_TRIED]], as_matrix(cues.bits)[:_MOST_TRIED]
    has = as_matrix(
        patterns.bits,
        1 if patterns.frequencies is None else np.nan_to_num(patterns.frequencies, nan=BLANK_FREQUENCY),
    )
    usual_cue, usual_pattern = shown.mean(axis=0), has.mean(axis=0)
    covariances = (
        shown.multiply(has).sum(axis=1) - shown @ usual_pattern - has @ usual_cue + usual_cue @ usual_pattern
    )
    # n cues can show at most sqrt(n) standard errors, so few cues are asked for half of that.
    needed = min(_LEAST_LABEL_EVIDENCE, math.sqrt(len(covariances)) / 2)
    if covariances.sum() <= needed * math.sqrt(covariances @ covariances):
        raise ValueError(
            "the labels do not fit the cues: a cue is no more like the pattern that its label names than "
            "like the others; check that both are in the same order"
        )


def _folds(
    searcher: Searcher, cues: Cues, positions: Counts, together: Counts, has_prior: bool
) -> Iterator[_Fold]:
    n_patterns, folds, sample_weights = (
        len(searcher.store.rows),
        deal_folds(together, N_FOLDS),
        _sample_weights(together),
    )
    n_tried = max(_LEAST_TRIED, min(_MOST_TRIED, _PAIRS_TRIED // n_patterns))
    is_tried = np.random.default_rng(0).permutation(len(cues)) < n_tried
    for fold in np.unique(folds):
        others, own = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        training, held_out = (
            count_pairs(searcher.store, cues, at, positions[at], sample_weights[at]) for at in (others, own)
        )
        prior, tried = _prior(positions[others], n_patterns) if has_prior else None, own[is_tried[own]]
        yield _Fold(
            training, held_out, prior, take_cues(cues, tried), positions[tried], sample_weights[tried]
        )


def _sample_weights(together: Counts) -> Floats:
    """Return each cue's weight. The n cues of one group are alike, so they count as the square root of n."""
    sample_weights = np.bincount(together)[together] ** -0.5
    return sample_weights / sample_weights.mean()  # type: ignore[no-any-return]


def fold_groups(positions: Counts, groups: Counts | None, n_patterns: int) -> Counts:
    """Return a group for each cue, which no fold may split.

    Without the user's groups, and if the labels do not cover the store, a label is a group: future cues will
    then mostly be of patterns that the fit has not seen.
    """
    if groups is not None and len(np.unique(groups)) > 1:
        return groups
    return (
        np.arange(len(positions))
        if _covers_store(positions, n_patterns) or len(np.unique(positions)) < N_FOLDS
        else positions
    )


def _covers_store(positions: Counts, n_patterns: int) -> bool:
    """Say whether labels show how common each pattern is. If not, a prior would bury the unlabelled ones."""
    counts = np.bincount(positions, minlength=n_patterns)
    # Among rare patterns, about as many get no label by chance as get exactly one (Good and Turing).
    n_unexplained = np.sum(counts == 0) - np.sum(counts == 1)
    return bool(
        len(positions) >= _LABELS_PER_PRIOR * n_patterns
        and n_unexplained <= _MOST_UNLABELLED_SHARE * n_patterns
    )


def _prior(positions: Counts, n_patterns: int) -> Floats:
    return (np.bincount(positions, minlength=n_patterns) + 1) / (len(positions) + n_patterns)


def _best_at_counts(searcher: Searcher, folds: list[_Fold]) -> Model:
    """Return the model under which the held-out counts are most probable."""

    def score(model: Model) -> float:
        fitted = (estimate(model, fold.training, searcher.store.prevalence) for fold in folds)
        total = sum(
            log_likelihood(model, rates, fold.held_out) for rates, fold in zip(fitted, folds, strict=True)
        )
        n_shrinkages = (model.omission_shrinkage < math.inf) + (model.commission_shrinkage < math.inf)
        return total - _LEAST_GAIN * (model.follows_prevalence + n_shrinkages)

    model = Model(blank_frequency=BLANK_FREQUENCY if searcher.store.has_frequencies else None)
    pairs = product((False, True), SHRINKAGES)
    model = max(
        (replace(model, follows_prevalence=on, commission_shrinkage=by) for on, by in pairs), key=score
    )
    return max((replace(model, omission_shrinkage=by) for by in SHRINKAGES), key=score)


def _best_at_ranking(searcher: Searcher, folds: list[_Fold], model: Model) -> Model:
    """Change one setting at a time, where that raises the held-out reciprocal rank by more than chance."""

    @cache
    def scores(candidate: Model) -> Floats:
        is_right, _ = _held_out(searcher, folds, candidate, _RANKS_SCORED)
        return is_right @ (1 / np.arange(1, _RANKS_SCORED + 1)) * sample_weights  # type: ignore[no-any-return]

    def improved(model: Model, name: str, values: tuple[Any, ...]) -> Model:
        for candidate in (replace(model, **{name: value}) for value in values):
            gains = scores(candidate) - scores(model)
            if gains.sum() > _LEAST_GAIN * math.sqrt(gains @ gains):
                model = candidate
        return model

    sample_weights = np.concatenate([fold.sample_weights for fold in folds])
    if searcher.store.has_frequencies:
        model = improved(model, "blank_frequency", (None, 1.0))
    model = improved(model, "discount", (DISCOUNT,))
    if model.discount < 1:
        # A discount means that errors are correlated, so the shrinkages chosen by the counts are chosen anew.
        model = replace(model, omission_shrinkage=math.inf, commission_shrinkage=math.inf)
    for name in ("commission_shrinkage", "omission_shrinkage"):
        model = improved(model, name, _RANKED_SHRINKAGES)
    return model


def _held_out(searcher: Searcher, folds: list[_Fold], model: Model, k: int) -> tuple[Any, Floats]:
    """Return, for each of a held-out cue's best patterns, whether it is the right one, and its evidence."""
    is_right, evidence = [], []
    for fold in folds:
        rule = rule_of(model, estimate(model, fold.training, searcher.store.prevalence), fold.prior)
        lists = searcher.shortlists(rule, fold.cues, k)
        is_right.append(lists.positions == fold.positions[:, None])
        evidence.append(lists.evidence)
    return np.concatenate(is_right), np.concatenate(evidence)
