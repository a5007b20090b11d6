"""The decorators that turn functions into machine code, and the cache that keeps that code on disk.

Numba's own cache misses a change to a function in another file, crashes on a damaged entry, and numbers its
files without a lock, so that one processor can load another's code. Replacing it takes a few of Numba's
private names, which is why pyproject.toml allows only the releases that the tests have passed on.
"""

import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from enum import EnumType
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.misc.appdirs import AppDirs
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

Function = TypeVar("Function", bound=Callable[..., Any])

_COMMON = {"nopython": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
# Without wrappers a function compiles sooner, and without the runtime it counts no references.
_INTERNAL = _COMMON | {"no_cpython_wrapper": True, "_nrt": False}
_CHECKSUM_BYTES = 16


def kernel(function: Function) -> Function:
    """Compile `function` on first use, without the GIL, and cache the machine code on disk."""
    return _cached(function, _COMMON)


def lean_kernel(function: Function) -> Function:
    """Compile a kernel that cannot allocate. It counts no references, so calls and slices cost less."""
    return _cached(function, _COMMON | {"_nrt": False})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    compiled = _Kernel(function, locals={}, targetoptions=options | {"nogil": True})
    compiled._cache = _DiskCache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile `function` for kernels to call. It cannot allocate, and Python cannot call it."""
    return cast(Function, _Subroutine(function, locals={}, targetoptions=_INTERNAL | {"forceinline": False}))


def inlined(function: Function) -> Function:
    """Compile a subroutine that becomes a part of each caller."""
    return cast(Function, _Subroutine(function, locals={}, targetoptions=_INTERNAL | {"forceinline": True}))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def compile(self, signature: Any) -> Any:
        if not config.DISABLE_JIT:
            return super().compile(signature)
        # Users set NUMBA_DISABLE_JIT to debug their own code. Our vector operations have no Python form.
        with numba.core.compiler_lock.global_compiler_lock:
            config.DISABLE_JIT = False
            try:
                return super().compile(signature)
            finally:
                config.DISABLE_JIT = True


class _Subroutine(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, kinds: Any, keywords: Any) -> Any:
        """Pass signed integers as int64. Numba would compile anew for each width, and for each constant."""
        widened = tuple(
            numba.int64 if isinstance(kind, numba.types.Integer) and kind.signed else kind for kind in kinds
        )
        return super().get_call_template(widened, keywords)


class _DiskCache(NullCache):  # type: ignore[misc]
    """One file for each compiled form of a kernel, named after all that its code depends on.

    An entry that is missing or damaged is compiled again, and one that cannot be written is not kept.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"
        # Taken now, because the files may be replaced while this process runs.
        self._source = _source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # All that loaded code needs. Numba's cache imports the whole compiler here, in half a second.
        rtsys.initialize(context)
        name = self._file_name(signature, context.codegen())
        for folder in _cache_folders():
            with suppress(OSError):
                entry = (folder / name).read_bytes()
                checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if checksum == xxh3_128_digest(payload):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        folder = _writable_folder()
        # Code that holds the address of a Python object is valid in this process alone.
        if folder is None or compiled.library.has_dynamic_globals:
            return
        payload = serialize.dumps(compiled._reduce())
        unfinished = folder / f"{uuid.uuid4().hex}.part"
        try:
            unfinished.write_bytes(xxh3_128_digest(payload) + payload)
            unfinished.replace(folder / self._file_name(signature, compiled.codegen))
        except OSError as error:
            logging.getLogger("assocmem").debug("%s is not cached: %s", self._name, error)
        finally:
            with suppress(OSError):
                unfinished.unlink()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = (
            sys.implementation.cache_tag,
            getattr(sys, "abiflags", ""),
            numba.__version__,
            np.__version__,
        )
        processor = codegen.magic_tuple()
        settings = config.BOUNDSCHECK, config.OPT, config.DEBUGINFO_DEFAULT
        key = repr((self._source, str(signature), versions, processor, settings))
        return f"{self._name}-{xxh3_128_hexdigest(key.encode())}.bin"


@cache
def _source_digest(module_name: str) -> str:
    """Hash a module, the modules of its package that it imports, and the constants that it has in scope."""
    module = sys.modules[module_name]
    source = module.__loader__.get_source(module_name)  # type: ignore[union-attr]
    if source is None:  # a frozen program, which changes only as a whole
        return str(Path(sys.executable).stat().st_mtime_ns)
    imported = re.findall(r"^from ([\w.]+) import", source, re.MULTILINE)
    constants = []
    for value in vars(module).values():
        if isinstance(value, ModuleType):
            imported.append(value.__name__)
        elif isinstance(value, int | float | np.number | np.dtype):
            constants.append(repr(value))
        elif isinstance(value, EnumType):
            constants.append(repr([(member.name, member.value) for member in value]))  # type: ignore[var-annotated]
        elif isinstance(value, type) and issubclass(value, tuple):
            constants.append(repr(getattr(value, "_fields", ())))
    siblings = [name for name in imported if name.startswith(f"{module.__package__}.")]
    return xxh3_128_hexdigest("\n".join([source, *constants, *map(_source_digest, siblings)]).encode())


def _cache_folders() -> list[Path]:
    """Return the places that Numba would use, in its order."""
    if config.CACHE_DIR:
        roots = [Path(config.CACHE_DIR)]
    else:
        roots = [Path(__file__).with_name("__pycache__"), Path(AppDirs("numba", False).user_cache_dir)]
    return [root / "assocmem" for root in roots]


def _writable_folder() -> Path | None:
    for folder in _cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


@cache
def _announce_compiling() -> None:
    """Log, once, that the wait is compilation. The command line passes that on."""
    if _writable_folder() is None:
        later = "set NUMBA_CACHE_DIR to a writable folder to keep the result"
    else:
        later = "later runs start at once"
    logging.getLogger("assocmem").info("compiling for this processor; %s", later)
