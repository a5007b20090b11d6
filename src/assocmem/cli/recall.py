"""The commands `recall` and `screen`, which put cues to a memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from assocmem.cli.inputs import Intensities, Levels, notes_held, open_inputs, read_among
from assocmem.cli.options import (
    Absent,
    Cues,
    Device,
    Explain,
    Output,
    PairFlags,
    Scheduler,
    Store,
    Threads,
    Typed,
    check_device,
    cluster_client,
    parse_rate,
    with_option_groups,
)
from assocmem.cli.output import is_shown, note, open_report, progress_bar
from assocmem.cli.rules import Among, RuleFlags
from assocmem.core.evidence_rules import EvidenceRule
from assocmem.core.messages import counted
from assocmem.core.rules import Adaptive, Matcher

if TYPE_CHECKING:
    from assocmem.files.writing import RowWriter
    from assocmem.inputs.cues import Cues as CueBatch
    from assocmem.memory.answers.results import Answers
    from assocmem.memory.answers.streaming import Summary


@with_option_groups
def recall(
    store: Store,
    cues: Cues = None,
    *,
    cue: Typed = None,
    absent: Absent = None,
    top: Annotated[
        int | None,
        typer.Option(
            "--top",
            "-k",
            min=1,
            metavar="K",
            help="Answers for each cue.",
            show_default="1, or all with --min-score",
        ),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="S", help="Only patterns with this score or more.")
    ] = None,
    min_confidence: Annotated[
        str | None,
        typer.Option(
            metavar="P",
            help="Show the confidence, and call an answer `weak` below this. Only --noise can go under 0.9.",
        ),
    ] = None,
    among: Among = None,
    explain: Explain = False,
    output: Output = None,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    choice: RuleFlags,
    levels: Levels = None,
    intensities: Intensities = False,
    reader: PairFlags,
) -> None:
    """Find the stored pattern that each cue most likely came from.

    Each answer is `found` (you can act on it), `weak` (only a guess), `tied` (another is as good) or `none`.
    Its features are `matched` (in both), `missing` (in the pattern only) or `extra` (in the cue only).
    """
    rule = choice.build()
    least = None if min_confidence is None else parse_rate(min_confidence, "--min-confidence")
    k = 1 if top is None and min_score is None else top
    check_device(device, scheduler)
    with (
        open_report(output, inputs=[store, cues, among, choice.noise, reader.hierarchy]) as report,
        cluster_client(scheduler) as client,
    ):
        with notes_held():
            memory, batches, n_cues = open_inputs(
                store,
                cues,
                cue,
                reader,
                client,
                levels,
                absent=absent,
                device=device,
                intensities=intensities,
            )
            options: dict[str, Any] = {"rule": rule, "min_score": min_score, "min_confidence": least}
            query: Callable[[Any], Answers] = partial(
                memory.recall if k == 1 else partial(memory.search, k=k),
                **options,
                among=read_among(among),
                n_threads=threads,
            )
            batches = _checked(query, batches)
        summary = _stream(query, batches, n_cues, report, explain, is_shown(output), lists_unanswered=True)
    _summarise_recall(summary, is_rule_given=rule is not None, k=k, min_score=min_score)


@with_option_groups
def screen(
    store: Store,
    cues: Cues = None,
    *,
    cue: Typed = None,
    absent: Absent = None,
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
    among: Among = None,
    explain: Explain = False,
    output: Output = None,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    levels: Levels = None,
    reader: PairFlags,
) -> None:
    """List every stored pattern that contains a cue, lies in it, or is near it.

    The nearest come first. A cue without a hit has no row.
    """
    if supersets + subsets + (radius is not None) != 1:
        raise ValueError("choose one of --supersets, --subsets and --radius")
    check_device(device, scheduler)
    with (
        open_report(output, inputs=[store, cues, among, reader.hierarchy]) as report,
        cluster_client(scheduler) as client,
    ):
        memory, batches, n_cues = open_inputs(
            store, cues, cue, reader, client, levels, absent=absent, device=device
        )
        options: dict[str, Any] = {"among": read_among(among), "n_threads": threads}
        if radius is None:
            query = partial(memory.supersets if supersets else memory.subsets, **options)
        else:
            query = partial(memory.within, radius=radius, **options)
        summary = _stream(query, batches, n_cues, report, explain, is_shown(output), lists_unanswered=False)
    n_cues, n_unanswered = summary.statuses.total(), summary.statuses["none"]
    note(f"{counted(n_cues, 'cue')}: {counted(summary.n_hits, 'hit')}, {n_unanswered:,} without a hit")
    if summary.n_labelled:
        note(f"the label is among the hits: {_share(summary.n_right_anywhere, summary)}")
    if n_cues and not summary.n_hits:
        if radius is not None:
            note("try a larger --radius, or see the nearest patterns with: recall --rule hamming")
        else:
            weights = "--alpha 1 --beta 0" if supersets else "--alpha 0 --beta 1"
            note(f"see the patterns that come closest with: recall --rule tversky {weights}")


def _checked(query: Callable[[Any], "Answers"], batches: Iterator["CueBatch"]) -> Iterator["CueBatch"]:
    """Put no cues to the memory, so that a bad option is refused before the notes on reading are shown."""
    first = next(batches)
    query(first[:0])
    return chain([first], batches)


def _stream(
    query: Callable[[Any], "Answers"],
    batches: Iterable["CueBatch"],
    n_cues: int | None,
    report: "RowWriter",
    explain: bool,
    is_brief: bool,
    *,
    lists_unanswered: bool,
) -> "Summary":
    from assocmem.memory.answers.streaming import stream_answers

    labelled = ((batch, batch.labels) for batch in batches)
    with progress_bar("Cues", n_cues) as advance:
        return stream_answers(
            query,
            labelled,
            report,
            explain=explain,
            is_brief=is_brief,
            lists_unanswered=lists_unanswered,
            progress=advance,
        )


def _summarise_recall(
    summary: "Summary", *, is_rule_given: bool, k: int | None, min_score: float | None
) -> None:
    rule, n_found = summary.rule, summary.statuses["found"]
    assert rule is not None
    if not is_rule_given and not isinstance(rule, Adaptive):
        note(f"rule: {rule!r}, which suits this store")
    note(str(summary))
    if summary.expected_wrong is not None and n_found:
        has_own_model = rule.is_calibrated or isinstance(rule, EvidenceRule)
        caveat = "" if has_own_model else "; this is uncalibrated, and `assocmem fit` calibrates it"
        wrong = (
            f"{summary.expected_wrong:,.1f} of the {n_found:,} found ({summary.expected_wrong / n_found:.1%})"
        )
        note(f"expect about {wrong} to be wrong{caveat}")
    if summary.n_labelled:
        line = f"right by the labels: {_share(summary.n_right_first, summary)}"
        among = "the hits" if k is None else f"the top {k}"
        note(line if k == 1 else f"{line}; among {among}: {_share(summary.n_right_anywhere, summary)}")
    if min_score is not None and summary.statuses["none"] and not summary.n_hits:
        note(f"no pattern scores {min_score:g} or more; without --min-score, you see the best scores")
    elif isinstance(rule, Matcher) and summary.statuses["none"]:
        allowed = (
            f"more than {counted(rule.tolerance, 'extra feature')}" if rule.tolerance else "an extra feature"
        )
        note(
            f"the matcher gives no answer that leaves {allowed}; "
            "the default rule, --rule adaptive, allows for wrong features in a cue"
        )


def _share(count: int, summary: "Summary") -> str:
    return f"{count / summary.n_labelled:.1%} ({count:,} of {summary.n_labelled:,})"
