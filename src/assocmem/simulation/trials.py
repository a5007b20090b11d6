"""One batch of trials on each kind of memory under test: store patterns, corrupt them, and count errors."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.base import ClassicMemory
from assocmem.classic.binary import BinaryMemory, PairMemory
from assocmem.classic.gold import GoldMemory
from assocmem.classic.multistate import MultistateHopfield, OverloadError
from assocmem.constraint.code import SparseCode
from assocmem.constraint.decoders import Decoder
from assocmem.constraint.memory import ConstraintMemory
from assocmem.core.patterns import Patterns
from assocmem.core.rules import Rule
from assocmem.memory.memory import Memory
from assocmem.noise import BinaryNoise, Perturb
from assocmem.simulation.counts import BATCH_SIZE
from assocmem.simulation.labels import describe, describe_call, digest
from assocmem.simulation.sources import Source

Rows = NDArray[np.int64]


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
        n_errors = n_storage_bits = 0
        for n_trials in _trials_per_memory(task.n_patterns):
            patterns = task.source.draw(task.n_patterns, task.n_features, rng)
            # A tie goes to the pattern stored first. That is a fair draw, since the target's place is random.
            rows = rng.choice(task.n_patterns, n_trials, replace=False)
            cues = task.noise.apply(patterns[rows], rng)
            is_wrong, n_bits = self._recall(task, patterns, rows, cues, rng.spawn(1)[0])
            n_errors, n_storage_bits = n_errors + int(is_wrong.sum()), max(n_storage_bits, n_bits)
        return BatchResult(n_errors, n_storage_bits)

    @abstractmethod
    def _recall(
        self, task: Task, patterns: Patterns, rows: Rows, cues: Patterns, rng: np.random.Generator
    ) -> tuple[NDArray[np.bool], int]:
        """Store the patterns. Return which cues fail to recall their rows, and the bits of storage."""


@dataclass(frozen=True)
class RuleSubject(BinarySubject):
    rule: Rule

    def __str__(self) -> str:
        return describe(self.rule)

    def _recall(
        self, task: Task, patterns: Patterns, rows: Rows, cues: Patterns, rng: np.random.Generator
    ) -> tuple[NDArray[np.bool], int]:
        best = Memory(patterns).recall(cues, rule=self.rule, n_threads=1)
        if task.max_wrong:
            is_wrong = _is_wrong(best.patterns.to_array(), patterns[rows].to_array(), task.max_wrong)
        else:
            is_wrong = best.positions != rows
        return is_wrong | ~best.is_answered, task.n_patterns * task.n_features


@dataclass(frozen=True)
class ClassicSubject(BinarySubject):
    kind: type[BinaryMemory]
    settings: dict[str, Any]

    def __str__(self) -> str:
        return _describe_network(self.kind, self.settings)

    def _recall(
        self, task: Task, patterns: Patterns, rows: Rows, cues: Patterns, rng: np.random.Generator
    ) -> tuple[NDArray[np.bool], int]:
        memory, targets = self.kind(**self.settings), patterns
        if isinstance(memory, PairMemory) and memory.n_outputs is not None:
            targets = task.source.draw(task.n_patterns, memory.n_outputs, rng)
            memory.add(patterns, targets)
        elif not isinstance(memory, GoldMemory):  # That one holds these patterns already.
            memory.add(patterns)
        recalled = memory.recall(cues, n_threads=1).patterns
        return _is_wrong(recalled, targets[rows].to_array(), task.max_wrong), memory.n_storage_bits


@dataclass(frozen=True)
class MultistateSubject(BinarySubject):
    """With two levels it takes binary tasks. A set of patterns that it cannot hold fails all its trials."""

    n_features: int
    levels: int

    def __str__(self) -> str:
        return _describe_network(MultistateHopfield, {"levels": self.levels})

    def run_on_levels(
        self, n_patterns: int, noise: Perturb, max_wrong: int, rng: np.random.Generator
    ) -> BatchResult:
        """Run a batch on uniform patterns, whose changed units wrap round the circle of levels."""
        n_errors = n_storage_bits = 0
        for n_trials in _trials_per_memory(n_patterns):
            patterns = rng.integers(self.levels, size=(n_patterns, self.n_features))
            cues = noise.apply(patterns[:n_trials], rng) % self.levels
            is_wrong, n_storage_bits = self._recall_arrays(patterns, np.arange(n_trials), cues, max_wrong)
            n_errors += int(is_wrong.sum())
        return BatchResult(n_errors, n_storage_bits)

    def _recall(
        self, task: Task, patterns: Patterns, rows: Rows, cues: Patterns, rng: np.random.Generator
    ) -> tuple[NDArray[np.bool], int]:
        return self._recall_arrays(patterns.to_array(), rows, cues.to_array(), task.max_wrong)

    def _recall_arrays(
        self, patterns: NDArray[Any], rows: Rows, cues: NDArray[Any], max_wrong: int
    ) -> tuple[NDArray[np.bool], int]:
        memory = MultistateHopfield(self.n_features, levels=self.levels)
        try:
            memory.add(patterns)
        except OverloadError:
            return np.ones(len(rows), np.bool), memory.n_storage_bits
        recalled = memory.recall(cues, n_threads=1).patterns
        return _is_wrong(recalled, patterns[rows], max_wrong), memory.n_storage_bits


@dataclass(frozen=True)
class ConstraintSubject:
    """With a code, a trial goes from a random message back to a message. Without one, the pattern is 0."""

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
            sent = np.zeros((BATCH_SIZE, self.memory.n_nodes), np.int64)
            received = self.memory.recall(noise.apply(sent, rng), decoder=self.decoder, n_threads=1).patterns
        else:
            sent = rng.integers(self.code.alphabet, size=(BATCH_SIZE, self.code.n_symbols))
            cues = noise.apply(self.code.encode(sent), rng)
            received = self.code.recall(cues, decoder=self.decoder, n_threads=1).messages
        return BatchResult(int(_is_wrong(received, sent, max_wrong).sum()), None)


def is_memory_with_decoder(given: object) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Decoder | None)


def as_subject(given: object) -> BinarySubject:
    """Take a rule or an empty classic memory."""
    if isinstance(given, Rule):
        return RuleSubject(given)
    if isinstance(given, ClassicMemory) and len(given) and not isinstance(given, GoldMemory):
        raise ValueError(f"a simulation stores its own patterns, so it needs an empty memory; got {given}")
    if isinstance(given, MultistateHopfield):
        return MultistateSubject(given.n_features, given.levels)
    if isinstance(given, BinaryMemory):
        return ClassicSubject(type(given), given.settings)
    raise _not_a_memory(given)


def as_constraint_subject(given: Any) -> ConstraintSubject:
    """Take a constraint memory or a code, or a pair of that and a decoder."""
    memory, decoder = given if is_memory_with_decoder(given) else (given, None)
    if isinstance(memory, SparseCode):
        return ConstraintSubject(memory.memory, decoder, memory)
    if isinstance(memory, ConstraintMemory):
        return ConstraintSubject(_without_bounds(memory), decoder, None)
    raise _not_a_memory(given)


def _not_a_memory(given: object) -> TypeError:
    return TypeError(
        "expected a rule such as Matcher(), an empty classic memory such as Hopfield(100), or a constraint "
        f"memory; got {given!r:.80}"
    )


def _without_bounds(memory: ConstraintMemory) -> ConstraintMemory:
    """Without bounds, decoding depends only on the errors, so zero can stand for every pattern."""
    if any(side is not None for side in memory.bounds):
        logging.getLogger("assocmem").warning(
            "simulating without the memory's bounds; a SparseCode keeps its own"
        )
    return ConstraintMemory(memory.H, differences=memory.differences)


def _trials_per_memory(n_patterns: int) -> list[int]:
    """Split a batch among as many random memories as it takes to give each trial a pattern of its own."""
    return [min(n_patterns, BATCH_SIZE - first) for first in range(0, BATCH_SIZE, n_patterns)]


def _describe_network(kind: type[ClassicMemory], settings: dict[str, Any]) -> str:
    return describe_call(kind, {name: value for name, value in settings.items() if name != "n_features"})


def _is_wrong(recalled: NDArray[Any], wanted: NDArray[Any], max_wrong: int) -> NDArray[np.bool]:
    return np.asarray(np.count_nonzero(recalled != wanted, axis=1) > max_wrong)
