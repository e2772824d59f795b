"""One population of particles, each a permutation, climbing through levels of the score to a threshold.

At each level the lower particles are replaced by copies of the higher ones, and a Markov chain moves the copies apart.
The product of the shares that survive is an unbiased estimate of the chance of reaching the threshold.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuamelia.engine.numpy_backend import TIE_TOLERANCE
from gpuamelia.engine.permutations import WORD
from gpuamelia.model import Floats, Ints
from gpuamelia.refine.chain import Chain
from gpuamelia.refine.estimate import SMALLEST_P

SURVIVING = 0.3
SWEEPS = 0.5
MINOR = 0.25
FEWEST_MOVES = 40
_PATIENCE = 15  # levels within one tied score, after which a population is taken to be trapped


class Run(NamedTuple):
    particles: int
    log_p: float  # if trapped, an upper bound
    shares: Floats  # of the estimate, by the first particle that it descends from; empty if trapped


def moves_a_level(people: int) -> int:
    return int(FEWEST_MOVES + SWEEPS * people)


def climb(chain: Chain, threshold: float, words: int) -> Run:
    rng, size, scale = chain.rng, words * WORD, chain.gene.fold.parts[0].scale[0]
    particles = chain.null.particles(rng, words)
    scores, modes = chain.advance(particles, np.zeros(size), 0)
    weight, family, log_p = np.full(size, 1 / size), np.arange(size), 0.0
    # A tie is broken by a uniform number for each particle. Within the tied band, only those below `open_share` pass.
    low, high, open_share, stuck, log_p_on_arrival = -np.inf, -np.inf, 1.0, 0, 0.0
    while log_p > math.log(SMALLEST_P):
        order = np.argsort(-scores)
        level = scores[order[np.searchsorted(np.cumsum(weight[order]), SURVIVING)]]
        if level >= threshold:
            weight = weight * (scores >= threshold)
            return Run(size, log_p + math.log(weight.sum()), np.bincount(family, weight) / weight.sum())
        luck = rng.random(size) * np.where(scores <= high, open_share, 1)
        if level > high:
            margin = min(TIE_TOLERANCE * max(abs(level), scale), threshold - level) / 2
            low, high, stuck, log_p_on_arrival = (
                max(level - margin, np.nextafter(high, np.inf)),
                level + margin,
                0,
                log_p,
            )
        elif (stuck := stuck + 1) > _PATIENCE:
            return Run(size, log_p_on_arrival, np.zeros(0))
        alive, tied = scores > high, np.flatnonzero((scores >= (-np.inf if stuck else low)) & (scores <= high))
        tied = tied[np.argsort(luck[tied])]
        passed = min(np.searchsorted(np.cumsum(weight[tied]), SURVIVING - weight @ alive), len(tied) - 1)
        if not passed and not alive.any():
            passed = 1
        open_share = luck[tied[passed]] if passed < len(tied) else 1.0
        alive[tied[:passed]] = True
        log_p += math.log(weight @ alive)

        parent, weight = _resample(weight * alive, modes, rng)
        replaced = np.flatnonzero(parent != np.arange(size))
        chain.null.copy(particles, parent[replaced], replaced)
        family = family[parent]
        may_tie = (scores[parent] <= high) | (rng.random(size) < open_share)
        bounds = np.where(may_tie, low, np.nextafter(high, np.inf))
        scores, modes = chain.advance(particles, bounds, moves_a_level(chain.gene.size))
    return Run(size, log_p, np.bincount(family, weight))


def _resample(weight: Floats, modes: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each place's parent, which is itself if it has any children, and the new weights.

    Rare modes get more than their share of the particles, at lower weights: one that is far behind at 1e-10 can be all
    that counts at 1e-40.
    """
    size, of_mode = len(weight), np.bincount(modes, weight) / weight.sum()
    present = of_mode > 0
    boost = (1 - MINOR + np.divide(MINOR / present.sum(), of_mode, out=np.ones(len(of_mode)), where=present))[modes]
    due = np.cumsum(weight * boost)
    children = np.diff(np.floor(due / due[-1] * size + rng.random() * (1 - 1e-9)), prepend=0).astype(np.int64)
    parent = np.arange(size)
    parent[children == 0] = np.repeat(parent, np.maximum(children - 1, 0))
    weight = 1 / boost[parent]
    return parent, weight / weight.sum()
