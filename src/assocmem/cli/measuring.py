"""`assocmem capacity STORE`: the measured error of each rule, and the most confusable patterns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from assocmem.cli.capacity_options import TrialFlags
from assocmem.cli.inputs import open_memory
from assocmem.cli.options import FileFlags, PairFlags, parse_count
from assocmem.cli.output import is_shown, note, open_report, progress_bar
from assocmem.core.checks import check_count
from assocmem.core.rules import Rule
from assocmem.noise import BinaryNoise
from assocmem.simulation.measure import MAX_CONFUSABLE, MAX_TRIALS, Errors, Measurement, measure


def show_measurements(
    store: Path,
    reader: FileFlags,
    rules: dict[str, Rule],
    noise: BinaryNoise,
    flags: TrialFlags,
    output: Path | None,
) -> None:
    """Write a row for each rule, then one for each confusable pattern. A terminal gets them as two tables."""
    n_trials = check_count("--trials", parse_count(flags.trials, "--trials"), least=1, most=MAX_TRIALS)
    n_confusable = check_count("--confusable", flags.confusable, most=MAX_CONFUSABLE)
    seed, first = check_count("--seed", flags.seed), next(iter(rules))
    with open_report(output, inputs=[store]) as report:
        memory = open_memory(store, PairFlags(**vars(reader)))
        results: dict[str, Measurement] = {}
        for name, rule in rules.items():
            with progress_bar(f"Cues ({name})", None if name == first else n_trials) as advance:
                results[name] = measure(
                    memory,
                    noise,
                    rule=rule,
                    n_trials=n_trials,
                    n_confusable=n_confusable if name == first else 0,
                    rng=seed,
                    n_threads=flags.threads,
                    progress=advance,
                )
        worst = results[first].confusable
        ids, confused_with = [each.id for each in worst], [each.confused_with for each in worst]
        if is_shown(output):
            report.write({"rule": list(rules)} | _columns(list(results.values())))
        else:
            blanks = [None] * len(rules)
            names = {"rule": [*rules, *[first] * len(worst)], "id": [*blanks, *ids]}
            report.write(
                names | _columns([*results.values(), *worst]) | {"confused_with": [*blanks, *confused_with]}
            )
    if is_shown(output) and worst:
        print(f"\nThe most confusable patterns ({first}):")
        with open_report(None) as report:
            errors = {
                name: values for name, values in _columns(worst).items() if name in ("error", "low", "high")
            }
            report.write({"id": ids, "confused_with": confused_with} | errors)
    note("a tie counts as an error; low and high are the ends of a 95% interval")
    if len(memory) > n_trials:
        note(f"only {n_trials:,} of the patterns were tried; --trials {len(memory)} tries them all")


def _columns(rows: Sequence[Errors]) -> dict[str, list[Any]]:
    rates = zip(*((row.error, *row.interval) for row in rows), strict=True)
    columns = {
        name: [float(f"{rate:.3g}") for rate in values]
        for name, values in zip(("error", "low", "high"), rates, strict=True)
    }
    counts = ("trials", "wrong", "tied", "unanswered")
    return columns | {name: [getattr(row, f"n_{name}") for row in rows] for name in counts}
