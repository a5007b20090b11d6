"""Soft cues and probability matrices, against a float32 product with softmax and argmax. One thread."""

import itertools
from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, duration, versus

PEER = "float32 product, softmax, argmax"
# Cells of the product that are made at a time, so that the softmax reads them from the cache.
CHUNK_CELLS = 2**18


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        yield from _barcodes(rng, n_spots=10**6)
        ones = rng.random((20_000, 128)) < 0.5
        yield from _soft(ones, rng.normal(ones[:2000] - 0.5), "20,000 x 128 bits")
        yield _matrix(rng, n_patterns=300, n_cues=100_000)
        yield _matrix(rng, n_patterns=30_000, n_cues=2000)


def _barcodes(rng: np.random.Generator, n_spots: int) -> Iterator[Row]:
    """The 140 words of weight 4 in the extended Hamming code, with abundances that span four decades."""
    places = [ones for ones in itertools.combinations(range(16), 4) if not np.bitwise_xor.reduce(ones)]
    barcodes, abundances = np.eye(16)[np.array(places)].sum(axis=1), rng.lognormal(0, 2, 140)
    sources = rng.choice(140, n_spots, p=abundances / abundances.sum())
    logs = rng.normal(1.5 * barcodes[sources], 0.5) + rng.normal(0, 0.3, (n_spots, 1))
    intensities = np.exp(logs) * rng.lognormal(4, 0.5, 16)
    seconds, cues = best_time(lambda: am.Cues.from_intensities(intensities), repeats=1)
    right = np.mean(am.Memory(barcodes).recall(cues).ids == sources)
    yield Row(f"learn log ratios, {n_spots:,} spots", duration(seconds), check=f"{right:.1%} called rightly")
    yield from _soft(barcodes, cues.log_ratios, "140 x 16 bits")


def _soft(patterns: np.ndarray, ratios: np.ndarray, shape: str) -> Iterator[Row]:
    memory, cues = am.Memory(patterns), am.Cues.from_log_ratios(ratios)
    weights, values = ratios.astype(np.float32), patterns.T.astype(np.float32)
    theirs, (_, shares) = best_time(lambda: _product(weights, values))
    ours, best = best_time(lambda: _judged(memory, cues))
    work, check = f"soft recall, {shape}, {len(cues):,} cues", _compared(best, shares)
    yield versus(f"{work}, with confidence", ours, PEER, theirs, check)
    ours, ids = best_time(lambda: memory.recall(cues, n_threads=1).ids)
    theirs, rows = best_time(
        lambda: np.concatenate([part.argmax(axis=1) for part in _scores(weights, values)])
    )
    # float32 may swap near ties, so the answers are compared by their scores in float64.
    scores = [np.einsum("cf,cf->c", patterns[chosen], ratios) for chosen in (ids, rows)]
    check = agreement(np.allclose(*scores, rtol=0, atol=1e-3), "scores")
    yield versus(f"{work}, ids alone", ours, "float32 product, argmax", theirs, check)


def _matrix(rng: np.random.Generator, n_patterns: int, n_cues: int) -> Row:
    """Isolates with 20 of 64 tests done. The peer starts from the same array of 0, 1 and NaN."""
    matrix = rng.beta(0.2, 0.2, (n_patterns, 64)).clip(0.01, 0.99)
    results = rng.random((n_cues, 64)) < matrix[rng.integers(n_patterns, size=n_cues)]
    results = np.where(rng.random(results.shape).argsort(axis=1) < 20, results, np.nan)
    memory = am.Memory(am.Patterns.from_probabilities(matrix))
    values = np.log(np.hstack([matrix, 1 - matrix]).T).astype(np.float32)
    ours, best = best_time(lambda: _judged(memory, results))
    theirs, (_, shares) = best_time(
        lambda: _product(np.hstack([results == 1, results == 0], dtype=np.float32), values)
    )
    work = f"probability matrix, {n_patterns:,} x 64 tests, {n_cues:,} cues, with confidence"
    return versus(work, ours, PEER, theirs, _compared(best, shares))


def _judged(memory: am.Memory, cues: am.Cues | np.ndarray) -> am.Recalled:
    best = memory.recall(cues, n_threads=1)
    _ = best.ids, best.confidence
    return best


def _compared(best: am.Recalled, shares: np.ndarray) -> str:
    """The peer knows no unstored source, so its softmax is our confidence among the stored patterns."""
    return agreement(
        np.allclose(best.confidence, shares * (1 - best.none_of_these), atol=1e-3), "probabilities"
    )


def _scores(weights: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
    size = max(256, CHUNK_CELLS // values.shape[1])
    return (weights[first : first + size] @ values for first in range(0, len(weights), size))


def _product(weights: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, shares = [], []
    for scores in _scores(weights, values):
        rows.append(scores.argmax(axis=1))
        scores -= scores.max(axis=1, keepdims=True)
        shares.append(1 / np.exp(scores, out=scores).sum(axis=1))
    return np.concatenate(rows), np.concatenate(shares)
