"""Put a memory's own patterns to it as cues, each against all the others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.core.patterns import Patterns
from assocmem.core.rules import Rule
from assocmem.inputs.cues import Cues, cues_of
from assocmem.memory.answers import Hits
from assocmem.memory.asking import Question, ask
from assocmem.memory.backend import Backend, Counts, Matches
from assocmem.memory.judge import Judge, Probabilities
from assocmem.memory.segments import Contents

# A step of a pass over all pairs holds about this many, in some 100 MB.
PAIRS_PER_STEP = 2**20
# It has at most this many cues, enough for each of many threads to share its reads among a full group.
MOST_CUES_PER_STEP = 2**13


class _TieJudge(Judge):
    """A neighbour is a fact about two stored patterns and no guess at a source, so only a tie is marked."""

    @property
    def reports_confidence(self) -> bool:
        return False

    @property
    def probabilities(self) -> Probabilities:
        raise ValueError("neighbours are no guesses at the source of a cue, so they have no confidence")

    def find_trusted(self) -> NDArray[np.bool]:
        return np.ones(len(self.matches.rows), np.bool)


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
        question = self._ask(
            cues_of(
                Patterns(
                    self.contents.bits_at(rows),
                    ids=self.contents.ids_at(rows),
                    features=self.contents.vocabulary,
                )
            )
        )
        matches = _without_selves(question.matches(None if k is None else k + 1), rows, k)
        judge = _TieJudge(self.backend, question.scorer, question.cues, question.search, matches)
        return Hits(question.scorer, question.cues, matches, judge)

    def all_others(self, rows: Counts) -> Matches:
        """Return every neighbour of the pattern of each row."""
        question = self._ask(
            cues_of(Patterns(self.contents.bits_at(rows), features=self.contents.vocabulary))
        )
        return _without_selves(question.matches(None), rows, None)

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

    def _ask(self, cues: Cues) -> Question:
        options = {"min_score": self.min_score, "among": self.among, "n_threads": self.n_threads}
        return ask(self.backend, self.contents, cues, self.rule, **options)  # type: ignore[arg-type]


def _without_selves(matches: Matches, rows: Counts, k: int | None) -> Matches:
    matches = matches.where(matches.rows != np.repeat(rows, matches.counts))
    # Older copies of a pattern come before it, so a list can be full without it, and is then one too long.
    if k is None or not len(too_long := np.flatnonzero(matches.counts > k)):
        return matches
    assert matches.starts is not None
    assert matches.costs is not None
    lasts, is_kept = matches.starts[too_long + 1] - 1, np.ones(len(matches.rows), np.bool)
    is_kept[lasts] = False
    runners_up = (
        np.full(len(rows), np.inf) if matches.runner_up_costs is None else matches.runner_up_costs.copy()
    )
    runners_up[too_long] = matches.costs[lasts]
    return matches.where(is_kept)._replace(runner_up_costs=runners_up)
