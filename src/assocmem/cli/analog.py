"""The `--levels` option: a store and cues that hold analog values."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.options import PairFlags

if TYPE_CHECKING:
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
