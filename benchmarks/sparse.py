"""Sets of about 20 features against sparse products: short cues on a million, and long cues on 200,000."""

import resource
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

import assocmem as am
from benchmarks.measure import Row, agreement, best_time, versus
from benchmarks.workloads import halved, zipf_sets


def long_cue_rows(n_cues: int = 50) -> Iterator[Row]:
    sets, cues = zipf_sets(200_000), zipf_sets(n_cues, n_draws=2000)
    memory, weights, cue_weights = am.Memory(sets), np.diff(sets.indptr), np.diff(cues.indptr)
    left, right = (sparse.csr_matrix(each, dtype=np.float32) for each in (cues, sets.T.tocsr()))

    # The peer has no Jaccard. It gets the easier job of the greatest overlaps, and SciPy checks our scores.
    seconds, _ = best_time(lambda: memory.search(cues, 10, rule=am.Jaccard(), n_threads=1).ids)
    peer_seconds, _ = best_time(lambda: sp_matmul_topn(left, right, 10))
    overlaps = (left @ right).toarray()
    scores = np.sort(overlaps / (cue_weights[:, np.newaxis] + weights - overlaps))[:, :-11:-1]
    check = agreement(np.allclose(memory.search(cues, 10, rule=am.Jaccard()).score, scores.ravel()), "scores")
    work = f"Jaccard top-10, {n_cues} cues of {cue_weights.mean():,.0f} features"
    yield versus(work, seconds, "sparse_dot_topn", peer_seconds, check)

    shares = right.multiply(1 / np.maximum(weights, 1)).astype(np.float32).tocsr()
    seconds, _ = best_time(lambda: memory.subsets(cues, n_threads=1).ids)
    peer_seconds, theirs = best_time(lambda: sp_matmul_topn(left, shares, 2000, threshold=0.999))
    ours = memory.subsets(cues).to_sparse().sorted_indices()
    check = agreement(np.array_equal(ours.indices, theirs.sorted_indices().indices), "ids")
    yield versus("`subsets` of the same cues", seconds, "sparse_dot_topn", peer_seconds, check)


def run() -> Iterator[Row]:
    sets = zipf_sets()
    cues, targets = halved(sets)
    memory = am.Memory(sets)
    seconds, ours = best_time(lambda: memory.recall(cues, n_threads=1).ids)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3

    by_feature = sets.T.tocsr().astype(np.int16)

    def greatest_overlaps():
        products = (cues[row : row + 1].astype(np.int16) @ by_feature for row in range(cues.shape[0]))
        # SciPy's own argmax would first sort the product, which takes longer than making it.
        return np.array([product.indices[product.data.argmax()] for product in products])

    peer_seconds, theirs = best_time(greatest_overlaps, repeats=1)
    check = f"right: {np.mean(ours == targets):.1%} against {np.mean(theirs == targets):.1%}"
    yield versus("Default recall, Zipf sets, half omitted", seconds, "SciPy", peer_seconds, check)
    yield Row("Peak memory of that process, with the input", f"{peak_megabytes:.0f} MB")
    yield from long_cue_rows()
