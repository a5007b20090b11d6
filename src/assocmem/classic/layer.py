"""One layer of units: the patterns stored on it, and the feature that each unit stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.align import align
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.core.names import Feature, Vocabulary
from assocmem.core.patterns import Patterns


@dataclass(frozen=True, eq=False)
class Layer:
    """The last `n_free` units stand for no feature yet. Each new name in a stored pattern takes one."""

    stored: PackedBits
    vocabulary: Vocabulary
    n_free: int

    @classmethod
    def from_size(cls, n_units: int) -> Self:
        nothing = PackedBits.from_array(np.zeros((0, n_units), np.bool))
        return cls(nothing, Vocabulary(range(n_units)), n_units)

    @property
    def n_units(self) -> int:
        return self.stored.n_features

    def bits_of(self, patterns: Patterns, what: str) -> PackedBits:
        """Put patterns or cues on the units."""
        return _on_units(patterns, self.vocabulary, what)

    def with_added(self, patterns: Patterns, what: str) -> "Layer":
        """Return this layer with more patterns stored."""
        if not len(patterns):
            return self
        vocabulary, n_free = self._named_for(patterns.vocabulary, what)
        words = np.concatenate([self.stored.words, _on_units(patterns, vocabulary, what).words])
        return Layer(PackedBits(words, self.n_units), vocabulary, n_free)

    def rows_of(self, ones: NDArray[np.bool]) -> NDArray[np.int64]:
        """Return the first stored row that equals each row of `ones`, or -1."""
        keys = map(bytes, PackedBits.from_array(ones).words)
        return np.array([self._first_rows.get(key, -1) for key in keys], np.int64)

    @cached_property
    def _first_rows(self) -> dict[bytes, int]:
        return {bytes(self.stored.words[row]): row for row in reversed(range(len(self.stored)))}

    def _named_for(self, theirs: Vocabulary, what: str) -> tuple[Vocabulary, int]:
        """Return the vocabulary after the new names have taken units, and the units still free."""
        ours = self.vocabulary
        new = [name for name in theirs.names if ours.column_of(name) is None] if theirs.is_named else []
        if not new or (len(self.stored) and not ours.is_named):
            return ours, self.n_free if ours.is_named and theirs.is_named else 0
        taken: list[Feature] = [*ours.names[: self.n_units - self.n_free]]
        names = taken + (new if ours.is_named else [*theirs.names])
        if len(names) > self.n_units:
            raise ValueError(
                f'{what} bring the features to {len(names):,}, with "{names[self.n_units]}", but this memory '
                f"has units for {self.n_units:,}"
            )
        free = [f"free unit {unit}" for unit in range(len(names), self.n_units)]
        return Vocabulary.from_names(names + free), len(free)


def _on_units(patterns: Patterns, vocabulary: Vocabulary, what: str) -> PackedBits:
    aligned = align(patterns, vocabulary, what)
    if aligned.new_names:
        raise ValueError(f'{what} have the feature "{aligned.new_names[0]}", which no unit stands for')
    return aligned.bits.to_packed()


def with_names(layer: Layer, features: list[Feature] | None, n_free: int) -> Layer:
    vocabulary = layer.vocabulary if features is None else Vocabulary.from_names(features)
    if len(vocabulary) != layer.n_units:
        raise ValueError(f"got {len(vocabulary):,} feature names for {layer.n_units:,} units")
    return Layer(layer.stored, vocabulary, check_count("n_free", n_free, most=layer.n_units))
