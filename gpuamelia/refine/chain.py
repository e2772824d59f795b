"""A Metropolis-Hastings chain that keeps a gene's null, reweighted towards high scores or held above a bound.

The compiled functions are also printed as CUDA, so they keep to the Python that `engine/cuda_printer.py` knows.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine import cuda_source
from gpuamelia.engine.draws import WORD
from gpuamelia.engine.gpu import kernel_source
from gpuamelia.engine.llvm import register
from gpuamelia.engine.numba_reduction import start_gene, sum_carriers
from gpuamelia.engine.numpy_ops import evaluate
from gpuamelia.engine.packing import PackedArrays, PackedReduction
from gpuamelia.engine.program import Program
from gpuamelia.engine.simd import aligned, load, log, maximum, spread, store, uniform, where
from gpuamelia.engine.words_call import Runner, WordsCall, run_on_cpu
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.refine import moves as move_steps
from gpuamelia.refine.case_law import CaseLaw
from gpuamelia.refine.chain_steps import ChainState, add_segment, restore_row, score_of, set_row, shift_row
from gpuamelia.refine.gene_null import GeneNull, Reweighting
from gpuamelia.refine.gene_people import Links
from gpuamelia.refine.moves import CaseTables, Moves, ResidualTables

_FEWEST_SCHEDULED = 4096  # moves that are planned at a time


class Attraction(NamedTuple):
    """Multiplies an outcome's chance by exp(power x height). A power of 0 leaves the null as it is.

    The height is the log of (score - origin) / (ceiling - origin), with the score held between floor and ceiling.
    """

    power: float = 0.0
    origin: float = 0.0
    floor: float = 1.0
    ceiling: float = 1.0

    def heights(self, scores: Floats) -> Floats:
        """Return each score's height, which is 0 at the ceiling and negative below it."""
        return np.log((np.clip(scores, self.floor, self.ceiling) - self.origin) / (self.ceiling - self.origin))


@jit(_nrt=False, inner=True, forceinline=True)
def _height(attraction: Attraction, score: Any) -> Any:
    """Return what `Attraction.heights` does, for lanes of scores."""
    held = where(score < attraction.ceiling, maximum(score, attraction.floor), attraction.ceiling)
    return log((held - attraction.origin) * (1 / (attraction.ceiling - attraction.origin)))


@jit(_nrt=False, inner=True, forceinline=True)
def _accepts(log_ratio: Any, uniform_number: Any) -> int:
    """Return the lanes that accept a move, by Metropolis's rule.

    A move between equally likely outcomes is refused now and then, or a sweep at even odds would only turn every label
    over. The same is taken off a move and its reverse, so the balance holds.
    """
    reluctance = maximum(0.25 - abs(log_ratio) * 0.5, 0)
    return log(uniform_number) + reluctance + maximum(-log_ratio, 0) < 0


@jit(_nrt=False, inner=True, forceinline=True)
def _reweighting_gain(reweighting: Reweighting, work: ChainState, moves: Moves, move: int) -> Any:
    """Return the change that a proposed move makes in the log of the reweighting."""
    start = moves.offsets[move]
    stop = moves.offsets[move + 1]
    gain = spread(0)
    for index in range(start, stop):
        gain += load(work.changes, index - start) * reweighting.slopes[moves.person[index]]
    for direction in range(len(work.imbalance)):
        before = load(work.imbalance, direction)
        after = before
        for index in range(start, stop):
            after += load(work.changes, index - start) * reweighting.loadings[direction, moves.person[index]]
        store(work.proposed_imbalance, direction, after)
        gain += (before * before - after * after) * 0.5
    return gain


@jit(_nrt=False, inner=True)
def _leading_row(work: ChainState, carrier_sums: int) -> Any:
    """Return twice the number of the row with the largest first term, plus 1 if its carriers are above their mean."""
    mode = spread(0)
    largest = spread(0)
    for row in range(len(work.rows)):
        cells = work.rows[row]
        total = spread(0)
        for k in range(carrier_sums):
            total += load(cells, k)
        size = abs(load(cells, carrier_sums))
        leads = size > largest
        mode = where(leads, where(total < work.row_means[row], 2 * row, 2 * row + 1), mode)
        largest = where(leads, size, largest)
    return mode


@cache
def _compile(program: Program, binary: bool) -> Callable[..., None]:
    """Return the function that moves words of particles, for one statistic and one kind of trait."""
    name = register(program)
    carrier_sums = program.carrier_sums
    sums = program.sums
    has_peak = program.peaks > 0
    peak = sums + program.peaks - 1  # its index in the gene's state

    def advance(
        first_word: int,
        word_step: int,
        arrays: PackedArrays,
        links: Links,
        work: ChainState,
        tables: Any,
        reweighting: Reweighting,
        row_limits: Floats,
        attraction: Attraction,
        moves: Moves,
        first_move: int,
        stop_move: int,
        words: Ints,
        seeds: Ints,
        bounds: Floats,
        scores: Floats,
        modes: Ints,
    ) -> None:
        for word in range(first_word, len(words), word_step):
            particles = words[word]
            # Starting from the values each time keeps rounding errors from building up.
            if binary:
                move_steps.enter_cases(tables, particles)
            else:
                move_steps.enter_residuals(tables, particles)
            for segment in range(len(work.segments)):
                for k in range(sums):
                    store(work.segments[segment], k, 0)
            for row in range(len(work.rows)):
                totals = sum_carriers(name, arrays, row, particles if binary else tables.values, 0)
                set_row(name, arrays, work, row, totals)
            for direction in range(len(work.imbalance)):
                imbalance = spread(-reweighting.centre[direction])
                for person in range(len(particles)):
                    value = where(particles[person, 0], 1, 0) if binary else load(tables.values, person)
                    imbalance += value * reweighting.loadings[direction, person]
                store(work.imbalance, direction, imbalance)
            state = start_gene(name, arrays, 0)
            for segment in range(len(work.segments)):
                state = add_segment(name, state, arrays, work, segment)
            height = _height(attraction, score_of(name, state, arrays))

            for move in range(first_move, stop_move):
                if binary:
                    accepted, log_ratio = move_steps.propose_cases(tables, particles, moves, move, work.changes)
                else:
                    accepted, log_ratio = move_steps.propose_residuals(
                        tables, particles, moves, move, seeds[word], work.changes
                    )
                log_ratio += _reweighting_gain(reweighting, work, moves, move)
                slots = 0
                for mover in range(moves.offsets[move + 1] - moves.offsets[move]):
                    person = moves.person[moves.offsets[move] + mover]
                    for link in range(links.offsets[person], links.offsets[person + 1]):
                        shift_row(name, arrays, work, links, link, load(work.changes, mover), slots)
                        slots += 1
                for slot in range(slots if len(row_limits) else 0):
                    row = work.saved_row[slot]
                    first_sum = load(work.rows[row], 0)
                    accepted &= (first_sum >= row_limits[row, 0]) & (first_sum <= row_limits[row, 1])
                state = start_gene(name, arrays, 0)
                for segment in range(len(work.segments)):
                    state = add_segment(name, state, arrays, work, segment)
                score = score_of(name, state, arrays)
                new_height = height
                if attraction.power:
                    new_height = _height(attraction, score)
                    log_ratio += (new_height - height) * attraction.power
                accepted &= (score >= load(bounds, word)) & _accepts(log_ratio, uniform(seeds[word], 2 * move))

                height = where(accepted, new_height, height)
                if binary:
                    move_steps.commit_cases(tables, particles, moves, move, work.changes, accepted)
                else:
                    move_steps.commit_residuals(tables, particles, moves, move, accepted)
                for direction in range(len(work.imbalance)):
                    proposed = load(work.proposed_imbalance, direction)
                    store(work.imbalance, direction, where(accepted, proposed, load(work.imbalance, direction)))
                for slot in range(slots - 1, -1, -1):
                    restore_row(name, work, slot, accepted)
            if not binary:
                move_steps.toggle_held(tables, particles)

            # A particle's mode is what leads its score, and in which direction: the segment of the running maximum if
            # there is one, and otherwise a row.
            state = start_gene(name, arrays, 0)
            mode = spread(0) if has_peak else _leading_row(work, carrier_sums)
            for segment in range(len(work.segments)):
                former_peak = state[peak]
                state = add_segment(name, state, arrays, work, segment)
                if has_peak:
                    mode = where(state[peak] > former_peak, where(state[0] < 0, 2 * segment, 2 * segment + 1), mode)
            store(modes, word, mode)
            store(scores, word, score_of(name, state, arrays))

    # A cache file of its own, as processes that add different entries to one index can mix them up.
    advance.__qualname__ = f"advance_{name}_{'labels' if binary else 'values'}"
    return jit(advance, _nrt=False)


def _cuda_twins(program: Program, binary: bool) -> str:
    """Return the CUDA for the steps that `advance` takes on a gene's rows."""
    return f"{cuda_source.prelude(program, binary, lanes=1)}\n{kernel_source('chain_steps.cu')}"


def _ends_segment(packed: PackedReduction) -> Flags:
    """Return a flag for the last row, and for each row after which the running maximum can be more than -inf."""
    program, arrays = packed
    ends = np.arange(len(arrays.row_constants)) == len(arrays.row_constants) - 1
    probes = [np.array([[np.nan], [-1e100], [0], [1e100]])] * program.sums
    for running in evaluate(program.running, arrays.table, sum=probes, row=arrays.row_constants.T):
        ends |= np.atleast_2d(running != -np.inf).any(axis=0)
    return ends


class Chain:
    """Moves a gene's particles by the moves of `moves.py`, which it plans some thousands at a time.

    `row_limits`, if given, is rows x 2: the least and the most that each row's first carrier sum may become. `runner`
    decides where the moves are made.
    """

    def __init__(
        self, null: GeneNull, rng: np.random.Generator, row_limits: Floats | None = None, runner: Runner = run_on_cpu
    ) -> None:
        self.null = null
        self.rng = rng
        self._runner = runner
        gene = null.gene
        # A few carriers need many tries to find the residuals that matter, among so many.
        self.moves_a_step = (40 if null.binary else 200) + gene.size * 7 // 10
        self._row_limits = np.empty((0, 2)) if row_limits is None else row_limits
        self._reweighting = Reweighting(*map(np.ascontiguousarray, null.reweighting))
        self._tables = CaseTables.of(null.law) if isinstance(null.law, CaseLaw) else ResidualTables.of(gene)
        self._ends_segment = _ends_segment(gene.packed)
        carrier_sums = gene.reduction.rows.carrier_sums.values()
        self._row_means = np.sum([carriers.of(gene.expected) for carriers in carrier_sums], axis=0)
        self._advance = _compile(gene.packed.program, null.binary)
        self._cuda_twins = partial(_cuda_twins, gene.packed.program, null.binary)
        self._plan()

    def _plan(self) -> None:
        """Schedule more moves, and make room for the largest of them."""
        gene = self.null.gene
        program = gene.packed.program
        moves = move_steps.schedule(gene, self.rng, max(_FEWEST_SCHEDULED // gene.size, 3))
        self._moves = moves
        self._next_move = 0
        slots = int(ragged.sums(moves.offsets, np.diff(gene.links.offsets)[moves.person]).max())
        directions = len(self._reweighting.centre)
        self._work = ChainState(
            segment=ragged.offsets(self._ends_segment)[:-1],
            last_row=np.flatnonzero(self._ends_segment),
            row_means=self._row_means,
            rows=aligned(gene.rows, program.carrier_sums + program.sums),
            segments=aligned(int(self._ends_segment.sum()), program.sums),
            changes=aligned(np.diff(moves.offsets).max()),
            imbalance=aligned(directions),
            proposed_imbalance=aligned(directions),
            saved=aligned(slots, program.carrier_sums + 2 * program.sums),
            saved_row=np.empty(slots, np.int64),
        )

    def advance(self, words: Ints, moves: int, attraction: Attraction, bounds: Floats) -> tuple[Floats, Ints]:
        """Move the particles in place, each to scores no lower than its bound. Return their scores and modes."""
        if self._next_move + moves > len(self._moves.kind):
            self._plan()
        first_move = self._next_move
        self._next_move = min(first_move + moves, len(self._moves.kind))
        shape = len(words), WORD
        seeds = self.rng.integers(2**32, size=shape, dtype=np.uint32)
        scores = np.empty(shape)
        modes = np.empty(shape, np.int32)
        gene = self.null.gene
        statistic = gene.packed.arrays, gene.links, self._work
        target = self._tables, self._reweighting, self._row_limits, attraction
        schedule = self._moves, first_move, self._next_move
        particles = words, seeds, bounds.reshape(shape), scores, modes
        arguments = *statistic, *target, *schedule, *particles
        scratch = self._work.scratch + self._tables.scratch
        self._runner(WordsCall(self._advance, self._cuda_twins, arguments, len(words), particles, scratch))
        return scores.ravel(), modes.ravel()
