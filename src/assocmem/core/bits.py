"""Rows of bits, without names: packed where they are dense, and as lists of ones where they are sparse."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = TypeVar("Array", bound=NDArray[Any])
Rows = slice | NDArray[np.integer[Any]]

# Below one 1 in this many bits, lists of ones are much smaller than packed bits, and faster to scan.
SPARSE_RATIO = 128
# Lists over more features than this are packed only if that makes them smaller, as it would take gigabytes.
_WIDE_FEATURES, _BITS_A_LISTED_ONE = 4096, 32
# Unpacked, this many bits take 16 MB.
_CHUNK_BITS = 2**24
_CACHE_LINE_BYTES = 64
# 2**64 over the golden ratio. Multiplying by it spreads any difference over the highest bits.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def hash_words(words: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Hash columns of words, best in the highest bits. Words of zeros at the end change nothing."""
    hashes = words[-1] * GOLDEN_RATIO
    for word in words[-2::-1]:
        hashes = (hashes ^ hashes >> np.uint64(32) ^ word) * GOLDEN_RATIO
    return hashes


def frozen(array: Array) -> Array:
    """Make `array` read-only. Kernels then need one compiled form, whether it is mapped or in memory."""
    array.setflags(write=False)
    return array


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector of them straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + _CACHE_LINE_BYTES, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE_BYTES :][:n_bytes].view(dtype).reshape(shape)


def starts_of(lengths: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    """Return where each of consecutive runs begins, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def entries_of(starts: NDArray[np.int64], rows: Rows) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the starts of the chosen runs laid end to end, and where each of their entries came from."""
    firsts = starts[:-1][rows]
    lengths = starts[1:][rows] - firsts
    new_starts = starts_of(lengths)
    entries = np.repeat(firsts - new_starts[:-1], lengths)
    entries += np.arange(len(entries))
    return new_starts, entries


def row_chunks(n_rows: int, n_features: int) -> Iterator[slice]:
    """Split rows into slices that are small enough to unpack."""
    size = max(1, _CHUNK_BITS // max(1, n_features))
    return (slice(start, start + size) for start in range(0, max(1, n_rows), size))


class PackedBits:
    """Feature j of row i is bit j % 64 of `words[i, j // 64]`. Bits past `n_features` are zero."""

    __slots__ = ("n_features", "words")

    def __init__(self, words: NDArray[np.uint64], n_features: int) -> None:
        words.setflags(write=False)
        self.words, self.n_features = words, n_features

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedBits, (self.words, self.n_features)

    @classmethod
    def from_bytes(cls, rows: NDArray[np.uint8], n_features: int) -> Self:
        """Copy rows of bytes, lowest bit first, whose bits past `n_features` are zero."""
        words = np.zeros((len(rows), -(-n_features // 64)), np.uint64)
        words.view(np.uint8)[:, : rows.shape[1]] = rows
        return cls(words, n_features)

    @classmethod
    def from_array(cls, ones: NDArray[Any]) -> Self:
        """Pack rows, or one row, that are known to hold only 0 and 1, as bools or integers."""
        n_features = ones.shape[-1]
        if ones.flags.fnc:  # column after column, as frames hold them, which `packbits` reads slowly
            by_byte = np.zeros((-(-n_features // 8), len(ones)), np.uint8)
            for bit in range(min(8, n_features)):
                columns = ones.T[bit::8].astype(np.uint8)
                by_byte[: len(columns)] |= columns * np.uint8(1 << bit)
            return cls.from_bytes(by_byte.T, n_features)
        if n_features % 8 or not n_features:
            return cls.from_bytes(np.packbits(np.atleast_2d(ones), 1, "little"), n_features)
        # Packing the array as one run is several times faster than packing short rows.
        packed = np.packbits(ones, None, "little")
        if n_features % 64:
            return cls.from_bytes(packed.reshape(-1, n_features // 8), n_features)
        return cls(np.ndarray((ones.size // n_features, n_features // 64), np.uint64, packed), n_features)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def n_bytes(self) -> int:
        return self.words.nbytes

    def weights(self, rows: Rows = slice(None)) -> NDArray[np.int64]:
        return np.bitwise_count(self.words[rows]).sum(axis=1, dtype=np.int64)  # type: ignore[no-any-return]

    def take(self, rows: Rows) -> "PackedBits":
        return PackedBits(np.ascontiguousarray(self.words[rows]), self.n_features)

    def widen(self, n_features: int) -> "PackedBits":
        if n_features == self.n_features:
            return self
        return PackedBits.from_bytes(self.words.view(np.uint8), n_features)

    def to_array(self) -> NDArray[np.bool]:
        as_bytes = self.words.view(np.uint8)
        return np.unpackbits(as_bytes, axis=1, count=self.n_features, bitorder="little").view(np.bool)

    def to_packed(self) -> "PackedBits":
        return self

    def to_sparse(self) -> "SparseBits":
        indices = [
            (np.flatnonzero(self.take(rows).to_array()) % max(1, self.n_features)).astype(np.int32)
            for rows in row_chunks(len(self), self.n_features)
        ]
        return SparseBits(starts_of(self.weights()), np.concatenate(indices), self.n_features)


class SparseBits:
    """Row i has the features `indices[starts[i] : starts[i + 1]]`, in rising order."""

    __slots__ = ("indices", "n_features", "starts")

    def __init__(self, starts: NDArray[np.int64], indices: NDArray[np.int32], n_features: int) -> None:
        self.starts, self.indices, self.n_features = frozen(starts), frozen(indices), n_features

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseBits, (self.starts, self.indices, self.n_features)

    @classmethod
    def from_pairs(
        cls, rows: NDArray[np.integer[Any]], columns: NDArray[np.integer[Any]], shape: tuple[int, int]
    ) -> tuple[Self, NDArray[np.intp]]:
        """Gather (row, column) pairs, in any order. Also return which pair each one came from, the first."""
        keys, n_column_bits = _pair_keys(rows, columns, shape)
        if np.all(keys[1:] > keys[:-1]):
            return cls._from_keys(keys, n_column_bits, shape), np.arange(len(keys))
        keys, sources = np.unique(keys, return_index=True)
        return cls._from_keys(keys, n_column_bits, shape), sources

    @classmethod
    def from_ones(
        cls, rows: NDArray[np.integer[Any]], columns: NDArray[np.integer[Any]], shape: tuple[int, int]
    ) -> Self:
        """Gather pairs as `from_pairs` does, several times faster for not tracking where each came from."""
        keys, n_column_bits = _pair_keys(rows, columns, shape)
        keys.sort()
        is_new = np.append(True, keys[1:] != keys[:-1])
        return cls._from_keys(keys if is_new.all() else keys.compress(is_new), n_column_bits, shape)

    @classmethod
    def _from_keys(cls, keys: NDArray[np.integer[Any]], n_column_bits: int, shape: tuple[int, int]) -> Self:
        """Take distinct, rising `_pair_keys`."""
        starts = keys.searchsorted(np.arange(shape[0] + 1, dtype=keys.dtype) << n_column_bits)
        return cls(starts, (keys & (1 << n_column_bits) - 1).astype(np.int32, copy=False), shape[1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_bytes(self) -> int:
        return self.starts.nbytes + self.indices.nbytes

    def weights(self, rows: Rows = slice(None)) -> NDArray[np.int64]:
        return self.starts[1:][rows] - self.starts[:-1][rows]

    def row_of_each_one(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self)), self.weights())

    def take(self, rows: Rows) -> "SparseBits":
        if isinstance(rows, slice) and (run := range(len(self))[rows]) and run.step == 1:
            starts = self.starts[run.start : run.stop + 1]
            return SparseBits(
                starts - starts[0], self.indices[starts[0] : starts[-1]].copy(), self.n_features
            )
        starts, entries = entries_of(self.starts, rows)
        return SparseBits(starts, self.indices[entries], self.n_features)

    def widen(self, n_features: int) -> "SparseBits":
        return SparseBits(self.starts, self.indices, n_features)

    def to_array(self) -> NDArray[np.bool]:
        ones = np.zeros((len(self), self.n_features), np.bool)
        ones[self.row_of_each_one(), self.indices] = True
        return ones

    def to_packed(self) -> PackedBits:
        words = np.zeros((len(self), -(-self.n_features // 64)), np.uint64)
        for rows in row_chunks(len(self), self.n_features):
            starts = self.starts[rows.start : rows.stop + 1]
            columns = self.indices[starts[0] : starts[-1]].astype(np.int64)
            firsts = np.arange(len(starts) - 1) * words.shape[1]
            # The ones of a word differ, so their sum is the word.
            ones = np.uint64(1) << (columns & 63).view(np.uint64)
            np.add.at(words[rows].reshape(-1), np.repeat(firsts, np.diff(starts)) + (columns >> 6), ones)
        return PackedBits(words, self.n_features)

    def to_sparse(self) -> "SparseBits":
        return self


Bits = PackedBits | SparseBits


def _pair_keys(
    rows: NDArray[np.integer[Any]], columns: NDArray[np.integer[Any]], shape: tuple[int, int]
) -> tuple[NDArray[np.integer[Any]], int]:
    """Return each row above its column's bits, and their number. Keys of 32 bits sort twice as fast."""
    n_column_bits = int(shape[1]).bit_length()
    keys: NDArray[np.integer[Any]] = rows.astype(
        np.uint32 if int(shape[0]) << n_column_bits < 2**32 else np.int64
    )
    keys <<= n_column_bits
    return np.bitwise_or(keys, columns, out=keys, dtype=keys.dtype, casting="unsafe"), n_column_bits


def no_ones(n_rows: int, n_features: int) -> SparseBits:
    return SparseBits(np.zeros(n_rows + 1, np.int64), np.zeros(0, np.int32), n_features)


def concatenate_bits(parts: Sequence[Bits], n_features: int) -> Bits:
    """Stack rows, widened to `n_features`, in the form that suits their density."""
    n_ones = sum(int(part.weights().sum()) for part in parts)
    are_wide_lists = n_features > _WIDE_FEATURES and all(isinstance(part, SparseBits) for part in parts)
    most_bits_a_one = _BITS_A_LISTED_ONE if are_wide_lists else SPARSE_RATIO
    if n_features <= SPARSE_RATIO or 0 < sum(map(len, parts)) * n_features <= n_ones * most_bits_a_one:
        packed = [part.to_packed().widen(n_features) for part in parts]
        if len(packed) == 1:
            return packed[0]
        return PackedBits(np.concatenate([part.words for part in packed]), n_features)
    sparse = [part.to_sparse().widen(n_features) for part in parts]
    if len(sparse) == 1:
        return sparse[0]
    starts = starts_of(np.concatenate([part.weights() for part in sparse]))
    return SparseBits(starts, np.concatenate([part.indices for part in sparse]), n_features)
