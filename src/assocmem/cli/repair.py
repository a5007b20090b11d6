"""The commands `learn` and `repair`, which find a table's sums and fix the cells that break them."""

from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from assocmem.cli.options import Table, TableFlags, with_option_groups
from assocmem.cli.output import is_shown, note, open_report, output_file, printable, progress_bar
from assocmem.core.messages import counted, listed

if TYPE_CHECKING:
    from assocmem.tables.grid import Grid
    from assocmem.tables.plan import Plan


@with_option_groups
def learn(
    table: Table,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the sums to this text file.")
    ] = None,
    reader: TableFlags,
) -> None:
    """Find the sums that a table keeps, such as `total = male + female`, even if some rows break them.

    Read and edit them, and give them to `assocmem repair --constraints`.
    """
    from assocmem.files.writing import atomic_output, standard_output
    from assocmem.tables.io.file import load_table
    from assocmem.tables.plan import make_plan, why_no_sums
    from assocmem.tables.results import sums_file

    path = output_file(output)
    with atomic_output(path, inputs=[table]) if path else nullcontext(standard_output()) as stream:
        with progress_bar("Reading") as progress:
            file = load_table(table, reader.options(), progress)
        with progress_bar("Learning"):
            plan = make_plan(file.grid)
        if not plan.sums:
            raise file.table.source.error(why_no_sums(file.grid))
        for line in sums_file(plan.texts(), plan.coverage(file.grid.names)):
            print(line if path else printable(line), file=stream)
    note(f"found {counted(len(plan.sums), 'sum')} in {counted(file.grid.n_rows, 'row')}")


def _option(name: str, metavar: str | None, help: str, *more: str) -> Any:
    return typer.Option(name, *more, metavar=metavar, help=help)


@dataclass(frozen=True)
class PlanFlags:
    """What a repair must respect."""

    constraints: Annotated[
        Path | None, _option("--constraints", "FILE", "Use these sums, one equation a line, and learn none.")
    ] = None
    pin: Annotated[list[str] | None, _option("--pin", "COLUMN", "Never change this column. Repeatable.")] = (
        None
    )
    bounds: Annotated[
        list[str] | None,
        _option("--bounds", "COLUMN=LOW:HIGH", "Inclusive; an end may be empty. Repeatable."),
    ] = None
    exact: Annotated[
        bool,
        _option("--exact", None, "Hold the sums of --constraints to the unit, even if they look rounded."),
    ] = False

    def plan(self, grid: "Grid") -> "Plan":
        """Check the options against a table, and learn its sums if none are given."""
        from assocmem.tables.plan import make_plan

        return make_plan(
            grid,
            _read_lines(self.constraints) if self.constraints else None,
            pinned=self.pin or (),
            bounds=dict(map(_parse_bounds, self.bounds or ())),
            is_exact=self.exact,
            origin=str(self.constraints),
        )


@with_option_groups
def repair(
    table: Table,
    *,
    output: Annotated[
        Path | None,
        _option("--output", "FIXED", "Write the repaired table here. Without it, only report.", "-o"),
    ] = None,
    report: Annotated[
        Path | None, _option("--report", "FILE", "Write the report to this .csv, .tsv or .jsonl file.")
    ] = None,
    flags: PlanFlags,
    budget: Annotated[
        float, _option("--budget", "SECONDS", "Time for the rows that need over two changes.")
    ] = 20,
    reader: TableFlags,
) -> None:
    """Fix the cells that break a table's sums, and fill the blanks that the sums determine.

    A row changes only if its smallest repair is unique. Otherwise the report lists the candidates.
    """
    from assocmem.files.writing import atomic_binary_output
    from assocmem.tables.io.file import check_destination, load_table, write_repaired
    from assocmem.tables.locate.batch import mend
    from assocmem.tables.results import column_batch, row_batches

    if output and (str(output) == "-" or (report and report.resolve() == output.resolve())):
        raise ValueError(f"{output}: the repaired table needs a file of its own, apart from the report")
    inputs = [table, flags.constraints]
    with ExitStack() as stack:
        account = stack.enter_context(open_report(report, inputs=inputs))
        stream = output and stack.enter_context(atomic_binary_output(output, inputs=inputs))
        with progress_bar("Reading") as progress:
            file = load_table(table, reader.options(), progress)
        if output:
            check_destination(file, output)
        with progress_bar("Finding the sums"):
            plan = flags.plan(file.grid)
        with progress_bar("Repairing", file.grid.n_rows) as progress:
            findings = mend(plan, file.grid.n_rows, budget=budget, progress=progress)
        if output and stream:
            with progress_bar("Writing", file.grid.n_rows) as progress:
                write_repaired(file, findings.changes, output, stream, progress)
        for batch in row_batches(findings, file.lines):
            account.write(_narrowed(batch) if is_shown(report) else batch)
        if report:
            account.write(column_batch(plan.coverage(file.grid.names)))
    _tell_coverage(plan, file.grid)
    note(f"rows: {findings.summary()}" + ("" if output else "; -o FIXED writes the repaired table"))


def _narrowed(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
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


def _tell_coverage(plan: "Plan", grid: "Grid") -> None:
    from assocmem.tables.plan import Coverage, why_no_sums

    if not plan.sums:
        note(why_no_sums(grid))
        return
    coverage = plan.coverage(column.name for column in grid.columns)
    names = {kind: [name for name in coverage if coverage[name] == kind] for kind in Coverage}
    n_located = counted(len(names[Coverage.LOCATED]), "column")
    note(f"{counted(len(plan.sums), 'sum')}; an error is located in {n_located}")
    for kind, words in ((Coverage.DETECTED, "only detected"), (Coverage.UNSEEN, "not seen")):
        if names[kind]:
            note(f"an error is {words} in {listed(names[kind])}")


def _read_lines(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise ValueError(f"{path}: this is not UTF-8 text; save it as that") from None
    if not any(line.partition("#")[0].strip() for line in lines):
        raise ValueError(f"{path}: the file holds no equation")
    return lines


def _parse_bounds(text: str) -> tuple[str, tuple[Decimal | None, Decimal | None]]:
    name, _, limits = text.rpartition("=")
    try:
        low, high = (Decimal(end) if end.strip() else None for end in limits.split(":"))
    except (ValueError, InvalidOperation):
        name = ""
    if not name:
        raise ValueError(f'--bounds takes COLUMN=LOW:HIGH, as in age=0:120 or count=0:, got "{text}"')
    return name, (low, high)
