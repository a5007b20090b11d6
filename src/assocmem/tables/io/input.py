"""A table's file or pipe, in a form that can be read more than once."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from assocmem.errors import FileFormatError
from assocmem.files.options import ReadOptions
from assocmem.files.source import FilePath, Source, open_source


@dataclass(frozen=True)
class Input:
    """`path` is a regular file, and `name` is what messages call it."""

    name: str
    path: Path
    options: ReadOptions
    stamp: tuple[int, int]

    @contextmanager
    def open(self) -> Iterator[Source]:
        """Read from the start. A file that another program has written to meanwhile is refused."""
        with open_source(self.path, self.options) as source:
            yield replace(source, name=self.name)
        if _stamp(self.path) != self.stamp:
            raise FileFormatError(f"{self.name}: the file changed while it was being repaired")

    def at(self, path: Path) -> "Input":
        """Return another file, to be read as this one is."""
        return replace(self, path=path, stamp=_stamp(path))


@contextmanager
def open_input(path: FilePath, options: ReadOptions) -> Iterator[Input]:
    """Yield a file as it is. Standard input, for "-", and other pipes are first copied to a temporary one."""
    name, is_piped = os.fspath(path), os.fspath(path) == "-"
    if not is_piped and Path(path).is_file():
        yield Input(name, Path(path), options, _stamp(Path(path)))
        return
    with ExitStack() as stack:
        pipe = stack.enter_context(open(sys.stdin.fileno() if is_piped else path, "rb", closefd=not is_piped))
        name = "standard input" if is_piped else name
        if not pipe.peek(1):
            raise FileFormatError(f"{name}: the file is empty")
        copy = Path(stack.enter_context(TemporaryDirectory()), Path(name).name)
        with copy.open("wb") as stream:
            shutil.copyfileobj(pipe, stream)
        yield Input(name, copy, options, _stamp(copy))


@contextmanager
def without_notes() -> Iterator[None]:
    """Silence the table reader, which said what it had to say at the first reading."""
    logger = logging.getLogger("assocmem.files")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
