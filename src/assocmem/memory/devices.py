"""The back end that a device's name stands for."""

import re

from assocmem.errors import missing_extra
from assocmem.memory.backend import Backend
from assocmem.memory.cpu import CPU


def backend_for(device: object) -> Backend:
    """Return a back end for "cpu", "cuda" or "cuda:1". PyTorch's devices print as these."""
    if not (match := re.fullmatch(r"cpu|cuda(?::([0-9]{1,3}))?", str(device).strip().lower())):
        raise ValueError(
            f'the device must be "cpu", "cuda", or a GPU by its number as in "cuda:1", got {device!r}'
        )
    if match[0] == "cpu":
        return CPU
    try:
        from assocmem.memory.gpu.backend import GpuBackend
        from assocmem.memory.gpu.device import open_device
    except ModuleNotFoundError as error:
        raise missing_extra("gpu", "running on a GPU") from error
    return GpuBackend(open_device(None if match[1] is None else int(match[1])))
