"""The target against one random rival, under a rule that treats all features alike."""

import numpy as np

from assocmem.core.rules import Cost, Hamming
from assocmem.noise import Flip, Omit
from assocmem.theory.band import Band
from assocmem.theory.contests import Contests, Standings, rank
from assocmem.theory.costs import CueCosts
from assocmem.theory.limits import Effort, Focus, check_work
from assocmem.theory.logspace import log_binomial, log_choose
from assocmem.theory.outcomes import Cues, Ensemble, Outcomes, find_cues

# Above this much work, it pays to find a capacity roughly first, from this many weights of cue.
_PILOT_WORK, _N_PILOT_WEIGHTS = 10_000_000, 15


def count_contests(rule: Cost, noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> Contests:
    """Return the contests of a rule that depends only on the counts of extra and missing features."""
    if rule == Hamming.cost and ensemble.density == 0.5 and ensemble.weight is None:
        return _fair_hamming_contests(noise, ensemble, effort)
    cues = find_cues(noise, ensemble, effort)
    if ensemble.weight is None:
        return _independent_contests(rule, cues, ensemble, effort)
    check_work(len(cues.weights) * ensemble.weight, effort.limit)
    n, weight = ensemble.n_features, ensemble.weight
    return Contests(
        (_against_same_weight(CueCosts(rule, n, w), cues.at(w), weight) for w in cues.weights), cues.skipped
    )


def _independent_contests(rule: Cost, cues: Cues, ensemble: Ensemble, effort: Effort) -> Contests:
    def band(w: int, focus: Focus | None) -> Band:
        return Band(CueCosts(rule, ensemble.n_features, w), cues.at(w), ensemble.density, focus)

    def work(focus: Focus | None) -> float:
        return len(cues.weights) * band(cues.weights[len(cues.weights) // 2], focus).work

    focus = effort.goal if isinstance(effort.goal, Focus) else None
    if isinstance(effort.goal, float) and (whole_work := work(None)) > _PILOT_WORK:
        stride = 1 + len(cues.weights) // _N_PILOT_WEIGHTS
        check_work(5 * whole_work / stride, effort.limit)
        sample = [band(w, None).standings() for w in cues.weights[::stride]]
        scale = 1 / sum(part.probability.sum() for part in sample)
        rough = Contests(
            (part._replace(probability=part.probability * scale) for part in sample), 0
        ).capacity(effort.goal)
        focus = Focus(rough // 64, rough * 64 + 64, effort.goal * 1e-9)
    check_work(work(focus), effort.limit)
    return Contests((band(w, focus).standings() for w in cues.weights), cues.skipped)


def _fair_hamming_contests(noise: Omit | Flip, ensemble: Ensemble, effort: Effort) -> Contests:
    """At density 1/2, a rival's distance is Bin(n, 1/2) whatever the cue."""
    n = ensemble.n_features
    if isinstance(noise, Omit):
        cues = find_cues(noise, ensemble, effort)
        probability, skipped = np.zeros(n + 1), cues.skipped
        for cases in map(cues.at, cues.weights):
            probability[cases.missing] += cases.probability
    else:
        rates, sizes = np.unique(np.mean(noise.rates(n), axis=0), return_counts=True)
        check_work(n * (n - sizes.max()) / 100, effort.limit)
        probability, skipped = np.ones(1), 0
        for rate, size in zip(rates.tolist(), sizes.tolist(), strict=True):
            probability = np.convolve(probability, np.exp(log_binomial(size, rate)))
    distances = np.arange(n + 1.0)
    return Contests(
        [rank(distances, probability.astype(np.float64), distances, log_binomial(n, 0.5))], skipped
    )


def _against_same_weight(costs: CueCosts, cases: Outcomes, weight: int) -> Standings:
    """A rival's overlap with the cue is hypergeometric."""
    matched = np.arange(max(0, weight - costs.n_zeros), min(weight, costs.cue_weight) + 1)
    log_rival = log_choose(costs.cue_weight, matched) + log_choose(costs.n_zeros, weight - matched)
    log_rival -= log_choose(costs.n_features, np.array(weight))
    rival_costs = costs(costs.cue_weight - matched, weight - matched)
    return rank(costs(cases.extra, cases.missing), cases.probability, rival_costs, log_rival)
