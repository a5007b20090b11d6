# ruff: noqa: E501
import logging

import numpy as np
import pandas as pd
import pytest

import assocmem as am
from assocmem.files.options import ReadOptions
from assocmem.files.reading import read_batches

EXPECTED = {"007": {"fever", "cough"}, "hay fever": {"cough"}, "measles": {"fever", "rash"}}


def as_sets(patterns):
    return dict(zip(patterns.ids.tolist(), map(set, patterns.to_lists()), strict=True))


LAYOUTS = {
    "wide": "id,fever,cough,rash\n007,1,1,0\nhay fever,0,1,0\nmeasles,1,0,1\n",
    "wide, ids last": "fever,cough,rash,Disease\n1,1,0,007\n0,1,0,hay fever\n1,0,1,measles\n",
    "wide, from R": '"","fever","cough","rash"\n"007",TRUE,TRUE,FALSE\n"hay fever",FALSE,TRUE,FALSE\n"measles",TRUE,FALSE,TRUE\n',
    "wide, from R with tabs": "fever\tcough\trash\n007\t1\t1\t0\nhay fever\t0\t1\t0\nmeasles\t1\t0\t1\n",
    "wide, words": "Term;fever;cough;rash\n007;yes;Yes;no\nhay fever;0,0;1,0;0\nmeasles;Y;N;1.0\n",
    "wide, ticks": "Signs\ndisease,fever,cough,rash\n007,x,X,\nhay fever,,x,\nmeasles,x,,x\n",
    "wide, ones only": "id,fever,cough,rash\n007,1,1,\nhay fever,,1,\nmeasles,1,,1\n",
    "wide, remarks": "ID,Label,fever,cough,rash,remark\n007,1,1,1,0,a b\nhay fever,0,0,1,0,c\nmeasles,1,1,0,1,\n",
    "long": "id,feature\n007,fever\nhay fever,cough\nmeasles,fever\n007,cough\nmeasles,rash\n007,cough\n",
    "long, own names": "disease,sign\n007,fever\n007,cough\nhay fever,cough\nmeasles,fever\nmeasles,rash\n",
    "long, no header": "007,fever\n007,cough\nhay fever,cough\nmeasles,fever\nmeasles,rash\n",
    "long, presence": "id,feature,present\n007,fever,1\n007,cough,1\n007,rash,0\nhay fever,cough,1\nmeasles,fever,1\nmeasles,rash,1\n",
    "list, spaces": "id,features\n007,fever  cough\nhay fever,cough\nmeasles,rash fever\n",
    "list, semicolons": "disease,signs\n007,fever; cough\nhay fever,cough;\nmeasles,rash;fever\n",
    "list, commas": 'id,features\n007,"fever, cough"\nhay fever,cough\nmeasles,"rash,fever"\n',
    "list, bare commas": "id;features\n007;fever,cough\nhay fever;cough\nmeasles;rash,fever\n",
    "list, from pandas": "id,features\n007,\"['fever', 'cough']\"\nhay fever,{'cough'}\nmeasles,\"['rash', 'fever']\"\n",
    "wide, beside a pandas index": ",id,fever,cough,rash\n9,007,1,1,0\n4,hay fever,0,1,0\n5,measles,1,0,1\n",
    "wide, beside a saved index": "Unnamed: 0,disease,fever,cough,rash\n0,007,1,1,0\n1,hay fever,0,1,0\n2,measles,1,0,1\n",
    "wide, from R with spaces": '"fever" "cough" "rash"\n"007" 1 1 0\n"hay fever" 0 1 0\n"measles" 1 0 1\n',
    "long, beside R's row numbers": '"","disease","term"\n"1","007","fever"\n"2","007","cough"\n"3","hay fever","cough"\n"4","measles","fever"\n"5","measles","rash"\n',
    "list, from NumPy": "id,features\n007,['fever' 'cough']\nhay fever,[np.str_('cough')]\nmeasles,\"('rash', 'fever')\"\n",
    "list, from R": 'id\tfeatures\n007\tc("fever", "cough")\nhay fever\tcough\nmeasles\tc("rash", "fever")\n',
    "list, spread over columns": "Disease,Sign_1,Sign_2,Sign_3\n007,fever,cough,\nhay fever,cough,NA,\nmeasles,rash,fever,\n",
}  # fmt: skip


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_is_recognised_and_named(file, caplog, name):
    with caplog.at_level(logging.INFO, "assocmem"):
        assert as_sets(am.read(file(LAYOUTS[name]))) == EXPECTED
    assert f"3 patterns of 3 features ({name.partition(',')[0]} layout" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "id,bits\na,0011\nb,1000\n",
        "gene,code\na,0 0 1 1\nb,1 0 0 0\n",
        "a,0011\nb,1000\n",
        "0011\n1000\n",
        "0 0 1 1\n1 0 0 0\n",
        "0,0,1,1\n1,0,0,0\n",
        "0.00e+00 0.00e+00 1.00e+00 1.00e+00\n1.00e+00 0.00e+00 0.00e+00 0.00e+00\n",
        "code\n0 0 1 1\n1 0 0 0\n",
        "id,0,1,2,3\n0,0,0,1,1\n1,1,0,0,0\n",
    ],
)
def test_bits_without_names_go_by_position(file, text):
    patterns = am.read(file(text))
    assert patterns.to_lists() == [[2, 3], [0]]
    assert patterns.n_features == 4


def test_a_feature_may_have_the_usual_name_of_a_role(file):
    patterns = am.read(file("gene,name,word,present,target\na,1,0,1,0\nb,0,1,1,1\n"))
    assert as_sets(patterns) == {"a": {"name", "present"}, "b": {"word", "present", "target"}}


@pytest.mark.parametrize("text", ["basket,product\n1,0\n1,10\n2,11\n", "id,features\n1,0 10\n2,11\n"])
def test_numbered_ids_and_features_are_not_taken_for_bits(file, text):
    assert as_sets(am.read(file(text))) == {"1": {"0", "10"}, "2": {"11"}}


@pytest.mark.parametrize(
    "text",
    [
        ",p,q\n0,1,0\n1,0,1\n",
        "Unnamed: 0,p,q\n0,1,0\n1,0,1\n",
        ",signs\n0,p\n1,q\n",
        ",features,note\n0,p,new\n1,q,\n",
    ],
)
def test_row_numbers_are_the_ids_where_there_are_no_others(file, text):
    assert as_sets(am.read(file(text))) == {"0": {"p"}, "1": {"q"}}


def test_brackets_that_belong_to_a_name_stay(file):
    patterns = am.read(file("id,features\na,[OH];C(=O)\nb,[OH]\nc,set()\n"))
    assert as_sets(patterns) == {"a": {"[OH]", "C(=O)"}, "b": {"[OH]"}, "c": set()}


def test_frequencies_follow_their_pairs(file):
    patterns = am.read(file("Frequency;Feature;ID\n0,5;x;a\n;y;b\n25%;y;a\n1;x;b\n;;empty\n"))
    assert as_sets(patterns) == {"a": {"x", "y"}, "b": {"x", "y"}, "empty": set()}
    np.testing.assert_array_equal(patterns.frequencies, [0.5, 0.25, 1, np.nan])


@pytest.mark.parametrize(
    ("text", "option", "value", "expected"),
    [
        ("id,seen,unseen\na,x y,z w\nb,p,q\n", "features_column", "Seen", {"a": {"x", "y"}, "b": {"p"}}),
        ("id,feature\na,p q\nb,r s\n", "layout", "list", {"a": {"p", "q"}, "b": {"r", "s"}}),
        ("id,feature\na,p q\nb,r s\n", "layout", "long", {"a": {"p q"}, "b": {"r s"}}),
        (
            "signs,disease\np;q,a\nr;s,b\nt,c\n",
            "id_column",
            "disease",
            {"a": {"p", "q"}, "b": {"r", "s"}, "c": {"t"}},
        ),
        ("id,p,q,age\na,1,0,31\nb,0,1,45\n", "ignore", ["age"], {"a": {"p"}, "b": {"q"}}),
        (
            "id,q1,q2\na,low,high\nb,mid,mid\nc,low,\n",
            "layout",
            "list",
            {"a": {"low", "high"}, "b": {"mid"}, "c": {"low"}},
        ),
        ("id,feature,has\na,p,1\na,q,0\nb,p,0\n", "ignore", ["has"], {"a": {"p", "q"}, "b": {"p"}}),
        ("id,p,q\na,1,\nb,0,1\n", "blanks_absent", True, {"a": {"p"}, "b": {"q"}}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(file, text, option, value, expected):
    with pytest.raises(am.FileFormatError, match=f"{option}="):
        am.read(file(text))
    assert as_sets(am.read(file(text), **{option: value})) == expected


def test_a_rare_comma_does_not_settle_how_lists_are_split(file):
    path = file("id,features\n" + "".join(f"p{n},a b{n}\n" for n in range(20)) + 'q,"a 1,2-diol"\n')
    with pytest.raises(am.FileFormatError, match=r"line 22.*item_separator="):
        am.read(path)
    assert as_sets(am.read(path, item_separator=" "))["q"] == {"a", "1,2-diol"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,p,q\na,1,0\nb,2,1\n", 'line 3, column "p": expected 0 or 1, got "2"'),
        ("id,p,q\na,1,0\nb,0,x\n", 'line 3, column "q": expected 0 or 1, got "x"'),
        ("id,p,q\na,1,maybe\nb,0,1\nc,0,perhaps\n", 'line 2, column "q": expected 0 or 1, got "maybe"'),
        ("id,p\na,1\nb,0\nc,0.5\n", 'line 4, column "p": expected 0 or 1, got "0.5"'),
        ("p,q\n1,0\n2,1\n1,1\n", 'line 3, column "p": expected 0 or 1, got "2"'),
        ("id,p,q\na,1,0\n\nb,1,1\na,0,1\n", 'line 5: the id "a" was used on line 2'),
        ("id,features\na,p q\na,r\n", 'line 3: the id "a" was used on line 2'),
        ("id,bits\na,0011\na,0101\n", 'line 3: the id "a" was used on line 2'),
        ("id,p,q\n,1,0\nb,0,1\n", 'line 2, column "id": the id is blank'),
        ("id,bits\na,0011\nb,101\n", "line 3.*got 3 bits, but the patterns before it have 4"),
        ("id,bits\na,0011\nb,0121\n", 'line 3.*expected only 0 and 1, got "2"'),
        ("id,bits\na,0021\n", 'line 2.*expected only 0 and 1, got "2"'),
        ("id,feature,frequency\na,x,17\n", "line 2.*expected a frequency from 0 to 1"),
        ("milk,bread\neggs\njam,milk,tea\n", "choose basket with format="),
        ("id,feature\na,p\nid,feature\nb,q\n", "line 3.*the header comes again"),
        ("id,fingerprint\na,00ff\n", 'expected only 0 and 1, got "f"'),
        ("id\na\nb\n", "no column holds features"),
    ],
)
def test_a_wrong_cell_is_refused_by_line_and_cause(file, text, message):
    with pytest.raises(am.FileFormatError, match=message):
        am.read(file(text))


def test_ids_that_differ_only_in_case_stay_apart_with_a_note(file, caplog):
    with caplog.at_level(logging.INFO, "assocmem"):
        assert len(am.read(file("id,feature\nflu,a\nFlu,b\nflu,c\n"))) == 2
    assert 'the ids "flu" and "Flu" look alike but are kept apart' in caplog.text


def test_a_table_with_a_row_for_each_feature_can_be_transposed(file):
    path = file("sign,007,hay fever,measles\nfever,1,0,1\ncough,1,1,0\nrash,0,0,1\n")
    assert as_sets(am.read(path, transpose=True)) == EXPECTED


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.jsonl"])
@pytest.mark.parametrize("layout", ["wide", "long", "list"])
def test_other_kinds_of_table_have_the_same_layouts(tmp_path, name, layout):
    frame = pd.DataFrame({"id": list(EXPECTED), "features": map(sorted, EXPECTED.values())})
    if layout != "list":
        frame = frame.explode("features").rename(columns={"features": "feature"}).reset_index(drop=True)
    if layout == "wide":
        frame = (pd.crosstab(frame["id"], frame["feature"]) > 0).reset_index()
    path = tmp_path / name
    match path.suffix:
        case ".xlsx":
            frame.to_excel(path, index=False)
        case ".parquet":
            frame.to_parquet(path)
        case ".jsonl":
            frame.to_json(path, orient="records", lines=True)
    assert as_sets(am.read(path)) == EXPECTED


@pytest.mark.parametrize("layout", ["list", "long"])
def test_batches_add_up_to_the_whole_and_only_append_features(file, small_chunks, monkeypatch, layout):
    monkeypatch.setattr("assocmem.inputs.long.MAX_UNGROUPED_ROWS", 10)
    row = "p{0},a{0};b;c\n" if layout == "list" else "p{0},a{0}\np{0},b\np{0},c\n"
    text = "id,features\n" + "".join(map(row.format, range(50)))
    batches = list(read_batches(file(text), ReadOptions(), n_rows=4))
    assert len(batches) > 5
    assert {k: v for batch in batches for k, v in as_sets(batch).items()} == as_sets(am.read(file(text)))
    assert all(batches[-1].features[: batch.n_features] == batch.features for batch in batches)
    line = text.count("\n") + 1
    with pytest.raises(am.FileFormatError, match=f'line {line}: the id "p1" was used before'):
        list(read_batches(file(text + row.format(1).replace("b", "z")), ReadOptions(), n_rows=4))
