"""Recall the right record from an incomplete or corrupted one.

>>> import assocmem as am
>>> memory = am.Memory({"flu": {"fever", "cough", "aches"}, "hay fever": {"sneezing"}})
>>> memory.recall([{"aches"}]).ids[0]
'flu'
"""

import lazy_loader

# Names load on first use, because Numba and SciPy take about a second to import.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# These need extras, so neither `import *` nor `help` may load them.
__all__ = [name for name in _names if name not in ("dask", "plot", "sklearn")]


def __dir__() -> list[str]:
    return list(__all__)
