"""The exact figures against enumeration, written from the rules' definitions."""

import logging
import math
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import assocmem as am
from assocmem import theory
from assocmem.noise import Decay, Flip, Omit

RULES = [
    am.Adaptive(),
    am.Matcher(),
    am.Matcher(1),
    am.Matcher(None),
    am.Matcher(1, rank="missing"),
    am.Hamming(),
    am.Jaccard(),
    am.Likelihood(0.3, 0.05),
    am.Likelihood(0.2, 0.2),
    am.Likelihood(0.3, 0),
    am.Likelihood(0, 0.3),
]


def cost_of_counts(rule, matched, missing, extra, absent):
    n = matched + missing + extra + absent
    if rule == am.Adaptive():
        score = special.betaln(missing + 0.5, matched + 0.5) + special.betaln(extra + 0.5, absent + 0.5)
        competes = matched * n > (matched + missing) * (matched + extra)
        competes |= (matched > 0) & (matched + missing == n)
        return np.where(missing + extra == 0, -1e6, np.where(competes, -score, np.inf))
    if rule == am.Jaccard():
        return -np.where(absent == n, 1, matched / np.maximum(1, n - absent))
    if rule == am.Hamming():
        return 1.0 * missing + extra
    if isinstance(rule, am.Matcher):
        is_allowed = extra <= (n if rule.tolerance is None else rule.tolerance)
        return np.where(is_allowed, missing + (n + 1) * extra * (rule.rank == "extra"), np.inf)
    q, xi = rule.omission, rule.commission
    return -sum(map(special.xlogy, (matched, missing, extra, absent), (1 - q, q, xi, 1 - xi)))


def cost_of_patterns(rule, cue, patterns):
    if isinstance(rule, am.Likelihood):
        on = np.where(patterns, 1 - np.asarray(rule.omission), rule.commission)
        return -special.xlogy(1, np.where(cue, on, 1 - on)).sum(axis=1)
    cells = cue & patterns, ~cue & patterns, cue & ~patterns, ~cue & ~patterns
    return cost_of_counts(rule, *(cell.sum(axis=1) for cell in cells))


def chance_of_cue(noise, cue, pattern):
    if isinstance(noise, Flip):
        omission, commission = noise.rates(len(cue))
        on = np.where(pattern, 1 - omission, commission)
        return np.where(cue, on, 1 - on).prod()
    if (cue > pattern).any():
        return 0
    if isinstance(noise, Decay):
        left, stored = (bits.reshape(-1, noise.n_bits).sum(axis=1) for bits in (cue, pattern))
        is_code = (np.diff(cue.reshape(-1, noise.n_bits).astype(int)) <= 0).all()
        return is_code * (noise.rate ** (stored - left) * np.where(left, 1 - noise.rate, 1)).prod()
    chance, start = 1, 0
    for size, count in noise.groups(len(cue)):
        ones, left = pattern[start : start + size].sum(), cue[start : start + size].sum()
        chance *= (left == max(0, ones - count)) / math.comb(ones, left)
        start += size
    return chance


def all_patterns(n_features):
    return np.array(list(product([False, True], repeat=n_features)))


@cache
def channel(noise):
    return np.array(
        [[chance_of_cue(noise, cue, pattern) for pattern in all_patterns(4)] for cue in all_patterns(4)]
    )


def enumerate_three(rule, noise, prior):
    """Return the error with three patterns of four bits, by a sum over every memory and every cue."""
    patterns, success = all_patterns(4), 0
    for cue, chances in zip(patterns, channel(noise), strict=True):
        costs = cost_of_patterns(rule, cue, patterns)
        memories = np.stack(np.meshgrid(costs, costs, costs, indexing="ij"))
        is_best = (memories <= memories.min(axis=0) + 1e-9) & (memories < np.inf)
        credit = is_best[0] / np.maximum(1, is_best.sum(axis=0))
        success += (prior * chances) @ (credit @ prior @ prior)
    return 1 - success


def prior_of(n_features, density=None, weight=None):
    weights = all_patterns(n_features).sum(axis=1)
    prior = density**weights * (1 - density) ** (n_features - weights) if density else weights == weight
    return prior / prior.sum()


NOISES = [
    Omit(0),
    Omit(2),
    Omit([0, 2], group_sizes=[1, 3]),
    Flip(omission=0.4),
    Flip(omission=0.25, commission=0.1),
    Flip(omission=1, commission=1),
    Flip(omission=[0.1, 0.5, 0.5, 0], commission=[0.2, 0, 0, 0.3]),
]
ENSEMBLES = [{"density": 0.5}, {"density": 0.7}, {"weight": 2}]


@pytest.mark.parametrize("noise", NOISES, ids=repr)
@pytest.mark.parametrize("ensemble", ENSEMBLES, ids=repr)
def test_error_equals_enumeration(noise, ensemble):
    for rule in RULES:
        error = theory.error_probability(rule, noise, n_features=4, n_patterns=3, **ensemble)
        assert error == pytest.approx(enumerate_three(rule, noise, prior_of(4, **ensemble)), rel=1e-11), rule


@pytest.mark.parametrize("noise", NOISES[2:], ids=repr)
@pytest.mark.parametrize("ensemble", ENSEMBLES[1:], ids=repr)
@pytest.mark.parametrize("commission", [0, [0.1, 0.02, 0.02, 0.02]])
def test_likelihood_with_rates_per_group_equals_enumeration(noise, ensemble, commission):
    rule = am.Likelihood([0.05, 0.6, 0.6, 0.6], commission)
    error = theory.error_probability(rule, noise, n_features=4, n_patterns=3, **ensemble)
    assert error == pytest.approx(enumerate_three(rule, noise, prior_of(4, **ensemble)), rel=1e-11)


@pytest.mark.parametrize("rate", [0, 0.4, 1])
def test_thermometer_error_equals_enumeration(rate):
    is_code = (np.diff(all_patterns(4).reshape(-1, 2, 2).astype(int)) <= 0).all(axis=(1, 2))
    for rule in RULES:
        error = theory.error_probability(rule, Decay(rate, n_bits=2), n_features=4, n_patterns=3)
        assert error == pytest.approx(enumerate_three(rule, Decay(rate, n_bits=2), is_code / 9), rel=1e-11), (
            rule
        )


def sum_whole_grid(rule, n, p, q, xi, n_patterns):
    """Return the error by a sum over every count of extra and missing features, with no pruning."""
    ones, success = p * (1 - q) + (1 - p) * xi, 0
    for w in range(n + 1):
        extra, missing = np.indices((w + 1, n - w + 1)).reshape(2, -1)
        costs = cost_of_counts(rule, w - extra, missing, extra, n - w - missing)
        rival = stats.binom.pmf(extra, w, 1 - p) * stats.binom.pmf(missing, n - w, p)
        target = stats.binom.pmf(extra, w, (1 - p) * xi / ones) * stats.binom.pmf(
            missing, n - w, p * q / (1 - ones)
        )
        beaten, reached = (costs < costs[:, None] - 1e-9) @ rival, (costs <= costs[:, None] + 1e-9) @ rival
        # Give every pattern a uniform tie-breaker; this quadrature over the target's is exact.
        nodes, spans = special.roots_sh_legendre(n_patterns)
        wins = (1 - beaten[:, None] - np.outer(reached - beaten, nodes)) ** (n_patterns - 1) @ spans
        success += stats.binom.pmf(w, n, ones) * (target * wins)[costs < np.inf].sum()
    return 1 - success


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize(("p", "q", "xi"), [(0.4, 0.2, 0.02), (0.9, 0.7, 0.01)])
def test_pruned_sum_equals_the_whole_grid(rule, p, q, xi):
    noise = Flip(omission=q, commission=xi)
    error = theory.error_probability(rule, noise, n_features=30, n_patterns=20, density=p)
    assert error == pytest.approx(sum_whole_grid(rule, 30, p, q, xi, 20), rel=1e-8)


def test_a_tiny_error_keeps_its_digits():
    n, d = 200, 10
    expected = 0
    for weight in range(n + 1):
        missing = min(d, weight)
        rivals = [math.comb(n - weight + missing, count) for count in range(missing + 1)]
        expected += Fraction(math.comb(n, weight) * (2 * sum(rivals) - rivals[-1]), 2 * 4**n)
    error = theory.error_probability(am.Matcher(), Omit(d), n_features=n, n_patterns=2)
    assert error == pytest.approx(float(expected), rel=1e-8, abs=0)
    assert error < 1e-40


def test_an_error_too_costly_to_resolve_is_bounded_from_above(monkeypatch, caplog):
    case = {
        "rule": am.Adaptive(),
        "noise": Flip(omission=0.02, commission=0.01),
        "n_features": 100,
        "n_patterns": 2,
    }
    exact = theory.error_probability(**case)
    monkeypatch.setattr(theory.exact, "MAX_WORK", 0)
    with caplog.at_level(logging.INFO, "assocmem"):
        assert 0 < exact < theory.error_probability(**case) < 1e-12
    assert "upper bound" in caplog.text


def test_clean_cues_fail_only_through_duplicates_even_among_2_to_the_5000():
    errors = theory.error_curve(
        am.Matcher(), Omit(0), n_features=5000, n_patterns=[1, 2**4990, 2**5000, 2**9000]
    )
    assert errors == pytest.approx([0, 1 + math.expm1(-(2**-10)) * 2**10, 1 / math.e, 1], rel=1e-9, abs=0)


@pytest.mark.parametrize("rule", RULES[:8], ids=repr)
@pytest.mark.parametrize("max_error", [1e-4, 0.3, 0.999])
def test_capacity_is_the_last_count_within_the_error(rule, max_error):
    case = {"rule": rule, "noise": Flip(omission=0.2), "n_features": 24, "density": 0.4}
    capacity = theory.capacity(**case, max_error=max_error)
    assert type(capacity) is int
    within, beyond = theory.error_curve(**case, n_patterns=[capacity, capacity + 1])
    assert within <= max_error * (1 + 1e-8)
    assert beyond > max_error * (1 - 1e-8)


def test_a_huge_capacity_is_within_the_error_and_close_to_it():
    case = {"rule": am.Hamming(), "noise": Omit(1000), "n_features": 10_000}
    capacity = theory.capacity(**case)
    assert capacity > 2**5000
    assert 0.01 - 1e-9 < theory.error_probability(**case, n_patterns=capacity) <= 0.01


def test_capacity_is_zero_when_the_rule_rejects_the_target_too_often():
    case = {"rule": am.Matcher(), "noise": Flip(commission=0.03), "n_features": 32}
    assert theory.error_probability(**case, n_patterns=1) == pytest.approx(1 - 0.985**32)
    assert theory.capacity(**case) == 0


@pytest.mark.parametrize(
    ("rule", "noise", "n_features"),
    [
        (am.Adaptive(), Flip(omission=0.3, commission=0.1), 100_000),
        (am.Matcher(), Omit(1), 10**9),
        (am.Likelihood(0.3, 0.1, prior=[1, 2]), Omit(1), 10),
        (am.Adaptive(), Flip(omission=np.linspace(0, 0.5, 3000), commission=0.1), 3000),
        (am.Likelihood(np.linspace(0.1, 0.5, 100), 0), Flip(omission=0.3), 100),
        (am.Likelihood(np.repeat([0.1, 0.3, 0.5], 100), 0), Flip(omission=0.3), 300),
        (am.Matcher(), Decay(0.5, n_bits=100), 100_000),
    ],
)
def test_a_case_too_large_points_to_simulation(rule, noise, n_features):
    with pytest.raises(theory.TooLargeError, match="simulate"):
        theory.capacity(rule, noise, n_features=n_features)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_features": 0}, "n_features must be at least 1"),
        ({"n_patterns": 0}, "n_patterns must be at least 1"),
        ({"n_patterns": 2.5}, "whole number"),
        ({"noise": Omit(11)}, "cannot omit 11 of 10"),
        ({"noise": am.noise.Perturb(1)}, "noise must be"),
        ({"rule": "matcher"}, "rule must be"),
        ({"density": 1.5}, "between 0 and 1"),
        ({"density": 0}, "above 0"),
        ({"weight": 11}, "at most 10"),
        ({"weight": 3, "density": 0.3}, "not both"),
        ({"noise": Decay(0.1, n_bits=5), "weight": 3}, "uniform"),
    ],
)
def test_impossible_parameters_are_refused(change, message):
    case = {"rule": am.Matcher(), "noise": Omit(1), "n_features": 10, "n_patterns": 5}
    with pytest.raises((TypeError, ValueError), match=message):
        theory.error_probability(**case | change)


@pytest.mark.parametrize("rule", [am.Adaptive(), am.Jaccard(), am.Likelihood(0.3, 0.03)], ids=repr)
def test_narrowing_to_the_patterns_asked_for_changes_nothing(rule, monkeypatch):
    case = {"rule": rule, "noise": Flip(omission=0.3, commission=0.03), "n_features": 150, "density": 0.4}
    monkeypatch.setattr(theory.count_rules, "_NARROW_ABOVE", math.inf)
    capacity = theory.capacity(**case)
    errors = theory.error_curve(**case, n_patterns=[2**30, 2**32])
    monkeypatch.setattr(theory.count_rules, "_NARROW_ABOVE", 0)
    monkeypatch.setattr(theory.count_rules, "_PILOT_WORK", 0)
    assert theory.capacity(**case) == pytest.approx(capacity, rel=1e-8)
    assert theory.error_curve(**case, n_patterns=[2**30, 2**32]) == pytest.approx(errors, rel=1e-8)


def test_a_feature_that_no_cue_shows_says_nothing():
    noise = Flip(omission=[0.3, 0.3, 0.1, 1], commission=[0, 0, 0.1, 0])
    rule = am.Likelihood(noise.omission, noise.commission)
    error = theory.error_probability(rule, noise, n_features=4, n_patterns=3)
    assert error == pytest.approx(enumerate_three(rule, noise, prior_of(4, density=0.5)), rel=1e-11)


@pytest.mark.parametrize("n_features", [20, 25, 30, 35, 40])
def test_a_rare_tie_keeps_its_digits(n_features):
    n_patterns, tie = 1000, Fraction(1, 2**n_features)
    expected = 1 - (1 - (1 - tie) ** n_patterns) / (n_patterns * tie)
    error = theory.error_probability(am.Matcher(), Omit(0), n_features=n_features, n_patterns=n_patterns)
    assert error == pytest.approx(float(expected), rel=1e-9, abs=0)


def test_a_formula_that_the_theory_does_not_know_is_refused():
    class Novel(am.Rule):
        cost = am.Hamming.cost._replace(formula=99)

    with pytest.raises(ValueError, match="no exact method for the formula 99"):
        theory.capacity(Novel(), Omit(1), n_features=8)


def test_the_limit_on_work_admits_the_widths_that_the_manual_promises():
    assert theory.capacity(am.Matcher(), Omit(4000), n_features=10_000) > 2**900
