"""What the commands that keep a memory share: streaming files into it, and ids as people type them."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.console import progress_bar
from assocmem.cli.options import FileFlags
from assocmem.cli.sources import notes_held
from assocmem.core.messages import counted

if TYPE_CHECKING:
    from assocmem.core.names import Id, Vocabulary
    from assocmem.core.patterns import Patterns
    from assocmem.memory.segments import Contents
    from assocmem.storage.transaction import Transaction

SavedMemory = Annotated[Path, typer.Argument(metavar="MEMORY", help="A saved memory, such as signs.amem.")]
PatternFiles = Annotated[
    list[Path],
    typer.Argument(metavar="FILE", help="Files of patterns, saved memories, or - for standard input."),
]

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,999}")


def add_files(writer: Transaction, contents: Contents, files: Sequence[Path], reader: FileFlags) -> Contents:
    """Return `contents` with the patterns of the files, of which only the last batches are in memory."""
    from assocmem.memory.format import spill

    with notes_held(), progress_bar("Patterns") as advance:
        for file in files:
            earlier, fitter = contents, _Fitter(contents)
            for batch in _batches_of(file, reader, contents.vocabulary):
                try:
                    contents = contents.with_added(fitter.fit(batch, contents.next_id))
                except ValueError as error:
                    raise ValueError(f"{file}: {error}") from None
                contents = spill(writer, contents)
                advance(len(batch))
                del batch  # or it would stay in memory while the next is read
            if contents.n_patterns == earlier.n_patterns and not earlier.segments:
                raise ValueError(f"{file}: the file holds no patterns")
            fitter.report(file)
    return contents


def stored_ids(contents: Contents, typed: Iterable[str]) -> list[Id]:
    """Return the ids that were meant: a file or a shell cannot tell the number 7 from the text "7"."""
    typed = list(typed)
    numbers = _among(contents, _respelled(typed))
    if both := _among(contents, map(str, numbers)):
        raise ValueError(f"{both[0]} is the id of two patterns, as a number and as text; remove it in Python")
    number_of = {str(number): number for number in numbers}
    return [number_of.get(text, text) for text in typed]


def describe(contents: Contents) -> str:

    return f"{counted(contents.n_patterns, 'pattern')} of {counted(len(contents.vocabulary), 'feature')}"


def _batches_of(file: Path, reader: FileFlags, joins: Vocabulary) -> Iterator[Patterns]:
    from assocmem.files.content import Request
    from assocmem.files.reading import read_batches
    from assocmem.memory.format import read_contents
    from assocmem.memory.segments import MAX_MERGED_BYTES, MAX_MERGED_ROWS
    from assocmem.storage.snapshot import open_snapshot

    if file.is_dir():
        # This never touches the index, so it also rescues a memory in which only that is damaged.
        return read_contents(open_snapshot(file)).batches(MAX_MERGED_BYTES)
    return read_batches(file, reader.options(), Request(joins=joins), n_rows=MAX_MERGED_ROWS)


class _Fitter:
    """Spells the features and the ids of one file as the memory that it joins does."""

    def __init__(self, contents: Contents) -> None:
        from assocmem.files.items import Speller

        self._contents, self._speller = contents, Speller(contents.vocabulary)
        self._respellings: dict[str, str] = {}

    def fit(self, batch: Patterns, next_id: int) -> Patterns:
        from assocmem.core.patterns import Patterns

        if not len(self._contents.vocabulary) and not self._contents.segments:
            return batch
        ids = self._ids(batch.ids.tolist() if batch.has_ids else range(next_id, next_id + len(batch)))
        features = self._features(batch.vocabulary)
        return Patterns(batch.bits, ids=ids, features=features, frequencies=batch.frequencies)

    def report(self, file: Path) -> None:
        if self._respellings:
            given, stored = next(iter(self._respellings.items()))
            others = f", and {len(self._respellings) - 1:,} more likewise" * (len(self._respellings) > 1)
            logging.getLogger("assocmem").info(
                '%s: took "%s" for the stored "%s"%s', file, given, stored, others
            )

    def _ids(self, ids: Sequence[Id]) -> Sequence[Id]:
        twins = _respelled(ids)
        if taken := _among(self._contents, twins):
            raise ValueError(f"id {taken[0]!r} is already in this memory")
        has_numbers = {segment.block.ids.holds_numbers for segment in self._contents.segments} == {True}
        return twins if has_numbers and sum(type(twin) is int for twin in twins) == len(ids) else ids

    def _features(self, given: Vocabulary) -> Vocabulary:
        from assocmem.core.names import Vocabulary

        stored = self._contents.vocabulary
        if not given.is_named:
            if not stored.has_column_order:
                raise ValueError("these bits have no names, and the memory's features have no order")
            return given
        names = list(given.names)
        # A file that has two spellings of a name means two features.
        taken = set(map(stored.column_of, names))
        for place, name in enumerate(names):
            if (column := self._speller.column_of(name)) is not None and column not in taken:
                taken.add(column)
                names[place] = stored.names[column]
                self._respellings[str(name)] = str(names[place])
        return Vocabulary(tuple(names), has_column_order=given.has_column_order)


def _respelled(ids: Iterable[Id]) -> list[Id]:
    """Return each number as text, and each text that spells a number as that number."""
    return [
        str(id) if isinstance(id, int) else int(id)
        for id in ids
        if isinstance(id, int) or _WHOLE_NUMBER.fullmatch(id)
    ]


def _among(contents: Contents, ids: Iterable[Id]) -> list[Id]:
    from assocmem.core.names import as_ids

    rows = contents.rows_with(as_ids(ids))
    return list(contents.ids_at(rows).tolist()) if len(rows) else []
