"""How far `Prevalence` can be trusted on records.

One character gives four n-grams, so the score overstates the evidence. And a stranger who shares a surname
beats chance by far, so it is not enough to beat chance: a record must explain much of the cue. The evidence
is therefore the score's excess over a share of the score that a perfect record would get, in units of its
spread, which grows as the root of that perfect score.
"""

import numpy as np
from numpy.typing import NDArray

from assocmem.inputs.cues import Cues
from assocmem.memory.backend import Floats, TopK
from assocmem.memory.confidence import CLEAR_LEAD, chance_level
from assocmem.memory.pairs import weights_at
from assocmem.memory.prevalence import PrevalenceScorer
from assocmem.memory.records.codec import codec_of

# With this share of the perfect score, a record without rivals is just found. With less, more strangers are
# found. With much more, one typing error in a short name is too many.
_LEAST_SHARE = 0.5
# At 1, a name with one wrong letter is doubted beside any that rhymes. At 0.5, too many strangers are found.
_SPREAD = 0.7


class RecordScorer(PrevalenceScorer):
    def evidence(self, cues: Cues, top: TopK) -> Floats:
        # The perfect record is of average length, and is the only one to have the cue's new features.
        present = cues.bits.to_sparse()
        gains = self.statistics.average_gains.take(present.indices, mode="clip")
        perfect = np.maximum(np.bincount(present.row_of_each_one(), gains, len(cues)), 1)[:, None]
        evidence = (-top.costs - _LEAST_SHARE * perfect) / (_SPREAD * np.sqrt(perfect))
        # Nothing was mistyped or left out in a copy, so no near record is its rival.
        evidence += CLEAR_LEAD * self._find_copies(cues, top)
        return evidence + chance_level(self.contents.n_patterns)

    def _find_copies(self, cues: Cues, top: TopK) -> NDArray[np.bool]:
        """Mark the leading places whose records have just their cue's features, and one for each cell."""
        weights, n_cells = cues.bits.weights(), np.zeros(len(cues), np.int64)
        for cells in filter(None, codec_of(self.contents).cells_of_cues(cues)):
            n_cells += np.fromiter(map(bool, cells), np.bool, len(cells))
        is_copy: NDArray[np.bool] = top.entries["matched"][:, :-1] == weights[:, None]
        owners = np.nonzero(is_copy)[0]
        is_copy[is_copy] = weights_at(self.contents, top.rows[is_copy]) == (weights + n_cells)[owners]
        return is_copy & is_copy[:, :1]
