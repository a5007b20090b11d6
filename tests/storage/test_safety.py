"""No write loses a memory, or opens it to more readers, by default."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from stores import files_of, held, random_bits

import assocmem as am
from assocmem.memory.stored import segments
from assocmem.storage import bundle, disk


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gases.csv").write_text("id,feature\nexhaust,CO\nexhaust,NO\nair,NO\n")
    Path("metals.csv").write_text("id,feature\nalloy,Co\nalloy,No\n")


def test_build_replaces_a_memory_only_if_told_to_or_if_it_is_an_input():
    am.build("gases.csv", "m")
    before = files_of(Path("m"))
    with pytest.raises(FileExistsError, match="overwrite= replaces it"):
        am.build("metals.csv", "m")
    assert files_of(Path("m")) == before
    assert am.build(["./m/", "metals.csv"], "m").n_patterns == 3
    Path("m/manifest.json").unlink()
    with pytest.raises(FileExistsError):
        am.build("metals.csv", "m")
    assert am.build("metals.csv", "m", overwrite=True).has_replaced


def test_names_that_differ_in_case_are_never_merged():
    am.build(["gases.csv", "metals.csv"], "built")
    am.build("gases.csv", "added")
    assert am.add("added", "metals.csv").new_features == ("Co", "No")
    memory = am.Memory(am.read("gases.csv"))
    memory.add(am.read("metals.csv"))
    assert memory.features == ("CO", "NO", "Co", "No")
    assert held(am.load("built")) == held(am.load("added")) == held(memory)


def load_and_save(path):
    memory = am.load(path)
    memory.remove("air")
    memory.save(path)


@pytest.mark.parametrize("change", [lambda path: am.add(path, "metals.csv"), load_and_save])
def test_a_script_may_save_again_but_not_over_later_changes(change):
    am.build("gases.csv", "m")
    memory = am.Memory({"air": {"NO"}, "smoke": {"CO"}})
    memory.save("m")
    change("m")
    before = files_of(Path("m"))
    for unaware in memory, am.Memory({"other": {"x"}}), am.classic.Hopfield(8):
        with pytest.raises(am.StaleMemoryError, match="overwrite=True"):
            unaware.save("m")
    assert files_of(Path("m")) == before
    memory.save("m", overwrite=True)
    am.Memory().save("m")
    assert len(am.load("m")) == 0


def test_a_memory_of_unknown_history_is_not_saved_over():
    shutil.copytree(Path(__file__).with_name("version1.amem"), "m")
    with pytest.raises(am.StaleMemoryError, match="exist nowhere else"):
        am.Memory().save("m")


@pytest.mark.skipif(os.name != "posix", reason="needs permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_new_files_have_the_permissions_of_the_old(mode):
    am.build("gases.csv", "m")
    for file in Path("m").iterdir():
        file.chmod(mode)
    am.add("m", "metals.csv")
    am.remove("m", "air")
    am.build("m", "m")
    assert {file.stat().st_mode & 0o777 for file in Path("m").iterdir()} == {mode}


def test_a_file_system_without_locks_is_an_error_and_no_wait(monkeypatch, cli):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    am.build("gases.csv", "m")
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    assert "m: this file system cannot lock files" in cli("add", "m", "metals.csv").err
    assert len(am.load("m")) == 2


def test_a_file_that_is_in_use_for_a_moment_is_replaced_after_it(monkeypatch):
    replace, refusals = Path.replace, [PermissionError(), PermissionError()]

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(disk, "_PAUSES_IF_IN_USE", (0, 0))
    monkeypatch.setattr(Path, "replace", as_on_windows)
    am.build("gases.csv", "m")
    assert (len(am.load("m")), refusals) == (2, [])


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_no_file_is_mapped_when_its_folder_is_renamed(monkeypatch):
    rename, maps = Path.rename, []

    def watched(source, target):
        maps.append(Path("/proc/self/maps").read_text())
        return rename(source, target)

    monkeypatch.setattr(segments, "MAX_MERGED_ROWS", 100)
    monkeypatch.setattr(bundle, "MIN_MAPPED_BYTES", 1)
    monkeypatch.setattr(Path, "rename", watched)
    np.save("bits.npy", random_bits(300, 64))
    am.build("bits.npy", "m")
    assert [".draft" in each for each in maps] == [False]


def test_a_class_can_be_asked_for():
    am.build("gases.csv", "m")
    assert len(am.load("m", kind=am.Memory)) == 2
    with pytest.raises(ValueError, match="a saved Memory, and not a ConstraintMemory"):
        am.load("m", kind=am.ConstraintMemory)


def test_an_id_is_found_by_its_spelling_however_often_it_is_asked():
    ids = np.random.default_rng(0).permutation(6000)[:3000]
    for stored in np.sort(ids), ids, list(map(str, ids)):
        memory = am.Memory(np.zeros((3000, 1), bool), ids=stored)
        memory.remove(str(ids[0]))
        expected = np.isin(np.arange(300), ids[1:]).tolist()
        assert [n in memory for n in range(300)] == [str(n) in memory for n in range(300)] == expected
        assert [id in memory for id in (int(ids[0]), f"0{ids[1]}", 2**70)] == [False] * 3
