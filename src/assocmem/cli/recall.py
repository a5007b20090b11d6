"""`assocmem recall`: the best stored pattern for each cue."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from assocmem.cli.analog import Levels
from assocmem.cli.answers import Tally, answer_columns, answer_in_steps
from assocmem.cli.cluster import Scheduler, cluster_client
from assocmem.cli.console import note
from assocmem.cli.options import Cues, Explain, Output, PairFlags, Store, Threads, Typed, with_option_groups
from assocmem.cli.output import is_shown, open_report
from assocmem.cli.quantities import parse_rate, parse_tolerance
from assocmem.cli.sources import notes_held, open_inputs
from assocmem.core.messages import counted, tallied
from assocmem.core.rules import RULES, Matcher, Rule

if TYPE_CHECKING:
    from assocmem.core.patterns import Patterns
    from assocmem.core.results import Answers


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
    _summarise(tally, rule, top)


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


def _summarise(tally: Tally, rule: Rule, top: int) -> None:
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
