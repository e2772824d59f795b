"""The steps of a gene's reduction as Numba functions, each on the 32 permutations of one word.

Compiled code passes each step the name of a Program, from `llvm.register`. `arrays` is a `PackedArrays`. A gene's
*state* is a tuple of lanes: its sums, and then its running maxima. The `emit_` functions are for use in intrinsics.
"""

import math
from typing import Any

from numba import types
from numba.core import cgutils

from gpuamelia.engine.draws import WORD
from gpuamelia.engine.llvm import INDEX, LANES, VECTOR, ArrayAddress, Emitter, intrinsic
from gpuamelia.engine.numba_groups import emit_add_groups
from gpuamelia.engine.program import Program


def state_type(program: Program) -> Any:
    """Return the Numba type of a gene's state."""
    return types.UniTuple(LANES, program.sums + program.peaks)


def _carrier_sums_type(program: Program) -> Any:
    return types.UniTuple(LANES, program.carrier_sums)


@intrinsic(state_type)
def start_gene(emit: Emitter, program: Program, arrays: Any, gene: Any) -> list[Any]:
    """Return a gene's state before its first row."""
    sums = [emit.spread(arrays.base(gene, k)) for k in range(program.sums)]
    peaks = [VECTOR([-math.inf] * WORD)] * program.peaks
    return sums + peaks


@intrinsic(state_type)
def add_singles(
    emit: Emitter, program: Program, state: Any, arrays: Any, gene: Any, draws: ArrayAddress, word: Any
) -> list[Any]:
    """Return the state after the gene's singles. Only case-control labels have any."""
    builder = emit.builder
    if draws.dtype == types.float64:
        return state
    start = builder.load(arrays.single_offsets(gene))
    stop = builder.load(arrays.single_offsets(builder.add(gene, INDEX(1))))
    # A pass over the singles takes only as many sums as stay in the registers.
    for first in range(0, program.sums, emit.values_in_registers):
        sums = range(first, min(first + emit.values_in_registers, program.sums))
        totals = {k: cgutils.alloca_once_value(builder, state[k]) for k in sums}
        with cgutils.for_range(builder, start=start, count=stop) as loop:
            person = builder.zext(builder.load(arrays.single_person(loop.index)), INDEX)
            partner = builder.zext(builder.load(arrays.single_partner(loop.index)), INDEX)
            both_cases = builder.and_(builder.load(draws(person, word)), builder.load(draws(partner, word)))
            for k, total in totals.items():
                change = emit.spread(arrays.single_change(loop.index, k))
                builder.store(emit.add_where(both_cases, builder.load(total), change), total)
        for k, total in totals.items():
            state[k] = builder.load(total)
    return state


@intrinsic(_carrier_sums_type)
def sum_carriers(emit: Emitter, program: Program, arrays: Any, row: Any, draws: ArrayAddress, word: Any) -> list[Any]:
    """Return the carrier sums of a row that has no groups, as a tuple of lanes."""
    return [_emit_sum(emit, arrays, carrier_list, draws, word) for carrier_list in _lists_of(emit, program, row)]


@intrinsic(state_type)
def add_row(
    emit: Emitter,
    program: Program,
    last_is_empty: bool,
    state: Any,
    arrays: Any,
    row: Any,
    draws: ArrayAddress,
    word: Any,
    digits: ArrayAddress,
    first_group: Any,
) -> list[Any]:
    """Return the state after a row. `last_is_empty` is a constant: whether the row's last carrier list is empty.

    `digits` and `first_group` are as in `emit_add_groups`.
    """
    carrier_sums = []
    for carrier_list in _lists_of(emit, program, row)[: -1 if last_is_empty else None]:
        total = _emit_sum(emit, arrays, carrier_list, draws, word)
        if draws.dtype != types.float64:
            total = emit_add_groups(emit, total, arrays, carrier_list, digits, first_group, word)
        carrier_sums.append(total)

    def after_row(emit: Emitter, inputs: list[Any]) -> list[Any]:
        terms = emit_terms(emit, program, arrays, row, inputs[len(state) :], last_is_empty=last_is_empty)
        sums = list(map(emit.builder.fadd, inputs[: program.sums], terms))
        return sums + emit_peaks(emit, program, arrays, row, sums, inputs[program.sums : len(state)])

    return emit.in_pieces(after_row, state + carrier_sums)


@intrinsic()
def count_scores(
    emit: Emitter, program: Program, state: Any, arrays: Any, gene: Any, counted: Any, thresholds: Any, counts: Any
) -> None:
    """Add to `counts` the lanes that score at least their threshold, among those in the mask `counted`."""
    builder = emit.builder
    for statistic, score in enumerate(emit_scores(emit, program, state, arrays, gene)):
        reached = emit.compare(">=", score, emit.spread(thresholds(gene, statistic)))
        hits = builder.ctpop(builder.and_(reached, counted))
        count = counts(gene, statistic)
        builder.store(builder.add(builder.load(count), hits), count)


@intrinsic()
def store_scores(emit: Emitter, program: Program, state: Any, arrays: Any, gene: Any, out: Any, first: Any) -> None:
    """Write each statistic's 32 scores to out[gene, statistic, first:]."""
    for statistic, score in enumerate(emit_scores(emit, program, state, arrays, gene)):
        emit.store(score, out(gene, statistic, first))


def _lists_of(emit: Emitter, program: Program, row: Any) -> list[Any]:
    """Return the numbers of a row's carrier lists."""
    first_list = emit.builder.mul(row, INDEX(program.carrier_sums))
    return [emit.builder.add(first_list, INDEX(k)) for k in range(program.carrier_sums)]


def _emit_sum(emit: Emitter, arrays: Any, carrier_list: Any, draws: ArrayAddress, word: Any) -> Any:
    """Return the sum of weight x label over a list's people, other than those in its groups."""
    builder = emit.builder
    start = builder.load(arrays.entry_offsets(carrier_list))
    stop = builder.load(arrays.entry_offsets(builder.add(carrier_list, INDEX(1))))
    total = cgutils.alloca_once_value(builder, VECTOR(None))
    with cgutils.for_range(builder, start=start, count=stop) as loop:
        person = builder.zext(builder.load(arrays.person(loop.index)), INDEX)
        weight = emit.spread(arrays.weight(loop.index))
        builder.store(_emit_weighted_add(emit, builder.load(total), weight, draws, person, word), total)
    return builder.load(total)


def _emit_weighted_add(emit: Emitter, total: Any, weight: Any, draws: ArrayAddress, person: Any, word: Any) -> Any:
    """Return total + weight x the person's labels in one word of a batch of draws."""
    builder = emit.builder
    if draws.dtype != types.float64:
        return emit.add_where(builder.load(draws(person, word)), total, weight)
    values = emit.load(draws(person, builder.mul(word, INDEX(WORD))))
    return builder.fadd(total, builder.fmul(weight, values))


def emit_terms(
    emit: Emitter, program: Program, arrays: Any, row: Any, carrier_sums: list[Any], *, last_is_empty: bool = False
) -> list[Any]:
    """Return what a row with these carrier sums adds to each of the gene's sums."""
    return emit.evaluate(
        program.lean_terms if last_is_empty else program.terms,
        arrays.table,
        carrier_sum=carrier_sums.__getitem__,
        row=lambda column: emit.spread(arrays.row_constants(row, column)),
    )


def emit_peaks(emit: Emitter, program: Program, arrays: Any, row: Any, sums: list[Any], peaks: list[Any]) -> list[Any]:
    """Return the running maxima after a row, from the sums after it and the maxima before it."""
    running = emit.evaluate(
        program.running,
        arrays.table,
        sum=sums.__getitem__,
        row=lambda column: emit.spread(arrays.row_constants(row, column)),
    )
    return list(map(emit.maximum, peaks, running))


def emit_scores(emit: Emitter, program: Program, state: list[Any], arrays: Any, gene: Any) -> list[Any]:
    """Return each statistic's scores, from a gene's final state."""
    return emit.evaluate(
        program.scores,
        arrays.table,
        sum=state.__getitem__,
        gene=lambda column: emit.spread(arrays.gene_constants(gene, column)),
    )
