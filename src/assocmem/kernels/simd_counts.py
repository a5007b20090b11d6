"""Vector operations that count the overlaps of many rows, and pick out the rows with high counts.

Counts are float32, which holds every weight exactly. A row that does not compete has the weight NaN, and so
passes no comparison. Whole loops are written here because Numba would take far longer to compile them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from assocmem.core.bits import GOLDEN_RATIO
from assocmem.kernels.simd import fetch_line, operation
from assocmem.kernels.simd_float import LANES, greatest_lane, larger_lanes, spread_lanes

CACHE_LINE_WORDS = 8
# Rows are compared this many at a time, so that the results fill a word.
RUN = 64
MARK_BITS = 2 * LANES
# Rows are fetched this many words ahead, since memory does not foresee reads that run across rows.
_AHEAD_WORDS = 1024
# A tile is filled with this many words of each row at a time.
_PIECE_WORDS = 4

_WORD, _INDEX, _FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()
_WORDS, _INTEGERS, _FLOATS = (ir.VectorType(element, LANES) for element in (_WORD, _INDEX, _FLOAT))


def _address(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def _read(builder: Any, data: Any, at: Any, kind: Any = _FLOATS) -> Any:
    return builder.load(_address(builder, data, at, kind), align=4)


def _write(builder: Any, data: Any, at: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, at, value.type), align=4)


def _heights(builder: Any, matched: Any, weights: Any, at: Any, slope: Any) -> Any:
    tilt = builder.fmul(_read(builder, weights, at), spread_lanes(builder, builder.fptrunc(slope, _FLOAT)))
    return builder.fsub(_read(builder, matched, at), tilt)


def _interleaved(builder: Any, vectors: list[Any]) -> Any:
    """Return one vector with the first lane of each of these, then the second lane of each, and so on."""
    while len(vectors) > 1:
        half, width = len(vectors) // 2, vectors[0].type.count
        order = ir.VectorType(_INDEX, 2 * width)([lane // 2 + lane % 2 * width for lane in range(2 * width)])
        vectors = [builder.shuffle_vector(vectors[n], vectors[n + half], order) for n in range(half)]
    return vectors[0]


def _pieces(builder: Any, words: Any, at: Any, step: Any, last: Any, width: int) -> list[Any]:
    """Read `width` words at each of LANES places, which are `step` apart and go no further than `last`."""
    pieces = []
    for _ in range(LANES):
        # This empty instruction stops LLVM from keeping a counter for each lane, which spills registers.
        at = builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [at], True)
        place = builder.select(builder.icmp_signed("<", at, last), at, last)
        pieces.append(_read(builder, words, place, ir.VectorType(_WORD, width)))
        at = builder.add(at, step)
    return pieces


@operation(types.none)
def fill_tile(builder: Any, tile: Any, n_rows: Any, n_words: Any, words: Any, first: Any) -> None:
    """Copy rows from `words[first]` to the shape (n_groups, n_words, LANES), padded with the last row."""
    end, n_whole = builder.mul(n_rows, n_words), builder.and_(n_words, _WORD(-_PIECE_WORDS))
    last, rows = builder.sub(end, n_words), builder.gep(words, [first])
    with cgutils.for_range_slice(builder, _WORD(0), end, builder.mul(n_words, _WORD(LANES))) as (group, _):
        for start, stop, width in (_WORD(0), n_whole, _PIECE_WORDS), (n_whole, n_words, 1):
            with cgutils.for_range_slice(builder, start, stop, _WORD(width)) as (word, _):
                pieces = _pieces(builder, builder.gep(rows, [word]), group, n_words, last, width)
                at = builder.add(group, builder.mul(word, _WORD(LANES)))
                _write(builder, tile, at, _interleaved(builder, pieces))
                for line in range(0, width * LANES, CACHE_LINE_WORDS):
                    fetch_line(builder, builder.gep(rows, [builder.add(at, _WORD(_AHEAD_WORDS + line))]))


@operation(types.none)
def count_shared(
    builder: Any, tile: Any, n_rows: Any, n_words: Any, cues: Any, first: Any, counts: Any
) -> None:
    """Count the ones that each row of a tile shares with the words from `cues[first]`."""
    cue = builder.gep(cues, [first])
    kind = ir.FunctionType(_WORDS, [_WORDS])
    count_ones = cgutils.get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{LANES}i64")
    total = cgutils.alloca_once(builder, _WORDS)
    with cgutils.for_range_slice(builder, _WORD(0), n_rows, _WORD(LANES)) as (row, _):
        builder.store(_WORDS(None), total)
        group = builder.gep(tile, [builder.mul(row, n_words)])
        with cgutils.for_range(builder, n_words) as word:
            words = _read(builder, group, builder.mul(word.index, _WORD(LANES)), _WORDS)
            shared = builder.and_(words, spread_lanes(builder, builder.load(builder.gep(cue, [word.index]))))
            builder.store(builder.add(builder.load(total), builder.call(count_ones, [shared])), total)
        _write(builder, counts, row, builder.sitofp(builder.trunc(builder.load(total), _INTEGERS), _FLOATS))


@operation(types.none)
def count_marked(
    builder: Any, marks: Any, features: Any, first: Any, end: Any, squares: Any, row: Any
) -> None:
    """For each bit of the marks, count the `features[first:end]` that have it, in a row of two squares."""
    total = cgutils.alloca_once_value(builder, ir.VectorType(_INDEX, MARK_BITS)(None))
    with cgutils.for_range(builder, end, start=first) as one:
        feature = builder.zext(builder.load(builder.gep(features, [one.index])), _WORD)
        mark = builder.load(builder.gep(marks, [feature]))
        flags, counts = builder.bitcast(mark, ir.VectorType(ir.IntType(1), MARK_BITS)), builder.load(total)
        builder.store(builder.add(counts, builder.zext(flags, counts.type)), total)
    counts = builder.load(total)
    for bit in range(0, MARK_BITS, LANES):
        half = builder.shuffle_vector(counts, counts, _INTEGERS(list(range(bit, bit + LANES))))
        at = builder.mul(builder.add(row, _WORD(bit)), _WORD(LANES))
        _write(builder, squares, at, builder.sitofp(half, _FLOATS))


@operation(types.none)
def transpose_square(builder: Any, square: Any, out: Any, at: Any, stride: Any) -> None:
    """Write column j of LANES x LANES counts at `out[at + j * stride]`."""
    half = LANES // 2
    zips = [_INTEGERS([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for first in (0, half)]
    rows = [_read(builder, square, _WORD(LANES * row)) for row in range(LANES)]
    for _ in range(half.bit_length()):
        rows = [builder.shuffle_vector(rows[n], rows[n + half], order) for n in range(half) for order in zips]
    for number, row in enumerate(rows):
        _write(builder, out, builder.add(at, builder.mul(stride, _WORD(number))), row)


@operation(types.UniTuple(types.float64, 2))
def greatest_heights(builder: Any, matched: Any, weights: Any, n_rows: Any, slope: Any) -> Any:
    """Return the greatest `matched - slope * weight`, and one that two rows reach, or else minus infinity."""
    lowest = _FLOATS([float("-inf")] * LANES)
    greatest = cgutils.alloca_once_value(builder, lowest)
    with cgutils.for_range_slice(builder, _WORD(0), n_rows, _WORD(LANES)) as (row, _):
        heights = _heights(builder, matched, weights, row, slope)
        builder.store(larger_lanes(builder, heights, builder.load(greatest)), greatest)
    lanes = builder.load(greatest)
    first = greatest_lane(builder, lanes)
    second = greatest_lane(builder, builder.select(builder.fcmp_ordered("<", lanes, first), lanes, lowest))
    return tuple(
        builder.fpext(builder.extract_element(each, _INDEX(0)), ir.DoubleType()) for each in (first, second)
    )


@operation(types.int64)
def rows_reaching(builder: Any, matched: Any, weights: Any, first: Any, slope: Any, height: Any) -> Any:
    """Return a bit for each of RUN rows from `first` whose `matched - slope * weight` reaches `height`."""
    bits, least = _WORD(0), spread_lanes(builder, builder.fptrunc(height, _FLOAT))
    for row in range(0, RUN, LANES):
        heights = _heights(builder, matched, weights, builder.add(first, _WORD(row)), slope)
        flags = builder.bitcast(builder.fcmp_ordered(">=", heights, least), ir.IntType(LANES))
        bits = builder.or_(bits, builder.shl(builder.zext(flags, _WORD), _WORD(row)))
    return bits


@operation(types.int64)
def hash_of(builder: Any, number: Any, salt: Any) -> Any:
    """Mix a float and an integer into 32 bits. Both zeros mix alike."""
    bits = builder.bitcast(builder.fadd(number, number.type(0)), _WORD)
    folded = builder.add(builder.xor(bits, builder.lshr(bits, _WORD(32))), salt)
    return builder.lshr(builder.mul(folded, _WORD(int(GOLDEN_RATIO))), _WORD(32))


@operation(types.int64)
def count_words(builder: Any, words: Any, first: Any, n_words: Any) -> Any:
    """Return the number of ones in `words[first : first + n_words]`."""
    total = cgutils.alloca_once_value(builder, _WORD(0))
    with cgutils.for_range(builder, builder.add(first, n_words), start=first) as word:
        n_ones = builder.ctpop(builder.load(builder.gep(words, [word.index])))
        builder.store(builder.add(builder.load(total), n_ones), total)
    return builder.load(total)


@operation(types.UniTuple(types.int64, 2))
def widen_bounds(builder: Any, weights: Any, n_rows: Any, lightest: Any, heaviest: Any) -> Any:
    """Return the least and the greatest of these weights and two bounds."""
    starts = builder.neg(lightest), heaviest
    bounds = [
        cgutils.alloca_once_value(builder, spread_lanes(builder, builder.sitofp(each, _FLOAT)))
        for each in starts
    ]
    with cgutils.for_range_slice(builder, _WORD(0), n_rows, _WORD(LANES)) as (row, _):
        lanes = _read(builder, weights, row)
        for bound, signed in zip(bounds, (builder.fneg(lanes), lanes), strict=True):
            builder.store(larger_lanes(builder, signed, builder.load(bound)), bound)
    negated, greatest = (
        builder.fptosi(builder.extract_element(greatest_lane(builder, builder.load(bound)), _INDEX(0)), _WORD)
        for bound in bounds
    )
    return builder.neg(negated), greatest
