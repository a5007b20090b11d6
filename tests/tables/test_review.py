"""Reports are reviewed, and the changes that were kept are applied."""

import csv
import json
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest
from made_tables import TWO_WAY_SUMS, two_way

import assocmem as am
from assocmem.tables.io import review

RIGHT = two_way(30, scale=100).assign(town=[f"town {row}" for row in range(30)])
ERRORS = {(3, "boys"): 500, (11, "old"): 700}
RULES = {"constraints": TWO_WAY_SUMS}


def with_errors(cells):
    table = RIGHT.copy()
    for cell in cells:
        table.loc[cell] += ERRORS[cell]
    return table


def text_of(table):
    return table.to_csv(index=False)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.txt").write_text("\n".join(TWO_WAY_SUMS))
    (tmp_path / "t.csv").write_text(text_of(with_errors(ERRORS)))
    return tmp_path / "t.csv"


def decide(path, decisions):
    """Set cells of the review's lines, each found by its column and candidate."""
    book = openpyxl.load_workbook(path)
    header, *lines = book["Review"].rows
    for line in lines:
        cells = {name.value: cell for name, cell in zip(header, line, strict=True)}
        for name, value in decisions.get((cells["column"].value, cells["candidate"].value), {}).items():
            cells[name].value = value
    book.save(path)


def applied(table, changes):
    am.repair_file(table, table.with_name("out.csv"), changes=changes)
    return table.with_name("out.csv").read_text()


@pytest.mark.parametrize("name", ["r.xlsx", "r.csv", "r.tsv", "r.jsonl", "r.csv.gz", "r.xlsx.gz"])
def test_an_unedited_report_gives_the_same_repair(cli, table, name):
    assert cli("repair", table, "--constraints", "rules.txt", "--report", name).status == 0
    outcome = cli("repair", table, "--changes", name, "-o", "out.csv")
    assert (outcome.status, "2 changes kept" in outcome.err) == (0, True)
    assert table.with_name("out.csv").read_text() == text_of(RIGHT)


def test_changes_and_proposals_are_marked_in_place(table):
    fills = set()
    for apply, lead, shown in (("safe", "Was", RIGHT), ("none", "Proposed", with_errors(ERRORS))):
        am.repair_file(table, report="r.xlsx", apply=apply, **RULES)
        sheet = openpyxl.load_workbook("r.xlsx")["Table"]
        assert [list(row[:10]) for row in sheet.values] == [list(shown), *shown.to_numpy().tolist()]
        marked = {(c.row - 2, RIGHT.columns[c.column - 1]): c for row in sheet.rows for c in row if c.comment}
        assert marked.keys() == ERRORS.keys()
        for (row, name), cell in marked.items():
            other = RIGHT.loc[row, name] + (ERRORS[row, name] if apply == "safe" else 0)
            assert cell.comment.text.startswith(f"{lead}{':' if apply == 'none' else ''} {other}.")
            assert any(rule in cell.comment.text for rule in TWO_WAY_SUMS if name in rule)
            fills.add(cell.fill.fgColor.rgb)
    assert len(fills - {"00000000"}) == 2


@pytest.mark.parametrize("name", ["r.xlsx", "r.csv", "-"])
def test_a_proposal_is_applied_without_its_alternatives(cli, table, name):
    text = "year,town,n\n2020,a,500\n2020,b,{}\n2020,c,540\n2020,Total,1560\n"
    table.write_text(text.format(520000))
    table.with_name("rules.txt").write_text("sum(n) at row 4")
    outcome = cli("repair", table, "--constraints", "rules.txt", "--apply", "none", "--report", name)
    if name == "-":
        assert outcome.out.count("proposed") > 1
        table.with_name(name := "printed.csv").write_text(outcome.out)
    elif name == "r.xlsx":
        _, first, second, *_ = openpyxl.load_workbook(name)["Review"].values
        assert (first[:4], second[:2]) == (("no", "proposed", 3, "2020, b"), ("no", "alternative"))
        decide(name, {("n", 1): {"keep": "yes"}})
    assert applied(table, name) == text.format(520)


def test_a_change_is_rejected(table):
    am.repair_file(table, report="r.xlsx", **RULES)
    decide("r.xlsx", {("boys", None): {"keep": "No"}})
    assert applied(table, "r.xlsx") == text_of(with_errors([(3, "boys")]))


def test_a_proposal_waits_for_a_yes_and_takes_another_value(table):
    am.repair_file(table, report="r.xlsx", apply="none", **RULES)
    assert applied(table, "r.xlsx") == table.read_text()
    decide("r.xlsx", {("boys", 1): {"keep": "yes"}, ("old", 1): {"keep": True, "new": 12}})
    expected = RIGHT.copy()
    expected.loc[11, "old"] = 12
    assert applied(table, "r.xlsx") == text_of(expected)


def test_the_lines_left_in_a_list_are_kept(table):
    am.repair_file(table, report="r.csv", apply="none", **RULES)
    lines = table.with_name("r.csv").read_text().splitlines(keepends=True)
    table.with_name("r.csv").write_text("".join(line for line in lines if not line.startswith("4,")))
    assert applied(table, "r.csv") == text_of(with_errors([(3, "boys")]))


def test_rival_candidates_are_never_both_applied(table):
    table.write_text("a,b,total\n1,2,3\n")
    header = "row,status,candidate,column,old,new"
    lines = ["1,ambiguous,1,a,1,5", "1,ambiguous,2,b,2,6"]
    table.with_name("r.csv").write_text("\n".join([header, *lines]))
    found = am.repair_file(table, changes="r.csv")
    assert (list(found.changes), "several candidates" in found.notes[-1]) == ([], True)
    table.with_name("r.csv").write_text("\n".join([header, lines[1]]))
    assert applied(table, "r.csv") == "a,b,total\n1,6,3\n"
    table.with_name("r.csv").write_text("\n".join([f"keep,{header}", *(f"yes,{line}" for line in lines)]))
    with pytest.raises(am.FileFormatError, match=r"r\.csv, line 3: several candidates are kept"):
        applied(table, "r.csv")


@pytest.mark.parametrize("name", ["r.xlsx", "r.csv", "-"])
def test_candidates_down_a_column_are_rivals_too(cli, table, name):
    table.write_text(before := "town,n\na,500\nb,520\nc,540\nTotal,1550\n")
    table.with_name("rules.txt").write_text("sum(n) at row 4")
    outcome = cli("repair", table, "--constraints", "rules.txt", "--report", name)
    assert "1 ambiguous" in outcome.err
    if name == "-":
        table.with_name(name := "printed.csv").write_text(outcome.out)
    assert applied(table, name) == before
    if name.endswith(".csv"):
        header, *lines = table.with_name(name).read_text().splitlines(keepends=True)
        table.with_name(name).write_text("".join([header, *(x for x in lines if x.startswith("2,"))]))
        assert applied(table, name) == before.replace("520", "510")
    else:
        decide(name, {("n", 1): {"keep": "yes"}, ("n", 2): {"keep": "yes"}})
        with pytest.raises(am.FileFormatError, match="several candidates are kept"):
            applied(table, name)


@pytest.mark.parametrize(
    ("rule", "noun"),
    [("old = men + women", "sum"), ("2 * old = 2 * men + 2 * women", "sum"), ("old >= men", "rule")],
)
def test_only_sums_are_called_sums(cli, table, rule, noun):
    table.with_name("rules.txt").write_text(f"young = boys + girls\n{rule}")
    assert f"2 {noun}s\n" in cli("repair", table, "--constraints", "rules.txt").err


def test_half_a_swap_is_pointed_out(table):
    table.write_text("a,b\n1,2\n")
    table.with_name("r.csv").write_text("keep,row,candidate,column,old,new\nyes,1,1,a,1,2\nno,1,1,b,2,1")
    assert "1 repair of several cells kept only in part" in am.repair_file(table, changes="r.csv").notes


def test_a_list_as_a_german_spreadsheet_saves_it(table):
    table.write_text("a,b\n1894.50,1.000\n")
    table.with_name("r.csv").write_text(
        "\ufeffRow;Column;Old;New\r\n1;a;1894,5;189,455\r\n", encoding="utf-8"
    )
    assert applied(table, "r.csv") == "a,b\n189.455,1.000\n"


@pytest.mark.parametrize("name", ["r.xlsx", "r.csv", "r.jsonl"])
@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda t: t[:8], "it has no row 12"),
        (lambda t: t[1:], '"boys" in its line 5 holds'),
        (lambda t: t.rename(columns={"boys": "lads"}), 'no column "boys"'),
        (lambda t: t.assign(girls=t["girls"] + 1), "its line 5 has changed since the report was made"),
        (lambda t: RIGHT, "holds the new value already"),
    ],
)
def test_a_report_that_no_longer_fits_writes_nothing(cli, table, name, alter, message):
    am.repair_file(table, report=name, **RULES)
    table.write_text(text_of(alter(with_errors(ERRORS))))
    outcome = cli("repair", table, "--changes", name, "-o", "out.csv", "--report", "log.csv")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert f"error: {name}, " in outcome.err
    assert message in outcome.err
    assert sorted(path.name for path in table.parent.iterdir()) == sorted([name, "rules.txt", "t.csv"])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl", "t.xlsx"])
def test_a_fill_does_not_land_in_a_row_that_moved(table, name):
    def save(frame):
        {
            "t.csv": lambda: frame.to_csv(name, index=False),
            "t.parquet": lambda: frame.to_parquet(name, index=False),
            "t.jsonl": lambda: frame.to_json(name, orient="records", lines=True),
            "t.xlsx": lambda: frame.to_excel(name, index=False),
        }[name]()

    frame = pd.DataFrame({"a": [1, 2, 3], "b": [None, 1, None], "total": [5, 3, 9]})
    save(frame)
    am.repair_file(name, report="r.xlsx", constraints="total = a + b")
    assert [change.new for change in am.repair_file(name, f"out.{name}", changes="r.xlsx").changes] == [4, 6]
    save(frame[::-1])
    with pytest.raises(am.FileFormatError, match="has changed since"):
        am.repair_file(name, changes="r.xlsx")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,b\n1,2", 'no column "row", "column", "old", "new"'),
        ("row,column,old,new\n1,a,1,five", 'line 2: the new value must be a number, got "five"'),
        ("row,column,old,new\n1.5,a,1,5", "row must be a whole number"),
        ("row,column,old,new\n1,a,1,5\n1,A,1,6", "line 3: another line gives this cell the value 5"),
        ("row,column,old,new\n1,a,1,1e30", "cannot hold"),
        ("keep,row,column,old,new\nperhaps,1,a,1,5", 'keep must be yes or no, got "perhaps"'),
    ],
)
def test_a_malformed_list(table, lines, message):
    table.write_text("a,b,total\n1,2,3\n")
    table.with_name("r.csv").write_text(lines)
    with pytest.raises(am.FileFormatError, match=message):
        applied(table, "r.csv")


def test_the_report_is_an_input_too(cli, table):
    am.repair_file(table, report="r.csv", **RULES)
    assert "would change the input" in cli("repair", table, "--changes", "r.csv", "-o", "r.csv").err


TEXTS = [
    "=1+1",
    "{=A1}",
    "@SUM(A1)",
    "http://example.com",
    "007",
    "<r><t>x</t></r>",
    "<b>&amp;",
    "12345678901234567",
]


def test_users_text_stays_text(table):
    with table.open("w", newline="") as text:
        rows = [
            ["=name", "+a", "<r>b</r>", "total"],
            *([cell, 1, "", 2**60] for cell in [*TEXTS, "a\x01\x1b"]),
        ]
        csv.writer(text).writerows(rows)
    am.repair_file(table, report="r.xlsx", constraints='total = "+a" + "<r>b</r>"')
    book = openpyxl.load_workbook("r.xlsx")
    assert {cell.data_type for sheet in book for row in sheet.rows for cell in row} <= {"s", "n", "inlineStr"}
    assert [cell.value for cell in book["Table"]["A"]][:-1] == ["=name", *TEXTS]
    assert not any(cell.hyperlink for row in book["Table"].rows for cell in row)
    assert book["Table"]["C2"].value == str(2**60 - 1)
    assert {change.new for change in am.repair_file(table, changes="r.xlsx").changes} == {2**60 - 1}


def test_a_large_table_shows_only_its_marked_rows(table, monkeypatch):
    monkeypatch.setattr(review, "MOST_CELLS_SHOWN", 100)
    am.repair_file(table, report="r.xlsx", **RULES)
    book = openpyxl.load_workbook("r.xlsx")
    assert [row[-3:] for row in book["Table"].values][1:] == [
        ("town 3", 5, "repaired"),
        ("town 11", 13, "repaired"),
    ]
    assert [cell.hyperlink.location for cell in book["Review"]["C"][1:]] == [
        f"Table!{'ABCDEFGHI'[list(RIGHT).index(name)]}{at}" for at, (_, name) in enumerate(ERRORS, 2)
    ]
    assert applied(table, "r.xlsx") == text_of(RIGHT)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_review_that_libreoffice_saved(table):
    am.repair_file(table, report="r.xlsx", **RULES)
    profile = f"-env:UserInstallation={table.with_name('profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "r.xlsx"]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    assert applied(table, "saved/r.xlsx") == text_of(RIGHT)


def test_check_writes_nothing_and_tells_by_its_status(cli, table):
    options = ["--constraints", "rules.txt", "--check", "-o", "out.csv", "--report", "r.xlsx"]
    outcome = cli("repair", table, *options)
    assert (outcome.status, outcome.out.count("repaired")) == (1, 2)
    assert cli("repair", table, *options, "--apply", "none").status == 1
    table.write_text(text_of(RIGHT))
    assert cli("repair", table, *options).status == 0
    assert cli("repair", "absent.csv", *options).status == 2
    assert sorted(path.name for path in table.parent.iterdir()) == ["rules.txt", "t.csv"]


def test_python_and_the_command_line_write_the_same_files(cli, table):
    cli(
        "repair",
        table,
        "-o",
        "a.csv",
        "--report",
        "a.jsonl",
        "--apply",
        "all",
        "--weight",
        "old=2",
        "--missing",
        "s",
    )
    found = am.repair_file(table, "b.csv", report="b.jsonl", apply="all", weights={"old": 2}, missing="s")
    cli("learn", table, "-o", "a.txt")
    assert len(am.learn_file(table, "b.txt").constraints) == 5
    for ending in (".csv", ".jsonl", ".txt"):
        assert table.with_name("a" + ending).read_bytes() == table.with_name("b" + ending).read_bytes()
    first = json.loads(table.with_name("b.jsonl").read_text().splitlines()[0])
    assert (first["line"], first["new"]) == (found.lines[3], RIGHT.loc[3, "boys"])
    assert am.repair_file(table, constraints=table.with_name("b.txt"), apply="all").changes == found.changes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--weight", "old"], "--weight takes COLUMN=W"),
        (["--weight", "old=0"], "must be a number above 0"),
        (["--apply", "some"], "'safe', 'all', 'none'"),
        (["--report", "r.pdf"], "must end in .xlsx, .csv"),
    ],
)
def test_bad_options(cli, table, options, message):
    outcome = cli("repair", table, *options)
    assert (outcome.status, message in outcome.err) == (2, True)
