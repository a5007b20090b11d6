"""How far `Prevalence` can be trusted on records.

One character gives four n-grams, so the score overstates the evidence. And a stranger who shares a surname
beats chance by far, so it is not enough to beat chance: a record must explain much of the cue. The evidence
is therefore the score's excess over a share of the score that a perfect record would get, in units of its
spread, which grows as the root of that perfect score.
"""

import math
from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SparseBits
from assocmem.inputs.cues import Cues
from assocmem.memory.backend import Floats, TopK
from assocmem.memory.confidence import CLEAR_LEAD
from assocmem.memory.pairs import weights_at
from assocmem.memory.prevalence import PrevalenceScorer
from assocmem.memory.records.features import ASKED

# With this share of the perfect score, a record without rivals is just found. With less, more strangers are
# found. With much more, one typing error in a short name is too many.
_LEAST_SHARE = 0.5
# At 1, a name with one wrong letter is doubted beside any that rhymes. At 0.5, too many strangers are found.
_SPREAD = 0.7


class RecordScorer(PrevalenceScorer):
    def evidence(self, cues: Cues, top: TopK) -> Floats:
        statistics, present = self.statistics, cues.bits.to_sparse()
        # The perfect record is of average length, and is the only one to have the cue's new features.
        n_stored, gains = len(cues.vocabulary), statistics.average_gains
        first_cell = n_stored + bisect_left(
            cues.new_names, True, key=lambda name: str(name).startswith(ASKED)
        )
        n_cells = _row_sums(present, present.indices >= first_cell)
        perfect = np.maximum(
            _row_sums(present, gains.take(present.indices, mode="clip")) - n_cells * gains[-1], 1
        )
        evidence = (-top.costs - _LEAST_SHARE * perfect) / (_SPREAD * np.sqrt(perfect))

        # Nothing was mistyped or left out in a copy, so no near record is its rival.
        weights = present.weights()[:, None]
        is_copy = top.entries["matched"][:, :-1] == weights - n_cells
        is_copy &= weights_at(self.contents, top.rows.ravel()).reshape(top.rows.shape) == weights
        is_copy &= is_copy[:, :1]
        return evidence + CLEAR_LEAD * is_copy + math.log(max(2, self.contents.n_patterns))  # type: ignore[no-any-return]


def _row_sums(bits: SparseBits, values: NDArray[Any]) -> Floats:
    """Add up a value for each one, into a column with a sum for each row."""
    return np.bincount(bits.row_of_each_one(), values, len(bits)).astype(np.float64)[:, None]
