"""`assocmem capacity`: plan a memory of random patterns exactly, or measure a real one."""

from pathlib import Path
from typing import Annotated

import typer

from assocmem.cli.capacity_options import ComparisonFlags, NoiseFlags, PlanFlags, TrialFlags
from assocmem.cli.options import FileFlags, Output, with_option_groups
from assocmem.cli.output import note


@with_option_groups
def capacity(
    store: Annotated[
        Path | None,
        typer.Argument(metavar="STORE", help="A file of patterns or a saved memory, to measure."),
    ] = None,
    *,
    output: Output = None,
    plan: PlanFlags,
    noise: NoiseFlags,
    choice: ComparisonFlags,
    trials: TrialFlags,
    reader: FileFlags,
) -> None:
    """Say how many patterns fit before recall fails, or measure a store.

    Give three of patterns, features, noise and error, and get the fourth, exactly, for random patterns:
    `assocmem capacity --features 1000 --omit 400 --error 1%`

    With a STORE, corrupt its patterns, count the failures, and list the most confusable:
    `assocmem capacity codes.csv --omission 10% --commission 1%`
    """
    if store is None:
        from assocmem.cli.planning import show_solutions

        if trials != TrialFlags():
            note("the figures are exact; --trials, --confusable and --seed serve only to measure a STORE")
        show_solutions(plan, noise, choice, output)
        return

    from assocmem.cli.measuring import show_measurements

    if given := [name for name, value in vars(plan).items() if value is not None]:
        raise ValueError(f"--{given[0]} is for planning; a store is measured as it is")
    if (stated := noise.build()) is None:
        raise ValueError("say what noise to measure under: --omit, --omission or --commission")
    show_measurements(store, reader, choice.build(stated), stated, trials, output)
