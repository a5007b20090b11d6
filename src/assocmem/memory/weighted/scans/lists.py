"""Lay a rule's terms out for the weighted scan of posting lists, and drive it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assocmem.core.bits import SparseBits, frozen
from assocmem.core.threads import Job, useful_threads
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.weighted_postings import TALLY, CueTerms, WeightedLists, scan_postings
from assocmem.memory.backend import Floats
from assocmem.memory.stored.segments import NO_FLAGS
from assocmem.memory.weighted.scans.common import PAIRS_PER_THREAD, GroupScan, scan_in_groups


def weighted_lists(
    lists: tuple[NDArray[np.int64], NDArray[np.int32]],
    gains: Floats,
    bases: Floats,
    first_row: int,
    *,
    lifted: NDArray[np.int8] | None = None,
    vetoes: NDArray[np.int32] | None = None,
    needs_match: bool = False,
) -> WeightedLists:
    """Lay out a segment from the starts and rows of its lists. `WeightedLists` describes the rest.

    With `needs_match`, a pattern that is in none of a cue's lists does not compete for it.
    """
    gains = np.atleast_2d(gains)
    lifted = np.zeros(gains.shape, np.int8) if lifted is None else np.atleast_2d(lifted)
    vetoes = np.zeros(len(bases), np.int32) if vetoes is None else vetoes
    allowed = np.flatnonzero((vetoes == 0) & (not needs_match))
    cheapest = allowed[np.argsort(bases[allowed], kind="stable")]
    run_ends = np.searchsorted(bases[cheapest], bases[cheapest], side="right")
    return WeightedLists(
        _typed(lists[0], np.int64),
        _typed(lists[1], np.int32),
        _typed(gains, np.float64),
        _typed(lifted, np.int8),
        _typed(bases, np.float64),
        _typed(vetoes, np.int32),
        _typed(cheapest, np.int32),
        _typed(run_ends, np.int32),
        NO_FLAGS,
        first_row,
    )


def cue_terms(
    terms: SparseBits,
    *,
    kinds: NDArray[np.int8] | int = 0,
    is_present: NDArray[np.bool] | bool = True,
    costs: Floats | float = 0,
    factors: Floats | NDArray[np.int64] | float = 1,
    vetoes: NDArray[np.integer] | int = 0,
) -> CueTerms:
    """Lay out cues that have a term for each one of `terms`. A single number stands for all its values."""
    n_terms, n_cues = len(terms.indices), len(terms)
    return CueTerms(
        terms.starts,
        terms.indices,
        np.full(n_terms, kinds, np.int8),
        np.full(n_terms, is_present, np.bool),
        np.full(n_cues, costs, np.float64),
        np.full(n_cues, factors, np.float64),
        np.full(n_cues, vetoes, np.int32),
    )


def list_scan(lists: WeightedLists, excluded: NDArray[np.bool], cues: CueTerms, heaps: Records) -> GroupScan:
    """Return the scan of one segment. `heaps` has a row for each of `cues`."""
    lists = lists._replace(excluded=excluded)

    def scan(group: slice) -> Job:
        tallies, touched = np.zeros(len(lists.bases), TALLY), np.empty(len(lists.bases) + 1, np.int32)
        cue, end, _ = group.indices(len(heaps))
        while cue < end:
            cue = scan_postings(lists, cues, cue, end, heaps, tallies, touched)
            yield

    return scan


def run_scans(scans: Sequence[GroupScan], n_cues: int, n_patterns: int, n_threads: int | None) -> None:
    """Share the cues among threads, each of which runs every scan for its own."""

    def job(group: slice) -> Job:
        for scan in scans:
            yield from scan(group)

    scan_in_groups(job, n_cues, useful_threads(n_threads, n_cues * n_patterns, PAIRS_PER_THREAD))


def _typed(array: NDArray[Any], kind: DTypeLike) -> NDArray[Any]:
    """Return a read-only view, so that the kernel is compiled for one form only."""
    return frozen(np.ascontiguousarray(array, kind).view())
