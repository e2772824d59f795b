"""One population of particles, each a permutation, climbing through levels of the score to a threshold.

At each level the lower particles are replaced by copies of the higher ones, and a Markov chain moves the copies apart.
The product of the shares that survive estimates the chance of reaching the threshold.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuamelia.engine.numpy_backend import TIE_TOLERANCE
from gpuamelia.engine.permutations import WORD
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.refine.chain import Chain
from gpuamelia.refine.estimate import SMALLEST_P

SURVIVING = 0.35  # the share of the weight that passes each level
ENOUGH_FAMILIES = 8  # for their spread to measure an error
_SPREAD_EVENLY = 0.2  # the share of particles that is divided equally among the modes
_SHALLOW = 15  # levels in which modes still mix freely, and need no care
_PATIENCE = 20  # levels within one tied score, after which a population is taken to be trapped


class Run(NamedTuple):
    particles: int
    log_p: float  # if trapped, the chance of getting that far
    shares: np.ndarray  # of the estimate, by the first particle that it descends from; empty if trapped
    variance: float  # of log_p, summed over stretches of levels that are each short enough to keep enough families


def moves_a_level(people: int) -> int:
    return 40 + people * 7 // 10


def spread(shares: np.ndarray, particles: int) -> tuple[float, float]:
    """How many families an estimate rests on, in effect, and its relative variance.

    The families are nearly independent, so this is the usual error of a mean.
    """
    families = float(shares.sum() ** 2 / (shares @ shares))
    return families, max(1 - families / particles, 0) / max(families - 1, 0.1)


class _Level:
    """Scores from `low` to `high` are tied. A uniform number breaks the tie: only those below `open_share` pass."""

    def __init__(self, threshold: float, scale: float, rng: np.random.Generator) -> None:
        self._threshold, self._scale, self._rng = threshold, scale, rng
        self.low, self.high, self.open_share, self.repeats = -np.inf, -np.inf, 1.0, 0
        self._count = 0

    def rise(self, score: float, scores: Floats, weight: Floats, modes: Ints) -> Flags:
        """Move up to this score, or further into its tie. Returns the particles that are still above."""
        self._count += 1
        step = self._endangered_step(score, scores, modes) if self._count > _SHALLOW else math.inf
        was_tied, score = scores <= self.high, min(score, step)
        self.repeats = self.repeats + 1 if score <= self.high else 0
        if not self.repeats:
            # Wide enough that the chain's rounding errors never carry a tied score over the edge.
            margin = min(TIE_TOLERANCE * max(abs(score), self._scale), self._threshold - score) / 2
            self.low, self.high = max(score - margin, self.high), score + margin
        above = scores > self.high
        tied = np.flatnonzero(was_tied if self.repeats else ~above & (scores >= self.low))
        luck = self._rng.random(len(tied)) * (self.open_share if self.repeats else 1)
        order = np.argsort(luck)
        passed = int(np.searchsorted(np.cumsum(weight[tied[order]]), SURVIVING - weight @ above))
        fewest = int(SURVIVING * len(tied)) if score == step else int(not above.any())
        passed = min(max(passed, fewest), len(tied) - 1)
        self.open_share = luck[order[passed]]
        above[tied[order[:passed]]] = True
        return above

    def _endangered_step(self, score: float, scores: Floats, modes: Ints) -> float:
        """The lowest tie that holds most of a well-stocked mode which this level would all but wipe out, or inf.

        Passing through such a tie over a few levels gives the mode time to find its next step.
        """
        sizes = np.bincount(modes)
        left, lowest = np.bincount(modes[scores > score], minlength=len(sizes)), math.inf
        for mode in np.flatnonzero((sizes > len(modes) / 30) & (left < sizes * 0.15)):
            own = scores[modes == mode]
            step = np.partition(own, len(own) * 2 // 3)[len(own) * 2 // 3]
            tied = np.count_nonzero(abs(own - step) <= TIE_TOLERANCE * max(abs(step), self._scale))
            if 2 * tied > len(own) and (step > self.high or self.repeats < 4):
                lowest = min(lowest, step)
        return lowest

    def bounds(self, scores: Floats) -> Floats:
        """The least score that each particle may move to, with its tie-break drawn afresh."""
        may_tie = (scores <= self.high) | (self._rng.random(len(scores)) < self.open_share)
        return np.where(may_tie, self.low, np.nextafter(self.high, np.inf))


def climb(chain: Chain, threshold: float, words: int) -> Run:
    rng, size = chain.rng, words * WORD
    particles, level = chain.null.particles(rng, words), _Level(threshold, chain.gene.fold.statistics[0].scale[0], rng)
    scores, modes = chain.advance(particles, np.zeros(size), 0)
    weight, log_p, log_p_before_tie, variance = np.full(size, 1 / size), 0.0, 0.0, 0.0
    family = recent_family = np.arange(size)
    while True:
        order = np.argsort(-scores)
        score = scores[order[np.searchsorted(np.cumsum(weight[order]), SURVIVING)]]
        arrived = score >= threshold
        weight = weight * (scores >= threshold if arrived else level.rise(score, scores, weight, modes))
        log_p_before_tie = log_p_before_tie if level.repeats else log_p
        log_p += math.log(weight.sum())
        weight /= weight.sum()
        families, recent_variance = spread(np.bincount(recent_family, weight), size)
        if arrived or log_p < math.log(SMALLEST_P):
            return Run(size, log_p, np.bincount(family, weight), variance + recent_variance)
        if level.repeats > _PATIENCE:
            return Run(size, log_p_before_tie, np.zeros(0), math.inf)
        if families < ENOUGH_FAMILIES:
            variance, recent_family = variance + math.log1p(recent_variance), np.arange(size)

        favour = _favour(weight, modes)
        parent = _resample(weight * favour, rng)
        replaced = np.flatnonzero(parent != np.arange(size))
        chain.null.copy(particles, parent[replaced], replaced)
        family, recent_family, weight = family[parent], recent_family[parent], 1 / favour[parent]
        weight /= weight.sum()
        scores, modes = chain.advance(particles, level.bounds(scores[parent]), moves_a_level(chain.gene.size))


def _favour(weight: Floats, modes: Ints) -> Floats:
    """How many times its fair number of copies each particle gets, at weights that are as many times lower.

    Rare modes are favoured, as one that is far behind at 1e-10 can be all that counts at 1e-40.
    """
    of_mode = np.bincount(modes, weight)
    present = of_mode > 1e-100
    extra = np.divide(_SPREAD_EVENLY / present.sum(), of_mode, out=np.zeros(len(of_mode)), where=present)
    return 1 - _SPREAD_EVENLY + extra[modes]


def _resample(weight: Floats, rng: np.random.Generator) -> Ints:
    """Each place's parent, which is itself if it has any children."""
    due, parent = np.cumsum(weight), np.arange(len(weight))
    children = np.diff(np.floor(due / due[-1] * len(due) + rng.random() * (1 - 1e-9)), prepend=0).astype(np.int64)
    parent[children == 0] = np.repeat(parent, np.maximum(children - 1, 0))
    return parent
