"""A frame comes back as the same kind of thing."""

from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_tables import TWO_WAY_SUMS, spoiled, two_way

import assocmem as am
from assocmem.tables.io import frame
from assocmem.tables.io.frame import read_frame

RIGHT = two_way(40)
WRONG = spoiled(RIGHT, share=0.1).abs()


def dressed(table):
    extras = {"name": "007", "kind": pd.Categorical(["a", "b"] * 20), "day": pd.Timestamp(0), "flag": True}
    return table.assign(**extras, nothing=None).set_axis([f"r{row // 2}" for row in range(40)])


@pytest.mark.parametrize(
    "convert",
    [
        *(
            lambda table, dtype=dtype: table.astype(dtype)
            for dtype in (
                "int64",
                "uint16",
                "Int32",
                "float32",
                "Float64",
                "int64[pyarrow]",
                "Sparse[int]",
                "str",
                "object",
            )
        ),
        lambda table: table.map(lambda value: Decimal(value) / 100),
        lambda table: table.map(lambda value: f"{value / 10:,.2f}"),
        lambda table: table.set_axis(range(9), axis=1),
    ],
)
def test_pandas_keeps_types_index_and_other_columns(convert):
    wrong = dressed(convert(WRONG))
    before = wrong.copy(deep=True)
    pd.testing.assert_frame_equal(am.repair(wrong).table, dressed(convert(RIGHT)), check_exact=True)
    pd.testing.assert_frame_equal(wrong, before)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt16, pl.Int128, pl.Float32, pl.String, pl.Decimal(12, 2)])
def test_polars_keeps_types_and_fills_nulls(dtype):
    right, wrong = (
        pl.from_pandas(table).cast(dtype).with_columns(name=pl.lit("x")) for table in (RIGHT, WRONG)
    )
    wrong[0, "men"] = None
    before = wrong.clone()
    fixed = am.repair(wrong)
    assert fixed.table.equals(right)
    assert fixed.table.schema == right.schema
    assert wrong.equals(before)


def test_nullable_integers_past_2_to_the_53_are_exact():
    table = pd.DataFrame(
        {"a": [2**60 + 1, 1], "b": [pd.NA, 2**60 + 3], "total": [2**61, pd.NA]}, dtype="Int64"
    )
    assert [change.new for change in am.repair(table, "total = a + b").changes] == [2**60 - 1, 2**60 + 4]


def test_a_value_that_the_type_cannot_hold_fails():
    table = pd.DataFrame({"a": [100], "b": [100], "total": [None]}, dtype="Int8")
    assert am.repair(table, "total = a + b").status[0] == "failed"


@pytest.mark.parametrize("constraints", [None, TWO_WAY_SUMS])
def test_an_empty_frame(constraints):
    fixed = am.repair(RIGHT[:0], constraints)
    assert (len(fixed.table), len(fixed.status), len(fixed.changes)) == (0, 0, 0)


def test_changes_as_a_frame_and_progress():
    counts = []
    changes = am.repair(WRONG, progress=counts.append).changes.to_frame()
    assert sum(counts) == 40
    assert changes["new"].tolist() == [
        RIGHT.loc[row, name] for row, name in changes[["row", "column"]].values
    ]
    assert len(changes) == 4
    assert all(name in sums for name, sums in changes[["column", "sums"]].values)


def test_amounts_with_a_unit_are_named_as_unchecked(caplog):
    am.repair(RIGHT.assign(men=RIGHT["men"].map("{} kg".format), day="2024-01-31"))
    assert caplog.messages == [
        f'column "men" is not checked: in row 0, "{RIGHT["men"][0]} kg" is not a number'
    ]


def test_other_things_are_refused():
    with pytest.raises(TypeError, match="pandas or Polars DataFrame, got ndarray"):
        am.repair(RIGHT.to_numpy())
    with pytest.raises(ValueError, match='no column "bogus"'):
        am.repair(RIGHT, pinned=["bogus"])
    with pytest.raises(ValueError, match="above its highest"):
        am.repair(RIGHT, bounds={"men": (5, 1)})


def test_money_kept_as_text_is_repaired_as_text():
    table = pd.DataFrame({"a": ["$1,000.00", "$2.50"], "b": ["$1.00", "$999.00"], "c": ["$1,001.00", None]})
    assert am.repair(table, "c = a + b").table["c"].tolist() == ["$1,001.00", "$1,001.50"]


def test_a_path_is_not_taken_for_equations(tmp_path):
    with pytest.raises(TypeError, match="read_text"):
        am.repair(pd.DataFrame({"a": [1]}), tmp_path / "sums.txt")


RULE = {"constraints": "total = a + b", "pinned": ["a", "total"], "apply": "all"}


@pytest.mark.parametrize("kind", [int, float, str, Decimal])
@pytest.mark.parametrize("is_ordered", [False, True])
def test_a_categorical_number_column_gains_the_categories_it_needs(kind, is_ordered):
    b = pd.Categorical([kind(2), kind(7), None], ordered=is_ordered)
    fixed = am.repair(pd.DataFrame({"a": [1, 4, 2], "b": b, "total": [3, 9, 10]}), **RULE).table["b"]
    assert (fixed.tolist(), fixed.cat.ordered) == ([kind(2), kind(5), kind(8)], is_ordered)
    assert fixed.cat.categories.dtype == b.categories.dtype
    if kind is not str:
        assert fixed.cat.categories.tolist() == [2, 5, 7, 8]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["7", "2"])])
def test_polars_categories(dtype):
    table = pl.DataFrame({"a": [1, 4, 2], "b": pl.Series(["2", "7", None], dtype=dtype), "total": [3, 9, 10]})
    fixed = am.repair(table, **RULE).table["b"]
    assert (fixed.to_list(), fixed.dtype.base_type()) == (["2", "5", "8"], dtype.base_type())


def test_untouched_cells_keep_their_bits_and_their_objects():
    objects = ["2", 7, None, Decimal("1.0"), pd.NA, "<5"]
    table = pd.DataFrame({"a": [1, 4, None, 1, None, None], "b": objects, "total": [3, 9, 1, 2, 1, 1]})
    table = table.assign(x=np.float32(0.1), y=[0.1 + 0.2, -0.0, np.nan, 1e-300, 1, 2]).rename_axis(
        columns="c"
    )
    table.attrs["source"] = "census"
    fixed = am.repair(table, **RULE).table
    assert all(new is old for new, old in zip(fixed["b"].drop(1), table["b"].drop(1), strict=True))
    assert int(fixed["b"][1]) == 5
    assert all(fixed[name].to_numpy().tobytes() == table[name].to_numpy().tobytes() for name in "axy")
    assert (fixed.attrs, fixed.columns.name) == (table.attrs, "c")


def test_polars_keeps_nan_apart_from_null():
    table = pl.DataFrame(
        {"a": [1, None, None], "b": [7, float("nan"), None], "total": [3, 1, 1]}, strict=False
    )
    assert repr(am.repair(table, **RULE).table["b"].to_list()) == "[2.0, nan, None]"


def test_long_decimals_are_exact():
    a, total = Decimal("123456789012345.67"), Decimal("123456789012345.69")
    table = pl.DataFrame({"a": [a], "b": [None], "total": [total]}).cast(pl.Decimal(20, 2))
    assert am.repair(table, **RULE).table["b"].to_list() == [Decimal("0.02")]


def test_decimal_commas_and_percentages_in_text():
    table = pd.DataFrame({"a": ["1,5%", "2%"], "b": ["1,5%", "7,5%"], "total": ["3%", "4,5%"]})
    assert am.repair(table, **RULE).table["b"].tolist() == ["1,5%", "2,5%"]


def test_two_levels_of_column_names_are_joined():
    names = pd.MultiIndex.from_product([["North"], ["Men", "Women", "All"]])
    fixed = am.repair(
        pd.DataFrame([[1, None, 3.0]], columns=names, dtype=float), "North All = North Men + North Women"
    )
    pd.testing.assert_frame_equal(fixed.table, pd.DataFrame([[1.0, 2.0, 3.0]], columns=names))


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas])
def test_other_columns_become_labels(convert):
    days = pd.to_datetime(["2024-01-31", None, "2024-01-31"])
    table = pd.DataFrame({"name": ["x", None, " y"], "n": 1, "day": days, "flag": [True, False, True]})
    labels = read_frame(nw.from_native(convert(table))).labels
    assert {x.name: [x.texts[code] for code in x.codes] for x in labels} == {
        "name": ["x", "", "y"],
        "day": ["2024-01-31", "", "2024-01-31"],
        "flag": ["True", "False", "True"],
    }


def test_a_frame_that_would_change_elsewhere_is_refused(monkeypatch):
    with_values = frame._with_values
    monkeypatch.setattr(frame, "_with_values", lambda *given: with_values(*given).clip(0, 5))
    with pytest.raises(ValueError, match='column "b" cannot take its new values and keep the others'):
        am.repair(pd.DataFrame({"a": [1, 1], "b": [7, 8], "total": [3, 9]}), **RULE)


def test_a_footnote_has_no_blanks_to_fill():
    table = pd.DataFrame({"place": list("abcdefgh"), "men": [3, 14, 15, 92, 65, 35, 89, 79]})
    table = table.assign(women=[27, 18, 28, 45, 90, 52, 36, 2], all=lambda rows: rows.men + rows.women)
    found = am.repair(pd.concat([table, pd.DataFrame({"place": ["Source: a census"]})], ignore_index=True))
    assert len(found.constraints) == 1
    assert not any("blank" in note for note in found.notes)


def test_a_path_is_sent_to_repair_file():
    with pytest.raises(TypeError, match="repair_file"):
        am.repair("loans.csv")


def test_an_unchanged_table_is_not_the_input_itself():
    table = pd.DataFrame({"boys": [1, 2]})
    fixed = am.repair(table)
    fixed.table.loc[0, "boys"] = -1
    assert table.equals(pd.DataFrame({"boys": [1, 2]}))
