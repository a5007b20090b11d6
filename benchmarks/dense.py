"""Random patterns against faiss's exact binary index."""

import tracemalloc
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np

import assocmem as am
from assocmem.core.rules import Rule
from benchmarks.measure import Row, agreement, best_time, duration, versus
from benchmarks.workloads import N_CUES, N_PATTERNS, Bytes, Rows, damaged, flat_index, memory_of, random_bytes

packed = am.Patterns.from_packed


def hamming_rows(memory: am.Memory, index: Any, n_features: int) -> Iterator[Row]:
    cues = random_bytes(N_CUES, n_features, seed=2)

    def distances(cues, n_threads=1):
        hits = memory.search(packed(cues), 10, rule=am.Hamming(), n_threads=n_threads)
        return hits.ids, (hits.missing + hits.extra).reshape(-1, 10)

    seconds, (ids, ours) = best_time(lambda: distances(cues))
    peer_seconds, (theirs, _) = best_time(lambda: index.search(cues, 10))
    check = agreement(np.array_equal(ours, theirs), "distances")
    yield versus(f"Hamming top-10, {n_features:,} bits", seconds, "faiss", peer_seconds, check)

    shared_seconds, (shared_ids, _) = best_time(lambda: distances(cues, n_threads=2))
    check = agreement(np.array_equal(shared_ids, ids), "ids")
    yield versus("The same on two threads", shared_seconds, "one thread", seconds, check)

    singles = cues[:32, np.newaxis]
    seconds, ours = best_time(lambda: [distances(cue)[1] for cue in singles])
    peer_seconds, theirs = best_time(lambda: [index.search(cue, 10)[0] for cue in singles])
    check = agreement(np.array_equal(ours, theirs), "distances")
    yield versus("The same, one cue a call", seconds / 32, "faiss", peer_seconds / 32, check)


def recall_rows(
    work: str, memory: am.Memory, index: Any, rule: Rule, cues: Bytes, targets: Rows
) -> Iterator[Row]:
    def recall():
        return memory.recall(packed(cues), rule=rule, n_threads=1)

    peer_seconds, (_, theirs) = best_time(lambda: index.search(cues, 1), repeats=2)
    for title, read in (work, attrgetter("ids", "status")), ("The same, ids alone", attrgetter("ids")):
        seconds, _ = best_time(lambda read=read: read(recall()), repeats=5)
        check = (
            f"right: {np.mean(recall().ids == targets):.0%} against {np.mean(theirs[:, 0] == targets):.0%}"
        )
        yield versus(title, seconds, "faiss top-1", peer_seconds, check)


def size_row(rows: Bytes) -> Row:
    seconds, _ = best_time(lambda: memory_of(rows), repeats=1)
    tracemalloc.start()
    memory = memory_of(rows)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    work = f"Indexing {len(memory):,} patterns of {memory.n_features:,} bits"
    return Row(work, f"{duration(seconds)}, {size / rows.nbytes:.2f} times their packed size")


def run() -> Iterator[Row]:
    for n_features in (256, 1024):
        rows = random_bytes(N_PATTERNS, n_features)
        memory, index = memory_of(rows), flat_index(rows)
        yield from hamming_rows(memory, index, n_features)
        for work, rule, noise in [
            ("Default recall, 30% omitted", am.Adaptive(), (0.3, 0)),
            ("Default recall, 30% omitted, 2% added", am.Adaptive(), (0.3, 0.02)),
            ("Default recall, 20% flipped", am.Adaptive(), (0.2, 0.2)),
            ("Strict matcher, 30% omitted", am.Matcher(), (0.3, 0)),
        ]:
            yield from recall_rows(
                f"{work}, {n_features:,} bits", memory, index, rule, *damaged(rows, *noise)
            )
        yield size_row(rows)
