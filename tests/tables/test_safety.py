"""What the default changes, what it only proposes, and what it leaves alone."""

import numpy as np
import pandas as pd
import pytest
from made_tables import differs, invoice_lines, league, spoiled, two_way, votes

import assocmem as am
from assocmem.tables.grid import Column
from assocmem.tables.locate.slips import likeliest_slip, possible_originals


def edits(changes):
    return [(change.row, change.column, change.new) for change in changes]


def flagged(fixed):
    return np.flatnonzero(fixed.status != "clean").tolist()


def test_apply_moves_repairs_between_changes_and_proposals():
    right = league()
    wrong = right.copy()
    wrong.loc[3, "won"] += 7
    wrong.loc[8, "points"] -= 9
    sure, likely = (3, "won", right.loc[3, "won"]), (8, "points", right.loc[8, "points"])
    safe, every, none = (am.repair(wrong, apply=apply) for apply in ("safe", "all", "none"))
    assert (edits(safe.changes), edits(safe.proposals)) == ([sure], [likely])
    assert (edits(every.changes), edits(every.proposals)) == ([sure, likely], [])
    assert (edits(none.changes), edits(none.proposals)) == ([], [sure, likely])
    assert (safe.status[3], safe.status[8], none.status[3]) == ("repaired", "proposed", "proposed")
    assert (every.table.equals(right), none.table.equals(wrong)) == (True, True)
    assert "valid exception" in safe.proposals[0].reason
    assert safe.problems[0].candidates[0] == tuple(safe.proposals)
    with pytest.raises(ValueError, match='apply must be one of "safe", "all", "none"'):
        am.repair(wrong, apply="some")


def test_a_proposal_lists_its_alternatives():
    table = votes()
    table.loc[4, ["a", "b", "c", "total"]] = [2000, 2500, 2300, 12_877]
    (proposal,) = (fixed := am.repair(table)).proposals
    assert (proposal.column, proposal.new, proposal.sums) == ("total", 6800, ("total = a + b + c",))
    assert sorted(other.column for (other,) in proposal.alternatives) == ["a", "b", "c"]
    assert "a = 8077" in fixed.proposals.to_frame()["alternatives"][0]


@pytest.mark.parametrize("rng", range(4))
def test_deductions_are_never_erased(rng):
    table, generator = league(300, rng), np.random.default_rng(rng)
    rows = generator.choice(300, [1, 3, 12, 25][rng], replace=False)
    table.loc[rows, "points"] -= generator.choice([1, 2, 3, 6, 9, 10, 12, 18, 27], len(rows))
    assert am.repair(table).table.equals(table)


@pytest.mark.parametrize(("start", "stop"), [(0, 8), (40, 65), (85, 100)])
def test_a_block_under_another_rule_is_named_and_left_alone(start, stop):
    table = league()
    table.loc[start : stop - 1, "points"] -= table["won"]
    fixed = am.repair(table, apply="all")
    assert fixed.table.equals(table)
    assert np.flatnonzero(fixed.status == "unchecked").tolist() == list(range(start, stop))
    assert any(f"rows {start + 1} to {stop}," in note for note in fixed.notes)


def test_rows_of_one_kind_under_another_rule():
    table = league().assign(tier=np.resize([*"aaabbbc"], 100))
    table.loc[table["tier"] == "c", "points"] -= table["won"]
    fixed = am.repair(table, apply="all")
    assert fixed.table.equals(table)
    assert any('where "tier" is "c"' in note for note in fixed.notes)


def test_a_few_errors_side_by_side_are_no_block():
    wrong = two_way(100)
    wrong.loc[10:13, "men"] *= 1000
    assert am.repair(wrong).table.equals(two_way(100))


@pytest.mark.parametrize("label", ["Average", "League"])
@pytest.mark.parametrize("at", [12, 30])
def test_a_rounded_average_is_never_repaired(label, at):
    n_missing = 0
    for rng in range(12):
        table = two_way(30, rng).assign(team="x")
        average = pd.DataFrame([table.mean(numeric_only=True).round().astype(int)]).assign(team=label)
        table = pd.concat([table[:at], average, table[at:]], ignore_index=True)
        fixed = am.repair(table, budget=0)
        assert fixed.table.equals(table)
        n_missing += fixed.status[at] != "clean"
    assert n_missing > 4


def test_a_total_that_often_has_an_unlisted_part_is_not_confirmed_by_two_sums():
    table = two_way(200)
    table.loc[[20, 70, 120, 170], "total"] += [17, 23, 41, 12]
    fixed = am.repair(table)
    assert fixed.table.equals(table)
    assert all("far more often" in proposal.reason for proposal in fixed.proposals)
    assert flagged(fixed) == [20, 70, 120, 170]


def test_a_grand_total_with_an_unlisted_part_is_only_proposed():
    table = two_way(100).drop(columns=["male", "female"])
    table.loc[20, "total"] += 173
    fixed = am.repair(table)
    assert (len(fixed.changes), len(fixed.proposals)) == (0, 1)


@pytest.mark.parametrize("n_blanks", [1, 3, 40])
@pytest.mark.parametrize("apply", ["safe", "all"])
def test_a_blank_never_becomes_zero(n_blanks, apply):
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.integers(-1, 2, (150, 6)), dtype=float).add_prefix("q")
    for row in rng.choice(150, n_blanks, replace=False):
        answers.iloc[row, rng.integers(6)] = np.nan
    table = answers.assign(score=answers.sum(axis=1))
    fixed = am.repair(table, apply=apply)
    assert (fixed.table.equals(table), len(fixed.proposals), len(fixed.constraints)) == (True, 0, 1)
    assert any("stay blank" in note for note in fixed.notes)


def test_a_fill_is_made_only_if_a_second_sum_confirms_it():
    right = two_way(60)
    wrong = right.astype(float)
    wrong.loc[3, "men"] = np.nan
    assert edits(am.repair(wrong).changes) == [(3, "men", right.loc[3, "men"])]
    fixed = am.repair(wrong[["men", "women", "old"]])
    assert (edits(fixed.changes), edits(fixed.proposals)) == ([], [(3, "men", right.loc[3, "men"])])


def test_two_sums_that_share_a_wrong_cell_confirm_no_fill():
    a, b, c, d = np.random.default_rng(0).integers(100, 900, (4, 60)).astype(float)
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "abc": a + b + c, "abd": a + b + d})
    table.loc[3, ["a", "b"]] = [np.nan, 17]
    assert not am.repair(table).changes


def test_a_far_fetched_fill_is_proposed_even_under_given_sums():
    table = votes().astype({"b": float})
    table.loc[[3, 4], "b"] = np.nan
    table.loc[3, "total"] *= 10
    fixed = am.repair(table, "total = a + b + c")
    assert (fixed.status[3], fixed.status[4]) == ("proposed", "repaired")


def test_rows_that_nothing_checks_are_unchecked():
    table = votes(30).astype(object)
    table.loc[:2, ["a", "b"]] = None
    table.loc[3, ["a", "b", "c", "total"]] = "s"
    table.loc[4, "a"], table.loc[5, "b"] = "S", -99
    fixed = am.repair(table, missing=["s", -99], apply="all")
    assert list(fixed.status) == ["unchecked"] * 6 + ["clean"] * 24
    assert (len(fixed.changes), fixed.problems) == (0, [])
    assert 'left out, for not holding numbers: "place"' in fixed.notes
    assert set(am.repair(votes()[["a", "b"]]).status) == {"unchecked"}


@pytest.mark.parametrize(
    ("typed", "slip"),
    [
        (1_715_000, "a factor of 1,000"),
        (-1715, "a wrong sign"),
        (175, "a dropped digit"),
        (17_715, "an extra digit"),
        (7115, "transposed digits"),
    ],
)
def test_a_plain_slip_is_repaired_by_one_sum(typed, slip):
    table = votes(200)
    table.loc[2, ["a", "b", "c", "total"]] = [typed, 1510, 2872, 6097]
    (change,) = am.repair(spoil_elsewhere(table)).changes[:1]
    assert (change.row, change.column, change.new) == (2, "a", 1715)
    assert slip in change.reason
    assert all(other.new >= 0 for (other,) in change.alternatives)


def spoil_elsewhere(table):
    """Show that this table has slips."""
    table.loc[[50, 90, 130, 170], "b"] *= 1000
    return table


@pytest.mark.parametrize("typed", [1751, 1719, 2715])
def test_a_slip_that_an_exception_could_mimic_is_not_repaired(typed):
    table = votes()
    table.loc[2, ["a", "b", "c", "total"]] = [typed, 1510, 2872, 6097]
    fixed = am.repair(table)
    assert (len(fixed.changes), flagged(fixed)) == (0, [2])


def test_a_slip_among_many_exceptions_is_only_proposed():
    table, rng = votes(400), np.random.default_rng(0)
    table.loc[10::13, "total"] += rng.integers(11, 999, 30)
    table.loc[2, "a"] *= 1000
    fixed = am.repair(table)
    assert (len(fixed.changes), fixed.proposals[0][:2]) == (0, (2, "a"))


def test_swapped_cells_blame_no_good_one():
    right = league(30)
    wrong = right.copy()
    wrong.loc[4, ["drawn", "lost"]] = right.loc[4, ["lost", "drawn"]].to_numpy()
    fixed = am.repair(wrong, apply="all")
    assert fixed.table.equals(right)
    assert all("swapped cells" in change.reason for change in fixed.changes)


@pytest.mark.parametrize("side", [1, -1])
def test_a_shifted_row_is_proposed_whole(side):
    right = two_way(60).astype(float)
    wrong = right.copy()
    wrong.iloc[7, 2:] = right.iloc[7, 2:].shift(side)
    fixed = am.repair(wrong)
    assert (len(fixed.changes), "shifted" in fixed.problems[0].reason) == (0, True)
    assert am.repair(wrong, apply="all").table.equals(right)


def test_several_wrong_cells_in_a_row_harm_no_good_one():
    right = two_way(600)
    wrong = spoiled(right, share=0.1, n_cells=2)
    fixed = am.repair(wrong)
    assert not (differs(fixed.table, wrong) & differs(fixed.table, right)).any(axis=None)


@pytest.mark.parametrize("true", [7, 105, 1200, 98_765])
def test_slips_agree_with_an_enumeration(true):
    column, text, digits = Column("x", np.array([1, 2]), 0, np.ones(2, bool)), str(true), "0123456789"
    places = range(len(text))
    typed = {
        text[:at] + digit + text[at + skip :]
        for at in range(len(text) + 1)
        for digit in digits
        for skip in (0, 1)
    }
    typed |= {text[:at] + text[at + 1 :] for at in places if len(text) > 1}
    typed |= {text[:at] + text[at : at + 2][::-1] + text[at + 2 :] for at in places}
    slips = {
        *map(int, typed),
        -true,
        *(true * 10**k for k in (1, 2, 3)),
        true // 100 * (true % 100 == 0) or true,
    } - {true}
    tried = {*range(3000), *slips} - {true}
    assert {number for number in tried if likeliest_slip(true, number, column)[0]} == slips
    assert sum(likeliest_slip(true, number, column)[0] for number in slips) < 1
    assert all(
        true in possible_originals(number, column) for number in slips if len(str(number)) >= len(text)
    )


def test_text_is_never_replaced_from_a_ratio():
    table = votes()[["a", "b"]].assign(share=lambda t: (t["a"] / t["b"]).round(3)).astype(object)
    table.loc[3, "share"] = "<1"
    fixed = am.repair(table, apply="all")
    assert (len(fixed.changes), fixed.status[3]) == (0, "failed")


def test_each_side_of_a_change_of_rules_is_checked_by_its_own_rule():
    right = league(300)
    right.loc[:159, "points"] -= right["won"]
    wrong = right.copy()
    wrong.loc[[50, 250], "won"] += 7
    fixed = am.repair(wrong)
    assert fixed.table.equals(right)
    assert '"points = 2 * won + drawn" holds only in rows 1 to 160,' in " ".join(fixed.notes)


def test_a_sum_that_a_quarter_of_the_rows_break_flags_none():
    table, rng = votes(200), np.random.default_rng(0)
    table.loc[::4, "total"] += rng.integers(11, 99, 50)
    fixed = am.repair(table, apply="all")
    assert (len(fixed.changes), fixed.problems, set(fixed.status[::4])) == (0, [], {"unchecked"})
    assert "fails in 50 rows" in " ".join(fixed.notes)


def test_a_rare_part_that_a_total_once_leaves_out_is_not_erased():
    table = votes(600).assign(other=0)
    table.loc[10::40, "other"] = np.arange(15) % 3 + 1
    table["total"] += table["other"]
    table.loc[33, "other"] = 7
    table.loc[[51, 91, 131, 171], "b"] *= 1000
    assert [change.column for change in am.repair(table).changes] == ["b"] * 4


@pytest.mark.parametrize(("n_wrong", "n_changes"), [(8, 8), (30, 0)])
def test_one_sum_changes_nothing_where_it_fails_often(n_wrong, n_changes):
    table = votes(200)
    table.loc[: 6 * n_wrong - 1 : 6, "a"] *= 1000
    fixed = am.repair(table)
    assert (len(fixed.changes), len(fixed.proposals)) == (n_changes, n_wrong - n_changes)


@pytest.mark.parametrize("code", [-1, -9, -99, 99, 9999])
def test_a_missing_code_that_the_totals_skip_is_not_made_zero(code):
    table = two_way(100)
    table.loc[9, ["old", "male", "total"]] -= table.loc[9, "men"]
    table.loc[9, "men"] = code
    fixed = am.repair(table)
    assert (len(fixed.changes), "may be a code" in fixed.proposals[0].reason) == (0, True)
    assert not am.repair(table, missing=code).proposals


def test_a_difference_without_its_sign_is_no_swap():
    table = votes(200)[["a", "b"]]
    table["a"] += 2200
    table["lead"] = abs(table["a"] - table["b"])
    fixed = am.repair(table)
    assert (len(fixed.changes), len(fixed.problems)) == (0, (table["a"] < table["b"]).sum())
    assert fixed.problems


def test_a_discount_that_the_table_leaves_out_is_not_written_into_the_net():
    table = invoice_lines(100)[["net", "tax", "total"]]
    paid = table.loc[9, "net"] - 12.35
    table.loc[9, ["tax", "total"]] = [round(0.19 * paid, 2), round(paid + round(0.19 * paid, 2), 2)]
    fixed = am.repair(table)
    assert (len(fixed.changes), fixed.proposals[0].column) == (0, "net")


def test_a_lone_deduction_that_looks_like_transposed_digits_is_only_proposed():
    table = league(300)
    table.loc[9] = [46, 30, 6, 10, 69]
    fixed = am.repair(table)
    assert (len(fixed.changes), edits(fixed.proposals)) == (0, [(9, "points", 96)])


@pytest.mark.parametrize(("column", "factor"), [("net", -1), ("qty", 1000)])
@pytest.mark.parametrize("has_typo", [False, True])
def test_refunds_are_kept_and_a_scale_is_changed_only_beside_another_slip(column, factor, has_typo):
    table = invoice_lines(120)[["qty", "price", "net"]]
    table.loc[[10, 60], column] *= factor
    if has_typo:
        table.loc[90] = [7, 53.21, 3172.47]
    fixed = am.repair(table)
    n_meant = 0 if has_typo and column == "qty" else 2
    assert (len(fixed.changes), len(fixed.proposals)) == (has_typo + 2 - n_meant, n_meant)


def test_shares_of_valid_votes_do_not_confirm_their_total():
    table = votes(100)
    table["share"] = (100 * table["a"] / table["total"]).round(1)
    table.loc[9, "total"] += 166
    fixed = am.repair(table)
    assert (len(fixed.changes), fixed.proposals[0][:2]) == (0, (9, "total"))


@pytest.mark.parametrize(("excess", "n_changes"), [(23, 0), (1723, 1)])
def test_a_total_a_little_above_two_breakdowns_is_only_proposed(excess, n_changes):
    table = two_way(60)
    table.loc[9, "total"] += excess
    assert len(am.repair(table).changes) == n_changes


def test_a_capped_total_is_only_proposed():
    table = two_way(60)
    table["total"] = table["total"].clip(upper=table["total"].nlargest(3).iloc[-1])
    fixed = am.repair(table)
    assert (len(fixed.changes), len(fixed.proposals)) == (0, 2)


@pytest.mark.parametrize(("count", "status"), [(3, "proposed"), (17, "repaired")])
def test_a_small_count_that_may_be_suppressed_is_only_proposed(count, status):
    table = two_way(60).astype(float)
    table.loc[9, ["old", "male", "total"]] += count - table.loc[9, "men"]
    table.loc[9, "men"] = np.nan
    assert am.repair(table).status[9] == status
