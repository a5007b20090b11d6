"""The similarity commands print what Python's calls return."""

import io

import numpy as np
import pandas as pd
import pytest

import assocmem as am


@pytest.fixture
def store(tmp_path):
    ones = np.repeat(np.random.default_rng(0).random((8, 30)) < 0.4, 5, axis=0)
    ones ^= np.random.default_rng(1).random(ones.shape) < 0.05
    frame = pd.DataFrame(ones * 1, columns=[f"f{n}" for n in range(30)], index=[f"m{n}" for n in range(40)])
    frame.to_csv(tmp_path / "store.csv", index_label="id")
    (tmp_path / "ids.txt").write_text("m1\nm2\nm7\nm30\n")
    return tmp_path / "store.csv"


def assert_prints(outcome, result):
    assert outcome.status == 0, outcome.err
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(outcome.out)), result.to_frame(), check_dtype=False)


def test_each_command_equals_its_call(store, cli):
    memory, patterns, chosen = am.Memory(am.read(store)), am.read(store), store.with_name("ids.txt")
    ids, dice = ["m1", "m2", "m7", "m30"], am.Tversky(0.5, 0.5)
    assert_prints(cli("neighbors", store), memory.neighbors())
    assert_prints(cli("neighbors", store, "--min-score", 0.8), memory.neighbors(None, min_score=0.8))
    assert_prints(
        cli("neighbors", store, "-k", 2, "--alpha", 0.5, "--beta", 0.5, "--among", chosen),
        memory.neighbors(2, rule=dice, among=ids),
    )
    assert_prints(cli("clusters", store), memory.clusters())
    assert_prints(
        cli("clusters", store, "--method", "connected", "--rule", "hamming", "--min-score", -3),
        memory.clusters(-3, method="connected", rule=am.Hamming()),
    )
    assert_prints(
        cli("recall", store, store, "--rule", "jaccard", "--min-score", 0.75, "--among", chosen),
        memory.search(patterns, None, rule=am.Jaccard(), min_score=0.75, among=ids).with_unanswered(),
    )
    assert_prints(
        cli("screen", store, store, "--radius", 4, "--among", chosen), memory.within(patterns, 4, among=ids)
    )


def test_finding_nothing_says_what_to_try(store, cli):
    everything = ",".join(f"f{n}" for n in range(30))
    assert "--alpha 1 --beta 0" in cli("screen", store, "--cue", everything, "--supersets").err
    assert "larger --radius" in cli("screen", store, "--cue", everything, "--radius", 1).err
    assert (
        "without --min-score"
        in cli("recall", store, "--cue", everything, "--rule", "jaccard", "--min-score", 0.9).err
    )
    assert "Tversky(1, 0)" in repr(am.Memory(am.read(store)).supersets(np.ones(30)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["neighbors", "--min-score", 70], "between 0 and 1"),
        (["neighbors", "--rule", "tversky"], "needs --alpha and --beta"),
        (["clusters", "--alpha", -1, "--beta", 1], "alpha must be between 0"),
        (["clusters", "--rule", "hamming", "--alpha", 1], "--alpha belongs to --rule tversky"),
        (["recall", "--cue", "f1", "--among", "strangers.txt"], "'m99' in `among` is not in this memory"),
    ],
)
def test_bad_input_is_an_error_and_no_file(store, cli, monkeypatch, options, message):
    monkeypatch.chdir(store.parent)
    store.with_name("strangers.txt").write_text("m1\nm99\n")
    outcome = cli(options[0], store, *options[1:], "-o", "out.csv")
    assert outcome.status == 2
    assert message in outcome.err.splitlines()[-1]
    assert not store.with_name("out.csv").exists()
