"""Tables that would be misread without a word if the likeliest reading were simply taken."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import assocmem as am

AB = {"A": {"x", "y"}, "B": {"y", "z"}}
ABC = {**AB, "C": {"x", "z"}}
WITH_EMPTY = {**AB, "C": set()}
MELTED = "id,feature,call\nA,x,{1}\nA,y,{1}\nA,z,{0}\nB,x,{0}\nB,y,{1}\nB,z,{1}\n"
WIDE = "id,x,y,z\nA,{1},{1},{0}\nB,{0},{1},{1}\n"
BASKETS = {"0": {"x", "y"}, "1": {"y", "z"}}


class Fingerprint:
    """Prints as RDKit's vectors do, by its address."""


def as_sets(patterns):
    return {
        str(id): set(map(str, names)) for id, names in zip(patterns.ids, patterns.to_lists(), strict=True)
    }


READ = {
    "NA for a list.csv": ("id,features\nA,x;y\nB,y;z\nC,NA\n", WITH_EMPTY),
    "NA in a long table.csv": ("id,feature\nA,x\nA,y\nB,y\nB,z\nC,NA\n", WITH_EMPTY),
    "NA as a gene.csv": ("id,feature\nA,HA\nA,NA\nB,NA\n", {"A": {"HA", "NA"}, "B": {"NA"}}),
    "NA as a listed gene.csv": ("id,features\nA,HA;NA\nB,NA\n", {"A": {"HA", "NA"}, "B": {"NA"}}),
    "a dash for a list.csv": ("id,features\nA,x;y\nB,y;z\nC,-\n", WITH_EMPTY),
    "weighted lists.csv": ("id,features\nA,x:0.5;y:1;z:0\nB,y:0.7;z:0.1\n", AB),
    "denials among blanks.csv": ("id,feature,modifier\nA,x,\nA,y,\nA,z,NOT\nB,y,\nB,z,\n", AB),
    "ruled out.csv": ("id,feature,status\nA,x,confirmed\nA,y,ruled out\n", {"A": {"x"}}),
    "sodium.csv": ("id,part 1,part 2\nA,Na,Cl\nB,Fe,\n", {"A": {"Na", "Cl"}, "B": {"Fe"}}),
    "R's empty list.csv": (
        'id,features\nA,"c(""x"", ""y"")"\nB,"c(""y"", ""z"")"\nC,character(0)\n',
        WITH_EMPTY,
    ),
    "braces.csv": ('id,tags\nA,"{x,y}"\nB,"{y,z}"\nC,{}\n', WITH_EMPTY),
    "brackets.csv": ('id,tags\nA,"[x, y]"\nB,[z]\n', {"A": {"x", "y"}, "B": {"z"}}),
    "ions.csv": ("id,features\nA,[Na+]\nB,[K+]\n", {"A": {"[Na+]"}, "B": {"[K+]"}}),
    "aside.csv": ('id,features\nA,"x, y (p, q)"\nB,"x,z"\n', {"A": {"x", "y (p, q)"}, "B": {"x", "z"}}),
    "check boxes.csv": (WIDE.format("Unchecked", "Checked"), AB),
    "German Excel.csv": (WIDE.format("FALSCH", "WAHR"), AB),
    "assertions.csv": (MELTED.format("negated", "affirmed"), AB),
    "ids last.csv": ("feature,name\nx,A\ny,A\ny,B\nz,B\n", AB),
    "lists first.csv": ("parts,name\nx;y,A\ny;z,B\n", AB),
    "kinds of features.csv": ("disease,organ,feature\nA,o1,x\nA,o2,y\nB,o2,y\nB,o2,z\n", AB),
    "genes of HPO.txt": (
        "ncbi_gene_id\tgene_symbol\thpo_id\thpo_name\tfrequency\n16\tG\tHP:1\tp\t-\n16\tG\tHP:2\tq\t0/3\n",
        {"16": {"HP:1"}},
    ),
    "quoted.gmt": ('"A"\t"na"\t"x"\t"y"\n"B"\t"na"\t"y"\t"z"\n', AB),
    "one cell.gmt": ("A\tna\tx,y\nB\tna\ty,z\n", AB),
    "weights.gmt": ("A\tna\tx:0.3\ty:1.5\nB\tna\ty:1.0\tz:2.0\n", AB),
    "terms.gmt": ("A\tna\tGO:1\tGO:2\n", {"A": {"GO:1", "GO:2"}}),
    "padded.gmt": ("A\tna\tx\ty\tz\nB\tna\ty\tNA\tNA\n", {"A": {"x", "y", "z"}, "B": {"y"}}),
    "remarks.dat": ("# made today\n@CONVERTED_FROM_TEXT\n@ITEM=1=tea\nx y\ny z\n", BASKETS),
    "hashtags.dat": ("#x #y\n", {"0": {"#x", "#y"}}),
}


@pytest.mark.parametrize("name", READ)
def test_a_file_with_one_reading_needs_no_option(file, name):
    text, right = READ[name]
    patterns = am.read(file(text, name))
    assert as_sets(patterns) == right
    assert set(patterns.features) == set().union(*right.values())


PAIRS = "A,x\nA,y\nB,y\nB,z\n"
ASKED = {
    "targets.csv": ("drug,target\n" + PAIRS, {"id_column": "drug", "features_column": "target"}, AB),
    "terms.csv": ("term,gene\n" + PAIRS, {"id_column": "term", "features_column": "gene"}, AB),
    "items.csv": ("item,tags\nA,x;y\nB,y;z\n", {"id_column": "item", "features_column": "tags"}, AB),
    "receipts.csv": ("day,receipt,item\nmon,A,x\nmon,A,y\nmon,B,y\nmon,B,z\n", {"id_column": "receipt"}, AB),
    "row keys.csv": ("id,patient,feature\n1,A,x\n2,A,y\n3,B,y\n4,B,z\n", {"id_column": "patient"}, AB),
    "calls.csv": (MELTED.format("A", "P"), {"presence_column": "call", "present_as": "P"}, AB),
    "results.csv": (
        "id,feature,result\nA,x,high\nA,y,low\nA,w,negative\nB,y,low\nB,z,high\n",
        {"presence_column": "result", "filled_present": True},
        AB,
    ),
    "gene sets of one size.tsv": ("A\tfirst set\tx\ty\nB\tsecond\ty\tz\n", {"format": "gmt"}, AB),
    "signs.csv": (MELTED.format(-1, 1), {"presence_column": "call", "filled_present": True}, AB),
    "wide calls.csv": (WIDE.format("A", "P"), {"present_as": "p"}, AB),
    "ones and twos.csv": (WIDE.format(1, 2), {"present_as": "2"}, AB),
    "dots.csv": ("id,x,y,z\nA,1,1,0\nB,.,1,1\n", {"blanks_absent": True}, AB),
    "slashes.csv": ("id,genes\nA,x/y\nB,y/z\nC,x/z\n", {"item_separator": "/"}, ABC),
    "spaced signs.csv": ("id,features\nA,x /// y\nB,y /// z\n", {"item_separator": "///"}, AB),
    "short codes.csv": (
        "id,code\nA,r\nB,g\nC,b\n",
        {"layout": "letters"},
        {"A": {"r0R"}, "B": {"r0G"}, "C": {"r0B"}},
    ),
    "first code.csv": (
        "A,T:1\nB,T:2\nB,T:3\nB,T:4\n",
        {"header_line": 0},
        {"A": {"T:1"}, "B": {"T:2", "T:3", "T:4"}},
    ),
    "first list.tsv": (
        "a pathway\tP,Q\nb\tX,Y\n",
        {"header_line": 0},
        {"a pathway": {"P", "Q"}, "b": {"X", "Y"}},
    ),
    "matrix.dat": ("1 1 0\n0 1 1\n", {"format": "csv"}, {"0": {"0", "1"}, "1": {"1", "2"}}),
    "headed.basket": ("Item1,Item2\nx,y\ny,z\n", {"header_line": 1}, BASKETS),
    "no descriptions.gmt": (
        "A\tx\ty\nB\ty\tz\nC\tz\tx\n",
        {"format": "csv", "layout": "list", "header_line": 0},
        ABC,
    ),
    "OTUs.tsv": (
        "#OTU ID\tx\ty\tz\tlineage\nA\t6.0\t2.0\t0.0\tk__B; p__F\nB\t0.0\t9.0\t3.0\tk__B; p__P\n",
        {"filled_present": True},
        AB,
    ),
    "annotated tags.csv": (
        "Gene,Annotation,x,y,z\nA,pump,t1,t2,\nB,unknown,,t3,t4\n",
        {"filled_present": True},
        AB,
    ),
    "pangenome.csv": (
        "Gene,Non-unique Gene name,Annotation,No. isolates,QC,x,y,z\nA,,pump,2,,t1,t2,\nB,b,pore,2,,,t3,t4\n",
        {"filled_present": True},
        AB,
    ),
    "mothur.shared": (
        "label\tGroup\tnumOtus\tx\ty\tz\n0.03\tA\t3\t5\t2\t0\n0.03\tB\t3\t0\t2\t7\n",
        {"filled_present": True},
        AB,
    ),
}


@pytest.mark.parametrize("name", ASKED)
def test_a_file_with_several_readings_names_the_options_that_work(file, name):
    text, options, right = ASKED[name]
    with pytest.raises(am.FileFormatError) as refusal:
        am.read(file(text, name))
    assert all(f"{option}=" in str(refusal.value) for option in options)
    assert as_sets(am.read(file(text, name), **options)) == right


def test_the_odd_row_far_down_is_refused_as_it_is_at_the_top(file):
    rows = "".join(f"p{row // 3},f{row % 50},yes\n" for row in range(30_000))
    with pytest.raises(am.FileFormatError, match=r"line 30002: .*presence_column="):
        am.read(file(f"id,feature,seen\n{rows}last,f1,no\n"))
    rows = "".join(f"p{row},f{row % 50} g{row % 7}\n" for row in range(30_000))
    with pytest.raises(am.FileFormatError, match=r"line 30002: .*item_separator="):
        am.read(file(f"id,features\n{rows}last,f1;g2\n"))


@pytest.mark.parametrize("kind", [int, float, bool])
@pytest.mark.parametrize("to_cell", [np.array, np.ndarray.tolist])
def test_vectors_that_pandas_saved_as_text_are_bits(tmp_path, kind, to_cell):
    ones = np.random.default_rng(0).random((4, 70)) < 0.3
    frame = pd.DataFrame({"id": list("abcd"), "vector": [to_cell(row) for row in ones.astype(kind)]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert (am.read(tmp_path / "t.csv").to_sparse().toarray() == ones).all()


@pytest.mark.parametrize("cell", [np.zeros(2048, int), np.ones(2048), Fingerprint()])
def test_vectors_that_pandas_cut_short_are_refused(tmp_path, cell):
    pd.DataFrame({"id": ["a", "b"], "vector": [cell, cell]}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(am.FileFormatError, match="lost its bits"):
        am.read(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "cue,signs\nq,fever/sore throat\nr,rash\n",
        "cue,signs\nq,fever + sore throat\nr,rash\n",
        'cue,signs\nq,"[fever, sore throat]"\nr,[rash]\n',
        "cue,fever,sore.throat,rash\nq,1,1,0\nr,0,0,1\n",
        "cue,feature,note\nq,fever,\nq,sore throat,\nq,rash,NOT\nr,rash,\n",
    ],
)
def test_cues_are_cut_into_the_names_of_the_store(file, text):
    memory = am.Memory({"flu": ["fever", "sore throat"], "measles": ["rash"]})
    answers = memory.recall(am.read_cues(file(text), memory))
    assert (answers.matched.tolist(), answers.extra.tolist()) == ([2, 1], [0, 0])


@pytest.mark.parametrize("separator", [" ", "  ", ",", ", ", "\t"])
def test_baskets_far_down_are_read_as_the_first_are(file, separator):
    baskets = [
        [f"i{number}" for number in row] for row in np.random.default_rng(0).integers(900, size=(20_000, 5))
    ]
    lines = [separator.join(basket) for basket in baskets]
    lines.insert(15_000, "# the second day")
    patterns = am.read(file("\n".join(lines), "baskets.dat"))
    assert list(map(set, patterns.to_lists())) == list(map(set, baskets))


def test_dictionaries_are_not_cut_into_names(file):
    with pytest.raises(am.FileFormatError, match=r"line 2: .*dictionary"):
        am.read(file("id,features\nA,\"{'x': 1, 'y': 0}\"\n"))


def test_the_word_for_present_leaves_remarks_out_and_unknown_cells_unknown(file):
    store = file("id,site,x,y,z\nA,north,P,P,A\nB,south,A,P,A\n")
    patterns = am.read(store, present_as="P")
    assert patterns.features == ("x", "y", "z")
    memory = am.Memory(patterns)
    cues = am.read_cues(file("cue,x,y,z\nq,NA,P,A\nr,A,P,A\n", "cues.csv"), memory, present_as="P")
    assert memory.recall(cues).status[0] == "tied"
    with pytest.raises(am.FileFormatError, match='no cell is "Q"'):
        am.read(store, present_as="Q")
    with pytest.raises(ValueError, match="rules out filled_present="):
        am.read(store, present_as="P", filled_present=True)


@pytest.mark.parametrize(
    "text",
    [
        "id, x,y ,z\nA ,1,1,0\n B,0,1,1\n",
        "id,feature\nA,x\nA , y\nB,y\nB,z \n",
        "id,features\nA ,x; y\nB,y;z \n",
    ],
)
def test_spaces_round_a_name_count_in_no_form_of_a_table(file, tmp_path, text):
    frame = pd.read_csv(file(text))
    frame.to_parquet(tmp_path / "t.parquet")
    for table in (file(text), frame, pl.read_csv(file(text)), tmp_path / "t.parquet"):
        assert as_sets(am.read(table)) == AB
