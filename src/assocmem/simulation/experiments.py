"""What to simulate: a sweep, and the experiment at each of its points."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, TypeAlias

import numpy as np

from assocmem.classic.base import ClassicMemory
from assocmem.classic.clique import CliqueNetwork
from assocmem.classic.gold import GoldMemory
from assocmem.constraint.code import SparseCode
from assocmem.constraint.decoders import Decoder
from assocmem.constraint.memory import ConstraintMemory
from assocmem.core.checks import MAX_FEATURES, check_count
from assocmem.core.rules import Rule
from assocmem.noise import BinaryNoise, Perturb
from assocmem.simulation.building import Builder, build, is_builder
from assocmem.simulation.counts import Setup
from assocmem.simulation.labels import describe, digest
from assocmem.simulation.sources import Clustered, FixedWeight, GoldSequences, Independent, Source
from assocmem.simulation.trials import (
    BatchResult,
    BinarySubject,
    ClassicSubject,
    ConstraintSubject,
    MultistateSubject,
    RuleSubject,
    Task,
    as_constraint_subject,
    as_subject,
    is_memory_with_decoder,
)

Constrained: TypeAlias = ConstraintMemory | SparseCode
MemoryToTest: TypeAlias = Rule | ClassicMemory | Builder | Constrained | tuple[Constrained, Decoder | None]

# Far more than a plot can show. A larger grid is a typing error, which would fill the memory.
MAX_POINTS = 10_000
# Of one set of random patterns. Every thread draws its own, so several must fit at once.
MAX_PATTERN_BYTES = 2**30


@dataclass(frozen=True)
class Experiment(ABC):
    """One point of a sweep. It can be pickled, so that its batches can run anywhere."""

    setup: Setup

    def run_batch(self, seed: int, batch: int) -> BatchResult:
        """Run one batch of trials. Its seed leaves out the memory, so all memories meet the same cues."""
        task = int(
            digest(self.setup.noise, self.setup.patterns, self.setup.n_features, self.setup.n_patterns), 16
        )
        return self._run(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(task, batch))))

    def exact_errors(self, n_patterns: Sequence[int]) -> list[float] | None:
        """Return the exact error at these numbers of patterns, or None if theory cannot give it."""
        return None

    @abstractmethod
    def _run(self, rng: np.random.Generator) -> BatchResult: ...


@dataclass(frozen=True)
class _BinaryExperiment(Experiment):
    subject: BinarySubject
    task: Task

    def _run(self, rng: np.random.Generator) -> BatchResult:
        return self.subject.run(self.task, rng)

    def exact_errors(self, n_patterns: Sequence[int]) -> list[float] | None:
        from assocmem.theory import error_curve

        task = self.task
        is_covered = isinstance(task.source, Independent | FixedWeight) and task.max_wrong == 0
        if not isinstance(self.subject, RuleSubject) or not is_covered:
            return None
        sizes: dict[str, Any] = {"n_features": task.n_features, "n_patterns": n_patterns} | vars(task.source)
        try:
            return [
                float(error) for error in error_curve(self.subject.rule, task.noise, abs_tol=1e-12, **sizes)
            ]
        except ValueError:  # Too large, or a rule or noise that theory does not cover.
            return None


@dataclass(frozen=True)
class _MultistateExperiment(Experiment):
    subject: MultistateSubject
    noise: Perturb
    n_patterns: int

    def _run(self, rng: np.random.Generator) -> BatchResult:
        return self.subject.run_on_levels(self.n_patterns, self.noise, self.setup.max_wrong, rng)


@dataclass(frozen=True)
class _ConstraintExperiment(Experiment):
    subject: ConstraintSubject
    noise: Perturb

    def _run(self, rng: np.random.Generator) -> BatchResult:
        return self.subject.run(self.noise, self.setup.max_wrong, rng)


class Sweep:
    """Every combination of some memories, noises and sizes. Each of these takes one value or a list.

    A trial stores random patterns, corrupts one, and recalls it. A rule must return that very pattern's id;
    a tie is settled at random. Any other memory must end on the pattern.

    Parameters
    ----------
    memories : one memory, or several
        Rules such as `Matcher()`, or empty classic memories such as `Hopfield(1000)`. A class, or a
        `functools.partial` of one, is built for each point: it gets the width, the clusters and the rates of
        the noise, where it takes them and they are not set. Or else a `ConstraintMemory` or `SparseCode`,
        alone or as a pair `(memory, decoder)`.
    noises : one noise, or several
        From `assocmem.noise`: `Perturb` for constraint and multistate memories, any other for binary ones.
    n_features : int, or several
        The default is the width of the classic memories.
    n_patterns : int, or several
        The patterns stored. A constraint memory has no such number. With a `GoldMemory`, every memory of
        the sweep stores its sequences, all of them.
    density, weight, n_clusters : optional
        At most one, with one value: the probability of a 1, the exact number of ones, or the number of equal
        clusters with a single 1 each. The default is a density of 1/2, or the clusters of a clique network.
    max_wrong : int
        Count an answer with at most this many wrong features as right.

    Examples
    --------
    >>> import assocmem as am
    >>> memories = [am.Hamming(), am.classic.Hopfield(200)]
    >>> Sweep(memories, am.noise.Flip(omission=0.1, commission=0.1), n_patterns=[10, 20, 40])
    <Sweep: 6 points>
    >>> Sweep(am.classic.Hopfield, am.noise.Omit(5), n_features=[100, 200], n_patterns=10)
    <Sweep: 2 points>
    """

    def __init__(
        self,
        memories: MemoryToTest | Iterable[MemoryToTest],
        noises: BinaryNoise | Perturb | Iterable[BinaryNoise | Perturb],
        *,
        n_features: int | Iterable[int] | None = None,
        n_patterns: int | Iterable[int] | None = None,
        density: float | None = None,
        weight: int | None = None,
        n_clusters: int | None = None,
        max_wrong: int = 0,
    ) -> None:
        listed: list[Any] = [memories] if is_memory_with_decoder(memories) else _listed("memories", memories)
        all_noises, max_wrong = _listed("noises", noises), check_count("max_wrong", max_wrong)
        is_constrained = [is_memory_with_decoder(each) or isinstance(each, Constrained) for each in listed]
        self.experiments: list[Experiment] = []
        if any(is_constrained):
            if not all(is_constrained):
                raise ValueError("binary and constraint memories take different noise; sweep them apart")
            if any(size is not None for size in (n_features, n_patterns, density, weight, n_clusters)):
                raise ValueError(
                    "a constraint memory fixes its own patterns, so it takes no sizes or density"
                )
            self.experiments += _constraint_experiments(listed, all_noises, max_wrong)
            return
        given_source, widths = _given_source(density, weight, n_clusters), _widths(listed, n_features)
        sizes = (
            None
            if n_patterns is None
            else [check_count("n_patterns", size, least=1) for size in _listed("n_patterns", n_patterns)]
        )
        _check_grid(listed, all_noises, widths, sizes or [None])
        by_memory: list[list[Experiment]] = [[] for _ in listed]
        for noise, width in product(all_noises, widths):
            built = [build(each, width, noise, n_clusters) if is_builder(each) else each for each in listed]
            for memory in built:
                _check_width(memory, width)
            source = _common_source(built, given_source)
            for experiments, subject in zip(by_memory, map(as_subject, built), strict=True):
                for size in _sizes_for(source, width, sizes):
                    if isinstance(subject, MultistateSubject) and isinstance(noise, Perturb):
                        if given_source is not None:
                            raise ValueError(
                                "patterns of several levels are uniform, so they take no density"
                            )
                        experiments.append(_multistate_experiment(subject, noise, size, max_wrong))
                    else:
                        experiments.append(
                            _binary_experiment(subject, Task(source, width, size, noise, max_wrong))
                        )
        self.experiments += chain.from_iterable(by_memory)

    def __len__(self) -> int:
        return len(self.experiments)

    def __repr__(self) -> str:
        return f"<Sweep: {len(self):,} points>"


def _listed(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray | Iterator) else [given]
    if given is None or not values:
        raise ValueError(f"a sweep needs {name}")
    return values


def _check_grid(*axes: list[Any]) -> None:
    check_count("the number of points", math.prod(map(len, axes)), most=MAX_POINTS)


def _binary_experiment(subject: BinarySubject, task: Task) -> Experiment:
    _check_task(task)
    if isinstance(subject, MultistateSubject) and subject.levels != 2:
        raise ValueError(
            f"a network of {subject.levels} levels needs the noise Perturb; only one of 2 is binary"
        )
    if isinstance(subject, ClassicSubject) and (n_outputs := subject.settings.get("n_outputs")):
        task.source.mean_weight(n_outputs)  # Refuses targets that cannot be drawn as the patterns are.
    setup = Setup(
        str(subject), _name(task.noise), str(task.source), task.n_features, task.n_patterns, task.max_wrong
    )
    return _BinaryExperiment(setup, subject, task)


def _multistate_experiment(
    subject: MultistateSubject, noise: Perturb, n_patterns: int, max_wrong: int
) -> Experiment:
    check_count("the number of changed units", noise.count, most=subject.n_features)
    check_count(f"the largest change among {subject.levels} levels", noise.max_error, most=subject.levels - 1)
    # Learning holds some complex arrays of the size of the patterns.
    _check_bytes(n_patterns, subject.n_features, 128 * subject.n_features)
    setup = Setup(
        str(subject), _name(noise), f"{subject.levels} levels", subject.n_features, n_patterns, max_wrong
    )
    return _MultistateExperiment(setup, subject, noise, n_patterns)


def _name(noise: BinaryNoise | Perturb) -> str:
    return describe(noise, show_numbers=True)


def _constraint_experiments(memories: list[Any], noises: list[Any], max_wrong: int) -> Iterator[Experiment]:
    _check_grid(memories, noises)
    for subject, noise in product(map(as_constraint_subject, memories), noises):
        if not isinstance(noise, Perturb):
            raise TypeError(f"a constraint memory needs the noise Perturb, got {noise!r}")
        n_nodes = subject.memory.n_nodes
        check_count("the number of wrong nodes", noise.count, most=n_nodes)
        setup = Setup(str(subject), _name(noise), subject.describe_patterns(), n_nodes, None, max_wrong)
        yield _ConstraintExperiment(setup, subject, noise)


def _given_source(density: float | None, weight: int | None, n_clusters: int | None) -> Source | None:
    given = (
        None if density is None else Independent(density),
        None if weight is None else FixedWeight(weight),
        None if n_clusters is None else Clustered(n_clusters),
    )
    chosen = [source for source in given if source is not None]
    if len(chosen) > 1:
        raise ValueError("give only one of density, weight and the number of clusters")
    return chosen[0] if chosen else None


def _common_source(memories: list[Any], given: Source | None) -> Source:
    """Return the patterns that all the memories are tested on."""
    source = given
    for memory in memories:
        needed: Source
        if isinstance(memory, CliqueNetwork):
            needed = Clustered(memory.n_clusters)
        elif isinstance(memory, GoldMemory):
            needed = GoldSequences(memory.n_stages, memory.decimation_power)
        else:
            continue
        if source not in (None, needed):
            raise ValueError(f"a {type(memory).__name__} of {needed} cannot store patterns of {source}")
        source = needed
    return source or Independent(0.5)


def _sizes_for(source: Source, width: int, sizes: list[int] | None) -> list[int]:
    if isinstance(source, GoldSequences):
        if sizes not in (None, [width]):
            raise ValueError(f"a Gold memory of {width:,} features holds exactly {width:,} patterns")
        return [width]
    if sizes is None:
        raise ValueError("a sweep needs n_patterns")
    return sizes


def _widths(memories: list[Any], n_features: Any) -> list[int]:
    fixed = [memory for memory in memories if isinstance(memory, ClassicMemory)]
    for memory in memories:
        if not is_builder(memory):
            as_subject(memory)  # Refuses what is no memory before its sizes are asked for.
    given = fixed[0].n_features if n_features is None and fixed else n_features
    return [check_count("n_features", n, least=1, most=MAX_FEATURES) for n in _listed("n_features", given)]


def _check_width(memory: object, width: int) -> None:
    if isinstance(memory, ClassicMemory) and memory.n_features != width:
        raise ValueError(
            f"{type(memory).__name__} has {memory.n_features:,} features, but the sweep has {width:,}"
        )


def _check_task(task: Task) -> None:
    if not isinstance(task.noise, BinaryNoise):
        raise TypeError(f"a binary memory needs noise such as Omit or Flip, got {task.noise!r}")
    task.noise.check_width(task.n_features)
    bytes_per_pattern = 8 + min(task.n_features / 8, 16 * task.source.mean_weight(task.n_features))
    _check_bytes(task.n_patterns, task.n_features, bytes_per_pattern)


def _check_bytes(n_patterns: int, n_features: int, bytes_per_pattern: float) -> None:
    if n_patterns > MAX_PATTERN_BYTES / bytes_per_pattern:
        raise ValueError(
            f"{n_patterns:,} patterns of {n_features:,} features are too many to simulate: the "
            f"limit is {MAX_PATTERN_BYTES // 2**30} GiB of patterns. `assocmem capacity` draws none"
        )
