"""Recall the right record from an incomplete or corrupted one.

>>> import assocmem as am
>>> memory = am.Memory({"flu": {"fever", "cough", "aches"}, "hay fever": {"sneezing"}})
>>> memory.recall([{"aches"}]).ids[0]
'flu'
"""

import ast
import pkgutil

import lazy_loader


def _read_stub() -> tuple[list[str], dict[str, list[str]]]:
    """Return the modules, and the names by module, of __init__.pyi. `attach_stub` cannot read a zip file."""
    names: dict[str, list[str]] = {}
    for statement in ast.parse(pkgutil.get_data(__name__, "__init__.pyi") or b"").body:
        if isinstance(statement, ast.ImportFrom):
            names.setdefault(statement.module or "", []).extend(alias.name for alias in statement.names)
    return names.pop(""), names


# Names load on first use, because Numba and SciPy take about a second to import.
__getattr__, _, _names = lazy_loader.attach(__name__, *_read_stub())
# These need extras, so neither `import *` nor `help` may load them.
__all__ = [name for name in _names if name not in ("dask", "plot", "sklearn")]


def __dir__() -> list[str]:
    return list(__all__)
