"""Published tables: none is harmed, and errors that are put into them are repaired."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import assocmem as am

errors = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "injected_errors.py"))
)


@pytest.mark.parametrize("name", [*errors.TUNING, *errors.HELD_OUT])
def test_no_cell_changes(real_data, name):
    fixed = am.repair(errors.read(real_data / "tables", name), budget=0)
    assert (bool(fixed.constraints), list(fixed.changes)) == (True, [])


@pytest.mark.parametrize(
    ("name", "n_seeds", "least"),
    [("oh_county_age_sex_2019", 2, 0.85), ("italy_covid_national", 1, 0.5), ("montreal_election", 20, 0.4)],
)
def test_injected_errors_are_repaired_and_no_change_is_wrong(real_data, name, n_seeds, least):
    counts = errors.score(errors.read(real_data / "tables", name), range(n_seeds))
    assert counts["repaired"] >= least * counts["single"]
    assert not counts["wrong"]
