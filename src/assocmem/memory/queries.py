"""The queries of a binary memory, written once for every back end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from assocmem.core.checks import MAX_WEIGHT, check_count
from assocmem.core.messages import counted
from assocmem.core.names import Feature, Id, IdArray, as_ids, as_name
from assocmem.core.rules import Jaccard, Rule
from assocmem.inputs.cues import CuesLike
from assocmem.memory.answers.results import Hits, Recalled
from assocmem.memory.asking import Question, aligned_cues, ask
from assocmem.memory.backend import Backend, Counts
from assocmem.memory.screens import SUBSETS, SUPERSETS, WITHIN
from assocmem.memory.similarity.clusters import Clusters, Method, find_clusters
from assocmem.memory.similarity.neighbors import SelfSearch
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.typical import as_searched

_JACCARD = Jaccard()
# The Tanimoto score from which chemists usually call two molecules similar.
_USUAL_SIMILARITY = 0.7


class Searchable:
    """Stored patterns and a back end that scans them: the base of `Memory` and of a memory on a cluster."""

    contents: Contents
    backend: Backend

    def __len__(self) -> int:
        return self.contents.n_patterns

    def __contains__(self, id: Id) -> bool:
        return self.contents.has_id(as_name(id, "ids"))

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'pattern')} of {counted(self.n_features, 'feature')}"
        return f"<{type(self).__name__}: {size}>"

    @property
    def ids(self) -> IdArray:
        """The ids of the stored patterns, in order of insertion."""
        contents = self.contents
        return contents.ids_at(contents.kept_rows())

    @property
    def features(self) -> Sequence[Feature]:
        """One name per column: 0, 1, ... unless they were given."""
        return self.contents.vocabulary.names

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return len(self.contents.vocabulary)

    def recall(
        self,
        cues: CuesLike,
        *,
        rule: Rule | None = None,
        min_score: float | None = None,
        min_confidence: float | None = None,
        among: Iterable[Id] | None = None,
        n_threads: int | None = None,
    ) -> Recalled:
        """Return the best pattern for each cue, with a status that says how far to trust it.

        Parameters
        ----------
        cues : array of shape (n_cues, n_features), frame, sets of feature names, Patterns or Cues
            Named features match by name. One that the memory has never seen is extra for every pattern. NaN
            marks a feature that was not tested, which counts for nothing.
        rule : Rule, optional
            By default the memory picks one for what it holds: `Adaptive` for plain 0/1 patterns. The answers
            name it as `rule`.
        min_score : float, optional
            Only patterns with at least this `score` qualify.
        min_confidence : float, optional
            An answer is `found` from a confidence of 0.9. This raises that bar or, for a rule from
            `assocmem.fit`, also lowers it.
        among : ids, optional
            Only these patterns compete.
        n_threads : int, optional
            The default is every core. It never changes an answer.

        Returns
        -------
        Recalled
            One answer for each cue. Of equally good patterns, the first stored is given, as `tied`.

        Examples
        --------
        >>> memory = am.Memory(am.read("examples/dishes.csv"))
        >>> best = memory.recall([{"rice", "saffron", "prawns"}, {"butter"}])
        >>> best.ids.tolist(), best.status.tolist()
        (['paella', 'omelette'], ['found', 'weak'])
        """
        return self._ask(cues, rule, among, n_threads, min_score, min_confidence).recall()

    def search(
        self,
        cues: CuesLike,
        k: int | None = 10,
        *,
        rule: Rule | None = None,
        min_score: float | None = None,
        min_confidence: float | None = None,
        among: Iterable[Id] | None = None,
        n_threads: int | None = None,
    ) -> Hits:
        """Return the `k` best patterns for each cue, or all that qualify if they are fewer.

        Parameters
        ----------
        cues : array of shape (n_cues, n_features), frame, sets of feature names, Patterns or Cues
        k : int or None
            None gives every pattern that qualifies.
        rule, min_score, min_confidence, among, n_threads
            As for `recall`. `min_score` is inclusive and exact: 7 of 10 passes 0.7.

        Returns
        -------
        Hits
            By score, and then in order of insertion. A status says whether that pattern is the cue's source,
            so at most one hit of a cue is `found`.

        Examples
        --------
        >>> memory = am.Memory({"a": "1111100000", "b": "1111111111", "c": "0000011111"})
        >>> hits = memory.search("1111111000", None, rule=am.Jaccard(), min_score=0.7)
        >>> hits.ids.tolist(), hits.score.round(2).tolist()
        (['a', 'b'], [0.71, 0.7])
        """
        if k is not None:
            check_count("k", k, least=1)
        return self._ask(cues, rule, among, n_threads, min_score, min_confidence).search_for(k)

    def supersets(
        self, cues: CuesLike, *, among: Iterable[Id] | None = None, n_threads: int | None = None
    ) -> Hits:
        """Return every pattern that has all of a cue's features.

        With a hierarchy, a pattern also has each term that is more general than one of its own.

        Parameters
        ----------
        cues, among, n_threads
            As for `recall`.

        Returns
        -------
        Hits
            Those with the fewest other features come first. The score is minus their number.

        Examples
        --------
        >>> am.Memory({"a": "1110", "b": "1100", "c": "1001"}).supersets("1100").ids.tolist()
        ['b', 'a']
        """
        return self._ask(cues, SUPERSETS, among, n_threads).screen()

    def subsets(
        self, cues: CuesLike, *, among: Iterable[Id] | None = None, n_threads: int | None = None
    ) -> Hits:
        """Return every pattern whose features are all in a cue.

        With a hierarchy, a cue also has each term that is more general than one of its own.

        Parameters
        ----------
        cues, among, n_threads
            As for `recall`.

        Returns
        -------
        Hits
            The largest come first. The score is minus the number of the cue's other features.

        Examples
        --------
        >>> am.Memory({"a": "1000", "b": "1100", "c": "1001"}).subsets("1110").ids.tolist()
        ['b', 'a']
        """
        return self._ask(cues, SUBSETS, among, n_threads).screen()

    def within(
        self, cues: CuesLike, radius: int, *, among: Iterable[Id] | None = None, n_threads: int | None = None
    ) -> Hits:
        """Return every pattern near a cue.

        Parameters
        ----------
        cues, among, n_threads
            As for `recall`.
        radius : int
            The greatest Hamming distance, inclusive. 0 finds exact copies.

        Returns
        -------
        Hits
            The nearest come first. The score is minus the distance.

        Examples
        --------
        >>> am.Memory({"a": "1110", "b": "1100", "c": "0011"}).within("1100", 1).ids.tolist()
        ['b', 'a']
        """
        distance = min(check_count("radius", radius), 2 * MAX_WEIGHT)
        return self._ask(cues, WITHIN, among, n_threads, -distance).screen()

    def neighbors(
        self,
        k: int | None = 10,
        *,
        rule: Rule = _JACCARD,
        min_score: float | None = None,
        among: Iterable[Id] | None = None,
        of: Iterable[Id] | None = None,
        n_threads: int | None = None,
    ) -> Hits:
        """Return each stored pattern's best others.

        Parameters
        ----------
        k : int or None
            None gives every other pattern that reaches `min_score`.
        rule, min_score, among, n_threads
            As for `recall`. The pattern itself is the cue.
        of : ids, optional
            Give only the neighbours of these patterns.

        Returns
        -------
        Hits
            `hits[i]` has the neighbours of the ith pattern, in order of insertion. `hits.to_sparse()` is the
            graph. A neighbour is `found` if the pattern is clearly a damaged copy of it, as in `search`.

        Examples
        --------
        >>> hits = am.Memory({"a": "11100", "b": "11110", "c": "00011"}).neighbors(1)
        >>> hits.ids.tolist(), hits.score.tolist()
        (['b', 'a', 'b'], [0.75, 0.75, 0.2])
        """
        if k is not None:
            check_count("k", k, least=1)
        search = self._against_itself(rule, min_score, among, n_threads)
        return search.hits(
            search.contents.kept_rows() if of is None else _rows_of(search.contents, of, "of"), k
        )

    def clusters(
        self,
        min_score: float | None = None,
        *,
        method: Method = "butina",
        rule: Rule = _JACCARD,
        among: Iterable[Id] | None = None,
        n_threads: int | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Clusters:
        """Group the stored patterns, in memory that follows their number and not that of the pairs.

        Parameters
        ----------
        min_score : float
            Patterns with this score or more are neighbours. For Jaccard and Tversky the default is 0.7.
        method : {"butina", "connected"}
            By Butina's method, the pattern with the most neighbours becomes a centre and takes them all, then
            the next that is still free takes its free ones, and so on. Of equals the last stored goes first,
            as in RDKit. "connected" joins chains of neighbours, and numbers the largest cluster first.
        rule, n_threads
            As for `recall`.
        among : ids, optional
            Cluster only these patterns.
        progress : callable, optional
            Takes the number of patterns whose neighbours were just counted.

        Returns
        -------
        Clusters

        Examples
        --------
        >>> memory = am.Memory({"a": "11100", "b": "11110", "c": "01110", "d": "00001"})
        >>> memory.clusters(0.7).labels.tolist()
        [0, 0, 0, 1]
        """
        if min_score is None and isinstance(rule, Rule) and rule.score_range != Jaccard.score_range:
            raise ValueError(
                f"{type(rule).__name__} needs a min_score, which says when two patterns are neighbours"
            )
        least = _USUAL_SIMILARITY if min_score is None else min_score
        return find_clusters(self._against_itself(rule, least, among, n_threads), method, progress)

    def _against_itself(
        self, rule: Rule, min_score: float | None, among: Iterable[Id] | None, n_threads: int | None
    ) -> SelfSearch:
        contents = as_searched(self.contents)
        if n_threads is not None:
            check_count("n_threads", n_threads, least=1)
        rows = None if among is None else _rows_of(contents, among, "among")
        return SelfSearch(self.backend, contents, rule, min_score, rows, n_threads)

    def _ask(
        self,
        cues: CuesLike,
        rule: Rule | None,
        among: Iterable[Id] | None,
        n_threads: int | None,
        min_score: float | None = None,
        min_confidence: float | None = None,
    ) -> Question:
        contents = self.contents  # read once, since another thread may replace it
        if n_threads is not None:
            check_count("n_threads", n_threads, least=1)
        return ask(
            self.backend,
            contents,
            aligned_cues(contents, cues),
            rule,
            min_score=min_score,
            min_confidence=min_confidence,
            among=None if among is None else _rows_of(contents, among, "among"),
            n_threads=n_threads,
        )


def _rows_of(contents: Contents, given: Iterable[Id], argument: str) -> Counts:
    """Return the rows of some ids, rising. An id that is not stored is an error."""
    ids = as_ids(given)
    rows = contents.rows_with(ids)
    if len(rows) < len(ids):
        stored = set(map(str, contents.ids_at(rows).tolist()))
        if absent := [name for name in ids.tolist() if str(name) not in stored]:
            others = f", nor are {len(absent) - 1:,} more" if len(absent) > 1 else ""
            raise ValueError(f"the id {absent[0]!r} in `{argument}` is not in this memory{others}")
    return rows
