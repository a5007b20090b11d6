"""Open saved memories, and change them in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, overload

from assocmem.errors import FileFormatError
from assocmem.memory.stored.format import KIND, commit_contents, read_checked_contents, read_contents
from assocmem.memory.stored.segments import Contents
from assocmem.storage.savable import Savable, commit_state, read_state
from assocmem.storage.snapshot import Snapshot, StorePath, check_is_store, open_snapshot
from assocmem.storage.transaction import Transaction, record_origin, transaction

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from assocmem.classic import ClassicMemory
    from assocmem.constraint.memory import ConstraintMemory
    from assocmem.memory.memory import Memory

Kind = TypeVar("Kind", bound="Memory | ConstraintMemory | ClassicMemory")

# A file only ever picks a class from this table.
_CLASSIC = (
    "BAM CascadeMemory CliqueNetwork DenseHopfield GoldMemory HammingNetwork Hopfield MatcherNetwork "
    "MultistateHopfield SDM SequenceMemory Willshaw"
)
_MODULES = {"ConstraintMemory": "assocmem.constraint.memory"} | dict.fromkeys(
    _CLASSIC.split(), "assocmem.classic"
)


@overload
def load(path: StorePath, *, kind: None = None) -> Memory | ConstraintMemory | ClassicMemory: ...
@overload
def load(path: StorePath, *, kind: type[Kind]) -> Kind: ...
def load(path: StorePath, *, kind: type | None = None) -> Memory | ConstraintMemory | ClassicMemory:
    """Open a saved memory, after a check of every file.

    Large files are mapped, so processes share them and they may exceed RAM. The memory stays as it was
    loaded, whatever is saved at `path` later. Loading takes no lock and writes nothing.

    Parameters
    ----------
    path : str or path
        The folder that `save` or `assocmem.build` wrote.
    kind : class, optional
        The class that is expected, which a type checker then knows too. Any other is a ValueError.

    Returns
    -------
    Memory, ConstraintMemory or a classic memory
        Whichever was saved.

    Raises
    ------
    DamagedStoreError
        A file is missing, cut short or changed.
    FileFormatError
        `path` is not a saved memory, or its format is newer than this release.

    Examples
    --------
    >>> import tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     am.Memory({"flu": {"fever", "cough"}}).save(folder)
    ...     am.load(folder, kind=am.Memory).ids.tolist()
    ['flu']
    """
    return from_snapshot(open_snapshot(path), kind)


@overload
def edit(
    path: StorePath, *, kind: None = None
) -> AbstractContextManager[Memory | ConstraintMemory | ClassicMemory]: ...
@overload
def edit(path: StorePath, *, kind: type[Kind]) -> AbstractContextManager[Kind]: ...
def edit(
    path: StorePath, *, kind: type | None = None
) -> AbstractContextManager[Memory | ConstraintMemory | ClassicMemory]:
    """Load a saved memory, and commit its changes in one atomic step when the block ends.

    Other writers wait their turn, and readers go on. If the block raises, nothing is saved. Only what has
    changed is written, and a large file is checked when it is first used.

    Parameters
    ----------
    path, kind
        As for `load`.

    Returns
    -------
    context manager
        It gives the `Memory`, `ConstraintMemory` or classic memory that was saved.

    Examples
    --------
    >>> import tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     am.Memory({"flu": {"fever", "cough"}}).save(folder)
    ...     with am.edit(folder) as memory:
    ...         memory.add({"measles": {"fever", "rash"}})
    ...     am.load(folder)
    <Memory: 2 patterns of 3 features>
    """
    return _edited(path, kind)


@contextmanager
def _edited(path: StorePath, kind: type | None) -> Iterator[Memory | ConstraintMemory | ClassicMemory]:
    with editing(path) as (writer, snapshot):
        memory = from_snapshot(snapshot, kind, read_contents)
        yield memory
        if isinstance(memory, Savable):
            commit_state(writer, memory)
        else:
            commit_contents(writer, memory.contents, memory)


@contextmanager
def editing(path: StorePath) -> Iterator[tuple[Transaction, Snapshot]]:
    """Lock a store that exists, and yield its writer and its state."""
    check_is_store(Path(path))
    with transaction(path) as writer:
        writer.is_edit = True
        snapshot = open_snapshot(path)
        for bundle in snapshot.bundles.values():
            bundle.check_quickly()
        yield writer, snapshot


def from_snapshot(
    snapshot: Snapshot,
    expected: type | None = None,
    read: Callable[[Snapshot], Contents] = read_checked_contents,
) -> Memory | ConstraintMemory | ClassicMemory:
    """Return the memory that a snapshot holds. `read` gets the contents of a binary one."""
    kind = snapshot.manifest.kind
    memory: Memory | ConstraintMemory | ClassicMemory
    if kind == KIND:
        contents = read(snapshot)
        from assocmem.memory.memory import memory_of  # the calls that only keep a store do without Numba

        memory = memory_of(contents)
    elif kind in _MODULES:
        memory = read_state(snapshot, getattr(import_module(_MODULES[kind]), kind))
    else:
        raise FileFormatError(f"{snapshot.folder}: this release has no {kind!r} memory; upgrade assocmem")
    if expected is not None and not isinstance(memory, expected):
        raise ValueError(f"{snapshot.folder}: this is a saved {kind}, and not a {expected.__name__}")
    record_origin(memory, snapshot.folder, snapshot.manifest, is_load=True)
    return memory
