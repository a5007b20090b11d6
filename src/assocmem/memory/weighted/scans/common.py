"""What every weighted scan needs around its kernel: the rows that compete, and threads for the cues.

Each scan adds up terms over a cue's features, on the grid of `kernels.weighted_costs`, and offers the sums to
the same heaps. The kernels differ by what is a bit and what is a number, and each says what that gains:

    kernel              driver            a cue has   a pattern has          rule
    weighted_packed     packed            bits        packed bits            Likelihood
    weighted_postings   lists             bits        a few numbers          Likelihood, Prevalence
    weighted_columns    columns           bits        indexed bits           Prevalence
    weighted_dense      dense             bits        a number in each cell  Willcox
    weighted_soft       soft              numbers     bits                   SoftLikelihood
    hierarchy           its scorer        bits        numbers made at need   Prevalence with a hierarchy
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from assocmem.core.threads import Job, run_jobs
from assocmem.memory.backend import Search
from assocmem.memory.stored.segments import Contents

PAIRS_PER_THREAD = 500_000
"""A thread takes 0.1 ms to start, which a scan of fewer pairs of a cue and a pattern would not repay."""

GroupScan = Callable[[slice], Job]
"""Offers patterns to the heaps of one group of consecutive cues."""


def competing_rows(contents: Contents, search: Search) -> NDArray[np.bool]:
    """Return a flag for each row of the memory, which says whether this search is to scan it."""
    competes, first_rows = np.zeros(contents.first_rows[-1], np.bool), contents.first_rows
    for number in search.segment_numbers(contents):
        excluded = search.excluded_rows(contents, number)
        competes[first_rows[number] : first_rows[number + 1]] = ~excluded if len(excluded) else True
    return competes


def scan_in_groups(
    scan: GroupScan, n_cues: int, n_threads: int, *, most: int | None = None, lanes: int = 1
) -> None:
    """Give each thread as many groups of cues as any other. Each cue's heap then has only one writer.

    A group has about `most` cues or fewer, and a multiple of the `lanes` that a kernel scans together.
    """
    n_rounds = 1 if most is None else max(1, math.ceil(n_cues / (max(1, most) * n_threads)))
    size = lanes * max(1, math.ceil(n_cues / (n_rounds * n_threads * lanes)))
    run_jobs([scan(slice(first, min(first + size, n_cues))) for first in range(0, n_cues, size)], n_threads)
