"""Arithmetic on the engine's lanes, for use inside Numba functions, whose own loops over lanes come out scalar.

A plain number stands for itself in every lane, and a set of lanes is an integer with a bit for each.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from gpuamelia.engine.lanes import INDEX, MASK, VECTOR, Emitter, lanes
from gpuamelia.engine.permutations import WORD
from gpuamelia.model.arrays import Floats

intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument

EVERY_LANE = 2**WORD - 1
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, WORD)


def aligned(*shape: int) -> Floats:
    """An array of lanes that starts on a cache line."""
    size = int(np.prod(shape)) * WORD
    space = np.zeros(size + 8)
    return space[-space.ctypes.data % 64 // 8 :][:size].reshape(*shape, WORD)


def _typed(code: Callable[..., Any], result: Any, *kinds: Any) -> Any:
    """`code` gets an emitter, and the arguments with pointers for arrays. Floats are spread over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = Emitter(context, builder)

        def opened(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return emit.pointer(kind, value)
            return emit.splat(value) if kind == types.float64 else value

        returned = code(emit, *map(opened, signature.args, values))
        return context.get_dummy_value() if returned is None else returned

    return result(*kinds), generate


def _number(kind: Any) -> Any:
    return lanes if kind == lanes else types.float64


def _load_ints(emit: Emitter, pointer: Any) -> Any:
    return emit.builder.load(emit.builder.bitcast(pointer, _INTS.as_pointer()), align=4)


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a float64 or int32 array of rows x lanes."""

    def code(emit: Emitter, at: Any, row: Any) -> Any:
        if array.dtype == types.float64:
            return emit.load(at(row, 0))
        return emit.builder.sitofp(_load_ints(emit, at(row, 0)), VECTOR)

    return _typed(code, lanes, array, types.int64)


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def code(emit: Emitter, at: Any, row: Any, value: Any) -> None:
        builder = emit.builder
        if array.dtype == types.float64:
            emit.store(value, at(row, 0))
        else:
            builder.store(builder.fptosi(value, _INTS), builder.bitcast(at(row, 0), _INTS.as_pointer()), align=4)

    return _typed(code, types.none, array, types.int64, _number(value))


@intrinsic
def gather(_: Any, table: Any, index: Any) -> Any:
    def code(emit: Emitter, at: Any, index: Any) -> Any:
        builder = emit.builder
        places, found = builder.fptosi(index, _INTS), VECTOR(ir.Undefined)
        for lane in map(_INT, range(WORD)):
            entry = builder.load(at(builder.zext(builder.extract_element(places, lane), INDEX)))
            found = builder.insert_element(found, entry, lane)
        return found

    return _typed(code, lanes, table, lanes)


@intrinsic
def pick(_: Any, chosen: Any, then: Any, otherwise: Any) -> Any:
    def code(emit: Emitter, chosen: Any, then: Any, otherwise: Any) -> Any:
        return emit.builder.select(emit.builder.bitcast(chosen, MASK), then, otherwise)

    return _typed(code, lanes, types.uint32, _number(then), _number(otherwise))


@intrinsic
def below(_: Any, first: Any, second: Any) -> Any:
    def code(emit: Emitter, first: Any, second: Any) -> Any:
        return emit.builder.zext(emit.builder.bitcast(emit.builder.fcmp_ordered("<", first, second), _INT), INDEX)

    return _typed(code, types.int64, _number(first), _number(second))


@intrinsic
def whole(_: Any, value: Any) -> Any:
    """Rounded towards 0."""
    return _typed(lambda emit, value: emit.builder.sitofp(emit.builder.fptosi(value, _INTS), VECTOR), lanes, lanes)


@intrinsic
def uniform(_: Any, seeds: Any, counter: Any) -> Any:
    """On (0, 1), from MurmurHash3's 32-bit finaliser, which is cheaper across lanes than a 64-bit one."""

    def code(emit: Emitter, seeds: Any, counter: Any) -> Any:
        builder = emit.builder
        step = builder.insert_element(_INTS(None), builder.mul(counter, _INT(0x9E3779B9)), _INT(0))
        z = builder.add(_load_ints(emit, seeds(0)), builder.shuffle_vector(step, step, _INTS(None)))
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
            z = builder.mul(builder.xor(z, builder.lshr(z, _INTS([shift] * WORD))), _INTS([factor] * WORD))
        fraction = builder.fmul(builder.sitofp(z, VECTOR), VECTOR([2.0**-32] * WORD))
        return builder.fadd(fraction, VECTOR([0.5 + 2.0**-33] * WORD))

    return _typed(code, lanes, seeds, types.uint32)


def _operation(instruction: str) -> Any:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def code(emit: Emitter, first: Any, second: Any) -> Any:
            return getattr(emit.builder, instruction)(first, second)

        return _typed(code, lanes, _number(first), _number(second))

    return apply


plus, minus, times = map(_operation, ("fadd", "fsub", "fmul"))
