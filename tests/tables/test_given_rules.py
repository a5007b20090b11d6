"""What the user knows: inequalities, if-then rules and weights, and rules that make no sense."""

import numpy as np
import pandas as pd
import pytest
from made_tables import votes

import assocmem as am

SUM = "total = a + b"
PEOPLE = pd.DataFrame(
    {
        "age": [30, 12, 14, 70, None, 45],
        "income": [900, 0, 500, 0, 100, 300],
        "job": ["clerk", "none", "", "Retired", "clerk", "retired"],
    }
)


def frame(*rows):
    return pd.DataFrame(rows, columns=["a", "b", "total"])


def edits(changes):
    return [(change.column, change.new) for change in changes]


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("age >= 14", [1]),
        ("age > 14", [1, 2]),
        ("13 <= age < 70", [1, 3]),
        ("age != 30", [0]),
        ("income <= 10 * age", [0, 2]),
        ("income / age < 30", [0, 2]),
        ("age < 13 or income > 0", [3]),
        ("if age < 16 then income = 0", [2]),
        ("IF age > 40 AND income > 0 THEN age > 50", [5]),
        ('if job = "retired" then age >= 60', [5]),
        ("if job != 'none' then income > 0  # a blank job is not known", [3]),
        ('if age < 16 or age > 65 then job = "none"', [3]),
    ],
)
def test_conditions_flag_the_rows_that_break_them_and_change_nothing(rule, broken):
    fixed = am.repair(PEOPLE, rule)
    assert [problem.row for problem in fixed.problems] == broken
    assert (len(fixed.changes), fixed.constraints) == (0, [rule.partition("  #")[0]])


def test_an_if_then_equation_proposes_its_value():
    assert edits(am.repair(PEOPLE, "if age < 16 then income = 0").problems[0].candidates[0]) == [
        ("income", 0)
    ]


def test_inequalities_rule_out_candidates():
    fixed = am.repair(frame([4, 5, 90]), [SUM, "a <= b", "b <= 2 * a"])
    assert edits(fixed.changes) == [("total", 9)]


def test_a_fill_that_breaks_a_condition_is_not_made():
    fixed = am.repair(frame([None, 2, 9], [None, 5, 9]), [SUM, "a <= b"])
    assert list(fixed.status) == ["proposed", "repaired"]


def test_a_row_that_would_still_break_a_rule_is_not_changed():
    table = frame([4, 5, 90]).assign(age=-1)
    fixed = am.repair(table, [SUM, "age >= 0"], pinned=["a", "b"])
    assert (fixed.status[0], len(fixed.changes)) == ("proposed", 0)


def test_conditions_alone_leave_the_sums_to_be_learnt():
    table = votes()
    table.loc[3, "a"] += 3137
    fixed = am.repair(table, "a < 4000")
    assert (fixed.constraints, fixed.table.equals(votes())) == (["total = a + b + c", "a < 4000"], True)


def test_weights_settle_a_tie():
    table = frame([30, 40, 83])
    assert am.repair(table, SUM).status[0] == "ambiguous"
    assert edits(am.repair(table, SUM, weights={"a": 5, "total": 2}).changes) == [("b", 53)]
    assert edits(am.repair(table, SUM, weights={"a": 0.5}).changes) == [("a", 43)]
    assert am.repair(table, SUM, weights={"a": 5}).status[0] == "ambiguous"


@pytest.mark.parametrize("weight", [0, -1, np.nan, np.inf, "heavy"])
def test_bad_weights(weight):
    with pytest.raises(ValueError, match='weight of "a" must be a number above 0'):
        am.repair(frame([1, 2, 3]), SUM, weights={"a": weight})


@pytest.mark.parametrize(
    ("rule", "new"),
    [
        ("total = a * b", 24),
        ("a / b = total", 1.5),
        ("total = 2 * (a + b)", 20),
        ("total = (a - b) / b * 100", 50),
    ],
)
def test_other_algebra(rule, new):
    table = frame([6, 4, 777.5]).astype(float)
    assert am.repair(table, rule, pinned=["a", "b"]).table.loc[0, "total"] == new


def test_names_with_spaces_brackets_and_keywords_need_no_quotes():
    table = pd.DataFrame({"Cost (USD)": [None], "km/h": [3], "rows or <5": [4]})
    fixed = am.repair(table, ["cost (usd) = km/h + (rows or <5)", "if km/h > 1 then rows or <5 < 9"])
    assert edits(fixed.changes) == [("Cost (USD)", 7)]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["a > b", "b > a"], '"a > b", "b > a" contradict each other'),
        (["a >= 0", "total < 99", "a < 0"], ': "a >= 0", "a < 0" contradict'),
        ([SUM, "b > 0", "total <= a"], "contradict each other, so no row"),
        ([SUM, "total != a + b"], "contradict each other"),
        ("5 < a < 2", "contradicts itself"),
        (["if a > 0 then b > 5", "if a > 0 then b < 3"], 'no row that meets the "if"'),
        (['if name = "x" then b = 1', 'if name = "x" then b = 2'], 'no row that meets the "if"'),
        ("if a > 0", 'line 1: expected "then", got the end'),
        ("if a then b = 1", 'expected =, < or >, as in total = a \\+ b, got "then"'),
        ("a < b c", 'got "c"'),
        ("total = (a + b", 'expected "\\)"'),
        ("total = a / 0", "divides by zero"),
        ("total = 2a", "write a product as in 2 \\* a"),
        ("total = a ** 2", "expected a column or a number"),
        ("total = sum(a, b)", "as total = a \\+ b"),
        ('name in ("x", "y")', "write a choice of values"),
        ("a < 1,000", "without commas"),
        ("1 < 2", "says nothing"),
        ("name > 3", 'column "name" cannot be added up'),
        ("total = " + "(" * 500 + "a" + ")" * 500, "nested 20 deep at most"),
        ("total > previous(total)", "only be used in an equation"),
        ("total = previous(total) * a", "plain sum"),
        ("total = previous(total) + a by region", 'no column "region"'),
        ("sum(a) at row 3", "rows 1 to 2"),
        ('sum(a) at name = "Total"', 'no row has name = "Total"'),
        ('sum(a) at name = "x"', "adds up no rows"),
        ("total = open('f').read()", "no column"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises(ValueError, match=message):
        am.repair(frame([1, 2, 3], [2, 3, 5]).assign(name="x"), rules)


def test_a_rule_that_contradicts_a_bound():
    with pytest.raises(ValueError, match='"a > 5", "a <= 4" contradict'):
        am.repair(frame([1, 2, 3]), "a > 5", bounds={"a": (None, 4)})


def test_a_text_that_no_row_holds_is_pointed_out():
    fixed = am.repair(PEOPLE, 'if job = "clrk" then age > 18')
    assert fixed.warnings == ['no row has "clrk" in "job"; is it written as you meant?']
