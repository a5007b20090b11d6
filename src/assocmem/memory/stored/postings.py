"""A block's patterns by feature, with a posting list for every feature, built when first needed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import starts_of
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.prepared import prepared_once


class PostingLists(NamedTuple):
    starts: NDArray[np.int64]
    """Where each feature's list begins."""
    rows: NDArray[np.int32]
    frequencies: NDArray[np.float64]
    """One for each posting, or a single NaN if the block has none."""


@prepared_once
def posting_lists(block: Block) -> PostingLists:
    bits = block.bits.to_sparse()
    order = np.argsort(bits.indices, kind="stable")
    return PostingLists(
        starts_of(np.bincount(bits.indices, minlength=bits.n_features)),
        bits.row_of_each_one()[order].astype(np.int32),
        np.full(1, np.nan) if block.frequencies is None else block.frequencies[order],
    )
