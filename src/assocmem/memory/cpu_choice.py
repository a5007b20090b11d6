"""Which scan serves a segment. All give the same answers, so the choice goes by estimates of their times.

Times are in nanoseconds, as measured on one core of a Zen 5. Only their ratios matter.
"""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SPARSE_RATIO, Bits, PackedBits
from assocmem.kernels.scan_layout import ANY_COST
from assocmem.kernels.simd import VECTOR_WORDS
from assocmem.kernels.simd_counts import MARK_BITS
from assocmem.memory.backend import Search
from assocmem.memory.scorer import FIRST_K
from assocmem.memory.segments import Segment

# The index reads a whole vector of each column, so it cannot win on fewer rows than this, however wide.
_FEW_ROWS = 256
# Up to this many places, the index prunes more than its heaps cost.
_LONGEST_SHORT_LIST = 32
# A cue with fewer features than this touches few postings, and looking closer would slow a lone one.
_LEAST_LONG_CUE = 32
# Of a large batch, this many cues show what the rest are like.
_SAMPLED_CUES = 64

# The index: what the heap takes for each place of a long list; and for a sparse cue, what each pattern in its
# posting lists takes, and each of its columns for such a pattern.
_INDEX_PLACE, _INDEX_POSTING, _INDEX_BIT = 500, 30, 0.4
# Packed rows: what a byte takes to rearrange, once a batch, and what it takes a cue more than in the index.
# Without AVX-512 a population count is several instructions.
_REARRANGED_BYTE, _COUNTED_BYTE = 0.08, 0.006 if VECTOR_WORDS == 8 else 0.025
# Sparse rows: what a one takes in a walk, and in a posting list; and what each row takes each cue.
_WALKED_ONE, _ADDED_POSTING, _SELECTED_ROW = 1.2, 0.6, 0.5


def suits_rows(segment: Segment, cues: Bits, search: Search, k: int) -> bool:
    """Say whether counting every row is quicker than the index, for complete cues and `k` places each."""
    block = segment.block
    if block.is_small:
        return True
    # Lists are kept only where they are smaller. Asking the bits themselves could load them from a file.
    is_packed = 8 * block.n_bytes >= block.n_rows * block.n_features
    if is_packed and block.n_rows <= _FEW_ROWS:
        return True
    cost = search.rule.cost
    # Where few may qualify, a list is longer than FIRST_K only once a shorter one has filled up.
    is_long = k > (FIRST_K if search.limit < ANY_COST or cost.has_filter else _LONGEST_SHORT_LIST)
    heap_time = k * _INDEX_PLACE if is_long else 0
    if is_packed:
        return is_long and block.n_bytes * (_COUNTED_BYTE + _REARRANGED_BYTE / max(1, len(cues))) < heap_time
    if not len(cues) or not (is_long or (cost.max_extra >= _LEAST_LONG_CUE and _are_long(cues))):
        return False
    counts, n_sampled = _feature_counts(segment, cues)
    is_column = counts >= block.n_rows / SPARSE_RATIO
    n_postings, n_columns = counts[~is_column].sum() / n_sampled, np.count_nonzero(is_column) / n_sampled
    index_time = heap_time + n_postings * (_INDEX_POSTING + _INDEX_BIT * n_columns)
    counting_time = min(
        _walking_time(segment, len(cues)) / len(cues), counts.sum() / n_sampled * _ADDED_POSTING
    )
    return bool(counting_time + block.n_rows * _SELECTED_ROW < index_time)


def suits_postings(segment: Segment, *kinds: Bits) -> bool:
    """Say whether posting lists count sparse rows sooner than a walk, for these features of some cues."""
    if segment.block.is_small or not (n_cues := len(kinds[0])):
        return False
    samples = (_feature_counts(segment, cues) for cues in kinds)
    n_postings = sum(counts.sum() / n_sampled for counts, n_sampled in samples)
    return bool(n_cues * n_postings * _ADDED_POSTING < _walking_time(segment, n_cues * len(kinds)))


def _walking_time(segment: Segment, n_marks: int) -> float:
    return -(-n_marks // MARK_BITS) * segment.block.n_bytes / 4 * _WALKED_ONE


def _are_long(cues: Bits) -> bool:
    n_ones = cues.weights().sum() if isinstance(cues, PackedBits) else len(cues.indices)
    return bool(n_ones >= _LEAST_LONG_CUE * len(cues))


def _feature_counts(segment: Segment, cues: Bits) -> tuple[NDArray[np.int32], int]:
    """Return how many patterns have each feature of each of a sample of the cues, and the sample's size."""
    sample = cues if len(cues) <= _SAMPLED_CUES else cues.take(slice(None, None, len(cues) // _SAMPLED_CUES))
    features = sample.to_sparse().indices
    return segment.feature_counts[features[features < segment.block.n_features]], len(sample)
