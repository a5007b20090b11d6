"""Sixteen float32 lanes as one Numba value, with +, -, * and / lane by lane.

Numba's own vectoriser leaves loops this short scalar, or guards them with tests for aliasing.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model

from assocmem.kernels.simd import operation

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _FloatLanes(types.Type):
    pass


_lanes = _FloatLanes("FloatLanes")
register_model(_FloatLanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


@operation(_lanes)
def read_lanes(builder: Any, data: Any, index: Any) -> Any:
    """Return vector number `index` of a contiguous float32 array of any shape."""
    return builder.load(_address(builder, data, index), align=4)


@operation(types.void)
def write_lanes(builder: Any, data: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, data, index), align=4)


@operation(_lanes)
def splat(builder: Any, value: Any) -> Any:
    """Return a float of either width in every lane."""
    single = builder.fptrunc(value, _VECTOR.element)
    return _shuffle(builder, builder.insert_element(_VECTOR(None), single, _INDEX(0)), [0] * LANES)


@operation(_lanes)
def multiply_add(builder: Any, *operands: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, operands)


@operation(_lanes)
def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@operation(types.float32)
def total(builder: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""
    for distance in (8, 4, 2, 1):
        vector = builder.fadd(vector, _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)]))
    return builder.extract_element(vector, _INDEX(0))


def _define(function: Callable[..., Any], instruction: str) -> None:
    @operation(_lanes)
    def apply(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right)

    @overload(function)
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@operation(types.float32)
def greatest(builder: Any, vector: Any) -> Any:
    """Return the greatest of the lanes."""
    for distance in (8, 4, 2, 1):
        other = _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)])
        vector = builder.select(builder.fcmp_ordered(">", vector, other), vector, other)
    return builder.extract_element(vector, _INDEX(0))


@operation(types.int64)
def lanes_above(builder: Any, left: Any, right: Any) -> Any:
    """Return a bit for each lane in which `left` exceeds `right`."""
    holds = builder.fcmp_ordered(">", left, right)
    return builder.zext(builder.bitcast(holds, ir.IntType(LANES)), ir.IntType(64))


@operation(_lanes)
def exponential(builder: Any, powers: Any) -> Any:
    """Return e to these powers, which are below 80, to a relative 1e-5. Any below -80 counts as -80."""

    def constant(number: float) -> Any:
        return _VECTOR([number] * LANES)

    whole_numbers, fast = ir.VectorType(_INDEX, LANES), ("contract",)
    powers = builder.select(builder.fcmp_ordered(">", powers, constant(-80)), powers, constant(-80))
    binary = builder.fmul(powers, constant(math.log2(math.e)))
    # Adding this rounds to a whole number, and leaves that in the lowest bits.
    rounder = constant(1.5 * 2**23)
    shifted = builder.fadd(binary, rounder)
    fraction = builder.fsub(binary, builder.fsub(shifted, rounder))
    series = constant(math.log(2) ** 5 / math.factorial(5))
    for order in range(4, -1, -1):
        term = constant(math.log(2) ** order / math.factorial(order))
        series = builder.fadd(builder.fmul(series, fraction, flags=fast), term, flags=fast)
    exponent = builder.shl(builder.bitcast(shifted, whole_numbers), whole_numbers([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(series, whole_numbers), exponent), _VECTOR)
