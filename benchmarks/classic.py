"""Recall in a Hopfield network and a sparse distributed memory, against torch-hd and hopfieldnetwork.

Both sides get the same weights and cues and run each cue to its end. A peer that gives one step at a time is
put in a batched loop that drops the cues that have ended.
"""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, duration, versus

N_FEATURES = 1000
# With an odd number of patterns no field is zero, where the libraries' conventions differ.
N_PATTERNS = 101
N_ADDRESSES = 20_000
NOISE = am.noise.Flip(omission=0.1, commission=0.1)

Recall = Callable[[], np.ndarray]


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    patterns = rng.random((N_PATTERNS, N_FEATURES)) < 0.5
    cues = NOISE.apply(patterns[rng.integers(N_PATTERNS, size=1000)], rng)
    synchronous = am.classic.Hopfield(N_FEATURES, update="synchronous")
    asynchronous = am.classic.Hopfield(N_FEATURES)
    sdm = am.classic.SDM(N_FEATURES, n_addresses=N_ADDRESSES)
    for net in synchronous, asynchronous, sdm:
        net.add(patterns)

    hopfield = f"Hopfield, {N_FEATURES:,} units, {N_PATTERNS} patterns"
    contests = [
        (f"{hopfield}, synchronous", synchronous, cues, "torch-hd", _torchhd_hopfield),
        (f"{hopfield}, synchronous", synchronous, cues[:1], "torch-hd", _torchhd_hopfield),
        (f"{hopfield}, synchronous", synchronous, cues[:200], "hopfieldnetwork", _hopfieldnetwork),
        (f"{hopfield}, asynchronous", asynchronous, cues[:20], "hopfieldnetwork", _hopfieldnetwork),
        (f"SDM, {N_ADDRESSES:,} addresses of {N_FEATURES:,} bits", sdm, cues[:400], "torch-hd", _torchhd_sdm),
        (f"SDM, {N_ADDRESSES:,} addresses of {N_FEATURES:,} bits", sdm, cues[:1], "torch-hd", _torchhd_sdm),
    ]
    for work, net, batch, peer, prepare in contests:
        work = f"{work}, {len(batch):,} {'cue' if len(batch) == 1 else 'cues'}, 1 thread"
        theirs = prepare(net, patterns, batch) if find_spec(peer.replace("-", "")) else None
        with threadpool_limits(1):
            seconds, ours = best_time(lambda net=net, batch=batch: net.recall(batch, n_threads=1).patterns)
            if theirs is None:
                yield Row(work, duration(seconds), f"{peer}: not installed")
                continue
            peer_seconds, answers = best_time(theirs)
        yield versus(work, seconds, peer, peer_seconds, agreement(np.array_equal(ours, answers), "states"))


def _signs(ones: np.ndarray) -> np.ndarray:
    return np.where(ones, np.float32(1), np.float32(-1))


def _torch_recall(read: Callable[[Any], Any], cues: np.ndarray) -> Recall:
    import torch

    torch.set_num_threads(1)
    signs = torch.from_numpy(_signs(cues))

    @torch.no_grad()
    def recall() -> np.ndarray:
        final, rows, older, states = torch.empty_like(signs), torch.arange(len(signs)), signs, signs
        while len(rows):
            # Fields are whole numbers, so half of the old state settles only those that are zero.
            new = read(states).as_subclass(torch.Tensor).add_(states, alpha=0.5).sign_()
            has_ended = (new == states).all(dim=1) | (new == older).all(dim=1)
            final[rows[has_ended]] = new[has_ended]
            rows, older, states = rows[~has_ended], states[~has_ended], new[~has_ended]
        return final.numpy() > 0

    return recall


def _torchhd_hopfield(net: am.classic.Hopfield, patterns: np.ndarray, cues: np.ndarray) -> Recall:
    import torch
    import torchhd

    peer = torchhd.memory.Hopfield(net.n_features)
    peer.write(torch.from_numpy(_signs(patterns)))
    return _torch_recall(peer.read, cues)


def _torchhd_sdm(net: am.classic.SDM, patterns: np.ndarray, cues: np.ndarray) -> Recall:
    import torch
    import torchhd

    peer = torchhd.memory.SparseDistributed(net.n_addresses, net.n_features, net.n_features)
    peer.keys.copy_(torch.from_numpy(_signs(net.addresses.to_array())))
    peer.threshold = net.n_features - 2 * net.radius
    peer.write(*[torch.from_numpy(_signs(patterns))] * 2)
    return _torch_recall(peer.read, cues)


def _hopfieldnetwork(net: am.classic.Hopfield, patterns: np.ndarray, cues: np.ndarray) -> Recall:
    from hopfieldnetwork import HopfieldNetwork

    peer = HopfieldNetwork(net.n_features)
    peer.train_pattern(_signs(patterns).T.astype(np.float64))

    def settle(cue: np.ndarray) -> np.ndarray:
        peer.set_initial_neurons_state(cue)
        if net.update == "asynchronous":
            peer.update_neurons(0, "async", run_max=True)
            return peer.S
        # Its own loop can leave a cycle a step late, and so on the other state.
        seen: list[np.ndarray] = []
        while not any(np.array_equal(peer.S, state) for state in seen[-2:]):
            seen.append(peer.S)
            peer.update_neurons(1, "sync")
        return peer.S

    def recall() -> np.ndarray:
        # It visits the units in a random order. Ours, first to last, makes the answers comparable.
        with patch("numpy.random.permutation", np.arange):
            return np.array([settle(cue) for cue in _signs(cues).astype(np.float64)]) > 0

    return recall
