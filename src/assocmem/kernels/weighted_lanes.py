"""Vectors of 16-bit costs, one lane a cue. Sums stop at `FULL` and never wrap."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from assocmem.kernels.vectors import VECTOR_WORDS, operation, vector

LANES = 4 * VECTOR_WORDS
FULL = 2**16 - 1
# Vectors from one byte's table to the next. At 256, all the entries for a zero byte would share a cache set.
TABLE_STRIDE = 258

_WORD, _LANE = ir.IntType(64), ir.IntType(16)
_WORDS, _LANES = ir.VectorType(_WORD, VECTOR_WORDS), ir.VectorType(_LANE, LANES)


def _add(builder: Any, left: Any, right: Any) -> Any:
    kind = ir.FunctionType(_LANES, [_LANES, _LANES])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.uadd.sat.v{LANES}i16")
    total = builder.call(function, [builder.bitcast(left, _LANES), builder.bitcast(right, _LANES)])
    return builder.bitcast(total, _WORDS)


@operation(vector)
def add_lanes(builder: Any, left: Any, right: Any) -> Any:
    return _add(builder, left, right)


@operation(vector)
def in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_LANES(None), builder.trunc(number, _LANE), _WORD(0))
    spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
    return builder.bitcast(spread, _WORDS)


@operation(vector)
def look_up_bytes(builder: Any, table: Any, at: Any, word: Any) -> Any:
    """Add, for each byte of `word`, the vector of its place and value. Eight tables begin at `at`."""
    vectors = builder.bitcast(builder.gep(table, [at]), _WORDS.as_pointer())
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
