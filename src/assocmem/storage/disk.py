"""Make a write last, and keep who may read it, on each operating system."""

import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

Result = TypeVar("Result")

# Windows refuses to replace a file while a reader or a virus scanner has it open, which takes moments.
_PAUSES_IF_IN_USE = (0.01, 0.03, 0.1, 0.3, 1, 3) if sys.platform == "win32" else ()


class Access(NamedTuple):
    """The permissions of a file, which the file that replaces it takes over."""

    mode: int
    owner: int
    group: int

    @classmethod
    def from_files(cls, *files: Path) -> "Access | None":
        """Return what all those files that exist allow, or None if none does."""
        states = []
        for file in files:
            with suppress(FileNotFoundError):
                states.append(file.stat())
        if not states:
            return None
        mode = 0o777
        for state in states:
            mode &= stat.S_IMODE(state.st_mode)
        return cls(mode, states[0].st_uid, states[0].st_gid)


def create(path: Path, access: Access | None) -> IO[bytes]:
    """Open a new file, which at no moment allows more than `access`. For None, the umask decides."""
    if access is None or sys.platform == "win32":
        return path.open("xb")
    stream = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    # Only root may give a file away, and some file systems have no permissions at all.
    for owner, group in (-1, access.group), (access.owner, -1):
        with suppress(OSError):
            os.fchown(stream.fileno(), owner, group)
    with suppress(OSError):
        os.fchmod(stream.fileno(), access.mode)
    return stream


def sync_file(stream: IO[bytes]) -> None:
    stream.flush()
    _sync(stream.fileno())


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There fsync only hands the data to the drive, which may reorder it. Network drives have no better.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def patiently(action: Callable[[], Result]) -> Result:
    """Open, rename or replace a file, and try again for a few seconds while Windows says it is in use."""
    for pause in _PAUSES_IF_IN_USE:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()
