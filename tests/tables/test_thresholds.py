"""Each test stands on both sides of one threshold, so that it fails if the threshold moves far."""

import numpy as np
import pandas as pd
import pytest
from made_tables import invoice_lines, league, long_votes, rounded, two_way, votes, with_total_row

import assocmem as am

SUM = "total = a + b + c"


def learnt(table):
    return am.repair(table, budget=0).constraints


def with_misses(table, column, n_rows, low=11, high=99):
    """Add a random amount to some rows from all over a table."""
    rng, wrong = np.random.default_rng(0), table.copy()
    wrong.loc[np.linspace(1, len(table) - 2, n_rows).astype(int), column] += rng.integers(low, high, n_rows)
    return wrong


@pytest.mark.parametrize(("n_wrong", "is_learnt"), [(50, True), (85, False)])
def test_a_sum_holds_in_two_thirds_of_the_rows(n_wrong, is_learnt):
    assert (SUM in learnt(with_misses(votes(200), "total", n_wrong))) == is_learnt


@pytest.mark.parametrize(("n_wrong", "is_learnt"), [(16, True), (50, False)])
def test_a_rounded_sum_holds_in_most_rows(n_wrong, is_learnt):
    table = votes(200, scale=1000).drop(columns="place")
    table = (table / 1000).round().assign(total=lambda t: t["total"] + np.resize([1, -1, 0], 200))
    assert bool(learnt(with_misses(table, "total", n_wrong, 500, 900))) == is_learnt


@pytest.mark.parametrize(("n_rows", "is_learnt"), [(4, False), (7, True)])
def test_a_sum_needs_five_rows(n_rows, is_learnt):
    assert bool(learnt(votes(n_rows, scale=1000))) == is_learnt


@pytest.mark.parametrize(("factor", "is_learnt"), [(7, True), (12, False)])
def test_coefficients_are_small(factor, is_learnt):
    assert bool(learnt(votes().assign(total=lambda t: factor * t["a"] + t["b"]))) == is_learnt


@pytest.mark.parametrize(
    ("n_off", "is_given", "is_rounded"),
    [(2, False, False), (5, False, True), (6, True, False), (15, True, True)],
)
def test_rounding_takes_more_rows_to_show_in_a_given_sum(n_off, is_given, is_rounded):
    (rule,) = am.repair(with_misses(votes(40), "total", n_off, 1, 2), SUM if is_given else None).constraints
    assert ("~" in rule) == is_rounded


@pytest.mark.parametrize(("n_off", "is_rounded"), [(8, False), (60, True)])
def test_rare_misses_of_one_unit_are_no_rounding(n_off, is_rounded):
    assert ("~" in learnt(with_misses(votes(1000), "total", n_off, 1, 2))[0]) == is_rounded


@pytest.mark.parametrize(("miss", "status"), [(3, "clean"), (7, "not clean")])
def test_a_rounded_sum_tolerates_a_few_units(miss, status):
    table = rounded()[["boys", "girls", "young"]]
    table.loc[5, "young"] = table.loc[5, "boys"] + table.loc[5, "girls"] + miss
    assert (am.repair(table).status[5] == "clean") == (status == "clean")


@pytest.mark.parametrize(("n_wrong", "is_learnt"), [(8, True), (30, False)])
def test_a_formula_holds_in_most_rows(n_wrong, is_learnt):
    table = with_misses(invoice_lines(100)[["qty", "price", "net"]], "net", n_wrong)
    assert bool(learnt(table)) == is_learnt


@pytest.mark.parametrize(("n_rows", "is_learnt"), [(6, False), (12, True)])
def test_a_formula_needs_eight_rows(n_rows, is_learnt):
    table = votes(n_rows)[["a", "b"]]
    assert bool(learnt(table.assign(c=table["a"] * table["b"]))) == is_learnt


@pytest.mark.parametrize(("n_wrong", "is_learnt"), [(40, True), (90, False)])
def test_a_running_total_holds_in_two_thirds_of_the_rows(n_wrong, is_learnt):
    table = votes(200)[["a"]].assign(running=lambda t: t["a"].cumsum())
    assert bool(learnt(with_misses(table, "a", n_wrong))) == is_learnt


@pytest.mark.parametrize(("n_steps", "is_learnt"), [(3, False), (8, True)])
def test_a_running_total_has_varied_steps(n_steps, is_learnt):
    step = np.random.default_rng(0).choice(np.arange(n_steps) ** 3 * 37 + 11, 200)
    assert bool(learnt(pd.DataFrame({"step": step, "running": step.cumsum()}))) == is_learnt


@pytest.mark.parametrize(("n_wrong", "is_learnt"), [(20, True), (32, False)])
def test_a_third_of_the_totals_add_up(n_wrong, is_learnt):
    table = long_votes(n_counties=40)
    table.loc[5 * np.random.default_rng(0).permutation(40)[:n_wrong], "votes"] += 137
    assert bool(learnt(table)) == is_learnt


@pytest.mark.parametrize(("columns", "is_learnt"), [("a", False), ("abc", True)])
def test_one_number_does_not_show_a_total_without_a_label(columns, is_learnt):
    assert bool(learnt(with_total_row(votes(10)[["place", *columns]], "Ohio"))) == is_learnt


@pytest.mark.parametrize(("factor", "is_learnt"), [(1.15, True), (2, False)])
def test_a_labelled_total_must_be_near_its_sum(factor, is_learnt):
    table = with_total_row(votes(30)[["place", "a"]])
    table.loc[30, "a"] = round(factor * table.loc[30, "a"])
    assert bool(learnt(table)) == is_learnt


@pytest.mark.parametrize(("n_off", "status"), [(2, {"clean", "ambiguous", "unchecked"}), (16, {"clean"})])
def test_totals_that_often_miss_by_one_are_rounded(n_off, status):
    table = long_votes(n_counties=100)
    table.loc[4 : 30 * n_off : 30, "votes"] += 1
    assert set(am.repair(table).status) == status


@pytest.mark.parametrize(("n_rows", "status"), [(3, "clean"), (8, "unchecked")])
def test_a_block_takes_five_rows(n_rows, status):
    table = league(200)
    table.loc[50 : 49 + n_rows, "points"] -= table["won"]
    assert ("unchecked" in am.repair(table).status) == (status == "unchecked")


@pytest.mark.parametrize(("step", "is_block"), [((1, 2, 3, 4, 5, 6, 7), True), ((1, 3, 5, 6, 7), False)])
def test_most_rows_of_a_block_fail(step, is_block):
    table = league(400)
    rows = [row for row in range(80, 120) if row % 8 in step]
    table.loc[rows, "points"] -= table["won"]
    assert any("another rule" in note for note in am.repair(table).notes) == is_block


@pytest.mark.parametrize(
    ("n_skipped", "n_lost", "status"), [(3, 0, "unchecked"), (8, 1, "clean"), (8, 6, "unchecked")]
)
def test_blanks_count_as_zero_if_five_rows_and_most_show_it(n_skipped, n_lost, status):
    table = votes(200).astype({"a": float})
    table.loc[: n_skipped - 1, "total"] -= table["a"].astype(int)
    table.loc[: n_skipped + n_lost - 1, "a"] = np.nan
    assert am.repair(table).status[0] == status


@pytest.mark.parametrize(("value", "status"), [(5500, "repaired"), (12_000, "proposed")])
def test_a_given_sum_fills_within_reach_of_the_column(value, status):
    table = votes().astype({"a": float})
    table.loc[3, ["a", "total"]] = [np.nan, value + table.loc[3, "b"] + table.loc[3, "c"]]
    assert am.repair(table, SUM).status[3] == status


@pytest.mark.parametrize(("weight", "status"), [(1.05, "ambiguous"), (1.5, "proposed")])
def test_a_proposal_takes_two_thirds_of_the_weight(weight, status):
    table = votes()
    table.loc[3, "total"] += 23
    assert am.repair(table, pinned=["a", "b"], weights={"c": weight}).status[3] == status


@pytest.mark.parametrize(("n_other", "n_flagged"), [(3, 3), (8, 0)])
def test_a_rate_with_five_exceptions_is_one_of_several(n_other, n_flagged):
    table = invoice_lines(100)[["net", "tax"]]
    table.loc[: 10 * n_other - 1 : 10, "tax"] = (0.16 * table["net"]).round(2)
    assert len(am.repair(table).problems) == n_flagged


@pytest.mark.parametrize(("n_wrong", "n_flagged"), [(26, 26), (56, 0)])
def test_a_sum_that_a_fifth_of_the_rows_break_is_a_tendency(n_wrong, n_flagged):
    assert len(am.repair(with_misses(votes(200), "total", n_wrong)).problems) == n_flagged


@pytest.mark.parametrize(("n_exceptions", "n_changes"), [(2, 4), (30, 0)])
def test_a_quarter_of_a_lone_rules_failures_must_be_slips(n_exceptions, n_changes):
    table = with_misses(votes(1000), "total", n_exceptions, 111, 999)
    table.loc[[7, 77, 177, 277], "a"] *= 1000
    assert len(am.repair(table).changes) == n_changes


@pytest.mark.parametrize(("n_blanks", "n_changes"), [(3, 0), (40, 1)])
def test_a_slip_beside_an_unusual_blank_is_only_proposed(n_blanks, n_changes):
    table = votes(200).assign(other=np.sqrt(np.arange(200)).round(1))
    table.loc[: n_blanks - 1, "other"] = np.nan
    table.loc[1, "a"] *= 1000
    assert len(am.repair(table).changes) == n_changes


def test_a_second_sum_confirms_every_cell_of_a_two_way_table():
    assert set(am.repair(two_way(60)).coverage.values()) == {"located"}


@pytest.mark.parametrize(("n_slips", "is_changed"), [(0, False), (12, True)])
@pytest.mark.parametrize("row", [[42, 19, 6, 17, 6], [42, 22, 9, 11, 15]])
def test_an_odd_value_makes_a_small_slip_plain_only_where_slips_abound(row, n_slips, is_changed):
    table = league(600)
    table.loc[20 : 20 + 40 * n_slips - 1 : 40, "points"] *= 1000
    table.loc[9] = row
    assert (am.repair(table).status[9] == "repaired") == is_changed


@pytest.mark.parametrize(("typed", "is_changed"), [(1751, False), (17_315, True)])
def test_a_change_takes_odds_in_the_hundreds(typed, is_changed):
    table = votes()
    table.loc[2, ["a", "b", "c", "total"]] = [typed, 1510, 2872, 6097]
    assert (am.repair(table).status[2] == "repaired") == is_changed


def test_two_sums_confirm_a_small_repair_in_a_small_table():
    table = two_way(12)
    table.loc[4, "men"] += 13
    assert am.repair(table).table.equals(two_way(12))


@pytest.mark.parametrize(("n_blanks", "n_proposals"), [(2, 2), (8, 0)])
def test_many_blank_steps_mark_where_groups_begin(n_blanks, n_proposals):
    table = votes(200)[["a"]].assign(running=lambda t: t["a"].cumsum()).astype(float)
    table.loc[20 : 20 * n_blanks : 20, "a"] = np.nan
    assert len(am.repair(table).proposals) == n_proposals


@pytest.mark.parametrize(("n_others", "status"), [(2, "proposed"), (8, "repaired")])
def test_a_total_above_two_breakdowns_takes_five_other_errors(n_others, status):
    table = two_way(200)
    table.loc[9, "total"] += 23
    for k in range(n_others):
        table.iloc[20 * k + 20, k % 4] += 137
    assert am.repair(table).status[9] == status


def test_a_swap_with_a_column_outside_a_sum_is_confirmed_by_two_others():
    right = two_way(60)
    wrong = right.copy()
    wrong.loc[9, ["female", "total"]] = right.loc[9, ["total", "female"]].to_numpy()
    assert am.repair(wrong).table.equals(right)
