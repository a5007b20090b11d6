"""Rates, bounds and closed forms, and the published claims that docs/capacity.md judges."""

import math

import numpy as np
import pytest
from scipy import stats

import assocmem as am
from assocmem import theory
from assocmem.noise import Omit

DELTAS = np.linspace(0.01, 0.49, 25)


@pytest.mark.parametrize(("p", "q", "xi"), [(0.5, 0.2, 0.02), (0.1, 0.3, 0), (0.8, 0, 0.5), (0.3, 1, 0)])
def test_mutual_information_equals_the_joint_table(p, q, xi):
    joint = np.array([[(1 - p) * (1 - xi), (1 - p) * xi], [p * q, p * (1 - q)]])
    expected = sum(stats.entropy(joint.sum(axis), base=2) for axis in (0, 1)) - stats.entropy(
        joint.ravel(), base=2
    )
    assert theory.mutual_information(p, q, xi) == pytest.approx(expected, abs=1e-12)


def test_rates_are_ordered_and_meet_at_the_ends():
    rates = theory.hamming_rate, theory.union_bound_rate, theory.matcher_rate, theory.erasure_rate
    assert (np.diff([rate(DELTAS) for rate in rates], axis=0) > 0).all()
    for rate in rates:
        assert rate([0, 0.5]) == pytest.approx([1, 0], abs=1e-12)
    assert theory.z_channel_rate(2 * DELTAS) == pytest.approx(theory.matcher_rate(DELTAS))


@pytest.mark.parametrize("omission", [0, 0.2, 0.9, 0.999])
def test_z_channel_capacity_is_the_best_of_all_densities(omission):
    densities = np.linspace(0, 1, 10_001)
    rates = theory.mutual_information(densities, omission)
    assert theory.z_channel_capacity(omission) == pytest.approx(rates.max(), rel=1e-6)
    assert theory.z_channel_best_density(omission) == pytest.approx(densities[rates.argmax()], abs=1e-4)


def test_union_bound_rate_is_the_exponent_of_the_bound():
    bound = theory.matcher_union_bound(n_features=1500, n_omitted=300, n_patterns=2)
    assert -math.log2(bound) / 1500 == pytest.approx(theory.union_bound_rate(0.2), abs=0.005)


@pytest.mark.parametrize("n_omitted", [0, 3, 12, 30])
@pytest.mark.parametrize("n_patterns", [1, 2, 1000])
def test_union_bounds_hold(n_omitted, n_patterns):
    for rule, bound in (am.Matcher(), theory.matcher_union_bound), (am.Hamming(), theory.hamming_union_bound):
        error = theory.error_probability(rule, Omit(n_omitted), n_features=30, n_patterns=n_patterns)
        assert error <= bound(n_features=30, n_omitted=n_omitted, n_patterns=n_patterns) <= 1


def test_the_grouped_formula_is_no_bound():
    error = theory.error_probability(
        am.Matcher(), Omit([0, 5], group_sizes=[16, 16]), n_features=32, n_patterns=1000
    )
    assert error > 7 * theory.grouped_union_estimate(group_sizes=[16, 16], n_omitted=[0, 5], n_patterns=1000)


def test_groups_are_weighed_by_their_shares():
    assert theory.grouped_matcher_rate([[0, 0.4], [0.2, 0.2]], [3, 1]) == pytest.approx(
        theory.matcher_rate([0.1, 0.2])
    )
    assert theory.grouped_likelihood_rate([0, 0.5], [3, 1]) == pytest.approx(0.75)


def test_classic_closed_forms():
    assert theory.hopfield_critical_load() == pytest.approx(0.137906, abs=1e-6)
    assert theory.sdm_activation_probability(n_features=256, radius=110) == pytest.approx(
        stats.binom.cdf(110, 256, 0.5)
    )
    assert theory.clique_edge_density(cluster_size=2, n_patterns=2) == pytest.approx(7 / 16)
    assert theory.willshaw_density(n_features=4, weight=2, n_patterns=2) == pytest.approx(7 / 16)
    assert theory.willshaw_density(n_features=4, weight=4, n_patterns=1) == 1
    one_step = theory.clique_one_step_error(n_clusters=3, cluster_size=2, n_patterns=2, n_erased=2)
    assert one_step == pytest.approx(1 - (9 / 16) ** 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.hamming_rate(0.6),
        lambda: theory.matcher_rate(0.3, density=0.2),
        lambda: theory.z_channel_rate([0.1, math.nan]),
        lambda: theory.grouped_matcher_rate([0.1, 0.2], [1]),
        lambda: theory.matcher_union_bound(n_features=10, n_omitted=11, n_patterns=2),
    ],
)
def test_impossible_parameters_are_refused(call):
    with pytest.raises(ValueError, match="must be"):
        call()
