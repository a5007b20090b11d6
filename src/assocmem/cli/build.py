"""`assocmem build`: turn files of patterns into a saved memory."""

from pathlib import Path
from typing import Annotated

import typer

from assocmem.cli.console import note
from assocmem.cli.keeping import PatternFiles, add_files, describe
from assocmem.cli.options import FileFlags, with_option_groups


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
