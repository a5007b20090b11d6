"""What happens without a card, with a bad one, and when the kernels are compiled for real ones."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import test_docs

import assocmem as am

pytestmark = pytest.mark.gpu

# The shared memory in kB that one program may have, and the instruction of the tensor cores.
CARDS = {
    "80": (163, "mma.sync"),
    "86": (99, "mma.sync"),
    "90": (227, "wgmma"),
    "100": (227, "mma"),
    "120": (99, "mma.sync"),
}


def run_uninterpreted(*arguments, **variables):
    environment = os.environ | {"TRITON_INTERPRET": "0"} | variables
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture
def memory():
    return am.Memory(np.random.default_rng(0).random((1100, 64)) < 0.5)


@pytest.fixture
def unchecked(gpu_device, monkeypatch):
    monkeypatch.setattr(gpu_device, "checked_widths", set())
    return gpu_device


def test_the_kernels_compile_for_real_cards():
    outcome = run_uninterpreted(Path(__file__).with_name("compile_kernels.py"), *CARDS)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    for card, binaries in json.loads(outcome.stdout).items():
        assert len(binaries) == 7
        for name, binary in binaries.items():
            assert binary["shared"] <= 1024 * CARDS[card][0]
            expected = CARDS[card][1] if "product" in name else "" if "unpack" in name else "popc"
            assert expected in binary["instructions"], (card, name)


def test_no_gpu_is_one_line_before_any_file_is_read():
    command = "-m", "assocmem", "neighbors", "absent.csv", "--device", "cuda"
    outcome = run_uninterpreted(*command, CUDA_VISIBLE_DEVICES="")
    assert outcome.returncode == 2
    assert outcome.stderr.startswith("error: no NVIDIA GPU")
    assert outcome.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("n_cards", "capability", "message"),
    [
        (0, None, "no NVIDIA GPU was found"),
        (1, (9, 0), "there is no GPU cuda:1; the last is cuda:0"),
        (2, (7, 5), r"cuda:1 \(Tesla T4\) has compute capability 7.5, and 8.0 or more is needed"),
        (2, (8, 0), "cuda:1 cannot be opened: CUDA error: out of memory$"),
    ],
)
def test_cards_that_cannot_serve(n_cards, capability, message, memory, gpu_device, monkeypatch):
    def fail(_):
        raise RuntimeError("CUDA error: out of memory\nadvice on debugging")

    monkeypatch.setattr("assocmem.memory.gpu.device.Device.free_bytes", fail)
    monkeypatch.setattr("assocmem.kernels.gpu_overlaps.IS_INTERPRETED", False)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.cuda.is_available", lambda: n_cards > 0)
    monkeypatch.setattr("torch.cuda.device_count", lambda: n_cards)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda _: capability)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda _: "Tesla T4")
    with pytest.raises(am.DeviceError, match=message):
        memory.to("cuda:1")


@pytest.mark.parametrize("name", ["cuda", "cuda:0"])
def test_a_fork_cannot_open_its_parents_card(name, memory, gpu_device, monkeypatch):
    def fail(*_):
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")

    monkeypatch.setattr("assocmem.memory.gpu.device.Device.free_bytes", fail)
    monkeypatch.setattr("assocmem.memory.gpu.device.os", SimpleNamespace(getpid=lambda: -1))
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.current_device", fail)
    with pytest.raises(am.DeviceError, match=f"{name} cannot be opened: .* forked subprocess"):
        memory.to(name)


@pytest.mark.parametrize("faulty", ["maxima_by_counting", "maxima_by_product", "list_candidates"])
def test_a_card_that_miscounts_is_refused(faulty, memory, unchecked, monkeypatch):
    launch = unchecked.launch

    def miscount(kernel, grid, patterns, *others, **constants):
        if kernel.fn.__name__ == faulty:
            patterns = patterns.clone()
            patterns[:, : patterns.shape[1] // 8] = 0
        launch(kernel, grid, patterns, *others, **constants)

    monkeypatch.setattr(unchecked, "launch", miscount)
    with pytest.raises(am.DeviceError, match="gave different answers in a check on 256 bits"):
        memory.to("cuda")


def test_a_kernel_that_cannot_start(memory, unchecked, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(unchecked, "launch", fail)
    with pytest.raises(am.DeviceError, match=r"cannot run our kernels.*Failed to find C compiler"):
        memory.to("cuda")


def test_exhausted_memory(memory, gpu_device, monkeypatch):
    import torch

    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    gpu = memory.to("cuda")
    monkeypatch.setattr(gpu_device, "empty", fail)
    with pytest.raises(MemoryError, match="the GPU cuda:0 has run out of memory"):
        gpu.recall(np.ones(64, bool))


def test_a_damaged_store_gives_no_answers(gpu_device, tmp_path):
    am.Memory(np.random.default_rng(0).random((40_000, 256)) < 0.5).save(tmp_path / "m")
    largest = max((path for path in (tmp_path / "m").rglob("*") if path.is_file()), key=os.path.getsize)
    content = bytearray(largest.read_bytes())
    content[len(content) // 4] ^= 1
    largest.write_bytes(content)
    with pytest.raises(am.DamagedStoreError):
        am.load(tmp_path / "m").to("cuda").recall(np.ones(256, bool))


@pytest.mark.parametrize(
    "command",
    [
        ["recall", "--cue", "f1,f2,f3,f5,f8,f13"],
        ["screen", "--cue", "f1,f2,f3,f5,f8,f13", "--supersets"],
        ["neighbors", "--top", "1"],
        ["clusters"],
    ],
    ids=lambda command: command[0],
)
def test_commands(command, cli, gpu_device, tmp_path, monkeypatch):
    from assocmem.memory.gpu import backend

    patterns = np.random.default_rng(0).random((40, 16)) < 0.7
    am.Memory(patterns, features=[f"f{at}" for at in range(16)]).save(tmp_path / "m")
    name, *options = command
    expected, asked = cli(name, tmp_path / "m", *options), []
    monkeypatch.setattr(backend, "_suits_gpu", lambda *query: not asked.append(query))
    assert cli(name, tmp_path / "m", *options, "--device", "CUDA") == expected
    assert len(asked) > 1
    assert expected.out.count("\n") > 1


def test_the_manual(cli, gpu_device, monkeypatch):
    monkeypatch.chdir(test_docs.ROOT)
    test_docs.test_page(test_docs.ROOT / "docs" / "gpu.md", cli, None)
