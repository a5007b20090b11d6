"""The features that a cue and a stored pattern share or differ in, for many such pairs at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits, starts_of
from assocmem.inputs.cues import Cues, has_ones, is_known_absent
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.memory.backend import Counts, Matches
from assocmem.memory.stored.segments import Contents

# Each one that is listed and compared takes a few arrays of 32 and 64 bits, which makes some 2 MB.
_ONES_PER_CHUNK = 2**16


class Differences(NamedTuple):
    """A row for each pair, in the columns of the cues."""

    matched: SparseBits
    missing: SparseBits
    extra: SparseBits


def chunks_of_lists(n_ones: Counts) -> Iterator[slice]:
    """Cut rows with so many ones each into at least one chunk, which can be listed in bounded memory."""
    ends, first = np.cumsum(n_ones + 1), 0
    while first < max(1, len(ends)):
        end = max(
            first + 1, int(ends.searchsorted((ends[first - 1] if first else 0) + _ONES_PER_CHUNK, "right"))
        )
        yield slice(first, end)
        first = end


def patterns_at(contents: Contents, rows: Counts) -> Bits:
    """Return the pattern of each row, and an empty one for NO_ROW."""
    is_filled = rows != NO_ROW
    bits = contents.bits_at(rows[is_filled])
    if len(bits) == len(rows):
        return bits
    return SparseBits(starts_of(weights_at(contents, rows)), bits.to_sparse().indices, bits.n_features)


def weights_at(contents: Contents, rows: Counts) -> Counts:
    """Return the weight of each row, and 0 for NO_ROW."""
    weights, is_filled = np.zeros(len(rows), np.int64), rows != NO_ROW
    weights[is_filled] = contents.weights_at(rows[is_filled])
    return weights


def count_matched(cues: Cues, matches: Matches) -> Counts:
    return cues.bits.weights()[matches.cue_numbers()] if matches.overlaps is None else matches.overlaps


def count_missing(contents: Contents, cues: Cues, matches: Matches) -> Counts:
    """Return, for each place, the number of the pattern's features that its cue is known to lack."""
    weights = weights_at(contents, matches.rows)
    if cues.is_complete:
        return weights - count_matched(cues, matches)
    numbers, parts = matches.cue_numbers(), []
    for chunk in chunks_of_lists(weights):
        patterns = patterns_at(contents, matches.rows[chunk]).to_sparse()
        parts.append(_missing(cues, numbers[chunk], patterns).weights())
    return np.concatenate(parts)


def with_costs(contents: Contents, cues: Cues, matches: Matches) -> Matches:
    """Return the matches with their overlaps and costs, which a screen by distance leaves out."""
    if matches.costs is not None:
        return matches
    overlaps = count_matched(cues, matches)
    distances = cues.bits.weights()[matches.cue_numbers()] - overlaps + count_missing(contents, cues, matches)
    return matches._replace(overlaps=overlaps, costs=distances.astype(np.float64))


def differences(contents: Contents, cues: Cues, numbers: Counts, rows: Counts) -> Differences:
    """Compare cue `numbers[i]` with the pattern of `rows[i]`."""
    patterns, present = patterns_at(contents, rows).to_sparse(), cues.bits.take(numbers).to_sparse()
    is_matched = has_ones(patterns, present.row_of_each_one(), present.indices)
    return Differences(
        ones_where(present, is_matched), _missing(cues, numbers, patterns), ones_where(present, ~is_matched)
    )


def _missing(cues: Cues, numbers: Counts, patterns: SparseBits) -> SparseBits:
    return ones_where(patterns, is_known_absent(cues, numbers[patterns.row_of_each_one()], patterns.indices))


def ones_where(bits: SparseBits, is_kept: NDArray[np.bool]) -> SparseBits:
    """Return the same rows with only some of their ones. `is_kept` has a flag for each one."""
    return SparseBits(starts_of(is_kept.view(np.uint8))[bits.starts], bits.indices[is_kept], bits.n_features)
