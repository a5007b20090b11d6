"""The memory of integer patterns that satisfy H x = b: its graphs, decoders and codes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assocmem.constraint.capacity import Capacity
    from assocmem.constraint.code import SparseCode
    from assocmem.constraint.decoders import BeliefPropagation, BitFlip, Decoder, Greedy, WinnerTakeAll
    from assocmem.constraint.graphs import expander
    from assocmem.constraint.memory import ConstraintMemory
    from assocmem.constraint.results import Decoded, Step, Trace
    from assocmem.core.status import RepairStatus

__all__ = [
    "BeliefPropagation",
    "BitFlip",
    "Capacity",
    "ConstraintMemory",
    "Decoded",
    "Decoder",
    "Greedy",
    "RepairStatus",
    "SparseCode",
    "Step",
    "Trace",
    "WinnerTakeAll",
    "expander",
]

# Names load on first use, so that table repair does not import the decoders.
_HOMES = {
    "BeliefPropagation": "propagation",
    "BitFlip": "decoders",
    "Capacity": "capacity",
    "ConstraintMemory": "memory",
    "Decoded": "results",
    "Decoder": "decoders",
    "Greedy": "decoders",
    "RepairStatus": "status",
    "SparseCode": "code",
    "Step": "results",
    "Trace": "results",
    "WinnerTakeAll": "decoders",
    "expander": "graphs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
