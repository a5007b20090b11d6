"""Read the contents of a binary memory from a store. docs/format.md describes the files."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.binary.contents import Contents
from assocmem.binary.segment import Block, Segment
from assocmem.binary.soundness import ANY, check_names, checked, checked_bits, checked_index
from assocmem.core.bits import Bits
from assocmem.core.checks import MAX_FEATURES, MAX_PATTERNS, check_count
from assocmem.core.names import Feature, IdColumn, Vocabulary
from assocmem.errors import DamagedStoreError
from assocmem.kernels.scan_layout import INDEX_VERSION, Index
from assocmem.store.bundle import Arrays, Bundle, damaged
from assocmem.store.folder import Snapshot
from assocmem.store.manifest import MANIFEST
from assocmem.store.names import EncodedIds, decode_names

KIND = "Memory"


class SavedBlock(Block):
    """A block on disk. Each of its bundles is checked when it is first used, so an append reads little.

    `bundles` holds "patterns", "ids" and, where one of the current layout was saved, "index".
    """

    def __init__(self, bundles: dict[str, Bundle], n_rows: int, n_features: int) -> None:
        self.bundles, self.n_rows, self.n_features = bundles, n_rows, n_features
        self.n_bytes = bundles["patterns"].part.size

    @cached_property
    def bits(self) -> Bits:  # type: ignore[override]
        with _reading(self.bundles["patterns"]) as arrays:
            return checked_bits(arrays, self.n_rows, self.n_features)

    @cached_property
    def frequencies(self) -> NDArray[np.float64] | None:  # type: ignore[override]
        if "frequencies" not in self.bundles["patterns"].part.arrays:
            return None
        with _reading(self.bundles["patterns"]) as arrays:
            return checked(arrays, "frequencies", np.float64, int(self.bits.weights().sum()))

    @cached_property
    def ids(self) -> IdColumn:  # type: ignore[override]
        with _reading(self.bundles["ids"]) as arrays:
            if "numbers" in arrays:
                return IdColumn(checked(arrays, "numbers", np.int64, self.n_rows))
            check_names(arrays, self.n_rows)
            checked(arrays, "keys", np.uint64, self.n_rows)
            return EncodedIds(self.bundles["ids"])

    def make_index(self) -> Index:
        if "index" not in self.bundles:
            return super().make_index()
        with _reading(self.bundles["index"]) as arrays:
            return checked_index(arrays, self.n_rows, self.n_features)

    def check(self) -> None:
        """Check now all that would be checked on first use."""
        _ = self.bits, self.frequencies, self.ids, "index" in self.bundles and self.index


def read_contents(snapshot: Snapshot) -> Contents:
    """Return the contents, of which only the names and the removals have been read and checked so far."""
    folder, manifest = snapshot.folder, snapshot.manifest
    if manifest.kind != KIND:
        raise ValueError(f"{folder}: this is a saved {manifest.kind}, and not a memory of binary patterns")
    with _blaming(lambda cause: damaged(folder, f"{MANIFEST} {cause}")):
        settings = manifest.settings
        vocabulary = _read_vocabulary(snapshot)
        segments = tuple(_read_segment(snapshot, entry, len(vocabulary)) for entry in settings["segments"])
        contents = Contents(segments, vocabulary, check_count("next_id", settings["next_id"]))
        check_count("the number of rows", contents.first_rows[-1], most=MAX_PATTERNS)
    return contents


def read_checked_contents(snapshot: Snapshot) -> Contents:
    """Return the contents after a check of every byte."""
    contents = read_contents(snapshot)
    for bundle in snapshot.bundles.values():
        _ = bundle.arrays
    for segment in contents.segments:
        assert isinstance(segment.block, SavedBlock)
        segment.block.check()
    settings = snapshot.manifest.settings
    if settings["index_version"] != INDEX_VERSION and any("index" in entry for entry in settings["segments"]):
        logging.getLogger("assocmem").info(
            "%s: the index is from another release, and is built at each opening until the next save or edit",
            snapshot.folder,
        )
    return contents


def _read_vocabulary(snapshot: Snapshot) -> Vocabulary:
    settings = snapshot.manifest.settings
    n_features = check_count("n_features", settings["n_features"], most=MAX_FEATURES)
    if settings["names"] is None:
        return Vocabulary(range(n_features))
    names: list[Feature] = []
    for file in settings["names"]:
        with _reading(snapshot.bundles[file]) as arrays:
            check_names(arrays, max(0, arrays["starts"].size - 1))
            names += decode_names(arrays)
    check_count("the number of names", len(names), least=n_features, most=n_features)
    return Vocabulary(tuple(names), has_column_order=bool(settings["has_column_order"]))


def _read_segment(snapshot: Snapshot, entry: dict[str, Any], n_features: int) -> Segment:
    has_index = snapshot.manifest.settings["index_version"] == INDEX_VERSION and "index" in entry
    block = SavedBlock(
        {role: snapshot.bundles[entry[role]] for role in ("patterns", "ids", *["index"] * has_index)},
        check_count("n_rows", entry["n_rows"], least=1, most=MAX_PATTERNS),
        check_count("n_features", entry["n_features"], most=n_features),
    )
    if "removed" not in entry:
        return Segment(block)
    with _reading(snapshot.bundles[entry["removed"]]) as arrays:
        return Segment(block).without(checked(arrays, "rows", np.int32, ANY, below=block.n_rows))


@contextmanager
def _reading(bundle: Bundle) -> Iterator[Arrays]:
    with _blaming(bundle.damage):
        yield bundle.arrays


@contextmanager
def _blaming(damage: Callable[[str], DamagedStoreError]) -> Iterator[None]:
    try:
        yield
    except DamagedStoreError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise damage(f"is malformed ({error})") from error
