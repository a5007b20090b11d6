"""Closed forms for the classic memories."""

from __future__ import annotations

import math

from numpy.typing import ArrayLike

from assocmem.core.checks import check_count, check_probability
from assocmem.theory.numerics import MAX_FEATURES, Floats, log_binomial, log_sum
from assocmem.theory.rates import hamming_rate


def hopfield_critical_load() -> float:
    """Return the patterns per unit above which a Hebbian Hopfield network retrieves nothing.

    This is the replica-symmetric value of Amit, Gutfreund and Sompolinsky: the largest load alpha at
    which erf(y) = y (sqrt(2 alpha) + 2 exp(-y^2) / sqrt(pi)) has a positive root.

    Returns
    -------
    float

    Examples
    --------
    >>> round(hopfield_critical_load(), 4)
    0.1379
    """
    return float(
        max(math.erf(y) / y - 2 * math.exp(-y * y) / math.sqrt(math.pi) for y in _signals()) ** 2 / 2
    )


def sdm_activation_probability(*, n_features: int, radius: int) -> float:
    """Return the share of a sparse distributed memory's locations within `radius` of an address.

    Parameters
    ----------
    n_features : int
    radius : int
        An inclusive Hamming distance.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sdm_activation_probability(n_features=1000, radius=451), 5)
    0.00107
    """
    n = check_count("n_features", n_features, least=1, most=MAX_FEATURES)
    return min(1.0, math.exp(log_sum(log_binomial(n, 0.5)[: check_count("radius", radius, most=n) + 1])))


def clique_edge_density(*, cluster_size: int, n_patterns: int) -> float:
    """Return the expected share of a clique network's possible edges in use: 1 - (1 - 1/l^2)^M.

    Parameters
    ----------
    cluster_size : int
        The units in a cluster, l.
    n_patterns : int
        M.

    Returns
    -------
    float

    Examples
    --------
    >>> round(clique_edge_density(cluster_size=256, n_patterns=15_000), 4)
    0.2046
    """
    return _at_least_once(1 / check_count("cluster_size", cluster_size, least=1) ** 2, n_patterns)


def clique_one_step_error(*, n_clusters: int, cluster_size: int, n_patterns: int, n_erased: int) -> float:
    """Return the chance that one step leaves a false unit in an erased cluster of a clique network.

    It is 1 - (1 - D^(c - e))^((l - 1) e) at edge density D, an approximation that takes edges as independent.

    Parameters
    ----------
    n_clusters : int
        c.
    cluster_size : int
        The units in a cluster, l.
    n_patterns : int
    n_erased : int
        The clusters that a cue lacks, e.

    Returns
    -------
    float

    Examples
    --------
    >>> round(clique_one_step_error(n_clusters=8, cluster_size=256, n_patterns=15_000, n_erased=4), 2)
    0.83
    """
    n_clusters = check_count("n_clusters", n_clusters, least=2)
    n_erased = check_count("n_erased", n_erased, most=n_clusters)
    density = clique_edge_density(cluster_size=cluster_size, n_patterns=n_patterns)
    return _at_least_once(density ** (n_clusters - n_erased), (cluster_size - 1) * n_erased)


def willshaw_density(*, n_features: int, weight: int, n_patterns: int) -> float:
    """Return the expected share of ones in a Willshaw matrix of pattern pairs: 1 - (1 - k^2/n^2)^M.

    Parameters
    ----------
    n_features : int
        n, on both sides of a pair.
    weight : int
        The ones in a pattern, k.
    n_patterns : int
        The pairs stored, M.

    Returns
    -------
    float

    Examples
    --------
    >>> round(willshaw_density(n_features=1024, weight=10, n_patterns=7268), 3)
    0.5
    """
    n = check_count("n_features", n_features, least=1)
    return _at_least_once((check_count("weight", weight, most=n) / n) ** 2, n_patterns)


def _at_least_once(chance: float, n_patterns: int) -> float:
    n_tries = check_count("n_patterns", n_patterns)
    return float(n_tries > 0) if chance == 1 else -math.expm1(n_tries * math.log1p(-chance))


def hopfield_exact_capacity(n_features: int, *, every_pattern: bool = False) -> float:
    """Return how many random patterns a Hebbian Hopfield network recalls without one wrong bit, as n grows.

    These are the limits of McEliece, Posner, Rodemich and Venkatesh: n / (2 ln n) and n / (4 ln n).

    Parameters
    ----------
    n_features : int
        n.
    every_pattern : bool
        Whether all the patterns must be recalled, and not only most of them. That halves the capacity.

    Returns
    -------
    float

    Examples
    --------
    >>> round(hopfield_exact_capacity(1000)), round(hopfield_exact_capacity(1000, every_pattern=True))
    (72, 36)
    """
    n = check_count("n_features", n_features, least=2)
    return n / ((4 if every_pattern else 2) * math.log(n))


def sdm_rate(delta: ArrayLike) -> Floats:
    """Return Chou's rate for the sparse distributed memory, 1 - h(delta): it holds up to 2^(rate n) patterns.

    That is the rate of Hamming recall. Reaching it takes a number of addresses that is exponential in n too.

    Parameters
    ----------
    delta : float or array
        The share of a cue's bits that are wrong, from 0 to 1/2.

    Returns
    -------
    float or ndarray
        Bits per feature, in the shape of the input.

    Examples
    --------
    >>> print(f"{sdm_rate(0.1):.3f}")
    0.531
    """
    return hamming_rate(delta)


def sequence_overlap(load: float, *, n_steps: int = 100, first_overlap: float = 1.0) -> float:
    """Return how near a large cascade or sequence memory is to the right pattern after some steps.

    The overlap m is 1 less twice the share of wrong bits. With the variance s^2 of the crosstalk starting at
    the load a, a step gives m' = erf(m / sqrt(2 s^2)) and s'^2 = a + (2 / pi) exp(-m^2 / s^2).

    Parameters
    ----------
    load : float
        The patterns stored, over the units of a layer.
    n_steps : int
    first_overlap : float
        That of the cue, from 0 to 1.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sequence_overlap(0.2), 3), round(sequence_overlap(0.3), 3)
    (0.966, 0.0)
    """
    if not 0 < load < math.inf:
        raise ValueError(f"load must be above 0, got {load}")
    overlap, variance = check_probability("first_overlap", first_overlap), load
    for _ in range(check_count("n_steps", n_steps)):
        signal = overlap / math.sqrt(2 * variance)
        overlap, variance = math.erf(signal), load + 2 / math.pi * math.exp(-2 * signal**2)
    return overlap


def sequence_critical_load() -> float:
    """Return the load above which the overlap of a long cascade or cycle falls to 0.

    At a fixed point of `sequence_overlap`, with y = m / sqrt(2 s^2), the load is
    erf(y)^2 / (2 y^2) - (2 / pi) exp(-2 y^2). This is its largest value.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sequence_critical_load(), 4)
    0.2691
    """
    return max(math.erf(y) ** 2 / (2 * y * y) - 2 / math.pi * math.exp(-2 * y * y) for y in _signals())


def _signals() -> list[float]:
    """Return a grid around the peak of a critical load. Peaks are flat, so it gives eight digits."""
    return [step / 10_000 for step in range(5_000, 20_000)]
