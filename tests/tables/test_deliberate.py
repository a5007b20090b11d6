"""Publishers round, cap and suppress cells on purpose. Repair must not undo that, nor reveal a secret."""

import numpy as np
import pandas as pd
import pytest
from made_tables import differs, two_way

import assocmem as am

BREAKDOWNS = ["young", "old", "male", "female", "total"]


def places(n_rows, rng):
    """A two-way table of places of very different sizes."""
    rng = np.random.default_rng(rng)
    boys, girls, men, women = rng.poisson(rng.lognormal(4.5, 1, n_rows) * np.array([[1], [1], [3], [3]]))
    parts = {"boys": boys, "girls": girls, "men": men, "women": women}
    totals = {"young": boys + girls, "old": men + women, "male": boys + men, "female": girls + women}
    return pd.DataFrame(parts | totals | {"total": boys + girls + men + women})


def to_multiples(base):
    return lambda table: (table / base).round() * base


def with_noise(table):
    chances = [0.005, 0.01, 0.02, 0.93, 0.02, 0.01, 0.005]
    return table + np.random.default_rng(0).choice(np.arange(-3, 4), table.shape, p=chances)


@pytest.mark.parametrize(
    "publish",
    [
        to_multiples(5),
        to_multiples(25),
        to_multiples(50),
        lambda table: to_multiples(0.5)(table / 7),
        lambda table: table.map(lambda value: int(float(f"{value:.3g}"))),
        lambda table: table.where(table < 2000, table.round(-1)),
        lambda table: table.clip(lower=20),
        lambda table: table.clip(upper=3000),
        with_noise,
    ],
    ids=["5", "25", "50", "halves", "3 digits", "large to 10", "floor", "cap", "noise"],
)
def test_a_table_as_an_office_publishes_it_is_not_changed(publish):
    for rng, n_rows in enumerate([100, 150, 200, 300], 10):
        table = publish(places(n_rows, rng))
        assert am.repair(table).changes == []
    assert differs(table, places(n_rows, rng)).any(axis=None)


def test_a_small_table_that_is_rounded_at_random_to_threes_is_not_changed():
    for rng in range(8):
        table = places(14 + 2 * rng, rng)
        assert (
            am.repair((table + np.random.default_rng(rng).integers(3, size=table.shape)) // 3 * 3).changes
            == []
        )


def test_a_typing_error_is_still_repaired_beside_capped_cells():
    right = two_way(200).clip(lower=40)
    wrong = right.copy()
    wrong.loc[9, "men"] *= 10
    assert am.repair(wrong).table.equals(right)


def test_an_error_in_a_table_of_fives_is_still_repaired():
    right = to_multiples(5)(two_way(200))
    wrong = right.copy()
    wrong.loc[7, "men"] *= 10
    assert am.repair(wrong).table.equals(right)


@pytest.mark.parametrize(("n_rows", "n_changes"), [(4, 4), (16, 0)])
def test_small_misses_are_noise_only_if_they_are_many(n_rows, n_changes):
    table = two_way(900)
    for row in range(n_rows):
        table.iloc[50 * row + 5, row % 8] += 3
    assert len(am.repair(table).changes) == n_changes


@pytest.mark.parametrize("parts", [[0, 0, 0, 0], [5, 5, 5, 5]], ids=["unknown", "shown as 5"])
def test_a_total_is_kept_where_its_parts_are_not_shown(parts):
    table = two_way(60)[BREAKDOWNS].copy()
    table.loc[9] = [*parts, 7]
    assert am.repair(table).changes == []


def test_a_total_is_kept_where_both_breakdowns_hide_a_small_count():
    table = two_way(60)[BREAKDOWNS].copy()
    table.loc[9] = [0, 16, 0, 16, 23]
    assert am.repair(table).changes == []


def test_a_row_of_maxima_is_no_error():
    table = two_way(60)
    table.loc[8] = two_way(1, scale=50).loc[0] + 5000 * np.array([1, 1, 1, 1, 2, 2, 2, 2, 4])
    table.loc[9, ["boys", "young", "male", "total"]] += table.loc[8, "boys"] + 123 - table.loc[9, "boys"]
    table.loc[60] = table.max()
    assert (fixed := am.repair(table)).changes == []
    assert fixed.status[60] == "proposed"


@pytest.mark.parametrize(("hidden", "has_typo"), [(0, False), (0, True), (np.nan, True)])
def test_a_suppressed_count_is_not_revealed(hidden, has_typo):
    table = two_way(60).astype(float)
    table.loc[9, ["old", "male", "total"]] += 3 - table.loc[9, "men"]
    table.loc[9, "men"] = hidden
    table.loc[9, "women"] -= 17 * has_typo
    fixed = am.repair(table)
    assert (9, "men") not in [change[:2] for change in fixed.changes]
    assert (9, "men") in [change[:2] for change in fixed.proposals]


def test_a_far_fetched_fill_from_several_given_sums_is_proposed():
    table = two_way(60)[["men", "women", "old"]].assign(gap=lambda t: t["men"] - t["women"]).astype(float)
    table.loc[[3, 4], ["men", "women"]] = np.nan
    table.loc[3, "old"] += 100_000
    fixed = am.repair(table, ["old = men + women", "gap = men - women"])
    assert (fixed.status[3], fixed.status[4]) == ("proposed", "repaired")
