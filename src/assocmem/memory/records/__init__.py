"""Ordinary records as patterns: their encoding, their evidence and their explanations."""

from assocmem.inputs.records import RecordSchema
from assocmem.memory.stored.segments import Contents


def holds_records(contents: Contents) -> bool:
    """Say whether a memory is one of records. Unlike the rest of this package, this does not load Numba."""
    return isinstance(contents.schema, RecordSchema)
