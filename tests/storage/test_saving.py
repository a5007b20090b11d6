"""What is saved comes back, and only what changed is written."""

import numpy as np
import pytest
from stores import files_of, flip_bit, held, leftovers, random_bits

import assocmem as am
from assocmem.errors import StaleMemoryError


def bytes_written(path, change):
    def identities():
        return {(file.name, file.stat().st_ino): file.stat().st_size for file in path.iterdir()}

    before = identities()
    change()
    return sum(size for identity, size in identities().items() if identity not in before)


@pytest.mark.parametrize("n_features", [1, 63, 64, 65, 513])
@pytest.mark.parametrize("density", [0, 0.003, 0.5])
def test_a_loaded_memory_answers_as_the_saved_one(tmp_path, n_features, density):
    memory = am.Memory(random_bits(9000, n_features, density=density))
    memory.save(tmp_path / "m.amem")
    loaded, cues = am.load(str(tmp_path / "m.amem")), random_bits(4, n_features, seed=1)
    assert np.array_equal(loaded.patterns.to_array(), memory.patterns.to_array())
    assert loaded.features == range(n_features)
    for rule in am.Adaptive(), am.Jaccard():
        ours, theirs = (each.search(cues, rule=rule).to_columns() for each in (loaded, memory))
        np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("patterns", [None, np.zeros((0, 9), bool), {"nothing": set()}])
def test_an_empty_memory_comes_back(tmp_path, patterns):
    memory = am.Memory(patterns)
    memory.save(tmp_path)
    assert (repr(am.load(tmp_path)), held(am.load(tmp_path))) == (repr(memory), held(memory))


def test_default_ids_are_not_used_twice_even_after_all_were_removed(tmp_path):
    am.Memory(random_bits(3, 8)).save(tmp_path)
    with am.edit(tmp_path) as memory:
        memory.remove([0, 1, 2])
    with am.edit(tmp_path) as memory:
        memory.add(random_bits(1, 8))
    assert am.load(tmp_path).ids.tolist() == [3]


def test_a_change_writes_in_proportion_to_itself(tmp_path):
    rng = np.random.default_rng(0)
    memory = am.Memory({f"p{n}": {f"f{m}" for m in rng.integers(20_000, size=8)} for n in range(20_000)})
    assert bytes_written(tmp_path, lambda: memory.save(tmp_path)) > 1_500_000

    def edit(change):
        with am.edit(tmp_path) as edited:
            change(edited)

    memory.add({"saved": {"f1"}})
    assert bytes_written(tmp_path, lambda: memory.save(tmp_path)) < 5000
    assert bytes_written(tmp_path, lambda: edit(lambda each: each.add({"added": {"f2"}}))) < 5000
    assert bytes_written(tmp_path, lambda: edit(lambda each: each.remove("saved"))) < 5000
    assert bytes_written(tmp_path, lambda: edit(lambda each: each.add({"novel": {"new"}}))) < 20_000
    assert bytes_written(tmp_path, lambda: edit(len)) == 0
    assert am.load(tmp_path).recall({"new"}).ids.tolist() == ["novel"]


def test_segments_merge_as_they_pile_up_and_removed_rows_leave_the_disk(tmp_path):
    bits = random_bits(12_000, 256)
    am.Memory().save(tmp_path)
    for batch in np.split(bits, 40):
        with am.edit(tmp_path) as memory:
            memory.add(batch)
        assert len(memory.contents.segments) <= 5
    full_size = sum(map(len, files_of(tmp_path).values()))
    with am.edit(tmp_path) as memory:
        memory.remove([id for id in range(12_000) if id % 10])
    assert sum(map(len, files_of(tmp_path).values())) < full_size / 8
    assert np.array_equal(am.load(tmp_path).patterns.to_array(), bits[::10])


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "scan-0123456789abcdef.npy"])
def test_a_save_never_replaces_a_folder_or_a_file_that_is_not_a_memory(tmp_path, name):
    (tmp_path / name).write_text('{"version": 1}')
    for path in tmp_path, tmp_path / name:
        with pytest.raises(am.FileFormatError, match="not a saved memory"):
            am.Memory().save(path, overwrite=True)
        with pytest.raises(am.FileFormatError, match="a saved memory"):
            am.load(path)
    assert files_of(tmp_path) == {name: b'{"version": 1}'}


def test_a_stray_file_of_ours_does_not_make_a_folder_a_memory(tmp_path):
    for name in "assocmem.lock", "manifest.json", "app.js":
        (tmp_path / name).write_text("{}")
    with pytest.raises(am.FileFormatError, match="not a saved memory"):
        am.Memory().save(tmp_path)


def test_other_files_in_a_store_are_left_alone(tmp_path):
    am.Memory({"a": {"b"}}).save(tmp_path)
    (tmp_path / "notes.npy").write_text("mine")
    am.Memory().save(tmp_path)
    assert leftovers(tmp_path) == {"notes.npy"}


def test_a_path_that_leads_nowhere_creates_nothing(tmp_path):
    for use in am.load, am.Memory().save, lambda path: am.edit(path).__enter__():
        with pytest.raises(FileNotFoundError):
            use(tmp_path / "typo" / "m.amem")
    assert not list(tmp_path.iterdir())


def test_an_edit_follows_a_link_and_survives_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("real")
    am.Memory().save("link")
    with am.edit("link") as memory:
        monkeypatch.chdir(tmp_path.parent)
        memory.add({"a": {"b"}})
    assert (tmp_path / "link").is_symlink()
    assert len(am.load(tmp_path / "real")) == 1


CLASSIC = {
    "BAM": lambda: am.classic.BAM(32, 8),
    "CliqueNetwork": lambda: am.classic.CliqueNetwork(4, 8),
    "DenseHopfield": lambda: am.classic.DenseHopfield(32),
    "HammingNetwork": lambda: am.classic.HammingNetwork(32),
    "Hopfield": lambda: am.classic.Hopfield(32, update="synchronous"),
    "SDM": lambda: am.classic.SDM(32),
    "Willshaw": lambda: am.classic.Willshaw(32),
}


def test_every_classic_memory_is_tested():
    members = {name: getattr(am.classic, name) for name in am.classic.__all__}
    kinds = {name for name, member in members.items() if hasattr(member, "save")}
    # These take other patterns, and tests/classic saves them.
    others = {"CascadeMemory", "GoldMemory", "MatcherNetwork", "MultistateHopfield", "SequenceMemory"}
    assert kinds - {"ClassicMemory"} == set(CLASSIC) | others


@pytest.mark.parametrize("kind", CLASSIC)
def test_a_classic_memory_is_saved_edited_and_loaded(tmp_path, kind):
    patterns = np.tile(np.eye(8, dtype=bool)[:3], 4)
    sides = [patterns, patterns[:, :8]][: 2 if kind == "BAM" else 1]
    net = CLASSIC[kind]()
    net.save(tmp_path)
    with am.edit(tmp_path) as edited:
        edited.add(*sides, ids=["a", "b", 3])
    net.add(*sides, ids=["a", "b", 3])
    loaded, cues = am.load(tmp_path), patterns & random_bits(3, 32, density=0.9)
    assert repr(loaded) == repr(net)
    assert np.array_equal(loaded.recall(cues).patterns, net.recall(cues).patterns)
    assert loaded.recall(patterns).ids.tolist() == net.recall(patterns).ids.tolist()


def test_a_constraint_memory_is_saved_checked_and_guarded(tmp_path):
    net = am.ConstraintMemory(np.array([[1, 1, -1, 0], [0, 2, 0, -1]]), [0, 2**40], bounds=(0, None))
    net.save(tmp_path)
    loaded = am.load(tmp_path)
    assert repr(loaded) == repr(net)
    assert np.array_equal(loaded.H.toarray(), net.H.toarray())
    assert loaded.b.tolist() == [0, 2**40]
    flip_bit(next(tmp_path.glob("*.npy")), 130)
    with pytest.raises(am.DamagedStoreError):
        am.load(tmp_path)
    am.Memory().save(tmp_path)
    with pytest.raises(StaleMemoryError):
        loaded.save(tmp_path)


def test_a_subclass_is_refused_as_it_would_come_back_as_another_class(tmp_path):
    class Mine(am.classic.Hopfield):
        pass

    with pytest.raises(TypeError, match="Mine cannot be saved"):
        Mine(8).save(tmp_path)
    assert not list(tmp_path.iterdir())
