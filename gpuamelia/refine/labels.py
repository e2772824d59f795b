"""The null of a case-control trait, for one gene's people: independent draws, and the steps of a Markov chain.

Everyone else in a stratum is its pool, and matters only through the chance that it holds the remaining cases.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import uint32 as u32
from scipy.special import expit

from gpuamelia import ragged
from gpuamelia.engine.permutations import WORD
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.counts import log_chances
from gpuamelia.refine.gene import Gene
from gpuamelia.refine.moves import SWAP, TRADE, Moves
from gpuamelia.refine.vectors import EVERY_LANE, aligned, below, gather, load, minus, pick, plus, store, times, uniform

_LARGEST_TABLE = 2**22  # past this, drawing the whole cohort is the better way


class Tables(NamedTuple):
    stratum: Ints
    odds: Floats
    log_pool: Floats  # for each stratum, by the cases among the gene's people
    pool_ratio: Floats  # two for each of those: how the pool's chance changes with one case more, and one fewer
    no_cases: Ints  # where each stratum starts in `log_pool`
    at: Floats  # strata x lanes: each particle's place in `log_pool`
    scratch: Floats  # 1 x lanes


@jit(_nrt=False)
def enter(tables: Tables, labels: Ints) -> None:
    for stratum in range(len(tables.at)):
        store(tables.at, stratum, tables.no_cases[stratum])
    for person in range(len(labels)):
        stratum = tables.stratum[person]
        store(tables.at, stratum, plus(load(tables.at, stratum), pick(labels[person, 0], 1, 0)))


@jit(_nrt=False, forceinline=True)
def propose(tables: Tables, labels: Ints, moves: Moves, move: int, seeds: Ints, change: Floats) -> int:
    first, stop, kind = moves.offsets[move], moves.offsets[move + 1], moves.kind[move]
    ratio, allowed = pick(0, 1, 1), EVERY_LANE
    for place in range(first, stop):
        person = moves.person[place]
        odds, cases = tables.odds[person], labels[person, 0]
        store(change, place - first, pick(cases, -1, 1))
        ratio = times(ratio, pick(cases, 1 / odds, odds))
    if kind == TRADE:
        index = plus(times(load(tables.at, tables.stratum[person]), 2), pick(cases, 1, 0))
        ratio = times(ratio, gather(tables.pool_ratio, index))
    elif kind == SWAP:
        allowed = np.int64(cases ^ labels[moves.person[first], 0])
    else:
        _mirror_ratio(tables, moves, first, stop, change)
        ratio = times(ratio, load(tables.scratch, 0))
    # Metropolis's rule, held below 1 at even odds, where it would only turn every label over and back.
    luck = uniform(seeds, move)
    return allowed & below(luck, ratio) & below(luck, times(plus(ratio, 1), 0.4))


@jit(_nrt=False)
def _mirror_ratio(tables: Tables, moves: Moves, first: int, stop: int, change: Floats) -> None:
    """How the pools' chances change, left in the scratch. The move's people come stratum by stratum."""
    log_ratio = gained = pick(0, 0, 0)
    for place in range(first, stop):
        stratum, gained = tables.stratum[moves.person[place]], plus(gained, load(change, place - first))
        if place + 1 == stop or tables.stratum[moves.person[place + 1]] != stratum:
            at = load(tables.at, stratum)
            step = minus(gather(tables.log_pool, plus(at, gained)), gather(tables.log_pool, at))
            log_ratio, gained = plus(log_ratio, step), pick(0, 0, 0)
    store(tables.scratch, 0, log_ratio)
    for lane in range(tables.scratch.shape[1]):
        tables.scratch[0, lane] = math.exp(tables.scratch[0, lane])


@jit(_nrt=False, forceinline=True)
def commit(tables: Tables, labels: Ints, moves: Moves, move: int, change: Floats, kept: int) -> int:
    first = moves.offsets[move]
    for place in range(first, moves.offsets[move + 1]):
        person = moves.person[place]
        stratum = tables.stratum[person]
        store(tables.at, stratum, plus(load(tables.at, stratum), pick(kept, load(change, place - first), 0)))
        labels[person, 0] ^= kept
    return kept


@jit(_nrt=False)
def _copy(particles: Ints, sources: Ints, targets: Ints) -> None:
    for k in range(len(sources)):
        source, target = particles[sources[k] // WORD], particles[targets[k] // WORD]
        take, put = u32(1 << sources[k] % WORD), u32(1 << targets[k] % WORD)
        for person in range(len(source)):
            target[person, 0] = (target[person, 0] & ~put) | (put if source[person, 0] & take else u32(0))


@jit(_nrt=False)
def _fill_chances(first: Ints, chance: Floats, pool: Floats, row: Ints, table: Floats) -> None:
    """Each person's chance of being a case, for each number of cases before them in their stratum."""
    for stratum in range(len(first) - 1):
        start = first[stratum] + stratum
        for person in range(first[stratum + 1] - 1, first[stratum] - 1, -1):
            for cases in range(row[person + 1] - row[person]):
                as_case = chance[person] * pool[start + cases + 1]
                either = as_case + (1 - chance[person]) * pool[start + cases]
                table[row[person] + cases] = as_case / either
                pool[start + cases] = either if either > 1e-280 else 0.0


@jit(_nrt=False)
def _draw(seeds: Ints, row: Ints, table: Floats, bits: Ints) -> None:
    for word in range(len(seeds)):
        cases = pick(0, 0, 0)
        for person in range(len(bits)):
            cases = times(cases, row[person + 1] - row[person] > 1)  # each stratum counts afresh
            drawn = below(uniform(seeds[word], person), gather(table, plus(cases, row[person])))
            bits[person, word], cases = drawn, plus(cases, pick(drawn, 1, 0))


class Labels:
    """Particles are uint32 words x people x 1, with a bit for each lane."""

    copy = staticmethod(_copy)
    mirrors = True

    def __init__(self, gene: Gene) -> None:
        self.gene, self.log_odds = gene, gene.strata.log_odds[gene.places]
        self._row = ragged.offsets(np.arange(gene.size) - gene.offsets[gene.stratum] + 1)
        self._own_table = self._row[-1] <= _LARGEST_TABLE
        self.bytes_each = gene.size / 8
        self.draw_cost = 0.7 * (gene.size if self._own_table else len(gene.strata.order))

    @cached_property
    def log_pools(self) -> list[Floats]:
        """For each stratum and k from 0, the log chance that the pool has all of the cases but k."""
        gene, pools = self.gene, []
        for own, stratum in enumerate(gene.own_strata):
            places, start, cases = (
                gene.places[gene.offsets[own] : gene.offsets[own + 1]],
                gene.start[own],
                gene.strata.cases[stratum],
            )
            others = np.delete(gene.strata.log_odds[start : gene.stop[own]], places - start)
            pools.append(log_chances(others, cases - len(places), cases)[::-1])
        return pools

    @cached_property
    def _table(self) -> Floats:
        pool = np.concatenate([np.exp(pool - pool.max()) for pool in self.log_pools])
        table = np.empty(self._row[-1])
        _fill_chances(self.gene.offsets, expit(self.log_odds), pool, self._row, table)
        return table

    def draw(self, rng: np.random.Generator, words: int) -> Ints:
        """As Permutations.draw gives them."""
        if not self._own_table:
            return self.gene.strata.permutations.draw(int(rng.integers(2**62)), words * WORD)[self.gene.people]
        bits = np.empty((self.gene.size, words), u32)
        _draw(rng.integers(2**32, size=(words, WORD), dtype=u32), self._row, self._table, bits)
        return bits

    def particles(self, rng: np.random.Generator, words: int) -> Ints:
        return self.draw(rng, words).T.copy().reshape(words, -1, 1)

    def tables(self) -> Tables:
        gene, log_pool = self.gene, np.concatenate(self.log_pools)
        # Entries that are NaN or span two strata stand for steps that no particle can take.
        with np.errstate(invalid="ignore", over="ignore"):
            ratio = np.exp(np.column_stack([np.roll(log_pool, -1), np.roll(log_pool, 1)]) - log_pool[:, None])
        strata = len(gene.own_strata)
        no_cases, at = gene.offsets[:-1] + np.arange(strata), aligned(strata)
        return Tables(gene.stratum, np.exp(self.log_odds), log_pool, ratio.ravel(), no_cases, at, aligned(1))

    @cached_property
    def mean(self) -> Floats:
        """Roughly, each person's mean label."""
        return expit(self.log_odds)
