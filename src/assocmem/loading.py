"""Open saved memories, and change them in place."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from assocmem.errors import FileFormatError
from assocmem.memory.format import KIND, commit_contents, read_checked_contents, read_contents
from assocmem.memory.segments import Contents
from assocmem.storage.savable import commit_state, read_state
from assocmem.storage.snapshot import Snapshot, StorePath, check_is_store, open_snapshot
from assocmem.storage.transaction import Transaction, record_contact, transaction

# A file only ever picks a class from this table.
_CLASSIC = "BAM CliqueNetwork DenseHopfield HammingNetwork Hopfield SDM Willshaw"
_MODULES = {"ConstraintMemory": "assocmem.constraint.memory"} | dict.fromkeys(
    _CLASSIC.split(), "assocmem.classic"
)


def load(path: StorePath) -> Any:
    """Open a saved `Memory`, `ConstraintMemory` or classic memory, after a check of every file.

    Large files are mapped, so processes share them and they may exceed RAM. The memory stays as it was
    loaded, whatever is saved at `path` later. Loading takes no lock and writes nothing.

    Raises
    ------
    DamagedStoreError
        A file is missing, cut short or changed.
    FileFormatError
        `path` is not a saved memory, or its format is newer than this release.
    """
    return from_snapshot(open_snapshot(path))


@contextmanager
def edit(path: StorePath) -> Iterator[Any]:
    """Load a saved memory, and commit its changes in one atomic step when the block ends.

    Other writers wait their turn, and readers go on. If the block raises, nothing is saved. Only what has
    changed is written, and a large file is checked when it is first used.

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
    with editing(path) as (writer, snapshot):
        memory = from_snapshot(snapshot, read_contents)
        yield memory
        if snapshot.manifest.kind == KIND:
            commit_contents(writer, memory.contents, memory)
        else:
            commit_state(writer, memory)


@contextmanager
def editing(path: StorePath) -> Iterator[tuple[Transaction, Snapshot]]:
    """Lock a store that exists, and yield its writer and its state."""
    check_is_store(Path(path))
    with transaction(path) as writer:
        snapshot = open_snapshot(path)
        for bundle in snapshot.bundles.values():
            bundle.check_quickly()
        yield writer, snapshot


def from_snapshot(snapshot: Snapshot, read: Callable[[Snapshot], Contents] = read_checked_contents) -> Any:
    """Return the memory that a snapshot holds. `read` gets the contents of a binary one."""
    kind = snapshot.manifest.kind
    memory: object
    if kind == KIND:
        contents = read(snapshot)
        from assocmem.memory.memory import Memory  # the commands that only keep a store do without Numba

        memory = Memory.from_contents(contents)
    elif kind in _MODULES:
        memory = read_state(snapshot, getattr(import_module(_MODULES[kind]), kind))
    else:
        raise FileFormatError(f"{snapshot.folder}: this release has no {kind!r} memory; upgrade assocmem")
    record_contact(memory, snapshot.folder, snapshot.manifest, is_load=True)
    return memory
