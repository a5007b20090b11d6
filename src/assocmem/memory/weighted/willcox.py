"""The scorer of `Willcox`: likelihoods from a probability matrix, and the test to do next."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, frozen, row_chunks, starts_of
from assocmem.core.evidence_rules import Willcox
from assocmem.core.names import Feature
from assocmem.core.results import Explanation
from assocmem.inputs.cues import Cues, count_known, take_cues
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.kernels.weighted_dense import CueLines, add_lines, list_lines
from assocmem.memory.backend import Counts, Floats, Search, TopK, empty_heaps
from assocmem.memory.confidence.posterior import Likelihoods, PosteriorScorer
from assocmem.memory.confidence.unstored import RELATIVE_CHANGE, RELATIVE_ODDS, log_stranger_odds
from assocmem.memory.explanations import Explainer, Pairs, plain_explanations
from assocmem.memory.stored.prepared import prepared
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.priors import prior_costs, smoothed_shares
from assocmem.memory.weighted.scans.dense import ScoreTable, find_dense, log_totals
from assocmem.memory.weighted.typical import EVEN, TypicalContents, is_probability_matrix, typical_of

# An explanation names each result that its pattern gives less often than this.
_ODD_RESULT = 0.25
# The next test is chosen for this many of a cue's best patterns, and the explanation names a few of them.
_N_CANDIDATES, _N_NAMED = 50, 3
# A smaller share of the probability would print as 0%.
_LEAST_NAMED_SHARE = 0.005
# In bits. The best test gives about this much where the best candidate has 99% and one rival has the rest.
_LEAST_INFORMATION = 0.05


class _Tables:
    def __init__(self, contents: TypicalContents, rule: Willcox) -> None:
        self.chances = np.clip(np.nan_to_num(contents.probabilities, nan=EVEN), rule.error, 1 - rule.error)
        self.of_patterns = _as_table(self.chances, 0 - prior_costs(contents, rule))
        self._kept_rows = contents.kept_rows()

    @cached_property
    def of_relatives(self) -> ScoreTable:
        usual = self.chances[self._kept_rows].mean(axis=0)
        return _as_table((1 - RELATIVE_CHANGE) * self.chances + RELATIVE_CHANGE * usual, None)

    @cached_property
    def of_stranger(self) -> Floats:
        """A value for each line."""
        kept = self.chances[self._kept_rows]
        return _as_lines(smoothed_shares(kept.sum(axis=0), len(kept))[None])[:, 0]


class WillcoxScorer(PosteriorScorer, Explainer):
    contents: TypicalContents

    def __init__(self, contents: Contents, rule: Willcox) -> None:
        if not is_probability_matrix(contents):
            raise ValueError(
                "the rule Willcox needs a memory of probabilities, from Patterns.from_probabilities or the "
                "layout probabilities; for other patterns, Likelihood allows for errors"
            )
        super().__init__(typical_of(contents), rule)
        self._tables = prepared(self.contents, rule, _Tables)
        self.log_priors = self._tables.of_patterns.bases

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        top = find_dense(self.contents, cues, search, k, self._tables.of_patterns, _lines_of(cues))
        return _without_untested(cues, top)

    def scan(self, cues: Cues, search: Search) -> tuple[TopK, Likelihoods]:
        lines, sums = _lines_of(cues), np.zeros(len(cues))
        top = find_dense(self.contents, cues, search, 1, self._tables.of_patterns, lines, sums)
        likelihoods = Likelihoods(log_totals(top, sums), partial(self._weigh_unstored, cues, search, lines))
        return _without_untested(cues, top), likelihoods

    def _weigh_unstored(self, cues: Cues, search: Search, lines: CueLines) -> Floats:
        sums = np.zeros(len(cues))
        top = find_dense(self.contents, cues, search, 1, self._tables.of_relatives, lines, sums)
        n_patterns = search.count_patterns(self.contents)
        relatives = log_totals(top, sums) + math.log(RELATIVE_ODDS / n_patterns)
        strangers = np.full(len(cues), log_stranger_odds(n_patterns))
        add_lines(self._tables.of_stranger, lines, strangers)
        return np.maximum(relatives, strangers)  # type: ignore[no-any-return]

    def explanations(self, pairs: Pairs) -> list[Explanation]:
        asked, places = np.unique(pairs.numbers, return_inverse=True)
        cues, plain = take_cues(pairs.cues, asked), plain_explanations(pairs)
        next_tests, results = self._next_tests(cues, pairs.among), _flags_of(cues)
        explained = []
        for explanation, place, row in zip(plain, places.tolist(), pairs.rows.tolist(), strict=True):
            if row == NO_ROW:
                explained.append(explanation)
                continue
            name, lines = next_tests[place]
            details = (*self._describe_results(results[place], row), *lines)
            explained.append(replace(explanation, details=details, next_test=name))
        return explained

    def _describe_results(self, results: NDArray[np.bool], row: int) -> list[str]:
        """Name the results that the pattern seldom gives, and those of which the matrix says nothing."""
        names, stored, lines = self.contents.vocabulary.names, self.contents.probabilities[row], []
        tests, signs = np.nonzero(results)
        chances = np.where(signs, stored[tests], 1 - stored[tests])
        odd = [
            f"{names[tests[at]]} {'-+'[signs[at]]} ({chances[at]:.0%})"
            for at in np.flatnonzero(chances < _ODD_RESULT).tolist()
        ]
        if odd:
            lines.append(f"unexpected: {', '.join(odd)}")
        if blank := [str(names[test]) for test in tests[np.isnan(chances)].tolist()]:
            lines.append(f"blank in the matrix: {', '.join(blank)}")
        return lines

    def _next_tests(self, cues: Cues, among: Counts | None) -> list[tuple[Feature | None, list[str]]]:
        """Choose each cue's unknown feature whose result has the most mutual information with the answer."""
        contents = self.contents
        chosen: list[tuple[Feature | None, list[str]]] = []
        search = Search(self.rule, among=among)
        k = min(_N_CANDIDATES, search.count_patterns(contents))
        if not k or not len(contents.vocabulary):
            return [(None, [])] * len(cues)
        for chunk in row_chunks(len(cues), 8 * k * len(contents.vocabulary)):
            top = self.top_k(part := take_cues(cues, chunk), search, k)
            rows, costs = np.where(top.rows == NO_ROW, 0, top.rows), top.entries["cost"][:, :-1]
            shares = np.exp(costs[:, :1] - costs)
            shares /= shares.sum(axis=1, keepdims=True)
            chances = self._tables.chances[rows]
            information = _entropy(np.einsum("ck,ckf->cf", shares, chances))
            information -= np.einsum("ck,ckf->cf", shares, _entropy(chances))
            information[_flags_of(part).any(axis=2)] = 0
            for candidates, odds, gains in zip(rows, shares, information, strict=True):
                test = int(gains.argmax())
                if gains[test] < _LEAST_INFORMATION:
                    chosen.append((None, []))
                else:
                    chosen.append(self._describe_test(test, candidates[:_N_NAMED], odds[:_N_NAMED]))
        return chosen

    def _describe_test(self, test: int, rows: Counts, shares: Floats) -> tuple[Feature | None, list[str]]:
        is_named = shares >= _LEAST_NAMED_SHARE
        is_named[0] = True
        name, rows = self.contents.vocabulary.names[test], rows[is_named]
        ids, chances = self.contents.ids_at(rows).tolist(), self.contents.probabilities[rows, test].tolist()
        candidates = [f"{id} {share:.0%}" for id, share in zip(ids, shares[is_named], strict=True)]
        positives = [
            f"{id} {'not known' if math.isnan(chance) else format(chance, '.0%')}"
            for id, chance in zip(ids, chances, strict=True)
        ]
        return name, [
            f"candidates: {', '.join(candidates)}",
            f"next test: {name} (positive in {', '.join(positives)})",
        ]


def _without_untested(cues: Cues, top: TopK) -> TopK:
    top.entries[count_known(cues) == 0] = empty_heaps(1, top.k)
    return top


def _results(cues: Cues) -> tuple[PackedBits, PackedBits]:
    """Return the memory's features that the cues are known to lack, and those that they have."""
    if cues.log_ratios is not None:
        raise ValueError("a memory of probabilities needs results that are 0, 1 or unknown, not soft cues")
    n_features = len(cues.vocabulary)
    every = PackedBits.from_array(np.ones(n_features, np.bool)).words

    def as_words(bits: Bits) -> NDArray[np.uint64]:
        return bits.to_packed().words[:, : every.shape[1]] & every

    present = as_words(cues.bits)
    if cues.absent is not None:
        absent = as_words(cues.absent)
    else:
        absent = every & ~(present if cues.unknown is None else present | as_words(cues.unknown))
    return PackedBits(absent, n_features), PackedBits(present, n_features)


def _flags_of(cues: Cues) -> NDArray[np.bool]:
    """Return `_results` in the shape (n_cues, n_features, 2)."""
    return np.stack([bits.to_array() for bits in _results(cues)], axis=2)


def _lines_of(cues: Cues) -> CueLines:
    absent, present = _results(cues)
    starts = starts_of(absent.weights() + present.weights())
    lines = np.empty(starts[-1], np.int32)
    list_lines(present.words, absent.words, lines)
    return CueLines(starts, frozen(lines))


def _as_table(chances: Floats, bases: Floats | None) -> ScoreTable:
    return ScoreTable.from_values(_as_lines(chances), bases)


def _as_lines(chances: Floats) -> Floats:
    """Line 2f holds ln(1 - p) for the feature f, and line 2f + 1 holds ln(p), in the order of `_results`."""
    n_rows, n_features = chances.shape
    return np.log(np.stack([1 - chances.T, chances.T], axis=1)).reshape(2 * n_features, n_rows)


def _entropy(chances: Floats) -> Floats:
    return -chances * np.log2(chances) - (1 - chances) * np.log2(1 - chances)
