"""The same table gives the same memory as CSV, as Parquet, as JSON Lines and as a frame."""

import csv
import datetime
import decimal
import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import assocmem as am

WORDS = st.text("bcdeé7", min_size=2, max_size=4).map("q{}".format)
SPELLINGS = [(0, 1), (False, True), (0.0, 1.0), ("no", "yes"), ("-", "+")]


@st.composite
def tables(draw):
    """Return the columns of a table, and {id: {feature: frequency}}, which is what they say."""
    ids = draw(st.lists(WORDS | st.just("007"), min_size=2, max_size=6, unique=True))
    names = draw(st.lists(WORDS, min_size=2, max_size=6, unique=True))
    sets = {id: draw(st.lists(st.sampled_from(names), min_size=1, unique=True)) for id in ids}
    truth = {id: dict.fromkeys(members) for id, members in sets.items()}
    no, yes = draw(st.sampled_from(SPELLINGS))
    cells = draw(st.permutations([(id, name) for id in ids for name in names]))
    pairs = [(id, name) for id, name in cells if name in sets[id]]
    match draw(st.sampled_from(["wide", "long", "melted", "frequencies", "list", "bits"])):
        case "wide":
            columns = {name: [yes if name in sets[id] else no for id in ids] for name in names}
        case "list":
            columns = {"features": [";".join(sets[id]) for id in ids]}
        case "bits":
            truth = {id: {str(names.index(name)): None for name in sets[id]} for id in ids}
            columns = {"bits": ["".join("01"[name in sets[id]] for name in names) for id in ids]}
        case "long":
            ids, columns = [id for id, _ in pairs], {"item": [name for _, name in pairs]}
        case "melted":
            flags = [yes if name in sets[id] else no for id, name in cells]
            ids, columns = [id for id, _ in cells], {"feature": [name for _, name in cells], "present": flags}
        case "frequencies":
            truth = {id: {name: draw(st.sampled_from([0.25, 1.0])) for name in sets[id]} for id in ids}
            rates = [truth[id].get(name, 0.0) for id, name in cells]
            ids, columns = [id for id, _ in cells], {"feature": [name for _, name in cells], "freq": rates}
    columns[draw(st.sampled_from(["id", "ID", "name"]))] = ids
    return dict(draw(st.permutations(list(columns.items())))), truth


def contents_of(memory):
    patterns = memory.patterns
    rates = iter([None] * patterns.weights.sum() if patterns.frequencies is None else patterns.frequencies)
    rows = zip(patterns.ids.tolist(), patterns.to_lists(), strict=True)
    return {id: {str(name): next(rates) for name in names} for id, names in rows}


@settings(max_examples=60)
@given(table=tables())
def test_a_table_gives_the_same_memory_in_every_form(tmp_path, table):
    columns, truth = table
    rows = list(zip(*columns.values(), strict=True))
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([columns, *rows])
    (tmp_path / "t.jsonl").write_text(
        "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
    )
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    pd.DataFrame(columns).astype("category").to_parquet(tmp_path / "coded.parquet")
    memories = [
        *(am.Memory(am.read(tmp_path / name)) for name in ("t.csv", "t.jsonl", "t.parquet", "coded.parquet")),
        *(am.Memory(frame(columns)) for frame in (pd.DataFrame, pl.DataFrame, pa.table)),
        am.Memory(pd.DataFrame(columns).convert_dtypes()),
    ]
    for memory in memories:
        assert contents_of(memory) == truth
        assert memory.ids.tolist() == memories[0].ids.tolist()
        assert list(memory.features) == list(memories[0].features)


def as_sets(patterns):
    return dict(zip(patterns.ids.tolist(), map(set, patterns.to_lists()), strict=True))


FLAGS = {"p": [1, 0], "q": [1, 1]}
DAYS = ["2024-01-30", "2024-01-31"]


@pytest.mark.parametrize(
    ("frame", "ids"),
    [
        (pd.DataFrame(FLAGS, index=range(1, 3)), ["1", "2"]),
        (pd.DataFrame(FLAGS, index=[1, 0]), ["1", "0"]),
        (pd.DataFrame(FLAGS, index=pd.Index(["a", "b"], name="gene")), ["a", "b"]),
        (pd.DataFrame(FLAGS, index=pd.to_datetime(DAYS)), DAYS),
        (pd.DataFrame(FLAGS, index=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])), ["a / 1", "a / 2"]),
        (pd.DataFrame({"disease": ["a", "b"], **FLAGS}, index=[9, 4]), ["a", "b"]),
        (pd.DataFrame({"disease": list("aab"), "sign": list("pqq")}, index=[9, 4, 5]), ["a", "b"]),
        (pd.DataFrame({"sign": list("pqq")}, index=pd.Index(list("aab"), name="disease")), ["a", "b"]),
        (
            pd.DataFrame({"id": list("aabb"), "feature": list("pqpq"), "value": [1, 1, 0, 1]}).set_index(
                ["id", "feature"]
            ),
            ["a", "b"],
        ),
        (pd.DataFrame({"id": [b"flu", b"\x00\xff"], **FLAGS}), ["flu", "00ff"]),
        (pd.DataFrame({"id": [datetime.date(2024, 1, 30), datetime.date(2024, 1, 31)], **FLAGS}), DAYS),
        (pd.DataFrame({"id": ["a", "b"], "signs": [["p", "q"], ["q"]]}), ["a", "b"]),
    ],
)
def test_a_frame_and_its_parquet_file_have_the_same_ids(tmp_path, frame, ids):
    frame.to_parquet(tmp_path / "t.parquet")
    expected = dict(zip(ids, [{"p", "q"}, {"q"}], strict=True))
    assert as_sets(am.read(tmp_path / "t.parquet")) == expected
    assert {str(id): names for id, names in as_sets(am.Memory(frame).patterns).items()} == expected


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame(FLAGS).astype(pd.SparseDtype(int, 0)),
        pd.DataFrame([[1, 1, 1], [0, 1, 0]], columns=["p", "q", "p"]),
        pd.DataFrame([[1, 1], [0, 1]], columns=pd.MultiIndex.from_product([["value"], ["p", "q"]])),
        pd.DataFrame({"p": [1, np.nan], "q": [1, 1]}),
        pl.Series([["p", "q"], ["q"]]),
        pa.array([["p", "q"], ["q"]]),
        pl.DataFrame({"p": [decimal.Decimal("1.00"), decimal.Decimal(0)], "q": [True, True]}),
    ],
)
def test_unusual_frames(form):
    assert as_sets(am.Memory(form).patterns) == {0: {"p", "q"}, 1: {"q"}}


def test_parquet_keeps_quotes_in_names_and_takes_decimals_and_gzip(tmp_path):
    ones = pa.array([decimal.Decimal(1), decimal.Decimal(0)], pa.decimal128(38, 18))
    parquet.write_table(pa.table({"id": ["a", "b "], '"p"': ones}), tmp_path / "t.parquet")
    (tmp_path / "t.parquet.gz").write_bytes(gzip.compress((tmp_path / "t.parquet").read_bytes()))
    assert as_sets(am.read(tmp_path / "t.parquet.gz")) == {"a": {'"p"'}, "b": set()}


@pytest.mark.parametrize("form", ["parquet", "pandas", "polars"])
def test_a_long_table_is_the_same_across_blocks_and_dictionaries(tmp_path, monkeypatch, form):
    monkeypatch.setattr("assocmem.inputs.typed._MOST_BLOCK_ROWS", 700)
    pairs = np.random.default_rng(0).integers(60, size=(3000, 2)).tolist()
    columns = {"id": [f"p{id}" for id, _ in pairs], "feature": [f"f{name}" for _, name in pairs]}
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=1100)
    forms = {
        "parquet": tmp_path / "t.parquet",
        "pandas": pd.DataFrame(columns),
        "polars": pl.DataFrame(columns),
    }
    patterns, expected = am.read(forms[form]), am.Patterns.from_pairs(*columns.values())
    assert (patterns.ids.tolist(), patterns.to_lists()) == (expected.ids.tolist(), expected.to_lists())


def test_a_frame_takes_the_options_that_its_refusal_names():
    frame = pd.DataFrame({"otu": ["a", "b"], "pond": [212, 0], "well": [3, 48]})
    with pytest.raises(ValueError, match=r'row 0, column "pond".*assocmem.read\(frame, filled_present='):
        am.Memory(frame)
    assert as_sets(am.read(frame, filled_present=True)) == {"a": {"pond", "well"}, "b": {"well"}}
    with pytest.raises(ValueError, match="encoding= has no effect"):
        am.read(frame, filled_present=True, encoding="cp1252")


def test_a_column_of_a_frame_is_not_dropped_without_a_word(caplog):
    am.Memory(pd.DataFrame({"id": ["a", "b"], **FLAGS, "note": ["old", "new"]}))
    assert 'not using "note"' in caplog.text


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_values_are_the_same_from_a_file_and_a_frame(file, frame):
    path = file("sweet,drink,sour\n1.5,cola,\n0,tonic,25%\n")
    columns = {"sweet": [1.5, 0.0], "drink": ["cola", "tonic"], "sour": [None, 0.25]}
    for values in (am.read_values(table, id_column="drink") for table in (path, frame(columns))):
        assert (values.ids, values.names) == (["cola", "tonic"], ["sweet", "sour"])
        np.testing.assert_array_equal(values.numbers, [[1.5, np.nan], [0, 0.25]])


def test_a_frame_may_be_empty_or_have_numbers_for_names():
    assert len(am.Memory(pd.DataFrame())) == 0
    assert am.Memory(pd.DataFrame([[1, 0]], columns=[10, 20])).features == (10, 20)
