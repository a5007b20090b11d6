"""The random patterns that are a part of a network. A saved network keeps only their seed."""

import numpy as np

from assocmem.classic.base import zero_weights
from assocmem.core.checks import check_count
from assocmem.core.patterns import Patterns


def as_seed(rng: int | np.random.Generator) -> int:
    return int(rng.integers(2**63)) if isinstance(rng, np.random.Generator) else check_count("rng", rng)


def seeded_patterns(n_patterns: int, n_features: int, seed: int, *, stream: int = 1) -> Patterns:
    """Return patterns of density 1/2. Asking for more leaves the first ones as they were."""
    # NumPy keeps the raw stream the same in every version. The jump keeps these patterns apart from those
    # that a user draws with the same seed.
    n_bytes = -(-n_features // 8)
    words = zero_weights(n_patterns, -(-n_bytes // 8), np.uint64)
    words[:] = np.random.PCG64(seed).jumped(stream).random_raw(words.shape)
    return Patterns.from_packed(words.view(np.uint8)[:, :n_bytes], n_features)
