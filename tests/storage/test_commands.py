"""build, add, remove, info and export."""

import csv
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from stores import files_of, flip_bit, held, leftovers, random_bits

import assocmem as am
from assocmem.core import bits as core_bits
from assocmem.core.names import IdColumn
from assocmem.memory.memory import memory_of
from assocmem.memory.stored import segments
from assocmem.memory.stored.blocks import Block

SIGNS = "id,feature,frequency\nflu,fever,0.9\nflu,cough,0.5\n007,rash,\n7,cough,1\n"


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def path(cli, tmp_path):
    (tmp_path / "signs.csv").write_text(SIGNS)
    assert "m.amem: saved 3 patterns of 3 features" in cli("build", "signs.csv", "-o", "m.amem").err
    return tmp_path / "m.amem"


def refusal(outcome):
    assert (outcome.status, outcome.out) == (2, "")
    [line] = outcome.err.splitlines()
    return line


def test_a_memory_is_built_changed_described_and_exported(cli, path):
    path.with_name("more.csv").write_text("id,features\ngout,swelling;FEVER\n")
    added = cli("add", "m.amem", "more.csv").err
    assert 'added 1 pattern and 2 new features ("swelling", "FEVER")' in added
    assert "removed 1 pattern; it now holds 3 patterns" in cli("remove", "m.amem", "7").err
    expected = [
        ("flu", {"fever": 0.9, "cough": 0.5}),
        ("007", {"rash": None}),
        ("gout", {"FEVER": None, "swelling": None}),
    ]
    assert held(am.load(path)) == expected

    facts = dict(csv.reader(cli("info", "m.amem").out.splitlines()))
    assert (facts["patterns"], facts["features"], facts["frequencies"]) == ("3", "5", "yes")
    assert int(facts["bytes"]) == sum(map(len, files_of(path).values()))
    for name in "out.csv", "out.jsonl.gz", "out.npz":
        assert cli("export", "m.amem", "-o", name).status == 0
        assert held(am.Memory(am.read(name))) == expected
    assert cli("export", "m.amem").out == path.with_name("out.csv").read_text()


def test_recall_and_screen_take_a_saved_memory(cli, path):
    for command in ["recall"], ["screen", "--supersets"]:
        saved, plain = (cli(*command, store, "--cue", "cough") for store in ("m.amem", "signs.csv"))
        assert saved.out == plain.out
        assert "cough,1,7," in saved.out


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("sore throat", ["sore throat"]),
        ("cough rash", ["cough", "rash"]),
        ("stiff neck", ["stiff neck"]),
        ("pain, severe", ["pain, severe"]),
        ("sore throat, stiff neck", ["sore throat", "stiff neck"]),
    ],
)
def test_one_added_row_is_split_as_the_stored_names_suggest(cli, tmp_path, cell, names):
    am.Memory({"flu": {"sore throat", "pain, severe", "cough", "rash"}}).save("m.amem")
    (tmp_path / "one.csv").write_text(f'id,features\nnew,"{cell}"\n')
    assert cli("add", "m.amem", "one.csv").status == 0
    assert am.load("m.amem").patterns.to_lists()[1] == names


def test_an_addition_is_all_or_nothing(cli, path):
    before = files_of(path)
    path.with_name("good.csv").write_text("id,features\ngout,swelling;pain\n")
    assert "signs.csv: id 'flu' is already" in refusal(cli("add", "m.amem", "good.csv", "signs.csv"))
    assert "absent.csv" in refusal(cli("add", "m.amem", "good.csv", "absent.csv"))
    np.save("bare.npy", np.eye(3, dtype=bool))
    assert "these bits have no names" in refusal(cli("add", "m.amem", "bare.npy"))
    assert "'nobody' is not in this memory" in refusal(cli("remove", "m.amem", "flu", "nobody"))
    assert "give the ids" in refusal(cli("remove", "m.amem"))
    assert files_of(path) == before


def test_typed_ids_find_the_numbers_of_a_store(cli, tmp_path):
    am.Memory(np.eye(4, dtype=bool), ids=[7, -3, 2**40, 9], features=list("abcd")).save("m.amem")
    (tmp_path / "twin.csv").write_text("id,a,b,c,d\n7,1,1,0,0\n")
    assert "id 7 is already" in refusal(cli("add", "m.amem", "twin.csv"))
    assert "'007' is not in" in refusal(cli("remove", "m.amem", "007"))
    (tmp_path / "ids.txt").write_bytes(f"\ufeff{2**40} \r\n\r\n7\r\n".encode())
    assert cli("remove", "m.amem", "--from", "ids.txt", "--", "-3").status == 0
    assert cli("add", "m.amem", "twin.csv").status == 0
    with am.edit("m.amem") as memory:
        assert memory.ids.tolist() == [9, 7]
        with pytest.raises(ValueError, match="id 7 is already"):
            memory.add({"7": {"a"}})


def test_a_memory_of_format_1_may_hold_both_a_number_and_its_spelling(cli):
    contents = am.Memory(np.eye(3, dtype=bool)).contents
    block = Block(contents.segments[0].block.bits, IdColumn(np.array([7, "7", "x"], object)))
    memory_of(replace(contents, segments=(segments.Segment(block),))).save("m.amem")
    assert "as a number and as text" in refusal(cli("remove", "m.amem", "7"))
    with am.edit("m.amem") as memory:
        memory.remove("7")
    assert am.load("m.amem").ids.tolist() == [7, "x"]


def test_a_build_that_fails_keeps_what_was_there(cli, path):
    before = files_of(path)
    path.with_name("bad.csv").write_text("id,a,b\nx,1,0\ny,1,0\nz,0,2\n")
    path.with_name("empty.fps").write_text("#FPS1\n#num_bits=8\n")
    for target in "m.amem", "new.amem":
        assert "bad.csv, line 4" in refusal(cli("build", "bad.csv", "-o", target, "--overwrite"))
        assert "empty.fps" in refusal(cli("build", "empty.fps", "-o", target, "--overwrite"))
    for target in "signs.csv", ".":
        assert "not a saved memory" in refusal(cli("build", "signs.csv", "-o", target))
    assert "--overwrite replaces it" in refusal(cli("build", "signs.csv", "-o", "m.amem"))
    assert "would change the input" in refusal(cli("export", "m.amem", "-o", "m.amem/out.csv"))
    assert files_of(path) == before
    assert {file.name for file in path.parent.iterdir()} == {"m.amem", "signs.csv", "bad.csv", "empty.fps"}
    assert (
        "in place of the memory that was there"
        in cli("build", "signs.csv", "-o", "m.amem", "--overwrite").err
    )


def test_every_command_refuses_a_damaged_store(cli, path):
    flip_bit(next(path.glob("patterns-*")), 130)
    for command, *rest in (
        ["info"],
        ["export"],
        ["add", "signs.csv"],
        ["remove", "flu"],
        ["recall", "--cue", "rash"],
    ):
        assert "damaged: patterns-" in refusal(cli(command, "m.amem", *rest))


def test_building_from_a_memory_rescues_one_whose_index_is_lost(cli, tmp_path):
    bits = random_bits(3000, 256)
    am.Memory(bits).save("m.amem")
    next((tmp_path / "m.amem").glob("index-*")).unlink()
    assert "is missing" in refusal(cli("info", "m.amem"))
    assert cli("build", "m.amem", "-o", "m.amem").status == 0
    assert np.array_equal(am.load("m.amem").patterns.to_array(), bits)


def test_other_kinds_of_memory_are_described_and_otherwise_refused(cli, path):
    am.classic.Hopfield(8).save("net.amem")
    assert "Hopfield(n_features=8" in cli("info", "net.amem").out
    for command, *rest in ["export"], ["add", "signs.csv"], ["recall", "--cue", "1"]:
        assert "this is a saved Hopfield" in refusal(cli(command, "net.amem", *rest))


def test_a_build_holds_only_a_few_batches_in_memory(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "MAX_MERGED_ROWS", 4096)
    monkeypatch.setattr(core_bits, "_CHUNK_BITS", 2**18)
    monkeypatch.setattr("assocmem.storage.bundle.MIN_MAPPED_BYTES", 1)
    rows, peaks = np.random.default_rng(0).integers(256, size=(80_000, 64), dtype=np.uint8), []
    for n_rows in 20_000, 20_000, 80_000:
        lines = (f"{row.tobytes().hex()}\tm{n}\n" for n, row in enumerate(rows[:n_rows]))
        (tmp_path / "big.fps").write_text("#FPS1\n#num_bits=512\n" + "".join(lines))
        tracemalloc.start()
        assert cli("build", "big.fps", "-o", "m.amem", "--overwrite").status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < rows[20_000:].nbytes / 2
    assert not leftovers(tmp_path / "m.amem")
    patterns = am.load("m.amem").patterns
    assert np.array_equal(patterns.bits.words.view(np.uint8), rows)
    assert patterns.ids.tolist() == [f"m{n}" for n in range(len(rows))]


def test_keeping_a_memory_reads_standard_input_and_needs_no_numba(tmp_path):
    script = """
import sys
from assocmem.cli.app import main
for command in "build - -o m.amem", "remove m.amem flu", "info m.amem", "export m.amem":
    assert main(command.split()) == 0
assert not {"numba", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], input=SIGNS.encode(), check=True, capture_output=True)
    assert am.load(tmp_path / "m.amem").ids.tolist() == ["007", "7"]
