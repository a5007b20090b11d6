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
from assocmem.memory.stored.segments import Contents, Segment

# The index reads a whole vector of each column, so it cannot win on fewer rows than this, however wide.
_FEW_ROWS = 256
# A cue that allows no extra feature reads only a few columns. This many such cues repay even a small index,
# unless its rows are fewer still.
_MANY_STRICT_CUES, _FEW_ROWS_IF_STRICT = 1000, 512 if VECTOR_WORDS == 8 else 64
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
# A sample of one row in this many foretells the cost of a long list's last place. That saves this much for
# each place, where the sample has a row for each, and takes this much for each of its bytes.
ROWS_PER_SAMPLED, _SAVED_PER_PLACE, _SAMPLED_BYTE = 32, 300, 1


def suits_rows(segment: Segment, cues: Bits, search: Search, k: int) -> bool:
    """Say whether counting every row is quicker than the index, for complete cues and `k` places each."""
    block, cost = segment.block, search.rule.cost
    # Lists are kept only where they are smaller. Asking the bits themselves could load them from a file.
    is_packed = 8 * block.n_bytes >= block.n_rows * block.n_features
    if block.is_small or (is_packed and block.n_rows <= _FEW_ROWS):
        return cost.max_extra > 0 or len(cues) < _MANY_STRICT_CUES or block.n_rows <= _FEW_ROWS_IF_STRICT
    # Where few may qualify, a list is longer than FIRST_K only once a shorter one has filled up.
    is_long = k > (FIRST_K if search.limit < ANY_COST or cost.has_filter else _LONGEST_SHORT_LIST)
    heap_time = k * _INDEX_PLACE if is_long else 0
    if is_packed:
        return is_long and block.n_bytes * (_COUNTED_BYTE + _REARRANGED_BYTE / max(1, len(cues))) < heap_time
    if not len(cues) or not (is_long or (cost.max_extra >= _LEAST_LONG_CUE and _are_long(cues))):
        return False
    if _is_mostly_unused(segment):
        return False
    counts, n_sampled = _feature_counts(segment, cues)
    is_column = counts >= block.n_rows / SPARSE_RATIO
    n_postings, n_columns = counts[~is_column].sum() / n_sampled, np.count_nonzero(is_column) / n_sampled
    index_time = heap_time + n_postings * (_INDEX_POSTING + _INDEX_BIT * n_columns)
    counting_time = min(
        _walking_time(segment, len(cues)) / len(cues), counts.sum() / n_sampled * _ADDED_POSTING
    )
    return bool(counting_time + block.n_rows * _SELECTED_ROW < index_time)


def suits_sampling(contents: Contents, n_cues: int, search: Search, k: int) -> bool:
    """Say whether limits from a sample spare long lists more entries than the sample costs."""
    if k <= FIRST_K or search.limit < ANY_COST or search.rule.cost.has_filter or search.segments is not None:
        return False
    sampling_time = sum(each.block.n_bytes for each in contents.segments) / ROWS_PER_SAMPLED * _SAMPLED_BYTE
    has_enough_rows = search.count_patterns(contents) >= ROWS_PER_SAMPLED * k
    return has_enough_rows and sampling_time < n_cues * k * _SAVED_PER_PLACE


def suits_postings(segment: Segment, *kinds: Bits) -> bool:
    """Say whether posting lists count sparse rows sooner than a walk, for these features of some cues."""
    if segment.block.is_small or _is_mostly_unused(segment) or not (n_cues := len(kinds[0])):
        return False
    samples = (_feature_counts(segment, cues) for cues in kinds)
    n_postings = sum(counts.sum() / n_sampled for counts, n_sampled in samples)
    return bool(n_cues * n_postings * _ADDED_POSTING < _walking_time(segment, n_cues * len(kinds)))


def _is_mostly_unused(segment: Segment) -> bool:
    """Say whether a table with an entry for each feature would be far larger than the patterns."""
    return segment.block.n_features > segment.block.n_bytes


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
