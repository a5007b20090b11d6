import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from assocmem.cli.app import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def gpu_device():
    """This machine's GPU, or else Triton's interpreter, which must be chosen before Triton is imported."""
    import torch

    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    from assocmem.memory.gpu.device import open_device

    return open_device(None)


@pytest.fixture
def gpu_on_trial(gpu_device):
    """A back end that gives the GPU even the smallest memory."""
    from assocmem.memory.gpu.backend import GpuBackend

    return GpuBackend(gpu_device, is_on_trial=True)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder
