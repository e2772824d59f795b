"""Compiled steps that keep a gene's score up to date as people's values change, for a word of particles at once.

A row keeps its carrier sums and its terms. A *segment* is a run of rows that keeps the sum of their terms. It ends
wherever a running maximum looks, so most statistics have only one. kernels/chain_steps.cu is the twin of this module.
"""

from typing import Any, NamedTuple

from gpuamelia.engine.llvm import INDEX, LANES, Emitter, intrinsic
from gpuamelia.engine.numba_reduction import emit_peaks, emit_scores, emit_terms, state_type
from gpuamelia.engine.program import Program
from gpuamelia.model.arrays import Floats, Ints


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

    @property
    def scratch(self) -> tuple[Floats | Ints, ...]:
        """The arrays that the chain writes to."""
        return self[self._fields.index("rows") :]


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
