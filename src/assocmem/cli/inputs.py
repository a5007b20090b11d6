"""Open the store and the cues that a command names."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.options import FileFlags, PairFlags, TableFlags

if TYPE_CHECKING:
    from distributed import Client

    from assocmem.core.patterns import Patterns
    from assocmem.dask import ClusterMemory
    from assocmem.files.cues import CueReader
    from assocmem.inputs.cues import Cues
    from assocmem.inputs.options import Setting
    from assocmem.memory.hierarchy.codec import Hierarchy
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

Intensities = Annotated[
    bool,
    typer.Option(
        "--intensities",
        help="The cue file holds raw brightness: a row for each spot, and a column for each bit.",
        rich_help_panel="Reading files",
    ),
]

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


def open_inputs(
    store: Path,
    cues: Path | None,
    typed: Sequence[str] | None,
    reader: PairFlags,
    client: Client | None = None,
    levels: int | None = None,
    *,
    absent: Sequence[str] | None = None,
    intensities: bool = False,
    device: str = "cpu",
) -> tuple[Memory | ClusterMemory, Iterator[Cues], int | None]:
    """Return the memory, the cues of a file or of `--cue`, and their number unless they are very many."""
    from assocmem.files.cues import CUES_A_BATCH

    if absent and cues is None and not typed:
        typed = [""] * len(absent)
    if (cues is None) == (not typed):
        raise ValueError('give either a file of cues or --cue "feature,feature"')
    if absent and cues is not None:
        raise ValueError("--absent goes with --cue; in a file, write 0 for absent and NA for unknown")
    if intensities and cues is None:
        raise ValueError(
            "--intensities needs a file of spots, from which it learns what is dark and what is lit"
        )
    with notes_held():
        memory: Memory | ClusterMemory
        if client is None:
            here, cue_reader = _open_store(store, reader, cues, levels)
            memory = here.to(device)
        else:
            memory, cue_reader = _share_store(store, reader, cues, levels, client)
        if cues is None:
            batches = iter([cue_reader.typed(typed or (), absent or None, "--cue")])
        else:
            cue_reader = replace(cue_reader, are_intensities=intensities)
            batches = cue_reader.batches(cues, reader.cue_options(), (), CUES_A_BATCH)
        first = list(islice(batches, 2))
    return memory, chain(first, batches), len(first[0]) if len(first) == 1 else None


def open_store(path: Path, reader: FileFlags, client: Client | None, device: str) -> Memory | ClusterMemory:
    """Open a store that is asked no cues, here or on a cluster."""
    flags = PairFlags(**vars(reader))
    with notes_held():
        if client is None:
            return open_memory(path, flags).to(device)
        return _share_store(path, flags, None, None, client)[0]


def read_among(path: Path | None) -> list[str] | None:
    """Return the ids of `--among`."""
    from assocmem.files.id_lists import read_ids

    return None if path is None else read_ids(path)


def open_memory(path: Path, reader: PairFlags) -> Memory:
    """Open a saved memory or a file of patterns."""
    return _open_store(path, reader, None, None)[0]


def _open_store(
    path: Path, reader: PairFlags, cues: Path | None, levels: int | None
) -> tuple[Memory, CueReader]:
    """Return the memory, and the reader of its cues. The options may be meant for the file `cues` instead."""
    from assocmem.files.cues import CueReader
    from assocmem.files.reading import load_values, open_patterns
    from assocmem.inputs.content import Request
    from assocmem.inputs.thermometer import Thermometer

    _check_flags(path, reader, cues, levels)
    if path.is_dir():
        memory = _load_store(path)
        if reader.hierarchy is not None:
            memory = _new_memory(memory.patterns, path, reader)
        return memory, CueReader(memory.contents)
    shared = reader.shared_settings() if cues else set()
    if reader.layout == "records":
        if levels is not None or reader.hierarchy is not None:
            raise ValueError("records are encoded by their columns, so leave out --levels and --hierarchy")
        return _open_records(path, reader, shared)
    thermometer, request = None, Request(excused=shared)
    used: Collection[Setting]
    if levels is None:
        with open_patterns(path, reader.options(), request) as stream:
            patterns, used = stream.whole().patterns, stream.content.used
            if not len(patterns) or not patterns.n_features:
                raise stream.origin.error(f"the file holds no {'features' if len(patterns) else 'patterns'}")
    else:
        thermometer, values = Thermometer(levels), load_values(path, reader.options(), request)
        with _under_name(path):
            patterns, used = thermometer.fit_transform(values), values.used

    memory = _new_memory(patterns, path, reader)
    return memory, CueReader(memory.contents, thermometer, shared.intersection(used))


def read_hierarchy(path: Path | None, reader: FileFlags) -> Hierarchy | None:
    """Return the hierarchy of `--hierarchy`. Of the options, only the encoding serves that file too."""
    from assocmem.memory.hierarchy.codec import hierarchy_from_file

    return None if path is None else hierarchy_from_file(path, TableFlags(reader.encoding).options())


def _new_memory(patterns: Patterns, path: Path, reader: PairFlags) -> Memory:
    hierarchy = read_hierarchy(reader.hierarchy, reader)

    from assocmem.memory.memory import Memory  # after reading, so that a bad file need not wait for Numba

    with _under_name(path):
        return Memory(patterns, hierarchy=hierarchy)


def _open_records(path: Path, reader: PairFlags, shared: set[Setting]) -> tuple[Memory, CueReader]:
    from assocmem.files.cues import CueReader
    from assocmem.files.records import RecordReader

    table = RecordReader(path, reader.options(), shared)
    [records] = table.batches(None)
    if not len(records):
        raise ValueError(f"{path}: the file holds no records")

    from assocmem.memory.memory import Memory

    with _under_name(path):
        memory = Memory.from_records(records)
    return memory, CueReader(memory.contents, None, shared & table.used)


def _check_flags(store: Path, reader: PairFlags, cues: Path | None, levels: int | None) -> None:
    if str(store) == str(cues) == "-":
        raise ValueError("standard input can hold the store or the cues, but not both")
    if cues is None:
        reader.refuse_cue_options()
    if store.is_dir():
        if levels is not None:
            raise ValueError(f"{store}: a saved memory holds bits; --levels needs the table of values")
        reader.refuse_store_options(has_cue_file=cues is not None)


def _load_store(path: Path) -> Memory:
    from assocmem.memory.memory import memory_of
    from assocmem.memory.stored.format import read_checked_contents
    from assocmem.storage.snapshot import open_snapshot

    return memory_of(read_checked_contents(open_snapshot(path)))


def _share_store(
    path: Path, reader: PairFlags, cues: Path | None, levels: int | None, client: Client
) -> tuple[ClusterMemory, CueReader]:
    from assocmem.dask import ClusterMemory
    from assocmem.files.cues import CueReader

    if levels is not None:
        raise ValueError("--levels reads a table of values here, so it cannot go with --scheduler")
    if reader.hierarchy is not None:
        raise ValueError("with --scheduler the memory holds the hierarchy; give it to assocmem build")
    if path.is_file() or str(path) == "-":
        raise ValueError(f"{path}: --scheduler needs a saved memory; make one with assocmem build")
    _check_flags(path, reader, cues, levels)
    memory = ClusterMemory(client, path)
    return memory, CueReader(memory.contents)


@contextmanager
def _under_name(path: Path) -> Iterator[None]:
    """Put a file's name before what the block finds wrong."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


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
    cues: Cues | None = None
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
        memory, cue_reader = _open_store(store, reader, cues, levels)
        examples = None if cues is None else cue_reader.whole(cues, reader.cue_options(), keep)
        with _under_name(cues or store):
            yield Examples(memory) if examples is None else _examples(memory, examples, group, no_labels)


def _examples(memory: Memory, cues: Cues, group: str | None, no_labels: bool) -> Examples:
    labels = cues.labels if not no_labels and any(cues.labels or ()) else None
    if group and labels is None:
        raise ValueError('--group needs labels, in a column named "label"')
    return Examples(memory, cues, labels, cues.columns.get(group, labels) if group else None)
