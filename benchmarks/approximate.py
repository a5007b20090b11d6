"""Exact default recall beside faiss's approximate binary indexes, on 2^20 patterns of 256 bits."""

import time
from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np

import assocmem as am
from benchmarks.measure import Row, best_time, duration, versus
from benchmarks.workloads import N_PATTERNS, Bytes, Rows, damaged, memory_of, random_bytes


def hnsw(rows: Bytes) -> Any:
    index = faiss.IndexBinaryHNSW(256, 16)
    index.add(rows)
    index.hnsw.efSearch = 128
    return index


def inverted_file(rows: Bytes) -> Any:
    index = faiss.index_binary_factory(256, "BIVF1024")
    index.train(rows[:50_000])
    index.add(rows)
    index.nprobe = 32
    return index


def multi_hash(rows: Bytes) -> Any:
    index = faiss.IndexBinaryMultiHash(256, 16, 16)
    index.add(rows)
    return index


def row_for(work: str, cues: Bytes, targets: Rows, memory: am.Memory, name: str, index: Any) -> Row:
    seconds, ours = best_time(lambda: memory.recall(am.Patterns.from_packed(cues), n_threads=1).ids)
    peer_seconds, (_, theirs) = best_time(lambda: index.search(cues, 1))
    check = f"right: {np.mean(ours == targets):.0%} against {np.mean(theirs[:, 0] == targets):.0%}"
    return versus(work, seconds, name, peer_seconds, check)


def run() -> Iterator[Row]:
    rows = random_bytes(N_PATTERNS, 256)
    memory = memory_of(rows)
    for name, build in [("HNSW", hnsw), ("IVF", inverted_file), ("multi-hash", multi_hash)]:
        faiss.omp_set_num_threads(2)
        start = time.perf_counter()
        index = build(rows)
        label = f"{name} (built in {duration(time.perf_counter() - start)})"
        faiss.omp_set_num_threads(1)
        for omission in (0.3, 0.6):
            yield row_for(f"{omission:.0%} omitted", *damaged(rows, omission), memory, label, index)
            label = name
