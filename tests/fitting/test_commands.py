import csv
import io
import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SIGNS, CUES, FLAVOURS = (EXAMPLES / f"{name}.csv" for name in ("hand_signs", "glove_cues", "flavours"))


def rows_of(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


@pytest.fixture
def noise(cli, tmp_path):
    assert cli("fit", SIGNS, CUES, "-o", tmp_path / "noise.json").status == 0
    return tmp_path / "noise.json"


@pytest.mark.parametrize("top", [1, 3])
def test_recall_estimates_its_wrong_answers(cli, noise, top):
    outcome = cli("recall", SIGNS, CUES, "--noise", noise, "--min-confidence", 0.8, "--top", top)
    found = [row for row in rows_of(outcome) if row["status"] == "found"]
    assert min(float(row["confidence"]) for row in found) >= 0.8
    expected, n_found = re.search(r"expect about ([\d.]+) of the (\d+) found", outcome.err).groups()
    assert int(n_found) == len(found)
    assert float(expected) == pytest.approx(sum(1 - float(row["confidence"]) for row in found), abs=0.06)
    assert abs(sum(row["id"] != row["label"] for row in found) - float(expected)) < 3 * float(expected) ** 0.5


def test_fit_can_ignore_the_labels(cli):
    outcome = cli("fit", SIGNS, CUES, "--no-labels")
    assert '"format": "assocmem noise"' in outcome.out
    assert "cues without labels" in outcome.err


def test_evaluate_reports_and_draws(cli, tmp_path):
    outcome = cli("evaluate", SIGNS, CUES, "--group", "label", "--plot", tmp_path / "rules.svg")
    assert max(rows_of(outcome), key=lambda row: float(row["top_1"]))["rule"] == "fitted"
    assert "in 22 groups" in outcome.err
    assert "<svg" in (tmp_path / "rules.svg").read_text()


def test_evaluate_simulates_the_damage_that_is_asked_for(cli):
    scores = {row["rule"]: row for row in rows_of(cli("evaluate", SIGNS, "--omission", 0))}
    assert scores["matcher"]["top_1"] == "1.0"


@pytest.mark.parametrize(
    "text",
    [
        "cue,sweet,sour,bitter,salty,savoury\nx,1,2.5,,4,0\n",
        "Tasting notes\n\nSalty;Cue;SOUR;sweet;savoury;note\n4;x;2,5;1;NA;crisp\n",
    ],
)
def test_levels_reads_values_however_they_are_saved(cli, tmp_path, text):
    (tmp_path / "cues.csv").write_text(text)
    row, *_ = rows_of(cli("recall", FLAVOURS, tmp_path / "cues.csv", "--levels", 8, "--rule", "matcher"))
    assert (row["cue"], row["id"], row["extra"]) == ("x", "dill pickle", "0")


def test_levels_takes_typed_cues(cli):
    typed = ("--cue", "sweet=4, Bitter=3", "--cue", "4,,3,,")
    assert [row["id"] for row in rows_of(cli("screen", FLAVOURS, *typed, "--levels", 8, "--supersets"))] == [
        "tonic water"
    ] * 2


def test_bad_input_gives_one_line_and_no_file(cli, noise, tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    other = write("other.csv", SIGNS.read_text().replace(",0", ",x").replace(",1", ",0").replace(",x", ",1"))
    mislabelled = write("mislabelled.csv", CUES.read_text() + "Z,spread\n")
    few = write("few.csv", "label,present\nA,spread\nB,down spread\n")
    for arguments, message in [
        (("recall", other, CUES, "--noise", noise), "noise.json was fitted for another store"),
        (("recall", SIGNS, CUES, "--noise", CUES), "glove_cues.csv: expected the JSON"),
        (
            ("recall", SIGNS, CUES, "--noise", noise, "--rule", "hamming"),
            "--noise belongs to --rule likelihood",
        ),
        (("recall", SIGNS, CUES, "--rule", "jaccard", "--min-score", 70), "must be between 0 and 1"),
        (("fit", SIGNS, mislabelled), 'mislabelled.csv: the label "Z" (cue 331 of 331)'),
        (("fit", SIGNS, few), "few.csv: too few cues"),
        (("evaluate", SIGNS, CUES, "--group", "signer"), 'no column "signer"'),
        (("evaluate", SIGNS, "--omission", 2), "omission must be between 0 and 1"),
        (("evaluate", SIGNS, "--plot", "rules.doc"), "expected the name of an image"),
        (
            ("recall", write("bare.csv", "x,1,2\ny,3,4\n"), "--levels", 8, "--cue", "1,2"),
            "give --header-line 0",
        ),
        (("recall", FLAVOURS, "--levels", 8, "--cue", "1,2"), "or 5 values"),
        (
            ("recall", FLAVOURS, write("v.csv", "cue,sweet\na,very\n"), "--levels", 8),
            'line 2, column "sweet"',
        ),
    ]:
        outcome = cli(*arguments, "-o", tmp_path / "out.csv")
        assert (outcome.status, outcome.err.count("\n")) == (2, 1), outcome.err
        assert message in outcome.err
        assert not (tmp_path / "out.csv").exists()


def test_simulated_damage_can_be_a_percentage(cli, tmp_path):
    (store := tmp_path / "store.csv").write_text("id,a,b,c\nx,1,1,0\ny,0,1,1\n")
    assert "Flip(omission=0.3, commission=0.0" in cli("evaluate", store, "--omission", "30%").err


def test_fit_pipes_utf8_in_any_locale(cli, tmp_path, monkeypatch):
    (tmp_path / "store.csv").write_bytes("id,crème,salt,egg\na,1,1,0\nb,0,1,1\n".encode())
    (tmp_path / "cues.csv").write_bytes(("label,crème,salt,egg\n" + "a,1,0,0\nb,0,1,1\n" * 20).encode())
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert cli("fit", tmp_path / "store.csv", tmp_path / "cues.csv").status == 0
    assert '"crème"'.encode() in pipe.buffer.getvalue()
