"""Cues mean the same in Python and on the command line, and a cell that is unknown is not absent."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rdkit import DataStructs

import assocmem as am

TESTS = ["gas", "acid", "spore", "slime"]
STORE = "id,gas,acid,spore,slime\nall,1,1,1,1\nsome,1,0,1,0\nother,0,1,0,0\n"


@pytest.fixture
def memory(file):
    return am.Memory(am.read(file(STORE, "store.csv")))


def known_absent(memory, cues):
    """The pattern "all" is missing exactly the features that a cue is known to lack."""
    hits = memory.search(cues, 3, rule=am.Hamming())
    return [set(hits.explain(row).missing) for row in np.flatnonzero(hits.ids == "all")]


def column(outcome, name):
    assert outcome.status == 0, outcome.err
    return [row[name] for row in csv.DictReader(io.StringIO(outcome.out))]


ROW = dict(zip(TESTS, [1, 0, None, None], strict=True))


@pytest.mark.parametrize(
    "cue",
    [
        np.array([1, 0, np.nan, np.nan]),
        np.ma.array([[1, 0, 1, 0]], mask=[[0, 0, 1, 1]]),
        [1, 0, None, pd.NA],
        [[True, False, None, np.nan]],
        ROW,
        pd.Series(ROW),
        pd.Series({"cue": "x", **ROW}),
        pd.DataFrame([ROW]),
        pd.DataFrame([ROW]).astype("boolean"),
        pl.DataFrame([ROW]),
        pd.DataFrame({"cue": ["x", "x"], "feature": ["gas", "acid"], "present": [True, False]}),
    ],
)
def test_a_missing_value_is_unknown(memory, cue):
    assert known_absent(memory, cue) == [{"acid"}]


def test_another_value_beside_nan_is_still_refused(memory):
    with pytest.raises(ValueError, match="row 0, column 2: expected 0 or 1, got 2"):
        memory.recall([[1, np.nan, 2, 0]])


WIDE = "cue,gas,acid,spore,slime\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (WIDE + "a,1,0,,NA\n", [{"acid"}]),
        (WIDE + "a,+,-,?,not tested\n", [{"acid"}]),
        (WIDE + "a,1,0,-,-\n", [{"acid"}]),
        (WIDE + "a,1,NA,NA,NA\n", [set()]),
        (WIDE + "a,x,,,x\n", [{"acid", "spore"}]),
        (WIDE + "a,1,,,\n" * 12 + "b,1,0,0,0\n", [set()] * 12 + [{"acid", "spore", "slime"}]),
        ("cue,gas,acid\na,1,\nb,0,1\n", [{"spore", "slime"}, {"gas", "spore", "slime"}]),
        ("cue,test,result\na,gas,positive\nb,acid,present\na,slime,absent\n", [{"slime"}, set()]),
        ("cue,feature,status\na,Gas,observed\nb,gas,excluded\n", [set(), {"gas"}]),
        ("cue,feature\na,gas\na,acid\n", [{"spore", "slime"}]),
    ],
)
def test_unknown_cells_of_a_file(memory, file, small_chunks, text, expected):
    assert known_absent(memory, am.read_cues(file(text), memory)) == expected
    batches = am.iter_cues(file(text), memory, n_cues=2)
    assert [names for cues in batches for names in known_absent(memory, cues)] == expected


def test_blanks_can_be_declared_absent(memory, file):
    cues = am.read_cues(file(WIDE + "a,1,0,,NA\n"), memory, blanks_absent=True)
    assert known_absent(memory, cues) == [{"acid", "spore", "slime"}]


def test_a_zero_far_below_blanks_that_were_answered_is_refused(memory, file, small_chunks, monkeypatch):
    monkeypatch.setattr("assocmem.inputs.layouts.MAX_WAITING_ROWS", 10)
    with pytest.raises(am.FileFormatError, match=r'line 2, column "acid".*blanks_absent='):
        am.read_cues(file(WIDE + "a,1,,,\n" * 40 + "b,1,0,0,0\n"), memory)


def test_a_cue_cannot_both_have_and_lack_a_feature(memory, file):
    with pytest.raises(am.FileFormatError, match='"a" has "gas" as both'):
        am.read_cues(file("cue,feature,present\na,gas,1\na,gas,0\n"), memory)
    with pytest.raises(ValueError, match='"GAS" as both'):
        am.parse_cues("gas", memory, absent="GAS")


def test_absent_features_can_be_typed(cli, memory, tmp_path):
    assert known_absent(memory, am.parse_cues("gas", memory, absent="Acid, slime")) == [{"acid", "slime"}]
    outcome = cli("recall", tmp_path / "store.csv", "--cue", "gas", "--absent", "acid", "--rule", "hamming")
    assert (column(outcome, "id"), column(outcome, "missing")) == (["some"], ["0"])
    assert (
        "each cue needs one"
        in cli("recall", tmp_path / "store.csv", "--cue=gas", "--cue=acid", "--absent=slime").err
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_rows_of_a_cue_may_lie_anywhere(memory, file, seed):
    rows = [f"s{n},gas\n" for n in range(1500)] + ["s0,spore\n"]
    order = np.random.default_rng(seed).permutation(rows) if seed else rows
    cues = am.read_cues(file("isolate,test\n" + "".join(order)), memory)
    best = memory.recall(cues, rule=am.Hamming())
    assert (len(cues), best.matched[cues.ids == "s0"].tolist()) == (1500, [2])


def test_names_are_matched_by_one_rule(cli, file):
    store = file("id,features\nfirst,ABC1;sore throat;F9\nsecond,F9;Co;CO\n", "store.csv")
    memory, names = am.Memory(am.read(store)), ["Abc1", "Sore_Throat", "co"]
    for cues in (
        [set(names)],
        pd.DataFrame([[1, 1, 1]], columns=names),
        am.parse_cues(",".join(names), memory),
    ):
        best = memory.recall(cues, rule=am.Hamming())
        assert (best.ids[0], best.matched[0], best.extra[0]) == ("first", 2, 1)
    outcome = cli("recall", store, "--cue", ",".join(names), "--rule", "hamming")
    assert [column(outcome, name) for name in ("id", "matched", "extra")] == [["first"], ["2"], ["1"]]


def test_stored_names_are_never_merged(caplog):
    memory = am.Memory({"smog": {"CO"}})
    memory.add({"alloy": {"Co"}})
    assert memory.patterns.to_lists() == [["CO"], ["Co"]]
    assert '"Co", which is kept apart from the stored "CO"' in caplog.text


def test_a_typed_name_may_hold_the_separator():
    memory = am.Memory({"a": {"delay, mild", "dry cough", "rash"}, "b": {"mild"}})
    assert memory.recall(am.parse_cues(["rash,delay, mild", "dry cough rash"], memory)).matched.tolist() == [
        2,
        2,
    ]


def test_numbered_columns_are_the_names_of_numbered_features(file):
    long = pd.DataFrame({"id": list("xxyy"), "feature": [3, 2, 0, 1]})
    memory, table = am.Memory(long), pd.crosstab(long["id"], long["feature"])
    path = file(table.to_csv())
    for cues in (table, am.read(path), am.read_cues(path, memory)):
        assert memory.recall(cues, rule=am.Hamming()).ids.tolist() == ["x", "y"]
    memory.add(table.set_axis(["x2", "y2"]))
    assert list(map(set, memory.patterns.to_lists()))[2:] == [{2, 3}, {0, 1}]


def test_a_column_named_label_is_a_feature_if_the_memory_has_it(file):
    memory = am.Memory({"jar": {"lid", "label"}, "pot": {"lid"}})
    for cues in (
        pd.DataFrame({"lid": [1], "label": [1]}),
        am.read_cues(file("cue,lid,label\na,1,1\n"), memory),
    ):
        assert memory.recall(cues, rule=am.Hamming()).ids.tolist() == ["jar"]
    assert am.read_cues(file("cue,lid,label\na,1,pot\n"), memory).labels == ["pot"]
    memory.add(pd.DataFrame({"id": ["tin"], "lid": [0], "label": [1]}))
    assert memory.patterns.to_lists()[-1] == ["label"]


def test_labels_and_kept_columns_follow_their_cues(memory, file):
    path = file("truth,lab,present\nall,A,gas;acid\nsome,B,gas;spore\n")
    cues = am.read_cues(path, memory, label_column="truth", keep=["lab"])
    assert (cues[1:].labels, cues[np.array([1, 0])].columns["lab"]) == (["some"], ["B", "A"])


def test_fingerprints_of_another_type_are_refused(cli, file):
    store = file("#FPS1\n#type=Morgan radius=2\n0f\ta\n", "store.fps")
    other, same = (
        file("#type=Morgan radius=3\n0f\tq\n", "a.fps"),
        file("#type=Morgan  radius=2\n0f\tq\n", "b.fps"),
    )
    assert column(cli("recall", store, same), "id") == ["a"]
    assert '"Morgan radius=3", but this memory holds "Morgan radius=2"' in cli("recall", store, other).err
    with pytest.raises(ValueError, match="#type"):
        am.Memory(am.read(store)).add(am.read(other))


def test_hashes_are_the_same_patterns_in_every_spelling(file):
    hashes = np.random.default_rng(0).integers(2**64, size=5, dtype=np.uint64)
    numbers, words = hashes.tolist(), [f"{number:016x}" for number in hashes.tolist()]
    distances = np.sort(np.bitwise_count(hashes[:, None] ^ hashes)).ravel()
    forms = [
        hashes,
        numbers,
        words,
        ["0x" + word.upper() for word in words],
        pd.Series(hashes),
        pl.DataFrame({"phash": hashes}),
        am.Patterns.from_hashes(hashes.view(np.int64)),
        am.read(file("file,phash\n" + "".join(f"f{n},{word}\n" for n, word in enumerate(words)))),
        am.read(file("file,phash\n" + "".join(f"f{n},{number}\n" for n, number in enumerate(numbers)))),
    ]
    for store, cues in zip(forms, [*forms[1:], forms[0]], strict=True):
        hits = am.Memory(store).search(cues, 5, rule=am.Hamming())
        assert np.array_equal(hits.missing + hits.extra, distances)
    memory = am.Memory(hashes)
    for cue in (hashes[3], words[3], am.parse_cues(words[3], memory), am.parse_cues(str(numbers[3]), memory)):
        assert memory.within(cue, 0).ids.tolist() == [3]


def test_counts_are_not_taken_for_hashes():
    with pytest.raises(ValueError, match="expected 0 or 1, got 70000"):
        am.Memory(np.array([[1, 70_000]], np.uint64))


@pytest.mark.parametrize("width", [167, 2048])
def test_rdkit_vectors_keep_their_bits(width):
    ones = np.random.default_rng(width).random((4, width)) < 0.1
    vectors = [DataStructs.CreateFromBitString("".join(map(str, row.astype(int)))) for row in ones]
    named = dict(zip("abcd", vectors, strict=True))
    for form in (
        vectors,
        named,
        pd.Series(named),
        pd.DataFrame({"id": list(named), "smiles": list("CNOS"), "fp": vectors}),
    ):
        assert np.array_equal(am.Memory(form).patterns.to_array(), ones)
    memory = am.Memory(named)
    for cue in (vectors[2], DataStructs.BitVectToFPSText(vectors[2])):
        assert memory.within(cue, 0).ids.tolist() == ["c"]
    with pytest.raises(ValueError, match=f"row 1: got 8 bits, but row 0 has {width:,}"):
        am.Memory([vectors[0], DataStructs.ExplicitBitVect(8)])


def test_words_of_letters_are_recognised_by_the_store(cli, file):
    store, cues = file("id,code\na,GATC\nb,CCAG\n", "store.csv"), file("cue,read\nx,GAT.\ny,ccag\n")
    assert column(cli("recall", store, cues, "--layout", "letters"), "id") == ["a", "b"]
    assert column(cli("recall", store, "--cue", "CCAT", "--layout", "letters"), "matched") == ["3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cue gas --cue-layout list", "--cue-layout has no effect without a file"),
        ("--cue gas --item-separator ;", "--item-separator has no effect"),
        ("CUES --item-separator ;", "--item-separator has no effect"),
        ("CUES --absent gas", "--absent goes with --cue"),
    ],
)
def test_an_option_must_serve_one_of_the_files(cli, file, options, message):
    arguments = [file(WIDE + "a,1,0,0,0\n") if word == "CUES" else word for word in options.split()]
    outcome = cli("recall", file(STORE, "store.csv"), *arguments)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_intensities_are_read_by_the_memorys_columns(file):
    memory = am.Memory(["1100", "0011", "1010", "0101"], features=TESTS)
    truth = np.tile([0, 1, 2, 3], 20)
    spots = np.random.default_rng(0).lognormal(3.0 * memory.patterns.to_array()[truth], 0.2).round(3)
    frame = pd.DataFrame(spots, columns=TESTS).assign(x=-5.0)[["x", *TESTS[::-1]]]
    cues = am.read_cues(file(frame.to_csv(index=False)), memory, intensities=True)
    assert memory.recall(cues).ids.tolist() == memory.ids[truth].tolist()
    with pytest.raises(am.FileFormatError, match='line 2, column "acid": expected a brightness'):
        am.read_cues(file(WIDE + "a,5,-2,1,1\n"), memory, intensities=True)


def test_values_are_coded_in_python_as_on_the_command_line(cli, file):
    store, cues = file("id,w,h\nS,1,1\nM,4,5\nL,8,9\n", "store.csv"), file("cue,H,w\na,5,4\nb,,8\n")
    thermometer = am.Thermometer(8)
    memory = am.Memory(thermometer.fit_transform(am.read_values(store)))
    best = memory.recall(am.read_cues(cues, memory, thermometer=thermometer), rule=am.Matcher())
    assert (
        best.ids.tolist()
        == column(cli("recall", store, cues, "--levels=8", "--rule=matcher"), "id")
        == ["M", "L"]
    )
    assert (
        memory.recall(am.parse_cues("h=5", memory, thermometer=thermometer), rule=am.Matcher()).ids[0] == "M"
    )


@pytest.mark.parametrize(
    "cue",
    [
        {"gas", "spore"},
        [frozenset({"spore", "gas"})],
        [{"gas": 1, "acid": 0, "spore": True}],
        pd.Series([1, 0, 1, 0], index=TESTS),
        pd.Series(["yes", "no", "yes", "no"], index=TESTS),
        pd.DataFrame([[True, False, True, False]], columns=TESTS),
        pl.DataFrame([[1, 0, 1, 0]], schema=TESTS, orient="row"),
        pd.DataFrame([[0, 1, 0, 1]], columns=TESTS[::-1]),
    ],
)
def test_a_lone_cue_in_any_form(memory, cue):
    best = memory.recall(cue, rule=am.Hamming())
    assert (best.ids.tolist(), best.explain(0).matched, best.extra.tolist()) == (
        ["some"],
        ("gas", "spore"),
        [0],
    )


@pytest.mark.parametrize("columns", [TESTS, TESTS[::-1]])
def test_a_frames_index_gives_the_ids_of_its_cues(memory, columns):
    for index in ([7], ["a"]):
        cues = pd.DataFrame([[1, 0, 0, 1]], columns=columns, index=index)
        assert memory.recall(cues).to_columns()["cue"].tolist() == index
    with pytest.raises(ValueError, match=r'column "\w+": expected 0 or 1, got 2'):
        memory.recall(pd.DataFrame([[1, 0, 2, 1]], columns=columns))


def test_a_long_frame_of_cues_is_not_cut_into_steps(memory, tmp_path):
    cues = pd.DataFrame({"cue": list("abba"), "feature": ["gas", "acid", "gas", "spore"]})
    assert am.write_answers(tmp_path / "out.csv", memory.recall, cues).statuses.total() == 2


def test_results_can_be_typed_with_their_signs(memory):
    cues = am.parse_cues(["gas+, Acid-", "gas+ slime-", "gas"], memory)
    assert known_absent(memory, cues) == [{"acid"}, {"slime"}, {"acid", "spore", "slime"}]
    assert known_absent(memory, {"gas": "+", "acid": "-", "spore": "ND", "slime": None}) == [{"acid"}]


def test_against_probabilities_a_test_that_is_not_mentioned_was_not_done(file):
    rates = "id,gas,acid,spore,slime\nall,0.99,0.99,0.99,0.99\nsome,0.9,0.01,0.01,0.01\nother,0,1,0,0\n"
    memory = am.Memory(am.read(file(rates, "rates.csv"), layout="probabilities"))
    for cues in (
        am.read_cues(file(WIDE + "a,+,,,\n"), memory),
        am.read_cues(file("cue,present\na,gas\n"), memory),
        am.parse_cues("gas", memory),
        {"gas"},
        {"gas": 1},
        pd.DataFrame([["+", "", "", ""]], columns=TESTS),
    ):
        assert memory.recall(cues).ids.tolist() == ["all"]
    for cues in (am.parse_cues("1000", memory), np.array([1, 0, 0, 0]), "1000"):
        assert memory.recall(cues).ids.tolist() == ["some"]


def test_a_phrase_is_not_split_into_the_terms_of_a_hierarchy(file):
    terms = {"T:1": "Mild", "T:2": "Itch", "T:3": "Rash, red"}
    obo = "".join(f"[Term]\nid: {code}\nname: {name}\n\n" for code, name in terms.items())
    memory = am.Memory({"a": {"T:2", "T:3"}, "b": {"T:1"}}, hierarchy=am.Hierarchy.read(file(obo, "t.obo")))
    with pytest.raises(ValueError, match='"mild itch"'):
        am.parse_cues("mild itch", memory)
    cues = am.parse_cues(["T:2 T:3", "Itch (T:2), Rash, red (T:3)"], memory)
    assert memory.recall(cues).matched.tolist() == [2, 2]


def test_a_sparse_fingerprint_may_have_no_letter(file):
    words = {"a": "0040" + "0" * 28, "b": "0" * 30 + "18"}
    path = file("id,fingerprint\n" + "".join(f"{id},{word}\n" for id, word in words.items()))
    memory = am.Memory(am.read(path))
    assert memory.patterns.to_lists() == [[14], [123, 124]]
    assert memory.within(am.read_cues(path, memory), 0).ids.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "molecules", [["CCO", "c1ccccc1O"], [DataStructs.UIntSparseIntVect(8)]], ids=["SMILES", "counts"]
)
def test_molecules_are_no_fingerprints(molecules):
    with pytest.raises(TypeError, match="GetFingerprint"):
        am.Memory(molecules)


def test_selected_cues_keep_their_numbers():
    cues = am.Cues([{"a"}, {"b"}, {"c"}])
    assert cues[np.array([True, False, True])].ids.tolist() == [0, 2]
    assert cues[[-1]].ids.tolist() == [2]
    with pytest.raises(TypeError, match=r"cues\[\[1\]\]"):
        cues[1]


def test_answers_to_a_sparse_array_are_written(tmp_path):
    cues = am.Patterns.from_array([[1, 1, 0, 0], [0, 0, 1, 1]] * 3).to_sparse()
    am.write_answers(tmp_path / "out.csv", am.Memory(["1100", "0011"]).recall, cues)
    rows = [line.split(",")[:3] for line in (tmp_path / "out.csv").read_text().split()[1:]]
    assert rows == [[str(cue), "1", str(cue % 2)] for cue in range(6)]
