"""From cues to answers: align the cues, put them to a back end, and hand what it finds to a judge."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits
from assocmem.core.checks import MAX_HITS, check_probability
from assocmem.core.rules import Adaptive, Rule, not_a_rule
from assocmem.inputs.codec import Codec
from assocmem.inputs.cues import Cues, CuesLike, align_cues, as_cues, take_cues
from assocmem.kernels.repeated_cues import number_cues
from assocmem.kernels.scan_layout import ANY_COST, NO_ROW
from assocmem.memory.answers.results import Hits, Recalled
from assocmem.memory.answers.status import CUES_AT_A_TIME, Judge, Probabilities
from assocmem.memory.backend import Backend, Counts, Matches, Search, TopK, check_hits
from assocmem.memory.confidence.posterior import PosteriorScorer
from assocmem.memory.confidence.rivals import CLEAR_LEAD, depth_for, find_guesses, probabilities
from assocmem.memory.cpu import CPU, default_rule, scorer_for
from assocmem.memory.pairs import with_costs
from assocmem.memory.scorer import Scorer, collect
from assocmem.memory.stored.segments import Contents

# From this many cues on, finding the repeats takes under 1% of a scan, and each is answered only once.
_MANY_CUES = 20_000
# A larger table of hashes would leave the cache.
_MAX_TABLE_BITS = 20
# A result that may be too large is first estimated from one cue in this many, which adds about 1%.
_CUES_PER_SAMPLED = 256
_LEAST_SAMPLED = 16


def aligned_cues(contents: Contents, cues: CuesLike) -> Cues:
    """Put cues in any form into the columns of a memory."""
    schema, vocabulary = contents.schema, contents.vocabulary
    is_coded = schema is not None and isinstance(schema, Codec)
    return align_cues(schema.to_cues(cues, vocabulary) if is_coded else as_cues(cues, vocabulary), vocabulary)  # type: ignore[union-attr]


@dataclass(slots=True, eq=False)
class Question:
    """Aligned cues, and all that is asked about them but the number of answers."""

    backend: Backend
    scorer: Scorer
    cues: Cues
    search: Search
    min_score: float | None
    min_confidence: float | None

    def recall(self) -> Recalled:
        if type(self.search.rule) is Adaptive:
            # Knowing the lead over the runner-up settles most statuses without a second scan.
            self.search = Search(self.search.rule, self.search.limit, CLEAR_LEAD, *self.search[3:])
        judge, numbers = self._judged(1, has_one_place=True)
        matches = judge.matches if numbers is None else judge.matches.of_cues(numbers)[0]
        return Recalled(self.scorer, self.cues, matches, judge, numbers)

    def search_for(self, k: int | None) -> Hits:
        """Return each cue's `k` best patterns, or for None all that qualify."""
        judge, numbers = self._judged(self._checked(k), has_one_place=False)
        if numbers is None:
            return Hits(self.scorer, self.cues, judge.matches, judge)
        check_hits(int(judge.matches.counts[numbers].sum()))
        matches, places = judge.matches.of_cues(numbers)
        return Hits(self.scorer, self.cues, matches, judge, places)

    def screen(self) -> Hits:
        """Return every pattern that qualifies, each as `found`."""
        return Hits(self.scorer, self.cues, self._all_hits(self.cues))

    def matches(self, k: int | None) -> Matches:
        """Return what `search_for` does, bare and unjudged."""
        return self._passing(self.cues, self._best(self.cues, self._checked(k)))

    def _checked(self, k: int | None) -> int:
        n_patterns = self.search.count_patterns(self.scorer.contents)
        k = max(1, n_patterns if k is None else min(k, n_patterns))
        if not self._expects_few():
            check_hits(k * len(self.cues))
        return k

    def _passing(self, cues: Cues, matches: Matches) -> Matches:
        if self.min_score is None or (passes := self.scorer.scores(cues, matches) >= self.min_score).all():
            return matches
        return matches.where(passes)

    def _expects_few(self) -> bool:
        rule = self.search.rule
        return self.search.limit < ANY_COST or (not rule.is_weighted and rule.cost.has_filter)

    def _judged(self, k: int, *, has_one_place: bool) -> tuple[Judge, NDArray[np.int32] | None]:
        """Answer the distinct cues. Also return the place of each cue among those, if any was a repeat."""
        cues, numbers = _distinct(self.cues)
        scorer, search, known, likelihoods = self.scorer, self.search, None, None
        needs_rivals = self.min_confidence is not None or search.rule.is_calibrated or not scorer.prunes_by_k
        needs_rivals = needs_rivals and not isinstance(scorer, PosteriorScorer)
        if needs_rivals and scorer.has_evidence and self.min_score is None and k <= self._depth():
            matches, known = self._with_probabilities(cues, k, has_one_place)
        elif has_one_place and isinstance(scorer, PosteriorScorer) and self.backend is CPU:
            # Likelihoods are summed over every pattern, so `min_score` is applied only afterwards.
            top, likelihoods = scorer.scan(cues, search._replace(limit=ANY_COST))
            matches = top.firsts()
        elif has_one_place:
            top = self.backend.top_k(scorer.contents, cues, search, 1)
            matches = self._without_guesses(cues, top).firsts()
        else:
            matches = self._best(cues, k)
        matches = self._passing(cues, matches)
        judge = Judge(self.backend, scorer, cues, search, matches, self.min_confidence, known, likelihoods)
        return judge, numbers

    def _depth(self) -> int:
        return depth_for(self.scorer, self.search.count_patterns(self.scorer.contents))

    def _best(self, cues: Cues, k: int) -> Matches:
        contents, search = self.scorer.contents, self.search
        if k >= search.count_patterns(contents) and self._expects_few() and not search.rule.is_calibrated:
            return with_costs(contents, cues, self._all_hits(cues))

        def find(cues: Cues, k: int) -> TopK:
            return self._without_guesses(cues, self.backend.top_k(contents, cues, search, k))

        return collect(find, cues, k, expects_few=self._expects_few())

    def _all_hits(self, cues: Cues) -> Matches:
        contents = self.scorer.contents
        if len(cues) >= _LEAST_SAMPLED * _CUES_PER_SAMPLED and len(cues) * contents.n_patterns > MAX_HITS:
            sample = take_cues(cues, np.arange(0, len(cues), _CUES_PER_SAMPLED))
            counts = self.backend.all_hits(contents, sample, self.search).counts
            # Three standard errors below the estimate, so that a result that would fit is not refused.
            check_hits(int(len(cues) * (counts.mean() - 3 * counts.std() / len(counts) ** 0.5)))
        return self.backend.all_hits(contents, cues, self.search)

    def _with_probabilities(self, cues: Cues, k: int, has_one_place: bool) -> tuple[Matches, Probabilities]:
        """Fetch each cue's rivals in the same scan as its answers."""
        contents, entries, confidences, nones = self.scorer.contents, [], [], []
        for first in range(0, max(1, len(cues)), CUES_AT_A_TIME):
            chunk = (
                cues if len(cues) <= CUES_AT_A_TIME else take_cues(cues, slice(first, first + CUES_AT_A_TIME))
            )
            top = self.backend.top_k(contents, chunk, self.search, self._depth())
            confidence, none = probabilities(self.scorer, chunk, top, self.search.count_patterns(contents))
            entries.append(self._without_guesses(chunk, top).shortened(k).entries.copy())
            confidences.append(confidence[:, :k].copy())
            nones.append(none)
        top, confidence, none = (
            TopK(np.concatenate(entries)),
            np.concatenate(confidences),
            np.concatenate(nones),
        )
        if has_one_place:
            return top.firsts(), Probabilities(confidence[:, 0], none)
        matches = top.filled()
        return matches, Probabilities(confidence[top.rows != NO_ROW], none[matches.cue_numbers()])

    def _without_guesses(self, cues: Cues, top: TopK) -> TopK:
        """A fitted rule gives an empty cue no answer, since its prior alone would choose one."""
        if self.search.rule.is_calibrated:
            top.rows[find_guesses(self.scorer.contents, cues, top)] = NO_ROW
        return top


def ask(
    backend: Backend,
    contents: Contents,
    cues: Cues,
    rule: Rule | None,
    *,
    min_score: float | None = None,
    min_confidence: float | None = None,
    among: Counts | None = None,
    n_threads: int | None = None,
) -> Question:
    """Check a query's options, for cues that are aligned."""
    if rule is None:
        rule = default_rule(contents, cues)
        if isinstance(min_score, Real) and 0 < min_score <= 1:
            raise ValueError(
                f"a score of {min_score} looks like a similarity, but {type(rule).__name__}, the default "
                "rule here, scores in nats; name the rule, such as --rule jaccard for Tanimoto scores"
            )
    elif not isinstance(rule, Rule):
        raise not_a_rule(rule)
    if min_confidence is not None:
        min_confidence = check_probability("min_confidence", min_confidence)
    scorer, limit = scorer_for(contents, rule, cues), ANY_COST
    if min_score is not None:
        limit = min(scorer.cost_limit(cues, _check_score(min_score, rule)), ANY_COST)
    return Question(
        backend, scorer, cues, Search(rule, limit, 0.0, among, None, n_threads), min_score, min_confidence
    )


def _check_score(min_score: object, rule: Rule) -> float:
    if isinstance(min_score, bool) or not isinstance(min_score, Real):
        raise TypeError(f"min_score must be a number, got {min_score!r}")
    (least, greatest), score = rule.score_range, float(min_score)
    if not np.isfinite(score):
        raise ValueError(f"min_score must be a finite number, got {min_score}")
    if not least <= score <= greatest:
        bounds = f"between {least:g} and {greatest:g}" if np.isfinite(least) else f"{greatest:g} or less"
        raise ValueError(
            f"min_score must be {bounds}, as {type(rule).__name__}'s scores are, got {min_score}"
        )
    return score


def _distinct(cues: Cues) -> tuple[Cues, NDArray[np.int32] | None]:
    """Return the cues without most repeats, and the place of each cue among those, if any were dropped."""
    bits = cues.bits
    if (
        not isinstance(bits, PackedBits)
        or len(bits.words) < _MANY_CUES
        or not cues.is_complete
        or cues.log_ratios is not None
    ):
        return cues, None
    table = np.zeros(1 << min(len(bits).bit_length() + 1, _MAX_TABLE_BITS), np.int32)
    numbers, firsts = np.empty(len(bits), np.int32), np.empty(len(bits), np.int32)
    n_distinct = number_cues(bits.words, table, numbers, firsts)
    return (take_cues(cues, firsts[:n_distinct]), numbers) if n_distinct < len(bits) else (cues, None)
