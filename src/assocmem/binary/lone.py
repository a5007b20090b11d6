"""Recall for one cue in a small memory, where planning jobs would take far longer than the scan."""

import numpy as np

from assocmem.binary.contents import Contents
from assocmem.binary.scanning import NO_HITS, as_terms, kernel_cues
from assocmem.binary.topk import TopK
from assocmem.core.results import Query, Recalled
from assocmem.core.rules import Rule
from assocmem.kernels.scan import scan_index
from assocmem.kernels.scan_layout import ANY_COST, ENTRY, NO_ROW, TILE_SIZE

_MAX_ROWS = 500_000
_FIRST = slice(0, 1)
# Copying bytes is several times quicker than copying records.
_EMPTY_HEAP = np.array([(ANY_COST, NO_ROW, 0), (np.inf, NO_ROW, 0)], ENTRY).tobytes()


def recall_lone(contents: Contents, query: Query, rule: Rule) -> Recalled | None:
    """Return the answer, or None unless there is one cue, one small segment and a rule with a plain cost."""
    segments, cue = contents.segments, query.aligned.bits
    if (
        len(cue) != 1
        or len(segments) != 1
        or segments[0].n_rows > _MAX_ROWS
        or rule.is_weighted
        or rule.is_calibrated
    ):
        return None
    segment, heaps = segments[0], np.ndarray((1, 2), ENTRY, bytearray(_EMPTY_HEAP))
    n_tiles = -(-segment.n_rows // TILE_SIZE)
    extent, step, end = (len(contents.vocabulary.names), 0, 0, n_tiles, 1), 0, 1 + 2 * n_tiles
    index, arrays, terms = tuple(segment.block.index), kernel_cues(cue, _FIRST), as_terms(rule.cost)
    while step < end:
        step, _ = scan_index(index, segment.removed, arrays, terms, extent, (step, end), heaps, NO_HITS)
    rows, matched, statuses = TopK(heaps).flatten(rule.chance_cost(segment.n_patterns))
    return Recalled(query, None, rows, matched, statuses, None, None, rule.advice)
