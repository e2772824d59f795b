"""Multilevel splitting: runs populations of particles until the relative error is small enough."""

import math

import numpy as np
from scipy.special import stdtrit

from gpuamelia.engine.permutations import WORD
from gpuamelia.refine import levels
from gpuamelia.refine.chain import Chain
from gpuamelia.refine.estimate import SMALLEST_P, Estimate
from gpuamelia.refine.labels import Labels
from gpuamelia.refine.residuals import Residuals

_USUAL_VARIANCE = 2.8  # of log p, times the particles, for each unit of -log p
_FULL_ACCURACY = 1e-40
_BUDGET = 1.5e10  # rough nanoseconds, at a relative error of 0.2
_POPULATION_BYTES = 2**26
_LARGEST_POPULATION = 2**16


def _wanted_variance(log_p: float, rel_error: float) -> float:
    """Far enough out, it is the relative error of log p that stays the same, and with it the cost."""
    return (rel_error * min(max(1, log_p / math.log(_FULL_ACCURACY)), 5)) ** 2


def _usual_particles(null: Labels | Residuals, log_p: float, rel_error: float) -> float:
    fewest = min(max(2**19 / null.gene.size, 128), 512)
    return max(fewest, _USUAL_VARIANCE * -log_p / _wanted_variance(log_p, rel_error))


def _cost_each(null: Labels | Residuals, log_p: float) -> float:
    move = 1 + 2 * len(null.gene.links.row) / null.gene.size
    return (1 + log_p / math.log(levels.SURVIVING)) * (100 + move * levels.moves_a_level(null.gene.size))


def usual_cost(null: Labels | Residuals, log_p: float, rel_error: float) -> float:
    return 2e6 + _cost_each(null, log_p) * _usual_particles(null, log_p, rel_error)


class Splitting:
    """Making one runs a first population, sized for a guess at p. That tells what `finish` will cost."""

    def __init__(
        self, null: Labels | Residuals, threshold: float, rng: np.random.Generator, rel_error: float, guess: float
    ) -> None:
        self._null, self._chain, self._threshold, self._rel_error = null, Chain(null, rng), threshold, rel_error
        self._runs: list[levels.Run] = []
        self.particles, self.log_p, self.variance, self.freedom = 0, 0.0, math.inf, 1.0
        self._add_run(_usual_particles(null, math.log(guess), max(rel_error, 0.2)) / max(1, null.gene.size / 1024))

    @property
    def cost_left(self) -> float:
        return self._more() * _cost_each(self._null, self.log_p)

    def finish(self) -> Estimate:
        while more := self._more():
            self._add_run(more)
        if self.log_p <= math.log(SMALLEST_P):
            return Estimate(SMALLEST_P, SMALLEST_P, SMALLEST_P, 0, "splitting")
        margin = stdtrit(self.freedom, 0.975) * math.sqrt(self.variance)
        # The estimate is right on average, so its logarithm tends to fall short by half its variance.
        logs = self.log_p + np.array([0, -margin, margin + self.variance / 2])
        p, low, high = np.maximum(np.exp(np.minimum(logs, 0)), SMALLEST_P).tolist()
        return Estimate(p, low, high, 0, "splitting")

    def _add_run(self, particles: float) -> None:
        particles = min(particles, _LARGEST_POPULATION, _POPULATION_BYTES / self._null.bytes_each)
        self._runs.append(levels.climb(self._chain, self._threshold, max(math.ceil(particles / WORD), 4)))
        self.particles += self._runs[-1].particles
        arrived = [run for run in self._runs if run.shares.size]
        if not arrived:
            self.log_p = self._runs[-1].log_p
            return
        top = max(run.log_p for run in arrived)
        shares = np.concatenate([run.shares * run.particles * math.exp(run.log_p - top) for run in arrived])
        self.log_p = top + math.log(shares.sum() / self.particles)
        self.freedom, self.variance = levels.spread(shares, self.particles)
        if self.freedom < levels.ENOUGH_FAMILIES:
            largest = max(arrived, key=lambda run: run.particles)
            by_stretches = largest.variance * largest.particles / self.particles
            self.freedom, self.variance = levels.ENOUGH_FAMILIES, max(by_stretches, min(self.variance, 0.5))

    def _more(self) -> float:
        """How many particles the next run should have."""
        excess = self.variance / _wanted_variance(self.log_p, self._rel_error)
        if excess <= 1.1 or self.log_p <= math.log(SMALLEST_P):
            return 0
        usual = _usual_particles(self._null, self.log_p, self._rel_error)
        needed = min(max(excess, 1.3) * self.particles, max(2 * usual, 3 * self.particles))
        affordable = _BUDGET * (0.2 / self._rel_error) ** 2 / _cost_each(self._null, self.log_p)
        return max(min(needed, affordable) - self.particles, 0)
