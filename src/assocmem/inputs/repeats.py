"""Rows that share an id, and columns that share a name.

Repeats that are the same count once. For the others the user chooses: merge, first or number.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import GOLDEN_RATIO, Bits, PackedBits
from assocmem.core.names import Id
from assocmem.inputs.options import TableOptions

Hashes = NDArray[np.int64]

# SplitMix64's constants.
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def repeat_advice(options: TableOptions) -> str:
    return f"with {options.spell('repeats')}, choose merge, first or number"


def first_places(names: Sequence[Id]) -> NDArray[np.int64]:
    """Return, for each name, the place at which it first comes."""
    firsts: dict[str, int] = {}
    return np.fromiter((firsts.setdefault(str(name), at) for at, name in enumerate(names)), np.int64)


def numbered(names: Sequence[Id]) -> list[Id]:
    """Make names distinct.

    >>> numbered(["a", "a", "a (2)", "a"])
    ['a', 'a (3)', 'a (2)', 'a (4)']
    """
    taken, counts, distinct = set(map(str, names)), dict[str, int](), list(names)
    for at, text in enumerate(map(str, names)):
        counts[text] = counts.get(text, 0) + 1
        if counts[text] > 1:
            while f"{text} ({counts[text]})" in taken:
                counts[text] += 1
            distinct[at] = f"{text} ({counts[text]})"
    return distinct


def row_hashes(bits: Bits, frequencies: NDArray[np.float64] | None) -> Hashes:
    """Return a hash of each row. It compares rows of one form only: sparse, or packed at one width."""
    if isinstance(bits, PackedBits) and frequencies is None:
        places = np.arange(bits.words.shape[1], dtype=np.uint64) * GOLDEN_RATIO
        return np.asarray(_mixed(bits.words + places).sum(axis=1, dtype=np.uint64)).view(np.int64)
    sparse = bits.to_sparse()
    terms = _mixed(sparse.indices.astype(np.uint64) + GOLDEN_RATIO)
    if frequencies is not None:
        terms = _mixed(terms + frequencies.view(np.uint64))
    sums = np.zeros(len(terms) + 1, np.uint64)
    np.cumsum(terms, out=sums[1:])
    return np.diff(sums[sparse.starts]).view(np.int64)


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for mixer in _MIXERS:
        words = (words ^ words >> np.uint64(30)) * mixer
    return words ^ words >> np.uint64(31)


class SeenIds:
    """The ids of earlier batches, each as a hash with the hash of its pattern, in a few sorted runs."""

    def __init__(self) -> None:
        self._runs: list[tuple[Hashes, Hashes]] = []

    def add(self, ids: Hashes, patterns: Hashes) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
        """Take distinct ids. Return which came before, and which of those with another pattern."""
        order = np.argsort(ids)
        run, contents = ids[order], patterns[order]
        is_seen, differs = np.zeros((2, len(ids)), np.bool)
        for earlier, earlier_contents in self._runs:
            places = np.searchsorted(earlier, run).clip(max=len(earlier) - 1)
            hits = np.flatnonzero(earlier[places] == run)
            is_seen[order[hits]] = True
            differs[order[hits]] = earlier_contents[places[hits]] != contents[hits]
        # Runs of like length are merged, which keeps their number logarithmic.
        while self._runs and len(self._runs[-1][0]) <= len(run):
            earlier, earlier_contents = self._runs.pop()
            run, contents = np.concatenate([earlier, run]), np.concatenate([earlier_contents, contents])
            order = np.argsort(run, kind="stable")
            run, contents = run[order], contents[order]
        if len(run):
            self._runs.append((run, contents))
        return is_seen, differs
