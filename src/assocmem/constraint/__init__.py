"""The memory of integer patterns that satisfy H x = b: its graphs, decoders and codes."""

from assocmem.constraint.beliefs import BeliefPropagation
from assocmem.constraint.capacity import Capacity
from assocmem.constraint.code import SparseCode
from assocmem.constraint.decoders import BitFlip, Decoder, Greedy, WinnerTakeAll
from assocmem.constraint.graphs import expander
from assocmem.constraint.memory import ConstraintMemory
from assocmem.constraint.neural import NeuralRule
from assocmem.constraint.results import Decoded, DecodedMessages, Reason, Step, Trace
from assocmem.core.repair_status import RepairStatus

__all__ = [
    "BeliefPropagation",
    "BitFlip",
    "Capacity",
    "ConstraintMemory",
    "Decoded",
    "DecodedMessages",
    "Decoder",
    "Greedy",
    "NeuralRule",
    "Reason",
    "RepairStatus",
    "SparseCode",
    "Step",
    "Trace",
    "WinnerTakeAll",
    "expander",
]
