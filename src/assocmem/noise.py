"""Ways to corrupt patterns, for simulation and for capacity planning.

`apply` leaves its input alone. An array gives an array of the same shape and type, and any other form of
binary patterns gives `Patterns`. The same seed corrupts the same patterns alike in every form.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.bits import PackedBits, SparseBits, concatenate_bits, starts_of
from assocmem.core.checks import check_count, check_probability
from assocmem.core.patterns import Patterns
from assocmem.inputs.convert import PatternsLike, as_patterns

__all__ = ["BinaryNoise", "Decay", "Flip", "Omit", "Perturb"]

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
Rates: TypeAlias = float | Sequence[float] | NDArray[np.floating[Any]]

# Rows are corrupted in chunks of about this many ones, which bounds the memory in use.
_CHUNK_ONES = 2**20


class BinaryNoise(ABC):
    """Noise on binary patterns. Its time grows with the ones that it reads and writes, not with the width.

    Examples
    --------
    >>> noise = Omit(1)
    >>> noise.check_width(4)
    >>> noise.apply(np.array([[1, 1, 0, 0]]), rng=0).sum(axis=1)
    array([1])
    """

    @overload
    def apply(self, patterns: Patterns, rng: Seed = None) -> Patterns: ...
    @overload
    def apply(self, patterns: PatternsLike, rng: Seed = None) -> Patterns | NDArray[np.generic]: ...
    def apply(self, patterns: PatternsLike, rng: Seed = None) -> Patterns | NDArray[np.generic]:
        """Return a corrupted copy of each pattern.

        Parameters
        ----------
        patterns : shape (n_patterns, n_features) or (n_features,)
            In any form that `assocmem.Memory` takes.
        rng : int, Generator or None
            None draws fresh noise at each call.

        Returns
        -------
        ndarray or Patterns
            For an array of numbers, one of the same shape and type. For any other form, `Patterns`.
        """
        source, generator = as_patterns(patterns), np.random.default_rng(rng)
        n_features = source.n_features
        self.check_width(n_features)
        ones_per_row = source.weights.sum() / max(1, len(source)) + self._most_ones_added(n_features)
        size = max(1, int(_CHUNK_ONES / (1 + ones_per_row)))
        chunks = (source.bits.take(slice(row, row + size)) for row in range(0, max(1, len(source)), size))
        parts = (self._corrupt(chunk.to_sparse(), generator) for chunk in chunks)
        is_packed = isinstance(source.bits, PackedBits)
        bits = concatenate_bits([part.to_packed() if is_packed else part for part in parts], n_features)
        if isinstance(patterns, np.ndarray) and patterns.dtype.kind not in "OU":
            return bits.to_array().astype(patterns.dtype).reshape(patterns.shape)
        return Patterns(bits, ids=source.ids if source.has_ids else None, features=source.vocabulary)

    @abstractmethod
    def check_width(self, n_features: int) -> None:
        """Raise ValueError if this noise cannot apply to patterns of `n_features`.

        Parameters
        ----------
        n_features : int
        """

    @abstractmethod
    def _corrupt(self, bits: SparseBits, rng: np.random.Generator) -> SparseBits: ...

    def _most_ones_added(self, n_features: int) -> float:
        return 0


@dataclass(frozen=True)
class Omit(BinaryNoise):
    """Drop exactly `count` ones from each pattern, or all of them from a pattern that has fewer.

    Parameters
    ----------
    count : int, or one int per group
    group_sizes : sequence of int, optional
        Splits the features into consecutive groups.

    Examples
    --------
    >>> Omit(3).apply(np.ones((2, 8), int), rng=0).sum(axis=1)
    array([5, 5])
    >>> Omit([0, 2], group_sizes=[3, 2]).apply(np.ones(5, int), rng=0)
    array([1, 1, 1, 0, 0])
    """

    count: int | Sequence[int]
    _: KW_ONLY
    group_sizes: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if np.ndim(self.count) and self.group_sizes is None:
            raise ValueError("a count for each group needs group_sizes, the number of features in each")
        _check_and_freeze(self, "count", check_count)

    def groups(self, n_features: int) -> list[tuple[int, int]]:
        """Return each group's number of features and of omissions.

        Parameters
        ----------
        n_features : int

        Returns
        -------
        list of (int, int)

        Examples
        --------
        >>> Omit([0, 2], group_sizes=[3, 2]).groups(5)
        [(3, 0), (2, 2)]
        """
        sizes = self.group_sizes or [n_features]
        return list(zip(sizes, np.broadcast_to(self.count, len(sizes)).tolist(), strict=True))

    def check_width(self, n_features: int) -> None:
        """Raise ValueError unless the groups cover `n_features`, and each has room for its omissions.

        Parameters
        ----------
        n_features : int

        Examples
        --------
        >>> Omit(9).check_width(8)
        Traceback (most recent call last):
        ValueError: cannot omit 9 of 8 features
        """
        _check_cover(self.group_sizes, n_features)
        for size, count in self.groups(n_features):
            if count > size:
                raise ValueError(f"cannot omit {count:,} of {size:,} features")

    def _corrupt(self, bits: SparseBits, rng: np.random.Generator) -> SparseBits:
        sizes, counts = np.transpose(self.groups(bits.n_features))
        groups = np.searchsorted(np.cumsum(sizes), bits.indices, side="right")
        # A run is the ones of one group in one row. Shuffle each run, and drop its first ones.
        is_first = np.diff(bits.row_of_each_one() * len(sizes) + groups, prepend=-1) > 0
        runs = np.cumsum(is_first) - 1
        places = np.arange(len(runs)) - np.flatnonzero(is_first)[runs]
        is_kept = np.empty(len(runs), np.bool)
        is_kept[np.argsort(runs << 40 | rng.integers(2**40, size=len(runs)))] = places >= counts[groups]
        return _keep(bits, is_kept)


@dataclass(frozen=True, kw_only=True)
class Flip(BinaryNoise):
    """Turn each 1 into 0 at the rate `omission`, and each 0 into 1 at the rate `commission`.

    Parameters
    ----------
    omission, commission : float, one per feature, or one per group
    group_sizes : sequence of int, optional
        Splits the features into consecutive groups.

    Examples
    --------
    >>> Flip(omission=[0, 1, 1], commission=[1, 0, 1]).apply(np.array([[1, 1, 1], [0, 0, 0]]), rng=0)
    array([[1, 0, 0],
           [1, 0, 1]])
    """

    omission: Rates = 0.0
    commission: Rates = 0.0
    group_sizes: Sequence[int] | None = None

    def __post_init__(self) -> None:
        _check_and_freeze(self, "omission", check_probability)
        _check_and_freeze(self, "commission", check_probability)

    def rates(self, n_features: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each feature's rate of omission and of commission.

        Parameters
        ----------
        n_features : int

        Returns
        -------
        omission, commission : ndarray of float, shape (n_features,)

        Examples
        --------
        >>> Flip(omission=[0.1, 0.5], group_sizes=[1, 2]).rates(3)
        (array([0.1, 0.5, 0.5]), array([0., 0., 0.]))
        """

        def spread(rate: Rates) -> NDArray[np.float64]:
            is_per_group = self.group_sizes is not None and np.ndim(rate)
            values = np.repeat(rate, np.asarray(self.group_sizes)) if is_per_group else rate
            return np.broadcast_to(values, n_features)

        return spread(self.omission), spread(self.commission)

    def check_width(self, n_features: int) -> None:
        """Raise ValueError unless the rates, or their groups, cover `n_features`.

        Parameters
        ----------
        n_features : int

        Examples
        --------
        >>> Flip(omission=[0.1, 0.2]).check_width(3)
        Traceback (most recent call last):
        ValueError: got 2 rates of omission for 3 features
        """
        _check_cover(self.group_sizes, n_features)
        for name, rate in ("omission", self.omission), ("commission", self.commission):
            if self.group_sizes is None and np.ndim(rate) and np.size(rate) != n_features:
                raise ValueError(f"got {np.size(rate):,} rates of {name} for {n_features:,} features")

    def _most_ones_added(self, n_features: int) -> float:
        return float(np.max(self.commission)) * n_features

    def _corrupt(self, bits: SparseBits, rng: np.random.Generator) -> SparseBits:
        omission, commission = self.rates(bits.n_features)
        kept = _keep(bits, rng.random(len(bits.indices)) >= omission[bits.indices])
        highest, n_cells = float(np.max(self.commission)), len(bits) * bits.n_features
        if highest == 0 or n_cells == 0:
            return kept
        # Cells are drawn at the highest rate, then thinned to their own feature's.
        cells = rng.choice(n_cells, rng.binomial(n_cells, highest), replace=False, shuffle=False)
        cells = cells[rng.random(len(cells)) * highest < commission[cells % bits.n_features]]
        added = np.setdiff1d(cells, _cells_of(bits), assume_unique=True)
        rows, columns = np.divmod(np.sort(np.concatenate([_cells_of(kept), added])), bits.n_features)
        starts = starts_of(np.bincount(rows, minlength=len(bits)))
        return SparseBits(starts, columns.astype(np.int32), bits.n_features)


@dataclass(frozen=True)
class Decay(BinaryNoise):
    """Lower the values of a thermometer code: each keeps falling one level with probability `rate`.

    Parameters
    ----------
    rate : float
        The chance of falling one more level. A value stops falling at 0.
    n_bits : int
        A value is this many consecutive features, of which the first few are set.

    Examples
    --------
    >>> Decay(0.5, n_bits=4).apply(np.array([1, 1, 1, 1, 1, 1, 0, 0]), rng=1)
    array([1, 1, 1, 0, 0, 0, 0, 0])
    """

    rate: float
    _: KW_ONLY
    n_bits: int

    def __post_init__(self) -> None:
        check_probability("rate", self.rate)
        check_count("n_bits", self.n_bits, least=1)

    def check_width(self, n_features: int) -> None:
        """Raise ValueError unless `n_features` is a whole number of values.

        Parameters
        ----------
        n_features : int

        Examples
        --------
        >>> Decay(0.5, n_bits=4).check_width(6)
        Traceback (most recent call last):
        ValueError: 6 features do not divide into values of 4 bits
        """
        if n_features % self.n_bits:
            raise ValueError(f"{n_features:,} features do not divide into values of {self.n_bits:,} bits")

    def _corrupt(self, bits: SparseBits, rng: np.random.Generator) -> SparseBits:
        cells, heights = _cells_of(bits), bits.indices % self.n_bits
        if (has_gap := (heights > 0) & (np.diff(cells, prepend=-2) > 1)).any():
            column = bits.indices[has_gap.argmax()]
            raise ValueError(
                f"expected a thermometer code, but feature {column} is set without the one below"
            )
        levels = np.diff(np.flatnonzero(heights == 0), append=len(cells))
        falls = levels if self.rate == 1 else rng.geometric(1 - self.rate, len(levels)) - 1
        return _keep(bits, heights < np.repeat(levels - falls, levels))


@dataclass(frozen=True)
class Perturb:
    """Change exactly `count` entries of each integer pattern, for the constraint memory.

    Each moves by an amount drawn evenly from -max_error..max_error without 0. Nothing is clipped, so an
    entry can leave a memory's bounds.

    Parameters
    ----------
    count : int
        The entries to change in each pattern.
    max_error : int
        The largest change.

    Examples
    --------
    >>> np.count_nonzero(Perturb(2, max_error=5).apply(np.zeros((3, 10), int), rng=0), axis=1)
    array([2, 2, 2])
    """

    count: int
    max_error: int = 5

    def __post_init__(self) -> None:
        check_count("count", self.count)
        check_count("max_error", self.max_error, least=1, most=2**62)

    def apply(self, patterns: ArrayLike, rng: Seed = None) -> NDArray[np.int64]:
        """Return a corrupted copy of each pattern.

        Parameters
        ----------
        patterns : integer array, shape (n_patterns, n_features) or (n_features,)
        rng : int, Generator or None
            None draws fresh noise at each call.

        Returns
        -------
        ndarray of int64
            In the shape of `patterns`.
        """
        source, generator = np.asarray(patterns), np.random.default_rng(rng)
        if source.dtype.kind not in "biu":
            raise TypeError(f"patterns must be integers, got {source.dtype}")
        if source.ndim not in (1, 2):
            raise ValueError(f"patterns must have one or two dimensions, got shape {source.shape}")
        if self.count > source.shape[-1]:
            raise ValueError(f"cannot change {self.count:,} of {source.shape[-1]:,} entries")
        if max(int(source.max(initial=0)), -int(source.min(initial=0))) + self.max_error >= 2**63:
            raise ValueError(f"an entry moved by {self.max_error:,} could overflow 64 bits")
        errors = np.zeros(source.shape, np.int64)
        draws = generator.integers(-self.max_error, self.max_error, size=(*source.shape[:-1], self.count))
        errors[..., : self.count] = draws + (draws >= 0)
        generator.permuted(errors, axis=-1, out=errors)
        return source.astype(np.int64) + errors


def _check_and_freeze(noise: Omit | Flip, name: str, check: Any) -> None:
    """Check one field against the group sizes, and make both hashable."""
    value, sizes = getattr(noise, name), noise.group_sizes
    if sizes is not None:
        sizes = tuple(check_count("a group's size", size, least=1) for size in sizes)
        if np.ndim(value) and len(value) != len(sizes):
            raise ValueError(f"{name} has {len(value):,} values for {len(sizes):,} groups")
    checked = tuple(check(name, item) for item in value) if np.ndim(value) else check(name, value)
    object.__setattr__(noise, name, checked)
    object.__setattr__(noise, "group_sizes", sizes)


def _check_cover(group_sizes: Sequence[int] | None, n_features: int) -> None:
    if group_sizes is not None and sum(group_sizes) != n_features:
        raise ValueError(f"the groups hold {sum(group_sizes):,} features, but patterns have {n_features:,}")


def _keep(bits: SparseBits, is_kept: NDArray[Any]) -> SparseBits:
    return SparseBits(starts_of(is_kept)[bits.starts], bits.indices[is_kept], bits.n_features)


def _cells_of(bits: SparseBits) -> NDArray[np.int64]:
    return bits.row_of_each_one() * bits.n_features + bits.indices
