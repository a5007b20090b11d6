"""Drive the scan for rules that give each feature its own cost, and lay those costs out for it."""

import weakref
from typing import Any

import numpy as np

from assocmem.core.bits import Bits, PackedBits, SparseBits, frozen
from assocmem.core.likelihood import Floats, Likelihood, log_ratio, log_ratios
from assocmem.core.threads import Job, count_threads, run_jobs
from assocmem.kernels.scan_layout import Records
from assocmem.kernels.simd import FULL, LANES
from assocmem.kernels.weighted_costs import TERM_GRID
from assocmem.kernels.weighted_packed import PackedRows, scan_packed
from assocmem.kernels.weighted_postings import WeightedLists
from assocmem.memory.backend import Search, TopK, empty_heaps
from assocmem.memory.cpu_lists import cue_terms, list_scan, weighted_lists
from assocmem.memory.postings import posting_lists
from assocmem.memory.segments import Contents, Segment

# Each entry lives as long as both its memory and its rule. Rules go by identity: comparing rates takes time.
_TERMS: weakref.WeakKeyDictionary[Contents, dict[int, "Terms"]] = weakref.WeakKeyDictionary()

# One call bounds this many words for a vector of cues, so it stays short even if no row can be skipped.
_WORDS_PER_CALL = 2**18
# A vector's tables take as long to fill as this many rows take to bound.
_ROWS_PER_TABLE = 2**10
_PAIRS_PER_THREAD = 500_000
_MAX_GROUP = 2**12


def terms_of(contents: Contents, rule: Likelihood) -> "Terms":
    """Return the terms of `rule`, which are worked out only once for these contents."""
    by_rule = _TERMS.setdefault(contents, {})
    if (terms := by_rule.get(key := id(rule))) is None:
        terms = by_rule[key] = Terms(contents, rule)
        terms.watcher = weakref.ref(rule, lambda _: by_rule.pop(key, None))
    return terms


class Terms:
    """Costs in nats. They are 0 for an exact copy of the cue that has the greatest prior, and never less."""

    watcher: weakref.ref[Likelihood]
    """Held only so that its callback runs when the rule is gone."""

    def __init__(self, contents: Contents, rule: Likelihood) -> None:
        rule.check_store(contents)
        self.omission, self.commission = omission, commission = rule.rates_for(contents.vocabulary)
        self.calibration = rule.calibration_for(contents.n_patterns)
        self.backgrounds = rule.backgrounds_for(contents.vocabulary)
        self._blank_frequency = rule.blank_frequency if rule.use_frequencies else None
        # A feature that the memory has never seen costs every pattern alike, unless none can ever be gained.
        unknown = 0 if np.any(rule.commission) else np.inf
        extra, missing = map(_on_grid, log_ratios(omission, commission))
        self.costs = np.stack([np.append(extra, unknown), np.append(missing, 0)])
        self.greatest_prior, self._row_costs = 1 / max(1, contents.n_patterns), np.empty(0)
        if rule.prior is not None and contents.n_patterns:
            rows = contents.kept_rows()
            prior = rule.prior_for(contents.ids_at(rows))
            if not prior.any():
                raise ValueError("the prior gives every stored pattern a weight of 0")
            self.greatest_prior = 1 / (prior / prior.max()).sum()
            self._row_costs = np.zeros(contents.first_rows[-1])
            self._row_costs[rows] = _on_grid(log_ratio(prior.max(), prior))
        self._laid_out: dict[int, PackedRows | WeightedLists] = {}

    def layout_of(self, segment: Segment, first_row: int) -> PackedRows | WeightedLists:
        if first_row not in self._laid_out:
            bits, row_costs = segment.block.bits, self._row_costs[first_row : first_row + segment.n_rows]
            if isinstance(bits, PackedBits) and self._blank_frequency is None:
                self._laid_out[first_row] = self._pack(bits, segment.removed, row_costs, first_row)
            else:
                self._laid_out[first_row] = self._post(segment, row_costs, first_row)
        return self._laid_out[first_row]

    def _pack(self, bits: PackedBits, removed: Any, row_costs: Floats, first_row: int) -> PackedRows:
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

    def _post(self, segment: Segment, row_costs: Floats, first_row: int) -> WeightedLists:
        list_starts, rows, frequencies = posting_lists(segment.block)
        features = np.repeat(np.arange(len(list_starts) - 1), np.diff(list_starts))
        extra, missing, matched = self.costs[0, features], self.costs[1, features], np.zeros(1)
        if self._blank_frequency is not None:
            shown = np.nan_to_num(frequencies, nan=self._blank_frequency)
            omission, commission = self.omission[features], self.commission[features]
            matched = _on_grid(log_ratio(1 - omission, shown * (1 - omission) + (1 - shown) * commission))
            missing = _on_grid(log_ratio(1 - commission, shown * omission + (1 - shown) * (1 - commission)))
        gains = _finite(extra) + _finite(missing) - _finite(matched)
        lifted = np.isinf(extra).astype(np.int8) + np.isinf(missing) - np.isinf(matched)

        bases = np.bincount(rows, _finite(missing), segment.n_rows).astype(np.float64)
        vetoes = np.bincount(rows[np.isinf(missing)], minlength=segment.n_rows).astype(np.int32)
        if len(row_costs):
            bases += _finite(row_costs)
            vetoes += np.isinf(row_costs)
        return weighted_lists((list_starts, rows), gains, bases, first_row, lifted=lifted, vetoes=vetoes)


def _on_grid(costs: Floats) -> Floats:
    return np.rint(costs * TERM_GRID) / TERM_GRID


def _finite(costs: Floats) -> Floats:
    return np.where(costs < np.inf, costs, 0)


def find_weighted(contents: Contents, cues: Bits, rule: Likelihood, search: Search, k: int) -> TopK:
    """Return each cue's `k` patterns of least cost."""
    terms, heaps = terms_of(contents, rule), empty_heaps(len(cues), k, search.limit)
    layouts = [
        terms.layout_of(contents.segments[number], contents.first_rows[number])._replace(
            excluded=search.excluded_rows(contents, number)
        )
        for number in search.segment_numbers(contents)
    ]
    n_useful = len(cues) * (contents.n_patterns + _ROWS_PER_TABLE) // _PAIRS_PER_THREAD
    n_threads = max(1, min(count_threads(search.n_threads), n_useful))
    size = min(_MAX_GROUP, LANES * max(1, -(-len(cues) // (LANES * n_threads))))

    def scan(group: slice) -> Job:
        listed = (cues if size >= len(cues) else cues.take(group)).to_sparse()
        for layout in layouts:
            if isinstance(layout, PackedRows):
                yield from _scan_packed(layout, listed, heaps[group])
            else:
                yield from _scan_postings(layout, terms.costs[0], listed, heaps[group])

    run_jobs([scan(slice(first, first + size)) for first in range(0, len(cues), size)], n_threads)
    return TopK.from_heaps(heaps)


def _scan_packed(rows: PackedRows, cues: SparseBits, heaps: Records) -> Job:
    n_rows, n_words = rows.words.shape
    most_rows = max(_ROWS_PER_TABLE, _WORDS_PER_CALL // max(1, n_words))
    n_cues = LANES * max(1, most_rows // (n_rows + _ROWS_PER_TABLE))
    for start in range(0, n_rows, most_rows):
        for first in range(0, len(cues), n_cues):
            starts, stop = cues.starts[first : first + n_cues + 1], min(start + most_rows, n_rows)
            scan_packed(rows, start, stop, starts, cues.indices, heaps[first : first + n_cues])
            yield


def _scan_postings(lists: WeightedLists, extra_costs: Floats, cues: SparseBits, heaps: Records) -> Job:
    """The last of `extra_costs` is for any feature that the memory has never seen."""
    extra, owners = extra_costs.take(cues.indices, mode="clip"), cues.row_of_each_one()
    costs = np.bincount(owners, _finite(extra), len(cues)).astype(np.float64)
    terms = cue_terms(cues, costs=costs, vetoes=np.bincount(owners[np.isinf(extra)], minlength=len(cues)))
    return list_scan(lists, lists.excluded, terms, heaps)(slice(None))
