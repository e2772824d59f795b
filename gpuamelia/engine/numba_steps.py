"""The steps of the Numba fold, each on a word of permutations.

Each takes the name of a registered Program as a compile-time constant. A state is a tuple of lanes.
"""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import cgutils

from gpuamelia.engine.lanes import INDEX, VECTOR, Emitter, lanes, step
from gpuamelia.engine.permutations import WORD
from gpuamelia.engine.program import Program

_programs: dict[str, Program] = {}


@cache
def register(program: Program) -> str:
    """A name that changes with the program and with the code that compiles it, which Numba's cache can't see."""
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("lanes.py", "numba_steps.py"))
    name = sha256(repr(program).encode() + sources).hexdigest()[:20]
    _programs[name] = program
    return name


def _state(program: Program) -> Any:
    return types.UniTuple(lanes, program.sums + program.peaks)


def _step(emit_code: Callable[..., Any], result: Callable[[Program], Any], name: Any, *arguments: Any) -> Any:
    """An intrinsic's signature and code. `emit_code` gets pointers for arrays, and lists for tuples of lanes."""
    if not isinstance(name, types.StringLiteral):
        return None
    program = _programs[name.literal_value]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = Emitter(context, builder)

        def opened(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return emit.pointer(kind, value)
            if not hasattr(kind, "types"):
                return value
            members = list(map(opened, kind.types, cgutils.unpack_tuple(builder, value)))
            return (
                SimpleNamespace(**dict(zip(kind.fields, members, strict=True))) if hasattr(kind, "fields") else members
            )

        returned = emit_code(emit, program, *map(opened, signature.args[1:], values[1:]))
        return context.get_dummy_value() if returned is None else cgutils.pack_array(builder, returned)

    return result(program)(name, *arguments), generate


@step
def start(_: Any, name: Any, arrays: Any, gene: Any) -> Any:
    def code(emit: Emitter, program: Program, arrays: Any, gene: Any) -> Any:
        sums = [emit.spread(arrays.base(gene, k)) for k in range(program.sums)]
        return sums + [VECTOR([float("-inf")] * WORD)] * program.peaks

    return _step(code, _state, name, arrays, gene)


@step
def add_single(_: Any, name: Any, state: Any, arrays: Any, single: Any, draws: Any, word: Any) -> Any:
    binary = draws.dtype != types.float64

    def code(emit: Emitter, program: Program, state: Any, arrays: Any, single: Any, draws: Any, word: Any) -> Any:
        person = emit.builder.zext(emit.builder.load(arrays.single_person(single)), INDEX)
        for k in range(program.sums):
            state[k] = _add_labelled(emit, binary, state[k], arrays.single_change(single, k), draws, person, word)
        return state

    return _step(code, _state, name, state, arrays, single, draws, word)


@step
def tally_row(_: Any, name: Any, arrays: Any, row: Any, draws: Any, word: Any) -> Any:
    binary = draws.dtype != types.float64

    def code(emit: Emitter, program: Program, arrays: Any, row: Any, draws: Any, word: Any) -> Any:
        builder, carrier_sums = emit.builder, []
        first = builder.mul(row, INDEX(program.carrier_sums))
        bounds = [
            builder.load(arrays.entry_offsets(builder.add(first, INDEX(k)))) for k in range(program.carrier_sums + 1)
        ]
        for k in range(program.carrier_sums):
            total = cgutils.alloca_once_value(builder, VECTOR(None))
            with cgutils.for_range(builder, bounds[k + 1], start=bounds[k]) as loop:
                person, weight = builder.zext(builder.load(arrays.person(loop.index)), INDEX), arrays.weight(loop.index)
                builder.store(_add_labelled(emit, binary, builder.load(total), weight, draws, person, word), total)
            carrier_sums.append(builder.load(total))
        return carrier_sums

    return _step(code, lambda program: types.UniTuple(lanes, program.carrier_sums), name, arrays, row, draws, word)


def _add_labelled(emit: Emitter, binary: bool, total: Any, weight: Any, draws: Any, person: Any, word: Any) -> Any:
    builder = emit.builder
    if binary:
        return emit.add_where(builder.load(draws(person, word)), total, emit.spread(weight))
    values = emit.load(draws(person, builder.mul(word, INDEX(WORD))))
    return builder.fadd(total, builder.fmul(emit.spread(weight), values))


@step
def add_row(_: Any, name: Any, lean: Any, state: Any, carrier_sums: Any, arrays: Any, row: Any) -> Any:
    def code(emit: Emitter, program: Program, _: Any, state: Any, carrier_sums: Any, arrays: Any, row: Any) -> Any:
        def constant(column: int) -> Any:
            return emit.spread(arrays.row_constants(row, column))

        formula = program.lean_terms if lean.literal_value else program.terms
        terms = emit.run(formula, arrays.table, carrier_sum=carrier_sums.__getitem__, row=constant)
        sums = list(map(emit.builder.fadd, state, terms))
        running = emit.run(program.running, arrays.table, sum=sums.__getitem__, row=constant)
        return sums + list(map(emit.maximum, state[program.sums :], running))

    return _step(code, _state, name, lean, state, carrier_sums, arrays, row)


def _scores(emit: Emitter, program: Program, state: Any, arrays: Any, gene: Any) -> list[Any]:
    def constant(column: int) -> Any:
        return emit.spread(arrays.gene_constants(gene, column))

    return emit.run(program.scores, arrays.table, sum=state.__getitem__, gene=constant)


@step
def count_scores(_: Any, name: Any, state: Any, arrays: Any, gene: Any, live: Any, thresholds: Any, counts: Any) -> Any:
    """`live` has a bit set for each lane that counts."""

    def code(
        emit: Emitter, program: Program, state: Any, arrays: Any, gene: Any, live: Any, thresholds: Any, counts: Any
    ) -> None:
        builder = emit.builder
        for part, score in enumerate(_scores(emit, program, state, arrays, gene)):
            hits = builder.and_(builder.zext(emit.at_least(score, emit.spread(thresholds(gene, part))), INDEX), live)
            builder.store(builder.add(builder.load(counts(gene, part)), builder.ctpop(hits)), counts(gene, part))

    return _step(code, lambda _: types.none, name, state, arrays, gene, live, thresholds, counts)


@step
def store_scores(_: Any, name: Any, state: Any, arrays: Any, gene: Any, out: Any, first: Any) -> Any:
    def code(emit: Emitter, program: Program, state: Any, arrays: Any, gene: Any, out: Any, first: Any) -> None:
        for part, score in enumerate(_scores(emit, program, state, arrays, gene)):
            emit.store(score, out(gene, part, first))

    return _step(code, lambda _: types.none, name, state, arrays, gene, out, first)
