"""`assocmem learn` and `assocmem repair`, on files as people save them."""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
from zipfile import ZipFile

import openpyxl
import pytest
from made_tables import TWO_WAY_SUMS, spoiled, two_way
from openpyxl.chart import BarChart, Reference
from openpyxl.worksheet.formula import ArrayFormula

RIGHT = two_way(40, scale=100)
WRONG = spoiled(RIGHT, share=0.1)


def plain(table):
    return table.to_csv(index=False)


def european(table):
    """Money with decimal commas and grouped digits, under a title, with a blank row and quoted text."""
    money = table.map(lambda value: f"{value / 10:,.2f}".translate(str.maketrans(",.", ".,")))
    lines = (
        money.assign(code="007", note='a;"b"\nc')
        .to_csv(index=False, sep=";", lineterminator="\r\n")
        .split("\r\n")
    )
    return "\r\n".join(["\ufeffBericht 2024", "", *lines[:9], "", *lines[9:]])


def quoted(table):
    return table.astype(float).to_csv(index=False, sep="\t", quoting=csv.QUOTE_ALL).rstrip()


@pytest.fixture
def wrong(tmp_path):
    (tmp_path / "wrong.csv").write_text(plain(WRONG))
    return tmp_path / "wrong.csv"


@pytest.mark.parametrize("spell", [plain, european, quoted])
def test_only_the_wrong_cells_change(cli, tmp_path, spell):
    (tmp_path / "in.csv").write_bytes(spell(WRONG).encode())
    assert cli("repair", tmp_path / "in.csv", "-o", tmp_path / "out.csv").status == 0
    assert (tmp_path / "out.csv").read_bytes() == spell(RIGHT).encode()


def test_many_blocks_gzip_and_another_encoding(cli, tmp_path):
    right = two_way(9000).assign(città="Forlì")
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(plain(spoiled(right)).encode("cp1252")))
    assert (
        cli("repair", tmp_path / "in.csv.gz", "-o", tmp_path / "out.csv", "--encoding", "cp1252").status == 0
    )
    assert (tmp_path / "out.csv").read_bytes() == plain(right).encode("cp1252")


def test_standard_input(tmp_path):
    (tmp_path / "sums.txt").write_text("\n".join(TWO_WAY_SUMS))
    command = [sys.executable, "-m", "assocmem", "repair", "-", "-o", "out.csv", "--constraints", "sums.txt"]
    subprocess.run(command, input=plain(WRONG), text=True, check=True, cwd=tmp_path, capture_output=True)
    assert (tmp_path / "out.csv").read_text() == plain(RIGHT)


def test_learn_then_repair_with_a_report(cli, wrong, tmp_path):
    sums, report = tmp_path / "sums.txt", tmp_path / "report.jsonl"
    assert "found 5 sums" in cli("learn", wrong, "-o", sums).err
    assert "young = boys + girls\n" in sums.read_text()
    outcome = cli("repair", wrong, "--constraints", sums, "--report", report)
    assert "36 clean, 4 repaired" in outcome.err
    entries = [json.loads(line) for line in report.read_text().splitlines()]
    assert [entry["status"] for entry in entries] == ["repaired"] * 4 + ["located"] * 9
    for entry in entries[:4]:
        cell = entry["row"] - 1, entry["column"]
        assert (entry["old"], entry["new"], entry["line"]) == (WRONG.loc[cell], RIGHT.loc[cell], cell[0] + 2)
        assert all(entry["column"] in text for text in entry["sums"])


def test_pins_bounds_text_and_candidates(cli, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,total\n1,2,90\n2,=1+1,6\n3,4,8\n1,NA,0\n")
    (tmp_path / "s.txt").write_text("total = a + b")
    options = ["--constraints", tmp_path / "s.txt", "--pin", "A", "--bounds", "b=-5:10"]
    report = csv.DictReader(io.StringIO(cli("repair", tmp_path / "t.csv", *options).out))
    assert sorted((row["row"], row["status"], row["column"], row["old"], row["new"]) for row in report) == [
        ("1", "repaired", "total", "90", "3"),
        ("2", "failed", "b", "'=1+1", "4"),
        ("3", "ambiguous", "b", "4", "5"),
        ("3", "ambiguous", "total", "8", "7"),
        ("4", "repaired", "b", "", "-1"),
    ]


@pytest.mark.parametrize(
    ("sums", "options", "message"),
    [
        ("total = men + wimen", [], 'sums.txt, line 1: the table has no column "wimen"'),
        ("old = men\nold = men + 1", [], "contradict each other"),
        ("# nothing", [], "holds no equation"),
        ("old = men + women", ["--bounds", "men=5"], "--bounds takes COLUMN=LOW:HIGH"),
        ("old = men + women", ["--budget", "-1"], "0 or more seconds"),
        ("old = men + women", ["-o", "wrong.csv"], "would change the input"),
        ("old = men + women", ["-o", "sums.txt"], "would change the input"),
        ("old = men + women", ["--report", "out.csv"], "a file of its own"),
        ("old = men + women", ["-o", "out.xlsx"], "can be written as .csv"),
    ],
)
def test_bad_input_gives_one_line_and_touches_nothing(
    cli, wrong, tmp_path, monkeypatch, sums, options, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sums.txt").write_text(sums)
    outcome = cli("repair", wrong, "-o", "out.csv", "--constraints", "sums.txt", *options)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sums.txt", "wrong.csv"]
    assert wrong.read_text() == plain(WRONG)


def test_a_table_without_sums(cli, tmp_path):
    (tmp_path / "t.csv").write_text(plain(RIGHT.iloc[:, :4]))
    learnt = cli("learn", tmp_path / "t.csv", "-o", tmp_path / "sums.txt")
    assert (learnt.status, (tmp_path / "sums.txt").exists()) == (2, False)
    assert "found no sums" in learnt.err
    assert "found no sums" in cli("repair", tmp_path / "t.csv", "-o", tmp_path / "out.csv").err
    assert (tmp_path / "out.csv").read_text() == plain(RIGHT.iloc[:, :4])


@pytest.fixture
def book(tmp_path):
    """The table starts at B3 under a title, beside a chart. It has a wrong cell, a blank and a formula."""
    book = openpyxl.Workbook()
    book.active["A1"] = "A cover page"
    sheet = book.create_sheet("Data & more")
    sheet["B1"] = "Population"
    for line, values in enumerate([RIGHT.columns, *RIGHT.to_numpy().tolist()], 3):
        for column, value in enumerate(values, 2):
            sheet.cell(line, column, value).number_format = "#,##0"
    sheet["C5"], sheet["J7"] = 1, "=H7+I7"
    del sheet["D6"]
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 4, 2, 9))
    sheet.add_chart(chart, "M3")
    book.save(tmp_path / "in.xlsx")
    return tmp_path / "in.xlsx"


def test_a_workbook_keeps_what_is_not_repaired(cli, book, tmp_path):
    assert "38 clean, 2 repaired" in cli("repair", book, "-o", tmp_path / "out.xlsx").err
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["Data & more"]
    assert [sheet[name].value for name in ("C5", "D6", "J7")] == [
        RIGHT.iloc[1, 1],
        RIGHT.iloc[2, 2],
        "=H7+I7",
    ]
    assert sheet["C5"].number_format == "#,##0"
    assert sheet.parent.calculation.fullCalcOnLoad
    with ZipFile(book) as before, ZipFile(tmp_path / "out.xlsx") as after:
        assert before.namelist() == after.namelist()
        edited = {name for name in before.namelist() if before.read(name) != after.read(name)}
    assert edited == {"xl/worksheets/sheet2.xml", "xl/workbook.xml"}


def test_a_formula_with_a_wrong_stored_result_is_not_overwritten(cli, book, tmp_path):
    with ZipFile(book) as before, ZipFile(tmp_path / "stale.xlsx", "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(b"I7</f><v />", b"I7</f><v>5</v>"))
    assert "the cell is a formula" in cli("repair", tmp_path / "stale.xlsx", "-o", tmp_path / "out.xlsx").out
    assert openpyxl.load_workbook(tmp_path / "out.xlsx", data_only=True)["Data & more"]["J7"].value == 5


def test_cells_that_an_array_formula_spills_into_are_not_filled(cli, book, tmp_path):
    edited = openpyxl.load_workbook(book)
    edited["Data & more"]["D5"] = ArrayFormula("D5:D6", "=G5:G6-E5:E6")
    edited.save(book)
    cli("repair", book, "-o", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["Data & more"]
    assert (sheet["C5"].value, sheet["D5"].value.ref, sheet["D6"].value) == (RIGHT.iloc[1, 1], "D5:D6", None)


def test_other_formats_are_written_as_csv_that_is_safe_in_a_spreadsheet(cli, tmp_path):
    (-WRONG).assign(note="=1+1").to_parquet(tmp_path / "in.parquet")
    assert cli("repair", tmp_path / "in.parquet", "-o", tmp_path / "out.csv").status == 0
    assert (tmp_path / "out.csv").read_text() == plain((-RIGHT).assign(note="'=1+1"))


def test_money_keeps_the_style_of_its_column_and_the_currency_of_its_row(cli, tmp_path):
    lines = ["item,in,out,net", 'a,"$1,200.00",$50.00,"$1,150.00"', "b,$5.00,$7.50,($2.50)", "c,€1.00,€4.00,"]
    (tmp_path / "money.csv").write_text("\n".join(lines), encoding="utf-8")
    (tmp_path / "sums.txt").write_text("net = in - out")
    cli(
        "repair", tmp_path / "money.csv", "--constraints", tmp_path / "sums.txt", "-o", tmp_path / "fixed.csv"
    )
    assert (tmp_path / "fixed.csv").read_text(encoding="utf-8") == "\n".join(lines) + "(€3.00)"


def test_a_terminal_gets_a_narrow_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    (tmp_path / "sums.txt").write_text("total = a + b\n")
    (tmp_path / "table.csv").write_text("a,b,total\n1,2,3\n4,,9\n20,30,90\n")
    lines = cli("repair", tmp_path / "table.csv", "--constraints", tmp_path / "sums.txt").out.splitlines()
    words = [re.sub(r"\x1b\[[\d;]*m", "", line).split() for line in lines]
    assert words[0] == ["line", "status", "column", "old", "new", "why"]
    assert words[2][:4] == ["3", "repaired", "b", "5"]
    assert ["4", "option", "3"] in [line[:3] for line in words]


def test_the_readers_notes_come_once(cli, tmp_path):
    (tmp_path / "in.csv").write_bytes(european(WRONG).encode())
    outcome = cli("repair", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    assert outcome.err.count("skipped 1 row above the table") == 1


def test_learn_pipes_utf8_in_any_locale(cli, tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_bytes(plain(RIGHT.rename(columns={"boys": "garçons"})).encode())
    monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert cli("learn", tmp_path / "in.csv").status == 0
    assert "young = garçons + girls\n".encode() in pipe.buffer.getvalue()


def test_kept_changes_do_not_touch_a_pinned_column(cli, wrong, tmp_path):
    cli("repair", wrong, "--report", tmp_path / "report.csv")
    options = ["--changes", tmp_path / "report.csv", "--pin", "old", "-o", tmp_path / "out.csv"]
    outcome = cli("repair", wrong, *options)
    assert (outcome.status, (tmp_path / "out.csv").exists()) == (2, False)
    assert 'pinned column "old"' in outcome.err
