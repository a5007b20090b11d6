"""Small memories: many barcode reads, one cue at a time, and the command line's start."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import combinations

import numpy as np

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, duration, versus
from benchmarks.workloads import damaged, flat_index, memory_of, random_bytes


def barcode_row() -> Row:
    # The 140 words of weight 4 in the extended Hamming code of 16 bits, which MERFISH uses.
    book = np.array([np.isin(range(16), word) for word in combinations(range(16), 4)])
    book = np.packbits(book[np.bitwise_xor.reduce(book * np.arange(16), axis=1) == 0], axis=1)
    words = np.concatenate([damaged(book, 0.1, 0.04, 10**6, seed)[0] for seed in range(10)])
    memory, index = memory_of(book), flat_index(book)

    def call():
        best = memory.recall(am.Patterns.from_packed(words), rule=am.Hamming(), n_threads=1)
        return best.ids, best

    seconds, (_, best) = best_time(call)
    peer_seconds, (distances, _) = best_time(lambda: index.search(words, 1), repeats=1)
    check = agreement(np.array_equal(best.missing + best.extra, distances[:, 0]), "distances")
    return versus("10^7 barcode words, codebook of 140", seconds, "faiss", peer_seconds, check)


def distinct_cue_rows(n_patterns: int, n_features: int, n_cues: int) -> Iterator[Row]:
    rows = random_bytes(n_patterns, n_features)
    memory, index, (words, targets) = memory_of(rows), flat_index(rows), damaged(rows, 0.3, 0.05, n_cues)
    cues, work = (
        am.Patterns.from_packed(words),
        f"{n_cues:,} distinct cues, {n_patterns} x {n_features:,} bits",
    )
    peer_seconds, (distances, theirs) = best_time(lambda: index.search(words, 1), repeats=9)
    seconds, _ = best_time(lambda: memory.recall(cues, rule=am.Hamming(), n_threads=1).ids, repeats=9)
    scores = memory.recall(cues, rule=am.Hamming()).score
    check = agreement(np.array_equal(-scores, distances[:, 0]), "distances")
    yield versus(f"{work}, Hamming", seconds, "faiss", peer_seconds, check)
    seconds, ours = best_time(lambda: memory.recall(cues, n_threads=1).ids, repeats=9)
    check = f"right: {np.mean(ours == targets):.1%} against {np.mean(theirs[:, 0] == targets):.1%}"
    yield versus("The same, default rule", seconds, "faiss", peer_seconds, check)


def single_cue_rows() -> Iterator[Row]:
    rows = random_bytes(1000, 256)
    memory, index = memory_of(rows), flat_index(rows)
    cues, _ = damaged(rows, 0.3, n_cues=1000)
    bools = np.unpackbits(cues, axis=1, bitorder="little").astype(bool)
    peer_seconds, theirs = best_time(
        lambda: [index.search(cue, 1)[1][0, 0] for cue in cues[:, np.newaxis]], repeats=9
    )
    for work, read in [
        ("One cue against 1,000 patterns of 256 bits", lambda best: best.ids[0]),
        ("The same, with its status", lambda best: (best.ids[0], best.status[0])[0]),
    ]:
        seconds, ours = best_time(lambda read=read: [read(memory.recall(cue)) for cue in bools], repeats=9)
        yield versus(work, seconds / 1000, "faiss", peer_seconds / 1000, agreement(ours == theirs, "ids"))


def command_rows() -> Iterator[Row]:
    command = [sys.executable, "-m", "assocmem", "recall", "examples/dishes.csv", "examples/pantry.csv"]
    with tempfile.TemporaryDirectory() as cache:

        def call():
            subprocess.run(
                command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, check=True
            )

        start = time.perf_counter()
        call()
        first, later = time.perf_counter() - start, best_time(call)[0]
        yield Row("`assocmem recall` on the example, first run", duration(first))
        yield Row(
            "The same, later runs", duration(later), f"the first: {duration(first)}", f"{first / later:.1f}x"
        )


def run() -> Iterator[Row]:
    yield barcode_row()
    yield from distinct_cue_rows(140, 64, 300_000)
    yield from distinct_cue_rows(10, 10_240, 2000)
    yield from single_cue_rows()
    yield from command_rows()
