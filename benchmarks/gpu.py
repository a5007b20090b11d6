"""Random patterns on a GPU, against PyTorch's product and our own CPU path. Transfers are timed too."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import assocmem as am
from assocmem.core.threads import count_threads
from benchmarks.measure import Row, agreement, best_time, duration, versus
from benchmarks.workloads import N_PATTERNS, Bytes, memory_of, random_bytes

N_THREADS = count_threads(None)
# PyTorch's product for this many cues takes 2 GB.
PEER_CUES = 1024


class Product:
    """Hamming top-10 by an fp16 product of signs, which is exact up to 2,048 bits."""

    def __init__(self, rows: Bytes) -> None:
        import torch

        self.torch, self.place = torch, "cuda" if torch.cuda.is_available() else "cpu"
        self.bits = 1 << torch.arange(8, dtype=torch.uint8, device=self.place)
        self.patterns = self.signs(rows)

    def signs(self, rows: Bytes) -> Any:
        ones = self.torch.from_numpy(rows).to(self.place)[:, :, None] & self.bits
        return (ones > 0).flatten(1).half().mul_(2).sub_(1)

    def distances(self, cues: Bytes) -> Any:
        best = [(part @ self.patterns.T).topk(10).values for part in self.signs(cues).split(PEER_CUES)]
        return (8 * cues.shape[1] - self.torch.cat(best).cpu().numpy().astype(np.int64)) // 2


def top_10(memory: am.Memory, cues: Bytes) -> tuple[Any, Any]:
    hits = memory.search(am.Patterns.from_packed(cues), 10, rule=am.Hamming(), n_threads=N_THREADS)
    return hits.ids, -hits.score.reshape(-1, 10)


def search_rows(rows: Bytes, memory: am.Memory, gpu: am.Memory, n_cues: int) -> Iterator[Row]:
    peer, cues = Product(rows), random_bytes(n_cues, memory.n_features, seed=2)
    work = f"Hamming top-10, {n_cues:,} cues, {memory.n_features:,} bits"
    seconds, (ids, ours) = best_time(lambda: top_10(gpu, cues))
    peer_seconds, theirs = best_time(lambda: peer.distances(cues))
    yield versus(work, seconds, "PyTorch", peer_seconds, agreement(np.array_equal(ours, theirs), "distances"))

    peer_seconds, (cpu_ids, _) = best_time(lambda: top_10(memory, cues), repeats=1)
    check = agreement(np.array_equal(ids, cpu_ids), "ids")
    yield versus("The same", seconds, f"our CPU path on {N_THREADS} cores", peer_seconds, check)

    singles = cues[:32, np.newaxis]
    seconds, ours = best_time(lambda: [top_10(gpu, cue)[1] for cue in singles])
    peer_seconds, theirs = best_time(lambda: [peer.distances(cue) for cue in singles])
    check = agreement(np.array_equal(ours, theirs), "distances")
    n_calls = len(singles)
    yield versus("The same, one cue a call", seconds / n_calls, "PyTorch", peer_seconds / n_calls, check)


def neighbors_row(memory: am.Memory, gpu: am.Memory) -> Row:
    seconds, ids = best_time(lambda: gpu.neighbors(10, n_threads=N_THREADS).ids, repeats=2)
    expected = memory.neighbors(10, of=memory.ids[::256], n_threads=N_THREADS).ids
    check = agreement(np.array_equal(ids.reshape(-1, 10)[::256].ravel(), expected), "ids")
    work = f"`neighbors(10)` of all {len(memory):,} patterns, {memory.n_features} bits"
    return Row(work, duration(seconds), check=f"{check} as the CPU, on a sample")


def run(n_patterns: int = N_PATTERNS, n_cues: int = 2**15) -> Iterator[Row]:
    try:
        am.Memory().to("cuda")
    except (ImportError, am.DeviceError) as error:
        yield Row("Not run", str(error))
        return
    for n_features in (256, 1024, 2048):
        rows = random_bytes(n_patterns, n_features)
        memory = memory_of(rows)
        gpu = memory.to("cuda")
        yield from search_rows(rows, memory, gpu, n_cues)
        if n_features == 256:
            yield neighbors_row(memory, gpu)
