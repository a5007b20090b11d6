"""What a binary memory answers. Ids, counts, scores and statuses are worked out when first asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import starts_of
from assocmem.core.dataframes import to_frame
from assocmem.core.messages import tallied
from assocmem.core.names import IdArray
from assocmem.core.patterns import Patterns
from assocmem.core.results import FOUND, NONE, Explanation, Status
from assocmem.core.rules import Rule
from assocmem.files.writing import CodedColumn
from assocmem.inputs.cues import Cues
from assocmem.inputs.records import Records
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.memory.answers.status import Judge
from assocmem.memory.backend import Counts, Floats, Matches
from assocmem.memory.explanations import Explainer, Pairs, names_by_row, plain_explanations
from assocmem.memory.pairs import (
    Differences,
    count_matched,
    count_missing,
    differences,
    patterns_at,
    with_costs,
)
from assocmem.memory.records import holds_records
from assocmem.memory.records.answers import explain_records, record_columns, records_at
from assocmem.memory.scorer import Scorer

if TYPE_CHECKING:
    import pandas
    import polars
    from scipy.sparse import csr_array

_STATUSES = np.array(list(Status), object)
_STATUS_TEXTS = np.array([status.value for status in Status], object)
# In `Answers._places`, an answer of the status `none` that `with_unanswered` added.
_NO_PLACE = -1


# Freezing this class would add a tenth to the time that a lone cue takes.
@dataclass(eq=False, repr=False)
class Answers:
    """Pairs of a cue and a stored pattern. Most attributes are arrays, with a value for each pair.

    `ids` says which pattern it is, `status` and `confidence` how far to trust it, and `explain` why. `score`,
    `matched`, `missing` and `extra` say how well it fits, and `to_frame` puts all that in a table.

    Examples
    --------
    >>> answers = am.Memory({"a": "1110", "b": "1100", "c": "0001"}).search("1100", 2)[0]
    >>> answers.ids.tolist(), answers.missing.tolist()
    (['b', 'a'], [0, 1])
    """

    _scorer: Scorer
    _cues: Cues
    _matches: Matches
    _judge: Judge | None = None
    _places: Counts | NDArray[np.int32] | slice | None = None
    """Each answer's position among the judge's matches, or None if that is its own position."""
    _ids: IdArray | None = field(default=None, init=False)

    @property
    def rule(self) -> Rule:
        """The rule that was used."""
        return self._scorer.rule

    @property
    def has_cue_ids(self) -> bool:
        """Whether the cues came with ids. If not, they are numbered from 0."""
        return self._cues.given_ids is not None

    @property
    def has_records(self) -> bool:
        """Whether the answers are records, whose counts of features are of n-grams."""
        return holds_records(self._scorer.contents)

    @property
    def ids(self) -> IdArray:
        """Each pattern's id, or None where the status is `none`."""
        if self._ids is None:
            rows, contents = self._matches.rows, self._scorer.contents
            if NO_ROW not in (rows.tolist() if len(rows) == 1 else rows):
                self._ids = contents.ids_at(rows)
            else:
                self._ids = np.full(len(rows), None, object)
                self._ids[self.is_answered] = contents.ids_at(rows[self.is_answered])
        return self._ids

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """Each pattern's name, such as a disease's beside its code, or "" where there is none."""
        names = np.full(len(self._matches.rows), "", object)
        if self._scorer.contents.has_names:
            names[self.is_answered] = self._scorer.contents.names_at(self._matches.rows[self.is_answered])
        return names

    @cached_property
    def is_answered(self) -> NDArray[np.bool]:
        """Where the status is not `none`. It is quicker than `status`, which may take another scan."""
        return np.not_equal(self._matches.rows, NO_ROW)

    @cached_property
    def is_tied(self) -> NDArray[np.bool]:
        """Where the status is `tied`. It is quicker than `status` too."""
        if self._judge is None:
            return np.zeros(len(self._matches.rows), np.bool)
        return self._judged(self._judge.is_tied, False)

    @cached_property
    def positions(self) -> Counts:
        """Each pattern's position in the memory's `ids`, or -1 where there is no answer."""
        rows, contents = self._matches.rows, self._scorer.contents
        has_gaps = contents.n_patterns < contents.first_rows[-1]
        return np.where(self.is_answered, contents.kept_rows().searchsorted(rows) if has_gaps else rows, -1)

    @cached_property
    def status(self) -> NDArray[np.object_]:
        """How far to trust each answer: `found`, `tied`, `weak` or `none`. A screen's hits are `found`."""
        return _STATUSES[self._status_codes]

    @cached_property
    def confidence(self) -> Floats:
        """The probability that each answer is right."""
        return self._judged(self._judge_of("confidence").probabilities.confidence, 0)

    @cached_property
    def none_of_these(self) -> Floats:
        """The probability that each answer's cue came from none of its best patterns."""
        return self._judged(self._judge_of("none_of_these").probabilities.none_of_these, 1)

    @cached_property
    def score(self) -> Floats:
        """The rule's own number for each answer. Greater is better, and NaN is no answer."""
        matches = with_costs(self._scorer.contents, self._cues, self._matches)
        return np.where(self.is_answered, self._scorer.scores(self._cues, matches), np.nan)

    @cached_property
    def matched(self) -> Counts:
        """The number of features that both the cue and the pattern have."""
        return np.ascontiguousarray(count_matched(self._cues, self._matches))

    @cached_property
    def missing(self) -> Counts:
        """The number of features that the pattern has and the cue lacks."""
        return count_missing(self._scorer.contents, self._cues, self._matches)

    @cached_property
    def extra(self) -> Counts:
        """The number of features that the cue has and the pattern lacks."""
        return self._cues.bits.weights()[self.cue_numbers] - self.matched

    @cached_property
    def cue_numbers(self) -> Counts:
        """The position of each answer's cue among the cues."""
        return self._matches.cue_numbers()

    @cached_property
    def rank(self) -> Counts:
        """1 for the best answer to a cue, 2 for the next, and so on."""
        starts = self._matches.starts
        firsts = self.cue_numbers if starts is None else starts[self.cue_numbers]
        return np.arange(1, len(firsts) + 1) - firsts

    @cached_property
    def patterns(self) -> Patterns:
        """The stored patterns themselves, which complete the cues. One that is no answer is empty."""
        contents = self._scorer.contents
        return Patterns(patterns_at(contents, self._matches.rows), features=contents.vocabulary)

    @cached_property
    def records(self) -> Records:
        """In a memory of records, the stored ones. One that is no answer is blank."""
        return replace(records_at(self._scorer.contents, self._matches.rows), ids=self.ids)

    def explain(self, answer: int = 0) -> Explanation:
        """Name the features behind one answer.

        Parameters
        ----------
        answer : int
            Its position among the answers.

        Returns
        -------
        Explanation
            It prints as a few lines, and has the names as `matched`, `missing` and `extra`.

        Examples
        --------
        >>> memory = am.Memory({"flu": {"fever", "cough", "aches"}, "measles": {"rash"}})
        >>> memory.recall([{"fever", "aches"}]).explain(0).missing
        ('cough',)
        """
        return self._explain(np.array([range(len(self._matches.rows))[answer]]))[0]

    def explain_all(self) -> list[Explanation]:
        """Name the features behind every answer, many times faster than `explain` for each.

        Returns
        -------
        list of Explanation

        Examples
        --------
        >>> memory = am.Memory({"flu": {"fever", "cough"}, "measles": {"rash"}})
        >>> [each.matched for each in memory.recall([{"fever"}, {"rash"}]).explain_all()]
        [('fever',), ('rash',)]
        """
        return self._explain(np.arange(len(self._matches.rows)))

    def to_columns(self) -> dict[str, NDArray[np.generic]]:
        """Return the answers as a table.

        Returns
        -------
        dict of arrays
            cue, rank and id; name, if patterns have names; status, matched, missing and extra; confidence,
            with a fitted rule or with `min_confidence`; each column of a record; and score.

        Examples
        --------
        >>> am.Memory(["1100", "0011"]).recall("1100").to_columns()["status"].tolist()
        ['found']
        """
        return self._columns(self._cues.ids[self.cue_numbers], self.ids, _STATUS_TEXTS[self._status_codes])

    def to_frame(self) -> pandas.DataFrame | polars.DataFrame:
        """Return `to_columns` as a frame.

        Returns
        -------
        DataFrame
            Of pandas or, where only Polars is installed, of Polars.

        Examples
        --------
        >>> am.Memory(["1100", "0011"]).recall("1100", rule=am.Jaccard()).to_frame()
           cue  rank  id status  matched  missing  extra  score
        0    0     1   0  found        2        0      0    1.0
        """
        return to_frame(self.to_columns())

    def __len__(self) -> int:
        return len(self._matches.rows)

    def __repr__(self) -> str:
        counts = np.bincount(self._status_codes, minlength=len(Status))
        tally, advice = tallied(zip(Status, counts, strict=True)), self.rule.advice
        is_advised = advice and (counts[NONE] or not tally)
        return f"<{type(self).__name__}: {tally or 'no answers'}{f'. {advice}' if is_advised else ''}>"

    def _columns(self, cue_ids: Any, ids: Any, statuses: Any) -> dict[str, Any]:
        columns = {
            "cue": cue_ids,
            "rank": self.rank,
            "id": ids,
            **({"name": self.names} if self._scorer.contents.has_names else {}),
            "status": statuses,
            "matched": self.matched,
            "missing": self.missing,
            "extra": self.extra,
        }
        if self._judge is not None and self._judge.reports_confidence:
            columns["confidence"] = self.confidence
        return columns | record_columns(self._scorer.contents, self._matches.rows) | {"score": self.score}

    @cached_property
    def _status_codes(self) -> NDArray[np.uint8]:
        if self._judge is None:
            return np.where(self.is_answered, np.uint8(FOUND), np.uint8(NONE))
        return self._judged(self._judge.status_codes, NONE)

    def _judge_of(self, name: str) -> Judge:
        if self._judge is None:
            raise ValueError(f"a screen lists every pattern that qualifies, so its hits have no {name}")
        return self._judge

    def _judged(self, values: NDArray[Any], if_no_place: float) -> NDArray[Any]:
        if self._places is None or isinstance(self._places, slice):
            return values if self._places is None else values[self._places]
        return np.append(values, values.dtype.type(if_no_place))[self._places]

    @property
    def _detailed(self) -> Callable[[Pairs], list[Explanation]] | None:
        """How to explain with details, if that can be done. Records go by column under every rule."""
        if self.has_records:
            return explain_records
        return self._scorer.explanations if isinstance(self._scorer, Explainer) else None

    def _explain(self, answers: Counts) -> list[Explanation]:
        cues, numbers, rows = self._cues, self.cue_numbers[answers], self._matches.rows[answers]
        columns = (
            numbers if cues.given_ids is None else cues.given_ids[numbers],
            self.ids[answers],
            self.status[answers],
            np.where(rows == NO_ROW, self.rule.advice, ""),
            self.names[answers],
        )
        heads = list(zip(*(column.tolist() for column in columns), strict=True))
        among = None if self._judge is None else self._judge.search.among
        pairs = Pairs(self._scorer.contents, cues, numbers, rows, among, heads)
        return (self._detailed or plain_explanations)(pairs)


def written_columns(answers: Answers) -> dict[str, Any]:
    """Return `to_columns` in the forms that are quickest to write: with codes for the texts that repeat."""
    cue_ids, contents, rows = answers._cues.given_ids, answers._scorer.contents, answers._matches.rows
    ids: IdArray | CodedColumn
    if contents.first_rows[-1] < len(rows):
        kept = contents.kept_rows()
        ids = CodedColumn([None, *contents.ids_at(kept).tolist()], answers.positions + 1)
    else:
        ids = answers.ids
    return answers._columns(
        answers.cue_numbers if cue_ids is None else cue_ids[answers.cue_numbers],
        ids,
        CodedColumn(_STATUS_TEXTS, answers._status_codes),
    )


def explanation_columns(answers: Answers) -> dict[str, list[Any]]:
    """Return the matched, missing and extra features of all the answers, and any details."""
    if answers._detailed is not None:
        explanations = answers.explain_all()
        return {
            name: [getattr(each, name) for each in explanations] for name in (*Differences._fields, "details")
        }
    # Making an `Explanation` of each would take longer than all the rest.
    cues, contents = answers._cues, answers._scorer.contents
    groups = differences(contents, cues, answers.cue_numbers, answers._matches.rows)
    return {name: names_by_row(bits, cues, contents.schema) for name, bits in groups._asdict().items()}


class Recalled(Answers):
    """The best pattern for each cue, in the order of the cues. Its attributes are those of `Answers`.

    Examples
    --------
    >>> best = am.Memory({"flu": {"fever", "cough"}, "measles": {"rash"}}).recall([{"rash"}, {"limp"}])
    >>> best.ids.tolist(), best.status.tolist()
    (['measles', None], ['found', 'none'])
    """


class Hits(Answers):
    """Any number of patterns for each cue, best first.

    `hits[i]` holds the answers to cue i, and `len(hits)` is the number of cues. The attributes of `Answers`
    run over all hits, cue by cue.

    Examples
    --------
    >>> hits = am.Memory(["1100", "1110", "0011"]).supersets(["1100", "0010"])
    >>> hits.counts.tolist(), hits[1].ids.tolist()
    ([2, 2], [2, 1])
    """

    @property
    def counts(self) -> Counts:
        """The number of hits of each cue."""
        return self._matches.counts

    @property
    def starts(self) -> Counts:
        """Where the hits of each cue begin, and where the last ones end."""
        assert self._matches.starts is not None
        return self._matches.starts

    def to_sparse(self) -> csr_array[np.float64]:
        """Return the hits as a SciPy graph.

        Returns
        -------
        csr_array of shape (n_cues, n_patterns)
            The score of each hit, with the patterns in order of insertion. A score of 0 is stored too.

        Examples
        --------
        >>> am.Memory(["1110", "1111", "0001"]).neighbors(None, min_score=0.5).to_sparse().toarray()
        array([[0.  , 0.75, 0.  ],
               [0.75, 0.  , 0.  ],
               [0.  , 0.  , 0.  ]])
        """
        from scipy.sparse import csr_array

        is_hit, shape = self.is_answered, (len(self), self._scorer.contents.n_patterns)
        starts = starts_of(is_hit.view(np.uint8))[self.starts]
        return csr_array((self.score[is_hit], self.positions[is_hit], starts), shape=shape)

    def with_unanswered(self) -> Hits:
        """Give each cue without a hit one answer of the status `none`, as `recall` does.

        Returns
        -------
        Hits

        Examples
        --------
        >>> am.Memory(["1100"]).supersets(["1000", "0001"]).with_unanswered().status.tolist()
        ['found', 'none']
        """
        matches, counts = self._matches, self.counts
        if not len(gaps := self.starts[:-1][counts == 0]):
            return self
        padded = Matches(
            starts_of(np.maximum(counts, 1)),
            np.insert(matches.rows, gaps, NO_ROW),
            np.insert(self.matched, gaps, 0),
            None if matches.costs is None else np.insert(matches.costs, gaps, 0),
        )
        places = np.arange(len(matches.rows)) if self._places is None else self._places
        assert not isinstance(places, slice)
        return replace(self, _matches=padded, _places=np.insert(places.astype(np.int64), gaps, _NO_PLACE))

    def __len__(self) -> int:
        return len(self._cues)

    def __iter__(self) -> Iterator[Answers]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, cue: int) -> Answers:
        if not -len(self) <= cue < len(self):
            raise IndexError(f"there is no cue {cue} among {len(self):,}")
        cue %= len(self)
        _, rows, overlaps, costs, _ = self._matches
        chosen = slice(*self.starts[cue : cue + 2].tolist())
        matches = Matches(
            np.array([0, chosen.stop - chosen.start]),
            rows[chosen],
            None if overlaps is None else overlaps[chosen],
            None if costs is None else costs[chosen],
        )
        assert not isinstance(self._places, slice)
        places = chosen if self._places is None else self._places[chosen]
        return Answers(self._scorer, self._cues[cue : cue + 1], matches, self._judge, places)
