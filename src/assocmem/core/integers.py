"""Turn users' arrays into exact 64-bit integers, or say where they cannot be."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Integers: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix


def as_integers(name: str, data: ArrayLike) -> Integers:
    """Return `data` as a contiguous int64 array, without rounding. It is not copied if it is one."""
    array = np.asarray(data)
    if array.dtype.kind == "O":
        refuse_where(
            name, array, ~np.vectorize(_is_exact, otypes=[bool])(array), "whole numbers that fit 64 bits"
        )
    elif array.dtype.kind == "f":
        refuse_where(name, array, ~np.isfinite(array) | (array != np.rint(array)), "whole numbers")
        bits = min(np.finfo(array.dtype).nmant + 1, 63)
        refuse_where(
            name, array, np.abs(array) >= 2.0**bits, f"of an integer type from 2**{bits} up, to be exact"
        )
    elif array.dtype.kind not in "biu":
        raise TypeError(f"{name} must be whole numbers, got {array.dtype} values")
    elif array.dtype == np.uint64:
        refuse_where(name, array, array >= 2**63, "below 2**63")
    return np.asarray(array, dtype=np.int64, order="C")


def as_rows(name: str, data: ArrayLike, width: int, unit: str) -> Integers:
    """Return `data` as a matrix with `width` columns. A vector is a batch of one."""
    array = as_integers(name, data)
    if array.shape == (0,):
        return array.reshape(0, width)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must be one row or a matrix of rows, got shape {array.shape}")
    if array.shape[-1] != width:
        raise ValueError(f"{name} have {array.shape[-1]:,} values in a row, but there are {width:,} {unit}")
    return np.atleast_2d(array)


def as_sparse(name: str, data: Matrix) -> sparse.csr_array:
    """Return a read-only copy of a dense or sparse matrix, with sorted int64 entries and no zeros."""
    source: Any = data if sparse.issparse(data) else as_integers(name, data)  # type: ignore[arg-type]
    if source.ndim != 2:
        raise ValueError(f"{name} must be a matrix, got shape {source.shape}")
    entries: Any = sparse.coo_array(source)
    values = as_integers(f"the stored entries of {name}", entries.data)
    matrix: sparse.csr_array = sparse.csr_array((values, entries.coords), shape=entries.shape)
    matrix.eliminate_zeros()
    matrix.data.flags.writeable = False
    return matrix


def magnitude(array: Integers) -> int:
    """Return the largest absolute value, which NumPy's own would overflow at -2**63."""
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def _is_exact(value: object) -> bool:
    if isinstance(value, float):
        return value.is_integer() and abs(value) < 2**53
    return isinstance(value, int | np.integer) and abs(int(value)) < 2**63


def refuse_where(name: str, array: NDArray[Any], is_bad: NDArray[np.bool], expected: str) -> None:
    """Raise ValueError with the first bad value and its place, if there is one."""
    if is_bad.any():
        index = np.argwhere(is_bad)[0].tolist()
        value = array.item(*index)
        words = ("row", "column") if len(index) == 2 else ("position",) * len(index)
        place = ", ".join(f"{word} {number}" for word, number in zip(words, index, strict=True))
        raise ValueError(f"{name} must be {expected}, got {value!r}" + (f" at {place}" if place else ""))
