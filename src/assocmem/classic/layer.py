"""A fixed number of units: the features that they stand for, and the patterns stored on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.align import align
from assocmem.core.bits import PackedBits
from assocmem.core.names import Feature, Vocabulary
from assocmem.core.patterns import Patterns


@dataclass(frozen=True, eq=False)
class Layer:
    """Patterns given as sets of names take the last `n_free` units one by one, as new names come."""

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
