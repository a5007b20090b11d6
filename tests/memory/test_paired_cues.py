"""Batches over enough tiles that the scan of an index counts two cues at a time."""

import numpy as np
import pytest
from scipy import sparse

import assocmem as am

N_PATTERNS = 20_001


def assert_exact(memory, ones, cues, k):
    overlaps = (cues.astype(np.float32) @ ones.T.astype(np.float32)).astype(int)
    distances = cues.sum(axis=1, keepdims=True) + ones.sum(axis=1) - 2 * overlaps
    order = np.argsort(distances, axis=1, kind="stable")
    hits = memory.search(cues, k, rule=am.Hamming(), n_threads=1)
    assert np.array_equal(hits.ids, order[:, :k].ravel())
    assert np.array_equal(hits.matched, np.take_along_axis(overlaps, order[:, :k], 1).ravel())
    radius = int(np.quantile(distances, 0.001))
    is_within = np.take_along_axis(distances, order, 1) <= radius
    assert np.array_equal(memory.within(cues, radius, n_threads=1).ids, order[is_within])


# Allowances stay below 64 at the first width, cross it at the second, and are far above it at the third.
@pytest.mark.parametrize("n_features", [200, 330, 1100])
@pytest.mark.parametrize("k", [1, 10])
def test_pairs_of_like_and_unlike_cues(n_features, k):
    rng = np.random.default_rng(n_features)
    ones = rng.integers(0, 2, (N_PATTERNS, n_features), bool)
    cues = rng.random((41, n_features)) < rng.choice([0.3, 0.5, 0.5, 0.7], (41, 1))
    # A stored cue's allowance falls to 0 in mid-scan, and a cue that its partner covers has no columns left.
    cues[0], cues[3] = ones[:2]
    cues[4], cues[5] = np.arange(n_features) < 96, np.arange(n_features) < 150
    cues[6], cues[7] = True, ones[2] ^ (rng.random(n_features) < 0.2)
    assert_exact(am.Memory(ones), ones, cues, k)


def test_pairs_of_cues_that_also_have_posting_lists():
    rng = np.random.default_rng(0)
    rare = sparse.random_array((N_PATTERNS, 5000), density=0.0005, rng=rng, dtype=bool)
    sets = sparse.hstack([rare, sparse.csr_array(rng.integers(0, 2, (N_PATTERNS, 200), bool))], format="csr")
    cues = rng.random((30, 5200)) < np.where(np.arange(5200) < 5000, 0.004, 0.5)
    memory = am.Memory(sets)
    assert len(memory.contents.segments[0].block.index.postings)
    assert_exact(memory, sets, cues, 10)
