import csv
import gzip
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest

import assocmem as am
from assocmem.files.exporting import export

STORE = "id,fever,cough,rash,sore throat\nflu,1,1,0,1\ncold,0,1,0,0\nmeasles,1,0,1,0\n"


@pytest.fixture
def store(file):
    return file(STORE, "store.csv")


def column(outcome, name):
    assert outcome.status == 0, outcome.err
    return [row[name] for row in csv.DictReader(io.StringIO(outcome.out))]


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ("", am.Adaptive()),
        ("--rule hamming", am.Hamming()),
        ("--rule Jaccard", am.Jaccard()),
        ("--rule matcher --tolerance any", am.Matcher(None)),
        ("--tolerance 9", am.Matcher(9)),
        ("--omission 0.3 --commission 0.05", am.Likelihood(omission=0.3, commission=0.05)),
    ],
)
def test_streamed_answers_are_those_of_the_library(cli, tmp_path, options, rule):
    rng = np.random.default_rng(0)
    patterns, cues = (am.Patterns.from_array(rng.random((n, 24)) < 0.3) for n in (50, 900))
    export(tmp_path / "store.fps", [patterns])
    np.save(tmp_path / "cues.npy", cues.to_array())
    outcome = cli("recall", tmp_path / "store.fps", tmp_path / "cues.npy", *options.split())
    assert outcome.out.startswith("cue,rank,id,status,matched,missing,extra")
    expected = am.Memory(patterns).recall(cues, rule=rule).to_columns()
    for name in ("cue", "rank", "id", "status", "matched", "missing", "extra"):
        assert column(outcome, name) == ["" if each is None else str(each) for each in expected[name]]


CUES = {
    "wide": "cue,Rash,FEVER,sore throat,cough,label,x\na,1,0,0,0,measles,17.5\nb,0,1,1,,flu,3\n",
    "long": "cue,label,feature\na,measles,rash\nb,flu,fever\nb,flu,sore throat\n",
    "list": 'cue,label,present\na,measles,rash\nb,flu,"Sore Throat, fever, Fever"\n',
    "bits": "cue,label,word\na,measles,0010\nb,flu,1001\n",
}


@pytest.mark.parametrize("text", CUES.values(), ids=CUES)
def test_cues_match_the_store_by_name_in_any_layout(cli, store, file, text):
    outcome = cli("recall", store, file(text))
    assert [column(outcome, name) for name in ("cue", "id", "matched", "extra")] == [
        ["a", "b"],
        ["measles", "flu"],
        ["1", "2"],
        ["0", "0"],
    ]
    assert "100.0% (2 of 2)" in outcome.err


def test_typed_cues_are_names_or_bits(cli, store):
    cues = ["sore throat", "Rash, fever", "cough fever", "0100"]
    outcome = cli("recall", store, *(word for cue in cues for word in ("--cue", cue)), "--explain")
    assert column(outcome, "cue") == cues
    assert column(outcome, "id") == ["flu", "measles", "flu", "cold"]
    assert column(outcome, "missing_features") == ["fever; cough", "", "sore throat", ""]
    assert 'took "Rash" for the store\'s "rash"' in outcome.err


def test_letter_case_counts_where_the_store_has_both_spellings(cli, file):
    outcome = cli(
        "recall", file("id,Ab,aB,c\np,1,0,1\nq,0,1,1\n"), "--cue=aB,c", "--cue=ab,c", "--rule=hamming"
    )
    assert column(outcome, "extra") == ["0", "1"]


def test_unknown_and_lacking_features_are_reported(cli, store, file):
    outcome = cli("recall", store, file("cue,rash,fever,cogh\na,1,1,1\n"))
    assert column(outcome, "extra") == ["1"]
    assert 'counted as extra: "cogh" (the nearest is "cough")' in outcome.err
    assert 'taken as 0: "cough", "sore throat"' in outcome.err


@pytest.mark.parametrize("top", [1, 2])
def test_a_cue_without_an_answer_keeps_its_row_and_points_to_the_default_rule(cli, store, top):
    outcome = cli("recall", store, "--cue", "cough,rash", "--cue", "cough", "--rule", "matcher", "--top", top)
    assert column(outcome, "id") == ["", "cold", "flu"][: top + 1]
    assert column(outcome, "status")[0] == "none"
    assert "2 cues: 1 found, 1 none" in outcome.err
    assert "--rule adaptive" in outcome.err


def test_cues_without_ids_are_numbered_across_batches(cli, store, file, small_chunks, monkeypatch):
    monkeypatch.setattr("assocmem.files.cues.CUES_A_BATCH", 10)
    outcome = cli("recall", store, file("present\n" + "rash;fever\n" * 50))
    assert column(outcome, "cue") == list(map(str, range(50)))


@pytest.mark.parametrize(
    ("option", "ids"),
    [("--supersets", ["flu"]), ("--subsets", ["cold"]), ("--radius=2", ["flu", "cold", "measles"])],
)
def test_screen_lists_every_hit(cli, store, option, ids):
    assert column(cli("screen", store, "--cue", "fever,cough", option), "id") == ids


def test_a_column_option_serves_whichever_file_has_the_column(cli, store, file):
    cues = file("who,seen,unseen\na,rash fever,cough\nb,cough,rash\n")
    assert column(cli("recall", store, cues, "--features-column", "seen"), "id") == ["measles", "cold"]
    assert column(cli("recall", store, cues, "--ignore", "unseen", "--id-column", "id"), "cue") == ["a", "b"]
    assert (
        'no column "sen" for --features-column' in cli("recall", store, cues, "--features-column", "sen").err
    )


@pytest.mark.parametrize(
    ("cues", "options", "message"),
    [
        ("cue,word\na,011\n", "", "line 2.*got 3 bits, but the store's patterns have 4"),
        ("0,1,1\n1,0,0\n", "", "got 3 bits, but the store's patterns have 4"),
        ("cue,rash,fever\na,1,maybe\n", "", 'line 2, column "fever": expected 0 or 1'),
        ("cue,present\na,itch sneeze\n", "", 'no feature is in the store: got "itch", "sneeze"'),
        ("cue,feature\na,p q\nb,r s\n", "", "--cue-layout"),
        ("", "", "the file is empty"),
        (None, "", "give either"),
        (None, "missing.csv", "No such file"),
        (None, "--cue 01", "got 2 bits"),
        (None, "--cue rash --rule hamming --tolerance 1", "--tolerance belongs to --rule matcher"),
        (None, "--cue rash --omission 0.1", "needs --omission and --commission"),
        (None, "--cue rash --encoding klingon", "--encoding names no text encoding"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(cli, store, file, tmp_path, cues, options, message):
    output = tmp_path / "out.csv"
    outcome = cli("recall", store, *([] if cues is None else [file(cues)]), *options.split(), "-o", output)
    assert outcome.status == 2
    assert re.fullmatch(f"error: .*{message}.*\n", outcome.err)
    assert not output.exists()


def test_a_saved_memory_answers_as_its_file_does(cli, store, file, tmp_path):
    am.Memory(am.read(store)).save(saved := tmp_path / "store.amem")
    cues = file(CUES["list"])
    assert column(cli("recall", saved, cues), "id") == ["measles", "flu"]
    assert "--cue-layout" in cli("recall", saved, cues, "--layout", "list").err


def test_bits_cannot_be_matched_to_features_that_have_no_order(cli, file):
    assert "no order" in cli("recall", file("id,features\na,p q\n"), "--cue", "01").err


def test_the_output_never_replaces_an_input(cli, store):
    assert cli("recall", store, "--cue", "rash", "-o", store).status == 2
    assert store.read_text() == STORE


def test_an_id_stays_text_in_every_kind_of_output(cli, file, tmp_path, monkeypatch):
    name = "=[red]:smile:\x1b[2J"
    arguments = "recall", file(f"id,p,q\n{name},1,0\nother,0,1\n"), "--cue", "p"
    assert column(cli(*arguments), "id") == ["'" + name]
    cli(*arguments, "-o", tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["id"] == name
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli(*arguments).out
    assert r"=[red]:smile:\x1b[2J" in shown
    assert "\x1b[2J" not in shown


def test_gzipped_standard_input_works_and_no_heavy_library_loads(store):
    script = "import sys; from assocmem.cli.app import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "recall", store, "-"]
    done = subprocess.run(
        command, input=gzip.compress(CUES["bits"].encode()), capture_output=True, check=True
    )
    *rows, modules = done.stdout.decode().splitlines()
    assert [row.split(",")[2] for row in rows] == ["id", "measles", "flu"]
    assert not {"scipy.sparse", "pandas", "narwhals", "rich.table", "python_calamine"} & set(modules.split())


@pytest.mark.parametrize(
    ("store", "cues", "percent"),
    [
        ("diseases-small/diseases.csv", "diseases-small/cues.csv", 59.4),
        ("signs/signs395.csv", "signs/cues395_omitted.csv", 62.2),
        ("glove/signer1_store.csv", "glove/signer1_fit.csv", 35.7),
    ],
)
def test_real_files_work_as_they_are(cli, real_data, store, cues, percent):
    outcome = cli("recall", real_data / store, real_data / cues, "--rule", "adaptive")
    right = np.equal(column(outcome, "id"), column(outcome, "label"))
    assert 100 * right.mean() == pytest.approx(percent, abs=2)
    assert f"{right.mean():.1%}" in outcome.err


@pytest.mark.parametrize("cue", ["1,0,1,0", "1 0 1 0", "[1, 0, 1, 0]"])
def test_typed_bits_may_be_spaced_out(cli, file, cue):
    store = file("id,bits\nfirst two,1100\nodd,1010\n")
    assert column(cli("recall", store, "--cue", cue), "id") == ["odd"]


def test_numbered_features_in_cues_are_not_taken_for_bits(cli, file):
    store = file("id,feature\na,10\na,7\nb,11\nb,8\n", "store.csv")
    assert column(cli("recall", store, file("cue,genes\np,11\nq,10\n")), "id") == ["b", "a"]


@pytest.mark.parametrize(
    "text", ["fever,rash\nfever,cough\n", "fever,rash\ncough,sore throat\n", "rash\ncough\n"]
)
def test_bare_lines_of_names_are_no_table(cli, store, file, text):
    assert "choose basket with --cue-format" in cli("recall", store, file(text)).err
    assert column(cli("recall", store, file(text), "--cue-format", "basket"), "cue") == ["0", "1"]


def test_output_to_a_descriptor_keeps_the_file_behind_it(cli, store, file):
    log = file("earlier\n", "log")
    with log.open("a") as stream:
        assert cli("recall", store, "--cue", "rash", "-o", f"/dev/fd/{stream.fileno()}").status == 0
    assert log.read_text().startswith("earlier\ncue,rank")


def test_a_narrow_terminal_shows_explanations_with_whole_names(cli, file, monkeypatch):
    names = [f"[b]HP:{number:07}" for number in range(12)]
    store = file(f"id,features\nOMIM:105120,{' '.join(names)}\nother,a b c\n")
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("recall", store, "--cue", ",".join(names[:5]), "--explain").out
    assert all(text in shown for text in ["OMIM:105120", "5 matched", "7 missing", *names[5:]])


def test_an_archive_other_than_gzip_is_named(cli, tmp_path):
    (tmp_path / "store.csv.bz2").write_bytes(b"BZh91AY")
    outcome = cli("recall", tmp_path / "store.csv.bz2", "--cue", "a")
    assert (outcome.status, "only gzip" in outcome.err) == (2, True)


def test_a_number_label_written_as_a_float_names_its_id(cli, tmp_path):
    (tmp_path / "store.csv").write_text("id,a,b\n7,1,0\n8,0,1\n")
    (tmp_path / "cues.csv").write_text("cue,label,a,b\nx,7.0,1,0\ny,,0,1\n")
    assert "100.0% (1 of 1)" in cli("recall", tmp_path / "store.csv", tmp_path / "cues.csv").err


def test_rates_may_be_percentages(cli, tmp_path):
    (tmp_path / "store.csv").write_text("id,a,b,c\nx,1,1,0\ny,0,1,1\n")
    percent, plain = (
        cli(
            "recall",
            tmp_path / "store.csv",
            "--cue",
            "a",
            "--omission",
            lost,
            "--commission",
            gained,
            "--min-confidence",
            least,
        )
        for lost, gained, least in [("30%", "1%", "90%"), ("0.3", "0.01", "0.9")]
    )
    assert percent == plain
    assert "a,1,x," in plain.out
