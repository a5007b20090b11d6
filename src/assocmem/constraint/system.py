"""A checked system H x = b in exact integers, with its bounds, and what the overlaps of its columns prove."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from assocmem.core.bits import frozen
from assocmem.kernels.decode_graph import TOP_LEVEL, Graph, Indices

Integers = NDArray[np.int64]
Matrix = ArrayLike | sparse.sparray | sparse.spmatrix

Bounds = tuple[ArrayLike | None, ArrayLike | None]

# No value and no sum passes this, which leaves room for their differences.
_LARGEST = 2**61
# Pairs of nodes in a longer constraint are not counted: it is taken to be shared by all.
_LONGEST_COUNTED = 1000
_PAIRS_AT_ONCE = 4_000_000


def as_integers(name: str, data: ArrayLike) -> Integers:
    """Return `data` as a contiguous int64 array, without rounding. It is not copied if it is one."""
    array = np.asarray(data)
    if array.dtype.kind == "O":
        _refuse(name, array, ~np.vectorize(_is_exact, otypes=[bool])(array), "whole numbers that fit 64 bits")
    elif array.dtype.kind == "f":
        _refuse(name, array, ~np.isfinite(array) | (array != np.rint(array)), "whole numbers")
        bits = min(np.finfo(array.dtype).nmant + 1, 63)
        _refuse(name, array, np.abs(array) >= 2.0**bits, f"of an integer type from 2**{bits} up, to be exact")
    elif array.dtype.kind not in "biu":
        raise TypeError(f"{name} must be whole numbers, got {array.dtype} values")
    elif array.dtype == np.uint64:
        _refuse(name, array, array >= 2**63, "below 2**63")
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


def _refuse(name: str, array: NDArray[Any], is_bad: NDArray[np.bool], expected: str) -> None:
    if is_bad.any():
        index = np.argwhere(is_bad)[0].tolist()
        value = array.item(*index)
        words = ("row", "column") if len(index) == 2 else ("position",) * len(index)
        place = ", ".join(f"{word} {number}" for word, number in zip(words, index, strict=True))
        raise ValueError(f"{name} must be {expected}, got {value!r}" + (f" at {place}" if place else ""))


class Structure:
    """Everything about a memory that a decoder needs."""

    def __init__(self, H: Matrix, b: ArrayLike, bounds: Bounds | None) -> None:
        self.H = as_sparse("H", H)
        self.n_checks, self.n_nodes = self.H.shape
        if self.H.nnz == 0:
            raise ValueError(f"H must have a non-zero entry, got none in shape {self.H.shape}")
        self.b = _spread("b", b, self.n_checks, "constraints")
        if (largest := max(magnitude(self.H.data), magnitude(self.b))) > _LARGEST:
            raise ValueError(f"H and b must be within 2**61 for sums to be exact, got {largest:,}")
        columns = self.H.tocsc()
        self.degrees = np.diff(columns.indptr).astype(np.int64)
        self.max_degree = int(self.degrees.max())
        self.limits = self._find_limits()
        self.lower, self.upper = self._check_bounds(bounds)
        lower = -self.limits if self.lower is None else np.maximum(self.lower, -self.limits)
        upper = self.limits if self.upper is None else np.minimum(self.upper, self.limits)
        if (lower > upper).any():
            node = np.argmax(lower > upper)
            raise ValueError(
                f"bounds leave node {node} no value: they ask for {lower[node]:,} up to {upper[node]:,}"
            )
        weight_mask = np.uint32(2**32 - 1 if np.ptp(self.H.data) else 0)
        self.graph = Graph(*unpack(self.H), *unpack(columns), self.b.copy(), lower, upper, weight_mask)

    def _find_limits(self) -> Integers:
        """Return how large each node may be, so that no constraint's sum passes the largest."""
        lengths = np.diff(self.H.indptr)
        limits = np.full(self.n_nodes, _LARGEST)
        np.minimum.at(limits, self.H.indices, _LARGEST // np.abs(self.H.data) // np.repeat(lengths, lengths))
        return limits

    def _check_bounds(self, bounds: Bounds | None) -> tuple[Integers | None, Integers | None]:
        if bounds is None:
            return None, None
        if not isinstance(bounds, tuple | list | np.ndarray) or len(bounds) != 2:
            raise TypeError(f"bounds must be a pair (lowest, highest), got {bounds!r}")
        lower, upper = (
            None
            if side is None or np.array_equal(side, open_end)
            else _spread("bounds", side, self.n_nodes, "nodes")
            for side, open_end in zip(bounds, (-np.inf, np.inf), strict=True)
        )
        return lower, upper

    def check_magnitudes(self, cues: Integers, *, first_row: int) -> None:
        """Refuse cues whose sums could overflow."""
        if magnitude(cues) > self.limits.min():
            for row, node in np.argwhere((cues > self.limits) | (cues < -self.limits))[:1]:
                raise ValueError(
                    f"cues hold {cues[row, node]:,} at row {first_row + row}, column {node}, but the sums of "
                    f"this memory are exact only for values up to {self.limits[node]:,} there"
                )

    @cached_property
    def overlap(self) -> int:
        """The largest number of constraints that two nodes share, L."""
        lengths = np.diff(self.H.indptr).astype(np.int64)
        is_counted = lengths <= _LONGEST_COUNTED
        rows = self.H[is_counted].astype(np.bool).astype(np.int32)
        columns = rows.T.tocsr()
        step = max(1, self.n_nodes * _PAIRS_AT_ONCE // (1 + int((lengths[is_counted] ** 2).sum())))
        most = 0
        for start in range(0, self.n_nodes, step):
            shared = (columns[start : start + step] @ rows).tocoo()
            most = max(most, int(shared.data[shared.row + start != shared.col].max(initial=0)))
        return most + int((~is_counted).sum())

    @cached_property
    def min_distance(self) -> int:
        """A lower bound on the number of nodes at which two patterns differ.

        Each of the d constraints of a changed node needs another changed node, and one node serves L of
        them at most. If no coefficient is negative, the other must have changed in the opposite direction.
        """
        least_degree = int(self.degrees.min())
        if least_degree == 0:
            return 1
        partners = -(-least_degree // max(self.overlap, 1))
        return 2 * partners if self.H.data.min() > 0 else partners + 1

    @cached_property
    def proven_errors(self) -> int:
        """The number of errors at which the node with the most votes is always a wrong one.

        Among t wrong nodes, one has d - (t - 1) L votes or more, and no right node has over t L. With two
        wrong nodes and a 0/1 matrix, either one has all d votes, or their votes on a right node are opposed.
        """
        # The decoders tell TOP_LEVEL shares of votes apart.
        least_degree, overlap = int(self.degrees.min()), max(self.overlap, 1)
        if least_degree > TOP_LEVEL:
            least_degree, overlap = TOP_LEVEL, -(-overlap * TOP_LEVEL // least_degree)
        count = (least_degree + overlap - 1) // (2 * overlap)
        return max(count, 2) if 2 * overlap < least_degree and (self.H.data == 1).all() else count


def unpack(matrix: sparse.csr_array | sparse.csc_array) -> tuple[Indices, Indices, Integers]:
    """Return the three arrays of a compressed matrix, as the kernels take them."""
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data.astype(np.int64)


def _spread(name: str, data: ArrayLike, length: int, unit: str) -> Integers:
    array = as_integers(name, data)
    if array.shape not in [(), (length,)]:
        raise ValueError(
            f"{name} must be one number, or one for each of {length:,} {unit}, got shape {array.shape}"
        )
    return frozen(np.full(length, array))
