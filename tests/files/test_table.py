import csv
import datetime
import gzip
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assocmem import FileFormatError
from assocmem.files.options import ReadOptions
from assocmem.files.table import open_table

CLEAN = "region,a,b\nnorth,1,2\nsouth,3,4\n007,5,6\n"
ROWS = [["north", "1", "2"], ["south", "3", "4"], ["007", "5", "6"]]


def read_table(path, **options):
    with open_table(path, ReadOptions(**options)) as table:
        columns = range(len(table.columns))
        return table.columns, [
            list(row) for b in table.blocks() for row in zip(*map(b.texts, columns), strict=True)
        ]


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, by region\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-31\nName,Q1\n\n" + CLEAN,
    "group names": ",Counts,\n" + CLEAN,
    "blank rows": CLEAN.replace("south", "\n  \n,,\nsouth") + ',"",\n\n',
    "blank columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " ,\xa0"),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved_and_can_be_written_back(file, small_chunks, text):
    assert read_table(file(text)) == (["region", "a", "b"], ROWS)
    with open_table(file(text)) as table:
        assert table.preamble + "".join(block.rewritten({}) for block in table.blocks()) == text


@given(
    rows=st.lists(st.lists(st.text('ab é,;"\n\r\t', max_size=5), min_size=3, max_size=3), max_size=20),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    copies=st.sampled_from([1, 9]),
    chunk_length=st.sampled_from([7, 10_000]),
)
def test_cells_agree_with_the_csv_module(file, monkeypatch, rows, separator, quoting, copies, chunk_length):
    monkeypatch.setattr("assocmem.files.source.CHUNK_LENGTH", chunk_length)
    rows = [["x", *row] for row in rows] * copies
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["id", "p", "q", "r"], *rows])
    expected = [[cell.strip() for cell in row] for row in rows]
    assert read_table(file(text.getvalue())) == (["id", "p", "q", "r"], expected)


def test_lines_count_blank_rows_and_breaks_inside_cells(file):
    with open_table(file('sep=,\nTitle\nid,a\n"x\ny",1\n\n5" disk,2\n')) as table:
        assert table.sample.lines.tolist() == [4, 7]
        assert table.sample.texts(0) == ["x\ny", '5" disk']


def test_rewriting_changes_only_the_given_cells_and_quotes_them_as_needed(file):
    with open_table(file('id,a,b\r\n x ,"1",2\r\n\r\ny,,4')) as table:
        changed = table.sample.rewritten({(0, 1): "7", (1, 1): "1,000"})
    assert changed == ' x ,"7",2\r\n\r\ny,"1,000",4'


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("region,yes,no,total\nn,1,0,1\ns,1,1,2\n", ["region", "yes", "no", "total"]),
        ("region,2019,2020\nn,1,2\ns,3,4\n", ["region", "2019", "2020"]),
        (",0,1,2\n0,1,0,1\n1,0,1,1\n", ["", "0", "1", "2"]),
        ("0,1,2\n1,0,1\n0,1,1\n", ["0", "1", "2"]),
        ("region,a,b,\nn,1,2,\ns,3,4,late\nw,3,4,note\n", ["region", "a", "b", ""]),
        ("1,0,1\n0,1,1\n", ["1", "2", "3"]),
        ("12,7\n30,9\n", ["1", "2"]),
        ("flu,fever\nflu,cough\n", ["1", "2"]),
        ("flu,fever;cough\ncold,a;b\ngout,c\n", ["1", "2"]),
    ],
)
def test_a_header_is_told_from_data_and_no_row_is_lost(file, text, columns):
    names, rows = read_table(file(text))
    assert names == columns
    assert len(rows) == text.count("\n") - (columns[0] != "1")


def test_options_overrule_recognition(file):
    path = file("a:b\nc:d\ne:f\n")
    assert read_table(path, separator=":", header_line=2) == (["c", "d"], [["e", "f"]])
    assert len(read_table(path, separator=":", header_line=0)[1]) == 3


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_never_guessed(file, encoding):
    path = file("id,a\ncafé,1\n".encode(encoding))
    with pytest.raises(FileFormatError, match=r"not utf-8 text.*encoding="):
        read_table(path)
    assert read_table(path, encoding=encoding)[1] == [["café", "1"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        (CLEAN + "west,1\n", "line 5: the row has 2 cells, but the table has 3"),
        ("id,a\n" + "x,1\n" * 200 + "y,2,3\n", 'line 202: "3" stands in a column without a name'),
        (CLEAN + '"west,1,2\neast,1,2\n', "line 5: a quote"),
        ("id,a,a\nx,1,2\n", 'line 1: two columns are named "a"'),
        (gzip.compress(CLEAN.encode())[:-9], "gzip data is damaged"),
    ],
)
def test_a_broken_table_is_refused_with_its_place(file, content, message):
    with pytest.raises(FileFormatError, match=message):
        read_table(file(content))


def test_an_endless_line_is_refused(file, small_chunks, monkeypatch):
    monkeypatch.setattr("assocmem.files.source.MAX_LINE_LENGTH", 100)
    with pytest.raises(FileFormatError, match="limit of 100"):
        read_table(file("id,a\n" + "x" * 200))


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_a_workbook_gives_text_cells_and_their_places(tmp_path):
    rows = [
        [],
        [None, "id", "n", "when"],
        [None, "0\n07", 12.0, datetime.date(2024, 1, 31)],
        [None, 5, 0.1 + 0.2, "#N/A"],
    ]
    path = save_workbook(tmp_path / "book.xlsx", Notes=[["Read me"], ["please"]], Data=rows)
    assert read_table(path)[1] == [["0\n07", "12", "2024-01-31"], ["5", "0.3", "#N/A"]]
    with open_table(path) as table:
        assert (table.sheet, table.positions, table.sample.lines.tolist()) == ("Data", [1, 2, 3], [3, 4])


def test_two_sheets_of_tables_need_a_choice(tmp_path):
    path = save_workbook(tmp_path / "book.xlsx", One=[["id", "a"], ["x", 1]], Two=[["id", "b"], ["y", 0]])
    with pytest.raises(FileFormatError, match='"One", "Two" with sheet='):
        read_table(path)
    assert read_table(path, sheet="two") == (["id", "b"], [["y", "0"]])


@pytest.mark.parametrize("corner", ["A1", "XFC1048575"])
def test_a_tiny_workbook_cannot_span_billions_of_cells(tmp_path, corner):
    workbook = openpyxl.Workbook()
    workbook.active[corner] = workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(FileFormatError, match=r"limit|nearly all empty"):
        read_table(tmp_path / "book.xlsx")
