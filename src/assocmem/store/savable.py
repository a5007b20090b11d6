"""The base of memories whose whole state is a few settings and arrays."""

from abc import ABC, abstractmethod
from typing import Any, Self

from numpy.typing import NDArray


class Savable(ABC):
    """A memory that `assocmem.load` can bring back."""

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return settings that JSON can hold, and numeric arrays by name."""

    @classmethod
    @abstractmethod
    def _from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        """Rebuild a memory from what `_state` gave. Raise ValueError if the parts do not fit together."""
