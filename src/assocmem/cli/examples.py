"""What `fit` and `evaluate` share: a store, and cues with their labels and groups."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.analog import open_analog
from assocmem.cli.options import PairFlags
from assocmem.cli.sources import notes_held, open_memory, read_cues

if TYPE_CHECKING:
    from assocmem.core.patterns import Patterns
    from assocmem.files.reading import Batch
    from assocmem.memory.memory import Memory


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
