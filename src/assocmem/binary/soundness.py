"""Check the shapes and ranges of arrays from a file, which the kernels would follow without looking.

A checksum shows that a file is as it was written, and not that its writer was right.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assocmem.core.bits import Bits, PackedBits, SparseBits
from assocmem.core.checks import MAX_WEIGHT
from assocmem.kernels.scan_layout import TILE_SIZE, Index, slabs_shape
from assocmem.store.bundle import Arrays

ANY = -1


def checked(
    arrays: Arrays, name: str, dtype: DTypeLike, *shape: int, below: int | None = None
) -> NDArray[Any]:
    """Return an array that has this type and shape and, given `below`, only values in `range(below)`."""
    array = arrays[name]
    sizes_fit = all(size in (ANY, actual) for size, actual in zip(shape, array.shape, strict=False))
    if array.dtype != dtype or array.ndim != len(shape) or not sizes_fit:
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
    if below is not None and array.size and not 0 <= array.min() <= array.max() < below:
        raise ValueError(f"{name} is out of range")
    return array


def checked_starts(arrays: Arrays, name: str, n_runs: int, n_entries: int) -> NDArray[np.int64]:
    """Return the starts of `n_runs` runs that together cover `n_entries`."""
    starts = checked(arrays, name, np.int64, n_runs + 1)
    if starts[0] != 0 or starts[-1] != n_entries or np.any(starts[1:] < starts[:-1]):
        raise ValueError(f"{name} is out of range")
    return starts


def check_names(arrays: Arrays, count: int) -> None:
    checked_starts(arrays, "starts", count, len(checked(arrays, "text", np.uint8, ANY)))
    if "is_number" in arrays:
        checked(arrays, "is_number", np.bool, count)


def checked_bits(arrays: Arrays, n_rows: int, n_features: int) -> Bits:
    if "words" in arrays:
        words = checked(arrays, "words", np.uint64, n_rows, -(-n_features // 64))
        if n_features % 64 and int(words[:, -1].max()) >> n_features % 64:
            raise ValueError("bits are set past the last feature")
        return PackedBits(words, n_features)
    indices = checked(arrays, "indices", np.int32, ANY, below=n_features)
    starts = checked_starts(arrays, "starts", n_rows, len(indices))
    _check_rising("indices", indices, starts)
    return SparseBits(starts, indices, n_features)


def checked_index(arrays: Arrays, n_rows: int, n_features: int) -> Index:
    index, n_tiles = Index(**arrays), -(-n_rows // TILE_SIZE)
    weight_limit = min(n_features, MAX_WEIGHT) + 1
    checked(arrays, "rows", np.int32, n_rows, below=n_rows)
    checked(arrays, "weights", np.int32, n_rows, below=weight_limit)
    n_classes = len(checked(arrays, "classes", np.int32, ANY, below=weight_limit))
    checked(arrays, "tile_classes", np.int32, n_tiles, 2, below=n_classes)
    n_slots = len(checked(arrays, "features", np.int32, ANY, below=n_features))
    checked(arrays, "slots", np.int32, n_slots, below=n_slots)
    n_lists = min(max(0, index.list_starts.size - 1), n_slots)
    postings = checked(arrays, "postings", np.int32, ANY, below=n_rows)
    _check_rising("postings", postings, checked_starts(arrays, "list_starts", n_lists, len(postings)))
    checked(arrays, "slabs", np.uint64, *slabs_shape(n_tiles, n_slots - n_lists))
    checked(arrays, "tile_lacks", np.int64, n_tiles)
    return index


def _check_rising(name: str, values: NDArray[np.int32], starts: NDArray[np.int64]) -> None:
    is_in_order = np.ones(len(values) + 1, np.bool)
    np.greater(values[1:], values[:-1], out=is_in_order[1:-1])
    is_in_order[starts] = True
    if not is_in_order.all():
        raise ValueError(f"{name} is out of order")
