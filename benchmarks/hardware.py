"""One core's limits, and the share of them that the scan reaches. It needs an x86 processor with AVX2."""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numpy.typing import NDArray

import assocmem as am
from assocmem.core.bits import SPARSE_RATIO
from assocmem.kernels import simd
from assocmem.kernels.scan_layout import TILE_WORDS
from benchmarks.measure import Row, best_time, duration
from benchmarks.workloads import (
    N_CUES,
    N_PATTERNS,
    damaged,
    halved,
    memory_of,
    random_bytes,
    zipf_sets,
)

LANES = 64 * simd.VECTOR_WORDS
# The adder tree of `add_block`, for each column.
OPERATIONS_PER_COLUMN = (30 if LANES == 512 else 68) / simd.BLOCK


@simd.operation(numba.types.none)
def twelve_operations(builder: Any) -> None:
    """Written in assembly, since the optimiser would remove work whose result is known."""
    name = "zmm" if LANES == 512 else "ymm"
    code = "\n".join(f"vxorps %{name}0, %{name}{number}, %{name}{number}" for number in range(1, 13))
    clobbered = ",".join(f"~{{xmm{number}}}" for number in range(1, 13))
    builder.asm(ir.FunctionType(ir.VoidType(), []), code, clobbered, [], side_effect=True)


@numba.njit
def operate(n_rounds: int) -> None:
    for _ in range(n_rounds):
        twelve_operations()


@numba.njit
def read(words: NDArray[np.uint64]) -> np.uint64:
    total = np.uint64(0)
    for at in range(len(words)):
        total ^= words[at]
    return total


@numba.njit
def read_columns(slabs: NDArray[np.uint64], offsets: NDArray[np.int32]) -> bool:
    """Read some columns of each tile while those of the next are fetched, and count nothing."""
    seen, column_words = simd.fill(0), slabs.shape[2]
    for slab in slabs:
        for at in range(0, column_words, TILE_WORDS):
            ahead = at + TILE_WORDS if at + TILE_WORDS < column_words else slab.size
            for first in range(0, len(offsets), simd.BLOCK):
                seen = simd.either(seen, simd.any_of_block(slab, at, offsets, first))
                simd.prefetch_block(slab, ahead, offsets, first, True)
    return simd.is_full(seen)


def share_row(work: str, rate: float, limit: float, unit: str) -> Row:
    return Row(work, f"{rate / 1e9:.1f} {unit}", "the limit", f"{rate / limit:.0%}")


def scan_rows(n_features: int, operations: float, bandwidth: float) -> Iterator[Row]:
    rows = random_bytes(N_PATTERNS, n_features)
    memory, cue_bytes = memory_of(rows), random_bytes(N_CUES, n_features, seed=2)
    cues, slabs = am.Patterns.from_packed(cue_bytes), memory.contents.segments[0].block.index.slabs
    seconds, _ = best_time(lambda: memory.search(cues, 10, rule=am.Hamming(), n_threads=1))
    # A pair of cues adds the columns that both have once.
    n_columns = int(np.bitwise_count(cue_bytes[::2] | cue_bytes[1::2]).sum())
    rate, work = n_columns * N_PATTERNS / LANES / seconds, f"Counting, 256 cues, {n_features:,} bits"
    yield share_row(work, rate * OPERATIONS_PER_COLUMN, operations, "billion operations/s")

    singles = [cues[number : number + 1] for number in range(32)]
    seconds, _ = best_time(
        lambda: [memory.search(cue, 10, rule=am.Hamming(), n_threads=1) for cue in singles]
    )
    rate = cues.weights[:32].sum() * N_PATTERNS / 8 / seconds
    yield share_row(f"Counting, one cue, {n_features:,} bits", rate, bandwidth, "GB/s")
    rng = np.random.default_rng(0)
    halves = [np.sort(rng.permutation(n_features)[::2] * slabs.shape[2]).astype(np.int32) for _ in singles]
    least, _ = best_time(lambda: [read_columns(slabs, offsets) for offsets in halves])
    work = "The same, against only reading half of the columns"
    yield Row(work, duration(seconds / 32), f"the limit: {duration(least / 32)}", f"{least / seconds:.0%}")

    cues, targets = damaged(rows, 0.3)
    cues, weights = am.Patterns.from_packed(cues), np.sort(memory.patterns.weights)
    seconds, _ = best_time(lambda: memory.recall(cues, rule=am.Matcher(), n_threads=1))
    ends = np.searchsorted(weights, memory.patterns.weights[targets], side="right")
    n_pairs = (ends - np.searchsorted(weights, cues.weights)).sum()
    work = f"Probing, 256 cues, {n_features:,} bits, skipped tiles counted as read"
    yield share_row(work, n_pairs / LANES * simd.BLOCK / seconds, operations, "billion operations/s")


def weighted_row(operations: float) -> Row:
    memory, cues = memory_of(random_bytes(N_PATTERNS, 256)), random_bytes(N_CUES, 256, seed=2)
    rng = np.random.default_rng(0)
    rule = am.Likelihood(rng.uniform(0.1, 0.5, 256), rng.uniform(0.01, 0.1, 256))
    seconds, _ = best_time(lambda: memory.search(am.Patterns.from_packed(cues), rule=rule, n_threads=1))
    # One addition for each byte of each pattern serves a vector of 16-bit sums.
    rate = N_PATTERNS * 32 * N_CUES / (LANES // 16) / seconds
    return share_row("Weighted tables, 256 cues, 256 bits", rate, operations, "billion operations/s")


def postings_row(bandwidth: float) -> Row:
    sets = zipf_sets()
    memory, (cues, _), sizes = am.Memory(sets), halved(sets), sets.sum(axis=0)
    seconds, _ = best_time(lambda: memory.recall(cues, n_threads=1))
    n_postings = (cues @ np.where(sizes * SPARSE_RATIO < sets.shape[0], sizes, 0)).sum()
    return share_row("Posting lists, 256 cues, Zipf sets", 4 * n_postings / seconds, bandwidth, "GB/s")


def run() -> Iterator[Row]:
    binding.initialize_native_asmparser()
    words = np.ones(2**25, np.uint64)
    bandwidth = words.nbytes / best_time(lambda: read(words))[0]
    operations = 12 * 10**8 / best_time(lambda: operate(10**8))[0]
    yield Row("Limit: reading 268 MB in order", f"{bandwidth / 1e9:.1f} GB/s")
    yield Row(f"Limit: logic on {LANES}-bit vectors", f"{operations / 1e9:.1f} billion operations/s")
    for n_features in (256, 1024):
        yield from scan_rows(n_features, operations, bandwidth)
    yield weighted_row(operations)
    yield postings_row(bandwidth)
