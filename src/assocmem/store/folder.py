"""Read a saved memory's folder. Readers take no lock and write nothing."""

import errno
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from assocmem.errors import DamagedStoreError, FileFormatError
from assocmem.store.bundle import FILE_NAME, Bundle, damaged
from assocmem.store.manifest import MANIFEST, Manifest

StorePath = str | os.PathLike[str]

LOCK = "assocmem.lock"
UNFINISHED = "assocmem.unfinished"
_OWN_FILE = re.compile("|".join([FILE_NAME.pattern, re.escape(LOCK), re.escape(UNFINISHED)]))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One committed state, with every file open, so that later writers cannot change it."""

    folder: Path
    manifest: Manifest
    bundles: dict[str, Bundle]

    @classmethod
    def from_manifest(cls, folder: Path, manifest: Manifest) -> Self:
        return cls(folder, manifest, {name: Bundle(folder, part) for name, part in manifest.parts.items()})


def open_snapshot(path: StorePath) -> Snapshot:
    """Open the latest state. Its bundles are checked as they are used."""
    folder = Path(path)
    check_is_store(folder)
    if not (folder / MANIFEST).exists():
        raise damaged(folder, f"{MANIFEST} is missing")
    while True:
        with (folder / MANIFEST).open("rb") as stream:
            snapshot = Snapshot.from_manifest(folder, Manifest.from_bytes(stream.read(), folder))
            # A writer deletes a file only after it has replaced the manifest that names it.
            is_current = os.path.samestat(os.fstat(stream.fileno()), (folder / MANIFEST).stat())
        if is_current or not any(bundle.is_missing for bundle in snapshot.bundles.values()):
            return snapshot


def read_manifest(folder: Path) -> Manifest | None:
    """Return the manifest, or None if it is missing or damaged."""
    try:
        return Manifest.from_bytes((folder / MANIFEST).read_bytes(), folder)
    except (FileNotFoundError, DamagedStoreError):
        return None


def check_is_store(folder: Path) -> None:
    """Refuse a path that does not hold a saved memory, whole or damaged."""
    if not folder.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(folder))
    if not folder.is_dir():
        raise FileFormatError(f"{folder}: this is a file, and a saved memory is a folder")
    if not own_files(folder):
        raise FileFormatError(f"{folder}: this folder is not a saved memory")


def may_be_replaced(folder: Path) -> bool:
    """Say whether a path that exists is an empty folder, a saved memory, or only the remains of one."""
    if not folder.is_dir():
        return False
    names = {file.name for file in folder.iterdir()}
    own = set(filter(_OWN_FILE.fullmatch, names))
    is_remains = bool(own) and names <= own | {MANIFEST}
    return not names or is_remains or read_manifest(folder) is not None


def own_files(folder: Path) -> list[Path]:
    """Return the files that only we would have named so. Many programs have a manifest.json."""
    files = [file for file in folder.iterdir() if _OWN_FILE.fullmatch(file.name)]
    if not files and (folder / MANIFEST).is_file():
        with (folder / MANIFEST).open("rb") as stream:
            return [folder / MANIFEST] * stream.read(32).startswith(b'{"format": "assocmem",')
    return files
