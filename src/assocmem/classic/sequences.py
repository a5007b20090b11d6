"""The networks that lead from one pattern to the next: along a cascade of layers, or round a cycle.

Both use Hebb's rule between successive patterns, `W = (1 / n) sum x_next x'`, in the form in which Amari and
Yanai's analysis is usually quoted. `assocmem.theory.sequence_overlap` predicts how well they do.
"""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.base import check_weight_size
from assocmem.classic.binary import BinaryMemory, PairMemory
from assocmem.classic.dynamics import Run, Signs, exact_float, follow, signs_of
from assocmem.classic.seeded import as_seed, seeded_patterns
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.inputs.convert import PatternsLike

# Matrices whose product is n W'.
Factors: TypeAlias = list[NDArray[np.floating]]

# The overlap has settled or collapsed long before this many layers.
_MAX_LAYERS = 10_000


class SequenceMemory(BinaryMemory):
    """One layer that steps from each stored pattern to the next, and from the last to the first.

    `W = (1 / n) sum over m of x_(m+1) x_m'`, and all units take the sign of their field at once. A unit whose
    field is zero stays as it is. It holds a cycle of up to 0.269 n random patterns, with a few wrong bits.

    `add` appends to the cycle, and `step` follows it. What `recall` does is our choice: it goes once round
    the cycle, which cleans a cue and brings it back to its own pattern.

    Parameters
    ----------
    n_features : int

    Examples
    --------
    >>> net = SequenceMemory(8)
    >>> net.add(["11110000", "11001100", "10101010"])
    >>> net.step("11110001")
    array([[1, 1, 0, 0, 1, 1, 0, 0]], dtype=int8)
    >>> net.recall("11110001").ids[0]
    0
    """

    _factors: Factors | None = None

    @property
    def n_storage_bits(self) -> int:
        return self.n_features**2 * len(self).bit_length()

    def step(self, states: PatternsLike, n_steps: int = 1) -> NDArray[np.int8]:
        """Return the states that follow.

        Parameters
        ----------
        states : shape (n_states, n_features) or (n_features,)
            0 and 1, in any form that `assocmem.Memory` takes.
        n_steps : int
            How far to go along the cycle.

        Returns
        -------
        ndarray of int8, shape (n_states, n_features)
            0 or 1.
        """
        signs = self._advance(self._signs_of(states), check_count("n_steps", n_steps))
        return (signs > 0).view(np.int8)

    def _check(self, patterns: PackedBits) -> None:
        check_weight_size(len(self) + len(patterns), self.n_features, np.float64, n_copies=2)

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        self._factors = None

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        return Run.in_one_pass(self._advance(signs_of(cues), len(self)), len(self))

    def _advance(self, signs: Signs, n_steps: int) -> Signs:
        if self._factors is None:
            stored = signs_of(self._layers[0].stored)
            self._factors = _hebbian_factors(stored, np.roll(stored, -1, axis=0))
        for _ in range(n_steps):
            signs = follow(_fields(self._factors, signs), signs)
        return signs


class CascadeMemory(PairMemory):
    """A chain of layers, each of which takes the sign of the field from the layer before.

    Between two layers, `W = (1 / n) sum over m of x_m^(l+1) x_m^(l)'`. A long cascade carries up to 0.269 n
    random patterns, with a few wrong bits.

    These are our choices: the first layer holds the patterns and the last their targets, the layers between
    hold a random pattern for each, and a unit with a zero field is silent. In the last layer that is a tie.

    Parameters
    ----------
    n_features : int
        The width of every layer but the last.
    n_outputs : int or None
        The width of the targets. With None, each pattern is its own target.
    n_layers : int
        Counting the first and the last.
    rng : int or Generator
        Draws the patterns of the layers between.

    Examples
    --------
    >>> import numpy as np
    >>> patterns = np.random.default_rng(1).integers(2, size=(10, 256))
    >>> net = CascadeMemory(256, n_layers=5)
    >>> net.add(patterns)
    >>> net.recall(patterns ^ (np.arange(256) < 50))
    <Settled: 10 found>
    >>> bool((net.step(patterns, n_steps=2) == net.patterns_at(2)).all())
    True
    """

    _setting_names = ("n_features", "n_outputs", "n_layers", "rng")
    _factors: list[Factors] | None = None

    def __init__(
        self,
        n_features: int,
        n_outputs: int | None = None,
        *,
        n_layers: int = 10,
        rng: int | np.random.Generator = 0,
    ) -> None:
        super().__init__(n_features, n_outputs)
        self.n_layers = check_count("n_layers", n_layers, least=2, most=_MAX_LAYERS)
        self.rng = as_seed(rng)

    @property
    def n_storage_bits(self) -> int:
        n_later_units = (self.n_layers - 2) * self.n_features + self._layers[-1].n_units
        return self.n_features * n_later_units * len(self).bit_length()

    def patterns_at(self, layer: int) -> NDArray[np.int8]:
        """Return what stands for each stored pattern in one layer.

        Parameters
        ----------
        layer : int
            From 0, the patterns themselves, to `n_layers` - 1, their targets.

        Returns
        -------
        ndarray of int8, shape (n_patterns, the layer's width)
            0 or 1.
        """
        return self._bits_at(check_count("layer", layer, most=self.n_layers - 1)).to_array().astype(np.int8)

    def step(self, states: PatternsLike, n_steps: int = 1) -> NDArray[np.int8]:
        """Put states on the first layer, and return those of a later one.

        Parameters
        ----------
        states : shape (n_states, n_features) or (n_features,)
            0 and 1, in any form that `assocmem.Memory` takes.
        n_steps : int
            The layer to stop at, up to `n_layers` - 1.

        Returns
        -------
        ndarray of int8, shape (n_states, the layer's width)
            0 or 1.
        """
        signs = self._advance(self._signs_of(states), check_count("n_steps", n_steps, most=self.n_layers - 1))
        return (signs > 0).view(np.int8)

    def _check(self, patterns: PackedBits) -> None:
        n_rows = len(self) + len(patterns)
        check_weight_size(n_rows, self._n_cells_per_cue, np.float64, n_copies=2 * self.n_layers)

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        self._factors = None

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        signs = self._advance(signs_of(cues), self.n_layers - 1)
        return Run.in_one_pass(signs, self.n_layers - 1).tied_where(np.any(signs == 0, axis=1))

    def _bits_at(self, layer: int) -> PackedBits:
        if layer == 0:
            return self._layers[0].stored
        if layer == self.n_layers - 1:
            return self._layers[-1].stored
        return seeded_patterns(len(self), self.n_features, self.rng, stream=layer).bits.to_packed()

    def _advance(self, signs: Signs, n_steps: int) -> Signs:
        if self._factors is None:
            layers = (signs_of(self._bits_at(layer)) for layer in range(self.n_layers))
            self._factors = [_hebbian_factors(*pair) for pair in pairwise(layers)]
        for factors in self._factors[:n_steps]:
            signs = np.sign(_fields(factors, signs)).astype(np.int8)
        return signs


def _hebbian_factors(sources: Signs, targets: Signs) -> Factors:
    """Return the weights from sources to targets as two matrices, or as their product if that is smaller."""
    first: NDArray[np.floating] = np.asarray(sources.T, exact_float(sources.size))
    second = targets.astype(first.dtype)
    return [first, second] if first.size + second.size < len(first) * second.shape[1] else [first @ second]


def _fields(factors: Factors, signs: Signs) -> NDArray[np.floating]:
    return reduce(np.matmul, factors, signs.astype(factors[0].dtype))
