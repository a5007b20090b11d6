"""The likelihood rule with its own rates in each group of features.

Such a rule depends on the counts in every group, so the work grows exponentially with their number.
"""

import math
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from assocmem.noise import Flip, Omit
from assocmem.theory.curves import ErrorCurve, PairwiseErrors, compare_costs
from assocmem.theory.numerics import (
    CALL_WORK,
    Effort,
    Floats,
    Integers,
    TooLargeError,
    check_work,
    log,
    log_binomial,
)
from assocmem.theory.outcomes import Ensemble, cue_distribution

# The work at least doubles with each group, so more could never be within the limit.
_MAX_GROUPS = 24


class _Cells(NamedTuple):
    """The cases of a pattern within some groups of features. All three fields add up over groups."""

    cost: Floats
    log_probability: Floats
    weight: Floats


class _Group(NamedTuple):
    size: int
    noise: Omit | Flip
    per_extra: float
    per_missing: float

    def cells(self, cue_weight: int, extra: Integers, missing: Integers, log_probability: Floats) -> _Cells:
        # A count of 0 costs nothing even at an infinite price.
        cost = np.where(extra, self.per_extra, 0) * extra + np.where(missing, self.per_missing, 0) * missing
        return _Cells(cost, log_probability, (cue_weight - extra + missing).astype(np.float64))

    def rival_shape(self, cue_weight: int) -> tuple[int, int]:
        n_extra = cue_weight if self.per_extra < math.inf else 0
        return n_extra + 1, (self.size - cue_weight if self.per_missing < math.inf else 0) + 1

    def rivals(self, cue_weight: int, density: float) -> _Cells:
        extra, missing = np.indices(self.rival_shape(cue_weight)).reshape(2, -1)
        log_extra, log_missing = (
            log_binomial(cue_weight, 1 - density),
            log_binomial(self.size - cue_weight, density),
        )
        return self.cells(cue_weight, extra, missing, log_extra[extra] + log_missing[missing])


def weighted_curve(
    per_extra: Floats, per_missing: Floats, noise: Omit | Flip, ensemble: Ensemble, effort: Effort
) -> ErrorCurve:
    """Return the error curve of a rule that charges each extra and each missing feature its own price."""
    groups = _find_groups(per_extra, per_missing, noise)
    # Groups have independent features. A constant weight enters afterwards, as a condition on the total.
    scale = math.exp(-ensemble.log_chance_of_weight)
    per_group = Effort(effort.floor / scale, effort.limit / 10)
    found = [
        cue_distribution(group.noise, Ensemble(group.size, ensemble.density), per_group) for group in groups
    ]
    overhead = math.prod(len(cues.weights) for cues in found) * (30 + 6 * len(groups)) * CALL_WORK
    check_work(overhead, effort.limit)
    cues = [{w: each.at(w) for w in each.weights} for each in found]
    n_targets = [sum(map(len, cue.values())) for cue in cues]
    skipped = sum(each.skipped for each in found) + sum(
        cases.skipped for cue in cues for cases in cue.values()
    )
    n_rivals = [sum(math.prod(g.rival_shape(w)) for w in cue) for g, cue in zip(groups, cues, strict=True)]
    check_work(math.prod(n_rivals) + 4 * math.prod(n_targets) + overhead, effort.limit)

    sides = [
        [
            (
                group.cells(w, cases.extra, cases.missing, log(cases.probability)),
                group.rivals(w, ensemble.density),
            )
            for w, cases in cue.items()
        ]
        for group, cue in zip(groups, cues, strict=True)
    ]

    def pairwise_errors(choice: tuple[tuple[_Cells, _Cells], ...]) -> PairwiseErrors:
        target, rival = (_combine(side, ensemble.weight) for side in zip(*choice, strict=True))
        probability = np.exp(target.log_probability) * scale
        return compare_costs(target.cost, probability, rival.cost, rival.log_probability + math.log(scale))

    return ErrorCurve(map(pairwise_errors, product(*sides)), scale * skipped)


def _combine(groups: tuple[_Cells, ...], weight: int | None) -> _Cells:
    total = _Cells(*(reduce(np.add.outer, columns).ravel() for columns in zip(*groups, strict=True)))
    return total if weight is None else _Cells(*(column[total.weight == weight] for column in total))


def _find_groups(per_extra: Floats, per_missing: Floats, noise: Omit | Flip) -> list[_Group]:
    n_features = len(per_extra)
    if isinstance(noise, Flip):
        settings = [*noise.rates(n_features)]
    else:
        sizes, counts = np.transpose(noise.groups(n_features))
        settings = [np.repeat(np.arange(len(sizes)), sizes), np.repeat(counts, sizes)]
    table = np.column_stack([*settings, per_extra, per_missing])
    kinds, n_of_kind = np.unique(table, axis=0, return_counts=True)
    if len(kinds) > _MAX_GROUPS:
        raise TooLargeError(f"{len(kinds):,} groups of rates are too many to compute exactly")
    if isinstance(noise, Omit) and len(kinds) > len(noise.groups(n_features)):
        raise TooLargeError(
            "there is no exact method for a rule whose rates vary within one count of omissions"
        )
    return [
        _Group(
            size,
            Flip(omission=first, commission=second) if isinstance(noise, Flip) else Omit(int(second)),
            *prices,
        )
        for size, (first, second, *prices) in zip(n_of_kind.tolist(), kinds.tolist(), strict=True)
    ]
