"""A removed pattern leaves no trace: not in the answers, and not in the folder."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import files_of, held, random_bits

import assocmem as am
from assocmem.memory.stored import blocks, format

RULES = [am.Adaptive(), am.Hamming(), am.Jaccard(), am.Likelihood(omission=0.2, commission=0.05)]


def assert_same_answers(memory, expected, cues):
    assert sorted(memory.features) == sorted(expected.features)
    for rule in RULES:
        ours, theirs = (each.search(cues, 4, rule=rule).to_columns() for each in (memory, expected))
        np.testing.assert_allclose(ours.pop("score"), theirs.pop("score"), atol=1e-9)
        assert ours["status"].tolist() == theirs["status"].tolist()
        if not isinstance(rule, am.Likelihood):  # whose ties depend on the order of a sum
            assert ours["id"].tolist() == theirs["id"].tolist()
            assert ours["missing"].tolist() == theirs["missing"].tolist()


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000), n_names=st.sampled_from([6, 90, 3000]), small_rows=st.sampled_from([0, 1024])
)
def test_a_memory_answers_as_if_it_never_had_what_was_removed(seed, n_names, small_rows):
    rng, memory, sets = np.random.default_rng(seed), am.Memory(), {}

    def draw(size):
        return {f"f{n}" for n in rng.zipf(1.3, size) % n_names}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "SMALL_ROWS", small_rows)
        for step, size in enumerate([40, 9, 1]):
            more = {f"{step}.{n}": draw(rng.choice([1, 4, 60])) for n in range(size)}
            memory.add(more)
            sets |= more
            cues = [*more.values(), draw(3), draw(9)]
            for id in rng.choice(list(sets), 3, replace=False).tolist():
                memory.recall(cues)
                memory.remove(id)
                cues.append(sets.pop(id))
            assert_same_answers(memory, am.Memory(sets), cues)
    for copy in memory, pickle.loads(pickle.dumps(memory)):
        assert [(id, set(names)) for id, names in held(copy)] == list(sets.items())


def test_frequencies_stay_with_their_features_when_others_are_dropped():
    pairs = am.Patterns.from_pairs("aabbcc", "xyyzzw", frequencies=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    memory = am.Memory(pairs)
    memory.remove("a")
    for copy in memory, pickle.loads(pickle.dumps(memory)):
        assert held(copy) == [("b", {"y": 0.3, "z": 0.4}), ("c", {"z": 0.5, "w": 0.6})]


def test_declared_columns_stay_and_names_that_came_with_sets_go(tmp_path):
    memory = am.Memory([[1, 0, 0], [0, 1, 0]], features=["x", "y", "unused"])
    memory.add({"guest": {"x", "rare"}})
    memory.save(tmp_path)
    am.build(tmp_path, tmp_path)
    am.remove(tmp_path, ["guest", 1])
    assert am.load(tmp_path).features == ("x", "y", "unused")


@pytest.mark.parametrize("n_others", [0, 3, 3000])
@pytest.mark.parametrize("how", ["remove", "edit", "save"])
def test_nothing_of_a_removed_pattern_stays_in_the_folder(tmp_path, monkeypatch, n_others, how):
    monkeypatch.setattr(format, "MIN_INDEXED_BYTES", 0)
    others = {f"p{n}": {f"f{n % 700}", f"g{n % 11}"} for n in range(n_others)}
    memory = am.Memory({"Jane Roe": {"g0", "a rare disease"}} | others)
    memory.save(tmp_path / "m")
    if how == "remove":
        am.remove(tmp_path / "m", "Jane Roe")
    elif how == "edit":
        with am.edit(tmp_path / "m") as edited:
            edited.remove("Jane Roe")
    else:
        memory.remove("Jane Roe")
        memory.save(tmp_path / "m")
    am.Memory(others).save(tmp_path / "never")
    ours, expected = files_of(tmp_path / "m"), files_of(tmp_path / "never")
    del ours["manifest.json"], expected["manifest.json"]
    assert ours == expected


def test_the_next_change_erases_what_an_earlier_release_left(tmp_path):
    path = shutil.copytree(Path(__file__).with_name("version1.amem"), tmp_path / "m")
    before = held(am.load(path))
    assert am.info(path).n_removed_rows == 1
    with am.edit(path):
        pass
    assert (am.info(path).n_removed_rows, held(am.load(path))) == (0, before)


@pytest.mark.parametrize("n_left", [0, 2])
def test_a_packed_memory_never_hands_out_a_default_id_again(tmp_path, n_left):
    am.Memory(random_bits(3, 8)).save(tmp_path)
    am.remove(tmp_path, range(n_left, 3))
    assert am.build(tmp_path, tmp_path).n_features == 8
    with am.edit(tmp_path) as memory:
        memory.add(random_bits(1, 8))
    assert memory.ids.tolist() == [*range(n_left), 3]
