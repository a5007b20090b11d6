"""Screens at a small Hamming radius by hash tables, which a block gets once they repay their cost.

Times are in nanoseconds, as in `choice.py`.
"""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from assocmem.core.bits import Bits, PackedBits, frozen
from assocmem.core.rules import Cost
from assocmem.kernels.scan_hashes import (
    HashTables,
    count_candidates,
    file_rows,
    find_buckets,
    scan_hash_tables,
)
from assocmem.kernels.scan_layout import Records
from assocmem.memory.backend import Counts, Search
from assocmem.memory.counting.hits import HitScan
from assocmem.memory.stored.blocks import Block
from assocmem.memory.stored.segments import Contents

_HAMMING = Cost()
# Each part takes 4 to 8 bytes a row, and hashing it reads the whole row.
_MOST_PARTS, _MOST_FEATURES = 16, 4096
# What a row takes: in the index for one cue, and to be filed in one table, with each word.
_SCANNED_ROW, _FILED_ROW, _HASHED_WORD = 0.018, 4, 1
# What a cue takes to look up a part, and to check a candidate.
_LOOK_UP, _CANDIDATE = 50, 4
# A kernel call handles about this many rows or candidates, in some 30 ms.
_ROWS_PER_CALL = 2**21


@dataclass(slots=True)
class _Account:
    tables: HashTables | None = None
    forgone: float = 0.0
    """The time that tables would have saved so far."""


_ACCOUNTS: weakref.WeakKeyDictionary[Block, _Account] = weakref.WeakKeyDictionary()


def hash_scan(contents: Contents, cues: Bits, search: Search, number: int) -> HitScan | None:
    """Return the scan of a segment's hash tables for complete cues, or None where the index is quicker."""
    if (
        not 0 <= search.limit < _MOST_PARTS
        or search.rule.cost != _HAMMING
        or cues.n_features > _MOST_FEATURES
    ):
        return None
    block, n_parts = contents.segments[number].block, int(search.limit) + 1
    if (tables := _tables_for(block, len(cues), n_parts)) is None:
        return None
    masks, words, totals = tables.masks[:n_parts], cues.to_packed().words, np.empty(len(cues) + 1, np.int64)
    count_candidates(masks, tables.starts, words, totals)
    # Patterns that are much alike, or mostly zeros, crowd into a few buckets.
    if _saving(totals[-1] / max(1, len(cues)), n_parts, block.n_rows) <= 0:
        return None
    place = search.excluded_rows(contents, number), contents.first_rows[number]
    scan = partial(scan_hash_tables, (masks, *tables[1:]), block.bits.to_packed().words, *place)

    def calls(group: slice, _: Records) -> Iterator[Callable[[Counts], int]]:
        first = group.start
        while first < group.stop:
            end = min(max(first + 1, totals.searchsorted(totals[first] + _ROWS_PER_CALL) - 1), group.stop)
            yield partial(scan, words[group.start : end], first - group.start)
            first = int(end)

    return calls


def _saving(n_candidates: float, n_parts: int, n_rows: int) -> float:
    """Return the time by which tables beat the index for one cue."""
    return n_rows * _SCANNED_ROW - n_parts * _LOOK_UP - n_candidates * _CANDIDATE


def _tables_for(block: Block, n_cues: int, n_parts: int) -> HashTables | None:
    """Return tables of at least `n_parts`. They are built once going without has cost as much."""
    account = _ACCOUNTS.get(block)
    if account is not None and account.tables is not None and len(account.tables.masks) >= n_parts:
        return account.tables
    n_candidates = n_parts * block.n_rows * 0.5 ** (block.n_features // n_parts)
    if (saving := _saving(n_candidates, n_parts, block.n_rows)) <= 0:
        return None
    account = _ACCOUNTS.setdefault(block, _Account())
    account.forgone += n_cues * saving
    building = n_parts * (_FILED_ROW + _HASHED_WORD * block.n_features / 64)
    if account.forgone < block.n_rows * building or not isinstance(block.bits, PackedBits):
        return None
    account.tables, account.forgone = _build_tables(block.bits, n_parts), 0.0
    return account.tables


def _build_tables(bits: PackedBits, n_parts: int) -> HashTables:
    # Neighbouring features often go together, so they are dealt to different parts.
    masks = PackedBits.from_array(np.arange(bits.n_features) % n_parts == np.c_[:n_parts]).words
    n_buckets = min(len(bits) // 2 + 1, 4 << bits.n_features // n_parts)
    starts, rows = np.zeros((n_parts, n_buckets + 1), np.int32), np.empty((n_parts, len(bits)), np.int32)
    buckets, step = np.empty(len(bits), np.int32), _ROWS_PER_CALL // bits.words.shape[1] + 1
    for part in range(n_parts):
        for first in range(0, len(bits), step):
            find_buckets(bits.words[first : first + step], masks, part, buckets[first:], starts[part, 1:])
        ends = np.cumsum(starts[part], out=starts[part]).copy()
        for first in range(0, len(bits), step):
            file_rows(buckets[first : first + step], first, ends, rows[part])
    return HashTables(masks, frozen(starts), frozen(rows))
