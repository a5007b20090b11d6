"""How time and memory grow with the number of patterns, at 256 bits, and what one more pattern costs."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, duration, versus
from benchmarks.workloads import N_CUES, damaged, flat_index, memory_of, random_bytes

N_STEPS = 2000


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


def _add_then_recall(n_patterns: int) -> Row:
    rows, more = random_bytes(n_patterns, 256), random_bytes(N_STEPS, 256, seed=2)[:, np.newaxis]
    patterns, rule = list(map(am.Patterns.from_packed, more)), am.Hamming()
    memories, indexes = [memory_of(rows) for _ in range(4)], [flat_index(rows) for _ in range(4)]

    def ours() -> list[int]:
        memory, ids = memories.pop(), []
        for pattern in patterns:
            memory.add(pattern)
            ids.append(memory.recall(pattern, rule=rule, n_threads=1).ids[0])
        return ids

    def theirs() -> list[int]:
        index, ids = indexes.pop(), []
        for row in more:
            index.add(row)
            ids.append(index.search(row, 1)[1][0, 0])
        return ids

    (seconds, ids), (peer_seconds, peer_ids) = best_time(ours), best_time(theirs)
    work = f"Add one pattern to {n_patterns:,}, then recall it"
    return versus(work, seconds / N_STEPS, "faiss", peer_seconds / N_STEPS, agreement(ids == peer_ids, "ids"))


def _find_ids(ids: list[str] | list[int], kind: str) -> Row:
    memory = am.Memory(am.Patterns.from_packed(random_bytes(len(ids) // 2, 64)), ids=ids[::2])
    asked, stored = ids[:: len(ids) // N_STEPS + 1], set(ids[::2])
    seconds, found = best_time(lambda: [id in memory for id in asked])
    peer_seconds, expected = best_time(lambda: [id in stored for id in asked])
    work, check = f"`id in memory`, 10^6 {kind}", agreement(found == expected, "answers")
    return versus(work, seconds / len(asked), "a Python set", peer_seconds / len(asked), check)


def _add_new_names(n_adds: int) -> Row:
    def grow() -> am.Memory:
        memory = am.Memory()
        for n in range(n_adds):
            memory.add({f"p{n}": {f"{n}.{place}" for place in range(5)}})
        return memory

    seconds, memory = best_time(grow, repeats=1)
    check = agreement(memory.n_features == 5 * n_adds, "number of features")
    return Row(f"{n_adds:,} single adds with five new names each", duration(seconds), check=check)


def run() -> Iterator[Row]:
    memory_of(random_bytes(1, 256))
    for n_patterns in (10**5, 10**6, 10**7):
        yield row_for(n_patterns)
    yield from map(_add_then_recall, (1000, 100_000))
    yield _find_ids(list(range(2 * 10**6)), "numbers")
    yield _find_ids([f"m{n}" for n in range(2 * 10**6)], "texts")
    yield from map(_add_new_names, (1000, 10_000))
