"""Recall with rates per feature, against a matrix product with top-k. One thread on both sides."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, versus

K = 10
# Rows of the product that are made at a time, so that top-k reads them from the cache.
BLOCK = 4096


def run() -> Iterator[Row]:
    with threadpool_limits(1):
        yield from _dense(2**20, 256, n_cues=(256, 1))
        yield from _dense(2**17, 2048, n_cues=(256,))
        yield _sparse(n_patterns=8_000, n_features=9_000, n_cues=4_000)


def _dense(n_patterns: int, n_features: int, n_cues: tuple[int, ...]) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    patterns = am.Patterns.from_packed(rng.integers(256, size=(n_patterns, n_features // 8), dtype=np.uint8))
    omission, commission = rng.uniform(0.1, 0.6, n_features), rng.uniform(0.01, 0.1, n_features)
    memory, rule = am.Memory(patterns), am.Likelihood(omission, commission)
    matrix = patterns.to_array().astype(np.float32)
    for count in n_cues:
        sources = patterns[rng.integers(n_patterns, size=count)]
        cues = am.noise.Flip(omission=omission, commission=commission).apply(sources, rng).to_array()
        weights = np.where(cues, np.log((1 - omission) / commission), np.log(omission / (1 - commission)))
        ours, hits = best_time(lambda cues=cues: memory.search(cues, K, rule=rule, n_threads=1))
        theirs, rows = best_time(lambda weights=weights: _product_top_k(matrix, weights), repeats=2)
        # float32 may swap near ties, so the answers are compared by their scores in float64.
        scores = [np.einsum("ckf,cf->ck", matrix[ids], weights) for ids in (hits.ids.reshape(-1, K), rows)]
        check = agreement(np.allclose(*scores, rtol=0, atol=1e-2), "scores")
        work = f"weighted top-{K}, {n_patterns:,} x {n_features} bits, {count} cue{'s' * (count > 1)}"
        yield versus(work, ours, "float32 product", theirs, check)


def _product_top_k(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Keep each cue's best so far, and sort a block only for the cues whose kth best it beats."""
    weights = weights.astype(np.float32)
    best, rows = np.full((len(weights), K), -np.inf, np.float32), np.zeros((len(weights), K), np.int64)
    size = BLOCK * max(1, 16 // len(weights))
    for start in range(0, len(matrix), size):
        scores = weights @ matrix[start : start + size].T
        beaten = np.flatnonzero(scores.max(axis=1) > best[:, -1])
        places = np.argpartition(scores[beaten], -K, axis=1)[:, -K:]
        merged = np.hstack([best[beaten], scores[beaten[:, None], places]])
        order = np.argsort(-merged, axis=1, kind="stable")[:, :K]
        best[beaten] = np.take_along_axis(merged, order, axis=1)
        rows[beaten] = np.take_along_axis(np.hstack([rows[beaten], places + start]), order, axis=1)
    return rows


def _sparse(n_patterns: int, n_features: int, n_cues: int) -> Row:
    """Sets like diseases: about 16 Zipf features each, with a frequency for every one."""
    rng = np.random.default_rng(0)
    popularity = 1 / (np.arange(n_features) + 10)
    features = rng.choice(n_features, 16 * n_patterns, p=popularity / popularity.sum())
    ids, frequencies = np.arange(len(features)) // 16, rng.uniform(0.1, 1, len(features))
    patterns = am.Patterns.from_pairs(ids.tolist(), features.tolist(), frequencies=frequencies)
    omission, commission = 0.6, rng.uniform(1e-4, 1e-3, patterns.n_features)
    cues = am.noise.Flip(omission=0.5, commission=commission).apply(patterns[:n_cues], rng)
    memory, rule = am.Memory(patterns), am.Likelihood(omission, commission, use_frequencies=True)

    ones, shown = patterns.to_sparse(), cues.to_sparse().astype(np.float64)
    gained = commission[ones.indices]
    kept = gained + patterns.frequencies * (1 - omission - gained)
    present, absent = np.log(kept / gained), np.log((1 - kept) / (1 - gained))
    gains = csr_array((present - absent, ones.indices, ones.indptr), shape=ones.shape).T.tocsr()
    bases = np.add.reduceat(absent, ones.indptr[:-1])

    def product() -> np.ndarray:
        blocks = ((shown[start : start + 64] @ gains).toarray() + bases for start in range(0, n_cues, 64))
        return np.concatenate([np.argpartition(scores, -K, axis=1)[:, -K:] for scores in blocks])

    ours, hits = best_time(lambda: memory.search(cues, K, rule=rule, n_threads=1))
    theirs, rows = best_time(product)
    check = agreement(np.array_equal(np.sort(hits.ids.reshape(-1, K)), np.sort(rows)), "ids")
    work = f"weighted top-{K} with frequencies, {n_patterns:,} sets, {n_cues:,} cues"
    return versus(work, ours, "SciPy sparse product", theirs, check)
