"""Hierarchies from dicts, OBO files and tables, and the ways to name a term."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import assocmem as am

EXAMPLES = Path(__file__).parents[2] / "examples"
SYMPTOMS = am.Hierarchy.read(EXAMPLES / "symptoms.obo")

OBO = r"""format-version: 1.2
! id: X:commented

[Term]
id: X:1 ! the root
name: Root

[Term]
id: X:2
name: Two\, or\Wso\! {source="here"} ! a comment
alt_id: X:20
synonym: "The \"second\"" EXACT layperson [X:ref]
synonym: "Shared" EXACT []
synonym: "Vague" BROAD []
is_a: X:1 {inferred="true"} ! Root
relationship: part_of X:3

[Typedef]
id: part_of
is_a: overlaps

[Term]
id: X:3
name: Three {curly}
synonym: "Shared" EXACT []
synonym: "Root" EXACT []
alt_id: X:7
is_a: X:20

[Term]
id: X:3
is_a: Y:1

[Term]
id: X:4
is_obsolete: true
replaced_by: X:5

[Term]
id: X:5
is_obsolete: true
replaced_by: X:3

[Term]
id: X:6
is_obsolete: true
consider: X:1
consider: X:3

[Term]
id: X:7
is_obsolete: true

[Term]
id: X:8
is_obsolete: true
replaced_by: X:8
"""


def read(tmp_path, text, name="terms.obo"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return am.Hierarchy.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.obo", OBO),
        ("a.OBO", "\ufeff" + OBO.replace("\n", "\r\n")),
        ("a.txt", OBO),
        ("a.obo.gz", gzip.compress(OBO.encode(), mtime=0)),
    ],
    ids=["plain", "windows", "by its start", "gzip"],
)
def test_obo(tmp_path, name, content):
    hierarchy = read(tmp_path, content, name)
    assert hierarchy.terms == ("X:1", "X:2", "X:3", "Y:1")
    assert hierarchy.ancestors("X:3") == ("X:2", "Y:1", "X:1")
    assert [hierarchy.name(term) for term in hierarchy.terms] == [
        "Root",
        "Two, or so!",
        "Three {curly}",
        "Y:1",
    ]
    texts = ["X:20", 'the "second"', "x_2", "X:4", "X:7", " ROOT"]
    assert list(map(hierarchy.term, texts)) == ["X:2", "X:2", "X:2", "X:3", "X:3", "X:1"]
    assert "Vague" not in hierarchy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shared", r'"shared" may mean "Two, or so!" \(X:2\) or "Three {curly}" \(X:3\); give the id'),
        ("X:6", r'"X:6" is obsolete; consider "Root" \(X:1\) or'),
        ("X:8", '"X:8" is obsolete$'),
        ("X:21", '"X:21" is no term of the hierarchy; a newer release may have it'),
        ("Rooot", r'"Rooot" is no term of the hierarchy; did you mean "Root" \(X:1\)\?'),
        ("three", r'did you mean "Three {curly}" \(X:3\)\?'),
        ("Boat", '"Boat" is no term of the hierarchy$'),
    ],
)
def test_a_text_that_is_not_one_term(tmp_path, text, message):
    memory = am.Memory({"a": {"X:2"}}, hierarchy=read(tmp_path, OBO))
    for cues in [{text}], am.Cues([set()], [{text}]):
        with pytest.raises(ValueError, match=message):
            memory.recall(cues)


def test_beside_known_terms_an_unknown_id_is_left_out_but_an_unknown_name_is_refused(caplog):
    memory = am.Memory(am.read(EXAMPLES / "illnesses.csv"), hierarchy=SYMPTOMS)
    best = memory.recall([{"Wheeze"}, {"Wheeze", "SYM:77"}, {"SYM:77"}])
    assert 'left out: "SYM:77" is no term of the hierarchy' in caplog.text
    assert (best.ids.tolist(), best.score[0]) == (["asthma", "asthma", None], best.score[1])
    assert best.explain(1).unknown == ("SYM:77",)
    with pytest.raises(ValueError, match='"Feever" is no term'):
        memory.recall([{"Wheeze", "Feever"}])


@pytest.mark.parametrize(
    "text",
    [
        "child,parent\npoodle,dog\ndog,mammal\ndog,pet\n",
        "Parent;Child\r\ndog;poodle\r\n\r\nmammal; dog\r\npet;dog\r\n;pet\r\n",
        "Our animals\n\nid\tparent_id\tnote\npoodle\tdog\tx\ndog\tmammal\t\ndog\tpet\t\npet\tNA\t\n",
        "animal,parent\npoodle,dog\ndog,mammal\ndog,pet\ndog,pet\n",
        "child,parent\npoodle,Dog\ndog,mammal | pet\npet,-\n",
        "child,name,parent\npoodle,,Hound\ndog,hound,mammal\ndog,,pet\n",
    ],
)
def test_tables(tmp_path, text):
    hierarchy = read(tmp_path, text, "terms.csv")
    assert (len(hierarchy), hierarchy.ancestors("Poodle")) == (4, ("dog", "mammal", "pet"))


def test_a_table_with_names_keeps_its_codes_as_text(tmp_path):
    hierarchy = read(tmp_path, "child,parent,name\n01,,Animal\n01.10,01,Dog\n01.1,01,Cat\n", "terms.csv")
    assert (hierarchy.terms, hierarchy.term("dog")) == (("01", "01.10", "01.1"), "01.10")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "dog,pet\ncat,pet\n", 'needs a header with the columns "child" and "parent"'),
        ("a.csv", "child,parent\ndog,pet\n,pet\n", 'line 3, column "child": the term is blank'),
        ("a.csv", "child,parent,name\na,b,A\na,c,Z\n", 'line 3, column "name": "a" was named "A" before'),
        ("a.csv", "child,parent\n", "holds no terms"),
        ("a.csv", "child,parent\nz,a\na,b\nb,c\nc,a\n", 'a.csv: .* cycle: "a" is a "b" is a "c" is a "a"'),
        ("a.obo", "format-version: 1.2\n\n[Term]\nname: a\n", r"line 3: a \[Term\] needs exactly one id"),
        ("a.obo", "<html>not found</html>", "holds no terms"),
        ("hp.json", '{"graphs": []}', "from an .obo file"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, name)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: am.Hierarchy({"a": "a"}), ValueError, 'cycle: "a" is a "a"'),
        (lambda: am.Hierarchy("hp.obo"), TypeError, "Hierarchy.read takes a file"),
        (lambda: am.Hierarchy({"a": [1.5]}), TypeError, "1.5"),
        (lambda: am.Hierarchy({"a": "b"}, names={"c": "C"}), ValueError, 'names has the term "c"'),
        (lambda: am.Memory({"a": {"b"}}, hierarchy={"b": "c"}), TypeError, "must be an assocmem.Hierarchy"),
        (lambda: am.Memory({"a": {"b"}}, hierarchy=SYMPTOMS), ValueError, 'no feature is a term.*"b"'),
        (lambda: am.Memory(["101"], hierarchy=SYMPTOMS), ValueError, "features need names"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_terms_that_differ_only_in_case_stay_apart():
    hierarchy = am.Hierarchy({"CO": "gas", "Co": "metal", "Fe": "metal", "N2": "gas"})
    memory = am.Memory({"air": {"N2"}, "ore": {"Fe"}, "smoke": {"CO"}}, hierarchy=hierarchy)
    assert memory.recall([{"Co"}, {"CO"}]).ids.tolist() == ["ore", "smoke"]
    with pytest.raises(ValueError, match='"co" may mean "CO" or "Co"'):
        memory.recall([{"co"}])


def test_patterns_are_stored_under_current_ids_with_their_greater_frequency():
    patterns = am.Patterns.from_pairs(
        ["a", "a", "a", "b"], ["SYM:90", "pyrexia", "SYM:91", "Fever"], frequencies=[0.2, 0.7, np.nan, 0.1]
    )
    memory = am.Memory(patterns, hierarchy=SYMPTOMS)
    memory.add({"c": {"myalgia"}})
    assert memory.patterns.to_lists() == [["SYM:21", "SYM:42"], ["SYM:21"], ["SYM:42"]]
    np.testing.assert_array_equal(memory.patterns.frequencies, [0.7, np.nan, 0.1, np.nan])


def test_every_form_of_cue_and_every_rule_takes_names():
    memory = am.Memory(am.read(EXAMPLES / "illnesses.csv"), hierarchy=SYMPTOMS)
    expected = memory.search([{"SYM:16", "SYM:21"}]).score.tolist()
    frame = pd.DataFrame({"wheezing": [1], "Pyrexia": [1], "SYM:90": [1], "Itch": [0]})
    row = np.isin(memory.features, ["SYM:16", "SYM:21"])
    for cues in {"Wheeze", "fever", "SYM:90"}, frame, row, am.Cues({"wheeze", "fever"}, {"itch"}):
        assert memory.search(cues).score.tolist() == expected
    assert memory.recall([{"wheezing", "cough"}], rule=am.Jaccard()).explain(0).matched == ("Cough", "Wheeze")
    assert memory.supersets([{"stridor"}]).ids.tolist() == ["croup"]
    with pytest.raises(ValueError, match=r'cue 0: "Fever" \(SYM:21\) is both present and absent'):
        memory.recall(am.Cues({"fever"}, {"pyrexia"}))


def test_the_explanation_tells_how_each_term_matched():
    illness = {"Stridor", "Wheeze", "Cough", "Respiratory symptom", "Fever", "Itch", "Headache"}
    memory = am.Memory({"a": illness, "b": {"Rash"}}, hierarchy=SYMPTOMS)
    cue = am.Cues({"Noisy breathing", "Barking cough", "Fever", "Tiredness"}, {"Itch", "Pain", "Rash"})
    explanation = memory.recall(cue).explain(0)
    assert (explanation.matched, explanation.missing, explanation.unknown) == (("Fever",), ("Itch",), ())
    assert sorted(explanation.details) == [
        "Barking cough matches the more general Cough",
        "Noisy breathing matches the more specific Stridor and Wheeze",
        "contradiction: Itch was excluded",
        "contradiction: Pain was excluded, which rules out Headache",
    ]
    assert memory.recall([{"Symptom"}], among=["a"]).explain(0).details[0].endswith(" and 4 more")
    assert memory.recall([set()]).explain(0).details == ()
