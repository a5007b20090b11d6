"""How far `Prevalence` can be trusted on records.

One character gives four n-grams, so the score overstates the evidence. And a stranger who shares a surname
beats chance by far, so it is not enough to beat chance: a record must explain much of the cue. The evidence
is therefore the score's excess over a share of the score that a perfect record would get, in units of its
spread, which grows as the root of that perfect score.
"""

import numpy as np

from assocmem.inputs.cues import Cues
from assocmem.kernels.scan_layout import NO_ROW, Records
from assocmem.kernels.words import DISAGREEMENT, compare_words
from assocmem.memory.backend import Counts, Floats, TopK
from assocmem.memory.confidence.rivals import CLEAR_LEAD, chance_level
from assocmem.memory.pairs import patterns_at
from assocmem.memory.records.codec import codec_of
from assocmem.memory.records.features import kinds_of
from assocmem.memory.records.text import folded_characters
from assocmem.memory.weighted.prevalence import PrevalenceScorer

# With this share of the perfect score, a record without rivals is just found. With less, more strangers are
# found. With much more, one typing error in a short name is too many.
_LEAST_SHARE = 0.5
# A model, a size or a house number is a few characters, but another one makes another thing. This leaves a
# confidence of about a half.
_MOST_EVIDENCE_FOR_SIBLING = -2.0
# A word of which the record has no trace is no typing error. The bar rises by this times its share.
_WEIGHT_AGAINST = 1.5
# At 1, a name with one wrong letter is doubted beside any that rhymes. At 0.5, too many strangers are found.
_SPREAD = 0.7
# Enough to stay clear of near records even where they raise the temperature.
_LEAD_OF_AGREEMENT = 4 * CLEAR_LEAD


class RecordScorer(PrevalenceScorer):
    def evidence(self, cues: Cues, top: TopK) -> Floats:
        # The perfect record is of average length, and is the only one to have the cue's new features.
        present = cues.bits.to_sparse()
        gains = self.statistics.average_gains.take(present.indices, mode="clip")
        perfect = np.maximum(np.bincount(present.row_of_each_one(), gains, len(cues)), 1)[:, None]
        words = self._compare_words(cues, top.rows[:, 0])
        shares = _LEAST_SHARE + _WEIGHT_AGAINST * words["n_lacked"] / np.maximum(words["n_characters"], 1)
        evidence = (-top.costs - shares[:, None] * perfect) / (_SPREAD * np.sqrt(perfect))
        evidence -= (
            np.maximum(evidence[:, :1] - _MOST_EVIDENCE_FOR_SIBLING, 0) * words["has_other_number"][:, None]
        )
        # Records that agree in every given cell are equally likely, and one that is only near is no rival.
        agrees = (top.entries["matched"][:, :-1] == present.weights()[:, None]) & (top.rows != NO_ROW)
        evidence = np.where(agrees, evidence[:, :1] + _LEAD_OF_AGREEMENT * agrees[:, :1], evidence)
        return evidence + chance_level(self.contents.n_patterns)  # type: ignore[no-any-return]

    def _compare_words(self, cues: Cues, rows: Counts) -> Records:
        """Return the `DISAGREEMENT` of each cue's text with the record of its row."""
        codec, kinds = codec_of(self.contents), kinds_of(self.contents.vocabulary)
        found, records = np.zeros(len(cues), DISAGREEMENT), patterns_at(self.contents, rows).to_sparse()
        # The last line is for text of any column.
        is_filled = np.zeros((len(codec.columns) + 1, len(cues)), np.bool)
        is_filled[kinds.whole_places[records.indices], records.row_of_each_one()] = is_filled[-1] = True
        for place, cells in enumerate(codec.cells_of_cues(cues)):
            if cells and (place == len(codec.columns) or codec.columns[place].scale is None):
                listed = records.starts, records.indices
                compare_words(folded_characters(cells), kinds.grams, listed, is_filled[place], found)
        return found
