"""The manifest: the one file that says what a saved memory is, and the only one that is ever replaced."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from assocmem.errors import FileFormatError
from assocmem.store.bundle import Part, checksum_of, damaged

MANIFEST = "manifest.json"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Manifest:
    """The class of a memory, its settings, and the bundles that the settings name by their files."""

    kind: str
    settings: dict[str, Any]
    parts: dict[str, Part]

    @classmethod
    def from_bytes(cls, data: bytes, folder: Path) -> Self:
        # Git and some file transfers change the line ends of what looks like text.
        first_line, _, body = data.replace(b"\r\n", b"\n").partition(b"\n")
        is_intact = first_line == _first_line(body)
        try:
            fields = json.loads(data)
            version = fields["version"]
            if is_intact and version == FORMAT_VERSION:
                parts = {part.file: part for part in map(Part.from_json, fields["parts"])}
                return cls(str(fields["kind"]), dict(fields["settings"]), parts)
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
        fields = {"version": FORMAT_VERSION, "kind": self.kind, "settings": self.settings, "parts": parts}
        lines = ",\n".join(f' "{name}": {json.dumps(value)}' for name, value in fields.items())
        body = f"{lines}}}\n".encode()
        return _first_line(body) + b"\n" + body

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal manifests, and so for equal files."""
        return checksum_of([self.data])


def _first_line(body: bytes) -> bytes:
    return f'{{"format": "assocmem", "checksum": "{checksum_of([body])}",'.encode()
