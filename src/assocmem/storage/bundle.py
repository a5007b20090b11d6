"""A bundle is one immutable file of arrays, named after its checksum.

The arrays follow each other in NumPy's .npy format. Sharing a file saves descriptors, as each map holds one.
"""

import math
import mmap
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash
from numpy.lib import format as npy
from numpy.typing import NDArray

from assocmem.core.bits import aligned_zeros, frozen
from assocmem.errors import DamagedStoreError

Arrays = Mapping[str, NDArray[Any]]
Chunk = bytes | memoryview

# Writers delete files with such a name, so it is one that nobody else would choose.
FILE_NAME = re.compile(r"(patterns|ids|names|removed|index|state)-[0-9a-f]{16}\.npy")
# Smaller files are read, and hold no descriptor.
MIN_MAPPED_BYTES = 2**20
# An array starts on a cache line.
_ALIGNMENT = 64
# The magic string, the version and the length that precede the header of a .npy array.
_PREFIX_BYTES = 10
# Our headers take about 128 bytes, so a longer one is damage.
_MAX_HEADER_BYTES = 1024
# Ctrl-C is heard between chunks.
_CHUNK_BYTES = 2**24


@dataclass(frozen=True)
class Part:
    """What a manifest says of a bundle: its file's name and size, and the names of its arrays in order."""

    file: str
    size: int
    arrays: tuple[str, ...]

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        part = cls(entry["file"], entry["size"], tuple(entry["arrays"]))
        if not FILE_NAME.fullmatch(part.file) or type(part.size) is not int:
            raise ValueError(f"{part.file!r} is not the name of a part")
        return part

    @property
    def checksum(self) -> str:
        return self.file.removesuffix(".npy").rpartition("-")[2]


def serialize(role: str, arrays: Arrays) -> tuple[Part, list[Chunk]]:
    """Return the description and the bytes of a bundle. The arrays are not copied."""
    chunks: list[Chunk] = []
    size = 0
    for name, given in arrays.items():
        if given.dtype.kind not in "biuf":
            raise TypeError(f"only numbers can be saved, but {name} is an array of {given.dtype}")
        array = np.asarray(given, given.dtype.newbyteorder("<"), order="C")
        text = repr({"descr": array.dtype.str, "fortran_order": False, "shape": array.shape})
        text += " " * (-(size + _PREFIX_BYTES + len(text) + 1) % _ALIGNMENT) + "\n"
        header = npy.magic(1, 0) + len(text).to_bytes(2, "little") + text.encode()
        chunks += [header, *_chunks_of(array.reshape(-1).view(np.uint8))]
        size += len(header) + array.nbytes
    return Part(f"{role}-{checksum_of(chunks)}.npy", size, tuple(arrays)), chunks


def checksum_of(chunks: Iterable[Chunk]) -> str:
    """Return XXH3-64, which runs at the speed of memory, in hexadecimal."""
    digest = xxhash.xxh3_64()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


class Bundle:
    """An open bundle, which outlives the deletion of its file. It gives no array before it is checked."""

    def __init__(self, folder: Path, part: Part) -> None:
        self.folder, self.part = folder, part
        self._data = _open(folder / part.file)
        self.is_verified = False
        self._arrays: Arrays | None = None

    @property
    def is_missing(self) -> bool:
        return self._data is None

    @property
    def arrays(self) -> Arrays:
        """Read-only views of the file. The first use reads all of it, and may raise DamagedStoreError."""
        if self._arrays is None:
            if not self.is_verified and checksum_of(self.chunks()) != self.part.checksum:
                raise self.damage("does not match its checksum")
            try:
                self._arrays = _parse(self._whole(), self.part.arrays)
            except (ValueError, TypeError) as error:
                raise self.damage(f"is malformed ({error})") from error
        return self._arrays

    def check_quickly(self) -> None:
        """Check a small file in full, and a mapped one for its size."""
        if len(self._whole()) < MIN_MAPPED_BYTES:
            _ = self.arrays

    def chunks(self) -> Iterator[Chunk]:
        return _chunks_of(self._whole())

    def damage(self, cause: str) -> DamagedStoreError:
        return damaged(self.folder, f"{self.part.file} {cause}")

    def _whole(self) -> NDArray[np.uint8]:
        if self._data is None:
            raise self.damage("is missing")
        if len(self._data) != self.part.size:
            raise self.damage(f"has {len(self._data):,} bytes instead of {self.part.size:,}")
        return self._data


def damaged(folder: Path, cause: str) -> DamagedStoreError:
    return DamagedStoreError(f"{folder}: this saved memory is damaged: {cause}")


def _open(path: Path) -> NDArray[np.uint8] | None:
    try:
        stream = path.open("rb")
    except FileNotFoundError:
        return None
    with stream:
        size = os.fstat(stream.fileno()).st_size
        if size >= MIN_MAPPED_BYTES:
            return np.frombuffer(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        data = aligned_zeros((size,), np.uint8)
        return frozen(data[: stream.readinto(data.data)])


def _parse(data: NDArray[np.uint8], names: Iterable[str]) -> Arrays:
    arrays, end = {}, 0
    for name in names:
        header = BytesIO(data[end : end + _MAX_HEADER_BYTES].data)
        npy.read_magic(header)
        shape, is_fortran, dtype = npy.read_array_header_1_0(header)
        start = end + header.tell()
        end = start + math.prod(shape) * dtype.itemsize
        if is_fortran or dtype.kind not in "biuf" or start % _ALIGNMENT or not start <= end <= len(data):
            raise ValueError(f"the header of {name} does not fit")
        arrays[name] = data[start:end].view(dtype).reshape(shape)
    return arrays


def _chunks_of(data: NDArray[np.uint8]) -> Iterator[Chunk]:
    return (data[start : start + _CHUNK_BYTES].data for start in range(0, len(data), _CHUNK_BYTES))
