"""Vectors of float32 that kernels keep in registers.

numba vectorises only long loops, while a layer of a small network is one or a few vectors wide. LLVM maps these
onto whatever the processor has. Vectors take `+`, `-` and `*`, and exist only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_CACHE_LINE_BYTES = 64
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _Vector) -> None:
        super().__init__(manager, vector_type, _FLOATS)


_VECTOR = _Vector()
_intrinsic: Any = intrinsic  # Its annotations do not fit a function that returns a signature and a generator.
_ARRAY = types.float32[::1]


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    room = np.zeros(size + _CACHE_LINE_BYTES // 4, dtype=np.float32)
    start = -room.ctypes.data % _CACHE_LINE_BYTES // 4
    return room[start : start + size].reshape(shape)


def _pointer(context: Any, builder: Any, array: Any, start: Any) -> Any:
    fields = context.make_array(_ARRAY)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(LANES - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems, 0)
    return builder.bitcast(builder.gep(fields.data, [start]), _FLOATS.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTEGERS, lanes))


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(arguments))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32"), arguments
    )


@_intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]` of a flat float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, *arguments), align=4)

    return _VECTOR(_ARRAY, types.intp), generate


@_intrinsic
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.none(_ARRAY, types.intp, _VECTOR), generate


@_intrinsic
def splat(typing: Any, number: Any) -> Any:
    """`number` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_FLOATS, None), arguments[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * LANES)

    return _VECTOR(types.float32), generate


@_intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of all lanes, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (total,) = arguments
        for level in range(LANES.bit_length() - 1):
            total = builder.fadd(total, _shuffle(builder, total, [lane ^ (1 << level) for lane in range(LANES)]))
        return total

    return _VECTOR(_VECTOR), generate


@_intrinsic
def any_beyond(typing: Any, vector: Any, limit: Any) -> Any:
    """Whether any lane's magnitude is above that lane of `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        beyond = builder.fcmp_unordered(">", _call(builder, "fabs", arguments[0]), arguments[1])
        return builder.icmp_unsigned("!=", builder.bitcast(beyond, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(_VECTOR, _VECTOR), generate


@_intrinsic
def sigmoid(typing: Any, vector: Any) -> Any:
    """1 / (1 + exp(-x)), to five digits. x is held within ±15.9, so that no slope is zero or denormal."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def constant(value: Any) -> Any:
            return ir.Constant(_FLOATS, [float(np.float32(value))] * LANES)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return _call(builder, "fmuladd", a, b, c)

        power = builder.fmul(arguments[0], constant(-1 / np.log(2)))
        for comparison, limit in (("<", constant(23)), (">", constant(-23))):
            power = builder.select(builder.fcmp_ordered(comparison, power, limit), power, limit)
        whole = _call(builder, "floor", power)
        fraction = builder.fsub(power, whole)
        square = builder.fmul(fraction, fraction)
        # 2 ** fraction as a polynomial, evaluated in pairs for a short chain of dependent steps.
        terms = np.polynomial.Chebyshev.interpolate(np.exp2, 4, (0, 1)).convert(kind=np.polynomial.Polynomial).coef
        c0, c1, c2, c3, c4 = map(constant, terms)
        upper = multiply_add(c4, square, multiply_add(c3, fraction, c2))
        mantissa = multiply_add(upper, square, multiply_add(c1, fraction, c0))
        # 2 ** whole, written straight into a float's exponent.
        biased = builder.fptosi(builder.fadd(whole, constant(127)), _INTEGERS)
        scale = builder.bitcast(builder.shl(biased, ir.Constant(_INTEGERS, [23] * LANES)), _FLOATS)
        return builder.fdiv(constant(1), multiply_add(mantissa, scale, constant(1)))

    return _VECTOR(_VECTOR), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @_intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _VECTOR(_VECTOR, _VECTOR), generate

    def implement(left, right):  # type: ignore[no-untyped-def]  # numba wants the signatures of both to be equal.
        return (lambda left, right: apply(left, right)) if left == right == _VECTOR else None

    overload(operation)(implement)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
