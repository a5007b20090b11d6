"""The joint distribution of a cue's weight and of its target's extra and missing features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from assocmem.noise import Flip, Omit
from assocmem.theory.numerics import (
    CALL_WORK,
    Effort,
    Floats,
    Integers,
    check_work,
    log_binomial,
    spread_ranges,
)

# An outcome that is held in memory to the end counts as more than one cell of work.
_OUTCOME_WORK = 8


@dataclass(frozen=True)
class Ensemble:
    """Random patterns: each feature is set with probability `density`, given the `weight` if there is one."""

    n_features: int
    density: float
    weight: int | None = None

    @property
    def log_chance_of_weight(self) -> float:
        """The log probability that independent features give the weight."""
        return 0 if self.weight is None else float(log_binomial(self.n_features, self.density)[self.weight])


@dataclass(frozen=True)
class Outcomes:
    """Cases with their probabilities, in order of cue weight, and the total chance of those `skipped`."""

    cue_weight: Integers
    extra: Integers
    missing: Integers
    probability: Floats
    skipped: float = 0

    def __len__(self) -> int:
        return len(self.probability)

    def __getitem__(self, cases: slice | Integers | NDArray[np.bool]) -> "Outcomes":
        columns = self.cue_weight, self.extra, self.missing
        cue_weight, extra, missing = (column[cases] for column in columns)
        return Outcomes(cue_weight, extra, missing, self.probability[cases], self.skipped)

    @property
    def weight(self) -> Integers:
        return self.cue_weight - self.extra + self.missing


@dataclass(frozen=True)
class CueDistribution:
    """The likely weights of a cue, in rising order. `at(weight)` lists the outcomes for one of them."""

    weights: list[int]
    at: Callable[[int], Outcomes]
    skipped: float


def cue_distribution(noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> CueDistribution:
    """Return every outcome whose chance is at least the floor."""
    if isinstance(noise, Flip) and ensemble.weight is None:
        omission, commission = noise.rates(ensemble.n_features)
        if not np.ptp(omission) and not np.ptp(commission):
            return _after_flipping(float(omission[0]), float(commission[0]), ensemble, effort)
    outcomes = _list_outcomes(noise, ensemble, effort)
    firsts = np.flatnonzero(np.diff(outcomes.cue_weight, prepend=-1, append=-1)).tolist()
    places = {int(outcomes.cue_weight[start]): slice(start, stop) for start, stop in pairwise(firsts)}
    return CueDistribution(list(places), lambda w: replace(outcomes[places[w]], skipped=0), outcomes.skipped)


def _list_outcomes(noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> Outcomes:
    n_features = ensemble.n_features
    if isinstance(noise, Omit):
        groups = noise.groups(n_features)
        if len(groups) == 1:
            return _after_omitting(groups[0][1], ensemble, effort.floor)
        floor = _floor_given_weight(ensemble, effort)
        parts = [_after_omitting(count, Ensemble(size, ensemble.density), floor) for size, count in groups]
        return _join_parts(parts, ensemble, effort)
    omission, commission = noise.rates(n_features)
    if np.ptp(omission) or np.ptp(commission):
        check_work(n_features * 20 * CALL_WORK, effort.limit)
        parts = [_one_feature(ensemble.density, q, xi) for q, xi in zip(omission, commission, strict=True)]
        return _join_parts(parts, ensemble, effort)
    assert ensemble.weight is not None
    extra, missing = (
        _chances(n_features - ensemble.weight, commission[0]),
        _chances(ensemble.weight, omission[0]),
    )
    pairs = _LikelyPairs(extra, missing, effort.floor)
    check_work(len(pairs) * _OUTCOME_WORK, effort.limit)
    n_extra, n_missing, probability = pairs.cases()
    cue_weight = ensemble.weight + n_extra - n_missing
    return Outcomes(cue_weight, n_extra, n_missing, probability, pairs.skipped)[np.argsort(cue_weight)]


def add_up(parts: Sequence[Outcomes], floor: float) -> Outcomes:
    """Return the outcomes of the totals over independent parts of a pattern."""
    grid, corner = np.ones((1, 1, 1)), np.zeros(3, np.int64)
    skipped = sum(part.skipped for part in parts)
    for part in parts:
        shifts = np.stack([part.cue_weight, part.extra, part.missing], axis=1)
        corner += shifts.min(axis=0)
        shifts -= shifts.min(axis=0)
        wider = np.zeros(grid.shape + shifts.max(axis=0))
        n_w, n_a, n_b = grid.shape
        for (w, a, b), probability in zip(shifts.tolist(), part.probability, strict=True):
            wider[w : w + n_w, a : a + n_a, b : b + n_b] += probability * grid
        grid = wider
        for axis in range(3):
            margin = np.einsum("wab->" + "wab"[axis], grid)
            first, last = np.flatnonzero(margin >= floor)[[0, -1]]
            skipped += margin[:first].sum() + margin[last + 1 :].sum()
            grid = grid[(slice(None),) * axis + (slice(first, last + 1),)]
            corner[axis] += first
    is_kept = grid > floor
    cue_weight, extra, missing = (np.argwhere(is_kept) + corner).T
    return Outcomes(cue_weight, extra, missing, grid[is_kept], float(skipped + grid[~is_kept].sum()))


def _after_omitting(count: int, ensemble: Ensemble, floor: float) -> Outcomes:
    weight = np.arange(ensemble.n_features + 1)
    if ensemble.weight is None:
        probability = _chances(ensemble.n_features, ensemble.density)
    else:
        probability = (weight == ensemble.weight).astype(np.float64)
    missing, is_kept = np.minimum(weight, count), probability >= floor
    skipped = float(probability[~is_kept].sum())
    return Outcomes(weight - missing, np.zeros_like(weight), missing, probability, skipped)[is_kept]


def _after_flipping(
    omission: float, commission: float, ensemble: Ensemble, effort: Effort
) -> CueDistribution:
    """Given the cue, the target's extra and missing features are independent binomials."""
    n, p = ensemble.n_features, ensemble.density
    added, dropped = (1 - p) * commission, p * omission
    ones, zeros = p * (1 - omission) + added, (1 - p) * (1 - commission) + dropped
    chances = _chances(n, ones)
    cue_weights = np.flatnonzero(chances >= effort.floor)

    def pairs_at(w: int) -> _LikelyPairs:
        extra, missing = _chances(w, added / (ones or 1)), _chances(n - w, dropped / (zeros or 1))
        return _LikelyPairs(chances[w] * extra, missing, effort.floor)

    def outcomes_at(w: int) -> Outcomes:
        pairs = pairs_at(w)
        return Outcomes(np.broadcast_to(w, len(pairs)), *pairs.cases(), pairs.skipped)

    check_work(len(cue_weights) * (2 * len(pairs_at(int(chances.argmax()))) + n / 2), effort.limit)
    return CueDistribution(cue_weights.tolist(), outcomes_at, float(chances[chances < effort.floor].sum()))


def _one_feature(p: float, q: float, xi: float) -> Outcomes:
    probability = np.array([(1 - p) * (1 - xi), p * q, p * (1 - q), (1 - p) * xi])
    cases = Outcomes(np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1]), np.array([0, 1, 0, 0]), probability)
    return cases[probability > 0]


def _join_parts(parts: Sequence[Outcomes], ensemble: Ensemble, effort: Effort) -> Outcomes:
    floor = _floor_given_weight(ensemble, effort)
    n_cells = 1.0
    for name in "cue_weight", "extra", "missing":
        counts = [(getattr(part, name), part.probability) for part in parts]
        variance = sum(((values - values @ chance) ** 2) @ chance for values, chance in counts)
        span = sum(np.ptp(values) for values, _ in counts)
        n_cells *= 1 + min(span, 2 * math.sqrt(-2 * math.log(floor) * variance))
    # Adding to a dense grid is about 40 times as fast as scoring and sorting it.
    check_work(n_cells * (sum(map(len, parts)) / 40 + _OUTCOME_WORK / 2), effort.limit)
    total = add_up(parts, floor)
    if ensemble.weight is None:
        return total
    total, scale = total[total.weight == ensemble.weight], math.exp(-ensemble.log_chance_of_weight)
    return replace(total, probability=total.probability * scale, skipped=total.skipped * scale)


def _floor_given_weight(ensemble: Ensemble, effort: Effort) -> float:
    return effort.floor * math.exp(ensemble.log_chance_of_weight)


def _chances(n_trials: int, rate: float) -> Floats:
    return np.exp(log_binomial(n_trials, rate))


class _LikelyPairs:
    """The pairs (i, j) with first[i] * second[j] >= floor, counted before they are listed."""

    def __init__(self, first: Floats, second: Floats, floor: float) -> None:
        self._first, self._second, self._order = first, second, np.argsort(second)
        rising = second[self._order]
        self._starts = np.searchsorted(rising, floor / np.maximum(first, floor / 2))
        self.skipped = float((first * np.concatenate([[0], rising.cumsum()])[self._starts]).sum())

    def __len__(self) -> int:
        return int((len(self._second) - self._starts).sum())

    def cases(self) -> tuple[Integers, Integers, Floats]:
        rows, places = spread_ranges(self._starts, np.full_like(self._starts, len(self._second)))
        columns = self._order[places]
        return rows, columns, self._first[rows] * self._second[columns]
