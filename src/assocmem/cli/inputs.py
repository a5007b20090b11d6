"""Open the store and the cues that a command names.

memory = open_memory(store, reader, cues=cues)
for batch in cue_batches(cues, memory, reader, keep=["paper"]):
    batch.patterns, batch.labels, batch.columns["paper"]
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.options import PairFlags

if TYPE_CHECKING:
    from distributed import Client

    from assocmem.core.patterns import Patterns
    from assocmem.dask import ClusterMemory
    from assocmem.files.reading import Batch
    from assocmem.memory.memory import Memory

Levels = Annotated[
    int | None,
    typer.Option(
        "--levels",
        min=1,
        metavar="N",
        help="The tables hold numbers: code each in N steps. A blank is an omission.",
        rich_help_panel="Reading files",
    ),
]

_READ_AHEAD = 1 << 16

Group = Annotated[
    str | None,
    typer.Option(
        "--group",
        metavar="COLUMN",
        help="Cues that share this column's value are held out together.",
        show_default="label, unless the labels cover the store",
    ),
]
NoLabels = Annotated[bool, typer.Option("--no-labels", help="Ignore the cues' `label` column.")]


def open_analog(
    store: Path, cues: Path | Sequence[str], reader: PairFlags, levels: int, *, keep: Sequence[str] = ()
) -> tuple[Memory, Batch]:
    """Return the memory, and the cues of a file or of `--cue`, both coded by the store's ranges."""
    from assocmem.files.analog import read_values, typed_values
    from assocmem.files.reading import Batch
    from assocmem.inputs.thermometer import Thermometer

    if store.is_dir():
        raise ValueError(f"{store}: a saved memory holds bits; --levels needs the table of values")
    thermometer, options = Thermometer(levels), reader.options()
    if isinstance(cues, Path):
        stored = read_values(store, options, excused=options.named_columns)
        given = read_values(cues, reader.cue_options(), like=stored, keep=keep, excused=stored.found_columns)
    else:
        stored = read_values(store, options)
        given = typed_values(cues, stored)

    from assocmem.memory.memory import Memory

    try:
        memory = Memory(
            thermometer.fit(stored.numbers, columns=stored.names).transform(stored.numbers, ids=stored.ids)
        )
    except ValueError as error:
        raise ValueError(f"{store}: {error}") from None
    ids = range(len(given.numbers)) if given.ids is None else given.ids
    return memory, Batch(thermometer.transform(given.numbers, ids=ids, clip=False), given.kept)


def open_inputs(
    store: Path,
    cues: Path | None,
    typed: Sequence[str] | None,
    reader: PairFlags,
    client: Client | None = None,
    levels: int | None = None,
) -> tuple[Memory | ClusterMemory, Iterator[Batch], int | None]:
    """Return the memory, the cues of a file or of `--cue`, and their number unless they are very many."""
    if (cues is None) == (not typed):
        raise ValueError('give either a file of cues or --cue "feature,feature"')
    with notes_held():
        if levels is not None:
            if client is not None:
                raise ValueError("--levels reads a table of values here, so it cannot go with --scheduler")
            coded, batch = open_analog(store, cues or typed or (), reader, levels)
            return coded, iter([batch]), len(batch.patterns)
        memory = (
            open_memory(store, reader, cues=cues) if client is None else _share_store(store, reader, client)
        )
        if cues is None:
            batches = _typed_batches(typed or (), memory)
        else:
            batches = cue_batches(cues, memory, reader, n_rows=_READ_AHEAD)
        first = list(islice(batches, 2))
    return memory, chain(first, batches), len(first[0].patterns) if len(first) == 1 else None


def open_memory(path: Path, reader: PairFlags, *, cues: Path | None = None) -> Memory:
    """Open a saved memory or a file of patterns. The options may be meant for the file `cues` instead."""
    if str(path) == str(cues) == "-":
        raise ValueError("standard input can hold the store or the cues, but not both")
    if path.is_dir():
        return _load_store(path, reader)
    patterns = _read_store(path, reader, cues)

    from assocmem.memory.memory import Memory  # after reading, so that a bad file need not wait for Numba

    return Memory(patterns)


def _load_store(path: Path, reader: PairFlags) -> Memory:
    from assocmem.memory.format import read_checked_contents
    from assocmem.memory.memory import Memory
    from assocmem.storage.snapshot import open_snapshot

    reader.refuse_store_options()
    return Memory.from_contents(read_checked_contents(open_snapshot(path)))


def _share_store(path: Path, reader: PairFlags, client: Client) -> ClusterMemory:
    from assocmem.dask import ClusterMemory

    if path.is_file() or str(path) == "-":
        raise ValueError(f"{path}: --scheduler needs a saved memory; make one with assocmem build")
    reader.refuse_store_options()
    return ClusterMemory(client, path)


def _read_store(path: Path, reader: PairFlags, cues: Path | None) -> Patterns:
    from assocmem.files.content import Request
    from assocmem.files.reading import open_patterns

    options = reader.options()
    with open_patterns(path, options, Request(excused=options.named_columns if cues else ())) as file:
        patterns = file.whole().patterns
        reader.store_columns.update(file.content.found_columns)
        if not len(patterns) or not patterns.n_features:
            raise file.source.error(f"the file holds no {'features' if len(patterns) else 'patterns'}")
        return patterns


def cue_batches(
    path: Path,
    memory: Memory | ClusterMemory,
    reader: PairFlags,
    *,
    keep: Sequence[str] = (),
    n_rows: int = _READ_AHEAD,
) -> Iterator[Batch]:
    """Yield at least one batch of cues, spelled as the memory spells them. `keep` names further columns."""
    from assocmem.core.patterns import Patterns
    from assocmem.files.content import Request
    from assocmem.files.cues import CueMatcher
    from assocmem.files.reading import Batch, open_patterns

    vocabulary = memory.contents.vocabulary
    request = Request(store=vocabulary, keep=keep, excused=reader.store_columns)
    with open_patterns(path, reader.cue_options(), request, is_streamed=n_rows < sys.maxsize) as file:
        matcher, n_cues = CueMatcher(vocabulary, file.source.name), 0
        for batch in file.batches(n_rows) if n_rows < sys.maxsize else [file.whole()]:
            cues = matcher.match(batch.patterns)
            if not cues.has_ids:
                cues = Patterns(cues.bits, ids=range(n_cues, n_cues + len(cues)), features=cues.vocabulary)
            n_cues += len(cues)
            yield Batch(cues, batch.columns)
    matcher.report()


def read_cues(path: Path, memory: Memory, reader: PairFlags, *, keep: Sequence[str] = ()) -> Batch:
    """Return all the cues of a file as one batch."""
    [batch] = cue_batches(path, memory, reader, keep=keep, n_rows=sys.maxsize)
    return batch


def _typed_batches(texts: Sequence[str], memory: Memory | ClusterMemory) -> Iterator[Batch]:
    from assocmem.files.cues import CueMatcher, typed_cues
    from assocmem.files.reading import Batch

    matcher = CueMatcher(memory.contents.vocabulary, "--cue")
    cues = matcher.match(typed_cues(texts, memory.contents.vocabulary))
    matcher.report()
    yield Batch(cues, {})


@contextmanager
def notes_held() -> Iterator[None]:
    """Keep back the readers' notes until the block ends well, so that an error stands alone."""
    logger = logging.getLogger("assocmem.files")
    held: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        held.append(record)
        return False

    logger.addFilter(hold)
    try:
        yield
    finally:
        logger.removeFilter(hold)
    for record in held:
        logger.handle(record)


@dataclass(frozen=True)
class Examples:
    memory: Memory
    cues: Patterns | None = None
    labels: list[str] | None = None
    groups: list[str] | None = None


@contextmanager
def open_examples(
    store: Path,
    cues: Path | None,
    reader: PairFlags,
    *,
    group: str | None,
    no_labels: bool,
    levels: int | None,
) -> Iterator[Examples]:
    """Yield the examples. What the block finds wrong with them is told in one line, under the file's name."""
    if group and (cues is None or no_labels):
        raise ValueError("--group needs a file of cues, and their labels")
    with notes_held():
        keep = [group] if group and group.lower() != "label" else []
        memory, batch = _read(store, cues, reader, keep, levels)
        try:
            yield Examples(memory) if batch is None else _examples(memory, batch, group, no_labels)
        except ValueError as error:
            raise ValueError(f"{cues or store}: {error}") from None


def _read(
    store: Path, cues: Path | None, reader: PairFlags, keep: list[str], levels: int | None
) -> tuple[Memory, Batch | None]:
    if levels is not None:
        memory, batch = open_analog(store, cues or (), reader, levels, keep=keep)
        return memory, batch if cues else None
    memory = open_memory(store, reader, cues=cues)
    return memory, read_cues(cues, memory, reader, keep=keep) if cues else None


def _examples(memory: Memory, batch: Batch, group: str | None, no_labels: bool) -> Examples:
    labels = batch.labels if not no_labels and any(batch.labels or ()) else None
    if group and labels is None:
        raise ValueError('--group needs labels, in a column named "label"')
    return Examples(memory, batch.patterns, labels, batch.columns.get(group, labels) if group else None)
