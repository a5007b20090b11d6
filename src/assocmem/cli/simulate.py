"""`assocmem simulate`: measure error rates by seeded trials."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import assocmem
from assocmem.cli.options import Output, Scheduler, Threads, cluster_client, parse_count, with_option_groups
from assocmem.cli.output import is_shown, note, open_report, progress_bar
from assocmem.cli.simulate_options import TRIALS_PANEL, TaskFlags, option

if TYPE_CHECKING:
    from assocmem.simulation.counts import Counts


@with_option_groups
def simulate(
    memories: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MEMORY", help="Names, each with any settings: `sdm:n_addresses=2000,radius=110`."
        ),
    ] = None,
    *,
    task: TaskFlags,
    trials: Annotated[
        str, option(TRIALS_PANEL, "--trials", "N", "For each point, in batches of 100.")
    ] = "1,000",
    max_errors: Annotated[
        int | None,
        option(TRIALS_PANEL, "--max-errors", "N", "Stop a point once it has this many errors.", min=1),
    ] = None,
    seed: Annotated[int, option(TRIALS_PANEL, "--seed", "N", "Runs with different seeds add up.", min=0)] = 0,
    resume: Annotated[
        Path | None,
        option(
            TRIALS_PANEL, "--resume", "FILE", "Keep the counts in this CSV as they come, and go on from it."
        ),
    ] = None,
    merge: Annotated[
        list[Path] | None, option(TRIALS_PANEL, "--merge", "FILE", "Add the counts of this CSV. Repeatable.")
    ] = None,
    exact: Annotated[bool, typer.Option(help="Work out the exact error rates of the rules.")] = True,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw to this .png, .svg or .pdf file.")
    ] = None,
    output: Output = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure and compare the error rates of memories, on random patterns.

    A MEMORY is a rule (adaptive, matcher, hamming, jaccard, tversky, likelihood), a classic memory
    (hopfield, dense-hopfield, bam, sdm, willshaw, clique, hamming-network, matcher-network, gold, cascade,
    sequence, multistate-hopfield), or a decoder of the constraint memory (constraint for the default,
    bit-flip, winner-take-all, greedy, belief-propagation).

    A LIST is values such as `10,50,1e3`, or a range: `100:200:20` steps by 20, and `2^4:2^16:x4` by a factor
    of 4. Every combination is run.

    Example: `assocmem simulate matcher hamming --features 64 --patterns 10,100 --omit 20 --plot rates.png`
    """
    from assocmem.cli.sweeps import sweeps_of
    from assocmem.core.checks import check_count
    from assocmem.simulation import run as running
    from assocmem.simulation.counts import Counts

    if not memories and (not merge or resume or task != TaskFlags()):
        raise ValueError("name a memory to simulate, such as matcher or hopfield; --help lists them")
    n_trials = check_count("--trials", parse_count(trials, "--trials"), least=1)
    if plot is not None:
        from assocmem.plot import error_rates, save
        from assocmem.plot.style import image_format

        image_format(plot)
    sweeps, merged = sweeps_of(memories, task) if memories else [], Counts.read(*merge or [])
    with (
        open_report(output, inputs=[resume, task.graph, *(merge or [])]) as report,
        cluster_client(scheduler) as client,
    ):
        run = running.simulate if client is None else partial(assocmem.dask.simulate, client)
        with progress_bar("Trials", running.count_trials(sweeps, n_trials)) as progress:
            counts = run(
                sweeps,
                n_trials,
                max_errors=max_errors,
                rng=seed,
                resume=resume,
                merge=merged,
                exact=exact,
                n_threads=threads,
                progress=progress,
            )
        report.write(_for_terminal(counts) if is_shown(output) else counts.to_columns())
    if plot is not None:
        save(error_rates(counts, exact=exact), plot)


def _for_terminal(counts: "Counts") -> dict[str, list[Any]]:
    """Leave out the columns that are empty, and say once what all rows share."""
    from assocmem.simulation.counts import Setup
    from assocmem.simulation.labels import arguments_of

    columns: dict[str, list[Any]] = {
        name: values for name, values in counts.to_columns().items() if set(values) != {None}
    }
    settings = [*Setup._fields[1:], "trials"]
    noises = [arguments_of(noise) for noise in columns.get("noise", [])]
    if len(set(columns.get("noise", []))) > 1 and all(noise.keys() == noises[0].keys() for noise in noises):
        apart = {name: [noise[name] for noise in noises] for name in noises[0]}
        del columns["noise"]
        columns, settings = {"memory": columns["memory"]} | apart | columns, [*apart, *settings]
    shared = [name for name in settings if len(set(columns.get(name, []))) == 1]
    note(", ".join(f"{name}: {columns[name][0]}" for name in shared if columns[name][0]))
    short_names = {
        "error_rate": "rate",
        "storage_bits": "bits",
        "n_patterns": "stored",
        "n_features": "features",
    }
    return {
        short_names.get(name, name): [float(f"{v:.3g}") if isinstance(v, float) else v for v in values]
        for name, values in columns.items()
        if name not in (*shared, "runs")
    }
