"""Read one state of a saved memory: its manifest and the files that it names. Readers take no lock."""

import errno
import json
import os
import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from assocmem.errors import DamagedStoreError, FileFormatError
from assocmem.storage.bundle import FILE_NAME, Bundle, Part, checksum_of, damaged
from assocmem.storage.disk import patiently

MANIFEST = "manifest.json"
# The newest that this release reads. A memory is saved in the oldest version that can hold it.
FORMAT_VERSION = 2

StorePath = str | os.PathLike[str]

_OPENING = b'{"format": "assocmem",'
LOCK = "assocmem.lock"
UNFINISHED = "assocmem.unfinished"
_OWN_FILE = re.compile("|".join([FILE_NAME.pattern, re.escape(LOCK), re.escape(UNFINISHED)]))


@dataclass(frozen=True, eq=False)
class Manifest:
    """The class of a memory, its settings, and the bundles that the settings name by their files."""

    kind: str
    settings: dict[str, Any]
    parts: dict[str, Part]
    version: int = 1
    is_saved_whole: bool = False
    """One call wrote all of it, so it holds no changes that were made to this folder alone."""

    @classmethod
    def from_bytes(cls, data: bytes, folder: Path) -> Self:
        # Git and some file transfers change the line ends of what looks like text.
        first_line, _, body = data.replace(b"\r\n", b"\n").partition(b"\n")
        is_intact = first_line == _first_line(body)
        try:
            fields = json.loads(data)
            version = fields["version"]
            if is_intact and version in range(1, FORMAT_VERSION + 1):
                parts = {part.file: part for part in map(Part.from_json, fields["parts"])}
                is_whole = fields.get("is_saved_whole") is True
                return cls(str(fields["kind"]), dict(fields["settings"]), parts, version, is_whole)
            is_newer = version > FORMAT_VERSION
        except (ValueError, KeyError, TypeError, RecursionError):
            is_newer = False
        if not is_newer:
            raise damaged(
                folder, f"{MANIFEST} {'is malformed' if is_intact else 'does not match its checksum'}"
            )
        newer = f"format version {version}, which is newer than this assocmem reads ({FORMAT_VERSION})"
        if not is_intact:
            raise damaged(folder, f"{MANIFEST} does not match its checksum, and claims {newer}")
        raise FileFormatError(f"{folder}: this memory was saved in {newer}; upgrade assocmem")

    @cached_property
    def data(self) -> bytes:
        """JSON, whose first line holds the checksum of all the others."""
        parts = [asdict(part) for part in self.parts.values()]
        fields = {"version": self.version, "kind": self.kind, "settings": self.settings, "parts": parts}
        if self.is_saved_whole:
            fields["is_saved_whole"] = True
        lines = ",\n".join(f' "{name}": {json.dumps(value)}' for name, value in fields.items())
        body = f"{lines}}}\n".encode()
        return _first_line(body) + b"\n" + body

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal memories, however they came to be."""
        return checksum_of([replace(self, is_saved_whole=False).data])


def _first_line(body: bytes) -> bytes:
    return _OPENING + f' "checksum": "{checksum_of([body])}",'.encode()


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
        with patiently(lambda: (folder / MANIFEST).open("rb")) as stream:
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
            if stream.read(len(_OPENING)) == _OPENING:
                return [folder / MANIFEST]
    return files
