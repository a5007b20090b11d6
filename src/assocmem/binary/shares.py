"""Answer for some of a saved memory's segments, as one worker of a cluster does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.binary import queries
from assocmem.binary.contents import Contents
from assocmem.binary.memory import Memory
from assocmem.binary.saved import SavedBlock, read_contents
from assocmem.binary.topk import TopK
from assocmem.core.bits import Bits
from assocmem.core.patterns import Patterns
from assocmem.core.rules import Rule
from assocmem.store.folder import Snapshot
from assocmem.store.manifest import Manifest

# The numbers of some segments, in rising order.
Share = Sequence[int]


@dataclass(eq=False)
class SharedStore:
    """One state of a store. Only its path and its manifest travel; each process maps the files itself."""

    folder: Path
    manifest: Manifest

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedStore, (self.folder, self.manifest)

    @cached_property
    def contents(self) -> Contents:
        if not self.folder.is_dir():
            raise FileNotFoundError(
                f"{self.folder}: a worker cannot see this folder; all must have it under this same path"
            )
        return read_contents(Snapshot.from_manifest(self.folder, self.manifest))


def split_segments(contents: Contents, n_workers: int) -> list[Share]:
    """Return shares of about equal size: one for each worker, or fewer if the largest segment forces that."""
    sizes = [segment.block.n_bytes for segment in contents.segments]
    n_shares = max(1, min(n_workers, round(sum(sizes) / max(sizes, default=1))))
    shares: list[list[int]] = [[] for _ in range(n_shares)]
    loads = [0] * n_shares
    for number in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest].append(number)
        loads[lightest] += sizes[number]
    return [sorted(share) for share in shares]


def find_in_share(store: SharedStore, share: Share, cues: Bits, rule: Rule, k: int, n_threads: int) -> TopK:
    _check(store.contents, share)
    return queries.find_top(store.contents, cues, rule, k, n_threads, share)


def screen_share(
    store: SharedStore, share: Share, cues: Patterns, method: str, options: dict[str, Any]
) -> NDArray[np.int64]:
    """Run a screen of `Memory`. Return four rows: each hit's cue, distance, row and overlap."""
    _check(store.contents, share)
    part, to_whole = store.contents.part(share)
    hits = getattr(Memory.from_contents(part), method)(cues, **options)
    return np.stack([hits.cue_numbers, hits.missing + hits.extra, to_whole(hits.rows), hits.matched])


def _check(contents: Contents, share: Share) -> None:
    for number in share:
        block = contents.segments[number].block
        assert isinstance(block, SavedBlock)
        block.check()
