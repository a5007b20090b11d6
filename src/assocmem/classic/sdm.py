"""Kanerva's sparse distributed memory."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import bdtr

from assocmem.classic.base import zero_weights
from assocmem.classic.binary import PairMemory
from assocmem.classic.dynamics import Run, Signs, follow, iterate, signs_of
from assocmem.classic.seeded import as_seed, seeded_patterns
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.core.patterns import Patterns
from assocmem.memory.memory import Memory

# Sixteen times Kanerva's example. The counters of more would pass the limit on weights at 64 features.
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
    >>> import numpy as np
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
        self.rng = as_seed(rng)
        shares = bdtr(np.arange(self.n_features + 1), self.n_features, 0.5)
        if radius is None:
            radius = int(np.searchsorted(shares, min(0.5, (self.n_addresses**2 / 50) ** (-1 / 3))))
        self.radius = check_count("radius", radius, most=self.n_features)
        self._n_reached = int(shares[self.radius] * self.n_addresses)
        self._counters = zero_weights(self.n_addresses, self._layers[-1].n_units, np.int32)
        self.addresses = seeded_patterns(self.n_addresses, self.n_features, self.rng)
        self._index = Memory(self.addresses)

    @property
    def n_storage_bits(self) -> int:
        """The addresses, and counters just wide enough for the values that they hold."""
        counter_bits = int(self._counters.max() - self._counters.min()).bit_length()
        return self.n_addresses * self.n_features + self._counters.size * counter_bits

    @property
    def _n_cells_per_cue(self) -> int:
        return max(super()._n_cells_per_cue, 8 * self._n_reached)

    def _reached(self, bits: PackedBits) -> csr_array[np.int32]:
        """Return a row for each pattern, with a 1 at each address within the radius."""
        hits = self._index.within(Patterns(bits), radius=self.radius, n_threads=1)
        ones = np.ones(hits.starts[-1], np.int32)
        return csr_array((ones, hits.positions, hits.starts), shape=(len(bits), self.n_addresses))

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        writers = self._reached(patterns).T.tocsr()
        written = np.flatnonzero(np.diff(writers.indptr))
        self._counters[written] += writers[written] @ signs_of(targets).astype(np.int32)

    def _read(self, bits: PackedBits) -> NDArray[np.int32]:
        return np.asarray(self._reached(bits) @ self._counters)

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        if self.n_outputs is not None:
            signs = np.sign(self._read(cues)).astype(np.int8)
            return Run.in_one_pass(signs).tied_where(np.any(signs == 0, axis=1))

        def step(signs: Signs) -> Signs:
            return follow(self._read(PackedBits.from_array(signs > 0)), signs)

        return iterate(step, signs_of(cues), max_steps)
