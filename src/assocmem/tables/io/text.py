"""CSV and its kin, copied byte for byte but for the changed cells."""

import codecs
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from assocmem.files.source import CHUNK_LENGTH, ending
from assocmem.files.table import Block, Table
from assocmem.tables.io.file import BlockFile, MismatchError, Progress
from assocmem.tables.io.input import Input, without_notes
from assocmem.tables.io.spelling import says
from assocmem.tables.results import Changes

TEXT_ENDINGS = (".csv", ".tsv", ".tab", ".txt", "")


class TextFile(BlockFile):
    """A delimited text file. Its copy keeps its own separator, whatever its name."""

    def __init__(self, input: Input, missing: Collection[str], progress: Progress) -> None:
        super().__init__(input, missing, progress)
        self.endings = (*TEXT_ENDINGS, ending(input.name))

    def copy(self, changes: Changes, path: Path, progress: Progress) -> None:
        encoding = exact_encoding(self.input)
        untouched = xxh3_128(self.table.preamble.encode())
        with path.open("w", encoding=encoding.name, newline="") as text:
            text.write(encoding.start + self.table.preamble)
            for block, cells in self.changed_blocks(changes):
                text.write(block.rewritten(cells))
                untouched.update(_without(block, cells))
                progress(len(block))
        if self._read_back(changes, path) != untouched.digest():
            raise MismatchError("text outside the changed cells differs")

    def _read_back(self, changes: Changes, path: Path) -> bytes:
        """Check each changed cell of the copy, and return the digest of all its other text."""
        options = replace(
            self.input.options, separator=self.table.separator, header_line=self.table.header_line
        )
        indices, start = self.indices(changes), 0
        with without_notes(), replace(self.input.at(path), options=options).open() as source:
            table = Table(source)
            untouched = xxh3_128(table.preamble.encode())
            for block in table.blocks():
                own = changes.within(range(start, start + len(block))).tolist()
                for row, j, units in own:
                    if not says(block.text(row - start, indices[j]), self.mark, changes.columns[j], units):
                        raise MismatchError(f"line {self.lines[row]} lacks its new value")
                untouched.update(_without(block, [(row - start, indices[j]) for row, j, _ in own]))
                start += len(block)
        if start != len(self.lines):
            raise MismatchError(f"it has {start:,} rows and not {len(self.lines):,}")
        return untouched.digest()


def _without(block: Block, cells: Iterable[tuple[int, int]]) -> bytes:
    """Return a block's text with some cells cut out."""
    pieces, position = [], 0
    for cell in sorted(cells):
        pieces.append(block.data[position : block.starts[cell]])
        position = block.ends[cell]
    return b"".join([*pieces, block.data[position:]])


class Encoding(NamedTuple):
    """A codec that adds nothing of its own, and the text that the user's codec took off the start."""

    name: str
    start: str = ""


def exact_encoding(input: Input) -> Encoding:
    """Return how to write a text file's own bytes again. Raise MismatchError if that cannot be done.

    The codecs utf-16, utf-32 and utf-8-sig write a byte-order mark of their own choice, whatever they read.
    """
    name = codecs.lookup(input.options.encoding).name
    if name == "utf-8":
        return Encoding(name)
    native = "le" if sys.byteorder == "little" else "be"
    plain = {
        "utf-8-sig": ["utf-8"],
        **{n: [f"{n}-{native}", f"{n}-le", f"{n}-be"] for n in ("utf-16", "utf-32")},
    }
    original = xxh3_128()
    with input.open() as source:
        start = source.stream.peek(4)
        while chunk := source.stream.read(CHUNK_LENGTH):
            original.update(chunk)
    marked = (Encoding(n, "\ufeff") for n in plain.get(name, ()) if start.startswith("\ufeff".encode(n)))
    encoding = next(marked, Encoding(plain.get(name, [name])[0]))
    # Some encodings have two spellings of one character, and write only one of them.
    encoder = codecs.getincrementalencoder(encoding.name)()
    written = xxh3_128(encoder.encode(encoding.start))
    with input.open() as source:
        for text in source.chunks():
            written.update(encoder.encode(text))
    written.update(encoder.encode("", final=True))
    if written.digest() != original.digest():
        raise MismatchError(f"{name} does not write every character as the file has it; save it as UTF-8")
    return encoding
