"""Unchecked loads for jitted code. LLVM picks the instructions, so they work on any little-endian processor."""

from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic
_WORD = ir.IntType(64)


def _load(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.load(builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer()), align=1)


def _loader(bits: int) -> Any:
    @intrinsic
    def load(_: Any, text: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.zext(_load(context, builder, signature, args, ir.IntType(bits)), _WORD)

        return types.int64(text, types.int64), generate

    return load


byte_at, two_at, four_at = _loader(8), _loader(16), _loader(32)


@intrinsic
def float_at(_: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(_load(context, builder, signature, args, ir.FloatType()), ir.DoubleType())

    return types.float64(text, types.int64), generate


@intrinsic(prefer_literal=True)
def matches(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """Bit i, of 64, is set where text[at + i] is this constant."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        window = _load(context, builder, signature, args, vector)
        return builder.bitcast(builder.icmp_unsigned("==", window, vector([byte.literal_value] * 64)), _WORD)

    return types.int64(text, types.int64, byte), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The place of the lowest set bit, or 64."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])
