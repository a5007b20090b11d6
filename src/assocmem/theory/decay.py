"""The error for thermometer codes under `Decay`.

The bits of one value depend on each other, so the binomial formulas do not apply. The values are
independent, and what matters of a cue is how many of them stand at each level.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

from assocmem.core.rules import Cost
from assocmem.noise import Decay
from assocmem.theory.count_rules import CueCosts
from assocmem.theory.curves import ErrorCurve, PairwiseErrors, compare_costs
from assocmem.theory.numerics import CALL_WORK, Effort, Floats, check_work, log
from assocmem.theory.outcomes import Outcomes, add_up


def decay_curve(rule: Cost, noise: Decay, n_features: int, effort: Effort) -> ErrorCurve:
    """Return the error curve for patterns whose values are uniform on 0..noise.n_bits."""
    n_values, n_levels = n_features // noise.n_bits, noise.n_bits + 1
    # The measured work of adding one value to a cue's outcomes. Each multiset of levels is a cue.
    step_work = (60 + 6 * n_levels) * CALL_WORK + n_features**2 * n_levels // 200
    check_work(
        math.comb(n_values + noise.n_bits, min(n_values, noise.n_bits, 30)) * n_values * step_work,
        effort.limit,
    )
    uniform = np.full(n_levels, 1 / n_levels)
    targets = [
        _value_outcomes(level, uniform * _chances_of_falling_to(level, noise)) for level in range(n_levels)
    ]
    rivals = [_value_outcomes(level, uniform) for level in range(n_levels)]

    def pairwise_errors(cue: tuple[int, ...]) -> PairwiseErrors:
        target, rival = (add_up([side[level] for level in cue], floor=0) for side in (targets, rivals))
        n_orders = math.factorial(n_values) / math.prod(
            math.factorial(cue.count(level)) for level in set(cue)
        )
        costs = CueCosts(rule, n_features, sum(cue))
        target_costs, rival_costs = (
            costs(target.extra, target.missing),
            costs(rival.extra, rival.missing),
        )
        return compare_costs(target_costs, target.probability * n_orders, rival_costs, log(rival.probability))

    possible = [level for level in range(n_levels) if len(targets[level])]
    return ErrorCurve(map(pairwise_errors, combinations_with_replacement(possible, n_values)), skipped=0)


def _chances_of_falling_to(level: int, noise: Decay) -> Floats:
    falls = np.arange(noise.n_bits + 1) - level
    return np.where(falls >= 0, noise.rate ** np.abs(falls) * (1 - noise.rate if level else 1), 0)


def _value_outcomes(level: int, probability: Floats) -> Outcomes:
    """Return one stored value's outcomes against a cue at `level`, given the chance of each stored level."""
    gaps = np.arange(len(probability)) - level
    cases = Outcomes(np.full_like(gaps, level), np.maximum(-gaps, 0), np.maximum(gaps, 0), probability)
    return cases[probability > 0]
