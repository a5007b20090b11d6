"""What happens to a row, given the sums."""

from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from made_tables import TWO_WAY_SUMS, blanked, differs, spoiled, two_way

import assocmem as am
from assocmem.tables.repair import fill_blanks, learn_equations

SUM = "total = a + b"


def frame(*rows, columns=("a", "b", "total")):
    return pd.DataFrame(rows, columns=columns)


def cells(changes):
    return [(change.column, change.new) for change in changes]


def smallest_supports(H, residual):
    """Brute force: the smallest sets of columns that span the residual."""
    for size in range(1, H.shape[1] + 1):
        supports = [
            set(support)
            for support in combinations(range(H.shape[1]), size)
            if np.linalg.matrix_rank(np.column_stack([H[:, support], residual]))
            == np.linalg.matrix_rank(H[:, support])
        ]
        if supports:
            return supports
    raise AssertionError


def as_equations(H):
    return ["0 = " + " + ".join(f"x{j}" for j in np.flatnonzero(row)) for row in H]


@pytest.mark.parametrize("n_errors", [1, 2, 3, 4])
def test_decisions_match_brute_force(n_errors):
    rng = np.random.default_rng(n_errors)
    H = (rng.random((6, 10)) < 0.4).astype(int)
    H[:, 0] = 1
    errors = np.zeros((6, 10), int)
    for row in errors:
        row[rng.choice(10, n_errors, replace=False)] = rng.integers(1, 10**4, n_errors) * 12
    table = pd.DataFrame(errors).add_prefix("x")
    fixed = am.repair(table, as_equations(H), bounds=dict.fromkeys(table, (None, None)), budget=600)
    listed = {problem.row: problem.candidates for problem in fixed.problems}
    for row, error in enumerate(errors):
        supports = smallest_supports(H, H @ error) if (H @ error).any() else [set()]
        changed = set(np.flatnonzero(fixed.table.iloc[row] != error))
        if len(supports) == 1:
            assert changed == supports[0]
            assert not (H @ fixed.table.iloc[row]).any()
        else:
            assert fixed.status[row] in ("ambiguous", "proposed")
            assert not changed
            candidates = [
                {int(change.column[1:]) for change in candidate}
                for candidate in listed[row]
                if "swapped" not in candidate[0].reason or len(supports[0]) == 2
            ]
            assert all(candidate in supports for candidate in candidates)
            assert len(candidates) == len(supports) or len(supports[0]) > 3


def many_errors():
    H = am.constraint.expander(120, 60, degree=4, rng=0).toarray()
    errors = np.zeros((1, 120), np.int64)
    errors[0, [3, 30, 55, 71, 90, 118]] = [10**17 + 1, 1, 5, 10**9, 2, 77]
    return pd.DataFrame(errors).add_prefix("x"), as_equations(H)


def test_highs_repairs_many_cells_exactly():
    fixed = am.repair(*many_errors(), budget=600)
    assert fixed.status[0] == "repaired"
    assert not fixed.table.to_numpy().any()


def test_a_spent_budget_is_told_from_no_solution():
    table, equations = many_errors()
    spent = am.repair(table, equations, budget=0)
    hopeless = am.repair(table, equations, pinned=table.columns[4:], budget=0)
    assert list(spent.status) == list(hopeless.status) == ["failed"]
    assert "spent its budget" in spent.problems[0].reason
    assert "no repair exists" in hopeless.problems[0].reason


@pytest.mark.parametrize("scale", [10**4, 10**7, 10**13, 2 * 10**15])
def test_arithmetic_is_exact(scale):
    right = two_way(60, scale=scale)
    wrong = right.copy()
    wrong.loc[5, "men"] += 1
    wrong.loc[9, ["boys", "total"]] += [1, 2]
    assert am.repair(wrong).table.equals(right)


def test_sums_past_64_bits_do_not_wrap_around():
    table = frame([2**63 - 1, 2**63 - 1, -2], [2**62, 2**62, 5])
    fixed = am.repair(table, SUM, pinned=["a", "b"])
    assert list(fixed.status) == ["failed", "failed"]
    assert "cannot hold" in fixed.problems[1].reason


def test_floats_that_lost_digits_are_refused():
    fixed = am.repair(frame([1.0, 2, 3], [4.0, 5, 9], [2.0**53 + 2, np.nan, 2.0**54]), SUM)
    assert list(fixed.status) == ["clean", "clean", "failed"]
    assert "too many digits" in fixed.problems[0].reason


def test_money_is_exact_despite_float_noise():
    fixed = am.repair(frame([0.1, 0.2, 0.1 + 0.2], [19.99, None, 1000.01], [1e10 + 0.01, 0.01, None]), SUM)
    assert cells(fixed.changes) == [("b", Decimal("980.02")), ("total", Decimal("10000000000.02"))]
    assert fixed.table.loc[0, "total"] == 0.1 + 0.2


def test_every_repaired_row_satisfies_every_sum():
    wrong = blanked(spoiled(two_way(), share=0.5, n_cells=2), 0.1)
    fixed = am.repair(wrong, TWO_WAY_SUMS)
    is_settled = np.isin(fixed.status, ["clean", "repaired"])
    assert 100 < is_settled.sum() < 400
    for equation in TWO_WAY_SUMS:
        assert not fixed.table[is_settled].eval(equation.replace("=", "- (") + ")").fillna(0).any()
    assert not differs(fixed.table, wrong)[~is_settled].any(axis=None)


@pytest.mark.parametrize(
    ("equations", "row", "options"),
    [
        ("total = 2 * a", [None, 1, 7], {}),
        ("2 * a = 7", [None, 1, 7], {}),
        (SUM, [None, 9, 7], {}),
        (SUM, [None, 2, 7], {"bounds": {"a": (0, 4)}}),
        (SUM, [None, None, 7], {"bounds": {"a": (0, 3), "b": (0, 3)}}),
        (["a = b", "a = total"], [None, 2, 7], {}),
    ],
)
def test_a_blank_that_no_value_can_fill_fails(equations, row, options):
    fixed = am.repair(frame(row).astype("Int64"), equations, **options)
    assert (fixed.status[0], len(fixed.changes)) == ("failed", 0)


def test_blanks_that_only_several_sums_determine_are_filled():
    table = frame([None, None, 10, 4], columns=["a", "b", "total", "gap"])
    assert cells(am.repair(table, [SUM, "gap = a - b"]).changes) == [("a", 7), ("b", 3)]


def test_open_blanks_stay_blank_and_are_named():
    table = frame([None, None, None, 4], [None, None, 3, 3], columns=["a", "b", "total", "copy"])
    fixed = am.repair(table, [SUM, "copy = total"])
    assert list(fixed.status) == ["repaired", "clean"]
    assert cells(fixed.changes) == [("total", 4)]
    assert fixed.notes == ['the rules do not determine 4 blanks in "a", "b"']


def test_equally_small_repairs_are_listed_likeliest_first():
    a = np.random.default_rng(0).integers(100, 900, 200)
    table = pd.DataFrame({"a": a, "b": 2 * a + a % 7, "total": 3 * a + a % 7})
    wrong = spoiled(table, share=0.1)
    fixed = am.repair(wrong, SUM, apply="none")
    assert fixed.table.equals(wrong)
    large = [p for p in fixed.problems if (wrong - table).loc[p.row].abs().max() > 150]
    assert len(large) > 5
    for problem in large:
        (best,), *_ = problem.candidates
        assert best.new == table.loc[problem.row, best.column]


@pytest.mark.parametrize("apply", ["safe", "all"])
def test_a_tie_is_never_settled(apply):
    fixed = am.repair(frame([3, 4, 8]), SUM, apply=apply)
    assert (fixed.status[0], len(fixed.changes), len(fixed.proposals)) == ("ambiguous", 0, 0)
    assert sorted(map(cells, fixed.problems[0].candidates)) == [[("a", 4)], [("b", 5)], [("total", 7)]]


def test_pinned_columns_never_change():
    fixed = am.repair(frame([1, 2, 9], [None, 2, 9], [1, 2, None]), SUM, pinned=["a", "b"])
    assert cells(fixed.changes) == [("total", 3), ("total", 3)]
    assert list(fixed.status) == ["repaired", "unchecked", "repaired"]
    assert fixed.coverage == {"a": "detected", "b": "detected", "total": "located"}


def test_bounds_break_ties_condemn_cells_and_allow_negatives():
    bounds = {"a": (0, 10), "b": (0, 10)}
    assert cells(am.repair(frame([4, 5, 90], [400, 5, 9]), SUM, bounds=bounds).changes) == [
        ("total", 9),
        ("a", 4),
    ]
    assert cells(am.repair(frame([None, 9, 7]), SUM, bounds={"a": (None, None)}).changes) == [("a", -2)]
    assert am.repair(frame([40, 5, 45]), SUM, bounds=bounds, pinned="a").status[0] == "failed"


def test_text_in_a_number_column_fails_its_row():
    fixed = am.repair(frame([1, 2, 3], [2, "<5", 6], [3, "NA", 8]), SUM)
    assert list(fixed.status) == ["clean", "failed", "repaired"]
    assert fixed.problems[0].reason == '"b": "<5" is not a number'
    assert cells(fixed.problems[0].candidates[0]) == [("b", 4)]
    assert fixed.table["b"].tolist() == [2, "<5", 5]


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("totl = a + b", 'line 1: the table has no column "totl"; did you mean "total"'),
        (
            "\n# a comment\ntotal = a + name",
            'line 3: column "name" cannot be added up: in row 0, "x" is not a',
        ),
        ([SUM, "total = a + b + 1"], "contradict each other, so no row"),
        ([SUM, "total = a - b"], 'contradict each other unless "b" has one value'),
        ("total * a = a * b", "one column alone on one side"),
        ("total = a = b", "expected one equation"),
        ("total = a +", "expected a column or a number, got the end of the line"),
        ('total = "a', "every quote closed"),
        ("a = a", "says nothing"),
        ("total = __import__(os)", "no column"),
    ],
)
def test_bad_equations_are_named(equations, message):
    with pytest.raises(ValueError, match=message):
        am.repair(frame([1, 2, 3], [2, 3, 5]).assign(name="x"), equations)


@pytest.mark.parametrize(
    "equation",
    ["Net Pay == 2019 - 0.5*`x-y` + 1", '0 = -net_pay + "2019" - "x-y" * 0.5 + 1  # a comment'],
)
def test_equations_as_people_type_them(equation):
    table = frame([None, 10, 4], columns=["Net Pay", "2019", "x-y"])
    assert cells(am.repair(table, equation).changes) == [("Net Pay", 9)]


def test_a_sum_that_fails_in_most_rows_is_pointed_out(caplog):
    am.repair(two_way(20), ["young = boys + girls", "total = male"])
    assert caplog.messages == ['"total = male" fails in most rows; is it written as you meant?']


def test_learnt_equations_can_be_given_back_whatever_the_names():
    names = ["0-14", 'say "x"', "a + b", "#", "2019", "line\nbreak", "é", "`", "="]
    wrong = spoiled(two_way(60)).set_axis(names, axis=1)
    learnt = am.repair(wrong)
    given = am.repair(wrong, "\n".join(learnt.constraints))
    assert len(learnt.changes) == 3
    assert given.changes == learnt.changes


def test_arrays_are_learnt_from_once_and_filled_later():
    names = list(two_way().columns)
    equations = learn_equations(two_way().to_numpy(float), names)
    right = two_way(3, rng=1).to_numpy(float)
    holed = right.copy()
    holed[:, 0], holed[2, 3] = np.nan, 12345
    filled = fill_blanks(holed, names, equations)
    np.testing.assert_array_equal(filled, [right[0], right[1], holed[2]])
