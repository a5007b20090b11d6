"""Files and cues in the forms in which other programs publish them."""

import json
import logging

import numpy as np
import pandas as pd
import pytest

import assocmem as am

SMILES = ["Cc1ccccc1", "CC(=O)O", "N[C@@H](C)C(=O)O"]
TOWNS = [{"id": "a", "town": "Leeds"}, {"id": "b", "town": "York", "people": 202_800}]
SIGNS = am.Hierarchy({"S:2": ["S:1"], "S:3": ["S:1"]}, names={"S:2": "Dry cough", "S:3": "Rash"})
ILLNESSES = am.Memory({"flu": {"S:2"}, "pox": {"S:2", "S:3"}}, hierarchy=SIGNS)


@pytest.mark.parametrize("document", [TOWNS, {"towns": TOWNS}])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_list_of_objects_is_a_table(file, document, indent):
    records = am.read_records(file(json.dumps(document, indent=indent), "towns.json"))
    assert records.to_columns() == {"id": ["a", "b"], "town": ["Leeds", "York"], "people": ["", "202800"]}


def test_patterns_from_json(file):
    patterns = am.read(file('[{"id": "oak", "features": ["p", "q"]}]', "trees.json"))
    assert (list(patterns.ids), patterns.to_lists()) == (["oak"], [["p", "q"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pd.DataFrame(TOWNS).to_json(), 'orient="records"'),
        ("[1, 2]", "a list of objects"),
        ("[]", "no records"),
        ('{"id": 1}\n{"id": 2}\n', "line 2.*choose jsonl"),
        ('[{"id": "a", "x": 1}, {"id": "", "x": 2}]', "record 2.*blank"),
    ],
)
def test_other_json_is_refused_with_the_way_out(file, text, message):
    with pytest.raises(am.FileFormatError, match=message):
        am.read_records(file(text, "towns.json"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.smi", "".join(f"{smiles} {number}\n" for number, smiles in enumerate(SMILES))),
        ("a.sdf", "water\n  RDKit 2D\n\n  1  0\nM  END\n$$$$\n"),
        ("a.csv", "id,smiles\n" + "".join(f"m{at},{smiles}\n" for at, smiles in enumerate(SMILES))),
        ("a.csv", "smiles,lot\n" + "".join(f"{smiles},lot-{at}\n" for at, smiles in enumerate(SMILES))),
    ],
)
def test_molecules_are_not_read_as_words(file, name, text):
    with pytest.raises(am.FileFormatError, match="fingerprints"):
        am.read(file(text, name))


def test_smiles_may_be_ids_or_names():
    with pytest.raises(ValueError, match="fingerprints"):
        am.Memory(pd.DataFrame({"chembl": [1520012, 1520011, 1520010], "smiles": SMILES}))
    assert list(am.read(pd.DataFrame({"smiles": SMILES, "bits": ["0110"] * 3})).ids) == SMILES
    assert am.read(pd.DataFrame({"id": [1, 1, 2], "smiles": SMILES})).to_lists() == [SMILES[:2], SMILES[2:]]


def test_the_terms_of_one_patient_are_not_so_many_patients(file):
    with pytest.raises(am.FileFormatError, match="single cue"):
        am.read_cues(file("Code\tTerm\nS:2\tDry cough\nS:3\tRash\n", "patient.tsv"), ILLNESSES)


@pytest.mark.parametrize(
    "text", ["S:2 Dry cough, S:3 Rash", "S:2\tDry cough\nS:3\tRash", "S:2 S:3", "S:2 Rash"]
)
def test_a_term_may_be_typed_as_its_id_and_its_name(text):
    assert set(ILLNESSES.recall(am.parse_cues(text, ILLNESSES)).explain(0).matched) == {"Dry cough", "Rash"}


def test_a_denied_term_is_not_corrected_to_the_term_itself():
    with pytest.raises(ValueError, match='give "rash" as absent'):
        am.parse_cues("dry cough, no rash", ILLNESSES)


def test_names_for_a_memory_of_bare_ids_need_the_hierarchy():
    with pytest.raises(ValueError, match="hierarchy"):
        am.parse_cues("Rash", am.Memory({"pox": {"S:3"}}))


def test_the_genes_of_the_phenotype_ontology_show_their_symbols(file):
    header = "ncbi_gene_id\tgene_symbol\thpo_id\thpo_name\tfrequency\tdisease_id\n"
    rows = "10\tABC1\tHP:0000002\tTall\t-\tOMIM:1\n10\tABC1\tHP:0000003\tThin\t1/2\tOMIM:1\n"
    assert am.Memory(am.read(file(header + rows, "genes.txt"))).recall({"HP:0000002"}).names[0] == "ABC1"


def test_typed_records_may_spell_a_column_in_two_ways_and_come_as_an_array():
    memory = am.Memory.from_records(TOWNS)
    assert memory.recall(np.array(["Town=York", "town=Leeds"])).ids.tolist() == ["b", "a"]


@pytest.mark.parametrize(("id_column", "cue"), [("id", "id=a"), ("town", "Town=York")])
def test_an_id_in_a_typed_record_is_not_dropped_in_silence(id_column, cue):
    memory = am.Memory.from_records(am.read_records(pd.DataFrame(TOWNS), id_column=id_column))
    with pytest.raises(ValueError, match="not searched"):
        memory.recall(cue)


@pytest.fixture
def experiment():
    """Return a codebook of 40 words in four rounds of four channels, and 1,000 spots."""
    rng = np.random.default_rng(0)
    codebook = np.eye(4, dtype=int)[rng.choice(256, 40, replace=False)[:, None] // 4 ** np.arange(4) % 4]
    spots = rng.lognormal(2 * codebook[rng.integers(40, size=1000)], 0.4) * 100
    return am.Memory(codebook.reshape(40, 16), features=[f"bit{at}" for at in range(16)]), spots


@pytest.mark.parametrize(("n_swapped", "is_warned"), [(0, False), (200, False), (600, True), (1000, True)])
def test_spots_whose_rounds_are_out_of_order_get_a_warning(experiment, caplog, n_swapped, is_warned):
    memory, spots = experiment
    spots[:n_swapped] = spots[:n_swapped, ::-1].copy()
    with caplog.at_level(logging.WARNING, "assocmem"):
        memory.recall(am.Cues.from_intensities(spots.reshape(-1, 16)))
    assert ("fit no stored barcode" in caplog.text) == is_warned


def test_a_position_among_intensities_gets_a_warning(experiment, caplog):
    memory, spots = experiment
    frame = pd.DataFrame(spots.reshape(-1, 16), columns=memory.features).assign(x=np.arange(1000))
    memory.recall(am.Cues.from_intensities(frame))
    assert 'taken for brightness: "x"' in caplog.text


def test_intensities_from_an_array_file(experiment, tmp_path):
    (memory, spots), path = experiment, tmp_path / "spots.npy"
    np.save(path, np.asfortranarray(spots.reshape(-1, 16)))
    expected = memory.recall(am.Cues.from_intensities(spots.reshape(-1, 16)))
    assert (memory.recall(am.read_cues(path, memory, intensities=True)).ids == expected.ids).all()
    for array, message in (spots, "shape"), (spots[:, 0], "4 values a row"):
        np.save(path, array)
        with pytest.raises(am.FileFormatError, match=message):
            am.read_cues(path, memory, intensities=True)


def test_intensities_given_as_bits_name_the_option(experiment):
    memory, spots = experiment
    with pytest.raises(ValueError, match="--intensities"):
        am.read_cues(pd.DataFrame(spots.reshape(-1, 16).round(), columns=memory.features), memory)


@pytest.mark.parametrize("n_usual", [2, 20_000])
def test_each_cue_may_have_its_own_mark_between_known_names(file, n_usual):
    memory = am.Memory({"flu": {"fever", "cough"}, "pox": {"fever", "rash"}})
    path = file("cue,features\n" + 'a,"fever, cough"\n' * n_usual + "b,fever;rash\nc,fever;new\n")
    best = memory.recall(am.read_cues(path, memory))
    assert best.matched[-3:].tolist() == [2, 2, 0]
