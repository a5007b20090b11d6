"""Find the sparse patterns that lie wholly in a cue. Only those whose rarest feature it has need a look."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel
from assocmem.kernels.scan_results import add_hit

Lists = tuple[NDArray[np.int64], NDArray[np.int32]]


@kernel
def scan_subsets(
    filed: Lists,
    patterns: Lists,
    excluded: NDArray[np.bool],
    first_row: int,
    cues: Lists,
    first_cue: int,
    marks: NDArray[np.uint32],
    hits: NDArray[np.int64],
) -> int:
    """Return the number of hits of the cues from `first_cue`.

    `filed` lists the empty rows, and then for each feature the rows in which it is the rarest. There is a
    mark for each of those features, which is zero before and after.
    """
    (file_starts, rows), (starts, features), (cue_starts, cue_features) = filed, patterns, cues
    n_hits = 0
    for cue in range(first_cue, len(cue_starts) - 1):
        first, end = cue_starts[cue], cue_starts[cue + 1]
        weight = end - first
        while end > first and cue_features[end - 1] >= len(file_starts) - 2:
            end -= 1
        for at in range(first, end):
            marks[cue_features[at]] = 1
        for at in range(first - 1, end):
            file = 0 if at < first else cue_features[at] + 1
            for place in range(file_starts[file], file_starts[file + 1]):
                row = rows[place]
                one, stop = starts[row], starts[row + 1]
                distance = weight - (stop - one)
                # Later features tend to be the rarer ones, which a cue is likelier to lack.
                while one < stop and marks[features[stop - 1]]:
                    stop -= 1
                if one == stop and not (len(excluded) and excluded[row]):
                    n_hits = add_hit(hits, n_hits, cue, distance, first_row + row)
        for at in range(first, end):
            marks[cue_features[at]] = 0
    return n_hits
