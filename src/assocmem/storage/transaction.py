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
from assocmem.storage.disk import Access, create, patiently, sync_file, sync_folder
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

# A wait that is shorter than this is not worth a note.
_SECONDS_BEFORE_NOTE = 1
_SECONDS_BETWEEN_TRIES = 0.02


class _Origin(NamedTuple):
    """The state of a folder when a memory was last loaded from it or saved to it."""

    fingerprint: str
    was_loaded: bool


_ORIGINS: WeakKeyDictionary[object, dict[Path, _Origin]] = WeakKeyDictionary()


def record_origin(memory: object, folder: Path, manifest: Manifest, *, is_load: bool = False) -> None:
    """Note that `memory` was loaded from `folder`, or saved to it."""
    origins, place = _ORIGINS.setdefault(memory, {}), folder.resolve()
    was_loaded = is_load or (place in origins and origins[place].was_loaded)
    origins[place] = _Origin(manifest.fingerprint, was_loaded)


def share_origins(memory: object, copy: object) -> None:
    """Let a copy know where its original was loaded and saved, so that saving it is as safe."""
    _ORIGINS[copy] = dict(_ORIGINS.get(memory, {}))


def _check_nothing_is_lost(folder: Path, origin: _Origin | None, saved: Manifest, new: Manifest) -> None:
    """Refuse to save over changes that the new state does not know of.

    A script may run again and replace what it saved before, but not what was added to that since.
    """
    if saved.fingerprint == new.fingerprint or (origin and saved.fingerprint == origin.fingerprint):
        return
    if origin and (origin.was_loaded or new.fingerprint != origin.fingerprint):
        raise StaleMemoryError(
            f"{folder}: another writer has changed this memory since it was last loaded or saved here, and "
            "saving would undo that; make the change within assocmem.edit, save under another name, or pass "
            "overwrite=True"
        )
    if not saved.is_saved_whole:
        raise StaleMemoryError(
            f"{folder}: the memory that is saved here may hold changes that exist nowhere else; add to it "
            "within assocmem.edit, save under another name, or pass overwrite=True to replace it"
        )


class Transaction:
    """Gathers the bundles of the next state in `workplace`, which is the store or a draft of it.

    Attributes
    ----------
    is_edit : bool
        Set by a writer that makes the next state from the saved one.
    """

    def __init__(self, folder: Path, workplace: Path, overwrite: bool) -> None:
        self._folder, self._workplace, self._overwrite = folder, workplace, overwrite
        self._parts: dict[str, Part] = {}
        self._created: set[str] = set()
        self._previous = read_manifest(workplace)
        parts = [file for file in own_files(workplace) if file.name not in (LOCK, UNFINISHED)]
        self._access = Access.from_files(workplace / MANIFEST, *parts)
        self.is_edit = False

    @property
    def is_replacing(self) -> bool:
        """Whether a saved memory, whole or damaged, was there when the lock was taken."""
        return self._access is not None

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
        origin = None if memory is None else _ORIGINS.get(memory, {}).get(self._folder)
        is_edit = self.is_edit or (origin is not None and origin.was_loaded)
        manifest = Manifest(kind, settings, {file: self._parts[file] for file in files}, version, not is_edit)
        if memory is not None and self._previous is not None and not self._overwrite:
            _check_nothing_is_lost(self._folder, origin, self._previous, manifest)
        sync_folder(self._workplace)
        is_unchanged = self._previous is not None and self._previous.fingerprint == manifest.fingerprint
        if not is_unchanged or self._overwrite:
            self._write(MANIFEST, [manifest.data])
            sync_folder(self._workplace)
        if memory is not None:
            record_origin(memory, self._folder, manifest)

    def publish_draft(self) -> None:
        """Give a committed draft its name. Windows allows that only once none of its files is mapped."""
        if (self._workplace / MANIFEST).exists():
            self.sweep()
            with _named(self._folder):
                patiently(lambda: self._workplace.rename(self._folder))
            sync_folder(self._workplace.parent)

    def sweep(self) -> None:
        """Delete the files that the manifest on disk does not name."""
        manifest = read_manifest(self._workplace)
        if manifest is None:  # what is left of a damaged store stays until its successor is committed
            unwanted = self._created | {UNFINISHED}
        else:
            unwanted = {file.name for file in own_files(self._workplace)} - {*manifest.parts, LOCK, MANIFEST}
        if unwanted:
            # A writer may have died between replacing the manifest and syncing that.
            sync_folder(self._workplace)
        for name in unwanted:
            _delete(self._workplace / name)

    def _is_listed(self, part: Part) -> bool:
        return part.file in self._parts or (self._previous is not None and part.file in self._previous.parts)

    def _write(self, name: str, chunks: Iterable[Chunk]) -> None:
        unfinished = self._workplace / UNFINISHED
        unfinished.unlink(missing_ok=True)
        with _named(self._folder), create(unfinished, self._access) as stream:
            stream.writelines(chunks)
            sync_file(stream)
        if name != MANIFEST and not (self._workplace / name).exists():
            self._created.add(name)
        patiently(lambda: unfinished.replace(self._workplace / name))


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
                        writer = Transaction(folder, draft, overwrite)
                        yield writer
                        writer.publish_draft()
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

    # Without flock, the fallback would take the lock file, which always exists, for another writer's.
    lock = FileLock(file, poll_interval=_SECONDS_BETWEEN_TRIES, fallback_to_soft=False)
    with _named(folder):
        try:
            lock.acquire(timeout=_SECONDS_BEFORE_NOTE)
        except Timeout:
            logging.getLogger("assocmem").info("%s: waiting for another writer", folder)
            try:
                lock.acquire()
            except RuntimeError:
                raise RuntimeError(
                    f"{folder}: this thread is editing the memory already; an edit saves when its block ends"
                ) from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            cause = (
                "this file system cannot lock files, which writing needs; write elsewhere and copy the folder"
            )
            raise OSError(error.errno, cause) from error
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
