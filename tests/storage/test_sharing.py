"""Several writers and readers of one store."""

import logging
import os
import pickle
import tempfile
import threading
import time
from pathlib import Path

import filelock  # noqa: F401  (so that no child has to import it)
import numpy as np
import pytest
from forking import exit_code, needs_fork, start
from stores import files_of, leftovers, random_bits

import assocmem as am
from assocmem.errors import StaleMemoryError
from assocmem.storage import snapshot as reading

pytestmark = needs_fork


@pytest.fixture
def path(tmp_path):
    am.Memory({"first": {"a"}}).save(tmp_path / "m.amem")
    return tmp_path / "m.amem"


def add(path, name):
    with am.edit(path) as memory:
        memory.add({name: {name}})


def add_by_saving(path, name):
    while True:
        memory = am.load(path)
        memory.add({name: {name}})
        try:
            return memory.save(path)
        except StaleMemoryError:
            continue


def test_writers_lose_no_update_and_a_reader_sees_only_whole_states(path):
    def write(how, prefix):
        for number in range(25):
            how(path, f"{prefix}{number}")

    writers = [start(write, add, "x"), start(write, add, "y"), start(write, add_by_saving, "z")]
    seen = []
    while any(writer.is_alive() for writer in writers):
        patterns = am.load(path).patterns
        assert patterns.ids[: len(seen)].tolist() == seen
        seen = patterns.ids.tolist()
        assert patterns.to_lists()[1:] == [[name] for name in seen[1:]]
    assert list(map(exit_code, writers)) == [0, 0, 0]
    assert set(am.load(path).ids) == {"first"} | {f"{prefix}{n}" for prefix in "xyz" for n in range(25)}
    assert not leftovers(path)


def test_a_second_writer_waits_and_says_so(path, caplog):
    caplog.set_level(logging.INFO, "assocmem")
    with am.edit(path) as memory:
        second = threading.Thread(target=add, args=(path, "third"))
        second.start()
        while "waiting for another writer" not in caplog.text:
            assert second.is_alive()
            time.sleep(0.05)
        memory.add({"second": {"b"}})
        assert len(am.load(path)) == 1
    second.join()
    assert am.load(path).ids.tolist() == ["first", "second", "third"]


def test_writers_that_create_the_same_store_all_succeed(tmp_path):
    for round in range(5):
        path = tmp_path / f"{round}.amem"
        writers = [start(am.Memory(random_bits(size, 64)).save, path) for size in (10, 20, 30)]
        assert list(map(exit_code, writers)) == [0, 0, 0]
        assert len(am.load(path)) in (10, 20, 30)
        assert not leftovers(path)


def test_saving_within_an_edit_is_an_error_and_no_deadlock(path):
    with pytest.raises(RuntimeError, match="saves when its block ends"), am.edit(path) as memory:
        memory.save(path)


def test_a_reader_whose_files_are_swept_away_as_it_opens_them_takes_the_new_state(path, monkeypatch):
    open_bundle = reading.Bundle

    def after_a_write(*arguments):
        monkeypatch.undo()
        am.Memory({"other": {"b"}}).save(path)
        return open_bundle(*arguments)

    monkeypatch.setattr(reading, "Bundle", after_a_write)
    assert am.load(path).ids.tolist() == ["other"]


def test_an_open_reader_keeps_its_view_and_can_save_it(tmp_path):
    bits, path = random_bits(40_000, 256), tmp_path / "m.amem"
    am.Memory(bits).save(path)
    reader = am.load(path)
    am.Memory(~bits[:5]).save(path)
    assert reader.recall(bits[-3:]).ids.tolist() == [39_997, 39_998, 39_999]
    reader.save(tmp_path / "copy.amem")
    for copy in am.load(tmp_path / "copy.amem"), pickle.loads(pickle.dumps(reader)):
        assert np.array_equal(copy.patterns.to_array(), bits)


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="needs Linux")
def test_readers_share_mapped_pages(tmp_path):
    psutil = pytest.importorskip("psutil")
    am.Memory(random_bits(40_000, 256)).save(tmp_path)
    first = am.load(tmp_path)

    def read_too():
        second = am.load(tmp_path)
        maps = [each for each in psutil.Process().memory_maps() if each.path.startswith(str(tmp_path))]
        assert sum(each.shared_clean + each.shared_dirty for each in maps) >= 2 * 32 * len(second)
        assert not any(each.anonymous for each in maps)

    assert exit_code(start(read_too)) == 0
    assert len(first) == 40_000


def test_a_stale_save_is_refused_until_it_is_told_to_overwrite(path):
    stale = am.load(path)
    add(path, "theirs")
    before = files_of(path)
    with pytest.raises(StaleMemoryError):
        stale.save(path)
    stale.add({"ours": {"b"}})
    with pytest.raises(StaleMemoryError, match="another writer"):
        stale.save(path.parent / ".." / path.parent.name / path.name)
    assert files_of(path) == before
    stale.save(path, overwrite=True)
    stale.add({"more": {"c"}})
    stale.save(path)
    assert am.load(path).ids.tolist() == ["first", "ours", "more"]


def test_a_memory_that_was_saved_and_then_changed_can_be_stale_too(tmp_path):
    memory = am.Memory({"first": {"a"}})
    memory.save(tmp_path)
    add(tmp_path, "theirs")
    memory.add({"ours": {"b"}})
    with pytest.raises(StaleMemoryError):
        memory.save(tmp_path)


def test_unrelated_memories_replace_each_other(tmp_path):
    memories = [am.Memory({name: {name}}) for name in "ab"]
    for memory in memories * 2:
        memory.save(tmp_path)
        assert am.load(tmp_path).ids == memory.ids


def test_a_read_only_store_is_read_and_refuses_writers():
    def use(path):
        if os.getuid() == 0:  # whom no permission stops
            os.setuid(65534)
        assert am.load(path).ids.tolist() == ["first"]
        with pytest.raises(PermissionError, match=r"m\.amem'"):
            add(path, "second")
        with pytest.raises(PermissionError, match=r"new\.amem'"):
            am.Memory().save(path.with_name("new.amem"))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.amem")
        am.Memory({"first": {"a"}}).save(path)
        add(path, "gone")
        with am.edit(path) as memory:
            memory.remove("gone")
        for place in [*path.iterdir(), path, path.parent]:
            place.chmod(0o555)
        assert exit_code(start(use, path)) == 0
