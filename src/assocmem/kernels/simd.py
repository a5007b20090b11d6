"""Explicit vectors for Numba, of bits and of 16-bit costs. LLVM lowers them to AVX-512, AVX2, SSE or NEON.

Auto-vectorised loops would stop at 256 bits on Intel, and would not keep counters in registers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# One register wide. With two registers a vector, AVX2 has too few for the counters.
VECTOR_WORDS = 8 if "+avx512f" in _FEATURES else 4
# With the features "+avx512f,-avx512f", any processor can test vectors of 512 bits.
_HAS_TERNARY_LOGIC = VECTOR_WORDS == 8 and "-avx512f" not in _FEATURES.split(",")
# Truth tables: the sum of three bits, and their carry from two of them and that sum.
_SUM_OF_THREE, _CARRY_FROM_SUM = 0x96, 0xD4
# Columns are combined this many at a time, which fills four planes of counter bits.
BLOCK = 16
# LLVM's codes for the cache that a prefetch fills.
_FIRST_LEVEL, _SECOND_LEVEL = 3, 2

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, VECTOR_WORDS)

# As 16-bit costs, a vector has this many lanes, whose sums stop at FULL.
LANES = 4 * VECTOR_WORDS
FULL = 2**16 - 1
# Vectors from one byte's table to the next. At 256, all the entries for a zero byte would share a cache set.
TABLE_STRIDE = 258

_LANE = ir.IntType(16)
_LANES = ir.VectorType(_LANE, LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


vector = _VectorType(f"Vector{VECTOR_WORDS}")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(builder, *operands)` into a function for kernels. An array arrives as its data pointer."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            operands = []
            for number, kind in enumerate(signature.args[0]):
                value = builder.extract_value(packed[0], number)
                if isinstance(kind, types.Array):
                    value = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer | types.Boolean):
                    value = context.cast(builder, value, kind, types.int64)
                operands.append(value)
            emitted = emit(builder, *operands)
            if isinstance(emitted, tuple):
                return context.make_tuple(builder, result, emitted)
            return context.get_dummy_value() if emitted is None else emitted

        def resolve(typing_context: Any, *operands: Any) -> Any:
            return result(types.StarArgTuple.from_types(operands)), generate

        resolve.__name__ = emit.__name__
        return intrinsic(resolve)  # type: ignore[no-any-return]

    return define


def spread(builder: Any, value: Any, n_lanes: int) -> Any:
    """Emit a vector with `value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, n_lanes)(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), n_lanes)(None))


def _load(builder: Any, words: Any, at: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(words, [at]), _VECTOR.as_pointer()), align=8)


def _column_addresses(builder: Any, words: Any, at: Any, offsets: Any, first: Any) -> Any:
    """Yield the address `words + at + offset` for each of a block of offsets, as late as possible."""
    base, block = builder.gep(words, [at]), builder.gep(offsets, [first])
    for number in range(BLOCK):
        offset = builder.load(builder.gep(block, [_WORD(number)]))
        yield builder.gep(base, [builder.zext(offset, _WORD)])


def fetch_line(builder: Any, address: Any, cache: int = _SECOND_LEVEL) -> None:
    """Emit a prefetch."""
    byte_pointer, option = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [byte_pointer, option, option, option])
    function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], kind)
    builder.call(function, [builder.bitcast(address, byte_pointer), option(0), option(cache), option(1)])


@operation(vector)
def load(builder: Any, words: Any, at: Any) -> Any:
    return _load(builder, words, at)


@operation(types.none)
def store(builder: Any, words: Any, at: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(builder.gep(words, [at]), _VECTOR.as_pointer()), align=8)


@operation(vector)
def fill(builder: Any, number: Any) -> Any:
    """Set every bit to the lowest bit of `number`."""
    return spread(builder, builder.neg(builder.and_(number, _WORD(1))), VECTOR_WORDS)


@operation(vector)
def either(builder: Any, left: Any, right: Any) -> Any:
    return builder.or_(left, right)


@operation(vector)
def both(builder: Any, left: Any, right: Any) -> Any:
    return builder.and_(left, right)


@operation(vector)
def invert(builder: Any, value: Any) -> Any:
    return builder.not_(value)


@operation(types.UniTuple(vector, 2))
def add_bits(builder: Any, left: Any, right: Any) -> Any:
    """Return the sum and the carry of each pair of bits."""
    return builder.xor(left, right), builder.and_(left, right)


@operation(types.UniTuple(vector, 2))
def add_with_carry(builder: Any, left: Any, right: Any, carry: Any) -> Any:
    """Return the sum and the carry of each three bits."""
    differ = builder.xor(left, right)
    return builder.xor(differ, carry), builder.or_(builder.and_(left, right), builder.and_(differ, carry))


@operation(types.boolean)
def is_full(builder: Any, value: Any) -> Any:
    whole = ir.IntType(64 * VECTOR_WORDS)
    return builder.icmp_unsigned("==", builder.bitcast(builder.not_(value), whole), whole(0))


@operation(vector)
def any_of_block(builder: Any, words: Any, at: Any, offsets: Any, first: Any) -> Any:
    """OR the columns at `at + offsets[first : first + BLOCK]`."""
    halves = [_VECTOR(None), _VECTOR(None)]
    for number, address in enumerate(_column_addresses(builder, words, at, offsets, first)):
        halves[number % 2] = builder.or_(halves[number % 2], _load(builder, address, _WORD(0)))
    return builder.or_(*halves)


@operation(types.UniTuple(vector, 5))
def add_block(builder: Any, words: Any, at: Any, offsets: Any, first: Any, *counters: Any) -> Any:
    """Add the same columns to counters held as four planes of bits. Return the planes and the carry.

    This is a tree of carry-save adders, which needs no population count.
    """
    addresses = _column_addresses(builder, words, at, offsets, first)
    return (_add_by_ternary_logic if _HAS_TERNARY_LOGIC else _add_by_pairs)(
        builder, addresses, list(counters)
    )


def _add_by_ternary_logic(builder: Any, addresses: Any, planes: list[Any]) -> Any:
    """With AVX-512 a full adder takes two operations. The counters join last, so no adder waits for them."""
    kind = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR, _VECTOR, ir.IntType(32)])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.pternlog.q.512")

    def add(left: Any, middle: Any, right: Any) -> tuple[Any, Any]:
        total = builder.call(function, [left, middle, right, ir.IntType(32)(_SUM_OF_THREE)])
        return total, builder.call(function, [middle, right, total, ir.IntType(32)(_CARRY_FROM_SUM)])

    bits = [_load(builder, address, _WORD(0)) for address in addresses]
    for plane in range(len(planes)):
        carries = []
        while len(bits) > 2:
            total, carry = add(*bits[:3])
            bits = [*bits[3:], total]
            carries.append(carry)
        planes[plane], carry = add(planes[plane], *bits)
        bits = [*carries, carry]
    return *planes, *bits


def _add_by_pairs(builder: Any, addresses: Any, planes: list[Any]) -> Any:
    """Two bits of a plane travel as (x, x ^ y), so that two full adders take 8 operations in place of 10."""
    xor = builder.xor

    def unless(value: Any, mask: Any) -> Any:
        return builder.and_(value, builder.not_(mask))

    def pair_into(plane: int) -> tuple[Any, Any]:
        if plane == 0:
            left, right = (_load(builder, next(addresses), _WORD(0)) for _ in range(2))
            return left, xor(left, right)
        held = planes[plane - 1]
        bit, differ = pair_into(plane - 1)
        halfway, first_flips = xor(held, differ), builder.or_(differ, xor(bit, held))
        bit, differ = pair_into(plane - 1)
        planes[plane - 1], second_flips = xor(halfway, differ), unless(xor(bit, halfway), differ)
        # Each of the two carries is `halfway`, flipped where its own mask says.
        return xor(halfway, first_flips), xor(first_flips, second_flips)

    bit, differ = pair_into(3)
    carry = builder.or_(builder.and_(planes[3], differ), unless(bit, differ))
    return *planes[:3], xor(planes[3], differ), carry


@operation(types.none)
def keep_separate(builder: Any) -> None:
    """Keep the calling subroutine out of its callers, so that its loop has the registers to itself."""
    builder.function.attributes.add("noinline")


@operation(types.none)
def prefetch(builder: Any, words: Any, at: Any) -> None:
    """Start to fetch a cache line. The address need not be valid."""
    fetch_line(builder, builder.gep(words, [at]))


@operation(types.none)
def prefetch_block(builder: Any, words: Any, at: Any, offsets: Any, first: Any, is_small: Any) -> None:
    """Start to fetch a block of columns: into the first-level cache if all that is fetched `is_small`."""
    # Without the fence, LLVM keeps the offsets that the caller has just read, and runs out of registers.
    builder.fence("acq_rel", "singlethread")
    with builder.if_else(builder.trunc(is_small, ir.IntType(1))) as branches:
        for branch, cache in zip(branches, (_FIRST_LEVEL, _SECOND_LEVEL), strict=True):
            with branch:
                for address in _column_addresses(builder, words, at, offsets, first):
                    fetch_line(builder, address, cache)


@operation(types.int64)
def to_cache_line(builder: Any, array: Any) -> Any:
    """Return how many items precede an array's first cache line. A vector across two takes twice as long."""
    first, second = (builder.ptrtoint(builder.gep(array, [_WORD(at)]), _WORD) for at in range(2))
    return builder.udiv(builder.and_(builder.neg(first), _WORD(63)), builder.sub(second, first))


@operation(types.int64)
def lowest_bit(builder: Any, word: Any) -> Any:
    """Return the place of the lowest 1 of a word that is not zero."""
    return builder.cttz(word, ir.IntType(1)(1))


def _add(builder: Any, left: Any, right: Any) -> Any:
    kind = ir.FunctionType(_LANES, [_LANES, _LANES])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.uadd.sat.v{LANES}i16")
    total = builder.call(function, [builder.bitcast(left, _LANES), builder.bitcast(right, _LANES)])
    return builder.bitcast(total, _VECTOR)


@operation(vector)
def add_lanes(builder: Any, left: Any, right: Any) -> Any:
    return _add(builder, left, right)


@operation(vector)
def in_every_lane(builder: Any, number: Any) -> Any:
    return builder.bitcast(spread(builder, builder.trunc(number, _LANE), LANES), _VECTOR)


@operation(vector)
def look_up_bytes(builder: Any, table: Any, at: Any, word: Any) -> Any:
    """Add, for each byte of `word`, the vector of its place and value. Eight tables begin at `at`."""
    vectors = builder.bitcast(builder.gep(table, [at]), _VECTOR.as_pointer())
    terms = []
    for place in range(8):
        value = builder.and_(builder.lshr(word, _WORD(8 * place)), _WORD(255))
        terms.append(
            builder.load(builder.gep(builder.gep(vectors, [_WORD(TABLE_STRIDE * place)]), [value]), align=2)
        )
    while len(terms) > 1:
        terms = [*terms[2:], _add(builder, terms[0], terms[1])]
    return terms[0]


@operation(types.int64)
def lanes_at_most(builder: Any, left: Any, right: Any) -> Any:
    """Return a bit for each lane in which `left` does not exceed `right`."""
    holds = builder.icmp_unsigned("<=", builder.bitcast(left, _LANES), builder.bitcast(right, _LANES))
    return builder.zext(builder.bitcast(holds, ir.IntType(LANES)), _WORD)


@operation(types.int64)
def count_ones(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)
