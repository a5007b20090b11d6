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
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Without wrappers a function compiles sooner, and without the runtime it counts no references.
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, without the GIL, and cache the machine code on disk."""
    # Numba names a cache entry after the function and checks only its own file for changes. With the
    # digest in the name, a change to an imported kernel or intrinsic also compiles anew.
    function.__qualname__ += "_" + _source_digest(function.__module__.rpartition(".")[2])
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy")(function)
    try:
        compiled._cache = _QuickCache(function)
    except RuntimeError:
        logging.getLogger("assocmem").debug("no cache folder is writable; %s is not cached", function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile `function` for kernels to call. It cannot allocate, and Python cannot call it."""
    return cast(Function, _with_wide_integers(numba.njit(forceinline=False, **_INTERNAL)(function)))


def inlined(function: Function) -> Function:
    """Compile a subroutine that becomes a part of each caller."""
    return cast(Function, _with_wide_integers(numba.njit(forceinline=True, **_INTERNAL)(function)))


def _with_wide_integers(compiled: Any) -> Any:
    """Pass signed integers as int64. Numba would compile anew for each width, and for each constant."""
    resolve = compiled.get_call_template

    def widen(kind: Any) -> Any:
        return numba.int64 if isinstance(kind, numba.types.Integer) and kind.signed else kind

    compiled.get_call_template = lambda kinds, keywords: resolve(tuple(map(widen, kinds)), keywords)
    return compiled


@cache
def _source_digest(module: str) -> str:
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from assocmem\.kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()[:10]


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, less the half second that it spends importing the compiler before a load."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Logs once that the wait is compilation, which the command line passes on."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        if not self.has_spoken and started.data["dispatcher"].py_func.__module__.startswith("assocmem."):
            self.has_spoken = True
            is_cached = isinstance(started.data["dispatcher"]._cache, _QuickCache)
            later = (
                "later runs start at once"
                if is_cached
                else "set NUMBA_CACHE_DIR to a writable folder to keep the result"
            )
            logging.getLogger("assocmem").info("compiling for this processor; %s", later)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
