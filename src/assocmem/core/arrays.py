"""Users' dense, sparse, masked and packed arrays as bits. Any value but 0 and 1 is refused."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.bits import Bits, PackedBits, SparseBits, row_chunks
from assocmem.core.checks import MAX_FEATURES, MAX_PATTERNS, check_count


class SparseArray(Protocol):
    """A SciPy sparse array or matrix."""

    def tocsr(self) -> object: ...


def is_sparse(value: object) -> bool:
    """Tell a SciPy sparse array or matrix, without importing SciPy."""
    return hasattr(value, "tocsr")


def is_masked(value: object) -> bool:
    """Tell a masked array, without importing numpy.ma."""
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def unmasked(array: Any) -> NDArray[np.float64]:
    """Return a masked array as floats, with NaN where it was masked."""
    return np.asarray(array.astype(np.float64).filled(np.nan))


def bits_from_array(array: Any) -> Bits:
    """Take bools or 0/1 numbers, dense or sparse. A one-dimensional array is one pattern."""
    if type(array) is not np.ndarray:
        if is_sparse(array):
            return _bits_from_sparse(array)
        array = unmasked(array) if is_masked(array) else np.asarray(array)
    if array.ndim not in (1, 2):
        raise ValueError(f"expected an array of shape (n_patterns, n_features), got shape {array.shape}")
    if array.dtype.kind == "b" or is_integer_bits(array):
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


def is_integer_bits(array: NDArray[Any]) -> bool:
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
    advice = ""
    if shown == -1:
        advice = "; for -1 and +1 see Patterns.from_signs"
    elif isinstance(shown, float) and 0 < shown < 1:
        advice = "; for probabilities see Patterns.from_probabilities"
    return ValueError(f"row {row}, column {column}: expected 0 or 1, got {shown!r}{advice}")
