"""Rows that are no patterns, and first rows and numbers that have two readings."""

import csv
import logging

import openpyxl
import pytest

import assocmem as am

AB = {"oak": {"p", "q"}, "fir": {"q", "r"}}
TABLES = {
    "wide": "id,p,q,r\noak,1,1,0\nfir,0,1,1\n",
    "ticks": "id,p,q,r\noak,x,x,\nfir,,x,x\n",
    "list": "id,features\noak,p;q\nfir,q;r\n",
    "long": "id,feature\noak,p\noak,q\nfir,q\nfir,r\n",
}


def read(path, **options):
    patterns = am.read(path, **options)
    return dict(zip(patterns.ids, map(set, patterns.to_lists()), strict=True))


def with_row(layout, row):
    text = TABLES[layout]
    return text + row + "," * (text.partition("\n")[0].count(",") - row.count(",")) + "\n"


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize(
    "row",
    [
        "Source: a survey",
        "Source: a survey, 2020",
        "Note:,young trees",
        "* estimated",
        "Conifers:",
        "Total,4",
    ],
)
def test_a_plain_remark_is_skipped_with_a_note(file, tmp_path, caplog, layout, row):
    text, book = with_row(layout, row), openpyxl.Workbook()
    with caplog.at_level(logging.INFO, "assocmem.files"):
        assert read(file(text)) == read(file(TABLES[layout] + row + "\n")) == AB
    assert f"skipped line {len(text.splitlines())}" in caplog.text
    for cells in csv.reader(text.splitlines()):
        book.active.append(cells)
    book.save(tmp_path / "trees.xlsx")
    assert read(tmp_path / "trees.xlsx") == AB


@pytest.mark.parametrize("layout", ["ticks", "list", "long"])
@pytest.mark.parametrize("row", ["CONIFERS", "\nConifers", "Counted in the spring of 2020", "Total"])
def test_a_doubtful_row_is_refused_by_line_and_both_ways_work(file, layout, row):
    text = with_row(layout, row)
    with pytest.raises(am.FileFormatError, match=rf"\b{len(text.splitlines())}\b.*remarks="):
        am.read(file(text))
    assert read(file(text), remarks="skip") == AB
    assert read(file(text), remarks="keep") == {**AB, row.strip(): set()}


@pytest.mark.parametrize(
    ("layout", "row", "names"),
    [("list", "elm", ""), ("list", "*1", ""), ("list", "Total,p", "p"), ("wide", "total,1,0,0", "p")],
)
def test_patterns_that_resemble_remarks_stay(file, layout, row, names):
    assert read(file(with_row(layout, row))) == {**AB, row.split(",")[0]: set(names)}


def test_remarks_are_skipped_in_cues_and_in_later_blocks(file, small_chunks):
    memory = am.Memory(am.read(file(TABLES["wide"])))
    path = file(TABLES["wide"] + "oak,1,1,0\n" * 20 + "Total,21,22,2\nSource: a survey,,,\n", "cues.csv")
    assert len(am.read_cues(path, memory)) == 22


def test_records_keep_every_row(file):
    assert len(am.read_records(file("title,year\nDune,1965\nNote: a life,\n"))) == 2


@pytest.mark.parametrize(
    "text",
    [
        "| id | features |\n|---|---|\n| oak | p, q |\n| fir | q, r |\n",
        "tree | organs\n:-- | --:\noak | p, q\nfir | q, r\n",
        "| | p | q | r |\n| :-- | :-: | :-: | :-: |\n| oak | 1 | 1 | 0 |\n| fir | 0 | 1 | 1 |\n",
    ],
)
def test_the_rule_of_a_markdown_table_is_no_pattern(file, text):
    assert read(file(text)) == AB


@pytest.mark.parametrize(
    "rest", ["flu,fever;cough\ncold,sneeze\n", "flu,fever\nflu,cough\ncold,sneeze\ncold,drip\n"]
)
def test_a_first_row_like_the_others_is_not_lost(file, rest):
    path = file("gout,aches\n" + rest)
    with pytest.raises(am.FileFormatError, match="a header or a pattern"):
        am.read(path)
    assert read(path, header_line=0)["gout"] == {"aches"}
    assert list(read(path, header_line=1)) == ["flu", "cold"]


def test_two_columns_of_measurements_are_no_long_table(file):
    rows, pairs = "34,70\n34,82\n51,70\n51,64\n", {"34": {"70", "82"}, "51": {"70", "64"}}
    with pytest.raises(am.FileFormatError, match="measurements"):
        am.read(file("age,weight\n" + rows))
    assert read(file("age,weight\n" + rows), layout="long") == read(file("userId,movieId\n" + rows)) == pairs


def test_only_probabilities_after_an_equals_sign_are_weights(file):
    assert read(file("id,features\noak,p=0.5;q=1\nfir,q=0.2;r=0.9\n")) == AB
    assert read(file("id,features\nvan,doors=2;gears=5\n")) == {"van": {"doors=2", "gears=5"}}


def test_the_note_for_cues_of_records_lists_only_what_is_searched(file, caplog):
    memory = am.Memory.from_records(am.read_records(file("id,town\n1,Leeds\n2,York\n")))
    with caplog.at_level(logging.INFO, "assocmem.files"):
        am.read_cues(file("town,label\nLeeds,1\n", "cues.csv"), memory)
    assert '1 cue of "town" (' in caplog.text


def test_a_heading_among_zeros_and_ones_is_no_cue(file, cli):
    store, cues = file(TABLES["wide"]), file(with_row("wide", "Conifers"), "cues.csv")
    assert "--remarks" in cli("recall", store, cues).err
    assert "2 cues" in cli("recall", store, cues, "--remarks", "skip").err


def test_quoted_blanks_and_code_fences_change_nothing(file):
    assert read(file(TABLES["ticks"] + '"* estimated","","",""\n')) == AB
    assert read(file("```\n" + TABLES["list"] + "```\n")) == AB


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("no,id,p,q,r\n1,oak,1,1,0\n2,fir,0,1,1\n,{},,,\n", {"ignore": ["no"]}),
        (",tree,p,q,r\n0,oak,x,x,\n1,fir,,x,x\n2,{},,,\n", {}),
        ("features,id\np;q,oak\nq;r,fir\n,{}\n", {}),
        ("organ,tree\np,oak\nq,oak\nq,fir\nr,fir\n,{}\n", {"id_column": "tree"}),
    ],
)
def test_remarks_are_found_among_ids_that_stand_further_right(file, text, options):
    for remark in "Source: a survey", "* estimated":
        assert read(file(text.format(remark)), **options) == AB
    with pytest.raises(am.FileFormatError, match="remarks="):
        am.read(file(text.format("Counted in the spring of 2020")), **options)


def test_a_long_id_beside_its_features_is_no_remark(file):
    name = "the old tree by the gate"
    assert read(file(f"features,id\np;q,oak\nq;r,fir\np,{name}\n")) == {**AB, name: {"p"}}


def test_a_total_of_only_zeros_and_ones_is_refused(file):
    path = file("id,p,q,r\noak,1,0,0\nfir,0,1,0\nTotal,1,1,0\n")
    with pytest.raises(am.FileFormatError, match=r"line 4.*remarks="):
        am.read(path)
    assert list(read(path, remarks="skip")) == ["oak", "fir"]
    assert read(path, remarks="keep")["Total"] == {"p", "q"}


@pytest.mark.parametrize("sign", "=:")
@pytest.mark.parametrize("header", ["id,features", "order,goods"])
def test_counts_in_lists_are_dropped_or_kept_as_the_user_says(file, header, sign):
    path = file(f"{header}\noak,p=2;q=1\nfir,q=12;r=1;s=0\n".replace("=", sign))
    with pytest.raises(am.FileFormatError, match=r"line 2.*a count"):
        am.read(path)
    assert read(path, filled_present=True) == AB
    assert read(path, item_separator=";")["oak"] == {f"p{sign}2", f"q{sign}1"}
    assert am.Memory(AB).recall(am.read_cues(path, am.Memory(AB))).ids.tolist() == ["oak", "fir"]


def test_counts_in_baskets(file):
    patterns = am.read(file("Beer=2,Milk=1\nTea=3\n", "till.basket"), filled_present=True)
    assert patterns.to_lists() == [["Beer", "Milk"], ["Tea"]]


@pytest.mark.parametrize("cells", [("a=2;b=5", "a=4;b=5"), ("GO:1;GO:2", "DO:3"), ("HP:0012", "MP:0003")])
def test_attributes_and_ids_keep_their_numbers(file, cells):
    text = "id,features\noak,{}\nfir,{}\n".format(*cells)
    assert list(read(file(text)).values()) == [set(cell.split(";")) for cell in cells]
