"""Turn the rules that a user wrote into rules on a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from assocmem.core.messages import quoted
from assocmem.tables.draft import Draft
from assocmem.tables.grid import Grid, Marks
from assocmem.tables.groups import Order
from assocmem.tables.learn.averages import totals_and_averages
from assocmem.tables.learn.rounded import mark_rounded
from assocmem.tables.learn.rulebook import Rulebook
from assocmem.tables.learn.zeros import with_empty_sides, with_implied_zeros
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.conditions import Condition, LabelTest
from assocmem.tables.rules.expressions import as_sum, columns_in, difference
from assocmem.tables.rules.formulas import Formula
from assocmem.tables.rules.linear import RowSum, RunningSum
from assocmem.tables.rules.parsing import Equality, Requirement, Statement, Totals
from assocmem.tables.rules.sums import Sum, on_shared_scales
from assocmem.tables.rules.totals import ColumnTotal, Parts, column_totals

# A rule that fails in most of this many rows or more is probably mistyped.
_LEAST_ROWS_FOR_A_WARNING = 10
_ROWS_GLANCED_AT = 10_000


def given_rulebook(
    grid: Grid, statements: Mapping[str, Statement], *, is_exact: bool, finds_zeros: bool
) -> Rulebook:
    """Return the rules for these equations and totals. With `is_exact`, no sum is taken for rounded."""
    sums = {text: rule for text, own in statements.items() if (rule := _row_sum(own, grid))}
    if finds_zeros:
        # The blanks of a single column are determined, and so are filled.
        grid = with_implied_zeros(grid, sums.values(), least_columns=2)
    has_floats = {j for j, column in enumerate(grid.columns) if column.floats is not None}
    marked = (
        list(sums.values()) if is_exact else mark_rounded(list(sums.values()), grid.columns, is_given=True)
    )
    marked = [
        rule if has_floats.isdisjoint(rule.terms) else replace(rule, is_rounded=True) for rule in marked
    ]
    columns = on_shared_scales(grid.columns, marked)
    grid = replace(grid, columns=columns)
    rules: list[Rule] = [
        RowSum(rule.spell(columns) if rule.is_rounded else text, rule, columns)
        for text, rule in zip(sums, marked, strict=True)
    ]
    totals = {text: own for text, own in statements.items() if isinstance(own, Totals)}
    found = totals_and_averages(grid, partial(_totals, grid, totals, is_exact=is_exact))[0] if totals else []
    for text, own in statements.items():
        if isinstance(own, Totals):
            rules += [rule for rule in found if rule.text == text]
        elif isinstance(own, Equality) and text not in sums:
            rules.append(_other_equation(text, own, grid))
    return Rulebook(with_empty_sides(grid, rules) if finds_zeros else grid, rules, [])


def _totals(
    grid: Grid, statements: Mapping[str, Totals], is_left_out: Marks, *, is_exact: bool
) -> list[ColumnTotal]:
    rules, layouts = [], [own.layout for own in statements.values()]
    for text, own in statements.items():
        parts = Parts(own.layout.total_rows(layouts, is_left_out))
        if not len(parts.anchors):
            raise ValueError(f"{quoted(text)} adds up no rows: each group needs one total, and some parts")
        rules += column_totals(text, own.columns, parts, Draft(grid.columns, grid.n_rows), is_exact=is_exact)
    return rules


def conditions(grid: Grid, statements: Mapping[str, Statement]) -> Iterator[Condition]:
    """Yield the rules for the inequalities and if-then rules."""
    for text, own in statements.items():
        if isinstance(own, Requirement):
            tests = (test for option in (*own.premise, *own.demand) for test in option)
            labels = {test.name: grid.find_labels(test.name) for test in tests if isinstance(test, LabelTest)}
            yield Condition(text, own.premise, own.demand, labels)


def misfit_notes(rules: Sequence[Rule], grid: Grid) -> list[str]:
    """Return a note on each rule that most rows break."""
    draft, notes = Draft(grid.columns, grid.n_rows), []
    for rule in rules:
        is_checked, is_broken, _ = rule.check(draft, draft.all_rows[:_ROWS_GLANCED_AT])
        if is_checked.sum() >= _LEAST_ROWS_FOR_A_WARNING and 2 * is_broken.sum() > is_checked.sum():
            notes.append(f"{quoted(rule.text)} fails in most rows; is it written as you meant?")
    return list(dict.fromkeys(notes))


def unknown_text_notes(grid: Grid, statements: Mapping[str, Statement]) -> list[str]:
    """Return a note on each text that an if-then rule asks about, but no row holds."""
    premises = (own.premise for own in statements.values() if isinstance(own, Requirement))
    tests = {test: None for premise in premises for option in premise for test in option}
    return [
        f"no row has {quoted(test.text)} in {quoted(test.name)}; is it written as you meant?"
        for test in tests
        if isinstance(test, LabelTest) and not grid.find_labels(test.name).among([test.text]).any()
    ]


def _row_sum(statement: Statement, grid: Grid) -> Sum | None:
    """Return a linear equation as a sum, unless it is a rate whose result is rounded, as a tax is."""
    if not isinstance(statement, Equality) or statement.direction:
        return None
    if (rule := as_sum(difference(statement.left, statement.right))) is None:
        return None
    is_rate = any(factor.denominator > 1 for factor in rule.terms.values())
    if is_rate and isinstance(statement.left, int) and statement.left not in columns_in(statement.right):
        draft = Draft(grid.columns, grid.n_rows)
        formula = _other_equation("", statement, grid).check(draft, draft.all_rows)
        is_endless = any(10**18 % factor.denominator for factor in rule.terms.values())
        if is_endless or statement.is_rounded or formula.is_broken.sum() < rule.fails(grid.columns).sum():
            return None
    return replace(rule, is_rounded=statement.is_rounded)


def _other_equation(text: str, equality: Equality, grid: Grid) -> Rule:
    rule = as_sum(difference(equality.left, equality.right))
    if equality.direction and rule:
        order = Order.within(equality.keys, grid.n_rows)
        has_floats = any(grid.columns[j % len(grid.columns)].floats is not None for j in rule.terms)
        rule = replace(rule, is_rounded=equality.is_rounded or has_floats)
        return RunningSum(
            text, rule, grid.columns, order.reversed() if equality.direction == "next" else order
        )
    assert isinstance(equality.left, int)
    return Formula(text, equality.left, equality.right, grid.columns, is_loose=equality.is_rounded)
