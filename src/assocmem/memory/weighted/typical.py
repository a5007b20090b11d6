"""A probability matrix as queries see it.

The store has a bit for each cell that is known, with its probability as the frequency. Counts of matched and
missing features, completed patterns and the rules for 0/1 patterns need the typical pattern instead: the
features that it shows more often than not.
"""

from dataclasses import dataclass, field

import numpy as np

from assocmem.core.bits import PackedBits, frozen
from assocmem.core.likelihood import Floats
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents, Segment

EVEN = 0.5
"""The probability that a blank cell stands for, and above which a feature is typical."""

FULL_TABLE_DENSITY = 0.75
"""A table of frequencies that lists more of its cells than this is no longer a table of sets."""
# Such a table is a probability matrix if this share of its cells says that the feature is mostly absent.
_LEAST_NEGATIVE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class TypicalContents(Contents):
    """The typical patterns, in the rows of the stored ones."""

    probabilities: Floats = field(kw_only=True)
    """Of shape (n_rows, n_features), with NaN where the matrix is blank."""


def is_probability_matrix(contents: Contents) -> bool:
    """Say whether the patterns were given as probabilities, or as a long table that amounts to the same."""
    if isinstance(contents, TypicalContents):
        return True
    if contents.schema is not None:
        return _is_marked(contents)
    return any(segment.block.has_frequencies for segment in contents.segments) and _lists_negatives(contents)


def as_searched(contents: Contents) -> Contents:
    """Return what the rules for 0/1 patterns search: the typical patterns if probabilities were given."""
    return typical_of(contents) if _is_marked(contents) else contents


def typical_of(contents: Contents) -> TypicalContents:
    return contents if isinstance(contents, TypicalContents) else _typical(contents)


def _is_marked(contents: Contents) -> bool:
    return contents.schema is not None and contents.schema.kind == "probabilities"


@prepared_once
def _lists_negatives(contents: Contents) -> bool:
    n_cells = contents.n_patterns * len(contents.vocabulary)
    if contents.weights_at(contents.kept_rows()).sum() <= FULL_TABLE_DENSITY * n_cells:
        return False
    n_negative = sum(
        np.count_nonzero(segment.block.frequencies_at(segment.kept_rows()) < EVEN)
        for segment in contents.segments
    )
    return bool(n_negative >= _LEAST_NEGATIVE_SHARE * n_cells)


@prepared_once
def _typical(contents: Contents) -> TypicalContents:
    probabilities, segments = np.full((contents.first_rows[-1], len(contents.vocabulary)), np.nan), []
    for segment, first in zip(contents.segments, contents.first_rows, strict=False):
        block, own = segment.block, probabilities[first : first + segment.n_rows]
        cells = block.bits.to_sparse()
        given = np.nan if block.frequencies is None else block.frequencies
        if _is_marked(contents):
            # The pattern was added as a set, so its features are plainly present.
            given = np.nan_to_num(given, nan=1)
        own[cells.row_of_each_one(), cells.indices] = given
        segments.append(Segment(Block(PackedBits.from_array(own > EVEN), block.ids), segment.removed))
    return TypicalContents(
        tuple(segments),
        contents.vocabulary,
        contents.next_id,
        contents.schema,
        probabilities=frozen(probabilities),
    )
