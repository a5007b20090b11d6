"""The commands `neighbors` and `clusters`, which put a memory to itself."""

from typing import Annotated, Literal

import typer

from assocmem.cli.inputs import open_store, read_among
from assocmem.cli.options import (
    Device,
    Explain,
    FileFlags,
    Output,
    Scheduler,
    Store,
    Threads,
    check_device,
    cluster_client,
    with_option_groups,
)
from assocmem.cli.output import is_shown, note, open_report, progress_bar
from assocmem.cli.rules import Among, SimilarityFlags
from assocmem.core.messages import counted


@with_option_groups
def neighbors(
    store: Store,
    *,
    top: Annotated[
        int | None,
        typer.Option(
            "--top",
            "-k",
            min=1,
            metavar="K",
            help="Neighbours of each pattern.",
            show_default="10, or all with --min-score",
        ),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="S", help="Only neighbours with this score or more.")
    ] = None,
    among: Among = None,
    explain: Explain = False,
    output: Output = None,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    choice: SimilarityFlags,
    reader: FileFlags,
) -> None:
    """List each stored pattern's most similar others.

    The column `cue` holds the pattern, and `id` its neighbour. A pair that is near both ways has two rows.
    """
    from assocmem.memory.answers.streaming import stream_answers

    rule, k = choice.build(), 10 if top is None and min_score is None else top
    check_device(device, scheduler)
    with open_report(output, inputs=[store, among]) as report, cluster_client(scheduler) as client:
        memory, competing = open_store(store, reader, client, device), read_among(among)
        with progress_bar("Patterns", len(memory)) as advance:
            summary = stream_answers(
                lambda ids: memory.neighbors(
                    k, rule=rule, min_score=min_score, among=competing, of=ids, n_threads=threads
                ),
                [(memory.ids, None)],
                report,
                explain=explain,
                is_brief=is_shown(output),
                progress=advance,
            )
    found = f"{counted(summary.n_hits, 'neighbour')}, {summary.statuses['none']:,} without one"
    note(f"{counted(len(memory), 'pattern')}: {found}")
    if min_score is not None and not summary.n_hits:
        note(f"no pair scores {min_score:g} or more; with --top 1 in its place, you see the best scores")


@with_option_groups
def clusters(
    store: Store,
    *,
    min_score: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="Patterns with this score or more are neighbours.", show_default="0.7"
        ),
    ] = None,
    method: Annotated[
        Literal["butina", "connected"],
        typer.Option(
            metavar="NAME",
            case_sensitive=False,
            help="butina: each member is a neighbour of its centre. connected: chains of neighbours join.",
        ),
    ] = "butina",
    among: Among = None,
    output: Output = None,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    choice: SimilarityFlags,
    reader: FileFlags,
) -> None:
    """Group similar patterns, and give each its cluster's number, centre and size."""
    rule = choice.build()
    check_device(device, scheduler)
    with open_report(output, inputs=[store, among]) as report, cluster_client(scheduler) as client:
        memory, chosen = open_store(store, reader, client, device), read_among(among)
        with progress_bar("Patterns", len(memory if chosen is None else chosen)) as advance:
            found = memory.clusters(
                min_score, method=method, rule=rule, among=chosen, n_threads=threads, progress=advance
            )
        report.write(found.to_columns())
    note(str(found))
