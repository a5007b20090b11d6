"""What to simulate: a sweep, and the experiment at each of its points."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from assocmem.classic.clique import CliqueNetwork
from assocmem.core.checks import MAX_FEATURES, check_count
from assocmem.noise import BinaryNoise, Perturb
from assocmem.simulation.counts import Setup
from assocmem.simulation.naming import describe, digest
from assocmem.simulation.sources import Clustered, FixedWeight, Independent, Source
from assocmem.simulation.subjects import (
    BatchResult,
    ClassicSubject,
    ConstraintSubject,
    RuleSubject,
    Task,
    as_subject,
    is_memory_with_decoder,
)

MAX_POINTS = 10_000
# Of one random store, which each running batch draws anew.
MAX_STORE_BYTES = 2**30


@dataclass(frozen=True)
class Experiment(ABC):
    """One point of a sweep. It can be pickled, so that its batches can run anywhere."""

    setup: Setup

    def run_batch(self, seed: int, batch: int) -> BatchResult:
        """Run one batch of trials. The memory is not in the seed, so all memories meet the same cues."""
        task = int(
            digest(self.setup.noise, self.setup.patterns, self.setup.n_features, self.setup.n_patterns), 16
        )
        return self._run(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(task, batch))))

    def exact_errors(self, n_patterns: Sequence[int]) -> list[float] | None:
        """Return the exact error probability at these sizes of store, or None if theory cannot give it."""
        return None

    @abstractmethod
    def _run(self, rng: np.random.Generator) -> BatchResult: ...


@dataclass(frozen=True)
class _BinaryExperiment(Experiment):
    subject: RuleSubject | ClassicSubject
    task: Task

    def _run(self, rng: np.random.Generator) -> BatchResult:
        return self.subject.run(self.task, rng)

    def exact_errors(self, n_patterns: Sequence[int]) -> list[float] | None:
        from assocmem.theory import error_curve

        task = self.task
        if not isinstance(self.subject, RuleSubject) or isinstance(task.source, Clustered) or task.max_wrong:
            return None
        sizes: dict[str, Any] = {"n_features": task.n_features, "n_patterns": n_patterns} | vars(task.source)
        try:
            return [
                float(error) for error in error_curve(self.subject.rule, task.noise, abs_tol=1e-12, **sizes)
            ]
        except ValueError:  # Too large, or a rule or noise that theory does not cover.
            return None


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
    memories
        Rules such as `Matcher()`, or empty classic memories such as `Hopfield(1000)`; or else a
        `ConstraintMemory` or `SparseCode`, alone or as a pair `(memory, decoder)`.
    noises
        From `assocmem.noise`: `Perturb` for constraint memories, and any other for binary ones.
    n_features : int
        The default is the width of the classic memories.
    n_patterns : int
        The size of the store. A constraint memory has none.
    density, weight, n_clusters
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
    """

    def __init__(
        self,
        memories: Any,
        noises: BinaryNoise | Perturb | Iterable[BinaryNoise | Perturb],
        *,
        n_features: int | Iterable[int] | None = None,
        n_patterns: int | Iterable[int] | None = None,
        density: float | None = None,
        weight: int | None = None,
        n_clusters: int | None = None,
        max_wrong: int = 0,
    ) -> None:
        listed = [memories] if is_memory_with_decoder(memories) else _listed("memories", memories)
        subjects, all_noises = [as_subject(memory) for memory in listed], _listed("noises", noises)
        max_wrong = check_count("max_wrong", max_wrong)
        constrained = [subject for subject in subjects if isinstance(subject, ConstraintSubject)]
        binary = [subject for subject in subjects if not isinstance(subject, ConstraintSubject)]
        self.experiments: list[Experiment] = []
        if constrained:
            if binary:
                raise ValueError("binary and constraint memories take different noise; sweep them apart")
            if any(size is not None for size in (n_features, n_patterns, density, weight, n_clusters)):
                raise ValueError(
                    "a constraint memory fixes its own patterns, so it takes no sizes or density"
                )
            self.experiments += _constraint_experiments(constrained, all_noises, max_wrong)
            return
        source = _choose_source(listed, density, weight, n_clusters)
        widths, sizes = _widths(listed, n_features), _listed("n_patterns", n_patterns)
        for subject, noise, width, size in _grid(binary, all_noises, widths, sizes):
            task = Task(source, width, check_count("n_patterns", size, least=1), noise, max_wrong)
            _check_task(task)
            if isinstance(subject, ClassicSubject) and (n_outputs := subject.settings.get("n_outputs")):
                source.mean_weight(n_outputs)  # The targets are drawn as the patterns are.
            setup = Setup(str(subject), _name(noise), str(source), width, task.n_patterns, max_wrong)
            self.experiments.append(_BinaryExperiment(setup, subject, task))

    def __len__(self) -> int:
        return len(self.experiments)

    def __repr__(self) -> str:
        return f"<Sweep: {len(self):,} points>"


def _listed(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray | Iterator) else [given]
    if given is None or not values:
        raise ValueError(f"a sweep needs {name}")
    return values


def _grid(*axes: list[Any]) -> Iterator[tuple[Any, ...]]:
    check_count("the number of points", math.prod(map(len, axes)), most=MAX_POINTS)
    return product(*axes)


def _name(noise: BinaryNoise | Perturb) -> str:
    return describe(noise, show_numbers=True)


def _constraint_experiments(
    subjects: list[ConstraintSubject], noises: list[Any], max_wrong: int
) -> Iterator[Experiment]:
    for subject, noise in _grid(subjects, noises):
        if not isinstance(noise, Perturb):
            raise TypeError(f"a constraint memory needs the noise Perturb, got {noise!r}")
        n_nodes = subject.memory.n_nodes
        check_count("the number of wrong nodes", noise.count, most=n_nodes)
        setup = Setup(str(subject), _name(noise), subject.describe_patterns(), n_nodes, None, max_wrong)
        yield _ConstraintExperiment(setup, subject, noise)


def _choose_source(
    memories: list[Any], density: float | None, weight: int | None, n_clusters: int | None
) -> Source:
    given = (
        None if density is None else Independent(density),
        None if weight is None else FixedWeight(weight),
        None if n_clusters is None else Clustered(n_clusters),
    )
    chosen = [source for source in given if source is not None]
    if len(chosen) > 1:
        raise ValueError("give only one of density, weight and the number of clusters")
    needed = [Clustered(memory.n_clusters) for memory in memories if isinstance(memory, CliqueNetwork)]
    source = chosen[0] if chosen else needed[0] if needed else Independent(0.5)
    for clusters in needed:
        if clusters != source:
            raise ValueError(f"a clique network of {clusters} cannot store patterns of {source}")
    return source


def _widths(memories: list[Any], n_features: Any) -> list[int]:
    fixed = [memory for memory in memories if hasattr(memory, "n_features")]
    given = fixed[0].n_features if n_features is None and fixed else n_features
    widths = [check_count("n_features", n, least=1, most=MAX_FEATURES) for n in _listed("n_features", given)]
    for memory, width in product(fixed, widths):
        if memory.n_features != width:
            raise ValueError(
                f"{type(memory).__name__} has {memory.n_features:,} features, but the sweep has {width:,}"
            )
    return widths


def _check_task(task: Task) -> None:
    if not isinstance(task.noise, BinaryNoise):
        raise TypeError(f"a binary memory needs noise such as Omit or Flip, got {task.noise!r}")
    task.noise.check_width(task.n_features)
    bytes_a_pattern = 8 + min(task.n_features / 8, 16 * task.source.mean_weight(task.n_features))
    if task.n_patterns > MAX_STORE_BYTES / bytes_a_pattern:
        raise ValueError(
            f"{task.n_patterns:,} patterns of {task.n_features:,} features are too many to simulate: the "
            f"limit is {MAX_STORE_BYTES // 2**30} GiB a store. `assocmem capacity` needs no store"
        )
