"""The null of a quantitative trait, for one gene's people: independent draws, and the steps of a Markov chain.

A person holds a rank: a place among the residuals, which are sorted within each stratum.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32 as u32
from numpy import uint64 as u64

from gpuamelia.engine.permutations import WORD
from gpuamelia.engine.samplers import random_fraction
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.gene import Gene
from gpuamelia.refine.moves import SWAP, Moves
from gpuamelia.refine.vectors import (
    EVERY_LANE,
    aligned,
    below,
    gather,
    load,
    minus,
    pick,
    plus,
    store,
    times,
    uniform,
    whole,
)


class Tables(NamedTuple):
    residual: Floats
    start: Ints  # of each person's stratum
    stop: Ints
    held: Ints  # for each rank, a bit for each lane in which one of the gene's people has it
    values: Floats  # people x lanes
    offered: Ints  # 1 x lanes


@jit(_nrt=False)
def toggle_held(tables: Tables, ranks: Ints) -> None:
    """Mark a word's ranks, or clear its marks."""
    for person in range(len(ranks)):
        for lane in range(ranks.shape[1]):
            tables.held[u32(ranks[person, lane])] ^= 1 << lane


@jit(_nrt=False)
def enter(tables: Tables, ranks: Ints) -> None:
    toggle_held(tables, ranks)
    for person in range(len(ranks)):
        store(tables.values, person, gather(tables.residual, load(ranks, person)))


@jit(_nrt=False, forceinline=True)
def propose(tables: Tables, ranks: Ints, moves: Moves, move: int, seeds: Ints, change: Floats) -> int:
    person = moves.person[moves.offsets[move]]
    if moves.kind[move] == SWAP:
        values = load(tables.values, moves.person[moves.offsets[move] + 1])
        store(change, 1, minus(load(tables.values, person), values))
    else:
        # A step of up to `reach` ranks either way, round the ends of the stratum.
        start, stop = tables.start[person], tables.stop[person]
        reach = int(moves.reach[move] * (stop - start - 1) / 2) + 1
        rank = plus(load(ranks, person), minus(whole(times(uniform(seeds, move), 2 * reach + 1)), reach))
        rank = plus(rank, pick(below(rank, start), stop - start, pick(below(rank, stop), 0, start - stop)))
        store(tables.offered, 0, rank)
        values = gather(tables.residual, rank)
    store(change, 0, minus(values, load(tables.values, person)))
    return EVERY_LANE


@jit(_nrt=False, forceinline=True)
def commit(tables: Tables, ranks: Ints, moves: Moves, move: int, change: Floats, kept: int) -> int:
    """A trade fails in the lanes where another of the gene's people has the rank."""
    person, other = moves.person[moves.offsets[move]], moves.person[moves.offsets[move + 1] - 1]
    if moves.kind[move] == SWAP:
        offered = load(ranks, other)
        store(ranks, other, pick(kept, load(ranks, person), offered))
        store(tables.values, other, plus(load(tables.values, other), pick(kept, load(change, 1), 0)))
    else:
        wished, kept, offered = kept, 0, load(tables.offered, 0)
        for lane in range(ranks.shape[1]):
            new = u32(tables.offered[0, lane])
            bit = wished & ~tables.held[new] & (1 << lane)
            tables.held[new] ^= bit
            tables.held[u32(ranks[u64(person), lane])] ^= bit
            kept |= bit
    store(ranks, person, pick(kept, offered, load(ranks, person)))
    store(tables.values, person, plus(load(tables.values, person), pick(kept, load(change, 0), 0)))
    return kept


@jit(_nrt=False)
def _copy(particles: Ints, sources: Ints, targets: Ints) -> None:
    for k in range(len(sources)):
        source, target = particles[sources[k] // WORD], particles[targets[k] // WORD]
        take, put = u64(sources[k] % WORD), u64(targets[k] % WORD)
        for person in range(len(source)):
            target[person, put] = source[person, take]


@jit(_nrt=False)
def _draw(key: u64, own: Ints, stop: Ints, deck: Ints, ranks: Ints) -> None:
    """The first steps of a Fisher-Yates shuffle, which is uniform whatever order the last one left."""
    for draw in range(len(ranks)):
        for person in range(len(own)):
            here = own[person]
            there = u64(here + int(random_fraction(key, draw * len(own) + person) * (stop[person] - here)))
            ranks[draw, person] = deck[there]
            deck[there] = deck[here]
            deck[here] = ranks[draw, person]


class Residuals:
    """Particles are int32 ranks, words x people x lanes."""

    copy = staticmethod(_copy)
    mirrors = False

    def __init__(self, gene: Gene) -> None:
        self.gene, self.residual = gene, gene.strata.residual
        self.start, self.stop = gene.start[gene.stratum], gene.stop[gene.stratum]
        self.bytes_each = 4.0 * gene.size
        self.draw_cost = 5.0 * gene.size
        self._deck = np.arange(len(self.residual), dtype=np.int32)

    def _ranks(self, rng: np.random.Generator, words: int) -> Ints:
        gene, ranks = self.gene, np.empty((words * WORD, self.gene.size), np.int32)
        own = self.start + np.arange(gene.size) - gene.offsets[gene.stratum]
        _draw(rng.integers(2**64, dtype=u64), own, self.stop, self._deck, ranks)
        return ranks

    def draw(self, rng: np.random.Generator, words: int) -> Floats:
        """As Permutations.draw gives them."""
        return self.residual[self._ranks(rng, words).T.copy()]

    def particles(self, rng: np.random.Generator, words: int) -> Ints:
        return self._ranks(rng, words).reshape(words, WORD, -1).transpose(0, 2, 1).copy()

    def tables(self) -> Tables:
        held, offered = np.zeros(len(self.residual), u32), np.empty((1, WORD), np.int32)
        return Tables(self.residual, self.start, self.stop, held, aligned(self.gene.size), offered)

    @property
    def mean(self) -> Floats:
        """Roughly, each person's mean residual."""
        return np.zeros(self.gene.size)
