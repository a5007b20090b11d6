"""Seeded patterns and cues that several benchmarks share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import assocmem as am

N_PATTERNS = 2**20
N_CUES = 256

Bytes = NDArray[np.uint8]
Rows = NDArray[np.int64]


def random_bytes(n_rows: int, n_features: int, seed: int = 0) -> Bytes:
    return np.random.default_rng(seed).integers(0, 256, (n_rows, n_features // 8), np.uint8)


def damaged(
    rows: Bytes, omission: float, commission: float = 0.0, n_cues: int = N_CUES, seed: int = 1
) -> tuple[Bytes, Rows]:
    """Return packed cues, and the row that each came from."""
    rng = np.random.default_rng(seed)
    targets = rng.integers(0, len(rows), n_cues)
    ones, chances = np.unpackbits(rows[targets], axis=1), rng.random((n_cues, 8 * rows.shape[1]))
    return np.packbits(np.where(ones, chances >= omission, chances < commission), axis=1), targets


def memory_of(rows: Bytes) -> am.Memory:
    return am.Memory(am.Patterns.from_packed(rows))


def flat_index(rows: Bytes) -> Any:
    import faiss

    index = faiss.IndexBinaryFlat(8 * rows.shape[1])
    index.add(rows)
    return index


def zipf_sets(n_sets: int = 10**6, n_features: int = 10**5, n_draws: int = 22) -> sparse.csr_array:
    """Return sets of about 20 features, where the j-th feature is drawn in proportion to 1 / j."""
    rng = np.random.default_rng(0)
    shares = np.cumsum(1 / np.arange(1, n_features + 1))
    parts = []
    for first in range(0, n_sets, 50_000):
        starts = np.append(0, np.cumsum(rng.poisson(n_draws, min(50_000, n_sets - first))))
        features = np.searchsorted(shares, rng.random(starts[-1]) * shares[-1]).astype(np.int32)
        part = sparse.csr_array(
            (np.ones(len(features), bool), features, starts.astype(np.int32)), (len(starts) - 1, n_features)
        )
        part.sum_duplicates()
        parts.append(part)
    return sparse.vstack(parts, format="csr")


def halved(sets: sparse.csr_array, n_cues: int = N_CUES) -> tuple[sparse.csr_array, Rows]:
    """Return sparse cues that lost about half of their features, and the row that each came from."""
    rng = np.random.default_rng(1)
    targets = rng.integers(0, sets.shape[0], n_cues)
    cues = sets[targets]
    cues.data = rng.random(cues.nnz) < 0.5
    cues.eliminate_zeros()
    return cues, targets
