"""A Markov chain that keeps the null's distribution, restricted to scores of at least a bound."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.numba_steps import register, start, store_scores, tally_row
from gpuamelia.engine.numpy_ops import evaluate
from gpuamelia.engine.packing import PackedArrays, PackedReduction, pack
from gpuamelia.engine.permutations import WORD
from gpuamelia.engine.program import Program
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.refine import labels, residuals
from gpuamelia.refine.chain_steps import Work, add_segment, clear_segment, passing, restore_row, set_row, shift_row
from gpuamelia.refine.gene import Links
from gpuamelia.refine.labels import Labels
from gpuamelia.refine.moves import Moves, schedule
from gpuamelia.refine.residuals import Residuals
from gpuamelia.refine.vectors import aligned, below, load, pick, plus, store, times

_SCHEDULED = 2048  # moves, at least, that are planned at a time


@jit(_nrt=False, inner=True)
def _leading_row(work: Work, carrier_sums: int) -> Any:
    mode = largest = pick(0, 0, 0)
    for row in range(len(work.rows)):
        cells, total = work.rows[row], pick(0, 0, 0)
        for k in range(carrier_sums):
            total = plus(total, load(cells, k))
        size = times(load(cells, carrier_sums), load(cells, carrier_sums))
        leads, own = below(largest, size), pick(below(total, work.centre[row]), 2 * row, 2 * row + 1)
        mode, largest = pick(leads, own, mode), pick(leads, size, largest)
    return mode


@cache
def _compile(program: Program, binary: bool) -> Callable[..., None]:
    name, carrier_sums, peaks = register(program), program.carrier_sums, program.peaks

    def advance(
        arrays: PackedArrays,
        links: Links,
        work: Work,
        tables: Any,
        moves: Moves,
        first: int,
        stop: int,
        particles: Ints,
        seeds: Ints,
        bounds: Floats,
        scores: Floats,
        modes: Ints,
    ) -> None:
        change = work.change
        for word in range(len(particles)):
            own, own_seeds = particles[word], seeds[word]
            # Starting from the labels each time keeps rounding errors from building up.
            if binary:
                labels.enter(tables, own)
            else:
                residuals.enter(tables, own)
            for segment in range(len(work.segments)):
                clear_segment(name, work, segment)
            for row in range(len(work.rows)):
                set_row(name, arrays, work, row, tally_row(name, arrays, row, own if binary else tables.values, 0))

            for move in range(first, stop):
                if binary:
                    kept = labels.propose(tables, own, moves, move, own_seeds, change)
                else:
                    kept = residuals.propose(tables, own, moves, move, own_seeds, change)
                if not kept:
                    continue
                slots = 0
                for mover in range(moves.offsets[move + 1] - moves.offsets[move]):
                    person = moves.person[moves.offsets[move] + mover]
                    for link in range(links.offsets[person], links.offsets[person + 1]):
                        shift_row(name, arrays, work, links, link, mover, slots)
                        slots += 1
                state = start(name, arrays, 0)
                for segment in range(len(work.segments)):
                    state = add_segment(name, state, arrays, work, segment)
                kept &= passing(name, state, arrays, bounds, word)[0]
                if binary:
                    kept = labels.commit(tables, own, moves, move, change, kept)
                else:
                    kept = residuals.commit(tables, own, moves, move, change, kept)
                for slot in range(slots - 1, -1, -1):
                    restore_row(name, work, slot, kept)
            if not binary:
                residuals.toggle_held(tables, own)

            # A particle's mode is what leads its score, and in which direction: the running maximum's place if there
            # is one, and otherwise the row with the largest first term.
            state, mode = start(name, arrays, 0), pick(0, 0, 0)
            for segment in range(len(work.segments)):
                former, state = state[-1], add_segment(name, state, arrays, work, segment)
                if peaks:
                    mode = pick(below(former, state[-1]), pick(below(state[0], 0), 2 * segment, 2 * segment + 1), mode)
            if not peaks:
                mode = _leading_row(work, carrier_sums)
            store(modes, word, mode)
            store_scores(name, state, arrays, 0, scores, word * WORD)

    # Numba's cache can't see edits to the functions that this one calls.
    sources = sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
    advance.__qualname__ = f"advance_{name}_{sources.hexdigest()[:8]}_{'labels' if binary else 'values'}"
    return jit(advance, _nrt=False)


def _ends_segment(packed: PackedReduction) -> Flags:
    """The last row, and each row after which the running maximum can be more than -inf."""
    program, arrays = packed
    ends = np.arange(len(arrays.row_constants)) == len(arrays.row_constants) - 1
    probes = [np.array([[np.nan], [-1e100], [0], [1e100]])] * program.sums
    for running in evaluate(program.running, arrays.table, sum=probes, row=arrays.row_constants.T):
        ends |= np.atleast_2d(running != -np.inf).any(0)
    return ends


class Chain:
    def __init__(self, null: Labels | Residuals, rng: np.random.Generator) -> None:
        self.null, self.gene, self.rng = null, null.gene, rng
        self._packed = program, _ = packed = pack(self.gene.fold, singles=False)
        ends = _ends_segment(packed)
        self.segments = int(ends.sum())
        self._segment, self._last_row = ragged.offsets(ends)[:-1], np.flatnonzero(ends)
        self._centre = np.sum([tally.of(null.mean) for tally in self.gene.fold.rows.carrier_sums.values()], axis=0)
        self._tables, self._advance = null.tables(), _compile(program, isinstance(null, Labels))
        self._plan()

    def _plan(self) -> None:
        gene, program = self.gene, self._packed.program
        self._moves = moves = schedule(gene, self.rng, -(-_SCHEDULED // gene.size), mirrors=self.null.mirrors)
        self._next, slots = 0, int(ragged.sums(moves.offsets, np.diff(gene.links.offsets)[moves.person]).max())
        self._work = Work(
            self._segment,
            self._last_row,
            self._centre,
            rows=aligned(gene.rows, program.carrier_sums + program.sums),
            segments=aligned(self.segments, program.sums),
            change=aligned(np.diff(moves.offsets).max()),
            saved=aligned(slots, program.carrier_sums + 2 * program.sums),
            saved_row=np.empty(slots, np.int64),
        )

    def advance(self, particles: Ints, bounds: Floats, moves: int) -> tuple[Floats, Ints]:
        """Move the particles in place, each staying at or above its bound. Returns their scores and modes."""
        if self._next + moves > len(self._moves.kind):
            self._plan()
        first, self._next = self._next, min(self._next + moves, len(self._moves.kind))
        shape = len(particles), WORD
        seeds = self.rng.bit_generator.random_raw(len(bounds) // 2).view(np.uint32).reshape(shape)
        scores, modes = np.empty((1, 1, len(bounds))), np.empty(shape, np.int32)
        fold = self._packed.arrays, self.gene.links, self._work
        plan = self._tables, self._moves, first, self._next
        self._advance(*fold, *plan, particles, seeds, bounds.reshape(shape), scores, modes)
        return scores.ravel(), modes.ravel()
