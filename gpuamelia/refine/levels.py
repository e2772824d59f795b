"""Leads a population to the tail through hard levels of the score: adaptive multilevel splitting.

At each level the lower particles are replaced by copies of the higher ones, which the chain then moves without letting
them fall below the level (Cerou and Guyader 2007). It asks nothing of the shape of the score's law.

A discrete score has ties, and no level may split the population as wanted. So give each outcome an independent uniform
number U, and rank by score and then by U, smallest first. A level is then a score s and a share u, and is passed by the
outcomes above s, and by those at s with U < u. That doesn't change the chance of reaching the threshold, which doesn't
depend on U. Nor need U be stored, as it can be drawn afresh from its law given the rest, which is a Gibbs step:

- For a particle at s, it is uniform below u. The particle may move to any score from s up.
- For a particle above s, it is uniform on (0, 1). The particle may move down to s only if U < u.
"""

import math

import numpy as np

from gpuamelia.engine.numpy_backend import TIE_TOLERANCE
from gpuamelia.model.arrays import Flags, Floats
from gpuamelia.refine.population import Population, PopulationRun

SURVIVING = 0.35  # the share of the weight that passes each level
_SHALLOW = 15  # levels in which modes still mix freely, and need no care
_PATIENCE = 20  # levels within one tied score, after which a population is taken to be trapped


def climb(population: Population, threshold: float, lowest_log_p: float) -> PopulationRun:
    """Return what the population finds. It stops early below `lowest_log_p`."""
    level = _Level(population, threshold)
    log_p_before_tie = 0.0
    while True:
        order = np.argsort(-population.scores)
        score = population.scores[order[np.searchsorted(np.cumsum(population.weights[order]), SURVIVING)]]
        if score >= threshold:
            population.reweight(population.scores >= threshold)
            return population.result()
        passed = level.rise(score)
        if not level.repeats:
            log_p_before_tie = population.log_p
        population.reweight(passed)
        if population.log_p < lowest_log_p:
            return population.result()
        if level.repeats > _PATIENCE:
            return PopulationRun(population.size, log_p_before_tie, np.zeros(0), math.inf)
        population.resample()
        population.move(bounds=level.bounds())


class _Level:
    """The present level. Scores from `low` to `high` are tied at s, and `open_share` is u.

    `repeats` counts the levels at this tie.
    """

    def __init__(self, population: Population, threshold: float) -> None:
        self._population = population
        self._threshold = threshold
        self._rng = population.chain.rng
        self._typical_score = population.chain.null.gene.reduction.statistics[0].scale[0]
        self._count = 0
        self.low = self.high = -np.inf
        self.open_share = 1.0
        self.repeats = 0

    def rise(self, score: float) -> Flags:
        """Move up to this score, or further into its tie. Return the particles that pass."""
        scores = self._population.scores
        weights = self._population.weights
        self._count += 1
        endangered = self._endangered_tie(score) if self._count > _SHALLOW else math.inf
        score = min(score, endangered)
        if score <= self.high:
            self.repeats += 1
        else:
            self.repeats = 0
            self.open_share = 1.0
            # Wide enough that the chain's rounding errors never carry a tied score over the edge.
            margin = min(self._tolerance(score), self._threshold - score) / 2
            self.low = max(score - margin, self.high)
            self.high = score + margin
        passed = scores > self.high
        tied = np.flatnonzero(~passed if self.repeats else ~passed & (scores >= self.low))
        uniforms = self._rng.random(len(tied)) * self.open_share
        order = np.argsort(uniforms)
        wanted = int(np.searchsorted(np.cumsum(weights[tied[order]]), SURVIVING - weights @ passed))
        fewest = int(SURVIVING * len(tied)) if score == endangered else int(not passed.any())
        count = min(max(wanted, fewest), len(tied) - 1)
        self.open_share = uniforms[order[count]]
        passed[tied[order[:count]]] = True
        return passed

    def bounds(self) -> Floats:
        """Return the least score that each particle may move to, with its U drawn afresh."""
        scores = self._population.scores
        may_tie = (scores <= self.high) | (self._rng.random(len(scores)) < self.open_share)
        return np.where(may_tie, self.low, np.nextafter(self.high, np.inf))

    def _tolerance(self, score: float) -> float:
        return TIE_TOLERANCE * max(abs(score), self._typical_score)

    def _endangered_tie(self, score: float) -> float:
        """Return the lowest tie that holds most of a well-stocked mode which this level would all but wipe out, or inf.

        Passing through such a tie over a few levels gives the mode time to find its next step.
        """
        scores = self._population.scores
        modes = self._population.modes
        sizes = np.bincount(modes)
        left = np.bincount(modes[scores > score], minlength=len(sizes))
        lowest = math.inf
        for mode in np.flatnonzero((sizes > len(modes) / 30) & (left < sizes * 0.15)):
            of_mode = np.sort(scores[modes == mode])
            tie = of_mode[len(of_mode) * 2 // 3]
            tied = np.count_nonzero(abs(of_mode - tie) <= self._tolerance(tie))
            if 2 * tied > len(of_mode) and (tie > self.high or self.repeats < 4):
                lowest = min(lowest, tie)
        return lowest
