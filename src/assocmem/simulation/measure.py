"""How often a real memory fails under a stated noise, and which of its patterns are confused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.core.checks import check_count
from assocmem.core.intervals import binomial_interval
from assocmem.core.names import Id
from assocmem.core.rules import Adaptive, Rule
from assocmem.inputs.convert import PatternsLike
from assocmem.memory.memory import Memory
from assocmem.noise import BinaryNoise, Seed

# The outcome of every trial is held, and these limits keep that to a few hundred megabytes.
MAX_TRIALS = 10_000_000
MAX_CONFUSABLE = 10_000

_DEFAULT_RULE = Adaptive()
# The cues of one search, and so of one step of progress.
_BATCH_SIZE = 2000
# Enough to give a listed pattern's error to within 0.07, at 95% confidence.
_TRIALS_PER_PATTERN = 200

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
    """The failures of one pattern. `confused_with` is the other id that came back most often, or None."""

    id: Id
    confused_with: Id | None


@dataclass(frozen=True)
class Measurement(Errors):
    """The failures over the whole memory, and its most confusable patterns, worst first."""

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

    Every pattern is tried equally often, to within one, so a memory larger than `n_trials` is sampled. With
    the same seed, every rule gets the same cues.

    Parameters
    ----------
    memory : Memory, or patterns in any form that it takes
    noise : Omit, Flip or Decay
    rule : Rule
    n_trials : int
        The noisy cues to try.
    n_confusable : int
        How many patterns to list. Those that failed are narrowed down by more trials. The figures of the last
        few come from 200 fresh trials each, so that being picked for bad luck does not inflate them.
    rng : int or Generator
    n_threads : int or None
        The default is every core. The result does not depend on it.
    progress : callable or None
        Called with the trials just finished. They add up to more than `n_trials` if patterns are listed.

    Returns
    -------
    Measurement
        With `error`, its 95% `interval`, `n_trials`, `n_wrong`, `n_tied` and `n_unanswered`. `confusable` has
        the same for each of the worst patterns, with its `id` and the id that it is `confused_with`.

    Examples
    --------
    >>> import assocmem as am
    >>> signs = {"flu": {"fever", "cough", "aches"}, "cold": {"cough", "aches"}, "gout": {"swelling", "heat"}}
    >>> worst = measure(signs, am.noise.Omit(1), rule=am.Matcher()).confusable[0]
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
    tester = _Tester(memory, noise, rule, np.random.default_rng(rng), n_threads, progress)
    rows = np.resize(tester.rng.permutation(len(memory)), n_trials)
    trials = tester.run(rows)
    candidates = (
        _narrow_down(tester, rows[trials.failed], n_confusable, n_trials) if n_confusable else rows[:0]
    )
    confusions = [confusion for confusion in _confusions_of(tester, candidates) if confusion.error > 0]
    confusions.sort(key=lambda confusion: -confusion.error)
    return Measurement(*trials.counts(), tuple(confusions[:n_confusable]))


@dataclass(frozen=True)
class _Trials:
    failed: NDArray[np.bool]
    tied: NDArray[np.bool]
    confused_with: Rows
    """In a failed trial, the position of the best pattern other than the target."""
    unanswered: NDArray[np.bool]

    def counts(self, chosen: slice = slice(None)) -> tuple[int, int, int, int]:
        failed, tied, unanswered = self.failed[chosen], self.tied[chosen], self.unanswered[chosen]
        return len(failed), int((failed & ~tied & ~unanswered).sum()), int(tied.sum()), int(unanswered.sum())


class _Tester:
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
        self.ids = self.patterns.ids

    def run(self, rows: Rows) -> _Trials:
        failed, unanswered = np.ones((2, len(rows)), np.bool)
        trials = _Trials(failed, np.zeros(len(rows), np.bool), np.full(len(rows), -1), unanswered)
        for start in range(0, len(rows), _BATCH_SIZE):
            targets = rows[start : start + _BATCH_SIZE]
            cues = self._noise.apply(self.patterns[targets], self.rng)
            hits = self._memory.search(cues, 2, rule=self._rule, n_threads=self._n_threads)
            answered = np.flatnonzero(hits.counts)
            firsts = hits.starts[answered]
            is_target = hits.positions[firsts] == targets[answered]
            is_tied = hits.is_tied[firsts]
            trials.unanswered[start + answered] = False
            trials.failed[start + answered] = is_tied | ~is_target
            trials.tied[start + answered] = is_tied
            trials.confused_with[start + answered] = hits.positions[
                np.where(is_target & is_tied, firsts + 1, firsts)
            ]
            self._progress(len(targets))
        return trials


def _narrow_down(tester: _Tester, failed_rows: Rows, n_wanted: int, n_trials: int) -> Rows:
    """Try the failed patterns again, and keep the worst quarter, until twice the wanted number is left."""
    candidates, n_failures = np.unique(failed_rows, return_counts=True)
    while len(candidates) > 2 * n_wanted:
        n_each = min(max(2, n_trials // 2 // len(candidates)), _TRIALS_PER_PATTERN)
        n_failures += tester.run(np.repeat(candidates, n_each)).failed.reshape(-1, n_each).sum(axis=1)
        kept = np.argsort(-n_failures, kind="stable")[: max(len(candidates) // 4, 2 * n_wanted)]
        candidates, n_failures = candidates[kept], n_failures[kept]
    return np.sort(candidates)


def _confusions_of(tester: _Tester, rows: Rows) -> list[Confusion]:
    trials, confusions = tester.run(np.repeat(rows, _TRIALS_PER_PATTERN)), []
    for place, row in enumerate(rows.tolist()):
        own = slice(place * _TRIALS_PER_PATTERN, (place + 1) * _TRIALS_PER_PATTERN)
        others = Counter(trials.confused_with[own][trials.failed[own] & ~trials.unanswered[own]].tolist())
        commonest = tester.ids.item(others.most_common(1)[0][0]) if others else None
        confusions.append(Confusion(*trials.counts(own), tester.ids.item(row), commonest))
    return confusions
