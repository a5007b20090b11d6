"""The theory's figures against whole numbers and fractions, with no logarithms, pruning or shared code.

These sums run forwards, from the target's weight to the cue, where the theory runs back from the cue.
"""

import math
from collections import Counter, defaultdict
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import optimize

import assocmem as am
from assocmem import theory
from assocmem.noise import Decay, Flip, Omit

HALF = Fraction(1, 2)


def close_to(value):
    return pytest.approx(float(value), rel=1e-8, abs=0)


def binomial(k, n, p):
    return math.comb(n, k) * p**k * (1 - p) ** (n - k)


def error_among(cases, n_patterns):
    """Each case is (its chance, the chance that another pattern is better, the chance that it is as good)."""
    with localcontext(prec=700):
        success = Decimal(0)
        for case in cases:
            chance, better, equal = (Decimal(each.numerator) / each.denominator for each in case)
            not_better, worse = 1 - better, max(1 - better - equal, 0)
            success += chance * (not_better**n_patterns - worse**n_patterns) / (n_patterns * equal)
        return 1 - success


@cache
def subsets_up_to(n, size):
    """Return the number of subsets of n things with fewer than `size` members, and with exactly that many."""
    fewer, exactly = 0, 1
    for members in range(size):
        fewer, exactly = fewer + exactly, exactly * (n - members) // (members + 1)
    return fewer, exactly


def omission_cases(rule, n, d):
    """At density 1/2 all patterns are equally likely, so it is enough to count them."""
    for weight in range(n + 1):
        omitted = min(d, weight)
        free_features = n if rule == am.Hamming() else n - weight + omitted
        yield [
            Fraction(count, 2**n) for count in (math.comb(n, weight), *subsets_up_to(free_features, omitted))
        ]


@pytest.mark.parametrize(
    ("rule", "n", "d", "n_patterns"),
    [
        (am.Matcher(), 16, 4, 100),
        (am.Hamming(), 16, 4, 100),
        (am.Matcher(), 128, 40, 10**6),
        (am.Matcher(), 1000, 400, 2**55),
        (am.Hamming(), 1000, 400, 2**26),
        (am.Matcher(), 200, 20, 2**120),
    ],
    ids=lambda value: f"{value!r:.8}",
)
def test_error_under_an_exact_count_of_omissions(rule, n, d, n_patterns):
    error = theory.error_probability(rule, Omit(d), n_features=n, n_patterns=n_patterns)
    assert error == close_to(error_among(omission_cases(rule, n, d), n_patterns))


@pytest.mark.parametrize("rule", [am.Matcher(), am.Hamming()], ids=repr)
@pytest.mark.parametrize("max_error", [0.1, 1e-6])
def test_capacity_is_where_the_error_crosses_the_limit(rule, max_error):
    capacity = theory.capacity(rule, Omit(100), n_features=300, max_error=max_error)
    cases = list(omission_cases(rule, 300, 100))
    assert error_among(cases, capacity) <= max_error * (1 + 1e-8)
    assert error_among(cases, capacity + 1 + capacity // 10**7) > max_error


def beta_over_pi(left, right):
    """Return B(left + 1/2, right + 1/2) / pi."""
    gammas = [Fraction(math.factorial(2 * k), 4**k * math.factorial(k)) for k in (left, right)]
    return gammas[0] * gammas[1] / math.factorial(left + right)


def merit(rule, groups, rates):
    """Return a number that is greater for a better pattern, or None for one that the rule excludes.

    Each group is (matched, missing, extra, absent). The rule "likelihood" knows each group's `rates`.
    """
    matched, missing, extra, absent = map(sum, zip(*groups, strict=True))
    if rule == "likelihood":
        chances = [
            (1 - q) ** a * q**b * xi**c * (1 - xi) ** d
            for (a, b, c, d), (q, xi) in zip(groups, rates, strict=True)
        ]
        return math.prod(chances) or None
    if rule == am.Hamming():
        return -missing - extra
    if isinstance(rule, am.Matcher):
        return None if extra > rule.tolerance else -missing - (1000 * extra if rule.rank == "extra" else 0)
    if missing + extra == 0:
        return 1
    if rule == am.Adaptive():
        competes = matched * absent > missing * extra or (matched and not extra and not absent)
        return beta_over_pi(missing, matched) * beta_over_pi(extra, absent) if competes else None
    alpha, beta = (1, 1) if rule == am.Jaccard() else (Fraction(rule.alpha), Fraction(rule.beta))
    return matched and matched / Fraction(matched + alpha * extra + beta * missing)


def cases_of(targets, others_given):
    """`targets` has the chance of each (cue, merit), and `others_given(cue)` that of each merit."""
    for (cue, own), chance in targets.items():
        if own is not None and chance:
            others = others_given(cue)
            yield (
                chance,
                sum(p for value, p in others.items() if value is not None and value > own),
                others[own],
            )


def flip_cases(rule, sizes, rates, density=HALF, weight=None):
    def chance_of(groups):
        """Return the chance of one particular pattern with these counts."""
        ones, n = sum(matched + missing for matched, missing, _, _ in groups), sum(sizes)
        return (
            density**ones * (1 - density) ** (n - ones)
            if weight is None
            else Fraction(ones == weight, math.comb(n, weight))
        )

    def splits(size, first):
        """Split `first` features in two, and the others too."""
        for a, b in product(range(first + 1), range(size - first + 1)):
            yield a, first - a, b, size - first - b

    @cache
    def others_given(cue_weights):
        merits = Counter()
        for choice in product(*map(splits, sizes, cue_weights)):
            groups = [(matched, missing, extra, absent) for matched, extra, missing, absent in choice]
            ways = math.prod(math.comb(a + c, a) * math.comb(b + d, b) for a, b, c, d in groups)
            merits[merit(rule, groups, rates)] += ways * chance_of(groups)
        return merits

    targets = Counter()
    for weights in product(*(range(size + 1) for size in sizes)):
        for groups in product(*map(splits, sizes, weights)):
            chance = chance_of(groups)
            for (a, b, c, d), (q, xi) in zip(groups, rates, strict=True):
                chance *= math.comb(a + b + c + d, a + b) * binomial(b, a + b, q) * binomial(c, c + d, xi)
            targets[tuple(a + c for a, _, c, _ in groups), merit(rule, groups, rates)] += chance
    return cases_of(targets, others_given)


def as_rule(rule, noise):
    is_likelihood = rule == "likelihood"
    return (
        am.Likelihood(noise.omission, noise.commission, group_sizes=noise.group_sizes)
        if is_likelihood
        else rule
    )


RULES = [
    am.Adaptive(),
    am.Matcher(),
    am.Matcher(2),
    am.Matcher(2, rank="missing"),
    am.Hamming(),
    am.Jaccard(),
    am.Tversky(1, 0.25),
    am.Tversky(0, 2),
    "likelihood",
]


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize("ensemble", [{"density": HALF}, {"density": Fraction(4, 5)}, {"weight": 5}], ids=str)
def test_error_under_rates(rule, ensemble):
    rates = Fraction(3, 10), Fraction(1, 20)
    noise = Flip(omission=rates[0], commission=rates[1])
    given = {name: value if name == "weight" else float(value) for name, value in ensemble.items()}
    errors = theory.error_curve(as_rule(rule, noise), noise, n_features=14, n_patterns=[2, 50], **given)
    cases = list(flip_cases(rule, [14], [rates], **ensemble))
    assert list(errors) == [close_to(error_among(cases, count)) for count in (2, 50)]


@pytest.mark.parametrize("rule", [am.Matcher(), am.Hamming(), "likelihood"], ids=repr)
def test_error_under_rates_for_each_group(rule):
    rates = [(Fraction(1, 20), 0), (Fraction(3, 5), 0)]
    noise = Flip(omission=[0.05, 0.6], group_sizes=[4, 6])
    error = theory.error_probability(as_rule(rule, noise), noise, n_features=10, n_patterns=20)
    assert error == close_to(error_among(flip_cases(rule, [4, 6], rates), 20))


def test_error_under_an_exact_count_in_each_group():
    cases = []
    for first, second in product(range(17), repeat=2):
        omitted = min(second, 5)
        counts = (
            math.comb(16, first) * math.comb(16, second),
            *subsets_up_to(32 - first - second + omitted, omitted),
        )
        cases.append([Fraction(count, 2**32) for count in counts])
    noise = Omit([0, 5], group_sizes=[16, 16])
    error = theory.error_probability(am.Matcher(), noise, n_features=32, n_patterns=1000)
    assert error == close_to(error_among(cases, 1000))


def test_error_under_decay():
    rate, patterns = Fraction(2, 5), list(product(range(4), repeat=3))
    others, targets = defaultdict(Counter), Counter()
    for cue, stored in product(patterns, repeat=2):
        falls = [high - low for low, high in zip(cue, stored, strict=True)]
        if min(falls) >= 0:
            others[cue][-sum(falls)] += Fraction(1, 64)
            targets[cue, -sum(falls)] += rate ** sum(falls) * (1 - rate) ** sum(low > 0 for low in cue) / 64
    error = theory.error_probability(am.Matcher(), Decay(0.4, n_bits=3), n_features=9, n_patterns=10)
    assert error == close_to(error_among(cases_of(targets, others.get), 10))


def test_union_bounds_count_the_patterns_that_do_as_well():
    def as_good(rule, n, d):
        return sum(chance * (better + equal) for chance, better, equal in omission_cases(rule, n, d))

    sizes = {"n_features": 200, "n_omitted": 40, "n_patterns": 1001}
    # Both lemmas overcount for a target of fewer than d ones, which at this size is too rare to show.
    assert theory.matcher_union_bound(**sizes) == pytest.approx(
        1000 * as_good(am.Matcher(), 200, 40), rel=1e-6, abs=0
    )
    assert theory.hamming_union_bound(**sizes) == close_to(1000 * as_good(am.Hamming(), 200, 40))
    estimate = theory.grouped_union_estimate(group_sizes=[200, 150], n_omitted=[40, 0], n_patterns=2)
    assert estimate == pytest.approx(as_good(am.Matcher(), 200, 40) / 2**150, rel=1e-6, abs=0)


@pytest.mark.parametrize("delta", [0.05, 0.2, 0.35, 0.45])
def test_rates_are_the_exponents_of_counts(delta):
    n = 10**9

    def log2_choose(size, chosen):
        return (math.lgamma(size + 1) - math.lgamma(chosen + 1) - math.lgamma(size - chosen + 1)) / math.log(
            2
        )

    def union_term(density):
        return (log2_choose(n, density * n) + log2_choose((1 - density + delta) * n, delta * n)) / n

    assert theory.hamming_rate(delta) == pytest.approx(1 - log2_choose(n, delta * n) / n, abs=1e-7)
    typical = log2_choose((0.5 + delta) * n, delta * n) / n
    assert theory.matcher_rate(delta) == pytest.approx(1 - typical, abs=1e-7)
    worst = optimize.minimize_scalar(lambda density: -union_term(density), bounds=(delta, 1))
    assert theory.union_bound_density(delta) == pytest.approx(worst.x, abs=1e-4)
    assert theory.union_bound_rate(delta) == pytest.approx(2 + worst.fun, abs=1e-5)


def test_closed_forms_of_the_classic_memories():
    activation = theory.sdm_activation_probability(n_features=1000, radius=451)
    assert activation == close_to(Fraction(sum(subsets_up_to(1000, 451)), 2**1000))
    density = theory.clique_edge_density(cluster_size=256, n_patterns=1500)
    assert density == close_to(1 - Fraction(256**2 - 1, 256**2) ** 1500)
    density = theory.willshaw_density(n_features=1024, weight=10, n_patterns=7268)
    assert density == close_to(1 - (1 - Fraction(10, 1024) ** 2) ** 7268)


def test_critical_loads_are_where_the_overlap_is_lost():
    def hopfield_overlap(load):
        overlap, noise = 1.0, 1.0
        for _ in range(20_000):
            response = math.sqrt(2 / (math.pi * load * noise)) * math.exp(-(overlap**2) / (2 * load * noise))
            overlap, noise = (
                math.erf(overlap / math.sqrt(2 * load * noise)),
                (1 + response * math.sqrt(noise)) ** 2,
            )
        return overlap

    def cycle_overlap(load):
        return theory.sequence_overlap(load, n_steps=20_000)

    margins = np.array([0.9999, 1.0001])
    for overlap, load in (
        (hopfield_overlap, theory.hopfield_critical_load()),
        (cycle_overlap, theory.sequence_critical_load()),
    ):
        below, above = map(overlap, load * margins)
        assert below > 0.8
        assert above < 0.01
