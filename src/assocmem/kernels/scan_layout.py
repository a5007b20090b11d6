"""The arrays that the scan reads and writes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A tile holds one cache line of each column.
TILE_WORDS = 8
TILE_SIZE = 64 * TILE_WORDS
# A slab holds each column of this many tiles in one piece. Memory delivers neighbouring lines together, so a
# lone cue would otherwise pay for the columns that it skips. An odd number spreads a tile over the cache.
SLAB_TILES = 7

# Raise this with any change to what an Index holds. A saved index of another version is built anew.
INDEX_VERSION = 1

Records = NDArray[Any]


class Index(NamedTuple):
    """The patterns of a segment, by feature. A pattern's position is its place in the index.

    Positions rise with weight. Many packed patterns of one weight are dealt to tiles by their commonest
    features, so that tiles wholly lack some of those. Within a tile, equal weights are in order of row.

    Features take slots from the rarest to the commonest. The first `len(list_starts) - 1` slots are posting
    lists, and the others are bit columns.
    """

    rows: NDArray[np.int32]
    """The row at each position."""
    weights: NDArray[np.int32]
    """The weight at each position."""
    classes: NDArray[np.int32]
    """The distinct weights, rising."""
    tile_classes: NDArray[np.int32]
    """Of shape (n_tiles, 2): the first and the last of `classes` in each tile."""
    features: NDArray[np.int32]
    """The features that have a slot, rising."""
    slots: NDArray[np.int32]
    """The slot of each of `features`."""
    list_starts: NDArray[np.int64]
    postings: NDArray[np.int32]
    """List by list, the rising positions of the patterns that have the feature."""
    slabs: NDArray[np.uint64]
    """Of shape (n_slabs, n_columns + 1, TILE_WORDS * tiles in a slab). A bit is 1 where the pattern lacks
    the feature, so adding a cue's columns counts its extra features. The last column is all zero, and pads a
    cue's blocks."""
    tile_lacks: NDArray[np.int64]
    """For each tile, bit j is set if every pattern lacks the j-th commonest feature."""


def slabs_shape(n_tiles: int, n_columns: int) -> tuple[int, int, int]:
    return -(-n_tiles // SLAB_TILES), n_columns + 1, min(n_tiles, SLAB_TILES) * TILE_WORDS


# What a cost needs to know of a cue.
SIZES = [
    ("weight", np.int64),
    ("n_stored_features", np.int64),
    ("n_features", np.int64),  # With those of the cue that are new to the memory.
    ("chance_score", np.float64),
]

# What the scan knows of one cue. Its lists and columns are ranges of one shared array of slots.
PLAN = np.dtype(
    [
        *SIZES,
        ("first_list", np.int64),
        ("first_column", np.int64),
        ("n_columns", np.int64),
        ("end", np.int64),
        ("commonest", np.int64),  # Which of the commonest features it has, as in `Index.tile_lacks`.
        ("allowance", np.int64),
        ("last_tile", np.int64),  # The allowance holds up to this tile.
        ("n_shared", np.int64),  # The columns that it counts together with the next cue, or -1 until known.
    ]
)

# One of a cue's best patterns so far. A cue has k of them, and one more that holds only the runner-up's cost.
ENTRY = np.dtype([("cost", np.float64), ("row", np.int64), ("matched", np.int64)])
NO_ROW = 2**62
# Above the cost of every pattern that qualifies, and below the infinite cost of one that does not.
ANY_COST = 1e300

# A hit of a screen is one number, so that a plain sort orders hits by cue, distance and row.
ROW_BITS = 32
DISTANCE_BITS = 23
CUE_BITS = 8
MAX_CUES = 2**CUE_BITS
