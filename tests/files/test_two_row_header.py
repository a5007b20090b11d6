"""Two header rows are joined, and a title or a row of units is not."""

import pytest

from assocmem.files.table import open_table

BODY = "\nr0,10,24,12,64\nr1,16,64,3,39\nr2,1,2,3,4\n"
BY_SEX = ["North Men", "North Women", "South Men", "South Women"]


@pytest.mark.parametrize(
    ("header", "names", "first_line"),
    [
        (",North,,South,\nitem,Men,Women,Men,Women", ["item", *BY_SEX], 3),
        ("item,North,,South,\n,Men,Women,Men,Women", ["item", *BY_SEX], 3),
        (",North,North,South,South\n,Men,Women,Men,Women", ["", *BY_SEX], 3),
        (
            "Title\n\nid,People,,Cars,Total\n,Men,Women,,",
            ["id", "People Men", "People Women", "Cars", "Total"],
            5,
        ),
        (",N,,S,\nitem,2019,2020,2019,2020", ["item", "N 2019", "N 2020", "S 2019", "S 2020"], 3),
        (",2019,,2020,\nitem,m,f,m,f", ["item", "2019 m", "2019 f", "2020 m", "2020 f"], 3),
        (",Population,,,\nitem,a,b,c,d", ["item", "a", "b", "c", "d"], 3),
        ("item,a,b,c,d\n,kg,kg,kg,kg", ["item", "a", "b", "c", "d"], 2),
    ],
)
def test_names(tmp_path, header, names, first_line):
    (tmp_path / "t.csv").write_text(header + BODY)
    with open_table(tmp_path / "t.csv") as table:
        assert (table.columns, table.sample.lines[0]) == (names, first_line)


@pytest.mark.parametrize("header", ["Title\nitem,a,a,c,d", "item,a,a,c,d"])
def test_a_repeated_name_is_still_refused(tmp_path, header):
    (tmp_path / "t.csv").write_text(header + BODY)
    with pytest.raises(ValueError, match='two columns are named "a"'), open_table(tmp_path / "t.csv"):
        pass
