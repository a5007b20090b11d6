"""The commands that keep a saved memory: `build`, `add`, `remove`, `info` and `export`."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.inputs import notes_held
from assocmem.cli.options import FileFlags, Output, with_option_groups
from assocmem.cli.output import note, open_report, output_file, progress_bar
from assocmem.core.messages import counted, listed
from assocmem.files.options import Layout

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

# A table can take a Python object for each bit of a batch.
_BATCH_BYTES = 2**18


def add_files(writer: Transaction, contents: Contents, files: Sequence[Path], reader: FileFlags) -> Contents:
    """Return `contents` with the patterns of the files, of which only the last batches are in memory."""
    from assocmem.memory.format import read_contents, spill
    from assocmem.storage.snapshot import open_snapshot

    with notes_held(), progress_bar("Patterns") as advance:
        for file in files:
            if file.is_dir():
                contents = contents.with_schema(read_contents(open_snapshot(file)).schema)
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


@with_option_groups
def build(
    files: PatternFiles,
    *,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MEMORY", help="The folder to write, such as signs.amem."),
    ],
    reader: FileFlags,
) -> None:
    """Save patterns as a memory, which opens at once and can be added to.

    The files are streamed, so they may be larger than RAM. The new memory replaces a saved memory of that
    name in one step, and never replaces anything else.
    """
    from assocmem.core.names import Vocabulary
    from assocmem.memory.format import commit_contents
    from assocmem.memory.segments import Contents
    from assocmem.storage.snapshot import MANIFEST
    from assocmem.storage.transaction import transaction

    if str(output) == "-":
        raise ValueError("a saved memory is a folder, so it cannot go to standard output")
    with transaction(output) as writer:
        is_replacing = (output / MANIFEST).exists()
        contents = add_files(writer, Contents((), Vocabulary(())), files, reader)
        commit_contents(writer, contents)
    note(f"{output}: saved {describe(contents)}{', in place of the memory that was there' * is_replacing}")


@with_option_groups
def add(memory: SavedMemory, files: PatternFiles, *, reader: FileFlags) -> None:
    """Add patterns to a saved memory, all of them or none.

    They may bring new features. An id that is stored already is refused.
    """
    from assocmem.loading import editing
    from assocmem.memory.format import commit_contents, read_contents

    with editing(memory) as (writer, snapshot):
        before = read_contents(snapshot)
        after = add_files(writer, before, files, reader)
        commit_contents(writer, after)
    added = counted(after.n_patterns - before.n_patterns, "pattern")
    if after.vocabulary.is_named and (new_names := after.vocabulary.names[len(before.vocabulary) :]):
        added += f" and {counted(len(new_names), 'new feature')} ({listed(list(map(str, new_names)))})"
    note(f"{memory}: added {added}; it now holds {describe(after)}")


def remove(
    memory: SavedMemory,
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ID", help="Put `--` before an id that starts with a dash.", show_default=False
        ),
    ] = None,
    *,
    from_file: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FILE", help="A file with one id on each line, or - for standard input."
        ),
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of that file.")] = "utf-8",
) -> None:
    """Remove patterns from a saved memory by their ids.

    The others keep their ids. If an id is not stored, nothing is removed.
    """
    from assocmem.core.names import as_ids
    from assocmem.loading import editing
    from assocmem.memory.format import commit_contents, read_contents

    typed = [*(ids or []), *(_listed_ids(from_file, encoding) if from_file else [])]
    if not typed:
        raise ValueError("give the ids to remove, or a file of them with --from")
    with editing(memory) as (writer, snapshot):
        before = read_contents(snapshot)
        after = before.with_removed(as_ids(stored_ids(before, typed)))
        commit_contents(writer, after)
    removed = counted(before.n_patterns - after.n_patterns, "pattern")
    note(f"{memory}: removed {removed}; it now holds {describe(after)}")


def _listed_ids(path: Path, encoding: str) -> list[str]:
    from assocmem.files.options import ReadOptions
    from assocmem.files.source import open_source

    with open_source(path, ReadOptions(encoding=encoding, spell="--{}".format)) as source:
        return [line.strip() for _, line in source.lines()]


def info(memory: SavedMemory, *, output: Output = None) -> None:
    """Check every byte of a saved memory, and say what it holds.

    Damage is an error that names the file.
    """
    from assocmem.loading import from_snapshot
    from assocmem.memory.format import KIND, read_checked_contents
    from assocmem.storage.snapshot import open_snapshot

    with open_report(output, inputs=[memory]) as report:
        snapshot = open_snapshot(memory)
        manifest = snapshot.manifest
        facts: dict[str, object] = {"kind": manifest.kind}
        if manifest.kind == KIND:
            facts |= _facts_of(read_checked_contents(snapshot))
        else:
            facts["summary"] = repr(from_snapshot(snapshot)).strip("<>")
        facts |= {
            "bytes": len(manifest.data) + sum(part.size for part in manifest.parts.values()),
            "format version": manifest.version,
            "check": f"ok: all {len(manifest.parts) + 1:,} files are intact",
        }
        report.write({"property": list(facts), "value": list(facts.values())})


def _facts_of(contents: Contents) -> dict[str, object]:
    blocks = [segment.block for segment in contents.segments]
    return {
        "patterns": contents.n_patterns,
        "features": len(contents.vocabulary),
        "feature names": "yes" if contents.vocabulary.is_named else "no",
        "frequencies": "yes" if any(block.frequencies is not None for block in blocks) else "no",
        "segments": len(blocks),
        "removed rows still on disk": contents.first_rows[-1] - contents.n_patterns,
    }


def export(
    memory: SavedMemory,
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .jsonl, .fps or .npz file. A further .gz compresses it.",
            show_default="CSV on standard output",
        ),
    ] = None,
    layout: Annotated[
        Layout | None,
        typer.Option(
            metavar="NAME",
            help="The table's layout: wide, long, list or bits.",
            show_default="one that loses nothing",
        ),
    ] = None,
) -> None:
    """Write the patterns of a saved memory, in order of insertion, to a file that other programs read."""
    from assocmem.files import exporting
    from assocmem.memory.format import read_checked_contents
    from assocmem.storage.snapshot import open_snapshot

    contents = read_checked_contents(open_snapshot(memory))

    def batches() -> Iterator[Patterns]:
        with progress_bar("Patterns", contents.n_patterns) as advance:
            for batch in contents.batches(_BATCH_BYTES):
                yield batch
                advance(len(batch))

    if (file := output_file(output)) is None:
        exporting.print_table(contents.batches(_BATCH_BYTES), layout=layout)
    else:
        exporting.export(file, batches(), layout=layout, inputs=[memory])
        note(f"{file}: wrote {describe(contents)}")
