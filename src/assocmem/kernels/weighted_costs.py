"""The arithmetic that the weighted scans share.

Every term of a cost is a multiple of 1 / TERM_GRID, so sums below 2^17 are exact in any order, and all scans
give a pattern the same cost. A total is then rounded to a coarser grid, so that different terms whose sums
are equal in theory, as in ln 4 = 2 ln 2, tie as well.
"""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined

TERM_GRID = 2.0**36
TOTAL_GRID = 2.0**24

EPSILON = 2.0**-23
"""Twice the relative error of one operation in float32, in which some scans first estimate each cost."""
MOST_ERROR = 1e-3
"""In nats. Where those estimates are likely to be off by more, likelihoods are added up in float64."""
NEGLIGIBLE = 40.0
"""In nats. A billion patterns that are this far behind the best change that sum by less than 1e-8."""


def on_grid(terms: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.rint(terms * TERM_GRID) / TERM_GRID


@inlined
def rounded(cost: float) -> float:
    return np.rint(cost * TOTAL_GRID) / TOTAL_GRID  # type: ignore[no-any-return]
