"""Every form in which users bring patterns or cues, turned into `Patterns`."""

import logging
import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from itertools import chain
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from assocmem.core.arrays import SparseArray, is_sparse
from assocmem.core.coded_words import HASH_BITS, is_bit_vector
from assocmem.core.messages import listed
from assocmem.core.names import Feature, Id, Vocabulary
from assocmem.core.patterns import Frame, Patterns, changed
from assocmem.inputs.batches import Batch, PatternStream
from assocmem.inputs.cells import CellTable
from assocmem.inputs.content import Request
from assocmem.inputs.frames import frame_table, is_frame, list_table, spelled_as_call
from assocmem.inputs.layouts import table_content
from assocmem.inputs.molecules import FINGERPRINT_ADVICE, are_smiles
from assocmem.inputs.options import TableLayout, TableOptions
from assocmem.inputs.rows import from_cells, from_rows, from_words, is_collection, is_null
from assocmem.inputs.spelling import NOT_A_FLAG, flag_code

# An iterable is {id: feature names}, or a list of sets of names, rows of bits, bit strings, hex strings,
# 64-bit hashes or RDKit bit vectors. A set, a flat list or a one-dimensional array of bits is one pattern.
PatternsLike: TypeAlias = Patterns | Frame | SparseArray | ArrayLike | Iterable[object]

logger = logging.getLogger("assocmem.files")

_ANY_PATTERNS = Request()


def as_patterns(
    data: PatternsLike,
    *,
    ids: Iterable[Id] | None = None,
    features: Iterable[Feature] | None = None,
    joins: Vocabulary | None = None,
) -> Patterns:
    """Return `data` as Patterns. `ids` and `features` name its rows and columns.

    `joins` are the features of the memory that is to store them. A frame is then read just as its file would
    be, so a row that comes twice counts once.
    """
    if isinstance(data, Patterns):
        return renamed(data, ids, features)
    if joins is not None and ids is None and is_frame(data):
        return renamed(frame_batch(data, Request(joins=joins)).patterns, ids, features)
    features = features if features is None or isinstance(features, str | range) else list(features)
    return renamed(as_batch(data, features, _ANY_PATTERNS).patterns, ids, features)


def renamed(patterns: Patterns, ids: Iterable[Id] | None, features: Iterable[Feature] | None) -> Patterns:
    """Give patterns the ids and the feature names that are not None."""
    parts: dict[str, Any] = {} if ids is None else {"ids": ids}
    if features is not None:
        parts["features"] = list(features) if patterns.vocabulary.is_named else features
        if patterns.vocabulary.is_named and list(map(str, parts["features"])) != list(
            map(str, patterns.features)
        ):
            raise ValueError("these patterns have feature names already, and `features` differs from them")
    return changed(patterns, **parts) if parts else patterns


def as_batch(data: Any, features: Iterable[Feature] | None, request: Request) -> Batch:
    """Take patterns or, if the request has a store, cues. `features` fixes the columns of sets."""
    store = request.store
    if isinstance(data, np.ndarray) and data.dtype.kind not in "OU":
        return from_cells(data, store)
    if isinstance(data, Set):
        return Batch(Patterns.from_sets([data], features=features), {})
    if isinstance(data, Patterns):
        return Batch(data, {})
    if isinstance(data, list | tuple):
        return _from_list(list(data), features, store)
    if is_sparse(data):
        return Batch(Patterns.from_array(data), {})
    if is_frame(data):
        return frame_batch(data, request)
    if isinstance(data, Mapping):
        return _from_mapping(data, features, store)
    if isinstance(data, Integral) and len(store or ()) == HASH_BITS:
        return Batch(Patterns.from_hashes(int(data)), {})
    if (isinstance(data, str) or is_bit_vector(data)) and (word := from_words([data], store)) is not None:
        return Batch(word, {})
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"expected patterns, got {data!r}; use assocmem.read for a file, or a set for names")
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise TypeError(f"expected an array, a frame, a dict or a list of sets, got {type(data).__name__}")
    if hasattr(data, "iloc"):
        return _from_series(data, features, request)
    # A Polars or an Arrow column yields objects of its own.
    listing = getattr(data, "to_pylist", None) or getattr(data, "to_list", None)
    return _from_list(list(data if listing is None else listing()), features, store)


def frame_batch(frame: Any, request: Request, *, layout: TableLayout | None = None) -> Batch:
    """Read a frame that was passed where no options are taken."""
    return _table_batch(frame_table(frame, _options(request, layout)), request)


def _options(request: Request, layout: TableLayout | None = None) -> TableOptions:
    call = "read(frame" if request.store is None else "read_cues(frame, memory"
    return TableOptions(layout=layout, spell=spelled_as_call(call))


def _table_batch(table: CellTable, request: Request) -> Batch:
    if not table.columns:
        return Batch(Patterns.from_sets([()] * len(table.sample)), {})
    content = table_content(table, request)
    if content.unused and request.store is None:
        logger.warning("%s: not using %s", table.origin.name, listed(list(content.unused)))
    if request.joins is None:
        content = replace(content, may_repeat_ids=True)
    return PatternStream(table.origin, content, None).whole()


def _from_mapping(
    data: Mapping[Any, Any], features: Iterable[Feature] | None, store: Vocabulary | None
) -> Batch:
    values = list(data.values())
    words = [value for value in values if isinstance(value, str)]
    if words and all(flag_code(word) != NOT_A_FLAG and not word.isdecimal() for word in words):
        return _from_records([data], store)
    if data and all(isinstance(value, Real | np.bool) or is_null(value) for value in values):
        batch = from_cells(values, store)
        if batch.patterns.shape == (1, len(values)):  # one row of a table, and not a hash for each id
            return replace(batch, patterns=changed(batch.patterns, features=data))
    else:
        batch = from_rows(values, features, store, prefer_names=True)
    return replace(batch, patterns=changed(batch.patterns, ids=data))


def _from_series(series: Any, features: Iterable[Feature] | None, request: Request) -> Batch:
    """Take a pandas column of patterns, or one row of a frame, whose index names the features."""
    values = series.tolist()
    n_flags = sum(isinstance(value, str) and flag_code(value) != NOT_A_FLAG for value in values)
    is_row = 2 * n_flags > len(values) and all(isinstance(label, str) for label in series.index)
    if any(map(is_collection, values)):
        rows = [() if is_null(value) or isinstance(value, float) else value for value in values]
        batch = from_rows(rows, features, request.store, prefer_names=True)
    elif not is_row and (words := from_words(values, request.store)) is not None:
        batch = Batch(words, {})
    elif series.dtype == np.uint64 and max(values, default=0) > 1:
        batch = from_cells(series.to_numpy(), request.store)
    elif not is_row and all(isinstance(value, str) for value in values):
        return _from_list(values, features, request.store)
    else:
        cells = [[None if is_null(value) else value] for value in values]
        return _table_batch(list_table(series.index.tolist(), cells, _options(request)), request)
    return replace(batch, patterns=changed(batch.patterns, ids=series.index))


def _from_records(records: list[Mapping[Any, Any]], store: Vocabulary | None) -> Batch:
    """Take a dict for each row of a table, as JSON Lines has them."""
    keys, request = list(dict.fromkeys(chain.from_iterable(records))), Request(store=store)
    # A key that a row lacks is like a column that a table lacks, if the other rows have flags there.
    are_flags = {key: any(isinstance(row.get(key), Real | np.bool) for row in records) for key in keys}
    columns = [[row.get(key, 0 if are_flags[key] else "") for row in records] for key in keys]
    return _table_batch(list_table(keys, columns, _options(request)), request)


def _from_list(items: list[Any], features: Iterable[Feature] | None, store: Vocabulary | None) -> Batch:
    if items and all(isinstance(item, Mapping) for item in items):
        return _from_records(items, store)
    if not items or any(map(is_collection, items)):
        rows = [() if item is None else item for item in items]
        return from_rows(rows, features, store, prefer_names=False)
    if (words := from_words(items, store)) is not None:
        return Batch(words, {})
    if not any(isinstance(item, str) for item in items):
        return from_cells(items, store)
    if are_smiles(items) and not any(map((store or Vocabulary(())).knows, items)):
        raise TypeError(
            f"expected bit vectors, got SMILES; {FINGERPRINT_ADVICE}, or pass a set if they are names"
        )
    return Batch(Patterns.from_sets([items], features=features), {})
