"""Recall the right record from an incomplete or corrupted one.

>>> import assocmem as am
>>> memory = am.Memory({"flu": {"fever", "cough", "aches"}, "hay fever": {"sneezing"}})
>>> memory.recall([{"aches"}]).ids[0]
'flu'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assocmem import classic, constraint, noise, theory
    from assocmem.constraint.memory import ConstraintMemory
    from assocmem.core.likelihood import Likelihood
    from assocmem.core.patterns import Patterns
    from assocmem.core.results import Hits, Recalled, Status
    from assocmem.core.rules import Adaptive, Hamming, Jaccard, Matcher
    from assocmem.errors import DamagedStoreError, FileFormatError, StaleMemoryError
    from assocmem.files.reading import read
    from assocmem.fitting.evaluation import Evaluation, evaluate
    from assocmem.fitting.fit import fit
    from assocmem.fitting.rule import FittedLikelihood
    from assocmem.inputs.thermometer import Thermometer
    from assocmem.loading import edit, load
    from assocmem.memory.memory import Memory
    from assocmem.simulation.counts import Counts
    from assocmem.simulation.experiments import Sweep
    from assocmem.simulation.measure import measure
    from assocmem.simulation.run import simulate
    from assocmem.tables.repair import repair

__all__ = [
    "Adaptive",
    "ConstraintMemory",
    "Counts",
    "DamagedStoreError",
    "Evaluation",
    "FileFormatError",
    "FittedLikelihood",
    "Hamming",
    "Hits",
    "Jaccard",
    "Likelihood",
    "Matcher",
    "Memory",
    "Patterns",
    "Recalled",
    "StaleMemoryError",
    "Status",
    "Sweep",
    "Thermometer",
    "classic",
    "constraint",
    "edit",
    "evaluate",
    "fit",
    "load",
    "measure",
    "noise",
    "read",
    "repair",
    "simulate",
    "theory",
]

# Names load on first use, because Numba and SciPy take about a second to import.
_HOMES = {
    "Adaptive": "core.rules",
    "ConstraintMemory": "constraint.memory",
    "Counts": "simulation.counts",
    "DamagedStoreError": "errors",
    "Evaluation": "fitting.evaluation",
    "FileFormatError": "errors",
    "FittedLikelihood": "fitting.rule",
    "Hamming": "core.rules",
    "Hits": "core.results",
    "Jaccard": "core.rules",
    "Likelihood": "core.likelihood",
    "Matcher": "core.rules",
    "Memory": "memory.memory",
    "Patterns": "core.patterns",
    "Recalled": "core.results",
    "StaleMemoryError": "errors",
    "Status": "core.results",
    "Sweep": "simulation.experiments",
    "Thermometer": "inputs.thermometer",
    "edit": "loading",
    "evaluate": "fitting.evaluation",
    "fit": "fitting.fit",
    "load": "loading",
    "measure": "simulation.measure",
    "read": "files.reading",
    "repair": "tables.repair",
    "simulate": "simulation.run",
}
_MODULES = ("classic", "constraint", "dask", "noise", "plot", "sklearn", "theory")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"assocmem.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'assocmem' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"assocmem.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
