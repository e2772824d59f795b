"""Compiled steps that keep a gene's score up to date as people's values change, for a word of particles at once.

A row keeps its carrier sums and its terms. A *segment* is a run of rows that keeps the sum of their terms. It ends
wherever a running maximum looks, so most statistics have only one.
"""

import math
from typing import Any, NamedTuple

from llvmlite import ir

from gpuamelia.engine.draws import WORD
from gpuamelia.engine.llvm import INDEX, INT32, INT32_VECTOR, LANES, VECTOR, ArrayAddress, Emitter, intrinsic
from gpuamelia.engine.numba_reduction import emit_peaks, emit_scores, emit_terms, state_type
from gpuamelia.engine.program import Program
from gpuamelia.model.arrays import Floats, Ints

_INT64_VECTOR = ir.VectorType(INDEX, WORD)
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_FRACTION_BITS = 52


class ChainState(NamedTuple):
    """What the chain keeps of a word of particles. From `rows` on, each array of floats has the lanes last."""

    segment: Ints  # of each row
    last_row: Ints  # of each segment
    row_means: Floats  # about the mean of the total of each row's carrier sums
    rows: Floats  # rows x (carrier sums, terms)
    segments: Floats  # segments x sums
    changes: Floats  # of each person in the move
    imbalance: Floats  # for each direction of the covariates: loadings @ values - centre
    proposed_imbalance: Floats
    saved: Floats  # for each link that the move has used: the former values of its row and its segment
    saved_row: Ints


def _cells(emit: Emitter, program: Program, work: Any, row: Any) -> list[Any]:
    """Return the addresses of a row's carrier sums, its terms, and its segment's sums."""
    segment = emit.builder.load(work.segment(row))
    of_row = [work.rows(row, k, 0) for k in range(program.carrier_sums + program.sums)]
    return of_row + [work.segments(segment, k, 0) for k in range(program.sums)]


@intrinsic()
def set_row(emit: Emitter, program: Program, arrays: Any, work: Any, row: Any, carrier_sums: list[Any]) -> None:
    """Store a row's carrier sums and terms, and add the terms to its segment."""
    cells = _cells(emit, program, work, row)
    terms = emit_terms(emit, program, arrays, row, carrier_sums)
    sums = list(map(emit.builder.fadd, map(emit.load, cells[-program.sums :]), terms))
    for value, cell in zip(carrier_sums + terms + sums, cells, strict=True):
        emit.store(value, cell)


@intrinsic()
def shift_row(
    emit: Emitter, program: Program, arrays: Any, work: Any, links: Any, link: Any, change: Any, slot: Any
) -> None:
    """Apply one person's change to one of their rows, and save the former values in a slot."""
    builder = emit.builder
    row = builder.load(links.row(link))
    cells = _cells(emit, program, work, row)
    former = list(map(emit.load, cells))
    gains = [builder.fmul(change, emit.spread(links.weight(link, k))) for k in range(program.carrier_sums)]
    carrier_sums = list(map(builder.fadd, former, gains))
    terms = emit_terms(emit, program, arrays, row, carrier_sums)
    term_gains = map(builder.fsub, terms, former[program.carrier_sums :])
    sums = list(map(builder.fadd, former[-program.sums :], term_gains))
    builder.store(row, work.saved_row(slot))
    for k, value in enumerate(carrier_sums + terms + sums):
        emit.store(former[k], work.saved(slot, k, 0))
        emit.store(value, cells[k])


@intrinsic()
def restore_row(emit: Emitter, program: Program, work: Any, slot: Any, accepted: Any) -> None:
    """Put a slot's values back in the lanes that didn't accept the move."""
    row = emit.builder.load(work.saved_row(slot))
    for k, cell in enumerate(_cells(emit, program, work, row)):
        emit.store(emit.where(accepted, emit.load(cell), emit.load(work.saved(slot, k, 0))), cell)


@intrinsic(state_type)
def add_segment(emit: Emitter, program: Program, state: Any, arrays: Any, work: Any, segment: Any) -> list[Any]:
    """Return the gene's state after a segment."""
    sums = [emit.builder.fadd(state[k], emit.load(work.segments(segment, k, 0))) for k in range(program.sums)]
    last_row = emit.builder.load(work.last_row(segment))
    return sums + emit_peaks(emit, program, arrays, last_row, sums, state[program.sums :])


@intrinsic(LANES)
def score_of(emit: Emitter, program: Program, state: Any, arrays: Any) -> Any:
    """Return the score, from the gene's final state."""
    return emit_scores(emit, program, state, arrays, INDEX(0))[0]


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
