"""Sixteen float32 lanes as one Numba value, with +, -, * and / lane by lane.

Numba's own vectoriser leaves loops this short scalar, or guards them with tests for aliasing.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _FloatLanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _FloatLanes("FloatLanes")


@register_model(_FloatLanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _operation(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, signature, arguments: emit(builder, *arguments)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return vector number `index` of a contiguous float32 array of any shape."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return _lanes(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.int64, _lanes), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(builder: Any, scalar: Any) -> Any:
        return _shuffle(builder, builder.insert_element(_VECTOR(None), scalar, _INDEX(0)), [0] * LANES)

    return _operation(_lanes(types.float32), emit)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(builder: Any, *operands: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, operands)

    return _operation(_lanes(_lanes, _lanes, _lanes), emit)


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, first: Any, second: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", first, second), first, second)

    return _operation(_lanes(_lanes, _lanes), emit)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes, added in an order that is the same on every processor."""

    def emit(builder: Any, lanes: Any) -> Any:
        for distance in (8, 4, 2, 1):
            lanes = builder.fadd(lanes, _shuffle(builder, lanes, [lane ^ distance for lane in range(LANES)]))
        return builder.extract_element(lanes, _INDEX(0))

    return _operation(types.float32(_lanes), emit)


def _define(function: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _operation(_lanes(_lanes, _lanes), getattr(ir.IRBuilder, instruction))

    @overload(function)
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
