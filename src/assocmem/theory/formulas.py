"""Closed forms: asymptotic rates, Lu and Revesz's union bounds, and the classic memories' capacities.

A rate is no finite-size capacity; `capacity` gives that. Each function takes numbers or arrays.
`delta` is the share of *all* features that is omitted, so at density 1/2 it runs from 0 to 1/2 and erases
a share 2 * delta of the ones. The symbols I_h, I_a, I_m, I_r and I_R are those of Lu and Revesz,
"The Capacity of Matcher Neural Networks". h is the binary entropy in bits.

Each is the number of rivals times the chance that one rival does as well as the target, capped at 1.
They say nothing about other densities, and `error_probability` gives the figure that they bound.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from assocmem.core.checks import check_count
from assocmem.theory.numerics import MAX_FEATURES, Floats, check_work, log_binomial, log_choose, log_sum


def mutual_information(density: ArrayLike, omission: ArrayLike, commission: ArrayLike = 0.0) -> Floats:
    """Return the rate of the likelihood rule, which no rule exceeds.

    It is h(s) - p h(q) - (1 - p) h(xi), where s = p (1 - q) + (1 - p) xi is the density of a cue.

    >>> print(f"{mutual_information(0.5, 0.2, 0.02):.4f}")
    0.5448
    """
    p, q, xi = _within("density", density), _within("omission", omission), _within("commission", commission)
    return _entropy(p * (1 - q) + (1 - p) * xi) - p * _entropy(q) - (1 - p) * _entropy(xi)


def matcher_rate(delta: ArrayLike, density: float = 0.5) -> Floats:
    """Return the true rate of the matcher. At density 1/2 it is I_a(2 delta).

    >>> print(f"{matcher_rate(0.4):.3f} {union_bound_rate(0.4):.3f} {hamming_rate(0.4):.3f}")
    0.108 0.058 0.029
    """
    omitted = _within("delta", delta, most=float(_within("density", density)))
    return mutual_information(density, omitted / (density or 1))


def hamming_rate(delta: ArrayLike) -> Floats:
    """Return I_h = 1 - h(delta), the true rate of Hamming recall. It holds at density 1/2 only."""
    return 1 - _entropy(_within("delta", delta, most=0.5))


def z_channel_rate(omission: ArrayLike) -> Floats:
    """Return I_a, the matcher's true rate at density 1/2. Its argument is the share of the *ones* omitted."""
    return mutual_information(0.5, omission)


def z_channel_capacity(omission: ArrayLike) -> Floats:
    """Return the matcher's rate at the best density: log2(1 + (1 - q) q^(q / (1 - q)))."""
    q = _within("omission", omission)
    return np.log2(1 + (1 - q) * q ** (q / np.where(q < 1, 1 - q, 1)))


def z_channel_best_density(omission: ArrayLike) -> Floats:
    """Return the density that attains `z_channel_capacity`. It falls from 1/2 to 1/e as omission grows."""
    q = _within("omission", omission)
    kept = np.where(q < 1, 1 - q, 1)
    odds = np.where(q < 1, q ** (q / kept), 1 / np.e)
    return odds / (1 + (1 - q) * odds)


def erasure_rate(delta: ArrayLike) -> Floats:
    """Return I_m = 1 - 2 delta, a ceiling on every rule at density 1/2. Denser patterns can exceed it."""
    return 1 - 2 * _within("delta", delta, most=0.5)


def union_bound_density(delta: ArrayLike) -> Floats:
    """Return beta, the density of the targets that dominate the matcher's union bound."""
    omitted = _within("delta", delta, most=0.5)
    return np.maximum(omitted, (3 + omitted - np.sqrt(omitted**2 + 6 * omitted + 1)) / 4)


def union_bound_rate(delta: ArrayLike) -> Floats:
    """Return I_r, the exponent of the matcher's union bound: a lower bound on `matcher_rate`.

    The paper also calls it an upper bound (its Theorem 3.2), which is false.
    """
    omitted, beta = _within("delta", delta, most=0.5), union_bound_density(delta)
    zeros = 1 - beta + omitted
    return 2 - _entropy(beta) - zeros * _entropy(omitted / zeros)


def grouped_union_exponent(deltas: ArrayLike, shares: ArrayLike | None = None) -> Floats:
    """Return I_R, the mean of I_r over groups of features. The matcher does *not* reach it.

    It is here to redraw the paper's figure; `grouped_matcher_rate` is the true rate. The last axis of
    `deltas` runs over the groups, and `shares` gives their relative sizes, equal by default.

    >>> for rate in grouped_union_exponent, grouped_matcher_rate, grouped_likelihood_rate:
    ...     print(f"{rate([0, 0.2]):.3f}")
    0.689
    0.610
    0.698
    """
    return _mean_over_groups(union_bound_rate(deltas), shares)


def grouped_matcher_rate(deltas: ArrayLike, shares: ArrayLike | None = None) -> Floats:
    """Return the matcher's true rate with uneven noise at density 1/2. Only the mean delta counts."""
    return matcher_rate(np.minimum(_mean_over_groups(_within("deltas", deltas, most=0.5), shares), 0.5))


def grouped_likelihood_rate(deltas: ArrayLike, shares: ArrayLike | None = None) -> Floats:
    """Return the rate at density 1/2 of a likelihood rule that knows the noise in each group."""
    return _mean_over_groups(matcher_rate(deltas), shares)


def _mean_over_groups(values: Floats, shares: ArrayLike | None) -> Floats:
    values = np.atleast_1d(values)
    sizes = np.ones(values.shape[-1]) if shares is None else np.asarray(shares, dtype=np.float64)
    if sizes.shape != values.shape[-1:] or not (sizes > 0).all():
        raise ValueError(f"shares must be {values.shape[-1]} positive numbers, one per group, got {sizes}")
    return np.average(values, axis=-1, weights=sizes)


def _entropy(p: Floats) -> Floats:
    return -p * np.log2(np.where(p > 0, p, 1)) - (1 - p) * np.log2(np.where(p < 1, 1 - p, 1))


def _within(name: str, values: ArrayLike, most: float = 1) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    outside = array[~((array >= 0) & (array <= most))]
    if outside.size:
        raise ValueError(f"{name} must be between 0 and {most}, got {outside[0]}")
    return array


def matcher_union_bound(*, n_features: int, n_omitted: int, n_patterns: int) -> float:
    """Return an upper bound on the matcher's error (Lemma 3.1).

    It is (M - 1) 2^-n times the mean, over the target's weight k, of the sum of C(n - k + d, i) for i up to
    min(k, d).

    >>> print(f"{matcher_union_bound(n_features=1000, n_omitted=400, n_patterns=2**55):.2g}")
    0.0024
    """
    return _over_all_rivals(_log_matcher_rival(n_features, n_omitted), n_patterns)


def hamming_union_bound(*, n_features: int, n_omitted: int, n_patterns: int) -> float:
    """Return an upper bound on the error of Hamming recall (Lemma 5.1): (M - 1) P(Bin(n, 1/2) <= d)."""
    n, d = _check_sizes(n_features, n_omitted)
    return _over_all_rivals(log_sum(log_binomial(n, 0.5)[: d + 1]), n_patterns)


def grouped_union_estimate(*, group_sizes: Sequence[int], n_omitted: Sequence[int], n_patterns: int) -> float:
    """Return the formula of Lemma 4.1, which is *not* a bound: the matcher's error can be far above it.

    It counts only the rivals that miss no more than the target in every group, but the matcher ranks by
    the total. It is here to redraw the paper's figure.
    """
    if len(group_sizes) != len(n_omitted):
        raise ValueError(f"n_omitted has {len(n_omitted)} counts for {len(group_sizes)} groups")
    return _over_all_rivals(sum(map(_log_matcher_rival, group_sizes, n_omitted)), n_patterns)


def _log_matcher_rival(n_features: int, n_omitted: int) -> float:
    n, d = _check_sizes(n_features, n_omitted)
    check_work(n * d / 10)
    missing = np.arange(d + 1)
    n_rivals = np.array([log_sum(log_choose(n - k + d, missing[: k + 1])) for k in range(n + 1)])
    return log_sum(log_binomial(n, 0.5) + n_rivals) - n * math.log(2)


def _check_sizes(n_features: int, n_omitted: int) -> tuple[int, int]:
    n = check_count("n_features", n_features, least=1, most=MAX_FEATURES)
    return n, check_count("n_omitted", n_omitted, most=n)


def _over_all_rivals(log_rival: float, n_patterns: int) -> float:
    n_rivals = check_count("n_patterns", n_patterns, least=1) - 1
    return math.exp(min(0, math.log(n_rivals) + log_rival)) if n_rivals else 0.0


def hopfield_critical_load() -> float:
    """Return the patterns per unit above which a Hebbian Hopfield network retrieves nothing.

    This is the replica-symmetric value of Amit, Gutfreund and Sompolinsky: the largest load alpha at
    which erf(y) = y (sqrt(2 alpha) + 2 exp(-y^2) / sqrt(pi)) has a positive root.

    >>> round(hopfield_critical_load(), 4)
    0.1379
    """
    # The peak is flat, so this grid finds its height to eight digits.
    roots = np.linspace(1, 2, 10_001).tolist()
    return float(max(math.erf(y) / y - 2 * math.exp(-y * y) / math.sqrt(math.pi) for y in roots) ** 2 / 2)


def sdm_activation_probability(*, n_features: int, radius: int) -> float:
    """Return the share of a sparse distributed memory's locations within `radius` of an address."""
    n = check_count("n_features", n_features, least=1, most=MAX_FEATURES)
    return min(1.0, math.exp(log_sum(log_binomial(n, 0.5)[: check_count("radius", radius, most=n) + 1])))


def clique_edge_density(*, cluster_size: int, n_patterns: int) -> float:
    """Return the expected share of a clique network's possible edges in use: 1 - (1 - 1/l^2)^M."""
    return _ever(1 / check_count("cluster_size", cluster_size, least=1) ** 2, n_patterns)


def clique_one_step_error(*, n_clusters: int, cluster_size: int, n_patterns: int, n_erased: int) -> float:
    """Return the chance that one step leaves a false unit in an erased cluster of a clique network.

    It is 1 - (1 - D^(c - e))^((l - 1) e) at edge density D, an approximation that takes edges as independent.
    """
    n_clusters = check_count("n_clusters", n_clusters, least=2)
    n_erased = check_count("n_erased", n_erased, most=n_clusters)
    density = clique_edge_density(cluster_size=cluster_size, n_patterns=n_patterns)
    return _ever(density ** (n_clusters - n_erased), (cluster_size - 1) * n_erased)


def willshaw_density(*, n_features: int, weight: int, n_patterns: int) -> float:
    """Return the expected share of ones in a Willshaw matrix of pattern pairs: 1 - (1 - k^2/n^2)^M.

    >>> round(willshaw_density(n_features=1024, weight=10, n_patterns=7268), 3)
    0.5
    """
    n = check_count("n_features", n_features, least=1)
    return _ever((check_count("weight", weight, most=n) / n) ** 2, n_patterns)


def _ever(chance: float, n_patterns: int) -> float:
    n_tries = check_count("n_patterns", n_patterns)
    return float(n_tries > 0) if chance == 1 else -math.expm1(n_tries * math.log1p(-chance))
