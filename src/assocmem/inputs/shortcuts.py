"""Short ways for cues that are plainly in a memory's columns, as a lone cue in a loop usually is.

Each gives what the general conversion would give, or None, which leaves the cues and any error to that.
"""

from typing import Any

import numpy as np

from assocmem.core.arrays import bits_from_array, is_integer_bits
from assocmem.core.bits import Bits, PackedBits, SparseBits
from assocmem.core.names import IdArray, Vocabulary, as_ids
from assocmem.core.patterns import Patterns

Shortcut = tuple[Bits, IdArray | None]

# Arrays of these types hold neither NaN nor hashes.
_PLAIN_TYPES = "?bBhHiIlq"


def in_store_columns(data: Any, store: Vocabulary) -> Shortcut | None:
    """Return the bits and any ids of an array, patterns, a set, a frame or a row that needs no matching."""
    kind = type(data)
    if kind is np.ndarray:
        fits = data.dtype.char in _PLAIN_TYPES and data.shape[-1:] == (len(store),) and len(store) > 0
        return (bits_from_array(data), None) if fits else None
    if kind is Patterns:
        is_same = not (store.is_named or data.vocabulary.is_named) and 0 < len(store) == data.n_features
        is_plain = not (data.has_ids or data.vocabulary.fingerprint_type)
        return (data.bits, None) if is_same and is_plain else None
    if not store.is_named or not len(store):
        return None
    if kind is list and len(data) == 1:
        return _of_set(data[0], store) if type(data[0]) in (set, frozenset) else None
    if kind in (set, frozenset):
        return _of_set(data, store)
    if kind.__name__ in ("DataFrame", "Series") and kind.__module__.startswith(("pandas", "polars")):
        return _of_frame(data, store)
    return None


def _of_set(names: set[Any], store: Vocabulary) -> Shortcut | None:
    columns = store.columns_of(names)
    columns.sort()
    if len(columns) and columns[0] < 0:
        return None
    return SparseBits(np.array([0, len(columns)]), columns, len(store)), None


def _of_frame(frame: Any, store: Vocabulary) -> Shortcut | None:
    is_row, index = not hasattr(type(frame), "columns"), getattr(frame, "index", None)
    labels = index if is_row else frame.columns
    if labels is None or len(labels) != len(store):
        return None
    if tuple(labels if isinstance(labels, list) else labels.tolist()) != store.names:
        return None
    values = frame.to_numpy()
    if values.dtype != np.bool and not is_integer_bits(values):
        return None
    bits = PackedBits.from_array(values)
    if is_row or index is None:
        return bits, None
    ids = index.tolist()
    if not set(map(type, ids)) <= {int, str} or "" in ids:
        return None
    return bits, None if index.name is None and ids == list(range(len(ids))) else as_ids(ids)
