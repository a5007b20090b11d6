"""The constraint memory's decoders beside an L1 linear programme, and their growth with the graph.

Times are for one cue in a batch, on one thread. Errors are in [-5, 5], and nodes have degree 5.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import assocmem as am
from assocmem.constraint import BitFlip, Decoder, Greedy, WinnerTakeAll
from benchmarks.measure import Row, best_time, duration, versus

# A decoder, its errors among 600 nodes, and the cues to try.
CASES = [
    (BitFlip(), 9, 5000),
    (WinnerTakeAll(), 35, 5000),
    (Greedy(), 50, 5000),
    (None, 10, 5000),
    (None, 90, 500),
    (None, 130, 500),
]
PEER_CUES = 10


class Trial:
    """One stored pattern on an expander, to be recalled from noisy cues."""

    def __init__(self, n_nodes: int) -> None:
        H = am.constraint.expander(n_nodes, n_nodes // 2, degree=5, rng=0)
        self.pattern = np.random.default_rng(0).integers(16, size=n_nodes)
        self.memory = am.ConstraintMemory(H, H @ self.pattern)

    def cues(self, n_errors: int, n_cues: int) -> np.ndarray:
        return am.noise.Perturb(n_errors, max_error=5).apply(np.tile(self.pattern, (n_cues, 1)), rng=1)

    def ours(self, decoder: Decoder | None, cues: np.ndarray) -> tuple[float, str]:
        seconds, out = best_time(lambda: self.memory.recall(cues, decoder=decoder, n_threads=1), repeats=2)
        return seconds / len(cues), self._count_wrong(out.patterns)

    def peer(self, cues: np.ndarray) -> tuple[float, str]:
        seconds, patterns = best_time(lambda: [self._least_l1(cue) for cue in cues], repeats=1)
        return seconds / len(cues), self._count_wrong(np.array(patterns))

    def _least_l1(self, cue: np.ndarray) -> np.ndarray:
        H = self.memory.H
        costs, both_ways = np.ones(2 * len(cue)), sparse.hstack([H, -H])
        up, down = linprog(costs, A_eq=both_ways, b_eq=self.memory.b - H @ cue).x.reshape(2, -1)
        return cue + np.rint(up - down)

    def _count_wrong(self, patterns: np.ndarray) -> str:
        return f"{(patterns != self.pattern).any(axis=1).sum():,} of {len(patterns):,}"


def run() -> Iterator[Row]:
    trial, seconds_at_600 = Trial(600), {}
    for decoder, n_errors, n_cues in CASES:
        cues = trial.cues(n_errors, n_cues)
        seconds, wrong = trial.ours(decoder, cues)
        peer_seconds, peer_wrong = trial.peer(cues[:PEER_CUES])
        seconds_at_600[decoder, n_errors] = seconds
        check = f"wrong: {wrong}; peer {peer_wrong}"
        yield versus(_describe(decoder, 600, n_errors), seconds, "HiGHS, L1", peer_seconds, check)
    for scale in (10, 100):
        trial = Trial(600 * scale)
        for decoder, n_errors, n_cues in CASES:
            seconds, wrong = trial.ours(decoder, trial.cues(n_errors * scale, n_cues // scale))
            growth = seconds / seconds_at_600[decoder, n_errors] / scale
            check = f"wrong: {wrong}; time per node {growth:.1f}x that at 600"
            yield Row(_describe(decoder, 600 * scale, n_errors * scale), duration(seconds), check=check)


def _describe(decoder: Decoder | None, n_nodes: int, n_errors: int) -> str:
    return f"{type(decoder).__name__ if decoder else 'Default'}, {n_errors:,} errors in {n_nodes:,} nodes"
