"""Kernels compile and run whatever state their cache, or Numba's settings, are in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import assocmem

SCRIPT = """
import logging, numpy as np
logging.basicConfig(level=logging.INFO)
from toy.outer import total
print(total(np.arange(4)))
"""
OUTER = """
import numpy as np
from assocmem.kernels.jit import kernel
from toy.inner import scaled
from toy_settings import START

@kernel
def total(values):
    return START + scaled(np.sum(values))
"""
INNER = "from assocmem.kernels.jit import inlined\n\n@inlined\ndef scaled(value):\n    return 2 * value\n"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source/toy").mkdir(parents=True)
    files = {"toy/__init__": "", "toy/outer": OUTER, "toy/inner": INNER, "toy_settings": "START = 0"}
    for name, text in files.items():
        (tmp_path / f"source/{name}.py").write_text(text)
    return tmp_path / "source"


def run(source, **settings):
    """Return the kernel's result, and whether it was compiled."""
    defaults = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(source.parent / "cache")}
    environment = os.environ | defaults | settings
    done = subprocess.run([sys.executable, "-Bc", SCRIPT], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), "compiling" in done.stderr


def test_an_entry_follows_the_source_and_the_processor_but_not_the_path(source):
    assert run(source) == (12, True)
    assert run(shutil.copytree(source, source.with_name("moved"), copy_function=shutil.copy)) == (12, False)
    assert run(source, NUMBA_CPU_NAME="generic") == (12, True)
    assert len(list(source.parent.glob("cache/*/*"))) == 2
    (source / "toy/inner.py").write_text(INNER.replace("2 *", "3 *"))
    assert run(source) == (18, True)
    (source / "toy_settings.py").write_text("START = 1")
    assert run(source) == (19, True)


def test_a_damaged_or_unwritable_entry_is_a_miss(source):
    run(source)
    (entry,) = source.parent.glob("cache/*/*")
    entry.write_bytes(entry.read_bytes()[:1000])
    assert [run(source), run(source)] == [(12, True), (12, False)]
    entry.unlink()
    entry.mkdir()
    assert run(source) == (12, True)
    assert list(entry.parent.iterdir()) == [entry]


def test_from_a_zip_file_with_numba_switched_off(source):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(assocmem.__file__).parent, source / "assocmem", ignore=ignored)
    archive = shutil.make_archive(source.with_name("library"), "zip", source)
    assert run(Path(archive), NUMBA_DISABLE_JIT="1") == (12, True)


def test_the_users_own_functions_compile():
    import assocmem.kernels.jit  # noqa: F401

    scope = {}
    exec("def double(x): return 2 * x", scope)
    assert scope["double"].__module__ is None
    assert numba.njit(scope["double"])(2) == 4
