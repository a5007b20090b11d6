import csv
import io
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assocmem.files.writing import CsvWriter, JsonLinesWriter, atomic_output, spreadsheet_safe, without_guard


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
