"""A memory of records, as users build, ask, change and save one."""

import datetime
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import assocmem as am

PEAKS = Path(__file__).parents[2] / "examples" / "peaks.csv"
SAVED = Path(__file__).parent / "records2.amem"


@pytest.fixture
def peaks():
    return am.Memory.from_records(pd.read_csv(PEAKS))


def answer(memory, cue):
    best = memory.recall(cue)
    return best.ids[0], best.status[0]


@pytest.mark.parametrize(
    "make",
    [
        am.read_records,
        pl.read_csv,
        lambda path: pd.read_csv(path, dtype=str),
        lambda path: pd.read_csv(path, index_col="id"),
        lambda path: pd.read_csv(path).astype({"range": "category"}).convert_dtypes(),
        lambda path: pa.Table.from_pandas(pd.read_csv(path)),
        lambda path: pd.read_csv(path).to_dict("records"),
        lambda path: pd.read_csv(path).to_dict("list"),
        lambda path: pd.read_csv(path, index_col="id").to_dict("index"),
    ],
)
def test_every_form_of_a_table_gives_the_same_memory(peaks, make):
    memory = am.Memory.from_records(make(PEAKS))
    assert memory.contents.schema == peaks.contents.schema
    assert memory.records.to_columns() == pd.read_csv(PEAKS, dtype=str).fillna("").to_dict("list")
    assert list(map(set, memory.patterns.to_lists())) == list(map(set, peaks.patterns.to_lists()))


@pytest.mark.parametrize(
    "cue",
    [
        {"name": "Materhorn", "country": "Swizerland", "first_ascent": 1865},
        {"Country": "Switzerland", "NAME": "Matterhorn"},
        {"metres": 4478, "first ascent": "1865", "name": None},
        {"metres": "4,478", "first_ascent": 1865.0, "range": np.nan},
        pd.Series({"name": "MATTERHORN", "metres": 4478}),
        pd.Series(["matterhorn"], name="name"),
        pl.DataFrame({"cue": ["q"], "label": ["P19"], "name": ["Matter horn"]}),
        "materhorn 4478",
        ["name=Materhorn, metres = 4480"],
        "1865; name=Materhorn",
    ],
    ids=str,
)
def test_a_cue_is_any_part_of_a_record(peaks, cue):
    assert answer(peaks, cue) == ("P19", "found")


def test_values_in_the_wrong_columns_still_count(peaks):
    table = pd.read_csv(PEAKS)
    assert peaks.recall({"country": table.name, "name": table.country}).ids.tolist() == table.id.tolist()
    assert peaks.recall({"range": table.metres}).ids.tolist() == table.id.tolist()


def test_a_typing_error_in_a_table_of_three():
    memory = am.Memory.from_records(
        {"name": ["Ada Fox", "Tom Day", "Li Wong"], "town": ["Bern", "Cork", "Gent"]}
    )
    assert answer(memory, {"name": "Tom Dey", "town": "Cork"}) == (1, "found")
    assert answer(memory, {"name": "Tom Smithson", "town": "Paris"}) == (1, "weak")


def test_a_guess_is_not_found(peaks):
    assert answer(peaks, {"name": "Schreckhorn", "metres": 4078})[1] == "weak"
    assert answer(peaks, {"name": "Gasherbrum"})[1] == "weak"
    assert answer(peaks, {"name": "Mount Olympus", "country": "Greece"})[1] == "weak"
    assert peaks.recall([{}, {"name": "???"}, {"name": "NA"}]).status.tolist() == ["none"] * 3


def test_a_copy_is_found_beside_a_near_twin_and_tied_with_a_twin(peaks):
    twin = peaks.records[6]
    peaks.add([twin | {"id": "near", "name": "Gasherbrum 1"}])
    assert answer(peaks, {column: cell.upper() for column, cell in twin.items()}) == ("P07", "found")
    peaks.add([twin | {"id": "twin"}])
    assert answer(peaks, twin) == ("P07", "tied")


def test_a_screen_lists_the_records_that_hold_a_cue(peaks):
    assert peaks.supersets({"range": "ANDES", "country": "Ecuador"}).records["name"] == [
        "Cotopaxi",
        "Chimborazo",
    ]


def test_neighbours_are_explained_by_column(peaks):
    explanation = peaks.neighbors(1, of=["P07"]).explain(0)
    assert (explanation.id, explanation.details[0]) == ("P08", 'name: "Gasherbrum I" is like "Gasherbrum II"')


def test_the_only_record_with_a_very_value_is_found_however_long_it_is():
    table = pd.DataFrame(
        {"name": ["Niger", "Nigeria", "Samoa", "American Samoa"], "code": [562, 566, 882, 883]}
    )
    table["note"] = [
        "a land of dunes, with a great river in the south west",
        "",
        "two large volcanic islands",
        "",
    ]
    others = pd.read_csv(PEAKS)[["name", "metres"]].rename(columns={"metres": "code"})
    memory = am.Memory.from_records(pd.concat([table, others], ignore_index=True))
    for cues in table[["name"]].map(str.lower), table[["code"]]:
        best = memory.recall(cues)
        assert (best.ids.tolist(), set(best.status)) == ([0, 1, 2, 3], {"found"})


def test_consecutive_numbers_are_told_apart():
    orders = {"order": list(range(100_001, 102_001))}
    best = am.Memory.from_records(orders).recall(orders)
    assert (best.ids.tolist(), set(best.status)) == (list(range(2000)), {"found"})


def test_a_model_with_another_number_is_only_a_guess():
    models = ["Pixel 6", "Redmi Note 10", "iPhone 13 Pro", "Nord 2", "Moto G100", *pd.read_csv(PEAKS).name]
    memory = am.Memory.from_records({"model": models})
    new = memory.recall({"model": ["Pixel 8", "Redmi Note 12", "iPhone 15 Pro", "Nord 3", "Moto G50"]})
    assert (new.ids.tolist(), set(new.status)) == ([0, 1, 2, 3, 4], {"weak"})
    maker = {"maker": "Handsets and Tablets Limited"}
    phones = am.Memory.from_records([{"model": "Pixel 6"} | maker, *({"model": name} for name in models[1:])])
    assert answer(phones, {"model": "Pixel 8"} | maker) == (0, "weak")
    misspelt = memory.recall({"model": ["Pixell 6", "Redmy Note 10", "iFone 13 Pro"]})
    assert (misspelt.ids.tolist(), set(misspelt.status)) == ([0, 1, 2], {"found"})


def test_a_word_that_disagrees_counts_against_a_record_unless_its_cell_is_blank(peaks):
    peaks.add([{"id": "mx", "name": "Mexico"}, {"id": "au", "name": "Australia"}])
    best = peaks.recall({"name": ["New Mexico", "South Australia", "Mexicco", "Australlia"]})
    assert (best.ids.tolist(), best.status.tolist()) == (["mx", "au"] * 2, ["weak"] * 2 + ["found"] * 2)
    assert answer(peaks, {"name": "Australia", "range": "Big"}) == ("au", "found")


def test_a_saved_memory_remembers_its_column_of_ids(cli, tmp_path):
    first, more, saved = tmp_path / "first.csv", tmp_path / "more.csv", tmp_path / "tools.amem"
    first.write_text("SKU,tool\nA1,hammer\n")
    more.write_text("sku,tool\nB2,chisel\n")
    cli("build", first, "--layout", "records", "--id-column", "SKU", "-o", saved)
    assert "added 1 record; it now holds" in cli("add", saved, more).err
    assert "B2,1,B2,found" in cli("recall", saved, more).out
    assert "already" in cli("add", saved, more).err


def test_other_scripts():
    names = [
        "Москва",
        "Санкт-Петербург",
        "東京都",
        "京都市",
        "القاهرة",
        "서울특별시",
        "Θεσσαλονίκη",
        "मुंबई",
        "São Paulo",
    ]
    cues = [
        "МОСКВЫ",
        "санктпетербур",
        "東京",
        "京都市役所",
        "القاهره",
        "서울",
        "θεσαλονικη",
        "मुम्बई",
        "sao paolo",
    ]
    best = am.Memory.from_records({"city": names}).recall({"city": cues})
    assert best.records["city"] == names


def test_symbols_tell_cells_apart():
    languages = ["C", "C++", "C#", "A+", "A"]
    assert am.Memory.from_records({"name": languages}).recall(languages).records["name"] == languages


def test_any_text_comes_back_as_it_was(tmp_path):
    cells = ["a\0b", "=1:x", "?0:y", "two\nlines", "\udc80", "0:ab", "x" * 70_000]
    am.Memory.from_records({"a:b": cells, "status": cells}).save(tmp_path / "odd")
    best = am.load(tmp_path / "odd").recall({"a:b": cells[:4]})
    assert am.load(tmp_path / "odd").records["a:b"] == cells
    assert best.to_columns()["record_status"].tolist() == cells[:4]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e6])
def test_near_numbers_match_at_any_scale(unit):
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(0, 1, 300), rng.normal(1000, 1, 300), rng.normal(0, 1, (300, 2))])
    noisy = values + rng.normal(0, 0.03, values.shape)
    values[:, 2], noisy[:, 2] = np.exp(3 + values[:, 2]), np.exp(3 + noisy[:, 2])
    stored, cues = (pd.DataFrame(each * unit, columns=list("abcd")) for each in (values, noisy))
    assert np.mean(am.Memory.from_records(stored).recall(cues).ids == np.arange(300)) > 0.97


def test_a_total_and_a_dirty_cell_leave_a_column_its_kind_and_its_scale():
    table = pd.read_csv(PEAKS, dtype=str)[:8]
    rows = [{"id": "total", "metres": "66854"}, {"id": "dirty", "metres": "#DIV/0!"}]
    memory = am.Memory.from_records(pd.concat([table, pd.DataFrame(rows)], ignore_index=True))
    assert memory.recall({"metres": [8611, 8849.5]}).ids.tolist() == ["P02", "P01"]
    assert answer(memory, {"metres": 8611}) == ("P02", "found")


def test_codes_and_dates_survive_a_typing_error():
    rng = np.random.default_rng(0)
    phones = rng.integers(10**8, 10**9, 200)
    days = [datetime.date(1950, 1, 1) + datetime.timedelta(int(n)) for n in rng.permutation(9000)[:200]]
    memory = am.Memory.from_records({"phone": phones, "born": days})
    assert np.mean(memory.recall({"phone": phones % 10**8 + 10**8}).ids == np.arange(200)) > 0.98
    assert memory.recall({"born": [f"{day:%Y/%m/%d}" for day in days]}).ids.tolist() == list(range(200))


@pytest.mark.parametrize("spelled", ["{:.2f}", "$ {:,.2f}", "{:,.2f} €"])
def test_a_number_is_read_however_it_is_spelled(spelled):
    prices = np.geomspace(5, 20_000, 20)
    cells = [spelled.format(price) for price in prices]
    if "€" in spelled:
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    memory = am.Memory.from_records({"price": [*cells, "on request"]})
    assert memory.recall({"price": prices * 1.01}).ids.tolist() == list(range(20))
    assert memory.recall({"price": "on reqest"}).ids[0] == 20


@pytest.mark.parametrize("rule", [None, am.Jaccard()], ids=repr)
def test_the_explanation_is_by_column(peaks, rule):
    cue = {"name": "Kilimanjarro", "range": "Tanzania", "metres": 5895, "first_ascent": 2001}
    explanation = peaks.recall(cue, rule=rule).explain(0)
    assert (explanation.matched, explanation.extra) == (("name", "range", "metres"), ("first_ascent",))
    assert explanation.details == (
        'name: "Kilimanjarro" is like "Kilimanjaro"',
        'range: "Tanzania" is the same as the record\'s country, "Tanzania"',
        'country: not in the cue, "Tanzania" in the record',
        'metres: "5895" in both',
        'first_ascent: "2001" differs from "1889"',
    )


def test_free_text_is_explained_by_the_columns_that_it_fits(peaks):
    known, unknown = peaks.recall(["rainer cascades volcano", "???"]).explain_all()
    assert (known.matched, known.details[-1]) == (("name", "range"), 'in no column: "volcano"')
    assert (unknown.id, unknown.matched, unknown.details) == (None, (), ())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda memory: memory.recall({"contry": "Peru"}), ValueError, '"contry".*did you mean "country"'),
        (lambda memory: memory.recall("zip=1"), ValueError, '"zip", which this memory lacks; it has "name"'),
        (lambda memory: memory.recall({"name": "a", "Name": "b"}), ValueError, '"name" more than once'),
        (lambda memory: memory.recall([{"rice"}]), TypeError, "a frame or dicts"),
        (lambda memory: memory.add({"name": "Eiger", "face": "north"}), ValueError, '"face"'),
        (lambda memory: memory.add({"id": "P01", "name": "Eiger"}), ValueError, "'P01' is already"),
        (lambda memory: memory.add(memory.patterns), TypeError, "no patterns"),
        (lambda memory: memory.from_records({"id": [1, None], "a": ["x", "y"]}), ValueError, "row 1.*blank"),
        (lambda memory: memory.from_records({"id": [1, 2]}), ValueError, "at least one column"),
        (lambda memory: memory.from_records({"a": [1], "b": [1, 2]}), ValueError, '"b" has 2 values'),
        (lambda memory: memory.from_records("peaks.csv"), TypeError, "read_records"),
        (lambda memory: am.Memory([[1, 0]]).records, ValueError, "no records"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(peaks, call, error, message):
    before = peaks.contents
    with pytest.raises(error, match=message):
        call(peaks)
    assert peaks.contents is before
    assert answer(peaks, "eiger")[1] != "found"


def test_a_changed_memory_answers_as_a_new_one(tmp_path):
    table = pd.read_csv(PEAKS).drop(columns=["metres", "first_ascent"])
    memory = am.Memory.from_records(table[:12])
    memory.add(table[12:])
    memory.remove(["P03", "P27"])
    memory.save(tmp_path / "peaks")
    cues = ["kangchenjunga nepal", "weterhorn", "mont"]
    expected = am.Memory.from_records(table.drop([2, 26])).search(cues, 4).to_frame()
    for each in memory, am.load(tmp_path / "peaks"), pickle.loads(pickle.dumps(memory)):
        pd.testing.assert_frame_equal(each.search(cues, 4).to_frame(), expected)


def test_nothing_of_a_removed_record_stays_on_disk(peaks, tmp_path):
    peaks.add({"id": "secret-id", "name": "Qxzjw", "country": "Vqzzyx", "metres": 7171717})
    peaks.save(tmp_path)
    traces = [b"secret-id", b"Qxzjw", b"qxz", b"zjw", b"vqz", b"7171717", b":717"]

    def found():
        saved = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        return [trace for trace in traces if trace in saved]

    assert found() == traces
    am.remove(tmp_path, "secret-id")
    assert found() == []
    assert set(am.load(tmp_path).features) == set(am.Memory.from_records(pd.read_csv(PEAKS)).features)


def test_a_memory_saved_in_format_2_opens_whole():
    memory = am.load(SAVED)
    assert am.info(SAVED).format_version == 2
    assert memory.records.to_columns() == {
        "id": ["a", "b", "c"],
        "tool": ["Claw hammer", "Säge", "鉋"],
        "grams": ["450", "310.5", ""],
        "year": ["1987", "2004", "2019"],
    }
    # The features of today's cues must be those that were saved.
    copies = memory.recall(memory.records)
    assert (copies.ids.tolist(), copies.missing.tolist()) == (["a", "b", "c"], [3, 3, 2])
    assert memory.recall([{"tool": "sage"}, {"grams": 449}]).ids.tolist() == ["b", "a"]


def test_evaluate_takes_records(peaks):
    cues = pd.read_csv(PEAKS)[["name", "country"]].map(lambda cell: cell[1:])
    assert am.evaluate(peaks, cues, peaks.ids)["prevalence"].top_1 > 0.9


def test_a_cluster_gives_the_same_answers(peaks, tmp_path):
    distributed = pytest.importorskip("distributed")
    peaks.save(tmp_path)
    cues = ["materhorn", "name=Gasherbrum, metres=8080", "???"]
    with distributed.Client(processes=False, dashboard_address=None) as client:
        hits = am.dask.search(client, tmp_path, cues, 3)
        pd.testing.assert_frame_equal(hits.to_frame(), peaks.search(cues, 3).to_frame())
        assert hits.explain_all() == peaks.search(cues, 3).explain_all()


def test_the_command_line_gives_what_python_does(peaks, cli, tmp_path):
    cues = tmp_path / "cues.csv"
    cues.write_text("cue;Name;metres;label\nq;Cotopaxy;5897,0;P13\nr;Lotse;;P04\n")
    outcome = cli("recall", PEAKS, cues, "--layout", "records")
    printed = pd.read_csv(io.StringIO(outcome.out))
    assert printed[["cue", "id", "name"]].values.tolist() == [
        ["q", "P13", "Cotopaxi"],
        ["r", "P04", "Lhotse"],
    ]
    assert printed.score.tolist() == pytest.approx(peaks.recall(am.read_cues(cues, peaks)).score, abs=1e-3)
    assert "right by the labels: 100.0%" in outcome.err


def test_a_table_of_records_with_no_option_names_the_option(cli):
    outcome = cli("recall", PEAKS, "--cue", "materhorn")
    assert outcome.status == 2
    assert "records" in outcome.err
    assert "--layout" in outcome.err


def test_build_add_remove_and_export(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("assocmem.saved_memory._RECORDS_A_BATCH", 4)
    saved, more = tmp_path / "peaks.amem", tmp_path / "more.csv"
    more.write_text("country,id,name\nSwitzerland,P31,Eiger\n")
    assert cli("build", PEAKS, "--layout", "records", "-o", saved).status == 0
    assert cli("add", saved, more).status == 0
    assert ",P31,found," in cli("recall", saved, "--cue", "name=Eigger, country=Switzerland").out
    assert cli("remove", saved, "P31").status == 0
    assert cli("export", saved, "-o", "-").out.splitlines() == PEAKS.read_text(encoding="utf-8").splitlines()


def test_bad_files_are_named(cli, tmp_path):
    cues, plain = tmp_path / "cues.csv", tmp_path / "plain.amem"
    cues.write_text("name,colour\nFuji,white\n")
    am.Memory({"a": {"x"}}).save(plain)
    ask = "recall", PEAKS, cues, "--layout", "records"
    assert 'cues.csv: the cues have the column "colour"' in cli(*ask).err
    assert "--ignore leaves" in cli(*ask).err
    assert ",P25,found," in cli(*ask, "--ignore", "colour").out
    assert '"size"' in cli(*ask, "--ignore", "size").err
    assert (
        "--fill-down has no effect"
        in cli("build", PEAKS, "--layout", "records", "--fill-down", "-o", cues.with_suffix("")).err
    )
    assert "--hierarchy" in cli(*ask, "--hierarchy", cues).err
    assert "--levels" in cli(*ask, "--levels", 3).err
    assert "records cannot join" in cli("add", plain, PEAKS, "--layout", "records").err


def test_default_ids_go_on_from_texts_that_spell_numbers():
    memory = am.Memory.from_records({"id": ["1", "7", "3"], "city": ["Oslo", "Bern", "Riga"]})
    memory.add([{"city": "Rome"}])
    memory.add([{"city": "Kyiv"}])
    assert list(map(str, memory.ids)) == ["1", "7", "3", "8", "9"]
