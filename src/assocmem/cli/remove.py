"""`assocmem remove`: take patterns out of a saved memory."""

from pathlib import Path
from typing import Annotated

import typer

from assocmem.cli.console import note
from assocmem.cli.keeping import SavedMemory, describe, stored_ids
from assocmem.core.messages import counted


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
