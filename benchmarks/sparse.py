"""A million sets of about 20 features against a SciPy sparse product."""

import resource
from collections.abc import Iterator

import numpy as np

import assocmem as am
from benchmarks.measure import Row, best_time, versus
from benchmarks.workloads import halved, zipf_sets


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
