import csv
import json
import subprocess
import sys

import pytest

import assocmem as am
from assocmem import theory
from assocmem.cli.options import parse_count
from assocmem.noise import Flip, Omit


def column(outcome, name):
    assert outcome.status == 0, outcome.err
    return {row["rule"]: row[name] for row in csv.DictReader(outcome.out.splitlines())}


def test_the_papers_example_needs_neither_scipy_nor_numba():
    script = (
        "import sys; from assocmem.cli.app import main;"
        "main('capacity --features 1000 --omit 400 --error 1%'.split());"
        "assert not {'scipy', 'numba'} & sys.modules.keys()"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "matcher,2^80.0," in printed
    assert "hamming,2^26.4," in printed


def test_each_quantity_is_solved_for_from_the_other_three(cli):
    given = {"--features": 40, "--omit": 8, "--error": "5%"}
    given["--patterns"] = theory.capacity(am.Hamming(), Omit(8), n_features=40, max_error=0.05)

    def solve(option, name):
        others = [word for pair in given.items() if pair[0] != option for word in pair]
        return float(column(cli("capacity", "--rule", "Hamming", *others), name)["hamming"])

    assert solve("--patterns", "count") == given["--patterns"]
    assert solve("--features", "features") == 40
    assert solve("--omit", "omit") == 8
    assert 0.049 < solve("--error", "error") <= 0.05


def test_commission_alone_leaves_the_omission_rate_to_solve_for(cli):
    outcome = cli(
        "capacity", "-n", 30, "--patterns", 20, "--error", 0.05, "--commission", "2%", "--rule", "likelihood"
    )
    expected = theory.highest_omission_rate(
        am.Likelihood(0, 0), n_features=30, n_patterns=20, max_error=0.05, commission=0.02
    )
    assert column(outcome, "omission") == {"likelihood": str(expected)}


def test_groups_bring_in_the_likelihood_rule(cli):
    errors = column(cli("capacity", "--groups", "8,8", "--omission", "5%,60%", "--patterns", 20), "error")
    noise, rule = Flip(omission=[0.05, 0.6], group_sizes=[8, 8]), am.Likelihood([0.05] * 8 + [0.6] * 8, 0)
    expected = theory.error_probability(rule, noise, n_features=16, n_patterns=20)
    assert float(errors["likelihood"]) == pytest.approx(expected, rel=1e-3)
    assert float(errors["matcher"]) > 1.2 * expected


def test_a_count_too_long_for_a_float_is_printed(cli):
    outcome = cli("capacity", "-n", 20_000, "--omit", 0, "--rule", "hamming")
    assert column(outcome, "patterns") == {"hamming": "2^19994.4"}
    assert column(outcome, "count")["hamming"].endswith("e6018")


def test_a_rule_without_an_answer_says_why_and_leaves_the_others(cli):
    outcome = cli("capacity", "-n", 100_000, "--omission", 0.4, "--commission", 0.3)
    assert list(column(outcome, "patterns")) == ["hamming"]
    assert "adaptive: this case is too large" in outcome.err
    outcome = cli("capacity", "-n", 30, "--commission", 0.1, "--rule", "matcher")
    assert column(outcome, "count") == {"matcher": "0"}
    assert "--tolerance" in outcome.err


@pytest.mark.parametrize(
    "text", ["1000000", "1e6", "1E+6", "1,000,000", "1 000 000", "1_000_000", "1.000.000", "10^6", "10**6"]
)
def test_counts_are_read_as_typed(text):
    assert parse_count(text, "--patterns") == 10**6


def test_a_store_is_measured(cli, tmp_path):
    store, output = tmp_path / "store.csv", tmp_path / "out.jsonl"
    store.write_text("id,a,b,c,d,e\nbig,1,1,1,0,0\nsmall,1,1,0,0,0\nalone,0,0,0,1,1\n")
    outcome = cli("capacity", store, "--omit", 1, "--rule", "matcher,hamming", "--trials", 900, "-o", output)
    assert outcome.status == 0, outcome.err
    matcher, hamming, big = map(json.loads, output.read_text().splitlines())
    assert (matcher["rule"], matcher["id"], hamming["trials"]) == ("matcher", None, 900)
    assert matcher["low"] < 1 / 9 < matcher["high"]
    assert (big["id"], big["confused_with"]) == ("big", "small")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "two of --patterns, --features"),
        ("-n 10 --omit 1 --patterns 5 --error 1%", "nothing is left"),
        ("-n 10 --omit 11", "cannot omit 11 of 10"),
        ("-n 10 --omit 0.4", "--omit must be a whole number"),
        ("-n 10 --omit -1", "--omit must be a whole number"),
        ("-n 10 --omission 30", "--omission must be between 0 and 1"),
        ("-n 10 --omit 1 --omission 0.1", "cannot go with"),
        ("-n 10 --omit 1 --error 0", "--error must be above 0"),
        ("-n 10 --omit 1 --weight 3 --density 0.3", "not both"),
        ("-n 10 --omit 1 --rule nearest", "--rule must be one of"),
        ("-n 10 --omit 1 --rule likelihood", "needs rates"),
        ("-n 10 --omit 1 --rule hamming --tolerance 2", "belongs to --rule matcher"),
        ("-n 10 --omit 1,2 --groups 4,4", "groups hold 8"),
        ("-n 10 --patterns 1.000", "ambiguous"),
        ("-n 10 --patterns 10^9999999", "at most"),
        ("-n 1e9 --omit 1", "assocmem simulate"),
        ("store.csv", "what noise"),
        ("store.csv --omit 1 --patterns 5", "--patterns is for planning"),
    ],
)
def test_impossible_parameters_get_one_line(cli, arguments, message):
    outcome = cli("capacity", *arguments.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err


def test_a_terminal_gets_the_noise_of_groups_in_one_cell(cli, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    outcome = cli("capacity", "--groups", "16,16", "--omit", "0,5", "--rule", "matcher")
    assert "0,5" in outcome.out.splitlines()[-1].split()


def test_errors_are_resolved_down_to_1e_minus_15(cli):
    def error_at(n_features):
        return column(cli("capacity", "-n", n_features, "--omit", 0, "--patterns", 2), "error")["matcher"]

    assert (error_at(48), error_at(49)) == (f"{2**-49:.4g}", "<1e-15")
