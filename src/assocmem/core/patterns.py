"""Binary patterns with their ids and feature names. Users' values are never rounded or binarised."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.bits import Bits, PackedBits, Rows, SparseBits, entries_of, frozen, row_chunks, starts_of
from assocmem.core.checks import MAX_FEATURES, MAX_PATTERNS, MAX_WEIGHT, check_count
from assocmem.core.names import Feature, Id, IdArray, Vocabulary, as_ids, as_name

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def is_sparse(value: object) -> bool:
    """Tell a SciPy sparse array or matrix, without importing SciPy."""
    return hasattr(value, "tocsr")


def bits_from_array(array: Any) -> Bits:
    """Take bools or 0/1 numbers, dense or sparse. A one-dimensional array is one pattern."""
    if type(array) is not np.ndarray:
        if is_sparse(array):
            return _bits_from_sparse(array)
        array = (
            np.ma.filled(array.astype(np.float64), np.nan) if hasattr(array, "mask") else np.asarray(array)
        )
    if array.ndim not in (1, 2):
        raise ValueError(f"expected an array of shape (n_patterns, n_features), got shape {array.shape}")
    if array.dtype.kind == "b" or _is_integer_bits(array):
        return PackedBits.from_array(array)
    array = np.atleast_2d(array)
    words = [
        PackedBits.from_array(_checked_ones(array[rows], rows.start)).words
        for rows in row_chunks(*array.shape)
    ]
    return PackedBits(np.concatenate(words), array.shape[1])


def bits_from_packed(rows: ArrayLike, n_features: int | None, bitorder: str) -> PackedBits:
    """Take rows of bytes, as `Patterns.from_packed` describes."""
    packed = np.atleast_2d(rows)
    if packed.dtype != np.uint8 or packed.ndim != 2:
        raise TypeError(f"packed rows must be a table of uint8, got {packed.dtype} of shape {packed.shape}")
    if bitorder not in ("little", "big"):
        raise ValueError(f'bitorder must be "little" or "big", got {bitorder!r}')
    n_bytes = packed.shape[1]
    n_features = 8 * n_bytes if n_features is None else check_count("n_features", n_features)
    if (n_needed := -(-n_features // 8)) != n_bytes:
        raise ValueError(
            f"{n_features:,} features take {n_needed:,} bytes a row, but the rows have {n_bytes:,}"
        )
    if bitorder == "big":
        packed = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")[packed]
    if n_features % 8:
        packed = packed.copy()
        packed[:, -1] &= (1 << n_features % 8) - 1
    return PackedBits.from_bytes(packed, n_features)


def _is_integer_bits(array: NDArray[Any]) -> bool:
    # Any value but 0 and 1, negative ones too, leaves a higher bit in the union of all.
    return array.dtype.kind in "iu" and 0 <= np.bitwise_or.reduce(array, axis=None) <= 1


def _checked_ones(values: NDArray[Any], first_row: int) -> NDArray[np.bool]:
    ones: NDArray[np.bool] = values == 1
    is_wrong = ~ones & (values != 0)
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0]
        raise _not_a_bit(first_row + row, column, values[row, column])
    return ones


def _bits_from_sparse(array: Any) -> SparseBits:
    if array.ndim == 1:
        array = array.reshape(1, -1)
    check_count("the number of patterns", array.shape[0], most=MAX_PATTERNS)
    check_count("the number of features", array.shape[1], most=MAX_FEATURES)
    rows = array.tocsr()
    if not rows.has_canonical_format or np.count_nonzero(rows.data) < len(rows.data):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    if len(rows.indices) and not 0 <= rows.indices.min() <= rows.indices.max() < rows.shape[1]:
        raise ValueError(f"the sparse array has an index outside its {rows.shape[1]:,} columns")
    if len(wrong := np.flatnonzero(rows.data != 1)):
        row = np.searchsorted(rows.indptr, wrong[0], side="right") - 1
        raise _not_a_bit(row, rows.indices[wrong[0]], rows.data[wrong[0]])
    return SparseBits(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.shape[1])


def _not_a_bit(row: Any, column: Any, value: Any) -> ValueError:
    shown = value.item() if isinstance(value, np.generic) else value
    return ValueError(f"row {row}, column {column}: expected 0 or 1, got {shown!r}")


class Patterns:
    """An immutable table of binary patterns.

    Build one with a `from_...` constructor or `assocmem.read`. `numpy.asarray` gives its bool array.

    Attributes
    ----------
    bits : PackedBits or SparseBits
    vocabulary : Vocabulary
    frequencies : ndarray or None
        How often each feature of each pattern shows, NaN where unknown. There is one value for each 1,
        pattern by pattern, in column order.

    Examples
    --------
    >>> patterns = Patterns.from_sets([{"fever", "cough"}, {"rash"}], ids=["flu", "measles"])
    >>> patterns.features
    ('cough', 'fever', 'rash')
    >>> patterns.to_array().astype(int)
    array([[1, 1, 0],
           [0, 0, 1]])
    """

    __slots__ = ("_ids", "bits", "frequencies", "vocabulary")

    def __init__(
        self,
        bits: Bits,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | Vocabulary | None = None,
        frequencies: ArrayLike | None = None,
    ) -> None:
        if bits.n_features > MAX_WEIGHT:
            _check_wide(bits)
        self.bits = bits
        self._ids = None if ids is None else as_ids(ids)
        if self._ids is not None and len(self._ids) != len(bits):
            raise ValueError(f"got {len(self._ids):,} ids for {len(bits):,} patterns")
        self.vocabulary = _numbered(bits.n_features) if features is None else _as_vocabulary(features, bits)
        self.frequencies = None if frequencies is None else _as_frequencies(frequencies, bits)

    @classmethod
    def from_array(
        cls, array: Any, *, ids: Iterable[Id] | None = None, features: Iterable[Feature] | None = None
    ) -> Self:
        """Take bools or 0/1 numbers of shape (n_patterns, n_features), dense or SciPy sparse."""
        return cls(bits_from_array(array), ids=ids, features=features)

    @classmethod
    def from_packed(
        cls,
        rows: ArrayLike,
        n_features: int | None = None,
        *,
        bitorder: Literal["little", "big"] = "little",
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
    ) -> Self:
        """Take bytes of shape (n_patterns, ceil(n_features / 8)).

        With `bitorder="little"`, as in faiss and FPS files, feature j is bit j % 8 of byte j // 8, counted
        from the lowest. `numpy.packbits` writes "big" unless told otherwise. Spare bits are ignored.
        """
        return cls(bits_from_packed(rows, n_features, bitorder), ids=ids, features=features)

    @classmethod
    def from_sets(
        cls,
        sets: Iterable[Collection[Feature]],
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
    ) -> Self:
        """Take each pattern's feature names. `features` fixes the columns, which are otherwise sorted."""
        sets = list(sets)
        distinct = set(chain.from_iterable(sets))
        if features is None:
            names = sorted((as_name(name, "feature names") for name in distinct), key=_numbers_first)
            one_per_text = {str(name): name for name in names}
            vocabulary = Vocabulary(tuple(one_per_text.values()), has_column_order=False)
        else:
            vocabulary = Vocabulary.from_names(features)
        column_of = {name: vocabulary.column_of(name) for name in distinct}
        if unlisted := sorted(str(name) for name, column in column_of.items() if column is None):
            raise ValueError(f'a pattern has the feature "{unlisted[0]}", which is not among `features`')
        rows = np.repeat(np.arange(len(sets)), np.fromiter(map(len, sets), np.int64, len(sets)))
        columns = np.fromiter(map(column_of.__getitem__, chain.from_iterable(sets)), np.int32, len(rows))
        bits, _ = SparseBits.from_pairs(rows, columns, (len(sets), len(vocabulary)))
        return cls(bits, ids=ids, features=vocabulary)

    @classmethod
    def from_pairs(
        cls, ids: Sequence[Id], features: Sequence[Feature | None], *, frequencies: ArrayLike | None = None
    ) -> Self:
        """Take the columns of a long table, which has a row for each feature of each pattern.

        Patterns and features come in order of first appearance. A repeated pair counts once, and keeps its
        first frequency. An id whose only feature is None is an empty pattern.
        """
        if len(ids) != len(features):
            raise ValueError(f"got {len(ids):,} ids for {len(features):,} features; a pair needs one of each")
        distinct_ids, rows = _number_in_order(ids)
        kept = np.flatnonzero([feature is not None for feature in features])
        names, columns = _number_in_order([feature for feature in features if feature is not None])
        bits, sources = SparseBits.from_pairs(rows[kept], columns, (len(distinct_ids), len(names)))
        if frequencies is not None:
            frequencies = np.asarray(frequencies, np.float64)
            if frequencies.shape != rows.shape:
                raise ValueError(f"got {frequencies.size:,} frequencies for {len(rows):,} pairs")
            frequencies = frequencies[kept[sources]]
        vocabulary = Vocabulary.from_names(names, has_column_order=False)
        return cls(bits, ids=distinct_ids, features=vocabulary, frequencies=frequencies)

    @property
    def ids(self) -> IdArray:
        """One id per pattern: 0, 1, ... unless they were given."""
        return np.arange(len(self)) if self._ids is None else self._ids

    @property
    def has_ids(self) -> bool:
        return self._ids is not None

    @property
    def features(self) -> Sequence[Feature]:
        """One name per column: 0, 1, ... unless they were given."""
        return self.vocabulary.names

    @property
    def n_features(self) -> int:
        return self.bits.n_features

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_features

    @property
    def weights(self) -> NDArray[np.int64]:
        """Each pattern's count of ones."""
        return self.bits.weights()

    def __len__(self) -> int:
        return len(self.bits)

    def __repr__(self) -> str:
        return f"<Patterns: {len(self):,} of {self.n_features:,} features>"

    @overload
    def __getitem__(self, rows: int) -> NDArray[np.bool]: ...
    @overload
    def __getitem__(self, rows: Rows | Sequence[int] | NDArray[np.bool]) -> "Patterns": ...
    def __getitem__(self, rows: Any) -> "Patterns | NDArray[np.bool]":
        """Select by position, as NumPy does: one row as a bool array, or several with their ids."""
        if isinstance(rows, int | np.integer):
            return self.bits.take(np.array([rows])).to_array().ravel()
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.arange(len(self))[rows]
        frequencies = self.frequencies
        if frequencies is not None:
            frequencies = frequencies[entries_of(starts_of(self.weights), rows)[1]]
        ids = rows if self._ids is None else self._ids[rows]
        return Patterns(self.bits.take(rows), ids=ids, features=self.vocabulary, frequencies=frequencies)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.to_array(), dtype)

    def to_array(self) -> NDArray[np.bool]:
        """Return bools of shape (n_patterns, n_features)."""
        return self.bits.to_array()

    def to_sparse(self) -> "csr_array[np.bool]":
        """Return a SciPy array of bools."""
        from scipy.sparse import csr_array

        bits = self.bits.to_sparse()
        ones = np.ones(len(bits.indices), np.bool)
        return csr_array((ones, bits.indices.copy(), bits.starts.copy()), shape=self.shape)

    def to_lists(self) -> list[list[Feature]]:
        """Return each pattern's feature names, in column order."""
        bits, features = self.bits.to_sparse(), self.features
        names = [features[column] for column in bits.indices.tolist()]
        return [names[start:stop] for start, stop in pairwise(bits.starts.tolist())]


@lru_cache
def _numbered(n_features: int) -> Vocabulary:
    return Vocabulary(range(n_features))


def _as_vocabulary(features: Iterable[Feature] | Vocabulary, bits: Bits) -> Vocabulary:
    vocabulary = features if isinstance(features, Vocabulary) else Vocabulary.from_names(features)
    if len(vocabulary) != bits.n_features:
        raise ValueError(f"got {len(vocabulary):,} feature names for {bits.n_features:,} columns")
    return vocabulary


def _check_wide(bits: Bits) -> None:
    if bits.n_features > MAX_FEATURES:
        raise ValueError(f"patterns have {bits.n_features:,} features; the limit is {MAX_FEATURES:,}")
    if (heaviest := bits.weights().max(initial=0)) > MAX_WEIGHT:
        raise ValueError(f"a pattern has {heaviest:,} ones; the limit is {MAX_WEIGHT:,}")


def _as_frequencies(values: ArrayLike, bits: Bits) -> NDArray[np.float64]:
    frequencies = np.array(values, np.float64)
    if frequencies.shape != (n_ones := bits.weights().sum(),):
        raise ValueError(f"got {frequencies.size:,} frequencies for patterns with {n_ones:,} ones")
    if len(outside := frequencies[(frequencies < 0) | (frequencies > 1)]):
        raise ValueError(f"frequencies must be between 0 and 1, got {outside[0]}")
    return frozen(frequencies)


def _numbers_first(name: Feature) -> tuple[bool, Feature]:
    return isinstance(name, str), name


def _number_in_order(values: Sequence[Id]) -> tuple[list[Id], NDArray[np.int64]]:
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
