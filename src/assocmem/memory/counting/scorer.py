"""The scorer of the rules that depend only on the counts of matched, missing and extra features."""

import math
from dataclasses import replace

import numpy as np

from assocmem.core.checks import MAX_WEIGHT
from assocmem.core.names import IdColumn
from assocmem.core.rules import Formula, Matcher, Rule
from assocmem.inputs.cues import Cues, count_known, take_cues
from assocmem.kernels.scan_layout import NO_ROW, Records
from assocmem.memory.backend import Counts, Floats, Matches, Search, TopK, empty_heaps, reopen_heaps
from assocmem.memory.counting.choice import ROWS_PER_SAMPLED, suits_rows, suits_sampling
from assocmem.memory.counting.codebook import find_in_codebook, suits_codebook
from assocmem.memory.counting.hashes import hash_scan
from assocmem.memory.counting.hits import HitScan, find_all, matches_of_one_cue
from assocmem.memory.counting.indexed import Scanner, find_best
from assocmem.memory.counting.rows import RowScanner, find_by_rows, find_in_one_tile, is_one_tile
from assocmem.memory.counting.subsets import subset_scan
from assocmem.memory.scorer import Scorer
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.segments import Contents, Segment

# Indexing a pattern takes about as long as scanning it for this many cues.
_SCANS_PER_INDEXING = 1000
# A limit from a sample allows for this many standard deviations, so that about one cue in 500 is asked again.
_SAMPLE_DEVIATIONS = 3.5


class CountScorer(Scorer):
    prunes_by_k = True

    def __init__(self, contents: Contents, rule: Rule) -> None:
        self.contents, self.rule = contents, rule
        self.has_evidence = rule.cost.formula == Formula.ADAPTIVE

    def top_k(self, cues: Cues, search: Search, k: int) -> TopK:
        if self._is_one_call(cues, search, k):
            best = empty_heaps(1, k, search.limit)
            find_in_one_tile(self.contents, cues.bits, search, 0, best)
            return TopK(best)
        if (rows := self._few_rows(cues, search)) is not None:
            top = self._gathered(rows).top_k(cues, search._replace(among=None, segments=None), k)
            top.entries["row"] = np.append(rows, NO_ROW).take(top.entries["row"], mode="clip")
            return top
        if cues.is_complete:
            return self._top_of_complete(cues, search, k)
        is_partial = count_known(cues) < len(self.contents.vocabulary)
        if is_partial.all():
            return self._top_by_rows(cues, search, k)
        complete, partial = np.flatnonzero(~is_partial), np.flatnonzero(is_partial)
        tops = (
            self._top_of_complete(take_cues(cues, complete), search, k),
            self._top_by_rows(take_cues(cues, partial), search, k),
        )
        return TopK(np.concatenate([top.entries for top in tops])[np.argsort(np.append(complete, partial))])

    def all_hits(self, cues: Cues, search: Search) -> Matches:
        if not cues.is_complete:
            return super().all_hits(cues, search)
        if self._is_one_call(cues, search, 1):
            room, limits = np.empty(self.contents.first_rows[-1], np.int64), empty_heaps(1, 1, search.limit)
            n_hits = find_in_one_tile(self.contents, cues.bits, search, 0, limits, room)
            return matches_of_one_cue(self.contents, cues, search, room[:n_hits])
        if (rows := self._few_rows(cues, search)) is not None:
            hits = self._gathered(rows).all_hits(cues, search._replace(among=None, segments=None))
            return hits._replace(rows=rows[hits.rows])
        contents, indexed = self.contents, []
        scans: list[HitScan] = []
        for number in search.segment_numbers(contents):
            if suits_rows(contents.segments[number], cues.bits, search, 1):
                scan = subset_scan(contents, cues.bits, search, number)
                scans.append(scan or RowScanner(contents, cues, search, number).calls)
            elif scan := hash_scan(contents, cues.bits, search, number):
                scans.append(scan)
            else:
                indexed.append(number)
        if indexed:
            scans.append(Scanner(contents, cues.bits, search._replace(segments=indexed), False).calls)
        return find_all(contents, cues, search, scans)

    def scores(self, cues: Cues, matches: Matches) -> Floats:
        if not self._is_ranked_by_extra_first():
            return super().scores(cues, matches)
        assert matches.costs is not None
        extra, n_missing = np.divmod(matches.costs, MAX_WEIGHT + 1)
        return 0 - extra * (len(self.contents.vocabulary) + 1) - n_missing  # type: ignore[no-any-return]

    def cost_limit(self, cues: Cues, min_score: float) -> float:
        if not self._is_ranked_by_extra_first():
            return -min_score
        extra, n_missing = divmod(math.floor(-min_score), len(self.contents.vocabulary) + 1)
        return extra * (MAX_WEIGHT + 1) + min(n_missing, MAX_WEIGHT)

    def _is_ranked_by_extra_first(self) -> bool:
        return isinstance(self.rule, Matcher) and self.rule.rank == "extra"

    def _is_one_call(self, cues: Cues, search: Search, k: int) -> bool:
        """Say whether this is a lone cue for a small memory, where choosing a scan would outlast the scan."""
        segments = self.contents.segments
        return len(segments) == 1 and search.segments is None and is_one_tile(segments[0].block, cues, k)

    def _top_of_complete(self, cues: Cues, search: Search, k: int) -> TopK:
        contents, n_cues = self.contents, len(cues.bits)
        if k == 1 < n_cues and suits_codebook(contents, cues.bits, search):
            return find_in_codebook(contents, cues.bits, search)
        best = empty_heaps(n_cues, k, search.limit)
        if not suits_sampling(contents, n_cues, search, k):
            return self._fill(best, cues, search)
        best["cost"][:, :k] = limits = self._likely_limits(cues, search, k)
        top = self._fill(best, cues, search)
        if len(cut_short := np.flatnonzero((top.rows[:, -1] == NO_ROW) & (limits[:, 0] < search.limit))):
            again = empty_heaps(len(cut_short), k, search.limit)
            top.entries[cut_short] = self._fill(again, take_cues(cues, cut_short), search).entries
        return top

    def _fill(self, best: Records, cues: Cues, search: Search) -> TopK:
        """Fill vacant lists, from each segment by the scan that suits it."""
        contents, k = self.contents, best.shape[1] - 1
        by_rows: list[int] = []
        indexed: list[int] = []
        for number in search.segment_numbers(contents):
            if suits_rows(contents.segments[number], cues.bits, search, k):
                by_rows.append(number)
            else:
                indexed.append(number)
        if by_rows:
            find_by_rows(contents, cues, search, by_rows, best)
            if not indexed:
                return TopK(best)
            search = Search(*search[:4], indexed, search.n_threads)  # A third of the time of `_replace`.
            reopen_heaps(best)
        return find_best(contents, cues.bits, search, best)

    def _top_by_rows(self, cues: Cues, search: Search, k: int) -> TopK:
        best = empty_heaps(len(cues), k, search.limit)
        find_by_rows(self.contents, cues, search, search.segment_numbers(self.contents), best)
        return TopK(best)

    def _likely_limits(self, cues: Cues, search: Search, k: int) -> Floats:
        """Return a column of costs that at least `k` patterns very likely reach, judged by a sample."""
        if (rows := search.among) is None and self.contents.n_patterns < self.contents.first_rows[-1]:
            rows = self.contents.kept_rows()
        places = np.arange(0, search.count_patterns(self.contents), ROWS_PER_SAMPLED)
        sample, expected = self._gathered(places if rows is None else rows[places]), k / ROWS_PER_SAMPLED
        depth = math.ceil(expected + _SAMPLE_DEVIATIONS * math.sqrt(expected))
        return sample._top_by_rows(cues, search._replace(among=None), depth).entries["cost"][:, -2:-1]

    def _few_rows(self, cues: Cues, search: Search) -> Counts | None:
        """Return the rows that compete, if indexing them alone is quicker than skipping all the others."""
        if (rows := search.among) is None:
            return None
        if search.segments is not None:
            owners = np.searchsorted(self.contents.first_rows, rows, side="right") - 1
            rows = rows[np.isin(owners, search.segments)]
        # Excluded patterns are scanned too, and prune nothing, so skipping costs about twice a plain scan.
        is_few = len(rows) * (_SCANS_PER_INDEXING + len(cues)) <= 2 * len(cues) * self.contents.first_rows[-1]
        return rows if is_few and 2 * len(rows) <= self.contents.first_rows[-1] else None

    def _gathered(self, rows: Counts) -> "CountScorer":
        segments = (Segment(Block(self.contents.bits_at(rows), IdColumn(rows))),) if len(rows) else ()
        return CountScorer(replace(self.contents, segments=segments), self.rule)
