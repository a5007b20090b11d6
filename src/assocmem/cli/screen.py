"""`assocmem screen`: every stored pattern that contains a cue, lies in it, or is near it."""

from typing import TYPE_CHECKING, Annotated

import typer

from assocmem.cli.analog import Levels
from assocmem.cli.answers import Tally, answer_columns, answer_in_steps
from assocmem.cli.cluster import Scheduler, cluster_client
from assocmem.cli.console import note
from assocmem.cli.options import Cues, Explain, Output, PairFlags, Store, Threads, Typed, with_option_groups
from assocmem.cli.output import is_shown, open_report
from assocmem.cli.sources import open_inputs
from assocmem.core.messages import counted

if TYPE_CHECKING:
    from assocmem.core.patterns import Patterns
    from assocmem.core.results import Hits


@with_option_groups
def screen(
    store: Store,
    cues: Cues = None,
    *,
    cue: Typed = None,
    supersets: Annotated[
        bool, typer.Option("--supersets", help="Patterns with all of a cue's features.")
    ] = False,
    subsets: Annotated[
        bool, typer.Option("--subsets", help="Patterns whose features are all in a cue.")
    ] = False,
    radius: Annotated[
        int | None,
        typer.Option(min=0, metavar="R", help="Patterns that differ from a cue in R features or fewer."),
    ] = None,
    explain: Explain = False,
    output: Output = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    levels: Levels = None,
    reader: PairFlags,
) -> None:
    """List every stored pattern that contains a cue, lies in it, or is near it.

    The nearest come first. A cue without a hit has no row.
    """
    if supersets + subsets + (radius is not None) != 1:
        raise ValueError("choose one of --supersets, --subsets and --radius")
    tally = Tally()
    with open_report(output, inputs=[store, cues]) as report, cluster_client(scheduler) as client:
        memory, batches, n_cues = open_inputs(store, cues, cue, reader, client, levels)

        def ask(patterns: "Patterns") -> "Hits":
            if radius is not None:
                return memory.within(patterns, radius, n_threads=threads)
            return (memory.supersets if supersets else memory.subsets)(patterns, n_threads=threads)

        # One cue can hit the whole store, so the first step is small.
        for hits, labels in answer_in_steps(batches, n_cues, ask, first_step=8):
            tally.add(hits, labels)
            report.write(answer_columns(hits, labels, explain=explain, brief=is_shown(output)))
    _summarise(tally)


def _summarise(tally: Tally) -> None:

    hits = counted(tally.n_rows, "hit")
    note(f"{counted(tally.n_cues, 'cue')}: {hits}, {tally.statuses['none']:,} without a hit")
    if tally.n_labelled:
        note(f"the label is among the hits: {tally.share(tally.n_right_anywhere)}")
