"""Closed forms for the classic memories."""

from __future__ import annotations

import math

import numpy as np

from assocmem.core.checks import check_count
from assocmem.theory.numerics import MAX_FEATURES, log_binomial, log_sum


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
    # The peak is flat, so this grid finds its height to eight digits.
    roots = np.linspace(1, 2, 10_001).tolist()
    return float(max(math.erf(y) / y - 2 * math.exp(-y * y) / math.sqrt(math.pi) for y in roots) ** 2 / 2)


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
