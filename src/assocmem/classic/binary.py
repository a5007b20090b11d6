"""The networks of 0/1 patterns: how they take patterns and cues, and how they are saved."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.classic.base import MAX_STEPS, MAX_UNITS, ClassicMemory, check_weight_size
from assocmem.classic.dynamics import Run, Settled, Signs, signs_of
from assocmem.classic.layer import Layer, with_names
from assocmem.core.bits import PackedBits, row_chunks
from assocmem.core.checks import check_count
from assocmem.core.names import Feature, Id
from assocmem.core.patterns import Patterns
from assocmem.inputs.convert import PatternsLike, as_patterns

# Past this many patterns, smaller chunks of cues would only read all the patterns more often.
_MOST_PATTERNS_COUNTED = 2**17


class BinaryMemory(ClassicMemory):
    """A network that stores 0/1 patterns."""

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features)
        # The patterns, and then the targets of a memory that holds pairs.
        self._layers = [Layer.from_size(self.n_features)]

    @abstractmethod
    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        """Change the weights for patterns that have just been stored."""

    @abstractmethod
    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        """Run the network from each cue."""

    @property
    def _n_cells_per_cue(self) -> int:
        return max(layer.n_units for layer in self._layers)

    @property
    def features(self) -> Sequence[Feature]:
        """What each unit stands for: 0, 1, ... unless the patterns had names."""
        return self._layers[0].vocabulary.names

    def add(self, patterns: PatternsLike, *, ids: Iterable[Id] | None = None) -> None:
        """Store patterns.

        Parameters
        ----------
        patterns : shape (n_patterns, n_features) or (n_features,)
            0 and 1, in any form that `assocmem.Memory` takes.
        ids : iterable of int or str, optional
            The default is the ids that the patterns carry, or else the next numbers.

        Examples
        --------
        >>> import assocmem as am
        >>> net = am.classic.Hopfield(8)
        >>> net.add(["11110000", "11001100"], ids=["a", "b"])
        >>> len(net)
        2
        """
        self._add_sides([as_patterns(patterns, ids=ids)])

    def recall(
        self, cues: PatternsLike, *, max_steps: int = MAX_STEPS, n_threads: int | None = None
    ) -> Settled:
        """Run the network from each cue, until it rests or cycles.

        Parameters
        ----------
        cues : shape (n_cues, n_features) or (n_features,)
            0 and 1, in any form that `assocmem.Memory` takes.
        max_steps : int
            The most steps. A network that answers in one pass has no use for it.
        n_threads : int or None
            The default is every core. The result does not depend on it.

        Returns
        -------
        Settled
            The last states as `patterns`, with a `status` and an id for each.

        Examples
        --------
        >>> import assocmem as am
        >>> net = am.classic.Hopfield(8)
        >>> net.add(["11110000", "11001100"], ids=["a", "b"])
        >>> net.recall("11110001").ids[0]
        'a'
        """
        return self._answer(self._settle, self._layers, cues, max_steps, n_threads)

    def _check(self, patterns: PackedBits) -> None:
        """Refuse patterns that this network cannot hold."""

    def _add_sides(self, sides: list[Patterns]) -> None:
        """Store the patterns, and their targets if there are any. Refused input changes nothing."""
        n_before = len(self)
        ids = self._ids_with(sides[0].ids if sides[0].has_ids else None, len(sides[0]))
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

    def _answer(
        self,
        settle: Callable[[PackedBits, int], Run],
        layers: Sequence[Layer],
        cues: PatternsLike,
        max_steps: int,
        n_threads: int | None,
    ) -> Settled:
        """Put the cues on the first of `layers`, and read the states that `settle` gives on the last."""
        given, output = as_patterns(cues), layers[-1]
        bits = layers[0].bits_of(given, "cues")
        run = self._run_in_chunks(
            lambda rows, limit: settle(bits.take(rows), limit),
            (len(bits), output.n_units),
            max_steps,
            n_threads,
        )
        ones = run.states > 0
        return self._settled(
            run._replace(states=ones.view(np.int8)), output.rows_of(ones), given.ids, output.vocabulary.names
        )

    def _signs_of(self, states: PatternsLike) -> Signs:
        """Return 0/1 states of the first layer as +1 and -1."""
        return signs_of(self._layers[0].bits_of(as_patterns(states), "states"))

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
        with cls._reading_state():
            memory = cls(**settings["arguments"])
            sides = [
                Patterns.from_packed(
                    arrays[f"layer{number}"].view(np.uint8)[:, : -(-layer.n_units // 8)],
                    layer.n_units,
                    ids=settings["ids"],
                )
                for number, layer in enumerate(memory._layers)
            ]
            memory._add_sides(sides)
            memory._layers = [
                with_names(layer, **names)
                for layer, names in zip(memory._layers, settings["layers"], strict=True)
            ]
        return memory


class PairMemory(BinaryMemory):
    """A classic memory that, given `n_outputs`, maps each pattern to a target of that width."""

    _setting_names: ClassVar[tuple[str, ...]] = ("n_features", "n_outputs")

    def __init__(self, n_features: int, n_outputs: int | None = None) -> None:
        super().__init__(n_features)
        self.n_outputs = None
        if n_outputs is not None:
            self.n_outputs = check_count("n_outputs", n_outputs, least=1, most=MAX_UNITS)
            self._layers.append(Layer.from_size(self.n_outputs))

    def add(
        self, patterns: PatternsLike, targets: PatternsLike | None = None, *, ids: Iterable[Id] | None = None
    ) -> None:
        """Store patterns or, in a memory with `n_outputs`, pairs of a pattern and the target to recall.

        Parameters
        ----------
        patterns : shape (n_patterns, n_features) or (n_features,)
            0 and 1, in any form that `assocmem.Memory` takes.
        targets : shape (n_patterns, n_outputs), optional
        ids : iterable of int or str, optional
            The default is the ids that the patterns carry, or else the next numbers.

        Examples
        --------
        >>> import assocmem as am
        >>> net = am.classic.BAM(6, 4)
        >>> net.add(["101010", "111000"], ["1100", "1010"])
        >>> len(net)
        2
        """
        if targets is None and self.n_outputs is not None:
            raise ValueError("this memory has n_outputs, so it needs a target for each pattern")
        if targets is not None and self.n_outputs is None:
            raise ValueError(
                "this memory recalls the patterns themselves; give it n_outputs to store targets"
            )
        sides = [as_patterns(patterns, ids=ids)]
        if targets is not None:
            sides.append(as_patterns(targets))
        if len(sides[0]) != len(sides[-1]):
            raise ValueError(f"got {len(sides[-1]):,} targets for {len(sides[0]):,} patterns")
        self._add_sides(sides)


class ListMemory(BinaryMemory):
    """A network whose weights are the list of its patterns."""

    _unpacked: NDArray[np.float64] | None = None

    @property
    def n_storage_bits(self) -> int:
        return len(self) * self.n_features

    @property
    def _n_cells_per_cue(self) -> int:
        return max(self.n_features, min(len(self), _MOST_PATTERNS_COUNTED))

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
