"""Work and memory grow no faster than the table."""

import numpy as np
import pandas as pd
from made_tables import TWO_WAY_SUMS, two_way, with_total_row

import assocmem as am
from assocmem.tables.draft import Draft
from assocmem.tables.locate.verdicts import MAX_LISTED, Ledger


def test_rows_of_several_errors_do_not_each_add_up_the_whole_column(monkeypatch):
    """The cells that are read grow with the table, and not with its square."""
    take, n_read = Draft.take, []
    monkeypatch.setattr(Draft, "take", lambda *given: n_read.append(len(given[2])) or take(*given))

    def cells_read(n_rows):
        right = with_total_row(pd.concat([pd.Series(["p"] * n_rows, name="place"), two_way(n_rows)], axis=1))
        wrong = right.copy()
        wrong.loc[: n_rows - 1 : 50, ["boys", "women"]] += [37, 411]
        n_read.clear()
        assert am.repair(wrong, [*TWO_WAY_SUMS, 'sum(boys, women) at place = "Total"']).table.equals(right)
        return sum(n_read)

    assert cells_read(8000) < 5 * cells_read(2000)


def test_a_row_with_hundreds_of_repairs_holds_only_those_that_are_listed(monkeypatch):
    add, n_held = Ledger.add, []
    monkeypatch.setattr(Ledger, "add", lambda *given: n_held.append(len(given[1].repairs)) or add(*given))
    table = pd.DataFrame(np.random.default_rng(0).integers(1000, 1100, (1, 24))).add_prefix("c")
    sums = [" + ".join(half) + " = 12000" for half in (table.columns[:12], table.columns[12:])]
    (problem,) = am.repair(table, sums).problems
    assert (problem.reason, len(problem.candidates)) == ("144 repairs are equally small", MAX_LISTED)
    assert max(n_held) <= 1 + MAX_LISTED


def test_the_budget_covers_rows_with_very_many_repairs():
    table = pd.DataFrame(np.random.default_rng(0).integers(1001, 1100, (300, 12))).add_prefix("c")
    sums = [" + ".join(half) + " = 6000" for half in (table.columns[:6], table.columns[6:])]
    ample, spent = (am.repair(table, sums, budget=budget) for budget in (600, 0))
    assert ample.problems[-1].reason == spent.problems[0].reason == "36 repairs are equally small"
    assert spent.problems[-1].reason == "5 or more repairs are equally small"
    assert (spent.status[-1], len(spent.changes)) == ("ambiguous", 0)
