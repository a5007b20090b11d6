"""Kanerva's sparse distributed memory."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import bdtr

from assocmem.classic.base import PairMemory, zero_weights
from assocmem.classic.dynamics import Run, Signs, follow, iterate, signs_of
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.core.patterns import Patterns
from assocmem.memory.memory import Memory

_MAX_ADDRESSES = 2**24


class SDM(PairMemory):
    """Fixed random addresses, each with a row of counters (Kanerva, 1988).

    A write adds +1 and -1 to the rows within `radius` of the pattern. A read sums the rows within `radius`
    of the cue and takes signs. Without targets, each read is the cue of the next.

    Parameters
    ----------
    n_features : int
    n_outputs : int or None
        The width of the targets. With None, each pattern is its own target.
    n_addresses : int
    radius : int or None
        An inclusive Hamming distance. The default reaches the share `(2 H M) ** (-1/3)` of the H addresses,
        Kanerva's optimum, for M = H / 100 patterns.
    rng : int or Generator
        Draws the addresses.

    Examples
    --------
    >>> patterns = np.random.default_rng(1).random((10, 256)) < 0.5
    >>> net = SDM(256, n_addresses=2000)
    >>> net.add(patterns)
    >>> net.recall(patterns ^ (np.arange(256) < 10))
    <Settled: 10 found>
    """

    _setting_names = ("n_features", "n_outputs", "n_addresses", "radius", "rng")

    def __init__(
        self,
        n_features: int,
        n_outputs: int | None = None,
        *,
        n_addresses: int = 10_000,
        radius: int | None = None,
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__(n_features, n_outputs)
        self.n_addresses = check_count("n_addresses", n_addresses, least=1, most=_MAX_ADDRESSES)
        self.rng = (
            int(rng.integers(2**63)) if isinstance(rng, np.random.Generator) else check_count("rng", rng)
        )
        shares = bdtr(np.arange(self.n_features + 1), self.n_features, 0.5)
        if radius is None:
            radius = int(np.searchsorted(shares, min(0.5, (self.n_addresses**2 / 50) ** (-1 / 3))))
        self.radius = check_count("radius", radius, most=self.n_features)
        self._n_reached = int(shares[self.radius] * self.n_addresses)
        self._counters = zero_weights(self.n_addresses, self._layers[-1].n_units, np.int32)
        self.addresses = _draw_addresses(self.n_addresses, self.n_features, self.rng)
        self._index = Memory(self.addresses)

    @property
    def n_storage_bits(self) -> int:
        """The addresses, and counters just wide enough for the values that they hold."""
        counter_bits = int(self._counters.max() - self._counters.min()).bit_length()
        return self.n_addresses * self.n_features + self._counters.size * counter_bits

    @property
    def _n_cells_per_cue(self) -> int:
        return max(super()._n_cells_per_cue, 8 * self._n_reached)

    def _reached(self, bits: PackedBits) -> "csr_array[np.int32]":
        """Return a row for each pattern, with a 1 at each address within the radius."""
        hits = self._index.within(Patterns(bits), radius=self.radius, n_threads=1)
        ones = np.ones(len(hits.rows), np.int32)
        return csr_array((ones, hits.ids, hits.starts), shape=(len(bits), self.n_addresses))

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        writers = self._reached(patterns).T.tocsr()
        written = np.flatnonzero(np.diff(writers.indptr))
        self._counters[written] += writers[written] @ signs_of(targets).astype(np.int32)

    def _read(self, bits: PackedBits) -> NDArray[np.int32]:
        return np.asarray(self._reached(bits) @ self._counters)

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        if self.n_outputs is not None:
            signs = np.sign(self._read(cues)).astype(np.int8)
            return Run.in_one_step(signs).tied_where(np.any(signs == 0, axis=1))

        def step(signs: Signs) -> Signs:
            return follow(self._read(PackedBits.from_array(signs > 0)), signs)

        return iterate(step, signs_of(cues), max_steps)


def _draw_addresses(n_addresses: int, n_features: int, seed: int) -> Patterns:
    # NumPy keeps the raw stream the same in every version, so a saved memory needs only the seed. The jump
    # keeps the addresses apart from patterns that a user draws with the same seed.
    n_bytes = -(-n_features // 8)
    words = zero_weights(n_addresses, -(-n_bytes // 8), np.uint64)
    words[:] = np.random.PCG64(seed).jumped().random_raw(words.shape)
    return Patterns.from_packed(words.view(np.uint8)[:, :n_bytes], n_features)
