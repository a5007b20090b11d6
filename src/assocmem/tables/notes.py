"""What a user should know about a whole table: what was left out, and what no rule can see."""

import logging
import re
from collections.abc import Collection, Container, Iterable

import numpy as np

from assocmem.core.messages import counted, listed, quoted
from assocmem.tables.grid import Grid
from assocmem.tables.plan import Plan
from assocmem.tables.results import Changes, Coverage

_AMOUNT = re.compile(r"-?[\d.,' \xa0]{1,30}(?:[$£€¥%]|\s[A-Za-z]{1,3})")
_TEXTS_GLANCED_AT = 20
_MAX_NAMES = 50


def coverage(plan: Plan) -> dict[str, Coverage]:
    """Say for each column what would become of one wrong cell in it."""
    seen = {plan.columns[j].name: Coverage.DETECTED for j in plan.rules_of}
    seen |= {plan.columns[j].name: Coverage.LOCATED for j in plan.located}
    return {name: seen.get(name, Coverage.UNSEEN) for name in plan.grid.names}


def table_warnings(plan: Plan) -> list[str]:
    """Return the notes that suggest a mistake in the table or the rules."""
    warnings = [
        f"column {quoted(name)} is not checked: {plan.grid.refusals[name]}" for name in _amounts(plan.grid)
    ]
    if not plan.is_given and not plan.rules:
        warnings.append(_why_no_rules(plan.grid))
    return [*warnings, *plan.warnings]


def table_notes(plan: Plan) -> list[str]:
    """Return the other notes."""
    notes, amounts = list(plan.notes), _amounts(plan.grid)
    if names := [name for name in plan.grid.refusals if name not in amounts]:
        notes.append(f"left out, for not holding numbers: {listed(names, _MAX_NAMES)}")
    if names := [column.name for column in plan.columns if column.is_implied_zero is not None]:
        notes.append(f"the sums skip blanks in {listed(names)}, so those count as 0 and stay blank")
    return notes


def blank_notes(plan: Plan, changes: Changes, proposals: Changes, zero_columns: Collection[int]) -> list[str]:
    """Say which blanks stay. `zero_columns` have some that a sum could only fill with 0."""
    notes, counts = [], {}
    if zero_columns and not plan.is_given:
        names = listed([plan.columns[j].name for j in sorted(zero_columns)])
        notes.append(
            f"some blanks in {names} could only be 0; a total may just skip them, so they stay blank"
        )
    cells = np.concatenate([changes.cells, proposals.cells])
    n_remarks = _count_rows_without_numbers(plan)
    for j in plan.uses.keys() - (() if plan.is_given else zero_columns):
        column = plan.columns[j]
        n_filled = np.count_nonzero(column.is_known) + len(column.faults) + len(column.withheld)
        if n_blanks := len(column.units) - n_remarks - n_filled:
            counts[column.name] = int(n_blanks - np.sum(~column.is_known[cells[cells[:, 1] == j, 0]]))
    if left := [name for name in plan.grid.names if counts.get(name, 0) > 0]:
        blanks = counted(sum(counts[name] for name in left), "blank")
        notes.append(f"the rules do not determine {blanks} in {listed(left)}")
    return notes


def _count_rows_without_numbers(plan: Plan) -> int:
    """Count the headings and footnotes, whose blanks are no missing values."""
    is_filled = np.zeros(len(plan.columns[0].units) if plan.columns else 0, np.bool)
    for column in plan.columns:
        is_filled |= column.is_known
        is_filled[[*column.faults, *column.withheld]] = True
    return int(np.count_nonzero(~is_filled))


def log_notes(notes: Iterable[str], warnings: Container[str]) -> None:
    """Tell the notes to a caller in Python."""
    for note in notes:
        logging.getLogger("assocmem").log(logging.WARNING if note in warnings else logging.INFO, "%s", note)


def _amounts(grid: Grid) -> list[str]:
    """Return the columns of numbers with a unit, which a user would expect to be checked."""
    return [
        labels.name
        for labels in grid.labels
        if labels.name in grid.refusals
        and 2 * sum(bool(_AMOUNT.fullmatch(text)) for text in labels.texts[:_TEXTS_GLANCED_AT])
        > len(labels.texts[:_TEXTS_GLANCED_AT])
    ]


def _why_no_rules(grid: Grid) -> str:
    size = f"{counted(grid.n_rows, 'row')} and {counted(len(grid.columns), 'number column')}"
    is_short = len(grid.columns) > 1 and grid.n_rows < 2 * len(grid.columns) + 10
    cause = "; there are too few rows to tell a sum from chance, so give the constraints" if is_short else ""
    return f"found no sums in {size}{cause}"
