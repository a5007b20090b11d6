"""Noise and small graphs for the tests of the constraint memory."""

from functools import cache

import numpy as np

import assocmem as am


def errors(n_cues, n_nodes, count, *, max_error=5, rng=0):
    """Rows with exactly `count` non-zero entries. Without bounds they are noisy cues of the zero pattern."""
    return am.noise.Perturb(count, max_error=max_error).apply(np.zeros((n_cues, n_nodes), np.int64), rng=rng)


@cache
def standard_graph():
    return am.constraint.expander(600, 300, degree=5, rng=0)
