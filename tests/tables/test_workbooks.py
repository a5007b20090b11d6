"""An xlsx workbook is edited in place, however its XML is written."""

import re
from itertools import pairwise
from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter

import assocmem as am
from assocmem.tables.io.xlsx import package
from assocmem.tables.io.xlsx.formulas import SheetFormula, stale_formulas
from assocmem.tables.io.xlsx.sheet import Area

RULE = {"constraints": "total = a + b", "pinned": ["a", "total"], "apply": "all", "sheet": "Data"}
WRONG = [["name", "a", "total", "b"], ["w", 1, 3, 2], ["x", 4, 9, 7], ["y", 2, 10, None], ["z", 1, 2, 1]]
RIGHT = [["name", "a", "total", "b"], ["w", 1, 3, 2], ["x", 4, 9, 5], ["y", 2, 10, 8], ["z", 1, 2, 1]]
SHEET, BOOK = "xl/worksheets/sheet1.xml", "xl/workbook.xml"


def write(path, dress=lambda book, sheet: None, **respell):
    """Write the wrong table, and pass the XML of `sheet` or `book` through a function."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Data")
        bold = book.add_format({"bold": True})
        for row, cells in enumerate(WRONG):
            sheet.write_row(row, 0, [cell for cell in cells if cell is not None], bold)
        dress(book, sheet)
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for key, name in (("sheet", SHEET), ("book", BOOK)):
        if key in respell:
            assert respell[key](parts[name]) != parts[name]
            parts[name] = respell[key](parts[name])
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def repaired(path, **options):
    found = am.repair_file(path, path.with_name("out.xlsx"), **RULE | options)
    return found, openpyxl.load_workbook(path.with_name("out.xlsx"), data_only=True)


def part(path, name):
    with ZipFile(path) as archive:
        return archive.read(name).decode()


@pytest.mark.parametrize(
    "respell",
    [
        lambda xml: re.sub(r'<row r="\d+"', "<row", xml),
        lambda xml: re.sub(r' r="[A-Z]*\d+"', "", xml),
        lambda xml: re.sub(r"</(\w+)>", r"</\1\n>", xml),
        lambda xml: re.sub(r' (r|s|t)="(\w+)"', r"\n\t\1 = '\2' ", xml),
        lambda xml: xml.replace("><", ">\n  <"),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace("<c ", '<!-- <c r="D3"><v>0</v></c></row><row r="3"> --><c '),
        lambda xml: xml.replace("<row ", '<row xmlns:n="urn:n" n:note="a>b/>" '),
    ],
)
def test_any_legal_xml(tmp_path, respell):
    sheet = repaired(write(tmp_path / "in.xlsx", sheet=respell))[1]["Data"]
    assert [list(row) for row in sheet.values] == RIGHT
    assert (sheet["D3"].font.bold, sheet["D4"].font.bold) == (True, True)


def test_only_the_results_that_may_be_stale_are_dropped(tmp_path):
    def dress(book, sheet):
        book.define_name("Parts", "=Data!$D$2:$D$5")
        other = book.add_worksheet("It's more")
        formulas = ["=A2*2", "=SUM(Data!D:D)", "=SUM(Data!B2:C5)", "=SUM(Parts)", '=Data!D2&"D3"', "=A3+1"]
        for row, formula in enumerate(formulas):
            other.write_formula(row, 0, formula, None, 99)
        other.write_array_formula("C1:C2", "{=Data!D2:D3}", None, 99)
        other.write_formula("D1", "='It''s more'!C2", None, "text")

    other = repaired(write(tmp_path / "in.xlsx", dress))[1]["It's more"]
    assert [cell.value for cell in other["A"]] == [None, None, 99, None, 99, 99]
    assert [other[name].value for name in ("C1", "C2", "D1")] == [None] * 3
    before, after = (openpyxl.load_workbook(tmp_path / name)["It's more"] for name in ("in.xlsx", "out.xlsx"))
    assert [cell.value for cell in after["A"]] == [cell.value for cell in before["A"]]


@pytest.mark.parametrize(
    ("text", "is_stale"),
    [
        ("B2", True),  # copied two rows down and one column across, this reads C4
        ("$B$2+B$2+$B2", False),
        ("$C$4", True),
        ("LOG10(A1)+1E+5+TRUE", False),
        ("SUM(2:2)", True),
        ("SUM($2:$2,$B:$B)", False),
        ("Other!C4", False),
        ("Data:Other!A1", True),
        ("[1]Data!A1", True),
        ('INDIRECT("A1")', True),
        ("Table1[b]", True),
        ("Table1[[#This Row],[a b]]+SUM(Table1[[#This Row],[a]:[c]])", False),
    ],
)
def test_what_a_shared_formula_reads(text, is_stale):
    formula = SheetFormula(Area(12, 11, 12, 11), text, (10, 10))
    stale = stale_formulas({"Data": [formula], "Other": []}, "Data", [(4, 3)])
    assert stale["Data"] == ([formula] if is_stale else [])


def test_a_long_chain_of_formulas_is_followed_either_way():
    def chain(step):
        return [SheetFormula(Area(row, 1, row, 1), f"A{row + step}", (row, 1)) for row in range(2, 1000)]

    apart = SheetFormula(Area(1, 2, 1, 2), "C1", (1, 2))
    for step, changed in ((-1, 1), (1, 1000)):
        assert sorted(stale_formulas({"S": [apart, *chain(step)]}, "S", [(changed, 1)])["S"]) == chain(step)


def test_a_formula_in_the_far_corner_of_another_sheet(tmp_path):
    path = write(tmp_path / "in.xlsx", lambda book, _: book.add_worksheet().write("XFD1048576", "=Data!D3"))
    am.repair_file(path, tmp_path / "out.xlsx", **RULE)
    assert "<f>Data!D3</f></c>" in part(tmp_path / "out.xlsx", "xl/worksheets/sheet2.xml")


def test_an_unchanged_workbook_keeps_every_part(tmp_path):
    path = write(tmp_path / "in.xlsx", lambda book, sheet: book.add_worksheet().write_formula(0, 0, "=Parts"))
    repaired(path, apply="none")
    with ZipFile(path) as before, ZipFile(tmp_path / "out.xlsx") as after:
        assert [(n, before.read(n)) for n in before.namelist()] == [
            (n, after.read(n)) for n in after.namelist()
        ]


@pytest.mark.parametrize(
    "respell",
    [
        lambda xml: xml.replace(
            "</sheetData>", '</sheetData><mergeCells><mergeCell ref="D2:D3"/></mergeCells>'
        ),
        lambda xml: xml.replace('r="D2" s="1">', 'r="D2" s="1"><f t="dataTable" ref="D2:D3" r1="B2"/>'),
        lambda xml: xml.replace('r="D2" s="1">', 'r="D2" s="1"><f ref = \'D2:D3\' t = "array">1</f>'),
    ],
)
def test_hidden_and_computed_cells_are_never_written(tmp_path, respell):
    found, book = repaired(write(tmp_path / "in.xlsx", sheet=respell))
    assert [(change.row, change.new) for change in found.changes] == [(2, 8)]
    assert "<v>5</v>" not in part(tmp_path / "out.xlsx", SHEET).partition('r="D3"')[2].partition("</row>")[0]
    assert book["Data"]["D4"].value == 8


@pytest.mark.parametrize(
    "names", ["", "<definedNames/>", '<definedNames><definedName name="n">1</definedName ></definedNames >']
)
def test_the_request_to_recalculate_stands_where_the_schema_wants_it(tmp_path, names):
    path = write(
        tmp_path / "in.xlsx", book=lambda xml: re.sub("<calcPr.*?>", names + "<oleSize ref='A1'/>", xml)
    )
    repaired(path)
    assert f'</sheets>{names}<calcPr fullCalcOnLoad="1"/><oleSize' in part(tmp_path / "out.xlsx", BOOK)


def test_a_total_row_of_formulas_neither_confirms_an_error_nor_repeats_it(tmp_path):
    def dress(book, sheet):
        sheet.write("A6", "Total")
        for letter, result in zip("BCD", (8, 24, 10), strict=True):
            sheet.write_formula(f"{letter}6", f"=SUM({letter}2:{letter}5)", None, result)

    found, book = repaired(write(tmp_path / "in.xlsx", dress))
    assert [(change.row, change.new) for change in found.changes] == [(1, 5), (2, 8)]
    assert (found.status[4], [cell.value for cell in book["Data"][6]]) == (
        "unchecked",
        ["Total", 8, 24, None],
    )
    am.repair_file(tmp_path / "in.xlsx", tmp_path / "out.csv", **RULE)
    assert (tmp_path / "out.csv").read_text().endswith("z,1,2,1\nTotal,8,24,\n")


def test_formulas_that_take_too_many_passes_all_count_as_stale():
    def zigzag(n_links):
        rows = [1, *(500 + (-1) ** link * link for link in range(n_links))]
        chain = [SheetFormula(Area(row, 1, row, 1), f"A{before}", (row, 1)) for before, row in pairwise(rows)]
        return [SheetFormula(Area(1, 2, 1, 2), "C1", (1, 2)), *sorted(chain)]

    for n_links, n_stale in ((5, 5), (60, 61)):
        assert len(stale_formulas({"S": zigzag(n_links)}, "S", [(1, 1)])["S"]) == n_stale


def test_a_number_kept_as_text_stays_text(tmp_path):
    path = write(tmp_path / "in.xlsx", lambda book, sheet: sheet.write_string("D3", "7"))
    sheet = repaired(path)[1]["Data"]
    assert (sheet["D3"].value, sheet["D4"].value) == ("5", 8)


def test_a_faulty_editor_is_caught(tmp_path, monkeypatch):
    edited = package.edited
    monkeypatch.setattr(package, "edited", lambda *given: edited(*given).replace(b"<v>10</v>", b""))
    with pytest.raises(am.FileFormatError, match='cell C4 of sheet "Data"'):
        repaired(write(tmp_path / "in.xlsx"))
    assert [path.name for path in tmp_path.iterdir()] == ["in.xlsx"]


def test_a_workbook_as_csv_loses_no_digit(tmp_path):
    def dress(book, sheet):
        sheet.write_column("E1", ["x", 0.25])

    path = write(tmp_path / "in.xlsx", dress, sheet=lambda xml: xml.replace("0.25", "204.74956454600047"))
    am.repair_file(path, tmp_path / "out.csv", **RULE)
    assert (tmp_path / "out.csv").read_text().splitlines()[1:3] == ["w,1,3,2,204.74956454600047", "x,4,9,5,"]
