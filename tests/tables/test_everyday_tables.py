"""Tables as offices and clubs keep them, with their valid exceptions and misleading labels."""

import numpy as np
import pandas as pd
import pytest

import assocmem as am

BALANCE = "balance = previous(balance) + credit - debit"


def statement(n_rows, rng):
    rng = np.random.default_rng(rng)
    amounts = np.where(rng.random(n_rows) < 0.3, 1200, rng.integers(10, 900, n_rows))
    is_credit = rng.random(n_rows) < 0.4
    sides = {"debit": np.where(is_credit, np.nan, amounts), "credit": np.where(is_credit, amounts, np.nan)}
    return pd.DataFrame(sides | {"balance": 90_000 + np.cumsum(np.where(is_credit, amounts, -amounts))})


def home_and_away(n_rows, rng):
    counts = np.random.default_rng(rng).integers(2, 12, (n_rows, 4))
    table = pd.DataFrame(counts, columns=["home_won", "home_drawn", "away_won", "away_drawn"])
    return table.eval(
        """home = 3 * home_won + home_drawn
        away = 3 * away_won + away_drawn
        won = home_won + away_won
        drawn = home_drawn + away_drawn
        points = home + away"""
    )


def films(labels):
    takings = pd.DataFrame(np.random.default_rng(0).integers(1000, 9000, (12, 2)), columns=["home", "abroad"])
    takings.loc[12] = takings.sum()
    takings.loc[13] = takings[:12].mean().round().astype(int)
    names = [labels.get(row, f"film {row}") for row in range(12)]
    return takings.assign(film=[*names, "Total", "Average takings"])


@pytest.mark.parametrize("rules", [None, BALANCE])
def test_both_sides_of_a_bank_statement_are_checked(rules):
    table = statement(40, 0)
    rows = [table[side][5:].first_valid_index() for side in ("debit", "credit")]
    fixed = am.repair(table, rules)
    assert (fixed.constraints, set(fixed.status), fixed.table.equals(table)) == ([BALANCE], {"clean"}, True)
    for row, side in zip(rows, ("debit", "credit"), strict=True):
        wrong = table.copy()
        wrong.loc[row, side] *= 1000
        assert am.repair(wrong, rules, apply="all").table.equals(table)


def test_a_line_that_is_missing_from_a_statement_is_not_written_into_the_next():
    table = statement(200, 1)
    table = table.drop(table.index[table["debit"] == 1200][2::4]).reset_index(drop=True)
    fixed = am.repair(table)
    assert fixed.changes == []
    assert fixed.problems


@pytest.mark.parametrize("rng", range(6))
def test_points_are_learnt_where_every_team_played_equally_often(rng):
    won, drawn = np.random.default_rng(rng).integers(4, 17, (2, 40))
    table = pd.DataFrame({"won": won, "drawn": drawn, "lost": 38 - won - drawn, "points": 3 * won + drawn})
    assert "points = 3 * won + drawn" in am.repair(table).constraints


def test_a_few_errors_do_not_discredit_a_sum_of_columns_that_are_often_blank():
    rng = np.random.default_rng(0)
    costs = pd.DataFrame(rng.integers(10, 900, (100, 4)), columns=["rail", "hotel", "meals", "other"])
    claims = costs.where(rng.random(costs.shape) < 0.4).dropna(how="all").reset_index(drop=True)
    claims["total"] = claims.sum(axis=1)
    rows = claims["hotel"].dropna().index[[3, 9, 15, 21, 27]].tolist()
    claims.loc[rows, "total"] += 4321
    assert [problem.row for problem in am.repair(claims).problems] == rows


@pytest.mark.parametrize("n_errors", [0, 8])
@pytest.mark.parametrize("deduction", [3, 10, 12])
def test_a_deduction_that_breaks_two_sums_is_kept_while_errors_are_repaired(deduction, n_errors):
    right = home_and_away(200, 0)
    right.loc[7, "points"] -= deduction
    wrong = right.copy()
    for row in range(n_errors):
        wrong.iloc[20 + 20 * row, row] += 100 * (row + 3)
    fixed = am.repair(wrong)
    assert fixed.table.equals(right)
    assert [(*p[:2], "deduction" in p.reason) for p in fixed.proposals] == [(7, "points", True)]


def test_a_round_bonus_above_two_sums_is_kept():
    table = home_and_away(200, 0)
    table.loc[7, "points"] += 10
    assert am.repair(table).table.equals(table)


@pytest.mark.parametrize("amount", [45.0, 0.0, -40.0, 0.4], ids=["fee", "waived", "refund", "per 100"])
def test_an_adjusted_amount_is_kept_in_a_table_that_has_slips(amount):
    rng = np.random.default_rng(0)
    right = pd.DataFrame({"qty": rng.integers(1, 9, 200), "price": rng.choice([4.99, 12.5, 20, 31.2], 200)})
    right.loc[7] = [2, 20]
    right["amount"] = (right["qty"] * right["price"]).round(2)
    right.loc[7, "amount"] = amount
    wrong = right.copy()
    wrong.loc[30::30, "amount"] = [float(f"{x:.2f}"[0] + f"{x:.2f}") for x in right.loc[30::30, "amount"]]
    fixed = am.repair(wrong)
    assert (fixed.table.loc[7, "amount"], fixed.status[7]) == (amount, "proposed")
    assert "repaired" in fixed.status


@pytest.mark.parametrize("rules", [None, 'sum(home, abroad) at film = "Total"'])
def test_a_title_with_the_word_mean_counts_towards_the_total(rules):
    fixed = am.repair(films({3: "Mean Girls"}), rules)
    assert list(fixed.status) == 13 * ["clean"] + ["unchecked"]


def test_an_item_with_the_word_total_is_no_subtotal():
    rng, lines = np.random.default_rng(0), []
    for team in "ABCD":
        costs = rng.integers(100, 9000, (4, 2))
        items = ["Staff", "Total quality course" if team == "B" else "Travel", "Rent", "Print"]
        lines += [*zip(items, *costs.T, strict=True), (f"Total {team}", *costs.sum(axis=0))]
    assert set(am.repair(pd.DataFrame(lines, columns=["item", "plan", "spent"])).status) == {"clean"}


def test_the_report_spells_whole_numbers_whole_beside_decimals(tmp_path):
    (table := tmp_path / "pay.csv").write_text(
        "base,bonus,pay\n136543,0.50,136543.50\n,1.50,2001.50\n7,,9.50\n"
    )
    changes = am.repair_file(table, constraints="pay = base + bonus").changes
    assert [str(change.new) for change in changes] == ["2000", "2.50"]
