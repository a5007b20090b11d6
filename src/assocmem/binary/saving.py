"""Write the contents of a binary memory to a store. Files that are there already are not written again."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from assocmem.binary.contents import Contents
from assocmem.binary.saved import KIND, SavedBlock
from assocmem.binary.segment import Block, Segment
from assocmem.core.bits import PackedBits
from assocmem.core.names import Vocabulary
from assocmem.kernels.scan_layout import INDEX_VERSION
from assocmem.store.bundle import Arrays
from assocmem.store.names import encode_ids, encode_names
from assocmem.store.transaction import Transaction

# A smaller block is indexed in a millisecond or two, and an append writes half as much without its index.
MIN_INDEXED_BYTES = 2**16
# A new feature rewrites fewer names than 2 to this power, except when their number reaches a multiple of it.
_NAME_BITS = 10


def commit_contents(writer: Transaction, contents: Contents, memory: object = None) -> None:
    """Make `contents` the saved state. `memory`, whose contents they are, must not be out of date."""
    vocabulary = contents.vocabulary
    names = [writer.put("names", arrays) for arrays in _name_runs(vocabulary)]
    segment_files = [_put_segment(writer, segment) for segment in contents.segments]
    settings = {
        "n_features": len(vocabulary),
        "names": names if vocabulary.is_named else None,
        "has_column_order": vocabulary.has_column_order,
        "next_id": contents.next_id,
        "index_version": INDEX_VERSION,
        "segments": [
            {"n_rows": segment.n_rows, "n_features": segment.block.n_features, **files}
            for segment, files in zip(contents.segments, segment_files, strict=True)
        ],
    }
    writer.commit(
        KIND, settings, [*names, *(file for files in segment_files for file in files.values())], memory
    )


def spill(writer: Transaction, contents: Contents) -> Contents:
    """Move to disk the segments that have stopped growing, so that what is in memory stays bounded."""
    segments = list(contents.segments)
    for number, segment in enumerate(segments[: contents.n_settled]):
        block = segment.block
        if not isinstance(block, SavedBlock):
            bundles = {role: writer.open(file) for role, file in _put_block(writer, block).items()}
            segments[number] = replace(segment, block=SavedBlock(bundles, block.n_rows, block.n_features))
    return replace(contents, segments=tuple(segments))


def _name_runs(vocabulary: Vocabulary) -> Iterator[Arrays]:
    """Split the names as the binary digits of their number do, so that new ones change only short runs."""
    count = len(vocabulary) if vocabulary.is_named else 0
    ends = {count >> bits << bits for bits in range(_NAME_BITS, count.bit_length())}
    for start, stop in pairwise(sorted({0, *ends, count})):
        yield encode_names(vocabulary.names[start:stop])


def _put_segment(writer: Transaction, segment: Segment) -> dict[str, str]:
    files = _put_block(writer, segment.block)
    if segment.n_patterns < segment.n_rows:
        files["removed"] = writer.put("removed", {"rows": np.flatnonzero(segment.removed).astype(np.int32)})
    return files


def _put_block(writer: Transaction, block: Block) -> dict[str, str]:
    if isinstance(block, SavedBlock):
        files = {role: writer.keep(bundle) for role, bundle in block.bundles.items()}
    else:
        files = {
            "patterns": writer.put("patterns", _pattern_arrays(block)),
            "ids": writer.put("ids", encode_ids(block.ids)),
        }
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
