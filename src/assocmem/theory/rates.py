"""Asymptotic rates: the limit of log2(number of patterns) / n_features at which recall still succeeds.

A rate is no finite-size capacity; `capacity` gives that. Each function takes numbers or arrays.
`delta` is the share of *all* features that is omitted, so at density 1/2 it runs from 0 to 1/2 and erases
a share 2 * delta of the ones. The symbols I_h, I_a, I_m, I_r and I_R are those of Lu and Revesz,
"The Capacity of Matcher Neural Networks". h is the binary entropy in bits.
"""

import numpy as np
from numpy.typing import ArrayLike

from assocmem.theory.logspace import Floats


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
