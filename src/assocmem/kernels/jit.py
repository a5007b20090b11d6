"""The one decorator that turns a function into a kernel."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, without the GIL, and cache the machine code on disk."""
    # Numba names a cache entry after the function and checks only its own file for changes. With the
    # digest in the name, a change to an imported kernel or intrinsic also compiles anew.
    function.__qualname__ += "_" + _source_digest(function.__module__.rpartition(".")[2])
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        logging.getLogger("assocmem").debug("no cache folder is writable; %s is not cached", function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile `function` as a part of the kernels that call it. Python cannot call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", **options)(function))


@cache
def _source_digest(module: str) -> str:
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from assocmem\.kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()[:10]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Logs once that the wait is compilation, which the command line passes on."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        if not self.has_spoken and started.data["dispatcher"].py_func.__module__.startswith("assocmem."):
            self.has_spoken = True
            logging.getLogger("assocmem").info("compiling for this processor; later runs start at once")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
