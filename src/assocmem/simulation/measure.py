"""How well a real store bears a stated noise, and which of its patterns are confused."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.core.checks import check_count
from assocmem.core.intervals import binomial_interval
from assocmem.core.names import Id
from assocmem.core.results import TIED
from assocmem.core.rules import Adaptive, Rule
from assocmem.inputs.convert import PatternsLike
from assocmem.memory.memory import Memory
from assocmem.noise import BinaryNoise, Seed

MAX_TRIALS = 10_000_000
MAX_CONFUSABLE = 10_000

_DEFAULT_RULE = Adaptive()
_BATCH_SIZE = 2000
_TRIALS_A_PATTERN = 200
_NO_RIVAL = -1

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Errors:
    """Counts of failed recalls. A tie is a failure, since nothing tells which pattern was meant."""

    n_trials: int
    n_wrong: int
    n_tied: int
    n_unanswered: int

    @property
    def error(self) -> float:
        return (self.n_wrong + self.n_tied + self.n_unanswered) / self.n_trials

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `error`."""
        return binomial_interval(self.n_wrong + self.n_tied + self.n_unanswered, self.n_trials)


@dataclass(frozen=True)
class Confusion(Errors):
    """The failures of one pattern. `confused_with` is its commonest rival, or None if it had none."""

    id: Id
    confused_with: Id | None


@dataclass(frozen=True)
class Measurement(Errors):
    """The failures over the whole store, and its most confusable patterns, worst first."""

    confusable: tuple[Confusion, ...]


def measure(
    memory: Memory | PatternsLike,
    noise: BinaryNoise,
    *,
    rule: Rule = _DEFAULT_RULE,
    n_trials: int = 10_000,
    n_confusable: int = 10,
    rng: Seed = 0,
    n_threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Measurement:
    """Corrupt stored patterns, recall them, and count the failures.

    Every pattern is tried equally often, to within one, so a store larger than `n_trials` is sampled. With
    the same seed, every rule gets the same cues.

    Parameters
    ----------
    n_confusable : int
        How many patterns to list. Those that failed are narrowed down by more trials. The figures of the last
        few come from 200 fresh trials each, so that being picked for bad luck does not inflate them.
    progress : callable or None
        Called with the trials just finished. They add up to more than `n_trials` if patterns are listed.

    Examples
    --------
    >>> import assocmem as am
    >>> store = {"flu": {"fever", "cough", "aches"}, "cold": {"cough", "aches"}, "gout": {"swelling", "heat"}}
    >>> worst = measure(store, am.noise.Omit(1), rule=am.Matcher()).confusable[0]
    >>> worst.id, worst.confused_with, round(worst.error, 1)
    ('flu', 'cold', 0.3)
    """
    if not isinstance(noise, BinaryNoise):
        raise TypeError(f"noise must be a noise on binary patterns, such as Omit(3), got {noise!r}")
    check_count("n_trials", n_trials, least=1, most=MAX_TRIALS)
    check_count("n_confusable", n_confusable, most=MAX_CONFUSABLE)
    memory = memory if isinstance(memory, Memory) else Memory(memory)
    if not len(memory):
        raise ValueError("the memory is empty, so there is nothing to measure")
    bench = _Bench(memory, noise, rule, np.random.default_rng(rng), n_threads, progress)
    rows = np.resize(bench.rng.permutation(len(memory)), n_trials)
    trials = bench.run(rows)
    suspects = _narrow_down(bench, rows[trials.failed], n_confusable, n_trials) if n_confusable else rows[:0]
    confusions = [confusion for confusion in _examine(bench, suspects) if confusion.error > 0]
    confusions.sort(key=lambda confusion: -confusion.error)
    return Measurement(*trials.counts(), tuple(confusions[:n_confusable]))


@dataclass(frozen=True)
class _Trials:
    failed: NDArray[np.bool]
    tied: NDArray[np.bool]
    rivals: Rows

    def counts(self, chosen: slice = slice(None)) -> tuple[int, int, int, int]:
        failed, tied = self.failed[chosen], self.tied[chosen]
        unanswered = failed & (self.rivals[chosen] == _NO_RIVAL)
        return len(failed), int((failed & ~tied & ~unanswered).sum()), int(tied.sum()), int(unanswered.sum())


class _Bench:
    def __init__(
        self,
        memory: Memory,
        noise: BinaryNoise,
        rule: Rule,
        rng: np.random.Generator,
        n_threads: int | None,
        progress: Callable[[int], None] | None,
    ) -> None:
        self.rng, self.patterns = rng, memory.patterns
        self._memory, self._noise, self._rule, self._n_threads = memory, noise, rule, n_threads
        self._progress = progress or (lambda n_finished: None)
        # Hits number the removed patterns too.
        self._stored_rows = memory.contents.kept_rows()

    def run(self, rows: Rows) -> _Trials:
        trials = _Trials(
            np.ones(len(rows), np.bool), np.zeros(len(rows), np.bool), np.full(len(rows), _NO_RIVAL)
        )
        for start in range(0, len(rows), _BATCH_SIZE):
            targets = rows[start : start + _BATCH_SIZE]
            cues = self._noise.apply(self.patterns[targets], self.rng)
            hits = self._memory.search(cues, 2, rule=self._rule, n_threads=self._n_threads)
            found, answered = np.searchsorted(self._stored_rows, hits.rows), np.flatnonzero(hits.counts)
            firsts = hits.starts[answered]
            is_target, is_tied = found[firsts] == targets[answered], hits.status_codes[firsts] == TIED
            trials.failed[start + answered] = is_tied | ~is_target
            trials.tied[start + answered] = is_tied
            trials.rivals[start + answered] = found[firsts + (is_target & is_tied)]
            self._progress(len(targets))
        return trials


def _narrow_down(bench: _Bench, failed_rows: Rows, n_wanted: int, n_trials: int) -> Rows:
    """Try the failed patterns again, and keep the worst quarter, until twice the wanted number is left."""
    suspects, n_failures = np.unique(failed_rows, return_counts=True)
    while len(suspects) > 2 * n_wanted:
        n_each = min(max(2, n_trials // 2 // len(suspects)), _TRIALS_A_PATTERN)
        n_failures += bench.run(np.repeat(suspects, n_each)).failed.reshape(-1, n_each).sum(axis=1)
        kept = np.argsort(-n_failures, kind="stable")[: max(len(suspects) // 4, 2 * n_wanted)]
        suspects, n_failures = suspects[kept], n_failures[kept]
    return np.sort(suspects)


def _examine(bench: _Bench, rows: Rows) -> list[Confusion]:
    trials, ids = bench.run(np.repeat(rows, _TRIALS_A_PATTERN)), bench.patterns.ids
    confusions = []
    for place, row in enumerate(rows.tolist()):
        own = slice(place * _TRIALS_A_PATTERN, (place + 1) * _TRIALS_A_PATTERN)
        rivals = Counter(trials.rivals[own][trials.failed[own] & (trials.rivals[own] != _NO_RIVAL)].tolist())
        rival = ids.item(rivals.most_common(1)[0][0]) if rivals else None
        confusions.append(Confusion(*trials.counts(own), ids.item(row), rival))
    return confusions
