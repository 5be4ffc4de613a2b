"""Strips of float64, on which a kernel works as on one number.

A loop that numba vectorises keeps its running sums in memory; a strip keeps them in registers. Strips take `+`, `-`,
`*`, `<`, `<=`, `==` and `!=`, with each other or with a number, and round just as single numbers do. A comparison gives
a mask, which takes `&` and `|`. Both exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16  # Two strips and a few constants fit the registers of AVX2.
_NUMBERS, _WORDS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_intrinsic: Any = intrinsic  # Its annotations do not fit a function that returns a signature and a generator.


class _Lanes(types.Type):
    """A strip or a mask."""


_STRIP, _MASK = _Lanes("strip"), _Lanes("strip_mask")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _NUMBERS if lanes == _STRIP else ir.VectorType(ir.IntType(1), WIDTH))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, WIDTH), None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH))


def _spread(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [
        value if isinstance(kind, _Lanes) else _repeated(builder, context.cast(builder, value, kind, types.float64))
        for kind, value in zip(kinds, values, strict=True)
    ]


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Any) -> Any:
    """To the strip that starts at the second argument, a tuple of indices, in the array that is the first."""
    kind, place = signature.args[:2]
    assert kind.layout == "C" and context.get_data_type(kind.dtype) == lanes.element
    array = context.make_array(kind)(context, builder, arguments[0])
    indices = cgutils.unpack_tuple(builder, arguments[1])
    indices = [context.cast(builder, index, each, types.intp) for index, each in zip(indices, place, strict=True)]
    if context.enable_boundscheck:
        last = [*indices[:-1], builder.add(indices[-1], indices[-1].type(WIDTH - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, kind, array, indices, boundscheck=context.enable_boundscheck)
    return builder.bitcast(first, lanes.as_pointer())


@_intrinsic
def load(typing: Any, array: Any, place: Any) -> Any:
    """The strip that starts at `array[place]` and runs along the last axis."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, _NUMBERS), align=8)

    return _STRIP(array, place), generate


@_intrinsic
def store(typing: Any, array: Any, place: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, _NUMBERS), align=8)
        return context.get_dummy_value()

    return types.none(array, place, _STRIP), generate


@_intrinsic
def has_any(typing: Any, words: Any, place: Any, bits: Any) -> Any:
    """The mask of the int64 from `words[place]` on that have any of these bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_pointer(context, builder, signature, arguments, _WORDS), align=8)
        return builder.icmp_unsigned("!=", builder.and_(loaded, _repeated(builder, arguments[2])), _WORDS(None))

    return _MASK(words, place, types.int64), generate


@_intrinsic
def filled(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0])

    return _STRIP(types.float64), generate


@_intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*_spread(context, builder, signature.args, arguments))

    return _STRIP(_MASK, chosen, other), generate


@_intrinsic
def any_of(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(arguments[0], ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(_MASK), generate


@_intrinsic
def first_of(typing: Any, mask: Any) -> Any:
    """The first lane that is set, or `WIDTH`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lane = builder.cttz(builder.bitcast(arguments[0], ir.IntType(WIDTH)), ir.IntType(1)(0))
        return builder.zext(lane, ir.IntType(64))

    return types.int64(_MASK), generate


@_intrinsic
def log2(typing: Any, strip: Any) -> Any:
    """To 14 decimals, for normal numbers above zero. For zero and below it is some finite number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def bits(number: float) -> Any:
            return _WORDS([int(np.float64(number).view(np.int64))] * WIDTH)

        def numbers(number: float) -> Any:
            return _NUMBERS([float(number)] * WIDTH)

        # x is m 2^e, with m between the roots of 1/2 and of 2.
        root, fraction_bits = bits(math.sqrt(0.5)), _WORDS([2**52 - 1] * WIDTH)
        moved = builder.add(builder.bitcast(arguments[0], _WORDS), builder.sub(bits(1), root))
        mantissa = builder.bitcast(builder.add(builder.and_(moved, fraction_bits), root), _NUMBERS)
        biased = builder.bitcast(builder.or_(builder.lshr(moved, _WORDS([52] * WIDTH)), bits(2**52)), _NUMBERS)
        # ln m = 2 (s + s^3 / 3 + s^5 / 5 + ...), with s = (m - 1) / (m + 1).
        ratio = builder.fdiv(builder.fsub(mantissa, numbers(1)), builder.fadd(mantissa, numbers(1)))
        square = builder.fmul(ratio, ratio)
        series, *terms = [numbers(2 / power / math.log(2)) for power in range(17, 0, -2)]
        for term in terms:
            series = builder.fadd(builder.fmul(series, square, flags=["contract"]), term, flags=["contract"])
        return builder.fadd(builder.fmul(series, ratio), builder.fsub(biased, numbers(2**52 + 1023)))

    return _STRIP(_STRIP), generate


def _define(operation: Callable[..., Any], operand: _Lanes, result: _Lanes, build: Callable[..., Any]) -> None:
    @type_callable(operation)
    def typer(context: Any) -> Any:
        return lambda left, right: result if operand in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *_spread(context, builder, signature.args, arguments))

    for kinds in ((operand, operand), (operand, types.Number), (types.Number, operand)):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, _STRIP, _STRIP, ir.IRBuilder.fadd)
_define(operator.sub, _STRIP, _STRIP, ir.IRBuilder.fsub)
_define(operator.mul, _STRIP, _STRIP, ir.IRBuilder.fmul)
_define(operator.lt, _STRIP, _MASK, lambda builder, left, right: builder.fcmp_ordered("<", left, right))
_define(operator.le, _STRIP, _MASK, lambda builder, left, right: builder.fcmp_ordered("<=", left, right))
_define(operator.eq, _STRIP, _MASK, lambda builder, left, right: builder.fcmp_ordered("==", left, right))
_define(operator.ne, _STRIP, _MASK, lambda builder, left, right: builder.fcmp_unordered("!=", left, right))
_define(operator.and_, _MASK, _MASK, ir.IRBuilder.and_)
_define(operator.or_, _MASK, _MASK, ir.IRBuilder.or_)
