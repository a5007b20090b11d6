"""Change a saved memory in one atomic step, and never undo another writer's work.

New bundles go beside the old ones and reach the disk first. Replacing the manifest is the commit. Only then
are the files that it does not name deleted, which also clears away what a killed writer left.
"""

import errno
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from assocmem.errors import DamagedStoreError, FileFormatError, StaleMemoryError
from assocmem.storage.bundle import Arrays, Bundle, Chunk, Part, checksum_of, serialize
from assocmem.storage.snapshot import (
    LOCK,
    MANIFEST,
    UNFINISHED,
    Manifest,
    StorePath,
    may_be_replaced,
    own_files,
    read_manifest,
)


class _Contact(NamedTuple):
    fingerprint: str
    was_loaded: bool


_CONTACTS: WeakKeyDictionary[object, dict[Path, _Contact]] = WeakKeyDictionary()


def record_contact(memory: object, folder: Path, manifest: Manifest, *, is_load: bool = False) -> None:
    """Note that `memory` was loaded from `folder`, or saved to it."""
    contacts, place = _CONTACTS.setdefault(memory, {}), folder.resolve()
    was_loaded = is_load or (place in contacts and contacts[place].was_loaded)
    contacts[place] = _Contact(manifest.fingerprint, was_loaded)


def check_not_stale(memory: object, folder: Path, saved: Manifest | None, new: Manifest) -> None:
    """Refuse an update that was made to an older state than the saved one.

    A memory that never came from this folder is no update but a replacement, and so is the same one again.
    """
    last = _CONTACTS.get(memory, {}).get(folder.resolve())
    if last is None or saved is None or saved.fingerprint in (last.fingerprint, new.fingerprint):
        return
    if last.was_loaded or new.fingerprint != last.fingerprint:
        raise StaleMemoryError(
            f"{folder}: another writer has changed this memory since it was last loaded or saved here, and "
            "saving would undo that; make the change within assocmem.edit, save under another name, or pass "
            "overwrite=True"
        )


class Transaction:
    """Gathers the bundles of the next state in `workplace`, which is the store or a draft of it."""

    def __init__(self, folder: Path, workplace: Path, overwrite: bool) -> None:
        self._folder, self._workplace, self._overwrite = folder, workplace, overwrite
        self._parts: dict[str, Part] = {}
        self._created: set[str] = set()
        self._previous = read_manifest(workplace)

    def put(self, role: str, arrays: Arrays) -> str:
        """Make arrays a part of the next state, and return the name of their file."""
        part, chunks = serialize(role, arrays)
        if not self._is_listed(part) or not _is_intact(Bundle(self._workplace, part)):
            self._write(part.file, chunks)
        self._parts[part.file] = part
        return part.file

    def keep(self, bundle: Bundle) -> str:
        """Like `put`, for a bundle that is on disk, here or in another store."""
        part = bundle.part
        if not self._is_listed(part) or not (self._workplace / part.file).exists():
            if not _is_intact(bundle):
                raise bundle.damage("does not match its checksum")
            self._write(part.file, bundle.chunks())
        self._parts[part.file] = part
        return part.file

    def size_of(self, file: str) -> int:
        return self._parts[file].size

    def open(self, file: str) -> Bundle:
        """Open a bundle that was just put, so that its arrays need not stay in memory."""
        return Bundle(self._workplace, self._parts[file])

    def commit(
        self,
        kind: str,
        settings: dict[str, Any],
        files: Iterable[str],
        memory: object = None,
        version: int = 1,
    ) -> None:
        """Make these settings and files the saved state. Nothing before this call is visible."""
        manifest = Manifest(kind, settings, {file: self._parts[file] for file in files}, version)
        if memory is not None and not self._overwrite:
            check_not_stale(memory, self._folder, self._previous, manifest)
        _sync_folder(self._workplace)
        if self._previous is None or self._previous.data != manifest.data:
            self._write(MANIFEST, [manifest.data])
            _sync_folder(self._workplace)
        if self._workplace != self._folder:
            self.sweep()
            with _named(self._folder):
                self._workplace.rename(self._folder)
            _sync_folder(self._workplace.parent)
        if memory is not None:
            record_contact(memory, self._folder, manifest)

    def sweep(self) -> None:
        """Delete the files that the manifest on disk does not name."""
        manifest = read_manifest(self._workplace)
        if manifest is None:  # what is left of a damaged store stays until its successor is committed
            unwanted = self._created | {UNFINISHED}
        else:
            unwanted = {file.name for file in own_files(self._workplace)} - {*manifest.parts, LOCK, MANIFEST}
        if unwanted:
            # A writer may have died between replacing the manifest and syncing that.
            _sync_folder(self._workplace)
        for name in unwanted:
            _delete(self._workplace / name)

    def _is_listed(self, part: Part) -> bool:
        return part.file in self._parts or (self._previous is not None and part.file in self._previous.parts)

    def _write(self, name: str, chunks: Iterable[Chunk]) -> None:
        unfinished = self._workplace / UNFINISHED
        unfinished.unlink(missing_ok=True)
        with _named(self._folder), unfinished.open("xb") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        if name != MANIFEST and not (self._workplace / name).exists():
            self._created.add(name)
        unfinished.replace(self._workplace / name)


@contextmanager
def transaction(path: StorePath, *, overwrite: bool = False) -> Iterator[Transaction]:
    """Wait for the store's lock. A block that ends without a commit changes nothing."""
    # The block may change the working directory.
    folder = Path(path).resolve()
    if not folder.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(Path(path).parent))
    creation_lock = _beside(folder, LOCK)
    if not folder.exists():
        with _locked(creation_lock, folder):
            if not folder.exists():
                try:
                    with _draft_of(folder) as draft:
                        yield Transaction(folder, draft, overwrite)
                    return
                finally:
                    _delete(creation_lock)
    if not may_be_replaced(folder):
        raise FileFormatError(f"{path}: this exists and is not a saved memory, so it is left as it is")
    with _locked(folder / LOCK, folder):
        _delete(creation_lock)
        writer = Transaction(folder, folder, overwrite)
        writer.sweep()
        try:
            yield writer
        finally:
            writer.sweep()
            if list(folder.iterdir()) == [folder / LOCK]:  # an empty folder is left as it was found
                _delete(folder / LOCK)


@contextmanager
def _draft_of(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder in which a new store is made, so that it appears whole or not at all."""
    draft = _beside(folder, "assocmem.draft")
    _discard(draft)
    try:
        draft.mkdir()
        (draft / LOCK).touch()
        yield draft
    finally:
        _discard(draft)


def _beside(folder: Path, role: str) -> Path:
    return folder.parent / f".{folder.name}.{role}"


def _delete(file: Path) -> None:
    # A file that will not go, as a mapped one on Windows, does no harm and is left to a later writer.
    with suppress(OSError):
        file.unlink()


def _discard(draft: Path) -> None:
    if draft.exists():
        for file in [*own_files(draft), draft / MANIFEST]:
            file.unlink(missing_ok=True)
        draft.rmdir()


@contextmanager
def _locked(file: Path, folder: Path) -> Iterator[None]:
    # Readers never wait for this import.
    from filelock import FileLock, Timeout

    lock = FileLock(file, poll_interval=0.02)
    with _named(folder):
        try:
            lock.acquire(timeout=1)
        except Timeout:
            logging.getLogger("assocmem").info("%s: waiting for another writer", folder)
            try:
                lock.acquire()
            except RuntimeError:
                raise RuntimeError(
                    f"{folder}: this thread is editing the memory already; an edit saves when its block ends"
                ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _named(folder: Path) -> Iterator[None]:
    """Let a full disk or a read-only folder be reported under the name that the user knows."""
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(folder)
        raise


def _is_intact(bundle: Bundle) -> bool:
    try:
        return checksum_of(bundle.chunks()) == bundle.part.checksum
    except DamagedStoreError:
        return False


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
