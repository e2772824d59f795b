"""Arithmetic on lanes (see llvm.py), for use inside Numba functions.

Importing this module gives lanes the operators + - * / and abs(). A plain number stands for itself in every lane. The
comparisons < <= > >= give a mask: an integer with a bit set for each lane in which the comparison holds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending, types

from gpuamelia.engine.draws import WORD
from gpuamelia.engine.llvm import INT32_VECTOR, LANES, VECTOR, ArrayAddress, Emitter, LanesType, intrinsic
from gpuamelia.model.arrays import Floats

EVERY_LANE = 2**WORD - 1
_CACHE_LINE = 64  # bytes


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
