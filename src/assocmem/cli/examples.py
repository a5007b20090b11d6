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
    from assocmem.binary.memory import Memory
    from assocmem.core.patterns import Patterns


@dataclass(frozen=True)
class Examples:
    memory: Memory
    cues: Patterns | None = None
    labels: list[str] | None = None
    groups: list[str] | None = None


def open_examples(
    store: Path,
    cues: Path | None,
    reader: PairFlags,
    *,
    group: str | None,
    no_labels: bool,
    levels: int | None,
) -> Examples:
    if group and (cues is None or no_labels):
        raise ValueError("--group needs a file of cues, and their labels")
    keep = [group] if group and group.lower() != "label" else []
    with notes_held():
        if levels is not None:
            memory, batch = open_analog(store, cues or (), reader, levels, keep=keep)
        else:
            memory = open_memory(store, reader, cues=cues)
            batch = read_cues(cues, memory, reader, keep=keep) if cues else None
    if cues is None or batch is None:
        return Examples(memory)
    labels = batch.labels if not no_labels and any(batch.labels or ()) else None
    if group and labels is None:
        raise ValueError(f'{cues}: --group needs labels, in a column named "label"')
    return Examples(
        memory, batch.patterns, labels, batch.columns[group] if group and keep else labels if group else None
    )


@contextmanager
def blaming(cues: Path | None) -> Iterator[None]:
    """Name the cue file in what the library finds wrong with its cues."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{cues}: {error}" if cues else str(error)) from None


Group = Annotated[
    str | None,
    typer.Option(
        "--group",
        metavar="COLUMN",
        help="Cues that share this column's value are held out together.",
        show_default="those that share a label",
    ),
]
NoLabels = Annotated[bool, typer.Option("--no-labels", help="Ignore the cues' `label` column.")]
