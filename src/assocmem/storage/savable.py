"""The base of memories whose whole state is a few settings and arrays."""

from abc import ABC, abstractmethod
from typing import Any, Self, TypeVar

from numpy.typing import NDArray

from assocmem.storage.bundle import damaged
from assocmem.storage.snapshot import Snapshot, StorePath
from assocmem.storage.transaction import Transaction, transaction

Kind = TypeVar("Kind", bound="Savable")


class Savable(ABC):
    """A memory that `assocmem.load` can bring back."""

    def save(self, path: StorePath, *, overwrite: bool = False) -> None:
        """Write the memory to a folder in one atomic step, for `assocmem.load` and `assocmem.edit`.

        Parameters
        ----------
        path : str or path
            A new or empty folder, or a saved memory to replace.
        overwrite : bool
            Replace it even if changes that were made to it would be lost, which is otherwise a
            StaleMemoryError.

        Examples
        --------
        >>> import tempfile, assocmem as am
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     am.ConstraintMemory([[1, 1, -1]], [0]).save(folder)
        ...     type(am.load(folder)).__name__
        'ConstraintMemory'
        """
        with transaction(path, overwrite=overwrite) as writer:
            commit_state(writer, self)

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return settings that JSON can hold, and numeric arrays by name."""

    @classmethod
    @abstractmethod
    def _from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        """Rebuild a memory from what `_state` gave. Raise ValueError if the parts do not fit together."""


def commit_state(writer: Transaction, memory: Savable) -> None:
    kind = type(memory)
    if not kind.__module__.startswith("assocmem."):
        raise TypeError(
            f"{kind.__name__} cannot be saved, because loading builds only assocmem's own classes"
        )
    settings, arrays = memory._state()
    writer.commit(kind.__name__, settings, [writer.put("state", arrays)], memory)


def read_state(snapshot: Snapshot, kind: type[Kind]) -> Kind:
    arrays = {name: array for bundle in snapshot.bundles.values() for name, array in bundle.arrays.items()}
    try:
        return kind._from_state(snapshot.manifest.settings, arrays)
    except ValueError as error:
        raise damaged(snapshot.folder, str(error)) from error
