"""The binary associative memory."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, Self

from assocmem.core.checks import MAX_WEIGHT, check_count
from assocmem.core.names import Feature, Id, IdArray, Vocabulary, as_ids
from assocmem.core.patterns import Patterns
from assocmem.core.results import Hits, Recalled
from assocmem.core.rules import Adaptive, Cost, Rule, not_a_rule
from assocmem.inputs.convert import PatternsLike, as_patterns
from assocmem.kernels.scan_layout import ANY_COST
from assocmem.memory import queries
from assocmem.memory.backend import Find
from assocmem.memory.cpu_counts import recall_lone
from assocmem.memory.format import commit_contents
from assocmem.memory.segments import Contents
from assocmem.storage.snapshot import StorePath
from assocmem.storage.transaction import transaction

_DEFAULT_RULE = Adaptive()


class Memory:
    """Binary patterns, recalled exactly from incomplete or corrupted cues.

    Patterns and cues come as `Patterns`, a bool or 0/1 array, a SciPy sparse array, a pandas or Polars frame,
    `{id: feature names}`, or a list of sets of feature names. Named features match by name, and a name that
    the memory has never seen is extra for every pattern. Answers are ordered by score, then by insertion, at
    any number of threads; `n_threads=None` uses every core.

    Parameters
    ----------
    patterns : optional
    ids : text or whole numbers, optional
        One for each pattern. The default is 0, 1, ...
    features : text or whole numbers, optional
        One name for each column.

    Examples
    --------
    >>> memory = Memory({"flu": {"fever", "cough", "aches"}, "cold": {"sneezing"}, "measles": {"rash"}})
    >>> print(memory.recall([{"fever", "aches"}]).explain(0))
    cue 0: flu (weak)
      matched: aches, fever
      missing: cough
    """

    def __init__(
        self,
        patterns: PatternsLike = None,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
    ) -> None:
        self._writing = threading.Lock()
        first = as_patterns([] if patterns is None else patterns, ids=ids, features=features)
        self.contents = Contents((), Vocabulary(())).with_added(first)
        for segment in self.contents.segments:
            _ = segment.block.index

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        """Wrap segments that exist already, such as those of a saved memory."""
        memory = cls()
        memory.contents = contents
        return memory

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_contents, (self.contents,)

    def __len__(self) -> int:
        return self.contents.n_patterns

    def __contains__(self, id: Id) -> bool:
        return len(self.contents.rows_with(as_ids([id]))) > 0

    def __repr__(self) -> str:
        return f"<Memory: {len(self):,} patterns of {self.n_features:,} features>"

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
        return len(self.contents.vocabulary)

    @property
    def patterns(self) -> Patterns:
        """A copy of the stored patterns, in order of insertion."""
        return self.contents.to_patterns()

    def add(
        self,
        patterns: PatternsLike,
        *,
        ids: Iterable[Id] | None = None,
        features: Iterable[Feature] | None = None,
    ) -> None:
        """Store more patterns, which may bring new features. Default ids go on from the largest so far."""
        more = as_patterns(patterns, ids=ids, features=features)
        with self._writing:
            self.contents = self.contents.with_added(more)

    def remove(self, ids: Id | Iterable[Id]) -> None:
        """Forget patterns. The others keep their ids. If an id is not stored, nothing is removed."""
        unwanted = as_ids(ids)
        with self._writing:
            self.contents = self.contents.with_removed(unwanted)

    def save(self, path: StorePath, *, overwrite: bool = False) -> None:
        """Write the memory to a folder in one atomic step, for `assocmem.load` and `assocmem.edit`.

        It replaces a saved memory at `path`, and nothing else. If this memory came from there and another
        writer has changed that since, StaleMemoryError is raised, unless `overwrite` is true.
        """
        with transaction(path, overwrite=overwrite) as writer:
            commit_contents(writer, self.contents, self)

    def recall(
        self,
        cues: PatternsLike,
        *,
        rule: Rule = _DEFAULT_RULE,
        min_confidence: float | None = None,
        n_threads: int | None = None,
    ) -> Recalled:
        """Return the best pattern for each cue, with a status that says how far to trust it.

        With `min_confidence`, answers carry a `confidence`, and those below it are `weak`. That number is
        calibrated only for a rule from `assocmem.fit`, for which `min_confidence` defaults to 0.5.
        """
        contents = self.contents
        _check_options(rule, n_threads)
        query = queries.make_query(contents, cues)
        if min_confidence is None and (lone := recall_lone(contents, query, rule)) is not None:
            return lone
        return queries.recall(contents, query, rule, _finder(contents, rule, n_threads), min_confidence)

    def search(
        self,
        cues: PatternsLike,
        k: int = 10,
        *,
        rule: Rule = _DEFAULT_RULE,
        min_confidence: float | None = None,
        n_threads: int | None = None,
    ) -> Hits:
        """Return the `k` best patterns for each cue, or all that qualify if they are fewer."""
        contents, k = self.contents, check_count("k", k, least=1)
        _check_options(rule, n_threads)
        find = _finder(contents, rule, n_threads)
        return queries.search(contents, queries.make_query(contents, cues), rule, k, find, min_confidence)

    def supersets(self, cues: PatternsLike, *, n_threads: int | None = None) -> Hits:
        """Return every pattern that has all of a cue's features, those with the fewest others first."""
        return self._screen(cues, Cost(max_extra=0), ANY_COST, n_threads)

    def subsets(self, cues: PatternsLike, *, n_threads: int | None = None) -> Hits:
        """Return every pattern whose features are all in a cue, the largest first."""
        return self._screen(cues, Cost(max_missing=0), ANY_COST, n_threads)

    def within(self, cues: PatternsLike, radius: int, *, n_threads: int | None = None) -> Hits:
        """Return every pattern at a Hamming distance of `radius` or less from a cue, nearest first."""
        return self._screen(
            cues, Cost(), float(min(check_count("radius", radius), 2 * MAX_WEIGHT)), n_threads
        )

    def _screen(self, cues: PatternsLike, cost: Cost, limit: float, n_threads: int | None) -> Hits:
        contents = self.contents
        return queries.screen(contents, queries.make_query(contents, cues), cost, limit, n_threads)


def _check_options(rule: Rule, n_threads: int | None) -> None:
    if n_threads is not None:
        check_count("n_threads", n_threads, least=1)
    if not isinstance(rule, Rule):
        raise not_a_rule(rule)


def _finder(contents: Contents, rule: Rule, n_threads: int | None) -> Find:
    return lambda cues, k: queries.find_top(contents, cues, rule, k, n_threads)
