"""A frame comes back as the same kind of thing."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from made_tables import TWO_WAY_SUMS, spoiled, two_way

import assocmem as am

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
            for dtype in ("int64", "uint16", "Int32", "float32", "Float64", "int64[pyarrow]", "str", "object")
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


@pytest.mark.parametrize("equation", ["c = 2a + b", "c = a / b", "c = 2 * (a + b)"])
def test_other_algebra_is_named_as_the_cause(equation):
    with pytest.raises(ValueError, match="without brackets"):
        am.repair(pd.DataFrame({"a": [1], "b": [2], "c": [3]}), equation)


def test_a_path_is_not_taken_for_equations(tmp_path):
    with pytest.raises(TypeError, match="read_text"):
        am.repair(pd.DataFrame({"a": [1]}), tmp_path / "sums.txt")
