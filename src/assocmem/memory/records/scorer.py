"""How far `Prevalence` can be trusted on records.

One character gives four n-grams, so the score overstates the evidence. And a stranger who shares a surname
beats chance by far, so it is not enough to beat chance: a record must explain much of the cue. The evidence
is therefore the score's excess over a share of the score that a perfect record would get, in units of its
spread, which grows as the root of that perfect score.
"""

import math

import numpy as np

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
        n_stored, owners, features = len(cues.vocabulary), present.row_of_each_one(), present.indices
        is_new = features >= n_stored
        is_cell, totals = np.zeros(len(features), np.bool), np.ones(len(features))
        new, places = np.unique(features[is_new] - n_stored, return_inverse=True)
        is_cell[is_new] = np.array(
            [str(cues.new_names[at]).startswith(ASKED) for at in new.tolist()], np.bool
        )[places]
        totals[~is_new] = statistics.totals[features[~is_new]]
        # The perfect record is of average length, and is the only one to have the cue's new features.
        gains = statistics.gains(np.maximum(totals, 1)) - statistics.penalties(
            np.array(statistics.mean_length)
        )
        perfect = np.maximum(np.bincount(owners, np.maximum(gains, 0) * ~is_cell, len(cues)), 1)[:, None]
        evidence = (-top.costs - _LEAST_SHARE * perfect) / (_SPREAD * np.sqrt(perfect))

        # Nothing was mistyped or left out in a copy, so no near record is its rival.
        weights, n_cells = (
            present.weights()[:, None],
            np.bincount(owners[is_cell], minlength=len(cues))[:, None],
        )
        is_copy = top.entries["matched"][:, :-1] == weights - n_cells
        is_copy &= weights_at(self.contents, top.rows.ravel()).reshape(top.rows.shape) == weights
        is_copy &= is_copy[:, :1]
        return evidence + CLEAR_LEAD * is_copy + math.log(max(2, self.contents.n_patterns))  # type: ignore[no-any-return]
