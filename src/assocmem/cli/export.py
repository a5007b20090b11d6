"""`assocmem export`: write a saved memory's patterns for other programs."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.console import note, progress_bar
from assocmem.cli.keeping import SavedMemory, describe
from assocmem.cli.output import output_file
from assocmem.files.options import Layout

if TYPE_CHECKING:
    from assocmem.core.patterns import Patterns

# A table can take a Python object for each bit of a batch.
_BATCH_BYTES = 2**18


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

    def batches() -> Iterator["Patterns"]:
        with progress_bar("Patterns", contents.n_patterns) as advance:
            for batch in contents.batches(_BATCH_BYTES):
                yield batch
                advance(len(batch))

    if (file := output_file(output)) is None:
        exporting.print_table(contents.batches(_BATCH_BYTES), layout=layout)
    else:
        exporting.export(file, batches(), layout=layout, inputs=[memory])
        note(f"{file}: wrote {describe(contents)}")
