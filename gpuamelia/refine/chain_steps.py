"""The steps of a fold that is updated a row at a time, each on a word of particles.

A row keeps its tallies and terms. A segment keeps the sum of its rows' terms, and ends where a running maximum looks.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from gpuamelia.engine.lanes import INDEX, MASK, VECTOR, Emitter
from gpuamelia.engine.numba_steps import _scores, _state, _step
from gpuamelia.engine.permutations import WORD
from gpuamelia.engine.program import Program
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.vectors import intrinsic


class Work(NamedTuple):
    """From `rows` on, the last axis of each float array is the lanes."""

    segment: Ints  # of each row
    last_row: Ints  # of each segment
    centre: Floats  # of each row: about the mean of the sum of its tallies
    rows: Floats  # rows x (tallies, terms)
    segments: Floats  # segments x sums
    change: Floats  # of each person in the move
    saved: Floats  # for each link that the move has used: its row's and its segment's former values
    saved_row: Ints


def _nothing(_: Program) -> Any:
    return types.none


def _cells(emit: Emitter, program: Program, work: Any, row: Any) -> list[Any]:
    """The addresses of a row's tallies, its terms, and its segment's sums."""
    segment = emit.builder.load(work.segment(row))
    own = [work.rows(row, k, 0) for k in range(program.carrier_sums + program.sums)]
    return own + [work.segments(segment, k, 0) for k in range(program.sums)]


def _terms(emit: Emitter, program: Program, arrays: Any, row: Any, carrier_sums: list[Any]) -> list[Any]:
    def constant(column: int) -> Any:
        return emit.spread(arrays.row_constants(row, column))

    return emit.run(program.terms, arrays.table, tally=carrier_sums.__getitem__, row=constant)


@intrinsic(prefer_literal=True)
def clear_segment(_: Any, name: Any, work: Any, segment: Any) -> Any:
    def code(emit: Emitter, program: Program, work: Any, segment: Any) -> None:
        for k in range(program.sums):
            emit.store(VECTOR(None), work.segments(segment, k, 0))

    return _step(code, _nothing, name, work, segment)


@intrinsic(prefer_literal=True)
def set_row(_: Any, name: Any, arrays: Any, work: Any, row: Any, carrier_sums: Any) -> Any:
    """Also adds its terms to its segment."""

    def code(emit: Emitter, program: Program, arrays: Any, work: Any, row: Any, carrier_sums: Any) -> None:
        cells, terms = _cells(emit, program, work, row), _terms(emit, program, arrays, row, carrier_sums)
        sums = list(map(emit.builder.fadd, map(emit.load, cells[-program.sums :]), terms))
        for value, cell in zip(carrier_sums + terms + sums, cells, strict=True):
            emit.store(value, cell)

    return _step(code, _nothing, name, arrays, work, row, carrier_sums)


@intrinsic(prefer_literal=True)
def shift_row(_: Any, name: Any, arrays: Any, work: Any, links: Any, link: Any, mover: Any, slot: Any) -> Any:
    """Apply one person's change to one of their rows, saving the former values in a slot."""

    def code(
        emit: Emitter, program: Program, arrays: Any, work: Any, links: Any, link: Any, mover: Any, slot: Any
    ) -> None:
        builder, count = emit.builder, program.carrier_sums
        row, change = builder.load(links.row(link)), emit.load(work.change(mover, 0))
        cells = _cells(emit, program, work, row)
        old = list(map(emit.load, cells))
        carrier_sums = [
            builder.fadd(old[k], builder.fmul(change, emit.spread(links.weight(link, k)))) for k in range(count)
        ]
        terms = _terms(emit, program, arrays, row, carrier_sums)
        sums = list(map(builder.fadd, old[-program.sums :], map(builder.fsub, terms, old[count:])))
        builder.store(row, work.saved_row(slot))
        for k, value in enumerate(carrier_sums + terms + sums):
            emit.store(old[k], work.saved(slot, k, 0))
            emit.store(value, cells[k])

    return _step(code, _nothing, name, arrays, work, links, link, mover, slot)


@intrinsic(prefer_literal=True)
def restore_row(_: Any, name: Any, work: Any, slot: Any, kept: Any) -> Any:
    """Put a slot's values back, but for the lanes whose bit of `kept` is set."""

    def code(emit: Emitter, program: Program, work: Any, slot: Any, kept: Any) -> None:
        builder = emit.builder
        mask = builder.bitcast(builder.trunc(kept, ir.IntType(WORD)), MASK)
        for k, cell in enumerate(_cells(emit, program, work, builder.load(work.saved_row(slot)))):
            emit.store(builder.select(mask, emit.load(cell), emit.load(work.saved(slot, k, 0))), cell)

    return _step(code, _nothing, name, work, slot, kept)


@intrinsic(prefer_literal=True)
def add_segment(_: Any, name: Any, state: Any, arrays: Any, work: Any, segment: Any) -> Any:
    def code(emit: Emitter, program: Program, state: Any, arrays: Any, work: Any, segment: Any) -> Any:
        def constant(column: int) -> Any:
            return emit.spread(arrays.row_constants(emit.builder.load(work.last_row(segment)), column))

        sums = [emit.builder.fadd(state[k], emit.load(work.segments(segment, k, 0))) for k in range(program.sums)]
        running = emit.run(program.running, arrays.table, sum=sums.__getitem__, row=constant)
        return sums + list(map(emit.maximum, state[program.sums :], running))

    return _step(code, _state, name, state, arrays, work, segment)


@intrinsic(prefer_literal=True)
def passing(_: Any, name: Any, state: Any, arrays: Any, bounds: Any, word: Any) -> Any:
    """A bit for each lane that scores at least its bound, in a tuple of one."""

    def code(emit: Emitter, program: Program, state: Any, arrays: Any, bounds: Any, word: Any) -> Any:
        (score,) = _scores(emit, program, state, arrays, INDEX(0))
        return [emit.builder.zext(emit.at_least(score, emit.load(bounds(word, 0))), INDEX)]

    return _step(code, lambda _: types.UniTuple(types.int64, 1), name, state, arrays, bounds, word)
