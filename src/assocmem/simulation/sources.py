"""The random patterns that a simulation stores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.gold import GoldMemory
from assocmem.core.bits import PackedBits, SparseBits, concatenate_bits, row_chunks
from assocmem.core.checks import check_count, check_probability
from assocmem.core.patterns import Patterns
from assocmem.noise import Flip

# These choose between two ways of drawing the same distribution, by speed. Changing them changes the
# patterns that a seed gives, so that saved counts could not be resumed.
# Below this density, draw the positions of the ones, and not a number for every feature.
_SPARSE_BELOW = 0.03
# Floyd's algorithm takes weight^2 steps a row, and a shuffle as long as this many steps a feature.
_SHUFFLE_STEPS = 16


@dataclass(frozen=True)
class Independent:
    """Each bit is 1 with the probability `density`."""

    density: float

    def __str__(self) -> str:
        return f"density {float(self.density)}"

    def mean_weight(self, n_features: int) -> float:
        """Return the ones in a pattern of this width, or raise ValueError if there is no such pattern."""
        return check_probability("density", self.density) * n_features

    def draw(self, n_patterns: int, n_features: int, rng: np.random.Generator) -> Patterns:
        if self.density == 0.5:
            n_bytes = -(-n_features // 8)
            words = rng.bit_generator.random_raw((n_patterns, -(-n_bytes // 8)))
            return Patterns.from_packed(words.view(np.uint8)[:, :n_bytes], n_features)
        if self.density < _SPARSE_BELOW:
            empty = _with_columns(np.empty((n_patterns, 0), np.int64), n_features)
            return Flip(commission=self.density).apply(empty, rng)
        chunks = _chunk_shapes(n_patterns, n_features)
        parts = [PackedBits.from_array(rng.random(shape) < self.density) for shape in chunks]
        return Patterns(concatenate_bits(parts, n_features))


@dataclass(frozen=True)
class FixedWeight:
    """Exactly `weight` ones, anywhere."""

    weight: int

    def __str__(self) -> str:
        return f"weight {self.weight}"

    def mean_weight(self, n_features: int) -> float:
        return check_count("weight", self.weight, most=n_features)

    def draw(self, n_patterns: int, n_features: int, rng: np.random.Generator) -> Patterns:
        if self.weight**2 > _SHUFFLE_STEPS * n_features:
            row, chunks = np.arange(n_features) < self.weight, _chunk_shapes(n_patterns, n_features)
            parts = [
                PackedBits.from_array(rng.permuted(np.broadcast_to(row, shape), axis=1)) for shape in chunks
            ]
            return Patterns(concatenate_bits(parts, n_features))
        # Floyd's algorithm, for all rows at once.
        columns = np.empty((self.weight, n_patterns), np.int64)
        for place, highest in enumerate(range(n_features - self.weight, n_features)):
            drawn = rng.integers(highest + 1, size=n_patterns)
            columns[place] = np.where(np.any(columns[:place] == drawn, axis=0), highest, drawn)
        return _with_columns(np.sort(columns.T, axis=1), n_features)


@dataclass(frozen=True)
class Clustered:
    """One 1 in each of `n_clusters` equal runs of features, as a clique network stores."""

    n_clusters: int

    def __str__(self) -> str:
        return f"{self.n_clusters} clusters"

    def mean_weight(self, n_features: int) -> float:
        if n_features % check_count("n_clusters", self.n_clusters, least=1):
            raise ValueError(f"{n_features:,} features do not divide into {self.n_clusters:,} equal clusters")
        return self.n_clusters

    def draw(self, n_patterns: int, n_features: int, rng: np.random.Generator) -> Patterns:
        size = n_features // self.n_clusters
        symbols = rng.integers(size, size=(n_patterns, self.n_clusters))
        return _with_columns(symbols + np.arange(0, n_features, size), n_features)


@dataclass(frozen=True)
class GoldSequences:
    """The whole family of sequences that a Gold memory holds. Nothing about them is random."""

    n_stages: int
    decimation_power: int

    def __str__(self) -> str:
        return f"Gold sequences of decimation {2**self.decimation_power + 1}"

    def mean_weight(self, n_features: int) -> float:
        return n_features / 2

    def draw(self, n_patterns: int, n_features: int, rng: np.random.Generator) -> Patterns:
        return Patterns.from_array(
            GoldMemory(self.n_stages, decimation_power=self.decimation_power).sequences
        )


Source = Independent | FixedWeight | Clustered | GoldSequences


def _with_columns(columns: NDArray[np.int64], n_features: int) -> Patterns:
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return Patterns(SparseBits(starts, columns.astype(np.int32).ravel(), n_features))


def _chunk_shapes(n_patterns: int, n_features: int) -> list[tuple[int, int]]:
    return [(len(range(n_patterns)[rows]), n_features) for rows in row_chunks(n_patterns, 8 * n_features)]
