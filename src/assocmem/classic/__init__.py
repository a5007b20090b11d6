"""The classic associative memories, behind one interface: `add` patterns, and `recall` them from cues.

>>> net = Hopfield(8)
>>> net.add(["11110000", "11001100"])
>>> out = net.recall("11110001")
>>> out.patterns, out.status
(array([[1, 1, 1, 1, 0, 0, 0, 0]], dtype=int8), array(['found'], dtype=object))
"""

from assocmem.classic.bam import BAM
from assocmem.classic.base import ClassicMemory
from assocmem.classic.clique import CliqueNetwork
from assocmem.classic.competitive import HammingNetwork, MatcherNetwork, maxnet
from assocmem.classic.dynamics import Outcome, Settled
from assocmem.classic.gold import GoldMemory
from assocmem.classic.hopfield import DenseHopfield, Hopfield
from assocmem.classic.multistate import MultistateHopfield
from assocmem.classic.sdm import SDM
from assocmem.classic.sequences import CascadeMemory, SequenceMemory
from assocmem.classic.willshaw import Willshaw

__all__ = [
    "BAM",
    "SDM",
    "CascadeMemory",
    "ClassicMemory",
    "CliqueNetwork",
    "DenseHopfield",
    "GoldMemory",
    "HammingNetwork",
    "Hopfield",
    "MatcherNetwork",
    "MultistateHopfield",
    "Outcome",
    "SequenceMemory",
    "Settled",
    "Willshaw",
    "maxnet",
]
