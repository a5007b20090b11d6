import pytest

import assocmem as am
from assocmem import theory
from assocmem.noise import Flip, Omit


def errors_by_width(rule, noise, widths, **case):
    return {n: theory.error_probability(rule, noise, n_features=n, **case) for n in widths}


@pytest.mark.parametrize(
    ("rule", "noise", "case"),
    [
        (am.Adaptive(), Omit(6), {}),
        (am.Hamming(), Flip(omission=0.2, commission=0.05), {}),
        (am.Matcher(), Omit(2), {"weight": 6}),
        # The filter rejects ever more targets, so the error dips below 5% and rises again.
        (am.Matcher(), Flip(omission=0.2, commission=0.004), {}),
    ],
)
def test_least_features_is_the_first_width_of_a_scan(rule, noise, case):
    least = theory.least_features(rule, noise, n_patterns=30, max_error=0.05, **case)
    errors = errors_by_width(rule, noise, range(6, least + 1), n_patterns=30, **case)
    assert [n for n, error in errors.items() if error <= 0.05] == [least]


def test_least_features_finds_a_dip_one_feature_wide():
    noise = Flip(omission=0.2, commission=0.004)
    errors = errors_by_width(am.Matcher(), noise, range(10, 30), n_patterns=30)
    best = min(errors, key=errors.get)
    assert theory.least_features(am.Matcher(), noise, n_patterns=30, max_error=errors[best] * 1.0001) == best
    assert theory.least_features(am.Matcher(), noise, n_patterns=30, max_error=errors[best] * 0.9999) is None


def test_no_width_helps_a_cue_that_is_often_empty():
    assert theory.least_features(am.Hamming(), Flip(omission=0.5), n_patterns=10, weight=2) is None


@pytest.mark.parametrize("rule", [am.Adaptive(), am.Hamming(), am.Likelihood(0.5, 0.2)], ids=repr)
def test_the_noise_found_is_the_last_within_the_error(rule):
    case = {"n_features": 32, "n_patterns": 100}
    count = theory.most_omissions(rule, **case)
    within, beyond = (theory.error_probability(rule, Omit(each), **case) for each in (count, count + 1))
    assert within <= 0.01 < beyond

    def error_at(rate):
        tuned = am.Likelihood(rate, 0.01) if isinstance(rule, am.Likelihood) else rule
        return theory.error_probability(tuned, Flip(omission=rate, commission=0.01), **case)

    rate = theory.highest_omission_rate(rule, commission=0.01, **case)
    assert error_at(rate) <= 0.01 < error_at(rate + 0.001)


def test_no_noise_is_borne_where_duplicates_alone_fail():
    assert theory.most_omissions(am.Matcher(), n_features=8, n_patterns=100) is None
    assert theory.highest_omission_rate(am.Matcher(), n_features=8, n_patterns=100) is None


def test_solve_finds_whichever_quantity_is_left_out():
    n_patterns = theory.capacity(am.Hamming(), Omit(8), n_features=40)
    given = {"noise": Omit(8), "n_features": 40, "n_patterns": n_patterns}
    for name in given:
        solution = theory.solve(am.Hamming(), **given | {name: None})
        assert solution == theory.Solution(name, **given, error=0.01)
    assert 0.0099 < theory.solve(am.Hamming(), **given).error <= 0.01
    with pytest.raises(ValueError, match="nothing is left"):
        theory.solve(am.Hamming(), **given, max_error=0.01)
    with pytest.raises(ValueError, match="n_patterns and noise are missing"):
        theory.solve(am.Hamming(), n_features=40)


def test_groups_fix_the_width():
    with pytest.raises(ValueError, match="fix the number of features"):
        theory.least_features(am.Matcher(), Omit([1, 2], group_sizes=[5, 5]), n_patterns=10)
