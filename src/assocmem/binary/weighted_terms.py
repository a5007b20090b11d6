"""What a `Likelihood` makes of one memory: a cost for each feature and pattern, laid out for the kernels."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.binary.contents import Contents
from assocmem.binary.segment import Block, Segment
from assocmem.core.bits import PackedBits, frozen, starts_of
from assocmem.core.likelihood import Floats, Likelihood
from assocmem.kernels.scan_weighted import TERM_GRID, PackedRows, Postings
from assocmem.kernels.simd import FULL

# Each entry lives as long as both its memory and its rule. Rules go by identity: comparing rates takes time.
_TERMS: weakref.WeakKeyDictionary[Contents, dict[int, "Terms"]] = weakref.WeakKeyDictionary()
_LISTS: weakref.WeakKeyDictionary[Block, tuple[NDArray[Any], ...]] = weakref.WeakKeyDictionary()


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
        extra, missing = _log_ratio(1 - omission, commission), _log_ratio(1 - commission, omission)
        self.costs = np.stack([np.append(extra, unknown), np.append(missing, 0)])
        self.greatest_prior, self._row_costs = 1 / max(1, contents.n_patterns), np.empty(0)
        if rule.prior is not None and contents.n_patterns:
            rows = contents.kept_rows()
            prior = rule.prior_for(contents.ids_at(rows))
            if not prior.any():
                raise ValueError("the prior gives every stored pattern a weight of 0")
            self.greatest_prior = 1 / (prior / prior.max()).sum()
            self._row_costs = np.zeros(contents.first_rows[-1])
            self._row_costs[rows] = _log_ratio(prior.max(), prior)
        self._laid_out: dict[int, PackedRows | Postings] = {}

    def layout_of(self, segment: Segment, first_row: int) -> PackedRows | Postings:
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

    def _post(self, segment: Segment, row_costs: Floats, first_row: int) -> Postings:
        list_starts, rows, frequencies = _lists_of(segment.block)
        features = np.repeat(np.arange(len(list_starts) - 1), np.diff(list_starts))
        extra, missing, matched = self.costs[0, features], self.costs[1, features], np.zeros(1)
        if self._blank_frequency is not None:
            shown = np.nan_to_num(frequencies, nan=self._blank_frequency)
            omission, commission = self.omission[features], self.commission[features]
            matched = _log_ratio(1 - omission, shown * (1 - omission) + (1 - shown) * commission)
            missing = _log_ratio(1 - commission, shown * omission + (1 - shown) * (1 - commission))
        gains = _finite(extra) + _finite(missing) - _finite(matched)
        lifted = np.isinf(extra).astype(np.int8) + np.isinf(missing) - np.isinf(matched)

        bases = np.bincount(rows, _finite(missing), segment.n_rows).astype(np.float64)
        vetoes = np.bincount(rows[np.isinf(missing)], minlength=segment.n_rows).astype(np.int32)
        if len(row_costs):
            bases += _finite(row_costs)
            vetoes += np.isinf(row_costs)
        if len(segment.removed):
            vetoes += segment.removed
        allowed = np.flatnonzero(vetoes == 0)
        cheapest = allowed[np.argsort(bases[allowed], kind="stable")].astype(np.int32)
        run_ends = np.searchsorted(bases[cheapest], bases[cheapest], side="right").astype(np.int32)
        by_row = bases, vetoes, cheapest, run_ends
        return Postings(list_starts, rows, gains, lifted, *by_row, self.costs[0], first_row)


def _lists_of(block: Block) -> tuple[NDArray[Any], ...]:
    """Return where each feature's list starts, and the row and the frequency of each posting."""
    if block not in _LISTS:
        bits = block.bits.to_sparse()
        order = np.argsort(bits.indices, kind="stable")
        _LISTS[block] = (
            starts_of(np.bincount(bits.indices, minlength=bits.n_features)),
            bits.row_of_each_one()[order].astype(np.int32),
            np.full(1, np.nan) if block.frequencies is None else block.frequencies[order],
        )
    return _LISTS[block]


def _log_ratio(greater: Any, less: Floats) -> Floats:
    """Return ln(greater / less) on the kernels' grid. 0 / 0 is 1: such a feature tells no pattern apart."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmax(np.rint((np.log(greater) - np.log(less)) * TERM_GRID) / TERM_GRID, 0)  # type: ignore[no-any-return]


def _finite(costs: Floats) -> Floats:
    return np.where(costs < np.inf, costs, 0)
