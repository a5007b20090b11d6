"""The scorer of `Prevalence` without a hierarchy, and the statistics of the stored patterns that it needs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.prevalence import BACKGROUND, BLANK_FREQUENCY
from assocmem.core.rules import Rule
from assocmem.inputs.cues import Cues
from assocmem.inputs.records import RecordSchema
from assocmem.kernels.weighted_columns import MAX_CUE_WEIGHT, IndexedRows
from assocmem.kernels.weighted_costs import on_grid
from assocmem.kernels.weighted_postings import WeightedLists
from assocmem.memory.backend import Counts, Floats, Search, TopK, empty_heaps
from assocmem.memory.scorer import Scorer
from assocmem.memory.stored.postings import posting_lists
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents, Segment
from assocmem.memory.weighted.priors import smoothed_shares
from assocmem.memory.weighted.scans.columns import column_scan, indexed_rows
from assocmem.memory.weighted.scans.lists import cue_terms, list_scan, run_scans, weighted_lists


class _Given(NamedTuple):
    """For each feature, the frequencies that the stored patterns of one segment give."""

    sums: Floats
    counts: Counts


def has_frequencies(contents: Contents) -> bool:
    """Say whether any pattern that is stored now has a frequency."""
    return any(each.block.has_frequencies and _given_in(each).counts.any() for each in contents.segments)


@prepared_once
def statistics_of(contents: Contents) -> "Statistics":
    return Statistics(contents)


class Statistics:
    """How common each feature is among the patterns that are stored now. `Prevalence` has the symbols."""

    def __init__(self, contents: Contents) -> None:
        self.has_frequencies = has_frequencies(contents)
        self.blank_frequency = BLANK_FREQUENCY if self.has_frequencies else 1.0
        self.totals = np.zeros(len(contents.vocabulary))
        """For each feature, the sum of its frequencies."""
        for segment in contents.segments:
            sums, counts = _given_in(segment) if segment.block.has_frequencies else (0, 0)
            n_blank = segment.feature_counts - counts
            self.totals[: len(n_blank)] += sums + self.blank_frequency * n_blank
        self.mean_length = float(self.totals.sum() / max(1, contents.n_patterns)) or 1.0
        schema = contents.schema
        self._weights = (
            schema.weights_of(contents.vocabulary)
            if isinstance(schema, RecordSchema)
            else np.ones(len(self.totals))
        )
        self._n_patterns = contents.n_patterns
        self._lists: dict[int, WeightedLists] = {}
        self._indexed: dict[int, IndexedRows] = {}

    def gains(self, totals: Floats, frequencies: Floats | float = 1.0) -> Floats:
        """Return what a pattern gains for a cue's features of these `totals`, if it has them so often."""
        prevalences = smoothed_shares(totals, self._n_patterns)
        return on_grid(np.log1p(frequencies / (BACKGROUND * prevalences)))

    def penalties(self, lengths: NDArray[np.number]) -> Floats:
        """Return what patterns of these lengths pay for each feature of a cue."""
        return on_grid(np.log1p(lengths / (BACKGROUND * self.mean_length)))

    @cached_property
    def average_gains(self) -> Floats:
        """What a pattern of average length nets for each feature, and last for one that it alone has."""
        gains = self.gains(np.append(np.maximum(self.totals, 1), 1)) * np.append(self._weights, 1)
        return np.maximum(gains - self.penalties(np.array(self.mean_length)), 0)  # type: ignore[no-any-return]

    def lists_of(self, segment: Segment, first_row: int) -> WeightedLists:
        if first_row not in self._lists:
            starts, rows, given = posting_lists(segment.block)
            frequencies = np.broadcast_to(np.nan_to_num(given, nan=self.blank_frequency), rows.shape)
            features = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            gains = self.gains(self.totals[features], frequencies) * self._weights[features]
            bases = self.penalties(np.bincount(rows, frequencies, segment.n_rows))
            self._lists[first_row] = weighted_lists((starts, rows), gains, bases, first_row, needs_match=True)
        return self._lists[first_row]

    def indexed_rows(self, segment: Segment, first_row: int) -> IndexedRows:
        """Lay out a segment of a memory that has no frequencies."""
        if first_row not in self._indexed:
            index = segment.block.index
            gains = self.gains(self.totals[index.features]) * self._weights[index.features]
            bases = self.penalties(index.weights)
            self._indexed[first_row] = indexed_rows(index, gains, bases, first_row)
        return self._indexed[first_row]


class PrevalenceScorer(Scorer):
    """Its scores are logarithms of Bayes factors as they stand."""

    def __init__(self, contents: Contents, rule: Rule) -> None:
        super().__init__(contents, rule)
        self.statistics = statistics_of(contents)

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        contents, statistics, present = self.contents, self.statistics, cues.bits.to_sparse()
        heaps, weights, scans = empty_heaps(len(cues), k, search.limit), present.weights(), []
        needs_lists = statistics.has_frequencies or weights.max(initial=0) > MAX_CUE_WEIGHT
        terms = cue_terms(present, factors=weights) if needs_lists else None
        for number in search.segment_numbers(contents):
            place = contents.segments[number], contents.first_rows[number]
            excluded = search.excluded_rows(contents, number)
            if terms is None:
                scans.append(column_scan(statistics.indexed_rows(*place), excluded, present, heaps))
            else:
                scans.append(list_scan(statistics.lists_of(*place), excluded, terms, heaps))
        run_scans(scans, len(cues), contents.n_patterns, search.n_threads)
        return TopK.from_heaps(heaps)


@prepared_once
def _given_in(segment: Segment) -> _Given:
    block, rows = segment.block, segment.kept_rows()
    features, frequencies = block.take(rows).to_sparse().indices, block.frequencies_at(rows)
    is_given = ~np.isnan(frequencies)
    return _Given(
        np.bincount(features[is_given], frequencies[is_given], block.n_features).astype(np.float64),
        np.bincount(features[is_given], minlength=block.n_features),
    )
