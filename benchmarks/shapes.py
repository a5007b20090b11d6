"""Queries that the index does not suit: long lists, small radii, and cues with unknown features."""

from collections.abc import Iterator

import faiss
import numpy as np

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, versus
from benchmarks.workloads import damaged, flat_index, memory_of, random_bytes

packed = am.Patterns.from_packed


def long_list_row(n_patterns: int, k: int, n_cues: int) -> Row:
    rows, cues = random_bytes(n_patterns, 256), random_bytes(n_cues, 256, seed=2)
    memory, index = memory_of(rows), flat_index(rows)
    index.use_heap = False
    seconds, _ = best_time(lambda: memory.search(packed(cues), k, rule=am.Hamming(), n_threads=1).ids)
    peer_seconds, (distances, _) = best_time(lambda: index.search(cues, k))
    scores = memory.search(packed(cues), k, rule=am.Hamming()).score
    check = agreement(np.array_equal(-scores, distances.ravel()), "distances")
    work = f"Hamming top-{k:,} of {n_patterns:,} x 256 bits, {n_cues} cues"
    return versus(work, seconds, "faiss, counting", peer_seconds, check)


def radius_row(n_features: int, radius: int, n_cues: int = 2000) -> Row:
    rows, rate = random_bytes(10**6, n_features), radius / n_features
    memory, (cues, _) = memory_of(rows), damaged(rows, rate, rate, n_cues)
    index = faiss.IndexBinaryMultiHash(n_features, radius + 1, n_features // (radius + 1))
    index.add(rows)
    seconds, _ = best_time(lambda: memory.within(packed(cues), radius, n_threads=1).ids)
    # The radius of faiss excludes its boundary.
    peer_seconds, (starts, _, ids) = best_time(lambda: index.range_search(cues, radius + 1))
    hits, numbers = memory.within(packed(cues), radius), np.arange(n_cues).repeat(np.diff(starts).astype(int))
    check = agreement(
        np.array_equal(np.sort(hits.cue_numbers << 32 | hits.ids), np.sort(numbers << 32 | ids)), "ids"
    )
    work = f"`within` {radius} of {n_features} bits, 10^6 hashes, {n_cues:,} cues"
    return versus(work, seconds, "faiss MultiHash", peer_seconds, check)


def unknown_row(n_cues: int) -> Row:
    """The peer cannot leave features out, so it gets the same cues with the unknown ones absent."""
    rows = random_bytes(10**6, 256)
    memory, index, (words, targets) = memory_of(rows), flat_index(rows), damaged(rows, 0.2, 0.05, n_cues)
    cues = np.unpackbits(words, axis=1, bitorder="little").astype(float)
    cues[np.random.default_rng(3).random(cues.shape) < 0.4] = np.nan
    filled = np.packbits(cues == 1, axis=1, bitorder="little")
    seconds, ours = best_time(lambda: memory.recall(cues, n_threads=1).ids)
    peer_seconds, (_, theirs) = best_time(lambda: index.search(filled, 1))
    check = f"right: {np.mean(ours == targets):.0%} against {np.mean(theirs[:, 0] == targets):.0%}"
    work = f"Default recall, 40% unknown, 10^6 x 256 bits, a batch of {n_cues}"
    return versus(work, seconds, "faiss, without unknowns", peer_seconds, check)


def run() -> Iterator[Row]:
    yield long_list_row(20_000, 1000, 200)
    yield long_list_row(10**6, 1000, 64)
    yield long_list_row(20_000, 20_000, 50)
    yield radius_row(64, 3)
    yield radius_row(128, 7)
    yield from map(unknown_row, (128, 1))
