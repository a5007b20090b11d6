"""Drive the weighted kernels over segments, groups of cues and threads."""

from collections.abc import Iterable

import numpy as np

from assocmem.binary.contents import Contents
from assocmem.binary.topk import TopK, empty_heaps
from assocmem.binary.weighted_terms import terms_of
from assocmem.core.bits import Bits, SparseBits
from assocmem.core.likelihood import Likelihood
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.scan_weighted import TALLY, PackedRows, Postings, scan_packed, scan_postings
from assocmem.kernels.simd import LANES

# One call bounds this many words for a vector of cues, so it stays short even if no row can be skipped.
_WORDS_PER_CALL = 2**18
# A vector's tables take as long to fill as this many rows take to bound.
_ROWS_PER_TABLE = 2**10
_PAIRS_PER_THREAD = 500_000
_MAX_GROUP = 2**12


def find_weighted(
    contents: Contents, cues: Bits, rule: Likelihood, k: int, n_threads: int | None, segments: Iterable[int]
) -> TopK:
    """Return each cue's `k` patterns of least cost among these segments."""
    terms, heaps = terms_of(contents, rule), empty_heaps(len(cues), k)
    layouts = [terms.layout_of(contents.segments[number], contents.first_rows[number]) for number in segments]
    n_useful = len(cues) * (contents.n_patterns + _ROWS_PER_TABLE) // _PAIRS_PER_THREAD
    n_threads = max(1, min(count_threads(n_threads), n_useful))
    size = min(_MAX_GROUP, LANES * max(1, -(-len(cues) // (LANES * n_threads))))

    def scan(group: slice) -> Job:
        listed = (cues if size >= len(cues) else cues.take(group)).to_sparse()
        for layout in layouts:
            if isinstance(layout, PackedRows):
                yield from _scan_packed(layout, listed, heaps[group])
            else:
                yield from _scan_postings(layout, listed, heaps[group])

    run_jobs([scan(slice(first, first + size)) for first in range(0, len(cues), size)], n_threads)
    return TopK.from_heaps(heaps)


def _scan_packed(rows: PackedRows, cues: SparseBits, heaps: Records) -> Job:
    n_rows, n_words = rows.words.shape
    most_rows = max(_ROWS_PER_TABLE, _WORDS_PER_CALL // max(1, n_words))
    n_cues = LANES * max(1, most_rows // (n_rows + _ROWS_PER_TABLE))
    for start in range(0, n_rows, most_rows):
        for first in range(0, len(cues), n_cues):
            starts, stop = cues.starts[first : first + n_cues + 1], min(start + most_rows, n_rows)
            scan_packed(rows, start, stop, starts, cues.indices, heaps[first : first + n_cues])
            yield


def _scan_postings(postings: Postings, cues: SparseBits, heaps: Records) -> Job:
    tallies, touched = np.zeros(len(postings.bases), TALLY), np.empty(len(postings.bases) + 1, np.int32)
    done = 0
    while done < len(cues):
        done += scan_postings(postings, cues.starts[done:], cues.indices, heaps[done:], tallies, touched)
        yield
