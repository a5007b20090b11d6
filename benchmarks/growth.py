"""How time and memory grow with the number of patterns, at 256 bits."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np

import assocmem as am
from benchmarks.measure import Row, best_time, duration
from benchmarks.workloads import N_CUES, damaged, memory_of, random_bytes


def row_for(n_patterns: int) -> Row:
    rows = random_bytes(n_patterns, 256)
    tracemalloc.start()
    start = time.perf_counter()
    memory = memory_of(rows)
    build_seconds, size = time.perf_counter() - start, tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    cues, targets = damaged(rows, 0.3)
    cues = am.Patterns.from_packed(cues)
    recall_seconds, ids = best_time(lambda: memory.recall(cues, n_threads=1).ids)
    search_seconds, _ = best_time(lambda: memory.search(cues, 10, rule=am.Hamming(), n_threads=1).ids)
    figures = (
        f"index {duration(build_seconds)}, {size / 1e6:.0f} MB; a cue: default recall "
        f"{duration(recall_seconds / N_CUES)}, Hamming top-10 {duration(search_seconds / N_CUES)}"
    )
    return Row(f"{n_patterns:,} patterns", figures, check=f"right: {np.mean(ids == targets):.0%}")


def run() -> Iterator[Row]:
    memory_of(random_bytes(1, 256))
    for n_patterns in (10**5, 10**6, 10**7):
        yield row_for(n_patterns)
