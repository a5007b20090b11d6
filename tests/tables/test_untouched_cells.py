"""Text, JSON Lines and Parquet come out as they went in, but for the repaired cells."""

import csv
import datetime
import gzip
import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import assocmem as am
from assocmem.files.options import ReadOptions
from assocmem.files.table import Block
from assocmem.tables.io import convert, jsonl
from assocmem.tables.io.formats import load_table
from assocmem.tables.io.input import open_input

RULE = {"constraints": "total = a + b", "pinned": ["a", "total"], "apply": "all"}


def repaired(tmp_path, content, name="t.csv", output=None, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    path = tmp_path / (output or f"out.{name}")
    am.repair_file(tmp_path / name, path, **RULE | options)
    return path.read_bytes()


def grid_of(tmp_path, text, missing=frozenset()):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    with open_input(tmp_path / "t.csv", ReadOptions()) as input:
        return load_table(input, missing, lambda n_rows: None).grid


@pytest.mark.parametrize(
    ("start", "written", "declared"),
    [
        ("\ufeff", "utf-16-be", "utf-16"),
        ("\ufeff", "utf-16-le", "utf-16"),
        ("\ufeff", "utf-32-be", "utf-32"),
        ("", "utf-8", "utf-8-sig"),
        ("\ufeff", "utf-8", "utf-8-sig"),
        ("", "cp1252", "cp1252"),
    ],
)
def test_the_byte_order_and_its_mark_stay(tmp_path, start, written, declared):
    text = start + "name,a,b,total\r\né,1,2,3\r\nü,4,{},9"
    assert repaired(tmp_path, text.format(7).encode(written), encoding=declared) == text.format(5).encode(
        written
    )


def test_an_encoding_that_would_respell_a_character_is_refused(tmp_path):
    with pytest.raises(am.FileFormatError, match="save it as UTF-8"):
        repaired(tmp_path, b"name,a,b,total\n\x87\x90,1,7,3\n", encoding="cp932")
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@settings(max_examples=40)
@given(
    st.lists(st.text("ab \",;\n\r='é", max_size=6), min_size=3, max_size=3),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_text_beside_a_repair_survives(tmp_path, notes, separator, end):
    def table(b):
        rows = [
            ["note", "a", "b", "total"],
            *(['"' + n.replace('"', '""') + '"', " 01", b, "3.0"] for n in notes),
        ]
        return end.join(map(separator.join, rows))

    assert repaired(tmp_path, table("7"), separator=separator, header_line=1) == table("2").encode()


def test_gzip_comes_out_as_gzip(tmp_path):
    packed = repaired(tmp_path, gzip.compress(b"a,b,total\n1,7,3\n"), "t.csv.gz")
    assert gzip.decompress(packed) == b"a,b,total\n1,2,3\n"


@pytest.mark.parametrize(
    "damage", [lambda t: t.replace("x", "y"), lambda t: t.replace(",2,", ",20,"), lambda t: t + "z,1,1,2\n"]
)
def test_a_faulty_writer_is_caught_and_the_old_output_stays(tmp_path, monkeypatch, damage):
    rewritten = Block.rewritten
    monkeypatch.setattr(Block, "rewritten", lambda block, cells: damage(rewritten(block, cells)))
    (tmp_path / "out.t.csv").write_text("earlier")
    with pytest.raises(am.FileFormatError, match="in more than the repaired cells"):
        repaired(tmp_path, "name,a,b,total\nx,1,7,3\n", report=tmp_path / "report.csv")
    assert (tmp_path / "out.t.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.t.csv", "t.csv"]


def test_two_header_rows(tmp_path):
    text = ",North,,,South,,\nitem,Men,Women,Total,Men,Women,Total\nx,1,2,3,4,5,9\ny,2,3,5,10,{},30\n"
    rule = {"constraints": "South Total = South Men + South Women", "pinned": ["South Total", "South Men"]}
    assert repaired(tmp_path, text.format(2), **rule) == text.format(20).encode()


@pytest.mark.parametrize(
    "text", ["a,b,total\n20%,30%,50%\n10.5%,{}.5%,50%\n", "a;b;total\n20 %;30 %;50 %\n10,5 %;{},5 %;50 %\n"]
)
def test_percentages_keep_their_sign(tmp_path, text):
    assert repaired(tmp_path, text.format(93)) == text.format(39).encode()


def test_long_floats_are_numbers(tmp_path):
    values = [0.00012345678901234567, 1.2e-20, 204.74956454600047, 1 / 3]
    text = "short,long\n" + "".join(f"{value!r},{value:.18e}\n" for value in values)
    grid = grid_of(tmp_path, text)
    assert [(column.name, column.faults) for column in grid.columns] == [("short", {}), ("long", {})]
    for column in grid.columns:
        assert [float(column.cell(row)) for row in range(4)] == pytest.approx(values, rel=1e-14)


def test_text_columns_become_labels_wherever_their_text_starts(tmp_path):
    late = ["007"] * 9000 + ["x", "y"] * 5000
    rows = "".join(f"r{row % 3},g{row % 7},{text},{row}\n" for row, text in enumerate(late))
    labels = {
        x.name: np.array(x.texts)[x.codes].tolist()
        for x in grid_of(tmp_path, ",group,late,n\n" + rows).labels
    }
    assert labels == {
        "": [f"r{row % 3}" for row in range(len(late))],
        "group": [f"g{row % 7}" for row in range(len(late))],
        "late": late,
    }


def test_a_column_that_starts_with_missing_codes_holds_numbers(tmp_path):
    text = "id,n\n" + "a,S\n" * 500 + "b,4\n"
    assert not grid_of(tmp_path, text).columns
    (column,) = grid_of(tmp_path, text, frozenset("s")).columns
    assert (column.name, len(column.withheld), column.cell(500)) == ("n", 500, 4)


def test_a_number_column_may_start_with_some_text(tmp_path):
    text = "id,n\n" + f"{'a' * 1000},soon\n" * 150 + "b,4\n" * 200
    assert [len(column.faults) for column in grid_of(tmp_path, text).columns] == [150]


def test_only_columns_that_can_name_groups_are_kept_as_labels(tmp_path):
    text = "id,group,n\n" + "".join(f"i{row},g{row % 60_000},1\n" for row in range(130_000))
    assert [labels.name for labels in grid_of(tmp_path, text).labels] == ["group"]


JSON_LINES = (
    '\ufeff{"x": 0.12345678901234567890, "a": 1, "b": %s, "total": 3, "in": {"b": 7, "s": "}\\""}}\r\n'
    "\r\n"
    '{ "total" : 9.50 , "\\u0062":%s ,"a":4,"x":1E+2, "in": "\u2028é"}\n'
    '{"a": 1, "b": %s, "total": 12345678901234567}\n'
    '{"a":1,"total":2%s}'
)


def test_json_lines_keep_every_other_byte(tmp_path):
    wrong = (JSON_LINES % (7, "1.5", "null", "")).replace("12345678901234567}", "1234567}")
    right = (JSON_LINES % (2, "5.5", 1234566, ',"b":1')).replace("12345678901234567}", "1234567}")
    assert repaired(tmp_path, wrong, "t.jsonl").decode() == right


def test_json_numbers_in_quotes_stay_in_quotes(tmp_path):
    text = '{"a": 1, "b": "1,000", "total": 1001}\n{"a": 1, "b": %s, "total": 2001}\n'
    for wrong in ('"7"', "null"):
        assert repaired(tmp_path, text % wrong, "t.jsonl").decode() == text % '"2,000"'


def test_a_faulty_json_writer_is_caught(tmp_path, monkeypatch):
    edited = jsonl._edited
    monkeypatch.setattr(jsonl, "_edited", lambda *given: edited(*given).replace("0.25", "0.2"))
    with pytest.raises(am.FileFormatError, match="line 1 is not as intended"):
        repaired(tmp_path, '{"a": 1, "b": 7, "total": 3, "x": 0.25}', "t.jsonl")


def arrow_table(b, kind):
    others = {
        "f64": [0.1 + 0.2, math.nan, None],
        "f32": pa.array([0.1, -0.0, 1e-7], pa.float32()),
        "big": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "money": pa.array([Decimal("12345678901234567890.12"), None, Decimal("-0.10")]),
        "when": pa.array([1, 2, None], pa.timestamp("ns", "Europe/Rome")),
        "day": [datetime.date(2024, 2, 29)] * 3,
        "kind": pa.array(["=x", " y ", "=x"]).dictionary_encode(),
        "lists": [[1.5, math.nan], [], None],
        "bytes": [b"\xff", b"", None],
    }
    values = pa.array(b, pa.int32())
    values = values.cast(pa.string()).dictionary_encode() if kind == "dictionary" else values.cast(kind)
    table = pa.table({"a": [1, 4, 2], "b": values, "total": [3, 9, 10], **others})
    schema = table.schema.set(1, table.field("b").with_metadata({"unit": "kg"}))
    return table.cast(schema.with_metadata({"source": "census"}))


@pytest.mark.parametrize(
    "kind",
    [
        pa.int8(),
        pa.uint64(),
        pa.float32(),
        pa.decimal128(12, 2),
        pa.decimal256(50, 2),
        pa.string_view(),
        pa.large_string(),
        "dictionary",
    ],
    ids=str,
)
def test_parquet_keeps_types_metadata_groups_and_compression(tmp_path, kind):
    for name, b in (("wrong", [2, 7, None]), ("right", [2, 5, 8])):
        parquet.write_table(arrow_table(b, kind), tmp_path / f"{name}.parquet", 2, compression="zstd")
    am.repair_file(tmp_path / "wrong.parquet", tmp_path / "out.parquet", **RULE)
    out, right = (parquet.ParquetFile(tmp_path / f"{name}.parquet") for name in ("out", "right"))
    assert out.schema_arrow.equals(right.schema_arrow, check_metadata=True)
    assert out.schema.equals(right.schema)
    assert repr(out.read().to_pydict()) == repr(right.read().to_pydict())
    assert (out.num_row_groups, out.metadata.row_group(0).column(0).compression) == (2, "ZSTD")


@pytest.mark.parametrize("n_rows", [0, 2])
@pytest.mark.parametrize("options", [{}, {"use_deprecated_int96_timestamps": True}, {"compression": "lz4"}])
def test_parquet_keeps_a_pandas_index(tmp_path, n_rows, options):
    right = pd.DataFrame({"a": [1, 4], "b": pd.array([2, 5], "Int16"), "total": [3, 9]}, index=[7, 3])
    right = right.assign(when=pd.Timestamp("2024-01-31").as_unit("ns"), kind=pd.Categorical(["x", "y"]))[
        :n_rows
    ]
    right.to_parquet(tmp_path / "right.parquet", **options)
    right.assign(b=right["b"].replace(5, 7)).to_parquet(tmp_path / "t.parquet", **options)
    am.repair_file(tmp_path / "t.parquet", tmp_path / "out.parquet", **RULE)
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("out", "right"))
    )


def test_parquet_from_polars_and_from_a_pipe(tmp_path):
    pl = pytest.importorskip("polars")
    right = pl.DataFrame({"a": [1, 4], "b": [2, 5], "total": [3, 9], "l": [[1], []], "s": [{"x": 1}] * 2})
    right = right.with_columns(kind=pl.Series(["x", "y"], dtype=pl.Enum(["y", "z", "x"])))
    right.with_columns(b=pl.Series([2, None])).write_parquet(tmp_path / "t.parquet")
    (tmp_path / "rules.txt").write_text(RULE["constraints"])
    command = [sys.executable, "-m", "assocmem", "repair", "-", "-o", "out.pq", "--constraints", "rules.txt"]
    subprocess.run(command, input=(tmp_path / "t.parquet").read_bytes(), check=True, cwd=tmp_path)
    out = pl.read_parquet(tmp_path / "out.pq")
    assert (out.equals(right), out.schema) == (True, right.schema)


def test_a_faulty_parquet_writer_is_caught(tmp_path, monkeypatch):
    parquet.write_table(arrow_table([2, 7, 8], pa.int8()), tmp_path / "t.parquet")
    write = parquet.ParquetWriter.write_table
    monkeypatch.setattr(
        parquet.ParquetWriter,
        "write_table",
        lambda writer, table, **options: write(
            writer, table.set_column(3, "f64", [[0.3, math.nan, None]]), **options
        ),
    )
    with pytest.raises(am.FileFormatError, match='column "f64" differs'):
        am.repair_file(tmp_path / "t.parquet", tmp_path / "out.parquet", **RULE)


def test_parquet_as_csv_loses_no_digit_and_gains_none(tmp_path):
    parquet.write_table(arrow_table([2, 7, 8], pa.int8()), tmp_path / "t.parquet")
    am.repair_file(tmp_path / "t.parquet", tmp_path / "out.csv", **RULE)
    with (tmp_path / "out.csv").open(newline="") as text:
        columns = {name: cells for name, *cells in zip(*csv.reader(text), strict=True)}
    assert columns["b"] == ["2", "5", "8"]
    assert columns["f64"] == ["0.30000000000000004", "nan", ""]
    assert columns["f32"] == ["0.1", "-0", "1e-7"]
    assert columns["big"][0] == str(2**64 - 1)
    assert columns["money"] == ["12345678901234567890.12", "", "-0.10"]
    assert ".000000001" in columns["when"][0]
    assert columns["kind"] == ["'=x", " y ", "'=x"]


def test_json_lines_as_tsv_lose_no_digit(tmp_path):
    record = (
        '{"a": 1, "b": 7, "total": 3, "x": 0.12345678901234567890, "s": " a\\tb", "l": [0.12345678901234567]}'
    )
    lines = repaired(tmp_path, record, "t.jsonl", "out.tsv").decode().splitlines()
    *cells, listed = next(csv.reader(lines[1:], delimiter="\t"))
    assert cells == ["1", "2", "3", "0.12345678901234567890", " a\tb"]
    assert "0.12345678901234567" in listed


def test_a_faulty_conversion_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "_written", lambda column, writer: column)
    with pytest.raises(am.FileFormatError, match="a cell's text differs"):
        repaired(tmp_path, '{"a": 1, "b": 7, "total": 3, "s": "x,y"}', "t.jsonl", "out.csv")
