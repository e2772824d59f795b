"""Unchecked loads and bit operations for the scanners, and the way that their functions are compiled.

LLVM picks the instructions, so these work on any little-endian processor. No load checks its bounds: the bytes that
are scanned are always followed by `Window.PADDING` spare ones.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types

from gpuamelia.jit import jit

# The scanners only read and write arrays that they are given, so they can do without Numba's reference counts (its
# "NRT"), which would be updated at every call. `compiled` is for a function that Python calls. `inlined` is for one
# that only compiled code calls, and that is merged into its caller.
compiled = jit(_nrt=False)
inlined = jit(_nrt=False, inner=True, forceinline=True)

VECTOR_BYTES = 64  # how many bytes `matches` compares at once

intrinsic: Any = extending.intrinsic
_INT64 = ir.IntType(64)


def _load(context: Any, builder: Any, signature: Any, args: Any, llvm_type: Any) -> Any:
    """Return the value of this type that starts at array[index], where those are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    pointer = builder.gep(array.data, [args[1]])
    return builder.load(builder.bitcast(pointer, llvm_type.as_pointer()), align=1)


def _unsigned_loader(bits: int) -> Any:
    """Return a function of (data, at) that gives the little-endian, unsigned number of so many bits at data[at]."""

    @intrinsic
    def load(_: Any, data: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.zext(_load(context, builder, signature, args, ir.IntType(bits)), _INT64)

        return types.int64(data, types.int64), generate

    return load


byte_at = _unsigned_loader(8)
two_bytes_at = _unsigned_loader(16)
four_bytes_at = _unsigned_loader(32)


@intrinsic
def float_at(_: Any, data: Any, at: Any) -> Any:
    """Return the float32 that starts at data[at]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(_load(context, builder, signature, args, ir.FloatType()), ir.DoubleType())

    return types.float64(data, types.int64), generate


@intrinsic(prefer_literal=True)
def matches(_: Any, data: Any, at: Any, byte: Any) -> Any:
    """Return 64 bits, of which bit i is set if data[at + i] equals `byte`, which must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), VECTOR_BYTES)
        found = _load(context, builder, signature, args, vector)
        equal = builder.icmp_unsigned("==", found, vector([byte.literal_value] * VECTOR_BYTES))
        return builder.bitcast(equal, _INT64)

    return types.int64(data, types.int64, byte), generate


@intrinsic
def prefetch(_: Any, data: Any, at: Any) -> Any:
    """Start to bring an element of a contiguous array into the cache, by its flat index. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        pointer = builder.bitcast(builder.gep(array.data, [args[1]]), ir.IntType(8).as_pointer())
        hints = [ir.IntType(32)(hint) for hint in (0, 3, 1)]  # for reading, into every level, as data
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *(hint.type for hint in hints)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), [pointer, *hints])

    return types.void(data, types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit, or 64 if none is set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """Return the number of set bits."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@inlined
def without_lowest_bit(bits: int) -> int:
    return bits & (bits - 1)


@inlined
def without_lowest_bits(bits: int, count: int) -> int:
    # The first steps are written out, as a loop here costs as much as all the rest of finding a field.
    if count > 0:
        bits = without_lowest_bit(bits)
    if count > 1:
        bits = without_lowest_bit(bits)
    if count > 2:
        for _ in range(count - 2):
            bits = without_lowest_bit(bits)
    return bits
