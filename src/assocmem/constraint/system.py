"""A checked system H x = b in exact integers, with its bounds, and what the overlaps of its columns prove."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from assocmem.core.bits import frozen
from assocmem.core.integers import Integers, Matrix, as_integers, as_sparse, magnitude
from assocmem.kernels.decode_graph import TOP_LEVEL, Graph, Indices

Bounds = tuple[ArrayLike | None, ArrayLike | None]

# No value and no sum passes this, which leaves room for their differences.
_LARGEST = 2**61
# Listing the pairs of nodes in a longer constraint would take too long, so every pair is taken to share it.
_LONGEST_COUNTED = 1000
# Bounds the memory that counting shared constraints takes.
_PAIRS_AT_ONCE = 4_000_000


class ConstraintSystem:
    """H, b and the bounds, in the forms that the decoders need. A check is a constraint, a row of H."""

    def __init__(self, H: Matrix, b: ArrayLike, bounds: Bounds | None) -> None:
        self.H = as_sparse("H", H)
        self.n_checks, self.n_nodes = self.H.shape
        if self.H.nnz == 0:
            raise ValueError(f"H must have a non-zero entry, got none in shape {self.H.shape}")
        self.b = _one_for_each("b", b, self.n_checks, "constraints")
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
        """Return how large each node may be, so that no constraint's sum passes 2^61."""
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
            else _one_for_each("bounds", side, self.n_nodes, "nodes")
            for side, open_end in zip(bounds, (-np.inf, np.inf), strict=True)
        )
        return lower, upper

    def check_magnitudes(self, cues: Integers, *, first_row: int) -> None:
        """Refuse cues whose sums could overflow."""
        if magnitude(cues) <= self.limits.min():
            return
        if len(too_large := np.argwhere((cues > self.limits) | (cues < -self.limits))):
            row, node = too_large[0]
            raise ValueError(
                f"cues hold {cues[row, node]:,} at row {first_row + row}, column {node}, but the sums of "
                f"this memory are exact only for values up to {self.limits[node]:,} there"
            )

    @cached_property
    def common_factors(self) -> Integers:
        """The greatest common divisor of each constraint's coefficients, or 1 if it has none."""
        factors, is_used = np.ones(self.n_checks, np.int64), np.diff(self.H.indptr) > 0
        factors[is_used] = np.gcd.reduceat(np.abs(self.H.data), self.H.indptr[:-1][is_used])
        return factors

    @cached_property
    def has_impossible_constraint(self) -> bool:
        """Whether some constraint, on its own, is out of reach of whole numbers within the bounds."""
        positive, negative = self.H.maximum(0), self.H.minimum(0)
        least = positive @ self.graph.lower + negative @ self.graph.upper
        most = positive @ self.graph.upper + negative @ self.graph.lower
        return bool(((self.b < least) | (self.b > most) | (self.b % self.common_factors != 0)).any())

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
        # The decoders round a node's share of votes to one of TOP_LEVEL levels.
        least_degree, overlap = int(self.degrees.min()), max(self.overlap, 1)
        if least_degree > TOP_LEVEL:
            least_degree, overlap = TOP_LEVEL, -(-overlap * TOP_LEVEL // least_degree)
        count = (least_degree + overlap - 1) // (2 * overlap)
        return max(count, 2) if 2 * overlap < least_degree and (self.H.data == 1).all() else count


def unpack(matrix: sparse.csr_array | sparse.csc_array) -> tuple[Indices, Indices, Integers]:
    """Return the three arrays of a compressed matrix, as the kernels take them."""
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data.astype(np.int64)


def _one_for_each(name: str, data: ArrayLike, length: int, unit: str) -> Integers:
    array = as_integers(name, data)
    if array.shape not in [(), (length,)]:
        raise ValueError(
            f"{name} must be one number, or one for each of {length:,} {unit}, got shape {array.shape}"
        )
    return frozen(np.full(length, array))
