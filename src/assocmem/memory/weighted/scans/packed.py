"""Drive the scan for rules that give each feature its own cost, and lay those costs out for it."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits, SparseBits, frozen
from assocmem.core.likelihood import Floats, Likelihood, log_ratio, log_ratios, noise_model
from assocmem.core.threads import Job, useful_threads
from assocmem.inputs.cues import Cues
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.simd import FULL, LANES
from assocmem.kernels.weighted_costs import on_grid
from assocmem.kernels.weighted_packed import ListedCues, PackedRows, scan_packed
from assocmem.kernels.weighted_postings import CueTerms, WeightedLists
from assocmem.memory.backend import Search, TopK, empty_heaps
from assocmem.memory.stored.postings import posting_lists
from assocmem.memory.stored.prepared import prepared
from assocmem.memory.stored.segments import Contents, Segment
from assocmem.memory.weighted.priors import prior_costs
from assocmem.memory.weighted.scans.common import PAIRS_PER_THREAD, scan_in_groups
from assocmem.memory.weighted.scans.lists import cue_terms, list_scan, weighted_lists

# One call bounds this many words for a vector of cues, so it stays short even if no row can be skipped.
_WORDS_PER_CALL = 2**18
# A vector's tables take as long to fill as this many rows take to bound.
_ROWS_PER_TABLE = 2**10
# Cues are turned into lists of features this many at a time, which bounds the memory that the lists take.
_MAX_GROUP = 2**12


def terms_of(contents: Contents, rule: Likelihood) -> "Terms":
    """Return the terms of `rule`, which are worked out only once for these contents."""
    return prepared(contents, rule, Terms)


class Terms:
    """Costs in nats. They are 0 for an exact copy of the cue that has the greatest prior, and never less."""

    def __init__(self, contents: Contents, rule: Likelihood) -> None:
        self.model = noise_model(rule, contents)
        self._blank_frequency = rule.blank_frequency if rule.use_frequencies else None
        # A feature that the memory has never seen costs every pattern alike, unless none can ever be gained.
        unseen = 0 if np.any(rule.commission) else np.inf
        extra, missing = map(on_grid, log_ratios(self.model.omission, self.model.commission))
        self.costs = np.stack([np.append(extra, unseen), np.append(missing, 0)])
        self.greatest_prior, self._row_costs = 1 / max(1, contents.n_patterns), np.empty(0)
        if rule.prior is not None and contents.n_patterns:
            self._row_costs = on_grid(prior_costs(contents, rule))
            self.greatest_prior = 1 / np.exp(-self._row_costs).sum()
        self._packed: dict[int, PackedRows] = {}
        self._posted: dict[tuple[int, bool, bool], WeightedLists] = {}

    def layout_of(self, segment: Segment, first_row: int, cues: Cues) -> PackedRows | WeightedLists:
        bits, row_costs = segment.block.bits, self._row_costs[first_row : first_row + segment.n_rows]
        if isinstance(bits, PackedBits) and self._blank_frequency is None:
            if first_row not in self._packed:
                self._packed[first_row] = self._pack(bits, segment.removed, row_costs, first_row)
            return self._packed[first_row]
        if (key := (first_row, cues.absent is not None, cues.unknown is not None)) not in self._posted:
            self._posted[key] = self._post(segment, row_costs, *key)
        return self._posted[key]

    def _pack(
        self, bits: PackedBits, removed: NDArray[np.bool], row_costs: Floats, first_row: int
    ) -> PackedRows:
        costs = self.costs[:, : bits.n_features]
        # The finest scale at which no finite total reaches FULL, for cues no heavier than the patterns.
        heaviest, finite = int(bits.weights().max()), _finite(costs)
        most = min(finite.max(axis=0).sum(), np.sort(finite)[:, ::-1][:, :heaviest].sum())
        scale = float((FULL - 2) / (1 + most + _finite(row_costs).max(initial=0)))
        coarse_rows, coarse = (
            np.minimum(exact * scale, FULL).astype(np.uint16, order="C") for exact in (row_costs, costs)
        )
        words = frozen(np.asarray(bits.words).view(np.int64))
        return PackedRows(
            words, removed, row_costs, coarse_rows, self.costs, coarse, scale, heaviest, first_row
        )

    def _post(
        self, segment: Segment, row_costs: Floats, first_row: int, lists_absent: bool, lists_unknown: bool
    ) -> WeightedLists:
        """Lay out the gains of a cue's present features and, as a second kind, of its other listed ones."""
        list_starts, rows, frequencies = posting_lists(segment.block)
        features = np.repeat(np.arange(len(list_starts) - 1), np.diff(list_starts))
        extra, missing, matched = self.costs[0, features], self.costs[1, features], np.zeros(1)
        if self._blank_frequency is not None:
            shown = np.nan_to_num(frequencies, nan=self._blank_frequency)
            omission, commission = self.model.omission[features], self.model.commission[features]
            matched = on_grid(log_ratio(1 - omission, shown * (1 - omission) + (1 - shown) * commission))
            missing = on_grid(log_ratio(1 - commission, shown * omission + (1 - shown) * (1 - commission)))
        if_missing, is_vetoed = _finite(missing), np.isinf(missing).astype(np.int8)
        gains, lifted = (
            [_finite(extra) - _finite(matched)],
            [np.isinf(extra).astype(np.int8) - np.isinf(matched)],
        )
        bases, vetoes = np.zeros(segment.n_rows), np.zeros(segment.n_rows, np.int32)
        if lists_absent:
            # A pattern pays only for the features that the cue lists as absent.
            gains.append(-if_missing)
            lifted.append(-is_vetoed)
        else:
            # A pattern pays for all its features, and gets back those that are present or unknown.
            bases += np.bincount(rows, if_missing, segment.n_rows)
            vetoes += np.bincount(rows[is_vetoed > 0], minlength=segment.n_rows)
            gains[0] += if_missing
            lifted[0] += is_vetoed
            if lists_unknown:
                gains.append(if_missing)
                lifted.append(is_vetoed)
        if len(row_costs):
            bases += _finite(row_costs)
            vetoes += np.isinf(row_costs)
        return weighted_lists(
            (list_starts, rows), np.array(gains), bases, first_row, lifted=np.array(lifted), vetoes=vetoes
        )


def _finite(costs: Floats) -> Floats:
    return np.where(costs < np.inf, costs, 0)


def find_weighted(contents: Contents, cues: Cues, rule: Likelihood, search: Search, k: int) -> TopK:
    """Return each cue's `k` patterns of least cost."""
    terms, heaps = terms_of(contents, rule), empty_heaps(len(cues), k, search.limit)
    layouts = [
        terms.layout_of(contents.segments[number], contents.first_rows[number], cues)._replace(
            excluded=search.excluded_rows(contents, number)
        )
        for number in search.segment_numbers(contents)
    ]

    def scan(group: slice) -> Job:
        listed = _as_lists(cues, group)
        for layout in layouts:
            if isinstance(layout, PackedRows):
                yield from _scan_packed(layout, listed, heaps[group])
            else:
                scan_segment = list_scan(layout, layout.excluded, _as_terms(listed, terms), heaps[group])
                yield from scan_segment(slice(None))

    n_pairs = len(cues) * (contents.n_patterns + _ROWS_PER_TABLE)
    n_threads = useful_threads(search.n_threads, n_pairs, PAIRS_PER_THREAD)
    scan_in_groups(scan, len(cues), n_threads, most=_MAX_GROUP, lanes=LANES)
    return TopK.from_heaps(heaps)


def _as_lists(cues: Cues, group: slice) -> ListedCues:
    present = cues.bits.take(group).to_sparse()
    if (others := cues.unknown if cues.absent is None else cues.absent) is None:
        no_starts = frozen(np.zeros_like(present.starts))
        return ListedCues(present.starts, present.indices, no_starts, present.indices[:0], False)
    others = others.take(group).to_sparse()
    return ListedCues(present.starts, present.indices, others.starts, others.indices, cues.absent is not None)


def _scan_packed(rows: PackedRows, cues: ListedCues, heaps: Records) -> Job:
    n_rows, n_words = rows.words.shape
    most_rows = max(_ROWS_PER_TABLE, _WORDS_PER_CALL // max(1, n_words))
    n_cues = LANES * max(1, most_rows // (n_rows + _ROWS_PER_TABLE))
    for start in range(0, n_rows, most_rows):
        for first in range(0, len(heaps), n_cues):
            scan_packed(
                rows, start, min(start + most_rows, n_rows), cues, first, heaps[first : first + n_cues]
            )
            yield


def _as_terms(cues: ListedCues, terms: Terms) -> CueTerms:
    """List each cue's present features and then its others. A pattern pays for the present that it lacks."""
    n_cues, extra = len(cues.starts) - 1, terms.costs[0].take(cues.present, mode="clip")
    owners = np.repeat(np.arange(n_cues), np.diff(cues.starts))
    starts = cues.starts + cues.other_starts
    is_present = np.zeros(starts[-1], np.bool)
    is_present[np.arange(len(owners)) + cues.other_starts[owners]] = True
    features = np.empty(starts[-1], np.int32)
    features[is_present], features[~is_present] = cues.present, cues.others
    return cue_terms(
        SparseBits(starts, features, terms.costs.shape[1]),
        kinds=(~is_present).view(np.int8),
        is_present=is_present,
        costs=np.bincount(owners, _finite(extra), n_cues).astype(np.float64),
        vetoes=np.bincount(owners[np.isinf(extra)], minlength=n_cues),
    )
