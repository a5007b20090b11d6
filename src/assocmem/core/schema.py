"""What a memory knows about its features beyond their names: a hierarchy, how records are encoded, ..."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.names import Feature

# The module and the class of each kind. A saved file only ever picks a class from this table.
SCHEMA_CLASSES: dict[str, tuple[str, str]] = {
    "probabilities": ("assocmem.inputs.probabilities", "ProbabilityMatrix"),
    "hierarchy": ("assocmem.memory.hierarchy.codec", "HierarchyCodec"),
    "records": ("assocmem.memory.records.codec", "RecordCodec"),
}


class Schema(ABC):
    """An immutable attachment of a memory, which stays with it through every change and is saved with it.

    It knows features by name, since removing patterns can drop features and renumber the rest. It must hold
    no data of a single pattern, which would then stay on disk after that pattern was removed.
    """

    kind: ClassVar[str]
    """Its key in `SCHEMA_CLASSES`, which saved memories hold, so it never changes."""

    @abstractmethod
    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return settings that JSON can hold, long lists of text included, and numeric arrays by name."""

    @classmethod
    @abstractmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        """Undo `to_state`, from read-only arrays. Raise ValueError if the parts do not fit together."""

    def shown_name(self, feature: Feature) -> Feature:
        """Return what explanations call a feature."""
        return feature

    def is_same_as(self, other: "Schema") -> bool:
        if self is other or self.kind != other.kind:
            return self is other
        (settings, arrays), (other_settings, other_arrays) = self.to_state(), other.to_state()
        return (
            settings == other_settings
            and arrays.keys() == other_arrays.keys()
            and all(np.array_equal(arrays[name], other_arrays[name], equal_nan=True) for name in arrays)
        )


def schema_class(kind: str) -> type[Schema] | None:
    """Return the class of a kind, or None if this release has no such kind."""
    if kind not in SCHEMA_CLASSES:
        return None
    module, name = SCHEMA_CLASSES[kind]
    return getattr(import_module(module), name)  # type: ignore[no-any-return]
