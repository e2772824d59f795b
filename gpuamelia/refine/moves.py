"""The moves of the Markov chain. The 32 particles of a word try the same move, each with its own random numbers.

A word of case-control particles is people x 1 of uint32, with a bit for each particle. A word of quantitative ones is
people x 32 of int32, which are the ranks of the residuals that they hold.

A proposal writes each mover's change of value, and returns the lanes in which it can be made with the log of its
Metropolis-Hastings ratio under the plain law. A commit makes the move in the lanes that accepted it.

The compiled functions are also printed as CUDA, so they keep to the Python that `engine/cuda_printer.py` knows.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.draws import WORD
from gpuamelia.engine.simd import (
    EVERY_LANE,
    aligned,
    flags_at,
    gather,
    load,
    log,
    spread,
    store,
    toggle_flags,
    truncate,
    uniform,
    where,
)
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.case_law import CaseLaw
from gpuamelia.refine.gene_people import GenePeople

TRADE = 0  # one person trades their value with the pool
SWAP = 1  # two people of a stratum trade with each other
MIRROR = 2  # a row's cases and controls change places, which carries it between risk and protection
LEAP = 3  # one person takes one of their stratum's most extreme residuals, or gives it up

_LEAST_SWAP_SHARE = 0.15  # it is more where the pool is small
_MIRROR_SHARE = 0.1  # of the rows, in each sweep
_LARGEST_MIRROR = 2**13  # links, each of which needs room to be undone
_LEAST_LEAP_SHARE = 0.1


class Moves(NamedTuple):
    """Some planned moves, each with the people whose values it changes."""

    kind: Ints
    offsets: Ints  # of each move's people
    person: Ints
    # For residuals: the share of the stratum that a trade chooses from, or that a leap counts as extreme. A negative
    # share means the lowest residuals.
    reach: Floats


def schedule(gene: GenePeople, rng: np.random.Generator, sweeps: int) -> Moves:
    """Return the moves of some sweeps. Each sweep gives every person a move, in random order."""
    person = rng.permuted(np.tile(np.arange(gene.size), (sweeps, 1)), axis=1).ravel()
    count = len(person)
    stratum = gene.stratum[person]
    start = gene.stratum_offsets[stratum]
    in_gene = np.diff(gene.stratum_offsets)[stratum]
    everyone = gene.stratum_sizes[stratum]
    is_swap = (rng.random(count) < np.clip(in_gene / everyone, _LEAST_SWAP_SHARE, 0.8)) & (in_gene > 1)
    partner = start + (person - start + rng.integers(1, np.maximum(in_gene, 2))) % in_gene
    movers = np.column_stack([person, partner])[np.column_stack([np.ones(count, bool), is_swap])]
    moves = Moves(np.where(is_swap, SWAP, TRADE), ragged.offsets(1 + is_swap), movers, np.ones(count))
    if gene.scheme.binary:
        return _with_mirrors(moves, gene, rng, sweeps)

    # Far out in the tail, a few carriers all hold extreme residuals, and only a near neighbour will do instead.
    few_carriers = 30 / (30 + gene.size)
    is_near = rng.random(count) < few_carriers
    is_leap = ~is_swap & (rng.random(count) < max(few_carriers / 2, _LEAST_LEAP_SHARE))
    reach = np.where(is_near | is_leap, everyone ** -rng.random(count), 1.0)
    reach[is_leap] *= rng.choice([-1, 1], np.count_nonzero(is_leap))
    return moves._replace(kind=np.where(is_leap, LEAP, moves.kind), reach=reach)


def _with_mirrors(moves: Moves, gene: GenePeople, rng: np.random.Generator, sweeps: int) -> Moves:
    """Return the moves, with mirrors of some rows put in among them."""
    count = len(moves.kind)
    row_sizes = np.bincount(gene.links.row, minlength=gene.rows)
    people_by_row = ragged.owners(gene.links.offsets)[np.argsort(gene.links.row, kind="stable")]
    links_moved = ragged.sums(ragged.offsets(row_sizes), np.diff(gene.links.offsets)[people_by_row])
    worth_trying = (row_sizes > 1) & (links_moved <= _LARGEST_MIRROR)
    rows = np.nonzero((rng.random((sweeps, gene.rows)) < _MIRROR_SHARE) & worth_trying)[1]
    kind = np.append(moves.kind, np.full(len(rows), MIRROR))
    lengths = np.append(np.diff(moves.offsets), row_sizes[rows])
    movers = np.append(moves.person, people_by_row[ragged.take(ragged.offsets(row_sizes), rows)[1]])
    order = np.argsort(np.append(np.arange(count), rng.integers(count, size=len(rows))), kind="stable")
    offsets, entries = ragged.take(ragged.offsets(lengths), order)
    return Moves(kind[order], offsets, movers[entries], np.ones(len(order)))


class CaseTables(NamedTuple):
    """What the moves need to know of a case-control trait's law. See `CaseLaw`."""

    stratum: Ints  # of each person
    log_odds: Floats
    log_pool: Floats
    pool_offsets: Ints
    pool_index: Floats  # strata x lanes: each particle's entry of `log_pool`

    @classmethod
    def of(cls, law: CaseLaw) -> "CaseTables":
        strata = len(law.gene.cohort_strata)
        return cls(law.gene.stratum, law.log_odds, law.log_pool, law.pool_offsets, aligned(strata))

    @property
    def scratch(self) -> tuple[np.ndarray, ...]:
        """The arrays that the moves write to."""
        return (self.pool_index,)


@jit(_nrt=False, inner=True)
def enter_cases(tables: CaseTables, labels: Ints) -> None:
    """Set the tables up for a word of particles."""
    for stratum in range(len(tables.pool_index)):
        store(tables.pool_index, stratum, tables.pool_offsets[stratum])
    for person in range(len(labels)):
        stratum = tables.stratum[person]
        store(tables.pool_index, stratum, load(tables.pool_index, stratum) + where(labels[person, 0], 1, 0))


@jit(_nrt=False, inner=True, forceinline=True)
def propose_cases(tables: CaseTables, labels: Ints, moves: Moves, move: int, changes: Floats) -> tuple[int, Any]:
    """Propose to turn each mover's label over. The movers come stratum by stratum."""
    start = moves.offsets[move]
    stop = moves.offsets[move + 1]
    is_swap = moves.kind[move] == SWAP
    log_ratio = spread(0)
    gained = spread(0)
    for index in range(start, stop):
        person = moves.person[index]
        stratum = tables.stratum[person]
        change = where(labels[person, 0], -1, 1)
        store(changes, index - start, change)
        log_ratio += change * tables.log_odds[person]
        gained += change
        if not is_swap and (index + 1 == stop or tables.stratum[moves.person[index + 1]] != stratum):
            before = load(tables.pool_index, stratum)
            log_ratio += gather(tables.log_pool, before + gained) - gather(tables.log_pool, before)
            gained = spread(0)
    return (abs(gained) < 0.5), log_ratio


@jit(_nrt=False, inner=True, forceinline=True)
def commit_cases(tables: CaseTables, labels: Ints, moves: Moves, move: int, changes: Floats, accepted: int) -> None:
    """Turn the movers' labels over in the lanes that accepted the move."""
    start = moves.offsets[move]
    for index in range(start, moves.offsets[move + 1]):
        person = moves.person[index]
        stratum = tables.stratum[person]
        gained = where(accepted, load(changes, index - start), 0)
        store(tables.pool_index, stratum, load(tables.pool_index, stratum) + gained)
        labels[person, 0] ^= accepted


class ResidualTables(NamedTuple):
    """What the moves need to know of a quantitative trait's residuals, and which of them a word's particles hold."""

    residuals: Floats  # by rank
    start: Ints  # the first rank of each person's stratum
    size: Ints  # of each person's stratum
    held: Ints  # for each rank, the lanes in which one of the gene's people has it
    values: Floats  # people x lanes
    offered: Ints  # 1 x lanes: the ranks that were last proposed

    @classmethod
    def of(cls, gene: GenePeople) -> "ResidualTables":
        return cls(
            residuals=gene.cohort.sorted_values,
            start=gene.cohort.stratum_offsets[gene.cohort_strata][gene.stratum],
            size=gene.stratum_sizes[gene.stratum],
            held=np.zeros(len(gene.scheme), np.uint32),
            values=aligned(gene.size),
            offered=np.empty((1, WORD), np.int32),
        )

    @property
    def scratch(self) -> tuple[np.ndarray, ...]:
        """The arrays that the moves write to."""
        return self.held, self.values, self.offered


@jit(_nrt=False, inner=True)
def toggle_held(tables: ResidualTables, ranks: Ints) -> None:
    """Mark the ranks that a word of particles holds, or clear those marks."""
    for person in range(len(ranks)):
        toggle_flags(tables.held, ranks[person], EVERY_LANE)


@jit(_nrt=False, inner=True)
def enter_residuals(tables: ResidualTables, ranks: Ints) -> None:
    """Set the tables up for a word of particles."""
    toggle_held(tables, ranks)
    for person in range(len(ranks)):
        store(tables.values, person, gather(tables.residuals, load(ranks, person)))


@jit(_nrt=False, inner=True, forceinline=True)
def propose_residuals(
    tables: ResidualTables, ranks: Ints, moves: Moves, move: int, seeds: Ints, changes: Floats
) -> tuple[int, Any]:
    """Propose to give the mover another residual: a partner's, or one from the pool."""
    person = moves.person[moves.offsets[move]]
    value = load(tables.values, person)
    log_ratio = spread(0)
    if moves.kind[move] == SWAP:
        change = load(tables.values, moves.person[moves.offsets[move] + 1]) - value
        store(changes, 0, change)
        store(changes, 1, -change)
        return EVERY_LANE, log_ratio

    size = tables.size[person]
    reach = moves.reach[move]
    old = load(ranks, person) - tables.start[person]
    uniform_number = uniform(seeds, 2 * move + 1)
    offered = spread(tables.start[person])
    if moves.kind[move] == LEAP:
        # From among the extreme ranks the leap is to any rank, and from elsewhere it is to an extreme one.
        extreme = max(int(abs(reach) * size), 1)
        was_extreme = (old if reach < 0 else size - 1 - old) < extreme
        from_end = truncate(uniform_number * where(was_extreme, size, extreme))
        offered += from_end if reach < 0 else size - 1 - from_end
        log_choices = log(spread(size / extreme))
        log_ratio = where(was_extreme, log_choices, 0) - where(from_end < extreme, log_choices, 0)
    else:
        # A step either way, round the ends of the stratum.
        longest = int(reach * (size - 1) / 2) + 1
        stepped = old + truncate(uniform_number * (2 * longest + 1)) - longest
        offered += stepped + where(stepped < 0, size, where(stepped < size, 0, -size))
    store(tables.offered, 0, offered)
    store(changes, 0, gather(tables.residuals, offered) - value)
    return EVERY_LANE & ~flags_at(tables.held, tables.offered[0]), log_ratio


@jit(_nrt=False, inner=True, forceinline=True)
def commit_residuals(tables: ResidualTables, ranks: Ints, moves: Moves, move: int, accepted: int) -> None:
    """Give the movers their proposed residuals in the lanes that accepted the move."""
    person = moves.person[moves.offsets[move]]
    if moves.kind[move] == SWAP:
        other = moves.person[moves.offsets[move] + 1]
        _swap_rows(ranks, person, other, accepted)
        _swap_rows(tables.values, person, other, accepted)
        return
    toggle_flags(tables.held, tables.offered[0], accepted)
    toggle_flags(tables.held, ranks[person], accepted)
    rank = where(accepted, load(tables.offered, 0), load(ranks, person))
    store(ranks, person, rank)
    store(tables.values, person, gather(tables.residuals, rank))


@jit(_nrt=False, inner=True, forceinline=True)
def _swap_rows(array: np.ndarray, first: int, second: int, lanes: int) -> None:
    of_first = load(array, first)
    of_second = load(array, second)
    store(array, first, where(lanes, of_second, of_first))
    store(array, second, where(lanes, of_first, of_second))


def as_words(states: np.ndarray, binary: bool) -> Ints:
    """Return particles x people as words of particles."""
    by_word = states.reshape(-1, WORD, states.shape[1]).transpose(0, 2, 1).copy()
    return np.packbits(by_word, axis=2, bitorder="little").view(np.uint32) if binary else by_word


@jit(_nrt=False)
def copy_cases(words: Ints, sources: Ints, targets: Ints) -> None:
    """Replace each target particle by a copy of its source."""
    for index in range(len(sources)):
        source = words[sources[index] // WORD]
        target = words[targets[index] // WORD]
        source_bit = np.uint32(1 << sources[index] % WORD)
        target_bit = np.uint32(1 << targets[index] % WORD)
        for person in range(len(source)):
            copied = target_bit if source[person, 0] & source_bit else np.uint32(0)
            target[person, 0] = (target[person, 0] & ~target_bit) | copied


def copy_residuals(words: Ints, sources: Ints, targets: Ints) -> None:
    """Replace each target particle by a copy of its source."""
    words[targets // WORD, :, targets % WORD] = words[sources // WORD, :, sources % WORD]
