import csv
import io
import json
import os
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assocmem.files.writing import (
    CodedColumn,
    CsvWriter,
    JsonLinesWriter,
    atomic_output,
    spreadsheet_safe,
    without_guard,
)


def test_a_failed_write_leaves_the_old_file_and_no_other(file):
    path = file("old")

    def fail_halfway():
        with atomic_output(path) as stream:
            stream.write("new")
            stream.flush()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_permissions_and_its_links(file):
    path = file("old")
    path.chmod(0o600)
    (link := path.with_name("link.csv")).symlink_to(path)
    with atomic_output(link) as stream:
        stream.write("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_an_input_is_never_replaced_under_any_name(file, make_link):
    path = file("precious")
    make_link(path, alias := path.with_name("alias.csv"))
    for output, given_input in [(path, path), (alias, path), (path, alias), (path, path.parent)]:
        with (
            pytest.raises(ValueError, match="would change the input"),
            atomic_output(output, inputs=[given_input]),
        ):
            pass
    assert path.read_text() == "precious"


def test_a_missing_folder_is_reported_under_the_name_given(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, atomic_output(tmp_path / "no" / "out.csv"):
        pass
    assert caught.value.filename == str(tmp_path / "no" / "out.csv")


def test_formulas_stay_text_and_numbers_stay_numbers():
    stream = io.StringIO()
    CsvWriter(stream).write({"=h": ["=1+1", "-x", "@a", "+b", 'a,"\r', None], "n": np.arange(-3, 3)})
    rows = list(csv.reader(io.StringIO(stream.getvalue(), newline="")))
    assert [row[0] for row in rows] == ["'=h", "'=1+1", "'-x", "'@a", "'+b", 'a,"\r', ""]
    assert rows[1][1] == "-3"


@given(st.text("'=-a \t"))
def test_the_guard_can_always_be_taken_off(text):
    assert without_guard(spreadsheet_safe(text)) == text


def test_json_lines_is_exact():
    stream = io.StringIO()
    JsonLinesWriter(stream).write(
        {"id": ["=é\x1b", 2**70], "p": np.array([0.1, np.nan]), "names": [("a",), ()]}
    )
    expected = [{"id": "=é\x1b", "p": 0.1, "names": ["a"]}, {"id": 2**70, "p": None, "names": []}]
    assert list(map(json.loads, stream.getvalue().splitlines())) == expected


TEXTS = st.text("a'=-,;\"\n\t \0\xa0\u3000é名", max_size=4) | st.just("x" * 70)
INTEGERS = (
    st.integers(0, 20_000) | st.sampled_from([10**power for power in range(19)]) | st.integers(0, 2**63 - 1)
)
COLUMNS = [
    (TEXTS, list),
    (TEXTS | st.none(), lambda values: np.array(values, object)),
    (TEXTS | st.integers(), list),
    (TEXTS, lambda values: CodedColumn(values[::-1], np.arange(len(values))[::-1])),
    (st.lists(TEXTS, max_size=2).map(tuple), list),
    (INTEGERS, lambda values: np.array(values, np.int64)),
    (st.integers(0, 2**64 - 1), lambda values: np.array(values, np.uint64)),
    (st.integers(-128, 127), lambda values: np.array(values, np.int8)),
    (st.floats(), lambda values: np.array(values, np.float64)),
    (st.booleans(), lambda values: np.array(values, bool)),
]


@given(st.data(), st.integers(0, 6), st.sampled_from(",\t|"), st.sampled_from([1, 400, 2**20]))
def test_the_csv_module_reads_back_every_kind_of_column(data, n_rows, separator, table_bytes):
    def expected(value):
        if isinstance(value, str | tuple):
            return spreadsheet_safe(value if isinstance(value, str) else "; ".join(value))
        return "" if value is None or value != value else str(value)

    values = [data.draw(st.lists(each, min_size=n_rows, max_size=n_rows)) for each, _ in COLUMNS]
    columns = {f"c{n}": make(values[n]) for n, (_, make) in enumerate(COLUMNS)}
    stream = io.StringIO(newline="")
    with mock.patch("assocmem.files.csv_lines._TABLE_BYTES", table_bytes):
        writer = CsvWriter(stream, separator)
        writer.write(columns)
        writer.write(columns)
    rows = [list(map(expected, row)) for row in zip(*values, strict=True)]
    stream.seek(0)
    assert list(csv.reader(stream, delimiter=separator)) == [list(columns), *rows, *rows]


def test_a_formula_after_any_kind_of_space_is_guarded():
    texts = [f"{chr(code)}=1" for code in range(0x4000) if chr(code).isspace()]
    stream = io.StringIO(newline="")
    CsvWriter(stream).write({"text": texts})
    stream.seek(0)
    assert list(csv.reader(stream))[1:] == [["'" + text] for text in texts]


def test_one_long_cell_does_not_widen_every_row():
    tracemalloc.start()
    CsvWriter(io.StringIO()).write({"text": ["x" * 100_000, *["y"] * 5000]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_a_negative_number_in_a_record_stays_a_number():
    stream = io.StringIO()
    CsvWriter(stream).write({"text": ["-87.904", "-3", "-1e-5", "-1+2", "-A1", "+4420", "-3\n"]})
    cells = [row[0] for row in csv.reader(io.StringIO(stream.getvalue()))][1:]
    assert cells == ["-87.904", "-3", "-1e-5", "'-1+2", "'-A1", "'+4420", "'-3\n"]
