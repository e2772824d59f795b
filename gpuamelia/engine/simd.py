"""Arithmetic on lanes (see llvm.py), for use inside Numba functions.

Importing this module gives lanes the operators + - * / and abs(). A plain number stands for itself in every lane. The
comparisons < <= > >= give a mask: an integer with a bit set for each lane in which the comparison holds.
kernels/lanes.cu has the same functions for a GPU.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from gpuamelia.engine.draws import WORD
from gpuamelia.engine.llvm import INDEX, INT32, INT32_VECTOR, LANES, VECTOR, ArrayAddress, Emitter, LanesType, intrinsic
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

EVERY_LANE = 2**WORD - 1
_CACHE_LINE = 64  # bytes
_INT64_VECTOR = ir.VectorType(INDEX, WORD)
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_FRACTION_BITS = 52


def aligned(*shape: int) -> Floats:
    """Return zeros of this shape x lanes that start on a cache line, so that no load straddles two lines."""
    size = int(np.prod(shape)) * WORD
    space = np.zeros(size + _CACHE_LINE // 8)
    start = -space.ctypes.data % _CACHE_LINE // 8
    return space[start : start + size].reshape(*shape, WORD)


@intrinsic(LANES)
def spread(emit: Emitter, number: Any) -> Any:
    """Return lanes that all hold this number."""
    return emit.lanes(number)


@intrinsic(LANES)
def load(emit: Emitter, array: ArrayAddress, row: Any) -> Any:
    """Return a row of a float64 or int32 array of rows x lanes."""
    vector = emit.load(array(row, 0))
    return vector if array.dtype == types.float64 else emit.builder.sitofp(vector, VECTOR)


@intrinsic()
def store(emit: Emitter, array: ArrayAddress, row: Any, value: Any) -> None:
    """Write a row of a float64 or int32 array of rows x lanes."""
    vector = emit.lanes(value)
    if array.dtype != types.float64:
        vector = emit.builder.fptosi(vector, INT32_VECTOR)
    emit.store(vector, array(row, 0))


@intrinsic(LANES)
def gather(emit: Emitter, table: ArrayAddress, index: Any) -> Any:
    """Return each lane's entry of a one-dimensional float64 table."""
    return emit.gather(table, index)


@intrinsic(LANES)
def where(emit: Emitter, mask: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes whose bit of the mask is set, and `otherwise` in the rest."""
    return emit.where(mask, emit.lanes(then), emit.lanes(otherwise))


@intrinsic(LANES)
def add_where(emit: Emitter, mask: Any, total: Any, amount: Any) -> Any:
    """Return the total, with a finite amount added in the lanes whose bit of the mask is set."""
    return emit.add_where(mask, emit.lanes(total), emit.lanes(amount))


@intrinsic(LANES)
def maximum(emit: Emitter, first: Any, second: Any) -> Any:
    """Return the larger value in each lane."""
    return emit.maximum(emit.lanes(first), emit.lanes(second))


@intrinsic(LANES)
def truncate(emit: Emitter, value: Any) -> Any:
    """Return each lane rounded towards 0."""
    return emit.call("trunc", value)


@jit(_nrt=False, inner=True, forceinline=True)
def flags_at(flags: Ints, index: Ints) -> int:
    """Return the mask in which each lane has its own bit of flags[index[lane]]."""
    mask = 0
    for lane in range(WORD):
        mask |= flags[np.uint32(index[lane])] & (1 << lane)
    return mask


@jit(_nrt=False, inner=True, forceinline=True)
def toggle_flags(flags: Ints, index: Ints, mask: int) -> None:
    """For each lane in the mask, turn over its own bit of flags[index[lane]]."""
    for lane in range(WORD):
        flags[np.uint32(index[lane])] ^= mask & (1 << lane)


@intrinsic(LANES)
def uniform(emit: Emitter, seeds: ArrayAddress, counter: Any) -> Any:
    """Return numbers on (0, 1), from MurmurHash3's 32-bit finaliser, which is cheaper in lanes than a 64-bit one."""
    builder = emit.builder
    step = builder.mul(builder.trunc(counter, INT32), INT32(0x9E3779B9))
    bits = builder.add(emit.load(seeds(0)), emit.repeat(step))
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        mixed = builder.xor(bits, builder.lshr(bits, INT32_VECTOR([shift] * WORD)))
        bits = builder.mul(mixed, INT32_VECTOR([factor] * WORD))
    about_zero = builder.fmul(builder.sitofp(bits, VECTOR), VECTOR([2.0**-32] * WORD))
    return builder.fadd(about_zero, VECTOR([0.5 + 2.0**-33] * WORD))


@intrinsic(LANES)
def log(emit: Emitter, value: Any) -> Any:
    """Return the logarithms of positive numbers, to within 1e-9.

    LLVM's own log takes the lanes one at a time. On an AMD EPYC with AVX-512, drawing 32 uniform numbers and taking
    their logs takes 257 ns with that, and 27 ns with this. The chain needs logs at every move.
    """
    builder = emit.builder
    # value = 2^exponent x fraction, where the fraction lies between the roots of 1/2 and 2.
    bits = builder.bitcast(value, _INT64_VECTOR)
    shift = _INT64_VECTOR([_FRACTION_BITS] * WORD)
    exponent = builder.ashr(builder.sub(bits, _INT64_VECTOR([_BITS_OF_ROOT_HALF] * WORD)), shift)
    fraction = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), VECTOR)
    # log(fraction) = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (fraction - 1) / (fraction + 1).
    one = VECTOR([1.0] * WORD)
    s = builder.fdiv(builder.fsub(fraction, one), builder.fadd(fraction, one))
    square = builder.fmul(s, s)
    series = VECTOR([2 / 9] * WORD)
    for power in 7, 5, 3, 1:
        series = builder.fadd(builder.fmul(series, square), VECTOR([2 / power] * WORD))
    doublings = builder.sitofp(builder.trunc(exponent, INT32_VECTOR), VECTOR)
    return builder.fadd(builder.fmul(doublings, VECTOR([math.log(2)] * WORD)), builder.fmul(s, series))


def _define_operator(function: Callable[..., Any], result: Any, write_code: Callable[..., Any]) -> None:
    """Teach Numba a binary operator for lanes with lanes, and for lanes with a plain number on either side."""

    def result_type(first: Any, second: Any) -> Any:
        numeric = all(isinstance(kind, (LanesType, types.Integer, types.Float)) for kind in (first, second))
        return result if numeric and LANES in (first, second) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds_and_values = zip(signature.args, values, strict=True)
        operands = [context.cast(builder, value, kind, LANES) for kind, value in kinds_and_values]
        return write_code(Emitter(context, builder), *operands)

    extending.type_callable(function)(lambda context: result_type)
    for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        extending.lower_builtin(function, *kinds)(generate)


def _define_arithmetic(instruction: str, *functions: Callable[..., Any]) -> None:
    for function in functions:
        _define_operator(function, LANES, lambda emit, *operands: getattr(emit.builder, instruction)(*operands))


def _define_comparison(comparison: str, function: Callable[..., Any]) -> None:
    _define_operator(function, types.int64, lambda emit, *operands: emit.compare(comparison, *operands))


def _define_unary(function: Callable[..., Any], write_code: Callable[[Emitter, Any], Any]) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return write_code(Emitter(context, builder), values[0])

    extending.type_callable(function)(lambda context: lambda kind: LANES if kind == LANES else None)
    extending.lower_builtin(function, LanesType)(generate)


@extending.lower_cast(types.IntegerLiteral, LanesType)
@extending.lower_cast(types.Number, LanesType)
def _number_to_lanes(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return Emitter(context, builder).lanes(context.cast(builder, value, kind, types.float64))


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)
_define_comparison("<", operator.lt)
_define_comparison("<=", operator.le)
_define_comparison(">", operator.gt)
_define_comparison(">=", operator.ge)
_define_unary(operator.neg, lambda emit, value: emit.builder.fneg(value))
_define_unary(abs, lambda emit, value: emit.call("fabs", value))
