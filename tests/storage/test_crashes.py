"""Writers that are killed, or whose writes fail, in real processes."""

import itertools
import mmap
import os
import random
import shutil
import signal
import stat
import time

import filelock  # noqa: F401  (so that no child has to import it)
import numpy as np
import pytest
from forking import exit_code, needs_fork, start
from stores import files_of, held, leftovers, random_bits

import assocmem as am

pytestmark = needs_fork

BITS = random_bits(20_000, 256)
# With 600 at a time, most additions merge segments. With one, a new segment is all that is written.
STEPS = {"save": 600, "add": 1, "merge": 600}


def grow(path, operation, n_patterns):
    """Commit a memory that holds the first `n_patterns` of BITS."""
    if operation == "save":
        am.Memory(BITS[:n_patterns]).save(path, overwrite=True)
        return
    with am.edit(path) as memory:
        memory.add(BITS[len(memory) : n_patterns])


def count_if_right(path):
    memory = am.load(path)
    assert memory.ids.tolist() == list(range(len(memory)))
    assert np.array_equal(memory.patterns.to_array(), BITS[: len(memory)])
    return len(memory)


@pytest.mark.parametrize("operation", STEPS)
def test_a_kill_at_a_random_moment_loses_nothing_that_was_committed(tmp_path, operation):
    path, step, rng = tmp_path / "m.amem", STEPS[operation], random.Random(0)
    acknowledged = np.frombuffer(mmap.mmap(-1, 8), np.int64)

    def keep_growing():
        for n_patterns in itertools.count(acknowledged[0] + step, step):
            grow(path, operation, min(n_patterns, len(BITS)))
            acknowledged[0] = min(n_patterns, len(BITS))

    n_caught_writing = 0
    for _ in range(40):
        # Each start also shows that the last writer's lock and leftovers stand in nobody's way.
        grow(path, "save", 2400)
        assert not leftovers(path)
        acknowledged[0] = 2400
        began, writer = time.perf_counter(), start(keep_growing)
        while acknowledged[0] == 2400:
            assert writer.is_alive()
            time.sleep(0.001)
        time.sleep(rng.random() * (time.perf_counter() - began))
        writer.kill()
        assert exit_code(writer) == -signal.SIGKILL
        assert count_if_right(path) - acknowledged[0] in (0, min(step, len(BITS) - acknowledged[0]))
        n_caught_writing += bool(leftovers(path))
    assert n_caught_writing


def die_at(step, work):
    """Run `work`, and kill this process just before its nth call that changes the disk or waits for it."""
    steps = itertools.count()

    def deadly(call):
        def counted(*arguments, **keywords):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return call(*arguments, **keywords)

        return counted

    for name in ("fsync", "replace", "rename", "unlink", "mkdir", "rmdir"):
        setattr(os, name, deadly(getattr(os, name)))
    work()


@pytest.mark.parametrize(("operation", "n_before"), [("save", 0), ("save", 2400), ("merge", 2400)])
def test_a_kill_between_any_two_steps_leaves_the_old_state_or_the_new(tmp_path, operation, n_before):
    path, outcomes = tmp_path / "m.amem", []
    for step in itertools.count():
        if n_before:
            grow(path, "save", n_before)
        status = exit_code(start(die_at, step, lambda: grow(path, operation, 4800)))
        outcomes.append(count_if_right(path) if path.exists() else 0)
        grow(path, "save", 1)
        assert not leftovers(path)
        if not n_before:
            shutil.rmtree(path)
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert outcomes == sorted(outcomes)
    assert set(outcomes[:-1]) == {n_before, 4800}


def test_what_a_commit_depends_on_is_synced_before_it_and_nothing_is_deleted_until_it_is(
    tmp_path, monkeypatch
):
    path, calls = tmp_path / "m.amem", []
    grow(path, "save", 2400)
    fsync, replace, unlink = os.fsync, os.replace, os.unlink

    def record(call, describe):
        return lambda *arguments: (call(*arguments), calls.append(describe(*arguments)))

    def synced(descriptor):
        return "sync folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "sync file"

    monkeypatch.setattr(os, "fsync", record(fsync, synced))
    monkeypatch.setattr(os, "replace", record(replace, lambda _, target: f"place {target.suffix}"))
    monkeypatch.setattr(os, "unlink", record(unlink, lambda _: "delete"))
    grow(path, "merge", 4800)
    assert [call for call, _ in itertools.groupby(calls)] == [
        *["sync file", "place .npy"] * 3,
        *["sync folder", "sync file", "place .json", "sync folder", "delete"],
    ]


@pytest.mark.parametrize("operation", ["save", "merge"])
@pytest.mark.parametrize("most_bytes", [0, 1000, 160_000])
def test_a_failed_write_changes_nothing_and_names_the_store(tmp_path, operation, most_bytes):
    import resource

    path = tmp_path / "m.amem"
    grow(path, "save", 2400)
    before = files_of(path)

    def fail():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        with pytest.raises(OSError, match=r"too large.*m\.amem'"):
            grow(path, operation, 4800)
        with pytest.raises(OSError, match=r"too large.*new\.amem'"):
            grow(tmp_path / "new.amem", "save", 4800)

    assert exit_code(start(fail)) == 0
    assert files_of(path) == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_edit_that_raises_saves_nothing_and_frees_the_lock(tmp_path, error):
    am.Memory({"flu": {"fever"}}).save(tmp_path)
    before = files_of(tmp_path)

    def fail():
        with am.edit(tmp_path) as memory:
            memory.remove("flu")
            raise error

    with pytest.raises(error):
        fail()
    assert files_of(tmp_path) == before
    with am.edit(tmp_path) as memory:
        assert held(memory) == [("flu", {"fever": None})]
