"""No damaged store gives an answer."""

import copy
import os
import random
import shutil

import numpy as np
import pytest
from stores import files_of, flip_bit, leftovers, random_bits, read_manifest

import assocmem as am
from assocmem.loading import editing
from assocmem.memory.stored import format
from assocmem.storage import bundle
from assocmem.storage.snapshot import open_snapshot
from assocmem.storage.transaction import transaction


@pytest.fixture(params=["read", "mapped"])
def path(request, tmp_path, monkeypatch):
    """A store with every kind of file: dense and sparse patterns, both kinds of id, names and a removal."""
    monkeypatch.setattr(format, "MIN_INDEXED_BYTES", 0)
    if request.param == "mapped":
        monkeypatch.setattr(bundle, "MIN_MAPPED_BYTES", 1)
    memory = am.Memory(random_bits(1500, 70), features=[f"f{n}" for n in range(70)])
    names = [f"g{n}" for n in range(600)]
    memory.add(am.Patterns.from_pairs([f"p{n // 2}" for n in range(600)], names, frequencies=[0.5] * 600))
    memory.save(tmp_path / "m.amem")
    # Earlier releases only listed the rows that were removed.
    with editing(tmp_path / "m.amem") as (writer, snapshot):
        settings = copy.deepcopy(snapshot.manifest.settings)
        removed = settings["segments"][0]["removed"] = writer.put(
            "removed", {"rows": np.array([3], np.int32)}
        )
        writer.commit("Memory", settings, [*map(writer.keep, snapshot.bundles.values()), removed])
    return tmp_path / "m.amem"


def filled_files(path):
    files = sorted(file for file in path.iterdir() if file.stat().st_size)
    assert len(files) == 9
    return files


def test_a_flipped_bit_in_any_file_is_named(path):
    rng = random.Random(0)
    for file in filled_files(path):
        size = file.stat().st_size
        for byte in [0, size - 1, *rng.sample(range(size), 10)]:
            flip_bit(file, byte, bit := rng.randrange(8))
            with pytest.raises(am.DamagedStoreError, match=file.name):
                am.load(path)
            flip_bit(file, byte, bit)
    assert len(am.load(path)) == 1799


def test_every_bit_of_a_manifest_counts(tmp_path):
    am.Memory().save(tmp_path)
    file = tmp_path / "manifest.json"
    for place in range(8 * file.stat().st_size):
        flip_bit(file, *divmod(place, 8))
        with pytest.raises(am.DamagedStoreError):
            am.load(tmp_path)
        flip_bit(file, *divmod(place, 8))


def test_a_file_that_is_cut_short_lengthened_or_missing_is_named(path):
    for file in filled_files(path):
        data = file.read_bytes()
        for damaged in b"", data[: len(data) // 2], data[:-1], data + b"\n", None:
            file.unlink() if damaged is None else file.write_bytes(damaged)
            with pytest.raises(am.DamagedStoreError, match=file.name):
                am.load(path)
            with pytest.raises(am.DamagedStoreError, match=file.name), am.edit(path):
                pass
        file.write_bytes(data)


def test_an_edit_neither_answers_from_damage_nor_seals_it_in(path):
    def use(work):
        with am.edit(path) as memory:
            work(memory)

    def merge(memory):
        memory.add(np.ones((1500, 670), bool))

    segment = read_manifest(path).settings["segments"][0]
    for role, work in [
        ("patterns", merge),
        ("ids", merge),
        ("index", lambda memory: memory.recall({"f1"}, rule=am.Hamming())),
    ]:
        flip_bit(path / segment[role], 200)
        before = files_of(path)
        with pytest.raises(am.DamagedStoreError, match=role):
            use(work)
        assert files_of(path) == before
        flip_bit(path / segment[role], 200)


def test_damage_after_loading_is_not_copied(tmp_path):
    am.Memory(random_bits(40_000, 256)).save(tmp_path / "m")
    memory = am.load(tmp_path / "m")
    flip_bit(next((tmp_path / "m").glob("patterns-*")), 200)
    with pytest.raises(am.DamagedStoreError):
        memory.save(tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_saving_again_mends_a_damaged_store(tmp_path):
    path = tmp_path / "m.amem"
    memory = am.Memory({"flu": {"fever"}})
    memory.save(path)
    whole = files_of(path)
    for name in whole.keys() - {"assocmem.lock"}:
        flip_bit(path / name, 30)
        memory.save(path)
        assert files_of(path) == whole
    assert not leftovers(path)


def test_a_failed_save_keeps_the_remains_of_a_store_without_a_manifest(path):
    (path / "manifest.json").unlink()
    before = files_of(path)
    with transaction(path) as writer:
        writer.put("state", {"values": np.arange(3)})
    assert files_of(path) == before


def rewrite(source, target, change):
    """Copy a store with right checksums, after `change(settings, arrays by file)`."""
    snapshot = open_snapshot(source)
    arrays = {file: {name: a.copy() for name, a in b.arrays.items()} for file, b in snapshot.bundles.items()}
    settings = read_manifest(source).settings
    change(settings, arrays)
    shutil.rmtree(target, ignore_errors=True)
    with transaction(target) as writer:
        files = {file: writer.put(file.split("-")[0], parts) for file, parts in arrays.items()}
        settings["names"] = [files[file] for file in settings["names"]]
        settings["segments"] = [
            {k: files.get(v, v) for k, v in each.items()} for each in settings["segments"]
        ]
        writer.commit("Memory", settings, files.values())


def changing(file, name, change):
    return lambda settings, arrays: arrays[file].update({name: change(arrays[file][name])})


def set_last(value):
    def change(array):
        array.flat[-1] = value
        return array

    return change


@pytest.mark.parametrize("path", ["read"], indirect=True)
def test_arrays_with_right_checksums_and_wrong_shapes_or_ranges_are_refused(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    n_tried, target = 0, path.with_name("wrong")
    rewrite(path, target, lambda settings, arrays: None)
    assert len(am.load(target)) == 1799
    for file, opened in open_snapshot(path).bundles.items():
        for name, array in opened.arrays.items():
            changes = [lambda a: a.astype(np.float32), lambda a: a[np.newaxis]]
            if len(array) and not file.startswith("removed"):
                changes.append(lambda a: a[:-1])
            if len(array) and array.dtype.kind == "i" and name not in ("numbers", "tile_lacks"):
                changes += [set_last(-1), set_last(2**30)]
            for change in changes:
                rewrite(path, target, changing(file, name, change))
                with pytest.raises(am.DamagedStoreError):
                    am.load(target)
                n_tried += 1
    assert n_tried > 100


@pytest.mark.parametrize(
    "change",
    [
        lambda settings, _: settings.update(n_features=10**12),
        lambda settings, _: settings.update(n_features=669),
        lambda settings, _: settings.update(next_id="7"),
        lambda settings, _: settings.pop("index_version"),
        lambda settings, _: settings["segments"][0].update(n_rows=2**31 - 1),
        lambda settings, _: settings["segments"][0].update(n_features=65),
        lambda settings, _: settings["segments"][1].update(n_features=671),
        lambda settings, _: settings["segments"][1].update(ids="../ids.npy"),
    ],
)
@pytest.mark.parametrize("path", ["read"], indirect=True)
def test_settings_that_do_not_fit_the_files_are_refused(path, change):
    rewrite(path, path.with_name("wrong"), change)
    with pytest.raises(am.DamagedStoreError):
        am.load(path.with_name("wrong"))
