"""The commands `learn` and `repair`, which find a table's rules and fix the cells that break them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from assocmem.cli.options import Table, TableFlags, with_option_groups
from assocmem.cli.output import is_shown, note, open_report, output_file, progress_bar
from assocmem.core.messages import counted, listed, printable
from assocmem.tables.options import DEFAULT_BUDGET, Apply, RepairOptions

if TYPE_CHECKING:
    from assocmem.tables.results import Findings

_QUOTED_NAME = re.compile(r'"[^"]*"')
# A function, a ratio, an inequality, a condition, or a product whose first factor is no number.
_BEYOND_SUMS = re.compile(r"[(/<>]|^if |[^\W\d][\w.]* \*")


def _option(name: str, metavar: str | None, help: str, *more: str, panel: str | None = None) -> Any:
    return typer.Option(name, *more, metavar=metavar, help=help, rich_help_panel=panel)


def _knowledge(name: str, metavar: str | None, help: str) -> Any:
    return _option(name, metavar, help, panel="What you know about the table")


Missing = Annotated[
    list[str] | None,
    _knowledge(
        "--missing", "CODE", "A code for a missing or suppressed value, such as `s` or -99. Repeatable."
    ),
]


@with_option_groups
def learn(
    table: Table,
    *,
    output: Annotated[
        Path | None, _option("--output", "FILE", "Write the rules to this text file.", "-o")
    ] = None,
    missing: Missing = None,
    reader: TableFlags,
) -> None:
    """Find the rules that a table keeps, such as `total = male + female`, even if some rows break them.

    Read and edit them, and give them to `assocmem repair --constraints`.
    """
    from assocmem.files.writing import standard_output
    from assocmem.tables.repair_file import run_learning

    path = output_file(output)
    rules = run_learning(table, path, RepairOptions(missing=missing or ()), reader.options(), progress_bar)
    if path is None:
        print(*map(printable, rules.lines()), sep="\n", file=standard_output(), flush=True)
    for text in rules.notes:
        note(text)
    note(f"found {_count_rules(rules.constraints)} in {counted(rules.n_rows, 'row')}")


@dataclass(frozen=True)
class RepairFlags:
    """What a repair must respect."""

    constraints: Annotated[
        Path | None, _knowledge("--constraints", "FILE", "Use these rules, one a line, and learn none.")
    ] = None
    pin: Annotated[
        list[str] | None, _knowledge("--pin", "COLUMN", "Never change this column. Repeatable.")
    ] = None
    bounds: Annotated[
        list[str] | None,
        _knowledge("--bounds", "COLUMN=LOW:HIGH", "Inclusive; an end may be empty. Repeatable."),
    ] = None
    weight: Annotated[
        list[str] | None,
        _knowledge(
            "--weight", "COLUMN=W", "Trust in a column, 1 by default. Each 1 more is 100 times the trust."
        ),
    ] = None
    missing: Missing = None
    exact: Annotated[
        bool,
        _knowledge("--exact", None, "Hold the sums of --constraints to the unit, even if they look rounded."),
    ] = False

    def options(self, apply: Apply, budget: float) -> RepairOptions:
        """Return all but the constraints, which stay in their file."""
        return RepairOptions(
            apply=apply,
            pinned=self.pin or (),
            bounds=dict(map(_parse_bounds, self.bounds or ())),
            weights=dict(map(_parse_weight, self.weight or ())),
            missing=self.missing or (),
            exact=self.exact,
            budget=budget,
        )


@with_option_groups
def repair(
    table: Table,
    *,
    output: Annotated[
        Path | None,
        _option("--output", "FIXED", "Write the repaired table here. Without it, only report.", "-o"),
    ] = None,
    apply: Annotated[
        Apply,
        typer.Option(
            case_sensitive=False,
            help="Make the certain repairs, the likely ones too, or none. The rest are proposed.",
        ),
    ] = Apply.SAFE,
    report: Annotated[
        Path | None,
        _option("--report", "FILE", "Write a workbook to review (.xlsx), or a list (.csv, .tsv, .jsonl)."),
    ] = None,
    changes: Annotated[
        Path | None,
        _option("--changes", "FILE", "Make the changes that you kept in this report, and no others."),
    ] = None,
    check: Annotated[
        bool,
        _option("--check", None, "Write no file. Exit with 1 if anything is wrong in the table, else 0."),
    ] = False,
    flags: RepairFlags,
    budget: Annotated[
        float,
        _option("--budget", "SECONDS", "Time for rows that need over two changes or have many repairs."),
    ] = DEFAULT_BUDGET,
    reader: TableFlags,
) -> None:
    """Fix the cells that break a table's rules, and fill the blanks that the rules determine.

    A cell changes only on overwhelming evidence. Other repairs are proposed, with their reasons.
    """
    from assocmem.tables.repair_file import RepairPaths, run_repair

    report_file = output_file(report)
    written = (None, None) if check else (output, report_file)
    paths = RepairPaths(table, *written, changes, flags.constraints)
    found = run_repair(paths, flags.options(apply, budget), reader.options(), progress_bar)
    if paths.report is None:
        shown = None if report_file else report
        with open_report(shown) as lines:
            for batch in found.report():
                lines.write(_narrowed(batch) if is_shown(shown) else batch)
    _tell_coverage(found)
    for text in found.notes:
        note(text)
    if check:
        advice = "; --check writes no file" if output or report_file else ""
    else:
        advice = "" if output or not len(found.changes) else "; -o FIXED writes the repaired table"
    note(f"rows: {found.summary()}{advice}")
    if check and not found.is_sound:
        raise typer.Exit(1)


def _narrowed(batch: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """Return the report in few enough columns for a terminal."""
    reasons = [
        "; ".join(filter(None, [why, *(sums or ())]))
        for why, sums in zip(batch["note"], batch["sums"], strict=True)
    ]
    statuses = zip(batch["status"], batch["candidate"], strict=True)
    return {
        "line": batch["line"],
        "status": [status if rank in (None, 1) else f"option {rank}" for status, rank in statuses],
        **{name: batch[name] for name in ("column", "old", "new")},
        "why": reasons,
    }


def _count_rules(rules: Sequence[str]) -> str:
    """Return "3 sums", or "3 rules" if some are of another kind."""
    are_sums = not any(_BEYOND_SUMS.search(_QUOTED_NAME.sub("x", rule)) for rule in rules)
    return counted(len(rules), "sum" if are_sums else "rule")


def _tell_coverage(found: "Findings") -> None:
    from assocmem.tables.results import Coverage

    if not found.constraints:
        return
    numeric = [column.name for column in found.changes.columns]
    names = {kind: [name for name in numeric if found.coverage.get(name) == kind] for kind in Coverage}
    n_located = counted(len(names[Coverage.LOCATED]), "column")
    reach = f"; an error is located in {n_located}" if names[Coverage.LOCATED] else ""
    note(_count_rules(found.constraints) + reach)
    for kind, words in ((Coverage.DETECTED, "only detected"), (Coverage.UNSEEN, "not seen")):
        if names[kind]:
            note(f"an error is {words} in {listed(names[kind])}")


def _parse_bounds(text: str) -> tuple[str, tuple[Decimal | None, Decimal | None]]:
    name, _, limits = text.rpartition("=")
    try:
        low, high = (Decimal(end) if end.strip() else None for end in limits.split(":"))
    except (ValueError, InvalidOperation):
        name = ""
    if not name:
        raise ValueError(f'--bounds takes COLUMN=LOW:HIGH, as in age=0:120 or count=0:, got "{text}"')
    return name, (low, high)


def _parse_weight(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    try:
        if name:
            return name, float(weight)
    except ValueError:
        pass
    raise ValueError(f'--weight takes COLUMN=W, as in total=5, got "{text}"')
