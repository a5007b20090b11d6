"""`assocmem learn`: write down the sums that a table keeps."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from assocmem.cli.console import note, printable, progress_bar
from assocmem.cli.options import Table, TableFlags, with_option_groups
from assocmem.cli.output import output_file
from assocmem.core.messages import counted


@with_option_groups
def learn(
    table: Table,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the sums to this text file.")
    ] = None,
    reader: TableFlags,
) -> None:
    """Find the sums that a table keeps, such as `total = male + female`, even if some rows break them.

    Read and edit them, and give them to `assocmem repair --constraints`.
    """
    from assocmem.files.writing import atomic_output, standard_output
    from assocmem.tables.io.file import load_table
    from assocmem.tables.plan import make_plan, why_no_sums
    from assocmem.tables.results import sums_file

    path = output_file(output)
    with atomic_output(path, inputs=[table]) if path else nullcontext(standard_output()) as stream:
        with progress_bar("Reading") as progress:
            file = load_table(table, reader.options(), progress)
        with progress_bar("Learning"):
            plan = make_plan(file.grid)
        if not plan.sums:
            raise file.table.source.error(why_no_sums(file.grid))
        for line in sums_file(plan.texts(), plan.coverage(file.grid.names)):
            print(line if path else printable(line), file=stream)
    note(f"found {counted(len(plan.sums), 'sum')} in {counted(file.grid.n_rows, 'row')}")
