"""The scorer of `Prevalence` without a hierarchy, and the statistics of the stored patterns that it needs."""

import weakref
from typing import NamedTuple

import numpy as np

from assocmem.core.prevalence import BACKGROUND, BLANK_FREQUENCY
from assocmem.core.rules import Rule
from assocmem.inputs.cues import Cues
from assocmem.kernels.weighted_costs import TERM_GRID
from assocmem.kernels.weighted_postings import WeightedLists
from assocmem.memory.backend import Floats, Search, TopK, empty_heaps
from assocmem.memory.cpu_lists import cue_terms, list_scan, run_scans, weighted_lists
from assocmem.memory.postings import posting_lists
from assocmem.memory.scorer import Scorer
from assocmem.memory.segments import Contents, Segment

# Ones that are counted at a time, at some 30 bytes of working memory each.
_CHUNK_ONES = 2**22


class _Sums(NamedTuple):
    """For each feature, over the stored patterns of one segment."""

    given: Floats
    """The sum of the frequencies that are given, or nothing if none is."""
    n_blank: Floats


_SUMS: weakref.WeakKeyDictionary[Segment, _Sums] = weakref.WeakKeyDictionary()
_STATISTICS: weakref.WeakKeyDictionary[Contents, "Statistics"] = weakref.WeakKeyDictionary()


def has_frequencies(contents: Contents) -> bool:
    """Say whether any pattern that is stored now has a frequency."""
    return any(each.block.frequencies is not None and len(_sums_of(each).given) for each in contents.segments)


def statistics_of(contents: Contents) -> "Statistics":
    """Return the statistics of these contents, which are worked out only once."""
    if contents not in _STATISTICS:
        _STATISTICS[contents] = Statistics(contents)
    return _STATISTICS[contents]


class Statistics:
    """How common each feature is among the patterns that are stored now. `Prevalence` has the symbols."""

    def __init__(self, contents: Contents) -> None:
        self.has_frequencies = has_frequencies(contents)
        self.blank_frequency = BLANK_FREQUENCY if self.has_frequencies else 1.0
        self.totals = np.zeros(len(contents.vocabulary))
        """For each feature, the sum of its frequencies."""
        for given, n_blank in map(_sums_of, contents.segments):
            self.totals[: len(given)] += given
            self.totals[: len(n_blank)] += self.blank_frequency * n_blank
        self.mean_length = float(self.totals.sum() / max(1, contents.n_patterns)) or 1.0
        self._n_patterns = contents.n_patterns
        self._lists: dict[int, WeightedLists] = {}

    def gains(self, features: np.ndarray, frequencies: Floats | float = 1.0) -> Floats:
        """Return what a pattern gains for each of these features of a cue, if it has them so often."""
        prevalences = (self.totals[features] + 0.5) / (self._n_patterns + 1)
        return _on_grid(np.log1p(frequencies / (BACKGROUND * prevalences)))

    def penalties(self, lengths: np.ndarray) -> Floats:
        """Return what patterns of these lengths pay for each feature of a cue."""
        return _on_grid(np.log1p(lengths / (BACKGROUND * self.mean_length)))

    def lists_of(self, segment: Segment, first_row: int) -> WeightedLists:
        if first_row not in self._lists:
            starts, rows, given = posting_lists(segment.block)
            frequencies = np.broadcast_to(np.nan_to_num(given, nan=self.blank_frequency), rows.shape)
            gains = self.gains(np.repeat(np.arange(len(starts) - 1), np.diff(starts)), frequencies)
            bases = self.penalties(np.bincount(rows, frequencies, segment.n_rows))
            self._lists[first_row] = weighted_lists((starts, rows), gains, bases, first_row, needs_match=True)
        return self._lists[first_row]


class PrevalenceScorer(Scorer):
    def __init__(self, contents: Contents, rule: Rule) -> None:
        super().__init__(contents, rule)
        self.statistics = statistics_of(contents)

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        contents, present = self.contents, cues.bits.to_sparse()
        heaps, terms = empty_heaps(len(cues), k, search.limit), cue_terms(present, factors=present.weights())
        scans = [
            list_scan(
                self.statistics.lists_of(contents.segments[number], contents.first_rows[number]),
                search.excluded_rows(contents, number),
                terms,
                heaps,
            )
            for number in search.segment_numbers(contents)
        ]
        run_scans(scans, len(cues), contents.n_patterns, search.n_threads)
        return TopK.from_heaps(heaps)


def _sums_of(segment: Segment) -> _Sums:
    if segment not in _SUMS:
        block, kept = segment.block, segment.kept_rows()
        given, n_blank, has_given = np.zeros(block.n_features), np.zeros(block.n_features), False
        size = max(1, _CHUNK_ONES * block.n_rows // max(1, int(block.bits.weights().sum())))
        for first in range(0, len(kept), size):
            rows = kept[first : first + size]
            features = block.bits.take(rows).to_sparse().indices
            if block.frequencies is not None:
                frequencies = block.frequencies_at(rows)
                is_given = ~np.isnan(frequencies)
                given += np.bincount(features[is_given], frequencies[is_given], block.n_features)
                features, has_given = features[~is_given], has_given or bool(is_given.any())
            n_blank += np.bincount(features, minlength=block.n_features)
        _SUMS[segment] = _Sums(given if has_given else given[:0], n_blank)
    return _SUMS[segment]


def _on_grid(terms: Floats) -> Floats:
    return np.rint(terms * TERM_GRID) / TERM_GRID
