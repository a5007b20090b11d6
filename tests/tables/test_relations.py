"""Totals down a column, running totals and products: they are learnt, locate errors and can be given."""

import numpy as np
import pandas as pd
import pytest
from made_tables import invoice_lines, long_votes, two_way, votes, with_total_row

import assocmem as am


def edits(changes):
    return [(change.row, change.column, float(change.new)) for change in changes]


def spoil(table, row, column, value):
    wrong = table.copy()
    wrong.loc[row, column] = value
    return wrong


def assert_repaired(right, row, column, value):
    """Both the learnt rules, and the same rules given back, must restore the cell."""
    wrong = spoil(right, row, column, value)
    fixed = am.repair(wrong)
    assert edits(fixed.changes) == [(row, column, right.loc[row, column])]
    given = am.repair(wrong, fixed.constraints)
    assert (given.changes, given.constraints) == (fixed.changes, fixed.constraints)
    return fixed


@pytest.mark.parametrize(("label", "place"), [("Total", 'place = "Total"'), ("Ohio", "row 21")])
@pytest.mark.parametrize(("row", "column"), [(3, "b"), (7, "total"), (20, "a")])
def test_a_total_row_locates_any_error(label, place, row, column):
    right = with_total_row(votes(20), label)
    fixed = assert_repaired(right, row, column, right.loc[row, column] + 273)
    assert fixed.constraints == ["total = a + b + c", f"sum(a, b, c, total) at {place}"]


def test_a_total_row_may_come_first():
    right = with_total_row(votes(20), "Ohio")[::-1].reset_index(drop=True)
    assert "at row 1" in assert_repaired(right, 5, "c", right.loc[5, "c"] + 273).constraints[1]


def test_a_label_shows_the_total_row_where_errors_hide_it():
    right = with_total_row(votes(40))
    wrong = right.copy()
    for row, column in enumerate(["a", "b", "c", "total"], 3):
        wrong.loc[row, column] += 37 * row**2
    assert am.repair(wrong).table.equals(right)


def test_two_errors_in_one_column_are_both_located():
    right = with_total_row(votes(40))
    wrong = spoil(spoil(right, 3, "a", right.loc[3, "a"] * 1000), 9, "a", right.loc[9, "a"] + 137)
    assert am.repair(wrong).table.equals(right)


def test_a_column_of_shares_is_left_out_of_the_total_row():
    table = with_total_row(votes(20))
    table["share"] = (100 * table["a"] / table["total"]).round(1)
    fixed = am.repair(table)
    assert fixed.constraints[1:] == ["share = 100 * a / total", 'sum(a, b, c, total) at place = "Total"']
    assert set(fixed.status) == {"clean"}


def test_a_rounded_total_row_is_clean():
    table = with_total_row(votes(30, scale=100))
    table[["a", "b", "c", "total"]] = (table[["a", "b", "c", "total"]] / 1000).round()
    fixed = am.repair(table)
    assert (len(fixed.constraints), set(fixed.status)) == (2, {"clean"})


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("mark", ["Total", "everyone"])
def test_totals_within_groups(mark, is_shuffled):
    right = (
        long_votes(mark).sample(frac=1, random_state=0, ignore_index=True)
        if is_shuffled
        else long_votes(mark)
    )
    fixed = assert_repaired(right, 7, "votes", right.loc[7, "votes"] * 1000)
    assert fixed.constraints == [f'sum(votes) at candidate = "{mark}" by county']


def test_a_total_with_a_code_of_its_own_within_two_keys():
    rng = np.random.default_rng(0)
    keys = pd.MultiIndex.from_product(
        [range(1, 9), [2019, 2020], range(1, 6)], names=["county", "year", "age"]
    )
    parts = pd.DataFrame(rng.integers(100, 900, (len(keys), 2)), keys, ["men", "women"]).reset_index()
    totals = parts.groupby(["county", "year"], as_index=False).sum().assign(age=0)
    right = pd.concat([totals, parts]).sort_values(["county", "year", "age"], ignore_index=True)
    right["all"] = right["men"] + right["women"]
    fixed = assert_repaired(right, 14, "women", right.loc[14, "women"] + 37)
    assert fixed.constraints[1] == 'sum(men, women, all) at age = "0" by county, year'


def test_subtotals_under_their_rows_and_a_grand_total():
    blocks = [with_total_row(votes(6, rng), f"Total {name}") for rng, name in enumerate("NESW")]
    right = pd.concat(
        [*blocks, with_total_row(pd.concat(b[:-1] for b in blocks), "Grand total")[-1:]], ignore_index=True
    )
    right["place"] = [name if "otal" in name else f"p{row}" for row, name in enumerate(right["place"])]
    for row in (9, 13, 28):
        assert len(assert_repaired(right, row, "b", right.loc[row, "b"] + 273).constraints) == 3


def test_an_error_that_only_a_total_shows_lists_its_rows():
    wrong = long_votes()
    wrong.loc[6, "votes"] += 37
    fixed = am.repair(wrong, apply="all")
    (problem,) = fixed.problems
    assert (problem.row, problem.status, len(fixed.changes)) == (9, "ambiguous", 0)
    assert sorted(change.row for (change,) in problem.candidates) == [5, 6, 7, 8, 9]
    assert "clean" not in fixed.status[5:10]


def test_a_blank_that_a_total_determines_is_proposed():
    right = long_votes()
    fixed = am.repair(spoil(right, 6, "votes", np.nan))
    assert (edits(fixed.changes), edits(fixed.proposals)) == ([], [(6, "votes", right.loc[6, "votes"])])


def cases(n_regions=1):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"region": list("abc"[:n_regions]) * 60, "new": rng.integers(10, 900, 60 * n_regions)}
    )
    return table.assign(cases=table.groupby("region")["new"].cumsum())


@pytest.mark.parametrize(
    ("right", "rule"),
    [
        (cases(), "cases = previous(cases) + new"),
        (cases(3), "cases = previous(cases) + new by region"),
        (cases()[::-1].reset_index(drop=True), "cases = next(cases) + new"),
    ],
)
@pytest.mark.parametrize("column", ["new", "cases"])
def test_running_totals(right, rule, column):
    assert assert_repaired(right, 20, column, -right.loc[20, column]).constraints == [rule]


def test_a_balance_with_two_sides():
    credit, debit = np.random.default_rng(0).integers(10_000, size=(2, 50))
    right = (
        pd.DataFrame({"credit": credit, "debit": debit, "balance": 10**5 + np.cumsum(credit - debit)}) / 100
    )
    fixed = assert_repaired(right, 20, "debit", round(right.loc[20, "debit"] * 1000, 2))
    assert fixed.constraints == ["balance = previous(balance) + credit - debit"]


@pytest.mark.parametrize(("n_revisions", "n_flagged"), [(5, 5), (40, 0)])
def test_a_series_that_is_often_revised_is_noted_and_not_flagged(n_revisions, n_flagged):
    rng = np.random.default_rng(0)
    new, revisions = rng.integers(100, 900, 400), np.zeros(400, int)
    revisions[5::9][:n_revisions] = rng.integers(11, 40, n_revisions)
    fixed = am.repair(pd.DataFrame({"new": new, "cases": np.cumsum(new - revisions)}))
    assert (len(fixed.changes), len(fixed.problems)) == (0, n_flagged)
    assert any("fails in 40 rows" in note for note in fixed.notes) == (not n_flagged)


def test_counters_are_no_running_totals():
    row = np.arange(100)
    table = pd.DataFrame({"id": row, "year": 1990 + row // 4, "first": row % 4 == 0, "one": 1}).astype(int)
    assert am.repair(table).constraints == []


@pytest.mark.parametrize("column", ["net", "tax", "total"])
def test_an_invoice(column):
    right = invoice_lines()
    fixed = assert_repaired(right, 5, column, round(right.loc[5, column] * 1000, 2))
    assert fixed.constraints == ["total = net + tax", "net = qty * price", "tax = 0.19 * net"]


def test_a_tax_that_is_not_rounded_hides_no_sum():
    table = invoice_lines().assign(
        tax=lambda t: (t["net"] / 20).round(4), total=lambda t: t["net"] + t["tax"]
    )
    assert am.repair(table).constraints == ["total = net + tax", "net = qty * price", "tax = 0.05 * net"]


def test_another_rate_is_no_error():
    table = invoice_lines(200)
    table.loc[::12, "tax"] = (0.07 * table["net"]).round(2)
    table["total"] = table["net"] + table["tax"]
    fixed = am.repair(table, apply="all")
    assert (fixed.table.equals(table), set(fixed.status)) == (True, {"clean"})


@pytest.mark.parametrize(
    ("rule", "places"),
    [
        ("c = a / b", 3),
        ("c = 100 * a / b", 1),
        ("c = 100000 * a / b", 0),
        ("c = 100 * a / (a + b)", 2),
        ("c = 100 * (a - b) / b", 1),
        ("c = a / b", 20),
    ],
)
def test_ratios_and_percentages_are_learnt_as_written(rule, places):
    table = pd.DataFrame(np.random.default_rng(0).integers(1000, 9000, (60, 2)), columns=["a", "b"]).eval(
        rule
    )
    table["c"] = table["c"].round(places)
    fixed = am.repair(spoil(table, 9, "a", table.loc[9, "a"] + 700))
    assert fixed.constraints == [rule]
    assert np.flatnonzero(fixed.status != "clean").tolist() == [9]


def test_a_ratio_of_rounded_inputs_is_loose():
    a, b = np.random.default_rng(0).uniform(10, 90, (2, 80))
    fixed = am.repair(pd.DataFrame({"a": a.round(1), "b": b.round(1), "c": (a / b).round(4)}))
    assert (len(fixed.constraints), "~" in fixed.constraints[0], set(fixed.status)) == (1, True, {"clean"})


def test_close_correlations_are_no_formulas():
    rng = np.random.default_rng(0)
    goals = rng.poisson(4, 300)
    table = pd.DataFrame(
        {"goals": goals, "points": 2 * goals + rng.poisson(1, 300), "size": rng.integers(9, 99, 300)}
    )
    assert am.repair(table.assign(near=(table["size"] * rng.normal(3, 0.1, 300)).round(2))).constraints == []


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_sums_of_floats_in_full_precision(scale, dtype):
    table = pd.DataFrame(
        np.random.default_rng(0).uniform(50, 999, (30, 3)) * scale, columns=list("abc")
    ).astype(dtype)
    table["total"] = table.sum(axis=1)
    fixed = am.repair(wrong := spoil(table, 3, "b", table.loc[3, "b"] * 10))
    assert (fixed.constraints, fixed.table.equals(wrong)) == (["total ~ a + b + c"], True)
    assert np.flatnonzero(fixed.status != "clean").tolist() == [3]
    assert float(fixed.proposals[0].new) == pytest.approx(
        table.loc[3, "b"], rel=1e-3 if dtype == "f4" else 1e-9
    )


def test_a_wide_table_is_learnt_in_windows():
    table = pd.concat([two_way(30, rng).add_suffix(f"_{rng}") for rng in range(46)], axis=1)
    fixed = am.repair(spoil(table, 7, "men_40", 5))
    assert (len(fixed.constraints), fixed.table.equals(table)) == (5 * 46, True)


def test_too_wide_a_table_is_refused():
    with pytest.raises(ValueError, match="2,000 number columns at most"):
        am.repair(pd.DataFrame(np.zeros((2, 2001), int)))


def test_short_floats_that_were_exported_as_long_ones_are_clean():
    table = invoice_lines(300).assign(share=lambda t: t["tax"] / t["price"])
    table.loc[7] = [1, 22_000.01, 22_000.01, 4180, 26_180.01, 4180 / 22_000.01]
    fixed = am.repair(table.astype("f4").astype("f8"))
    assert (len(fixed.constraints) > 2, set(fixed.status)) == (True, {"clean"})


def test_a_footnote_does_not_switch_off_the_total_row():
    right = pd.concat(
        [with_total_row(votes(20)), pd.DataFrame({"place": ["Source: census"]})], ignore_index=True
    )
    assert assert_repaired(right, 3, "b", right.loc[3, "b"] + 273).status[21] == "unchecked"
