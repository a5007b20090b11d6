"""The commands `fit` and `evaluate`, which learn the noise and compare the rules."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from assocmem.cli.inputs import Group, Levels, NoLabels, open_examples
from assocmem.cli.options import Cues, Output, PairFlags, Store, Threads, parse_rate, with_option_groups
from assocmem.cli.output import is_shown, note, open_report, progress_bar


@with_option_groups
def fit(
    store: Store,
    cues: Annotated[Path, typer.Argument(metavar="CUES", help="A file of cues, or - for standard input.")],
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the noise to this .json file."),
    ] = None,
    group: Group = None,
    no_labels: NoLabels = False,
    threads: Threads = None,
    levels: Levels = None,
    reader: PairFlags,
) -> None:
    """Learn how your cues lose and gain features, for `recall --noise`.

    A column `label` that holds each cue's right id gives a better rule, and a calibrated confidence.
    """
    from assocmem.files.writing import text_output

    if is_shown(output):
        raise ValueError("name the file to write, as in -o noise.json")
    with (
        text_output(output or "-", inputs=[store, cues, reader.hierarchy]) as stream,
        open_examples(store, cues, reader, group=group, no_labels=no_labels, levels=levels) as given,
        progress_bar("Cues tried") as advance,
    ):
        import numpy as np

        from assocmem.fitting.fit import fit as fit_rule
        from assocmem.fitting.rule import write_noise

        assert given.cues is not None
        examples = given.memory, given.cues, given.labels
        rule = fit_rule(*examples, groups=given.groups, n_threads=threads, progress=advance)
        write_noise(rule, stream)
    note(f"fitted: {rule.description}")
    note(f"mean rates: omission {np.mean(rule.omission):.2g}, commission {np.mean(rule.commission):.2g}")


def _rate(help: str) -> Any:
    return typer.Option(
        help=help, metavar="RATE", rich_help_panel="Simulated damage, where there are no labels"
    )


@with_option_groups
def evaluate(
    store: Store,
    cues: Cues = None,
    *,
    top: Annotated[
        int, typer.Option("--top", "-k", min=2, max=1000, metavar="K", help="Also score the top K.")
    ] = 10,
    group: Group = None,
    no_labels: NoLabels = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw accuracy against coverage, and calibration.")
    ] = None,
    output: Output = None,
    threads: Threads = None,
    omission: Annotated[str | None, _rate("How often a cue lacks a feature of its pattern.")] = None,
    commission: Annotated[str | None, _rate("How often a cue has a feature that its pattern lacks.")] = None,
    levels: Levels = None,
    reader: PairFlags,
) -> None:
    """Compare the rules on your labelled cues, or on simulated damage.

    `low` and `high` bound top-1 with 95% confidence. The fitted rule is scored on cues that it did not see.
    """
    from assocmem.noise import Flip

    lost, gained = parse_rate(omission or "0", "--omission"), parse_rate(commission or "0", "--commission")
    noise = None if omission is commission is None else Flip(omission=lost, commission=gained)
    with (
        open_report(output, inputs=[store, cues, reader.hierarchy]) as report,
        _picture(plot, [store, cues, reader.hierarchy]) as draw,
    ):
        with (
            open_examples(store, cues, reader, group=group, no_labels=no_labels, levels=levels) as given,
            progress_bar("Cues tried") as advance,
        ):
            from assocmem.fitting.evaluation import evaluate as evaluate_rules

            examples = given.memory, given.cues, given.labels, given.groups
            scores = evaluate_rules(*examples, k=top, noise=noise, n_threads=threads, progress=advance)
        report.write(
            {
                name: [_cell(name, value, is_shown(output)) for value in values]
                for name, values in scores.to_columns().items()
            }
        )
        draw(scores)
    for line in scores.summary():
        note(line)


def _cell(column: str, value: Any, is_for_reading: bool) -> Any:
    if column == "rule":
        return value
    return f"{value:6.1%}" if is_for_reading and column != "seconds" else round(value, 4)


@contextmanager
def _picture(path: Path | None, inputs: list[Path | None]) -> Iterator[Callable[[Any], None]]:
    """Yield what draws an evaluation. The file opens first, so that a bad name is refused at once."""
    if path is None:
        yield lambda scores: None
        return

    from assocmem import plot
    from assocmem.files.writing import atomic_binary_output
    from assocmem.plot.style import image_format

    ending = image_format(path)
    with atomic_binary_output(path, inputs=inputs) as file:
        yield lambda scores: plot.evaluation(scores).savefig(file, format=ending, dpi=120)
