"""Try a GPU before its answers are trusted. Kernels are compiled anew for each card and width."""

from typing import Any

import numpy as np

from assocmem.core.names import Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.core.rules import Hamming
from assocmem.errors import DeviceError
from assocmem.inputs.cues import Cues, cues_of
from assocmem.kernels.gpu_overlaps import TILE_ROWS
from assocmem.memory.backend import Backend, Search
from assocmem.memory.cpu import CPU
from assocmem.memory.stored.segments import Contents

# The last tile is part full, and the tiles are enough to bound a short list. The two batches take the two
# kernels of the first pass, and the larger one ends within a block.
_N_PATTERNS, _K, _BATCH_SIZES = 4 * TILE_ROWS - 100, 2, (3, 70)


def check_against_cpu(backend: Backend, width: int) -> None:
    """Raise DeviceError unless a back end finds what the CPU does among random patterns of this width."""
    rng = np.random.default_rng(0)

    def random_patterns(count: int) -> Patterns:
        return Patterns.from_packed(rng.integers(0, 256, (count, width // 8), np.uint8))

    contents = Contents((), Vocabulary(())).with_added(random_patterns(_N_PATTERNS))
    for cues in (cues_of(random_patterns(count)) for count in _BATCH_SIZES):
        expected = _answers(CPU, contents, cues)
        try:
            found = _answers(backend, contents, cues)
        except MemoryError:
            raise
        except Exception as error:
            raise DeviceError(
                f"the GPU {backend.name} cannot run our kernels; Triton needs a C compiler, Python's headers "
                f"and a recent driver, and it says: {error}"
            ) from error
        if not all(map(np.array_equal, found, expected)):
            raise DeviceError(
                f"the GPU {backend.name} and the CPU gave different answers in a check on {width:,} bits; "
                "use the CPU, and report this with your card and your Triton version"
            )


def _answers(backend: Backend, contents: Contents, cues: Cues) -> tuple[Any, ...]:
    """A tile's maximum that is too high spoils the best patterns, and one that is too low loses hits."""
    top = backend.top_k(contents, cues, Search(Hamming()), _K)
    hits = backend.all_hits(contents, cues, Search(Hamming(), limit=float(top.entries["cost"][0, _K - 1])))
    return top.entries[:, :_K], hits.starts, hits.rows, hits.overlaps
