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

from assocmem.core.bits import SparseBits
from assocmem.core.calibration import DEPTH, Calibration
from assocmem.core.likelihood import Floats
from assocmem.fitting.data import Counts, deal_folds
from assocmem.fitting.rates import (
    DISCOUNT,
    Bench,
    Model,
    Tally,
    estimate,
    log_likelihood,
    rule_of,
    tally_pairs,
)
from assocmem.fitting.rule import FittedLikelihood

# The share of future cues that is expected to come from no stored pattern.
UNSTORED_SHARE = 0.03
# Users act on the first answer, so its confidence counts for more than those of the other outcomes.
_OTHER_RANKS = 0.2
# A pull on each of the five numbers towards Bayes's rule keeps them finite where every answer is right.
_PULL = np.array([0.25, 2, 0.02, 0.25, 2])

N_FOLDS = 5
SHRINKAGES = (math.inf, 256, 64, 16, 4, 1, 0.25)

# More cues than this would not change the choice. A large store gets fewer, but never under the least.
_MOST_TRIED, _LEAST_TRIED, _PAIRS_TRIED = 6000, 500, 5 * 10**8
_RANKS_SCORED = 10


def calibrate(is_right: NDArray[np.bool], evidence: Floats, weights: Counts, says: Floats) -> Calibration:
    """Maximise the probability of the right outcomes, over cues that count `says` times each.

    `is_right` and `evidence` have the shape (n_cues, k + 1). Each cue also stands for one whose answer is
    not stored, by having its own pattern struck from its list.
    """
    stored, is_listed = evidence[:, :-1], is_right[:, :-1].any(axis=1)
    unstored = np.where(np.cumsum(is_right, axis=1)[:, :-1] > 0, evidence[:, 1:], stored)
    typical = float(np.log(np.maximum(weights, 1)).mean())

    def calibration(free: Floats) -> Calibration:
        """Measure weights from a typical one, so that the optimiser's five numbers hardly interact."""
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
        total = says @ ((1 - UNSTORED_SHARE) * if_stored + UNSTORED_SHARE * if_unstored) - _PULL @ free**2
        return float(-total / says.sum())

    bounds = [(-8, 0.5), (0, 1), (-50, 50), (-10, 10), (0, 0.9)]
    return calibration(minimize(loss, [-1, 0, 0, 0, 0], bounds=bounds, options={"ftol": 1e-6}).x)


def _log_wrong(places: Floats) -> Floats:
    """Return the log probability that the first answer is wrong."""
    return np.log(1e-12 - np.expm1(places[:, 0]))


@dataclass(frozen=True, eq=False)
class _Fold:
    training: Tally
    held_out: Tally
    prior: Floats | None
    cues: SparseBits
    positions: Counts
    says: Floats


def fit_labelled(
    bench: Bench, cues: SparseBits, positions: Counts, groups: Counts | None
) -> FittedLikelihood:
    store, has_prior = bench.store, _covers_store(positions, len(bench.store.rows))
    units = units_of(positions, groups, len(store.rows))
    folds = list(_folds(bench, cues, positions, units, has_prior))
    model = _best_at_ranking(bench, folds, _best_at_counts(bench, folds))
    everything = tally_pairs(store, cues, np.arange(len(cues)), positions, _says(units))
    weights = np.concatenate([fold.cues.weights() for fold in folds])
    says = np.concatenate([fold.says for fold in folds])
    return rule_of(
        model,
        estimate(model, everything, store.prevalence),
        _prior(positions, len(store.rows)) if has_prior else None,
        calibration=calibrate(
            *_held_out(bench, folds, model, min(DEPTH, len(store.rows)) + 1), weights, says
        ),
        description=f"{model}{', a prior' * has_prior}; from {len(cues):,} labelled cues",
    )


def _folds(
    bench: Bench, cues: SparseBits, positions: Counts, units: Counts, has_prior: bool
) -> Iterator[_Fold]:
    n_patterns, folds, says = len(bench.store.rows), deal_folds(units, N_FOLDS), _says(units)
    n_tried = max(_LEAST_TRIED, min(_MOST_TRIED, _PAIRS_TRIED // n_patterns))
    is_tried = np.random.default_rng(0).permutation(len(cues)) < n_tried
    for fold in np.unique(folds):
        others, own = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        training, held_out = (
            tally_pairs(bench.store, cues, at, positions[at], says[at]) for at in (others, own)
        )
        prior, tried = _prior(positions[others], n_patterns) if has_prior else None, own[is_tried[own]]
        yield _Fold(training, held_out, prior, cues.take(tried), positions[tried], says[tried])


def _says(units: Counts) -> Floats:
    """Return each cue's weight. The n cues of one unit are alike, so they count as the square root of n."""
    says = np.bincount(units)[units] ** -0.5
    return says / says.mean()  # type: ignore[no-any-return]


def units_of(positions: Counts, groups: Counts | None, n_patterns: int) -> Counts:
    """Return what must stay within a fold: the user's groups or, where labels cover little, the labels."""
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
    # Where many patterns came up once, about as many were missed by chance, for being rare too.
    n_unexplained = np.sum(counts == 0) - np.sum(counts == 1)
    return bool(len(positions) >= 10 * n_patterns and n_unexplained <= 0.1 * n_patterns)


def _prior(positions: Counts, n_patterns: int) -> Floats:
    return (np.bincount(positions, minlength=n_patterns) + 1) / (len(positions) + n_patterns)


def _best_at_counts(bench: Bench, folds: list[_Fold]) -> Model:
    """Return the model under which the held-out counts are most probable. Extra detail must earn 2 nats."""

    def score(model: Model) -> float:
        fitted = (estimate(model, fold.training, bench.store.prevalence) for fold in folds)
        total = sum(
            log_likelihood(model, rates, fold.held_out) for rates, fold in zip(fitted, folds, strict=True)
        )
        n_shrinkages = (model.omission_shrinkage < math.inf) + (model.commission_shrinkage < math.inf)
        return total - 2 * (model.follows_prevalence + n_shrinkages)

    model = Model(blank_frequency=0.5 if bench.store.has_frequencies else None)
    pairs = product((False, True), SHRINKAGES)
    model = max(
        (replace(model, follows_prevalence=on, commission_shrinkage=by) for on, by in pairs), key=score
    )
    return max((replace(model, omission_shrinkage=by) for by in SHRINKAGES), key=score)


def _best_at_ranking(bench: Bench, folds: list[_Fold], model: Model) -> Model:
    """Change one setting at a time, where that raises the held-out reciprocal rank by more than chance."""

    @cache
    def scores(candidate: Model) -> Floats:
        is_right, _ = _held_out(bench, folds, candidate, _RANKS_SCORED)
        return is_right @ (1 / np.arange(1, _RANKS_SCORED + 1)) * says  # type: ignore[no-any-return]

    def improved(model: Model, name: str, values: tuple[Any, ...]) -> Model:
        for candidate in (replace(model, **{name: value}) for value in values):
            gains = scores(candidate) - scores(model)
            if gains.sum() > 2 * math.sqrt(gains @ gains):
                model = candidate
        return model

    says = np.concatenate([fold.says for fold in folds])
    if bench.store.has_frequencies:
        model = improved(model, "blank_frequency", (None, 1.0))
    model = improved(model, "discount", (DISCOUNT,))
    if model.discount < 1:
        # The counts have just been shown to mislead, so the detail that they chose must earn its place again.
        model = replace(model, omission_shrinkage=math.inf, commission_shrinkage=math.inf)
    for name in ("commission_shrinkage", "omission_shrinkage"):
        model = improved(model, name, (math.inf, 16, 1))
    return model


def _held_out(bench: Bench, folds: list[_Fold], model: Model, k: int) -> tuple[Any, Floats]:
    """Return, for each of a held-out cue's best patterns, whether it is the right one, and its evidence."""
    is_right, evidence = [], []
    for fold in folds:
        rule = rule_of(model, estimate(model, fold.training, bench.store.prevalence), fold.prior)
        lists = bench.shortlists(rule, fold.cues, k)
        is_right.append(lists.positions == fold.positions[:, None])
        evidence.append(lists.evidence)
    return np.concatenate(is_right), np.concatenate(evidence)
