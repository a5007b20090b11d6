"""A Hopfield network that holds a whole family of Gold sequences."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from assocmem.classic.binary import BinaryMemory
from assocmem.classic.dynamics import Run, Signs, iterate, signs_of
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.core.patterns import Patterns

# The next size has 32,767 sequences, which take a gigabyte to list.
_MAX_STAGES = 13


class GoldMemory(BinaryMemory):
    """Holds n Gold sequences of n bits, where Hebb's rule holds 0.138 n random patterns.

    This is the network of Salavati, Kumar, Shokrollahi and Gerstner (2011). With q stages, n = 2^q - 1, a is
    a primitive element of GF(2^q), Tr is the trace, and d = 2^l + 1. Bit t of sequence m is
    `Tr(a^(m + t) + a^(d t))`. With sequence m written as x in +1 and -1,

        W = (1 / n) sum over m of (-1)^Tr(a^-m) x x'

    with its diagonal. All units take the sign of their field at once. About half of the sequences change
    sign at each update, so a step is two updates.

    The sequences are stored from the start, with the ids 0 to n - 1, and `add` refuses any pattern.

    Parameters
    ----------
    n_stages : int
        q, the length of the shift registers: an odd number from 3 to 13.
    decimation_power : int
        l, which shares no factor with q.

    Examples
    --------
    >>> net = GoldMemory(7)
    >>> cue = net.sequences[40]
    >>> cue[[3, 50, 99]] ^= 1
    >>> len(net), net.recall(cue).ids[0]
    (127, 40)
    """

    _setting_names = ("n_stages", "decimation_power")

    def __init__(self, n_stages: int, *, decimation_power: int = 2) -> None:
        self.n_stages = check_count("n_stages", n_stages, least=3, most=_MAX_STAGES)
        if self.n_stages % 2 == 0:
            raise ValueError(f"n_stages must be odd, for sequences of 7, 31, 127, ... bits; got {n_stages}")
        self.decimation_power = check_count(
            "decimation_power", decimation_power, least=1, most=self.n_stages - 1
        )
        if math.gcd(self.decimation_power, self.n_stages) > 1:
            raise ValueError(f"decimation_power must share no factor with {n_stages}, got {decimation_power}")
        super().__init__(2**self.n_stages - 1)

        traces, times = _traces_of_powers(self.n_stages), np.arange(self.n_features)
        decimated = traces[(2**self.decimation_power + 1) * times % self.n_features]
        shifts = sliding_window_view(np.concatenate([traces, traces[:-1]]), self.n_features)
        self._add_sides([Patterns.from_array(shifts ^ decimated)])
        signs = 1.0 - 2 * traces
        self._spectrum, self._coefficients, self._decimated = (
            fft.rfft(signs),
            signs[-times],
            1.0 - 2 * decimated,
        )

    @property
    def sequences(self) -> NDArray[np.int8]:
        """A copy of the stored sequences, as 0 and 1: shape (n, n)."""
        return self._layers[0].stored.to_array().astype(np.int8)

    @property
    def n_storage_bits(self) -> int:
        return self.n_features * (self.n_features + 1) // 2 * len(self).bit_length()

    def _check(self, patterns: PackedBits) -> None:
        if len(self):
            raise ValueError(
                f"a Gold memory holds its {len(self):,} sequences, and can learn no other pattern"
            )

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        """W is never built: `_update` multiplies by it through the FFT."""

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        return iterate(lambda signs: self._update(self._update(signs)), signs_of(cues), max_steps)

    def _update(self, signs: Signs) -> Signs:
        overlaps = self._correlate(signs * self._decimated)
        # A field is a sum of an odd number of odd terms, so it is never zero.
        return np.asarray(np.sign(self._correlate(overlaps * self._coefficients) * self._decimated), np.int8)

    def _correlate(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the product of each row with every shift of (-1)^Tr(a^t). All are whole numbers."""
        products: NDArray[np.float64] = fft.irfft(self._spectrum * np.conj(fft.rfft(rows)), self.n_features)
        return np.rint(products)

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {"arguments": self.settings}, {}

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        with cls._reading_state():
            return cls(**settings["arguments"])


def _traces_of_powers(n_stages: int) -> NDArray[np.bool]:
    """Return Tr(a^t) for each t. The trace of z is z + z^2 + z^4 + ..., which is 0 or 1."""
    powers = _powers_of_a_primitive_element(n_stages)
    exponents = np.outer(np.arange(len(powers)), 2 ** np.arange(n_stages)) % len(powers)
    return np.asarray(np.bitwise_xor.reduce(powers[exponents], axis=1), np.bool)


def _powers_of_a_primitive_element(n_stages: int) -> NDArray[np.int64]:
    """Return x^t modulo the first polynomial for which those are all the non-zero elements, as bit masks."""
    size = 2**n_stages
    for polynomial in range(size + 1, 2 * size, 2):
        powers = [1]
        while (power := min(2 * powers[-1], 2 * powers[-1] ^ polynomial)) != 1:
            powers.append(power)
        if len(powers) == size - 1:
            return np.array(powers)
    raise AssertionError("every degree has a primitive polynomial")
