"""What to simulate: a sweep, the experiment at each of its points, and the memory under test."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.base import ClassicMemory, PairMemory
from assocmem.classic.clique import CliqueNetwork
from assocmem.constraint.code import SparseCode
from assocmem.constraint.decoders import Decoder
from assocmem.constraint.memory import ConstraintMemory
from assocmem.core.checks import MAX_FEATURES, check_count
from assocmem.core.patterns import Patterns
from assocmem.core.results import NONE
from assocmem.core.rules import Rule
from assocmem.memory.memory import Memory
from assocmem.noise import BinaryNoise, Perturb
from assocmem.simulation.counts import BATCH_SIZE, Setup, describe, describe_call, digest
from assocmem.simulation.sources import Clustered, FixedWeight, Independent, Source

Rows = NDArray[np.int64]

MAX_POINTS = 10_000
# Of one random store, which each running batch draws anew.
MAX_STORE_BYTES = 2**30


class BatchResult(NamedTuple):
    n_errors: int
    n_storage_bits: int | None


@dataclass(frozen=True)
class Task:
    """Store random patterns, corrupt some, and recall them to within `max_wrong` bits."""

    source: Source
    n_features: int
    n_patterns: int
    noise: BinaryNoise
    max_wrong: int


class BinarySubject(ABC):
    """A memory of binary patterns."""

    def run(self, task: Task, rng: np.random.Generator) -> BatchResult:
        """Draw as many stores as it takes to give each trial a pattern of its own."""
        n_errors = n_storage_bits = 0
        for first in range(0, BATCH_SIZE, task.n_patterns):
            patterns = task.source.draw(task.n_patterns, task.n_features, rng)
            # A tie goes to the pattern stored first. That is a fair draw, since the target's place is random.
            rows = rng.choice(task.n_patterns, min(task.n_patterns, BATCH_SIZE - first), replace=False)
            cues = task.noise.apply(patterns[rows], rng)
            is_wrong, n_bits = self._try(task, patterns, rows, cues, rng.spawn(1)[0])
            n_errors, n_storage_bits = n_errors + int(is_wrong.sum()), max(n_storage_bits, n_bits)
        return BatchResult(n_errors, n_storage_bits)

    @abstractmethod
    def _try(
        self, task: Task, patterns: Patterns, rows: Rows, cues: Patterns, rng: np.random.Generator
    ) -> tuple[NDArray[np.bool], int]:
        """Store the patterns. Return which cues fail to recall their rows, and the bits of storage."""


@dataclass(frozen=True)
class RuleSubject(BinarySubject):
    rule: Rule

    def __str__(self) -> str:
        return describe(self.rule)

    def _try(
        self, task: Task, patterns: Patterns, rows: Rows, cues: Patterns, rng: np.random.Generator
    ) -> tuple[NDArray[np.bool], int]:
        best = Memory(patterns).recall(cues, rule=self.rule, n_threads=1)
        if task.max_wrong:
            is_wrong = _differ(best.patterns.to_array(), patterns[rows].to_array(), task.max_wrong)
        else:
            is_wrong = best.ids != rows
        return is_wrong | (best.status_codes == NONE), task.n_patterns * task.n_features


@dataclass(frozen=True)
class ClassicSubject(BinarySubject):
    kind: type[ClassicMemory]
    settings: dict[str, Any]

    def __str__(self) -> str:
        return describe_call(
            self.kind, {name: v for name, v in self.settings.items() if name != "n_features"}
        )

    def _try(
        self, task: Task, patterns: Patterns, rows: Rows, cues: Patterns, rng: np.random.Generator
    ) -> tuple[NDArray[np.bool], int]:
        memory, targets = self.kind(**self.settings), patterns
        if isinstance(memory, PairMemory) and memory.n_outputs is not None:
            targets = task.source.draw(task.n_patterns, memory.n_outputs, rng)
            memory.add(patterns, targets)
        else:
            memory.add(patterns)
        recalled = memory.recall(cues, n_threads=1).patterns
        return _differ(recalled, targets[rows].to_array(), task.max_wrong), memory.n_storage_bits


@dataclass(frozen=True)
class ConstraintSubject:
    """With a code, the patterns are those of random messages. Without one, the pattern is zero."""

    memory: ConstraintMemory
    decoder: Decoder | None
    code: SparseCode | None

    def __str__(self) -> str:
        return "Default decoder" if self.decoder is None else describe(self.decoder)

    def describe_patterns(self) -> str:
        _, arrays = self.memory._state()
        kind = "constraints" if self.code is None else "constraints of a code"
        return f"{self.memory.n_constraints} {kind} #{digest(*arrays.values())}"

    def run(self, noise: Perturb, max_wrong: int, rng: np.random.Generator) -> BatchResult:
        if self.code is None:
            patterns = np.zeros((BATCH_SIZE, self.memory.n_nodes), np.int64)
        else:
            patterns = self.code.encode(
                rng.integers(self.code.alphabet, size=(BATCH_SIZE, self.code.n_symbols))
            )
        out = self.memory.recall(noise.apply(patterns, rng), decoder=self.decoder, n_threads=1)
        return BatchResult(int(_differ(out.patterns, patterns, max_wrong).sum()), None)


Subject = RuleSubject | ClassicSubject | ConstraintSubject


def is_memory_with_decoder(given: object) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Decoder | None)


def as_subject(given: Any) -> Subject:
    """Take a rule, an empty classic memory, a constraint memory or code, or a pair of that and a decoder."""
    if isinstance(given, Rule):
        return RuleSubject(given)
    if isinstance(given, ClassicMemory):
        if len(given):
            raise ValueError(
                f"a simulation stores its own patterns, so it needs an empty memory; got {given}"
            )
        return ClassicSubject(type(given), given.settings)
    memory, decoder = given if is_memory_with_decoder(given) else (given, None)
    if isinstance(memory, SparseCode):
        return ConstraintSubject(memory.memory, decoder, memory)
    if isinstance(memory, ConstraintMemory):
        return ConstraintSubject(_through_zero(memory), decoder, None)
    raise TypeError(
        "expected a rule such as Matcher(), an empty classic memory such as Hopfield(100), or a constraint "
        f"memory; got {given!r:.80}"
    )


def _through_zero(memory: ConstraintMemory) -> ConstraintMemory:
    """Without bounds, decoding depends only on the errors, so zero can stand for every pattern."""
    if any(side is not None for side in memory.bounds):
        logging.getLogger("assocmem").warning(
            "simulating without the memory's bounds; a SparseCode keeps its own"
        )
    return ConstraintMemory(memory.H, differences=memory._differences)


def _differ(recalled: NDArray[Any], wanted: NDArray[Any], max_wrong: int) -> NDArray[np.bool]:
    return np.asarray(np.count_nonzero(recalled != wanted, axis=1) > max_wrong)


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
