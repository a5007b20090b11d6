"""Cues and rules in the forms that the counting kernels take."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, frozen
from assocmem.core.rules import Cost, Formula
from assocmem.inputs.cues import count_stored

NO_HITS = np.empty(0, np.int64)

_THREAD = threading.local()
_NO_WORDS = frozen(np.empty((0, 0), np.uint64))
_NO_STARTS, _NO_INDICES = frozen(np.empty(0, np.int64)), frozen(np.empty(0, np.int32))


def kernel_cues(cues: Bits, group: slice | None = None) -> tuple[NDArray[Any], ...]:
    """Return (words, starts, indices), of which either the packed or the sparse form is empty."""
    if isinstance(cues, PackedBits):
        return cues.words if group is None else cues.words[group], _NO_STARTS, _NO_INDICES
    return (
        _NO_WORDS,
        cues.starts if group is None else cues.starts[group.start : group.stop + 1],
        cues.indices,
    )


def cue_sizes(present: Bits, n_known: NDArray[np.int64], n_features: int) -> NDArray[np.int64]:
    """Return the arguments of `set_sizes` for each cue."""
    weights = present.weights()
    return np.column_stack([weights, n_known, weights - count_stored(present, n_features)])


@lru_cache(maxsize=64)
def as_terms(cost: Cost, margin: float) -> tuple[float, ...]:
    """Return a rule's cost as the kernels take it. An unknown formula raises ValueError."""
    return tuple(map(float, (Formula(cost.formula), *cost[1:], margin)))


def clear_marks(n_features: int) -> NDArray[np.uint32]:
    """Return this thread's zero for each feature. Clearing new ones would take longer than a small scan."""
    if len(getattr(_THREAD, "marks", ())) < max(1, n_features):
        _THREAD.marks = np.zeros(2 * n_features + 1, np.uint32)
    return _THREAD.marks  # type: ignore[no-any-return]
