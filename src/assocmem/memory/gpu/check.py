"""Try a GPU before its answers are trusted. Kernels are compiled anew for each card and width."""

import numpy as np

from assocmem.core.names import Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.core.rules import Hamming
from assocmem.errors import DeviceError
from assocmem.inputs.cues import cues_of
from assocmem.kernels.gpu_overlaps import TILE_ROWS
from assocmem.memory.backend import Backend, Search
from assocmem.memory.cpu import CPU
from assocmem.memory.stored.segments import Contents

# The last tile is part full, and the tiles are enough to bound a short list. The two batches take the two
# kernels of the first pass, and the larger one ends within a block.
_N_PATTERNS, _K, _BATCH_SIZES = 4 * TILE_ROWS - 100, 2, (3, 70)


def check_against_cpu(backend: Backend, width: int) -> None:
    """Raise DeviceError unless a back end finds what the CPU does among random patterns of this width."""
    rng, search = np.random.default_rng(0), Search(Hamming())

    def random_patterns(count: int) -> Patterns:
        return Patterns.from_packed(rng.integers(0, 256, (count, width // 8), np.uint8))

    contents = Contents((), Vocabulary(())).with_added(random_patterns(_N_PATTERNS))
    for cues in (cues_of(random_patterns(count)) for count in _BATCH_SIZES):
        try:
            found = backend.top_k(contents, cues, search, _K)
        except MemoryError:
            raise
        except Exception as error:
            raise DeviceError(
                f"the GPU {backend.name} cannot run our kernels; Triton needs a C compiler, Python's headers "
                f"and a recent driver, and it says: {error}"
            ) from error
        if not np.array_equal(found.entries[:, :_K], CPU.top_k(contents, cues, search, _K).entries[:, :_K]):
            raise DeviceError(
                f"the GPU {backend.name} and the CPU gave different answers in a check on {width:,} bits; "
                "use the CPU, and report this with your card and your Triton version"
            )
