"""Asymptotic rates: R bits per feature means that about 2^(R n) patterns can be stored as n grows.

A rate is no capacity at a finite size; `capacity` gives that. The symbols I_h, I_a, I_m, I_r and I_R are
those of Lu and Revesz, "The Capacity of Matcher Neural Networks". h is the binary entropy in bits.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from assocmem.theory.numerics import Floats


def mutual_information(density: ArrayLike, omission: ArrayLike, commission: ArrayLike = 0.0) -> Floats:
    """Return the rate of the likelihood rule, which no rule exceeds.

    It is h(s) - p h(q) - (1 - p) h(xi), where s = p (1 - q) + (1 - p) xi is the density of a cue.

    Parameters
    ----------
    density : float or array
        The chance that a feature of a pattern is set, p.
    omission : float or array
        The share of the ones that are lost, q.
    commission : float or array
        The share of the zeros that are set, xi.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{mutual_information(0.5, 0.2, 0.02):.4f}")
    0.5448
    """
    p, q, xi = _within("density", density), _within("omission", omission), _within("commission", commission)
    return _entropy(p * (1 - q) + (1 - p) * xi) - p * _entropy(q) - (1 - p) * _entropy(xi)


def matcher_rate(delta: ArrayLike, density: float = 0.5) -> Floats:
    """Return the true rate of the matcher. At density 1/2 it is I_a(2 delta).

    Parameters
    ----------
    delta : float or array
        The omitted ones as a share of *all* features, from 0 to `density`.
    density : float
        The chance that a feature of a pattern is set.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{matcher_rate(0.4):.3f} {union_bound_rate(0.4):.3f} {hamming_rate(0.4):.3f}")
    0.108 0.058 0.029
    """
    omitted = _within("delta", delta, most=float(_within("density", density)))
    return mutual_information(density, omitted / (density or 1))


def hamming_rate(delta: ArrayLike) -> Floats:
    """Return I_h = 1 - h(delta), the true rate of Hamming recall. It holds at density 1/2 only.

    Parameters
    ----------
    delta : float or array
        The omitted ones as a share of *all* features, from 0 to 1/2.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{hamming_rate(0.1):.3f}")
    0.531
    """
    return 1 - _entropy(_within("delta", delta, most=0.5))


def z_channel_rate(omission: ArrayLike) -> Floats:
    """Return I_a, the matcher's true rate at density 1/2. Its argument is the share of the *ones* omitted.

    Parameters
    ----------
    omission : float or array
        The share of the ones that are lost, q.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{z_channel_rate(0.5):.3f}")
    0.311
    """
    return mutual_information(0.5, omission)


def z_channel_capacity(omission: ArrayLike) -> Floats:
    """Return the matcher's rate at the best density: log2(1 + (1 - q) q^(q / (1 - q))).

    Parameters
    ----------
    omission : float or array
        The share of the ones that are lost, q.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{z_channel_capacity(0.5):.3f}")
    0.322
    """
    q = _within("omission", omission)
    return np.log2(1 + (1 - q) * q ** (q / np.where(q < 1, 1 - q, 1)))


def z_channel_best_density(omission: ArrayLike) -> Floats:
    """Return the density that attains `z_channel_capacity`. It falls from 1/2 to 1/e as omission grows.

    Parameters
    ----------
    omission : float or array
        The share of the ones that are lost, q.

    Returns
    -------
    float or ndarray
        A share of ones, in the shape of the input.

    Examples
    --------
    >>> print(f"{z_channel_best_density(0.5):.3f}")
    0.400
    """
    q = _within("omission", omission)
    kept = np.where(q < 1, 1 - q, 1)
    odds = np.where(q < 1, q ** (q / kept), 1 / np.e)
    return odds / (1 + (1 - q) * odds)


def erasure_rate(delta: ArrayLike) -> Floats:
    """Return I_m = 1 - 2 delta, a ceiling on every rule at density 1/2. Denser patterns can exceed it.

    Parameters
    ----------
    delta : float or array
        The omitted ones as a share of *all* features, from 0 to 1/2.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{erasure_rate(0.1):.3f}")
    0.800
    """
    return 1 - 2 * _within("delta", delta, most=0.5)


def union_bound_density(delta: ArrayLike) -> Floats:
    """Return beta, the density of the targets that dominate the matcher's union bound.

    Parameters
    ----------
    delta : float or array
        The omitted ones as a share of *all* features, from 0 to 1/2.

    Returns
    -------
    float or ndarray
        A share of ones, in the shape of the input.

    Examples
    --------
    >>> print(f"{union_bound_density(0.1):.3f}")
    0.458
    """
    omitted = _within("delta", delta, most=0.5)
    return np.maximum(omitted, (3 + omitted - np.sqrt(omitted**2 + 6 * omitted + 1)) / 4)


def union_bound_rate(delta: ArrayLike) -> Floats:
    """Return I_r, the exponent of the matcher's union bound: a lower bound on `matcher_rate`.

    The paper also calls it an upper bound (its Theorem 3.2), which is false.

    Parameters
    ----------
    delta : float or array
        The omitted ones as a share of *all* features, from 0 to 1/2.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{union_bound_rate(0.4):.3f}")
    0.058
    """
    omitted, beta = _within("delta", delta, most=0.5), union_bound_density(delta)
    zeros = 1 - beta + omitted
    return 2 - _entropy(beta) - zeros * _entropy(omitted / zeros)


def grouped_union_exponent(deltas: ArrayLike, shares: ArrayLike | None = None) -> Floats:
    """Return I_R, the mean of I_r over groups of features. The matcher does *not* reach it.

    It is here to redraw the paper's figure; `grouped_matcher_rate` is the true rate.

    Parameters
    ----------
    deltas : array of shape (..., n_groups)
        In each group, the omitted ones as a share of its features, from 0 to 1/2.
    shares : array of shape (n_groups,), optional
        The relative sizes of the groups. The default is equal sizes.

    Returns
    -------
    float or ndarray of shape (...)
        Bits per feature.

    Examples
    --------
    >>> for rate in grouped_union_exponent, grouped_matcher_rate, grouped_likelihood_rate:
    ...     print(f"{rate([0, 0.2]):.3f}")
    0.689
    0.610
    0.698
    """
    return _mean_over_groups(union_bound_rate(deltas), shares)


def grouped_matcher_rate(deltas: ArrayLike, shares: ArrayLike | None = None) -> Floats:
    """Return the matcher's true rate with uneven noise at density 1/2. Only the mean delta counts.

    Parameters
    ----------
    deltas : array of shape (..., n_groups)
        In each group, the omitted ones as a share of its features, from 0 to 1/2.
    shares : array of shape (n_groups,), optional
        The relative sizes of the groups. The default is equal sizes.

    Returns
    -------
    float or ndarray of shape (...)
        Bits per feature.

    Examples
    --------
    >>> print(f"{grouped_matcher_rate([0, 0.2]):.3f}")
    0.610
    """
    return matcher_rate(np.minimum(_mean_over_groups(_within("deltas", deltas, most=0.5), shares), 0.5))


def grouped_likelihood_rate(deltas: ArrayLike, shares: ArrayLike | None = None) -> Floats:
    """Return the rate at density 1/2 of a likelihood rule that knows the noise in each group.

    Parameters
    ----------
    deltas : array of shape (..., n_groups)
        In each group, the omitted ones as a share of its features, from 0 to 1/2.
    shares : array of shape (n_groups,), optional
        The relative sizes of the groups. The default is equal sizes.

    Returns
    -------
    float or ndarray of shape (...)
        Bits per feature.

    Examples
    --------
    >>> print(f"{grouped_likelihood_rate([0, 0.2]):.3f}")
    0.698
    """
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
