"""Sixteen float32 lanes as one Numba value, with +, -, * and / lane by lane.

Numba's own vectoriser leaves loops this short scalar, or guards them with tests for aliasing.
"""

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
