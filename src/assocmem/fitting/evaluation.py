"""Try every rule on the same cues, and report how each did."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits
from assocmem.core.checks import check_count
from assocmem.core.dataframes import to_frame
from assocmem.core.evidence_rules import EvidenceRule
from assocmem.core.intervals import binomial_interval
from assocmem.core.likelihood import Floats
from assocmem.core.names import Id
from assocmem.core.patterns import Patterns
from assocmem.core.prevalence import Prevalence
from assocmem.core.rules import RULES, Adaptive, Matcher, Rule
from assocmem.fitting.data import (
    UNLABELLED,
    Counts,
    StoredPatterns,
    deal_folds,
    for_fitting,
    number_groups,
    row_hashes,
)
from assocmem.fitting.fit import LEAST_LABELLED, LEAST_UNLABELLED, fit_cues
from assocmem.fitting.labelled import N_FOLDS, fold_groups
from assocmem.fitting.searcher import Searcher
from assocmem.inputs.cues import Cues, CuesLike, take_cues, without_new_features
from assocmem.memory.asking import aligned_cues, ask
from assocmem.memory.cpu import CPU, default_rule
from assocmem.memory.memory import Memory
from assocmem.memory.weighted.typical import EVEN, is_probability_matrix, typical_of
from assocmem.noise import BinaryNoise, Flip, Seed

if TYPE_CHECKING:
    import pandas
    import polars

logger = logging.getLogger("assocmem")

_PLAIN_RULES = RULES | {"tolerant matcher": Matcher(tolerance=None), "prevalence": Prevalence()}
# Enough for an interval of about two points either way.
_N_SIMULATED = 2000
# Simulated damage loses this share of a pattern's ones, and adds this share of their number.
_LOST, _ADDED = 0.3, 0.05
# Every cue holds a list of k places at once, and nobody reads further down than this.
_MAX_K = 1000


@dataclass(frozen=True, eq=False)
class Score:
    """How one rule did. The arrays have one entry for each cue."""

    rule: str
    ranks: Counts = field(repr=False)
    """The rank of the right pattern, or 0 if it is not among the top k."""
    is_tied: NDArray[np.bool] = field(repr=False)
    is_answered: NDArray[np.bool] = field(repr=False)
    confidence: Floats = field(repr=False)
    """The confidence of the first answer."""
    has_confidence: bool
    seconds: float
    groups: Counts | None = field(repr=False)

    @property
    def top_1(self) -> float:
        """The share of cues whose first answer is right. Of tied patterns, the first stored comes first."""
        return float(np.mean(self.ranks == 1))

    @property
    def top_k(self) -> float:
        return float(np.mean(self.ranks > 0))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `top_1`. Cues of one group that fail together count as fewer trials."""
        n_trials, errors = float(len(self.ranks)), (self.ranks == 1) - self.top_1
        if self.groups is not None and errors.any():
            n_trials /= max(1, (np.bincount(self.groups, errors) ** 2).sum() / (errors**2).sum())
        return binomial_interval(self.top_1 * n_trials, n_trials)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Every rule on the same cues. `evaluation["hamming"]` is one rule's `Score`, and printing gives a table.

    Attributes
    ----------
    scores : tuple of Score
    k : int
    source : str
        What the cues were.
    n_duplicates : int
        Stored patterns that equal an earlier one.
    ceiling : float
        The best top-1 that any rule could reach on these cues, given the duplicates.

    Examples
    --------
    >>> scores = am.evaluate(am.Memory(np.eye(3)), np.eye(3), labels=[0, 1, 2])
    >>> scores.best, scores["hamming"].top_1
    ('adaptive', 1.0)
    """

    scores: tuple[Score, ...]
    k: int
    source: str
    n_duplicates: int
    ceiling: float

    def __getitem__(self, rule: str) -> Score:
        return {score.rule: score for score in self.scores}[rule]

    @property
    def best(self) -> str:
        """The name of the rule with the highest top-1. Of equals, the simplest."""
        return max(self.scores, key=lambda score: score.top_1).rule

    def to_columns(self) -> dict[str, list[str] | list[float]]:
        """Return a row for each rule.

        Returns
        -------
        dict of lists
            `low` and `high` bound `top_1`, and `seconds` is the time of the search for all the cues.

        Examples
        --------
        >>> list(am.evaluate(am.Memory(np.eye(3)), np.eye(3), labels=[0, 1, 2]).to_columns())
        ['rule', 'top_1', 'low', 'high', 'top_10', 'tied', 'none', 'seconds']
        """
        scores = self.scores
        return {
            "rule": [score.rule for score in scores],
            "top_1": [score.top_1 for score in scores],
            "low": [score.interval[0] for score in scores],
            "high": [score.interval[1] for score in scores],
            f"top_{self.k}": [score.top_k for score in scores],
            "tied": [float(score.is_tied.mean()) for score in scores],
            "none": [float(np.mean(~score.is_answered)) for score in scores],
            "seconds": [score.seconds for score in scores],
        }

    def to_frame(self) -> pandas.DataFrame | polars.DataFrame:
        """Return `to_columns` as a frame.

        Returns
        -------
        DataFrame
            Of pandas or, where only Polars is installed, of Polars.

        Examples
        --------
        >>> am.evaluate(am.Memory(np.eye(3)), np.eye(3), labels=[0, 1, 2]).to_frame()["rule"][0]
        'adaptive'
        """
        return to_frame(self.to_columns())

    def summary(self) -> list[str]:
        """Return the findings in words.

        Returns
        -------
        list of str

        Examples
        --------
        >>> am.evaluate(am.Memory(np.eye(3)), np.eye(3), labels=[0, 1, 2]).summary()[0]
        'scored on 3 labelled cues'
        """
        best = self[self.best]
        close = [each.rule for each in self.scores if each is not best and each.top_1 >= best.interval[0]]
        lines = [self.source, f"best rule: {best.rule}, {best.top_1:.1%} right"]
        if close:
            lines[-1] += f"; within its interval: {', '.join(close)}"
        if self.n_duplicates:
            lines.append(f"duplicate patterns: {self.n_duplicates:,}, which cap top-1 at {self.ceiling:.1%}")
        return lines

    def __repr__(self) -> str:
        columns, width = self.to_columns(), max(len(score.rule) for score in self.scores)
        lines = ["rule".ljust(width) + "".join(f"{name:>9}" for name in list(columns)[1:])]
        for rule, *shares, seconds in zip(*columns.values(), strict=True):
            lines.append(rule.ljust(width) + "".join(f"{share:9.1%}" for share in shares) + f"{seconds:9.3f}")
        return "\n".join(lines + self.summary())


def evaluate(
    memory: Memory,
    cues: CuesLike | None = None,
    labels: Iterable[Id | None] | None = None,
    groups: Iterable[Hashable] | None = None,
    *,
    k: int = 10,
    rules: Mapping[str, Rule] | None = None,
    noise: BinaryNoise | None = None,
    rng: Seed = 0,
    n_threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Evaluation:
    """Score every rule on labelled cues or, without labels, on damaged copies of the stored patterns.

    The fitted rule is scored by cross-validation, so it never sees the cue that it answers, nor its group.

    Parameters
    ----------
    memory : Memory
    cues : array of shape (n_cues, n_features), frame, sets of feature names, Patterns or Cues, optional
    labels, groups : one value for each cue, optional
        As for `assocmem.fit`.
    k : int
        How far down the list the right answer may stand, for the second score.
    rules : {name: rule}, optional
        More rules to score.
    noise : Omit or Flip, optional
        The damage to simulate. The default is the noise of the unlabelled cues or, without cues, the loss of
        30% of the ones and the gain of 5% as many.
    rng : int or Generator
    n_threads : int, optional
    progress : callable, optional
        Takes the number of cues that were just tried. Each is tried many times.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import assocmem as am
    >>> memory = am.Memory(np.random.default_rng(0).random((500, 40)) < 0.5)
    >>> scores = am.evaluate(memory, noise=am.noise.Omit(12))
    >>> scores["matcher"].top_1 > scores["hamming"].top_1 + 0.2
    True
    """
    searcher, k = (
        Searcher(StoredPatterns.from_memory(memory), n_threads, progress),
        check_count("k", k, least=2, most=_MAX_K),
    )
    if rules is not None and (not isinstance(rules, Mapping) or "fitted" in rules):
        raise ValueError('rules must map new names to rules, as in {"mine": assocmem.Matcher(tolerance=1)}')
    given = None if cues is None else aligned_cues(searcher.store.contents, cues)
    if labels is None:
        if groups is not None:
            raise ValueError("groups need labels: without them, the cues are simulated")
        test_set, source = _simulated(
            searcher, None if given is None else given.bits, noise, np.random.default_rng(rng), k
        )
    elif given is None or noise is not None:
        raise ValueError("give either cues with their labels, or noise to simulate")
    else:
        test_set, source = _labelled(searcher, given, labels, groups, k)
    everyone = np.arange(len(test_set.cues))
    tried = dict(_PLAIN_RULES)
    if (picked := default_rule(searcher.store.contents, test_set.cues)) not in tried.values():
        tried["default"] = picked
    scores = [test_set.score(name, [(rule, everyone)]) for name, rule in (tried | dict(rules or {})).items()]
    if fitted := list(test_set.fitted_rules()):
        scores.append(test_set.score("fitted", fitted))
    return Evaluation(tuple(scores), k, source, *_duplicates(searcher.store, test_set.positions))


@dataclass(frozen=True, eq=False)
class _TestSet:
    searcher: Searcher
    cues: Cues
    positions: Counts
    groups: Counts | None
    k: int

    def fitted_rules(self) -> Iterator[tuple[Rule, Counts]]:
        """Yield, for each fold, the rule of the other folds and the fold's own cues."""
        store = self.searcher.store
        cues = for_fitting(self.cues)
        folds = deal_folds(fold_groups(self.positions, self.groups, len(store.rows)), N_FOLDS)
        sizes = np.bincount(folds, cues.bits.weights() > 0)
        if sizes.sum() - sizes.max() < LEAST_LABELLED:
            logger.info("no rule was fitted: that needs %d labelled cues outside each fold", LEAST_LABELLED)
            return
        for fold in np.unique(folds):
            others = np.flatnonzero(folds != fold)
            groups = None if self.groups is None else self.groups[others]
            rule = fit_cues(self.searcher, take_cues(cues, others), self.positions[others], groups)
            yield rule, np.flatnonzero(folds == fold)

    def score(self, name: str, parts: list[tuple[Rule, Counts]]) -> Score:
        order = np.argsort(np.concatenate([chosen for _, chosen in parts]))
        *arrays, times = zip(*(self._answer(rule, chosen) for rule, chosen in parts), strict=True)
        ranks, is_tied, is_answered, confidence = (np.concatenate(values)[order] for values in arrays)
        is_probability = parts[0][0].is_calibrated or isinstance(
            parts[0][0], Adaptive | Prevalence | EvidenceRule
        )
        return Score(name, ranks, is_tied, is_answered, confidence, is_probability, sum(times), self.groups)

    def _answer(self, rule: Rule, chosen: Counts) -> tuple[Any, ...]:
        """Return the ranks of the right patterns, what became of the first answers, and the time."""
        searcher, cues = self.searcher, take_cues(self.cues, chosen)
        # A first call keeps compiling and indexing out of the time.
        searcher.top_k(rule, take_cues(cues, slice(1)), self.k)
        began = time.perf_counter()
        top = searcher.top_k(rule, cues, self.k)
        seconds = time.perf_counter() - began
        if searcher.progress is not None:
            searcher.progress(len(cues))
        best = ask(
            CPU, searcher.store.contents, cues, rule, min_confidence=0, n_threads=searcher.n_threads
        ).recall()
        is_right = (top.rows == searcher.store.rows[self.positions[chosen], None]) & best.is_answered[:, None]
        return is_right @ np.arange(1, self.k + 1), best.is_tied, best.is_answered, best.confidence, seconds


def _labelled(
    searcher: Searcher, cues: Cues, labels: Iterable[Any], groups: Iterable[Any] | None, k: int
) -> tuple[_TestSet, str]:
    positions, numbers = searcher.store.positions_of(labels, len(cues)), number_groups(groups, len(cues))
    chosen = np.flatnonzero(positions != UNLABELLED)
    if not len(chosen):
        raise ValueError("too few cues: none has a label")
    test_set = _TestSet(
        searcher, take_cues(cues, chosen), positions[chosen], None if numbers is None else numbers[chosen], k
    )
    in_groups = "" if test_set.groups is None else f" in {len(np.unique(test_set.groups)):,} groups"
    return test_set, f"scored on {len(chosen):,} labelled cues{in_groups}"


def _simulated(
    searcher: Searcher, cues: Bits | None, noise: BinaryNoise | None, rng: np.random.Generator, k: int
) -> tuple[_TestSet, str]:
    patterns = searcher.store.patterns
    if noise is None and is_probability_matrix(searcher.store.contents):
        positions = rng.integers(len(patterns), size=_N_SIMULATED)
        chances = typical_of(searcher.store.contents).probabilities[searcher.store.rows[positions]]
        drawn = PackedBits.from_array(rng.random(chances.shape) < np.nan_to_num(chances, nan=EVEN))
        test_set = _TestSet(searcher, searcher.as_cues(drawn), positions, None, k)
        return test_set, f"scored on {_N_SIMULATED:,} cues that were drawn from the stored probabilities"
    if noise is None:
        noise, how = _likely_noise(searcher, cues)
    elif isinstance(noise, BinaryNoise):
        how = f"{noise!r:.80}"
    else:
        raise TypeError(f"noise must be such as assocmem.noise.Flip(omission=0.3), got {noise!r}")
    positions = rng.integers(len(patterns), size=_N_SIMULATED)
    test_set = _TestSet(
        searcher, searcher.as_cues(noise.apply(patterns[positions], rng).bits), positions, None, k
    )
    return test_set, f"scored on {_N_SIMULATED:,} simulated cues, with {how}"


def _likely_noise(searcher: Searcher, cues: Bits | None) -> tuple[Flip, str]:
    store = searcher.store
    known = None if cues is None else without_new_features(cues, store.patterns.n_features)
    if known is None or np.count_nonzero(known.weights()) < LEAST_UNLABELLED:
        density = store.prevalence.mean()
        noise = Flip(omission=_LOST, commission=min(_ADDED, float(_ADDED * density / (1 - density))))
        return noise, f"omission {_LOST} and commission {noise.commission:.2g}"
    # Flip knows no frequencies, so they must become part of the rates.
    if store.has_frequencies:
        store = StoredPatterns(Memory(Patterns(store.patterns.bits)).contents)
    searcher = replace(searcher, store=store)
    rule = fit_cues(searcher, searcher.as_cues(known), None, None)
    rates = f"mean omission {np.mean(rule.omission):.2g}, commission {np.mean(rule.commission):.2g}"
    return Flip(omission=rule.omission, commission=rule.commission), f"the noise of the given cues ({rates})"


def _duplicates(store: StoredPatterns, positions: Counts) -> tuple[int, float]:
    """Return the number of patterns that repeat an earlier one, and the top-1 that this leaves possible."""
    distinct, kinds = np.unique(row_hashes(store.patterns.bits), return_inverse=True)
    most = np.zeros(len(distinct), np.int64)
    np.maximum.at(most, kinds, np.bincount(positions, minlength=len(kinds)))
    return len(kinds) - len(distinct), float(most.sum() / len(positions))
