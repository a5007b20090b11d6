"""Drive the weighted scan of dense tables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import PackedBits, aligned_zeros, frozen, row_chunks
from assocmem.core.threads import Job, useful_threads
from assocmem.inputs.cues import Cues, has_ones
from assocmem.kernels.scan_layout import NO_ROW, Records
from assocmem.kernels.weighted_dense import BLOCK_ROWS, CueLines, DenseRows, scan_dense
from assocmem.memory.backend import Floats, Search, TopK, empty_heaps
from assocmem.memory.pairs import chunks_of_lists
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.scans.common import competing_rows, scan_in_groups

# A tile of this many float32 cells stays in the second-level cache while the cues pass over it.
_TILE_CELLS = 2**16
# Each cue pays some 50 ns for each tile, which fewer blocks would not repay.
_LEAST_TILE_BLOCKS = 8
# A group of cues takes about this many additions, which last a few milliseconds.
_ADDITIONS_PER_GROUP = 2**26
_NO_SUMS = np.zeros(0)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """What each line of a rule is worth to each row, removed ones included."""

    values: Floats
    """Of shape (n_lines, n_rows), and finite."""
    blocks: NDArray[np.float32]
    largest_value: float
    bases: Floats
    """Each row's score for an empty cue. A row with -inf does not compete."""

    @classmethod
    def from_values(cls, values: Floats, bases: Floats | None) -> Self:
        n_lines, n_rows = values.shape
        n_whole, n_left = divmod(n_rows, BLOCK_ROWS)
        blocks = aligned_zeros((n_whole + (n_left > 0), n_lines, BLOCK_ROWS), np.float32)
        whole = values[:, : n_rows - n_left].reshape(n_lines, n_whole, BLOCK_ROWS)
        blocks[:n_whole], blocks[n_whole:, :, :n_left] = whole.swapaxes(0, 1), values[:, n_rows - n_left :]
        largest = float(max(blocks.max(initial=0), -blocks.min(initial=0)))
        bases = np.zeros(n_rows) if bases is None else bases
        return cls(frozen(np.ascontiguousarray(values).view()), frozen(blocks), largest, bases)


def find_dense(
    contents: Contents,
    cues: Cues,
    search: Search,
    k: int,
    table: ScoreTable,
    lines: CueLines,
    sums: Floats = _NO_SUMS,
) -> TopK:
    """Return each cue's `k` best rows of the table. `kernels.weighted_dense` defines their scores.

    If `k` is 1 and the search has no limit, `sums` can be zeros for `log_totals`.
    """
    heaps = empty_heaps(len(cues), k, search.limit)
    _scan(table, competing_rows(contents, search), lines, search, heaps, sums)
    top = TopK.from_heaps(heaps)
    _fill_overlaps(contents, cues, top)
    return top


def log_totals(top: TopK, sums: Floats) -> Floats:
    """Return, for each cue, the logarithm of the sum of exp(score) over the rows that competed."""
    with np.errstate(divide="ignore"):
        return np.log(sums) - top.entries["cost"][:, 0]  # type: ignore[no-any-return]


def _fill_overlaps(contents: Contents, cues: Cues, top: TopK) -> None:
    """Write each place's count of the features that its cue and its pattern both have."""
    if not contents.n_patterns:
        return
    if isinstance(cues.bits, PackedBits):
        chunks = row_chunks(len(cues), top.k * cues.bits.n_features)
    else:
        chunks = chunks_of_lists(top.k * cues.bits.weights())
    for chunk in chunks:
        rows, present = top.rows[chunk], cues.bits.take(chunk)
        is_filled = rows != NO_ROW
        patterns = contents.bits_at(np.where(is_filled, rows, 0).ravel())
        if isinstance(patterns, PackedBits) and isinstance(present, PackedBits):
            n_words = patterns.words.shape[1]
            shared = patterns.words.reshape(*rows.shape, n_words) & present.words[:, None, :n_words]
            counts = np.bitwise_count(shared).sum(axis=2, dtype=np.int64)
        else:
            listed = patterns.to_sparse()
            places = listed.row_of_each_one()
            is_shared = has_ones(present, places // top.k, listed.indices)
            counts = np.bincount(places[is_shared], minlength=rows.size).reshape(rows.shape)
        top.entries["matched"][chunk, :-1] = counts * is_filled


def _scan(
    table: ScoreTable,
    competes: NDArray[np.bool],
    cues: CueLines,
    search: Search,
    heaps: Records,
    sums: Floats,
) -> None:
    bases = np.where(competes, table.bases, -np.inf)
    if not len(live := np.flatnonzero(bases > -np.inf)):
        return
    coarse_bases = np.full(len(table.blocks) * BLOCK_ROWS, -np.inf, np.float32)
    coarse_bases[: len(bases)] = bases
    largest_base = float(np.abs(bases[live]).max())
    rows = DenseRows(table.values, table.blocks, table.largest_value, bases, coarse_bases, largest_base)
    blocks = range(live[0] // BLOCK_ROWS, live[-1] // BLOCK_ROWS + 1)
    tile = max(_LEAST_TILE_BLOCKS, _TILE_CELLS // (BLOCK_ROWS * max(1, len(rows.values))))

    def scan(group: slice) -> Job:
        chosen = CueLines(cues.starts[group.start : group.stop + 1], cues.lines)
        for first in blocks[::tile]:
            end = min(first + tile, blocks.stop)
            scan_dense(rows, first, end, chosen, search.margin, heaps[group], sums[group])
            yield

    per_cue = len(blocks) * BLOCK_ROWS * (1 + len(cues.lines) // max(1, len(heaps)))
    n_threads = useful_threads(search.n_threads, len(heaps) * per_cue, _ADDITIONS_PER_GROUP // 2)
    scan_in_groups(scan, len(heaps), n_threads, most=_ADDITIONS_PER_GROUP // per_cue)
