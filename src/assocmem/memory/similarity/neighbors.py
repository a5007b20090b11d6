"""Put a memory's own patterns to it as cues, each against all the others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from assocmem.core.patterns import Patterns
from assocmem.core.rules import Rule
from assocmem.inputs.cues import Cues, cues_of
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.memory.answers.results import Hits
from assocmem.memory.answers.status import Judge
from assocmem.memory.asking import Question, ask
from assocmem.memory.backend import Backend, Counts, Matches, Search, TopK
from assocmem.memory.stored.segments import Contents

# A step of a pass over all pairs holds about this many, in some 100 MB.
PAIRS_PER_STEP = 2**20
# It has at most this many cues, enough for each of many threads to share its reads among a full group.
MOST_CUES_PER_STEP = 2**13


@dataclass(frozen=True)
class _OthersOnly(Backend):
    """A back end for cues that are stored patterns, with their rows as ids. None of them meets itself."""

    backend: Backend

    def top_k(self, contents: Contents, cues: Cues, search: Search, k: int) -> TopK:
        entries = self.backend.top_k(contents, cues, search, k + 1).entries
        is_dropped = entries["row"] == cues.ids[:, None]
        # Older copies of a pattern come before it, so a list can be full without it.
        is_dropped[~is_dropped.any(axis=1), -1] = True
        others = entries[~is_dropped].reshape(len(entries), k + 1)
        others["row"][:, -1] = NO_ROW
        return TopK(others)

    def all_hits(self, contents: Contents, cues: Cues, search: Search) -> Matches:
        matches = self.backend.all_hits(contents, cues, search)
        return matches.where(matches.rows != np.repeat(cues.ids, matches.counts))


@dataclass(frozen=True, eq=False)
class SelfSearch:
    """What makes two stored patterns neighbours. Only the rows of `among` can be one, if it is given."""

    backend: Backend
    contents: Contents
    rule: Rule
    min_score: float | None
    among: Counts | None
    n_threads: int | None

    def hits(self, rows: Counts, k: int | None) -> Hits:
        """Return the `k` best others for the pattern of each row, or all that qualify."""
        question = self._ask(rows)
        matches = question.matches(k)
        judge = Judge(question.backend, question.scorer, question.cues, question.search, matches)
        named = Patterns(
            question.cues.bits, ids=self.contents.ids_at(rows), features=self.contents.vocabulary
        )
        return Hits(question.scorer, cues_of(named), matches, judge)

    def all_others(self, rows: Counts) -> Matches:
        """Return every neighbour of the pattern of each row."""
        return self._ask(rows).matches(None)

    def steps(self, rows: Counts) -> Iterator[tuple[slice, Matches]]:
        """Yield every neighbour of each of `rows`, for as many of them at a time as fit in a step."""
        start, size = 0, max(1, PAIRS_PER_STEP // max(1, self.contents.n_patterns))
        while start < len(rows):
            chosen = slice(start, min(start + size, len(rows)))
            matches = self.all_others(rows[chosen])
            yield chosen, matches
            start = chosen.stop
            fitting = size * PAIRS_PER_STEP // max(1, len(matches.rows))
            size = max(1, min(4 * size, fitting, MOST_CUES_PER_STEP))

    def _ask(self, rows: Counts) -> Question:
        contents = self.contents
        cues = cues_of(Patterns(contents.bits_at(rows), ids=rows, features=contents.vocabulary))
        backend = _OthersOnly(self.backend)
        return ask(
            backend,
            contents,
            cues,
            self.rule,
            min_score=self.min_score,
            among=self.among,
            n_threads=self.n_threads,
        )
