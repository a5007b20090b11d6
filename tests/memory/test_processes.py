"""The memory among other threads, processes and processors."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features

import assocmem as am
from assocmem.memory.counting import indexed

PATTERNS = np.random.default_rng(0).random((20_000, 128)) < 0.5
HAS_AVX2 = "+avx2" in get_host_cpu_features()


def finds_copies(memory):
    return memory.recall(PATTERNS[:300], n_threads=2).ids.tolist() == list(range(300))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_fork():
    memory = am.Memory(PATTERNS)
    assert finds_copies(memory)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not finds_copies(memory)))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_from_several_threads_while_they_add():
    memory = am.Memory(PATTERNS[:1000])

    def add_and_recall(row):
        memory.add(PATTERNS[row], ids=[row])
        return finds_copies(memory)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add_and_recall, range(1000, 1040)))
    assert sorted(memory.ids) == list(range(1040))


def test_after_pickling_into_another_process():
    memory = am.Memory({"x": {"a"}, "y": {"b"}, "z": {"c"}})
    memory.remove("x")
    script = (
        "import pickle, sys; memory = pickle.load(sys.stdin.buffer); memory.remove('z');"
        "print(*memory.recall([{'a'}, {'b'}, {'c'}]).ids)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(memory), capture_output=True)
    assert done.stdout.split() == [b"None", b"y", b"None"], done.stderr


@pytest.fixture
def _hear_interrupts():
    # A shell starts its background jobs with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_hear_interrupts")
@pytest.mark.parametrize("n_threads", [1, 2])
def test_an_interrupt_ends_the_scan_at_its_next_pause(n_threads, monkeypatch):
    rows = np.random.default_rng(0).integers(0, 256, (400_000, 128), np.uint8)
    memory, cues = am.Memory(am.Patterns.from_packed(rows)), am.Patterns.from_packed(rows[-19_000:])
    scan_index, pauses, first = indexed.scan_index, [], threading.Lock()

    def interrupted_scan(*arguments):
        step, n_hits = scan_index(*arguments)
        pauses.append(step < arguments[5][1])
        if first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return step, n_hits

    monkeypatch.setattr(indexed, "scan_index", interrupted_scan)
    with pytest.raises(KeyboardInterrupt):
        memory.search(cues, rule=am.Hamming(), n_threads=n_threads)
    # The whole scan takes over 150 calls, and a call pauses before it has served one group of cues.
    assert pauses[0]
    assert len(pauses) < 30


@pytest.mark.parametrize(
    ("name", "features"),
    [
        pytest.param("generic", "", id="generic"),
        pytest.param("haswell", "", id="AVX2", marks=pytest.mark.skipif(not HAS_AVX2, reason="needs AVX2")),
        # The kernels see the first flag and take the 512-bit path; LLVM obeys the second and splits each
        # vector. That runs the AVX-512 source on a processor without it.
        pytest.param("generic", "+avx512f,-avx512f", id="512-bit vectors"),
    ],
)
def test_other_instruction_sets(name, features):
    settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "BRUTE_FORCE_EXAMPLES": "15"}
    tests = Path(__file__).with_name("test_against_brute_force.py")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", tests],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, " passed" in done.stdout) == (0, True), done.stdout


def test_importing_and_help_load_no_numba():
    script = "import sys, assocmem.cli.app as app; app.main(['--help']); sys.exit('numba' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "recall" in done.stdout) == (0, True), done.stderr


def test_every_public_name_loads():
    assert all(getattr(am, name) is not None for name in am.__all__)
