"""The commands `recall` and `screen`, which put cues to a memory."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from assocmem.cli.inputs import Levels, notes_held, open_inputs
from assocmem.cli.options import (
    Cues,
    Explain,
    Output,
    PairFlags,
    Scheduler,
    Store,
    Threads,
    Typed,
    cluster_client,
    parse_rate,
    parse_tolerance,
    with_option_groups,
)
from assocmem.cli.output import is_shown, note, open_report, progress_bar
from assocmem.core.messages import counted, tallied
from assocmem.core.rules import RULES, Matcher, Rule

if TYPE_CHECKING:
    from assocmem.core.patterns import Patterns
    from assocmem.core.results import Answers, Hits
    from assocmem.files.reading import Batch

_STEP_SECONDS = 0.5
_STEP_ROWS = 1 << 18


def answer_in_steps(
    batches: Iterable["Batch"],
    n_cues: int | None,
    ask: Callable[["Patterns"], "Answers"],
    *,
    first_step: int = 256,
) -> Iterator[tuple["Answers", list[str] | None]]:
    """Yield answers with their cues' labels, in steps short enough for the bar to move and rows to fit."""
    step = first_step
    with progress_bar("Cues", n_cues) as advance:
        for batch in batches:
            start = 0
            while start < max(1, len(batch.patterns)):
                rows, began = slice(start, start + step), time.perf_counter()
                answers = ask(batch.patterns[rows])
                yield answers, None if batch.labels is None else batch.labels[rows]
                advance(len(answers))
                start += step
                is_light = time.perf_counter() - began < _STEP_SECONDS and len(answers.rows) < _STEP_ROWS
                step = 2 * step if is_light and len(answers) == step else step


def answer_columns(
    answers: "Answers", labels: list[str] | None, *, explain: bool, brief: bool
) -> dict[str, Any]:
    """Return the report's columns. With `brief`, the names of the features stand in for their counts."""
    import numpy as np

    columns: dict[str, Any] = dict(answers.to_columns())
    if labels is not None:
        columns["label"] = np.array(labels, object)[answers.cue_numbers]
    if explain:
        explanations = [answers.explain(row) for row in range(len(answers.rows))]
        for group in ("matched", "missing", "extra"):
            columns[group if brief else f"{group}_features"] = [getattr(each, group) for each in explanations]
    return columns


@dataclass
class Tally:
    """Counts over all the cues. `statuses` are those of each cue's first answer."""

    statuses: Counter[str] = field(default_factory=Counter)
    n_rows: int = 0
    n_labelled: int = 0
    n_right_first: int = 0
    n_right_anywhere: int = 0
    expected_wrong: float | None = None
    """Among the first answers that are `found`, by their confidence."""

    @property
    def n_cues(self) -> int:
        return self.statuses.total()

    def add(self, answers: "Answers", labels: list[str] | None) -> None:
        firsts = answers.status[answers.rank == 1]
        self.statuses.update(firsts.tolist())
        self.statuses["none"] += len(answers) - len(firsts)
        self.n_rows += len(answers.rows)
        if answers.confidences is not None:
            doubts = 1 - answers.confidences[answers.rank == 1][firsts == "found"]
            self.expected_wrong = (self.expected_wrong or 0) + float(doubts.sum())
        if labels is not None:
            rows = zip(answers.ids.tolist(), answers.cue_numbers.tolist(), answers.rank.tolist(), strict=True)
            # A column of number labels that has blanks comes out of pandas as 7.0.
            ranks = [
                rank
                for name, cue, rank in rows
                if name is not None and labels[cue] in (f"{name}", f"{name}.0")
            ]
            self.n_labelled += sum(map(bool, labels))
            self.n_right_first += ranks.count(1)
            self.n_right_anywhere += len(ranks)

    def share(self, count: int) -> str:
        return f"{count / self.n_labelled:.1%} ({count:,} of {self.n_labelled:,})"


def _rule_option(help: str, metavar: str, **more: Any) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="The rule", **more)


@dataclass(frozen=True)
class RuleFlags:
    """Which rule to use. An option that belongs to one rule also chooses it."""

    rule: Annotated[
        Literal["adaptive", "matcher", "hamming", "jaccard", "likelihood"] | None,
        _rule_option(
            "adaptive, matcher, hamming, jaccard or likelihood.",
            "NAME",
            show_default="adaptive",
            case_sensitive=False,
        ),
    ] = None
    tolerance: Annotated[
        str | None,
        _rule_option("For the matcher: the extra features allowed, or `any`.", "N", show_default="0"),
    ] = None
    omission: Annotated[
        str | None, _rule_option("For likelihood: how often a cue lacks a feature of its pattern.", "RATE")
    ] = None
    commission: Annotated[
        str | None,
        _rule_option("For likelihood: how often a cue has a feature that its pattern lacks.", "RATE"),
    ] = None
    noise: Annotated[Path | None, _rule_option("For likelihood: the noise that `fit` learnt.", "FILE")] = None
    min_confidence: Annotated[
        str | None,
        _rule_option(
            "Mark answers as `weak` if they are less probable than this.",
            "P",
            show_default="0.5 with --noise",
        ),
    ] = None

    def build(self) -> Rule:
        """Return the rule, or refuse options that contradict each other."""
        owners = {"tolerance": "matcher"} | dict.fromkeys(("omission", "commission", "noise"), "likelihood")
        given = {option: owner for option, owner in owners.items() if getattr(self, option) is not None}
        name: str = self.rule or [*given.values(), "adaptive"][0]
        for option, owner in given.items():
            if owner != name:
                raise ValueError(f"--{option} belongs to --rule {owner}, not to {name}")
        if self.min_confidence is not None and name not in ("adaptive", "likelihood"):
            raise ValueError(
                f"{name} gives no probability; --min-confidence needs --noise or the default rule"
            )
        if self.noise is not None:
            from assocmem.fitting.rule import FittedLikelihood

            if len(given) > 1:
                raise ValueError("--noise holds the rates, so leave out --omission and --commission")
            return FittedLikelihood.load(self.noise)
        if name == "likelihood":
            from assocmem.core.likelihood import Likelihood

            if self.omission is None or self.commission is None:
                raise ValueError(
                    "likelihood needs --omission and --commission, or --noise; the default rule needs none"
                )
            return Likelihood(
                parse_rate(self.omission, "--omission"), parse_rate(self.commission, "--commission")
            )
        return RULES[name] if self.tolerance is None else Matcher(parse_tolerance(self.tolerance))


@with_option_groups
def recall(
    store: Store,
    cues: Cues = None,
    *,
    cue: Typed = None,
    top: Annotated[int, typer.Option("--top", "-k", min=1, metavar="K", help="Answers for each cue.")] = 1,
    explain: Explain = False,
    output: Output = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    choice: RuleFlags,
    levels: Levels = None,
    reader: PairFlags,
) -> None:
    """Find the stored pattern that each cue most likely came from.

    Each answer is `found`, `tied` (another is as good), `weak` (it could be chance) or `none`. Its features
    are `matched` (in both), `missing` (in the pattern only) or `extra` (in the cue only).
    """
    rule, tally = choice.build(), Tally()
    least = None if choice.min_confidence is None else parse_rate(choice.min_confidence, "--min-confidence")
    with (
        open_report(output, inputs=[store, cues, choice.noise]) as report,
        cluster_client(scheduler) as client,
    ):
        with notes_held():
            memory, batches, n_cues = open_inputs(store, cues, cue, reader, client, levels)
            rule.check_store(memory.contents)

        def ask(patterns: "Patterns") -> "Answers":
            options: dict[str, Any] = {"rule": rule, "min_confidence": least, "n_threads": threads}
            return memory.recall(patterns, **options) if top == 1 else memory.search(patterns, top, **options)

        for answers, labels in answer_in_steps(batches, n_cues, ask):
            tally.add(answers, labels)
            report.write(
                answer_columns(_with_none_rows(answers), labels, explain=explain, brief=is_shown(output))
            )
    _summarise_recall(tally, rule, top)


def _with_none_rows(answers: "Answers") -> "Answers":
    """Give a row to each cue for which a search found nothing, as `Memory.recall` does."""
    import numpy as np

    from assocmem.core.bits import starts_of
    from assocmem.core.results import NONE

    if answers.starts is None:
        return answers
    counts = np.diff(answers.starts)
    gaps = answers.starts[:-1][counts == 0]
    confidences, none_confidences = (
        None if values is None else np.insert(values, gaps, filler)
        for values, filler in ((answers.confidences, 0), (answers.none_confidences, 1))
    )
    return replace(
        answers,
        starts=starts_of(np.maximum(counts, 1)),
        rows=np.insert(answers.rows, gaps, 0),
        overlaps=np.insert(answers.matched, gaps, 0),
        status_codes=np.insert(answers.status_codes, gaps, NONE),
        confidences=confidences,
        none_confidences=none_confidences,
    )


def _summarise_recall(tally: Tally, rule: Rule, top: int) -> None:
    from assocmem.core.results import Status

    counts = tallied((status, tally.statuses[status]) for status in Status)
    note(f"{counted(tally.n_cues, 'cue')}: {counts or 'nothing to recall'}")
    if tally.expected_wrong is not None and (n_found := tally.statuses["found"]):
        caveat = "" if rule.is_calibrated else "; this is uncalibrated, and `assocmem fit` calibrates it"
        wrong = f"{tally.expected_wrong:,.1f} of the {n_found:,} found ({tally.expected_wrong / n_found:.1%})"
        note(f"expect about {wrong} to be wrong{caveat}")
    if tally.n_labelled:
        among = f"; among the top {top}: {tally.share(tally.n_right_anywhere)}" * (top > 1)
        note(f"right by the labels: {tally.share(tally.n_right_first)}{among}")
    if isinstance(rule, Matcher) and tally.statuses["none"]:
        allowed = (
            f"more than {counted(rule.tolerance, 'extra feature')}" if rule.tolerance else "an extra feature"
        )
        note(
            f"the matcher gives no answer that leaves {allowed}; "
            "the default rule, --rule adaptive, allows for wrong features in a cue"
        )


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
    _summarise_screen(tally)


def _summarise_screen(tally: Tally) -> None:

    hits = counted(tally.n_rows, "hit")
    note(f"{counted(tally.n_cues, 'cue')}: {hits}, {tally.statuses['none']:,} without a hit")
    if tally.n_labelled:
        note(f"the label is among the hits: {tally.share(tally.n_right_anywhere)}")
