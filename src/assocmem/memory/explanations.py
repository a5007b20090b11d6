"""Name the features behind answers, and let a rule say more."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.names import Feature
from assocmem.core.results import Explanation
from assocmem.core.schema import Schema
from assocmem.inputs.cues import Cues
from assocmem.memory.backend import Counts
from assocmem.memory.pairs import differences, ones_where
from assocmem.memory.stored.segments import Contents

Names = tuple[Feature, ...]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Answers to explain. The ith is the stored row `rows[i]`, perhaps NO_ROW, for the cue `numbers[i]`."""

    contents: Contents
    cues: Cues
    numbers: Counts
    rows: Counts
    among: Counts | None
    """The only rows that competed, for an explanation that names rivals."""
    heads: list[tuple[Any, ...]]
    """For each, its cue's id, and its own id, status, advice and name."""

    def explained_by(self, features: Iterable[Sequence[Names]]) -> list[Explanation]:
        """Return explanations from the matched, missing, extra and unknown features of each answer."""
        return [
            Explanation(cue, id, status, matched, missing, extra, unknown, advice, (), name)
            for (cue, id, status, advice, name), (matched, missing, extra, unknown) in zip(
                self.heads, features, strict=True
            )
        ]


class Explainer(ABC):
    """A scorer that knows more about an answer than which features it shares with its cue."""

    @abstractmethod
    def explanations(self, pairs: Pairs) -> list[Explanation]:
        """Return one with `details` for each answer. Most start from `plain_explanations`."""


def plain_explanations(pairs: Pairs) -> list[Explanation]:
    matched, missing, extra = differences(pairs.contents, pairs.cues, pairs.numbers, pairs.rows)
    new = ones_where(extra, extra.indices >= len(pairs.cues.vocabulary))
    groups = [
        names_by_row(bits, pairs.cues, pairs.contents.schema) for bits in (matched, missing, extra, new)
    ]
    return pairs.explained_by(zip(*groups, strict=True))


def names_by_row(bits: SparseBits, cues: Cues, schema: Schema | None = None) -> list[Names]:
    """Return each row's features as `schema` shows them. The rows are in the columns of the cues."""
    stored, new = cues.vocabulary.names, cues.new_names
    used, places = np.unique(bits.indices, return_inverse=True)
    names = [
        stored[column] if column < len(stored) else new[column - len(stored)] for column in used.tolist()
    ]
    if schema is not None:
        names = list(map(schema.shown_name, names))
    listed = tuple(np.array(names, object)[places].tolist())
    return [listed[start:stop] for start, stop in pairwise(bits.starts.tolist())]
