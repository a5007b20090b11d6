"""Check a table's numbers against its rules. Frames and files both come through here."""

from collections.abc import Callable
from dataclasses import replace

from assocmem.tables.grid import Grid
from assocmem.tables.locate.batch import mend
from assocmem.tables.options import RepairOptions
from assocmem.tables.plan import Coverage, make_plan, why_no_sums
from assocmem.tables.results import Findings


def check_table(
    grid: Grid, options: RepairOptions, progress: Callable[[int], None] | None = None
) -> Findings:
    """Find what to change and what to propose. `progress` is called with numbers of rows."""
    rules, pinned = options.constraints, options.pinned
    plan = make_plan(
        grid,
        rules.splitlines() if isinstance(rules, str) else rules,
        pinned=[pinned] if isinstance(pinned, str) else pinned,
        bounds=options.bounds,
        is_exact=options.exact,
        origin=options.origin,
    )
    findings = mend(plan, grid.n_rows, budget=options.budget, progress=progress)
    notes = [why_no_sums(grid)] if rules is None and not plan.sums else []
    return replace(findings, coverage=plan.coverage(grid.names), notes=notes)


def learn_rules(grid: Grid) -> tuple[list[str], dict[str, Coverage], list[str]]:
    """Return the `constraints`, `coverage` and `notes` of `check_table`, without checking any row."""
    plan = make_plan(grid)
    return plan.texts(), plan.coverage(grid.names), [] if plan.sums else [why_no_sums(grid)]
