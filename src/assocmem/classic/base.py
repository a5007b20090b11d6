"""What the classic memories share: layers of units, batching cues, judging the answers, and saving."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assocmem.classic.dynamics import FIXED, MOVING, Outcome, Run, Settled, signs_of
from assocmem.core.align import align
from assocmem.core.bits import PackedBits, row_chunks
from assocmem.core.checks import check_count
from assocmem.core.names import Feature, Id, IdArray, Vocabulary, as_ids, first_repeat
from assocmem.core.patterns import Patterns
from assocmem.core.threads import run_chunks
from assocmem.inputs.convert import PatternsLike, as_patterns
from assocmem.storage.savable import Savable

MAX_UNITS = 2**20
# Kanerva's own example, a million addresses of 1,000 counters, just fits.
MAX_WEIGHT_BYTES = 2**32
MAX_STEPS = 200
_CUES_PER_CHUNK = 256
_CELLS_PER_CHUNK = 2**21
_OUTCOMES = np.array(list(Outcome), object)


@dataclass(frozen=True, eq=False)
class Layer:
    """Patterns given as sets of names take the last `n_free` units one by one, as new names come."""

    stored: PackedBits
    vocabulary: Vocabulary
    n_free: int

    @classmethod
    def from_size(cls, n_units: int) -> Self:
        nothing = PackedBits.from_array(np.zeros((0, n_units), np.bool))
        return cls(nothing, Vocabulary(range(n_units)), n_units)

    @property
    def n_units(self) -> int:
        return self.stored.n_features

    def bits_of(self, patterns: Patterns, what: str) -> PackedBits:
        """Put patterns or cues on the units."""
        return _on_units(patterns, self.vocabulary, what)

    def with_added(self, patterns: Patterns, what: str) -> "Layer":
        """Return this layer with more patterns stored."""
        if not len(patterns):
            return self
        vocabulary, n_free = self._named_for(patterns.vocabulary, what)
        words = np.concatenate([self.stored.words, _on_units(patterns, vocabulary, what).words])
        return Layer(PackedBits(words, self.n_units), vocabulary, n_free)

    def rows_of(self, ones: NDArray[np.bool]) -> NDArray[np.int64]:
        """Return the first stored row that equals each row of `ones`, or -1."""
        keys = map(bytes, PackedBits.from_array(ones).words)
        return np.array([self._first_rows.get(key, -1) for key in keys], np.int64)

    @cached_property
    def _first_rows(self) -> dict[bytes, int]:
        return {bytes(self.stored.words[row]): row for row in reversed(range(len(self.stored)))}

    def _named_for(self, theirs: Vocabulary, what: str) -> tuple[Vocabulary, int]:
        ours = self.vocabulary
        new = [name for name in theirs.names if ours.column_of(name) is None] if theirs.is_named else []
        if not new or (len(self.stored) and not ours.is_named):
            return ours, self.n_free if ours.is_named and theirs.is_named else 0
        taken: list[Feature] = [*ours.names[: self.n_units - self.n_free]]
        names = taken + (new if ours.is_named else [*theirs.names])
        if len(names) > self.n_units:
            raise ValueError(
                f'{what} bring the features to {len(names):,}, with "{names[self.n_units]}", but this memory '
                f"has units for {self.n_units:,}"
            )
        free = [f"free unit {unit}" for unit in range(len(names), self.n_units)]
        return Vocabulary.from_names(names + free), len(free)


def _on_units(patterns: Patterns, vocabulary: Vocabulary, what: str) -> PackedBits:
    aligned = align(patterns, vocabulary, what)
    if aligned.new_names:
        raise ValueError(f'{what} have the feature "{aligned.new_names[0]}", which no unit stands for')
    return aligned.bits.to_packed()


class ClassicMemory(Savable):
    """A network of a fixed size that stores 0/1 patterns.

    Beside its weights it keeps the patterns, packed, to tell a stored state from a spurious one and to be
    saved. `n_storage_bits` counts only what the network itself needs.
    """

    _setting_names: ClassVar[tuple[str, ...]] = ("n_features",)

    def __init__(self, n_features: int) -> None:
        self.n_features = check_count("n_features", n_features, least=1, most=MAX_UNITS)
        # The patterns, and then the targets of a memory that holds pairs.
        self._layers = [Layer.from_size(self.n_features)]
        self._ids = as_ids([])

    @property
    @abstractmethod
    def n_storage_bits(self) -> int:
        """The bits that the weights need, at the number of patterns now stored."""

    @abstractmethod
    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        """Change the weights for patterns that have just been stored."""

    @abstractmethod
    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        """Run the network from each cue."""

    @property
    def _n_cells_per_cue(self) -> int:
        """The size of the largest scratch array that `_settle` needs for a cue."""
        return max(layer.n_units for layer in self._layers)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that build an empty memory like this one."""
        return {name: getattr(self, name) for name in self._setting_names}

    @property
    def features(self) -> Sequence[Feature]:
        """What each unit stands for: 0, 1, ... unless the patterns had names."""
        return self._layers[0].vocabulary.names

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"<{type(self).__name__}({settings}): {len(self):,} stored>"

    def add(self, patterns: PatternsLike, *, ids: Iterable[Id] | None = None) -> None:
        """Store patterns of shape (n_patterns, n_features), in any form that `assocmem.Memory` takes."""
        self._store([as_patterns(patterns, ids=ids)])

    def recall(
        self, cues: PatternsLike, *, max_steps: int = MAX_STEPS, n_threads: int | None = None
    ) -> Settled:
        """Run the network from each cue, until it rests or cycles, for at most `max_steps` steps."""
        return self._answer(self._settle, self._layers, cues, max_steps, n_threads)

    def _check(self, patterns: PackedBits) -> None:
        """Refuse patterns that this network cannot hold."""

    def _store(self, sides: list[Patterns]) -> None:
        n_before = len(self)
        new_ids = sides[0].ids if sides[0].has_ids else self._next_ids(len(sides[0]))
        ids = np.concatenate([self._ids, new_ids])
        if (repeat := first_repeat(ids)) is not None:
            raise ValueError(f"the id {ids[[repeat]].item()!r} is given more than once")
        layers = [
            layer.with_added(side, what)
            for layer, side, what in zip(self._layers, sides, ("patterns", "targets"), strict=False)
        ]
        patterns, targets = (layers[side].stored.take(slice(n_before, None)) for side in (0, -1))
        if len(patterns):
            self._check(patterns)
            self._layers, self._ids = layers, ids
            for rows in row_chunks(len(patterns), 4 * self._n_cells_per_cue):
                self._learn(patterns.take(rows), targets.take(rows))

    def _next_ids(self, count: int) -> IdArray:
        first = 1 + max((id for id in self._ids.tolist() if isinstance(id, int)), default=-1)
        return as_ids(list(range(first, first + count)))

    def _answer(
        self,
        settle: Callable[[PackedBits, int], Run],
        layers: Sequence[Layer],
        cues: PatternsLike,
        max_steps: int,
        n_threads: int | None,
    ) -> Settled:
        """Put the cues on the first of `layers`, and judge the states that `settle` gives on the last."""
        max_steps = check_count("max_steps", max_steps, least=1, most=2**62)
        given, output = as_patterns(cues), layers[-1]
        bits = layers[0].bits_of(given, "cues")
        ones = np.zeros((len(bits), output.n_units), np.bool)
        endings, n_steps = np.full(len(bits), MOVING), np.zeros(len(bits), np.int64)

        def work(rows: slice) -> None:
            states, endings[rows], n_steps[rows] = settle(bits.take(rows), max_steps)
            ones[rows] = states > 0

        chunk_size = int(np.clip(_CELLS_PER_CHUNK // self._n_cells_per_cue, 1, _CUES_PER_CHUNK))
        run_chunks(work, len(bits) if len(self) else 0, chunk_size, n_threads)

        rows, status = output.rows_of(ones), _OUTCOMES[endings]
        status[(endings == FIXED) & (rows < 0)] = Outcome.SPURIOUS
        if not len(self):
            status[:] = Outcome.NONE
        ids, is_found = np.full(len(bits), None, object), (endings == FIXED) & (rows >= 0)
        ids[is_found] = self._ids[rows[is_found]]
        return Settled(ones.view(np.int8), status, ids, n_steps, given.ids, output.vocabulary.names)

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        names = [
            {
                "features": [*layer.vocabulary.names] if layer.vocabulary.is_named else None,
                "n_free": layer.n_free,
            }
            for layer in self._layers
        ]
        arrays = {f"layer{number}": layer.stored.words for number, layer in enumerate(self._layers)}
        return {"arguments": self.settings, "ids": self._ids.tolist(), "layers": names}, arrays

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        try:
            memory = cls(**settings["arguments"])
            sides = [
                Patterns.from_packed(
                    arrays[f"layer{number}"].view(np.uint8)[:, : -(-layer.n_units // 8)],
                    layer.n_units,
                    ids=settings["ids"],
                )
                for number, layer in enumerate(memory._layers)
            ]
            memory._store(sides)
            memory._layers = [
                _renamed(layer, **names)
                for layer, names in zip(memory._layers, settings["layers"], strict=True)
            ]
        except (KeyError, IndexError, TypeError) as error:
            raise ValueError(f"these are not the parts of a {cls.__name__}: {error!r}") from error
        return memory


class PairMemory(ClassicMemory):
    """A classic memory that, given `n_outputs`, maps each pattern to a target of that width."""

    _setting_names: ClassVar[tuple[str, ...]] = ("n_features", "n_outputs")

    def __init__(self, n_features: int, n_outputs: int | None = None) -> None:
        super().__init__(n_features)
        self.n_outputs = None
        if n_outputs is not None:
            self.n_outputs = check_count("n_outputs", n_outputs, least=1, most=MAX_UNITS)
            self._layers.append(Layer.from_size(self.n_outputs))

    def add(
        self, patterns: PatternsLike, targets: PatternsLike = None, *, ids: Iterable[Id] | None = None
    ) -> None:
        """Store patterns or, in a memory with `n_outputs`, pairs of a pattern and the target to recall."""
        if targets is None and self.n_outputs is not None:
            raise ValueError("this memory has n_outputs, so it needs a target for each pattern")
        if targets is not None and self.n_outputs is None:
            raise ValueError(
                "this memory recalls the patterns themselves; give it n_outputs to store targets"
            )
        sides = [as_patterns(patterns, ids=ids), *([] if targets is None else [as_patterns(targets)])]
        if len(sides[0]) != len(sides[-1]):
            raise ValueError(f"got {len(sides[-1]):,} targets for {len(sides[0]):,} patterns")
        self._store(sides)


def check_weight_size(n_rows: int, n_columns: int, dtype: DTypeLike) -> None:
    """Refuse a matrix past the limit."""
    if (n_bytes := n_rows * n_columns * np.dtype(dtype).itemsize) > MAX_WEIGHT_BYTES:
        raise ValueError(
            f"{n_rows:,} x {n_columns:,} weights would take {n_bytes / 2**30:,.1f} GiB; the limit is "
            f"{MAX_WEIGHT_BYTES // 2**30} GiB. assocmem.Memory has no such matrix"
        )


def zero_weights(n_rows: int, n_columns: int, dtype: DTypeLike) -> NDArray[Any]:
    check_weight_size(n_rows, n_columns, dtype)
    return np.zeros((n_rows, n_columns), dtype)


def _renamed(layer: Layer, features: list[Feature] | None, n_free: int) -> Layer:
    vocabulary = layer.vocabulary if features is None else Vocabulary.from_names(features)
    if len(vocabulary) != layer.n_units:
        raise ValueError(f"got {len(vocabulary):,} feature names for {layer.n_units:,} units")
    return Layer(layer.stored, vocabulary, check_count("n_free", n_free, most=layer.n_units))


class ListMemory(ClassicMemory):
    """A network that grows with each pattern."""

    _unpacked: NDArray[np.float64] | None = None

    @property
    def n_storage_bits(self) -> int:
        return len(self) * self.n_features

    @property
    def _n_cells_per_cue(self) -> int:
        # Past this many patterns, smaller chunks would only read all the weights more often.
        return max(self.n_features, min(len(self), 2**17))

    @property
    def _rows(self) -> NDArray[np.float64]:
        """The patterns as +1 and -1, unpacked when they are first needed."""
        if self._unpacked is None:
            self._unpacked = signs_of(self._layers[0].stored).astype(np.float64)
        return self._unpacked

    def _check(self, patterns: PackedBits) -> None:
        check_weight_size(len(self) + len(patterns), self.n_features, np.float64)

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        self._unpacked = None
