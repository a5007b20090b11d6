"""Answers for records, against features cut by plain Python and scored by the formula."""

import math
import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assocmem as am
from assocmem.memory.records import features, text


def words_of(cell):
    plain = unicodedata.normalize("NFKD", cell).casefold()
    return re.sub("[-/.'\u0300-\u036f]", "", plain).replace(",", " ").split()


def grams(cell):
    padded = [f" {word} " for word in words_of(cell)]
    cut = {word[at : at + size] for word in padded for size in (2, 3) for at in range(len(word) - size + 1)}
    return cut | set(re.findall("[東京]", cell))


def cells_of(record):
    return {("cell", column, str(cell).strip()) for column, cell in record.items() if str(cell).strip()}


def features_of(record, scale):
    wholes = {column: "".join(words_of(record[column])) for column in ("name", "city")} | {
        "size": record["size"]
    }
    found = {("whole", column, value) for column, value in wholes.items() if value != ""}
    for column in "name", "city":
        found |= {(place, gram) for gram in grams(record[column]) for place in (column, "any")}
    if record["size"] != "":
        position = math.asinh(record["size"] / scale.unit) / scale.step
        found |= {("wide", math.floor(position / 8) + each) for each in range(4)}
        found |= {("narrow", math.floor(position) + each) for each in range(8)} | {record["size"]}
    return found


def scores(stored, cue):
    counts, mean = Counter(each for record in stored for each in record), np.mean(list(map(len, stored)))
    gains = {each: math.log1p((len(stored) + 1) / (4 * counts[each] + 2)) for each in cue}
    gains |= {each: 4 * gains[each] for each in cue if isinstance(each, tuple) and each[0] == "whole"}
    return [
        math.fsum(gains[each] for each in cue & record) - len(cue) * math.log1p(len(record) / (4 * mean))
        if cue & record
        else -math.inf
        for record in stored
    ]


CELLS = st.text("abAéß東京яЯ -.,", max_size=7)
SIZES = st.sampled_from(["", 0, 1.5, 2, 2.25, -3, 40, 41])
RECORDS = st.fixed_dictionaries({"name": CELLS, "city": CELLS, "size": SIZES})


@settings(max_examples=150)
@given(st.lists(RECORDS, max_size=25), st.lists(RECORDS, min_size=1, max_size=4), st.data())
def test_answers_are_those_of_the_formula(more, cues, data):
    records = [
        {"name": "a", "city": "b", "size": 2},
        {"name": "b", "city": "", "size": 9.5},
        *more,
        *more[:3],
    ]
    memory = am.Memory.from_records(records[:2])
    memory.add(records[2:])
    memory.remove(data.draw(st.sets(st.integers(1, len(records) - 1), max_size=3)))
    ids, scale, k = memory.ids.tolist(), memory.contents.schema.columns[2].scale, data.draw(st.integers(1, 6))
    stored = [features_of(records[each], scale) | cells_of(records[each]) for each in ids]
    for cue, hits in zip(cues, memory.search(cues, k), strict=True):
        expected = np.array(scores(stored, features_of(cue, scale)))
        order = [at for at in np.argsort(-expected.round(7), kind="stable")[:k] if expected[at] > -np.inf]
        assert hits.ids.tolist() == [ids[at] for at in order]
        assert hits.score == pytest.approx(expected[order], abs=1e-6)
        assert hits.is_tied.tolist() == [np.sum(abs(expected - expected[at]) < 1e-9) > 1 for at in order]
        assert list(hits.records) == [
            {column: str(cell).strip() for column, cell in records[ids[at]].items()} for at in order
        ]


def test_small_tables_and_chunks_change_no_feature(monkeypatch):
    table = pd.read_csv(Path(__file__).parents[2] / "examples" / "peaks.csv")
    expected = am.Memory.from_records(table).patterns.to_lists()
    monkeypatch.setattr(text, "_FIRST_CAPACITY", 2)
    monkeypatch.setattr(features, "_CHUNK_PAIRS", 100)
    assert am.Memory.from_records(table).patterns.to_lists() == expected


@pytest.mark.parametrize(("name", "least"), [("people", 0.955), ("historical", 0.963), ("products", 0.93)])
def test_public_records(real_data, name, least):
    memory = am.Memory.from_records(pd.read_csv(real_data / f"records/{name}.csv"))
    cues = pd.read_csv(real_data / f"records/{name}_cues.csv")
    best, labels, ids = memory.recall(cues), cues.label.to_numpy(), memory.ids
    is_found, is_right = best.status == "found", best.ids == labels
    assert is_right.mean() >= least
    assert np.mean(is_found & ~is_right) <= 0.01
    assert is_found[is_right].mean() >= 0.2
    struck = [
        memory.recall(
            cues[np.isin(labels, ids[fold::20])], among=np.delete(ids, slice(fold, None, 20))
        ).status
        for fold in range(20)
    ]
    assert np.mean(np.concatenate(struck) == "found") <= 0.15
