"""The Triton kernels, which count overlaps on a GPU. They know no rule.

Patterns come in tiles of TILE_ROWS, and a row is `WIDTH` bits in 32-bit words. Both are padded with zeros,
the width to a multiple of STEP_BITS. Under TRITON_INTERPRET=1 the same kernels run on the CPU.

The first pass gives `tile_maxima[tile, cue]`, the cue's greatest overlap with a pattern of that tile, and
raises `group_maxima[tile_groups[tile], cue]` to it. The second pass counts again in the few
tiles that matter.
"""

import triton
import triton.language as tl

TILE_ROWS = 256
STEP_BITS = 256
# The tensor cores take whole blocks, so unpacked cues are padded to a multiple of this.
CUE_PADDING = 128

IS_INTERPRETED: bool = triton.knobs.runtime.interpret

_TILE_ROWS, _STEP_BITS, _STEP_WORDS = map(tl.constexpr, (TILE_ROWS, STEP_BITS, STEP_BITS // 32))
# One step of a wide product takes this many features. Three such steps fit any card's shared memory.
_PRODUCT_BITS = tl.constexpr(128)


@triton.jit(do_not_specialize=["n_words"])
def unpack_words(words: tl.tensor, unpacked: tl.tensor, n_words: int, WORDS: tl.constexpr) -> None:
    """Turn each bit into a byte, four at a time. That shuffles the features, but cues and patterns alike."""
    places = tl.program_id(0).to(tl.int64) * WORDS + tl.arange(0, WORDS)[:, None]
    shifts = tl.arange(0, 8)[None, :]
    word = tl.load(words + places, mask=places < n_words)
    tl.store(unpacked + places * 8 + shifts, word >> shifts & 0x01010101, mask=places < n_words)


@triton.jit
def _store_maxima(
    overlaps: tl.tensor, tile_maxima: tl.tensor, group_maxima: tl.tensor, numbers: tl.tensor, n_cues: int
) -> None:
    greatest = tl.max(overlaps, axis=1)
    tl.store(tile_maxima + numbers, greatest, mask=numbers < n_cues)
    tl.atomic_max(group_maxima + numbers, greatest, mask=numbers < n_cues, sem="relaxed")


@triton.jit(do_not_specialize=["n_cues"])
def maxima_by_product(
    patterns: tl.tensor,
    tile_groups: tl.tensor,
    cues: tl.tensor,
    tile_maxima: tl.tensor,
    group_maxima: tl.tensor,
    n_cues: int,
    WIDTH: tl.constexpr,
    CUES: tl.constexpr,
) -> None:
    """The first pass on the tensor cores, for unpacked rows. The product itself never reaches memory.

    The grid is (programs for each tile, tiles). A program takes CUES cues or, at the least width, every such
    block in its turn, so that it loads its tile only once.
    """
    tile = tl.program_id(1).to(tl.int64)
    rows = patterns + (tile * _TILE_ROWS + tl.arange(0, _TILE_ROWS))[None, :] * WIDTH
    tile_maxima += tile * n_cues
    group_maxima += tl.load(tile_groups + tile) * n_cues
    if WIDTH == _STEP_BITS:
        features = tl.arange(0, _STEP_BITS)
        ones = tl.load(rows + features[:, None])
        for first in range(tl.program_id(0) * CUES, n_cues, tl.num_programs(0) * CUES):
            numbers = first + tl.arange(0, CUES)
            cue_ones = tl.load(cues + numbers[:, None] * WIDTH + features[None, :])
            overlaps = tl.dot(cue_ones, ones, out_dtype=tl.int32)
            _store_maxima(overlaps, tile_maxima, group_maxima, numbers, n_cues)
    else:
        features, numbers = tl.arange(0, _PRODUCT_BITS), tl.program_id(0) * CUES + tl.arange(0, CUES)
        left, right = (
            cues + numbers[:, None].to(tl.int64) * WIDTH + features[None, :],
            rows + features[:, None],
        )
        overlaps = tl.zeros((CUES, _TILE_ROWS), tl.int32)
        for step in range(0, WIDTH, _PRODUCT_BITS):
            overlaps = tl.dot(tl.load(left + step), tl.load(right + step), overlaps, out_dtype=tl.int32)
        _store_maxima(overlaps, tile_maxima, group_maxima, numbers, n_cues)


@triton.jit
def _count_ones(words: tl.tensor) -> tl.tensor:
    """The compiler knows these steps, and makes one `popc` of them. The interpreter has no such function."""
    counts = words.to(tl.uint32)
    counts -= counts >> 1 & 0x55555555
    counts = (counts & 0x33333333) + (counts >> 2 & 0x33333333)
    return ((counts + (counts >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24).to(tl.int32)


@triton.jit
def _count_overlaps(
    patterns: tl.tensor, positions: tl.tensor, cue: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    words = tl.arange(0, _STEP_WORDS)[None, :]
    rows = patterns + positions[:, None].to(tl.int64) * (WIDTH // 32) + words
    counts = tl.zeros((_TILE_ROWS, _STEP_WORDS), tl.int32)
    for step in range(0, WIDTH // 32, _STEP_WORDS):
        counts += _count_ones(tl.load(rows + step) & tl.load(cue + words + step))
    return tl.sum(counts, axis=1)


@triton.jit(do_not_specialize=["n_cues"])
def maxima_by_counting(
    patterns: tl.tensor,
    tile_groups: tl.tensor,
    cues: tl.tensor,
    tile_maxima: tl.tensor,
    group_maxima: tl.tensor,
    n_cues: int,
    WIDTH: tl.constexpr,
) -> None:
    """The first pass for a few cues, on packed rows, which are an eighth as much to read.

    The grid is (cues, tiles).
    """
    number, tile = tl.program_id(0), tl.program_id(1)
    positions = tile * _TILE_ROWS + tl.arange(0, _TILE_ROWS)
    greatest = tl.max(_count_overlaps(patterns, positions, cues + number * (WIDTH // 32), WIDTH), axis=0)
    tl.store(tile_maxima + tile * n_cues + number, greatest)
    tl.atomic_max(group_maxima + tl.load(tile_groups + tile) * n_cues + number, greatest, sem="relaxed")


@triton.jit(do_not_specialize=["n_rows", "n_classes", "most_hits", "n_places"])
def list_candidates(
    patterns: tl.tensor,
    row_classes: tl.tensor,
    cues: tl.tensor,
    tile_maxima: tl.tensor,
    least_overlaps: tl.tensor,
    found: tl.tensor,
    n_rows: int,
    n_classes: int,
    most_hits: int,
    n_places: int,
    WIDTH: tl.constexpr,
    TILES: tl.constexpr,
) -> None:
    """The second pass, on packed rows: list (cue, position, overlap) wherever an overlap is great enough.

    The grid is (cues, runs of TILES tiles). `row_classes` rises, and `least_overlaps[cue, class]` never falls
    as the class rises. `found` starts as zeros. It gets each cue's number of candidates, the number listed,
    and then the list, so that one copy can fetch them all. A cue's listing stops once it has over
    `most_hits`. Candidates past `n_places` are counted and not written.
    """
    number, n_cues = tl.program_id(0), tl.num_programs(0)
    counts, candidates = found, found + n_cues + 1
    least_overlaps += number * n_classes
    tiles, end = tl.program_id(1) * TILES + tl.arange(0, TILES), tl.cdiv(n_rows, _TILE_ROWS)
    greatest = tl.load(tile_maxima + tiles * n_cues + number, mask=tiles < end, other=-1)
    lightest = tl.load(row_classes + tiles * _TILE_ROWS, mask=tiles < end, other=0)
    tiles = tl.where(greatest >= tl.load(least_overlaps + lightest), tiles, end)
    tile = tl.min(tiles, axis=0)
    while tile < end:
        positions = tile * _TILE_ROWS + tl.arange(0, _TILE_ROWS)
        overlaps = _count_overlaps(patterns, positions, cues + number * (WIDTH // 32), WIDTH)
        classes = tl.load(row_classes + positions, mask=positions < n_rows, other=0)
        is_hit = (positions < n_rows) & (overlaps >= tl.load(least_overlaps + classes))
        n_hits = tl.sum(is_hit.to(tl.int32), axis=0)
        if tl.atomic_add(counts + number, n_hits, sem="relaxed") + n_hits <= most_hits:
            first = tl.atomic_add(counts + n_cues, n_hits, sem="relaxed")
            places = (first + tl.cumsum(is_hit.to(tl.int32), axis=0) - 1).to(tl.int64)
            is_written = is_hit & (places < n_places)
            tl.store(candidates + 3 * places, number, mask=is_written)
            tl.store(candidates + 3 * places + 1, positions, mask=is_written)
            tl.store(candidates + 3 * places + 2, overlaps, mask=is_written)
            tile = tl.min(tl.where(tiles > tile, tiles, end), axis=0)
        else:
            tile = end
