"""Add records to the contents of a memory."""

from collections.abc import Iterable
from dataclasses import replace

from assocmem.core.names import Feature, Id, Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.inputs.records import as_records
from assocmem.memory.records.codec import RecordCodec
from assocmem.memory.stored.segments import Contents


def with_records(
    contents: Contents,
    data: object,
    ids: Iterable[Id] | None = None,
    features: Iterable[Feature] | None = None,
) -> Contents:
    """Append records. The first that an empty memory gets decide how each column is encoded."""
    if features is not None or isinstance(data, Patterns):
        raise TypeError("a memory of records takes a frame or dicts, and no patterns or features")
    records, codec = as_records(data), contents.schema
    if not isinstance(codec, RecordCodec):
        if contents.segments or codec is not None:
            raise ValueError("records cannot join a memory of other patterns")
        codec = RecordCodec.from_records(records)
        contents = replace(contents, vocabulary=Vocabulary((), has_column_order=False), schema=codec)
    records = codec.with_ids(records)
    # Encoding straight into the memory's columns spares moving every feature there afterwards.
    bits, new_names = codec.encode_stored(records, contents.vocabulary)
    vocabulary = contents.vocabulary.extended(new_names)
    patterns = Patterns(bits, ids=records.ids if ids is None else ids, features=vocabulary)
    return replace(contents, vocabulary=vocabulary).with_added(patterns)
