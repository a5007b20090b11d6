"""`Memory.to`, as far as it needs no GPU."""

import subprocess
import sys

import pytest

import assocmem as am


def test_a_moved_memory_changes_alone():
    memory = am.Memory({"flu": {"fever", "cough"}})
    moved = memory.to("CPU")
    moved.add({"measles": {"rash"}})
    assert (memory.ids.tolist(), moved.ids.tolist(), moved.device) == (["flu"], ["flu", "measles"], "cpu")


def test_a_moved_memory_does_not_save_over_later_changes(tmp_path):
    am.Memory({"flu": {"fever"}}).save(tmp_path / "m")
    moved = am.load(tmp_path / "m").to("cpu")
    moved.add({"cold": {"sneezing"}})
    moved.save(tmp_path / "m")
    with am.edit(tmp_path / "m") as other:
        other.add({"measles": {"rash"}})
    with pytest.raises(am.StaleMemoryError):
        moved.to("cpu").save(tmp_path / "m")


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "mps", 0, None])
def test_an_unknown_device(device):
    with pytest.raises(ValueError, match='must be "cpu", "cuda", or a GPU by its number'):
        am.Memory(["10"]).to(device)


def test_a_device_does_not_go_with_a_cluster(cli):
    outcome = cli("clusters", "m.amem", "--device", "cuda", "--scheduler", "tcp://127.0.0.1:1")
    assert (outcome.status, "--device cannot go with --scheduler" in outcome.err) == (2, True)


def test_the_extra_is_loaded_only_for_a_gpu_and_is_named_if_missing():
    program = """
import sys
import assocmem as am
memory = am.Memory(["10", "01"]).to("cpu")
memory.recall("10").status
assert not [name for name in sys.modules if name.startswith(("torch", "triton")) or ".gpu" in name]
sys.modules["torch"] = sys.modules["triton"] = None
memory.to("cuda")
"""
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert error.splitlines()[-1].startswith('ImportError: running on a GPU needs the "gpu" extra')
