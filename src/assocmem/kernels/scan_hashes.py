"""Find the patterns within a small Hamming distance by multi-index hashing.

The features are dealt to parts. A pattern that differs from a cue in at most r features agrees with it wholly
in one of any r + 1 parts, so a hash table for each part lists all the candidates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import GOLDEN_RATIO
from assocmem.kernels.jit import inlined, kernel
from assocmem.kernels.scan_results import add_hit
from assocmem.kernels.simd import count_ones, prefetch

Words = NDArray[np.uint64]
Places = NDArray[np.int32]

_HALF = np.uint64(32)


class HashTables(NamedTuple):
    """Each array has a row for each part."""

    masks: Words
    """The part's features."""
    starts: Places
    """Where each bucket begins among `rows`, and where the last one ends."""
    rows: Places


@inlined
def _bucket(words: Words, row: int, masks: Words, part: int, n_buckets: int) -> int:
    mixed = np.uint64(0)
    for at in range(masks.shape[1]):
        mixed = (mixed ^ words[row, at] & masks[part, at]) * GOLDEN_RATIO
        mixed ^= mixed >> _HALF
    return np.int64(mixed * GOLDEN_RATIO >> _HALF) * n_buckets >> 32  # type: ignore[return-value]


@kernel
def find_buckets(words: Words, masks: Words, part: int, buckets: Places, sizes: Places) -> None:
    """Write each row's bucket, and add to the buckets' sizes."""
    for row in range(len(words)):
        buckets[row] = bucket = _bucket(words, row, masks, part, len(sizes))
        sizes[bucket] += 1


@kernel
def file_rows(buckets: Places, first_row: int, ends: Places, rows: Places) -> None:
    """Append each row to its bucket, which so far ends at `rows[ends[bucket]]`."""
    for row in range(len(buckets)):
        rows[ends[buckets[row]]] = first_row + row
        ends[buckets[row]] += 1


@kernel
def count_candidates(masks: Words, starts: Places, cues: Words, totals: NDArray[np.int64]) -> None:
    """Write how many rows share a bucket with the cues before each one, and then with all of them."""
    totals[0] = 0
    for cue in range(len(cues)):
        total = totals[cue]
        for part in range(len(masks)):
            bucket = _bucket(cues, cue, masks, part, starts.shape[1] - 1)
            total += starts[part, bucket + 1] - starts[part, bucket]
        totals[cue + 1] = total


@inlined
def _first_equal_part(words: Words, row: int, cues: Words, cue: int, masks: Words) -> int:
    for part in range(len(masks)):
        differences = np.uint64(0)
        for at in range(masks.shape[1]):
            differences |= (words[row, at] ^ cues[cue, at]) & masks[part, at]
        if not differences:
            return part
    return -1


@kernel
def scan_hash_tables(
    tables: tuple[Words, Places, Places],
    words: Words,
    excluded: NDArray[np.bool],
    first_row: int,
    cues: Words,
    first_cue: int,
    hits: NDArray[np.int64],
) -> int:
    """Return the number of hits of the cues from `first_cue`, at a radius below the number of masks."""
    (masks, starts, rows), n_words, n_hits = tables, words.shape[1], 0
    buckets = np.empty(len(masks), np.int64)
    for cue in range(first_cue, len(cues)):
        n_beyond = 0
        for at in range(n_words, cues.shape[1]):
            n_beyond += count_ones(cues[cue, at])
        # Every candidate is a miss of the cache, so all are asked for before the first is needed.
        for part in range(len(masks)):
            buckets[part] = _bucket(cues, cue, masks, part, starts.shape[1] - 1)
            prefetch(rows, part * rows.shape[1] + starts[part, buckets[part]])
        for part in range(len(masks)):
            for place in range(starts[part, buckets[part]], starts[part, buckets[part] + 1]):
                prefetch(words, rows[part, place] * n_words)
        for part in range(len(masks)):
            for place in range(starts[part, buckets[part]], starts[part, buckets[part] + 1]):
                row, distance = rows[part, place], n_beyond
                for at in range(n_words):
                    distance += count_ones(words[row, at] ^ cues[cue, at])
                if distance >= len(masks) or (len(excluded) and excluded[row]):
                    continue
                if _first_equal_part(words, row, cues, cue, masks) == part:
                    n_hits = add_hit(hits, n_hits, cue, distance, first_row + row)
    return n_hits
