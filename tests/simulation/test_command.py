import csv
import io
import subprocess
import sys

import pytest

import assocmem as am
from assocmem.cli.sweeps import DECODERS, NETWORKS_AND_RULES

SMALL = ["--features", 32, "--patterns", "50,200", "--omit", 8, "--trials", 200]


def rows_of(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


def test_the_command_gives_the_counts_of_the_library(cli, tmp_path):
    rows = rows_of(
        cli("simulate", "matcher", "Hopfield:learning=projection", *SMALL, "--plot", tmp_path / "p.png")
    )
    memories = [am.Matcher(), am.classic.Hopfield(32, learning="projection")]
    counts = am.simulate(am.Sweep(memories, am.noise.Omit(8), n_patterns=[50, 200]), 200)
    assert [(row["memory"], int(row["errors"])) for row in rows] == [
        (p.setup.memory, p.n_errors) for p in counts
    ]
    exact = am.theory.error_probability(am.Matcher(), am.noise.Omit(8), n_features=32, n_patterns=50)
    assert (float(rows[0]["exact"]), rows[2]["exact"]) == (pytest.approx(exact), "")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_every_binary_memory_runs(cli):
    settings = {"sdm": ":n_addresses=100", "tversky": ":alpha=1.5,beta=10%"}
    names = [name + settings.get(name, "") for name in NETWORKS_AND_RULES]
    names.remove("gold")  # It has patterns of its own.
    task = ["--features", 64, "--clusters", 4, "--patterns", 100, "--omission", "10%", "--trials", 1]
    rows = rows_of(cli("simulate", *names, *task))
    assert len({row["memory"] for row in rows}) == len(names)
    assert "Likelihood(omission=0.1, commission=0.0)" in [row["memory"] for row in rows]


@pytest.mark.parametrize(
    "task",
    [
        "--features 32 --patterns 1,000 --omission 0,05 --density 25%",
        "--features 2^5 --patterns 1e3 --omit 3 --weight 2^3",
        "--groups 16,16 --patterns 1000 --omit 0,5",
        "--groups 16,16 --patterns 1000 --omission 5%,60% --commission 1%",
    ],
)
def test_capacity_reads_the_same_options_alike(cli, task):
    [simulated] = rows_of(cli("simulate", "hamming", *task.split(), "--trials", "1e2"))
    [planned] = rows_of(cli("capacity", "--rule", "hamming", *task.split()))
    assert float(simulated["exact"]) == pytest.approx(float(planned["error"]), rel=1e-3)


def test_a_range_in_one_group_is_the_axis_of_the_plot(cli, tmp_path):
    task = "--groups", "16,16", "--omission", "5%,20%:60%:20%", "--patterns", 100, "--trials", 100
    cli("simulate", "matcher", "likelihood", *task, "-o", tmp_path / "counts.csv")
    axes = am.plot.error_rates(am.Counts.read(tmp_path / "counts.csv"), exact=False)
    assert axes.get_xlabel() == "rate of omission in group 2"
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert labels == ["Matcher", "Likelihood(omission_1=0.05, commission=0.0)", "no error seen"]


def test_every_decoder_runs(cli):
    rows = rows_of(cli("simulate", *DECODERS, "--features", 200, "--perturb", 1, "--trials", 1))
    assert [row["errors"] for row in rows] == ["0"] * len(DECODERS)


def test_a_saved_constraint_memory(cli, tmp_path):
    am.ConstraintMemory(am.constraint.expander(200, 100, rng=0)).save(path := tmp_path / "graph.amem")
    task = ["simulate", "greedy", "--perturb", 25, "--trials", 100]
    assert rows_of(cli(*task, "--graph", path)) == rows_of(cli(*task, "--features", 200))


def test_resume_and_merge(cli, tmp_path):
    kept, other = tmp_path / "kept.csv", tmp_path / "other.csv"
    cli("simulate", "hamming", *SMALL, "--resume", kept)
    longer = rows_of(cli("simulate", "hamming", *SMALL, "--trials", 300, "--resume", kept))
    assert longer == rows_of(cli("simulate", "hamming", *SMALL, "--trials", 300))
    cli("simulate", "hamming", *SMALL, "--seed", 1, "-o", other)
    merged = rows_of(cli("simulate", "--merge", kept, "--merge", other, "--merge", kept))
    assert [(row["trials"], row["exact"]) for row in merged] == [("500", row["exact"]) for row in longer]
    assert "would change the input" in cli("simulate", "--merge", kept, "-o", kept).err


def test_a_terminal_gets_a_narrow_table(cli, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    outcome = cli("simulate", "matcher", "hamming", *SMALL)
    assert "noise: Omit(count=8)" in outcome.err
    assert outcome.out.split()[:7] == ["memory", "stored", "errors", "rate", "low", "high", "exact"]
    outcome = cli("simulate", "matcher", "--features", 32, "--patterns", 50, "--omission", "0.1,0.2")
    assert "commission: 0.0" in outcome.err
    assert outcome.out.split()[:3] == ["memory", "omission", "errors"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a memory"),
        ("hopfeld", 'no memory "hopfeld"'),
        ("matcher --patterns 5 --omit 1", "need --features"),
        ("matcher --features 8 --patterns 5", "give one kind of noise"),
        ("matcher --features 8 --patterns 5 --omit 1 --flip 0.1", "give one kind of noise"),
        ("matcher --features 8 --patterns 5,15,000 --omit 1", "a comma separates values"),
        ("matcher --features 8 --patterns 2.5 --omit 1", "must be a whole number"),
        ("matcher --features 8 --patterns 1:9 --omit 1", "expected a range such as"),
        ("matcher --features 8 --patterns 1:9:0 --omit 1", "a range must rise"),
        ("matcher --features 8 --patterns 1:1e9:1 --omit 1", "at most 10,000 steps"),
        ("matcher --features 8 --patterns 2^55 --omit 1", "too large to simulate"),
        ("matcher --features 8 --patterns 5 --flip 10", "between 0 and 1"),
        ("matcher --features 8 --patterns 5 --omit 1 --plot x.doc", "name of an image"),
        ("matcher --features 8 --patterns 5 --omit 1 --resume x.jsonl", "must end in .csv"),
        ("matcher --features 8 --patterns 5 --perturb 1", "--perturb is for a constraint memory"),
        ("matcher:tol=1 --features 8 --patterns 5 --omit 1", "it has tolerance, rank"),
        ("sdm:radius=wide --features 8 --patterns 5 --omit 1", "radius must be a whole number"),
        ("clique --features 8 --patterns 5 --omit 1", "clique needs --clusters"),
        ("likelihood --features 8 --patterns 5 --omit 1", "likelihood needs rates"),
        ("clique --features 10 --clusters 3 --patterns 5 --omit 1", "do not divide into 3"),
        ("bam:n_outputs=4 --features 16 --weight 6 --patterns 5 --omit 1", "weight must be at most 4"),
        ("matcher --features 8 --patterns 5 --omit 1 --plot absent/x.png", "there is no folder absent"),
        ("matcher --groups 4,4 --patterns 5 --omit 1,2,3", "3 values for 2 groups"),
        ("matcher --groups 4,4 --features 9 --patterns 5 --omit 1,2", "the groups hold 8 features"),
        ("matcher --features 8 --patterns 5 --omit 1 --trials 0", "--trials must be at least 1"),
        ("gold --features 100 --flip 0.1", "GoldMemory has 127 features"),
        ("gold --features 63 --flip 0.1", "n_stages must be odd"),
        ("gold --features 127 --patterns 10 --flip 0.1", "holds exactly 127 patterns"),
        ("gold --features 127 --weight 9 --flip 0.1", "cannot store patterns of weight 9"),
        ("multistate-hopfield --features 8 --patterns 2 --perturb 1", "needs --levels"),
        ("multistate-hopfield --features 8 --patterns 2 --levels 5 --omit 1", "needs the noise Perturb"),
        ("multistate-hopfield:levels=3 --features 8 --patterns 2 --perturb 1 --amplitude 3", "at most 2"),
        ("greedy matcher", "simulate them apart"),
        ("greedy --features 200 --omit 1", "--omit is for a binary memory"),
    ],
)
def test_impossible_parameters_give_one_line(cli, arguments, message):
    outcome = cli("simulate", *arguments.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err


def test_messages_go_through_a_code_and_back(cli):
    task = "--features", 200, "--levels", 16, "--perturb", "2,90", "--trials", 100
    rows = rows_of(cli("simulate", "greedy", *task))
    assert [row["errors"] for row in rows] == ["0", "100"]
    assert "of a code" in rows[0]["patterns"]


def test_every_memory_beside_a_gold_one_stores_its_sequences(cli):
    gold, hebb = rows_of(
        cli("simulate", "gold", "hopfield", "--features", 127, "--flip", "1%", "--trials", 200)
    )
    assert (gold["n_patterns"], gold["patterns"]) == ("127", hebb["patterns"])
    assert float(gold["error_rate"]) < 0.02 < 0.5 < float(hebb["error_rate"])


def test_a_multistate_network_fails_where_it_cannot_hold_the_patterns(cli):
    task = "--features", 20, "--levels", 5, "--patterns", "4,100", "--perturb", 1, "--trials", 100
    assert [row["errors"] for row in rows_of(cli("simulate", "multistate-hopfield", *task))] == ["0", "100"]


def test_help_does_not_load_numba():
    script = (
        "import sys; from assocmem.cli.app import main;"
        "main(['simulate', '--help']); main(['capacity', '--help']); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
