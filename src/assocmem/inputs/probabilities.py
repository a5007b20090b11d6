"""Patterns that say how often each feature shows, as an identification matrix does."""

import logging
from collections.abc import Iterable, Mapping, Set
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.arrays import is_sparse
from assocmem.core.names import Feature, Id, Vocabulary
from assocmem.core.patterns import Patterns, changed, probability_cells
from assocmem.inputs.codec import Codec
from assocmem.inputs.content import Request
from assocmem.inputs.convert import PatternsLike, as_patterns, frame_batch, renamed
from assocmem.inputs.cues import Cues, CuesLike, as_cues, batch_cues, with_listed_absences
from assocmem.inputs.frames import is_frame
from assocmem.inputs.spelling import are_percentages
from assocmem.inputs.values import as_values


class ProbabilityMatrix(Codec):
    """Marks patterns whose ones are the cells that are known, and whose frequencies are their probabilities.

    A one without a frequency is a certain feature.
    """

    kind = "probabilities"

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {}, {}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        return cls()

    def to_patterns(
        self, data: PatternsLike, ids: Iterable[Id] | None, features: Iterable[Feature] | None
    ) -> Patterns:
        """Take a frame or an array of probabilities. Sets name certain features; the rest are unknown."""
        if is_frame(data):
            return renamed(frame_batch(data, Request(), layout="probabilities").patterns, ids, features)
        if isinstance(data, Mapping) and data and all(isinstance(row, Mapping) for row in data.values()):
            return renamed(self._from_dicts(data), ids, features)
        if not (isinstance(data, Patterns) or is_sparse(data) or _holds_names(data)):
            return self._from_values(as_values(data)[0], ids, features)  # type: ignore[arg-type]
        patterns = as_patterns(data, ids=ids, features=features)
        if patterns.schema is not None:
            return patterns
        if patterns.frequencies is not None or not patterns.vocabulary.has_column_order:
            return changed(patterns, schema=self)
        bits, certainties = probability_cells(patterns.to_array().astype(np.float64))
        return changed(patterns, bits=bits, frequencies=certainties, schema=self)

    def to_cues(self, data: CuesLike, vocabulary: Vocabulary) -> Cues:
        """A test that a cue does not speak of was not done: a blank, a lacking column, an unlisted name."""
        if is_frame(data):
            cues = batch_cues(frame_batch(data, Request(store=vocabulary, are_tests=True)))
        else:
            cues = as_cues(data) if _holds_names(data) else as_cues(data, vocabulary)
        theirs = cues.vocabulary
        if (
            theirs is vocabulary
            or not theirs.is_named
            or cues.absent is not None
            or cues.log_ratios is not None
        ):
            return cues
        has_all = set(map(vocabulary.column_like, theirs.names)).issuperset(range(len(vocabulary)))
        return cues if has_all and theirs.has_column_order else with_listed_absences(cues)

    def _from_dicts(self, rows: Mapping[Id, Mapping[Feature, float]]) -> Patterns:
        names = list(dict.fromkeys(name for row in rows.values() for name in row))
        table = [[row.get(name, np.nan) for name in names] for row in rows.values()]
        return self._from_values(as_values(table)[0], rows, names)

    def _from_values(
        self, values: NDArray[np.float64], ids: Iterable[Id] | None, features: Iterable[Feature] | None
    ) -> Patterns:
        if are_percentages(values):
            logging.getLogger("assocmem").warning("the numbers go up to 100, so they are taken as per cent")
            values = values / 100
        if len(outside := np.argwhere((values < 0) | (values > 1))):
            row, column = outside[0]
            raise ValueError(
                f"row {row}, column {column}: expected a probability from 0 to 1, got {values[row, column]}"
            )
        bits, probabilities = probability_cells(values)
        return Patterns(bits, ids=ids, features=features, frequencies=probabilities, schema=self)


def _holds_names(data: object) -> bool:
    if isinstance(data, list | tuple):
        return any(isinstance(item, str) or _holds_names(item) for item in data[:1])
    return isinstance(data, Mapping | Set)
