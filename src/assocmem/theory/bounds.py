"""The union bounds of Lu and Revesz, "The Capacity of Matcher Neural Networks", for density 1/2.

Each is the number of other patterns times the chance that one of them does as well as the target, capped
at 1. `error_probability` gives the figure that they bound.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from assocmem.core.checks import check_count
from assocmem.theory.numerics import MAX_FEATURES, check_work, log_binomial, log_choose, log_sum


def matcher_union_bound(*, n_features: int, n_omitted: int, n_patterns: int) -> float:
    """Return an upper bound on the matcher's error (Lemma 3.1).

    It is (M - 1) 2^-n times the mean, over the target's weight k, of the sum of C(n - k + d, i) for i up to
    min(k, d).

    Parameters
    ----------
    n_features : int
        n.
    n_omitted : int
        The ones that a cue lacks, d.
    n_patterns : int
        M, of any size.

    Returns
    -------
    float
        At most 1. It holds at density 1/2 only.

    Examples
    --------
    >>> print(f"{matcher_union_bound(n_features=1000, n_omitted=400, n_patterns=2**55):.2g}")
    0.0024
    """
    return _union_bound(_log_matcher_pairwise_error(n_features, n_omitted), n_patterns)


def hamming_union_bound(*, n_features: int, n_omitted: int, n_patterns: int) -> float:
    """Return an upper bound on the error of Hamming recall (Lemma 5.1): (M - 1) P(Bin(n, 1/2) <= d).

    Parameters
    ----------
    n_features : int
        n.
    n_omitted : int
        The ones that a cue lacks, d.
    n_patterns : int
        M, of any size.

    Returns
    -------
    float
        At most 1. It holds at density 1/2 only.

    Examples
    --------
    >>> print(f"{hamming_union_bound(n_features=1000, n_omitted=400, n_patterns=2**26):.2g}")
    0.0092
    """
    n, d = _check_sizes(n_features, n_omitted)
    return _union_bound(log_sum(log_binomial(n, 0.5)[: d + 1]), n_patterns)


def grouped_union_estimate(*, group_sizes: Sequence[int], n_omitted: Sequence[int], n_patterns: int) -> float:
    """Return the formula of Lemma 4.1, which is *not* a bound: the matcher's error can be far above it.

    It counts only the rivals that miss no more than the target in every group, but the matcher ranks by
    the total. It is here to redraw the paper's figure.

    Parameters
    ----------
    group_sizes : sequence of int
        The features in each group.
    n_omitted : sequence of int
        The ones that a cue lacks in each group.
    n_patterns : int

    Returns
    -------
    float

    Examples
    --------
    >>> print(f"{grouped_union_estimate(group_sizes=[16, 16], n_omitted=[0, 5], n_patterns=1000):.2g}")
    0.00063
    """
    if len(group_sizes) != len(n_omitted):
        raise ValueError(f"n_omitted has {len(n_omitted)} counts for {len(group_sizes)} groups")
    return _union_bound(sum(map(_log_matcher_pairwise_error, group_sizes, n_omitted)), n_patterns)


def _log_matcher_pairwise_error(n_features: int, n_omitted: int) -> float:
    n, d = _check_sizes(n_features, n_omitted)
    check_work(n * d / 10)  # Summing a term takes a tenth of the time of sorting a cell.
    missing = np.arange(d + 1)
    n_rivals = np.array([log_sum(log_choose(n - k + d, missing[: k + 1])) for k in range(n + 1)])
    return log_sum(log_binomial(n, 0.5) + n_rivals) - n * math.log(2)


def _check_sizes(n_features: int, n_omitted: int) -> tuple[int, int]:
    n = check_count("n_features", n_features, least=1, most=MAX_FEATURES)
    return n, check_count("n_omitted", n_omitted, most=n)


def _union_bound(log_rival: float, n_patterns: int) -> float:
    n_rivals = check_count("n_patterns", n_patterns, least=1) - 1
    return math.exp(min(0, math.log(n_rivals) + log_rival)) if n_rivals else 0.0
