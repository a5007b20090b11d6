"""The classic associative memories, behind one interface: 0/1 patterns in, 0/1 patterns out.

>>> net = Hopfield(8)
>>> net.add(["11110000", "11001100"])
>>> out = net.recall("11110001")
>>> out.patterns, out.status
(array([[1, 1, 1, 1, 0, 0, 0, 0]], dtype=int8), array(['found'], dtype=object))
"""

from assocmem.classic.bam import BAM
from assocmem.classic.base import ClassicMemory
from assocmem.classic.clique import CliqueNetwork
from assocmem.classic.dynamics import Outcome, Settled
from assocmem.classic.hamming import HammingNetwork, maxnet
from assocmem.classic.hopfield import DenseHopfield, Hopfield
from assocmem.classic.sdm import SDM
from assocmem.classic.willshaw import Willshaw

__all__ = [
    "BAM",
    "SDM",
    "ClassicMemory",
    "CliqueNetwork",
    "DenseHopfield",
    "HammingNetwork",
    "Hopfield",
    "Outcome",
    "Settled",
    "Willshaw",
    "maxnet",
]
