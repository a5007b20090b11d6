"""With no options: true sums are found, and nothing else changes a cell."""

import numpy as np
import pandas as pd
import pytest
from made_tables import KINDS, blanked, codes, differs, rounded, spoiled, two_way
from sklearn import datasets

import assocmem as am


@pytest.mark.parametrize("n_rows", [12, 600])
@pytest.mark.parametrize("kind", KINDS)
def test_a_correct_table_is_never_changed(kind, n_rows):
    table = kind(n_rows)
    fixed = am.repair(table)
    assert fixed.table.equals(table)
    assert set(fixed.status) == {"clean" if fixed.constraints else "unchecked"}


@pytest.mark.parametrize("kind", KINDS)
def test_no_good_cell_is_changed(kind):
    right = kind()
    wrong = spoiled(right)
    fixed = am.repair(wrong)
    assert not (differs(fixed.table, wrong) & differs(fixed.table, right)).any(axis=None)
    located = [name for name, coverage in fixed.coverage.items() if coverage == "located"]
    assert not differs(am.repair(wrong, apply="all").table, right)[located].any(axis=None)
    assert located or kind.__name__ in ("codes", "rounded", "budget_and_actual")


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer", "diabetes", "linnerud"])
def test_measurements_have_no_sums(name, caplog):
    assert am.repair(getattr(datasets, f"load_{name}")(as_frame=True).frame).constraints == []
    assert "found no sums" in caplog.text


def test_too_few_rows_are_named_as_the_cause(caplog):
    assert am.repair(two_way(3)).constraints == []
    assert "too few rows" in caplog.text


def test_long_sums_of_scattered_columns_with_coefficients():
    parts = pd.DataFrame(np.random.default_rng(0).integers(500, size=(200, 12))).add_prefix("p")
    table = parts.assign(score=parts.eval("3 * p0 + p2 + p3 - p7 + p8 + p11"))
    assert am.repair(spoiled(table)).constraints == ["p7 + score = 3 * p0 + p2 + p3 + p8 + p11"]


def test_shares_of_a_fixed_whole():
    a, b = np.random.default_rng(0).integers(500, size=(2, 50)) / 10
    assert am.repair(pd.DataFrame({"a": a, "b": b, "c": 100 - a - b})).constraints == ["a + b + c = 100"]
    assert am.repair(pd.DataFrame({"a": a, "b": b, "c": 100 - a - b}).round()).constraints == [
        "a + b + c ~ 100"
    ]


def test_a_table_with_hardly_a_complete_row_is_learnt_from():
    right = two_way(300)
    holed = blanked(right, 0.4)
    assert len(holed.dropna()) < 5
    fixed = am.repair(holed, apply="all")
    assert len(fixed.constraints) == 5
    assert len(fixed.changes) > 0.7 * holed.isna().sum(axis=None)
    assert fixed.table.fillna(right).astype(int).equals(right)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
def test_a_total_that_is_often_off_by_one_is_rounding(share):
    table, rng = two_way(), np.random.default_rng(0)
    table["total"] += rng.choice([-1, 1], 400) * (rng.random(400) < share)
    fixed = am.repair(table)
    assert fixed.table.equals(table)
    assert set(fixed.status) == {"clean"}
    assert any("total" in text and "~" in text for text in fixed.constraints)


@pytest.mark.parametrize("unit", [1, 100, 0.1])
def test_rounded_sums_still_locate_gross_errors(unit):
    table = rounded() * unit
    table.loc[7, "men"] *= 10
    fixed = am.repair(table)
    assert [text.count("~") for text in fixed.constraints] == [1] * 5
    assert np.flatnonzero(fixed.status != "clean").tolist() == [7]
    assert not differs(fixed.table, rounded() * unit).any(axis=None)


def test_given_sums_are_taken_as_rounded_unless_exact():
    table = rounded().rename(columns=str)[["boys", "girls", "young"]]
    options = {"constraints": "young = boys + girls", "pinned": ["boys", "girls"]}
    assert am.repair(table, **options).constraints == ["young ~ boys + girls"]
    assert am.repair(table, **options, exact=True).table.eval("young == boys + girls").all()


def test_a_total_with_a_part_that_the_table_lacks_is_left_alone():
    table, rng = two_way(), np.random.default_rng(0)
    table["total"] += rng.integers(2, 50, 400) * (rng.random(400) < 0.2)
    assert am.repair(table).table.equals(table)


def test_a_part_that_is_set_in_one_row_of_a_large_table_is_seen():
    table = two_way(30_000).assign(other=0)
    table.loc[12_345, ["other", "total"]] += 17
    assert set(am.repair(table).status) == {"clean"}


def test_two_likenesses_do_not_add_up_to_a_sum():
    table = codes(12, rng=1)
    assert am.repair(table).table.equals(table)


def test_a_wrecked_row_hides_no_sum():
    table = pd.concat([two_way(200, rng).add_suffix(str(rng)) for rng in (0, 1)], axis=1).assign(year=2024)
    table.iloc[7] = np.roll(table.iloc[7], 1)
    fixed = am.repair(table, budget=0)
    assert (len(fixed.constraints), np.flatnonzero(fixed.status != "clean").tolist()) == (10, [7])


@pytest.mark.parametrize("rng", [0, 1])
def test_ohio(real_data, rng):
    right = pd.read_csv(real_data / "tables" / "oh_county_age_sex_2019.csv")
    wrong = spoiled(right, right.columns[6:93], rng=rng)
    fixed = am.repair(wrong)
    tied = [name for name, coverage in fixed.coverage.items() if coverage == "detected"]
    assert tied == ["AGE16PLUS_TOT", "AGE16PLUS_MALE", "AGE16PLUS_FEM"]
    assert list(fixed.coverage.values()).count("located") == 84
    assert fixed.table.equals(right.assign(**wrong[tied]))


def test_italy(real_data):
    table = pd.read_csv(real_data / "tables" / "italy_covid_regions_2021_2022.csv")
    fixed = am.repair(table)
    flagged = table[fixed.status != "clean"]
    assert ["previous" in text for text in fixed.constraints] == [False] * 5 + [True] * 2
    assert sorted(flagged["denominazione_regione"].str[:4] + " " + flagged["data"]) == [
        *("Camp 2022-01-11", "Emil 2021-02-03", "Friu 2021-06-23", "Vall 2021-08-11"),
        *("Vene 2021-06-23", "Vene 2021-08-01", "Vene 2021-11-07", "Vene 2022-07-31"),
    ]


def test_retailers_with_many_blanks(real_data):
    fixed = am.repair(pd.read_csv(real_data / "tables" / "sbs2000.csv", sep=";"))
    assert fixed.constraints == ["total.rev = turnover + other.rev", "total.rev = total.costs + profit"]
    assert not fixed.changes
    assert (4, "turnover", None, 5565) in [proposal[:4] for proposal in fixed.proposals]


def test_a_copy_that_differs_no_more_often_than_errors_do_is_only_flagged():
    table = two_way().assign(paid=two_way()["total"].astype(float))
    table.loc[[3, 4], "paid"] = [5, np.nan]
    wrong = spoiled(table, ["boys", "girls", "men", "women"], share=0.1)
    fixed = am.repair(wrong)
    assert "total = paid" in fixed.constraints
    assert fixed.table.equals(table)
    assert (fixed.status[3], fixed.coverage["paid"]) == ("failed", "detected")
    assert am.repair(wrong, fixed.constraints).table.eval("total == paid").all()


def test_a_near_copy_hides_no_sum():
    rng = np.random.default_rng(0)
    goals, threes, throws = rng.poisson([4, 1, 1], size=(120, 3)).T
    attempts = throws + (rng.random(120) < 0.15)
    table = pd.DataFrame({"FG": goals, "P3": threes, "FT": throws, "FTA": attempts})
    for columns in (["FG", "P3", "FT", "FTA"], ["FG", "P3", "FTA", "FT"]):
        scored = table[columns].assign(PTS=2 * goals + threes + throws)
        assert am.repair(scored).constraints == ["PTS = 2 * FG + P3 + FT"]


@pytest.mark.parametrize("constraints", [None, "close = open + credit - debit"])
def test_blanks_that_mean_zero_stay_blank_and_hide_no_error(constraints):
    amounts = pd.Series(np.random.default_rng(0).integers(-9000, 9000, 100))
    close = 500_000 + amounts.cumsum()
    sides = {"credit": amounts.where(amounts > 0), "debit": -amounts.where(amounts < 0)}
    table = pd.DataFrame({"open": close - amounts, **sides, "close": close})
    table.loc[5, "close"] += 90_000
    table.loc[9, ["credit", "debit", "close"]] = np.nan
    fixed = am.repair(table, constraints)
    assert fixed.table.drop(5).equals(table.drop(5))
    assert np.flatnonzero(fixed.status != "clean").tolist() == ([5] if constraints is None else [5, 9])
    assert [change[:2] for change in [*fixed.changes, *fixed.proposals] if change.row == 5] == [(5, "close")]


def test_rounding_in_a_dozen_rows_changes_nothing():
    for rng in range(20):
        a, b, c = np.random.default_rng(rng).uniform(5, 900, size=(3, 12))
        table = pd.DataFrame({"a": a, "b": b, "c": c, "ab": a + b, "abc": a + b + c}).round()
        assert am.repair(table).table.equals(table)


def test_one_slip_of_a_unit_in_a_dozen_rows_is_repaired_if_many_other_sums_hold():
    table = two_way(12)
    table.loc[4, "men"] += 1
    assert am.repair(table).table.equals(two_way(12))


def test_shifted_rows_that_land_in_a_rare_column_hide_no_sum():
    table = two_way(1000).assign(rare=0.0).astype(float)
    table.loc[::25, "rare"] = 3
    table.iloc[7::100, 1:] = table.iloc[7::100, 1:].shift(axis=1)
    assert len(am.repair(table, budget=0).constraints) == 5
