"""`assocmem fit`: learn the noise from a file of cues."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from assocmem.cli.analog import Levels
from assocmem.cli.console import note, progress_bar
from assocmem.cli.examples import Group, NoLabels, open_examples
from assocmem.cli.options import PairFlags, Store, Threads, with_option_groups
from assocmem.cli.output import is_shown, output_file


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
    from assocmem.files.writing import atomic_output, standard_output

    if is_shown(output):
        raise ValueError("name the file to write, as in -o noise.json")
    file = output_file(output)
    with (
        atomic_output(file, inputs=[store, cues]) if file else nullcontext(standard_output()) as stream,
        open_examples(store, cues, reader, group=group, no_labels=no_labels, levels=levels) as given,
        progress_bar("Cues tried") as advance,
    ):
        import numpy as np

        from assocmem.fitting.fit import fit as fit_rule
        from assocmem.fitting.rule import write_noise

        examples = given.memory, given.cues, given.labels
        rule = fit_rule(*examples, groups=given.groups, n_threads=threads, progress=advance)
        write_noise(rule, stream)
    note(f"fitted: {rule.description}")
    note(f"mean rates: omission {np.mean(rule.omission):.2g}, commission {np.mean(rule.commission):.2g}")
