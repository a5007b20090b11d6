"""Phenopackets as cues: one, several or a folder."""

import gzip
import json
from pathlib import Path

import pytest

import assocmem as am

EXAMPLES = Path(__file__).parents[2] / "examples"
MEMORY = am.Memory(
    am.read(EXAMPLES / "illnesses.csv"), hierarchy=am.Hierarchy.read(EXAMPLES / "symptoms.obo")
)
WHEEZE, NO_COUGH = {"type": {"id": "SYM:16"}}, {"type": {"id": "SYM:11"}, "excluded": True}
PACKET = {"id": "p", "phenotypicFeatures": [WHEEZE, NO_COUGH]}


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1))
    return path


def described(cues):
    return [(each.cue, each.id, each.matched, each.missing) for each in MEMORY.recall(cues).explain_all()]


@pytest.mark.parametrize(
    "document",
    [
        PACKET,
        [PACKET],
        {"id": "cohort", "members": [PACKET]},
        {"id": "family", "proband": PACKET, "relatives": [{"id": "mother", "phenotypicFeatures": [WHEEZE]}]},
        {
            "subject": {"id": "p"},
            "phenotypic_features": [WHEEZE, {"type": {"id": "SYM:11"}, "negated": True}],
        },
        {"phenotypicFeatures": [WHEEZE | {"excluded": True}, WHEEZE | {"excluded": False}, WHEEZE, NO_COUGH]},
        {"id": "p", "phenotypicFeatures": [WHEEZE, NO_COUGH, {"type": {"id": "SYM:99", "label": "New"}}]},
    ],
    ids=["one", "list", "cohort", "family", "version 1", "seen later", "newer term"],
)
def test_each_form_gives_the_same_cue(tmp_path, document):
    cues = am.read_cues(write(tmp_path / "p.json", document), MEMORY)
    assert described(cues) == [("p", "asthma", ("Wheeze",), ("Cough",))]


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("a.json", lambda text: text.replace(", ", ",\r\n").encode("utf-8-sig")),
        ("a.JSON.gz", lambda text: gzip.compress(text.encode())),
        ("download", str.encode),
    ],
)
def test_it_is_recognised_however_it_was_saved(tmp_path, name, encode):
    (tmp_path / name).write_bytes(encode(json.dumps(PACKET)))
    assert am.read(tmp_path / name).to_lists() == [["SYM:16"]]


def test_a_folder_is_read_in_order_and_a_diagnosis_is_the_label(tmp_path):
    solved = {"interpretations": [{"diagnosis": {"disease": {"id": "asthma"}}}]}
    ruled_out = {"diseases": [{"term": {"id": "flu"}, "excluded": True}]}
    write(tmp_path / "b" / "deep.json", {"id": "q", "subject": {}} | ruled_out)
    write(tmp_path / "a.json", PACKET | solved)
    for name in "._a.json", "notes.txt":
        (tmp_path / name).write_text("no JSON")
    cues = am.read_cues(tmp_path, MEMORY)
    assert (cues.ids.tolist(), cues.labels) == (["p", "q"], ["asthma", ""])
    assert MEMORY.recall(cues).ids.tolist() == ["asthma", None]
    write(tmp_path / "c.json", PACKET)
    assert am.read(tmp_path).ids.tolist() == ["a.json:p", "b/deep.json:q", "c.json:p"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"phenotypicFeatures": [\n{"type"', "p.json, line 2: this is not JSON"),
        ('{"phenotypicFeatures": [{"type": "SYM:16"}]}', 'feature 1 has no "type" with an "id"'),
        ('{"phenotypicFeatures": [{"type": {"id": "SYM:16"}, "excluded": "no"}]}', 'true or false, got "no"'),
        ('{"phenotypicFeatures": 3}', '"phenotypicFeatures" must be a list'),
        ('{"name": "settings"}', "p.json: this is no phenopacket"),
        ('{"phenotypicFeatures": [{"type": {"id": "HP:0001250"}}]}', '"HP:0001250" is no term'),
        (None, "holds no phenopackets"),
    ],
)
def test_bad_packets(tmp_path, text, message):
    if text is not None:
        (tmp_path / "p.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        am.read_cues(tmp_path, MEMORY)


def test_a_memory_without_a_hierarchy_takes_them_too():
    memory = am.Memory(am.read(EXAMPLES / "illnesses.csv"))
    explanation = memory.recall(am.read_cues(EXAMPLES / "patient.json", memory)).explain(0)
    assert (explanation.id, explanation.matched, explanation.missing) == ("croup", ("SYM:12",), ("SYM:17",))
