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

from assocmem.kernels.simd import operation, spread

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_INTEGERS = ir.VectorType(_INDEX, LANES)
_MANTISSA_BITS = 23


class _FloatLanes(types.Type):
    pass


_lanes = _FloatLanes("FloatLanes")
register_model(_FloatLanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INTEGERS(order))


def spread_lanes(builder: Any, value: Any) -> Any:
    return spread(builder, value, LANES)


def larger_lanes(builder: Any, left: Any, right: Any) -> Any:
    """Emit the larger of each pair of lanes, or `right` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def greatest_lane(builder: Any, vector: Any) -> Any:
    """Emit the greatest of the lanes, in every lane."""
    for distance in (8, 4, 2, 1):
        vector = larger_lanes(
            builder, _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)]), vector
        )
    return vector


def _constant(number: float) -> Any:
    return _VECTOR([float(number)] * LANES)


def _polynomial(builder: Any, variable: Any, coefficients: list[float]) -> Any:
    """The coefficients begin with the constant one."""
    value, may_fuse = _constant(coefficients[-1]), ("contract",)
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(
            builder.fmul(value, variable, flags=may_fuse), _constant(coefficient), flags=may_fuse
        )
    return value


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
    return spread_lanes(builder, builder.fptrunc(value, _VECTOR.element))


@operation(_lanes)
def multiply_add(builder: Any, *operands: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, operands)


@operation(_lanes)
def larger(builder: Any, left: Any, right: Any) -> Any:
    return larger_lanes(builder, left, right)


@operation(_lanes)
def by_sign(builder: Any, values: Any, if_positive: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", values, _constant(0)), if_positive, otherwise)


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
    return builder.extract_element(greatest_lane(builder, vector), _INDEX(0))


@operation(types.int64)
def lanes_above(builder: Any, left: Any, right: Any) -> Any:
    """Return a bit for each lane in which `left` exceeds `right`."""
    holds = builder.fcmp_ordered(">", left, right)
    return builder.zext(builder.bitcast(holds, ir.IntType(LANES)), ir.IntType(64))


@operation(_lanes)
def exponential(builder: Any, powers: Any) -> Any:
    """Return e to these powers, which are below 80, to a relative 1e-5. Any below -80 counts as -80."""
    powers = larger_lanes(builder, powers, _constant(-80))
    binary = builder.fmul(powers, _constant(math.log2(math.e)))
    # Adding this rounds to a whole number, and leaves that in the lowest bits.
    rounder = _constant(1.5 * 2**_MANTISSA_BITS)
    shifted = builder.fadd(binary, rounder)
    fraction = builder.fsub(binary, builder.fsub(shifted, rounder))
    series = _polynomial(builder, fraction, [math.log(2) ** n / math.factorial(n) for n in range(6)])
    exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _INTEGERS([_MANTISSA_BITS] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _VECTOR)


@operation(_lanes)
def logarithm(builder: Any, values: Any) -> Any:
    """Return the natural logarithms of numbers above 1e-37, about as exactly as float32 holds them."""
    bits, shift = builder.bitcast(values, _INTEGERS), _INTEGERS([_MANTISSA_BITS] * LANES)
    # Take out the power of 2 that leaves a factor between the square roots of 1/2 and of 2.
    exponent = builder.ashr(builder.sub(bits, builder.bitcast(_constant(0.5**0.5), _INTEGERS)), shift)
    factor = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _VECTOR)
    # ln(x) = 2 artanh((x - 1) / (x + 1))
    ratio = builder.fdiv(builder.fsub(factor, _constant(1)), builder.fadd(factor, _constant(1)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2, 2 / 3, 2 / 5, 2 / 7])
    whole = builder.fmul(builder.sitofp(exponent, _VECTOR), _constant(math.log(2)))
    return builder.fadd(whole, builder.fmul(ratio, series))
