"""A binary memory as the arrays of a saved folder, which docs/format.md describes.

A checksum shows that a file is as it was written, and not that its writer was right.
"""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assocmem.core.bits import Bits, PackedBits, Rows, SparseBits, starts_of
from assocmem.core.checks import MAX_FEATURES, MAX_PATTERNS, MAX_WEIGHT, check_count
from assocmem.core.names import Feature, Id, IdArray, IdColumn, Vocabulary, as_bytes
from assocmem.core.schema import Schema, schema_class
from assocmem.errors import DamagedStoreError, FileFormatError
from assocmem.kernels.scan_layout import INDEX_VERSION, TILE_SIZE, Index, slabs_shape
from assocmem.memory.stored.blocks import Block, RenumberedBlock
from assocmem.memory.stored.segments import Contents, Segment
from assocmem.storage.bundle import Arrays, Bundle, damaged
from assocmem.storage.snapshot import MANIFEST, Snapshot
from assocmem.storage.transaction import Transaction

# In a shape, stands for a length of any size.
ANY = -1

KIND = "Memory"
# Releases that read only version 1 would ignore a schema, and drop the names of patterns.
_VERSION_WITH_ATTACHMENTS = 2

# A smaller block is indexed in a millisecond or two, and an append writes half as much without its index.
MIN_INDEXED_BYTES = 2**16
# A new feature rewrites fewer names than 2 to this power, except when their number reaches a multiple of it.
_NAME_BITS = 10
# Up to this many names, decoding each is faster than gathering them first.
_FEW_NAMES = 64


def encode_names(names: Sequence[Id]) -> dict[str, NDArray[Any]]:
    """Return the text of the names, where each starts and, if some are numbers, which."""
    encoded = list(as_bytes(names))
    arrays: dict[str, NDArray[Any]] = {
        "text": np.frombuffer(b"".join(encoded), np.uint8),
        "starts": starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded))),
    }
    if int in set(map(type, names)):
        arrays["is_number"] = np.array([type(name) is int for name in names])
    return arrays


def decode_names(arrays: Arrays, rows: Rows = slice(None)) -> list[Id]:
    """Undo `encode_names` for some rows."""
    text, starts, stops = arrays["text"], arrays["starts"][:-1][rows], arrays["starts"][1:][rows]
    names: list[Id] = []
    if len(starts) > _FEW_NAMES and len(text):
        # The names are gathered with a NUL after each, to be decoded and split in one call.
        bounds = starts_of(stops - starts + 1)
        gathered = text.take(
            np.repeat(starts - bounds[:-1], np.diff(bounds)) + np.arange(bounds[-1]), mode="clip"
        )
        gathered[bounds[1:] - 1] = 0
        names += str(gathered[:-1].data, "utf-8", "surrogatepass").split("\0")
    if len(names) != len(starts):  # they are few, or one holds a NUL
        spans, data = zip(starts.tolist(), stops.tolist(), strict=True), text.data
        names = [str(data[start:stop], "utf-8", "surrogatepass") for start, stop in spans]
    if "is_number" in arrays:
        for row in np.flatnonzero(arrays["is_number"][rows]).tolist():
            names[row] = int(names[row])
    return names


def encode_ids(column: IdColumn) -> Arrays:
    ids = column.take(slice(None))
    return {"numbers": ids} if column.holds_numbers else encode_names(ids.tolist()) | {"keys": column.keys}


class EncodedIds(IdColumn):
    """Saved names of patterns, or ids that are not all numbers. Each is decoded when it is asked for."""

    holds_numbers = False

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        return self._bundle.arrays["keys"]

    def take(self, rows: Rows) -> IdArray:
        if not isinstance(rows, slice) and len(rows) >= len(self._bundle.arrays["starts"]):
            return self.take(slice(None))[rows]
        try:
            return np.array(decode_names(self._bundle.arrays, rows), object)
        except ValueError as error:
            raise self._bundle.damage(f"is malformed ({error})") from error


def checked(
    arrays: Arrays, name: str, dtype: DTypeLike, *shape: int, below: int | None = None
) -> NDArray[Any]:
    """Return an array that has this type and shape and, given `below`, only values in `range(below)`."""
    array = arrays[name]
    sizes_fit = all(size in (ANY, actual) for size, actual in zip(shape, array.shape, strict=False))
    if array.dtype != dtype or array.ndim != len(shape) or not sizes_fit:
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
    if below is not None and array.size and not 0 <= array.min() <= array.max() < below:
        raise ValueError(f"{name} is out of range")
    return array


def checked_starts(arrays: Arrays, name: str, n_runs: int, n_entries: int) -> NDArray[np.int64]:
    """Return the starts of `n_runs` runs that together cover `n_entries`."""
    starts = checked(arrays, name, np.int64, n_runs + 1)
    if starts[0] != 0 or starts[-1] != n_entries or np.any(starts[1:] < starts[:-1]):
        raise ValueError(f"{name} is out of range")
    return starts


def check_names(arrays: Arrays, count: int) -> None:
    checked_starts(arrays, "starts", count, len(checked(arrays, "text", np.uint8, ANY)))
    if "is_number" in arrays:
        checked(arrays, "is_number", np.bool, count)


def checked_bits(arrays: Arrays, n_rows: int, n_features: int) -> Bits:
    if "words" in arrays:
        words = checked(arrays, "words", np.uint64, n_rows, -(-n_features // 64))
        if n_features % 64 and int(words[:, -1].max()) >> n_features % 64:
            raise ValueError("bits are set past the last feature")
        return PackedBits(words, n_features)
    indices = checked(arrays, "indices", np.int32, ANY, below=n_features)
    starts = checked_starts(arrays, "starts", n_rows, len(indices))
    _check_rising("indices", indices, starts)
    return SparseBits(starts, indices, n_features)


def checked_index(arrays: Arrays, n_rows: int, n_features: int) -> Index:
    index, n_tiles = Index(**arrays), -(-n_rows // TILE_SIZE)
    weight_limit = min(n_features, MAX_WEIGHT) + 1
    checked(arrays, "rows", np.int32, n_rows, below=n_rows)
    checked(arrays, "weights", np.int32, n_rows, below=weight_limit)
    n_classes = len(checked(arrays, "classes", np.int32, ANY, below=weight_limit))
    checked(arrays, "tile_classes", np.int32, n_tiles, 2, below=n_classes)
    n_slots = len(checked(arrays, "features", np.int32, ANY, below=n_features))
    checked(arrays, "slots", np.int32, n_slots, below=n_slots)
    n_lists = min(max(0, index.list_starts.size - 1), n_slots)
    postings = checked(arrays, "postings", np.int32, ANY, below=n_rows)
    _check_rising("postings", postings, checked_starts(arrays, "list_starts", n_lists, len(postings)))
    checked(arrays, "slabs", np.uint64, *slabs_shape(n_tiles, n_slots - n_lists))
    checked(arrays, "tile_lacks", np.int64, n_tiles)
    return index


def _check_rising(name: str, values: NDArray[np.int32], starts: NDArray[np.int64]) -> None:
    is_in_order = np.ones(len(values) + 1, np.bool)
    np.greater(values[1:], values[:-1], out=is_in_order[1:-1])
    is_in_order[starts] = True
    if not is_in_order.all():
        raise ValueError(f"{name} is out of order")


class SavedBlock(Block):
    """A block on disk. Each of its bundles is checked when it is first used, so an append reads little.

    `bundles` holds "patterns", "ids", any "names" and, where one of the current layout was saved, "index".
    """

    def __init__(self, bundles: dict[str, Bundle], n_rows: int, n_features: int) -> None:
        self.bundles, self.n_rows, self.n_features = bundles, n_rows, n_features
        self.n_bytes = bundles["patterns"].part.size
        self.has_frequencies = "frequencies" in bundles["patterns"].part.arrays
        self.has_names = "names" in bundles
        self.has_number_ids = "numbers" in bundles["ids"].part.arrays

    @cached_property
    def bits(self) -> Bits:  # type: ignore[override]
        with _reading(self.bundles["patterns"]) as arrays:
            return checked_bits(arrays, self.n_rows, self.n_features)

    @cached_property
    def frequencies(self) -> NDArray[np.float64] | None:  # type: ignore[override]
        if not self.has_frequencies:
            return None
        with _reading(self.bundles["patterns"]) as arrays:
            return checked(arrays, "frequencies", np.float64, int(self.bits.weights().sum()))

    @cached_property
    def ids(self) -> IdColumn:  # type: ignore[override]
        with _reading(self.bundles["ids"]) as arrays:
            if self.has_number_ids:
                return IdColumn(checked(arrays, "numbers", np.int64, self.n_rows))
            check_names(arrays, self.n_rows)
            checked(arrays, "keys", np.uint64, self.n_rows)
            return EncodedIds(self.bundles["ids"])

    @cached_property
    def names(self) -> IdColumn | None:  # type: ignore[override]
        if not self.has_names:
            return None
        with _reading(self.bundles["names"]) as arrays:
            check_names(arrays, self.n_rows)
            return EncodedIds(self.bundles["names"])

    def make_index(self) -> Index:
        if "index" not in self.bundles:
            return super().make_index()
        with _reading(self.bundles["index"]) as arrays:
            return checked_index(arrays, self.n_rows, self.n_features)

    def check(self) -> None:
        """Check now all that would be checked on first use."""
        _ = self.bits, self.frequencies, self.ids, self.names
        if "index" in self.bundles:
            _ = self.index


def read_contents(snapshot: Snapshot) -> Contents:
    """Return the contents, of which only the names and the removals have been read and checked so far."""
    folder, manifest = snapshot.folder, snapshot.manifest
    if manifest.kind != KIND:
        raise ValueError(f"{folder}: this is a saved {manifest.kind}, and not a memory of binary patterns")
    with _blaming(lambda cause: damaged(folder, f"{MANIFEST} {cause}")):
        settings = manifest.settings
        vocabulary = _read_vocabulary(snapshot)
        segments = tuple(_read_segment(snapshot, entry, len(vocabulary)) for entry in settings["segments"])
        next_id = check_count("next_id", settings["next_id"])
        n_undeclared = check_count("n_undeclared", settings.get("n_undeclared", 0), most=len(vocabulary))
        contents = Contents(segments, vocabulary, next_id, _read_schema(snapshot), n_undeclared)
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
        return Vocabulary(range(n_features), fingerprint_type=settings.get("fingerprint_type"))
    names: list[Feature] = []
    for file in settings["names"]:
        with _reading(snapshot.bundles[file]) as arrays:
            check_names(arrays, max(0, arrays["starts"].size - 1))
            names += decode_names(arrays)
    check_count("the number of names", len(names), least=n_features, most=n_features)
    return Vocabulary(tuple(names), has_column_order=bool(settings["has_column_order"]))


def _read_schema(snapshot: Snapshot) -> Schema | None:
    entry = snapshot.manifest.settings.get("schema")
    if entry is None:
        return None
    kind = schema_class(entry["kind"])
    if kind is None:
        raise FileFormatError(
            f"{snapshot.folder}: this release has no {entry['kind']!r} schema; upgrade assocmem"
        )
    with _reading(snapshot.bundles[entry["settings"]]) as arrays:
        settings = json.loads(checked(arrays, "json", np.uint8, ANY).tobytes())
    with _reading(snapshot.bundles[entry["arrays"]]) as arrays:
        return kind.from_state(settings, dict(arrays))


def _read_segment(snapshot: Snapshot, entry: dict[str, Any], n_features: int) -> Segment:
    has_index = snapshot.manifest.settings["index_version"] == INDEX_VERSION and "index" in entry
    roles = ["patterns", "ids"]
    if "names" in entry:
        roles.append("names")
    if has_index:
        roles.append("index")
    block = SavedBlock(
        {role: snapshot.bundles[entry[role]] for role in roles},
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
    except (DamagedStoreError, FileFormatError):
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise damage(f"is malformed ({error})") from error


def commit_contents(writer: Transaction, contents: Contents, memory: object = None) -> None:
    """Make `contents` the saved state. `memory`, whose contents they are, must not be out of date.

    Nothing of a removed pattern is written, so a segment that has lost one is written anew.
    """
    # An earlier release kept the features of the patterns that it removed.
    if contents.n_patterns < contents.first_rows[-1]:
        contents = contents.without_unused_features()
    vocabulary = contents.vocabulary
    names = [writer.put("names", arrays) for arrays in _name_runs(vocabulary)]
    segment_files = [_put_segment(writer, segment) for segment in contents.segments]
    settings: dict[str, Any] = {
        "n_features": len(vocabulary),
        "names": names if vocabulary.is_named else None,
        "has_column_order": vocabulary.has_column_order,
        "next_id": contents.next_id,
        "index_version": INDEX_VERSION,
        "segments": [
            {"n_rows": segment.n_patterns, "n_features": segment.block.n_features, **files}
            for segment, files in zip(contents.segments, segment_files, strict=True)
        ],
    }
    if contents.n_undeclared:
        settings["n_undeclared"] = contents.n_undeclared
    if vocabulary.fingerprint_type is not None:
        settings["fingerprint_type"] = vocabulary.fingerprint_type
    parts = [*names, *(file for files in segment_files for file in files.values())]
    if contents.schema is not None:
        schema_files = _put_schema(writer, contents.schema)
        settings["schema"] = {"kind": contents.schema.kind, **schema_files}
        parts += schema_files.values()
    is_plain = contents.schema is None and not contents.has_names
    writer.commit(KIND, settings, parts, memory, 1 if is_plain else _VERSION_WITH_ATTACHMENTS)


def spill(writer: Transaction, contents: Contents) -> Contents:
    """Move to disk the segments that have stopped growing, so that what is in memory stays bounded."""
    segments = list(contents.segments)
    for number, segment in enumerate(segments[: contents.n_settled]):
        block = segment.block
        if type(block) is Block:
            bundles = {role: writer.open(file) for role, file in _put_block(writer, block).items()}
            segments[number] = Segment(SavedBlock(bundles, block.n_rows, block.n_features), segment.removed)
    return replace(contents, segments=tuple(segments))


def _name_runs(vocabulary: Vocabulary) -> Iterator[Arrays]:
    """Split the names as the binary digits of their number do, so that new ones change only short runs."""
    count = len(vocabulary) if vocabulary.is_named else 0
    ends = {count >> bits << bits for bits in range(_NAME_BITS, count.bit_length())}
    for start, stop in pairwise(sorted({0, *ends, count})):
        yield encode_names(vocabulary.names[start:stop])


def _put_schema(writer: Transaction, schema: Schema) -> dict[str, str]:
    if schema_class(schema.kind) is not type(schema):
        raise TypeError(
            f"{type(schema).__name__} cannot be saved, because loading builds only assocmem's own classes"
        )
    settings, arrays = schema.to_state()
    # The settings may be long, and the manifest is written anew at each commit.
    text = np.frombuffer(json.dumps(settings).encode(), np.uint8)
    return {"settings": writer.put("state", {"json": text}), "arrays": writer.put("state", arrays)}


def _put_segment(writer: Transaction, segment: Segment) -> dict[str, str]:
    if segment.n_patterns < segment.n_rows or isinstance(segment.block, RenumberedBlock):
        segment = Segment.from_segments([segment], segment.block.n_features)
    return _put_block(writer, segment.block)


def _put_block(writer: Transaction, block: Block) -> dict[str, str]:
    if isinstance(block, SavedBlock):
        files = {role: writer.keep(bundle) for role, bundle in block.bundles.items()}
    else:
        files = {
            "patterns": writer.put("patterns", _pattern_arrays(block)),
            "ids": writer.put("ids", encode_ids(block.ids)),
        }
        if block.names is not None:
            files["names"] = writer.put("names", encode_names(block.names.take(slice(None)).tolist()))
    if "index" not in files and writer.size_of(files["patterns"]) >= MIN_INDEXED_BYTES:
        # An index that is made here is not kept, as all of them together may not fit in memory.
        files["index"] = writer.put("index", (block.built_index or block.make_index())._asdict())
    return files


def _pattern_arrays(block: Block) -> Arrays:
    bits = block.bits
    arrays: dict[str, Any] = (
        {"words": bits.words}
        if isinstance(bits, PackedBits)
        else {"starts": bits.starts, "indices": bits.indices}
    )
    return arrays if block.frequencies is None else arrays | {"frequencies": block.frequencies}
