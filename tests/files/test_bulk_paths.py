"""Columns are converted as bytes where their cells allow it. No result may show which way was taken."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import assocmem as am
from assocmem.files.delimited import split_rows
from assocmem.files.writing import CsvWriter, spreadsheet_safe

ODD_IDS = [
    "plain",
    "a b",
    " padded ",
    "né",
    "néa",
    "\xa0x",
    "a,b",
    'say "x"',
    "=1",
    "-1",
    "x" * 64,
    "x" * 65,
    "a\0",
]


def write_table(path, columns, quoting=csv.QUOTE_MINIMAL):
    if path.suffix == ".parquet":
        parquet.write_table(pa.table(columns), path, use_dictionary=False)
    else:
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, quoting=quoting).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.mark.parametrize("odd", ODD_IDS)
@pytest.mark.parametrize(
    ("name", "quoting"), [("a.csv", csv.QUOTE_MINIMAL), ("a.csv", csv.QUOTE_ALL), ("a.parquet", None)]
)
def test_one_odd_id_among_many_comes_through_to_the_answers(cli, tmp_path, monkeypatch, odd, name, quoting):
    monkeypatch.setattr("assocmem.files.source.CHUNK_LENGTH", 2000)
    store = tmp_path / "store.amem"
    am.Memory({"=left": {"a", "b"}, "gone": {"a"}, "right": {"c", "d"}}).save(store)
    am.remove(store, "gone")
    ids = [odd if row == 400 else f"c{row}" + "y" * (row // 100 * 3) for row in range(600)]
    lists = ["a;b", "d;c", "NA"] * 200
    cues = write_table(tmp_path / name, {"cue": ids, "features": lists}, quoting)
    ids[400], best = odd.strip(), ["=left", "right", None] * 200

    assert am.read_cues(cues, am.load(store)).ids.tolist() == ids
    for output in "out.csv", "out.jsonl":
        assert cli("recall", store, cues, "-o", tmp_path / output).status == 0
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as stream:
        rows = [(row["cue"], row["id"]) for row in csv.DictReader(stream)]
    assert rows == [
        (spreadsheet_safe(cue), spreadsheet_safe(id or "")) for cue, id in zip(ids, best, strict=True)
    ]
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    assert [(row["cue"], row["id"]) for row in lines] == list(zip(ids, best, strict=True))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_repeat_is_found_among_ids_of_several_lengths(tmp_path, monkeypatch, name):
    monkeypatch.setattr("assocmem.files.source.CHUNK_LENGTH", 500)
    ids = [f"{'long name ' * (row // 100)}{row}" for row in range(400)]
    columns = {"id": ids, "a": [0] * 399 + [1], "b": [1] * 400}
    assert am.read(write_table(tmp_path / name, columns)).ids.tolist() == ids
    ids[-1] = "7"
    with pytest.raises(ValueError, match='the id "7" was used on'):
        am.read(write_table(tmp_path / name, columns))


@given(
    st.lists(st.lists(st.text('a,"\n\r', max_size=2), min_size=2, max_size=4), min_size=1, max_size=6),
    st.sampled_from(["\n", "\r\n"]),
)
def test_rows_of_like_and_unlike_lengths_are_split_as_by_the_csv_module(table, line_end):
    stream = io.StringIO(newline="")
    csv.writer(stream, lineterminator=line_end, quoting=csv.QUOTE_ALL).writerows(table)
    rows = split_rows(stream.getvalue().encode(), ",", 1)
    assert [rows.cells(row) for row in range(len(rows))] == [[cell.strip() for cell in row] for row in table]
    stream.seek(0)
    reader = csv.reader(stream)
    assert [*rows.lines.tolist(), rows.next_line] == [1, *(reader.line_num + 1 for _ in reader)]


@pytest.mark.parametrize("n_features", [2, 7, 8, 63, 65, 513])
def test_an_array_gives_the_same_bits_by_rows_and_by_columns(n_features):
    ones = np.random.default_rng(0).integers(2, size=(9, n_features))
    for dtype in bool, np.int8, np.int64:
        assert np.array_equal(am.Patterns.from_array(np.asfortranarray(ones, dtype)).to_array(), ones)


@pytest.mark.parametrize("n_names", [2**15 - 1, 2**15, 2**16])
def test_pairs_are_gathered_on_both_sides_of_32_bits(n_names):
    sets = [{row % n_names, n_names - 1} for row in range(2**16 + 1)]
    assert am.Patterns.from_sets(sets, features=range(n_names)).to_lists() == list(map(sorted, sets))


def test_floats_that_repeat_keep_their_values():
    rng = np.random.default_rng(0)
    values = rng.choice(rng.normal(size=1000), 5000)
    stream = io.StringIO()
    CsvWriter(stream).write({"score": values})
    assert list(map(float, stream.getvalue().split()[1:])) == values.tolist()


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,a,b,c\nx,1,0,1\ny,0,1,1", {}, [["a", "c"], ["b", "c"]]),
        ("id,a,b,c\nx,1,0,1\ny,0,1,0\n", {"ignore": ["b"]}, [["a", "c"], []]),
        ("id,a,b,c\nx,1,0,1\ny,,10,1\n", {"filled_present": True}, [["a", "c"], ["b", "c"]]),
        ("a;b;id\r\n1;0;x\r\n0;1;y\r\n", {}, [["a"], ["b"]]),
    ],
)
def test_a_run_of_digits_is_read_by_its_cells(file, text, options, expected):
    assert am.read(file(text), **options).to_lists() == expected
