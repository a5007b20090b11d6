"""Binary patterns with their ids and feature names. Users' values are never rounded or binarised."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain, compress, pairwise
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.arrays import (
    SparseArray,
    bits_from_array,
    bits_from_packed,
)
from assocmem.core.bits import Bits, PackedBits, Rows, SparseBits, entries_of, frozen, starts_of
from assocmem.core.checks import MAX_FEATURES, MAX_WEIGHT, check_count
from assocmem.core.coded_words import bits_from_hashes, bits_from_hex, n_hex_bits_in
from assocmem.core.names import (
    Feature,
    Id,
    IdArray,
    PackedIds,
    Vocabulary,
    as_ids,
    as_name,
    factorize,
    unpacked,
)
from assocmem.core.schema import Schema, schema_class

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> object: ...


def probability_schema() -> Schema:
    """Return the mark of patterns that are probabilities."""
    matrix = schema_class("probabilities")
    assert matrix is not None
    return matrix.from_state({}, {})


def probability_cells(values: NDArray[np.float64]) -> tuple[PackedBits, NDArray[np.float64]]:
    """Return a bit for each cell that is known, which is all but NaN, and the probability of each."""
    is_known = ~np.isnan(values)
    return PackedBits.from_array(np.ascontiguousarray(is_known)), values[is_known]


class Patterns:
    """An immutable table of binary patterns.

    Build one with a `from_...` constructor or `assocmem.read`. `numpy.asarray` gives its bool array.

    Parameters
    ----------
    bits : PackedBits or SparseBits
    ids : text or whole numbers, optional
        One for each pattern. The default is 0, 1, ...
    features : text or whole numbers, optional
        One name for each column. The default is 0, 1, ...
    frequencies : array of shape (n_ones,), optional
        How often each feature of each pattern shows, NaN where unknown. There is one value for each 1,
        pattern by pattern, in column order.
    names : text, optional
        What each pattern is called, beside its id, or "".
    schema : Schema, optional
        What a memory must know to hold these patterns, such as that they are probabilities.

    Examples
    --------
    >>> patterns = Patterns.from_sets([{"fever", "cough"}, {"rash"}], ids=["flu", "measles"])
    >>> patterns.features
    ('cough', 'fever', 'rash')
    >>> patterns.to_array().astype(int)
    array([[1, 1, 0],
           [0, 0, 1]])
    """

    __slots__ = ("_ids", "bits", "frequencies", "names", "schema", "vocabulary")

    def __init__(
        self,
        bits: Bits,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | Vocabulary | None = None,
        frequencies: ArrayLike | None = None,
        names: Iterable[str] | None = None,
        schema: Schema | None = None,
    ) -> None:
        if bits.n_features > MAX_WEIGHT:
            _check_wide(bits)
        self.bits = bits
        self._ids = ids if ids is None or isinstance(ids, PackedIds) else as_ids(ids)
        if self._ids is not None and len(self._ids) != len(bits):
            raise ValueError(f"got {len(self._ids):,} ids for {len(bits):,} patterns")
        self.vocabulary = _numbered(bits.n_features) if features is None else _as_vocabulary(features, bits)
        self.frequencies = None if frequencies is None else _as_frequencies(frequencies, bits)
        self.names = None if names is None else frozen(np.fromiter(names, object))
        if self.names is not None and len(self.names) != len(bits):
            raise ValueError(f"got {len(self.names):,} names for {len(bits):,} patterns")
        self.schema = schema

    @classmethod
    def from_array(
        cls,
        array: ArrayLike | SparseArray,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
    ) -> Self:
        """Take bools or 0/1 numbers. Any other value is refused.

        Parameters
        ----------
        array : array or SciPy sparse array of shape (n_patterns, n_features)
        ids, features : text or whole numbers, optional
            One for each pattern, and one for each column.

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Patterns.from_array([[1, 0], [1, 1]], features=["a", "b"]).to_lists()
        [['a'], ['a', 'b']]
        """
        return cls(bits_from_array(array), ids=ids, features=features)

    @classmethod
    def from_signs(
        cls, signs: ArrayLike, *, ids: Iterable[Id] | None = None, features: Iterable[Feature] | None = None
    ) -> Self:
        """Take -1 for absent and +1 for present, as Hopfield networks have them.

        Parameters
        ----------
        signs : array of shape (n_patterns, n_features)
        ids, features : text or whole numbers, optional
            One for each pattern, and one for each column.

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Patterns.from_signs([[-1, 1, 1]]).to_lists()
        [[1, 2]]
        """
        values = np.atleast_2d(signs)
        if values.ndim == 2 and len(wrong := np.argwhere((values != 1) & (values != -1))):
            row, column = wrong[0]
            raise ValueError(f"row {row}, column {column}: expected -1 or 1, got {values[row, column]}")
        return cls(bits_from_array(values == 1), ids=ids, features=features)

    @classmethod
    def from_probabilities(
        cls,
        table: ArrayLike | Frame,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
    ) -> Patterns:
        """Take how often each pattern shows each feature. A blank is not known.

        A memory of such patterns weighs a cue by its likelihood over the features that were tested. Each
        known cell is held as a 1, with its probability among `frequencies`.

        Parameters
        ----------
        table : frame or array of shape (n_patterns, n_features)
            Numbers from 0 to 1, or NaN. A frame gives its ids and feature names.
        ids, features : text or whole numbers, optional
            One for each pattern, and one for each column.

        Returns
        -------
        Patterns

        Examples
        --------
        >>> rates = Patterns.from_probabilities([[0.99, 0.01], [0.9, None]], features=["indole", "citrate"])
        >>> rates.to_lists(), rates.frequencies.tolist()
        ([['indole', 'citrate'], ['indole']], [0.99, 0.01, 0.9])
        """
        # The schema reads frames, which this layer cannot.
        matrix: Any = probability_schema()
        patterns: Patterns = matrix.to_patterns(table, ids, features)
        return patterns

    @classmethod
    def from_hex(
        cls, words: Iterable[str], n_features: int | None = None, *, ids: Iterable[Id] | None = None
    ) -> Self:
        """Take hex digits as FPS files have them: two for each byte, whose lowest bit comes first.

        Parameters
        ----------
        words : text
            One for each pattern, all of one length.
        n_features : int, optional
            If it ends within the last byte.
        ids : text or whole numbers, optional

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Patterns.from_hex(["0180", "0300"]).to_lists()
        [[0, 15], [0, 1]]
        """
        listed = [words] if isinstance(words, str) else list(words)
        if n_features is None:
            n_features = n_hex_bits_in(listed) if listed else 0
        return cls(bits_from_hex(listed, check_count("n_features", n_features), "the patterns"), ids=ids)

    @classmethod
    def from_hashes(cls, hashes: ArrayLike, *, ids: Iterable[Id] | None = None) -> Self:
        """Take 64-bit hashes. Each gives the pattern that its 16 hex digits give to `from_hex`.

        Parameters
        ----------
        hashes : whole numbers of shape (n_patterns,) or (n_patterns, n_words)
            Signed or not.
        ids : text or whole numbers, optional

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Patterns.from_hashes([0x0180000000000000]).to_lists()
        [[0, 15]]
        """
        return cls(bits_from_hashes(hashes), ids=ids)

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
        """Take rows of bytes. Spare bits in the last byte are ignored.

        Parameters
        ----------
        rows : uint8 array of shape (n_patterns, ceil(n_features / 8))
        n_features : int, optional
        bitorder : {"little", "big"}
            With "little", as in faiss and FPS files, feature j is bit j % 8 of byte j // 8, counted from
            the lowest. `numpy.packbits` writes "big" unless told otherwise.
        ids, features : text or whole numbers, optional
            One for each pattern, and one for each column.

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Patterns.from_packed(np.array([[5]], np.uint8)).to_lists()
        [[0, 2]]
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
        """Take each pattern's feature names.

        Parameters
        ----------
        sets : a collection of names for each pattern
        ids : text or whole numbers, optional
        features : text or whole numbers, optional
            Fixes the columns, which are otherwise sorted.

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Patterns.from_sets([{"b"}, {"a", "b"}]).shape
        (2, 2)
        """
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
        bits = SparseBits.from_ones(rows, columns, (len(sets), len(vocabulary)))
        return cls(bits, ids=ids, features=vocabulary)

    @classmethod
    def from_pairs(
        cls, ids: Sequence[Id], features: Sequence[Feature | None], *, frequencies: ArrayLike | None = None
    ) -> Self:
        """Take the columns of a long table, which has a row for each feature of each pattern.

        Patterns and features come in order of first appearance. A repeated pair counts once, and keeps its
        first frequency.

        Parameters
        ----------
        ids, features : text or whole numbers, of length n_pairs
            A feature of None gives only its id, so that a pattern can be empty.
        frequencies : array of shape (n_pairs,), optional
            From 0 to 1, or NaN where unknown. A frequency of 0 says that the feature is absent.

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Patterns.from_pairs(["flu", "flu", "gout"], ["fever", "cough", None]).to_lists()
        [['fever', 'cough'], []]
        """
        if len(ids) != len(features):
            raise ValueError(f"got {len(ids):,} ids for {len(features):,} features; a pair needs one of each")
        rows, distinct_ids = factorize(ids)
        is_present = np.array([feature is not None for feature in features], np.bool)
        if frequencies is not None:
            frequencies = np.asarray(frequencies, np.float64)
            if frequencies.shape != rows.shape:
                raise ValueError(f"got {frequencies.size:,} frequencies for {len(rows):,} pairs")
            is_present &= frequencies != 0
        columns, names = factorize([name for name in compress(features, is_present) if name is not None])
        bits, sources = SparseBits.from_pairs(rows[is_present], columns, (len(distinct_ids), len(names)))
        if frequencies is not None:
            frequencies = frequencies[is_present][sources]
        vocabulary = Vocabulary.from_names(names, has_column_order=False)
        return cls(bits, ids=distinct_ids, features=vocabulary, frequencies=frequencies)

    @property
    def ids(self) -> IdArray:
        """One id per pattern: 0, 1, ... unless they were given."""
        return np.arange(len(self)) if self._ids is None else unpacked(self._ids)

    @property
    def has_ids(self) -> bool:
        """Whether ids were given."""
        return self._ids is not None

    @property
    def features(self) -> Sequence[Feature]:
        """One name per column: 0, 1, ... unless they were given."""
        return self.vocabulary.names

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.bits.n_features

    @property
    def shape(self) -> tuple[int, int]:
        """(n_patterns, n_features)."""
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
    def __getitem__(self, rows: Rows | Sequence[int] | NDArray[np.bool]) -> Patterns: ...
    def __getitem__(self, rows: Any) -> Patterns | NDArray[np.bool]:
        """Select by position, as NumPy does: one row as a bool array, or several with their ids."""
        if isinstance(rows, int | np.integer):
            return self.bits.take(np.array([rows])).to_array().ravel()
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.arange(len(self))[rows]
        frequencies = self.frequencies
        if frequencies is not None:
            frequencies = frequencies[entries_of(starts_of(self.weights), rows)[1]]
        ids = rows if self._ids is None else self._ids[rows]
        names = None if self.names is None else self.names[rows]
        return changed(self, bits=self.bits.take(rows), ids=ids, frequencies=frequencies, names=names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.to_array(), dtype)

    def to_array(self) -> NDArray[np.bool]:
        """Unpack the patterns.

        Returns
        -------
        bool array of shape (n_patterns, n_features)

        Examples
        --------
        >>> Patterns.from_sets([{"b"}, {"a"}]).to_array().tolist()
        [[False, True], [True, False]]
        """
        return self.bits.to_array()

    def to_sparse(self) -> csr_array[np.bool]:
        """Return the patterns as SciPy holds them.

        Returns
        -------
        scipy.sparse.csr_array of bools, of shape (n_patterns, n_features)

        Examples
        --------
        >>> Patterns.from_array([[0, 1, 1]]).to_sparse().indices.tolist()
        [1, 2]
        """
        from scipy.sparse import csr_array

        bits = self.bits.to_sparse()
        ones = np.ones(len(bits.indices), np.bool)
        return csr_array((ones, bits.indices.copy(), bits.starts.copy()), shape=self.shape)

    def to_lists(self) -> list[list[Feature]]:
        """Name the features of each pattern.

        Returns
        -------
        list of lists of feature names, each in column order

        Examples
        --------
        >>> Patterns.from_sets([{"b", "a"}]).to_lists()
        [['a', 'b']]
        """
        bits, features = self.bits.to_sparse(), self.features
        names = [features[column] for column in bits.indices.tolist()]
        return [names[start:stop] for start, stop in pairwise(bits.starts.tolist())]


def given_ids(patterns: Patterns) -> IdArray | PackedIds | None:
    """Return the ids as they are held, or None if none were given."""
    return patterns._ids


def changed(patterns: Patterns, **parts: Any) -> Patterns:
    """Return the patterns with some arguments of their constructor replaced."""
    ours: dict[str, Any] = {
        "bits": patterns.bits,
        "ids": given_ids(patterns),
        "features": patterns.vocabulary,
        "frequencies": patterns.frequencies,
        "names": patterns.names,
        "schema": patterns.schema,
    }
    return Patterns(**ours | parts)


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
