from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assocmem import FileFormatError
from assocmem.files.numbers import NumberReader, read_flags
from assocmem.files.options import ReadOptions
from assocmem.files.table import open_table
from assocmem.inputs.spelling import BLANK, NOT_A_FLAG, UNKNOWN, parse_number, spell_number


@pytest.fixture
def column(file):
    """Open a table of one column of cells, and hand its first block to `read`."""

    def read_with(read, cells, separator=";", **options):
        text = f"id{separator}n\n" + "".join(f"x{separator}{cell}\n" for cell in cells)
        with open_table(file(text), ReadOptions(separator=separator, **options)) as table:
            return read(table)

    return read_with


def exactly(table):
    numbers = NumberReader(table).read(table.sample, [1])
    cells = zip(*(array.ravel().tolist() for array in vars(numbers).values()), strict=True)
    return [
        "long" if is_long else "text" if is_text else None if is_blank else Decimal(units).scaleb(-places)
        for units, places, is_blank, is_text, is_long in cells
    ]


@given(
    values=st.lists(st.integers(-(10**18) + 1, 10**18 - 1), min_size=1, max_size=8),
    places=st.integers(0, 6),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0"), (".", "'")]),
)
def test_numbers_are_exact_in_every_spelling(column, values, places, marks):
    mark, spacer = marks
    expected = [Decimal(value).scaleb(-places) for value in values]
    cells = [f"{value:,f}".translate({ord("."): mark, ord(","): spacer}) for value in expected]
    assert column(exactly, cells, decimal=mark) == expected
    assert [spell_number(value, places, mark=mark, like=[f"1{spacer}000"]) for value in values] == cells


@given(st.lists(st.text("0129.-+e ", max_size=6), min_size=1, max_size=20))
def test_the_bulk_path_agrees_with_the_grammar(column, cells):
    for cell, value in zip(cells, column(exactly, cells, decimal="."), strict=True):
        number = parse_number(cell.strip())
        if value != "long":
            assert value == (
                Decimal(number[0]).scaleb(-number[1]) if number else "text" if cell.strip() else None
            )


def test_other_cells_are_told_apart(column):
    cells = ["", "NA", "12 kg", "-", "1" * 19, "(5)", "\u22123", "1e3", "12,34,567", "1,23"]
    expected = [None, None, "text", "text", "long", -5, -3, 1000, 1234567, "text"]
    assert column(exactly, cells, decimal=".") == expected


def test_an_ambiguous_number_is_named_unless_another_cell_settles_it(column):
    with pytest.raises(FileFormatError, match=r'line 3, column "n": "1.200" is ambiguous.*decimal='):
        column(exactly, ["7", "1.200"])
    assert column(exactly, ["1.200", "3,5"]) == [1200, Decimal("3.5")]
    assert column(exactly, ["1.200", "0.125"]) == [Decimal("1.2"), Decimal("0.125")]
    assert column(exactly, ["1.200", '"1,200"'], separator=",") == [Decimal("1.2"), 1200]


def test_floats_take_percentages_and_all_seventeen_digits(column):
    cells = ["25%", "", "0.30000000000000004", "1e-30"]
    values = column(lambda table: NumberReader(table).floats(table.sample, [1]), cells)
    np.testing.assert_array_equal(values.ravel(), [0.25, np.nan, 0.1 + 0.2, 1e-30])


def test_flags_in_every_spelling(column):
    expected = {
        **dict.fromkeys(["1", "1.0", "1,00", "TRUE", " yes ", '"1"', "1.000000000000000000e+00"], 1),
        **dict.fromkeys(["0", "0.0", "False", "No", "absent"], 0),
        **dict.fromkeys(["", " "], BLANK),
        **dict.fromkeys(["NA", "?", "not tested"], UNKNOWN),
        **dict.fromkeys(["2", "-1", "0.5", "10", "01", "1.0000001", "maybe", "é"], NOT_A_FLAG),
    }
    assert column(lambda table: read_flags(table.sample, [1]), expected).ravel().tolist() == [
        *expected.values()
    ]


@pytest.mark.parametrize(
    ("mark", "plus", "minus"),
    [
        (".", "$1,234.50", "($1,234.50)"),
        (".", "$ 1,234.50", "$ (1,234.50)"),
        (".", "£1234.50", "-£1234.50"),
        (".", "1,234.50", "(1,234.50)"),
        (".", "CHF 1'234.50", "CHF -1'234.50"),
        (",", "1.234,50\xa0€", "-1.234,50\xa0€"),
        (",", "R$ 1.234,50", "-R$ 1.234,50"),
        (",", "1 234,50 kr", "\u22121 234,50 kr"),
    ],
)
def test_money_is_read_and_written_in_its_style(column, mark, plus, minus):
    assert column(exactly, [plus, minus]) == [Decimal("1234.5"), Decimal("-1234.5")]
    for like in ([plus, minus], ["", minus, plus]):
        assert [spell_number(units, 2, mark=mark, like=like) for units in (123450, -123450)] == [plus, minus]
    assert parse_number(spell_number(-123450, 2, mark=mark, like=[plus]), mark) == (-123450, 2)
    assert parse_number(spell_number(123450, 2, mark=mark, like=[minus]), mark) == (123450, 2)


def test_what_only_looks_like_money_is_text(column):
    assert column(exactly, ["$", "1$2", "$5€", "$5k", "CHF1", "$ -"]) == ["text"] * 5 + [0]
